"""Array types and the few array idioms that the numerical modules share."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.special import ndtr

Floats = NDArray[np.floating]
Ints = NDArray[np.signedinteger]
Bools = NDArray[np.bool_]

softmax = partial(special.softmax, axis=-1)

# Elements in one working array. At this size temporaries stay in cache.
_BLOCK = 1 << 16
_TABLE_END, _TABLE_DENSITY = 8, 600
_TABLE = ndtr(np.linspace(-_TABLE_END, _TABLE_END, 2 * _TABLE_END * _TABLE_DENSITY + 1))
_TABLE_RISE = np.diff(_TABLE, append=1)


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that cover `rows`, each small enough that rows x width fits in cache."""
    step = max(1, _BLOCK // max(width, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def steps(values: Floats) -> Floats:
    """`np.diff` along the last axis, without its overhead, which matters on small arrays."""
    return values[..., 1:] - values[..., :-1]


def ramp(values: Floats | float, start: Floats | float, end: Floats | float) -> Any:
    """0 at `start`, rising in a line to 1 at `end`: a threshold without a jump."""
    return np.clip((values - start) / (end - start), 0, 1)


def normal_pdf(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z - 0.5 * np.log(2 * np.pi))


def quick_normal_cdf(z: Floats) -> Floats:
    """Within 1e-7, at a third of SciPy's cost. Not for far tails, where that error is all of the value."""
    share = z.clip(-_TABLE_END, _TABLE_END)
    # In place, because a new array costs more than the arithmetic that fills it.
    share *= _TABLE_DENSITY
    share += _TABLE_END * _TABLE_DENSITY
    knot = share.astype(np.int64)
    share -= knot
    share *= _TABLE_RISE.take(knot)
    share += _TABLE.take(knot)
    return share


def log_sum(log_mass: Floats) -> Floats:
    """Along the last axis. SciPy's `logsumexp` takes five times as long."""
    peak = log_mass.max(axis=-1)
    return peak + np.log(np.exp(log_mass - peak[..., None]).sum(axis=-1))


def invert_cdf(points: Floats, cdf: Floats, probabilities: Floats) -> Floats:
    """Quantiles (rows x probabilities) of piecewise-linear CDFs (rows x points) on shared points."""
    above = (
        np.stack([np.searchsorted(row, probabilities) for row in cdf])
        if len(probabilities) > 4
        else ((cdf[:, None, :] < probabilities[:, None]).sum(axis=2))
    )
    above = np.clip(above, 1, len(points) - 1)
    low, high = np.take_along_axis(cdf, above - 1, 1), np.take_along_axis(cdf, above, 1)
    share = np.clip((probabilities - low) / np.maximum(high - low, 1e-300), 0, 1)
    return points[above - 1] + share * (points[above] - points[above - 1])


def squared_sums(outer: Ints, inner: Ints, values: Floats, n_outer: int) -> Floats:
    """For each outer code: the values are summed within each inner code, and those sums' squares summed."""
    width = inner.max(initial=0) + 1
    pairs, pair = np.unique(outer * width + inner, return_inverse=True)
    return np.bincount(pairs // width, np.bincount(pair, values) ** 2, n_outer).astype(float)
