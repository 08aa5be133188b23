"""Few conversions, and means within their noise of zero, against exact tests and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

from tarelift import analyze
from tests.inputs.reading import read
from tests.inputs.test_shapes import COUNTS, frame
from tests.support import shared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SCALES = ["lift", "difference", "log_ratio"]
RATE = 0.002


def counts(*columns, **others):
    return frame(**dict(zip(COUNTS, columns, strict=True)), **others)


def on_log_scale(rows):
    return np.log1p(rows.estimate), rows.std_error / (1 + rows.estimate)


@pytest.mark.parametrize("scale", SCALES)
def test_empty_cells_are_significant_where_fishers_test_is(scale):
    tables = [(9500, 38, 500, 0), (2000, 1920, 30, 30), (500, 0, 9500, 38), (900, 0, 900, 3)]
    tables += [(900, 12, 900, 0), (9000, 90, 1000, 0), (2000, 1500, 30, 30), (900, 0, 900, 400)]
    result = analyze(counts(*zip(*tables, strict=True)), effect_scale=scale, interval_level=0.95)
    exact = [stats.fisher_exact([[a, n - a], [b, m - b]]).pvalue < 0.05 for n, a, m, b in tables]
    assert exact == [False] * 4 + [True] * 4
    assert ((result.effects.raw_lower > 0) | (result.effects.raw_upper < 0)).tolist() == exact
    assert result.metrics.modelled_as[0] == ("log ratio" if scale == "lift" else "given")


def test_trials_without_events_in_an_arm_all_count():
    path = shared("data/rare_events/trials.csv")
    result, trials = analyze(str(path), higher_is_better=False), pd.read_csv(path)
    assert result.input_issues[["experiment_id", "severity"]].to_numpy().tolist() == [["15", "info"]]
    tables = [[[b, m - b], [a, n - a]] for n, a, m, b in trials[COUNTS].to_numpy()]
    estimate, error = on_log_scale(result.experiment_estimates)
    pooled, pooled_error = np.average(estimate, weights=error**-2), (error**-2).sum() ** -0.5
    assert abs(pooled - np.log(StratifiedTable(tables).riskratio_pooled)) < pooled_error
    assert result.metrics.status[0] == "ok"


@pytest.mark.parametrize("scale", ["difference", "log_ratio"])
def test_without_an_effect_counts_show_none(scale):
    """Every outcome is weighed by its chance, so no simulation error enters."""
    y0, y1 = (own.ravel() for own in np.mgrid[:130, :130])
    designs = [(expected, share) for expected in (8, 16, 30, 40, 50, 80) for share in (0.5, 0.1, 0.9)]
    given = pd.concat(
        counts(round(expected * (1 - share) / RATE), y0, round(expected * share / RATE), y1)
        for expected, share in designs
    )
    rows = read(given, effect_scale=scale)
    chance = stats.binom.pmf(given.control_conversions, given.control_n, RATE)
    chance *= stats.binom.pmf(given.treatment_conversions, given.treatment_n, RATE) * rows.problem.isna()
    parts = (np.split(np.asarray(own), len(designs)) for own in (chance, rows.estimate, rows.std_error))
    for design, weight, estimate, error in zip(designs, *parts, strict=True):
        z = estimate / error
        assert max(weight @ (z > 1.96), weight @ (z < -1.96)) < 0.03, design
        # Under a standard error of the mean of 200 tests.
        assert abs(weight @ (z / error)) / np.sqrt(weight @ error**-2) < 200**-0.5, design
        assert weight @ z**2 < 1.05, design


@pytest.mark.parametrize(("n", "conversions"), [(1000, 3), (1000, 25), (9000, 30), (9000, 600), (100, 1)])
def test_each_further_conversion_raises_the_estimate_a_little(n, conversions):
    estimate, error = on_log_scale(read(counts(n, conversions, 1000, np.arange(120))))
    assert (np.diff(estimate) > 0).all()
    # A count's own error is at least one event.
    assert (np.abs(np.diff(estimate / error)) < 1).all()
    assert (np.abs(np.diff(np.log(error)))[3:] < 0.2).all()


@pytest.mark.parametrize("is_stated", [False, True])
def test_a_collapse_among_ordinary_lifts_is_kept(is_stated):
    ordinary = np.random.default_rng(0).normal(10, 0.15, 60)
    falls = {"a": 0.5, "b": 0.05, "c": 0.0, "d": -0.05}
    given = pd.concat(frame(metric=name, treatment_mean=[mean, *ordinary]) for name, mean in falls.items())
    ratio = given.treatment_mean / 10
    if is_stated:
        given = given.assign(estimate=ratio - 1, std_error=0.007 * np.hypot(1, ratio))
    else:
        given = given.assign(control_mean=10, control_sd=7, treatment_sd=7, control_n=1e4, treatment_n=1e4)
    result = analyze(given, estimates_are="lifts" if is_stated else "effects")
    collapsed = result.effects.query("experiment_id == '0'").shrunk_mean
    # Within the lift's own error.
    assert collapsed.tolist() == pytest.approx([mean / 10 - 1 for mean in falls.values()], abs=0.007)
    assert set(result.metrics.modelled_as) == {"log ratio"}


def test_a_mean_passes_through_zero_smoothly_in_either_arm():
    means = np.arange(-2.9, 8, 0.02) * 0.07
    arms = {"control_sd": 7, "treatment_sd": 7, "control_n": 1e4, "treatment_n": 1e4}
    fall, rise = (
        on_log_scale(read(frame(control_mean=old, treatment_mean=new, **arms)))
        for old, new in ((10, means), (means, 10))
    )
    np.testing.assert_allclose(fall, [-rise[0], rise[1]], rtol=1e-9)
    assert (np.abs(np.diff(fall)) < 0.05).all()
    assert (fall[0] / fall[1] < -10).all()
