"""A metric's plans in days, for a given traffic."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.decisions.plans import best_size
from tarelift.errors import InputError, suggest


def plans_in_days(
    plans: pa.Table,
    metric: str,
    traffic_per_day: float,
    median_traffic: float | None,
    days: float | Iterable[float] | None,
) -> pa.Table:
    """The metric's rows of `plans` with their `days`, or rows between them for the `days` given."""
    rows = plans.filter(pc.field("metric") == metric)
    if not len(rows):
        known = plans["metric"].unique().to_pylist()
        raise InputError(f"No distribution was fitted for the metric `{metric}`. {suggest(metric, known)}")
    found = {name: rows[name].to_numpy() for name in rows.column_names[1:]}
    multiple = sizes = found["traffic_multiple"]
    if median_traffic is None and np.isnan(median_traffic := found["traffic"][sizes == 1][0]):
        raise InputError(
            f"The experiments of `{metric}` have no arm sizes. "
            "Give `median_traffic`: the units in the two arms of your median experiment."
        )
    median = _positive("median_traffic", median_traffic).item()
    median_days = median / _positive("traffic_per_day", traffic_per_day).item()
    if days is not None:
        multiple = _positive("days", list(days) if isinstance(days, Iterable) else days) / median_days
        if multiple.min() < sizes[0] or multiple.max() > sizes[-1]:
            shortest, longest = median_days * sizes[[0, -1]]
            raise InputError(f"At this traffic, give `days` from {shortest:.3g} to {longest:.3g}.")
        for name in ("prob_win", "expected_gain"):
            found[name] = np.interp(np.log(multiple), np.log(sizes), found[name])
        found["std_error"] = found["std_error"][sizes == 1] / np.sqrt(multiple)
        found["gain_per_traffic"] = found["expected_gain"] / multiple
        found["is_best"] = best_size(found["gain_per_traffic"]) & found["is_best"].any()
    found |= {"traffic_multiple": multiple, "traffic": multiple * median}
    return pa.table({"metric": [metric] * len(multiple), "days": multiple * median_days, **found})


def _positive(name: str, given: object) -> np.ndarray:
    values = np.ravel(np.asarray(given))
    is_sized = len(values) == 1 or (name == "days" and len(values) > 0)
    if not (is_sized and values.dtype.kind in "iuf" and np.all(np.isfinite(values) & (values > 0))):
        raise InputError(f"`{name}` is {given!r}. Give a number above 0.")
    return values.astype(float)
