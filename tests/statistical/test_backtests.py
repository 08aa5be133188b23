"""Backtests on simulated programmes that are sound or at fault, and on real ones."""

import numpy as np
import pandas as pd
import pytest

import tarelift
from tests.statistical.followed_up import (
    EFFECTS,
    dated,
    first_runs,
    followed_in_every_way,
    with_holdout,
    with_looks,
    with_reruns,
)
from tests.support import ASOS_COLUMNS, shared

PREDICTED = ["claimed_total", "predicted_total", "predicted_lower", "predicted_upper"]


def checks(rows, placebos=None, **settings):
    return tarelift.analyze(rows, placebos, **settings).backtests.set_index("check_name")


def summary(backtests):
    is_inside = backtests.realised_total.between(backtests.predicted_lower, backtests.predicted_upper)
    has_failed = backtests.verdict.notna() & (backtests.verdict != "holds")
    found = backtests.assign(inside=is_inside, failed=has_failed).groupby("check_name")
    print(found := found[["inside", "failed", "coverage", "raw_coverage"]].mean())
    return found


@pytest.fixture(scope="module")
def programme():
    rng = np.random.default_rng(0)
    rows = followed_in_every_way(rng, first_runs(rng, 300, "fat tails"))
    return rows, checks(rows)


def test_totals_are_of_the_results_as_given(programme):
    rows, found = programme
    assert found.index.tolist() == ["reruns", "looks", "later_experiments", "holdout"]
    last = rows[rows.snapshot == 2].set_index("experiment_id")
    again, early = last[last.rerun_of.notna()], rows[rows.snapshot == 1].query("estimate > 1.96 * std_error")
    expected = {
        "reruns": [len(again), last.estimate[again.rerun_of].sum(), again.estimate.sum()],
        "looks": [len(early), early.estimate.sum(), last.estimate[early.experiment_id].sum()],
        "holdout": [len(again), last.estimate[again.rerun_of].sum(), last.estimate["held 0000"]],
    }
    for name, values in expected.items():
        assert found.loc[name, ["n_totalled", "claimed_total", "realised_total"]].tolist() == pytest.approx(
            values
        )
    impact = tarelift.analyze(rows).impact.iloc[0]
    assert found.predicted_total["holdout"] == pytest.approx(impact.shrunk_total)
    assert found.predicted_upper["holdout"] > impact.shrunk_total_upper


@pytest.mark.parametrize("name", ["reruns", "later_experiments", "holdout"])
def test_what_is_predicted_never_informs_its_prediction(programme, name):
    rows, before = programme
    is_predicted = {
        "reruns": rows.rerun_of.notna(),
        "later_experiments": rows.date > rows.date.quantile(0.8),
        "holdout": rows.is_holdout.notna(),
    }[name]
    after = checks(rows.assign(estimate=rows.estimate + 2 * is_predicted))
    assert after.realised_total[name] > before.realised_total[name]
    assert after.loc[name, PREDICTED].tolist() == pytest.approx(
        before.loc[name, PREDICTED].tolist(), rel=1e-9
    )


def test_a_last_look_never_informs_its_own_forecast():
    """Only one experiment wins at its early look, so the total is its forecast."""
    rng = np.random.default_rng(1)
    rows = with_looks(rng, first_runs(rng, 60)).reset_index(drop=True)
    rows.loc[:59, "estimate"] = np.minimum(rows.estimate, 1.9 * rows.std_error)[:60]
    rows.loc[0, "estimate"] = 5
    low, high = (checks(rows.assign(estimate=rows.estimate.mask(rows.index == 60, x))) for x in (-1, 9))
    assert low.n_totalled.item() == 1
    pd.testing.assert_frame_equal(low[PREDICTED], high[PREDICTED], rtol=1e-9)


def test_units_and_direction_change_no_verdict(programme):
    rows, up = programme
    down = checks(
        rows.assign(estimate=-1e-4 * rows.estimate, std_error=1e-4 * rows.std_error), higher_is_better=False
    )
    turned = down[["claimed_total", "predicted_total", "predicted_upper", "predicted_lower"]] / -1e-4
    np.testing.assert_allclose(turned, up[PREDICTED], rtol=1e-5)
    pd.testing.assert_frame_equal(down[["coverage", "verdict"]], up[["coverage", "verdict"]])


