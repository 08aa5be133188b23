"""Fit every placebo group, adjust the experiments that it serves and check its placebos."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from tarelift.arrays import Bools, Floats, Ints, blocks
from tarelift.bias import paired
from tarelift.bias.batches import Membership, Tests, batches
from tarelift.bias.borrowing import borrow
from tarelift.bias.choice import MODELS, choose
from tarelift.bias.evidence import Readings, gather_evidence
from tarelift.bias.held_out import CHECK_COLUMNS, check_by_refit, check_by_subtraction
from tarelift.bias.mixture import Mixtures
from tarelift.bias.model import Model
from tarelift.bias.notes import Note
from tarelift.bias.posterior import Fitted, Posterior, integrate
from tarelift.bias.prediction import LEAST_GAIN, predict, undo_slope, with_experiment
from tarelift.bias.results import SAMPLER_COLUMNS, BiasFit
from tarelift.bias.sample import Sample
from tarelift.bias.summaries import (
    SLOPE_COLUMNS,
    Columns,
    summarise_bias,
    summarise_effects,
    summarise_term,
    with_prior,
)

_FEW_PLACEBOS = 3
# Groups beyond this are too costly to refit for each outlier, and no one placebo moves them far.
_WIDEST_REFIT = 5000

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
    _Run(result, level, sign, families).fit_all(holds_out)
    rows = np.flatnonzero(~result.is_fitted[experiments.group] & (experiments.std_error > 0))
    raw = Mixtures(
        np.ones((len(rows), 1)), experiments.estimate[rows, None], experiments.std_error[rows, None]
    )
    _store(result.experiments, rows, summarise_effects(raw, raw, level, sign[rows]))
    return result


def _store(table: Columns, rows: Any, columns: Columns) -> None:
    for name, values in columns.items():
        table[name][rows] = values


def _trimmed(readings: Readings, n_terms: int) -> Readings:
    return replace(readings, design=readings.design[..., :n_terms])


@dataclass(frozen=True)
class _Batch:
    """Groups with as many coefficients, padded to one width. `rows` are their placebos' readings."""

    groups: Ints
    rows: Ints
    present: Bools
    has_slope: bool
    model: Model

    def take(self, positions: Ints) -> "_Batch":
        return _Batch(
            self.groups[positions], self.rows[positions], self.present[positions], self.has_slope, self.model
        )


