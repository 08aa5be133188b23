"""Errors as they really are: standard errors that are themselves noisy, or that grow with a stated lift."""

import numpy as np
from scipy.special import digamma, ndtr, polygamma

from tarelift import tuning
from tarelift.arrays import Floats, average, median, ramp
from tarelift.bias.noisy_errors import LARGE_DF, moderate_variances
from tarelift.effects.sequential import ran_to_end


def about_median(log_error: Floats) -> tuple[Floats, float]:
    """Log standard errors less their median, with absurd ones drawn in, and that median."""
    middle = median(log_error)
    return (log_error - middle).clip(-tuning.FARTHEST_LOG_ERROR, tuning.FARTHEST_LOG_ERROR), middle


def moderate(std_error: Floats, df: Floats) -> tuple[Floats, Floats]:
    """Each standard error pulled towards the metric's others, and its new degrees of freedom."""
    is_given = std_error > 0
    if not (is_noisy := np.isfinite(df) & is_given).any():
        return std_error, df
    group = np.zeros(np.count_nonzero(is_given), dtype=np.int64)
    variance, moderated_df = moderate_variances(std_error[is_given] ** 2, df[is_given], group)
    std_error, df, kept = std_error.copy(), df.copy(), is_noisy[is_given]
    std_error[is_noisy], df[is_noisy] = np.sqrt(variance[kept]), moderated_df[kept]
    return std_error, df


def student_mixture(df: Floats, share: Floats) -> tuple[Floats, Floats]:
    """Factors on the noise's variance and their chances, where that `share` of it is Student's t.

    Two points match the mean, variance and skewness of the log of an inverse gamma variable.
    """
    if not (df < LARGE_DF).any():
        return np.ones((len(df), 1)), np.ones((len(df), 1))
    half, row = np.unique(np.round(np.minimum(df, 2 * LARGE_DF), 1) / 2, return_inverse=True)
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
    x, y = (values - average(values, weight) for values in (x, y))
    products = weight * x * y
    return products.sum() / (weight @ x**2 + 1e-300), products.sum() / np.sqrt(products @ products + 1e-300)
