"""The candidate reference families, and the prior over them.

A candidate is a mixture of standard shapes, with or without a spike at zero. Its parameters are each
component's location, log scale and log weight, then the spike's log weight. Their prior is normal:
parameters = mean + root @ xi, with xi standard normal, which also ties or fixes parameters.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from tarelift.arrays import Floats, Ints, invert_cdf
from tarelift.effects.cells import Cells, cumulate
from tarelift.effects.shapes import standard_shapes

_ABSENT = -60.0
# Centred above the pilot's spread, this acts like a flat prior on the scale where the data are weak.
_LOG_SCALE_MEAN, _LOG_SCALE_SD = 0.85, 1.1
_NEAR_ZERO = 0.15
_NEAR_ZERO_ODDS = 3.0
_SMALL_CORPUS = 25

# Prior weight of each kind of single shape, shared among the shapes of that kind.
_SINGLE = {
    "normal": 1.5,
    "laplace": 0.5,
    "heavy": 2.0,
    "bounded": 1.2,
    "exponential": 0.4,
    "one_sided": 1.2,
    "bounded_skewed": 0.6,
    "two_piece": 1.2,
}
# Spike and slab: the slab's kind, its prior distance from zero, and the weight.
_SPIKED = (
    ("normal", 0.1, 0.4),
    ("normal", 1.5, 0.3),
    ("laplace", 0.3, 0.3),
    ("exponential", 1.5, 0.2),
)
_MIXED = {
    "scale": 0.6,
    "peak": 0.3,
    "two": 1.0,
    "twin": 1.0,
    "three": 0.6,
    "triplet": 0.5,
    "four": 0.2,
    "spiked": 0.3,
}


@dataclass(frozen=True)
class Candidates:
    """Candidates with one number of components, a row each. `family` labels those that are alike."""

    shape: Ints
    mean: Floats
    root: Floats
    start: Floats
    log_prior: Floats

    def take(self, rows: Ints) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def parameters(self, xi: Floats) -> Floats:
        return self.mean + np.matvec(self.root, xi)


@dataclass(frozen=True)
class Situation:
    """What the prior takes from the corpus, in the pilot's units."""

    n: float
    zero: float
    centre_error: float
    reach: float

    @property
    def location_sd(self) -> float:
        """Wide enough to leave the mean free, yet not so wide that a spike at zero wins by default."""
        return float(np.sqrt(0.25 + min(self.zero**2, 4) + 36 * self.centre_error**2))


def candidates(situation: Situation, is_normal_only: bool) -> list[Candidates]:
    singles = _stack(list(_singles(situation)))
    if is_normal_only:
        return [singles.take(np.array([0]))]
    return [singles, _stack(list(_mixtures(situation, 2))), _stack(list(_mixtures(situation, 4)))]


def typical_effect_prior(cells: Cells, mass: Floats, situation: Situation) -> Floats:
    """A factor on each distribution's prior: in many programmes the median idea does next to nothing.

    It is bounded, so data that say otherwise soon overrule it. A spike at zero has said it already.
    """
    median = invert_cdf(cells.edges - cells.zero, cumulate(mass), np.array([0.5]))[:, 0]
    closeness = np.exp(-0.5 * median**2 / (_NEAR_ZERO**2 * cells.moments(mass)[1] + 1e-12))
    odds = _NEAR_ZERO_ODDS / (1 + (_SMALL_CORPUS / situation.n) ** 2)
    return 1 + odds * closeness * (mass[:, cells.zero_cell] < 0.02)


_Starts = list[tuple[Sequence[float], Sequence[float]]]
_Row = tuple[Sequence[int], Floats, Floats, Floats, float]


def _stack(rows: list[_Row]) -> Candidates:
    shape, mean, root, start, weight = (np.array(column) for column in zip(*rows, strict=True))
    return Candidates(shape, mean, root, start, np.log(weight))


