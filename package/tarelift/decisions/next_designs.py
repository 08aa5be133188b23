"""Designs that stand for a metric's next experiment: like its own, at the latest date, and run to plan."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Floats, Ints, median
from tarelift.effects.pooling import Pooled
from tarelift.effects.trends import Placed

_N_DESIGNS, _N_KINDS = 48, 8


@dataclass(frozen=True)
class Designs:
    """By design: where its effects lie, and its error as in a `Corpus`. Its test assumes `test_sd`."""

    placed: Placed
    noise: Floats
    test_sd: Floats
    stretch: Floats
    chance: Floats


def usual_designs(pooled: Pooled) -> Designs:
    """Equally likely, from the most precise to the least."""
    corpus, (rows, to_end) = pooled.first_runs, _typical_rows(pooled)
    noise, test_sd = (x[rows] * to_end[rows] for x in (corpus.noise, pooled.test_sd))
    placed = _place(pooled, rows, corpus.planned[rows])
    return Designs(placed, noise, test_sd, corpus.stretch[rows], corpus.chance[rows])


def scaled_designs(pooled: Pooled, multiples: Floats) -> tuple[Floats, Designs]:
    """The standard error at each multiple of the median experiment's traffic, and as many designs for each.

    More traffic changes neither the ideas that are tested nor the spread of bias.
    """
    corpus, (rows, to_end) = pooled.first_runs, _typical_rows(pooled)
    usual = _weighted_median(pooled.std_error * to_end, pooled.stands_for)
    ratio, offset = _place(pooled, rows, np.full(len(rows), usual))
    n_kinds = min(len(rows), _N_KINDS) if np.ptp(ratio) + np.ptp(offset) else 1
    kinds = np.array_split(np.lexsort((offset, ratio)), n_kinds)
    placed = Placed(*(np.tile([x[kind].mean() for kind in kinds], len(multiples)) for x in (ratio, offset)))

    def at_each_size(error: Floats) -> Floats:
        sampling = np.minimum(pooled.inflation * pooled.std_error**2, error**2)
        factor, lasting = median(sampling / pooled.std_error**2), median(error**2 - sampling)
        return np.sqrt(lasting + factor * usual**2 / multiples).repeat(len(kinds))

    law = (np.tile(x[rows].mean(axis=0), (len(placed.ratio), 1)) for x in (corpus.stretch, corpus.chance))
    designs = Designs(placed, at_each_size(corpus.noise), at_each_size(pooled.test_sd), *law)
    return usual / np.sqrt(multiples), designs


def _typical_rows(pooled: Pooled) -> tuple[Ints, Floats]:
    """Experiments at even quantiles of the noise, and the factor on each one's error had it run to plan."""
    to_end, n = (
        np.minimum(pooled.first_runs.planned / pooled.std_error, 1),
        min(len(pooled.std_error), _N_DESIGNS),
    )
    order = np.argsort(pooled.first_runs.noise * to_end, kind="stable")
    run = np.cumsum(pooled.stands_for[order])
    return order[np.searchsorted(run, (np.arange(n) + 0.4999) / n * run[-1])], to_end


def _place(pooled: Pooled, rows: Ints, planned: Floats) -> Placed:
    covariates = [
        replace(x, values=np.full(len(rows), np.fmax.reduce(x.values)) if x.is_date else x.values[rows])
        for x in pooled.first_runs.covariates
    ]
    return pooled.distribution.trends.place(planned, covariates)


def _weighted_median(values: Floats, weight: Floats) -> float:
    order = np.argsort(values)
    return float(np.interp(weight.sum() / 2, np.cumsum(weight[order]) - weight[order] / 2, values[order]))
