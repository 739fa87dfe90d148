import gzip
import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfcore.errors import InputError, PerfcoreError, TruncatedError
from perfcore.readers import pytorch
from tests.readers.trace_tables import damaged, load

MODELS = ("Falconsai", "Qwen", "facebook", "gaunernst", "google")


def event(category, name, start, length, pid=1, tid=1, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": length} | {
        "args": arguments
    }


def operator(name, start, length, *shapes, type="float", **arguments):
    inputs = {"Input Dims": list(shapes), "Input type": [type] * len(shapes)}
    return event("cpu_op", name, start, length, **inputs, **arguments)


def kernel(launched, start, length, name="gemm", stream=7, device=0):
    """A launch, identified by its time, and the kernel."""
    work = event(
        "kernel", name, start, length, device, stream, correlation=launched, device=device, stream=stream
    )
    return [event("cuda_runtime", "cudaLaunchKernel", launched, 1, correlation=launched), work]


STEP = [
    event("user_annotation", "ProfilerStep#3", 1000, 1000),
    operator("aten::linear", 1010, 50, [8, 16], [32, 16], [32]),
    operator("aten::addmm", 1020, 30, [32], [8, 16], [16, 32], []),
    *kernel(1025, 1100, 40),
    *kernel(1030, 1150, 10, "epilogue"),
    operator("aten::relu", 1070, 10, [8, 32], type="c10::Half"),
    *kernel(1072, 1200, 20, "relu"),
    operator("aten::view", 1090, 5, [8, 32]),
]


def document(events):
    return json.dumps(
        {"deviceProperties": [{"id": 0, "name": "Big GPU"}], "traceEvents": events}, indent=1
    ).encode()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch")

    def read(content, name="net.json", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else document(content))
        return load(pytorch, folder / name, **options)

    return read


def microseconds(trace):
    return (trace.bursts["seconds"] * 1e6).round(6).tolist()


@pytest.mark.parametrize("model", MODELS)
def test_vendors_pair_by_region_name(public_data, model):
    paths = [next((public_data / "traces/pytorch" / gpu).glob(f"{model}*")) for gpu in ("h100", "mi300")]
    traces = [load(pytorch, path) for path in paths]
    assert [trace.run.platform for trace in traces] == ["NVIDIA H100 80GB HBM3", "AMD Instinct MI300X VF"]
    assert traces[0].run.app == traces[1].run.app
    for own, other in (traces, traces[::-1]):
        seconds = own.bursts["seconds"]
        assert seconds[own.bursts["region"].isin(other.bursts["region"])].sum() > 0.99 * seconds.sum()
        assert seconds.sum() <= own.run.wall_seconds * (1 + 1e-12)
    events = json.loads(gzip.decompress(paths[0].read_bytes()))["traceEvents"]
    on_gpu = sum(item["dur"] for item in events if item.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"))
    assert traces[0].bursts["seconds"].sum() == pytest.approx(on_gpu / 1e6, rel=1e-4)


def test_a_burst_is_an_outermost_operator_with_its_gpu_time(read):
    trace = read(STEP, "net.1712345.pt.trace.json")
    assert trace.bursts["region"].tolist() == [
        "aten::linear float[8, 16] float[32, 16] float[32]",
        "aten::relu Half[8, 32]",
    ]
    assert microseconds(trace) == [50, 20]
    run = trace.run
    assert (run.app, run.platform, run.kind, run.wall_seconds) == ("net", "Big GPU", "operators", 0.001)
    assert run.details == {"steps": 1, "host_seconds": pytest.approx(930e-6)}
    counters = ["flops", "bytes", "element_size", "kernel_count", "is_matrix_product", "is_elementwise"]
    assert trace.bursts[counters].to_numpy().tolist() == [
        [2 * 8 * 16 * 32, 4 * (8 * 16 + 16 * 32 + 8 * 32), 4, 2, 1, 0],
        [8 * 32, 2 * 2 * 8 * 32, 2, 1, 0, 1],
    ]


@pytest.mark.parametrize(
    ("name", "shapes", "flops"),
    [
        ("bmm", ([5, 2, 3], [5, 3, 7]), 2 * 5 * 2 * 3 * 7),
        ("conv2d", ([2, 3, 8, 8], [5, 3, 2, 2]), 2 * (2 * 5 * 4 * 4) * (3 * 2 * 2)),
        (
            "scaled_dot_product_attention",
            ([2, 4, 10, 8], [2, 4, 6, 8], [2, 4, 6, 8]),
            2 * 2 * (2 * 4 * 10 * 6 * 8),
        ),
        ("copy_", ([9], [9]), 0),
    ],
)
def test_flops_follow_from_shapes(read, name, shapes, flops):
    strides = {"Concrete Inputs": ["", "", "[2, 2]"]}
    trace = read([operator(f"aten::{name}", 10, 5, *shapes, **strides), *kernel(11, 20, 1)])
    assert trace.bursts["flops"].tolist() == [flops]


def test_backward_operators_of_different_vendors_have_one_name(read):
    regions = {
        read([operator(f"aten::{name}", 10, 5, [4, 4], [4, 4], *more), *kernel(11, 20, 1)]).bursts["region"][
            0
        ]
        for name, *more in (("cudnn_batch_norm_backward", [4], [0]), ("miopen_batch_norm_backward", [4]))
    }
    assert regions == {"aten::batch_norm_backward float[4, 4] float[4, 4]"}


def test_kernels_from_the_step_before_take_their_operators_names(read):
    trace = read([kernel(1, 990, 12, "epilogue")[1], kernel(2, 1005, 21, "relu")[1], *STEP])
    assert trace.bursts["region"][:2].tolist() == trace.bursts["region"][2:].tolist()
    assert microseconds(trace) == [12, 21, 50, 20]


def test_without_operators_kernels_are_the_bursts(read):
    trace = read([item for item in STEP if item["cat"] != "cpu_op"])
    assert trace.bursts["region"].tolist() == ["kernel gemm", "kernel epilogue", "kernel relu"]
    assert trace.bursts["flops"].isna().all()


def test_without_kernels_host_operators_are_the_bursts(read):
    trace = read([item for item in STEP if item["cat"] != "kernel"])
    assert (microseconds(trace), trace.run.platform) == ([50, 10, 5], "")


def test_each_gpu_is_a_thread(read):
    trace = read([operator("aten::mm", 10, 9), *kernel(11, 20, 5, device=1), *kernel(12, 20, 3)])
    assert (trace.bursts["thread"].tolist(), microseconds(trace)) == ([0, 1], [3, 5])


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(document(STEP)),
        b"\xef\xbb\xbf" + document(STEP).replace(b"\n", b"\r\n"),
        json.dumps(STEP).encode(),
        document(STEP[::-1]),
        document([item | {"pid": f"process {item['pid']}", "ts": item["ts"] + 1.7e15} for item in STEP]),
        document(STEP)
        .replace(b'"kernel"', b'"Kernel"')
        .replace(b"cuda_runtime", b"Runtime")
        .replace(b"Dims", b"dims"),
        document(STEP).replace(b'"stream"', b'"memory bandwidth (GB/s)": inf, "stream"'),
        document(STEP).replace(b"epilogue", b"epi\xfflogue"),
    ],
)
def test_other_ways_of_writing_give_the_same(read, saved):
    trace, clean = read(saved), read(STEP)
    assert (microseconds(trace), trace.run.regions) == (microseconds(clean), clean.run.regions)


