"""From a table as the user has it to typed columns under Tarelift's names."""

from collections.abc import Mapping
from dataclasses import dataclass

import ibis

from tarelift import schema
from tarelift.errors import InputError, suggest
from tarelift.estimates.effect_covariates import read_effect_covariates
from tarelift.estimates.faults import Fault, not_a_number
from tarelift.estimates.incomplete import refuse_incomplete
from tarelift.estimates.presets.export import Export, Preset, exported, file_stem
from tarelift.estimates.presets.registry import PRESETS
from tarelift.estimates.shapes import Shape
from tarelift.io.cells import CellReader, days
from tarelift.settings import Settings

_OF_EXPERIMENTS = (
    *("team", "is_launched", "higher_is_better", *schema.PLANS),
    *("is_running", "rerun_of", "is_holdout", "holdout_id", "reach", "period"),
)
_OF_PLACEBOS = ("placebo_id", "paired_with", "true_effect")
# Positive numbers that a row can do without.
_UPPER_BOUNDS = {"planned_std_error": 1e30, "planned_share": 1}
# R writes NA for a blank, and nobody gives one of these that name.
_NEVER_NA = {"placebo_id", "paired_with", "rerun_of", "holdout_id", "period"}
_WHOLE = (
    r"(?i)^[(\[_]*(all([ _]+(users|visitors|traffic|segments))?|overall|(grand )?total|everyone|-*)[)\]_]*$"
)
_CORRELATIONS = ibis.dtype(schema.CORRELATIONS)
_MOST_UNREAD = 20
_TOTALS = r"(?i)^\s*(grand |sub)?totals?:?\s*$"


@dataclass(frozen=True)
class Typed:
    """`headers` has the user's name for each column. `unread_<name>` in `rows` marks an unreadable cell.
    `faults` are those that the preset found."""

    rows: ibis.Table
    shape: Shape
    headers: dict[str, str]
    preset: Preset | None
    faults: list[Fault]


def known_headers(settings: Settings) -> set[str]:
    """The keys by which a header row is told from a title."""
    mapped = [header for _, columns in settings.columns for header in columns.values() if header]
    preset = PRESETS.get(settings.preset or "")
    of_export = (*preset.numbers, *preset.columns.values()) if preset else ()
    return {schema.header_key(name) for name in (*schema.NAMES, *mapped, *of_export)}


