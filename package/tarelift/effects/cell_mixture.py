"""An effect distribution as a mixture of normals, one for each cell, for questions that need closed forms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tarelift.arrays import Floats, blocks, normal_pdf, quick_normal_cdf, softmax
from tarelift.effects.corpus import Corpus
from tarelift.effects.distribution import EffectDistribution


@dataclass(frozen=True)
class CellMixture:
    """Experiments x components, on the scale modelled."""

    weight: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def before(cls, distribution: EffectDistribution, corpus: Corpus) -> Self:
        """The effects of the corpus's experiments, whose estimates are not read."""
        cells, unit = distribution.cells, distribution.unit
        ratio, offset = (x[:, None] for x in distribution.trends.place(corpus.planned, corpus.covariates))
        mean = ratio * (unit * (cells.middles - cells.zero) + offset)
        weight = distribution.draws.mean(axis=0) + cells.tail_mass
        return cls(
            np.broadcast_to(weight / weight.sum(), mean.shape), mean, (ratio * unit * cells.widths) ** 2 / 12
        )

    def given(self, corpus: Corpus, wander: Floats | None = None) -> Self:
        """After the estimates, whose variances also hold `wander` times the effect's square.

        Where errors are a mixture, the components are repeated for each of its own.
        """
        estimate, noise = (
            corpus.estimate[:, None, None],
            (corpus.noise[:, None] ** 2 * corpus.stretch)[..., None],
        )
        weight, mean, variance = (x[:, None] for x in (self.weight, self.mean, self.variance))
        if wander is not None:
            # Outer cells are too wide for their middles to stand for the effect.
            likely = (variance * estimate + noise * mean) / (variance + noise)
            noise = noise + wander[:, None, None] * likely**2
        precision = 1 / (variance + noise)
        log_weight = np.log(weight * corpus.chance[..., None] * np.sqrt(precision) + 1e-300)
        log_weight -= 0.5 * (estimate - mean) ** 2 * precision
        parts = log_weight, (variance * estimate + noise * mean) * precision, variance * noise * precision
        log_weight, mean, variance = (x.reshape(len(noise), -1) for x in parts)
        return type(self)(softmax(log_weight), mean, variance)

    def moments(self) -> tuple[Floats, Floats]:
        """Each experiment's mean and variance."""
        mean = np.vecdot(self.weight, self.mean)
        return mean, np.vecdot(self.weight, self.variance + (self.mean - mean[:, None]) ** 2)

    def improvement(self, sign: float) -> tuple[Floats, Floats]:
        """Each experiment's chance of an improvement, and its mean harm."""
        gain, sd = sign * self.mean, np.sqrt(self.variance)
        z = np.clip(gain / sd, -8, 8)
        improves = quick_normal_cdf(z)
        harm = np.maximum(sd * normal_pdf(z) - gain * (1 - improves), 0)
        return np.vecdot(self.weight, improves), np.vecdot(self.weight, harm)


def posteriors(
    distribution: EffectDistribution, corpus: Corpus, wander: Floats | None = None
) -> Iterator[CellMixture]:
    """In blocks of rows, at a fraction of the cost of `shrink`."""
    for part in blocks(len(corpus.noise), len(distribution.cells.widths) * corpus.stretch.shape[1]):
        some = corpus.take(part)
        yield CellMixture.before(distribution, some).given(some, None if wander is None else wander[part])
