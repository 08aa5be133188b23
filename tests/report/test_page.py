"""The report, as Chromium shows it."""

import json
import re
import uuid

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import tarelift
from tarelift import write_report
from tarelift.report import page as assembly
from tarelift.report import wording
from tests.report.browser import first_cells, go, settle, texts
from tests.report.databases import copy_demo, enlarge
from tests.report.programmes import noise, placebos, results
from tests.support import WRITE_UP_PRIORS, shared

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

ODD_NAMES = ["<b>A</b>&amp;", "</script><i>", '"O\'Niño" $x$', "%{x}{{7*7}}", "<a href=#>x</a>?q=+"]
CUT_OFF = "[...document.querySelectorAll('.scrolls')].some((own) => own.scrollWidth > own.clientWidth)"


def drawn_charts(page):
    """The titles of the charts, each of which must have marks."""
    assert not page.locator("figure:not(:has(.point, .js-line))").count()
    return texts(page, "figure h3")


def visit_every_view(page):
    """The titles of each view's charts, by its address."""
    tabs = page.evaluate("[...document.querySelectorAll('nav a')].map((tab) => tab.hash)")
    first = go(page, "#experiments").get_attribute("tbody a", "href")
    views = {}
    for address in [*tabs, first, "#metric", *["#group"] * ("#bias" in tabs)]:
        views[address.partition("?")[0][1:]] = drawn_charts(go(page, address))
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
        assert page.viewport_size["width"] < 1280 or not page.evaluate(CUT_OFF), address
        assert not re.findall(r"\b(nan|NaN|null|undefined|None|inf|Infinity)\b", page.inner_text("main")), (
            address
        )
    return views


def n_rows(page):
    return int(re.findall(r"[\d,]+", texts(page, ".pager span")[0])[-1].replace(",", ""))


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (390, "dark")])
def test_the_demo_shows_every_view_whole(demo_report, visit, width, theme):
    page = visit(demo_report, width=width, color_scheme=theme)
    shade = "(own) => getComputedStyle(own).{}.match(/\\d+/)[0] < 128"
    assert page.eval_on_selector("body", shade.format("backgroundColor")) == (theme == "dark")
    assert page.eval_on_selector(".xtick text", shade.format("fill")) == (theme == "light")
    assert {view: len(charts) for view, charts in visit_every_view(page).items()} == {
        **dict.fromkeys(["experiments", "metrics", "bias", "findings", "input", "terms"], 0),
        **dict.fromkeys(["overview", "teams", "plans", "group"], 2),
        "metric": 3,
        **dict.fromkeys(["backtests", "pairs"], 1),
        "experiment": pytest.approx(3, abs=1),
    }
    assert page.is_visible("text=Simulated data")


def test_each_answer_links_to_its_rows(demo_run, demo_report, visit):
    page = visit(demo_report)
    links = dict(page.eval_on_selector_all("article a", "(all) => all.map((own) => [own.text, own.hash])"))
    n_counted = 0
    for text, address in links.items():
        assert first_cells(go(page, address), "effects") or texts(page, "tbody"), text
        if counted := re.search(r"(\d+) launches (claimed|did harm)|would launch (\d+)", text):
            assert n_rows(page) == int(counted[1] or counted[3]), text
            n_counted += 1
    assert n_counted >= 5


def test_an_experiment_has_all_its_parts_and_the_notebook_its_charts(visit):
    last = results(3 * noise(8), snapshot=2)
    parts = [
        last.assign(segment=name, estimate=last.estimate + shift) for name, shift in (("a", 1), ("b", -1))
    ]
    earlier, other = last.assign(snapshot=1, std_error=2.0), results(3 * noise(8, 1), "clicks")
    result = tarelift.analyze(
        pd.concat([last, earlier, other, *parts]), placebos(1 + noise(9)), primary_metric="sales"
    )
    name, plot = "e3", result.plot
    page = visit(result, f"#experiment?experiment_id={name}")
    assert drawn_charts(page) == ["Raw and corrected", "Segments", "Looks", "Placebos beside the experiments"]
    assert (first_cells(page), first_cells(page, "segments")) == (["sales", "clicks"], ["a", "b"])
    decided = result.decisions.set_index("experiment_id").loc[name]
    assert texts(page, "[data-needs=reason] tbody td")[:2] == [decided.recommendation, decided.reason]
    charts = page.eval_on_selector_all(".chart", "(all) => all.map((own) => own.data)")
    in_notebook = (
        plot.estimates(experiments=name),
        plot.segments(experiment=name),
        plot.looks(experiment=name),
    )
    for chart, figure in zip(charts, in_notebook, strict=False):
        assert [own["name"] for own in chart] == [own.name for own in figure.data]
        for ours, theirs in zip(chart, figure.data, strict=True):
            np.testing.assert_allclose([ours["x"], ours["y"]], [theirs.x, theirs.y], rtol=1e-5)
    (own,) = (trace for trace in charts[-1] if trace["name"] == "This experiment")
    assert own["y"] == charts[0][0]["x"]
    assert "no such experiment" in go(page, "#experiment?experiment_id=absent").inner_text("main")


