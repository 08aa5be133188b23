"""Which groups are fitted, with which priors and in which batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from tarelift.arrays import Bools, Floats, Ints, blocks
from tarelift.bias.batches import Membership, Rowwise, batches
from tarelift.bias.borrowing import borrow
from tarelift.bias.evidence import ErrorReadings, Evidence
from tarelift.bias.model import Model
from tarelift.bias.notes import Note
from tarelift.bias.posterior import Posterior
from tarelift.bias.prediction import Prediction, predict
from tarelift.bias.sample import Sample

# The fewest for which the default intervals' coverage is promised. It only words a status.
_FEW_PLACEBOS = 3


class Served(NamedTuple):
    """Some experiments: their groups' positions in the batch, their rows, and their groups' posteriors."""

    positions: Ints
    rows: Ints
    posterior: Posterior
    estimate: Floats
    error: Prediction


@dataclass(frozen=True)
class Batch(Rowwise):
    """Groups with as many coefficients, padded to one width. `rows` are their placebos' readings."""

    groups: Ints
    rows: Ints
    present: Bools
    borrowed: Floats
    has_slope: bool
    model: Model
    evidence: Evidence
    served: Membership

    @property
    def width(self) -> int:
        return int(self.present.shape[1])

    @property
    def n_terms(self) -> int:
        return int(self.evidence.term_unit.shape[1]) - (not self.has_slope)

    @property
    def effect_unit(self) -> Floats:
        return self.evidence.term_unit[self.groups, -1]

    def placebos(self, rows: Ints) -> ErrorReadings:
        return self._trimmed(self.evidence.placebos.take(rows))

    def experiments(self, rows: Ints) -> ErrorReadings:
        return self._trimmed(self.evidence.experiments.take(rows))

    def _trimmed(self, readings: ErrorReadings) -> ErrorReadings:
        return replace(readings, design=readings.design[..., : self.n_terms])

    def sample(self) -> Sample:
        return self.model.sample(self.placebos(self.rows), self.present, self.effect_unit, self.borrowed)

    def predictions(self, posterior: Posterior) -> Iterator[Served]:
        """The experiments that the groups serve, in blocks."""
        rows, position = self.served.rows(self.groups)
        partner = self.evidence.partner[rows]
        is_noisy = np.isfinite(self.evidence.experiments.df[rows]) & (self.model.name != "binomial")
        for is_paired, has_df in product((False, True), repeat=2):
            chosen = np.flatnonzero(((partner >= 0) == is_paired) & (is_noisy == has_df))
            for part in blocks(
                len(chosen), posterior.n_components * (16 if self.has_slope else 2) * 15**has_df
            ):
                some = chosen[part]
                tests, given = self.experiments(rows[some]), posterior.take(position[some])
                estimate, std_error = tests.error, tests.std_error
                if self.model.name == "binomial":
                    from tarelift.bias.sampling import draw_contrasts

                    estimate, std_error = draw_contrasts(tests, given.bias_sd.shape[1], self.model)
                partners = self.placebos(partner[some]) if is_paired else None
                error = predict(given, tests.design, std_error, partners, tests.df if has_df else None)
                yield Served(position[some], rows[some], given, estimate, error)


def plan_batches(evidence: Evidence, model: Model, families: Sequence[int], notes: Ints) -> Iterator[Batch]:
    """Adds to `notes` why a group is left out or needs care."""
    n_groups, placebos, experiments = len(notes), evidence.placebos, evidence.experiments
    members, served = Membership(placebos.group, n_groups), Membership(experiments.group, n_groups)
    borrowed = np.full((n_groups, 3), np.nan)
    for start, stop in pairwise(families if model.borrows else ()):
        lenders = placebos.take(slice(*np.searchsorted(placebos.group, [start, stop])))
        borrowed[start:stop] = borrow(replace(lenders, group=lenders.group - start), stop - start)

    is_empty = members.count == 0
    can_borrow = ~np.isnan(borrowed[:, 0]) & (not (model.bias_mean and model.bias_mean.is_flat))
    is_alone = is_empty & ~can_borrow & model.stands_alone
    if is_alone.any():
        borrowed[is_alone] = model.vanishing_prior()
    # An experiment without a standard error needs placebos to stand in for it.
    has_errors = np.bincount(experiments.group, experiments.std_error == 0, n_groups) == 0
    is_fitted = ~is_empty | ((can_borrow | is_alone) & has_errors)
    notes[is_empty & is_fitted] = np.where(is_alone, Note.PRIORS_ONLY, Note.BORROWED)[is_empty & is_fitted]
    notes[~is_fitted & (notes == 0)] = Note.NO_PLACEBOS
    notes[~is_empty & (members.count < _FEW_PLACEBOS) & (notes & Note.IDENTICAL_PLACEBOS == 0)] |= (
        Note.FEW_PLACEBOS
    )
    for has_slope in (False, True):
        alike = np.flatnonzero(is_fitted & ((evidence.term_unit[:, -1] > 0) == has_slope))
        for groups, width in batches(alike, members.count[alike]):
            proper = model.for_width(width)
            notes[groups] |= Note.TOO_FEW_FOR_FLAT * (proper is not model)
            yield Batch(
                groups, *members.dense(groups, width), borrowed[groups], has_slope, proper, evidence, served
            )
