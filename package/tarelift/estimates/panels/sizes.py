"""How a panel's shared swings and its noise grow with a unit's size. Outcomes run units x periods."""

from typing import NamedTuple

import numpy as np

from tarelift.arrays import Floats

_NOISE_POWERS = np.linspace(0, 1, 5)
# The log odds over which swings go from equal to proportional. Most outcomes are totals, so a tie leans
# to proportional.
_DECISIVE = (-4, 2)


class SizeLaw(NamedTuple):
    """Powers of a unit's size: 0 where all units move by as much, and 1 where they move in proportion."""

    swing_power: float
    noise_power: float


def sizes(outcomes: Floats, n_before: int) -> Floats:
    return np.abs(outcomes[..., :n_before]).mean(axis=-1)


def learn_size_law(series: Floats, controls: Floats, n_before: int) -> SizeLaw:
    """Compare y[i, t] = level[i] + size[i]^a path[t] + size[i]^b noise[i, t] for a of 0 and 1, and several b.

    The treated `series` has a say only before its treatment. Each unit's variance counts through its log,
    as under Student's t, so that one wild unit decides nothing.
    """
    units = np.vstack([series, controls[sizes(controls, n_before) > 0]])
    size = sizes(units, n_before)[:, None]
    moves = units - units[:, :n_before].mean(axis=1, keepdims=True)
    if not size[0] or not moves[1:].any():
        return SizeLaw(0, 0)
    is_seen = np.ones(units.shape, bool)
    is_seen[0, n_before:] = False
    n_free = is_seen.sum(axis=1) - 1
    fit = np.empty((2, len(_NOISE_POWERS)))
    for swing_power, at in np.ndindex(fit.shape):
        spread = size ** _NOISE_POWERS[at]
        scaled, loading = moves / spread, is_seen * size**swing_power / spread
        path = np.sum(loading * scaled, axis=0) / np.sum(loading**2, axis=0)
        variance = np.sum(is_seen * (scaled - loading * path) ** 2, axis=1) / n_free.clip(1)
        floor = np.median(variance[1:]) + 1e-18 * np.mean(scaled[1:] ** 2)
        fit[swing_power, at] = -n_free @ np.log((variance + floor) * spread[:, 0] ** 2) / 2
    equal, proportional = np.logaddexp.reduce(fit, axis=1)
    weight = np.exp(fit - fit.max()).sum(axis=0)
    return SizeLaw(np.interp(proportional - equal, _DECISIVE, (0, 1)), weight @ _NOISE_POWERS / weight.sum())
