"""`perf stat` output: whole runs or -I intervals, one run to a file or many."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from perfcore.errors import InputError, TruncatedError
from perfcore.progress import Progress
from perfcore.readers import perf_stat_lines as lines
from perfcore.readers.numbers import SECONDS_IN
from perfcore.readers.perf_stat_lines import DECIMAL, Count, decimal
from perfcore.readers.profiles import Burst, app_name, read_log, with_bursts
from perfcore.runs import WHOLE_RUN, ReadOptions, Run
from perfcore.text import listed

_HEADING = re.compile(r"\s*Performance counter stats for '?(.*?)'?(?: \((\d+) runs\))?:? ?")
_ELAPSED = re.compile(rf"\s*({DECIMAL})(?: \+- ({DECIMAL}))? +seconds time elapsed.*")
_ONE_OF_THE_RUNS = re.compile(rf"\s*({DECIMAL}) \([-+]{DECIMAL}\) #*\s*")
_COUNT_START = re.compile(r"\s*[\d{][^#]*$")
_CLOCKS = ("task-clock", "cpu-clock")
_TIMES = (*_CLOCKS, "duration_time", "user_time", "system_time")
_CORE_TYPE = re.compile(r"(?:cpu_core|cpu_atom|cpu_lowpower|armv\d\w*|apple_\w+)/([^/:]+):?(\w*)/(\w*)")


@dataclass
class _Report:
    """What one call of perf stat printed."""

    counts: list[tuple[int, Count]] = field(default_factory=list)
    """Each with its line's number."""
    heading: re.Match[str] | None = None
    elapsed: re.Match[str] | None = None
    each_run: list[float] = field(default_factory=list)
    cut_at: int | None = None

    @property
    def command(self) -> str:
        return self.heading[1] if self.heading else ""

    @property
    def has_intervals(self) -> bool:
        return bool(self.counts and self.counts[0][1].time)


