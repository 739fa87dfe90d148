"""How soon the What if page answers a slider in Chromium, on EPOCH and on a trace of 3 million calls.

python -m benchmarks.what_if_page PUBLIC_DATA [--large]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.generated_traces import as_run, pattern
from perfcore import Study
from perfcore.runs import Chunk
from perfcore.study.whatif_machine import WhatIfMachine
from tests.browser.driving import address_of, chromium, dashboard, new_tab, settle, visit

_FINDING = "document.querySelector('[data-testid=stMain] h3')?.innerText"
_TIMES = ("start", "end", "send_time", "post_time", "receive_time")


def long_run(copies=100):
    """32 ranks exchange halos; 30,000 calls are repeated end to end."""
    run = as_run(pattern("halo and allreduce", ranks=32, steps=94), nodes=[rank // 8 for rank in range(32)])
    chunks, length = run.chunks, run.wall_seconds
    run.wall_seconds *= copies
    run.chunks = (
        Chunk(
            chunk.table,
            {
                name: values + copy * length if name in _TIMES else values
                for name, values in chunk.columns.items()
            },
        )
        for copy in range(copies)
        for chunk in chunks
    )
    return run


def compare_sample(study):
    (run_id,) = study.run_records()
    machine = WhatIfMachine(cpu_speed=2, latency=10)
    start = time.perf_counter()
    whole = study.replay(run_id, machine).time.seconds
    print(f"whole replay, and the one at home that anchors it: {time.perf_counter() - start:.1f} s")
    print(f"the sample differs by {study.workload(run_id).estimate(machine).time.seconds / whole - 1:+.2%}")


def time_page(study, home):
    with dashboard(home, study.path) as url, chromium() as browser:
        tab = new_tab(browser)
        visit(tab, url, "learn")
        start = time.perf_counter()
        tab.goto(address_of(url, "what_if"))
        tab.wait_for_function(f"{_FINDING}?.startsWith('It ')")
        print(f"first answer of a new server: {time.perf_counter() - start:.2f} s")
        settle(tab)
        slider, times = tab.get_by_role("slider", name="CPU speed"), []
        for key in ["ArrowRight"] * 5 + ["ArrowLeft"] * 4:
            before = tab.evaluate(_FINDING)
            slider.focus()
            start = time.perf_counter()
            tab.keyboard.press(key)
            tab.wait_for_function(f"before => {_FINDING} !== before", arg=before)
            times.append(time.perf_counter() - start)
            settle(tab)
        print(
            f"from a slider's step to the new finding: median {median(times):.2f} s, most {max(times):.2f} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder) / "study.duckdb")
        if arguments.large:
            study.add([long_run()], "generated")
            compare_sample(study)
        else:
            study.import_files([arguments.data / "traces/epoch/epoch_16proc.prv.gz"])
            study.replay(*study.run_records())  # compiles the replay, once for an installation
        time_page(study, Path(folder))


if __name__ == "__main__":
    main()
