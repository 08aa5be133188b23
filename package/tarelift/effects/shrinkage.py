"""Each experiment's posterior under the effect distribution, with the doubt about that distribution.

Empirical Bayes: p(x | y) is proportional to N(y; x, noise²) g(x), averaged over the draws of g.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Bools, Floats, blocks, normal_pdf, quick_normal_cdf, steps
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.grid import EffectGrid, interval_chances

_THIN = 4


@dataclass(frozen=True)
class Observed:
    """Bias-adjusted estimates.

    `critical` is the size at which an estimate is significant, and `shift_variance` the posterior
    variance that comes from bias errors shared with other experiments.
    """

    estimate: Floats
    noise: Floats
    std_error: Floats
    critical: Floats
    shift_variance: Floats


@dataclass(frozen=True)
class Shrunk:
    """`own_variance` leaves out shared errors. `draw_shift` is how far each draw of the distribution moves
    the mean, for the rows that were asked for."""

    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    prob_improves: Floats
    expected_loss: Floats
    power: Floats
    replication_prob: Floats
    own_variance: Floats
    draw_shift: Floats


def shrink(
    distribution: EffectDistribution, readings: Observed, sign: float, level: float, is_totalled: Bools | None
) -> Shrunk:
    """`is_totalled` marks rows of the fitted corpus. It is None for experiments that the fit never saw."""
    cells = distribution.cells
    draws = distribution.draws[_THIN // 2 :: _THIN] + cells.tail_mass
    if is_totalled is None:
        draws = distribution.draws.mean(axis=0, keepdims=True) + cells.tail_mass
    unit = distribution.unit * distribution.ratio(readings.std_error)
    y, noise = readings.estimate / unit, readings.noise / unit
    columns, shifts = np.empty((9, len(y))), [np.empty((0, len(draws)))]
    for part in blocks(len(y), 4 * len(cells.widths)):
        posterior = _CellPosterior(cells, draws, y[part], noise[part])
        mean, variance = posterior.moments()
        # Had the noise been rated higher, the estimate would have been shrunk further in proportion.
        rating = (y[part] - mean) * distribution.noise_variance_sd / readings.noise[part] ** 2
        shared = readings.shift_variance[part] / unit[part] ** 2 + rating**2
        spare = ndtri((1 + level) / 2) ** 2 * shared
        lower, upper = posterior.quantile((1 - level) / 2), posterior.quantile((1 + level) / 2)
        middle = np.clip(mean, lower, upper)
        improves, loss = posterior.improvement(sign, np.sqrt(shared))
        up, down = posterior.significance(readings.critical[part] / unit[part])
        columns[:, part] = (
            mean,
            np.sqrt(variance + shared),
            middle - np.sqrt((middle - lower) ** 2 + spare),
            middle + np.sqrt((upper - middle) ** 2 + spare),
            loss,
            variance * unit[part],
            improves,
            np.minimum(up + down, 1),
            np.where(y[part] >= 0, up, down),
        )
        if is_totalled is not None:
            marked = is_totalled[part]
            shifts.append((posterior.draw_means(marked) - mean[marked, None]) * unit[part][marked, None])
    mean, sd, lower, upper, loss, variance = columns[:6] * unit
    improves, power, replication = np.clip(columns[6:], 0, 1)
    return Shrunk(
        mean, sd, lower, upper, improves, loss, power, replication, variance, np.concatenate(shifts)
    )


class _CellPosterior:
    """Experiments x cells. Within a cell the posterior is a truncated normal, so nothing is iterated."""

    def __init__(self, cells: EffectGrid, draws: Floats, y: Floats, noise: Floats) -> None:
        self._cells, self._draws, self._y, self._noise = cells, draws, y, noise
        edges, widths = cells.edges - cells.zero, cells.widths
        self._z = z = np.clip((edges - y[:, None]) / noise[:, None], -12, 12)
        self._chance = chance = interval_chances(z)
        self._likelihood = chance / widths
        self._evidence = self._likelihood @ draws.T
        # The draws have already seen this estimate. Dividing it out keeps it from counting twice.
        self._mass = (1 / self._evidence) @ draws * self._likelihood / len(draws)
        density, inverse = normal_pdf(z), 1 / np.maximum(chance, 1e-100)
        shift = -steps(density) * inverse
        self._mean = np.clip(y[:, None] + noise[:, None] * shift, edges[:-1], edges[1:])
        variance = (1 - steps(z * density) * inverse - shift**2) * noise[:, None] ** 2
        self._variance = np.clip(variance, 0, widths**2 / 12)
        self._cdf = np.cumsum(self._mass, axis=1)

    def moments(self) -> tuple[Floats, Floats]:
        mean = np.vecdot(self._mass, self._mean)
        return mean, np.vecdot(self._mass, self._variance + (self._mean - mean[:, None]) ** 2)

    def draw_means(self, rows: Bools) -> Floats:
        return (self._likelihood[rows] * self._mean[rows]) @ self._draws.T / self._evidence[rows]

    def quantile(self, probability: float) -> Floats:
        cell = (self._cdf >= probability).argmax(axis=1)
        at = np.arange(len(cell)), cell
        above = (self._cdf[at] - probability) / self._mass[at] * self._chance[at]
        top = self._z[at[0], cell + 1]
        side = np.where(top > 0, -1, 1)
        z = side * ndtri(np.clip(ndtr(side * top) - side * above, 1e-300, 1 - 1e-16))
        edges = self._cells.edges - self._cells.zero
        return np.clip(self._y + self._noise * z, edges[cell], edges[cell + 1])

    def improvement(self, sign: float, shift_sd: Floats) -> tuple[Floats, Floats]:
        """The chance of a strict improvement, and the mean harm. The spike at zero is neither."""
        mass, gain = self._mass.copy(), sign * self._mean
        mass[:, self._cells.zero_cell] = 0
        if not shift_sd.any():
            return np.vecdot(mass, gain > 0), np.vecdot(mass, np.maximum(-gain, 0))
        blur = np.maximum(shift_sd, 1e-12)[:, None]
        z = np.clip(gain / blur, -12, 12)
        improves = quick_normal_cdf(z)
        harm = np.maximum(blur * normal_pdf(z) - gain * (1 - improves), 0)
        return np.vecdot(mass, improves), np.vecdot(mass, harm)

    def significance(self, critical: Floats) -> tuple[Floats, Floats]:
        """The chances that a repeat of the experiment is significantly positive, and negative."""
        inverse = 1 / np.sqrt(self._noise[:, None] ** 2 + self._variance)
        up, down = (quick_normal_cdf((side * self._mean - critical[:, None]) * inverse) for side in (1, -1))
        return np.vecdot(self._mass, up), np.vecdot(self._mass, down)
