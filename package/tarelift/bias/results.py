"""Everything that the bias models learned, by group, experiment and placebo reading."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.evidence import Evidence
from tarelift.bias.held_out import CHECK_COLUMNS
from tarelift.bias.model import Model
from tarelift.bias.paired import POOLED_COLUMNS
from tarelift.bias.summaries import BIAS_COLUMNS, EFFECT_COLUMNS, SLOPE_COLUMNS, Columns

SAMPLER_COLUMNS = ("r_hat", "effective_sample_size", "divergences")


@dataclass(frozen=True)
class BiasFit:
    """NaN is a number that can't be given, and `notes` say why. `name` is None for a group not fitted.

    `coefficients`, `covariance` and the `bias_variance` columns are given the placebos alone. They and
    `slopes` have a column for each term of the design. All describe the bias if there is any, which has the
    chance `prob_biased`.
    """

    evidence: Evidence
    model: Model
    name: np.ndarray
    notes: Ints
    groups: Columns
    coefficients: Floats
    covariance: Floats
    slopes: Columns
    experiments: Columns
    checks: Columns
    traces: dict[int, Any]

    @classmethod
    def blank(cls, evidence: Evidence, model: Model) -> "BiasFit":
        def columns(names: tuple[str, ...], *shape: int) -> Columns:
            return {name: np.full(shape, np.nan) for name in names}

        n_groups, n_terms = evidence.term_unit.shape
        names = (
            *BIAS_COLUMNS,
            *POOLED_COLUMNS,
            *SAMPLER_COLUMNS,
            "prob_biased",
            "bias_variance",
            "bias_variance_sd",
        )
        return cls(
            evidence,
            model,
            np.full(n_groups, None),
            evidence.notes.copy(),
            columns(names, n_groups),
            np.zeros((n_groups, n_terms)),
            np.zeros((n_groups, n_terms, n_terms)),
            columns(SLOPE_COLUMNS, n_groups, n_terms),
            columns(EFFECT_COLUMNS, len(evidence.partner)),
            columns(CHECK_COLUMNS, len(evidence.placebos.group)),
            {},
        )

    @property
    def is_fitted(self) -> Bools:
        return ~np.isnan(self.groups["bias_mean"])

    @cached_property
    def has_pairs(self) -> Bools:
        group = self.evidence.experiments.group[self.evidence.partner >= 0]
        return np.bincount(group, minlength=len(self.notes)) > 0
