"""Each placebo against the fit to its group's other placebos."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from tarelift.arrays import Bools, Floats, Ints, blocks, softmax
from tarelift.bias.averaging import average
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.plan import Batch
from tarelift.bias.posterior import DOFS, Posterior
from tarelift.bias.prediction import Prediction, log_normal, predict
from tarelift.bias.sample import dot
from tarelift.bias.summaries import Columns

CHECK_COLUMNS = ("held_out_z", "held_out_p_value", "held_out_log_score", "mean_without")
# The chi-squared divergence beyond which the full fit's nodes can't stand for the held-out one.
_MOST_DIVERGENCE = 30.0
# Groups beyond this are too costly to refit for each outlier.
_WIDEST_REFIT = 5000


def hold_out(batch: Batch, posterior: Posterior) -> Iterator[tuple[Ints, Columns]]:
    """Rows of the readings with their `CHECK_COLUMNS`. A later answer for a row replaces an earlier one."""
    position, column = np.nonzero(batch.present)
    rows = batch.rows[position, column]
    # Taking a placebo out of a Student-t fit is an approximation that needs some company.
    is_unreliable = np.full(len(rows), posterior.is_heavy and batch.width <= 8)
    for part in blocks(len(rows), 2 * posterior.n_components):
        columns, is_far = _by_subtraction(posterior.take(position[part]), batch.placebos(rows[part]))
        is_unreliable[part] |= is_far
        yield rows[part], columns
    if batch.model.is_sampled or batch.width > _WIDEST_REFIT:
        return
    unreliable = np.flatnonzero(is_unreliable)
    for part in blocks(len(unreliable), 2 * max(batch.width, 16)):
        chosen = unreliable[part]
        rest = replace(batch.take(position[chosen]), model=batch.model.for_width(batch.width - 1))
        rest.present[np.arange(len(chosen)), column[chosen]] = False
        others = rest.placebos(rest.rows)
        has_scale = (rest.present & ((others.error != 0) | (others.std_error > 0))).any(axis=1)
        yield rows[chosen[~has_scale]], dict.fromkeys(CHECK_COLUMNS, np.array(np.nan))
        if has_scale.any():
            for without in average(rest.take(has_scale).sample(), batch.model.name, is_thorough=False):
                left_out = rows[chosen[has_scale][without.positions]]
                yield left_out, _by_refit(without.predictive(), batch.placebos(left_out))


def _by_subtraction(posterior: Posterior, readings: ErrorReadings) -> tuple[Columns, Bools]:
    """Take each reading's terms out of every node. `posterior` has a row for each reading.

    Also returns which readings moved the fit too far for that. Under a normal model the rest are exact.
    """
    (stretch, chances), power = posterior.tails, readings.weight[:, None]
    design, scale_squared = readings.design[:, None], posterior.scale_squared(readings.std_error)
    lever = dot(posterior.covariance, design[..., None, :])
    doubt, residual = dot(lever, design), readings.error[:, None] - dot(posterior.mean, design)
    if posterior.is_heavy:
        # A normal is a Student-t with very many degrees of freedom.
        dof = (posterior.weight @ np.append(DOFS, 1e12) + 1e-300) / (posterior.mass + 1e-300)
        spread = dof * scale_squared + residual**2
        pull = (dof + 1) * residual / spread
        keep = np.maximum(1 - power * doubt * (dof + 1) * (spread - 2 * residual**2) / spread**2, 0.1)
    else:
        pull, keep = residual / scale_squared, np.maximum(1 - power * doubt / scale_squared, 1e-12)
    pull, doubt = power * pull / keep, doubt / keep
    residual = residual + doubt * pull
    variance = doubt[..., None] + scale_squared[..., None] * stretch
    log_density = log_normal(residual[..., None], variance)
    if posterior.is_heavy:
        peak = log_density.max(axis=2, keepdims=True)
        log_density = peak + np.log(np.exp(log_density - peak) @ chances.T + 1e-100)
    before = np.maximum(posterior.weight, 1e-300)
    weight = softmax((np.log(before) - power[..., None] * log_density).reshape(len(before), -1))
    is_unreliable = np.vecdot(weight, weight / before.reshape(weight.shape)) > _MOST_DIVERGENCE
    weight = weight.reshape(before.shape)
    mean = _given_bias(posterior, weight.sum(axis=2), posterior.mean[..., 0] - lever[..., 0] * pull)
    error = Prediction(weight @ chances if posterior.is_heavy else weight, -residual, variance, lever)
    return _score(error, np.zeros(len(mean)), mean), is_unreliable


def _by_refit(without: Posterior, readings: ErrorReadings) -> Columns:
    """`without` was fitted, for each reading, to the others."""
    error = predict(without, readings.design, readings.std_error)
    return _score(error, readings.error, _given_bias(without, without.mass, without.mean[..., 0]))


def _given_bias(posterior: Posterior, mass: Floats, mean: Floats) -> Floats:
    """The mean over all nodes but the clean one, as `bias_mean` is."""
    mass = (mass + 1e-300) * (posterior.bias_sd > 0)
    return np.vecdot(mass, mean) / mass.sum(axis=1)


def _score(error: Prediction, observed: Floats, mean_without: Floats) -> Columns:
    surprise = error.subtracted_from(observed)
    below, above = surprise.tails_at_zero()
    tail = np.clip(np.minimum(below, above), 1e-300, 0.5)
    z = np.copysign(ndtri(tail), above - below)
    return dict(zip(CHECK_COLUMNS, (z, 2 * tail, surprise.log_density_at_zero(), mean_without), strict=True))
