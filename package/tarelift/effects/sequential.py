"""What ways of stopping early do to a test's last z-score and standard error, as tables.

A test's running sum is a Brownian motion. Whatever its effect, one that reaches z at a look has stayed inside
the earlier boundaries with the chance K(z) of a Brownian bridge, so it ends there with the density
K(z) * P(stop | z) * m(z), where m is the density that z would have had (Armitage, McPherson and Rowe 1969).
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift import tuning
from tarelift.arrays import Floats, Ints, normal_pdf

Z = np.linspace(-6, 6, 97)
# The log of a test's last standard error over its planned one.
LOG_EARLINESS = np.linspace(0, 1.5, 11)
_EFFECTS = 0.8 * np.sinh(np.linspace(-2.6, 2.6, 27))
# A power curve is matched by a probit at no effect and at this one, in planned standard errors.
_DETECTABLE = 2.5


@dataclass(frozen=True)
class StoppingRules:
    """A row for each rule. The first never stops early.

    `density` is rules x `Z` x `LOG_EARLINESS`, for effects of the usual size, and `ending` the same
    without the factor m. An effect of x planned standard
    errors wins with the chance Phi((x - `bar`) / `blur`).
    """

    prior: Floats
    density: Floats
    ending: Floats
    bar: Floats
    blur: Floats


def is_past(z: Floats, bar: float) -> Floats:
    """A soft step, since teams round, and use t or another variance. It also keeps results smooth."""
    return ndtr((z - bar) / tuning.BOUNDARY_BLUR)


def ran_to_end(z: Floats) -> Floats:
    """1 for a test so far from significance that no rule stopped it."""
    return 1 - is_past(np.abs(z), 1.5)


def locate(z: Floats) -> tuple[Ints, Floats]:
    """The point of `Z` below each z, and the share of the way to the next."""
    position = np.clip((z - Z[0]) / (Z[1] - Z[0]), 0, len(Z) - 1 - 1e-9)
    return position.astype(np.int64), position % 1


@cache
def stopping_rules(critical: float) -> StoppingRules:
    """`critical` is the z-score of a win."""
    never = _outcomes(np.array([critical]), True, critical)
    rules: list[tuple[Floats, ...]] = [never]
    prior = []
    for (looks, bar, slope, weight), is_two_sided in product(tuning.BOUNDARIES, (True, False)):
        always = _outcomes(bar * (looks / np.arange(1, looks + 1)) ** slope, is_two_sided, critical)
        for share in tuning.PEEKING_SHARES:
            rules.append(tuple(share * a + (1 - share) * b for a, b in zip(always, never, strict=True)))
            prior.append(weight)
    density, ending, power = map(np.array, zip(*rules, strict=True))
    null, detectable = ndtri(power).T
    blur = _DETECTABLE / (detectable - null)
    chances = np.append(1 - tuning.STOPPING_CHANCE, tuning.STOPPING_CHANCE * np.array(prior) / sum(prior))
    return StoppingRules(chances, density, ending, -null * blur, blur)


def _outcomes(bars: Floats, is_two_sided: bool, critical: float) -> tuple[Floats, Floats, Floats]:
    """The `density`, the `ending`, and the chances of a win at no effect and at a detectable one."""
    looks, step = len(bars), Z[1] - Z[0]
    density, power, inside = np.zeros((len(Z), len(LOG_EARLINESS))), np.zeros(2), np.ones(len(Z))
    ending = np.zeros_like(density)
    # Fat-tailed, with an sd of about one. `habits` lets the smooth part of any other shape differ.
    usual = np.exp(-(np.abs(np.arcsinh(_EFFECTS / 0.8)) ** 1.5))
    for look, bar in enumerate(bars, 1):
        stops = is_past(Z, bar) + is_two_sided * is_past(-Z, bar) if look < looks else 1
        ends, drift = inside * stops, np.sqrt(look / looks)
        place = np.maximum(1 - np.abs(LOG_EARLINESS + np.log(drift)) / LOG_EARLINESS[1], 0)
        density += np.outer(ends * (normal_pdf(Z[:, None] - drift * _EFFECTS) @ usual), place)
        ending += np.outer(ends, place)
        # A test that stops on the good side has won, on whichever side of the soft step it lies.
        is_win = np.clip((Z - critical) / step + 0.5, 0, 1)
        wins = inside * (is_past(Z, max(bar, critical)) if look < looks else is_win)
        power += step * normal_pdf(Z - drift * np.array([[0], [_DETECTABLE]])) @ wins
        inside = _bridge(look) @ (inside - ends)
    return density, ending, power


@cache
def _bridge(look: int) -> Floats:
    """From each z at the next look to the chances of each z at this one."""
    kernel = normal_pdf((Z - Z[:, None] * np.sqrt(look / (look + 1))) * np.sqrt(look + 1))
    return kernel / kernel.sum(axis=1, keepdims=True)
