"""A first normal fit to a corpus, and bins that make later fits nearly independent of its size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, Ints, median

_CLIP = 4.0
_QUIETEST = -2.5
_FIRST_SAMPLE = 2000
# Keeps bin edges off the round numbers where rounded input piles up.
EDGE_OFFSET = 0.381966


@dataclass(frozen=True)
class RoughNormal:
    """Robust normal moments of the effects. `spread` is never less than the data could tell from 0."""

    centre: float
    spread: float
    centre_error: float

    @property
    def zero(self) -> float:
        """Where an effect of 0 lies, once estimates are centred and divided by the spread."""
        return -self.centre / self.spread

    def mirrored(self) -> "RoughNormal":
        return RoughNormal(-self.centre, self.spread, self.centre_error)


def relevance(z: Floats) -> Floats:
    """1 for most estimates. One very many sds from the rest is of another kind, and says nothing of them."""
    near, far = tuning.STRANGER_DISTANCES
    return ((far - np.abs(z)) / (far - near)).clip(0.0, 1.0)


def fit_rough_normal(estimate: Floats, noise: Floats) -> RoughNormal:
    """Fisher scoring for y ~ N(centre, variance + noise²), with outlying residuals clipped."""
    # A sample gets close, and the whole corpus finishes.
    sample = slice(None, None, 1 + len(noise) // _FIRST_SAMPLE)
    noise_variance = noise**2
    centre = median(estimate[sample])
    variance = np.sort((estimate[sample] - centre) ** 2)[int(0.9 * len(noise[sample]))] / 2.7
    resolution = median(noise_variance[sample]) / np.sqrt(len(noise))
    for rows in [sample] * 5 + [slice(None)] * 2:
        weight = 1 / (noise_variance[rows] + (variance + resolution))
        root = np.sqrt(weight)
        residual = (estimate[rows] - centre) * root
        share = relevance(residual) + 1e-9
        counted, residual = share * weight, residual.clip(-_CLIP, _CLIP)
        information, total = float(counted @ weight), float(counted.sum())
        centre += float((share * root) @ residual) / total
        step = (float((counted * residual) @ residual) - total) / information
        variance = max(variance + resolution + step, 0)
        resolution = (2 / information * len(weight) / len(noise)) ** 0.5
    return RoughNormal(float(centre), float(np.sqrt(variance + resolution)), total**-0.5)


@dataclass(frozen=True)
class Bins:
    """Estimates of like value and noise. `blur` is the variance of the estimates within each bin, and
    `index` is each estimate's bin."""

    count: Floats
    estimate: Floats
    noise: Floats
    blur: Floats
    index: Ints

    @cached_property
    def relevance(self) -> Floats:
        return relevance(self.estimate / np.sqrt(1 + self.noise**2))

    def mean(self, values: Floats) -> Floats:
        """Of a value that each estimate has."""
        return np.bincount(self.index, values) / self.count

    def sharp_noise(self, stretch: Floats | float) -> Floats:
        """The noise that is left in a bin's mean, since averaging removed the blur."""
        variance = stretch * self.noise**2
        return np.sqrt(np.maximum(variance - self.blur, variance / 4))


def _arcsinh(values: Floats) -> Floats:
    """In single precision, which is enough to choose a bin, and at a third of NumPy's cost."""
    size = np.minimum(np.abs(values), 1e18).astype(np.float32)
    return np.copysign(np.log(size + np.sqrt(size * size + 1)), values)


def bin_estimates(estimate: Floats, noise: Floats, noise_step: float = 0.55) -> Bins:
    """Bin estimates that are in the rough fit's units: centred on 0, with an effect spread of 1.

    Averaging z-scores, not estimates, keeps a bin true to its members although their noise differs a little.
    """
    total = np.sqrt(1 + noise**2)
    z = estimate / total
    log_noise = np.log(noise)
    level = np.floor(np.maximum(log_noise, _QUIETEST) / noise_step + EDGE_OFFSET).astype(np.int64)
    level -= (lowest := level.min())
    level_noise = np.exp((np.arange(level.max() + 1) + lowest) * noise_step)
    width = (0.6 * level_noise / np.sqrt(1 + level_noise**2)).clip(0.07, 0.35)
    step = np.floor(_arcsinh(z / 4) * (4 / width).take(level) + EDGE_OFFSET).astype(np.int64)
    step -= step.min()
    key = level * (step.max() + 1) + step
    tally = np.bincount(key)
    index, count = ((tally > 0).cumsum() - 1).take(key), tally[tally > 0].astype(float)

    def mean(values: Floats) -> Floats:
        return np.bincount(index, values) / count

    mean_z, bin_noise = mean(z), np.exp(mean(log_noise))
    bin_total = np.sqrt(1 + bin_noise**2)
    blur = mean((z - mean_z.take(index)) ** 2) * bin_total**2
    return Bins(count, mean_z * bin_total, bin_noise, blur, index)
