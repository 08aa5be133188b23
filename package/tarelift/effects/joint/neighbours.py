"""Choose the few metrics that each metric draws on, from z-scores alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tarelift import tuning
from tarelift.arrays import Bools, Floats, Ints

_METRICS_AT_ONCE, _CELLS_AT_ONCE = 256, 1 << 21
_MOST_RANKED, _MOST_TWINS = 64, 4


class Scores(NamedTuple):
    """Long form, sorted by `reading`, which numbers the variants or placebos from 0."""

    metric: Ints
    reading: Ints
    z: Floats


class Neighbours(NamedTuple):
    """`twins` has the first few that are the same measurement, with 1, or -1 if they run the other way."""

    others: list[int]
    twins: dict[int, int]


class _Ranked(NamedTuple):
    """A metric's partners, best first. Twins share their `measurement`, which is the first of them."""

    others: Ints
    is_telling: Bools
    chooser: list[int]
    twins: dict[int, int]
    measurement: int


def choose_neighbours(
    experiments: Scores, placebos: Scores, stated: dict[int, dict[int, float]], choosers: Floats
) -> dict[int, Neighbours]:
    """For each metric that shares enough variants with another. `stated` holds known noise correlations, and
    `choosers` says by metric how much it seems to choose the launches."""
    ranked, chosen = dict(_rank(experiments, placebos, stated, choosers)), {}
    for metric, (others, is_telling, chooser, twins, measurement) in ranked.items():
        distinct = {measurement: (metric, False)}
        for other, tells in zip(
            [*chooser, *others.tolist()], [True] * len(chooser) + is_telling.tolist(), strict=True
        ):
            distinct.setdefault(ranked[other].measurement, (other, tells))
        found = list(distinct.values())[1:]
        if len(distinct) > tuning.WHOLE_FAMILY:
            found = [pair for pair in found if pair[1]][: tuning.MOST_NEIGHBOURS + len(chooser)]
        chosen[metric] = Neighbours(sorted(other for other, _ in found), twins)
    return chosen


def _rank(
    experiments: Scores, placebos: Scores, stated: dict[int, dict[int, float]], choosers: Floats
) -> Iterator[tuple[int, _Ranked]]:
    n_metrics = len(choosers)
    sizes, n_placebos = (np.bincount(x.metric, minlength=n_metrics) for x in (experiments, placebos))
    eligible = np.flatnonzero(sizes >= tuning.FEWEST_SHARED)
    for start in range(0, len(eligible), _METRICS_AT_ONCE):
        some = eligible[start : start + _METRICS_AT_ONCE]
        overlaps = _overlaps(experiments, some, n_metrics), _overlaps(placebos, some, n_metrics)
        for metric, (others, sums), placebo_sums in zip(some.tolist(), *overlaps, strict=True):
            is_partner = (sums[0] >= tuning.FEWEST_SHARED) & (others != metric)
            if not is_partner.any():
                continue
            others, sums = others[is_partner], sums[:, is_partner]
            n, _, _, own_squares, squares, products = sums
            gap = own_squares + squares - 2 * np.abs(products)
            is_twin = gap < tuning.TWIN_GAP * np.minimum(n, (own_squares + squares) / 2)
            twins = {int(others[i]): int(np.sign(products[i])) for i in np.flatnonzero(is_twin)[:_MOST_TWINS]}
            telling = _telling(others, sums, placebo_sums, stated.get(metric, {})) * np.sqrt(
                n / sizes[metric]
            )
            # In coarse steps, with ties going by name in the end, so that a small change seldom swaps one.
            steps = np.ceil(telling / tuning.TELLING_STEP)
            order = np.lexsort((n_placebos[others] == 0, -np.ceil(4 * n / sizes[metric]), -steps))
            order, chooser = order[~is_twin[order]][:_MOST_RANKED], int(others[choosers[others].argmax()])
            choosing = [chooser] * bool(choosers[chooser] > 1.5 * choosers[metric])
            yield metric, _Ranked(others[order], steps[order] > 0, choosing, twins, min([metric, *twins]))


def _telling(others: Ints, sums: Floats, placebos: tuple[Ints, Floats], stated: dict[int, float]) -> Floats:
    """How far results, or errors, correlate beyond what chance gives the best of so many."""
    bar = np.sqrt(2 * np.log(20 * len(others)))

    def beyond_chance(sums: Floats) -> Floats:
        n, own, other, own_squares, squares, products = sums
        n = np.maximum(n, 1)
        spreads = np.sqrt(np.maximum((own_squares - own**2 / n) * (squares - other**2 / n), 1e-12))
        return np.abs(products - own * other / n) / spreads - bar / np.sqrt(n + bar**2)

    telling = beyond_chance(sums)
    _, here, there = np.intersect1d(others, placebos[0], assume_unique=True, return_indices=True)
    telling[here] = np.maximum(telling[here], beyond_chance(placebos[1][:, there]))
    for other, correlation in stated.items():
        np.maximum(telling, abs(correlation), out=telling, where=others == other)
    return telling


def _overlaps(scores: Scores, some: Ints, n_metrics: int) -> Iterator[tuple[Ints, Floats]]:
    """For each of some metrics: others, and over the readings shared with each, their number and the sums of
    own scores, the other's, both squares and the products."""
    is_read = np.zeros(scores.reading.max(initial=0) + 1, dtype=bool)
    is_read[scores.reading[np.isin(scores.metric, some)]] = True
    is_read &= np.bincount(scores.reading, minlength=1) > 1
    is_kept = is_read[scores.reading]
    metric, reading = scores.metric[is_kept], (np.cumsum(is_read) - 1)[scores.reading[is_kept]]
    # One huge score must not decide a correlation.
    z = 4 * np.arcsinh(scores.z[is_kept] / 4)
    others = np.union1d(np.flatnonzero(np.bincount(metric, minlength=n_metrics)), some)
    column, own = np.searchsorted(others, metric), np.searchsorted(others, some)
    sums, width = np.zeros((6, len(some), len(others))), max(_CELLS_AT_ONCE // len(others), 1)
    for start in range(0, is_read.sum(), width):
        part = slice(*np.searchsorted(reading, [start, start + width]))
        cells = np.zeros((2, len(others), reading[part][-1] + 1 - start))
        cells[0, column[part], reading[part] - start], cells[1, column[part], reading[part] - start] = (
            1,
            z[part],
        )
        powers = [*cells, cells[1] ** 2]
        for index, (left, right) in enumerate([(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)]):
            sums[index] += powers[left][own] @ powers[right].T
    return ((others, sums[:, index]) for index in range(len(some)))
