"""A quick fit to some of a metric's results, for predicting the others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tarelift.arrays import Bools, Floats
from tarelift.bias.moment_estimator import Unbiased
from tarelift.effects.corpus import Corpus
from tarelift.effects.deconvolution import fit_uncorrected
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.pooling import Record, as_corpus, curvature_of, independence_of


@dataclass(frozen=True)
class HeldOut:
    """All experiments, as from `as_corpus`, on a scale that the held ones didn't choose."""

    curvature: float
    corpus: Corpus
    unbiased: Unbiased
    std_error: Floats
    test_sd: Floats

    @classmethod
    def of(cls, record: Record, is_held: Bools, without: str = "") -> Self:
        curvature = curvature_of(record, ~is_held)
        corpus, unbiased, std_error, test_sd = as_corpus(record, curvature, without)
        planned = np.where(np.isnan(record.planned), std_error, record.planned)
        corpus = replace(corpus, planned=planned, independence=independence_of(record.experiment[~is_held]))
        return cls(curvature or float(record.is_log), corpus, unbiased, std_error, test_sd)

    def fit(self, known: Corpus, method: str, with_trends: bool) -> EffectDistribution:
        """Each test is taken to have been run to its end, and recorded."""
        known = replace(known, covariates=known.covariates * with_trends)
        return replace(fit_uncorrected(known, method, with_trends), curvature=self.curvature)
