"""One metric's posteriors, from which all its tables follow."""

from dataclasses import dataclass, replace

from tarelift.arrays import Bools, Ints
from tarelift.effects.distribution import MIN_EXPERIMENTS
from tarelift.effects.new_ideas import shrink_new
from tarelift.effects.pooling import Pooled, Record, pool
from tarelift.effects.shrinkage import Shrunk
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.records import read_ideas


@dataclass(frozen=True)
class Posteriors:
    """`counted`, `is_launched` and `pooled` run along the `finished` ideas. `counted` is the row by which an
    idea is totalled: its launch, or else its last run. The last two fields run along the `running` ideas.

    Too few finished ideas leave the last three None, and no running one the last two.
    """

    metric: int
    finished: Ideas
    running: Ideas
    counted: Ints
    is_launched: Bools
    pooled: Pooled | None = None
    running_record: Record | None = None
    running_shrunk: Shrunk | None = None


def shrink_metric(adjustment: Adjustment, metric: int, is_launched: Bools) -> Posteriors:
    """`is_launched` runs along the whole estimate table."""
    estimates, settings = adjustment.estimates, adjustment.estimates.metric_settings[metric]
    finished, running = (x.within(estimates.rows_of(metric)) for x in (estimates.finished, estimates.running))
    counted, level = finished.last(estimates.turn, is_launched), settings.interval_level
    found = Posteriors(metric, finished, running, counted, is_launched[counted])
    if len(finished) < MIN_EXPERIMENTS:
        return found
    record = read_ideas(adjustment, metric, finished)
    pooled = pool(record, found.is_launched, settings.distribution_method, level)
    if not len(running):
        return replace(found, pooled=pooled)
    record = read_ideas(adjustment, metric, running)
    shrunk = shrink_new(pooled.distribution, record, level)
    return replace(found, pooled=pooled, running_record=record, running_shrunk=shrunk)