def test_the_page_words_numbers_as_the_summary_does(demo_report, visit):
    rng = np.random.default_rng(0)
    values = [0, 0.9996, 999.6, *(rng.normal(size=200) * 10.0 ** rng.integers(-9, 15, 200)).tolist()]
    cases = [[value, n % 2 == 0, other] for n, value in enumerate(values) for other in (0, values[n - 1])]
    found = visit(demo_report, "#terms").evaluate(
        f"{json.dumps(cases)}.map(([value, isLift, beside]) => wordNumber(value, isLift, true, beside))"
    )
    assert found == [wording.number(value, is_lift, "+", beside) for value, is_lift, beside in cases]


def test_the_rows_advised_to_launch_are_those_of_the_recommended_rule(visit):
    result = tarelift.analyze(shared("data/asos/experiments.csv"), set_aside=True)
    page = visit(result)
    assert "Launch whenever the shrunk estimate on “metric_1” shows a net gain" in page.inner_text("main")
    effects = result.effects.query("metric == 'metric_1'")
    page.click("text=Here the rule would launch")
    # A variant that has no other metric has a decision, which also picks among its experiment's variants.
    effects = effects.merge(result.decisions[["experiment_id", "variant", "recommendation"]])
    is_advised = np.where(
        effects.recommendation.isna(), effects.shrunk_mean > 0, effects.recommendation == "launch"
    )
    assert n_rows(settle(page)) == is_advised.sum() > 2 * effects.is_win.sum()


def test_shares_that_would_mislead_are_left_out(visit):
    spread, is_launched = 4 * noise(60), np.arange(60) < 30
    # These launches claim next to nothing, and lose once the bias is out.
    spread[:30] += 0.01 - spread[:30].mean()
    rows = pd.concat([results(spread, "biased", is_launched=is_launched), results(noise(60, 1), "noise")])
    result = tarelift.analyze(rows, placebos(2 + noise(30), "biased"))
    total = result.impact.query("metric == 'biased'").iloc[0]
    assert total.shrunk_total / total.claimed_total < -50
    page = visit(result, "#metrics")
    assert "Share real" not in texts(page, "th")
    assert "%" not in page.inner_text("tbody:has-text('noise')")
    assert "truly improve" not in go(page, "#metric?metric=noise").inner_text("main")


def test_each_of_many_groups_has_its_own_coverage_chart(visit):
    groups = [f"g{n}" for n in range(25)]
    given = pd.concat(placebos(noise(8) * (1 + n / 5), placebo_group=name) for n, name in enumerate(groups))
    result = tarelift.analyze(results(noise(25), placebo_group=groups), given)
    page = visit(result, "#group")
    assert not re.findall(r"(?i)launch|\bwin|harm", go(page, "#experiments").inner_text("body"))
    for name in ("g0", "g24"):
        go(page, "#group").select_option("select", label=f"sales · {name}")
        drawn = settle(page).evaluate("document.querySelectorAll('.chart')[1].data[1].y")
        assert drawn == result.calibration.query("placebo_group == @name").raw_coverage.tolist()


def test_paper_gets_the_bars_every_column_and_every_row(demo_report, visit):
    page = visit(demo_report, width=718, color_scheme="dark")
    page.emulate_media(media="print")
    assert page.eval_on_selector("body", "(own) => getComputedStyle(own).color") == "rgb(29, 39, 51)"
    # Browsers print no backgrounds unless asked to.
    bars = page.eval_on_selector_all(".bars rect", "(all) => all.map((own) => own.getBBox().width)")
    assert len(bars) == 4
    assert min(bars) > 20
    go(page, "#experiments?metric=conversion_lift&stage=launched")
    n, headings = n_rows(page), texts(page, "th")
    state = f"[document.querySelectorAll('tbody').length, {CUT_OFF}]"
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {state})")
    page.pdf(format="A4", print_background=False)
    assert page.evaluate("printed") == [n, False]
    assert n > 50
    assert all(page.is_visible(f"th:text-is('{title}'), th > :text-is('{title}')") for title in headings)
    assert len(first_cells(page)) == 20


def test_names_stay_text(visit):
    rows = results([9.0, 8, 7, 6, 5], team=ODD_NAMES, is_launched=True).assign(experiment_id=ODD_NAMES)
    rows = pd.concat(rows.assign(metric=name, placebo_group=name) for name in ODD_NAMES[:2])
    given = rows.rename(columns={"experiment_id": "placebo_id"}).assign(estimate=rows.estimate - 7)
    page = visit(tarelift.analyze(rows, given))
    assert all(name in page.inner_text(".answers") for name in ODD_NAMES[:2])
    assert texts(page, "figure:last-child .ytick text") == ODD_NAMES
    for place, name in enumerate(ODD_NAMES):
        hover = "(chart, n) => Plotly.Fx.hover(chart, [{curveNumber: 0, pointNumber: n}])"
        page.locator(".chart").last.evaluate(hover, place)
        expect(page.locator(".hovertext")).to_contain_text(name)
    assert sorted(texts(go(page, "#teams"), ".xtick text")) == sorted(ODD_NAMES)
    assert sorted(texts(page, "option")) == sorted(ODD_NAMES[:2])
    assert first_cells(go(page, "#experiments"))[:5] == ODD_NAMES
    page.click("tbody:nth-of-type(5) a")
    assert texts(settle(page), "h1") == ODD_NAMES[4:]
    visit_every_view(page)
    assert not page.locator("main b, main a[href='#']").count()


