"""Learn `Looks` from finished experiments, and read early looks by them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from tarelift import tuning
from tarelift.arrays import Floats, ramp, softmax
from tarelift.effects.cell_mixture import posteriors
from tarelift.effects.corpus import Corpus
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.looks import Drift, Looks, LookStage
from tarelift.effects.shrinkage import Shrunk

# More pairs would only split the steps of these grids. Each starts at its value for a steady effect.
_MOST_PAIRS, _ROUNDS = 400, 2
_FADES = np.geomspace(0.02, 1, 18)
_GRIDS = {
    "wander": np.append(0, np.geomspace(0.03, 1.5, 14)) ** 2,
    "furthest": np.array([1, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2]),
    "stretch": np.geomspace(1, 16, 17),
    "fade": np.concatenate([[0], _FADES, -_FADES]),
}
# Looks with all but the same information still differ by this share of their variance, if only by rounding.
_ROUNDING = 1e-3


@dataclass(frozen=True)
class LookPairs:
    """Finished experiments: their `last` looks, and an `early` estimate of each at some `stage`."""

    last: Corpus
    early: Floats
    stage: LookStage

    def take(self, rows: Any) -> Self:
        return type(self)(self.last.take(rows), self.early[rows], self.stage.take(rows))


def learn_looks(distribution: EffectDistribution, pairs: LookPairs, weight: Floats) -> Looks:
    """Each parameter in turn takes its posterior mean given the others. `weight` is what a pair counts for.

    The likelihood is that of the early look given the last, which hardly depends on the effects' shape.
    """
    rows = slice(None, None, 1 + len(weight) // _MOST_PAIRS)
    pairs, weight, looks, doubt = pairs.take(rows), weight[rows] * pairs.last.independence, Looks(), 0.0
    mean, variance = np.hstack([x.moments() for x in posteriors(distribution, pairs.last)])
    squared_effect, luck = mean**2 + variance, pairs.last.estimate - mean
    trust = ramp(weight.sum(), 0, tuning.FEW_FOR_LOOKS)
    for name, grid in [*_GRIDS.items()] * _ROUNDS:
        factor, noise, wander, shared = replace(looks, **{name: grid[:, None]}).drift(pairs.stage)
        kept, noise = shared / pairs.stage.final, noise + wander * squared_effect
        spread = noise - kept * shared + (factor - kept) ** 2 * variance + _ROUNDING * pairs.stage.sampling
        squared = (pairs.early - factor * mean - kept * luck) ** 2 / spread
        # A trace of Cauchy takes a look that had a glitch.
        density = (np.exp(-0.5 * np.minimum(squared, 200)) + 0.02 / (9 + squared)) / np.sqrt(spread)
        log_chance = np.log(density) @ weight
        log_chance[0] += np.log(tuning.STEADY_ODDS * (len(grid) - 1))
        chance = trust * softmax(log_chance)
        chance[0] += 1 - trust
        looks = replace(looks, **{name: float(chance @ grid)})
        doubt = float(chance @ (grid - chance @ grid) ** 2)
    # The last doubt is the fade's, which to one experiment is more wandering.
    return replace(looks, wander=looks.wander + doubt)


def as_final(corpus: Corpus, drift: Drift) -> tuple[Corpus, Floats]:
    """Early looks as unbiased readings of the final effects, and the `wander` that their noise leaves out."""
    estimate, noise = corpus.estimate / drift.factor, np.sqrt(drift.noise) / drift.factor
    return replace(corpus, estimate=estimate, noise=noise), drift.wander / drift.factor**2


def with_wander(
    shrunk: Shrunk,
    distribution: EffectDistribution,
    corpus: Corpus,
    wander: Floats,
    sign: float,
    level: float,
) -> Shrunk:
    """Posteriors that were found without the `wander`, moved as far as it moves the cells' mixture."""
    steady, moving = (
        np.hstack([(*x.moments(), *x.improvement(sign)) for x in posteriors(distribution, corpus, given)])
        for given in (None, wander)
    )
    shift, variance, improves, loss = moving - steady
    variance = np.maximum(variance, -shrunk.own_variance / 2)
    middle, spare = np.clip(shrunk.mean, shrunk.lower, shrunk.upper), ndtri((1 + level) / 2) ** 2 * variance
    below, above = (
        np.sqrt((middle - end) ** 2 + np.maximum(spare, 0)) for end in (shrunk.lower, shrunk.upper)
    )
    return replace(
        shrunk,
        mean=shrunk.mean + shift,
        sd=np.sqrt(shrunk.sd**2 + variance),
        lower=middle + shift - below,
        upper=middle + shift + above,
        prob_improves=np.clip(shrunk.prob_improves + improves, 0, 1),
        expected_loss=np.maximum(shrunk.expected_loss + loss, 0),
        own_variance=shrunk.own_variance + variance,
    )


def forecast_last(
    distribution: EffectDistribution, corpus: Corpus, stage: LookStage
) -> tuple[Floats, Floats]:
    """The mean and variance of the last look's estimate, from an early one."""
    drift = distribution.looks.drift(stage)
    mean, variance = np.hstack([x.moments() for x in posteriors(distribution, *as_final(corpus, drift))])
    kept = drift.shared / (drift.noise + drift.wander * (mean**2 + variance))
    variance = (1 - kept * drift.factor) ** 2 * variance + stage.final - kept * drift.shared
    return mean + kept * (corpus.estimate - drift.factor * mean), variance + _ROUNDING * stage.sampling
