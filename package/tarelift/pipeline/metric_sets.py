"""The unit of fitting: some metrics, together with those that they draw on."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from tarelift.settings import Settings


@dataclass(frozen=True)
class Links:
    """How one metric stands to the others. The defaults are those of a metric that shares no variant.

    `twins` are as in `Neighbours`. `decided` lists the variants whose decision is this metric's row, and
    whether it is clearly the one to decide them by. None stands for all its variants, and clearly.
    """

    neighbours: list[str] = field(default_factory=list)
    twins: dict[str, int] = field(default_factory=dict)
    decided: pa.Table | None = None

    @property
    def decides(self) -> bool:
        return self.decided is None or bool(pc.any(self.decided["is_clear"]).as_py())


def drawn_on(metric: str, links: dict[str, Links], settings: Settings, follows_primary: bool) -> set[str]:
    """The other metrics whose rows its fit reads. It follows the primary one if that chooses its launches."""
    own = links.get(metric, Links())
    read = [own, *(links.get(name, Links()) for name in settings.guardrails if own.decides)]
    others = {name for some in read for name in (*some.neighbours, *some.twins)}
    if follows_primary and settings.primary_metric is not None:
        others.add(settings.primary_metric)
    return others.union(settings.guardrails if own.decides else ()) - {metric}


def by_kinship(reads: dict[str, set[str]]) -> list[str]:
    """Metrics in an order that brings together those that read the same ones, themselves included."""
    uses = Counter(chain(*reads.values()))
    return sorted(reads, key=lambda name: (sorted((-uses[other], other) for other in reads[name]), name))
