"""The candidate reference families, and the prior over them.

A candidate is a mixture of standard shapes, with or without a spike at zero. Its parameters are each
component's location, log scale and log weight, then the spike's log weight. Their prior is normal:
parameters = mean + root @ xi, with xi standard normal, which also ties or fixes parameters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, Ints, quantile_by_row
from tarelift.effects.grid import EffectGrid
from tarelift.effects.standard_shapes import standard_shapes

_ABSENT = -60.0

_Start = tuple[Sequence[float], Sequence[float]]


@dataclass(frozen=True)
class _Family:
    """The last component takes each shape of `kind` in turn; any others are normal.

    `weight` is shared among those shapes and the `starts` (locations, log weights) of the search.
    `apart`, `unlike` and `uneven` are prior spreads among the components' locations, log scales and
    log weights. A slab beside a spike lies about `from_zero` from it; other families may lie anywhere.
    """

    weight: float
    kind: str = "normal"
    log_scales: Sequence[float] = (0.0,)
    starts: Sequence[_Start] = (((0.0,), (0.0,)),)
    apart: float = 1.2
    unlike: float = 0.7
    uneven: float = 1.0
    has_spike: bool = False
    from_zero: float = 0.0
    reaches_outliers: bool = False


_PAIRS = (((-0.8, 0.8), (0, 0)), ((-0.4, 1.7), (0.7, -0.7)), ((0.4, -1.7), (0.7, -0.7)))
_TRIPLES = (
    ((-1.1, 0, 1.1), (0, 0, 0)),
    ((-1.8, 0, 1.8), (-0.6, 1.2, -0.6)),
    ((-0.6, 0.6, 2.2), (0.9, 0.1, -1)),
    ((0.6, -0.6, -2.2), (0.9, 0.1, -1)),
)
# The weights and spreads were chosen like the constants of `tuning`, by quantile error.
_SINGLES = (
    _Family(1.5, "normal"),
    _Family(0.5, "laplace"),
    _Family(2.0, "heavy"),
    _Family(1.2, "bounded"),
    _Family(0.4, "exponential"),
    _Family(1.2, "one_sided"),
    _Family(0.6, "bounded_skewed"),
    _Family(1.2, "two_piece"),
    _Family(0.2, "comb"),
    _Family(0.4, "normal", (0.5,), has_spike=True, from_zero=0.1),
    _Family(0.3, "normal", (0.5,), has_spike=True, from_zero=1.5),
    _Family(0.3, "laplace", (0.5,), has_spike=True, from_zero=0.3),
    _Family(0.2, "exponential", (0.5,), has_spike=True, from_zero=1.5),
    # `single_shapes` makes this one quiet.
    _Family(1.5, "normal"),
)
_MIXTURES = (
    _Family(0.6, "normal", (-0.9, 0.6), [((0, 0), (0.7, -0.7))], apart=0.15),
    _Family(0.3, "normal", (-2.8, 0.4), [((0, 0), (0.2, -0.2))], apart=0.4),
    _Family(0.3, "laplace", (-2.8, 0.4), [((0, 0), (0.2, -0.2))], apart=0.4),
    _Family(0.6, "normal", (-0.2, 0), [((0, 0), (2.5, -2.5))], apart=0.3, uneven=2.5, reaches_outliers=True),
    _Family(1.0, "normal", (-0.6, -0.6), _PAIRS),
    _Family(1.0, "normal", (-0.9, -0.9), _PAIRS, unlike=0, uneven=0.6),
    _Family(0.3, "normal", (-0.5, -0.5), [((-1.2, 1.2), (0, 0))], apart=1.8, unlike=0.3, has_spike=True),
    _Family(0.7, "normal", (-0.8, -0.8, -0.8), _TRIPLES),
    _Family(0.6, "normal", (-1.3, -1.3, -1.3), _TRIPLES, unlike=0, uneven=0.6),
)
MIXTURES_WEIGHT = sum(family.weight for family in _MIXTURES)


@dataclass(frozen=True)
class Candidates:
    """Candidates padded to one number of components, a row each. xi[0] moves all components together."""

    shape: Ints
    mean: Floats
    root: Floats
    start: Floats
    log_prior: Floats

    def take(self, rows: Ints) -> "Candidates":
        return Candidates(*[column.take(rows, axis=0) for column in vars(self).values()])


@dataclass(frozen=True)
class Situation:
    """What the prior takes from the corpus, in the rough fit's units. `unseen` is how far a drawer hides
    the bulk of the effects, and `noise` the typical one."""

    n: float
    zero: float
    unseen: float
    centre_error: float
    reach: float
    noise: float


def single_shapes(situation: Situation, is_normal_only: bool) -> Candidates:
    singles = _place(situation, *_catalogue(True))
    # A handful of experiments says nothing of shape, and gets the hierarchical normal model.
    singles.log_prior[[0, -1]] += np.log1p(tuning.NORMAL_ODDS * (tuning.FEW_FOR_SHAPE / situation.n) ** 3)
    if is_normal_only:
        return singles.take(np.array([0]))
    # It says little of size either, and effects that a test was not sized to see are seldom large.
    singles.mean[-1, :2], singles.start[-1] = (
        (situation.zero, np.log(tuning.QUIET_SCALE * situation.noise)),
        0,
    )
    singles.root[-1, :2, :2] = np.diag([tuning.QUIET_MEAN_SD * situation.noise, tuning.QUIET_LOG_SCALE_SD])
    singles.log_prior[-1] += np.log1p(tuning.QUIET_DRAWER_ODDS * situation.unseen)
    return singles


def mixtures(situation: Situation) -> Candidates:
    return _place(situation, *_catalogue(False))


def typical_effect_prior(cells: EffectGrid, cdf: Floats, variance: Floats, situation: Situation) -> Floats:
    """A factor on each distribution's prior: in many programmes the median idea does next to nothing.

    It is bounded, so data that say otherwise soon overrule it. A spike at zero has said it already.
    """
    median = quantile_by_row(cells.edges - cells.zero, cdf, 0.5)
    closeness = np.exp(-0.5 * median**2 / (tuning.NEAR_ZERO**2 * np.abs(variance) + 1e-12))
    odds = tuning.NEAR_ZERO_ODDS / (1 + (tuning.FEW_FOR_SHAPE / situation.n) ** 2)
    return 1 + odds * closeness * (cdf[:, cells.zero_cell + 1] - cdf[:, cells.zero_cell] < 0.02)


def _place(situation: Situation, blank: Candidates, from_zero: Floats, outlier_scale: Floats) -> Candidates:
    """Fill in the parts of the prior that depend on the corpus."""
    # Wide enough to leave the mean free, yet not so wide that a spike at zero wins by default.
    anywhere = np.sqrt(
        0.25 + (1 - situation.unseen) * (min(situation.zero**2, 4) + 36 * situation.centre_error**2)
    )
    # The recorded estimates then don't show where the bulk is, so it is looked for near zero, and no
    # wider than they are.
    bulk = situation.unseen * situation.zero
    is_slab = from_zero > 0
    location_sd = np.where(is_slab, from_zero, anywhere * (1 + 0.4 * (blank.shape.shape[1] > 1)))
    mean = blank.mean + outlier_scale * np.log(max(situation.reach / 1.5, 4))
    root, start = blank.root.copy(), blank.start.copy()
    width = blank.shape.shape[1]
    mean[:, :width] += np.where(is_slab, situation.zero, bulk)[:, None]
    mean[:, width : 2 * width] -= situation.unseen * tuning.LOG_SCALE_MEAN / min(width, 2)
    root[:, :, 0] *= location_sd[:, None]
    start[:, 0] = (from_zero > 1) * (-2 * situation.zero / location_sd).clip(-2, 2)
    return Candidates(blank.shape, mean, root, start, blank.log_prior.copy())


@cache
def _catalogue(is_single: bool) -> tuple[Candidates, Floats, Floats]:
    """The candidates, each one's `from_zero`, and a mark on any log scale that must reach the outliers."""
    families = _SINGLES if is_single else _MIXTURES
    width = max(len(family.log_scales) for family in families)
    rows = [row for family in families for row in _rows(family, width)]
    shape, mean, root, start, log_prior, from_zero, outlier_scale = map(np.array, zip(*rows, strict=True))
    return Candidates(shape, mean, root, start, log_prior), from_zero, outlier_scale


