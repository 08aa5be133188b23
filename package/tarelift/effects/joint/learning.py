"""Learn how a few metrics' true effects, and their errors, go together."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift import tuning
from tarelift.arrays import Floats, blocks, ramp
from tarelift.effects.joint.joint_likelihood import JointLikelihood, Parameters
from tarelift.effects.joint.joint_priors import Normal, average_over_structures, barrier, broad_prior
from tarelift.effects.joint.noise_evidence import Curve, pairs_of, symmetric
from tarelift.effects.joint.normal_mixture import Conditioned, Mixture

# A climb ends when its next step would gain this much, and as much again for each so many ideas.
_MOST_STEPS, _ROUGHLY, _CLOSELY, _IDEAS_PER_GAIN = 30, 0.3, 0.05, 100
# The sizes' odds trade with the sds almost for free, along a curve that full steps would keep overshooting.
_ODDS_DAMPING = 0.001
# The first climb is begun on this many ideas.
_WARM_UP = 400
# The kinds' likelihood has many modes. A fixed number of damped steps keeps their fit smooth in the data.
_KIND_STEPS, _KIND_DAMPING = 4, 0.1
# A step this long in the barrier's own metric can't leave the positive definite matrices.
_SAFE_STEP = 0.7


@dataclass(frozen=True)
class JointModel:
    """`mixtures` are the plain one and any with kinds, which count by their `shares`. The columns of `doubt`
    add up to the covariance of the plain one's `theta`, as far as `layout.normal`. `belief` is, by metric,
    how far the others were found to tell of it."""

    layout: Parameters
    theta: Floats
    doubt: Floats
    mixtures: list[Mixture]
    shares: Floats
    belief: Floats


def learn(likelihood: JointLikelihood, centre: Floats) -> JointModel:
    """`centre` is each metric's rough mean effect. The ideas' order must be unrelated to their results."""
    layout = Parameters(len(centre))
    broad = broad_prior(layout, centre)
    theta = _start(likelihood, layout, broad, centre)
    if len(likelihood.weight) > 2 * _WARM_UP:
        sample = replace(
            likelihood, rows=likelihood.rows.take(slice(_WARM_UP)), weight=likelihood.weight[:_WARM_UP]
        )
        theta, _ = _climb(sample, layout, broad, theta, sample.curve(layout, theta), _ROUGHLY)
    theta, curve = _climb(likelihood, layout, broad, theta, likelihood.curve(layout, theta), _ROUGHLY)
    prior, covariance = average_over_structures(layout, broad, theta, curve)
    theta, curve = _climb(likelihood, layout, prior, theta, curve, _CLOSELY)
    plain, edge = layout.mixture(theta), barrier(layout, theta).information
    covariance = np.linalg.inv(np.linalg.inv(covariance) + edge)
    fit, helps, means = _appraise(likelihood, plain)

    kinds = _fit_kinds(likelihood, layout, prior, theta, means)
    kinds_fit, kinds_helps, _ = _appraise(likelihood, kinds)
    share = float(ramp(kinds_fit - fit, *(layout.n_metrics * end for end in tuning.KINDS_RAMP)))

    # What the correlations gained by being fitted to these very ideas is no evidence.
    freedom = np.sum(
        np.linalg.inv(curve.information + edge + np.linalg.inv(prior.covariance)) * curve.information, 1
    )
    spent = symmetric(freedom[layout.effect] + freedom[layout.noise], layout.n_metrics).sum(axis=0) - 1
    helps = (
        helps + share * (kinds_helps - helps - tuning.KIND_FREEDOM) + likelihood.evidence.help(plain.noise)
    )
    return JointModel(
        layout,
        theta,
        np.linalg.cholesky(covariance[layout.normal, layout.normal]),
        [plain, kinds][: 1 + (share > 0)],
        np.array([1 - share, share])[: 1 + (share > 0)],
        ramp(helps - spent, *tuning.JOINT_RAMP),
    )


def _start(likelihood: JointLikelihood, layout: Parameters, prior: Normal, centre: Floats) -> Floats:
    """Both correlations begin a little short of the estimates' own."""
    rows, theta = likelihood.rows, prior.mean.copy()
    z = ((rows.z - rows.gain * centre[:, None]) / np.hypot(1, rows.gain)).clip(-3, 3)
    products = z * likelihood.weight @ z.T + 5 * np.eye(len(z))
    sd = np.sqrt(np.diag(products))
    theta[layout.mean] = centre
    theta[layout.effect] = theta[layout.noise] = 0.9 * (products / np.outer(sd, sd))[pairs_of(len(z))]
    return theta


