"""The earlier experiments predict how the later ones' estimates spread, and what their wins add up to."""

import numpy as np
from scipy.special import exprel, gammaincinv

from tarelift.arrays import Floats, Ints, normal_pdf, quick_normal_cdf
from tarelift.bias.scale import as_modelled, as_reported
from tarelift.decisions.backtests.quick_fit import HeldOut
from tarelift.decisions.backtests.verdicts import Backtest, end_chances
from tarelift.effects.cell_mixture import CellMixture
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.pooling import Record, independence_of

# About the latest third are predicted. More of them than the most would add only cost.
_LATER_SHARE, _FEWEST_EARLIER, _MOST_LATER = 1 / 3, 12, 1000
_RAW_COMPONENTS = 32
# Wins so large that the chance of any is this share of a tail would swamp its moments, and are left out.
_NEGLECTED = 0.2


def check_later(record: Record, day: Floats, method: str, level: float) -> Backtest | None:
    """`day` is NaN where an experiment has no date. None if the dates don't divide enough experiments."""
    if np.count_nonzero(~np.isnan(day)) < 2 or len(day) <= _FEWEST_EARLIER:
        return None
    experiment = np.unique(record.experiment, return_inverse=True)[1]
    last_day = np.full(len(day), np.nan)
    np.fmax.at(last_day, experiment, day)
    day = last_day[experiment]
    days, counts = np.unique(day[~np.isnan(day)], return_counts=True)
    if len(days) < 2:
        return None
    split = days[np.abs(np.cumsum(counts)[:-1] - (1 - _LATER_SHARE) * counts.sum()).argmin()]
    if np.sum(is_earlier := day <= split) < _FEWEST_EARLIER:
        return None
    fit, rows = HeldOut.of(record, ~is_earlier), np.flatnonzero(day > split)
    distribution = fit.fit(fit.corpus.take(is_earlier), method, with_trends=True)
    rows, curvature = rows[:: 1 + (len(rows) - 1) // _MOST_LATER], fit.curvature
    later, sign = fit.corpus.take(rows), record.sign
    past = as_modelled(record.estimate, record.std_error, 0 if record.is_log else curvature)[0][is_earlier]
    effects = CellMixture.before(distribution, later)
    effects = CellMixture(*(x[:, distribution.cells.is_near] for x in vars(effects).values()))
    ours, raw = (
        _Wins(given, record, fit, rows, ceiling=np.max(curvature * past, initial=0) + 1)
        for given in (effects, _at_face_value(past))
    )
    is_win = sign * later.estimate > record.critical * fit.test_sd[rows]
    wins, ends = as_reported(later.estimate[is_win], curvature), ours.ends(distribution, level)
    # One win beyond any seen before is what fat tails are like, and fails nothing.
    ends[-1] += np.abs(wins).max(initial=0)
    return Backtest(
        len(rows),
        int(is_win.sum()),
        sign * raw.total(),
        sign * ours.total(),
        np.sort(sign * ends),
        float(wins.sum()),
        raw.coverage(level),
        ours.coverage(level),
        len(np.unique(record.experiment[rows])),
    )


def _at_face_value(estimates: Floats) -> CellMixture:
    """Estimates taken for the effects themselves."""
    part = np.arange(len(estimates)) * min(len(estimates), _RAW_COMPONENTS) // len(estimates)
    count, values = np.bincount(part), np.sort(estimates)
    mean = np.bincount(part, values) / count
    variance = np.bincount(part, (values - mean[part]) ** 2) / count
    return CellMixture(count[None] / len(values), mean[None], variance[None])


class _Wins:
    """What each component adds to each experiment's chance of a win, and to the moments of its estimate if
    it wins. Arrays are experiments x components of the noise x those of the effects, with gains positive."""

    def __init__(
        self, effects: CellMixture, record: Record, fit: HeldOut, rows: Ints, ceiling: float
    ) -> None:
        self._sign, self._later = record.sign, (later := fit.corpus.take(rows))
        self._effects, self._independence = effects, independence_of(record.experiment[rows])
        self._weight = weight = effects.weight[:, None] * later.chance[..., None]
        self._mean = mean = record.sign * effects.mean[:, None]
        self._sd = sd = np.sqrt(
            effects.variance[:, None] + (later.noise[:, None] ** 2 * later.stretch)[..., None]
        )
        bar = record.critical * fit.test_sd[rows, None, None]
        z = np.clip((mean - bar) / sd, -8, 8)
        # Below the bar by this much a component never wins, however far away it lies.
        chance, edge = (weight * (z > -5) * x for x in (quick_normal_cdf(z), normal_pdf(z)))
        edge *= z < 8
        first, second = mean * chance + sd * edge, (mean**2 + sd**2) * chance + sd * edge * (mean + bar)
        size, as_lift = second / (first + 1e-300), 1.0
        if curvature := fit.curvature:
            as_lift = exprel(np.minimum(record.sign * curvature * size, ceiling))
        self._chance, self._first, self._second = chance, first * as_lift, second * as_lift**2
        self._slope = (chance + edge * bar / sd) * as_lift
        self._size = second.sum(axis=0) / (first.sum(axis=0) + 1e-300)

    def total(self) -> float:
        return float(np.sum(self._first * self._kept(0.05)))

    def coverage(self, level: float) -> float:
        z = (self._sign * self._later.estimate[:, None, None] - self._mean) / self._sd
        below = np.sum(self._weight * quick_normal_cdf(z), axis=(1, 2))
        return float(np.mean(np.abs(below - 0.5) <= level / 2))

    def ends(self, distribution: EffectDistribution, level: float) -> Floats:
        """The total is zero if nothing wins, and otherwise taken as gamma, with its mean and variance."""
        chances, ends = end_chances(level), np.empty(4)
        for pair in ([0, 3], [1, 2]):
            kept = self._kept(chances[pair[0]])
            chance, first, second = (np.tensordot(x, kept) for x in (self._chance, self._first, self._second))
            # Arms that win or lose together are less alike than their errors are.
            variance = np.sum(second - first**2) / np.sqrt(self._independence) + self._doubt(
                distribution, kept
            )
            some = 1 - np.prod(1 - np.minimum(chance, 1)) + 1e-12
            mean = first.sum() / some + 1e-150
            scale = max((variance + first.sum() ** 2) / some / mean - mean, 1e-6 * mean)
            ends[pair] = scale * gammaincinv(mean / scale, np.maximum(1 - (1 - chances[pair]) / some, 0))
        return np.sort(ends)

    def _kept(self, tail: float) -> Floats:
        """The share of each component that counts."""
        order, count = np.argsort(-self._size, axis=None), self._chance.sum(axis=0).ravel()
        kept = np.empty(len(order))
        kept[order] = np.clip((np.cumsum(count[order]) - _NEGLECTED * tail) / (count[order] + 1e-30), 0, 1)
        return kept.reshape(self._size.shape)

    def _doubt(self, distribution: EffectDistribution, kept: Floats) -> float:
        """The variance of the expected total, from the doubts about the distribution and its trends."""
        later = self._later
        by_cell = np.sum(self._first * kept, axis=(0, 1)) / self._effects.weight[0]
        slope, trends = np.sum(self._slope * kept, axis=1), distribution.trends
        ratio = trends.place(later.planned, later.covariates).ratio
        by_trend = (
            np.vecdot(slope, self._effects.mean - trends.pivot),
            slope.sum(axis=1) * ratio * trends.unit,
        )
        designs = zip(trends.trends, trends.designs(later.planned, later.covariates), strict=True)
        moves = (
            by_trend[trend.is_offset] @ trend.deviations(basis)[rows] for trend, (basis, rows) in designs
        )
        by_draw = distribution.draws[:, distribution.cells.is_near] @ by_cell
        return float(by_draw.var() + sum(move @ move for move in moves))
