"""Array types and the few array idioms that the numerical modules share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Floats = NDArray[np.floating]
Ints = NDArray[np.signedinteger]
Bools = NDArray[np.bool_]

# Elements in one working array. At this size temporaries stay in cache.
_BLOCK = 1 << 16
_TABLE_END, _TABLE_DENSITY = 8, 600
_CDF = ndtr(np.linspace(-_TABLE_END, _TABLE_END, 2 * _TABLE_END * _TABLE_DENSITY + 1))
_TABLE = np.column_stack([_CDF, np.diff(_CDF, append=1)])

# glibc returns freed memory to the system unless it has seen a larger block freed, and faulting it in again
# took a third of a large fit's time. This block is never touched, and is freed at once.
np.empty(16 << 20, dtype=np.uint8)


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that cover `rows`, each small enough that rows x width fits in cache."""
    step = max(1, _BLOCK // max(width, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def steps(values: Floats) -> Floats:
    """`np.diff` along the last axis, without its overhead, which matters on small arrays."""
    return values[..., 1:] - values[..., :-1]


def ramp(values: Floats | float, start: Floats | float, end: Floats | float) -> Any:
    """0 at `start`, rising in a line to 1 at `end`: a threshold without a jump."""
    return np.minimum(np.maximum((values - start) / (end - start), 0.0), 1.0)


def softmax(log_mass: Floats) -> Floats:
    """Along the last axis. On small arrays SciPy's spends most of its time on its arguments."""
    mass = np.exp(log_mass - log_mass.max(axis=-1, keepdims=True))
    mass /= mass.sum(axis=-1, keepdims=True)
    return mass


def median(values: Floats) -> float:
    """Of at least one value, and no NaN. NumPy's takes five times as long on a few."""
    # Partitioning at two places at once is several times slower.
    parted = np.partition(values, len(values) // 2)
    return float(parted[: (len(values) + 1) // 2].max() + parted[len(values) // 2]) / 2


def rough_order(values: Floats) -> Ints:
    """`np.argsort` of finite values, in a quarter of the time, since each one's place rides in its last bits.
    Among a million values, those that agree to ten digits tie."""
    low_bits = (1 << len(values).bit_length()) - 1
    keys = (values.view(np.int64) & ~low_bits) | np.arange(len(values))
    return np.sort(keys.view(np.float64)).view(np.int64) & low_bits


def quantiles(values: Floats, probabilities: Floats | float) -> Any:
    """NumPy's default ones, likewise."""
    places = np.arange(float(values.size))
    return np.interp(probabilities * places[-1], places, np.sort(values, axis=None))


def average(values: Floats, weight: Floats) -> float:
    """`np.average`, likewise."""
    return float(values @ weight / weight.sum())


def normal_pdf(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z) * (2 * np.pi) ** -0.5


def quick_normal_cdf(z: Floats) -> Floats:
    """Within 1e-7, at a third of SciPy's cost. Not for far tails, where that error is all of the value."""
    share = z.clip(-_TABLE_END, _TABLE_END)
    # In place, because a new array costs more than the arithmetic that fills it.
    share *= _TABLE_DENSITY
    share += _TABLE_END * _TABLE_DENSITY
    knot = np.floor(share)
    share -= knot
    line = _TABLE.take(knot.astype(np.int64), axis=0)
    share *= line[..., 1]
    share += line[..., 0]
    return share


def log_sum(log_mass: Floats) -> Floats:
    """Along the last axis. SciPy's `logsumexp` takes five times as long."""
    peak = log_mass.max(axis=-1)
    return peak + np.log(np.exp(log_mass - peak[..., None]).sum(axis=-1))


def invert_cdf(points: Floats, cdf: Floats, probabilities: Floats) -> Floats:
    """Quantiles (rows x probabilities) of piecewise-linear CDFs (rows x points) on shared points."""
    return np.array([np.interp(probabilities, row, points) for row in cdf])


def quantile_by_row(points: Floats, cdf: Floats, probability: float) -> Floats:
    """One quantile of each of many such CDFs."""
    row, above = np.arange(len(cdf)), (cdf >= probability).argmax(axis=1)
    above = np.where(cdf[:, -1] < probability, len(points) - 1, np.maximum(above, 1))
    low, high = cdf[row, above - 1], cdf[row, above]
    share = ((probability - low) / np.maximum(high - low, 1e-300)).clip(0.0, 1.0)
    return points[above - 1] + share * (points[above] - points[above - 1])


def squared_sums(outer: Ints, inner: Ints, values: Floats, n_outer: int) -> Floats:
    """For each outer code: the values are summed within each inner code, and those sums' squares summed."""
    width = inner.max(initial=0) + 1
    pairs, pair = np.unique(outer * width + inner, return_inverse=True)
    return np.bincount(pairs // width, np.bincount(pair, values) ** 2, n_outer).astype(float)
