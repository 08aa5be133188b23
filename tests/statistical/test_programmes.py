"""Launch totals, findings and groups on programmes with bad habits, against simulated truth."""

import importlib.util
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tarelift
from tests.statistical.corpora import corpus
from tests.statistical.programmes import PROGRAMMES, TEAMS, Habits, analyze, score, simulate
from tests.support import shared

CORRECTIONS = {
    "early_stopping": Habits(looks=10),
    "missing_losers": Habits(losers_kept=0.1),
    "groups_differ": Habits(team_scales=(0.5, 3)),
    "effects_follow_std_error": Habits(n=1000, exponent=1, error_spread=0.8),
    "errors_grow_with_lift": Habits(lift=0.25, error_spread=0.3),
    "noisy_std_errors": Habits(df=3),
    "wild_errors": Habits(wild_share=0.08, wild_size=6),
}
_A_LIMIT = pytest.mark.xfail(reason="a limit that docs/programmes.md states", strict=True)
_QUICK = (
    "a third peek",
    "deep drawer",
    "quiet team",
    "glitches",
    "few clusters",
    "stated lifts",
    "ten nulls",
)


def assert_holds(name, repeats):
    habits = PROGRAMMES[name]
    found = score(habits, repeats)
    print(name, found.round(2).to_dict())
    if habits.shape == "null":
        assert found.coverage >= 0.85
    else:
        least, most = (0.8, 1.25) if habits.judged == ("all", "all") and habits.n > 50 else (0.7, 1.35)
        assert least <= found.ratio <= most
        assert found.coverage >= 0.78
        assert found.width <= 5.5


@pytest.mark.parametrize("name", _QUICK)
@pytest.mark.slow
def test_totals_hold_under_each_habit(name):
    assert_holds(name, 30 if PROGRAMMES[name].n > 50 else 100)


@pytest.mark.full
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[_A_LIMIT] * (name in ("nulls, drawer", "quiet team, looks")))
        for name in PROGRAMMES
    ],
)
def test_totals_hold_under_habits_alone_and_combined(name):
    assert_holds(name, 100)


@pytest.mark.full
def test_totals_hold_on_the_reference_programmes():
    spec = importlib.util.spec_from_file_location("reference_programmes", shared("suite/programmes.py"))
    spec.loader.exec_module(suite := importlib.util.module_from_spec(spec))
    table = suite.score(suite.World(np.random.default_rng(1)), suite.SCENARIOS)
    print(table.round(2).to_string())
    assert table.holds.all()


@pytest.mark.parametrize("code", CORRECTIONS)
def test_a_correction_is_a_finding_that_says_how_far_it_moved_the_total(code):
    findings = analyze(CORRECTIONS[code], 5)[1].findings.query("code == @code")
    assert len(findings) >= 4
    for finding in findings.itertuples():
        assert f"{finding.size:+.3g}" in finding.message
    if code in ("early_stopping", "missing_losers", "noisy_std_errors", "wild_errors"):
        assert findings["size"].mean() < 0


def test_the_size_of_a_finding_is_the_change_from_a_fit_without_it():
    rows = simulate(np.random.default_rng(1), CORRECTIONS["groups_differ"])[0]
    fits = tarelift.analyze(rows), tarelift.analyze(rows, effect_covariates=[])
    [size] = fits[0].findings.query("code == 'groups_differ'")["size"]
    assert size == pytest.approx(fits[0].impact.shrunk_total[0] - fits[1].impact.shrunk_total[0])


def test_a_sound_programme_is_seldom_corrected():
    findings = analyze(Habits(team_scales=(1, 1, 1, 1)), 40)[1].findings
    assert findings[findings.code.isin(CORRECTIONS)].metric.nunique() <= 4


