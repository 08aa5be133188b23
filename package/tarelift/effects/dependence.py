"""Whether noisier experiments have larger effects: effect = std_error ** exponent * standard effect."""

import numpy as np

from tarelift.arrays import Floats, softmax
from tarelift.effects.binning import Bins, standardise

_EXPONENTS = np.linspace(-0.5, 1.25, 36)
_NONE = 10
_PRIOR = softmax(-0.5 * ((_EXPONENTS - 0.5) / 0.45) ** 2)
_PRIOR_ODDS = 0.2
# A squared score below this can't overcome the prior odds.
_WORTH_A_SEARCH = 2.5


def hints_at_dependence(bins: Bins) -> bool:
    """A quick score test, which spares most corpora the search."""
    score, variance, _ = _score(bins)
    return bool(np.ptp(np.log(bins.size)) > 0.1 and score**2 > _WORTH_A_SEARCH * variance)


def _score(bins: Bins) -> tuple[float, float, float]:
    """The score for the exponent at 0, its variance as observed, and its variance were effects normal."""
    count, log_size, share = bins.count, np.log(bins.size), 1 / (1 + bins.noise**2)
    lever = share * (log_size - np.average(log_size, weights=count * share**2))
    each = lever * (share * (bins.estimate**2 + bins.blur) - 1)
    return float(count @ each), float(count @ each**2), float(2 * count @ lever**2)


def fit_exponent(estimate: Floats, noise: Floats, size: Floats, independence: float) -> float:
    """The exponent, or 0 unless the data favour dependence. `size` is the relative standard error.

    A normal likelihood gets the variance right for any shape of effects. Its evidence is divided by
    the sandwich dispersion, so that a few large effects in noisy experiments prove nothing.
    """
    rough, bins = standardise(estimate, noise, size, noise_step=0.15)
    _, observed, normal = _score(bins)
    dispersion, count, noise_variance = max(1.0, observed / normal), bins.count, bins.noise**2
    y, ratio = bins.estimate - rough.zero, bins.size ** _EXPONENTS[:, None]
    variance = np.ones((len(_EXPONENTS), 1))
    for _ in range(8):
        weight = 1 / (noise_variance + variance * ratio**2)
        reach = weight * ratio**2
        mean = ((weight * ratio * y) @ count / (reach @ count))[:, None]
        excess = weight * ((y - mean * ratio) ** 2 + bins.blur) - 1
        step = ((reach * excess) @ count / (reach**2 @ count))[:, None]
        variance = np.maximum(variance + step, variance / 3)
    log_likelihood = 0.5 * (np.log(weight) - excess) @ count
    gain = (log_likelihood - log_likelihood[_NONE]) * independence / dispersion
    odds = _PRIOR_ODDS * _PRIOR @ np.exp(np.minimum(gain, 500))
    if odds < 1:
        return 0.0
    return float(odds / (1 + odds) * softmax(gain + np.log(_PRIOR)) @ _EXPONENTS)
