"""A first normal fit to a corpus, and bins that make later fits nearly independent of its size."""

from dataclasses import dataclass

import numpy as np

from tarelift.arrays import Floats

_CLIP = 4.0
_NOISE_STEP = 0.4
# Keeps bin edges off the round numbers where rounded input piles up.
_OFFSET = 0.381966


@dataclass(frozen=True)
class Pilot:
    """Robust normal moments of the effects. `spread` is never less than the data could tell from 0."""

    centre: float
    spread: float
    centre_error: float


def fit_pilot(estimate: Floats, noise: Floats) -> Pilot:
    """Fisher scoring for y ~ N(centre, variance + noise²), with outlying residuals clipped."""
    centre = np.median(estimate)
    variance, noise_variance = np.median((estimate - centre) ** 2), noise**2
    resolution = np.median(noise_variance) / np.sqrt(len(noise))
    for _ in range(10):
        weight = 1 / (noise_variance + variance + resolution)
        residual = np.clip((estimate - centre) * np.sqrt(weight), -_CLIP, _CLIP)
        information = weight @ weight
        centre += np.sqrt(weight) @ residual / weight.sum()
        step = weight @ (residual**2 - 1) / information
        variance = max(variance + resolution + step, 0)
        resolution = np.sqrt(resolution * np.sqrt(2 / information))
    return Pilot(float(centre), float(np.sqrt(variance + resolution)), float(weight.sum() ** -0.5))


@dataclass(frozen=True)
class Bins:
    """Estimates of like value and noise. `blur` is the variance of the estimates within each bin."""

    count: Floats
    estimate: Floats
    noise: Floats
    blur: Floats
    size: Floats


def bin_estimates(estimate: Floats, noise: Floats, size: Floats) -> Bins:
    """Bin estimates that are in the pilot's units: centred on 0, with an effect spread of 1.

    `size` is any positive trait that the bins should keep apart too. Averaging z-scores, not
    estimates, keeps a bin true to its members although their noise differs a little.
    """
    total = np.sqrt(1 + noise**2)
    z = estimate / total
    log_noise, log_size = np.log(noise), np.log(size)
    level = np.floor(np.maximum(log_noise, -3) / _NOISE_STEP + _OFFSET).astype(np.int64)
    level -= (lowest := level.min())
    level_noise = np.exp((np.arange(level.max() + 1) + lowest) * _NOISE_STEP)
    width = np.clip(0.4 * level_noise / np.sqrt(1 + level_noise**2), 0.04, 0.25)
    step = np.floor(4 * np.arcsinh(z / 4) / width[level] + _OFFSET).astype(np.int64)
    kind = np.floor((log_size - log_size.min()) / _NOISE_STEP + _OFFSET).astype(np.int64)
    step -= step.min()
    key = (kind * (level.max() + 1) + level) * (step.max() + 1) + step
    index = (np.cumsum(np.bincount(key) > 0) - 1)[key]
    count = np.bincount(index).astype(float)

    def mean(values: Floats) -> Floats:
        return np.bincount(index, values) / count

    mean_z, bin_noise = mean(z), np.exp(mean(log_noise))
    bin_total = np.sqrt(1 + bin_noise**2)
    blur = mean((z - mean_z[index]) ** 2) * bin_total**2
    return Bins(count, mean_z * bin_total, bin_noise, blur, np.exp(mean(log_size)))
