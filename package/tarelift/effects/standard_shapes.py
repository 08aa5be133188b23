"""Standard shapes (mean 0, spread 1) from which reference distributions are built, as look-up tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtr, stdtrit

from tarelift.arrays import Floats, Ints, normal_pdf

_SCORES = np.linspace(-4.5, 4.5, 181)
_KNOTS = 1024
_SQUEEZE = 2.0


def _power(exponent: float) -> Floats:
    """Density exp(-|x| ** exponent): Laplace at 1, normal at 2, towards uniform above."""
    return np.sign(_SCORES) * gammaincinv(1 / exponent, 1 - 2 * ndtr(-np.abs(_SCORES))) ** (1 / exponent)


def _two_piece(quantiles: Floats, ratio: float) -> Floats:
    """A symmetric shape with its right half stretched by `ratio` and the density kept continuous."""
    p, left = ndtr(_SCORES), 1 / (1 + ratio)
    inner = np.where(p < left, p / (2 * left), 0.5 + (p - left) / (2 - 2 * left))
    return np.interp(inner, p, quantiles) * np.where(p < left, 1, ratio)


def _catalogue() -> Iterator[tuple[str, Floats]]:
    """Each shape's kind, and its quantiles at `_SCORES`. Skewed ones come both ways."""
    p = ndtr(_SCORES)
    yield "normal", _SCORES
    yield "laplace", _power(1)
    yield from (("heavy", stdtrit(nu, p)) for nu in (1.5, 2, 2.5, 3, 4, 5.5, 9))
    yield from (("heavy", _power(exponent)) for exponent in (0.4, 0.55, 0.75, 1.4))
    yield from (("bounded", betaincinv(a, a, p)) for a in (0.4, 0.65, 1, 1.4, 2, 3.5))
    for teeth in (4, 5):
        yield "comb", np.floor(p * teeth) + 0.5 * (p * teeth % 1)
    skewed = [("exponential", gammaincinv(1, p))]
    skewed += [("one_sided", gammaincinv(k, p)) for k in (0.3, 0.55, 1.6, 2.6, 5, 14)]
    skewed += [("one_sided", np.exp(s * _SCORES)) for s in (0.45, 0.65, 0.85, 1.1)]
    pairs = ((0.5, 1.2), (0.6, 3), (1, 1.5), (1, 2.3), (1, 5), (1.6, 2.6), (2, 5))
    skewed += [("bounded_skewed", betaincinv(a, b, p)) for a, b in pairs]
    skewed += [("two_piece", _two_piece(_SCORES, ratio)) for ratio in (1.6, 3, 20)]
    bases = (_power(1), _power(0.65), stdtrit(3.5, p))
    skewed += [("two_piece", _two_piece(base, ratio)) for base, ratio in product(bases, (1.35, 2, 3.5))]
    for kind, quantiles in skewed:
        yield kind, quantiles
        yield kind, -quantiles[::-1]


@dataclass(frozen=True)
class Shapes:
    """CDFs and densities at knots that are even in z / (2 + |z|), which costs little to invert."""

    kinds: list[str]
    _cdf: Floats
    _with_density: Floats

    def of_kind(self, kind: str) -> list[int]:
        return [index for index, name in enumerate(self.kinds) if name == kind]

    def cdf(self, shape: Ints, z: Floats) -> Floats:
        """Of each row's shape at `z`."""
        share, line = _look_up(self._cdf, shape, z)
        share *= line[..., 1]
        share += line[..., 0]
        return share

    def cdf_and_density(self, shape: Ints, z: Floats) -> tuple[Floats, Floats]:
        share, lines = _look_up(self._with_density, shape, z)
        return lines[..., 0] + share * lines[..., 1], lines[..., 2] + share * lines[..., 3]


def _look_up(table: Floats, shape: Ints, z: Floats) -> tuple[Floats, Floats]:
    """The share of the way to the next knot, and the table's row. In place, as this is the fit's hot spot."""
    share = np.abs(z)
    share += _SQUEEZE
    np.divide(z, share, out=share)
    share *= (_KNOTS - 1) / 2
    share += (_KNOTS - 1) / 2
    below = np.floor(share)
    share -= below
    below += shape[..., None] * float(_KNOTS)
    return share, table.take(below.astype(np.int64), axis=0)


@cache
def standard_shapes() -> Shapes:
    squeezed = np.linspace(-1, 1, _KNOTS) * (1 - 1e-9)
    z = _SQUEEZE * squeezed / (1 - np.abs(squeezed))
    weight = normal_pdf(_SCORES) / normal_pdf(_SCORES).sum()
    kinds, cdfs = [], []
    for kind, quantiles in _catalogue():
        # Clipped moments, as the rough fit takes them, so that every fit starts near its answer.
        clipped = quantiles
        for _ in range(8):
            mean = weight @ clipped
            sd = np.sqrt(weight @ (clipped - mean) ** 2)
            clipped = np.clip(quantiles, mean - 6 * sd, mean + 6 * sd)
        kinds.append(kind)
        cdfs.append(ndtr(np.interp(mean + sd * z, quantiles, _SCORES, left=-np.inf, right=np.inf)))
    cdf = np.array(cdfs)
    # A value lies beside its rise to the next knot, so that one read of memory finds both.
    columns = [
        part.ravel()
        for table in (cdf, np.gradient(cdf, z, axis=1))
        for part in (table, np.diff(table, append=table[:, -1:]))
    ]
    return Shapes(kinds, np.column_stack(columns[:2]), np.column_stack(columns))
