"""The report, as a browser shows it."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import tarelift
from tarelift import write_report
from tarelift.report import page as assembly
from tests.report.browser import settle
from tests.report.databases import copy_demo, multiply
from tests.support import WRITE_UP_PRIORS, shared

pytestmark = pytest.mark.slow

EXPERIMENTS = "[data-listing=experiments]"
ODD_NAMES = ["<b>A</b>&amp;", "</script><i>", '"O\'Niño" $x$', "%{x}{{7*7}}", "<a href=#>x</a>"]


def drawn_charts(page):
    """The titles of the visible charts, each of which must have marks."""
    figures = page.locator("figure:visible").all()
    assert all(own.locator(".point, .js-line").count() for own in figures)
    return [own.locator("h4").inner_text() for own in figures]


def cells(page, listing, column=1):
    return page.locator(f"{listing} td:nth-child({column})").all_inner_texts()


def assert_readable(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    words = set(page.inner_text("body").replace(",", " ").replace(".", " ").split())
    assert not words & {"nan", "NaN", "+nan", "null", "undefined", "+None", "inf"}


@pytest.fixture(scope="module")
def demo_report(demo_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(demo_run.database, path)
    return path


@pytest.mark.parametrize("width", [1280, 390])
def test_the_demo_draws_every_chart(demo_report, visit, width):
    page = visit(demo_report, width)
    assert drawn_charts(page) == [
        "The 10 best claims, corrected",
        "Impact over time",
        "Impact by team",
        "Which launch rule pays",
        "Placebos beside the experiments",
        "Do intervals hold the truth?",
        "Observed and true effects",
        "How SIMEX removes the noise",
    ]
    assert_readable(page)


def test_a_reader_can_switch_search_and_sort(demo_run, demo_report, visit):
    page = visit(demo_report)
    page.click("#metrics button:text('churn_points')")
    settle(page)
    assert page.inner_text("#section h2") == "churn_points"
    page.select_option("#group", "ab")
    assert "“ab” shows no clear bias" in page.inner_text(".group:visible")
    assert len(drawn_charts(page)) == 8

    effects = (
        demo_run["effects"].query("metric == 'churn_points'").sort_values("raw_estimate", ascending=False)
    )
    page.click(f"{EXPERIMENTS} th button:text('Raw')")
    assert cells(page, EXPERIMENTS) == effects.experiment_id[:12].tolist()
    page.click(f"{EXPERIMENTS} button:text('Next')")
    assert cells(page, EXPERIMENTS) == effects.experiment_id[12:24].tolist()
    page.click(f"{EXPERIMENTS} th button:text('Raw')")
    assert cells(page, EXPERIMENTS)[0] == effects.experiment_id.iloc[-1]
    page.fill(f"{EXPERIMENTS} input", "GEO_55")
    assert sorted(cells(page, EXPERIMENTS)) == [f"geo_55{digit}" for digit in range(10)]


def test_names_stay_text(tmp_path, visit):
    rows = pd.DataFrame(
        {"experiment_id": ODD_NAMES, "team": ODD_NAMES, "estimate": [9.0, 8, 7, 6, 5], "std_error": 1.0}
    )
    rows = pd.concat(rows.assign(metric=name, placebo_group=name) for name in ODD_NAMES[:2])
    placebos = rows.rename(columns={"experiment_id": "placebo_id"}).assign(
        estimate=lambda own: own.estimate - 7
    )
    tarelift.analyze(rows, placebos).write_report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert sorted(page.locator("#metric option").all_inner_texts()) == sorted(ODD_NAMES[:2])
    assert all(name in page.inner_text(".answers") for name in ODD_NAMES[:2])
    assert cells(page, EXPERIMENTS) == ODD_NAMES
    claims, teams = page.locator("figure").all()[:2]
    assert claims.locator(".ytick text").all_text_contents() == ODD_NAMES
    assert sorted(teams.locator(".xtick text").all_text_contents()) == sorted(ODD_NAMES)
    for place, name in enumerate(ODD_NAMES):
        claims.locator(".js-plotly-plot").evaluate(
            "(chart, n) => Plotly.Fx.hover(chart, [{curveNumber: 0, pointNumber: n}])", place
        )
        expect(claims.locator(".hovertext")).to_contain_text(name)
    assert not page.locator("main b, main a").count()


def _table(n, **columns):
    estimate = np.random.default_rng(n).normal(1, 2, n)
    return pd.DataFrame(
        {"experiment_id": np.arange(n).astype(str), "estimate": estimate, "std_error": 1.0, **columns}
    )


SPARSE = {
    "one experiment": (_table(1), None, {}, "What did the experiment do?"),
    "priors alone": (_table(3), None, {"priors": WRITE_UP_PRIORS}, "bias priors alone"),
    "no standard errors": (
        _table(1, std_error=np.nan),
        _table(9, std_error=np.nan, experiment_id=None),
        {},
        "With bias removed",
    ),
    "one placebo": (_table(6), _table(1, experiment_id=None), {}, "no clear bias"),
    "all zero": (_table(30, estimate=0.0), None, {}, "nothing would launch"),
    "gaps": (
        _table(
            6,
            team=["a", None] * 3,
            date=pd.to_datetime(["2026-01-05", None] * 3),
            is_launched=[True, None, False] * 2,
        ),
        None,
        {},
        "2 launches claimed",
    ),
    "lifts": (
        _table(40).assign(estimate=lambda own: own.estimate / 100, std_error=0.01, is_ratio=True),
        None,
        {},
        "Effects are relative lifts",
    ),
}


@pytest.mark.parametrize("case", SPARSE)
def test_sparse_results_make_a_whole_page(tmp_path, visit, case):
    experiments, placebos, settings, expected = SPARSE[case]
    tarelift.analyze(experiments, placebos, **settings).write_report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html", 390)
    assert expected in page.inner_text("main")
    assert drawn_charts(page)
    assert_readable(page)


def test_real_placebos_show_their_known_bias(tmp_path, visit):
    experiments, placebos = (
        pd.read_csv(shared(f"data/ohdsi/{name}.csv")) for name in ("experiments", "placebos")
    )
    tarelift.analyze(experiments, placebos).write_report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    findings = dict(zip(*(cells(page, "[data-listing=groups]", column) for column in (1, 2)), strict=True))
    assert findings["sccs"] == findings["caseControl"] == "Biased"
    # Its published bias has a mean near zero and a wide spread.
    assert findings["cohortMethod"] == "Overconfident"


def test_a_million_experiments_fit_and_the_page_says_what_it_left_out(demo_run, tmp_path, visit):
    with copy_demo(demo_run.database, tmp_path / "big.duckdb") as con:
        multiply(con, metrics=112, experiments=5, groups=76)
        (n_groups,) = con.sql(
            "select count(distinct (metric, placebo_group)) from tarelift__effects"
        ).fetchone()
        assert n_groups > 50_000
        con.execute(
            "insert into tarelift__input_issues by name select 'experiments' as input, range as row_id, "
            "1 as n_rows, 'error' as severity, if(range = 4999, 'rare', 'usual') as reason from range(5000)"
        )
    write_report(tmp_path / "big.duckdb", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page = visit(tmp_path / "report.html")
    notice = page.inner_text("main > .notice")
    for part in (
        "300 of 336 metrics",
        "of 1,008,000 estimates",
        f"of {n_groups:,} placebo groups",
        "of 5,000 input",
    ):
        assert part in notice
    page.select_option("#metric", index=299)
    settle(page)
    assert len(drawn_charts(page)) == 8
    assert "rare" in page.inner_text("[data-listing=issues]")


def test_a_page_that_would_be_too_big_lists_less(demo_run, demo_report, tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "MAX_BYTES", demo_report.stat().st_size - 20_000)
    write_report(demo_run.database, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < assembly.MAX_BYTES
    assert "of 1,800 estimates are listed" in (tmp_path / "report.html").read_text()


def test_the_page_is_the_same_from_any_schema_and_row_order(demo_run, demo_report, tmp_path):
    with copy_demo(demo_run.database, tmp_path / "host.duckdb", "host") as con:
        for (table,) in con.sql("select table_name from duckdb_tables()").fetchall():
            con.execute(
                f"create or replace table host.host.{table} as from host.host.{table} order by hash(rowid)"
            )
        con.execute("create table main.effects as select 1 as theirs")
    before = (tmp_path / "host.duckdb").read_bytes()
    write_report(tmp_path / "host.duckdb", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_bytes() == demo_report.read_bytes()
    assert (tmp_path / "host.duckdb").read_bytes() == before
