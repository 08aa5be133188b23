"""Totals for any set of launches."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from tarelift.arrays import Bools
from tarelift.errors import InputError, suggest
from tarelift.pipeline.adjustment import adjust
from tarelift.pipeline.impact_columns import total_columns
from tarelift.pipeline.indexing import index_estimates
from tarelift.pipeline.linking import link_tables
from tarelift.pipeline.related import Related
from tarelift.schema import TEXT
from tarelift.settings import Settings
from tarelift.tables.conversion import stack
from tarelift.tables.layouts import SCHEMAS

_LAYOUT = pa.schema(field for field in SCHEMAS["impact"] if field.name not in ("team", "period", "status"))


class AnyLaunches:
    """The posteriors of a fit in which every idea launched, so that each has the doubts it shares."""

    def __init__(self, experiments: pa.Table, placebos: pa.Table, settings: Settings) -> None:
        self._estimates = estimates = index_estimates(experiments, placebos, settings)
        everything = np.ones(len(estimates.experiments.table), dtype=bool)
        with threadpool_limits(1, "blas"):
            related = Related(adjust(estimates), link_tables(experiments, placebos, settings), everything)
            self._posteriors = [*map(related.posteriors, np.unique(estimates.experiments.metric).tolist())]

    def total(self, launches: Iterable[Any]) -> pa.Table:
        """Each launch is an experiment's id, or that and a variant."""
        estimates, is_named = self._estimates, self._named(launches)
        is_chosen, runs = np.isin(estimates.idea, estimates.idea[is_named]), []
        for posteriors in self._posteriors:
            rows = posteriors.finished.last(estimates.turn, is_named)
            # The ideas that were not chosen go to a second total.
            both = total_columns(estimates, posteriors, rows, (~is_chosen[rows]).astype(np.int64), 2)
            runs.append(
                {"metric": estimates.metrics[posteriors.metric]} | {k: x[:1] for k, x in both.items()}
            )
        return stack(runs, _LAYOUT)

    def _named(self, launches: Iterable[Any]) -> Bools:
        """By row of the estimate table."""
        estimates, table = self._estimates, self._estimates.experiments.table
        pairs = [tuple(x) if isinstance(x, tuple | list) else (x, None) for x in launches]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError("Give each launch as an experiment's id, or as a pair of that and a variant.")
        ids = pa.array([str(name) for name, _ in pairs], TEXT)
        rows = np.flatnonzero(pc.is_in(table["experiment_id"], ids).to_numpy())
        arms: dict[str, dict[str, list[int]]] = {}
        for row, key in zip(
            rows.tolist(), table.select(["experiment_id", "variant"]).take(rows).to_pylist(), strict=True
        ):
            arms.setdefault(key["experiment_id"], {}).setdefault(key["variant"], []).append(row)
        is_named = np.zeros(len(table), dtype=bool)
        for name, (_, variant) in zip(ids.to_pylist(), pairs, strict=True):
            if name not in arms:
                known = table["experiment_id"].unique().to_pylist()
                raise InputError(f"No experiment in use has the id `{name}`. {suggest(name, known)}")
            if variant is None and len(arms[name]) == 1:
                (variant,) = arms[name]
            if (own := arms[name].get(str(variant))) is None:
                choices = ", ".join(f"`{arm}`" for arm in arms[name])
                raise InputError(f"Give `{name}` as a pair with one of its variants: {choices}.")
            if (estimates.is_running[own] | estimates.is_holdout[own]).all():
                raise InputError(f"`{name}` is running or is a holdout, so it is in no total. Leave it out.")
            is_named[own] = True
        return is_named
