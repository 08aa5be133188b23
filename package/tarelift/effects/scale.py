"""From the scale on which a metric is modelled to the one on which it is reported.

A lift's standard error grows with the lift, so precision weights would favour losers. Lifts between
positive means are therefore modelled as log ratios, and turned back here.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tarelift.arrays import Floats

_LARGEST_LOG = 300.0


def as_log_ratio(lift: Floats, std_error: Floats) -> tuple[Floats, Floats]:
    """By the delta method."""
    return np.log1p(lift), std_error / (1 + lift)


def as_reported(value: ArrayLike, is_log: ArrayLike) -> Floats:
    """A point, such as a quantile."""
    return np.where(is_log, np.expm1(np.minimum(value, _LARGEST_LOG)), value)[()]


def slope_at(value: ArrayLike, is_log: ArrayLike) -> Floats:
    """The factor by which a small spread about `value` grows when reported."""
    return np.where(is_log, np.exp(np.minimum(value, _LARGEST_LOG)), 1)


def reported_moments(mean: Any, sd: Floats, is_log: bool) -> tuple[Floats, Floats]:
    """Mean and standard deviation, by the lognormal formulas."""
    if not is_log:
        return mean, sd
    lift = as_reported(mean + sd**2 / 2, True)
    return lift, (1 + lift) * np.sqrt(as_reported(sd**2, True))


def reported_loss(loss: Floats, mean: Floats, is_log: ArrayLike) -> Floats:
    """Harm near zero is the same on both scales; a sure harm is reported as the lift that it is."""
    side = np.where(loss >= np.abs(mean) / 2, np.sign(mean), 0)
    return np.where(side == 0, loss, side * as_reported(side * loss, is_log))