@pytest.mark.parametrize("gives", ["planned", "looks"])
def test_plans_or_looks_tell_real_dependence_from_stopping(gives):
    habits = Habits(n=1500, looks=6, error_spread=0.7, gives=gives)
    for exponent in (0, 0.8):
        found = analyze(replace(habits, exponent=exponent), 3)[1].metrics.std_error_exponent
        assert found.mean() == pytest.approx(exponent, abs=0.2)


def test_groups_show_each_levels_true_effects():
    rows = simulate(
        np.random.default_rng(2), Habits(n=15_000, shape="normal", team_scales=TEAMS, team_means=(0.5, 0))
    )[0]
    groups = tarelift.analyze(rows).effect_groups.set_index("level")
    truth = rows.groupby("team").truth
    assert groups.n_experiments.to_dict() == truth.size().to_dict()
    np.testing.assert_allclose(groups.effect_mean, truth.mean(), atol=0.1)
    np.testing.assert_allclose(groups.effect_sd, truth.std(), rtol=0.15)
    np.testing.assert_allclose(groups.share_improving, truth.agg(lambda x: (x > 0).mean()), atol=0.05)


def test_any_column_can_be_a_covariate_for_new_experiments_too():
    rng = np.random.default_rng(3)
    surface, weeks = rng.choice(["app", "web"], 4000), rng.uniform(0, 10, 4000)
    truth = np.where(surface == "app", 3, 0.7) * rng.normal(0.2 * (weeks - 5))
    fit = tarelift.analyze(
        corpus(rng.normal(truth), surface=surface, weeks=weeks), effect_covariates=["surface", "weeks"]
    )
    assert fit.effect_groups.groupby("covariate").size().to_dict() == {"surface": 2, "weeks": 4}
    new = corpus([2.0, 2.0, 2.0], surface=["app", "web", "web"], weeks=[5, 5, 10]).assign(
        experiment_id=list("xyz")
    )
    keep = np.array([9, 0.49, 0.49]) / np.array([10, 1.49, 1.49])
    np.testing.assert_allclose(fit.shrink(new).shrunk_mean, keep * 2 + (1 - keep) * [0, 0, 0.7], atol=0.2)


def test_policies_and_the_prior_describe_the_next_experiment():
    habits = Habits(n=10_000, shape="normal", decline=0.25, error_spread=0)
    result = tarelift.analyze(simulate(np.random.default_rng(4), habits)[0])
    latest = 0.25**0.5 * np.random.default_rng(5).normal(0.1, 1, 1_000_000)
    gain = np.mean(latest * (latest + np.random.default_rng(6).normal(size=len(latest)) > 1.96))
    assert result.metrics.prior_sd[0] == pytest.approx(latest.std(), rel=0.2)
    assert result.launch_policies.query("alpha == 0.025").expected_gain.item() == pytest.approx(gain, rel=0.4)


@pytest.mark.parametrize(
    "habits",
    [
        Habits(n=6),
        Habits(n=30, shape="null", losers_kept=0.05),
        Habits(n=30, looks=4, peeking=0.3, error_spread=0.05),
        Habits(n=40, exponent=1, error_spread=0.9, team_scales=(0.5, 3)),
        Habits(n=60, lift=0.15, error_spread=0.3),
    ],
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 6))])
def test_totals_move_smoothly_as_an_estimate_crosses_every_boundary(habits, seed):
    rng = np.random.default_rng(seed)
    while not (rows := simulate(rng, habits)[0]).is_launched.any():
        pass
    is_moved, versions = rows.std_error == rows.std_error[rows.is_launched].max(), []
    for step, z in enumerate(np.arange(1.4, 2.8, 0.05)):
        estimate = rows.estimate.mask(is_moved, z * rows.std_error)
        versions.append(
            rows.assign(estimate=estimate, metric=f"{step:02}", experiment_id=f"{step}/" + rows.experiment_id)
        )
    totals = tarelift.analyze(pd.concat(versions)).impact.query("team == 'all'")
    print(moves := (totals.shrunk_total.diff().abs() / totals.claimed_total).max())
    assert moves <= 0.05


