"""Metric summaries, launch policies and impact against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift
from tests.statistical.corpora import analyze_effects, corpus, covers

N = 60_000


@pytest.fixture(scope="module", params=["normal", "fat tails", "mostly null"])
def programme(request):
    rng = np.random.default_rng(0)
    effect = {
        "normal": rng.normal(-0.2, 1, N),
        "fat tails": 0.6 * rng.standard_t(3, N) - 0.1,
        "mostly null": rng.normal(0, 2, N) * (rng.random(N) < 0.3),
    }[request.param]
    return effect, analyze_effects(rng, effect, rng.lognormal(0, 0.4, N), launch_cost=0.1)


def test_policies_earn_what_they_promise(programme):
    effect, result = programme
    z, gaps = result.effects.eval("raw_estimate / raw_std_error"), []
    for policy in result.launch_policies.itertuples():
        launched = (
            z > stats.norm.isf(policy.alpha) if policy.rule == "p_value" else result.effects.shrunk_mean > 0.1
        )
        truth = launched.mean(), np.mean(launched * (effect - 0.1)), np.mean(effect[launched] <= 0)
        gaps.append(np.subtract((policy.launch_rate, policy.expected_gain, policy.false_launch_rate), truth))
    print(np.abs(gaps).max(axis=0))
    assert (np.abs(gaps) < [0.01, 0.012, 0.05]).all()
    assert result.launch_policies.query("is_best").rule.tolist() == ["posterior"]


def test_metric_summary_and_impact_match_the_truth(programme):
    effect, result = programme
    metric, effects, impact = result.metrics.iloc[0], result.effects, result.impact.iloc[0]
    wins, z = effects.is_win, effect / effects.raw_std_error
    print(impact.shrunk_total / effect[wins].sum())
    assert [metric.effect_mean, metric.effect_sd] == pytest.approx([effect.mean(), effect.std()], abs=0.04)
    assert metric.share_improving == pytest.approx(np.mean(effect > 0), abs=0.05)
    assert metric.false_win_rate == pytest.approx(np.mean(effect[wins] <= 0), abs=0.05)
    assert metric.exaggeration_ratio == pytest.approx(
        effects.raw_estimate[wins].sum() / effect[wins].sum(), rel=0.06
    )
    assert metric.median_power == pytest.approx(
        np.median(stats.norm.sf(1.96 - z) + stats.norm.cdf(-1.96 - z)), abs=0.01
    )
    assert impact.shrunk_total == pytest.approx(effect[wins].sum(), rel=0.06)
    assert "hypothetical" in impact.status


@pytest.mark.parametrize("n_placebos", [0, 15])
def test_impact_intervals_respect_shared_uncertainty(n_placebos):
    rng, n, repeats = np.random.default_rng(1), 400, 100
    effect, names = rng.normal(0, 1.2, (repeats, n)), np.char.zfill(np.arange(repeats).astype(str), 3)
    estimate, placebos = rng.normal(effect), None
    if n_placebos:
        estimate += rng.normal(1, 0.5, estimate.shape)
        placebos = pd.DataFrame({"metric": np.repeat(names, n_placebos), "std_error": 1.0})
        placebos["estimate"] = rng.normal(1, np.hypot(1, 0.5), len(placebos))
    is_launched = estimate > 2
    data = corpus(estimate.ravel(), metric=np.repeat(names, n), is_launched=is_launched.ravel())
    impact, truth = tarelift.analyze(data, placebos).impact, (effect * is_launched).sum(axis=1)
    coverage = covers(impact, "shrunk_total", truth).mean()
    needed = 1.645 * np.sqrt(np.mean((impact.shrunk_total - truth) ** 2))
    width = (impact.shrunk_total_upper - impact.shrunk_total).mean() / needed
    print(coverage, width)
    assert coverage >= 0.85
    # Few placebos leave a long-tailed doubt about the spread of bias, which makes totals cautious.
    assert width < (1.6 if n_placebos else 1.2)


def test_lower_is_better_turns_decisions_and_keeps_signs():
    rng = np.random.default_rng(2)
    data = corpus(rng.normal(0.5, 1.6, 5000))
    up = tarelift.analyze(data)
    down = tarelift.analyze(
        data.assign(estimate=-data.estimate), metrics={"effect": {"higher_is_better": False}}
    )
    np.testing.assert_allclose(down.effects.shrunk_mean, -up.effects.shrunk_mean, atol=1e-9)
    for name in ("prob_improves", "expected_loss", "is_win"):
        np.testing.assert_allclose(down.effects[name], up.effects[name], atol=1e-6)
    np.testing.assert_allclose(
        down.launch_policies.expected_gain, up.launch_policies.expected_gain, atol=1e-6
    )
    assert down.impact.shrunk_total[0] == pytest.approx(-up.impact.shrunk_total[0])


def test_the_primary_metric_launches_the_best_winner_for_every_metric():
    keys = {
        "experiment_id": ["a", "a", "b", "c", "d"],
        "variant": ["x", "y", "x", "x", "x"],
        "std_error": 1.0,
    }
    keys |= {
        "team": ["red", "red", "all", None, "red"],
        "date": pd.to_datetime(["2026-02-01"] * 4 + ["2026-07-01"]),
    }
    estimates = {"sales": [3, 4, 1, -5, 2.5], "speed": [9, -2, 9, 9, -1]}
    data = pd.concat(
        pd.DataFrame({**keys, "metric": name, "estimate": values}) for name, values in estimates.items()
    )
    impact = tarelift.analyze(data, primary_metric="sales").impact.set_index(["metric", "team", "period"])
    assert impact.claimed_total["sales", "all", "all"] == 6.5
    assert impact.claimed_total["speed", "all", "all"] == -3
    assert impact.claimed_total["speed", "red", "2026-Q3"] == -1
    assert (
        impact.n_launches["sales", "unknown", "all"] == impact.n_launches["sales", "all (team)", "all"] == 0
    )
    assert (impact.status == "ok").all()


def test_the_distribution_ignores_what_launched():
    data = corpus(np.random.default_rng(3).normal(0, 1.5, 500))
    flagged = tarelift.analyze(data.assign(is_launched=data.estimate > 2))
    pd.testing.assert_frame_equal(flagged.effect_quantiles, tarelift.analyze(data).effect_quantiles)
    assert (
        "only launched"
        in tarelift.analyze(data[data.estimate > 2].assign(is_launched=True)).metrics.status[0]
    )


def test_lifts_from_aa_counts_show_no_effect():
    rng = np.random.default_rng(4)
    n = rng.integers(2000, 6000, 7000)
    control, treatment = np.maximum(rng.binomial(n, rng.lognormal(np.log(0.013), 0.6, 7000), (2, 7000)), 1)
    ratio = treatment / control
    std_error = ratio * np.sqrt(1 / control + 1 / treatment - 2 / n)
    metric = tarelift.analyze(corpus(ratio - 1, std_error, is_ratio=True)).metrics.iloc[0]
    assert abs(metric.effect_mean) < 0.005
    assert "no signal" in metric.status
