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

from tarelift import tuning
from tarelift.arrays import Floats, Ints, ramp, softmax
from tarelift.effects.earliness import earliness
from tarelift.effects.noise import about_median
from tarelift.effects.score_steps import weigh_steps
from tarelift.effects.sequential import LOG_EARLINESS, Z, locate, ran_to_end, stopping_rules

# A rule whose standard errors fit worse than the best one's by the first of these is not fitted to the
# z-scores, and fades from the second. The bar rises in a large corpus, where the smooth parts' misfit does.
_HOPELESS = 10.0, 6.0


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
    kind = ~is_planned * (1 + np.isnan(first))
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
    log_chance = log_chance[kept, None] + np.log(tuning.DRAWER_CHANCES)[(kept > 0).astype(int)]
    log_chance, loss, loss_sd = weigh_steps(critical, kept, _tally(knot, share, weight), log_chance)
    chance = softmax(log_chance.ravel()).reshape(log_chance.shape)
    by_rule = chance.sum(axis=1)
    stopping, likely = float(by_rule @ (kept > 0)), std_error.copy()
    if trust := ramp(stopping, *tuning.STOPPING_RAMP):
        ending = np.tensordot(by_rule * (kept > 0), rules.ending[kept], 1)
        for rows in kinds:
            likely[rows] /= np.exp(trust * earliness(z[rows], lateness[rows], variance[rows][0], ending))
    drawers = chance[:, 1:] + 1e-300
    given_any = drawers / drawers.sum()
    mean_loss = np.vdot(given_any, loss[:, 1:])
    return Habits(
        z,
        critical,
        stopping,
        np.where(is_planned, planned, likely),
        float(by_rule @ rules.bar[kept]),
        float(by_rule @ rules.blur[kept]),
        drawer_prior=1 - float(np.interp(stopping, [0, 1], np.array(tuning.DRAWER_CHANCES)[:, 0])),
        drawer_chance=float(drawers.sum()),
        one_sided=float(given_any[:, 0].sum()),
        loss=float(mean_loss),
        loss_sd=float(np.vdot(given_any, loss_sd[:, 1:] ** 2 + (loss[:, 1:] - mean_loss) ** 2) ** 0.5),
    )


def _tally(knot: Ints, share: Floats, values: Floats) -> Floats:
    return np.bincount(knot, values * (1 - share), len(Z)) + 1.0 * np.bincount(
        knot + 1, values * share, len(Z)
    )


def _about_the_usual(log_error: Floats, z: Floats) -> tuple[Floats, float]:
    """Log standard errors about those of the tests that ran to their end, and those tests' variance."""
    log_error, weight = about_median(log_error)[0], ran_to_end(z) + 10 / len(z)
    weight /= weight.sum()
    log_error -= weight @ log_error
    return log_error, float(weight @ log_error**2) * (1 + 3 / len(z)) + 0.05**2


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
    basis = np.empty((len(mean), len(smooth) + 1, len(Z)))
    basis[:, :-1], basis[:, -1] = smooth, tuning.RULE_MISFIT * mean
    mean, precision = mean + usual_trend * trend, 1 / (variance + added)
    pull = np.matvec(basis, precision * (total - count * mean))
    curvature = (basis * (precision * count)[:, None]) @ basis.mT + np.eye(basis.shape[1])
    misfit = np.vecdot(precision, squares - 2 * mean * total + count * mean**2) - np.log(precision) @ count
    explained = np.vecdot(pull, np.linalg.solve(curvature, pull[..., None])[..., 0])
    return (explained - misfit - np.linalg.slogdet(curvature)[1]) / 2