def read_columns(cells: CellReader, role: str, settings: Settings, **carried: ibis.Value) -> Typed:
    """`carried` are further columns to keep."""
    table, preset = cells.table, _preset(cells, role, settings)
    headers = _locate(cells, role, preset, settings)
    columns: dict[str, ibis.Value] = {}
    if preset:
        # An export's other columns, such as tea-tasting's `pvalue`, must not pass for Tarelift's.
        kept = {"true_effect", "ci_level", "df", "reach", *schema.PLANS}
        headers = {
            name: header for name, header in headers.items() if name in kept or name not in schema.NUMBERS
        }
        columns = _read_export(cells, preset, headers)
    shape = Shape.of([*headers, *(preset.gives if preset else ())])
    refuse_incomplete(cells, role, shape, {**dict.fromkeys(columns, ""), **headers})

    sizes = schema.SIZES if role == "experiments" and not shape.arm_forms else ()
    numeric = (*shape.columns, *sizes, *schema.PLANS, "true_effect", "reach", *["ci_level"] * bool(preset))
    wanted = [name for name in dict.fromkeys(numeric) if name in headers]
    counts = [headers[name] for name in wanted if name in schema.COUNTS]
    columns |= zip(wanted, cells.numbers(*(headers[name] for name in wanted), counts=counts), strict=True)
    columns |= {name: cells.text(headers[name]) for name in schema.TEXTS if name in headers}
    for name in columns.keys() & _NEVER_NA:
        columns[name] = columns[name].nullif("NA")
    for name in columns.keys() & {"rerun_of", "holdout_id"}:
        # Gaps make a data frame save whole-number ids as 12.0, where the ids themselves have no gaps.
        whole = columns[name].re_replace(r"^(\d+)\.0$", r"\1")
        columns[name] = columns["experiment_id"].contains(".").ifelse(columns[name], whole)
    readers = {**dict.fromkeys(schema.FLAGS, cells.flag), "date": cells.timestamp, "snapshot": cells.sortable}
    given = {name: headers[name] for name in readers if name in headers}
    columns |= {name: readers[name](header) for name, header in given.items()}
    spelled = [name for name, header in given.items() if not table[header].type().is_temporal()]
    columns |= {f"unread_{name}": table[given[name]] for name in spelled}
    columns |= _lists(cells, headers, settings)
    if role == "experiments":
        columns |= _looks(cells) | read_effect_covariates(cells, headers, settings)
    if given.keys() & {"date", "snapshot"}:
        of_export = filter(None, map(cells.find, (*preset.numbers, *preset.extras) if preset else ()))
        columns |= _unread_labels(cells, {*headers.values(), *of_export})
    if schema.REMAINDER in table:
        columns["remainder"] = table[schema.REMAINDER]
    columns["is_total"] = _is_total(cells, headers)
    typed = table.select(**columns, **carried)
    # In a step of their own, these don't parse each cell again.
    later = {
        f"unread_{name}": typed[name].isnull().ifelse(~cells.is_blank(typed[f"unread_{name}"]), False)
        for name in spelled
    }
    for name in typed.columns:
        if name in _UPPER_BOUNDS:
            is_sound = (typed[name] > 0) & (typed[name] < _UPPER_BOUNDS[name])
            later[name] = is_sound.ifelse(typed[name], None)
            later[f"unread_{name}"] = ~is_sound
    if "segment" in typed:
        later["segment"] = typed.segment.re_search(_WHOLE).ifelse(None, typed.segment)
    if "reach" in typed:
        later |= _reach(typed.reach)
    if "date" in typed and "snapshot" not in typed:
        later["snapshot"] = days(typed.date)
    typed = typed.mutate(**later) if later else typed
    faults: list[Fault] = []
    if preset:
        export = Export(typed, role, settings)
        for name in filter(export.__contains__, (*preset.numbers, *preset.extras)):
            export.flag(*not_a_number(export[name], name))
        typed, faults = export.converted(preset.convert(export))
    return Typed(typed, shape, {**{name: name for name in typed.columns}, **headers}, preset, faults)


def _read_export(cells: CellReader, preset: Preset, headers: Mapping[str, str]) -> dict[str, ibis.Value]:
    """Its numbers and labels. The file's name stands in for an id."""
    found = {name: header for name in (*preset.numbers, *preset.extras) if (header := cells.find(name))}
    numbers = cells.numbers(*found.values(), counts=[found[name] for name in preset.counts])
    named = {} if (stem := file_stem(cells)) is None else {"experiment_id": stem}
    return named | preset.labels(cells, headers) | dict(zip(map(exported, found), numbers, strict=True))


def _preset(cells: CellReader, role: str, settings: Settings) -> Preset | None:
    """Placebos may be in Tarelift's columns while the experiments are an export."""
    if settings.preset is None:
        return None
    preset = PRESETS[settings.preset]
    if role == "placebos" and not all(map(cells.find, preset.numbers[:2])):
        return None
    for name in preset.numbers:
        cells.require(name, f"The preset {settings.preset} needs it.")
    return preset


def _locate(cells: CellReader, role: str, preset: Preset | None, settings: Settings) -> dict[str, str]:
    """Tarelift's name for each column, then the user's."""
    mapped: Mapping[str, str | None] = getattr(settings.columns, role)
    for name in sorted(mapped.keys() - set(schema.NAMES)):
        raise InputError(
            f"`{name}` in `tarelift_columns` is not one of Tarelift's columns, which go on the left. "
            + suggest(name, schema.NAMES)
        )
    headers = {
        name: cells.require(header, "Check `tarelift_columns`.") for name, header in mapped.items() if header
    }
    # A number that is mapped to one name doesn't also answer to its own.
    taken = {header for name, header in headers.items() if name in schema.NUMBERS}
    unused: tuple[str, ...] = _OF_EXPERIMENTS
    if role == "experiments":
        unused = () if "is_placebo" in headers or cells.find("is_placebo") else _OF_PLACEBOS
    for name in schema.NAMES:
        if name not in mapped and name not in unused:
            found = cells.find(name) or (
                preset and name in preset.columns and cells.find(preset.columns[name])
            )
            if found and found not in taken:
                headers[name] = found
    return headers


