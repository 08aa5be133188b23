"""Each metric's posteriors, drawing on the other metrics of its ideas."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import pyarrow.compute as pc

from tarelift.arrays import Bools, Ints
from tarelift.effects.distribution import EffectDistribution
from tarelift.effects.joint.family import Alone, Family
from tarelift.effects.joint.joint_shrinkage import Drawn
from tarelift.effects.new_ideas import read_new
from tarelift.effects.pooling import Pooled, Record
from tarelift.effects.shrinkage import Shrunk
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.metric_sets import Links
from tarelift.pipeline.noise_sources import NoiseSources
from tarelift.pipeline.posteriors import Posteriors, shrink_metric


class Kin(NamedTuple):
    """A metric and its neighbours, in order, and their joint fit."""

    metrics: list[str]
    family: Family


class Related:
    """Fits each metric, and each family of them, once and only if it is asked for."""

    def __init__(self, adjustment: Adjustment, links: dict[str, Links], is_launched: Bools) -> None:
        self.estimates, self._links = adjustment.estimates, links
        self.number = {name: metric for metric, name in enumerate(self.estimates.metrics)}
        self._shrink = partial(shrink_metric, adjustment, is_launched=is_launched)
        self._alone: dict[int, Posteriors] = {}
        self._given: dict[tuple[int, bool], Alone | None] = {}
        self._drawn: dict[tuple[int, bool], Drawn | None] = {}
        self._family, self._noise = cache(self._fit), NoiseSources(self.estimates)

    def in_turn(self, metrics: list[int]) -> Iterator[int]:
        """After each, drops the fits that nothing will read again. They take a kilobyte for each idea."""
        guardrails = [self.number[x] for x in self.estimates.settings.guardrails if x in self.number]
        readers = Counter(chain.from_iterable(map(self._members, metrics + guardrails)))
        for metric in metrics:
            yield metric
            readers.subtract(self._members(metric))
            if metric not in guardrails:
                _forget(self._drawn, metric)
            for other in self._members(metric):
                # Running ideas are read once more, for the value of waiting.
                if not readers[other] and other in self._alone and not len(self._alone[other].running):
                    del self._alone[other]
                    _forget(self._given, other)

    def alone(self, metric: int) -> Posteriors:
        if metric not in self._alone:
            self._alone[metric] = self._shrink(metric)
        return self._alone[metric]

    def given(self, metric: int, is_running: bool) -> Alone | None:
        """The metric's running or finished ideas on their own, if it has a distribution and any."""
        if (metric, is_running) not in self._given:
            self._given[metric, is_running] = self._read(metric, is_running)
        return self._given[metric, is_running]

    def drawn(self, metric: int, is_running: bool) -> Drawn | None:
        """Those ideas together with their other metrics, if they have any."""
        if (metric, is_running) not in self._drawn:
            self._drawn[metric, is_running] = self._draw(metric, is_running)
        return self._drawn[metric, is_running]

    def links(self, metric: int) -> Links:
        return self._links.get(self.estimates.metrics[metric], Links())

    def kin(self, metric: int) -> Kin | None:
        if not self.alone(metric).pooled:
            return None
        members = sorted(member for member in self._members(metric) if self.alone(member).pooled)
        if len(members) == 1:
            return None
        return Kin([self.estimates.metrics[member] for member in members], self._family(tuple(members)))

    def posteriors(self, metric: int) -> Posteriors:
        alone = self.alone(metric)
        if not alone.pooled or not (finished := self.drawn(metric, False)):
            return alone
        running = self.drawn(metric, True)
        pooled = replace(alone.pooled, shrunk=finished.shrunk)
        return replace(alone, pooled=pooled, running_shrunk=running.shrunk if running else None)

    def _members(self, metric: int) -> list[int]:
        return [metric, *(self.number[name] for name in self.links(metric).neighbours)]

    def _draw(self, metric: int, is_running: bool) -> Drawn | None:
        if not (kin := self.kin(metric)) or not self.given(metric, is_running):
            return None
        given = [self.given(self.number[name], is_running) for name in kin.metrics]
        place = kin.metrics.index(self.estimates.metrics[metric])
        return kin.family.draw(place, given, self.estimates.settings.interval_level)

    def _read(self, metric: int, is_running: bool) -> Alone | None:
        own, idea = self.alone(metric), self.estimates.idea
        if not (pooled := own.pooled):
            return None
        if not is_running:
            critical = pooled.record.critical * pooled.test_sd * pooled.corpus.noise / pooled.first_runs.noise
            return Alone(idea[own.finished.first], pooled.corpus, pooled.shrunk, critical, own.is_launched)
        if not (own.running_record and own.running_shrunk):
            return None
        return new_ideas(idea[own.running.first], pooled.distribution, own.running_record, own.running_shrunk)

    def _fit(self, members: tuple[int, ...]) -> Family:
        fits: list[Pooled] = [pooled for metric in members if (pooled := self.alone(metric).pooled)]
        given = [alone for metric in members if (alone := self.given(metric, False))]
        return Family.fit(fits, given, self._noise.evidence(members), self._lot)

    def _lot(self, ideas: Ints) -> Ints:
        known, lots = self._lots
        return lots[np.searchsorted(known, ideas)]

    @cached_property
    def _lots(self) -> tuple[Ints, Ints]:
        """Each idea, and a hash of its experiment's name, so that one more changes a sample by one."""
        table, (ideas, rows) = (
            self.estimates.experiments.table,
            np.unique(self.estimates.idea, return_index=True),
        )
        names = pc.coalesce(table["idea_id"], table["experiment_id"]).take(rows).to_pylist()
        return ideas, np.array([crc32(name.encode()) * 0x9E3779B1 % 2**32 for name in names])


def _forget(kept: dict[tuple[int, bool], Any], metric: int) -> None:
    for is_running in (False, True):
        kept.pop((metric, is_running), None)


def new_ideas(idea: Ints, distribution: EffectDistribution, record: Record, shrunk: Shrunk) -> Alone:
    """Ideas that the fit never saw."""
    new = read_new(distribution, record)
    return Alone(idea, new.corpus, shrunk, record.critical * new.test_sd, None)
