"""The PyMC engine, for priors and likelihoods that quadrature can't take."""

import logging
import time
import warnings
from dataclasses import dataclass
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tarelift.arrays import Floats, softmax
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.model import Model
from tarelift.bias.posterior import DOFS, Posterior, heavy_weight
from tarelift.bias.priors import Prior
from tarelift.bias.pymc_priors import PYMC_LOCK, distribution
from tarelift.bias.sample import Sample
from tarelift.tuning import BIAS_WIDTH, MEAN_EXCESS

_CHAINS, _TUNE = 4, 1000
_MOST_R_HAT, _LEAST_EFFECTIVE_SIZE, _MOST_DIVERGENT = 1.02, 400, 0.005
_PROGRESS_SECONDS = 10
# The share of the draws' spread that is given to each draw as its own, which smooths mixtures over them.
_OWN_SHARE = 1e-4

logger = logging.getLogger("tarelift")


@dataclass(frozen=True)
class Sampled:
    posterior: Posterior
    trace: Any
    r_hat: float
    effective_sample_size: float
    divergences: int

    @property
    def has_converged(self) -> bool:
        is_mixed = self.r_hat <= _MOST_R_HAT and self.effective_sample_size >= _LEAST_EFFECTIVE_SIZE
        return is_mixed and self.divergences <= _MOST_DIVERGENT * self.trace.sample_stats["diverging"].size


def sample_group(
    sample: Sample, counts: Floats, true_effect: Floats, name: str, model: Model
) -> Sampled | None:
    """Sample one group, without padding. None if the sampler could not run."""
    last_report = time.monotonic()

    def report(trace: Any, draw: Any) -> None:
        nonlocal last_report
        if time.monotonic() - last_report > _PROGRESS_SECONDS:
            last_report = time.monotonic()
            logger.info("Chain %d of %d: step %d of %d", draw.chain + 1, _CHAINS, draw.draw_idx, steps)

    steps = _TUNE + model.draws
    # What PyMC would warn of is recorded in the diagnostics.
    with PYMC_LOCK, warnings.catch_warnings(action="ignore"), pm.Model():
        names = _build(sample, counts, true_effect, name, model)
        try:
            trace = pm.sample(
                model.draws,
                tune=_TUNE,
                chains=_CHAINS,
                cores=1,
                # PyMC 6 would take another sampler where one is installed, and give other draws.
                nuts_sampler="pymc",
                # Jitter could start a binomial rate outside its range.
                init="adapt_diag" if name == "binomial" else "jitter+adapt_diag",
                target_accept=0.95,
                random_seed=model.seed,
                var_names=names,
                callback=report,
                quiet=True,
                progressbar=False,
                compute_convergence_checks=False,
            )
        except (pm.exceptions.SamplingError, ValueError) as error:
            logger.warning("Sampling failed: %s", str(error).splitlines()[0])
            return None
        varying = [own for own in names if own != "dof_log_density"]
        r_hat, size = (
            np.concatenate([np.ravel(found[own]) for own in varying])
            for found in (az.rhat(trace, var_names=varying), az.ess(trace, var_names=varying))
        )
    divergences = int(trace.sample_stats["diverging"].sum())
    return Sampled(_as_posterior(trace), trace, float(np.nanmax(r_hat)), float(np.nanmin(size)), divergences)


def _build(sample: Sample, counts: Floats, true_effect: Floats, name: str, model: Model) -> list[str]:
    """Add the model to PyMC's current one, and return the names of the variables to record.

    Unbounded parameters are sampled in the data's own unit, so that the unit changes nothing.
    """
    centre, unit, design = sample.centre[0], sample.sd_mean[0] / BIAS_WIDTH, sample.design[0]
    prior_sd = np.diagonal(sample.prior_precision[0]).clip(1e-300) ** -0.5
    prior_mean = sample.uncentred(sample.prior_mean[:, None])[0, 0, 0]
    default = Prior("Normal", (("mu", prior_mean), ("sigma", prior_sd[0])))
    expected = _location(model.bias_mean or default, centre, unit if sample.width else None)
    if model.bias_sd:
        bias_sd = getattr(pm, model.bias_sd.dist)("bias_sd", **dict(model.bias_sd.parameters))
    else:
        bias_sd = pm.Exponential("bias_sd", scale=sample.sd_mean[0])
    names = ["bias_mean", "bias_sd"]
    if sample.n_terms > 1:
        slopes = pm.Deterministic("slopes", prior_sd[1:] * pm.Normal("slopes_z", shape=sample.n_terms - 1))
        expected = expected + design[:, 1:] @ slopes
        names.append("slopes")
    inflation = 1
    if name == "inflated":
        inflation = pm.Deterministic("inflation", 1 + pm.Exponential("excess", scale=MEAN_EXCESS))
        names.append("inflation")
    error, scale = sample.residual[0] + centre, pt.sqrt(inflation**2 * sample.variance[0] + bias_sd**2)
    if name == "student_t":
        each = (
            pm.logp(pm.StudentT.dist(nu=DOFS[:, None], mu=expected, sigma=scale), error) @ sample.present[0]
        )
        pm.Potential("likelihood", pt.logsumexp(pm.Deterministic("dof_log_density", each)))
        names.append("dof_log_density")
    elif name == "binomial" and sample.width:
        contrast = true_effect + expected + bias_sd * pm.Normal("bias_z", shape=sample.width)
        _observe_counts(counts[:, [0, 2]], counts[:, [1, 3]], contrast, model.is_difference)
    elif sample.width:
        pm.Potential("likelihood", pm.logp(pm.Normal.dist(expected, scale), error) @ sample.present[0])
    return names