def test_psychologys_wins_shrink_towards_their_replications():
    published = pd.read_csv(shared("data/replications/published.csv"))
    effects = tarelift.analyze(published).effects.query("metric == 'psychology' and is_win")
    print(effects.shrunk_mean.sum())
    assert 15.4 <= effects.shrunk_mean.sum() <= 23


def test_the_exported_prior_and_the_share_improving_agree_with_the_other_tables():
    rows = pd.read_csv(shared("data/asos/experiments.csv")).dropna().query("metric == 'metric_1'")
    fit, std_error = tarelift.analyze(rows), rows.std_error.median()
    metric, wins = fit.metrics.iloc[0], std_error * np.array([2, 2.5, 3])
    keep = metric.prior_sd**2 / (metric.prior_sd**2 + std_error**2)
    by_prior = metric.prior_mean + keep * (wins - metric.prior_mean)
    np.testing.assert_allclose(
        by_prior / wins, fit.shrink(corpus(wins, std_error)).shrunk_mean / wins, atol=0.15
    )
    assert metric.share_improving == pytest.approx((fit.effect_quantiles.effect > 0).mean(), abs=0.015)


def test_without_a_signal_no_figure_claims_one():
    rng = np.random.default_rng(7)
    result = tarelift.analyze(corpus(rng.normal(size=400), team=rng.choice(["a", "b"], 400)))
    assert "no_signal" in set(result.findings.code)
    assert result.impact.status.str.contains("no signal").all()
    assert not result.launch_policies.is_best.any()
    assert result.metrics.share_improving.isna().all()
    assert result.effect_groups.share_improving.isna().all()
    assert "too little signal" in repr(result)


@pytest.mark.parametrize("spread", [0, 0.015])
@pytest.mark.parametrize(("estimate", "std_error"), [(99999, 0.01), (-3, 0.01), (1e8, 1e8)])
def test_one_absurd_experiment_hardly_moves_the_others(spread, estimate, std_error):
    usual = np.random.default_rng(8).normal(0, np.hypot(spread, 0.01), 100)
    before = tarelift.analyze(corpus(usual, 0.01)).effects
    after = tarelift.analyze(corpus(np.append(usual, estimate), [0.01] * 100 + [std_error])).effects[:100]
    np.testing.assert_allclose(after.prob_improves, before.prob_improves, atol=0.05)


def test_a_mean_far_from_zero_leaves_trends_and_totals_alone():
    rows = simulate(np.random.default_rng(9), Habits(team_scales=(0.5, 3)))[0]
    result = tarelift.analyze(rows.assign(estimate=rows.estimate + 1000))
    assert result.effects.shrunk_mean.mean() == pytest.approx(1000 + rows.truth.mean(), abs=0.2)
    assert result.effect_quantiles.effect[49] == pytest.approx(1000 + rows.truth.median(), abs=0.3)


def test_missing_losers_are_found_alike_where_lower_is_better():
    rows = simulate(np.random.default_rng(10), CORRECTIONS["missing_losers"])[0]
    up = tarelift.analyze(rows)
    down = tarelift.analyze(rows.assign(estimate=-rows.estimate), higher_is_better=False)
    assert "missing_losers" in set(down.findings.code)
    np.testing.assert_allclose(down.effects.shrunk_mean, -up.effects.shrunk_mean, atol=1e-6)


@pytest.mark.parametrize("level", [1e-12, 0.5])
def test_any_significance_level_gives_a_total(level):
    rows = simulate(np.random.default_rng(11), Habits(n=60))[0]
    assert tarelift.analyze(rows, significance_level=level).impact.shrunk_total.notna().all()


def test_one_new_experiment_with_few_degrees_of_freedom_is_shrunk():
    fit = tarelift.analyze(corpus(np.random.default_rng(12).normal(0, 2, 300)))
    exact, noisy = (fit.shrink(corpus([3.0], df=df)).shrunk_mean[0] for df in (1e6, 4))
    assert 0 < noisy < exact
