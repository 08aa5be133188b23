"""Split the metrics to fit into batches, each with the metrics that it draws on."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from tarelift.effects.distribution import MIN_EXPERIMENTS
from tarelift.pipeline.metric_sets import Links, by_kinship

# Work is counted in rows. A batch takes about a second, and a distribution as long as 2,500 rows.
_BATCH_WORK, _METRIC_WORK, _DISTRIBUTION_WORK = 100_000, 100, 2_500
# Each batch fits the metrics that it draws on again, which must stay a small part of its work as far as
# memory allows.
_WORK_PER_SOURCE, _MOST_WORK = 6, 400_000
_LOOK_AHEAD = 256


class Size(NamedTuple):
    """A metric's numbers of rows."""

    experiments: int
    placebos: int

    @property
    def work(self) -> int:
        fixed = _DISTRIBUTION_WORK if self.experiments >= MIN_EXPERIMENTS else _METRIC_WORK
        return fixed + self.experiments + self.placebos


class MetricSet(NamedTuple):
    """The metrics to fit. `read` has those, and any others that they draw on."""

    fitted: list[str]
    read: dict[str, Size]

    def links(self, links: dict[str, Links]) -> dict[str, Links]:
        return {name: links[name] for name in self.read if name in links}


def plan_batches(sizes: dict[str, Size], needs: dict[str, set[str]]) -> list[MetricSet]:
    """`needs` has the metrics to fit, each with those that it draws on. Metrics that need the same ones go
    together. The largest batches come first, so that no worker is left with one at the end."""
    reads = {name: {name, *others} & sizes.keys() for name, others in needs.items()}
    waiting, batches = deque(by_kinship(reads)), []
    while waiting:
        sources = sum(sizes[other].work for other in reads[waiting[0]] - {waiting[0]})
        room = max(_BATCH_WORK, min(_WORK_PER_SOURCE * sources, sources + _MOST_WORK))
        batches.append(batch := MetricSet([], {}))
        name: str | None = waiting[0]
        while name is not None:
            waiting.remove(name)
            batch.fitted.append(name)
            for other in sorted(reads[name] - batch.read.keys()):
                room, batch.read[other] = room - sizes[other].work, sizes[other]
            new = ((x, reads[x] - batch.read.keys()) for x in islice(waiting, _LOOK_AHEAD))
            name = _nearest(new, sizes, max(room, 0))
    return sorted(batches, key=lambda batch: -sum(size.work for size in batch.read.values()))


def _nearest(candidates: Iterable[tuple[str, set[str]]], sizes: dict[str, Size], room: int) -> str | None:
    """Of those that fit the room, the metric that brings the fewest new ones. One is few enough."""
    best, fewest = None, len(sizes) + 1
    for name, new in candidates:
        if len(new) < fewest and sum(sizes[other].work for other in new) <= room:
            best, fewest = name, len(new)
            if fewest <= 1:
                break
    return best
