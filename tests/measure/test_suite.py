import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from perfcore.errors import PerfcoreError
from perfcore.measure import suite
from perfcore.measure.kernels import branchy, indirect, regular
from perfcore.measure.kernels.inputs import ROW


@pytest.mark.parametrize("shape", suite.SHAPES, ids=lambda shape: shape.name)
def test_each_compiled_kernel_agrees_with_the_interpreter_and_fills_its_working_set(shape):
    suite.verify(shape)
    used = sum(array.nbytes for array in shape.inputs(4 * suite.MIB) if isinstance(array, np.ndarray))
    assert used == pytest.approx(4 * suite.MIB, rel=0.1)


def test_a_kernel_that_skips_work_is_caught():
    honest = suite.SHAPES[0]

    class Lazy(SimpleNamespace):
        def __call__(self, *arguments):
            return honest.kernel(*arguments[:-1], 1)

    with pytest.raises(PerfcoreError, match="should give"):
        suite.verify(replace(honest, kernel=Lazy(py_func=honest.kernel.py_func)))


def test_quick_and_one_core_calibrations_run_parts_of_the_full_one():
    full = {variant.name: variant.items for variant in suite.variants()}
    assert len(full) == len(suite.variants()) >= 300
    assert len({name.partition("/")[0] for name in full}) >= 12
    for part in (suite.variants(quick=True), suite.variants(cores=1), suite.variants(cores=128)):
        assert {variant.name: variant.items for variant in part}.items() <= full.items()


def test_changed_work_needs_a_new_version():
    digest = hashlib.sha256(repr([(variant.name, variant.items) for variant in suite.variants()]).encode())
    for shape in suite.SHAPES:
        digest.update(f"{shape.kernel(*shape.inputs(16 * suite.KIB), 0, 3):.3g}".encode())
    assert (suite.VERSION, digest.hexdigest()[:12]) == (1, "3af7b9b96670")


@pytest.mark.parametrize("kernel", [regular.product_by_rows, regular.product_by_dots])
def test_the_products_are_matrix_products(kernel):
    a, b, c = regular.tile_inputs(256 * suite.KIB)
    kernel(a, b, c, 0, 64 * len(a))
    np.testing.assert_allclose(c, a @ b)


def test_the_transform_is_fouriers():
    real, imaginary, *angles = regular.fft_inputs(1024, 64)
    expected = np.fft.fft(real[0] + 1j * imaginary[0], norm="ortho")
    regular.fft(real, imaginary, *angles, 0, 1)
    bit_reversed = [int(f"{index:06b}"[::-1], 2) for index in range(64)]
    np.testing.assert_allclose((real[0] + 1j * imaginary[0])[bit_reversed], expected)


def test_the_sparse_product_is_scipys():
    starts, columns, values, x, y = indirect.sparse_inputs(16 * suite.KIB, 7, 20)
    indirect.sparse_product(starts, columns, values, x, y, 5, len(y))
    np.testing.assert_allclose(y, sparse.csr_array((values, columns, starts), (len(y), len(x))) @ x)


@pytest.mark.parametrize("kernel", [branchy.shell_sort, branchy.radix_sort])
def test_the_sorts_sort(kernel):
    keys, work, spare = branchy.sort_inputs(4 * ROW, 1)
    kernel(keys, work, spare, 0, 1)
    assert work.tolist() == sorted(keys[0])


def test_the_chain_passes_every_line_once():
    links, walkers = indirect.chain_inputs(16 * suite.KIB)
    assert sorted(indirect.chase(links, walkers, 0, 1) for _ in range(256)) == list(range(0, 4096, 16))
