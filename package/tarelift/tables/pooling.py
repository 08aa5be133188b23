"""Pool one metric's experiments: fit their distribution, then shrink each of them."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints
from tarelift.effects.binning import fit_pilot
from tarelift.effects.deconvolution import fit_distribution
from tarelift.effects.distribution import Corpus, EffectDistribution, Quantiles
from tarelift.effects.shared_error import SharedError
from tarelift.effects.shrinkage import Observed, Shrunk, shrink
from tarelift.tables.bias import Adjustment

# Between the errors of two arms of equal size that share a control.
ARM_CORRELATION = 0.5


@dataclass(frozen=True)
class Pooled:
    """Arrays run along the metric's experiments. `experiment` numbers them, with arms alike."""

    corpus: Corpus
    distribution: EffectDistribution
    quantiles: Quantiles
    shrunk: Shrunk
    shared: SharedError
    experiment: Ints
    test_sd: Floats


def readings(
    adjustment: Adjustment, metric: int, estimate: Floats, noise: Floats, shift_variance: Floats
) -> Observed:
    estimates = adjustment.estimates
    rows = estimates.span(metric, estimates.experiments.metric)
    std_error = estimates.experiments.std_error[rows]
    z = ndtri(1 - estimates.metric_settings[metric].significance_level / 2)
    critical = z * adjustment.columns["test_sd"][rows]
    return Observed(estimate, noise, np.where(std_error > 0, std_error, noise), critical, shift_variance)


def pool(adjustment: Adjustment, metric: int, is_launched: Bools) -> Pooled:
    estimates = adjustment.estimates
    settings, rows = estimates.metric_settings[metric], estimates.span(metric, estimates.experiments.metric)
    unbiased = adjustment.unbiased(metric)
    noise_variance = unbiased.noise**2
    spread = fit_pilot(unbiased.estimate, unbiased.noise).spread
    precision = 1 / (spread**2 + noise_variance + unbiased.group_variance)
    group = estimates.experiments.group[rows]
    shared = SharedError.of(group, unbiased.group_variance, precision, unbiased.common_variance)
    noise = np.sqrt(noise_variance + shared.noise_variance)
    shift_variance = shared.posterior_variance(spread**2 / (spread**2 + noise**2))
    own = readings(adjustment, metric, unbiased.estimate, noise, shift_variance)

    experiment = pc.dictionary_encode(estimates.experiments.table["experiment_id"][rows].combine_chunks())
    experiment = experiment.indices.to_numpy().astype(np.int64)
    arms = np.bincount(experiment)[experiment]
    # Doubts about different groups' noise are independent, so they partly cancel in the corpus.
    doubt = np.bincount(shared.group, precision**2 * unbiased.noise_variance_sd) / (precision @ precision)
    corpus = Corpus(
        unbiased.estimate,
        noise,
        own.std_error,
        shift_sd=shared.shift_variance**0.5,
        noise_variance_sd=float(np.linalg.norm(doubt)),
        independence=float(np.mean(1 / (1 + (arms - 1) * ARM_CORRELATION))),
    )
    distribution, quantiles = fit_distribution(corpus, settings.distribution_method, settings.interval_level)

    shrunk = shrink(distribution, own, estimates.sign[metric], settings.interval_level, is_launched)
    return Pooled(
        corpus, distribution, quantiles, shrunk, shared, experiment, adjustment.columns["test_sd"][rows]
    )
