"""Whether noisier experiments have larger effects: effect = std_error ** exponent * standard effect."""

import numpy as np

from tarelift.arrays import Floats, softmax
from tarelift.effects.binning import bin_estimates, fit_pilot

_EXPONENTS = np.linspace(-0.5, 1.25, 36)
_NONE = 10
_PRIOR = softmax(-0.5 * ((_EXPONENTS - 0.5) / 0.45) ** 2)
_PRIOR_ODDS = 0.2


def fit_exponent(estimate: Floats, noise: Floats, size: Floats, independence: float) -> float:
    """The exponent, or 0 unless the data favour dependence. `size` is the relative standard error.

    A normal likelihood gets the variance right for any shape of effects. Its evidence is divided by
    the sandwich dispersion, so that a few large effects in noisy experiments prove nothing.
    """
    if np.ptp(np.log(size)) < 0.1:
        return 0.0
    pilot = fit_pilot(estimate, noise)
    bins = bin_estimates((estimate - pilot.centre) / pilot.spread, noise / pilot.spread, size)
    y, count, noise_variance = bins.estimate + pilot.centre / pilot.spread, bins.count, bins.noise**2
    ratio = bins.size ** _EXPONENTS[:, None]
    variance = np.ones((len(_EXPONENTS), 1))
    for _ in range(12):
        weight = 1 / (noise_variance + variance * ratio**2)
        mean = ((weight * ratio * y) @ count / ((weight * ratio**2) @ count))[:, None]
        excess = weight * ((y - mean * ratio) ** 2 + bins.blur) - 1
        reach = weight * ratio**2
        step = ((reach * excess) @ count / (reach**2 @ count))[:, None]
        used, variance = variance, np.maximum(variance + step, variance / 3)
    log_likelihood = 0.5 * (np.log(weight) - excess) @ count

    share = used[_NONE] * reach[_NONE]
    log_size = np.log(bins.size)
    lever = (share * (log_size - np.average(log_size, weights=count * share**2))) ** 2 * count
    dispersion = max(1.0, 0.5 * lever @ excess[_NONE] ** 2 / max(lever.sum(), 1e-300))
    gain = (log_likelihood - log_likelihood[_NONE]) * independence / dispersion
    odds = _PRIOR_ODDS * _PRIOR @ np.exp(np.minimum(gain, 500))
    if odds < 1:
        return 0.0
    return float(odds / (1 + odds) * softmax(gain + np.log(_PRIOR)) @ _EXPONENTS)
