"""How far segments' effects lie from their experiment's, learned from the programme's own segments.

A segment with the share w of the users has the effect x + gap, where x is the whole experiment's. Its error
is part of the whole's, so the difference of the two estimates reads the gap with the variance s² (1 - w), and
says nothing of x. That holds for each segment whichever others it overlaps.

A gap is what segments of that name usually show, a + b x, plus a normal whose variance is (1 - w) times one
of a ladder of fixed sizes or of multiples of x². The ladder's weights, a and b are fitted to the other
experiments' segments, so that no estimate counts twice.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints, blocks, softmax
from tarelift.bias.batches import Rowwise
from tarelift.bias.mixture import Mixtures

# Standard deviations of a gap: in the median segment's standard errors, then in the experiment's effect.
_FIXED = np.array([0, 0.25, 0.5, 1, 2, 4, 8, 32, 256, 4096])
_PROPORTIONAL = np.array([0.25, 0.5, 1, 2])
# Until segments show otherwise, they differ by less than their errors. This counts as three experiments.
_PRIOR = np.array([0.9, 0.45, 0.4, 0.25, 0.1, 0.04, 0.02, 0.01, 0.002, 0.0005, 0.3, 0.3, 0.2, 0.05])
# A name's own weights count for half once this many experiments have it.
_FEW_OF_A_NAME = 5
_USUAL_SDS = np.array([1e-6, 0.1, 0.25, 0.5, 1, 2, 4])
_ROUNDS = 80
_LARGEST_SHARE = 0.95


@dataclass(frozen=True)
class Segments(Rowwise):
    """One metric's segments, on the scale modelled and with the noise that placebos add to sampling errors.

    `difference` is a segment's estimate less its experiment's, and `share` its part of the users, or NaN.
    `name` and `experiment` are codes. The rest describe the whole experiment: its error, the share of its
    noise's variance that this is, its estimate less bias, and its posterior.
    """

    difference: Floats
    std_error: Floats
    share: Floats
    name: Ints
    experiment: Ints
    teaches: Bools
    whole_error: Floats
    sampling_share: Floats
    whole_estimate: Floats
    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats


class ShrunkSegments(NamedTuple):
    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats


def shrink_segments(segments: Segments, level: float) -> ShrunkSegments:
    """A segment that is all of its experiment keeps the experiment's posterior."""
    found = np.array([segments.mean, segments.sd, segments.lower, segments.upper])
    is_all = np.isclose(segments.std_error, segments.whole_error, 1e-6, 0)
    is_all &= np.abs(segments.difference) <= 1e-6 * segments.whole_error
    if not is_all.all():
        found[:, ~is_all] = _shrink_parts(segments.take(~is_all), level)
    return ShrunkSegments(*found)


def _shrink_parts(parts: Segments, level: float) -> Floats:
    gap, noise, share, by_effect = _read_gaps(parts)
    unit = np.median(parts.std_error[parts.teaches] if parts.teaches.any() else parts.std_error)
    size = np.hypot(parts.mean, parts.sd)
    ladder = np.hstack([np.tile(unit * _FIXED, (len(gap), 1)), np.outer(size, _PROPORTIONAL)])
    ladder = (1 - share)[:, None] * ladder**2
    peers = _Peers(parts)
    precision = np.vecdot(peers.chances(gap, noise[:, None] + ladder), 1 / (noise[:, None] + ladder))
    slope, slope_doubt = peers.coefficient(gap, parts.mean, precision, _USUAL_SDS / 2)
    shift, doubt = peers.coefficient(gap - slope * parts.mean, 1 + 0 * gap, precision, _USUAL_SDS * unit)
    usual, by_effect = shift + slope * parts.mean, by_effect - slope
    prior = ladder + (doubt + slope_doubt * size**2)[:, None]
    # Doubt about the whole effect blurs the reading of the gap, and is part of the segment's own doubt.
    spread = prior + (noise + (by_effect * parts.sd) ** 2)[:, None]
    chance, keep = peers.chances(gap - usual, spread), prior / spread
    mean = (parts.mean + usual)[:, None] + keep * (gap - usual)[:, None]
    follows, own = 1 + slope[:, None] + keep * by_effect[:, None], prior * (1 - keep) ** 2
    own += keep**2 * noise[:, None] + 1e-24 * unit**2

    # The whole's posterior is lopsided, so each end of the interval takes the spread on its own side.
    z, found = ndtri((1 + level) / 2), np.empty((4, len(gap)))
    sds = parts.sd, np.maximum(parts.mean - parts.lower, 0) / z, np.maximum(parts.upper - parts.mean, 0) / z
    for rows in blocks(*chance.shape):
        middle, below, above = (
            Mixtures(chance[rows], mean[rows], np.sqrt(own[rows] + (follows[rows] * sd[rows, None]) ** 2))
            for sd in sds
        )
        found[:, rows] = *middle.moments(), below.summary(level)[2], above.summary(level)[3]
    return found


