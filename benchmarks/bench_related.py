"""Metrics read together: against mashr, and against as many metrics that share no experiment."""

from collections.abc import Iterator
from functools import partial

import pyarrow.compute as pc

import tarelift
from benchmarks.measure import Result, best_of
from benchmarks.programme import related_programme
from benchmarks.r_peers import time_mashr
from tarelift.pipeline.fit import fit_metrics
from tarelift.pipeline.linking import link_tables
from tests.statistical.related import KINDS, simulate


def fit_again(analysis: tarelift.Analysis) -> None:
    """Every fitted table, from input that has been read."""
    given = analysis.tables["experiment_estimates"], analysis.tables["placebo_estimates"], analysis.settings
    fit_metrics(*given, link_tables(*given))


def run() -> Iterator[Result]:
    for n in (300, 1500):
        ours = theirs = 0.0
        for name in ("one metric or all", "funnel", "three kinds", "opposite"):
            experiments = simulate(KINDS[name], n, seed=n)[0].drop(columns=["effect", "oracle"])
            theirs += time_mashr(experiments, 2)
            ours += best_of(3, partial(fit_again, tarelift.analyze(experiments)))
        yield Result(
            f"Five related metrics, {n:,} experiments", "speed over mashr", theirs / ours, at_least=5
        )
    for n in (100, 1000, 5000):
        experiments, placebos = related_programme(100 * n, 100, 100 * n // 20)
        names = pc.binary_join_element_wise(experiments["experiment_id"], experiments["metric"], " ")
        apart = experiments.drop_columns("experiment_id").append_column("experiment_id", names)
        related, unrelated = (
            best_of(1, partial(tarelift.analyze, x, placebos)) for x in (experiments, apart)
        )
        job = f"100 related metrics of {n:,}"
        yield Result(job, "time over the same rows unrelated", related / unrelated, at_most=3)
