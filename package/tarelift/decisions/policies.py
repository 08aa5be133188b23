"""What launch rules would earn on the next experiment, and what to expect of it."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tarelift.arrays import Floats, quick_normal_cdf
from tarelift.bias.scale import as_reported
from tarelift.decisions.next_designs import Designs
from tarelift.effects.grid import moved_from_zero
from tarelift.effects.pooling import Pooled

ALPHAS = np.array([0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5])
# An ordinary win lies this many standard errors past the bar: the median, where effects are about one.
_ORDINARY_WIN = 0.4
# Rules whose launch rates are closer than this differ by little more than the error of the sums.
_ALIKE = 1e-4
_HALVINGS = 7
_SD_SHARES = np.geomspace(1e-6, 1.2, 200)


class NextExperiment:
    """The effect distribution crossed with some designs (designs x cells).

    Effects are turned so that positive is good. Where errors are a mixture, the cells are repeated for each
    component.
    """

    def __init__(self, pooled: Pooled, designs: Designs) -> None:
        distribution, self._sign = pooled.distribution, pooled.record.sign
        self._curvature, self._critical, cells = pooled.curvature, pooled.record.critical, distribution.cells
        # A log ratio far beyond anything seen has next to no mass, but as a lift it would swamp the mean.
        self._ceiling = (
            np.max(self._curvature * np.append(pooled.shrunk.upper, pooled.shrunk.lower), initial=0) + 1
        )
        ratio, offset = (x[:, None] for x in designs.placed)
        mass, is_spike = (
            distribution.draws.mean(axis=0)[cells.is_near],
            np.arange(len(cells.widths)) == cells.zero_cell,
        )
        gain = self._sign * ratio * (distribution.unit * (cells.middles - cells.zero)[cells.is_near] + offset)
        within = (ratio * distribution.unit * cells.widths[cells.is_near]) ** 2 / 12
        improves = ndtr(
            gain / np.sqrt(distribution.shift_sd**2 + (offset != 0) * within + 1e-24 * distribution.unit**2)
        )
        improves *= np.where(is_spike[cells.is_near], moved_from_zero(offset / distribution.unit), 1)

        self._ordinary_noise, self._test_sd = designs.noise[:, None], designs.test_sd[:, None]
        stretch, chance = designs.stretch.T[..., None], designs.chance.T[..., None]
        self._gain, self._improves = (np.tile(x, len(stretch)) for x in (gain, improves))
        self._noise = np.hstack(list(np.sqrt(stretch * self._ordinary_noise**2 + within)))
        self._mass = np.hstack(list(chance * mass / mass.sum()))
        self._shift_sd = distribution.shift_sd
        self._log_height = np.log(np.maximum(self._mass, 1e-300) / self._noise)

    def median_power(self) -> float:
        up, down = (
            ndtr((side * self._gain - self._critical * self._test_sd) / self._noise) for side in (1, -1)
        )
        return self._median(down + up)

    def normal_prior(self) -> tuple[float, float]:
        """The mean and sd of the normal prior that shrinks a usual test's ordinary win as much.

        The distribution's own variance would hardly shrink at all where a few effects are huge. The mean is
        the estimate that the distribution leaves where it is.
        """
        noise = self._ordinary_noise
        centre = self._median(self._gain)
        widest = np.sqrt(np.mean(np.vecdot(self._mass, (self._gain - centre) ** 2)))
        for _ in range(3):
            centre = float(np.mean(self._posterior_mean(centre + 0 * noise, self._gain)))
        distance = (self._critical + _ORDINARY_WIN) * noise
        usual = slice(len(noise) // 3, len(noise) - len(noise) // 3)
        kept = np.mean(((self._posterior_mean(centre + distance, self._gain) - centre) / distance)[usual])
        sds = widest * _SD_SHARES
        sd = np.interp(kept, np.mean(sds**2 / (sds**2 + noise[usual] ** 2), axis=0), sds)
        return self._sign * centre, float(np.hypot(sd, self._shift_sd))

    def policies(self, cost: float) -> dict[str, Any]:
        """Columns with an entry for each of `ALPHAS`, then one for the posterior rule."""
        net, scores = self._net(cost), np.append(self._critical, ndtri(1 - ALPHAS))
        launched = self._past(np.concatenate([scores[:, None, None] * self._test_sd, self._bar(net)[None]]))
        sums = np.array([(launched * part).sum(axis=2).mean(axis=1) for part in (1, net, self._improves)])
        (usual_rate, usual_gain, _), (rate, gain, true) = sums[:, 0], sums[:, 1:]
        false = np.divide(rate - true, rate, out=np.full_like(rate, np.nan), where=rate > 1e-12)
        # A rule and the usual test earn alike if a launch costs the mean gain of those on which they differ.
        extra = np.where(np.abs(rate - usual_rate) > _ALIKE, rate - usual_rate, np.nan)
        return {
            "launch_rate": np.minimum(rate, 1),
            "expected_gain": gain,
            "false_launch_rate": np.clip(false, 0, 1),
            "is_best": np.arange(len(gain)) == gain.argmax(),
            "break_even_cost": cost + (gain - usual_gain) / extra,
        }

    def outcomes(self, cost: float) -> tuple[Floats, Floats]:
        """By design: the chance of a win, and the posterior rule's gain."""
        net = self._net(cost)
        gain = np.vecdot(self._past(self._bar(net)), net)
        return self._past(self._critical * self._test_sd).sum(axis=1), np.maximum(gain, 0)

    def _net(self, cost: float) -> Floats:
        """The gain of a launch, as reported."""
        effect = self._sign * self._gain
        effect = effect * self._ceiling / np.maximum(self._curvature * effect, self._ceiling)
        return self._sign * as_reported(effect, self._curvature) - cost

    def _past(self, bar: Floats) -> Floats:
        """The chance of each cell together with an estimate above the bar."""
        return quick_normal_cdf((self._gain - bar) / self._noise) * self._mass

    def _posterior_mean(self, estimate: Floats, value: Floats) -> Floats:
        """Of a value that each cell has, given an estimate for each design."""
        gap = (estimate - self._gain) / self._noise
        log_mass = self._log_height - 0.5 * gap * gap
        # An exponential that underflows takes three times as long.
        mass = np.exp(np.maximum(log_mass - log_mass.max(axis=1, keepdims=True), -200))
        return (np.vecdot(mass, value) / mass.sum(axis=1))[:, None]

    def _median(self, values: Floats) -> float:
        """Over all designs and cells."""
        order = values.argsort(axis=None)
        below = self._mass.take(order).cumsum()
        return float(values.take(order[below.searchsorted(below[-1] / 2)]))

    def _bar(self, net: Floats) -> Floats:
        """The estimate above which the posterior mean gain exceeds the cost: by bisection, then a line."""
        scale = self._noise.min(axis=1, keepdims=True)
        width = 2 * np.arcsinh(10 + np.abs(self._gain).max(axis=1, keepdims=True) / scale)
        low, loss, gain = -width / 2, np.zeros_like(width), np.zeros_like(width)
        for _ in range(_HALVINGS):
            width /= 2
            found = self._posterior_mean(scale * np.sinh(low + width), net)
            pays = found > 0
            low, loss, gain = low + width * ~pays, np.where(pays, loss, -found), np.where(pays, found, gain)
        return scale * np.sinh(low + width * loss / (loss + gain + 1e-300))
