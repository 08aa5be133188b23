"""The normal placebo model against brute force, PyMC and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import tarelift
from tests.support import WRITE_UP_PRIORS


def one_group(estimate, std_error, placebos, errors, **settings):
    experiment = pd.DataFrame({"experiment_id": ["a"], "estimate": [estimate], "std_error": [std_error]})
    result = tarelift.analyze(
        experiment, pd.DataFrame({"estimate": placebos, "std_error": errors}), **settings
    )
    return result.effects.iloc[0], result.bias.iloc[0]


def many_groups(n_placebos, bias_mean, bias_sd, **settings):
    """An estimate of 0 in each group."""
    names = np.char.zfill(np.arange(len(bias_mean)).astype(str), 6)
    experiments = pd.DataFrame({"placebo_group": names, "estimate": 0.0, "std_error": 1.0})
    errors = np.random.default_rng(0).normal(bias_mean, np.hypot(1, bias_sd), (n_placebos, len(names)))
    placebos = pd.concat([experiments] * n_placebos).assign(estimate=errors.ravel())
    return tarelift.analyze(experiments.assign(experiment_id=names), placebos, **settings).effects


@pytest.mark.parametrize(("n", "spread"), [(1, 1), (3, 0), (3, 40), (20, 1), (2000, 0.5)])
def test_quadrature_matches_a_dense_grid(n, spread):
    rng = np.random.default_rng(n)
    errors = rng.lognormal(0, 0.7, n)
    placebos = rng.normal(1, np.hypot(errors, spread))
    effect, bias = one_group(4.0, 1.0, placebos, errors, bias_model="normal")

    # The default priors, as the manual gives them.
    size = np.sort(np.hypot(placebos, errors))[(n - 1) // 4] + np.maximum(abs(placebos) - 4 * errors, 0)
    say = np.minimum(3 * size / errors, 1) ** 4
    unit = max(np.average(errors, weights=say), np.sqrt(np.average(placebos**2, weights=say)))
    sd = (np.arange(6000) + 0.5) * (40 * unit if n < 100 else 1) / 6000
    weight = 1 / (errors**2 + sd[:, None] ** 2)
    precision = weight.sum(axis=1) + (2 * unit) ** -2
    mean = weight @ placebos / precision
    log_mass = 0.5 * (
        np.log(weight).sum(axis=1) - np.log(precision) - weight @ placebos**2 + precision * mean**2
    )
    log_mass += np.log(2 * sd[0] / (2 * unit) ** 2) - sd / (2 * unit)
    mass = special.softmax(log_mass)
    log_clean = np.log(0.75) - np.log(errors).sum() - 0.5 * np.sum((placebos / errors) ** 2)
    clean = max(special.expit(log_clean - special.logsumexp(log_mass)) - 0.001, 0) / 0.999
    posterior = stats.norm(4 - np.append(mean, 0), np.sqrt(1 + np.append(sd**2 + 1 / precision, 0)))
    averaged = np.append((1 - clean) * mass, clean)
    below = averaged @ posterior.cdf(0)
    assert bias.prob_biased == pytest.approx(1 - clean, abs=1e-4)
    assert [bias.bias_mean, bias.bias_sd] == pytest.approx([mass @ mean, mass @ sd], rel=1e-4)
    assert averaged @ posterior.cdf(effect.adjusted_lower) == pytest.approx(0.05, abs=1e-5)
    assert np.interp(bias.bias_sd_upper, sd + sd[0], np.cumsum(mass)) == pytest.approx(0.95, abs=1e-3)
    assert effect.calibrated_p_value == pytest.approx(2 * min(below, 1 - below), rel=1e-3)
    new_bias = np.sqrt(sd**2 + 1 / precision)
    assert bias.expected_abs_bias == pytest.approx(
        mass @ stats.foldnorm.mean(abs(mean) / new_bias, scale=new_bias), rel=1e-4
    )


@pytest.mark.slow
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
def test_default_intervals_cover_any_bias_and_are_not_wasteful(n_placebos):
    """Given its placebos, an interval's chance of covering has a closed form."""
    biases = [(mean, sd) for mean in (0, 0.5, 1, 2, 40) for sd in (0, 0.7, 1.2, 2, 4, 40)]
    mean, sd = np.repeat(biases, 3000 // n_placebos, axis=0).T
    effects, sd = many_groups(n_placebos, mean, sd), np.hypot(1, sd)
    error = stats.norm(mean, sd)
    coverage = error.cdf(-effects.adjusted_lower) - error.cdf(-effects.adjusted_upper)
    width = (effects.adjusted_upper - effects.adjusted_lower).to_numpy() / (2 * 1.645 * sd)
    coverage, width = (values.reshape(len(biases), -1).mean(axis=1) for values in (coverage, width))
    print(n_placebos, "coverage", coverage.min(), coverage.max())
    assert coverage.min() >= 0.8
    assert n_placebos < 30 or coverage.max() <= 0.95
    assert n_placebos < 10 or width.max() <= 1.4


@pytest.mark.parametrize(("n_placebos", "least"), [(3, 0.55), (10, 0.7), (30, 0.75)])
def test_clean_placebos_leave_a_test_most_of_its_power(n_placebos, least):
    effects = many_groups(n_placebos, np.zeros(1000), np.zeros(1000), interval_level=0.95)
    power = stats.norm.cdf(stats.norm.ppf([0.975, 0.8]).sum() + effects.adjusted_lower).mean()
    print(n_placebos, "power", power)
    assert power >= least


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
