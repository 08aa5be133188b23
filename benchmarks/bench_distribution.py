"""The effect distribution's speed against ashr's, over a spread of shapes and both kinds of noise."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import Result, best_of
from benchmarks.r_peers import fit_ashr
from tarelift.effects.corpus import Corpus
from tarelift.effects.deconvolution import fit_distribution
from tests.statistical.shapes import SHAPES, std_errors

TARGETS = {1000: 2, 10_000: 10, 100_000: 60}


def run() -> Iterator[Result]:
    rng = np.random.default_rng(8)
    for n, target in TARGETS.items():
        for noise in ("equal", "unequal"):
            errors = [std_errors(rng, n, noise) for _ in range(6)]
            corpora = [
                (rng.normal(draw(rng, n), s), s)
                for draw, s in zip([*SHAPES.values()][::3], errors, strict=True)
            ]
            repeats = 2 if n > 10_000 else 5
            theirs = sum(fit.seconds.iloc[0] for fit in fit_ashr(corpora, repeats=repeats))
            with threadpool_limits(1):
                ours = sum(
                    best_of(repeats, partial(fit_distribution, Corpus.plain(y, s))) for y, s in corpora
                )
            job = f"Effect distribution with bands, {n:,} experiments, {noise} errors"
            yield Result(job, "speed over ashr's point estimate", theirs / ours, at_least=target)
