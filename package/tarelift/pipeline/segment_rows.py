"""Part the rows of whole experiments from those of their segments."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Floats, Ints
from tarelift.bias.scale import as_modelled, as_reported, slope_at
from tarelift.schema import EXPERIMENTS, NUMBER, TEXT
from tarelift.tables.conversion import as_numbers, is_filled, sort_rows, to_table

KEY = ("metric", "experiment_id", "variant")
# Noise gives eigenvalues near 1, and in the fewest experiments that are tried hardly ever one under this.
_TIED = 0.04


def part_segments(experiments: pa.Table) -> tuple[pa.Table, pa.Table, Ints]:
    """Whole experiments, segments, and each segment's row among the former. Both are sorted by `KEY`.

    Segments that have no overall row make one.
    """
    rows = sort_rows(experiments, (*KEY, "segment"), EXPERIMENTS)
    if not is_filled(rows, "segment"):
        return rows, rows[:0], np.zeros(0, dtype=np.int64)
    differs = np.any([pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy() for name in KEY], axis=0)
    parent, is_whole = np.append(0, np.cumsum(differs)), rows["segment"].is_null().to_numpy()
    wholes, is_orphan = rows.filter(is_whole), ~np.isin(parent, parent[is_whole])
    if is_orphan.any():
        missing, slot = np.unique(parent[is_orphan], return_inverse=True)
        wholes = pa.concat_tables([wholes, _combined(rows.filter(is_orphan), slot)])
        wholes = wholes.take(np.argsort(np.append(parent[is_whole], missing)))
    return wholes, rows.filter(~is_whole), parent[~is_whole]


def _combined(parts: pa.Table, slot: Ints) -> pa.Table:
    """Each slot's weighted mean.

    A segment weighs as its share of the users where that is given, and otherwise as its precision. A lift of
    counts always takes the latter, which follows its share of the conversions.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(slot, values)

    def error_of(std_error: Floats) -> Floats:
        return np.sqrt(layers * total((share * std_error) ** 2))

    def read(estimate: str, std_error: str) -> tuple[Floats, Floats]:
        given = as_numbers(parts[estimate]), as_numbers(parts[std_error])
        return tuple(np.where(is_log[slot], as_modelled(*given, 1), given))

    def combine(estimate: Floats, std_error: Floats) -> tuple[Floats, Floats]:
        mean = total(share * estimate)
        return as_reported(mean, is_log), error_of(std_error) * slope_at(mean, is_log)

    is_ratio = pc.and_(parts["is_ratio"], pc.greater(parts["estimate"], -1)).fill_null(False).to_numpy()
    is_log = total(~is_ratio) == 0
    estimate, std_error = read("estimate", "std_error")
    control, treatment = as_numbers(parts["control_n"]), as_numbers(parts["treatment_n"])
    is_counted = parts["counts"].is_valid().to_numpy()
    is_sized = (total(~(control + treatment > 0) | (is_log[slot] & is_counted)) == 0)[slot]
    weight = np.where(is_sized, control + treatment, np.nan_to_num(std_error, nan=1) ** -2)
    share = weight / total(weight)[slot]
    starts = np.flatnonzero(np.diff(slot, prepend=-1))
    spread = np.sqrt(total((share * std_error) ** 2))
    layers = _count_layers(parts, starts, share, (estimate - total(share * estimate)[slot]) / spread[slot])

    columns: dict[str, Floats] = {
        "control_n": total(control) / layers,
        "treatment_n": total(treatment) / layers,
    }
    columns["estimate"], columns["std_error"] = combine(estimate, std_error)
    columns["half_estimate"], columns["half_std_error"] = combine(*read("half_estimate", "half_std_error"))
    for name in ("planned_std_error", "first_std_error"):
        columns[name] = error_of(as_numbers(parts[name]))
    # Welch and Satterthwaite.
    variance, df = (share * std_error) ** 2, np.nan_to_num(as_numbers(parts["df"]), nan=np.inf)
    columns["df"] = total(variance) ** 2 / np.where(total(1 / df) > 0, total(variance**2 / df), np.nan)
    # A reach that all segments give is the experiment's, and otherwise each is the segment's own.
    reach = as_numbers(parts["reach"])
    most, least = np.fmax.reduceat(reach, starts), np.fmin.reduceat(reach, starts)
    columns["reach"] = np.where(most > least, np.minimum(total(np.nan_to_num(reach)) / layers, 1), most)
    counts = np.column_stack([total(as_numbers(pc.list_element(parts["counts"], i))) for i in range(4)])
    lists = [None if np.isnan(row).any() else row for row in np.round(counts / layers[:, None])]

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


def _count_layers(parts: pa.Table, starts: Ints, share: Floats, deviation: Floats) -> Floats:
    """By slot: how many times its segments cover each user, as countries and devices do twice.

    The weighted deviations of each complete set of segments sum to zero. So among experiments that have the
    same segments, each set gives the deviations' covariance a zero eigenvalue. Too few experiments show none.
    """
    names = pa.ListArray.from_arrays(np.append(starts, len(parts)), parts["segment"].combine_chunks())
    alike = pc.binary_join_element_wise(parts["metric"].take(starts), pc.binary_join(names, "\0"), "\0")
    kind = pc.index_in(alike, alike.unique()).to_numpy()
    width, layers = np.diff(starts, append=len(parts)), np.ones(len(starts))
    is_known = np.isfinite(np.add.reduceat(deviation, starts))
    slots = np.flatnonzero(is_known & (width > 2) & (np.bincount(kind, is_known)[kind] >= 3 * width + 3))
    slots = slots[np.argsort(kind[slots], kind="stable")]
    for same in np.split(slots, np.flatnonzero(np.diff(kind[slots])) + 1) if len(slots) else ():
        rows = starts[same, None] + np.arange(width[same[0]])
        scores = share[rows] * deviation[rows] / np.sqrt(share[rows].mean(axis=0))
        # A wild experiment would magnify the rounding of its numbers.
        scores /= np.maximum(np.abs(scores).max(axis=1, keepdims=True) / 10, 1)
        layers[same] = np.count_nonzero(np.linalg.eigvalsh(scores.T @ scores / len(same)) < _TIED) or 1
    return layers
