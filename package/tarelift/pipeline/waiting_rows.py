"""Which running variants should go on, and what that is worth."""

from collections.abc import Mapping

import numpy as np

from tarelift.arrays import Bools, Floats, Ints
from tarelift.decisions.plans import traffic_rate
from tarelift.decisions.waiting import Arms, value_of_waiting
from tarelift.pipeline.metric_fit import MetricFit
from tarelift.pipeline.related import Related


def waiting_rows(
    related: Related, fits: Mapping[int, MetricFit], rows: Ints, gain: Floats, holds: Floats
) -> tuple[Floats, Bools]:
    """Along some `rows` of the estimate table, each with its launch's `gain` and the chance that it `holds`
    its guardrails. The value is NaN for a finished test, and where either of those or a distribution is
    missing. Without a distribution, a test goes on to its planned end."""
    estimates, needed = related.estimates, related.estimates.settings.guardrail_chance
    metrics, experiment = estimates.experiments.metric[rows], estimates.experiment[rows]
    is_open, value = estimates.is_running[rows] & ~np.isnan(gain + holds), np.full(len(rows), np.nan)
    planned, std_error = (
        estimates.experiments.numbers(name)[rows] for name in ("planned_std_error", "std_error")
    )
    goes_on, can_launch = is_open & ~(std_error <= planned), ~estimates.is_running[rows] & (holds >= needed)
    for metric in np.unique(metrics[is_open]).tolist():
        own, span = related.alone(metric), estimates.span(metric, metrics)
        if not (own.pooled and own.running_record):
            continue
        # An arm that has finished may launch instead.
        place = np.unique(experiment[span], return_inverse=True)[1]
        np.fmax.at(to_beat := np.zeros(len(place)), place, gain[span] * can_launch[span])
        chosen, place = span.start + np.flatnonzero(is_open[span]), place[is_open[span]]
        idea = own.running.idea[np.searchsorted(own.running.rows, rows[chosen])]
        together = np.unique(place, return_inverse=True)[1]
        arms = Arms(idea, together, gain[chosen] - to_beat[place], holds[chosen], needed)
        rate = traffic_rate(fits[metric].runs["plans"], estimates.metric_settings[metric].test_cost)
        value[chosen], goes_on[chosen] = value_of_waiting(own.pooled, own.running_record, arms, rate)
    return value, goes_on
