"""Whether a programme stops its tests early, and whether it forgets those that don't win.

Both are read from the z-scores and standard errors, whatever the effects are like. Noise makes the density
of z smooth, and the mean log standard error a smooth function of z. Stopping puts a step in both, as
`sequential` tabulates. A file drawer puts one in the density alone: a test that is not significant is
recorded exp(-loss) times as often as a win (Andrews and Kasy 2019). Every pair of a stopping rule and a kind
of drawer is weighed by its evidence, with the smooth parts integrated out.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr

from tarelift import tuning
from tarelift.arrays import Floats, Ints, log_sum, ramp, softmax
from tarelift.effects.earliness import earliness
from tarelift.effects.sequential import LOG_EARLINESS, Z, is_past, locate, ran_to_end, stopping_rules

# A rule whose standard errors fit worse than the best one's by the first of these is not fitted to the
# z-scores, and fades from the second. The bar rises in a large corpus, where the smooth parts' misfit does.
_HOPELESS = 10.0, 6.0
_NEWTON_STEPS = 12
_SMOOTHER = softmax(-0.5 * ((Z[:, None] - Z) / 0.25) ** 2)


@dataclass(frozen=True)
class Habits:
    """`planned` is each test's likely standard error had it run to its end. An effect of x planned errors
    wins with the chance Phi((x - `bar`) / `blur`).

    The last three fields describe the drawer if there is one. `one_sided` is the chance that it takes
    significant losses too.
    """

    z: Floats
    critical: float
    stopping_chance: float
    planned: Floats
    bar: float
    blur: float
    drawer_prior: float
    drawer_chance: float
    one_sided: float
    loss: float
    loss_sd: float


def find_habits(
    z: Floats, std_error: Floats, planned: Floats, first: Floats, critical: float, independence: float
) -> Habits:
    """`z` is positive where good. The standard errors as `planned`, and at the `first` look, may be NaN."""
    # The tables need room beyond the bar.
    critical = min(critical, Z[-1] - 2)
    rules, is_planned = stopping_rules(critical), ~np.isnan(planned)
    # An error is compared with the best that its outcome did not choose, and so with those of its own kind.
    kind = np.select([is_planned, ~np.isnan(first)], [0, 1], 2)
    kinds = [rows for rows in (kind == code for code in range(3)) if rows.any()]
    knot, share = locate(z)
    # No rule is exactly a team's, so a huge corpus is not allowed to prove fine differences between them.
    weight = np.clip(Z[-1] - np.abs(z), 0, 1) * independence / (1 + len(z) / tuning.MANY_FOR_HABITS)
    lateness = np.log(std_error / np.choose(kind, [planned, first, 1]))
    log_chance: Floats = np.log(rules.prior)
    variance = np.empty(len(z))
    for rows in kinds:
        lateness[rows], variance[rows] = _about_the_usual(lateness[rows], z[rows])
        sums = [_tally(knot[rows], share[rows], weight[rows] * lateness[rows] ** power) for power in range(3)]
        log_chance += _evidence_of_errors(critical, sums, variance[rows][0])
    hope = ramp((log_chance.max() - log_chance) / np.sqrt(1 + weight.sum() / 400), *_HOPELESS)
    kept = np.flatnonzero(hope)
    log_chance[kept] += 4 * np.log(hope[kept])
    log_evidence, loss, loss_sd = _evidence_of_scores(critical, kept, _tally(knot, share, weight))
    log_chance = log_chance[kept, None] + np.log(tuning.DRAWER_CHANCES)[(kept > 0).astype(int)] + log_evidence
    chance = softmax(log_chance.ravel()).reshape(log_chance.shape)
    by_rule = chance.sum(axis=1)
    stopping, likely = float(by_rule @ (kept > 0)), std_error.copy()
    if trust := ramp(stopping, *tuning.STOPPING_RAMP):
        ending = np.tensordot(by_rule * (kept > 0), rules.ending[kept], 1)
        for rows in kinds:
            likely[rows] /= np.exp(trust * earliness(z[rows], lateness[rows], variance[rows][0], ending))
    drawers = chance[:, 1:] + 1e-300
    mean_loss = np.average(loss[:, 1:], weights=drawers)
    return Habits(
        z,
        critical,
        stopping,
        np.where(is_planned, planned, likely),
        float(by_rule @ rules.bar[kept]),
        float(by_rule @ rules.blur[kept]),
        drawer_prior=1 - float(np.interp(stopping, [0, 1], np.array(tuning.DRAWER_CHANCES)[:, 0])),
        drawer_chance=float(drawers.sum()),
        one_sided=float(drawers[:, 0].sum() / drawers.sum()),
        loss=float(mean_loss),
        loss_sd=float(
            np.average(loss_sd[:, 1:] ** 2 + (loss[:, 1:] - mean_loss) ** 2, weights=drawers) ** 0.5
        ),
    )


def _tally(knot: Ints, share: Floats, values: Floats) -> Floats:
    return (
        np.bincount(np.append(knot, knot + 1), np.append(values * (1 - share), values * share), len(Z)) * 1.0
    )


def _about_the_usual(log_error: Floats, z: Floats) -> tuple[Floats, float]:
    """Log standard errors about those of the tests that ran to their end, and those tests' variance."""
    middle = np.median(log_error)
    log_error = np.clip(log_error - middle, *tuning.FARTHEST_LOG_ERROR * np.array([-1, 1]))
    weight = ran_to_end(z) + 10 / len(z)
    log_error -= np.average(log_error, weights=weight)
    return log_error, float(np.average(log_error**2, weights=weight)) * (1 + 3 / len(z)) + 0.05**2