def _location(prior: Prior, centre: float, unit: float | None) -> Any:
    with pm.Model(model=None) as trial:
        variable = getattr(pm, prior.dist)("x", **dict(prior.parameters))
    if trial.rvs_to_transforms[variable] is not None:
        return getattr(pm, prior.dist)("bias_mean", **dict(prior.parameters))
    if unit is None:
        points, spread = prior.atoms()
        centre, unit = float(np.median(points)), spread + float(np.ptp(np.quantile(points, [0.2, 0.8])))
    mean = pm.Deterministic("bias_mean", centre + unit * pm.Flat("bias_mean_z"))
    pm.Potential("bias_mean_prior", pm.logp(distribution(prior.dist, prior.parameters), mean))
    return mean


def _observe_counts(size: Floats, conversions: Floats, contrast: Any, is_difference: bool) -> None:
    """The arms lie either side of a base rate, so its Jeffreys prior favours neither."""
    start = (conversions.sum(axis=1) + 0.5) / (size.sum(axis=1) + 1)
    half = contrast[:, None] * np.array([-0.5, 0.5])
    if is_difference:
        # The base rate is sampled within the range that keeps both arms' rates valid: with few
        # conversions the posterior lies against its edge, where a sampler would diverge.
        room = 1 - pt.abs(contrast)
        base = (1 - room) / 2 + room * pm.Uniform("base_share", shape=len(size), initval=start)
        pm.Potential("base_prior", pm.logp(pm.Beta.dist(0.5, 0.5), base) + pt.log(room))
        rate = base[:, None] + half
    else:
        rate = pm.Beta("base_rate", 0.5, 0.5, shape=len(size), initval=start)[:, None] * pt.exp(half)
    pm.Binomial("conversions", size, rate, observed=conversions)


def _as_posterior(trace: Any) -> Posterior:
    draws = {name: x.to_numpy().reshape(x.shape[0] * x.shape[1], -1) for name, x in trace.posterior.items()}
    coefficients = np.hstack([draws[name] for name in ("bias_mean", "slopes") if name in draws])
    n, centre = len(coefficients), coefficients.mean(axis=0)
    covariance = _OWN_SHARE * np.atleast_2d(np.cov(coefficients, rowvar=False))
    by_dof = draws.get("dof_log_density")
    return Posterior(
        (np.ones((1, n, 1)) if by_dof is None else heavy_weight(softmax(by_dof)[None])) / n,
        draws["bias_sd"].T,
        draws.get("inflation", np.ones((n, 1))).T,
        (centre + np.sqrt(1 - _OWN_SHARE) * (coefficients - centre))[None],
        np.repeat(covariance[None, None], n, axis=1),
    )


def draw_contrasts(experiments: ErrorReadings, n_draws: int, model: Model) -> tuple[Floats, Floats]:
    """What its own counts say of each experiment: narrow normals (rows x draws), and their sd."""
    contrasts = []
    for counts in experiments.counts:
        rng = np.random.default_rng([model.seed, *counts.astype(np.int64)])
        control, treatment = (
            rng.beta(hits + 0.5, n - hits + 0.5, n_draws) for n, hits in counts.reshape(2, 2)
        )
        contrasts.append(treatment - control if model.is_difference else np.log(treatment / control))
    contrast, own_share = np.array(contrasts), 0.1
    mean = contrast.mean(axis=1, keepdims=True)
    return mean + np.sqrt(1 - own_share) * (contrast - mean), np.sqrt(own_share) * contrast.std(axis=1)
