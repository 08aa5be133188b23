"""Gelman and Vákár's joint model, in which an experiment shares its placebo's bias and effects are pooled.

Effects are N(effect_mean, effect_sd) under flat hyperpriors. Given a node of the bias posterior, that is
one more normal model: its scale is `effect_sd`, and its coefficients are `effect_mean` and the bias's own.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tarelift.arrays import Bools, Floats, Ints, blocks, softmax
from tarelift.bias.batches import batches
from tarelift.bias.evidence import ErrorReadings
from tarelift.bias.model import MIN_FOR_FLAT
from tarelift.bias.normal import normal
from tarelift.bias.plan import Batch
from tarelift.bias.posterior import Posterior, integrate
from tarelift.bias.priors import HALF_FLAT
from tarelift.bias.sample import Belief, Sample
from tarelift.bias.summaries import Columns

POOLED_COLUMNS = ("pooled_effect_mean", "pooled_effect_sd")


def pool_effects(
    batch: Batch, posterior: Posterior, has_pairs: Bools
) -> Iterator[tuple[Ints, Posterior, Columns]]:
    """Positions of groups that can be pooled, with their joint posterior and their `POOLED_COLUMNS`."""
    count = batch.served.count[batch.groups]
    pooled = np.flatnonzero(has_pairs & (count >= MIN_FOR_FLAT))
    for positions, width in batches(pooled, count[pooled]):
        rows, present = batch.served.dense(batch.groups[positions], width)
        partner = batch.evidence.partner[rows]
        # An experiment without a partner is given some placebo of its group, which gets no weight.
        partners = batch.placebos(np.where(partner >= 0, partner, batch.rows[positions, :1]))
        joint, *moments = _fit_jointly(
            posterior.take(positions), batch.experiments(rows), partners, partner >= 0, present
        )
        yield positions, joint, dict(zip(POOLED_COLUMNS, moments, strict=True))


def _fit_jointly(
    posterior: Posterior,
    experiments: ErrorReadings,
    partners: ErrorReadings,
    is_paired: Bools,
    present: Bools,
) -> tuple[Posterior, Floats, Floats]:
    """The joint posterior of the bias, and the posterior means of `effect_mean` and `effect_sd`.

    The readings are dense (groups x experiments).
    """
    n_groups, n_nodes, n_terms = posterior.mean.shape
    nodes, owner = n_groups * n_nodes, np.repeat(np.arange(n_groups), n_nodes)
    bias_variance, noise_scale = (
        posterior.bias_sd.reshape(-1, 1) ** 2,
        posterior.inflation.reshape(-1, 1) ** 2,
    )
    prior_mean, prior_precision = np.zeros((nodes, n_terms + 1)), np.zeros((nodes, n_terms + 1, n_terms + 1))
    prior_mean[:, 1:] = posterior.mean.reshape(nodes, -1)
    prior_precision[:, 1:, 1:] = np.linalg.inv(posterior.covariance.reshape(nodes, n_terms, n_terms))
    log_evidence = 0.5 * np.linalg.slogdet(prior_precision[:, 1:, 1:])[1]
    mean, covariance, effect_sd = np.empty_like(prior_mean), np.empty_like(prior_precision), np.empty(nodes)
    for part in blocks(nodes, 4 * present.shape[1]):
        groups = owner[part]
        tests, partner, between = experiments.take(groups), partners.take(groups), bias_variance[part]
        trust = is_paired[groups] * between / (between + noise_scale[part] * partner.std_error**2)
        error = tests.error - trust * partner.error
        variance = noise_scale[part] * tests.std_error**2 + between * (1 - trust)
        design = np.dstack([np.ones(trust.shape), tests.design - trust[..., None] * partner.design])
        unit = np.ptp(error, axis=1) + np.sqrt(variance.max(axis=1))
        belief = Belief(
            prior_mean[part], prior_precision[part], unit, HALF_FLAT, np.zeros(len(unit), dtype=bool)
        )
        fitted = integrate(
            normal, Sample.of(error, variance, 1.0 * present[groups], design, belief), is_thorough=False
        )
        mean[part], covariance[part] = fitted.fine.coefficients()
        effect_sd[part] = np.vecdot(fitted.fine.mass, fitted.fine.bias_sd)
        log_evidence[part] += fitted.log_evidence
    joint = replace(
        posterior.reweighted(softmax(log_evidence.reshape(n_groups, -1)) + 1e-300),
        mean=mean[:, 1:].reshape(posterior.mean.shape),
        covariance=covariance[:, 1:, 1:].reshape(posterior.covariance.shape),
    )
    effect_mean, effect_sd = (
        np.vecdot(joint.mass, x.reshape(n_groups, -1).copy()) for x in (mean[:, 0], effect_sd)
    )
    return joint, effect_mean, effect_sd
