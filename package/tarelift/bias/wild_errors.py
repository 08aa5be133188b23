"""The share and the size of the glitches among a metric's placebos.

A standardised error is N(0, c²), or with the chance p a glitch of N(0, c² k²) (Box and Tiao 1968). Glitches
have one size, or a spread of sizes. The posterior is taken on a grid of c, p and k, and averaged with p = 0.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tarelift.arrays import Floats, Ints, ramp, softmax
from tarelift.bias.quadrature import condense
from tarelift.tuning import (
    GLITCH_SHARES,
    GLITCH_SIZES,
    GLITCH_SPREAD,
    GLITCHES_LENT,
    MOST_FOR_GLITCHES,
    WILD_ONSET,
    WILD_PRIOR,
)

# Errors are binned at these multiples of their expected size, and the last stands for all beyond.
_KNOTS = np.sinh(np.linspace(0, np.arcsinh(1000), 128))
# Fine near 1, where many placebos would put it.
_SCALES = np.exp(0.1 * np.sinh(np.linspace(-3.2, 2.6, 21)))
_SCALE_STEPS = np.gradient(np.log(_SCALES))
_SHARES = np.geomspace(*GLITCH_SHARES, 12)
_SIZES = GLITCH_SIZES[0] * (GLITCH_SIZES[1] / GLITCH_SIZES[0]) ** (np.linspace(0, 1, 13) ** 1.5)


@dataclass(frozen=True)
class Glitches:
    """`ordinary` is each placebo's chance of being no glitch. `chance` is a new test's of each `stretch`
    of its variance, and `doubt` the sd of the log odds of any. `belief` is the weight that glitches got.
    """

    ordinary: Floats
    stretch: Floats
    chance: Floats
    doubt: float
    belief: float

    @classmethod
    def none(cls, n_placebos: int) -> "Glitches":
        return cls(np.ones(n_placebos), np.empty(0), np.empty(0), 0.0, 0.0)

    def by_group(self, n_glitches: Floats, n_placebos: Floats) -> Floats:
        """`chance` for each group, which follows its own count as far as that outweighs the metric's rate."""
        rate = n_glitches.sum() / n_placebos.sum()
        factor = (n_glitches + GLITCHES_LENT) / (rate * n_placebos + GLITCHES_LENT)
        total = self.chance.sum()
        return np.outer(factor / (1 + (factor - 1) * total), self.chance)


@dataclass(frozen=True)
class _Candidates:
    """Laws of the error, the first of them without glitches. Tables are knots x laws x scales."""

    log_prior: Floats
    share: Floats
    size_chances: Floats
    log_density: Floats
    ordinary: Floats


@cache
def _candidates() -> _Candidates:
    log_size = np.log(_SIZES)
    width = np.gradient(log_size)
    # A spread of sizes falls off as a power, from the least.
    beyond = log_size - log_size[:, None]
    spread = np.where(beyond >= 0, width * np.exp(-GLITCH_SPREAD * beyond), 0)
    sizes = np.vstack([np.eye(len(_SIZES)), spread / spread.sum(axis=1, keepdims=True)])
    share, size_chances = np.repeat(_SHARES, len(sizes)), np.tile(sizes, (len(_SHARES), 1))
    # Even in the log of the share, and in the reciprocal of the size.
    prior = np.tile(width / _SIZES, 2 * len(_SHARES))
    prior = np.append(1 - WILD_PRIOR, WILD_PRIOR * prior / prior.sum())
    share, size_chances = np.append(0, share), np.vstack([sizes[0], size_chances])

    sd = np.append(1, _SIZES)[:, None, None] * _SCALES[:, None]
    density = np.exp(-0.5 * (_KNOTS / sd) ** 2) / sd
    plain = (1 - share)[:, None, None] * density[0]
    total = plain + np.tensordot(share[:, None] * size_chances, density[1:], 1) + 1e-300
    tables = (np.moveaxis(table, 2, 0).copy() for table in (np.log(total), plain / total))
    return _Candidates(np.log(prior), share, size_chances, *tables)


def fit_glitches(z: Floats, weight: Floats, least_scale: float, share: float) -> Glitches:
    """`z` is each error over its expected size, of which the stated errors alone explain `least_scale`.

    The belief in glitches is multiplied by `share`.
    """
    laws, size = _candidates(), np.minimum(np.abs(z), _KNOTS[-1])
    knot = np.minimum(np.searchsorted(_KNOTS, size, side="right") - 1, len(_KNOTS) - 2)
    # A normal's log density is linear in the square, so binning loses nothing there.
    upper = ramp(size**2, _KNOTS[knot] ** 2, _KNOTS[knot + 1] ** 2)
    counts = _binned(knot, upper, weight)
    # More placebos than this would find fault with the grid, and with tails too slight to matter.
    counts *= min(MOST_FOR_GLITCHES / counts.sum(), 1)
    log_scale, steps = np.log(_SCALES), _SCALE_STEPS
    allowed = steps * ramp(log_scale + steps - np.log(np.clip(least_scale, _SCALES[0], 1)), 0, steps)
    used = slice(knot.max() + 2)
    log_mass = (
        np.tensordot(counts[used], laws.log_density[used], 1)
        + laws.log_prior[:, None]
        + np.log(allowed + 1e-300)
    )
    mass = softmax(log_mass.ravel()).reshape(log_mass.shape)
    prob_wild = 1 - mass[0].sum()
    belief = float(share * ramp(prob_wild, WILD_ONSET, 1))
    if not belief:
        return Glitches.none(len(z))

    mass[0] = 0
    mass /= mass.sum()
    by_knot, by_law = np.tensordot(laws.ordinary, mass, 2), mass.sum(axis=1)
    ordinary = 1 - belief + belief * ((1 - upper) * by_knot[knot] + upper * by_knot[knot + 1])
    chances = (by_law * laws.share) @ laws.size_chances + 1e-12
    points, split = condense(2 * np.log(_SIZES)[None], chances[None] / chances.sum(), 2)
    log_odds = np.log(laws.share[1:] / (1 - laws.share[1:]))
    doubt = np.sqrt(by_law[1:] @ (log_odds - by_law[1:] @ log_odds) ** 2)
    # The first sliver of a chance does most to the largest estimates, so it is let in slowly.
    chance = belief**2 * chances.sum() * split[0]
    return Glitches(ordinary, np.exp(points[0]), chance, float(doubt), belief)


def _binned(knot: Ints, upper: Floats, weight: Floats) -> Floats:
    return np.bincount(knot, weight * (1 - upper), len(_KNOTS)).astype(float) + np.bincount(
        knot + 1, weight * upper, len(_KNOTS)
    )
