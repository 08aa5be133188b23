"""A bad row is named by the line that an editor shows, and by its cell."""

import openpyxl
import pytest

import tarelift
from tests.inputs.reading import read, saved

HEADER = "experiment_id,note,estimate,std_error"
FILES = {
    "plain.csv": f"{HEADER}\ne1,,1,1\ne2,,1,1",
    "titled.csv": f"My export\r\n\r\n{HEADER}\r\ne1,,1,1\r\ne2,,1,1\r\n",
    "gaps.csv": f'{HEADER}\n\ne1,"two\n\nlines",1,1\n,,,\n  \ne2,,1,1\n\ne3,,1,1\n\n',
    "rows.jsonl": "\n\n".join(f'{{"experiment_id": "e{n}", "estimate": 1, "std_error": 1}}' for n in (1, 2)),
}


def test_a_row_has_the_line_that_an_editor_shows(tmp_path):
    for name, text in FILES.items():
        saved(tmp_path, text, name)
    rows = read(tmp_path / "*")
    assert len(rows) == 9
    for row in rows.itertuples():
        assert row.experiment_id in (tmp_path / row.source).read_text().splitlines()[int(row.line) - 1]


def test_a_sheet_has_its_own_row_numbers(tmp_path):
    book = openpyxl.Workbook()
    for number, cells in {3: HEADER.split(","), 4: ["e1", "two\nlines", 1, 1], 7: ["e2", "", 1, 1]}.items():
        for place, cell in enumerate(cells, 2):
            book.active.cell(number, place, cell)
    book.save(tmp_path / "results.xlsx")
    assert read(tmp_path / "results.xlsx").line.tolist() == [4, 7]


def test_a_problem_quotes_its_cell_and_no_other(tmp_path):
    good = "".join(f"e{n},ann@example.org,1,1,no\n" for n in range(4))
    bad = "\nf,,1.2.3,1,no\ng,,1,0,no\nh,,1,1,soon\ni,,1,1,no,spare\n"
    path = saved(tmp_path, "experiment_id,owner,Lift a/b,se,is_launched\n" + good + bad)
    names = {"experiments": {"estimate": "Lift a/b", "std_error": "se"}}
    with pytest.warns(UserWarning, match=r"Line \d of "):
        issues = tarelift.analyze(path, columns=names, set_aside=True).input_issues
    assert issues[["line", "cells", "is_launch_unknown"]].to_numpy().tolist() == [
        [7, 'Lift a/b = "1.2.3"', False],
        [8, "std_error = 0.0", False],
        [9, 'is_launched = "soon"', True],
        [10, '(fits no column) = "spare"', False],
    ]
