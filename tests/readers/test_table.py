import csv
import datetime
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfcore.errors import InputError
from perfcore.readers import table
from perfcore.readers.table_files import load_table
from perfcore.runs import WHOLE_RUN, ReadOptions
from tests.readers.reading import mangled, read_rows, read_runs, sound_or_refused, write

CLEAN = """\
app,platform,region,calls,seconds,PAPI_TOT_INS
solver,laptop,assemble,10,4.25,21000000
solver,laptop,solve,1200,1211.5,27600000
solver,cluster,assemble,10,3.5,
solver,cluster,solve,1200,5.125,
"""
GERMAN = """\
app;platform;region;calls;seconds;PAPI_TOT_INS
solver;laptop;assemble;10;4,25;21.000.000
solver;laptop;solve;1.200;1.211,5;27.600.000
solver;cluster;assemble;10;3,5;
solver;cluster;solve;1.200;5,125;
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
FRAME = pd.read_csv(io.StringIO(CLEAN))
IN_MILLISECONDS = FRAME.assign(seconds=FRAME["seconds"] * 1000).to_csv(index=False)
SAVED = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "Markdown": "".join(f"| {row.strip().replace(',', ' | ')} |\n" for row in [HEADER, "---,---", *ROWS]),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "German": GERMAN,
    "French": GERMAN.replace(".", "\u202f"),
    "Excel's separator line": "sep=;\n" + GERMAN,
    "English thousands": CLEAN.replace("1200", '"1,200"').replace("1211.5", '"1,211.5"'),
    "title": "Time of each app, by platform,,,,,\n\nMeasured in May\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "blank columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "case and spaces in the header": CLEAN.replace("app,platform", " APP , Platform\u00a0"),
    "case and spaces in labels": CLEAN.replace("solver,cluster,solve", " Solver ,CLUSTER, solve"),
    "spaces before quotes": CLEAN.replace(",laptop", ', "laptop"'),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "NA": CLEAN.replace("3.5,", "3.5,NA").replace("5.125,", "5.125,#N/A"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "index column": FRAME.to_csv(),
    "unit in the title": IN_MILLISECONDS.replace("seconds", "Time (ms)"),
    "unit as a suffix": IN_MILLISECONDS.replace("seconds", "elapsed_ms"),
    "row of units": IN_MILLISECONDS.replace("seconds", "time").replace("INS\n", "INS\n,,,,[ms],\n"),
    "units in cells": CLEAN.replace("4.25", "4250 ms").replace("1211.5", "20m11.5s"),
    "other titles": CLEAN.replace("app,platform", "benchmark,machine"),
    "two files joined": "".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "comments and footnotes": "# " + CLEAN + "# cold caches\nTotal,,,,1224.375,\n\nSource: our lab\n",
    "a total among the regions": CLEAN + "solver,laptop,Total,1,1215.75,\n",
    "notes": CLEAN.replace("INS", "INS,notes").replace("000\n", '000,"slow, but\nfine"\n'),
}


@pytest.fixture(scope="module")
def clean_rows(tmp_path_factory):
    return read_rows(write(tmp_path_factory.mktemp("clean") / "t.csv", CLEAN))


@pytest.fixture
def rows_of(tmp_path):
    return lambda content, **options: read_rows(write(tmp_path / "t.csv", content), **options)


def test_a_run_for_each_app_and_platform(tmp_path):
    laptop, cluster = read_runs(write(tmp_path / "t.csv", CLEAN))
    assert (laptop.run.app, laptop.run.platform, laptop.run.kind) == ("solver", "laptop", "regions")
    assert laptop.bursts[["region", "calls", "seconds", "PAPI_TOT_INS"]].values.tolist() == [
        ["assemble", 10, 4.25, 21e6],
        ["solve", 1200, 1211.5, 27.6e6],
    ]
    assert cluster.run.counters == [] and cluster.bursts["seconds"].tolist() == [3.5, 5.125]


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(way, rows_of, clean_rows):
    pd.testing.assert_frame_equal(rows_of(SAVED[way]), clean_rows)


def test_parquet_xlsx_and_gzip(tmp_path, clean_rows):
    FRAME.astype({"app": "category"}).to_parquet(tmp_path / "t.parquet")
    FRAME.assign(seconds=pd.to_timedelta(FRAME["seconds"], "s")).to_parquet(tmp_path / "durations.parquet")
    FRAME.to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1, index=False, na_rep="NA")
    write(tmp_path / "t.csv.gz", gzip.compress(CLEAN.encode()))
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_rows(path), clean_rows, obj=path.name)


def test_a_workbook_with_a_cover_merged_labels_and_mixed_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Results of May"])
    sheet = workbook.create_sheet("times")
    sheet.append(["app", "platform", "input", "seconds"])
    sheet.append(["a", "x", 64, 1.234])
    sheet.append([None, "y", None, "2,5"])
    sheet.append(["a", "x", 128, datetime.timedelta(minutes=2)])
    sheet.merge_cells("A2:A3")
    sheet.merge_cells("C2:C3")
    workbook.save(tmp_path / "t.xlsx")
    assert read_rows(tmp_path / "t.xlsx")[["app", "platform", "input", "seconds"]].values.tolist() == [
        ["a", "x", "64", 1.234],
        ["a", "y", "64", 2.5],
        ["a", "x", "128", 120],
    ]
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="sheets 'times' and 'times Copy'"):
        read_rows(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("app;platform;seconds\na;x;1.234\n", r"row 2 .*'1.234'.*decimal"),
        ('app,platform,seconds\na,x,"1,234"\n', r"row 2 .*'1,234'.*decimal"),
        ("app,platform,seconds\na,x,1,5\n", "Row 2 .* 4 cells under 3"),
        ("app,platform,seconds\na,x,1\nb,x,fast\n", "row 3 .*'fast'"),
        ("app,platform,seconds,cycles\na,x,1,5\nb,x,1,6\nc,x,1,7o\n", "row 4 .*'7o'"),
        ("app,platform,seconds\na,x,1\n\n,x,2\n", "no app: row 4"),
        ("app,seconds\na,1\n", "no platform column"),
        ("app,platform,time,elapsed\na,x,1,2\n", "'time' and 'elapsed' could both"),
        ("app,platform,seconds,seconds\na,x,1,2\n", "two columns titled 'seconds'"),
        ("app,platform,seconds,compiler\na,x,1,gcc\na,x,2,icc\n", "Rows 2 and 3 .*'compiler'"),
        ("app,platform,seconds,run\na,x,1,before\na,x,2,after\n", "Rows 2 and 3 .*'run'"),
        ("app,platform,seconds,nodes\na,x,2,1\na,x,1,2\n", "Rows 2 and 3 .*'nodes'"),
        ("app,platform,region,seconds\na,x,f,1\na,x,f,1\na,x,g,1\n", "repeats or parts"),
        ("app,platform,repeat,seconds\na,x,1,1\na,x,1,2\n", "earlier row: row 3"),
        ("app,platform,threads,seconds\na,x,2.5,1\n", "whole number.*row 2"),
        ("app,platform,role,seconds\na,x,boss,1\n", "role.*row 2"),
        ("app,platform,calls,seconds\na,x,0,1\n", "calls.*row 2"),
        ('app,platform,seconds,notes\na,x,1,"oh\nb,x,2,\n', "quotation mark"),
        ("app,platform,seconds,cycles\na,x,1,5\nb,x,2", "middle of row 3"),
        ("app,platform,seconds\n", "no rows"),
        ("app,platform,seconds\nMüller,x,1\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_doubts_are_named(content, message, rows_of):
    with pytest.raises(InputError, match=message) as refusal:
        rows_of(content)
    assert "t.csv" in str(refusal.value)


@pytest.mark.parametrize(("mark", "seconds"), [(".", 1.234), (",", 1234)])
def test_the_user_settles_the_decimal_mark(mark, seconds, rows_of):
    assert rows_of("app;platform;seconds\na;x;1.234\n", decimal=mark)["seconds"].tolist() == [seconds]


def test_columns_are_mapped_joined_and_left_out(rows_of):
    rows = rows_of(
        "Messung\nProgramm;Rechner;Compiler;Wetter;Dauer (ms)\n"
        "a;x;gcc;kalt;1500\na;x;icc;kalt;500\na;x;icc;warm;700\n",
        columns={
            "app": "programm",
            "platform": "Rechner+Compiler",
            "seconds": "Dauer (ms)",
            "ignore": "Wetter",
        },
    )
    assert rows["platform"].tolist() == ["x gcc", "x icc", "x icc"]
    assert rows["seconds"].tolist() == pytest.approx([1.5, 0.5, 0.7])
    with pytest.raises(InputError, match="no column 'took'"):
        rows_of(CLEAN, columns={"seconds": "took"})


def test_a_label_fills_a_missing_column_but_merges_nothing(rows_of):
    assert rows_of("app,seconds\na,1\n", platform="x")["platform"].tolist() == ["x"]
    with pytest.raises(InputError, match="would merge"):
        rows_of(CLEAN, platform="x")


def test_rows_with_one_key_are_repeats(rows_of):
    rows = rows_of("app,platform,seconds,date,run\na,x,1,Mon,1\na,y,5,Mon,1\na,x,2,Tue,2\n")
    assert rows[["platform", "repeat", "seconds"]].values.tolist() == [
        ["x", "1", 1],
        ["y", "", 5],
        ["x", "2", 2],
    ]
    assert set(rows["region"]) == {WHOLE_RUN}


def test_ranks_become_threads(tmp_path):
    content = "app,platform,rank,threads,seconds\na,x,2,4,5\na,x,1,4,3\na,x,1,8,2\n"
    four, eight = read_runs(write(tmp_path / "t.csv", content))
    assert (four.run.threads, four.run.thread_ranks, eight.run.threads) == (4, [0, 1], 8)
    assert four.bursts["seconds"].tolist() == [3, 5]


def test_labels_that_only_look_alike_stay_apart(rows_of):
    rows = rows_of("app,platform,input,seconds\nNA,x,-n 1,1\nNA,x,-N 1,2\n流体,x,007,3\n")
    assert rows[["app", "input"]].values.tolist() == [["NA", "-n 1"], ["NA", "-N 1"], ["流体", "007"]]


def test_bad_times_are_reported_by_row(tmp_path):
    (found,) = read_runs(
        write(tmp_path / "t.csv", "app,platform,seconds\na,x,0\nb,x,1\n\nc,x,-2\nd,x,\ne,x,NA\n")
    )
    assert found.run.app == "b"
    assert found.run.quality.dropped == {"zero time": 1, "negative time": 1, "missing time": 2}
    assert "zero in row 2; negative in row 5; missing in rows 6 and 7" in found.run.quality.notes[0]


def test_a_bad_time_never_shortens_a_run(rows_of):
    with pytest.raises(InputError, match="missing in row 3"):
        rows_of(CLEAN.replace("1211.5", ""))


def test_empty_calls_follow_the_regions_other_rows(rows_of):
    assert rows_of(CLEAN.replace("1200,5.125", ",5.125"))["calls"].tolist() == [10, 1200, 10, 1200]


def test_the_template_imports_and_previews(tmp_path):
    path = write(tmp_path / "t.csv", table.TEMPLATE.replace("seconds", "time (s)"))
    assert len(read_runs(path)) == 3
    preview = table.preview(path, rows=2)
    assert (preview.row_count, preview.rows.index.tolist()) == (5, [2, 3])
    assert preview.columns["seconds"] == "time (s)" and "rank" not in preview.columns


def test_other_readers_get_clean_columns(tmp_path):
    path = write(tmp_path / "t.csv", "Sweep\nCollective;Bytes;Time (us)\n bcast ;1.048.576;2,5\n")
    frame = load_table(path, ["collective", "bytes"]).clean(
        ["collective"], ["bytes", "seconds"], ReadOptions()
    )
    assert frame.loc[3].tolist() == ["bcast", 1048576, pytest.approx(2.5e-6)]


@pytest.mark.parametrize("name", ["nas-codelets", "rajaperf", "dacapo", "proxy-apps"])
def test_public_studies_keep_every_value(name, public_data, tmp_path):
    path = public_data / "studies" / f"{name}.csv"
    expected = pd.read_csv(path)
    runs = list(table.read(path, ReadOptions(), lambda *_: None))
    chunks = [chunk for run in runs for chunk in run.chunks]
    features = expected.select_dtypes("number").drop(columns=["seconds", "calls"], errors="ignore")
    assert sum(chunk.columns["seconds"].sum() for chunk in chunks) == pytest.approx(expected["seconds"].sum())
    assert sum(np.nansum(chunk.counters) for chunk in chunks) == pytest.approx(features.sum().sum())
    assert sum(np.isfinite(chunk.counters).sum() for chunk in chunks) == features.count().sum()


@given(
    times=st.lists(st.integers(1, 10**10).map(lambda n: n / 1000), min_size=1, max_size=5),
    name=st.text("aZß流,;\"'#|=<", min_size=1, max_size=6),
    separator=st.sampled_from(",;\t"),
    marks=st.sampled_from([".,", ",.", ", "]),
    is_grouped=st.booleans(),
    digits=st.sampled_from([3, 4]),
)
def test_any_locale_gives_the_times_or_names_the_doubt(
    times, name, separator, marks, is_grouped, digits, tmp_path
):
    written = [f"{time:{',' * is_grouped}.{digits}f}".translate(str.maketrans(".,", marks)) for time in times]
    frame = pd.DataFrame({"platform": [f"p{i}" for i in range(len(times))], "app": name, "seconds": written})
    try:
        rows = read_rows(write(tmp_path / "t.csv", frame.to_csv(sep=separator, index=False)))
    except InputError as error:
        assert "decimal mark" in str(error) and digits == 3 and max(times) < 1000
    else:
        assert rows["seconds"].tolist() == times and set(rows["app"]) == {name}


@given(content=mangled(CLEAN) | mangled(GERMAN))
def test_damaged_text(content, tmp_path):
    sound_or_refused(write(tmp_path / "t.csv", content))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
@given(data=st.data())
def test_damaged_binary_tables(suffix, data, tmp_path):
    original = tmp_path / f"original.{suffix}"
    if not original.exists():
        FRAME.to_parquet(original) if suffix == "parquet" else FRAME.to_excel(original)
    content = bytearray(original.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    sound_or_refused(write(tmp_path / f"t.{suffix}", bytes(content)))
