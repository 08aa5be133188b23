"""Fit every placebo group, adjust the experiments that it serves and check its placebos."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tarelift.arrays import Floats, Ints
from tarelift.bias.averaging import Average, average
from tarelift.bias.batches import Tests
from tarelift.bias.evidence import gather_evidence
from tarelift.bias.held_out import hold_out
from tarelift.bias.mixture import Mixtures
from tarelift.bias.model import Model
from tarelift.bias.notes import Note
from tarelift.bias.paired import pool_effects
from tarelift.bias.plan import Batch, plan_batches
from tarelift.bias.posterior import Fitted, Posterior, mix
from tarelift.bias.prediction import LEAST_GAIN, undo_slope, with_experiment
from tarelift.bias.results import SAMPLER_COLUMNS, BiasFit
from tarelift.bias.summaries import (
    SLOPE_COLUMNS,
    Columns,
    equivalent_sd,
    summarise_bias,
    summarise_effects,
    summarise_raw,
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
        name = model.name if whole.width and model.name != "binomial" else "normal"
        averages = average(whole.sample(), name, bool(model.effect))
        for averaged in _sampled(whole, averages, result) if whole.model.is_sampled else averages:
            batch, fitted, predictive = (
                whole.take(averaged.positions),
                averaged.given_bias(),
                averaged.predictive(),
            )
            result.name[batch.groups] = averaged.name
            result.groups["prob_biased"][batch.groups] = averaged.prob_biased
            _describe(batch, fitted, level, result)
            _describe_jointly(batch, fitted, level, result)
            _adjust(batch, predictive, level, sign, result)
            if holds_out and batch.width > 1:
                for rows, columns in hold_out(batch, predictive):
                    _store(result.checks, rows, columns)
    result.groups["tail_dof"][result.name != "student_t"] = np.nan
    is_raw = ~result.is_fitted[experiments.group] & (experiments.std_error > 0)
    rows = np.flatnonzero(is_raw & np.isinf(experiments.df))
    raw = Mixtures(
        np.ones((len(rows), 1)), experiments.estimate[rows, None], experiments.std_error[rows, None]
    )
    _store(result.experiments, rows, summarise_effects(raw, raw, level, sign[rows]))
    if len(rows := np.flatnonzero(is_raw & np.isfinite(experiments.df))):
        noisy = experiments.take(rows)
        _store(
            result.experiments,
            rows,
            summarise_raw(noisy.estimate, noisy.std_error, noisy.df, level, sign[rows]),
        )
    return result


def _store(table: Columns, rows: Any, columns: Columns) -> None:
    for name, values in columns.items():
        table[name][rows] = values


def _sampled(batch: Batch, averages: list[Average], result: BiasFit) -> Iterator[Average]:
    """One group at a time, with PyMC's posterior for each model that has weight. Draws don't give a model's
    evidence, so the weights stay those of quadrature.
    """
    for averaged in averages:
        for row, position in enumerate(averaged.positions.tolist()):
            names = ["binomial"] if batch.model.name == "binomial" and batch.width else list(averaged.fits)
            likeliest = averaged.name[row] if averaged.name[row] in names else names[0]
            if fits := _sample_models(batch.take([position]), names, likeliest, result):
                clean = averaged.clean.take([row]) if averaged.clean else None
                if clean and likeliest == "binomial":
                    # Each node meets one draw of an experiment's counts, so one node would not do.
                    n_draws = fits[likeliest].fine.bias_sd.shape[1]
                    clean = mix([clean] * n_draws, np.full((1, n_draws), 1 / n_draws))
                weights = averaged.weights[[row]], averaged.prob_biased[[row]]
                yield Average(np.array([position]), np.array([likeliest]), fits, *weights, clean)


def _sample_models(one: Batch, names: list[str], likeliest: str, result: BiasFit) -> dict[str, Fitted]:
    """Empty if any can't be sampled. The trace and the diagnostics that are kept are the likeliest's."""
    from tarelift.bias.sampling import sample_group

    group, present, fits = int(one.groups[0]), one.present[0], {}
    logger.info("Sampling placebo group %d of %d with PyMC", group + 1, len(result.notes))
    one = replace(one, rows=one.rows[:, present], present=one.present[:, present])
    placebos = result.evidence.placebos.take(one.rows[0])
    true_effect = placebos.design[:, -1] * one.effect_unit
    for name in names:
        sampled = sample_group(one.sample(), placebos.counts, true_effect, name, one.model)
        if not sampled:
            result.notes[group] |= Note.SAMPLING_FAILED
            return {}
        result.notes[group] |= Note.NOT_CONVERGED * (not sampled.has_converged)
        fits[name] = Fitted(sampled.posterior, sampled.posterior, np.zeros(1), None)
        if name == likeliest:
            result.traces[group] = sampled.trace
            _store(result.groups, group, {column: getattr(sampled, column) for column in SAMPLER_COLUMNS})
    return fits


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
    is_normal = np.isin(result.name[batch.groups], ["normal", "inflated"])
    for pooled in pool_effects(batch, fitted.fine, result.has_pairs[batch.groups] & is_normal):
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
        if np.isfinite(batch.evidence.experiments.df[served.rows[0]]):
            result.experiments["test_sd"][served.rows] = equivalent_sd(null)
