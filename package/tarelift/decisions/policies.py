"""What launch rules would earn, and how well powered a randomly chosen experiment is."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, quick_normal_cdf, softmax
from tarelift.effects.pooling import Pooled, Testing
from tarelift.effects.scale import as_reported

ALPHAS = np.array([0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5])
_N_DESIGNS = 48


class Programme:
    """The effect distribution crossed with designs that stand for the corpus's own (designs x cells).

    Effects are turned so that positive is good.
    """

    def __init__(self, pooled: Pooled, testing: Testing) -> None:
        distribution, noise, std_error = pooled.distribution, pooled.corpus.noise, pooled.corpus.std_error
        sign, test_sd = testing.sign, testing.test_sd
        # A log ratio far beyond anything seen has next to no mass, but as a lift it would swamp the mean.
        self._ceiling = max(pooled.shrunk.upper.max(), 0) + 1
        n = min(len(noise), _N_DESIGNS)
        designs = np.argsort(noise, kind="stable")[((np.arange(n) + 0.5) / n * len(noise)).astype(int)]
        cells, unit = distribution.cells, distribution.unit * distribution.ratio(std_error[designs])[:, None]
        mass = distribution.draws.mean(axis=0)[cells.is_near]
        self._sign, self._mass, self._test_sd = sign, mass / mass.sum(), test_sd[designs, None]
        self._gain = sign * unit * (cells.middles - cells.zero)[cells.is_near]
        self._noise = np.sqrt(noise[designs, None] ** 2 + (unit * cells.widths[cells.is_near]) ** 2 / 12)
        self._improves = ndtr(self._gain / max(distribution.shift_sd, 1e-12 * distribution.unit))
        self._improves *= (np.arange(len(cells.widths)) != cells.zero_cell)[cells.is_near]

    def share_improving(self) -> float:
        return float(np.mean(self._improves @ self._mass))

    def median_power(self, significance_level: float) -> float:
        critical = ndtri(1 - significance_level / 2) * self._test_sd
        power = sum(ndtr((side * self._gain - critical) / self._noise) for side in (1, -1))
        weight = np.broadcast_to(self._mass, self._gain.shape)
        return float(np.quantile(power, 0.5, weights=weight, method="inverted_cdf"))

    def policies(self, cost: float, is_log: bool) -> dict[str, Any]:
        """Columns with an entry for each of `ALPHAS`, then one for the posterior rule."""
        effect = self._sign * self._gain
        net = self._sign * (as_reported(np.minimum(effect, self._ceiling), True) if is_log else effect) - cost
        bars = np.concatenate([ndtri(1 - ALPHAS)[:, None, None] * self._test_sd, self._break_even(net)[None]])
        launched = quick_normal_cdf((self._gain - bars) / self._noise) * self._mass
        rate, gain, true = ((launched * part).sum(axis=2).mean(axis=1) for part in (1, net, self._improves))
        false = np.divide(rate - true, rate, out=np.full_like(rate, np.nan), where=rate > 1e-12)
        return {
            "launch_rate": np.minimum(rate, 1),
            "expected_gain": gain,
            "false_launch_rate": np.clip(false, 0, 1),
            "is_best": np.arange(len(gain)) == gain.argmax(),
        }

    def _break_even(self, net: Floats) -> Floats:
        """The estimate above which the posterior mean gain exceeds the cost, by bisection."""
        log_mass = np.log(np.maximum(self._mass, 1e-300) / self._noise)
        scale = self._noise.min(axis=1, keepdims=True)
        high = np.arcsinh(10 + np.abs(self._gain).max(axis=1, keepdims=True) / scale)
        low = -high
        for _ in range(14):
            middle = (low + high) / 2
            weight = softmax(log_mass - 0.5 * ((scale * np.sinh(middle) - self._gain) / self._noise) ** 2)
            pays = np.vecdot(weight, net)[:, None] > 0
            low, high = np.where(pays, low, middle), np.where(pays, middle, high)
        return scale * np.sinh((low + high) / 2)
