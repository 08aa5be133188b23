"""The PyMC engine, and the exact models against it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tarelift

pytestmark = pytest.mark.slow

EXPERIMENT = pd.DataFrame({"experiment_id": ["a"], "estimate": [5.0], "std_error": [1.0], "x": [0.5]})


def placebos(unit=1.0):
    rng = np.random.default_rng(0)
    errors, x = rng.lognormal(0, 0.5, 15), rng.normal(size=15)
    estimate = 1 + x / 2 + 1.5 * errors * rng.standard_t(4, 15)
    return pd.DataFrame({"estimate": unit * estimate, "std_error": unit * errors, "x": x})


@pytest.mark.parametrize(
    ("model", "covariates", "unit"),
    [
        ("student_t", [], 1),
        pytest.param("inflated", [], 1e-7, marks=pytest.mark.full),
        pytest.param("student_t", ["x"], 1, marks=pytest.mark.full),
    ],
)
def test_exact_models_agree_with_sampling(model, covariates, unit):
    inputs = EXPERIMENT.assign(estimate=5 * unit, std_error=unit), placebos(unit)
    exact, sampled = (
        tarelift.analyze(*inputs, bias_model=model, bias_covariates=covariates, engine=engine)
        for engine in ("exact", "pymc")
    )
    for table, pattern in (("effects", "^adjusted"), ("bias", "^bias_(mean|sd)$|^expected")):
        found, expected = (
            getattr(result, table).filter(regex=pattern).to_numpy() / unit for result in (exact, sampled)
        )
        assert found == pytest.approx(expected, abs=0.08)
    bias = sampled.bias.iloc[0]
    assert (bias.engine, bias.status) == ("pymc", "ok")
    assert bias.r_hat < 1.02
    assert sampled.traces["effect", "all"].posterior["bias_mean"].shape == (4, 1000)


@pytest.mark.parametrize("last", [0.4, pytest.param(5.5, marks=pytest.mark.full)])
def test_sampling_averages_the_same_models_by_default(last):
    """Clean placebos give weight to no bias, and one that is far out shares it with `student_t`."""
    data = pd.DataFrame({"estimate": [*stats.norm.ppf(np.linspace(0.1, 0.9, 11)), last], "std_error": 1.0})
    exact, sampled = (tarelift.analyze(EXPERIMENT, data, engine=engine) for engine in ("exact", "pymc"))
    found, expected = (result.effects.filter(regex="^adjusted").to_numpy() for result in (exact, sampled))
    assert found == pytest.approx(expected, abs=0.08)
    assert sampled.bias.bias_sd[0] == pytest.approx(exact.bias.bias_sd[0], abs=0.05)
    assert sampled.bias[["model", "engine"]].iloc[0].tolist() == [exact.bias.model[0], "pymc"]


def test_any_prior_matches_a_dense_grid():
    priors = {
        "bias_mean": {"dist": "Laplace", "mu": 0, "b": 1},
        "bias_sd": {"dist": "Gamma", "alpha": 2, "beta": 2},
        "effect": {"dist": "StudentT", "nu": 3, "mu": 0, "sigma": 1},
    }
    data = placebos()
    result = tarelift.analyze(EXPERIMENT, data, priors=priors)
    mean, sd, effect = np.ix_(np.linspace(-3, 5, 100), np.linspace(0.01, 6, 100), np.linspace(-8, 15, 200))
    mass = stats.laplace.pdf(mean) * stats.gamma.pdf(sd, 2, scale=0.5)
    for row in data.itertuples():
        mass = mass * stats.norm.pdf(row.estimate, mean, np.hypot(sd, row.std_error))
    mass = mass * stats.t.pdf(effect, 3) * stats.norm.pdf(5, mean + effect, np.hypot(sd, 1))
    found = result.effects.adjusted_mean[0], result.bias.bias_mean[0], result.bias.bias_sd[0]
    assert found == pytest.approx([(mass * x).sum() / mass.sum() for x in (effect, mean, sd)], abs=0.06)


@pytest.mark.full
def test_large_counts_give_the_normal_models_answer_under_the_binomial():
    rng = np.random.default_rng(1)
    rates = 0.05 * np.exp(rng.normal(0.1, 0.1, 13) + 0.3 * (np.arange(13) == 0))
    counts = pd.DataFrame(
        {
            "control_conversions": rng.binomial(8000, 0.05, 13),
            "treatment_conversions": rng.binomial(8000, rates),
        }
    )
    counts = counts.assign(control_n=8000, treatment_n=8000)
    inputs = counts[:1].assign(experiment_id="a"), counts[1:]
    binomial, normal = (tarelift.analyze(*inputs, bias_model=name) for name in ("binomial", "normal"))
    found, expected = (result.effects.filter(regex="^adjusted").to_numpy() for result in (binomial, normal))
    assert found == pytest.approx(expected, abs=0.02)
    assert (binomial.bias.model[0], binomial.bias.status[0]) == ("binomial", "ok")


def test_a_poor_fit_is_marked_repeats_exactly_and_logs_progress(caplog):
    with caplog.at_level("INFO", logger="tarelift"):
        first, second = (
            tarelift.analyze(EXPERIMENT, placebos(), engine="pymc", pymc_draws=20).effects for _ in range(2)
        )
    assert "failed to converge" in first.status[0]
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert "Sampling placebo group 1 of 1" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"bias_mean": {"dist": "Nromal"}}}, "Did you mean `Normal`"),
        ({"priors": {"bias_mean": {"dist": "Normal", "sgima": 1}}}, "Did you mean `sigma`"),
        ({"priors": {"bias_sd": {"dist": "Normal"}}}, "can't be negative"),
        ({"priors": {"bias_sd": {"dist": "Gamma", "alpha": -1, "beta": 1}}}, "Gamma"),
        (
            {"priors": {"bias_mean": {"dist": "Cauchy", "alpha": 0, "beta": 1}}, "engine": "exact"},
            "need PyMC",
        ),
        ({"bias_model": "binomial"}, "as counts"),
        ({"metrics": {"effect": {"bias_covariates": ["x"]}}}, "general setting lacks"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(tarelift.InputError, match=message):
        tarelift.analyze(EXPERIMENT, placebos(), **settings)


def test_default_runs_never_import_pymc():
    script = (
        "import sys, tarelift, tarelift.demo; demo = tarelift.demo.simulate();"
        "tarelift.analyze(demo.experiments, demo.placebos); sys.exit('pymc' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.full
def test_arms_without_conversions_can_be_sampled_as_differences():
    counts = pd.DataFrame(
        {"control_conversions": [5, 4, 6, 3, 7, 2, 5, 4], "treatment_conversions": [0, 3, 6, 5, 9, 0, 4, 6]}
    ).assign(control_n=500, treatment_n=500)
    experiment = counts[:1].assign(experiment_id="a")
    result = tarelift.analyze(experiment, counts, effect_scale="difference", bias_model="binomial")
    assert result.bias.status[0] == "ok"
    assert result.effects.adjusted_mean[0] == pytest.approx(-0.009, abs=0.003)


@pytest.mark.full
def test_the_paired_model_agrees_with_sampling():
    import pymc as pm

    rng, n = np.random.default_rng(3), 30
    errors, bias = rng.lognormal(0, 0.3, (2, n)), rng.normal(1, 1.5, n)
    sham, exposed = rng.normal([bias, bias + rng.normal(2, 2, n)], errors)
    with pm.Model():
        biases, effects = (
            pm.Flat(f"{name}_mean") + pm.HalfFlat(f"{name}_sd") * pm.Normal(f"{name}_z", shape=n)
            for name in ("bias", "pooled_effect")
        )
        pm.Normal("sham", biases, errors[0], observed=sham)
        pm.Normal("exposed", biases + effects, errors[1], observed=exposed)
        draws = pm.sample(
            3000, chains=2, cores=1, target_accept=0.9, random_seed=1, progressbar=False
        ).posterior
    ids = np.arange(n).astype(str)
    exact = tarelift.analyze(
        pd.DataFrame({"experiment_id": ids, "estimate": exposed, "std_error": errors[1]}),
        pd.DataFrame({"paired_with": ids, "estimate": sham, "std_error": errors[0]}),
        priors={"bias_mean": {"dist": "Flat"}, "bias_sd": {"dist": "HalfFlat"}},
    ).bias.iloc[0]
    for name in ("bias_mean", "bias_sd", "pooled_effect_mean", "pooled_effect_sd"):
        assert exact[name] == pytest.approx(float(draws[name].mean()), abs=0.1 * float(draws[name].std()))
