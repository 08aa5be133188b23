"""The posterior over reference distributions: every candidate is fitted, then sampled by its evidence.

An estimate is y ~ N(x, noise²) with x ~ G, as in g-modelling (Efron 2016). Each candidate G gets a Laplace
approximation to its evidence, and importance sampling about its mode. No random numbers are used: draws come
from a fixed low-discrepancy sequence, so results repeat.
"""

from dataclasses import dataclass

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, Ints, log_sum, softmax, steps
from tarelift.effects.families import Candidates, Situation, candidates, typical_effect_prior
from tarelift.effects.grid import EffectGrid
from tarelift.effects.likelihood import Likelihood
from tarelift.effects.standard_shapes import standard_shapes

_N_DRAWS = 256
_N_PROPOSALS = 640
_N_STRATA = 13
_MAX_STEPS = 16
_CLOSE_ENOUGH = 0.1
# A component narrower than a cell would have no gradient to move by.
_NARROWEST = 0.05
_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19])
_UNIFORMS = (np.arange(1, _N_PROPOSALS + 1)[:, None] * np.sqrt(_PRIMES) + 0.5) % 1


@dataclass(frozen=True)
class Reference:
    """Equally likely draws of the distribution (draws x cells), and the log evidence for all families."""

    draws: Floats
    log_evidence: float


@dataclass(frozen=True)
class _Modes:
    candidates: Candidates
    xi: Floats
    curvature_root: Floats
    log_evidence: Floats


def _fit_candidates(
    likelihood: Likelihood, situation: Situation, is_normal_only: bool
) -> tuple[list[_Modes], Floats, Floats]:
    """The batches' modes, then each candidate's log evidence, prior included, and its log prior."""
    fits, best = [], -np.inf
    for batch in candidates(situation, is_normal_only):
        fits.append(_find_modes(likelihood, batch, best))
        best = max(best, fits[-1].log_evidence.max())
    log_prior = np.concatenate([fit.candidates.log_prior for fit in fits])
    log_prior_sum = log_sum(log_prior)
    return fits, np.concatenate([fit.log_evidence for fit in fits]) - log_prior_sum, log_prior - log_prior_sum


def total_evidence(likelihood: Likelihood, situation: Situation) -> float:
    """The log evidence for all families."""
    return float(log_sum(_fit_candidates(likelihood, situation, False)[1]))


def fit_reference(likelihood: Likelihood, situation: Situation, is_normal_only: bool) -> Reference:
    fits, log_evidence, log_prior = _fit_candidates(likelihood, situation, is_normal_only)
    # The truth is seldom any one candidate, so differences in evidence are taken at less than face value.
    share = softmax(log_prior + tuning.CREDENCE * (log_evidence - log_prior))
    chosen = _systematic(share, _N_PROPOSALS)
    masses, weights, offset = [], [], 0
    for fit in fits:
        at = np.flatnonzero((chosen >= offset) & (chosen < offset + len(fit.xi)))
        if len(at):
            mass, weight = _sample(likelihood, fit, chosen[at] - offset, _UNIFORMS[at, : fit.xi.shape[1]])
            masses.append(mass)
            weights.append(weight)
        offset += len(fit.xi)
    mass, weight = np.concatenate(masses), np.concatenate(weights)
    mean, variance = likelihood.cells.moments(mass)
    if not is_normal_only:
        weight *= typical_effect_prior(likelihood.cells, mass, variance, situation)
    draws = mass[_spread_evenly(weight / weight.sum(), mean, variance)]
    return Reference(draws, float(log_sum(log_evidence)))


def _systematic(share: Floats, n: int) -> Ints:
    return np.minimum(np.searchsorted(np.cumsum(share), (np.arange(n) + 0.4999) / n), len(share) - 1)


def _spread_evenly(share: Floats, mean: Floats, variance: Floats) -> Ints:
    """Resample in strata of variance, and by mean within each, so that few draws give accurate averages."""
    order = np.argsort(variance, kind="stable")
    stratum = np.empty(len(share), dtype=np.int64)
    stratum[order] = (np.cumsum(share[order]) - share[order] / 2) * _N_STRATA
    order = np.lexsort((mean, stratum))
    return order[_systematic(share[order], _N_DRAWS)]


