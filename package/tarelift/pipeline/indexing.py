"""The two estimate tables, in a fixed order and with the codes that the fits index by."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Bools, Floats, Ints
from tarelift.bias.scale import as_modelled
from tarelift.errors import InputError
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.segment_rows import part_segments
from tarelift.schema import PLACEBOS, TEXT
from tarelift.settings import Settings
from tarelift.tables.conversion import as_numbers, is_filled, sort_rows


@dataclass(frozen=True)
class Rows:
    """One estimate table. `estimate` and `std_error` are on the scale modelled; a missing error is 0."""

    table: pa.Table
    metric: Ints
    group: Ints
    estimate: Floats
    std_error: Floats
    _numbers: dict[str, Floats] = field(default_factory=dict)

    def numbers(self, name: str) -> Floats:
        """A column as given, by `as_numbers`. It is converted once for all the metrics."""
        if name not in self._numbers:
            blank = np.broadcast_to(np.nan, len(self.table))
            self._numbers[name] = as_numbers(self.table[name]) if is_filled(self.table, name) else blank
        return self._numbers[name]


@dataclass(frozen=True)
class Estimates:
    """Rows are sorted by metric. `groups` lists each metric and placebo group, sorted likewise.

    `experiments` are whole ones. `segment_parent` is the row there of each of the `segments`.
    """

    experiments: Rows
    segments: pa.Table
    segment_parent: Ints
    placebos: Rows
    metrics: list[str]
    is_log: Bools
    groups: pa.Table
    group_metric: Ints
    settings: Settings

    @cached_property
    def metric_settings(self) -> list[Settings]:
        return [self.settings.for_metric(metric) for metric in self.metrics]

    @cached_property
    def sign(self) -> Floats:
        """By metric: 1 where higher is better and -1 where lower is. A setting outranks the column."""
        says_lower = pc.invert(self.experiments.table["higher_is_better"]).fill_null(False).to_numpy()
        column = np.bincount(self.experiments.metric, says_lower, len(self.metrics)) == 0
        chosen = [setting.higher_is_better for setting in self.metric_settings]
        return np.where(
            [given if setting is None else setting for setting, given in zip(chosen, column, strict=True)],
            1.0,
            -1.0,
        )

    @cached_property
    def true_effect(self) -> Floats:
        """By placebo, on the scale modelled."""
        given = self.placebos.table["true_effect"].fill_null(0).to_numpy()
        is_log = self.is_log[self.placebos.metric]
        if not np.all(np.isfinite(given) & (~is_log | (given > -1))):
            raise InputError("A placebo's `true_effect` must be finite, and above -1 for a lift. Correct it.")
        return np.where(is_log, np.log1p(np.where(is_log, given, 0)), given)

    @cached_property
    def experiment(self) -> Ints:
        """By row, a number that the arms and metrics of one experiment share. Numbers follow the ids'
        order, which no other metric can change."""
        return encode(self.experiments.table["experiment_id"])[1]

    @cached_property
    def is_running(self) -> Bools:
        return self.experiments.table["is_running"].fill_null(False).to_numpy()

    @cached_property
    def is_holdout(self) -> Bools:
        return self.experiments.table["is_holdout"].fill_null(False).to_numpy()

    @cached_property
    def idea(self) -> Ints:
        """By row, a number that the runs and metrics of one variant share."""
        table, first = self.experiments.table, self.experiment
        if is_filled(table, "idea_id"):
            _, first = encode(pc.coalesce(table["idea_id"], table["experiment_id"]))
        arms, arm = encode(pc.coalesce(table["idea_variant"], table["variant"]))
        return first * len(arms) + arm

    @cached_property
    def turn(self) -> Ints:
        """By row, a number that orders an idea's runs: the original, then its re-runs by date."""
        table = self.experiments.table
        day = table["date"].cast(pa.int32()).fill_null(2**31 - 1).to_numpy().astype(np.int64)
        return day + 2**32 * table["idea_id"].is_valid().to_numpy()

    @cached_property
    def finished(self) -> Ideas:
        """What the fits learn from and the totals count."""
        return self.ideas(~self.is_running, np.zeros_like(self.is_running))

    @cached_property
    def running(self) -> Ideas:
        """A running re-run is read beside its idea's finished runs, whose own results it leaves alone."""
        return self.ideas(self.is_running, ~self.is_running)

    def ideas(self, is_shown: Bools, informs: Bools) -> Ideas:
        """As for `Ideas.of`. A holdout is no idea."""
        return Ideas.of(
            self._idea_of_metric, self.turn, is_shown & ~self.is_holdout, informs & ~self.is_holdout
        )

    @cached_property
    def _idea_of_metric(self) -> Ints:
        if not is_filled(self.experiments.table, "idea_id"):
            return np.arange(len(self.experiments.table))
        return np.unique(self.idea * len(self.metrics) + self.experiments.metric, return_inverse=True)[1]

    @cached_property
    def reach(self) -> Floats:
        return self.experiments.table["reach"].fill_null(1).to_numpy()

    @cached_property
    def period(self) -> pa.ChunkedArray:
        """By row: the one given, or else the quarter of its date."""
        table = self.experiments.table
        year, quarter = (part(table["date"]).cast(TEXT) for part in (pc.year, pc.quarter))
        return pc.coalesce(table["period"], pc.binary_join_element_wise(year, quarter, "-Q"))

    def rows_of(self, metric: int) -> slice:
        return self.span(metric, self.experiments.metric)

    def span(self, metric: int, codes: Ints) -> slice:
        """The rows of one metric, in any of the sorted metric codes."""
        return slice(*map(int, np.searchsorted(codes, [metric, metric + 1])))


def index_estimates(experiments: pa.Table, placebos: pa.Table, settings: Settings) -> Estimates:
    """Sorting first makes every sum, and so every result, independent of the rows' order."""
    experiments, segments, parent = part_segments(experiments)
    order = ("metric", "placebo_group", "estimate", "std_error", "true_effect", "placebo_id", "paired_with")
    placebos = sort_rows(placebos, order, PLACEBOS)
    tables = experiments, placebos

    metrics, metric_codes = encode(*(table["metric"] for table in tables))
    names, name_codes = encode(*(table["placebo_group"] for table in tables))
    pairs, group = np.unique(metric_codes * len(names) + name_codes, return_inverse=True)
    group_metric, group_name = np.divmod(pairs, max(len(names), 1))
    groups = pa.table({"metric": metrics.take(group_metric), "placebo_group": names.take(group_name)})

    estimate, std_error = (
        np.concatenate([table[name].fill_null(0).to_numpy() for table in tables])
        for name in ("estimate", "std_error")
    )
    is_ratio = np.append(experiments["is_ratio"].fill_null(False).to_numpy(), np.ones(len(placebos), bool))
    is_log = np.bincount(metric_codes, ~is_ratio | (estimate <= -1), len(metrics)) == 0
    logged = is_log[metric_codes]
    estimate[logged], std_error[logged] = as_modelled(estimate[logged], std_error[logged], 1)

    parts = slice(len(experiments)), slice(len(experiments), None)
    first, second = (
        Rows(table, metric_codes[part], group[part], estimate[part], std_error[part])
        for table, part in zip(tables, parts, strict=True)
    )
    return Estimates(
        first, segments, parent, second, metrics.to_pylist(), is_log, groups, group_metric, settings
    )


def encode(*columns: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct values in order, and each row's place among them, for the columns end to end."""
    values = pa.chunked_array([chunk for column in columns for chunk in column.chunks], TEXT)
    distinct = values.unique().sort()
    return distinct, pc.index_in(values, distinct).to_numpy().astype(np.int64)
