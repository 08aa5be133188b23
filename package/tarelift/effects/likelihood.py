"""The likelihood of a corpus for any distribution on the cells.

It is the product of the estimates' densities, which holds however a test was stopped. Where losers are
missing, each is divided by the chance that its experiment was recorded (Hedges 1984).
"""

import numpy as np
from scipy.special import ndtr

from tarelift.arrays import Floats, normal_pdf
from tarelift.effects.binning import Bins
from tarelift.effects.corpus import Corpus
from tarelift.effects.grid import FARTHEST_Z, EffectGrid, interval_chances

# Three equally likely points with a standard normal's variance.
SCENARIOS = np.sqrt(1.5) * np.array([-1, 0, 1])
# An effect this many sds of noise beyond every estimate has under a 2,900th of the likeliest's density.
_REACH = 4


class Likelihood:
    """`by_cell` is cells x bins, followed under a drawer by a column for each bin's chance of a record.
    `by_edge` gives from a distribution's CDF what that gives from its masses. Both are on the cells that
    are `near` enough to some estimate to matter, whose edges are the `near_edges` of all.

    The corpus's drawer is in the rough fit's units, and `scenario` is a place in `SCENARIOS`.
    """

    def __init__(self, cells: EffectGrid, bins: Bins, corpus: Corpus, scenario: int) -> None:
        stretches, chances = np.ones((2, 1, 1))
        if corpus.stretch.shape[1] > 1:
            each = corpus.chance * np.exp(SCENARIOS[scenario] * corpus.chance_doubt)
            each /= each.sum(axis=1, keepdims=True)
            stretches, chances = (np.array([bins.mean(x) for x in part.T]) for part in (corpus.stretch, each))
        noise = bins.sharp_noise(stretches)
        ends = np.min(bins.estimate - _REACH * noise), np.max(bins.estimate + _REACH * noise)
        # An effect that no estimate shows still has its chance of a record.
        near, kept = cells.between(*((-np.inf, np.inf) if corpus.drawer else ends))
        z = (near.edges[:, None] - bins.estimate) / noise[:, None]
        z, widths = z.clip(-FARTHEST_Z, FARTHEST_Z), near.widths[:, None]
        self.by_cell = np.sum(chances[:, None] * interval_chances(z, normal_pdf(z)), axis=0) / widths
        if drawer := corpus.drawer:
            lower, upper, noise = (bins.mean(x) for x in (drawer.lower, drawer.upper, drawer.noise))
            low, middle, high = drawer.recorded[scenario]
            blur, middles = np.sqrt((stretches * noise**2)[:, None] + widths**2 / 12), cells.middles[:, None]
            under, over = ndtr((lower - middles) / blur), ndtr((middles - upper) / blur)
            recorded = chances[:, None] * (middle + (low - middle) * under + (high - middle) * over)
            self.by_cell = np.hstack([self.by_cell, recorded.sum(axis=0)])
        self.by_edge = np.zeros((len(near.edges), self.by_cell.shape[1]))
        self.by_edge[1:] = self.by_cell
        self.by_edge[:-1] -= self.by_cell
        self.floor = near.tail_mass @ self.by_cell + 1e-200
        self.count = bins.count * bins.relevance * corpus.independence
        self.cells, self.near, self.near_edges = cells, near, slice(kept.start, kept.stop + 1)

    def net(self, logs: Floats) -> Floats:
        """From logs of the columns, or their derivatives, to those of each bin's likelihood."""
        n = len(self.count)
        return logs if logs.shape[-1] == n else logs[..., :n] - logs[..., n:]

    def log(self, cdf: Floats) -> Floats:
        density = cdf[:, self.near_edges] @ self.by_edge
        density += self.floor
        return self.net(np.log(density, out=density)) @ self.count