def _rows(family: _Family, width: int) -> Iterator[tuple]:
    k, size = len(family.log_scales), 3 * width + 1
    locations, scales, weights = (slice(block * width, block * width + k) for block in range(3))
    lift = tuning.LOG_SCALE_MEAN / (1 if k == 1 else 2)
    mean, outlier_scale = np.zeros(size), np.zeros(size)
    mean[2 * width :] = _ABSENT
    mean[scales], mean[weights] = np.add(family.log_scales, lift), 0
    mean[-1] = tuning.SPIKE_MEAN if family.has_spike else _ABSENT
    outlier_scale[scales.stop - 1] = family.reaches_outliers

    # Each block has one direction that moves its components together, and k - 1 that move them apart.
    contrasts = np.linalg.qr(np.tril(np.ones((k, k))))[0][:, 1:]
    together = np.ones((k, 1))
    directions = [
        (locations, np.hstack([together, family.apart * contrasts])),
        (scales, np.hstack([together * tuning.LOG_SCALE_SD[k > 1], family.unlike * contrasts])),
        (weights, family.uneven * contrasts),
        (slice(-1, None), np.full((1, int(family.has_spike)), tuning.SPIKE_SD)),
    ]
    root, used = np.zeros((size, max(3, 3 * width - 1))), 0
    for parameters, columns in directions:
        root[parameters, used : (used := used + columns.shape[1])] = columns

    shapes = standard_shapes().of_kind(family.kind)
    log_prior = np.log(family.weight / len(shapes) / len(family.starts))
    for start_locations, start_weights in family.starts:
        gap = np.zeros(size)
        gap[locations], gap[scales], gap[weights] = start_locations, -lift, start_weights
        start = np.linalg.pinv(root) @ gap
        for shape in shapes:
            components = [0] * (k - 1) + [shape] + [0] * (width - k)
            yield components, mean, root, start, log_prior, family.from_zero, outlier_scale