def _posterior(
    layout: Parameters, prior_mean: Floats, precision: Floats, theta: Floats, curve: Curve
) -> Curve:
    edge, pull = barrier(layout, theta), precision @ (prior_mean - theta)
    return Curve(
        curve.value + edge.value + float(pull @ (theta - prior_mean)) / 2,
        curve.gradient + edge.gradient + pull,
        curve.information + edge.information + precision,
    )


def _climb(
    likelihood: JointLikelihood, layout: Parameters, prior: Normal, theta: Floats, curve: Curve, close: float
) -> tuple[Floats, Curve]:
    """The posterior's mode by Fisher scoring, and the likelihood there. A step is halved until it pays."""
    given = layout, prior.mean, np.linalg.inv(prior.covariance)
    here, length, n = _posterior(*given, theta, curve), 1.0, likelihood.weight.sum()
    damping = np.zeros(layout.size)
    damping[layout.log_odds] = _ODDS_DAMPING * n
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(here.information + np.diag(damping), here.gradient)
        if (rise := step @ here.gradient) < close * (1 + n / _IDEAS_PER_GAIN):
            break
        # Stopping well short of the edge saves the many small steps back from it.
        while barrier(layout, theta + 1.25 * length * step).value == -np.inf:
            length /= 2
        trial = likelihood.curve(layout, theta + length * step)
        there = _posterior(*given, theta + length * step, trial)
        if there.value > here.value + 0.1 * length * rise:
            theta, curve, here, length = theta + length * step, trial, there, 1.0
        else:
            length /= 2
    return theta, curve


def _appraise(likelihood: JointLikelihood, mixture: Mixture) -> tuple[float, Floats, Floats]:
    """The ideas' log likelihood, how much the other metrics help each one, and the posterior means."""
    fit, helps, means = 0.0, np.zeros(len(mixture.mean)), []
    for part in blocks(len(likelihood.weight), mixture.covariance.size // 2):
        rows, weight = likelihood.rows.take(part), likelihood.weight[part]
        given = Conditioned(mixture, rows)
        fit += float(given.log_density @ weight)
        helps += [given.help_for(metric) @ weight for metric in range(len(helps))]
        pull = given.pull * given.share * rows.gain[:, None]
        means.append(mixture.mean @ given.share + np.tensordot(mixture.covariance, pull, 2))
    return fit, helps, np.hstack(means)


def _fit_kinds(
    likelihood: JointLikelihood, plain: Parameters, prior: Normal, start: Floats, means: Floats
) -> Mixture:
    """There is a kind for the ideas that move each metric most, and one for those that move them all."""
    n, size = plain.n_metrics, plain.size
    layout, sd = Parameters(n, n + 1), np.sqrt(np.diag(plain.mixture(start).overall_covariance))
    directions = _first_directions(means / sd[:, None], plain.correlations(start)[0])
    log_odds = np.log([*[tuning.KIND_ODDS[0] / n] * n, tuning.KIND_ODDS[1]])
    added = np.concatenate([log_odds, np.zeros(n + 1), (tuning.KIND_SIZE * sd[:, None] * directions).ravel()])
    added_sd = np.repeat([*tuning.KIND_SDS[:2], *tuning.KIND_SDS[2] * sd], n + 1)
    covariance = np.diag(np.append(np.zeros(size), added_sd**2))
    covariance[:size, :size] = prior.covariance
    # What the kinds leave may correlate otherwise than the whole.
    covariance[plain.effect, plain.effect] += tuning.KIND_SDS[3] ** 2 * (1 + np.eye(len(pairs_of(n)[0])))
    given, theta = (layout, np.append(prior.mean, added), np.linalg.inv(covariance)), np.append(start, added)
    theta[plain.log_sd] -= 0.3
    for turn in range(_KIND_STEPS):
        curve = likelihood.curve(layout, theta)
        here, damping = _posterior(*given, theta, curve), _KIND_DAMPING / (1 + turn / 2)
        step = np.linalg.solve(
            here.information + damping * np.diag(np.diag(curve.information)), here.gradient
        )
        theta = theta + step / np.maximum(
            1, np.sqrt(step @ barrier(layout, theta).information @ step) / _SAFE_STEP
        )
    return layout.mixture(theta)


def _first_directions(means: Floats, correlation: Floats) -> Floats:
    """Metrics x kinds, from posterior means in sds."""
    means = means / np.sqrt(1 + np.sum(means**2, axis=0) / 25)
    lead = (means**2 + 0.1) ** 3
    each = means @ (means * lead / lead.sum(axis=0)).T + 2 * correlation
    common = np.linalg.matrix_power(means @ means.T + correlation, 2).sum(axis=1)
    return np.column_stack([each / np.diag(each), 0.8 * common / np.sqrt(np.mean(common**2))])
