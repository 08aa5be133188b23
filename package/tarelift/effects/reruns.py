"""The runs of one idea as one estimate.

Normal readings of one effect have the likelihood of their precision-weighted mean, whatever the reason for
which a run was repeated.
"""

from dataclasses import replace

import numpy as np

from tarelift.arrays import Floats, Ints, softmax
from tarelift.effects.corpus import Corpus


def with_repeats(first: Corpus, repeats: Corpus, idea: Ints) -> Corpus:
    """`idea` is each repeat's row of `first`. All else that describes an idea stays its first run's."""
    repeated, slot = np.unique(idea, return_inverse=True)
    runs, slot = (first.take(repeated), repeats), np.append(np.arange(len(repeated)), slot)
    estimate, noise = np.append(runs[0].estimate, repeats.estimate), np.append(runs[0].noise, repeats.noise)
    # Where errors can be wild and runs disagree, the suspect is the one that claims more.
    order = np.lexsort((np.abs(estimate), slot))
    modest = order[np.searchsorted(slot[order], slot)]
    gaps, doubts = (np.split(x[modest], [len(repeated)]) for x in (estimate, noise))
    precision = 1 / np.concatenate(list(map(_likely_variance, runs, gaps, doubts)))
    total = np.bincount(slot, precision)
    pooled = {name: getattr(first, name).copy() for name in ("estimate", "noise", "stretch")}
    pooled["estimate"][repeated] = np.bincount(slot, precision * estimate) / total
    pooled["noise"][repeated], pooled["stretch"][repeated] = total**-0.5, 1
    return replace(first, **pooled, share_repeated=len(repeated) / len(first.estimate))


def _likely_variance(runs: Corpus, other: Floats, other_noise: Floats) -> Floats:
    """Of each run's error, given another reading of its effect."""
    variance = runs.noise[:, None] ** 2 * runs.stretch
    spread = variance + other_noise[:, None] ** 2
    misfit = (runs.estimate - other)[:, None] ** 2 / spread + np.log(spread)
    return np.exp(np.vecdot(softmax(np.log(runs.chance + 1e-300) - misfit / 2), np.log(variance)))
