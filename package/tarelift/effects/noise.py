"""Errors as they really are: standard errors that are themselves noisy, or that grow with a stated lift."""

import numpy as np
from scipy.special import digamma, ndtr, polygamma

from tarelift import tuning
from tarelift.arrays import Floats, median, ramp, softmax
from tarelift.effects.sequential import ran_to_end

_PRIOR_DFS = np.geomspace(0.25, 1000, 25)
# Beyond this a t's excess kurtosis is under 0.03.
_NORMAL_DF = 200


def about_median(log_error: Floats) -> tuple[Floats, float]:
    """Log standard errors less their median, with absurd ones drawn in, and that median."""
    middle = median(log_error)
    return (log_error - middle).clip(-tuning.FARTHEST_LOG_ERROR, tuning.FARTHEST_LOG_ERROR), middle


def moderate(std_error: Floats, df: Floats) -> tuple[Floats, Floats]:
    """Each standard error pulled towards the others, and its new degrees of freedom (Smyth 2004).

    The true variances are scaled inverse chi-squared with d degrees of freedom about v, so the moderated one
    is (d v + df s²) / (d + df). An error over it is Student's t with d + df. d is its posterior's mean.
    """
    is_noisy = (df < _NORMAL_DF) & (std_error > 0)
    if not is_noisy.any() or np.count_nonzero(std_error) < 2:
        return std_error, df
    half = np.minimum(df[std_error > 0], 1e6) / 2
    gap, middle = about_median(np.log(std_error[std_error > 0]) + (np.log(half) - digamma(half)) / 2)
    log_variance = 2 * (middle + gap)
    excess, n = log_variance.var(ddof=1), len(half)
    expected = polygamma(1, half[:: 1 + n // 2000]).mean() + polygamma(1, _PRIOR_DFS / 2)
    # The logs have heavier tails than a normal's, so their variance has half of its degrees of freedom.
    chance = softmax(-(n - 1) / 4 * (np.log(expected) + excess / expected))
    prior_df = np.exp(chance @ np.log(_PRIOR_DFS))
    prior = np.exp(log_variance.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    # A test far more precise than the rest is of another kind, and not a lucky one of theirs.
    prior = np.minimum(prior, std_error**2 * np.exp(2 * tuning.FARTHEST_LOG_ERROR))
    pull = is_noisy * prior_df / (prior_df + df)
    return np.sqrt(std_error**2 + pull * (prior - std_error**2)), df + prior_df


def student_mixture(df: Floats, share: Floats) -> tuple[Floats, Floats]:
    """Factors on the noise's variance and their chances, where that `share` of it is Student's t.

    Two points match the mean, variance and skewness of the log of an inverse gamma variable.
    """
    if not (df < _NORMAL_DF).any():
        return np.ones((len(df), 1)), np.ones((len(df), 1))
    half, row = np.unique(np.round(np.minimum(df, 10 * _NORMAL_DF), 1) / 2, return_inverse=True)
    sd = np.sqrt(polygamma(1, half))[:, None]
    skew = -polygamma(2, half)[:, None] / sd**3
    points = skew / 2 + np.sqrt(1 + skew**2 / 4) * np.array([-1, 1])
    stretch = np.exp((np.log(half) - digamma(half))[:, None] + sd * points)
    return 1 + share[:, None] * (stretch[row] - 1), (
        np.abs(points[:, ::-1]) / np.ptp(points, axis=1)[:, None]
    )[row]


def fit_curvature(estimate: Floats, std_error: Floats, independence: float) -> float:
    """The k in std_error = (1 + k * estimate) * a size of its own. It is 1 for lifts given as fractions.

    Missing losers and early stops tie the standard error to the estimate too. So insignificant results must
    show the same slope, both in z and in the estimate, which a mean effect would tilt opposite ways.
    """
    if len(estimate) < tuning.FEW_FOR_SHAPE:
        return 0.0
    (log_error, middle), z = about_median(np.log(std_error)), estimate / std_error
    if np.ptp(log_error) < 1e-6:
        return 0.0
    typical = np.exp(middle)
    usual = estimate / typical
    # Far estimates and very noisy ones, which would set the slope alone, fade out.
    is_usual, is_quiet = ndtr(3 - 2 * log_error) / (1 + (usual / 8) ** 4), ran_to_end(z)
    readings = (usual, is_usual), (z, is_quiet), (usual, is_usual * is_quiet)
    slopes, scores = np.array([_slope(x, log_error, weight + 1e-12) for x, weight in readings]).T
    scores, (of_all, of_quiet) = np.abs(scores) * np.sqrt(independence), tuning.CURVATURE_RAMPS
    certainty = ramp(scores[0], *of_all) * ramp(scores[1:].min(), *of_quiet)
    if not certainty or np.ptp(np.sign(slopes)):
        return 0.0
    # The first slope is the surest, but the second, plus its standard error, bounds what is not a habit.
    slope = slopes[0] * min(1, slopes[1] * (1 + 1 / scores[1]) / slopes[0])
    # No lift is under -100%.
    return float(certainty * slope / typical / max(1, -(slope * usual).min() / 0.98))


def _slope(x: Floats, y: Floats, weight: Floats) -> tuple[float, float]:
    """Of a weighted regression, and its score against no slope."""
    x, y = (values - values @ weight / weight.sum() for values in (x, y))
    products = weight * x * y
    return products.sum() / (weight @ x**2 + 1e-300), products.sum() / np.sqrt(products @ products + 1e-300)
