"""What a posterior says about a test: the error to expect, and so an experiment's effect."""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats, softmax
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.mixture import Mixtures
from tarelift.bias.noisy_errors import t_as_normals
from tarelift.bias.posterior import Posterior
from tarelift.bias.priors import Prior
from tarelift.bias.sample import dot

_SLOPE_STEPS = np.linspace(-4, 4, 33)
# An estimate is taken to show at least this share of the true effect.
LEAST_GAIN = 0.1


@dataclass(frozen=True)
class Prediction:
    """A test's error: rows x nodes x stretch factors. `lever` is its covariance with the coefficients."""

    weight: Floats
    mean: Floats
    variance: Floats
    lever: Floats

    def subtracted_from(self, estimate: Floats) -> Mixtures:
        """`estimate` is by row, or by row and node."""
        mean = estimate.reshape(len(estimate), -1) - self.mean
        return Mixtures.flattened(self.weight, mean[..., None], np.sqrt(self.variance))


def predict(
    posterior: Posterior,
    design: Floats,
    std_error: Floats,
    partner: ErrorReadings | None = None,
    df: Floats | None = None,
) -> Prediction:
    """`posterior` has a row for each test. `partner` holds the placebo readings that share their bias, and
    `df` the finite degrees of freedom of their standard errors.
    """
    stretch, chances = posterior.tails
    design, deviation, offset = design[:, None], posterior.scale_squared(std_error), np.zeros(1)
    weight = posterior.weight @ chances if posterior.is_heavy else posterior.weight
    if partner:
        scale_squared = posterior.scale_squared(partner.std_error)
        trust = posterior.bias_sd**2 / scale_squared
        design = design - trust[..., None] * partner.design[:, None]
        deviation = posterior.inflation**2 * (
            std_error[:, None] ** 2 + trust * partner.std_error[:, None] ** 2
        )
        offset = trust * partner.error[:, None]
        if posterior.is_heavy:
            # The pair shares its stretch too, so a wild placebo casts doubt on its own experiment.
            residual = partner.error[:, None] - dot(posterior.mean, partner.design[:, None])
            fit = softmax(log_normal(residual[..., None], scale_squared[..., None] * stretch))
            weight = fit * (posterior.weight / (fit @ chances.T + 1e-300) @ chances)
    lever = dot(posterior.covariance, design[..., None, :])
    variance = dot(lever, design)[..., None] + deviation[..., None] * stretch
    if df is not None:
        factor, chance = (x[:, None, None] for x in t_as_normals(df))
        noise = (posterior.inflation * std_error[:, None])[..., None] ** 2 * stretch
        variance = (variance[..., None] + noise[..., None] * (factor - 1)).reshape(*weight.shape[:2], -1)
        weight = (weight[..., None] * chance).reshape(variance.shape)
    return Prediction(weight, dot(posterior.mean, design) + offset, variance, lever)


def log_normal(residual: Floats, variance: Floats) -> Floats:
    """The log density, less its constant."""
    return -0.5 * (residual**2 / variance + np.log(variance))


def undo_slope(posterior: Posterior, error: Prediction, estimate: Floats, effect_unit: Floats) -> Mixtures:
    """The effect under a flat prior, where the last coefficient is the bias per `effect_unit` of effect."""
    slope_sd = np.sqrt(posterior.covariance[..., -1, -1])
    slope = posterior.mean[..., -1, None] + slope_sd[..., None] * _SLOPE_STEPS
    gain = np.maximum(1 + slope / effect_unit[:, None, None], LEAST_GAIN)[..., None]
    linked = (error.lever[..., -1] / slope_sd)[..., None]
    mean = (estimate.reshape(len(estimate), -1) - error.mean)[..., None] - linked * _SLOPE_STEPS
    weight = error.weight[:, :, None] * np.exp(-(_SLOPE_STEPS[:, None] ** 2) / 2) / gain
    weight /= weight.reshape(len(weight), -1).sum(axis=1)[:, None, None, None]
    return Mixtures.flattened(
        weight, mean[..., None] / gain, np.sqrt(error.variance - linked**2)[:, :, None] / gain
    )


def with_experiment(posterior: Posterior, error: Prediction, estimate: Floats, effect: Prior) -> Posterior:
    """Under an effect prior, an experiment is one more, noisier, reading of its group's bias."""
    locations, spread = effect.atoms()
    residual = (estimate.reshape(len(estimate), -1) - error.mean)[..., None, None] - locations
    variance = error.variance[..., None] + spread**2
    log_mass = np.log(np.maximum(error.weight, 1e-300))[..., None] + log_normal(residual, variance)
    mass = softmax(log_mass.reshape(len(log_mass), -1)).reshape(log_mass.shape) + 1e-300
    total = mass.sum(axis=(2, 3))
    pull = (mass * residual / variance).sum(axis=(2, 3)) / total
    curvature = (mass * (1 / variance - (residual / variance) ** 2)).sum(axis=(2, 3)) / total + pull**2
    share = posterior.weight / np.maximum(posterior.mass, 1e-300)[..., None]
    return Posterior(
        share * total[..., None],
        posterior.bias_sd,
        posterior.inflation,
        posterior.mean + error.lever * pull[..., None],
        posterior.covariance
        - curvature[..., None, None] * error.lever[..., None] * error.lever[..., None, :],
    )
