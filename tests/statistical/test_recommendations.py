"""The decisions table: its chances against simulated truth, and its rule."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from scipy.stats import multivariate_normal

import tarelift
from tarelift.decisions.guardrails import chance_of_all
from tests.statistical.related import Kind, even, factor, simulate, with_habit

GUARDED = {"primary_metric": "m0", "guardrails": {"m1": 0.3}}


def worst_gap(chance, happened):
    """Over fifths of the chance that hold enough variants to tell."""
    bins = pd.DataFrame({"gap": chance - happened}).groupby(np.minimum(chance // 0.2, 4)).gap
    return bins.mean()[bins.size() >= 100].abs().max()


def decide(experiments, placebos=None, **settings):
    """The result, and its decisions beside the true effects."""
    result = tarelift.analyze(
        experiments.drop(columns=["effect", "oracle"], errors="ignore"), placebos, **settings
    )
    key = [name for name in ("experiment_id", "variant") if name in experiments]
    return result, result.decisions.merge(
        experiments.pivot(index=key, columns="metric", values="effect").reset_index()
    )


@pytest.mark.parametrize("null_share", [0, 0.6])
@pytest.mark.parametrize(
    "n", [pytest.param(4, marks=pytest.mark.slow), pytest.param(20, marks=pytest.mark.full)]
)
def test_opposite_correlations_are_recovered_and_chances_are_calibrated(null_share, n):
    """Over `n` programmes: in one, luck alone moves a thin bin by 0.05, and a correlation by 0.07."""
    covariance, found = factor([0.9, -0.7, -0.6], np.array([1.2, 1, 1])) / (1 - null_share), []
    kind = Kind([(null_share, 0, 0 * covariance), (1 - null_share, 0, covariance)], even(0.5, 3))
    for seed in range(n):
        result, rows = decide(
            *simulate(kind, 2500, 80, seed), primary_metric="m0", guardrails={"m1": 0.3, "m2": 0}
        )
        pair = result.metric_pairs.query("metric == 'm0' and other_metric == 'm1'").iloc[0]
        found.append(rows.assign(effects=pair.effect_correlation + 0.63, errors=pair.noise_correlation - 0.5))

    def misses(rows):
        return [
            *np.sqrt(np.mean(rows[["effects", "errors"]] ** 2, axis=0)),
            worst_gap(rows.prob_best, rows.m0 > 0),
            worst_gap(rows.prob_guardrails_hold, (rows.m1 >= -0.3) & (rows.m2 >= 0)),
        ]

    bounds, pooled = [0.15, 0.15, 0.08, 0.08], np.array(misses(pd.concat(found, ignore_index=True)))
    print(
        pooled.round(3), "programmes past each bound:", np.greater([*map(misses, found)], bounds).sum(axis=0)
    )
    assert (pooled < bounds).all()


def test_among_several_arms_one_launches_and_the_chance_of_being_best_is_calibrated():
    _, rows = decide(with_habit("four arms", 2400)[0], **GUARDED)
    by_experiment = rows.groupby("experiment_id")
    assert worst_gap(rows.prob_best, (rows.m0 > 0) & (rows.m0 == by_experiment.m0.transform("max"))) < 0.08
    assert by_experiment.prob_best.sum().max() <= 1 + 1e-9
    eligible = rows.query("expected_gain > 0 and prob_guardrails_hold >= 0.8")
    chosen = eligible.groupby("experiment_id").expected_gain.idxmax()
    assert set(rows.index[rows.recommendation == "launch"]) == set(chosen)


def test_the_rule_is_the_one_that_the_policies_score():
    experiments, _ = with_habit("textbook", 3000)
    result, rows = decide(experiments, launch_cost=0.1, guardrail_chance=60, **GUARDED)
    is_launch, scored = (
        rows.recommendation == "launch",
        result.launch_policies.query("metric == 'm0' and is_best"),
    )
    assert (is_launch == ((rows.expected_gain > 0) & (rows.prob_guardrails_hold >= 0.6))).all()
    assert scored.rule.item() == "posterior"
    assert scored.launch_rate.item() == pytest.approx(is_launch.mean(), abs=0.03)
    assert scored.expected_gain.item() == pytest.approx(np.mean(is_launch * (rows.m0 - 0.1)), abs=0.02)
    assert set(rows.reason[(rows.expected_gain > 0) & ~is_launch]) == {"the guardrail m1 may not hold"}


def test_a_guardrail_where_lower_is_better_gives_the_same_decisions():
    experiments, _ = with_habit("textbook", 100)
    turned = experiments.assign(
        estimate=experiments.estimate.where(experiments.metric != "m1", -experiments.estimate)
    )
    found = decide(turned, metrics={"m1": {"higher_is_better": False}}, **GUARDED)[0].decisions
    pd.testing.assert_frame_equal(found, decide(experiments, **GUARDED)[0].decisions, rtol=1e-4)


def test_every_variant_has_one_row_and_none_launches_on_a_guess():
    experiments, _ = with_habit("textbook", 30)
    experiments.loc[experiments.metric == "m0", "estimate"] += 5
    lacks = experiments.experiment_id + experiments.metric
    experiments = experiments[~lacks.isin(["0m0", "1m1", "2m1", "2m2"])]
    rows = decide(experiments, **GUARDED)[0].decisions.set_index("experiment_id")
    assert sorted(rows.index) == sorted(experiments.experiment_id.unique())
    assert pd.isna(rows.recommendation["0"])
    assert "primary metric" in rows.reason["0"]
    assert (rows.recommendation["1"], rows.reason["1"]) == (
        "do not launch",
        "it was not measured on the guardrail m1",
    )
    unguided = decide(experiments)[0].decisions.set_index("experiment_id")
    assert unguided.recommendation.dropna().to_dict() == {"2": "launch"}
    assert unguided.reason.drop("2").str.contains("primary_metric").all()


def test_a_segment_that_names_the_audience_changes_no_decision():
    experiments, _ = with_habit("textbook", 30)
    found, expected = (decide(x, **GUARDED)[0] for x in (experiments.assign(segment="UK"), experiments))
    pd.testing.assert_frame_equal(found.decisions, expected.decisions)


def test_pure_noise_launches_no_more_than_the_usual_test_would():
    estimate = np.random.default_rng(0).normal(size=400)
    rows = pd.DataFrame({"experiment_id": range(400), "estimate": estimate, "std_error": 1})
    assert (tarelift.analyze(rows).decisions.recommendation == "launch").mean() <= 0.025


def test_too_few_experiments_to_shrink_must_pass_the_usual_test():
    rows = pd.DataFrame({"experiment_id": list("abc"), "estimate": [3, 1, -1], "std_error": 1})
    assert list(tarelift.analyze(rows).decisions.recommendation) == [
        "launch",
        "do not launch",
        "do not launch",
    ]


@pytest.mark.parametrize("n_others", [1, 30])
def test_a_run_is_judged_by_its_own_guardrail_row_or_else_by_its_ideas(n_others):
    runs = pd.DataFrame(
        [
            *[("slow", "m0", 9, False, None), ("slow", "m1", 5, True, None)],
            *[("safe", "m0", 9, False, None), ("safe", "m1", 5, False, None)],
            ("unguarded", "m0", 9, True, "safe"),
            *[("harmful", "m0", 9, True, "safe"), ("harmful", "m1", -40, True, "safe")],
            *[("lucky", "m0", 9, False, None), ("lucky", "m1", 2, False, None)],
            *[("found out", "m0", 9, False, "lucky"), ("found out", "m1", -12, False, "lucky")],
        ],
        columns=["experiment_id", "metric", "estimate", "is_running", "rerun_of"],
    ).assign(std_error=1)
    others = with_habit("textbook", n_others)[0][["experiment_id", "metric", "estimate", "std_error"]]
    decisions = tarelift.analyze(pd.concat([others, runs]), **GUARDED).decisions
    holds = decisions.set_index("experiment_id").prob_guardrails_hold
    assert (holds[["slow", "safe", "unguarded"]] > 0.8).all()
    assert (holds[["harmful", "found out"]] < 0.2).all()


@pytest.mark.parametrize("correlation", [even(0.7, 3), factor([0.9, -0.9, 0.3]), even(1, 3)])
def test_several_guardrails_hold_together_as_a_multivariate_normal_says(correlation):
    each = np.random.default_rng(0).uniform(0.3, 1, (3, 5))
    expected = multivariate_normal(cov=correlation, allow_singular=True).cdf(ndtri(each.T))
    assert chance_of_all(each, correlation, np.zeros(5)) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guardrails": {"m9": 1}}, "no experiment has that metric"),
        ({"guardrails": {"m1": -1}}, "greater than or equal to 0"),
        ({"noise_correlations": {"m0": {"m1": 0.5}, "m1": {"m0": 0.1}}}, "one correlation"),
        ({"noise_correlations": {"m0": {"m1": 0.9, "m2": 0.9}, "m1": {"m2": -0.9}}}, "can't all hold"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(tarelift.InputError, match=message):
        decide(with_habit("textbook", 6)[0], **settings)
