"""Part the rows of whole experiments from those of their segments."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled, as_reported, slope_at
from tarelift.schema import EXPERIMENTS, NUMBER, TEXT
from tarelift.tables.conversion import as_numbers, to_table

KEY = ("metric", "experiment_id", "variant")


def part_segments(experiments: pa.Table) -> tuple[pa.Table, pa.Table, Ints]:
    """Whole experiments, segments, and each segment's row among the former. Both are sorted by `KEY`.

    Segments that have no overall row make one.
    """
    if experiments["segment"].null_count == len(experiments):
        wholes = experiments.sort_by([(name, "ascending") for name in KEY])
        return wholes, experiments[:0], np.zeros(0, dtype=np.int64)
    rows = experiments.sort_by([(name, "ascending") for name in (*KEY, "segment")])
    differs = np.any([pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy() for name in KEY], axis=0)
    parent, is_whole = np.append(0, np.cumsum(differs)), rows["segment"].is_null().to_numpy()
    wholes, is_orphan = rows.filter(is_whole), ~np.isin(parent, parent[is_whole])
    if is_orphan.any():
        missing, slot = np.unique(parent[is_orphan], return_inverse=True)
        wholes = pa.concat_tables([wholes.select(EXPERIMENTS.names), _combined(rows.filter(is_orphan), slot)])
        wholes = wholes.take(np.argsort(np.append(parent[is_whole], missing)))
    return wholes, rows.filter(~is_whole), parent[~is_whole]


def _combined(parts: pa.Table, slot: Ints) -> pa.Table:
    """Each slot's weighted mean, for segments that share no user.

    A segment weighs as its share of the users, where that is given. A lift weighs as its share of the metric,
    which for rare events is its share of the precision.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(slot, values)

    def read(estimate: str, std_error: str) -> tuple[Floats, Floats]:
        given = as_numbers(parts[estimate]), as_numbers(parts[std_error])
        return tuple(np.where(is_log[slot], as_modelled(*given, 1), given))

    def combine(estimate: Floats, std_error: Floats) -> tuple[Floats, Floats]:
        mean = total(share * estimate)
        return as_reported(mean, is_log), np.sqrt(total((share * std_error) ** 2)) * slope_at(mean, is_log)

    is_ratio = pc.and_(parts["is_ratio"], pc.greater(parts["estimate"], -1)).fill_null(False).to_numpy()
    is_log = total(~is_ratio) == 0
    estimate, std_error = read("estimate", "std_error")
    control, treatment = as_numbers(parts["control_n"]), as_numbers(parts["treatment_n"])
    is_counted = parts["counts"].is_valid().to_numpy()
    is_sized = (total(~(control + treatment > 0) | (is_log[slot] & is_counted)) == 0)[slot]
    weight = np.where(is_sized, control + treatment, np.nan_to_num(std_error, nan=1) ** -2)
    share = weight / total(weight)[slot]

    columns = {"control_n": total(control), "treatment_n": total(treatment)}
    columns["estimate"], columns["std_error"] = combine(estimate, std_error)
    columns["half_estimate"], columns["half_std_error"] = combine(*read("half_estimate", "half_std_error"))
    for name in ("planned_std_error", "first_std_error"):
        columns[name] = np.sqrt(total((share * as_numbers(parts[name])) ** 2))
    # Welch and Satterthwaite.
    variance, df = (share * std_error) ** 2, np.nan_to_num(as_numbers(parts["df"]), nan=np.inf)
    columns["df"] = total(variance) ** 2 / np.where(total(1 / df) > 0, total(variance**2 / df), np.nan)
    starts = np.flatnonzero(np.diff(slot, prepend=-1))
    # A reach that all segments give is the experiment's, and otherwise each is the segment's own.
    reach = as_numbers(parts["reach"])
    most, least = np.fmax.reduceat(reach, starts), np.fmin.reduceat(reach, starts)
    columns["reach"] = np.where(most > least, np.minimum(total(np.nan_to_num(reach)), 1), most)
    counts = np.column_stack([total(as_numbers(pc.list_element(parts["counts"], i))) for i in range(4)])
    lists = [None if np.isnan(row).any() else row for row in counts]

    latest = ("date", "is_launched", "is_running")
    found = parts.append_column("slot", pa.array(slot)).group_by("slot", use_threads=False)
    greatest = found.aggregate([(name, "max") for name in latest]).sort_by("slot")
    largest = parts.take(np.lexsort((-share, slot))[starts])
    return to_table(
        {name: largest[name] for name in EXPERIMENTS.names}
        | {name: greatest[f"{name}_max"] for name in latest}
        | columns
        | {"segment": pa.nulls(len(starts), TEXT), "counts": pa.array(lists, pa.list_(NUMBER))},
        EXPERIMENTS,
    )