def _lists(cells: CellReader, headers: Mapping[str, str], settings: Settings) -> dict[str, ibis.Value]:
    """An estimate table that is read again brings its lists. Otherwise each covariate is a column."""
    table = cells.table
    columns = {name: table[name] for name in ("counts", "covariates") if name in table}
    columns = {name: value for name, value in columns.items() if value.type().is_array()}
    if "noise_correlations" in table and (given := table.noise_correlations).type() == _CORRELATIONS:
        columns["noise_correlations"] = given.filter(lambda other: other.correlation.abs() <= 1)
    covariates = settings.bias_covariates
    if "covariates" in columns and not all(name in headers or cells.find(name) for name in covariates):
        return columns
    columns.pop("covariates", None)
    for position, name in enumerate(covariates):
        header = headers.get(name) or cells.require(name, "`tarelift_bias_covariates` names it.")
        value = days(cells.timestamp(header)) if name == "date" else cells.measure(header)
        if value is None:
            raise InputError(f"The covariate `{header}` in {cells.label} must hold numbers, dates or flags.")
        columns[f"covariate_{position}"] = value
    return columns


def _looks(cells: CellReader) -> dict[str, ibis.Value]:
    """Only an estimate table that is read again, which its lists give away, says how often a row was seen."""
    if not {"first_std_error", "n_looks", "counts", "covariates"} <= set(cells.columns):
        return {}
    first, n = cells.numbers("first_std_error", "n_looks", counts=["n_looks"])
    is_sound = first.between(1e-30, 1e30) & n.between(2, 1e9)
    looks = {"first_std_error": is_sound.ifelse(first, None), "n_looks": is_sound.ifelse(n, None)}
    if {"half_estimate", "half_std_error"} <= set(cells.columns):
        half, error = cells.numbers("half_estimate", "half_std_error")
        is_sound = half.between(-1e30, 1e30) & error.between(1e-30, 1e30)
        looks |= {
            "half_estimate": is_sound.ifelse(half, None),
            "half_std_error": is_sound.ifelse(error, None),
        }
    return looks


def _unread_labels(cells: CellReader, read: set[str]) -> dict[str, ibis.Value]:
    """A cell that starts like a number or a date counts as blank, since those change between snapshots."""
    table, labels = cells.table, []
    for name in [x for x in cells.columns if x not in read and table[x].type().is_string()][:_MOST_UNREAD]:
        cell = (table[name] > ":").ifelse(table[name], "")
        labels.append(ibis.struct({"header": ibis.literal(name), "cell": cell}))
    return {"unread_labels": ibis.array(labels)} if labels else {}


def _reach(given: ibis.Value) -> dict[str, ibis.Value]:
    """No share is over 1, so a column in which most cells are holds percentages."""
    is_percent = ((given > 1) & (given <= 100)).mean().over() > 0.5
    reach = is_percent.ifelse(given / 100, given)
    is_sound = reach.between(0, 1)
    return {"reach": is_sound.ifelse(reach, None), "unread_reach": ~is_sound}


def _is_total(cells: CellReader, headers: Mapping[str, str]) -> ibis.Value:
    """A spreadsheet labels its totals in place of an id, or in a first column that holds no other names."""
    labelled = {cells.columns[0]} - {headers.get(name) for name in schema.TEXTS}
    labelled |= {headers[name] for name in ("experiment_id", "placebo_id") if name in headers}
    labels = [cells.table[name] for name in sorted(labelled) if cells.table[name].type().is_string()]
    # Looking for a few letters first spares most rows the pattern.
    tests = (
        ((label.contains("otal") | label.contains("OTAL")), label.re_search(_TOTALS)) for label in labels
    )
    return ibis.or_(ibis.literal(False), *(is_likely.ifelse(is_so, False) for is_likely, is_so in tests))
