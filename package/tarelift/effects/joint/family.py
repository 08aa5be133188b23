"""A few metrics that share ideas, fitted together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from tarelift import tuning
from tarelift.arrays import Bools, Floats, Ints, ramp
from tarelift.effects.corpus import Corpus
from tarelift.effects.joint.aligned import Aligned, Standard
from tarelift.effects.joint.joint_likelihood import JointLikelihood
from tarelift.effects.joint.joint_shrinkage import Drawn, Own, draw_together
from tarelift.effects.joint.learning import JointModel, learn
from tarelift.effects.joint.noise_evidence import NoiseEvidence, symmetric
from tarelift.effects.pooling import Pooled
from tarelift.effects.shrinkage import Shrunk


class Alone(NamedTuple):
    """Some ideas on one metric, with their one-metric posteriors. `idea` is a number that the metrics share,
    and the rest is as for `shrink`."""

    idea: Ints
    corpus: Corpus
    shrunk: Shrunk
    critical: Floats
    is_totalled: Bools | None


class Pairs(NamedTuple):
    """Metrics x metrics, as they are given, whichever way is good. `slope` is of the row on the column."""

    n_shared: Ints
    correlation: Floats
    lower: Floats
    upper: Floats
    noise: Floats
    slope: Floats


@dataclass(frozen=True)
class Family:
    """Arrays run along the metrics. `trust` is how far each one's own fit knew of the habits that others
    show. `scale` and `gain` are those of a typical idea, as in `Member` and `Aligned`."""

    standards: list[Standard]
    model: JointModel
    blur: float
    trust: Floats
    noise_variance_sd: Floats
    scale: Floats
    gain: Floats
    n_shared: Ints

    @classmethod
    def fit(
        cls,
        fits: Sequence[Pooled],
        given: Sequence[Alone],
        evidence: NoiseEvidence,
        lot: Callable[[Ints], Ints],
    ) -> Self:
        """`lot` gives ideas a fixed order that is unrelated to their results."""
        stopping = np.array([fit.corpus.stopping_chance for fit in fits])
        stopped_elsewhere = stopping.max() - stopping
        standards = [Standard.of(*pair) for pair in zip(fits, stopped_elsewhere, strict=True)]
        members = [s.member(*alone[:3]) for s, alone in zip(standards, given, strict=True)]
        ideas = np.unique(np.concatenate([alone.idea for alone in given]))
        stands_for = np.zeros((len(fits), len(ideas)))
        for row, fit, alone in zip(stands_for, fits, given, strict=True):
            row[np.searchsorted(ideas, alone.idea)] = fit.stands_for
        # An idea that one metric's result put in a drawer is missing from them all.
        weight, is_present = stands_for.max(axis=0), stands_for > 0
        unknown = 1 - stands_for.sum(axis=1) / (is_present @ weight)
        trust = (1 - stopped_elsewhere) * (1 - ramp(unknown, *tuning.UNKNOWN_DRAWER_RAMP))

        is_shared = is_present.sum(axis=0) > 1
        used, most = np.flatnonzero(is_shared), int(np.sqrt(tuning.LEARNED_FROM * is_shared.sum()))
        used = used[np.argsort(lot(ideas[used]), kind="stable")[:most]]
        weight = weight[used]
        weight *= weight.sum() / (weight @ weight) * min(fit.corpus.independence for fit in fits)
        rows = Aligned.of(members, ideas[used])
        blur = rows.blur_needed()
        likelihood = JointLikelihood(rows.blurred(blur, lot(ideas[used])), weight, evidence)
        model = learn(likelihood, np.array([standard.centre for standard in standards]))
        beyond = np.maximum((is_present & is_shared).sum(axis=1) - (tuning.FEWEST_SHARED - 1), 0)
        onset = 1 - (tuning.JOINT_ONSET / (beyond + tuning.JOINT_ONSET)) ** 2
        return cls(
            standards,
            replace(model, belief=model.belief * onset),
            blur,
            trust,
            np.array([fit.distribution.noise_variance_sd for fit in fits]),
            np.array([np.sign(m.scale[0]) * np.sqrt(np.mean(m.scale**2)) for m in members]),
            np.array([1 / np.median(member.noise) for member in members]),
            (is_present @ is_present.T.astype(float)).astype(np.int64),
        )

    def draw(self, metric: int, given: Sequence[Alone | None], level: float) -> Drawn:
        """For the ideas that are given on `metric`."""
        own = given[metric]
        assert own is not None
        if not self.model.belief[metric]:
            return Drawn(own.shrunk, lambda _, chance: chance, np.zeros(len(own.idea)))
        members = [alone and s.member(*alone[:3]) for s, alone in zip(self.standards, given, strict=True)]
        member = members[metric]
        assert member is not None
        repeat, doubt = (own.corpus.noise, own.critical), self.noise_variance_sd[metric]
        seen = Own(member, own.shrunk, self.trust[metric], *repeat, doubt, level, own.is_totalled)
        return draw_together(self.model, metric, Aligned.of(members, own.idea).blurred(self.blur), seen)

    def pairs(self, level: float) -> Pairs:
        """The interval is normal in Fisher's z. It also spans what the kinds of idea changed."""
        model, signs = self.model, np.outer(np.sign(self.scale), np.sign(self.scale))
        covariance, noise = self._moments()
        correlation, plain = _correlation(covariance), _correlation(model.mixtures[0].overall_covariance)
        variance = symmetric(np.sum(model.doubt[model.layout.effect] ** 2, axis=1), len(signs))
        # Doubt about a metric's noise is doubt about its effects' variance.
        by_metric = (self.noise_variance_sd / (2 * self.scale**2 * np.diag(covariance))) ** 2
        variance += correlation**2 * np.add.outer(by_metric, by_metric)
        correlation = correlation.clip(-0.999, 0.999)
        margin = (
            ndtri((1 + level) / 2) * np.sqrt(variance + (correlation - plain) ** 2 / 4) / (1 - correlation**2)
        )
        lower, upper = (np.tanh(np.arctanh(signs * correlation) + side * margin) for side in (-1, 1))
        slope = covariance / np.diag(covariance) * np.divide.outer(self.scale, self.scale)
        return Pairs(self.n_shared, signs * correlation, lower, upper, signs * noise, slope)

    def doubt_correlation(self) -> Floats:
        """Of a typical idea's posterior, with all metrics pointing the good way."""
        covariance, noise = self._moments()
        precision = np.linalg.inv(covariance) + np.linalg.inv(noise) * np.outer(self.gain, self.gain)
        return _correlation(np.linalg.inv(precision)) * np.minimum.outer(self.model.belief, self.model.belief)

    def _moments(self) -> tuple[Floats, Floats]:
        """The effects' covariance and the errors' correlation."""
        each = [(mixture.overall_covariance, mixture.noise) for mixture in self.model.mixtures]
        covariance, noise = np.tensordot(self.model.shares, each, 1)
        return covariance, noise


def _correlation(covariance: Floats) -> Floats:
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)