def test_a_truncated_trace_is_refused_or_partial(read):
    text = document(STEP)
    text = text[: text.rindex(b'"relu"')]
    with pytest.raises(TruncatedError, match=f"net.json breaks off at line {len(text.splitlines())};"):
        read(text)
    trace = read(text, partial=True)
    assert (microseconds(trace), trace.run.partial) == ([50], True)
    with pytest.raises(TruncatedError):
        read(gzip.compress(document(STEP))[:-4])


@pytest.mark.parametrize(
    "text", [b"", b"[]", b'{"traceEvents": 3}', b"[" * 10**5, document([event("v8", "gc", 1, 1)])]
)
def test_other_json_is_refused(read, text):
    with pytest.raises(InputError, match="net.json"):
        read(text)


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 20)), min_size=1, max_size=8))
def test_overlapping_streams_share_their_time(read, spans):
    events = [item for n, span in enumerate(spans) for item in kernel(n, *span, name=f"k{n}", stream=n)]
    running = np.array([[start <= now < start + length for now in range(60)] for start, length in spans])
    trace = read(events)
    seconds = trace.bursts.set_index("region")["seconds"][[f"kernel k{n}" for n in range(len(spans))]]
    np.testing.assert_allclose(seconds * 1e6, (running / np.maximum(running.sum(axis=0), 1)).sum(axis=1))
    assert trace.run.details["host_seconds"] >= 0


@settings(max_examples=int(os.environ.get("PERFCORE_FUZZ_EXAMPLES", 200)))
@given(damaged(json.dumps(STEP, separators=(",", ":")).encode(), b'00123456789e-.[]{},"\xff'), st.booleans())
def test_damage_gives_a_refusal_or_a_sound_run(read, text, partial):
    try:
        trace = read(text, partial=partial)
    except PerfcoreError as error:
        assert "net.json" in str(error)
    else:
        assert (trace.bursts["seconds"] >= 0).all()
        assert trace.bursts.groupby("thread")["seconds"].sum().max() <= trace.run.wall_seconds * (1 + 1e-9)
