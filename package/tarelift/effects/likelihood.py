"""The likelihood of a corpus for any distribution on the cells.

It is the product of the estimates' densities, which holds however a test was stopped. Where losers are
missing, each is divided by the chance that its experiment was recorded (Hedges 1984).
"""

import numpy as np
from scipy.special import ndtr

from tarelift.arrays import Floats
from tarelift.effects.binning import Bins
from tarelift.effects.corpus import Corpus
from tarelift.effects.grid import EffectGrid, interval_chances

# Three equally likely points with a standard normal's variance.
SCENARIOS = np.sqrt(1.5) * np.array([-1, 0, 1])


class Likelihood:
    """`by_cell` is cells x bins, followed under a drawer by a column for each bin's chance of a record.

    `corpus` is in the rough fit's units, and `scenario` is a place in `SCENARIOS`.
    """

    def __init__(self, cells: EffectGrid, bins: Bins, corpus: Corpus, scenario: int) -> None:
        chances = corpus.chance * np.exp(SCENARIOS[scenario] * corpus.chance_doubt)
        chances /= chances.sum(axis=1, keepdims=True)
        density, recorded = np.zeros((2, len(bins.count), len(cells.widths)))
        for stretch, chance in zip(corpus.stretch.T, chances.T, strict=True):
            stretch, chance = bins.mean(stretch)[:, None], bins.mean(chance)[:, None]
            noise = bins.sharp_noise(stretch[:, 0])[:, None]
            density += chance * interval_chances((cells.edges - bins.estimate[:, None]) / noise)
            if drawer := corpus.drawer:
                lower, upper, noise = (
                    bins.mean(x)[:, None] for x in (drawer.lower, drawer.upper, drawer.noise)
                )
                blur, (low, middle, high) = (
                    np.sqrt(stretch * noise**2 + cells.widths**2 / 12),
                    drawer.recorded[scenario],
                )
                under, over = ndtr((lower - cells.middles) / blur), ndtr((cells.middles - upper) / blur)
                recorded += chance * (middle + (low - middle) * under + (high - middle) * over)
        # Denormal numbers would slow every product a hundredfold.
        density = np.where(density > 1e-60, density / cells.widths, 0)
        self.by_cell = np.ascontiguousarray((np.vstack([density, recorded]) if corpus.drawer else density).T)
        self.floor = cells.tail_mass @ self.by_cell + 1e-200
        self.count = bins.count * bins.relevance * corpus.independence
        self.cells = cells

    def net(self, logs: Floats) -> Floats:
        """From logs of the columns, or their derivatives, to those of each bin's likelihood."""
        n = len(self.count)
        return logs if logs.shape[-1] == n else logs[..., :n] - logs[..., n:]

    def log(self, mass: Floats) -> Floats:
        return self.net(np.log(mass @ self.by_cell + self.floor)) @ self.count
