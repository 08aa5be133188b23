"""A corpus in the units of its rough fit, binned, with the cells and the prior that go with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tarelift.arrays import median
from tarelift.effects.binning import Bins, RoughNormal, bin_estimates, fit_rough_normal
from tarelift.effects.corpus import Corpus
from tarelift.effects.families import Situation
from tarelift.effects.grid import EffectGrid
from tarelift.effects.likelihood import Likelihood


@dataclass(frozen=True)
class StandardCorpus:
    rough: RoughNormal
    bins: Bins
    cells: EffectGrid
    typical_noise: float

    @classmethod
    def of(cls, corpus: Corpus, rough: RoughNormal | None = None) -> Self:
        rough = rough or fit_rough_normal(corpus.estimate, corpus.noise)
        noise = corpus.noise / rough.spread
        bins = bin_estimates((corpus.estimate - rough.centre) / rough.spread, noise)
        cells = EffectGrid.around(rough.zero, float(np.abs(bins.estimate).max()))
        return cls(rough, bins, cells, median(noise))

    def likelihood(self, corpus: Corpus, scenario: int) -> tuple[Likelihood, Situation]:
        """`corpus` has the estimates that were binned, and any drawer."""
        rough, bins, n = self.rough, self.bins, len(corpus.estimate) * corpus.independence
        reach = float(np.max((np.abs(bins.estimate) - 3 * bins.noise) * bins.relevance))
        unseen = corpus.drawer.unseen(scenario) if corpus.drawer else 0
        situation = Situation(
            n, rough.zero, unseen, rough.centre_error / rough.spread, reach, self.typical_noise
        )
        # The bins hold the estimates, so only a drawer has yet to be put in their units.
        corpus = corpus.standardised(rough.spread, -rough.zero) if corpus.drawer else corpus
        return Likelihood(self.cells, bins, corpus, scenario), situation
