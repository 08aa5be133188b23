"""Which variant of an experiment would launch."""

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints


def best_winners(is_win: Bools, gain: Floats, contest: Ints) -> Bools:
    """At most one row of each `contest`: the winner with the greatest gain."""
    wins = np.flatnonzero(is_win)
    wins = wins[np.argsort(-gain[wins], kind="stable")]
    chosen = np.zeros(len(is_win), dtype=bool)
    chosen[wins[np.unique(contest[wins], return_index=True)[1]]] = True
    return chosen


def wins_together(gain: Floats, error: Floats, idea: Ints, level: Floats) -> tuple[Bools, Floats]:
    """By idea: whether the precision-weighted mean of its runs' gains is significant, and that mean."""
    precision = np.bincount(idea, error**-2)
    mean = np.bincount(idea, gain / error**2) / precision
    return mean * np.sqrt(precision) > ndtri(1 - level / 2), mean
