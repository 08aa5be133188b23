"""Working in the page, in Chromium and in Firefox."""

import csv

import numpy as np
import pandas as pd
import pytest

import tarelift
from tests.report.browser import first_cells, settle, texts, watched_page
from tests.report.firefox import firefox, wait_for
from tests.report.programmes import noise, results

pytestmark = pytest.mark.slow

SAVE, NEXT = ".pager button:last-child", ".pager button:nth-of-type(2)"
CHANGED = [
    "=1+1",
    "+1",
    "-x",
    "@SUM(A1)",
    "007",
    "1e5",
    "1.10",
    "1-2",
    "MAR1",
    "true",
    "'a",
    "123456789012345",
]
KEPT = ['España, "la" niña', "two\nlines", "12345", "2025-Q1", "march_sale", "may"]


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    if request.param == "firefox":
        opened = firefox(tmp_path_factory.mktemp("firefox"))
    else:
        opened = watched_page(request.getfixturevalue("browser"))
    with opened as page:
        yield page


def visit(tab, path, address=""):
    tab.goto("about:blank")
    tab.goto(path.as_uri() + address)
    settle(tab)


def search_box(tab):
    return tab.evaluate("document.querySelector('input').value")


def tab_to(tab, selector):
    for _ in range(60):
        if tab.evaluate(f"document.activeElement.matches({selector!r})"):
            return
        tab.keyboard.press("Tab")
    pytest.fail(f"Tab never reached {selector}")


def test_reload_and_back_keep_the_place(tab, demo_report):
    visit(tab, demo_report, "#experiments")
    tab.click("input")
    tab.keyboard.type("geo_5")
    tab.click("th:nth-child(3) button")
    tab.click(NEXT)
    shown, place = first_cells(tab), tab.evaluate("scrollY")
    assert (len(shown), place > 0) == (20, True)
    assert texts(tab, ".pager span")[0].startswith("21 to 40 of")

    def assert_back_in_place():
        settle(tab)
        assert (first_cells(tab), search_box(tab)) == (shown, "geo_5")
        assert texts(tab, "th[aria-sort=descending]") == ["Raw"]
        assert tab.evaluate("scrollY") == pytest.approx(place, abs=2)

    wait_for(lambda: tab.evaluate("history.state.top === scrollY"))
    tab.reload()
    assert_back_in_place()
    tab.click("tbody:last-child a")
    assert texts(settle(tab), "h1") == shown[-1:]
    tab.reload()
    assert texts(settle(tab), "h1") == shown[-1:]
    tab.go_back()
    assert_back_in_place()


def test_the_keyboard_alone_finds_an_experiment_and_a_change_of_metric_keeps_the_search(tab, demo_report):
    visit(tab, demo_report)
    tab_to(tab, "nav a[href='#experiments']")
    tab.keyboard.press("Enter")
    settle(tab).keyboard.press("/")
    tab.keyboard.type("GEO_555")
    assert first_cells(tab) == ["geo_555"] * 4
    tab_to(tab, "select[name=metric]")
    for metric in ("conversion_lift", "churn_points"):
        tab.keyboard.press("ArrowDown")
        assert (first_cells(tab), search_box(tab)) == (["geo_555"], "GEO_555")
        assert texts(tab, "tbody td:nth-child(2)")[0].startswith(metric)
    tab_to(tab, "tbody a")
    tab.keyboard.press("Enter")
    assert texts(settle(tab), "h1:focus") == ["geo_555"]
    assert texts(tab, "option:checked") == ["churn_points"]
    tab.go_back()
    settle(tab).go_back()
    assert texts(settle(tab), "select[name=metric] option:checked") == ["conversion_lift"]


def test_a_download_reads_back_as_the_table(tab, tmp_path):
    names = CHANGED + KEPT + [f"e{n}" for n in range(10)]
    rows = results(noise(len(names)) * 3e-7, date="2026-01-31").assign(experiment_id=names, std_error=1e-7)
    result = tarelift.analyze(pd.concat([rows, rows.assign(metric="other", estimate=0.0)]))
    result.write_report(tmp_path / "report.html")
    visit(tab, tmp_path / "report.html", "#experiments?metric=sales")
    saved = tab.download(SAVE)

    with open(saved, encoding="utf-8-sig", newline="") as file:
        written = [row["experiment_id"] for row in csv.DictReader(file)]
    assert sorted(written) == sorted([f"'{name}" for name in CHANGED] + names[len(CHANGED) :])
    back = pd.read_csv(saved, dtype={"experiment_id": str}, parse_dates=["date"])
    back = back.set_index(back.experiment_id.str.removeprefix("'")).loc[names]
    table = result.effects.query("metric == 'sales'").set_index("experiment_id").loc[names]
    for name in ("raw_estimate", "raw_std_error", "shrunk_mean", "shrunk_lower", "shrunk_upper"):
        np.testing.assert_allclose(back[name], table[name], rtol=1e-5)
    assert set(back.date) == {pd.Timestamp("2026-01-31")}