@cache
def _lateness(critical: float) -> tuple[Floats, Floats]:
    """The mean and variance of `LOG_EARLINESS` under each rule, at each z."""
    density = stopping_rules(critical).density
    mean, square = (density @ LOG_EARLINESS**power / density.sum(axis=2) for power in (1, 2))
    return mean, square - mean**2


def _evidence_of_errors(critical: float, sums: list[Floats], variance: float) -> Floats:
    """By rule: a normal regression of the log standard error on z, from the sums of its powers 0, 1 and 2."""
    count, total, squares = sums
    mean, added = _lateness(critical)
    # A precise test is the likelier to be significant, unless effects follow the standard error.
    slope = min(variance, 0.5)
    trend, (usual_trend, trend_sd) = -slope * np.log1p(Z**2 / 3), tuning.ERROR_TREND
    smooth = [np.sqrt(variance) + 0 * Z, (trend_sd + 0.1 / slope**0.5) * trend, slope * np.arcsinh(Z) / 2]
    smooth += [slope * Z**2 / 20, 0.4 * slope * np.exp(-(Z**2) / 3)]
    basis = np.dstack(
        [np.broadcast_to(column, mean.shape) for column in (*smooth, tuning.RULE_MISFIT * mean)]
    )
    mean, precision = mean + usual_trend * trend, 1 / (variance + added)
    pull = np.vecmat(precision * (total - count * mean), basis)
    curvature = (basis.mT * (precision * count)[:, None]) @ basis + np.eye(basis.shape[2])
    misfit = np.vecdot(precision, squares - 2 * mean * total + count * mean**2) - np.log(precision) @ count
    explained = np.vecdot(pull, np.linalg.solve(curvature, pull[..., None])[..., 0])
    return (explained - misfit - np.linalg.slogdet(curvature)[1]) / 2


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


def _evidence_of_scores(critical: float, kept: Ints, count: Floats) -> tuple[Floats, Floats, Floats]:
    """Rules x drawers: the log evidence by Laplace's method, and the loss with its standard error."""
    offset, basis, products = _score_model(critical)
    offset, n, size = offset[kept], count.sum(), basis.shape[1]
    is_free = np.ones((len(kept), 3, size))
    is_free[..., -4:-2], is_free[..., -2:] = kept[:, None, None] > 0, np.eye(3)[:, 1:]
    # Least squares on the logs of smoothed counts starts every pair near its mode.
    smoothed = _SMOOTHER @ count + 0.02
    centred = basis - smoothed @ basis / smoothed.sum()
    target = np.log(smoothed) - np.log(np.exp(offset) @ _SMOOTHER.T)
    pairs = is_free[..., None] * is_free[..., None, :]
    curvature = (centred.T * smoothed) @ centred * pairs + np.eye(size)
    xi = np.linalg.solve(curvature, ((target * smoothed) @ centred * is_free)[..., None])[..., 0]
    for _ in range(_NEWTON_STEPS):
        log_density = offset + xi @ basis.T
        log_density -= log_sum(log_density)[..., None]
        density = np.exp(log_density)
        mean = density @ basis
        curvature = (density @ products).reshape(*xi.shape, size) - mean[..., None] * mean[..., None, :]
        curvature = n * curvature * pairs + np.eye(size)
        gradient = (count @ basis - n * mean) * is_free - xi
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        promise = np.vecdot(step, gradient)
        height = log_density @ count + (np.minimum(promise, 4) - np.vecdot(xi, xi)) / 2
        # No step may raise the density anywhere past what the counts could hold.
        rise = (step @ basis.T - np.vecdot(step, mean)[..., None]) / np.maximum(
            -np.log(n * density + 1e-300), 1.5
        )
        xi += step / np.maximum(rise.max(axis=2), 1)[..., None]
        if promise.max() < 0.1:
            break
    loss = tuning.LOSS_MEAN + tuning.LOSS_SD * xi[..., -2:].sum(axis=2)
    variance = np.diagonal(np.linalg.inv(curvature), axis1=2, axis2=3)
    loss_sd = tuning.LOSS_SD * np.sqrt(np.vecdot(variance[..., -2:], is_free[..., -2:]) + 1e-12)
    log_evidence = height - np.linalg.slogdet(curvature)[1] / 2
    # The prior of the loss is cut off where a drawer would hardly matter.
    log_evidence[:, 1:] += np.log(ndtr((loss - tuning.LEAST_LOSS) / loss_sd)[:, 1:] + 1e-300)
    return log_evidence, loss, loss_sd