def read(path: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    reports = [part for report in _reports(path) for part in _separate_calls(path, report)]
    if not reports:
        raise InputError(f"{path.name} holds no counts of perf stat.")
    has_many_commands = len({report.command for report in reports}) > 1
    if has_many_commands and options.input:
        raise InputError(f"{path.name} holds runs of different commands, which one input label would merge.")
    for number, report in enumerate(reports, start=1):
        progress((number - 1) / len(reports), f"Reading {path.name}")
        for repeat, elapsed in enumerate(report.each_run or [None], start=1):
            run = Run(
                format="perf_stat",
                kind="intervals" if report.has_intervals else "regions",
                app=app_name(path, "" if has_many_commands else re.sub(r"^\S*/", "", report.command)),
                platform="",
                input=report.command if has_many_commands else "",
                repeat=f"{number}.{repeat}" if elapsed else str(number) if len(reports) > 1 else "",
                details={"command": report.command},
            )
            if report.has_intervals:
                bursts = _intervals(path, report, run, options.partial)
            else:
                bursts = [_whole_run(path, report, run, elapsed)]
            with_bursts(run, bursts, path)
            _note_events(run, [count for _, count in report.counts])
            yield run


def _reports(path: Path) -> list[_Report]:
    rows = [line[: lines.LONGEST_LINE] for line in read_log(path).split("\n")]
    parse = _parser(rows)
    reports = [_Report()]
    for number, line in enumerate(rows, start=1):
        report = reports[-1]
        if line.startswith("# started on"):
            reports.append(_Report())
        elif heading := _HEADING.fullmatch(line):
            if report.heading or (report.counts and not report.has_intervals):
                reports.append(report := _Report())
            report.heading = heading
        elif report.heading and not report.elapsed and (elapsed := _ELAPSED.fullmatch(line)):
            report.elapsed = elapsed
        elif report.heading and not report.has_intervals and (one := _ONE_OF_THE_RUNS.fullmatch(line)):
            report.each_run.append(decimal(one[1]))
        elif count := parse(line):
            if count.time and report.heading:
                reports.append(report := _Report())
            # Outside its heading and footer, a line of text such as "12 iterations" is the program's.
            is_ours = parse is not lines.parse_text or (report.heading and not report.elapsed)
            if count.time or (is_ours and not report.has_intervals):
                report.counts.append((number, count))
        elif (
            number == len(rows) and (report.has_intervals or not report.heading) and _COUNT_START.match(line)
        ):
            report.cut_at = number
    return [report for report in reports if report.counts or report.heading]


def _parser(rows: Sequence[str]) -> lines.Parser:
    if any('"counter-value"' in line for line in rows):
        return lines.parse_json
    if not any(_HEADING.match(line) or re.match(r"# +time +.*counts", line) for line in rows):
        for separator in ",;\t|: ":
            parse = lines.separated_parser(separator)
            if any(separator in line and parse(line) for line in rows):
                return parse
    return lines.parse_text


def _separate_calls(path: Path, report: _Report) -> list[_Report]:
    """Output appended with `2>>` has no line between calls: time starts over, or the events do."""
    counts = report.counts
    if report.has_intervals:
        times = [decimal(count.time) for _, count in counts]
        starts = [0, *(index for index in range(1, len(times)) if times[index] < times[index - 1])]
        for start in starts[1:]:
            if times[start] > 1.5 * times[0]:
                raise InputError(f"Line {counts[start][0]} of {path.name} goes back in time.")
    elif report.heading:
        return [report]
    else:
        keys = [(count.place, count.event) for _, count in counts]
        again = [index for index in range(1, len(keys) // 2 + 1) if keys[index] == keys[0]]
        period = next((index for index in again[:20] if keys[index:] == keys[:-index]), len(keys))
        starts = list(range(0, len(keys), period))
        if len(keys) % period:
            report.cut_at = counts[-1][0]
    if len(starts) == 1:
        return [report]
    parts = [
        _Report(counts[start:end]) for start, end in zip(starts, [*starts[1:], len(counts)], strict=True)
    ]
    parts[-1].cut_at = report.cut_at
    return parts


def _intervals(path: Path, report: _Report, run: Run, partial: bool) -> list[Burst]:
    intervals = [list(group) for _, group in groupby(report.counts, key=lambda item: item[1].time)]
    events = [{(count.event, _fixed_place(count)) for _, count in interval} for interval in intervals]
    for interval, found in zip(intervals[:-1], events, strict=False):
        if found != events[0]:
            raise InputError(
                f"The interval at line {interval[0][0]} of {path.name} has other events than the rest."
            )
    if report.cut_at or events[-1] != events[0]:
        if not partial:
            line = report.cut_at or intervals[-1][-1][0]
            raise TruncatedError(
                f"{path.name} is cut short at line {line}; import it as partial (--partial)."
            )
        run.partial = True
        if events[-1] != events[0]:
            run.quality.dropped["cut short"] = 1
            intervals.pop()
    bursts, start = [], 0.0
    for interval in intervals:
        end = decimal(interval[0][1].time)
        counters = _counters([count for _, count in interval], report)
        bursts.append(Burst("interval", end - start, counters, start=start))
        start = end
    run.wall_seconds, run.quality.covered_share = start, 1.0
    return bursts


def _fixed_place(count: Count) -> str:
    """CPUs are in every interval; threads come and go."""
    return "" if re.search(r"-\d+$", count.place) else count.place


def _whole_run(path: Path, report: _Report, run: Run, elapsed: float | None) -> Burst:
    counts = [count for _, count in report.counts]
    if report.cut_at or (report.heading and not report.elapsed):
        where = f"at line {report.cut_at}" if report.cut_at else 'before "seconds time elapsed"'
        raise InputError(f"{path.name} is cut short {where}.")
    if report.elapsed and report.heading:
        elapsed = elapsed or decimal(report.elapsed[1])
        if report.heading[2] and not report.each_run:
            run.quality.notes.append(
                f"This is the mean of {report.heading[2]} runs; with --table, perf keeps each one's time."
            )
    run.quality.covered_share = 1.0
    return Burst(
        WHOLE_RUN, _elapsed(path, counts, run) if elapsed is None else elapsed, _counters(counts, report)
    )


def _elapsed(path: Path, counts: Sequence[Count], run: Run) -> float:
    """The -x and -j forms leave the elapsed time out, unless it was asked for as an event."""
    advice = "add the event duration_time (-e duration_time,...)"
    counted = [count for count in counts if count.value > 0]
    if durations := [_seconds(count) for count in counted if _bare(count) == "duration_time"]:
        return max(durations)
    clocks = [count for count in counted if _bare(count) in _CLOCKS and count.busy_cpus]
    if clocks:
        clock = max(clocks, key=lambda count: count.value)
        busy_cpus, digits = decimal(clock.busy_cpus), len(re.sub(r"^\d+.?", "", clock.busy_cpus))
        error = 0.5 * 10.0**-digits / busy_cpus if busy_cpus and digits else math.inf
        if error > 0.06:
            raise InputError(
                f"{path.name} gives no elapsed time, and too few digits to work it out; {advice}."
            )
        run.quality.notes.append(
            f"The elapsed time is CPU time over CPUs utilized, good to {max(error, 1e-3):.1%}."
        )
        return _seconds(clock) / busy_cpus
    enabled = [_seconds(count) for count in counted if _bare(count) in _CLOCKS] or [
        count.running_seconds / count.share for count in counted if count.share and count.running_seconds
    ]
    if not enabled:
        raise InputError(f"{path.name} gives no elapsed time; {advice}.")
    run.quality.notes.append(
        f"The time is CPU time, which is the elapsed time only for one busy thread; otherwise {advice}."
    )
    return max(enabled)


def _bare(count: Count) -> str:
    return count.event.partition(":")[0]


def _seconds(count: Count) -> float:
    """Some versions of perf print a clock without its unit: milliseconds with decimals, or nanoseconds."""
    return count.value * SECONDS_IN.get(count.unit, 1e-9 if count.value.is_integer() else 1e-3)


def _counters(counts: Sequence[Count], report: _Report) -> dict[str, float]:
    """Each event's total over CPUs, threads and kinds of core."""
    distinct: dict[tuple[str, str], Count] = {}
    for count in counts:
        # An event that is in two groups is printed twice.
        if not math.isnan(count.value) and _bare(count) not in _TIMES:
            distinct.setdefault((count.event, count.place), count)
    parts = defaultdict(list)
    for count in distinct.values():
        hybrid = _CORE_TYPE.fullmatch(count.event)
        parts[":".join(filter(None, hybrid.groups())) if hybrid else count.event].append(count)
    watches_cpus = report.command.startswith(("system wide", "CPU(s)")) or any(
        count.place or _bare(count) == "cpu-clock" for count in counts
    )
    totals = {}
    for event, alike in parts.items():
        shares = sum(count.share for count in alike)
        if len(alike) > 1 and not watches_cpus and 0 < shares < 1.01:
            # A process moves between kinds of core, and perf scales each kind's count up to the whole run.
            totals[event] = sum(count.value * count.share for count in alike) / shares
        else:
            totals[event] = sum(count.value for count in alike)
    for event in [event.removesuffix(":u") for event in totals if event.endswith(":u")]:
        if f"{event}:k" in totals and event not in totals:
            totals[event] = totals.pop(f"{event}:u") + totals.pop(f"{event}:k")
    return totals


def _note_events(run: Run, counts: Sequence[Count]) -> None:
    counted = {count.event for count in counts if not math.isnan(count.value)}
    for is_supported, fate in ((False, "Not supported on that machine"), (True, "Not counted")):
        events = {c.event: None for c in counts if c.is_supported == is_supported and c.event not in counted}
        if events:
            run.quality.notes.append(f"{fate}, so missing: {listed(events)}.")
    shares = [count.share for count in counts if count.share < 0.999 and not math.isnan(count.value)]
    if shares:
        run.quality.notes.append(
            f"Events took turns on the counters (multiplexing), one for only {min(shares):.0%} of the time; "
            "their counts are perf's estimates for the whole."
        )
