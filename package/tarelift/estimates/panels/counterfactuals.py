"""Difference in differences and synthetic control, with placebos in space and time. Arrays in and out.

Outcomes run units x periods. The first `n_before` periods come before treatment, and the rest are treated.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tarelift.arrays import Bools, Floats, Ints

# From one series, the controls and `n_before`: the series less its counterfactual, in every period.
Method: TypeAlias = Callable[[Floats, Floats, int], Floats]

_MOST_PLACEBOS, _ENOUGH_CONTROLS = 100, 10
# How many periods' worth of the typical control's noise steady each unit's own.
_PRIOR_PERIODS = 3


def difference_in_differences(series: Floats, controls: Floats, n_before: int) -> Floats:
    gap = series - controls.mean(axis=0)
    return gap - gap[:n_before].mean()


def synthetic_control(series: Floats, controls: Floats, n_before: int) -> Floats:
    """The weights are not negative, sum to one, and minimise the squared gap before treatment."""
    from scipy.optimize import nnls

    gaps = series - controls
    before = gaps[:, :n_before].T
    # The hull's nearest point to the origin: with G the gaps, non-negative least squares for
    # [G; 1] w = [0; 1] gives the constrained weights exactly, up to their sum.
    system = np.vstack([before / (np.linalg.norm(before, axis=0).mean() or 1), np.ones(len(controls))])
    weight = nnls(system, np.append(np.zeros(n_before), 1), maxiter=30 * len(controls))[0]
    return weight @ gaps / weight.sum()


def space_placebos(
    method: Method, gap: Floats, n_treated: int, controls: Floats, n_before: int
) -> tuple[list[Ints], Floats]:
    """Sets of as many controls as there are treated units, and the estimate of each in their place.

    `gap` is the experiment's. A placebo quieter than the experiment would promise too much, so each is
    scaled by how far the experiment strayed from its counterfactual before treatment over how far it did.
    """
    n = len(controls)
    if n < 3:
        return [], np.empty(0)
    size, rng = min(n_treated, n // 2), np.random.default_rng(0)
    if size == 1:
        sets = list(np.sort(rng.permutation(n)[:_MOST_PLACEBOS])[:, None])
    else:
        # Sets that share members hold about half the information of as many single controls.
        sets = [rng.choice(n, size, replace=False) for _ in range(min(max(n // 2, 3), _MOST_PLACEBOS))]
    gaps = np.array([method(controls[at].mean(axis=0), np.delete(controls, at, 0), n_before) for at in sets])

    size_ratio = (1 / n_treated + 1 / n) / (1 / size + 1 / (n - size))
    noise = np.sum(gaps[:, :n_before] ** 2, axis=1)
    prior = _PRIOR_PERIODS * noise.mean() / n_before
    estimates = gaps[:, n_before:].mean(axis=1)
    if prior <= 1e-18 * np.mean(gaps**2):
        return sets, estimates * np.sqrt(size_ratio)
    return sets, estimates * np.sqrt((np.sum(gap[:n_before] ** 2) + size_ratio * prior) / (noise + prior))


def time_placebos(method: Method, series: Floats, controls: Floats, n_before: int) -> tuple[Ints, Floats]:
    """Where each window starts, and the treated units' estimate had treatment begun there.

    Windows are as long as the experiment and never overlap: shared periods would make them agree.
    """
    length = len(series) - n_before
    starts = np.arange(n_before - length, max(n_before // 4, 1), -length)[:_MOST_PLACEBOS]
    estimates = np.array(
        [method(series[: at + length], controls[:, : at + length], at)[at:].mean() for at in starts]
    )
    # Series that drift stray less from a shorter baseline. Enough controls show by how much; with
    # fewer, the worst case is taken: a random walk.
    if len(controls) < _ENOUGH_CONTROLS:
        estimates *= np.sqrt((n_before + length) / (starts + length))
    elif method is difference_in_differences:
        spread = np.array([_change_spread(controls, at, length) for at in starts])
        wanted = _change_spread(controls, n_before, length)
        estimates *= np.divide(wanted, spread, out=np.ones(len(starts)), where=spread > 1e-9 * wanted)
    return starts, estimates


def _change_spread(controls: Floats, start: int, length: int) -> float:
    return float(np.std(controls[:, start : start + length].mean(axis=1) - controls[:, :start].mean(axis=1)))


def fill_gaps(outcomes: Floats, is_control: Bools, n_before: int) -> Floats:
    """Interpolate each unit's distance from the controls' path, never across the start of treatment."""
    controls = outcomes[is_control]
    path = np.nanmean(controls, axis=0)
    for _ in range(20):
        path = np.nanmean(controls - np.nanmean(controls - path, axis=1, keepdims=True), axis=0)
    distance = outcomes - path
    for unit in np.flatnonzero(np.isnan(outcomes).any(axis=1)):
        for side in np.split(distance[unit], [n_before]):
            is_gap = np.isnan(side)
            side[is_gap] = np.interp(np.flatnonzero(is_gap), np.flatnonzero(~is_gap), side[~is_gap])
    return np.where(np.isnan(outcomes), distance + path, outcomes)