@pytest.mark.parametrize(("delivered", "verdict", "sign"), [(0.4, "overstated", -1), (1.8, "understated", 1)])
def test_a_failed_check_is_a_finding_that_says_which_way(delivered, verdict, sign):
    rng = np.random.default_rng(2)
    rows = with_reruns(rng, first_runs(rng, 1000), delivered)
    result = tarelift.analyze(rows.assign(estimate=sign * rows.estimate), higher_is_better=sign > 0)
    assert result.backtests.verdict.tolist() == [verdict]
    (finding,) = result.findings[result.findings.code.str.startswith("backtest")].itertuples()
    assert (finding.code, finding.severity) == (f"backtest_{verdict}", "warning")
    assert "`reruns`" in finding.message


@pytest.mark.slow
def test_a_change_in_later_ideas_is_noticed():
    rng = np.random.default_rng(3)
    rows = dated(rng, first_runs(rng, 900))
    is_later = rows.date > rows.date.quantile(2 / 3)
    weaker = checks(rows.assign(estimate=rows.estimate - is_later * rows.true))
    more_harmful = checks(rows.assign(estimate=rows.estimate + 3 * is_later * np.minimum(rows.true, 0)))
    assert [*weaker.verdict, *more_harmful.verdict] == ["overstated", "too_sure"]


def test_nothing_to_check_gives_no_row_and_a_holdout_without_launches_says_so():
    rows = first_runs(np.random.default_rng(4), 30)
    assert checks(rows.assign(date="2026-01-01")).empty
    found = checks(rows.assign(is_holdout=rows.index == 0))
    assert found.verdict.isna().all()
    assert "no launch names this holdout" in found.status.item()


def test_a_holdout_measures_lifts_compounded_by_their_reach():
    rng = np.random.default_rng(5)
    rows = first_runs(rng, 400).assign(is_ratio=True, reach=0.5)
    rows = rows.assign(
        estimate=np.expm1(rows.estimate / 20), std_error=rows.std_error * np.exp(rows.estimate / 20) / 20
    )
    result = tarelift.analyze(with_holdout(rng, rows).assign(is_ratio=True))
    assert result.backtests.predicted_total.item() == pytest.approx(result.impact.company_total[0])


@pytest.mark.slow
def test_sound_programmes_hold():
    rng = np.random.default_rng(6)
    rows = [followed_in_every_way(rng, first_runs(rng, 100, shape, 40)) for shape in EFFECTS]
    found = summary(pd.concat(map(checks, rows)))
    # From 85% to 96%, give or take a standard error of these 120 programmes.
    assert found.inside.between(0.82, 0.98).all()
    assert (found.failed < 0.04).all()


@pytest.mark.full
@pytest.mark.parametrize("n", [40, 400])
def test_many_sound_programmes_hold(n):
    rng = np.random.default_rng(7)
    found = [checks(followed_in_every_way(rng, first_runs(rng, n, shape, 200))) for shape in EFFECTS]
    for each in found:
        summary(each)
    assert summary(pd.concat(found)).inside.between(0.85, 0.96).all()


@pytest.mark.parametrize(
    ("shape", "repeats"),
    [
        pytest.param("fat tails", 20, marks=pytest.mark.slow),
        *(pytest.param(shape, 100, marks=pytest.mark.full) for shape in EFFECTS),
    ],
)
def test_a_hundred_reruns_that_deliver_half_are_flagged(shape, repeats):
    rng = np.random.default_rng(8)
    found = checks(with_reruns(rng, first_runs(rng, 1600, shape, repeats), 0.5, most=100))
    print(flagged := np.mean(found.verdict == "overstated"))
    assert found.n_totalled.median() == 100
    assert flagged >= 0.9


@pytest.mark.slow
def test_asos_half_way_looks_cover_their_last_looks():
    with pytest.warns(UserWarning, match="Set aside"):
        found = checks(
            shared("data/asos/snapshots.csv"), columns={"experiments": ASOS_COLUMNS}, set_aside=True
        )
    print(found[["n", "raw_coverage", "coverage"]])
    assert found.n.sum() == 381
    assert found.coverage.between(0.83, 0.96).all()
    assert found.raw_coverage.mean() < 0.75


@pytest.mark.slow
def test_upworthy_halves_as_reruns():
    halves = pd.read_csv(shared("data/upworthy/halves.csv"))
    first = halves.drop(columns=["replication_estimate", "replication_std_error"])
    again = first.assign(
        estimate=halves.replication_estimate,
        std_error=halves.replication_std_error,
        rerun_of=first.experiment_id,
        experiment_id=first.experiment_id + " again",
    )
    found = checks(pd.concat([first, again])).loc["reruns"]
    print(found)
    assert found.claimed_total / found.realised_total == pytest.approx(1.82, abs=0.005)
    assert 0.8 < found.predicted_total / found.realised_total < 1.2