class _Run:
    """Fills in a `BiasFit`, batch by batch."""

    def __init__(self, result: BiasFit, level: float, sign: Floats, families: Sequence[int]) -> None:
        self.result, self.evidence, self.level, self.sign = result, result.evidence, level, sign
        model, placebos, n_groups = result.model, self.evidence.placebos, len(result.notes)
        self.members = Membership(placebos.group, n_groups)
        self.served = Membership(self.evidence.experiments.group, n_groups)
        self.effect_unit = self.evidence.term_unit[:, -1]
        self.guide = np.full((n_groups, 3), np.nan)
        for start, stop in pairwise(families if model.borrows else ()):
            own = placebos.take(slice(*np.searchsorted(placebos.group, [start, stop])))
            self.guide[start:stop] = borrow(replace(own, group=own.group - start), stop - start)

    def fit_all(self, holds_out: bool) -> None:
        for batch in self._batches():
            sample = self._sample(batch)
            fits = self._sampled(batch, sample) if batch.model.is_sampled else self._exact(batch, sample)
            for name, positions, fitted in fits:
                own = batch.take(positions)
                self.result.name[own.groups] = name
                self._describe(own, fitted)
                self._adjust(own, fitted.coarse)
                if holds_out and batch.present.shape[1] > 1:
                    self._check(own, name, fitted.coarse)

    def _batches(self) -> Iterator[_Batch]:
        model, notes, count = self.result.model, self.result.notes, self.members.count
        is_empty, has_guide = count == 0, ~np.isnan(self.guide[:, 0])
        is_alone = is_empty & ~has_guide & model.stands_alone
        if is_alone.any():
            self.guide[is_alone] = model.vanishing_guide()
        # An experiment without a standard error needs placebos to stand in for it.
        lacks_error = np.bincount(
            self.evidence.experiments.group, self.evidence.experiments.std_error == 0, len(count)
        )
        is_flat = bool(model.bias_mean and model.bias_mean.is_flat)
        is_fitted = ~is_empty | ((has_guide & (not is_flat) | is_alone) & (lacks_error == 0))
        notes[is_empty & is_fitted] = np.where(is_alone, Note.PRIORS_ONLY, Note.BORROWED)[
            is_empty & is_fitted
        ]
        notes[~is_fitted & (notes == 0)] = Note.NO_PLACEBOS
        notes[~is_empty & (count < _FEW_PLACEBOS) & (notes & Note.IDENTICAL == 0)] |= Note.FEW
        for has_slope in (False, True):
            groups = np.flatnonzero(is_fitted & ((self.effect_unit > 0) == has_slope))
            for own, width in batches(groups, count[groups]):
                proper = model.for_width(width)
                notes[own] |= Note.TOO_FEW_FOR_FLAT * (proper is not model)
                yield _Batch(own, *self.members.dense(own, width), has_slope, proper)

    def _n_terms(self, batch: _Batch) -> int:
        return int(self.evidence.term_unit.shape[1]) - (not batch.has_slope)

    def _sample(self, batch: _Batch) -> Sample:
        readings = _trimmed(self.evidence.placebos.take(batch.rows), self._n_terms(batch))
        return batch.model.sample(
            readings, batch.present, self.effect_unit[batch.groups], self.guide[batch.groups]
        )

    def _exact(self, batch: _Batch, sample: Sample) -> list[tuple[str, Ints, Fitted]]:
        return choose(sample, batch.model.name if sample.width else "normal", bool(batch.model.effect))

    def _sampled(self, batch: _Batch, sample: Sample) -> Iterator[tuple[str, Ints, Fitted]]:
        from tarelift.bias.sampling import sample_group

        model, result = batch.model, self.result
        names = np.full(len(batch.groups), model.name if sample.width else "normal", dtype=object)
        if model.name == "auto":
            for name, positions, _ in self._exact(batch, sample):
                names[positions] = name
        for position, group in enumerate(batch.groups.tolist()):
            logger.info("Sampling placebo group %d of %d with PyMC", group + 1, len(result.notes))
            rows = batch.rows[position][batch.present[position]]
            one = _Batch(
                np.array([group]), rows[None], np.ones((1, len(rows)), dtype=bool), batch.has_slope, model
            )
            placebos = self.evidence.placebos.take(rows)
            counts = np.column_stack([placebos.counts, placebos.design[:, -1] * self.effect_unit[group]])
            sampled = sample_group(self._sample(one), counts, names[position], model)
            if not sampled:
                result.notes[group] |= Note.SAMPLER_STOPPED
                continue
            result.notes[group] |= Note.NOT_CONVERGED * (not sampled.has_converged)
            result.traces[group] = sampled.trace
            _store(result.groups, group, {name: getattr(sampled, name) for name in SAMPLER_COLUMNS})
            draws = sampled.posterior
            yield names[position], np.array([position]), Fitted(draws, draws, np.zeros(1), None)

    def _describe(self, batch: _Batch, fitted: Fitted) -> None:
        """The groups' own columns."""
        result, groups, fine, n_terms = self.result, batch.groups, fitted.fine, self._n_terms(batch)
        _store(result.groups, groups, summarise_bias(fine, fitted.coarse, fitted.scales, self.level))
        result.coefficients[groups, :n_terms], result.covariance[groups, :n_terms, :n_terms] = (
            fine.coefficients()
        )
        variance = np.vecdot(fine.mass, fine.bias_sd**2)
        result.groups["bias_variance"][groups] = variance
        doubt = np.vecdot(fine.mass, (fine.bias_sd**2 - variance[:, None]) ** 2)
        result.groups["bias_variance_sd"][groups] = np.sqrt(doubt)
        for term in range(1, n_terms):
            unit = self.evidence.term_unit[groups, term]
            for name, values in zip(
                SLOPE_COLUMNS, summarise_term(fitted.coarse, term, self.level), strict=True
            ):
                result.slopes[name][groups, term] = values / np.where(unit > 0, unit, np.nan)
        if batch.has_slope:
            result.notes[groups] |= (
                1 + result.slopes["slope_lower"][groups, -1] < LEAST_GAIN
            ) * Note.INSENSITIVE
            return
        for positions, joint in self._joint_posteriors(batch, fine):
            scales = fitted.scales.take(positions) if fitted.scales else None
            _store(result.groups, groups[positions], summarise_bias(joint, joint, scales, self.level))

    def _joint_posteriors(self, batch: _Batch, posterior: Posterior) -> Iterator[tuple[Ints, Posterior]]:
        """For the groups whose bias is reported given their experiments too."""
        groups, effect, count = batch.groups, batch.model.effect, self.served.count[batch.groups]
        for positions, _ in batches(np.flatnonzero(count == 1), np.ones((count == 1).sum(), dtype=np.int64)):
            if effect:
                for own, _, estimate, given, error in self._predictions(
                    batch.take(positions), posterior.take(positions)
                ):
                    yield positions[own], with_experiment(given, error, estimate, effect)
        is_pooled = self.result.has_pairs[groups] & (count >= paired.MIN_EXPERIMENTS)
        if posterior.is_heavy or batch.model.name == "binomial":
            return
        for positions, width in batches(np.flatnonzero(is_pooled), count[is_pooled]):
            rows, present = self.served.dense(groups[positions], width)
            partner, n_terms = self.evidence.partner[rows], self._n_terms(batch)
            experiments = _trimmed(self.evidence.experiments.take(rows), n_terms)
            # An experiment without a partner is given some placebo of its group, which gets no weight.
            partners = _trimmed(
                self.evidence.placebos.take(np.where(partner >= 0, partner, batch.rows[positions, :1])),
                n_terms,
            )
            joint, mean, sd = paired.pool_effects(
                posterior.take(positions), experiments, partners, partner >= 0, present
            )
            _store(
                self.result.groups, groups[positions], {"pooled_effect_mean": mean, "pooled_effect_sd": sd}
            )
            yield positions, joint

    def _predictions(
        self, batch: _Batch, posterior: Posterior
    ) -> Iterator[tuple[Ints, Ints, Floats, Posterior, Any]]:
        """Blocks of the experiments served: their groups' positions, their rows and estimates, their groups'
        posteriors and their predicted errors.
        """
        evidence, n_terms = self.evidence, self._n_terms(batch)
        rows, position = self.served.rows(batch.groups)
        width = posterior.bias_sd.shape[1] * len(posterior.tails[0]) * (16 if batch.has_slope else 2)
        for is_paired in (False, True):
            chosen = np.flatnonzero((evidence.partner[rows] >= 0) == is_paired)
            for part in blocks(len(chosen), width):
                some, positions = rows[chosen[part]], position[chosen[part]]
                own, given = _trimmed(evidence.experiments.take(some), n_terms), posterior.take(positions)
                partner = (
                    _trimmed(evidence.placebos.take(evidence.partner[some]), n_terms) if is_paired else None
                )
                estimate, std_error = own.error, own.std_error
                if batch.model.name == "binomial":
                    from tarelift.bias.sampling import draw_contrasts

                    estimate, std_error = draw_contrasts(own, given.bias_sd.shape[1], batch.model)
                yield positions, some, estimate, given, predict(given, own.design, std_error, partner)

    def _adjust(self, batch: _Batch, posterior: Posterior) -> None:
        """Each experiment's effect, given its group's placebos and itself alone."""
        for positions, rows, estimate, given, error in self._predictions(batch, posterior):
            effect = null = error.subtracted_from(estimate)
            if batch.has_slope:
                effect = undo_slope(given, error, estimate, self.effect_unit[batch.groups[positions]])
            if batch.model.effect:
                effect = with_prior(effect, batch.model.effect)
            _store(
                self.result.experiments, rows, summarise_effects(null, effect, self.level, self.sign[rows])
            )

    def _check(self, batch: _Batch, name: str, posterior: Posterior) -> None:
        position, column = np.nonzero(batch.present)
        rows, width = batch.rows[position, column], batch.present.shape[1]
        readings = _trimmed(self.evidence.placebos.take(rows), self._n_terms(batch))
        # Taking a placebo out of a Student-t fit is an approximation that needs some company.
        is_unreliable = np.full(len(rows), posterior.is_heavy and width <= 8)
        for part in blocks(len(rows), 2 * posterior.bias_sd.shape[1] * len(posterior.tails[0])):
            columns, is_far = check_by_subtraction(posterior.take(position[part]), readings.take(part))
            is_unreliable[part] |= is_far
            _store(self.result.checks, rows[part], columns)
        if batch.model.is_sampled or width > _WIDEST_REFIT:
            return
        unreliable = np.flatnonzero(is_unreliable)
        for part in blocks(len(unreliable), 2 * max(width, 16)):
            chosen = unreliable[part]
            rest = batch.take(position[chosen])
            rest.present[np.arange(len(chosen)), column[chosen]] = False
            rest = replace(rest, model=rest.model.for_width(width - 1))
            with np.errstate(all="ignore"):
                has_scale = np.isfinite(self._sample(rest).sd_mean)
            rest, lost, chosen = rest.take(np.flatnonzero(has_scale)), chosen[~has_scale], chosen[has_scale]
            _store(self.result.checks, rows[lost], dict.fromkeys(CHECK_COLUMNS, np.array(np.nan)))
            if len(chosen):
                without = integrate(MODELS[name], self._sample(rest), is_thorough=False).fine
                _store(self.result.checks, rows[chosen], check_by_refit(without, readings.take(chosen)))
