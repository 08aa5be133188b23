"""Files as people and spreadsheets save them."""

import gzip
import io
import json
from datetime import date

import duckdb
import ibis
import openpyxl
import pandas as pd
import pytest

from tarelift import InputError, analyze
from tarelift.estimates.read import open_table
from tarelift.io import limits
from tarelift.io.cells import CellReader
from tarelift.io.files import temp_view
from tarelift.settings import Settings
from tests.inputs.reading import problems, read, saved

CLEAN = """experiment_id,date,is_launched,estimate,std_error
058875,2024-01-15,true,0.015,0.004
58875,2024-02-03,false,-0.031,0.012
España_niño,2024-11-28,true,1234.5,410.25
"""
COLUMNS = ["experiment_id", "date", "is_launched", "estimate", "std_error"]
EXPECTED = [
    ["058875", date(2024, 1, 15), True, 0.015, 0.004],
    ["58875", date(2024, 2, 3), False, -0.031, 0.012],
    ["España_niño", date(2024, 11, 28), True, 1234.5, 410.25],
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FAR = b"\n" * 2_000_000
HEADER, *LINES = CLEAN.splitlines(keepends=True)


def with_dates(*dates):
    return (
        CLEAN.replace("2024-01-15", dates[0]).replace("2024-02-03", dates[1]).replace("2024-11-28", dates[2])
    )


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": "sep=;\n" + GERMAN.replace("1234", "1.234"),
    "spaced thousands": GERMAN.replace("1234", "1\u202f234"),
    "dressed numbers": CLEAN.replace("0.015", "1.5%")
    .replace("-0.031", "(0.031)")
    .replace("1234.5", '"$1,234.5"'),
    "headers": "Experiment ID, DATE ,Is Launched,Estimate,Std. Error\n" + "".join(LINES),
    "title": "My report,,,,\nMetric,all of them,,,\n,,,,\n" + CLEAN,
    "empty rows": HEADER + "\n".join(LINES) + "  \n,,,,\n",
    "line ends": HEADER + LINES[0].replace("\n", "\r") + LINES[1].replace("\n", "\r\n") + LINES[2].strip(),
    "separator after data": HEADER + "".join(LINES).replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace("ñ", "n\u0303"),
    "utf-8 with mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "cp1252 far down": (HEADER + "".join(LINES[:2]) + "\n" * 200_000 + LINES[2]).encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without mark": CLEAN.encode("utf-16-le"),
    "line break in a note": HEADER.replace("\n", ",note\n") + "".join(LINES).replace("\n", ',"a,\nb"\n'),
    "long note": HEADER.replace("\n", ",note\n") + "".join(LINES).replace("\n", f",{'n' * 200_000}\n"),
    "long note in lines": HEADER.replace("\n", ",note\n")
    + "".join(LINES).replace("\n", ',"' + "a note\n" * 30_000 + '"\n'),
    "utf-8 far down": HEADER + "".join(LINES[:2]) + "\n" * 200_000 + LINES[2],
    "guarded id": CLEAN.replace("058875", '="058875"'),
    "flags": CLEAN.replace("true", "Yes").replace("false", "0"),
    "day first": with_dates("15/1/24", "03/02/2024", "28/11/24"),
    "month first": with_dates("1/15/2024 9:30 AM", "2/3/2024", "11/28/2024"),
    "dates in words": with_dates("15-Jan-24", '"February 3rd, 2024"', "Thu 28 Nov 2024"),
    "other dates": with_dates("45306", "03.02.2024", "2024-11-27T23:00:00-05:00"),
    "numbered dates": with_dates("20240115", "1706961600000", "2024/11/28"),
}


def assert_clean(rows):
    assert rows[COLUMNS].to_numpy().tolist() == EXPECTED
    assert not any(problems(rows))


