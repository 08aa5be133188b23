"""The evidence of the z-scores for each pair of a stopping rule and a kind of drawer.

Their log density is the pair's steps plus a smooth part, which Laplace's method integrates out.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr

from tarelift import tuning
from tarelift.arrays import Floats, Ints, softmax
from tarelift.effects.sequential import Z, is_past, stopping_rules

_NEWTON_STEPS, _CLOSE_ENOUGH = 12, 0.02
# A pair is dropped if it starts this far behind the best, even with thrice the gain that it promises.
_HOPELESS = 12
_SMOOTHER = softmax(-0.5 * ((Z[:, None] - Z) / 0.25) ** 2)
# Which columns of `_score_model` are in use: without stopping and then with it, under each drawer.
_IS_FREE = np.array(
    [[1.0] * 10 + [stops] * 2 + [drawer == 1, drawer == 2] for stops in (0, 1) for drawer in range(3)]
)
_BOTH_FREE, _IDENTITY = _IS_FREE[..., None] * _IS_FREE[:, None], np.eye(_IS_FREE.shape[1])


@cache
def _score_model(critical: float) -> tuple[Floats, Floats, Floats]:
    """The log density of z is an offset (rules x drawers x `Z`) plus a basis times standard normals. The
    columns are smooth ones, two steps for a rule's misfit, and the loss under either drawer."""
    bumps = tuning.BUMP_SIZE * np.exp(-0.5 * ((Z[:, None] - np.linspace(-4.5, 4.5, 7)) / 1.5) ** 2)
    smooth, wins, losses = (
        np.column_stack([Z, Z**2, np.hypot(Z, 2)]),
        is_past(Z, critical),
        is_past(-Z, critical),
    )
    steps = np.column_stack([wins, losses, wins - 1, wins + losses - 1])
    basis = np.column_stack(
        [smooth * tuning.SCORE_SDS, bumps, steps * np.repeat([tuning.RULE_MISFIT, tuning.LOSS_SD], 2)]
    )
    density = stopping_rules(critical).density.sum(axis=2)
    offset = np.log(density / density[0]) + smooth @ tuning.SCORE_MEANS
    drawers = tuning.LOSS_MEAN * np.vstack([0 * Z, steps.T[2:]])
    return offset[:, None] + drawers, basis, (basis[:, :, None] * basis[:, None]).reshape(len(Z), -1)


@cache
def _smoothed_offsets(critical: float) -> Floats:
    return np.log(np.exp(_score_model(critical)[0]) @ _SMOOTHER.T)


def weigh_steps(
    critical: float, rules: Ints, count: Floats, log_prior: Floats
) -> tuple[Floats, Floats, Floats]:
    """Those rules x drawers: the log posterior, and the loss with its standard error. `count` is at `Z`."""
    offset, basis, products = _score_model(critical)
    offset, kind = offset[rules].reshape(-1, len(Z)), (3 * (rules[:, None] > 0) + np.arange(3)).ravel()
    is_free, n, sums = _IS_FREE[kind], count.sum(), count @ basis

    def evaluate(rows: Ints | slice) -> tuple[Floats, Floats, Floats, Floats]:
        """The log posterior and its gradient, then the density and the columns' means under it."""
        at = xi[rows]
        log_density = offset[rows] + at @ basis.T
        log_density -= log_density.max(axis=1, keepdims=True)
        density = np.exp(log_density)
        density /= (total := density.sum(axis=1))[:, None]
        mean = density @ basis
        height = log_density @ count - n * np.log(total) - np.vecdot(at, at) / 2
        return height, (sums - n * mean) * is_free[rows] - at, density, mean

    # Least squares on the logs of smoothed counts starts every pair near its mode.
    smoothed = _SMOOTHER @ count + 0.02
    centred = basis - smoothed @ basis / smoothed.sum()
    target = np.log(smoothed) - _smoothed_offsets(critical)[rules].reshape(offset.shape)
    inverse = np.linalg.inv((centred.T * smoothed) @ centred * _BOTH_FREE + _IDENTITY)[kind]
    xi = np.matvec(inverse, (target * smoothed) @ centred * is_free)
    height, gradient, density, mean = evaluate(slice(None))
    score = height + log_prior.ravel()
    hope = score + 1.5 * np.vecdot(gradient, np.matvec(inverse, gradient)) + _HOPELESS
    (active,) = (hope > score.max()).nonzero()
    height, gradient, density, mean = height[active], gradient[active], density[active], mean[active]
    fitted, peaks, curvatures = active, np.full(len(xi), -np.inf), np.empty((len(xi), *_IDENTITY.shape))
    for _ in range(_NEWTON_STEPS):
        curvature = (density @ products).reshape(-1, *_IDENTITY.shape)
        curvature -= mean[:, :, None] * mean[:, None]
        curvature *= (n * _BOTH_FREE)[kind[active]]
        curvature += _IDENTITY
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        promise = np.vecdot(step, gradient)
        peaks[active], curvatures[active] = height + np.minimum(promise, 4) / 2, curvature
        # No step may raise the density anywhere past what the counts could hold.
        room = -np.log((n * density).clip(1e-300, np.exp(-1.5)))
        rise = (step @ basis.T - np.vecdot(step, mean)[:, None]) / room
        xi[active] += step / np.maximum(rise.max(axis=1), 1.0)[:, None]
        if not len(active := active[promise > _CLOSE_ENOUGH]):
            break
        height, gradient, density, mean = evaluate(active)
    diagonal = np.ones_like(xi)
    diagonal[fitted] = np.linalg.cholesky(curvatures[fitted]).diagonal(axis1=1, axis2=2)
    log_posterior = log_prior + (peaks - np.log(diagonal).sum(axis=1)).reshape(-1, 3)
    loss = tuning.LOSS_MEAN + tuning.LOSS_SD * xi[:, -2:].sum(axis=1).reshape(-1, 3)
    # The loss is the last parameter that is free, so the root's diagonal holds its precision.
    loss_sd = tuning.LOSS_SD * (np.vecdot(1 / diagonal[:, -2:], is_free[:, -2:]) + 1e-6).reshape(-1, 3)
    # The prior of the loss is cut off where a drawer would hardly matter.
    log_posterior[:, 1:] += np.log(ndtr((loss - tuning.LEAST_LOSS) / loss_sd)[:, 1:] + 1e-300)
    return log_posterior, loss, loss_sd
