"""Which rows of the estimate table are runs of one idea."""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Bools, Ints


@dataclass(frozen=True)
class Ideas:
    """The map between ideas, which are numbered from 0, and rows of the experiments' estimate table.

    `first` is each idea's first run. `repeats` are the other runs that inform one, and `repeated` has their
    ideas. `rows` are those that show an idea's posterior, and `idea` has theirs. Rows ascend in all three.
    """

    first: Ints
    repeats: Ints
    repeated: Ints
    rows: Ints
    idea: Ints

    @classmethod
    def of(cls, key: Ints, turn: Ints, is_shown: Bools, informs: Bools) -> "Ideas":
        """By row: a code for its idea and metric, its turn among the runs, whether it shows the posterior,
        and whether it informs one that it doesn't show."""
        rows = np.flatnonzero(is_shown)
        order = rows[np.argsort(turn[rows], kind="stable")]
        first = np.sort(order[np.unique(key[order], return_index=True)[1]])
        number = np.full(key.max(initial=0) + 1, -1)
        number[key[first]] = np.arange(len(first))
        is_repeat = (is_shown | informs) & (number[key] >= 0)
        is_repeat[first] = False
        return cls(first, np.flatnonzero(is_repeat), number[key[is_repeat]], rows, number[key[rows]])

    def __len__(self) -> int:
        return len(self.first)

    def within(self, span: slice) -> "Ideas":
        """Those of one metric, from its rows. They are numbered afresh."""
        ideas, repeats, rows = (
            slice(*np.searchsorted(x, [span.start, span.stop])) for x in (self.first, self.repeats, self.rows)
        )
        repeated, idea = self.repeated[repeats] - ideas.start, self.idea[rows] - ideas.start
        return Ideas(self.first[ideas], self.repeats[repeats], repeated, self.rows[rows], idea)

    def last(self, turn: Ints, is_chosen: Bools) -> Ints:
        """By idea: the last of its chosen rows, or the last of all if none is."""
        order = np.lexsort((turn[self.rows], is_chosen[self.rows], self.idea))
        return self.rows[order[np.cumsum(np.bincount(self.idea)) - 1]]