def _masses(cells: EffectGrid, candidates: Candidates, xi: Floats, with_slopes: bool) -> Floats:
    """Candidates x (1 + parameters, if `with_slopes`) x cells: masses, then their derivatives in xi."""
    k = candidates.shape.shape[1]
    parameters = candidates.mean + np.matvec(candidates.root, xi)
    free_scale = np.exp(np.minimum(parameters[:, k : 2 * k], 60))[..., None]
    scale = np.hypot(free_scale, _NARROWEST)
    weight = softmax(parameters[:, 2 * k :])
    part, spike = weight[:, :k, None], weight[:, k]
    z = (cells.edges - parameters[:, :k, None]) / scale
    found = standard_shapes().look_up(candidates.shape, z, with_slopes)
    each = part * steps(found[0])
    mass = np.maximum(each.sum(axis=1), 0)
    mass[:, cells.zero_cell] += spike
    if not with_slopes:
        return mass[:, None]
    density = -part * found[1]
    by_spike = -spike[:, None] * mass
    by_spike[:, cells.zero_cell] += spike
    by_scale = steps(density * z) * (free_scale / scale) ** 2
    slopes = [steps(density) / scale, by_scale, each - part * mass[:, None], by_spike[:, None]]
    return np.concatenate([mass[:, None], candidates.root.mT @ np.concatenate(slopes, axis=1)], axis=1)


def _evaluate(likelihood: Likelihood, candidates: Candidates, xi: Floats) -> tuple[Floats, Floats, Floats]:
    """The log posterior, its gradient, and its curvature as the outer product of the scores."""
    masses = _masses(likelihood.cells, candidates, xi, with_slopes=True)
    values = (masses.reshape(-1, masses.shape[2]) @ likelihood.by_cell).reshape(*masses.shape[:2], -1)
    density = values[:, 0] + likelihood.floor
    # An estimate that a candidate can't explain at all would otherwise freeze its steps.
    scores = likelihood.net(values[:, 1:] * (1 / density)[:, None]).clip(-30, 30)
    weighted = scores * likelihood.count
    height = likelihood.net(np.log(density)) @ likelihood.count - 0.5 * np.vecdot(xi, xi)
    return height, weighted.sum(axis=2) - xi, weighted @ scores.mT + np.eye(xi.shape[1])


def _find_modes(likelihood: Likelihood, candidates: Candidates, best: float) -> _Modes:
    """Damped Gauss-Newton steps for all candidates at once. Those that can't catch up are left behind."""
    xi = candidates.start.copy()
    height, gradient, curvature = _evaluate(likelihood, candidates, xi)
    damping, active = np.zeros(len(xi)), np.arange(len(xi))
    allowance = candidates.log_prior - 0.5 * np.linalg.slogdet(curvature)[1]
    identity = np.eye(xi.shape[1])
    for turn in range(_MAX_STEPS):
        damped = curvature[active] + damping[active, None, None] * identity
        step = np.linalg.solve(damped, gradient[active, :, None])[..., 0]
        promise = 0.5 * np.vecdot(step, gradient[active])
        score = height[active] + allowance[active]
        best = max(best, score.max())
        # Mixtures start far from their modes, where the promise understates what they will gain.
        hope = score + 3 * promise + 6 + 60 * (turn < 2) * (xi.shape[1] > 3)
        go_on = (promise > _CLOSE_ENOUGH) & (hope > best)
        active, step = active[go_on], step[go_on]
        if not len(active):
            break
        length = np.sqrt(np.vecdot(step, step))
        trial = xi[active] + step / np.maximum(length, 1)[:, None]
        found = _evaluate(likelihood, candidates.take(active), trial)
        gain = found[0] - height[active]
        is_better = gain > 0
        moved = active[is_better]
        xi[moved] = trial[is_better]
        height[moved], gradient[moved], curvature[moved] = (part[is_better] for part in found)
        stiffness = 2 * promise[go_on] / length**2
        is_poor = gain < 0.25 * promise[go_on]
        damping[active] = np.where(is_poor, damping[active] + 2 * stiffness, damping[active] / 3)
    root = np.linalg.cholesky(curvature)
    log_volume = -np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
    return _Modes(candidates, xi, root, height + candidates.log_prior + log_volume)


def _sample(likelihood: Likelihood, modes: _Modes, rows: Ints, uniforms: Floats) -> tuple[Floats, Floats]:
    """Draws about the modes, with importance weights that sum to their number."""
    # Logistic offsets reach the long tails of a small corpus. In many dimensions they must stay shorter.
    offsets = np.log(uniforms / (1 - uniforms)) * (0.5 + 0.9 / uniforms.shape[1])
    xi = modes.xi[rows] + np.matvec(np.linalg.inv(modes.curvature_root).mT[rows], offsets)
    chosen = modes.candidates.take(rows)
    mass = _masses(likelihood.cells, chosen, xi, with_slopes=False)[:, 0]
    log_volume = -np.log(np.diagonal(modes.curvature_root, axis1=1, axis2=2)).sum(axis=1)
    peak = (modes.log_evidence - modes.candidates.log_prior - log_volume)[rows]
    log_proposal = np.log(uniforms * (1 - uniforms)).sum(axis=1)
    weight = softmax(likelihood.log(mass) - peak - 0.5 * np.vecdot(xi, xi) - log_proposal)
    # Truncated importance sampling (Ionides 2008): no single draw may carry the batch.
    weight = np.minimum(weight, len(weight) ** -0.5)
    return mass, weight * (len(weight) / weight.sum())
