"""The true effects of each team, quarter or other level of a covariate."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tarelift.arrays import Ints
from tarelift.bias.scale import reported_moments
from tarelift.effects.covariates import Covariate
from tarelift.effects.grid import cumulate, moved_from_zero
from tarelift.effects.pooling import Pooled
from tarelift.effects.trends import Placed

# A number with more values than this is shown by quartile.
_FEW_VALUES = 8


def describe_groups(pooled: Pooled) -> Iterator[tuple[str, str, int, float, float, float]]:
    """Each covariate's levels, with their number of experiments, mean, sd and share improving."""
    covariates = [x for x in pooled.corpus.covariates if not x.is_blank]
    if not covariates:
        return
    distribution, placed, sign = pooled.distribution, pooled.placed, pooled.record.sign
    cells, offset = distribution.cells, placed.offset / distribution.unit
    mass = np.diff(np.median(cumulate(distribution.draws), axis=0))
    mass[cells.zero_cell], spike = 0, mass[cells.zero_cell]
    below = np.interp(cells.zero - offset, cells.edges, cumulate(mass))
    improves = (mass.sum() - below if sign > 0 else below) + spike * moved_from_zero(offset) * (
        sign * offset > 0
    )
    usual = tuple(np.median(cells.moments(distribution.draws), axis=1))
    for covariate in covariates:
        labels, codes = _levels(covariate)
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        named = zip(
            ([*labels, "unknown"][code] for code in present), np.split(order, starts[1:]), strict=True
        )
        for label, rows in sorted(named, key=lambda level: level[0] if covariate.labels else ""):
            moments = distribution.moments(Placed(placed.ratio[rows], placed.offset[rows]), usual)
            mean, sd = reported_moments(*moments, pooled.curvature)
            yield covariate.name, label, len(rows), float(mean), float(sd), float(improves[rows].mean())


def _levels(covariate: Covariate) -> tuple[list[str], Ints]:
    """Labels, and each experiment's place among them, or -1."""
    if covariate.labels is not None:
        return covariate.labels, covariate.values
    is_known, codes = np.isfinite(covariate.values), np.full(len(covariate.values), -1)
    known = covariate.values[is_known]
    if covariate.is_date:
        months = (
            np.floor(known).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        )
        quarters, codes[is_known] = np.unique(months // 3, return_inverse=True)
        return [f"{1970 + quarter // 4}-Q{quarter % 4 + 1}" for quarter in quarters], codes
    if len(values := np.unique(known)) <= _FEW_VALUES:
        codes[is_known] = np.searchsorted(values, known)
        return [f"{value:.12g}" for value in values], codes
    ends = np.unique(np.quantile(known, np.linspace(0, 1, 5), method="nearest"))
    codes[is_known] = np.searchsorted(ends[1:-1], known)
    return [f"{low:.6g} to {high:.6g}" for low, high in pairwise(ends)], codes
