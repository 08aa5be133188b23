"""What a series would have done untreated, by three methods. Arrays in and out.

Outcomes run units x periods. The first `n_before` periods come before treatment, and the rest are treated.
Each method returns the series less its counterfactual, in every period.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.estimates.panels.sizes import SizeLaw, sizes

Method: TypeAlias = Callable[[Floats, Floats, int, SizeLaw], Floats]

# Ridge penalties, over the controls' total variance in a period: from a close fit to none at all.
_PENALTIES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100])[:, None]
# Synthetic control gives way to ridge weights over these ranges: of the series' level, as a share of the way
# from the middle control to the last, and of the standard deviation of the controls' log sizes.
_NEAR_THE_EDGE, _UNLIKE_SIZES = (0.6, 0.9), (0.3, 0.5)


def difference_in_differences(series: Floats, controls: Floats, n_before: int, _: SizeLaw) -> Floats:
    gap = series - controls.mean(axis=0)
    return gap - gap[:n_before].mean()


def ridge(series: Floats, controls: Floats, n_before: int, law: SizeLaw) -> Floats:
    """Weights that sum to one and may be negative, on controls brought to the series' level and scale.

    They start in inverse proportion to each control's noise, and a ridge regression on the periods before
    moves them, as in augmented synthetic control (Ben-Michael, Feller and Rothstein 2021). The penalties
    are averaged by their marginal likelihood.
    """
    size, control_sizes = sizes(series, n_before), sizes(controls, n_before)
    ratio = np.divide(size, control_sizes, out=np.ones(len(controls)), where=size * control_sizes > 0)
    moves = (controls - controls[:, :n_before].mean(axis=1, keepdims=True)) * ratio[
        :, None
    ] ** law.swing_power
    # A control is never treated, so a shock of its own counts against it whenever it comes.
    noise = np.mean((moves - np.median(moves, axis=0)) ** 2, axis=1)
    noise += np.median(noise) + 1e-18 * np.mean(moves**2) or 1
    path = np.average(moves, axis=0, weights=1 / noise)
    gap = series - series[:n_before].mean() - path
    departures = (moves - path) / np.sqrt(noise)[:, None]
    before, unexplained = departures[:, :n_before], gap[:n_before] @ gap[:n_before]
    if not unexplained or np.mean(before**2) < 1e-12:
        return gap

    # The Gram matrix of the shorter side is several times quicker than a singular value decomposition.
    is_wide = len(before) <= n_before
    squares, vectors = np.linalg.eigh(before @ before.T if is_wide else before.T @ before)
    is_real = squares > 1e-10 * squares[-1]
    singular, vectors = np.sqrt(squares[is_real]), vectors[:, is_real]
    left = vectors if is_wide else before @ vectors / singular
    shown = before @ gap[:n_before] @ left / singular
    penalised = singular**2 + _PENALTIES * np.sum(before**2) / n_before
    kept = singular**2 / penalised
    fit = np.log1p(-kept).sum(axis=1) - (n_before - 1) * np.log1p(-kept @ shown**2 / unexplained)
    # Periods that follow one another closely are worth fewer independent ones, as for an AR(1) mean.
    persistence = max(np.sum(departures[:, 1:] * departures[:, :-1]) / np.sum(departures**2), 0)
    belief = np.exp((fit - fit.max()) / 2 * (1 - persistence) / (1 + persistence))
    return gap - left @ (np.average(singular / penalised, axis=0, weights=belief) * shown) @ departures


def synthetic_control(series: Floats, controls: Floats, n_before: int, law: SizeLaw) -> Floats:
    """Abadie, Diamond and Hainmueller (2010) where it applies: among controls of like size that lie on both
    sides of the series. Elsewhere no average of controls can match it, and `ridge` takes over by degrees."""
    levels, control_sizes = controls[:, :n_before].mean(axis=1), sizes(controls, n_before)
    offset = series[:n_before].mean() - np.median(levels)
    room = np.max((levels - np.median(levels)) * np.sign(offset))
    share = 1.0
    if room >= abs(offset) and control_sizes.all() and n_before > 1:
        share = max(
            np.interp(abs(offset) / (room or 1), _NEAR_THE_EDGE, (0, 1)),
            np.interp(np.log(control_sizes).std(), _UNLIKE_SIZES, (0, 1)),
        )
    gap = share * ridge(series, controls, n_before, law) if share else np.zeros(len(series))
    return gap + (1 - share) * _nearest_average(series - controls, n_before) if share < 1 else gap


def _nearest_average(gaps: Floats, n_before: int) -> Floats:
    """The weights are not negative, sum to one, and minimise the squared gap before treatment."""
    from scipy.optimize import nnls

    before = gaps[:, :n_before].T
    # The hull's nearest point to the origin: with G the gaps, non-negative least squares for
    # [G; 1] w = [0; 1] gives the constrained weights exactly, up to their sum.
    system = np.vstack([before / (np.linalg.norm(before, axis=0).mean() or 1), np.ones(len(gaps))])
    weight = nnls(system, np.append(np.zeros(n_before), 1), maxiter=30 * len(gaps))[0]
    return weight @ gaps / weight.sum()


def fill_gaps(outcomes: Floats, is_control: Bools, n_before: int, swing_power: float) -> Floats:
    """Interpolate each unit's distance from the controls' path, never across the start of treatment."""
    size = np.nanmean(np.abs(outcomes[:, :n_before]), axis=1, keepdims=True)
    scale = np.where(size > 0, size, 1) ** swing_power
    controls = (outcomes / scale)[is_control]
    path = np.nanmean(controls, axis=0)
    for _ in range(20):
        path = np.nanmean(controls - np.nanmean(controls - path, axis=1, keepdims=True), axis=0)
    distance = outcomes / scale - path
    for unit in np.flatnonzero(np.isnan(outcomes).any(axis=1)):
        for side in np.split(distance[unit], [n_before]):
            is_gap = np.isnan(side)
            side[is_gap] = np.interp(np.flatnonzero(is_gap), np.flatnonzero(~is_gap), side[~is_gap])
    return np.where(np.isnan(outcomes), (distance + path) * scale, outcomes)
