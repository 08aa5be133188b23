"""Fit every placebo group, adjust the experiments that it serves and check its placebos."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tarelift.arrays import Floats, Ints
from tarelift.bias.batches import Tests
from tarelift.bias.choice import choose
from tarelift.bias.evidence import gather_evidence
from tarelift.bias.held_out import hold_out
from tarelift.bias.mixture import Mixtures
from tarelift.bias.model import Model
from tarelift.bias.notes import Note
from tarelift.bias.paired import pool_effects
from tarelift.bias.plan import Batch, plan_batches
from tarelift.bias.posterior import Fitted, Posterior
from tarelift.bias.prediction import LEAST_GAIN, undo_slope, with_experiment
from tarelift.bias.results import SAMPLER_COLUMNS, BiasFit
from tarelift.bias.summaries import (
    SLOPE_COLUMNS,
    Columns,
    summarise_bias,
    summarise_effects,
    summarise_term,
    with_prior,
)

logger = logging.getLogger("tarelift")


def fit_bias(
    experiments: Tests,
    placebos: Tests,
    n_groups: int,
    model: Model,
    level: float,
    sign: Floats,
    families: Sequence[int] = (),
    holds_out: bool = True,
) -> BiasFit:
    """Placebos must be sorted by group. `sign` is, by experiment, 1 where higher is better and else -1.

    `families` holds the bounds of the runs of groups that may borrow from one another. Without
    `holds_out`, the placebos' own checks are left NaN.
    """
    result = BiasFit.blank(gather_evidence(experiments, placebos, n_groups), model)
    for whole in plan_batches(result.evidence, model, families, result.notes):
        for name, positions, fitted in _sampled(whole, result) if whole.model.is_sampled else _exact(whole):
            batch = whole.take(positions)
            result.name[batch.groups] = name
            _describe(batch, fitted, level, result)
            _describe_jointly(batch, fitted, level, result)
            _adjust(batch, fitted.coarse, level, sign, result)
            if holds_out and batch.width > 1:
                for rows, columns in hold_out(batch, name, fitted.coarse):
                    _store(result.checks, rows, columns)
    rows = np.flatnonzero(~result.is_fitted[experiments.group] & (experiments.std_error > 0))
    raw = Mixtures(
        np.ones((len(rows), 1)), experiments.estimate[rows, None], experiments.std_error[rows, None]
    )
    _store(result.experiments, rows, summarise_effects(raw, raw, level, sign[rows]))
    return result


def _store(table: Columns, rows: Any, columns: Columns) -> None:
    for name, values in columns.items():
        table[name][rows] = values


def _exact(batch: Batch) -> list[tuple[str, Ints, Fitted]]:
    return choose(batch.sample(), batch.model.name if batch.width else "normal", bool(batch.model.effect))


def _sampled(batch: Batch, result: BiasFit) -> Iterator[tuple[str, Ints, Fitted]]:
    """Under `auto`, quadrature chooses the model that is sampled."""
    from tarelift.bias.sampling import sample_group

    names = np.full(len(batch.groups), batch.model.name if batch.width else "normal", dtype=object)
    if batch.model.name == "auto":
        for name, positions, _ in _exact(batch):
            names[positions] = name
    for position, group in enumerate(batch.groups.tolist()):
        logger.info("Sampling placebo group %d of %d with PyMC", group + 1, len(result.notes))
        one, present = batch.take([position]), batch.present[position]
        one = replace(one, rows=one.rows[:, present], present=one.present[:, present])
        placebos = result.evidence.placebos.take(one.rows[0])
        true_effect = placebos.design[:, -1] * one.effect_unit
        sampled = sample_group(one.sample(), placebos.counts, true_effect, names[position], batch.model)
        if not sampled:
            result.notes[group] |= Note.SAMPLING_FAILED
            continue
        result.notes[group] |= Note.NOT_CONVERGED * (not sampled.has_converged)
        result.traces[group] = sampled.trace
        _store(result.groups, group, {name: getattr(sampled, name) for name in SAMPLER_COLUMNS})
        yield (
            names[position],
            np.array([position]),
            Fitted(sampled.posterior, sampled.posterior, np.zeros(1), None),
        )


def _describe(batch: Batch, fitted: Fitted, level: float, result: BiasFit) -> None:
    """The groups' own columns, given their placebos."""
    groups, fine, n = batch.groups, fitted.fine, batch.n_terms
    _store(result.groups, groups, summarise_bias(fine, fitted.coarse, fitted.scales, level))
    result.coefficients[groups, :n], result.covariance[groups, :n, :n] = fine.coefficients()
    variance = np.vecdot(fine.mass, fine.bias_sd**2)
    doubt = np.sqrt(np.vecdot(fine.mass, (fine.bias_sd**2 - variance[:, None]) ** 2))
    _store(result.groups, groups, {"bias_variance": variance, "bias_variance_sd": doubt})
    for term in range(1, n):
        unit = result.evidence.term_unit[groups, term]
        slopes = np.array(summarise_term(fitted.coarse, term, level)) / np.where(unit > 0, unit, np.nan)
        _store(result.slopes, (groups, term), dict(zip(SLOPE_COLUMNS, slopes, strict=True)))
    result.notes[groups] |= (
        1 + result.slopes["slope_lower"][groups, -1] < LEAST_GAIN
    ) * Note.INSENSITIVE_METHOD


def _describe_jointly(batch: Batch, fitted: Fitted, level: float, result: BiasFit) -> None:
    """Replace the columns of groups whose experiments speak of the bias too: a lone experiment under an
    effect prior, and paired experiments whose effects are pooled.
    """

    def replace_columns(positions: Ints, joint: Posterior, pooled: Columns) -> None:
        scales = fitted.scales.take(positions) if fitted.scales else None
        _store(result.groups, batch.groups[positions], summarise_bias(joint, joint, scales, level) | pooled)

    if batch.has_slope:
        return
    if effect := batch.model.effect:
        lone = np.flatnonzero(batch.served.count[batch.groups] == 1)
        for served in batch.take(lone).predictions(fitted.fine.take(lone)):
            replace_columns(
                lone[served.positions],
                with_experiment(served.posterior, served.error, served.estimate, effect),
                {},
            )
    if not fitted.fine.is_heavy and batch.model.name != "binomial":
        for pooled in pool_effects(batch, fitted.fine, result.has_pairs[batch.groups]):
            replace_columns(*pooled)


def _adjust(batch: Batch, posterior: Posterior, level: float, sign: Floats, result: BiasFit) -> None:
    """Each experiment's effect, given its group's placebos and itself alone."""
    for served in batch.predictions(posterior):
        effect = null = served.error.subtracted_from(served.estimate)
        if batch.has_slope:
            effect = undo_slope(
                served.posterior, served.error, served.estimate, batch.effect_unit[served.positions]
            )
        if batch.model.effect:
            effect = with_prior(effect, batch.model.effect)
        _store(result.experiments, served.rows, summarise_effects(null, effect, level, sign[served.rows]))
