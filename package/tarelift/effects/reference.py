"""The posterior over reference distributions: every candidate is fitted, then sampled by its evidence.

An estimate is y ~ N(x, noise²) with x ~ G, as in g-modelling (Efron 2016). Each candidate G gets a Laplace
approximation to its evidence, and importance sampling about its mode. No random numbers are used: draws come
from a fixed low-discrepancy sequence, so results repeat.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, Ints, log_sum, ramp, softmax, steps
from tarelift.effects.families import (
    MIXTURES_WEIGHT,
    Candidates,
    Situation,
    mixtures,
    single_shapes,
    typical_effect_prior,
)
from tarelift.effects.grid import EffectGrid
from tarelift.effects.likelihood import Likelihood
from tarelift.effects.standard_shapes import standard_shapes

_N_DRAWS = 256
# A large corpus's posteriors are nearly normal, so their weights are nearly even and fewer proposals will do.
_N_PROPOSALS, _FEWER_PROPOSALS, SMALL_CORPUS = 640, 320, 150
_N_STRATA = 13
# Gains in log posterior, and a length in prior sds.
_CLOSE_ENOUGH, _TRUSTED, _LONGEST_STEP = 0.1, 0.3, 1.6
# A component narrower than a cell would have no gradient to move by.
_NARROWEST = 0.05
_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19])
_IDENTITY = np.eye(len(_PRIMES))
_UNIFORMS = (np.arange(1, _N_PROPOSALS + 1)[:, None] * np.sqrt(_PRIMES) + 0.5) % 1
_LOGISTIC = np.log(_UNIFORMS / (1 - _UNIFORMS))
_LOG_PROPOSAL = np.log(_UNIFORMS * (1 - _UNIFORMS)).cumsum(axis=1)


@dataclass(frozen=True)
class Reference:
    """Equally likely draws of the distribution (draws x cells), and the log evidence for all families."""

    draws: Floats
    log_evidence: float


@dataclass(frozen=True)
class _Modes:
    candidates: Candidates
    xi: Floats
    height: Floats
    curvature_root: Floats
    log_evidence: Floats


def _fit_candidates(
    likelihood: Likelihood, situation: Situation, is_normal_only: bool
) -> tuple[list[_Modes], Floats, Floats]:
    """The batches' modes, then each candidate's log evidence, prior included, and its log prior."""
    singles = single_shapes(situation, is_normal_only)
    fits = [_find_modes(likelihood, singles, -np.inf)]
    prior, log_evidence = np.exp(singles.log_prior), fits[0].log_evidence
    factor = np.ones(len(prior))
    if not is_normal_only:
        # All but the first and the last are other than normal. They stand in for mixtures that are left out.
        odd = slice(1, -1)
        oddness = max(prior[odd].sum() / prior.sum(), softmax(log_evidence)[odd].sum())
        admitted = ramp(oddness, *tuning.MIXTURE_SCREEN)
        factor[odd] += (1 - admitted) * MIXTURES_WEIGHT / prior[odd].sum()
        if admitted:
            fits.append(mixed := _find_modes(likelihood, mixtures(situation), log_evidence.max()))
            prior = np.append(prior, np.exp(mixed.candidates.log_prior))
            log_evidence = np.append(log_evidence, mixed.log_evidence)
            factor = np.append(factor, np.full(len(mixed.xi), admitted))
    factor /= factor @ prior
    return fits, log_evidence + np.log(factor), np.log(factor * prior)


def total_evidence(likelihood: Likelihood, situation: Situation) -> float:
    """The log evidence for all families."""
    return float(log_sum(_fit_candidates(likelihood, situation, False)[1]))


def fit_reference(likelihood: Likelihood, situation: Situation, is_normal_only: bool) -> Reference:
    fits, log_evidence, log_prior = _fit_candidates(likelihood, situation, is_normal_only)
    # The truth is seldom any one candidate, so differences in evidence are taken at less than face value.
    share = softmax(log_prior + tuning.CREDENCE * (log_evidence - log_prior))
    chosen = _systematic(share, _N_PROPOSALS if situation.n < SMALL_CORPUS else _FEWER_PROPOSALS)
    cdfs, weights, offset = [], [], 0
    for fit in fits:
        at = slice(*chosen.searchsorted([offset, offset + len(fit.xi)]))
        if at.stop > at.start:
            cdf, weight = _sample(likelihood, fit, chosen[at] - offset, at)
            cdfs.append(cdf)
            weights.append(weight)
        offset += len(fit.xi)
    cdf, weight = np.concatenate(cdfs), np.concatenate(weights)
    mass = steps(cdf)
    mean, variance = likelihood.cells.moments(mass)
    if not is_normal_only:
        weight *= typical_effect_prior(likelihood.cells, cdf, variance, situation)
    draws = np.maximum(mass[_spread_evenly(weight / weight.sum(), mean, variance)], 0)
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


def _components(cells: EffectGrid, candidates: Candidates, xi: Floats) -> tuple[Floats, Floats, Floats]:
    """Each component's standardised edges and its scale, then the weights, of which the spike's is last."""
    k = candidates.shape.shape[1]
    parameters = candidates.mean + np.matvec(candidates.root, xi)
    sizes = np.exp(np.minimum(parameters[:, k:], 60.0))
    scale, weight = np.sqrt(sizes[:, :k] ** 2 + _NARROWEST**2), sizes[:, k:]
    z = cells.edges - parameters[:, :k, None]
    z /= scale[..., None]
    return z, scale, weight / weight.sum(axis=1, keepdims=True)


def _cdfs(cells: EffectGrid, candidates: Candidates, xi: Floats) -> Floats:
    z, _, weight = _components(cells, candidates, xi)
    cdf = np.einsum("ck,cke->ce", weight[:, :-1], standard_shapes().cdf(candidates.shape, z))
    cdf[:, cells.zero_cell + 1 :] += weight[:, -1:]
    return cdf


def _cdfs_with_slopes(cells: EffectGrid, candidates: Candidates, xi: Floats) -> Floats:
    """Candidates x (1 + parameters) x edges: each CDF, then its derivatives in xi."""
    z, scale, weight = _components(cells, candidates, xi)
    (n, k, n_edges), part = z.shape, -weight[:, :-1]
    # All are sums of one curve for each parameter, so the chain rule works on the few factors alone.
    curves = np.empty((n, 3 * k + 1, n_edges))
    curves[:, 2 * k : -1], curves[:, :k] = standard_shapes().cdf_and_density(candidates.shape, z)
    curves[:, k : 2 * k], curves[:, -1] = curves[:, :k] * z, cells.is_above_zero
    factors = np.zeros((n, 1 + xi.shape[1], 3 * k + 1))
    factors[:, 0, 2 * k :], factors[:, 1:] = 1, candidates.root.mT
    factors[:, 1:, 2 * k :] -= factors[:, 1:, 2 * k :] @ weight[..., None]
    factors *= np.concatenate([part / scale, part * (1 - (_NARROWEST / scale) ** 2), weight], axis=1)[:, None]
    return factors @ curves


def _evaluate(likelihood: Likelihood, candidates: Candidates, xi: Floats) -> tuple[Floats, Floats, Floats]:
    """The log posterior, its gradient, and its curvature as the outer product of the scores."""
    cdfs = _cdfs_with_slopes(likelihood.near, candidates, xi)
    values = (cdfs.reshape(-1, cdfs.shape[2]) @ likelihood.by_edge).reshape(*cdfs.shape[:2], -1)
    density = values[:, 0] + likelihood.floor
    # An estimate that a candidate can't explain at all would otherwise freeze its steps.
    scores = likelihood.net(values[:, 1:] * (1 / density)[:, None])
    scores.clip(-30.0, 30.0, out=scores)
    height = likelihood.net(np.log(density)) @ likelihood.count - 0.5 * np.vecdot(xi, xi)
    curvature = (scores * likelihood.count) @ scores.mT + _IDENTITY[: xi.shape[1], : xi.shape[1]]
    return height, scores @ likelihood.count - xi, curvature


def _find_modes(likelihood: Likelihood, candidates: Candidates, best: float) -> _Modes:
    """Damped Gauss-Newton steps for all candidates at once. Those that can't catch up are left behind.

    One that is still moving after many turns is creeping along a ridge, so later turns ask for more gain.
    """
    xi = candidates.start.copy()
    height, gradient, curvature = _evaluate(likelihood, candidates, xi)
    allowance = candidates.log_prior - 0.5 * np.linalg.slogdet(curvature)[1]
    # Mixtures start far from their modes, where full steps fail and the promise understates the gain.
    is_mixture, identity = candidates.shape.shape[1] > 1, np.eye(xi.shape[1])
    damping, active = 0.01 * is_mixture * curvature[:, 0, 0], np.arange(len(xi))
    last_step, last_promise = np.zeros_like(xi), np.zeros(len(xi))
    for turn in count():
        slope, stiffness, reached = gradient[active], damping[active], height[active]
        step = np.linalg.solve(curvature[active] + stiffness[:, None, None] * identity, slope[..., None])[
            ..., 0
        ]
        promise, score = 0.5 * np.vecdot(step, slope), reached + allowance[active]
        last_step[active], last_promise[active], best = step, promise, max(best, score.max())
        hope = score + 3 * promise + (6 + 20 * (is_mixture and turn < 2))
        enough = _CLOSE_ENOUGH * 2 ** (turn if is_mixture else max(turn - 5, 0))
        (going,) = ((promise > enough) & (hope > best)).nonzero()
        if not len(going):
            break
        active, step, promise, stiffness = active[going], step[going], promise[going], stiffness[going]
        squared = np.vecdot(step, step)
        trial = xi[active] + step * np.minimum(_LONGEST_STEP * squared**-0.5, 1.0)[:, None]
        found = _evaluate(likelihood, candidates.take(active), trial)
        gain = found[0] - reached[going]
        (better,) = (gain > 0).nonzero()
        moved = active[better]
        for kept, new in zip((xi, height, gradient, curvature), (trial, *found), strict=True):
            kept[moved] = new[better]
        damping[active] = np.where(gain < 0.25 * promise, stiffness + 4 * promise / squared, stiffness / 3)
    # The last step is taken on trust, as far as it is short, since trying it would cost a whole turn.
    trust = _TRUSTED / np.maximum(last_promise, _TRUSTED)
    xi, height = xi + trust[:, None] * last_step, height + trust * last_promise
    root = np.linalg.cholesky(curvature)
    log_volume = -np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return _Modes(candidates, xi, height, root, height + candidates.log_prior + log_volume)


def _sample(likelihood: Likelihood, modes: _Modes, rows: Ints, at: slice) -> tuple[Floats, Floats]:
    """CDFs about the modes, from those points of the sequence, with weights that sum to their number."""
    # Logistic offsets reach the long tails of a small corpus. In many dimensions they must stay shorter.
    size = modes.xi.shape[1]
    offsets = _LOGISTIC[at, :size] * (0.5 + 0.9 / size)
    xi = modes.xi[rows] + np.vecmat(offsets, np.linalg.inv(modes.curvature_root)[rows])
    cdf = _cdfs(likelihood.cells, modes.candidates.take(rows), xi)
    height = likelihood.log(cdf) - 0.5 * np.vecdot(xi, xi)
    weight = softmax(height - modes.height[rows] - _LOG_PROPOSAL[at, size - 1])
    # Truncated importance sampling (Ionides 2008): no single draw may carry the batch.
    weight = np.minimum(weight, len(weight) ** -0.5)
    return cdf, weight * (len(weight) / weight.sum())
