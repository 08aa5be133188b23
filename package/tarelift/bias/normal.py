"""The normal placebo models, exact by quadrature.

A test's bias is b ~ N(bias_mean, bias_sd) and its estimate y ~ N(effect + b, inflation * std_error).
This is the empirical null of Schuemie et al. 2014, with its parameters integrated out.
Given `bias_sd` and `inflation` all is Gaussian, so each node carries a normal posterior for `bias_mean`.
"""

import numpy as np

from tarelift.arrays import Floats, log_sum
from tarelift.bias.posterior import Posterior
from tarelift.bias.quadrature import bracket, condense
from tarelift.bias.sample import Sample, regress
from tarelift.tuning import MEAN_EXCESS

_MOST_EXCESS = 1000.0


def normal(sample: Sample, sd: Floats, is_rough: bool) -> tuple[Floats, Posterior]:
    """The standard errors are taken as given."""
    sums, log_variance = sample.weighted_sums(sd)
    mean, covariance, log_fit = regress(sums, sample.prior_mean, sample.prior_precision)
    ones = np.ones(sd.shape)
    posterior = Posterior(ones[..., None], sd, ones, sample.uncentred(mean), covariance)
    return log_fit - 0.5 * log_variance + sample.log_sd_prior(sd), posterior


def inflated(sample: Sample, ratio: Floats, is_rough: bool) -> tuple[Floats, Posterior]:
    """`ratio` is `bias_sd / inflation`. Given it, inflation scales all variances alike, so the inner
    integral needs the sums alone and not the placebos.
    """
    n_groups, n_nodes = ratio.shape
    sums, log_variance = sample.weighted_sums(ratio)
    sums, ratios = sums.reshape(ratio.size, 1, -1), ratio.reshape(-1, 1)
    owner = np.repeat(np.arange(n_groups), n_nodes)
    count = sample.present.sum(axis=1)[owner]

    def condition(rows: np.ndarray, excess: Floats) -> tuple[Floats, Floats, Floats]:
        inflation, groups = 1 + excess, owner[rows]
        mean, covariance, log_fit = regress(
            sums[rows] / inflation[..., None] ** 2, sample.prior_mean[groups], sample.prior_precision[groups]
        )
        log_prior = sample.log_sd_prior(inflation * ratios[rows], groups) - excess / MEAN_EXCESS
        # One power of the inflation is the Jacobian from `bias_sd` to the ratio.
        return log_fit + log_prior + (1 - count[rows, None]) * np.log(inflation), mean, covariance

    rows, zeros = np.arange(ratio.size), np.zeros(ratio.size)
    limits = 1 / (count + 2), zeros, zeros + _MOST_EXCESS
    excess, log_width = bracket(lambda *at: condition(*at)[0], *limits, depth=14).nodes(20)
    log_mass = condition(rows, excess)[0] + log_width
    total = log_sum(log_mass)
    mass = np.exp(log_mass - total[:, None])
    if is_rough:
        excess, mass = excess[:, :1], np.ones((ratio.size, 1))
    else:
        points, mass = condense(np.log1p(excess), mass, 6 if sample.width <= 16 else 4)
        excess = np.expm1(points)
    _, mean, covariance = condition(rows, excess)

    def by_group(values: Floats) -> Floats:
        return values.reshape(n_groups, -1, *values.shape[2:])

    posterior = Posterior(
        by_group(mass[..., None]),
        by_group((1 + excess) * ratios),
        by_group(1 + excess),
        sample.uncentred(by_group(mean)),
        by_group(covariance),
    )
    return total.reshape(ratio.shape) - 0.5 * log_variance, posterior
