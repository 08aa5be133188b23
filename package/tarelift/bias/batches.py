"""Groups of any size, cut into dense batches so that a fit needs no Python loop over groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tarelift.arrays import Bools, Floats, Ints, blocks


@dataclass(frozen=True)
class Rowwise:
    """A record whose arrays share their first axis."""

    def take(self, rows: Any) -> Self:
        # On arrays with short last axes, `take` is several times as fast as indexing.
        is_places = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(
            self, **{name: x.take(rows, 0) if is_places else x[rows] for name, x in arrays.items()}
        )


@dataclass(frozen=True)
class Tests(Rowwise):
    """Experiments or placebos. `group` counts from 0, and a `std_error` of 0 means that there is none.

    Tests with the same `pair` share one bias; -1 is none. A missing covariate or `day` is NaN. `counts`
    has no columns, or the control's size and conversions and then the treatment's. `df` is the standard
    error's degrees of freedom, and infinite where it is as good as known.
    """

    estimate: Floats
    std_error: Floats
    group: Ints
    true_effect: Floats
    pair: Ints
    day: Floats
    covariates: Floats
    counts: Floats
    df: Floats

    @classmethod
    def plain(cls, estimate: Floats, std_error: Floats, group: Ints) -> "Tests":
        n = len(group)
        empty = np.empty((n, 0))
        unpaired, undated, df = np.full(n, -1), np.full(n, np.nan), np.full(n, np.inf)
        return cls(estimate, std_error, group, np.zeros(n), unpaired, undated, empty, empty, df)


class Membership:
    """Which rows each group holds, in their given order."""

    def __init__(self, group: Ints, n_groups: int) -> None:
        self.count = np.bincount(group, minlength=n_groups)
        self._order = np.argsort(group, kind="stable")
        self._start = np.cumsum(self.count) - self.count

    def dense(self, groups: Ints, width: int) -> tuple[Ints, Bools]:
        """Each group's rows (groups x width), padded with its last, and which of them are not padding."""
        column, count = np.arange(width), self.count[groups, None]
        return self._order[self._start[groups, None] + np.minimum(column, count - 1)], column < count

    def rows(self, groups: Ints) -> tuple[Ints, Ints]:
        """All rows of the groups, and for each row its group's position in `groups`."""
        count = self.count[groups]
        position = np.repeat(np.arange(len(groups)), count)
        within = np.arange(len(position)) - (np.cumsum(count) - count)[position]
        return self._order[self._start[groups][position] + within], position


def batches(groups: Ints, sizes: Ints) -> Iterator[tuple[Ints, int]]:
    """Batches of `groups` with the width that holds them.

    A width depends on the group's own size alone, so its sums are the same in any company. Sizes above 8
    are rounded up by at most a quarter, or skewed sizes would make thousands of tiny batches.
    """
    step = 1 << np.maximum(np.frexp(np.maximum(sizes - 1, 1))[1] - 3, 0)
    widths = -(-sizes // step) * step
    for width in np.unique(widths).tolist():
        members = groups[widths == width]
        for part in blocks(len(members), 2 * max(width, 16)):
            yield members[part], width


def padded_median(values: Floats, present: Bools) -> Floats:
    """By row; 0 where none is present."""
    if not values.shape[1]:
        return np.zeros(len(values))
    ordered, count = np.sort(np.where(present, values, np.inf), axis=1), present.sum(axis=1)
    rows = np.arange(len(values))
    return (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2


def group_mean(group: Ints, values: Floats | Bools, n_groups: int) -> Floats:
    """0 for an empty group."""
    return np.bincount(group, values, n_groups) / np.maximum(np.bincount(group, minlength=n_groups), 1)


def weighted_mean(group: Ints, values: Floats, weight: Floats, n_groups: int) -> Floats:
    """0 for a group without weight."""
    return np.bincount(group, weight * values, n_groups) / np.maximum(
        np.bincount(group, weight, n_groups), 1e-300
    )


def group_quantile(group: Ints, values: Floats, n_groups: int, probability: float) -> Floats:
    """The value at or below that rank, but a median lies between two. 0 for an empty group."""
    count = np.bincount(group, minlength=n_groups)
    # Twice as fast as `lexsort`, since small codes get a radix sort.
    order = values.argsort()
    order = order[group[order].astype(np.min_scalar_type(n_groups)).argsort(kind="stable")]
    ordered = np.append(values[order], 0)
    rank, start = (count - 1) * probability, np.cumsum(count) - count
    ranks = np.floor(rank), np.ceil(rank) if probability == 0.5 else np.floor(rank)
    low, high = (ordered[np.where(count > 0, start + end.astype(np.int64), -1)] for end in ranks)
    return (low + high) / 2
