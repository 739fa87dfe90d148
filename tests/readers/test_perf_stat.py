import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError, TruncatedError
from perfcore.runs import WHOLE_RUN
from tests.conftest import require
from tests.readers.reading import mangled, read_runs, sound_or_refused, write

TEXT = """\
12 iterations done

 Performance counter stats for './solver -n 4':

          5,000.25 msec task-clock                #    2.000 CPUs utilized
    12,345,678,901      cycles:u                  #    2.469 GHz                      (75.00%)
    24,000,000,000      instructions:u            #    1.94  insn per cycle
                                                  #    0.10  stalled cycles per insn
             1,234      page-faults
     <not counted>      branch-misses                                                 (0.00%)
   <not supported>      cache-misses

       2.500125000 seconds time elapsed

       4.900000000 seconds user
"""
SEPARATED = """\
5000.25,msec,task-clock,5000250000,100.00,2.000,CPUs utilized
12345678901,,cycles:u,3750187500,75.00,2.469,GHz
24000000000,,instructions:u,5000250000,100.00,1.94,insn per cycle
,,,,,0.10,stalled cycles per insn
1234,,page-faults,5000250000,100.00,,
<not counted>,,branch-misses,0,0.00,,
<not supported>,,cache-misses,0,100.00,,
"""
JSON = "".join(
    f'{{"counter-value" : "{value}", "unit" : "{unit}", "event" : "{event}", "event-runtime" : {running}, '
    f'"pcnt-running" : {share}, "metric-value" : {metric or "0.0"}, "metric-unit" : "{metric_unit}"}}\n'
    for value, unit, event, running, share, metric, metric_unit in (
        line.split(",") for line in SEPARATED.splitlines() if line[0] != ","
    )
)
INTERVALS = """\
#           time             counts unit events
     1.000100000      2,000,000,000      instructions
     1.000100000      1,000,000,000      cycles
     2.000300000      <not counted>      instructions
     2.000300000      <not counted>      cycles
     2.500000000        300,000,000      instructions
     2.500000000        600,000,000      cycles
"""


def in_locale(text, mark, group):
    numbers = r"(?<![\d.])(?!\d+\.\d{9} {5})\d[\d,.]*\d"
    return re.sub(numbers, lambda found: found[0].translate({ord("."): mark, ord(","): group}), text)


def with_decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


@pytest.fixture
def runs_of(tmp_path):
    return lambda content, **options: read_runs(write(tmp_path / "solver.txt", content), **options)


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("-n 4", "-c 'a script\nof two lines'"),
        TEXT.replace(" Perf", "\x1b[1m Perf").replace(" ", "\u00a0"),
        *(in_locale(TEXT, *marks) for marks in [",.", (".", ""), (",", ""), ",\u202f", ", ", ".’"]),
        in_locale(TEXT, ",", "\u00a0").encode("latin-1"),
        TEXT.replace("12,345,678,901", "12,34,56,78,901"),
        TEXT.replace("5,000.25 msec task-clock", "5000.250000      task-clock (msec)"),
        *(SEPARATED.replace(",", separator) for separator in ",;\t| "),
        with_decimal_commas(SEPARATED),
        with_decimal_commas(SEPARATED.replace(",", ";")),
        JSON,
        with_decimal_commas(JSON),
    ],
)
def test_every_form_and_locale_gives_the_same_run(content, runs_of):
    (found,) = runs_of(content)
    assert (found.run.app, found.run.regions) == ("solver", [WHOLE_RUN])
    assert found.run.counters == ["cycles:u", "instructions:u", "page-faults"]
    assert found.bursts[found.run.counters].values.tolist() == [[12345678901, 24e9, 1234]]
    assert found.bursts["seconds"].item() == pytest.approx(2.500125)
    notes = " ".join(found.run.quality.notes)
    assert re.search("Not supported.*cache-misses.*Not counted.*branch-misses.*only 75%", notes)


def test_intervals_in_every_form(runs_of):
    counts = [re.split(r"\s{2,}", line.strip().replace(",", "")) for line in INTERVALS.splitlines()[1:]]
    separated = "".join(f"     {time},{value},,{event},5,100.00,,\n" for time, value, event in counts)
    json = "".join(f'{{"interval" : {t}, "counter-value" : "{v}", "event" : "{e}"}}\n' for t, v, e in counts)
    summary = "         summary,2300000000,,instructions,5,100.00,,\n"
    for content in (INTERVALS, in_locale(INTERVALS, ",", "."), INTERVALS + TEXT, separated + summary, json):
        (found,) = runs_of(content)
        assert (found.run.kind, found.run.wall_seconds) == ("intervals", 2.5)
        np.testing.assert_allclose(
            found.bursts[["start", "seconds", "instructions", "cycles"]],
            [[0, 1.0001, 2e9, 1e9], [1.0001, 1.0002, np.nan, np.nan], [2.0003, 0.4997, 3e8, 6e8]],
        )