def _singles(situation: Situation) -> Iterator[_Row]:
    shapes = standard_shapes()
    mean, start = (
        np.array([0, _LOG_SCALE_MEAN, 0, _ABSENT]),
        np.array([0, -_LOG_SCALE_MEAN / _LOG_SCALE_SD, 0]),
    )
    root = np.diag([situation.location_sd, _LOG_SCALE_SD, 0, 0])[:, [0, 1, 3]]
    for kind, weight in _SINGLE.items():
        members = shapes.of_kind(kind)
        # A handful of experiments says nothing of shape, and gets the hierarchical normal model.
        weight += 20 * (_SMALL_CORPUS / situation.n) ** 3 if kind == "normal" else 0
        yield from (([shape], mean, root, start, weight / len(members)) for shape in members)
    mean = np.array([situation.zero, 0.5 + _LOG_SCALE_MEAN, 0, 0.5])
    for kind, distance, weight in _SPIKED:
        members = shapes.of_kind(kind)
        root = np.array([[distance, 0, 0], [0, _LOG_SCALE_SD, 0], [0, 0, 0], [0, -0.5, 1.3]])
        start = np.array([np.clip(-2 * situation.zero / distance, -2, 2) * (distance > 1), start[1], 0])
        yield from (([shape], mean, root, start, weight / len(members)) for shape in members)


def _mixtures(situation: Situation, width: int) -> Iterator[_Row]:
    """Mixtures of normals: of two components if `width` is 2, otherwise of three and four."""

    def family(
        name: str,
        starts: _Starts,
        log_scales: Sequence[float],
        apart: float = 1.2,
        unlike: float = 0.7,
        uneven: float = 1.0,
        spike: bool = False,
        last: str = "normal",
    ) -> Iterator[_Row]:
        """`starts` holds locations and log weights. The next three are prior spreads among components."""
        k = len(log_scales)
        mean = np.concatenate([np.zeros(2 * width), np.full(width + 1, _ABSENT)])
        mean[width : width + k], mean[2 * width : 2 * width + k] = np.add(log_scales, _LOG_SCALE_MEAN / 2), 0
        mean[-1] = 0.5 if spike else _ABSENT
        root = np.zeros((3 * width + 1, 3 * width + 1))
        spreads = (situation.location_sd, apart), (0.8, unlike), (0, uneven)
        for block, (common, own) in enumerate(spreads):
            at = slice(block * width, block * width + k)
            root[at, at] = own * np.eye(k) + (np.sqrt(own**2 + k * common**2) - own) / k
        root[-1, -1] = 1.3 * spike
        inverse = np.linalg.pinv(root)
        for locations, log_weights in starts:
            gap = np.zeros_like(mean)
            gap[:k], gap[2 * width : 2 * width + k] = locations, log_weights
            gap[width : width + k] = -_LOG_SCALE_MEAN / 2
            yield (
                [0] * (width - 1) + standard_shapes().of_kind(last),
                mean,
                root,
                inverse @ gap,
                _MIXED[name] / len(starts),
            )

    pairs: _Starts = [((-0.8, 0.8), (0, 0)), ((-0.4, 1.7), (0.7, -0.7)), ((0.4, -1.7), (0.7, -0.7))]
    triples: _Starts = [((-1.1, 0, 1.1), (0, 0, 0)), ((-1.8, 0, 1.8), (-0.6, 1.2, -0.6))]
    triples += [((-0.6 * s, 0.6 * s, 2.2 * s), (0.9, 0.1, -1)) for s in (1, -1)]
    if width == 2:
        yield from family("scale", [((0, 0), (0.7, -0.7))], (-0.9, 0.6), apart=0.15)
        for slab in ("normal", "laplace"):
            yield from family("peak", [((0, 0), (0.2, -0.2))], (-2.8, 0.4), apart=0.4, last=slab)
        yield from family("two", pairs, (-0.6, -0.6))
        yield from family("twin", pairs, (-0.9, -0.9), unlike=0, uneven=0.6)
        yield from family("spiked", [((-1.2, 1.2), (0, 0))], (-0.5, -0.5), apart=1.8, unlike=0.3, spike=True)
        wide = np.log(max(situation.reach / 1.5, 4))
        yield from family("scale", [((0, 0), (2.5, -2.5))], (-0.2, wide), apart=0.3, uneven=2.5)
    else:
        yield from family("three", triples, (-0.8, -0.8, -0.8))
        yield from family("triplet", triples, (-1.3, -1.3, -1.3), unlike=0, uneven=0.6)
        yield from family("four", [((-1.4, -0.45, 0.45, 1.4), (0, 0, 0, 0))], (-1.2,) * 4, unlike=0.4)
