import pytest

from perfcore.measure.instruction_mix import classify


@pytest.mark.parametrize(
    ("machine", "code", "flops_scalar_vector_wide_divisions"),
    [
        ("x86_64", "f20f58c1", (1, 1, 0, 0, 0)),  # addsd xmm0, xmm1
        ("x86_64", "0f59c1", (4, 0, 1, 0, 0)),  # mulps xmm0, xmm1
        ("x86_64", "c4e2f5b8c2", (8, 0, 1, 1, 0)),  # vfmadd231pd ymm0, ymm1, ymm2
        ("x86_64", "f20f5ec1", (1, 1, 0, 0, 1)),  # divsd xmm0, xmm1
        ("x86_64", "660ffec1", (0, 0, 1, 0, 0)),  # paddd xmm0, xmm1
        ("x86_64", "660f28c1", (0, 0, 0, 0, 0)),  # movapd xmm0, xmm1
        ("x86_64", "55", (0, 0, 0, 0, 0)),  # push rbp
        ("x86_64", "", (0, 0, 0, 0, 0)),
        ("aarch64", "2028621e", (1, 1, 0, 0, 0)),  # fadd d0, d1, d2
        ("aarch64", "20cc624e", (4, 0, 1, 0, 0)),  # fmla v0.2d, v1.2d, v2.2d
        ("aarch64", "200cc29a", (0, 0, 0, 0, 1)),  # sdiv x0, x1, x2
    ],
)
def test_instructions_are_classified(machine, code, flops_scalar_vector_wide_divisions):
    assert tuple(classify(bytes.fromhex(code), machine)) == flops_scalar_vector_wide_divisions