@pytest.mark.parametrize(
    "places",
    [
        ("CPU0", "CPU1"),
        ("S0-D0-C0     2", "S0-D0-C1     2"),
        ("S0    8", "S1    8"),
        ("a.out-71", "a.out-72"),
    ],
)
def test_counts_add_up_over_cpus_and_threads(places, runs_of):
    rows = [(places[0], "1,500"), (places[1], "2,500")]
    text = "".join(f"{place}      {count}      instructions\n" for place, count in rows)
    text = f" Performance counter stats for 'system wide':\n{text}\n 1.5 seconds time elapsed\n"
    separated = "".join(
        f"{','.join(place.split())},{count.replace(',', '')},,instructions,1500000000,100.00,,\n"
        for place, count in rows
    )
    for content in (text, separated):
        assert runs_of(content)[0].bursts[["seconds", "instructions"]].values.tolist() == [[1.5, 4000]]


def test_a_process_on_two_kinds_of_core_is_not_counted_twice(runs_of):
    (found,) = runs_of(
        "1000,,cpu_atom/instructions/u,250000000,25.00,,\n2000,,cpu_core/instructions/u,750000000,75.00,,\n"
        "7,,cpu/event=0x3c,umask=0x1/,1000000000,100.00,,\n3000000000,ns,duration_time,3000000000,100.00,,\n"
    )
    assert found.run.counters == ["instructions:u", "cpu/event=0x3c,umask=0x1/"]
    assert found.bursts[["seconds", "instructions:u"]].values.tolist() == [[3, 250 + 1500]]


def test_repeated_runs(runs_of):
    averaged = TEXT.replace("4':", "4' (2 runs):").replace("2.500125000 s", "2,500 +- 0,100 s")
    assert runs_of(averaged)[0].bursts["seconds"].item() == 2.5
    tabled = averaged.replace("\n\n       2,500", "\n   2,400 (-0,100) #\n   2,600 (+0,100) ##\n  2,500")
    assert [found.bursts["seconds"].item() for found in runs_of(tabled)] == [2.4, 2.6]
    for content in (TEXT, SEPARATED, JSON, INTERVALS):
        assert [found.run.repeat for found in runs_of(content * 3)] == ["1", "2", "3"]


def test_different_commands_in_one_file_are_not_repeats(runs_of):
    runs = runs_of(TEXT + TEXT.replace("-n 4", "-n 8"))
    assert [found.run.input for found in runs] == ["./solver -n 4", "./solver -n 8"]


def test_a_file_called_perf_takes_the_commands_name(tmp_path):
    assert read_runs(write(tmp_path / "perf-stat.txt", TEXT))[0].run.app == "solver -n 4"


def test_an_elapsed_time_that_cannot_be_worked_out_is_refused(runs_of):
    with pytest.raises(InputError, match="duration_time"):
        runs_of("5000,25;msec;task-clock;5000250000;100,00;1;CPUs utilized\n")


def test_cut_output_is_never_taken_for_whole(runs_of):
    with pytest.raises(InputError, match="cut short"):
        runs_of(TEXT[: TEXT.index("page-faults")])
    with pytest.raises(TruncatedError, match="line 7"):
        runs_of(INTERVALS[:-20])
    (found,) = runs_of(INTERVALS[:-20], partial=True)
    assert (found.run.partial, found.run.wall_seconds) == (True, 2.0003)


@pytest.mark.parametrize("form", [[], ["-x,"], ["-j"], ["-I", "50"], ["-I", "50", "-x;"], ["-r", "2"]])
def test_output_of_the_real_perf(form, tmp_path):
    require(shutil.which("perf"), "perf")
    path = tmp_path / "sleep.txt"
    events = ["-e", "duration_time,page-faults,instructions"]
    if subprocess.run(
        ["perf", "stat", *form, *events, "-o", path, "sleep", "0.12"], capture_output=True
    ).returncode:
        pytest.skip("this kernel does not let perf count")
    (found,) = read_runs(path)
    assert 0.12 <= found.bursts["seconds"].sum() < 60
    assert found.bursts.filter(like="page-faults").sum().item() > 10


@given(content=st.one_of(*map(mangled, (TEXT, SEPARATED, JSON, INTERVALS))))
def test_damaged_output(content, tmp_path):
    sound_or_refused(write(tmp_path / "solver.txt", content))


@given(length=st.integers(1, len(TEXT)))
def test_a_cut_gives_the_right_time_or_none(length, tmp_path):
    for found in sound_or_refused(write(tmp_path / "solver.txt", TEXT[:length])):
        assert found.bursts["seconds"].item() == 2.500125
