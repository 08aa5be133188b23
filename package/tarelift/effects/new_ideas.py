"""Ideas that a fit never saw, running or finished, read under its distribution."""

from dataclasses import dataclass, replace

import numpy as np

from tarelift.arrays import Floats
from tarelift.effects.corpus import Corpus
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.early_looks import as_final, with_wander
from tarelift.effects.looks import Drift, Looks, LookStage
from tarelift.effects.pooling import Record, beside_the_fit, pool_repeats
from tarelift.effects.shrinkage import Shrunk, shrink


@dataclass(frozen=True)
class NewIdeas:
    """On a distribution's scale, with each idea's runs pooled, and a running one read as `as_final` does.

    `stage` is that of each idea's first run.
    """

    corpus: Corpus
    wander: Floats
    test_sd: Floats
    stage: LookStage


def shrink_new(distribution: EffectDistribution, record: Record, level: float) -> Shrunk:
    new = read_new(distribution, record)
    shared = np.full_like(new.test_sd, distribution.shift_sd**2)
    shrunk = shrink(distribution, new.corpus, record.critical * new.test_sd, shared, record.sign, level, None)
    if not new.wander.any():
        return shrunk
    return with_wander(shrunk, distribution, new.corpus, new.wander, record.sign, level)


def read_new(distribution: EffectDistribution, record: Record) -> NewIdeas:
    """A running test without a plan is taken to be at most half way, and to reach the typical size."""
    half_way = np.where(record.std_error > 0, record.std_error / np.sqrt(2), np.inf)
    usual = np.where(record.is_running, np.minimum(half_way, distribution.trends.typical_error), np.nan)
    record = replace(record, planned=np.where(np.isnan(record.planned), usual, record.planned))
    curvature, shift_sd = 0 if record.is_log else distribution.curvature, distribution.shift_sd
    given, test_sd, stage = beside_the_fit(record, curvature, shift_sd)
    drift = np.where(record.is_running, distribution.looks.drift(stage), Looks().drift(stage))
    first_runs, wander = as_final(given, Drift(*drift))
    corpus = pool_repeats(first_runs, record, curvature, shift_sd)
    # A running test's wandering reaches a pooled estimate by that test's weight in it.
    wander *= (corpus.noise / first_runs.noise) ** 4
    return NewIdeas(corpus, wander, test_sd * (corpus.noise / given.noise), stage)
