"""Whether the guardrails hold, for each row of the estimate table."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled
from tarelift.decisions.guardrails import chance_of_all, chance_within
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.related import Related


class Guarded(NamedTuple):
    """`chance` is that all guardrails hold, or NaN where one was not measured. `weakest` is the place in the
    setting of that one, or else of the one least likely to hold."""

    chance: Floats
    weakest: Ints


class Guardrails:
    def __init__(self, adjustment: Adjustment, related: Related) -> None:
        self._adjustment, self._related, self._estimates = adjustment, related, adjustment.estimates
        self.names = sorted(self._estimates.settings.guardrails)

    def at(self, rows: Ints) -> Guarded:
        if not self.names or not len(rows):
            return Guarded(np.ones(len(rows)), np.zeros(len(rows), dtype=np.int64))
        each, null = self._by_run[..., self._run[rows]]
        chance, is_known = np.full(len(rows), np.nan), ~np.isnan(each).any(axis=0)
        chance[is_known] = chance_of_all(
            each[:, is_known], self._correlation(), null[:, is_known].min(axis=0)
        )
        return Guarded(chance, each.argmin(axis=0))

    @cached_property
    def _run(self) -> Ints:
        """By row, a number that the metrics of one experiment's variant share."""
        idea, experiment = self._estimates.idea, self._estimates.experiment
        return _numbered(_numbered(idea) * len(idea) + experiment)

    @cached_property
    def _by_run(self) -> Floats:
        """The chances that it holds, and that the idea moves nothing. Each is guardrails x runs.

        A run is judged by its own row of the guardrail, running or not, or else by its idea's finished runs.
        """
        run = self._run
        each, idea = np.full((2, len(self.names), run.max() + 1), np.nan), np.empty(run.max() + 1, np.int64)
        idea[run] = _numbered(self._estimates.idea)
        for place, name in enumerate(self.names):
            if (metric := self._related.number.get(name)) is None:
                continue
            own, chances = self._related.alone(metric), each[:, place]
            for is_running, ideas in ((False, own.finished), (True, own.running)):
                chances[:, run[ideas.rows]] = self._chance(metric, is_running, ideas)
            by_idea, first = np.full_like(chances, np.nan), run[own.finished.first]
            by_idea[:, idea[first]] = chances[:, first]
            np.copyto(chances, by_idea[:, idea], where=np.isnan(chances[0]))
        return each

    def _chance(self, metric: int, is_running: bool, ideas: Ideas) -> tuple[Floats, Floats]:
        """Along the ideas' `rows`. Without a distribution, runs are not pooled and each stands alone."""
        estimates, pooled = self._estimates, self._related.alone(metric).pooled
        sign, harm = estimates.sign[metric], estimates.settings.guardrails[estimates.metrics[metric]]
        curvature = pooled.curvature if pooled else float(estimates.is_log[metric])
        limit = -sign * as_modelled(np.array([-sign * harm]), np.ones(1), curvature)[0].item()
        mean, sd = (self._adjustment.columns[name][ideas.rows] for name in ("adjusted_mean", "adjusted_sd"))
        if not (pooled and (alone := self._related.given(metric, is_running))):
            return ndtr((sign * mean + limit) / sd), 0 * mean
        chance = chance_within(pooled.distribution, alone.corpus, alone.shrunk, sign, limit)
        null = np.zeros_like(chance)
        if drawn := self._related.drawn(metric, is_running):
            chance, null = drawn.carry(-max(limit, np.finfo(float).tiny), chance), drawn.null
        return np.where(np.isnan(mean), np.nan, chance[ideas.idea]), null[ideas.idea]

    def _correlation(self) -> Floats:
        """Of the doubts about a typical idea's harms. Guardrails that were not fitted together have none."""
        related, correlation = self._related, np.eye(len(self.names))
        for first, name in enumerate(self.names):
            if (metric := related.number.get(name)) is None:
                continue
            sign, twins = self._estimates.sign, related.links(metric).twins
            known = {x: side * sign[metric] * sign[related.number[x]] for x, side in twins.items()}
            if kin := related.kin(metric):
                known |= zip(
                    kin.metrics, kin.family.doubt_correlation()[kin.metrics.index(name)], strict=True
                )
            for second, other in enumerate(self.names):
                if other != name and other in known:
                    correlation[first, second] = correlation[second, first] = known[other]
        return correlation


def _numbered(codes: Ints) -> Ints:
    """From 0, without gaps."""
    return np.unique(codes, return_inverse=True)[1]
