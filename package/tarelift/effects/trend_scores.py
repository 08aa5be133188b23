"""The scores of the quick model under which `trends` are fitted.

An effect is ratio * (u + offset), and u is a skewed scale mixture of normals. Its shape has a mean, a skew,
a log scale and log weights. Single precision halves the cost, and the scores are summed in double.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tarelift.arrays import Floats, normal_pdf, quick_normal_cdf, softmax
from tarelift.effects.corpus import Corpus, Drawer

_VARIANCES = np.array([0.04, 0.35, 1.3, 6, 60], dtype=np.float32)[:, None]
_LOG_WEIGHTS = np.log([0.2, 0.35, 0.35, 0.09, 0.01])
_SKEW = np.minimum(np.sqrt(_VARIANCES), 2) - 0.8
N_WEIGHTS = len(_LOG_WEIGHTS)
# A noise, and an estimate in its own sds, say no more beyond this. Single precision could not hold them.
_FARTHEST = 1e5


@dataclass(frozen=True)
class Scorer:
    """Experiments in rough spreads. `variance` and `chance` are components of the noise x 1 x experiments."""

    estimate: Floats
    noise_variance: Floats
    variance: Floats
    chance: Floats
    drawer: Drawer | None
    stretch: Floats

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        noise = np.minimum(corpus.noise, _FARTHEST)
        reach = _FARTHEST * (1 + noise)
        given = np.minimum(np.maximum(corpus.estimate, -reach), reach), noise
        estimate, noise, stretch, chance = (
            values.astype(np.float32, order="C")
            for values in (*given, corpus.stretch.T[:, None], corpus.chance.T[:, None])
        )
        return cls(estimate, noise**2, noise**2 * stretch, chance, corpus.drawer, stretch)

    def scores(self, shape: Floats, log_ratio: Floats, offset: Floats) -> tuple[Floats, Floats, Floats]:
        """Each estimate's scores for the shape's parameters, its log ratio and its offset.

        Where all share a `log_ratio` or an `offset`, one value will do.
        """
        weight = softmax(_LOG_WEIGHTS + shape[3:]).astype(np.float32)[:, None]
        centre, skew, log_scale = shape[:3].tolist()
        ratio, offset = np.exp(log_ratio.astype(np.float32)), (offset + centre).astype(np.float32)
        mean = ratio * (offset + skew * _SKEW)
        spread = _VARIANCES * (ratio * float(np.exp(log_scale))) ** 2
        # Components of the noise x components of u x experiments.
        gap, chance, precision = self.estimate - mean, self.chance * weight, 1 / (spread + self.variance)
        pull = gap * precision
        squared = (pull * gap).clip(0.0, 100.0)
        share = chance * np.sqrt(precision) * np.exp(-0.5 * squared)
        # A trace of Cauchy takes any estimate that no component could have given.
        width = ratio * ratio + self.noise_variance
        found = share.sum(axis=(0, 1))
        inverse = 1 / (found + 1e-4 * np.sqrt(width) / (9 * width + gap[1] ** 2))
        share *= inverse
        by_mean, by_variance = share * pull, share * precision * (squared - 1)
        by_weight = _over_noise(share) - weight * (found * inverse)
        if drawer := self.drawer:
            # Each estimate's density is divided by the chance that its experiment was recorded.
            low, middle, high = np.exp(np.log(drawer.recorded).mean(axis=0))
            root = 1 / np.sqrt(spread + drawer.noise**2 * self.stretch)
            above, below = (mean - drawer.upper) * root, (drawer.lower - mean) * root
            over, under = quick_normal_cdf(above), quick_normal_cdf(below)
            recorded = chance * (middle + (high - middle) * over + (low - middle) * under)
            scaled = chance * root / recorded.sum(axis=(0, 1))
            up, down = (
                (high - middle) * scaled * normal_pdf(above),
                (low - middle) * scaled * normal_pdf(below),
            )
            by_mean -= up - down
            by_variance += (up * above + down * below) * root
            by_weight -= _over_noise(recorded) / recorded.sum(axis=(0, 1)) - weight
        by_mean = _over_noise(by_mean)
        by_offset, by_skew = by_mean.sum(axis=0) * ratio, (_SKEW * by_mean).sum(axis=0) * ratio
        by_scale = (_over_noise(by_variance) * spread).sum(axis=0)
        by_ratio = by_scale + offset * by_offset + skew * by_skew
        return np.concatenate([[by_offset, by_skew, by_scale], by_weight]), by_ratio, by_offset


def _over_noise(values: Floats) -> Floats:
    return values[0] if len(values) == 1 else values.sum(axis=0)
