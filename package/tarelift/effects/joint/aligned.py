"""Several metrics' estimates side by side, each in the units of its own effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from tarelift import tuning
from tarelift.arrays import Floats, Ints, ramp, softmax
from tarelift.effects.binning import fit_rough_normal
from tarelift.effects.corpus import Corpus
from tarelift.effects.pooling import Pooled
from tarelift.effects.shrinkage import Shrunk
from tarelift.effects.trends import Trends


class Member(NamedTuple):
    """One metric's ideas. An effect is `shift + scale * x`, where x is about 1 in size and positive if good.

    `estimate` and `noise` are of x. `ordinary` is the part of that noise, as an sd, that other metrics may
    share. `relevance` falls to 0 for an estimate that is far from all the rest.
    """

    idea: Ints
    estimate: Floats
    noise: Floats
    ordinary: Floats
    relevance: Floats
    shift: Floats
    scale: Floats


@dataclass(frozen=True)
class Standard:
    """Takes a metric's trends and unit out of its effects. `unit` is negative where lower is better."""

    trends: Trends
    unit: float
    centre: float

    @classmethod
    def of(cls, pooled: Pooled, stopped_elsewhere: float) -> Self:
        """Where another metric stops tests, luck makes this one's effects seem to follow the error."""
        corpus, trends = pooled.corpus, pooled.distribution.trends
        kept = [
            trend if trend.term else replace(trend, coefficients=trend.coefficients * (1 - stopped_elsewhere))
            for trend in trends.trends
        ]
        trends = replace(trends, trends=kept)
        ratio, offset = trends.place(corpus.planned, corpus.covariates)
        rough = fit_rough_normal(corpus.estimate / ratio - offset, corpus.noise / ratio)
        unit = pooled.record.sign * rough.spread
        return cls(trends, unit, rough.centre / unit)

    def member(self, idea: Ints, corpus: Corpus, alone: Shrunk) -> Member:
        ratio, offset = self.trends.place(corpus.planned, corpus.covariates)
        shift, scale, stretch = ratio * offset, ratio * self.unit, np.ones(len(idea))
        if corpus.stretch.shape[1] > 1:
            # A glitch is told by how much of the estimate the metric's own posterior put down to noise.
            variance = corpus.stretch * corpus.noise[:, None] ** 2
            misfit = (corpus.estimate - alone.mean)[:, None] ** 2 / variance + np.log(variance)
            chance = softmax(np.log(corpus.chance + 1e-300) - misfit / 2)
            stretch = 1 / np.vecdot(chance, 1 / corpus.stretch)
        estimate, noise = (corpus.estimate - shift) / scale, corpus.noise * np.sqrt(stretch) / np.abs(scale)
        relevance = 1 - ramp(np.abs(estimate - self.centre) / np.hypot(1, noise), *tuning.JOINT_STRANGERS)
        return Member(idea, estimate, noise, np.minimum(stretch, 1 / stretch) ** 0.5, relevance, shift, scale)


@dataclass(frozen=True)
class Aligned:
    """Metrics x ideas: z = gain * x + e, where e has unit variance and `shared` damps its correlations.

    All three are 0 in a missing cell, which then tells nothing.
    """

    z: Floats
    gain: Floats
    shared: Floats

    @classmethod
    def of(cls, members: Sequence[Member | None], ideas: Ints) -> Self:
        """At `ideas`, which are distinct."""
        cells = np.zeros((3, len(members), len(ideas)))
        order = np.argsort(ideas)
        for metric, member in enumerate(members):
            if member:
                place = order[np.searchsorted(ideas[order], member.idea).clip(max=len(ideas) - 1)]
                is_wanted = ideas[place] == member.idea
                values = np.array([member.estimate / member.noise, 1 / member.noise, member.ordinary])
                cells[:, metric, place[is_wanted]] = (values * member.relevance)[:, is_wanted]
        return cls(*cells)

    def blur_needed(self) -> float:
        """A total beside its parts has neither noise nor effect in one direction, which a fit would chase."""
        rows = self.take(self.gain.all(axis=0))
        estimate = rows.z / rows.gain
        weight = 1 / (np.sum(rows.gain**-2.0 + estimate**2 / 9, axis=0) + len(estimate))
        gap = estimate - (estimate @ weight / (weight.sum() + 1e-300))[:, None]
        products = gap * weight @ gap.T + 0.1 * np.eye(len(gap))
        least = np.linalg.eigvalsh(products / np.sqrt(np.outer(*[np.diag(products)] * 2)))[0]
        return tuning.JOINT_BLUR * float(ramp(least, *tuning.BLUR_RAMP))

    def blurred(self, blur: float, lots: Ints | None = None) -> Self:
        """With that much more noise in each cell, which the ideas' `lots` draw if they are given."""
        z = self.z
        if lots is not None:
            turns = np.sqrt(np.arange(len(z)) + np.pi)[:, None] * lots % 1
            z = z + np.sqrt(blur) * ndtri(0.001 + 0.998 * turns) * self.shared
        return type(self)(*(cells / np.sqrt(1 + blur) for cells in (z, self.gain, self.shared)))

    def take(self, ideas: Any) -> Self:
        return type(self)(self.z[:, ideas], self.gain[:, ideas], self.shared[:, ideas])
