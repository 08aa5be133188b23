"""The normal placebo model against brute force, PyMC and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift
from tests.support import WRITE_UP_PRIORS


def one_group(estimate, std_error, placebos, errors, **settings):
    experiment = pd.DataFrame({"experiment_id": ["a"], "estimate": [estimate], "std_error": [std_error]})
    result = tarelift.analyze(
        experiment, pd.DataFrame({"estimate": placebos, "std_error": errors}), **settings
    )
    return result.effects.iloc[0], result.bias.iloc[0]


def many_groups(rng, n_groups, n_placebos, bias_mean, bias_sd):
    names = np.arange(n_groups).astype(str)

    def tests(groups, effect):
        estimate = rng.normal(effect + bias_mean, np.hypot(1, bias_sd), len(groups))
        return pd.DataFrame({"placebo_group": groups, "estimate": estimate, "std_error": 1.0})

    return tarelift.analyze(
        tests(names, 2).assign(experiment_id=names), tests(np.repeat(names, n_placebos), 0)
    ).effects


@pytest.mark.parametrize(("n", "spread"), [(1, 1), (3, 0), (3, 40), (20, 1), (2000, 0.5)])
def test_quadrature_matches_a_dense_grid(n, spread):
    rng = np.random.default_rng(n)
    errors = rng.lognormal(0, 0.7, n)
    placebos = rng.normal(1, np.hypot(errors, spread))
    effect, bias = one_group(4.0, 1.0, placebos, errors, bias_model="normal")

    unit = max(np.median(errors), np.sqrt(np.mean(placebos**2)))
    sd = (np.arange(6000) + 0.5) * (40 * unit if n < 100 else 1) / 6000
    weight = 1 / (errors**2 + sd[:, None] ** 2)
    precision = weight.sum(axis=1) + (2 * unit) ** -2
    mean = weight @ placebos / precision
    log_mass = 0.5 * (
        np.log(weight).sum(axis=1) - np.log(precision) - weight @ placebos**2 + precision * mean**2
    )
    mass = np.exp(log_mass - log_mass.max() - sd / (2 * unit))
    mass /= mass.sum()
    posterior = stats.norm(4 - mean, np.sqrt(1 + sd**2 + 1 / precision))
    below = mass @ posterior.cdf(0)
    assert [bias.bias_mean, bias.bias_sd] == pytest.approx([mass @ mean, mass @ sd], rel=1e-4)
    assert mass @ posterior.cdf(effect.adjusted_lower) == pytest.approx(0.05, abs=1e-5)
    assert np.interp(bias.bias_sd_upper, sd + sd[0], np.cumsum(mass)) == pytest.approx(0.95, abs=1e-3)
    assert effect.calibrated_p_value == pytest.approx(2 * min(below, 1 - below), rel=1e-3)
    new_bias = np.sqrt(sd**2 + 1 / precision)
    assert bias.expected_abs_bias == pytest.approx(
        mass @ stats.foldnorm.mean(abs(mean) / new_bias, scale=new_bias), rel=1e-4
    )


def test_exact_engine_matches_the_write_up_model_in_pymc():
    import pymc as pm

    y = np.random.default_rng(5).normal(1, np.sqrt(2), 20) + 2 * (np.arange(20) == 0)
    with pm.Model():
        bias = pm.Normal("mean", 0, 2) + pm.Exponential("sd", 0.5) * pm.Normal("z", shape=20)
        pm.Normal("y", bias + pm.Normal("effect", 0, 3) * (np.arange(20) == 0), 1, observed=y)
        draws = pm.sample(
            3000, chains=2, cores=1, target_accept=0.95, random_seed=1, progressbar=False
        ).posterior
    effect, bias = one_group(y[0], 1.0, y[1:], 1.0, priors=WRITE_UP_PRIORS)
    sampled = draws["effect"].to_numpy()
    assert [effect.adjusted_mean, effect.adjusted_sd] == pytest.approx(
        [sampled.mean(), sampled.std()], abs=0.06
    )
    assert [effect.adjusted_lower, effect.adjusted_upper] == pytest.approx(
        np.quantile(sampled, [0.05, 0.95]), abs=0.15
    )
    assert [bias.bias_mean, bias.bias_sd] == pytest.approx(
        [float(draws["mean"].mean()), float(draws["sd"].mean())], abs=0.03
    )


@pytest.mark.parametrize("n_placebos", [3, 5, 10, 30])
@pytest.mark.parametrize(("bias_mean", "bias_sd"), [(0, 0), (1, 1), (0, 3), (40, 0), (0, 40), (40, 40)])
def test_default_intervals_cover_and_are_not_wasteful(n_placebos, bias_mean, bias_sd):
    effects = many_groups(np.random.default_rng(0), 2000, n_placebos, bias_mean, bias_sd)
    coverage = ((effects.adjusted_lower < 2) & (effects.adjusted_upper > 2)).mean()
    width = (effects.adjusted_upper - effects.adjusted_lower).mean() / (2 * 1.645 * np.hypot(1, bias_sd))
    assert coverage >= 0.85
    assert n_placebos < 30 or coverage <= 0.95
    assert n_placebos < 10 or width <= 1.4


def test_bias_priors_alone_adjust_by_the_closed_form():
    experiment = pd.DataFrame({"experiment_id": ["a"], "estimate": [5.0], "std_error": [1.0]})
    priors = {
        "bias_mean": {"dist": "Normal", "mu": 1, "sigma": 2},
        "bias_sd": {"dist": "HalfNormal", "sigma": 3},
    }
    for given, mean, variance in (
        (priors, 4, 14),
        ({"bias_mean": priors["bias_mean"]}, 4, 5),
        ({"bias_sd": priors["bias_sd"]}, 5, 10),
    ):
        effect = tarelift.analyze(experiment, priors=given).effects.iloc[0]
        assert [effect.adjusted_mean, effect.adjusted_sd**2] == pytest.approx([mean, variance], rel=1e-4)
        assert "priors only" in effect.status


@pytest.mark.parametrize("placebos", [[0.5], [0.5] * 5])
def test_one_placebo_or_copies_of_it_give_a_wide_interval_and_a_status(placebos):
    effect, bias = one_group(1.0, 0.1, placebos, 0.1)
    assert effect.adjusted_sd > 5 * effect.raw_std_error
    assert bias.status != "ok"
