"""The robust, paired and regression models, against published results and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift
from tarelift.study import simulation_study
from tests.support import WRITE_UP_PRIORS, shared

FLAT = {"bias_mean": {"dist": "Flat"}, "bias_sd": {"dist": "HalfFlat"}}


def frame(estimate, std_error=1.0, **columns):
    table = pd.DataFrame(
        {"estimate": np.atleast_1d(estimate).astype(float), "std_error": std_error, **columns}
    )
    return table.dropna(axis=1, how="all")


def named(table):
    return table.assign(experiment_id=[f"e{i:05}" for i in range(len(table))])


def analyze(experiments, placebos, **settings):
    return tarelift.analyze(named(experiments), placebos, **settings)


def covered(effects, truth):
    return np.mean((effects.adjusted_lower < truth) & (truth < effects.adjusted_upper))


def sham(name, **settings):
    data = pd.read_csv(shared(f"data/sham/{name}.csv"))
    experiments = frame(data.exposed_estimate, data.exposed_se)
    placebos = frame(data.sham_estimate, data.sham_se, paired_with=named(experiments).experiment_id)
    return analyze(experiments, placebos, **settings)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("chick", [0.0975, 0.0701, 0.0042, 0.0074]), ("rtms", [1.239, 0.503, -2.545, 0.286])],
)
def test_paired_model_gives_the_reference_values(name, expected):
    bias = sham(name, priors=FLAT).bias
    found = bias[["pooled_effect_mean", "pooled_effect_sd", "bias_mean", "bias_sd"]].iloc[0]
    assert found.tolist() == pytest.approx(expected, rel=0.02)
    assert bias.model[0] == "paired"


def test_chick_data_land_near_the_published_posterior_by_default():
    result = sham("chick")
    assert result.metrics.effect_mean[0] == pytest.approx(0.097, abs=0.005)
    assert result.metrics.effect_sd[0] == pytest.approx(0.069, abs=0.012)
    assert [result.bias.bias_mean[0], result.bias.bias_sd[0]] == pytest.approx([0.004, 0.008], abs=0.003)


@pytest.mark.parametrize("model", ["normal", "student_t", "inflated"])
def test_a_paired_placebo_removes_its_experiments_own_bias(model):
    rng = np.random.default_rng(0)
    bias = rng.normal(1, 5, 300)
    experiments = frame(rng.normal(2 + bias))
    ids = np.repeat(named(experiments).experiment_id.to_numpy(), 2)
    result = analyze(experiments, frame(rng.normal(np.repeat(bias, 2)), paired_with=ids), bias_model=model)
    assert np.std(result.effects.adjusted_mean) < 1.7
    assert covered(result.effects, 2) > 0.86
    assert result.metrics.effect_sd[0] < 0.7


@pytest.mark.full
@pytest.mark.parametrize("n", [3, 5, 10, 20])
def test_few_real_negative_controls_cover_the_others(n):
    controls, rng = pd.read_csv(shared("data/ohdsi/placebos.csv")).dropna(), np.random.default_rng(n)
    draws = [
        study.iloc[rng.permutation(len(study))].assign(metric=f"{name} {draw}", rank=np.arange(len(study)))
        for name, study in controls.groupby("placebo_group")
        for draw in range(100)
    ]
    rows = pd.concat(draws).eval("placebo_group = metric").assign(metric="m")
    effects = analyze(rows[rows["rank"] >= n], rows[rows["rank"] < n], interval_level=0.95).effects
    assert 0.925 <= covered(effects, 0) <= 0.99


def test_positive_controls_give_empirical_calibrations_slopes():
    controls = pd.concat(
        pd.read_csv(shared(f"data/ohdsi/{name}.csv")) for name in ("placebos", "positive_controls")
    )
    controls = controls.dropna(subset="std_error").drop(columns="placebo_id")
    slopes = tarelift.analyze(pd.read_csv(shared("data/ohdsi/experiments.csv")), controls).bias_slopes
    expected = pd.read_csv(shared("data/ohdsi/reference_error_model.csv"), index_col="dataset").meanSlope
    assert (1 + slopes.slope).tolist() == pytest.approx(expected[slopes.placebo_group].tolist(), abs=0.05)


def test_bias_that_grows_with_the_effect_is_undone():
    rng = np.random.default_rng(1)
    effect, known = rng.normal(4, 3, 2000), np.tile([0, 4, 8.0], 100)
    result = analyze(
        frame(rng.normal(1 + 0.6 * effect)), frame(rng.normal(1 + 0.6 * known), true_effect=known)
    )
    assert 0.87 < covered(result.effects, effect) < 0.95
    assert [result.metrics.effect_mean[0], result.metrics.effect_sd[0]] == pytest.approx([4, 3], rel=0.1)


@pytest.mark.parametrize("wild", [60, -60, 1e7])
def test_a_wild_placebo_hides_no_effect(wild):
    rng = np.random.default_rng(2)
    placebos = frame([*rng.normal(size=40), wild])
    result = analyze(frame([6, *rng.normal(0, np.hypot(1, 1.5), 2000)]), placebos)
    assert result.effects.adjusted_lower[0] > 2
    assert result.bias.model[0] == "student_t"
    assert result.bias.bias_mean[0] == pytest.approx(placebos.estimate[:40].mean(), abs=0.15)
    assert result.metrics.effect_sd[0] == pytest.approx(1.5, rel=0.12)
    checks = result.placebo_checks
    assert checks.estimate[checks.held_out_p_value.idxmin()] == wild


def test_auto_predicts_real_held_out_placebos_better_than_normal():
    placebos = pd.read_csv(shared("data/upworthy/placebos.csv"))
    auto, normal = (analyze(placebos[:1], placebos, bias_model=name) for name in ("auto", "normal"))
    assert auto.placebo_checks.held_out_log_score.sum() > normal.placebo_checks.held_out_log_score.sum() + 5
    row = auto.calibration.set_index("level").loc[0.9]
    assert row.raw_coverage == pytest.approx(0.804, abs=0.001)
    assert 0.87 < row.held_out_coverage < 0.93


def test_auto_keeps_the_normal_model_unless_errors_are_understated():
    rng = np.random.default_rng(3)
    group, errors = np.repeat(np.arange(300), 150), rng.lognormal(0, 0.8, 45_000)
    factor = np.where(group < 10, 2, 1)
    placebos = frame(
        rng.normal(0, np.hypot(factor * errors, 0.3)), errors, placebo_group=[f"{g:03}" for g in group]
    )
    bias = analyze(placebos[::150], placebos).bias
    assert (bias.model[:10] == "inflated").all()
    assert bias.inflation[:10].mean() == pytest.approx(2, rel=0.07)
    assert (bias.model[10:] == "normal").mean() > 0.98


def test_covariates_count_only_when_asked_for():
    rng = np.random.default_rng(4)

    def tests(effect):
        size = rng.uniform(100, 200, len(effect))
        return frame(rng.normal(effect + 0.1 * size), traffic=size)

    effect = rng.normal(0, 1.5, 2000)
    experiments, placebos = tests(effect), tests(np.zeros(200))
    result = analyze(experiments, placebos, bias_covariates=["traffic"])
    assert result.bias_slopes.slope.tolist() == pytest.approx([0.1], abs=0.01)
    assert 0.87 < covered(result.effects, effect) < 0.94
    assert result.metrics.effect_sd[0] == pytest.approx(1.5, rel=0.12)
    assert analyze(experiments, placebos).effects.adjusted_sd.mean() > 2 * result.effects.adjusted_sd.mean()


@pytest.mark.parametrize(("between", "most_width"), [(0, 0.7), (10, 1)])
def test_thin_groups_borrow_as_far_as_the_groups_are_alike(between, most_width):
    rng = np.random.default_rng(5)
    means, names = rng.normal(3, between, 1000), np.arange(1000).astype(str)
    experiments = frame(rng.normal(means, 1.4), placebo_group=names)
    placebos = frame(rng.normal(np.repeat(means, 2), 1.4), placebo_group=np.repeat(names, 2))
    borrowed, alone = (analyze(experiments, placebos, bias_borrowing=on).effects for on in (True, False))
    assert 0.85 < covered(borrowed, 0) < 0.95
    assert borrowed.adjusted_sd.mean() < most_width * alone.adjusted_sd.mean()


@pytest.mark.parametrize(
    ("model", "n"), [("normal", 4), ("normal", 30), ("student_t", 6), ("student_t", 30), ("inflated", 30)]
)
def test_held_out_checks_match_refits(model, n):
    rng = np.random.default_rng(n)
    errors = rng.lognormal(0, 0.5, n)
    placebos = frame(np.sort(rng.normal(1, np.hypot(1, errors))) + 15 * (np.arange(n) == n - 1), errors)
    settings = {"bias_model": model, "priors": {name: WRITE_UP_PRIORS[name] for name in FLAT}}
    result = analyze(frame(0), placebos, **settings)
    others = pd.concat(placebos.drop(index=i).assign(placebo_group=f"{i:02}") for i in range(n))
    refit = analyze(placebos.assign(placebo_group=others.placebo_group.unique()), others, **settings)
    tolerance = 0.03 if model == "student_t" else 0.005
    checks = result.placebo_checks
    assert checks.held_out_p_value.tolist() == pytest.approx(
        refit.effects.calibrated_p_value.tolist(), abs=tolerance
    )
    influence = result.bias.bias_mean[0] - refit.bias.bias_mean
    assert checks.influence.tolist() == pytest.approx(influence.tolist(), abs=tolerance)


def test_the_spread_of_placebos_without_errors_is_the_whole_error():
    placebos = frame(np.random.default_rng(6).normal(1, 2, 200), np.nan)
    effects = analyze(frame([5, 5], [np.nan, 2.0]), placebos).effects
    margin = stats.t.ppf(0.95, 199) * placebos.estimate.std() * np.sqrt(1 + 1 / 200)
    assert effects.adjusted_lower.tolist() == pytest.approx(
        [5 - placebos.estimate.mean() - margin] * 2, abs=0.02
    )


@pytest.mark.parametrize("n_experiments", [1, 8])
def test_placebos_without_any_scale_give_null_and_a_status(n_experiments):
    effects = analyze(frame(np.arange(n_experiments), np.nan), frame(np.zeros(5), np.nan)).effects
    assert effects[["adjusted_mean", "shrunk_mean"]].isna().all(axis=None)
    assert effects.status.str.startswith("not adjusted").all()


def test_no_placebos_means_not_adjusted():
    result = analyze(frame(1.0), None)
    assert result.effects.status[0].startswith("not adjusted")
    assert result.bias[["bias_mean", "bias_sd"]].isna().all(axis=None)


def test_experiments_unlike_their_placebos_get_a_status():
    rng = np.random.default_rng(7)
    status = analyze(frame([0, 0, 0], [1, 3, 0.3]), frame(rng.normal(size=20))).effects.status
    assert [("quieter" in own, "noisier" in own) for own in status] == [(0, 0), (1, 0), (0, 1)]


@pytest.mark.parametrize(("std_error", "least"), [(1.0, 0.85), (np.nan, 0.7)])
def test_overlapping_windows_are_thinned(std_error, least):
    rng, names = np.random.default_rng(8), np.arange(500).astype(str)
    windows = (
        np.lib.stride_tricks.sliding_window_view(rng.normal(size=(500, 47)), 28, axis=1).sum(axis=2) / 28**0.5
    )
    dates = np.tile(pd.date_range("2025-01-01", periods=20).date, 500)
    experiments = frame(rng.normal(size=500), std_error, placebo_group=names)
    placebos = frame(windows.ravel(), std_error, placebo_group=np.repeat(names, 20), date=dates)
    result = analyze(experiments, placebos)
    assert covered(result.effects, 0) > least
    assert result.bias.status.str.contains("overlap").mean() > 0.7
    disjoint = analyze(experiments, placebos.assign(estimate=rng.normal(size=len(placebos))))
    assert disjoint.placebo_checks.is_used.mean() > 0.99


@pytest.mark.parametrize(("bias_mean", "bias_sd"), [(0, 0), (1, 1)])
@pytest.mark.parametrize(
    ("n_groups", "n_placebos"), [(400, 1), (400, 3), (400, 5), (400, 19), (1, 40), (1, 400)]
)
def test_effect_sd_is_free_of_bias_and_of_cautious_widths(n_groups, n_placebos, bias_mean, bias_sd):
    rng = np.random.default_rng(n_placebos)

    def tests(groups, effect_sd):
        metric = np.repeat(np.arange(12), len(groups)).astype(str)
        estimate = rng.normal(bias_mean, np.sqrt(1 + bias_sd**2 + effect_sd**2), len(metric))
        return frame(estimate, metric=metric, placebo_group=np.tile(groups, 12).astype(str))

    result = analyze(
        tests(np.arange(400) % n_groups, 1), tests(np.repeat(np.arange(n_groups), n_placebos), 0)
    )
    assert result.metrics.effect_sd.mean() == pytest.approx(1, rel=0.12)


def test_neither_an_effect_prior_nor_one_wild_group_reaches_the_distribution():
    rng, names = np.random.default_rng(9), np.arange(600).astype(str)
    experiments = frame(rng.normal(0, np.hypot(1, 1), 600), placebo_group=names)
    placebos = frame([*rng.normal(size=1799), 500], placebo_group=np.repeat(names, 3))
    plain = analyze(experiments, placebos, bias_model="normal").metrics.effect_sd[0]
    shrunk = analyze(
        experiments, placebos, priors={"effect": {"dist": "Normal", "sigma": 0.1}}
    ).metrics.effect_sd[0]
    assert plain == pytest.approx(1, rel=0.12)
    assert shrunk == pytest.approx(plain)


@pytest.mark.parametrize("model", ["auto", "student_t", "inflated"])
def test_other_metrics_change_no_bit(model):
    rng = np.random.default_rng(10)
    group = np.repeat(np.arange(36), np.tile([1, 2, 6, 19, 20, 70], 6))
    errors = rng.lognormal(0, 0.5, len(group))
    columns = {
        "metric": (group // 6).astype(str),
        "placebo_group": group.astype(str),
        "x": rng.normal(size=len(group)),
    }
    placebos = frame(errors * rng.standard_t(2, len(group)), errors, **columns)
    experiments = named(placebos[::3])
    settings = {
        "bias_model": model,
        "bias_covariates": ["x"] * (model == "inflated"),
        "bias_borrowing": model == "auto",
    }
    together = tarelift.analyze(experiments, placebos, **settings)
    alone = tarelift.analyze(*(table[table.metric == "2"] for table in (experiments, placebos)), **settings)
    for name in ("effects", "bias", "calibration", "placebo_checks"):
        own = getattr(together, name).query("metric == '2'").reset_index(drop=True)
        pd.testing.assert_frame_equal(getattr(alone, name), own, check_exact=True)


def test_study_matches_closed_forms():
    study = simulation_study(bias_mean=1, bias_sd=[0, 1], replicates=4000, priors=WRITE_UP_PRIORS)
    means = study.set_index(["bias_sd", "approach", "measure"])["mean"]
    assert means[0, "raw", "coverage"] == pytest.approx(
        stats.norm.cdf(0.645) - stats.norm.cdf(-2.645), abs=0.02
    )
    assert means[1, "raw", "mae"] == pytest.approx(stats.foldnorm.mean(0.5**0.5, scale=2**0.5), abs=0.05)
    assert means[1, "adjusted", "coverage"] == pytest.approx(0.92, abs=0.03)


@pytest.mark.parametrize("model", ["auto", "student_t"])
def test_mostly_tied_placebos_without_errors_give_no_false_certainty(model):
    effects = analyze(frame(1.0, np.nan), frame([0] * 18 + [1, -2], np.nan), bias_model=model).effects
    assert effects.adjusted_sd[0] > 0.4
