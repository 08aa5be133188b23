"""Each experiment's posterior under the effect distribution, with the doubt about that distribution.

Empirical Bayes: p(x | y) is proportional to N(y; x, noise²) g(x), averaged over the draws of g.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Bools, Floats, blocks, normal_pdf, quick_normal_cdf, steps
from tarelift.effects.corpus import Corpus
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.grid import EffectGrid, interval_chances, moved_from_zero

# A large corpus pins its distribution down, so one draw in this many will do.
_THIN, _SMALL_CORPUS = 4, 150


@dataclass(frozen=True)
class Shrunk:
    """`own_variance` leaves out shared errors. `draw_shift` is how far each draw of the distribution moves
    the mean, for the rows that were asked for. `noise_shift` is how far the doubt about the noise does, and
    `sensitivity` how far a unit of log ratio does, and then one of offset."""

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
    noise_shift: Floats
    sensitivity: Floats


def shrink(
    distribution: EffectDistribution,
    corpus: Corpus,
    critical: Floats,
    shift_variance: Floats,
    sign: float,
    level: float,
    is_totalled: Bools | None,
) -> Shrunk:
    """`critical` is the size at which an estimate is significant, and `shift_variance` the posterior variance
    from bias that others share. `is_totalled` marks rows of the fitted corpus, and is None for new ones."""
    is_small = distribution.n_experiments < _SMALL_CORPUS
    cells, trends, thinned = (
        distribution.cells,
        distribution.trends,
        slice(None) if is_small else slice(_THIN // 2, None, _THIN),
    )
    draws = (
        distribution.draws.mean(axis=0, keepdims=True) if is_totalled is None else distribution.draws[thinned]
    )
    ratio, offset = trends.place(corpus.planned, corpus.covariates)
    unit, offset = distribution.unit * ratio, offset / distribution.unit
    scaled, doubts = corpus.standardised(unit, 0), trends.variances(corpus.planned, corpus.covariates)
    columns, shifts = np.empty((12, len(unit))), [np.empty((0, len(draws)))]
    for part in blocks(len(unit), 4 * len(cells.widths)):
        some = scaled.take(part)
        posterior = _CellPosterior(cells, draws + cells.tail_mass, some, offset[part])
        mean, variance, by_ratio, by_offset, by_noise = posterior.moments()
        sensitivity = (
            by_ratio - by_offset * trends.pivot / unit[part],
            by_offset * trends.unit / distribution.unit,
        )
        # Had the noise been rated higher, the estimate would have been shrunk further in proportion.
        noise_shift = by_noise * distribution.noise_variance_sd / unit[part] ** 2
        shared = shift_variance[part] / unit[part] ** 2 + noise_shift**2
        doubt = shared + np.sum(doubts[:, part] * np.square(sensitivity), axis=0)
        spare = ndtri((1 + level) / 2) ** 2 * doubt
        lower, upper = posterior.quantile((1 - level) / 2), posterior.quantile((1 + level) / 2)
        middle = np.clip(mean, lower, upper)
        improves, loss = posterior.improvement(sign, np.sqrt(shared))
        up, down = posterior.significance(critical[part] / unit[part])
        columns[:, part] = (
            mean,
            np.sqrt(variance + doubt),
            middle - np.sqrt((middle - lower) ** 2 + spare),
            middle + np.sqrt((upper - middle) ** 2 + spare),
            loss,
            variance * unit[part],
            noise_shift,
            *sensitivity,
            improves,
            np.minimum(up + down, 1),
            np.where(some.estimate >= 0, up, down),
        )
        if is_totalled is not None:
            marked = is_totalled[part]
            moved = posterior.draw_means(marked, distribution.scenario[thinned]) - mean[marked, None]
            shifts.append(moved * unit[part][marked, None])
    mean, sd, lower, upper, loss, variance, noise_shift = columns[:7] * unit
    improves, power, replication = np.clip(columns[9:], 0, 1)
    shared_parts = np.concatenate(shifts), noise_shift, columns[7:9] * unit
    return Shrunk(mean, sd, lower, upper, improves, loss, power, replication, variance, *shared_parts)


class _CellPosterior:
    """Experiments x cells, with effects in the distribution's unit. Within a cell, each component of the
    noise leaves a truncated normal, so nothing is iterated. Arrays by component have that axis first."""

    def __init__(self, cells: EffectGrid, draws: Floats, corpus: Corpus, offset: Floats) -> None:
        self._cells, self._draws, self._corpus, self._offset = cells, draws, corpus, offset
        self._edges = edges = cells.edges - cells.zero + offset[:, None]
        y, widths = corpus.estimate[:, None], cells.widths
        self._noise = noise = (corpus.noise * np.sqrt(corpus.stretch.T))[..., None]
        self._z = z = np.clip((edges - y) / noise, -12, 12)
        self._chance = chance = interval_chances(z)
        density, inverse = normal_pdf(z), 1 / np.maximum(chance, 1e-100)
        shift = -steps(density) * inverse
        self._means = means = np.clip(y + noise * shift, edges[:, :-1], edges[:, 1:])
        variances = np.clip((1 - steps(z * density) * inverse - shift**2) * noise**2, 0, widths**2 / 12)
        self._likelihood, self._mean, self._variance = chance[0] / widths, means[0], variances[0]
        self._share = np.ones((1, 1, 1))
        if len(chance) > 1:
            each = corpus.chance.T[..., None] * chance / widths
            self._likelihood = each.sum(axis=0)
            self._share = (each + 1e-300) / (self._likelihood + len(each) * 1e-300)
            self._mean = np.sum(self._share * means, axis=0)
            self._variance = np.sum(self._share * (variances + (means - self._mean) ** 2), axis=0)
        self._evidence = self._likelihood @ draws.T
        # The draws have already seen this estimate. Dividing it out keeps it from counting twice.
        self._mass = (1 / self._evidence) @ draws * self._likelihood / len(draws)
        self._cdf = np.cumsum(self._mass, axis=1)

    def moments(self) -> tuple[Floats, ...]:
        """The mean and variance, then the mean's slopes in the log of the prior's scale, in its location,
        and, nearly, in minus the noise's variance."""
        mean = np.vecdot(self._mass, self._mean)
        gap = self._mean - mean[:, None]
        squared = self._variance + gap * gap
        variance, skew = np.vecdot(self._mass, squared), np.vecdot(self._mass * gap, squared)
        # Each is the prior's own move, less the covariance with the slope of the log likelihood.
        precision = self._noise[0, :, 0] ** -2
        if len(self._share) > 1:
            precision = np.sum(np.vecdot(self._share, self._mass) / self._noise[..., 0] ** 2, axis=0)
            precision = np.minimum(precision, 1 / variance)
        by_ratio = mean + precision * (variance * (self._corpus.estimate - 2 * mean) - skew)
        return mean, variance, by_ratio, 1 - precision * variance, precision * (self._corpus.estimate - mean)

    def draw_means(self, rows: Bools, scenario: Floats) -> Floats:
        means = (self._likelihood[rows] * self._mean[rows]) @ self._draws.T / self._evidence[rows]
        if len(self._share) == 1:
            return means
        # A draw that takes wild errors to be commoner also takes these estimates to be wild more often.
        mass = self._mass[rows] * self._share[:, rows]
        gap = self._means[:, rows] - np.vecdot(self._mass[rows], self._mean[rows])[:, None]
        return means + np.outer(self._corpus.chance_doubt @ np.vecdot(mass, gap), scenario)

    def quantile(self, probability: float) -> Floats:
        """Within its cell, by the component of the noise that is likeliest there."""
        cell = (self._cdf >= probability).argmax(axis=1)
        row = np.arange(len(cell))
        part = self._share[:, row, cell].argmax(axis=0) if len(self._share) > 1 else 0
        above = (self._cdf[row, cell] - probability) / self._mass[row, cell] * self._chance[part, row, cell]
        top = self._z[part, row, cell + 1]
        side = np.where(top > 0, -1, 1)
        z = side * ndtri(np.clip(ndtr(side * top) - side * above, 1e-300, 1 - 1e-16))
        point = self._corpus.estimate + self._noise[part, row, 0] * z
        return np.clip(point, self._edges[row, cell], self._edges[row, cell + 1])

    def improvement(self, sign: float, shift_sd: Floats) -> tuple[Floats, Floats]:
        """The chance of a strict improvement, and the mean harm. The spike at zero is neither."""
        mass, gain = self._mass.copy(), sign * self._mean
        mass[:, self._cells.zero_cell] *= moved_from_zero(self._offset)
        if not shift_sd.any() and not self._offset.any():
            return np.vecdot(mass, gain > 0), np.vecdot(mass, np.maximum(-gain, 0))
        # An offset leaves zero inside a cell, of which only a part improves.
        blur = np.sqrt(shift_sd[:, None] ** 2 + (self._offset[:, None] != 0) * self._variance + 1e-24)
        z = np.clip(gain / blur, -12, 12)
        improves = quick_normal_cdf(z)
        harm = np.maximum(blur * normal_pdf(z) - gain * (1 - improves), 0)
        return np.vecdot(mass, improves), np.vecdot(mass, harm)

    def significance(self, critical: Floats) -> tuple[Floats, Floats]:
        """The chances that a repeat of the experiment is significantly positive, and negative."""
        inverse = 1 / np.sqrt(self._corpus.noise[:, None] ** 2 + self._variance)
        up, down = (quick_normal_cdf((side * self._mean - critical[:, None]) * inverse) for side in (1, -1))
        return np.vecdot(self._mass, up), np.vecdot(self._mass, down)