def _table(n, **columns):
    return results(1 + 2 * noise(n)).assign(**columns)


SPARSE = {
    "one experiment": (_table(1), None, {}, "What did the experiment do?"),
    "priors alone": (_table(3), None, {"priors": WRITE_UP_PRIORS}, "bias priors alone"),
    "no standard errors": (
        _table(1, std_error=np.nan),
        _table(9, std_error=np.nan, experiment_id=None),
        {},
        "Bias was removed",
    ),
    "all zero": (_table(30, estimate=0.0), None, {}, "No experiment is a significant win"),
    "all running": (_table(2, is_running=True), None, {}, "What do the experiments show?"),
    "gaps": (
        _table(6, team=["a", None] * 3, date=["2026-01-05", None] * 3, is_launched=[True, None, False] * 2),
        None,
        {},
        "2 launches claimed",
    ),
    "lifts": (
        _table(40, estimate=lambda own: own.estimate / 100, std_error=0.01, is_ratio=True),
        None,
        {},
        "% and would",
    ),
}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=[pytest.mark.full] * (case not in ("one experiment", "gaps")))
        for case in SPARSE
    ],
)
def test_sparse_results_make_a_whole_page(visit, case):
    experiments, given, settings, expected = SPARSE[case]
    page = visit(tarelift.analyze(experiments, given, **settings), width=390)
    assert expected in page.inner_text("main")
    assert visit_every_view(page)["overview"]


def test_a_market_test_opens_with_its_path(visit):
    rows = pd.read_csv(shared("data/geolift/campaign.csv")).set_axis(["unit_id", "outcome", "period"], axis=1)
    made = tarelift.estimate_panel(rows, treated=["chicago", "portland"], start="2021-04-01")
    views = visit_every_view(visit(tarelift.analyze(made.experiments, made.placebos)))
    assert all(
        "Observed against counterfactual" in views[name] for name in ("overview", "markets", "experiment")
    )


def test_every_experiment_and_launch_is_findable_among_300_metrics(demo_run, tmp_path, visit):
    with copy_demo(demo_run.database, tmp_path / "big.duckdb") as con:
        enlarge(con, n_experiments=100_000, n_metrics=301)
        lone = str(uuid.uuid4())
        con.execute(f"""
            insert into tarelift__effects select * replace ('{lone}' as experiment_id, true as is_launched)
            from tarelift__effects order by metric desc, abs(shrunk_mean) limit 1;
            insert into tarelift__input_issues by name select 'experiments' as input, range as row_id,
                1 as n_rows, 'error' as severity, if(range = 19999, 'rare', 'usual') as reason
            from range(20000)
        """)
        ids = con.sql("select distinct experiment_id from tarelift__effects").df().experiment_id
    write_report(tmp_path / "big.duckdb", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    page = visit(tmp_path / "report.html", "#experiments")
    assert "All are in tarelift__effects" in page.inner_text(".cut")
    held = pd.read_csv(page.download(".pager button:last-child"), low_memory=False)
    assert set(held.experiment_id) == set(ids)
    assert held.query("metric == 'conversion_lift' and stage != 'holdout'").reason.notna().mean() > 0.99
    assert n_rows(go(page, "#experiments?metric=conversion_lift")) == 100_000
    assert first_cells(go(page, f"#experiments?q={lone}")) == [lone]
    assert len(drawn_charts(go(page, "#metric"))) == 3
    assert n_rows(go(page, "#metrics")) == 301
    assert len(first_cells(go(page, "#input?reason=rare"), "issues")) == 1


def test_a_page_that_would_be_too_big_holds_less(demo_run, demo_report, tmp_path, monkeypatch, visit):
    # Beside what every page has, this leaves room for each experiment's row only once that is pared down.
    packed = re.findall(r'<script[^>]*data-key="(?![^"]*plotly)[^>]*>[^<]*</script>', demo_report.read_text())
    monkeypatch.setattr(assembly, "MAX_BYTES", demo_report.stat().st_size - sum(map(len, packed)) + 24_000)
    write_report(demo_run.database, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < assembly.MAX_BYTES
    page = visit(tmp_path / "report.html", "#experiments")
    assert f"of {len(demo_run['effects']):,} rows" in page.inner_text(".cut")
    assert n_rows(page) == demo_run["effects"].experiment_id.nunique()
    page.click("tbody a")
    assert drawn_charts(settle(page))[0] == "Raw and corrected"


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
