"""Whether the guardrails hold, for each row of the estimate table."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled
from tarelift.decisions.guardrails import chance_of_all, chance_within
from tarelift.pipeline.adjustment import Adjustment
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
        each, null = self._by_idea[..., self._key[rows]]
        chance, is_known = np.full(len(rows), np.nan), ~np.isnan(each).any(axis=0)
        chance[is_known] = chance_of_all(
            each[:, is_known], self._correlation(), null[:, is_known].min(axis=0)
        )
        return Guarded(chance, each.argmin(axis=0))

    @cached_property
    def _key(self) -> Ints:
        """By row. A running re-run has a posterior apart from its idea's finished runs."""
        return np.unique(2 * self._estimates.idea + self._estimates.is_running, return_inverse=True)[1]

    @cached_property
    def _by_idea(self) -> Floats:
        """The chances that it holds, and that the idea moves nothing. Each is guardrails x keys."""
        each = np.full((2, len(self.names), self._key.max() + 1), np.nan)
        for place, name in enumerate(self.names):
            if (metric := self._related.number.get(name)) is not None:
                own = self._related.alone(metric)
                for is_running, ideas in ((False, own.finished), (True, own.running)):
                    each[:, place, self._key[ideas.first]] = self._chance(metric, is_running, ideas.first)
        return each

    def _chance(self, metric: int, is_running: bool, rows: Ints) -> tuple[Floats, Floats]:
        estimates, pooled = self._estimates, self._related.alone(metric).pooled
        sign, harm = estimates.sign[metric], estimates.settings.guardrails[estimates.metrics[metric]]
        curvature = pooled.curvature if pooled else float(estimates.is_log[metric])
        limit = -sign * as_modelled(np.array([-sign * harm]), np.ones(1), curvature)[0].item()
        mean, sd = (self._adjustment.columns[name][rows] for name in ("adjusted_mean", "adjusted_sd"))
        if not (pooled and (alone := self._related.given(metric, is_running))):
            return ndtr((sign * mean + limit) / sd), 0 * mean
        chance, null = chance_within(pooled.distribution, alone.corpus, alone.shrunk, sign, limit), 0 * mean
        if drawn := self._related.drawn(metric, is_running):
            chance, null = drawn.carry(-max(limit, np.finfo(float).tiny), chance), drawn.null
        return np.where(np.isnan(mean), np.nan, chance), null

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
