"""From a posterior over the bias parameters to the numbers reported for groups and experiments."""

import numpy as np

from tarelift.arrays import Floats, Ints, softmax
from tarelift.bias.mixture import Mixtures
from tarelift.bias.normal import BiasPosterior
from tarelift.bias.priors import Prior

Columns = dict[str, Floats]


def summarise_bias(posterior: BiasPosterior, level: float) -> Columns:
    tails = np.array([(1 - level) / 2, (1 + level) / 2])
    weight, bias_sd = posterior.weight, posterior.bias_sd
    location = Mixtures(weight, posterior.mean, np.sqrt(posterior.mean_variance))
    new_test = Mixtures(weight, posterior.mean, np.sqrt(posterior.mean_variance + bias_sd**2))
    mean, mean_sd = location.moments()
    sd_interval = posterior.scales.quantiles(weight, tails)
    variance = np.vecdot(weight, bias_sd**2)
    return {
        "bias_mean": mean,
        "bias_mean_lower": location.quantile(tails[0]),
        "bias_mean_upper": location.quantile(tails[1]),
        "bias_sd": np.vecdot(weight, bias_sd),
        "bias_sd_lower": sd_interval[:, 0],
        "bias_sd_upper": sd_interval[:, 1],
        "expected_abs_bias": mean + 2 * new_test.mean_shortfall(),
        "placebo_mean": mean,
        "mean_variance": mean_sd**2,
        "bias_variance": variance,
        "bias_variance_sd": np.sqrt(np.vecdot(weight, (bias_sd**2 - variance[:, None]) ** 2)),
    }


def remove_bias(posterior: BiasPosterior, group: Ints, estimate: Floats, std_error: Floats) -> Mixtures:
    """Each experiment's effect under a flat prior, given its group's placebos and itself alone."""
    bias_variance = posterior.mean_variance + posterior.bias_sd**2
    return Mixtures(
        posterior.weight[group],
        estimate[:, None] - posterior.mean[group],
        np.sqrt(std_error[:, None] ** 2 + bias_variance[group]),
    )


def summarise_effects(flat: Mixtures, effect_prior: Prior | None, level: float, sign: Floats) -> Columns:
    """`flat` is also the placebos' predictive distribution about the estimate, so it gives the test.

    `sign` is 1 where higher is better and -1 where lower is.
    """
    below, above = flat.tails_at_zero()
    posterior = _with_prior(flat, effect_prior) if effect_prior else flat
    mean, sd = posterior.moments()
    falls, rises = posterior.tails_at_zero() if effect_prior else (below, above)
    return {
        "adjusted_mean": mean,
        "adjusted_sd": sd,
        "adjusted_lower": posterior.quantile((1 - level) / 2),
        "adjusted_upper": posterior.quantile((1 + level) / 2),
        "calibrated_p_value": np.minimum(2 * np.minimum(below, above), 1),
        "prob_improves": np.where(sign > 0, rises, falls),
        "expected_loss": Mixtures(
            posterior.weight, sign[:, None] * posterior.mean, posterior.sd
        ).mean_shortfall(),
        "one_sided_p_value": np.where(sign > 0, below, above),
        "test_sd": flat.moments()[1] if effect_prior else sd,
    }


def _with_prior(flat: Mixtures, prior: Prior) -> Mixtures:
    location, precision = prior.mean_and_precision()
    keep = 1 / (1 + precision * flat.sd**2)
    gap = flat.mean - location
    log_weight = np.log(np.maximum(flat.weight, 1e-300)) + 0.5 * (np.log(keep) - precision * keep * gap**2)
    return Mixtures(softmax(log_weight), location + keep * gap, flat.sd * np.sqrt(keep))