def _read_gaps(parts: Segments) -> tuple[Floats, Floats, Floats, Floats]:
    """Each gap's reading and its variance, the segment's share, and the reading's slope in the whole effect.

    Without sizes, users are taken to be equally noisy, so that a share is one of precision. With them, a
    noisy segment carries more than its share of the whole's error, which is then regressed out.
    """
    ratio = (parts.whole_error / parts.std_error) ** 2
    share = np.where(np.isnan(parts.share), np.minimum(ratio, 1 / ratio), parts.share)
    share = np.minimum(share, _LARGEST_SHARE * np.minimum(np.sqrt(ratio), 1))
    excess = share / ratio - 1
    noise = parts.std_error**2 * (1 - share**2 / ratio)
    noise += (excess * parts.whole_error) ** 2 * (1 - parts.sampling_share)
    by_effect = excess * parts.sampling_share
    return parts.difference - by_effect * (parts.whole_estimate - parts.mean), noise, share, by_effect


class _Peers:
    """What the segments of the other experiments say of each segment."""

    def __init__(self, parts: Segments) -> None:
        self._teaches = parts.teaches
        self._name, self._experiment, self._both = (
            np.unique(code, return_inverse=True)[1]
            for code in (parts.name, parts.experiment, parts.experiment * (parts.name.max() + 1) + parts.name)
        )

    def _of_name(self, values: Floats) -> np.ndarray:
        taught = values * self._teaches
        return np.bincount(self._name, taught)[self._name] - np.bincount(self._both, taught)[self._both]

    def chances(self, residual: Floats, variance: Floats) -> Floats:
        """Segments x ladder: the posterior of each step, by collapsed variational Bayes (Asuncion 2009)."""
        likelihood = softmax(-(residual[:, None] ** 2 / variance + np.log(variance)) / 2).T + 1e-300
        # An experiment's segments are tied to each other, and two halves are one reading.
        weight = self._teaches / np.sqrt(2 * np.bincount(self._experiment))[self._experiment]
        prior = _PRIOR[:, None]
        for _ in range(_ROUNDS):
            chance = likelihood * prior
            chance /= chance.sum(axis=0)
            taught = chance * weight
            own = np.array([np.bincount(self._experiment, step) for step in taught])
            prior = (_PRIOR[:, None] + own.sum(axis=1, keepdims=True) - own)[:, self._experiment]
            prior /= prior.sum(axis=0)
        overall = _FEW_OF_A_NAME * prior
        for _ in range(_ROUNDS):
            chance = likelihood * prior
            chance /= chance.sum(axis=0)
            prior = overall + np.maximum([self._of_name(step) for step in chance], 0)
        return chance.T

    def coefficient(self, gap: Floats, term: Floats, precision: Floats, sds: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of the name's coefficient on `term`, whose prior sd is one of `sds`. Each
        is weighed by how well it predicts the gaps that it leaves out."""
        variance = 1 / (np.maximum(self._of_name(precision * term**2), 0) + sds[:, None] ** -2)
        mean = variance * self._of_name(precision * term * gap)
        spread = 1 / precision + variance * term**2
        misfit = (gap - mean * term) ** 2 / spread + np.log(spread)
        # Segments come in mirrored sets, so each has half a say. The larger sds start less likely.
        chance = softmax(-misfit @ self._teaches / 4 - np.arange(len(sds)))
        return chance @ mean, chance @ (variance + (mean - chance @ mean) ** 2)
