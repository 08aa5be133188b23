"""The normal placebo model, exact by quadrature over `bias_sd`.

A test's bias is b ~ N(bias_mean, bias_sd) and its estimate y ~ N(effect + b, std_error). Given
`bias_sd` all is Gaussian, so each quadrature node carries a normal posterior for `bias_mean`.
"""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats, Ints, blocks, softmax
from tarelift.bias.priors import Prior
from tarelift.bias.quadrature import ScaleRange, bracket

# Default priors, in units of the group's own scale: bias_mean ~ N(0, 2), bias_sd ~ Exponential(mean 2).
_PRIOR_WIDTH = 2.0


@dataclass(frozen=True)
class BiasPosterior:
    """Groups x nodes: each node's mass and `bias_sd`, and the mean and variance of `bias_mean` there."""

    weight: Floats
    bias_sd: Floats
    mean: Floats
    mean_variance: Floats
    scales: ScaleRange


def data_scale(estimate: Floats, std_error: Floats) -> Floats:
    """Each group's unit for default priors. The standard error alone is too small under large bias."""
    return np.maximum(np.median(std_error, axis=1), np.sqrt(np.mean(estimate**2, axis=1)))


def fit_normal(
    estimate: Floats,
    std_error: Floats,
    unit: Floats,
    mean_prior: Prior | None,
    sd_prior: Prior | None,
    is_thorough: bool = False,
) -> BiasPosterior:
    """Fit groups of equal size (groups x placebos). A standard error of 0 means that there is none.

    `is_thorough` reaches further into the tails, for a posterior that will be reweighted.
    """
    variance = std_error**2
    # Sums of squares are taken about a point among the placebos, or large bias would swamp them.
    pull = 1 / (variance + (1e-8 * unit[:, None]) ** 2)
    centre = np.vecdot(pull, estimate) / np.maximum(pull.sum(axis=1), 1e-300)
    residual = estimate - centre[:, None]
    powers = np.stack([np.ones_like(residual), residual, residual**2], axis=2)
    location, precision = mean_prior.mean_and_precision() if mean_prior else (0, (_PRIOR_WIDTH * unit) ** -2)
    prior_mean, prior_precision = (location - centre)[:, None], (precision + 0 * unit)[:, None]

    def condition(groups: Ints, sd: Floats) -> tuple[Floats, Floats, Floats]:
        sums, log_variance = np.zeros((*sd.shape, 3)), np.zeros(sd.shape)
        for part in blocks(estimate.shape[1], sd.shape[1]):
            total = variance[groups, None, part] + (sd**2)[:, :, None]
            sums += (1 / total) @ powers[groups, part]
            log_variance += np.log(total, out=total).sum(axis=2)
        m0, p0 = prior_mean[groups], prior_precision[groups]
        p = sums[..., 0] + p0
        m = (sums[..., 1] + p0 * m0) / p
        misfit = sums[..., 2] - 2 * m * sums[..., 1] + m * m * sums[..., 0] + p0 * (m - m0) ** 2
        log_prior = sd_prior.log_density(sd) if sd_prior else -sd / (_PRIOR_WIDTH * unit[groups, None])
        return log_prior - 0.5 * (log_variance + np.log(p) + misfit), m, 1 / p

    size, depth = (96, 50) if is_thorough else (28, 18)
    limits = _limits(residual, std_error, unit, sd_prior)
    scales = bracket(lambda groups, sd: condition(groups, sd)[0], *limits, depth)
    bias_sd, log_width = scales.nodes(size)
    log_density, mean, mean_variance = condition(np.arange(len(unit)), bias_sd)
    weight = softmax(log_density + log_width)
    return BiasPosterior(weight, bias_sd, mean + centre[:, None], mean_variance, scales)


def _limits(
    residual: Floats, std_error: Floats, unit: Floats, sd_prior: Prior | None
) -> tuple[Floats, Floats, Floats]:
    """The scale below which the likelihood is flat in `bias_sd`, and the widest range to search."""
    spread = np.sqrt(np.sum(residual**2, axis=1) / max(residual.shape[1], 1))
    base = np.maximum(std_error.min(axis=1, initial=np.inf), 0.02 * spread)
    lower, upper = sd_prior.support() if sd_prior else (0, 20 * _PRIOR_WIDTH * unit)
    base = np.minimum(np.where(base > 0, base, 0.1 * unit), upper / (10 if residual.size else 1e4))
    if sd_prior and sd_prior.dist != "Uniform":
        upper = upper + 20 * unit
    return base, lower + 0 * unit, upper + 0 * unit
