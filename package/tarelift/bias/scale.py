"""From the scale on which a metric is modelled to the one on which it is reported.

A lift's standard error grows with the lift, so precision weights would favour losers. An estimate y is
therefore modelled as log(1 + k y) / k, and turned back here. The `curvature` k is 1 for a lift between
positive means, which makes that its log ratio, and 0 leaves an estimate as it is.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from tarelift.arrays import Floats

_LARGEST_LOG = 300.0


def as_modelled(estimate: Floats, std_error: Floats, curvature: float) -> tuple[Floats, Floats]:
    """The error follows by the delta method."""
    if not curvature:
        return estimate, std_error
    change = np.maximum(curvature * estimate, -1 + 1e-16)
    return np.log1p(change) / curvature, std_error / (1 + change)


def as_reported(value: ArrayLike, curvature: ArrayLike) -> Floats:
    """A point, such as a quantile."""
    if not np.count_nonzero(curvature):
        return np.array(value)[()]
    return value * exprel(np.minimum(np.multiply(curvature, value), _LARGEST_LOG))


def slope_at(value: ArrayLike, curvature: ArrayLike) -> Floats:
    """The factor by which a small spread about `value` grows when reported."""
    return np.exp(np.minimum(np.multiply(curvature, value), _LARGEST_LOG))


def reported_moments(mean: Any, sd: Any, curvature: float) -> tuple[Floats, Floats]:
    """Mean and standard deviation, by the lognormal formulas."""
    if not curvature:
        return mean, sd
    lift = as_reported(mean + curvature * sd**2 / 2, curvature)
    return lift, (1 + curvature * lift) * np.sqrt(as_reported(sd**2, curvature**2))


def reported_loss(loss: Floats, mean: Floats, curvature: ArrayLike) -> Floats:
    """Harm near zero is the same on both scales; a sure harm is reported as the lift that it is."""
    side = np.where(loss >= np.abs(mean) / 2, np.sign(mean), 0)
    return np.where(side == 0, loss, side * as_reported(side * loss, curvature))
