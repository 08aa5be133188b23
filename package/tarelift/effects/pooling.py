"""Pool one metric's experiments: fit their distribution, then shrink each of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.moment_estimator import Unbiased
from tarelift.effects.binning import fit_rough_normal
from tarelift.effects.deconvolution import fit_distribution
from tarelift.effects.distribution import Corpus, EffectDistribution, Quantiles
from tarelift.effects.shared_error import SharedError
from tarelift.effects.shrinkage import Observed, Shrunk, shrink

# Between the errors of two arms of equal size that share a control.
ARM_CORRELATION = 0.5


@dataclass(frozen=True)
class Testing:
    """How a metric's experiments are tested. `std_error` is as given, or 0, and `test_sd` is the error
    that the significance test assumes. `sign` is 1 where higher is better and -1 where lower is."""

    std_error: Floats
    test_sd: Floats
    significance_level: float
    sign: float

    def observed(self, estimate: Floats, noise: Floats, shift_variance: Floats) -> Observed:
        critical = ndtri(1 - self.significance_level / 2) * self.test_sd
        std_error = np.where(self.std_error > 0, self.std_error, noise)
        return Observed(estimate, noise, std_error, critical, shift_variance)


@dataclass(frozen=True)
class Pooled:
    """Arrays run along the metric's experiments. `experiment` numbers them, with arms alike."""

    corpus: Corpus
    distribution: EffectDistribution
    quantiles: Quantiles
    shrunk: Shrunk
    shared: SharedError
    experiment: Ints


def pool(
    unbiased: Unbiased, testing: Testing, experiment: Ints, is_launched: Bools, method: str, level: float
) -> Pooled:
    noise_variance = unbiased.noise**2
    spread = fit_rough_normal(unbiased.estimate, unbiased.noise).spread
    precision = 1 / (spread**2 + noise_variance + unbiased.group_variance)
    shared = SharedError.of(unbiased.group, unbiased.group_variance, precision, unbiased.common_variance)
    noise = np.sqrt(noise_variance + shared.noise_variance)
    shift_variance = shared.posterior_variance(spread**2 / (spread**2 + noise**2))
    observed = testing.observed(unbiased.estimate, noise, shift_variance)

    _, experiment, arms = np.unique(experiment, return_inverse=True, return_counts=True)
    # Doubts about different groups' noise are independent, so they partly cancel in the corpus.
    doubt = np.bincount(shared.group, precision**2 * unbiased.noise_variance_sd) / (precision @ precision)
    corpus = Corpus(
        unbiased.estimate,
        noise,
        observed.std_error,
        shift_sd=shared.shift_variance**0.5,
        noise_variance_sd=float(np.linalg.norm(doubt)),
        independence=float(np.mean(1 / (1 + (arms[experiment] - 1) * ARM_CORRELATION))),
    )
    distribution, quantiles = fit_distribution(corpus, method, level)
    shrunk = shrink(distribution, observed, testing.sign, level, is_launched)
    return Pooled(corpus, distribution, quantiles, shrunk, shared, experiment)


def shrink_new(
    distribution: EffectDistribution, unbiased: Unbiased, testing: Testing, level: float
) -> Shrunk:
    """Experiments that the fit never saw."""
    # The part of a group's error that moved the whole distribution is not this estimate's own.
    shared = np.full_like(unbiased.noise, distribution.shift_sd**2)
    noise = np.sqrt(unbiased.noise**2 + np.maximum(unbiased.group_variance - shared, 0))
    return shrink(distribution, testing.observed(unbiased.estimate, noise, shared), testing.sign, level, None)
