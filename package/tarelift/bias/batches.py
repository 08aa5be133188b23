"""Groups of any size, cut into dense batches of one size so that a fit needs no Python loop over groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats, Ints, blocks


@dataclass(frozen=True)
class Tests:
    """Experiments or placebos. `group` counts from 0, and a `std_error` of 0 means that there is none."""

    estimate: Floats
    std_error: Floats
    group: Ints


class Membership:
    """Which rows each group holds, in their given order."""

    def __init__(self, group: Ints, n_groups: int) -> None:
        self.count = np.bincount(group, minlength=n_groups)
        self._order = np.argsort(group, kind="stable")
        self._start = np.cumsum(self.count) - self.count

    def first(self, groups: Ints, size: int) -> Ints:
        """The first `size` rows of each group (groups x size)."""
        return self._order[self._start[groups, None] + np.arange(size)]

    def rows(self, groups: Ints) -> tuple[Ints, Ints]:
        """All rows of the groups, and for each row its group's position in `groups`."""
        count = self.count[groups]
        position = np.repeat(np.arange(len(groups)), count)
        within = np.arange(len(position)) - (np.cumsum(count) - count)[position]
        return self._order[self._start[groups][position] + within], position


def equal_sized(groups: Ints, sizes: Ints) -> Iterator[tuple[Ints, int]]:
    """Batches of `groups` that share a size, with that size."""
    order = np.argsort(sizes, kind="stable")
    distinct, starts = np.unique(sizes[order], return_index=True)
    for size, members in zip(distinct, np.split(groups[order], starts[1:]), strict=False):
        for part in blocks(len(members), 4 * max(size, 16)):
            yield members[part], int(size)