@pytest.mark.parametrize("name", SAME)
def test_a_text_file_gives_the_clean_result(tmp_path, name):
    assert_clean(read(saved(tmp_path, SAME[name])))


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in EXPECTED]
FORMATS = {
    "a.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "a.jsonl": "\n".join(json.dumps(own, default=str) for own in RECORDS),
    "a.json": json.dumps(RECORDS, default=str, indent=2),
    "it's [1].CSV.gz": gzip.compress(CLEAN.encode()),
    "a.xlsx": workbook(notes=[["Read me"]], results=[["My report"], [], COLUMNS, *EXPECTED]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_clean_result(tmp_path, name):
    assert_clean(read(saved(tmp_path, FORMATS[name], name)))


def test_a_sheet_is_chosen_by_name(tmp_path):
    path = saved(tmp_path, workbook(old=[COLUMNS, EXPECTED[0]], placebos=[COLUMNS, *EXPECTED]), "a.xlsx")
    assert len(read(path, "placebos")) == 3
    assert len(read(f"{path}#old")) == 1
    with pytest.raises(InputError, match=r"a\.xlsx#old"):
        read(path)


def test_a_glob_lines_up_unlike_files(tmp_path):
    saved(tmp_path, HEADER + LINES[0], "1.csv")
    saved(tmp_path, HEADER + LINES[1], "2.csv")
    saved(
        tmp_path,
        "Std Error;ESTIMATE;date;is_launched;Experiment ID\n410,25;1234,5;28.11.2024;ja;España_niño",
        "3.csv",
    )
    rows = read(tmp_path / "*.csv")
    assert_clean(rows)
    assert [(row.source[-5:], row.row_id) for row in rows.itertuples()] == [(f"{n}.csv", 1) for n in "123"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_supplies_only_the_columns_that_its_files_lack(tmp_path, ending):
    rows = pd.DataFrame({"experiment_id": ["a"], "estimate": [1.0], "std_error": [1.0]})
    shards = {
        "team=007/date=2027-01-02": rows.assign(Date=date(2025, 3, 4)),
        "team=__HIVE_DEFAULT_PARTITION__/date=2027-01-03": rows,
        "team=it's%20ours/date=2027-01-04": rows,
    }
    for folder, shard in shards.items():
        (tmp_path / folder).mkdir(parents=True)
        getattr(shard, f"to_{ending}")(tmp_path / folder / f"a.{ending}", index=False)
    found = read(tmp_path / f"**/*.{ending}")
    assert found.date.tolist() == [date(2025, 3, 4), date(2027, 1, 3), date(2027, 1, 4)]
    assert found.team.fillna("none").tolist() == ["007", "none", "it's ours"]


def test_a_time_s_zone_may_be_spelt_in_any_way(tmp_path):
    spellings = [
        *("2026-03-01 04:00:00.000 -0800", "2026-03-01 04:00-08", "2026-03-01T17:30:00+05:30"),
        *("2026-03-01 12:00:00 UTC", "2026-03-01 12:00:00.000 Z", "2026-03-01 04:00:00 America/Los_Angeles"),
        *("Sun, 01 Mar 2026 04:00:00 -0800", "1 Mar 2026 8:30 AM -03:30", "01.03.2026 13:00 UTC+1"),
        "1,772,366,400,000",
        "Sun Mar 01 2026 04:00:00 GMT-0800 (Pacific Standard Time)",
    ]
    rows = pd.DataFrame({"experiment_id": "a", "estimate": 1, "std_error": 1, "date": spellings})
    noon = (date(2026, 3, 1) - date(1970, 1, 1)).days + 0.5
    assert read(rows).snapshot.tolist() == [noon] * len(spellings)


@pytest.mark.parametrize("given", ["", "/", "/**/*"])
def test_a_warehouse_s_folder_of_shards(tmp_path, given):
    folder = tmp_path / "results[1]" if given != "/**/*" else tmp_path / "results"
    (folder / "_temporary").mkdir(parents=True)
    rows = pd.DataFrame({"estimate": [1.0], "std_error": [1.0]})
    rows.assign(experiment_id="a").to_parquet(folder / "0000_part_00")
    rows.assign(experiment_id="b").to_csv(folder / "000000000001", index=False, compression="gzip")
    rows.assign(experiment_id="c").to_csv(folder / "part-00002", index=False)
    rows.assign(experiment_id="unfinished").to_csv(folder / "_temporary/part-00004", index=False)
    saved(folder, "", "part-00003")
    for marker in ("_SUCCESS", ".part-00002.crc", "_committed_123", "results_manifest"):
        saved(folder, "{}", marker)
    assert sorted(read(f"{folder}{given}").experiment_id) == ["a", "b", "c"]


def test_a_delta_table_is_not_read_as_its_files(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read(tmp_path)


@pytest.mark.parametrize(
    "unused", ["'POINT(1 2)'::geometry", "['POINT(1 2)'::geometry]", "timetz '10:00:00+01'"]
)
def test_an_unused_column_may_be_of_any_type(tmp_path, unused):
    query = f"select 'a' as experiment_id, 1 as estimate, 2 as std_error, {unused} as area"
    duckdb.sql(query).to_parquet(str(tmp_path / "a.parquet"))
    assert read(tmp_path / "a.parquet").std_error.tolist() == [2]
    assert analyze(duckdb.sql(query).to_arrow_table()).effects.raw_std_error.tolist() == [2]
    assert temp_view(ibis.duckdb.connect(), query).to_pyarrow().num_rows == 1


@pytest.mark.parametrize("coarse", ["decimal(38, 2)", "decimal(38, 0)", "bigint"])
def test_shards_keep_their_own_decimals(tmp_path, coarse):
    long_id = 10**30 + 1
    for name, estimate in {"a": f"2::{coarse}", "b": "0.004321::decimal(38, 6)"}.items():
        shard = f"select '{long_id}'::decimal(38, 0) as experiment_id, {estimate} as estimate, 1 as std_error"
        duckdb.sql(shard).to_parquet(str(tmp_path / f"{name}.parquet"))
    rows = read(tmp_path / "*.parquet")
    assert rows.estimate.tolist() == [2, 0.004321]
    assert set(rows.experiment_id) == {str(long_id)}


def test_rows_keep_their_file_when_files_are_read_in_batches(tmp_path):
    notes = "".join(f",note_{n}" for n in range(700))
    for n in range(5):
        saved(tmp_path, f"experiment_id,estimate{notes}\n" + f"{n},1{',' * 700}\n" * 2, f"{n}.csv")
    rows = read(tmp_path / "*.csv")
    found = [(row.source[-5], row.experiment_id, row.row_id) for row in rows.itertuples()]
    assert found == [(n, n, row) for n in "01234" for row in (1, 2)]


def test_types_are_never_guessed(tmp_path):
    path = saved(tmp_path, "experiment_id,estimate,std_error\n" + "a,1,1\n" * 50_000 + "b,0.4,1\n")
    assert read(path).estimate.iloc[-1] == 0.4


@pytest.mark.parametrize(
    ("text", "message", "setting", "column", "value"),
    [
        ("a;1.234;2;\n", "1.234.*tarelift_decimal_mark", {"decimal_mark": "."}, "estimate", 1.234),
        ("a;1.234;2;\n", "1.234.*tarelift_decimal_mark", {"decimal_mark": ","}, "estimate", 1234),
        ("a;1;2;01/02/2024", "01/02/2024.*date_order", {"date_order": "day_first"}, "date", date(2024, 2, 1)),
        (
            "a;1;2;01/02/2024",
            "01/02/2024.*date_order",
            {"date_order": "month_first"},
            "date",
            date(2024, 1, 2),
        ),
    ],
)
def test_an_ambiguous_cell_names_its_setting(tmp_path, text, message, setting, column, value):
    path = saved(tmp_path, "experiment_id;estimate;std_error;date\n" + text)
    with pytest.raises(InputError, match=message):
        read(path)
    assert read(path, **setting)[column][0] == value


def test_one_stray_comma_does_not_turn_points_into_thousands(tmp_path):
    path = saved(tmp_path, "experiment_id,estimate,std_error\n" + "a,1.234,2.345\n" * 9 + 'b,"0,5",1\n')
    with pytest.raises(InputError, match="ambiguous"):
        read(path)


@pytest.mark.parametrize("row", ['a,"12,345","1,000","12,000",900', "a;12.345;1.000;12.000;900"])
def test_counts_with_thousands_are_not_ambiguous(tmp_path, row):
    header = "experiment_id,control_n,control_conversions,treatment_n,treatment_conversions\n"
    rows = read(saved(tmp_path, header.replace(",", row[1]) + row))
    assert rows.counts[0].tolist() == [12345, 1000, 12000, 900]


@pytest.mark.parametrize("text", ["estimate\n0,5\n1,0\n", ",estimate\n0,0.5\n1,1\n"])
def test_a_lone_column_with_decimal_commas_or_an_index(tmp_path, text):
    assert read(saved(tmp_path, text), "placebos").estimate.tolist() == [0.5, 1]


def test_another_encoding_can_be_named(tmp_path):
    path = saved(tmp_path, "experiment_id,estimate\nшлюз,1\n".encode("cp1251"))
    assert read(path, encoding="cp1251").experiment_id[0] == "шлюз"


def test_bad_rows_are_marked_and_the_rest_go_on(tmp_path):
    bad = {
        "short,2024-01-01,true,1": ("row does not fit the columns", "error"),
        "long,2024-01-01,true,1,5,1": ("row does not fit the columns", "error"),
        "word,2024-01-01,true,about 1,1": ("estimate is not a number", "error"),
        "gap,2024-01-01,true,1 2,1": ("estimate is not a number", "error"),
        "excel,2024-01-01,true,1,#DIV/0!": ("std_error is not a number", "error"),
        "day,2024-02-30,true,1,1": ("date can't be read", "warning"),
        "flag,NA,maybe,1,1": ("is_launched can't be read", "warning"),
        "Total,,,9,9": ("row of totals", "info"),
    }
    rows = read(saved(tmp_path, CLEAN + "\n".join(bad)))
    assert_clean(rows[:3])
    assert list(zip(rows.problem[3:], rows.severity[3:], strict=True)) == list(bad.values())
    assert json.loads(rows.row_as_given[5])["estimate"] == "about 1"


def test_a_broken_json_line_is_kept_as_given(tmp_path):
    rows = read(saved(tmp_path, FORMATS["a.jsonl"] + '\n{"experiment_id": "cut', "a.jsonl"))
    assert_clean(rows[:3])
    assert rows.problem[3] == "row does not fit the columns"
    assert "cut" in rows.row_as_given[3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "1,2,3\n4,5,6\n", "no header"),
        ("a.csv", FORMATS["a.xlsx"], "not text"),
        ("a.csv", "<html><body>Sign in</body></html>", "no column `estimate`"),
        ("a.csv", CLEAN.replace(",0.004", ',"0.004'), "Line 2 .* quote"),
        ("a.csv", CLEAN.replace(",0.004", ',"0.004').replace(",0.012", ',"0.012'), "Line 2 .* quote"),
        ("a.csv", CLEAN.replace("date", "Estimate"), "two columns"),
        ("a.csv", CLEAN.replace("std_error", "SE"), "`SE` may hold the errors"),
        ("a.csv", CLEAN.replace("std_error", "ci_lower"), "no column `ci_upper`"),
        ("a.csv", CLEAN.encode().replace(b"false", b"f\xe9lse"), "Line 3 .* UTF-8.*tarelift_encoding"),
        ("a.csv", CLEAN.encode() + FAR + CLEAN.encode("cp1252"), "Line 2000008 .*tarelift_encoding"),
        ("a.csv", CLEAN.encode("cp1252") + FAR + CLEAN.encode(), "Line 4 .*tarelift_encoding"),
        ("a.csv", CLEAN.encode("utf-16")[:-3], "Line 4 .* UTF-16"),
        ("a.csv", HEADER + LINES[0] * 500 + "\0" * 8192 + LINES[0] * 500, "Line 502 .* damaged"),
        ("a.csv", CLEAN.encode() + FAR + bytes(4096), "Line 2000005 .* damaged"),
        ("a.csv", (CLEAN + "\0" + LINES[0]).encode("utf-16"), "Line 5 .* damaged"),
        ("a.jsonl", FORMATS["a.jsonl"].replace("false", "\0" * 5), "Line 2 .* damaged"),
        ("a.csv", "My report\n" + CLEAN + "x" * 2_100_000 + ",,,1,1\n" + LINES[0], "Line: 6 .*line size"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "Can't read"),
        ("a.parquet", CLEAN, "Can't read"),
        ("a.parquet", b"PAR1" + bytes(40) + FORMATS["a.parquet"][44:], "Can't read"),
        ("a.xlsx", CLEAN, "not a readable workbook"),
        ("a.xlsx", FORMATS["a.xlsx"][:-99], "not a readable workbook"),
        ("a.json", FORMATS["a.json"][:-9], "Can't read"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_wrong_file_stops_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content, name))


@pytest.mark.parametrize(
    ("limit", "name"),
    [(limit, "a.csv") for limit in ("FILES", "COLUMNS", "ROWS", "TEXT_BYTES")]
    + [("WORKBOOK_BYTES", "a.xlsx")],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name):
    monkeypatch.setattr(limits, limit, 0)
    with pytest.raises(InputError, match="the limit is 0"):
        read(saved(tmp_path, FORMATS.get(name, CLEAN), name))


def test_any_table_can_be_opened_and_parsed(tmp_path):
    text = "Sales by state\nState;Sales\nOhio;1,5\n"
    table = open_table(ibis.duckdb.connect(), str(saved(tmp_path, text)), "a_setting", Settings())
    assert CellReader(table, Settings(), "the sales").numbers("Sales")[0].to_list() == [1.5]
    with pytest.raises(InputError, match="Data row 2"):
        open_table(ibis.duckdb.connect(), str(saved(tmp_path, text + "Utah\n")), "a_setting", Settings())
