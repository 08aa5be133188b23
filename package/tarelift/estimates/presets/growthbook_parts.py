"""Add up the parts into which a GrowthBook dimension, such as a country or a date of entry, splits users."""

import re
from collections.abc import Collection, Mapping

import ibis
from ibis.expr.types import BooleanValue

from tarelift.estimates import formulas
from tarelift.estimates.controls import COMPARISON
from tarelift.estimates.faults import Fault
from tarelift.estimates.presets.export import TEST_IDS, Columns, Export, Keys, exported, file_stem, is_near
from tarelift.estimates.presets.growthbook_arms import ExportedArm
from tarelift.io.cells import CellReader, days
from tarelift.schema import HEADERS, header_key

# Cohorts come in rising order of size by chance once in 120 times when there are this many.
_MANY_DATES = 5
_BLANK = "(blank)"
# A saved index, or the user's own ids, which `tarelift_columns` should have named.
_NO_DIMENSION = re.compile(
    r"(?i)^(column 1|Unnamed: 0|id|name|key)$|experiment|tracking|(^|[\W_])(test|exp)([\W_]|$)"
)


def read_parts(cells: CellReader, headers: Mapping[str, str], own: Collection[str]) -> Columns:
    """GrowthBook writes the dimension just before `metric`, and ends the file's name with it."""
    read = {*map(cells.find, own), *headers.values()} - {headers.get("date"), headers.get("segment")}
    is_settled = "date" in cells.settings.columns.experiments or "snapshot" in headers
    if is_settled:
        read.add(headers.get("date"))
    found = {
        name: is_there
        for name, is_there in _before(cells, headers.get("metric")).items()
        if name not in read and not _NO_DIMENSION.search(name)
    }
    columns: Columns = {}
    parts = []
    for name, is_there in found.items():
        if header_key(name).startswith("datecohort"):
            date = cells.timestamp(name)
            columns |= {"date": date, exported("cohort"): days(date)}
        elif name != headers.get("date") and name == headers.get("segment", name):
            # Dates under any other name may be looks at the same users, or their days.
            is_part = is_there & ~cells.table[name].cast("string").re_search(r"^\d{4}-\d\d-\d\d")
            parts.append(is_part.ifelse(cells.text(name).fill_null(_BLANK), None))
    if not is_settled and header_key(date_header := headers.get("date", "")) == "date":
        columns[exported("is_date_first")] = found.get(date_header, ibis.literal(False))
        columns[exported("lacks_id")] = ibis.literal("experiment_id" not in headers)
    if parts:
        columns |= {"segment": ibis.coalesce(*parts), exported("is_split"): ibis.literal(True)}
    if found and (stem := file_stem(cells)) is not None:
        columns["experiment_id"] = stem.re_replace(f"-({'|'.join(map(re.escape, found))})$", "")
    return columns


def _before(cells: CellReader, header: str | None) -> dict[str, BooleanValue]:
    """Each column that comes just before that one in some file, and the rows for which it does."""
    if header is None:
        return {}
    if HEADERS not in cells.table:
        return dict.fromkeys(cells.columns[: cells.columns.index(header)][-1:], ibis.literal(True))
    own = cells.table[HEADERS]
    before = (own.index(header) > 0).ifelse(own[own.index(header) - 1], None)
    names = cells.table.select(name=before).distinct().to_pyarrow()["name"].drop_null().to_pylist()
    return {name: (before == name).fill_null(False) for name in sorted(names)}


def with_wholes(export: Export, arm: ExportedArm, faults: list[Fault]) -> ExportedArm:
    """A dimension's rows stay, as segments, and each arm gains a row for all of them. A date cohort's row
    becomes the total so far, so that the last stands for all. A part's `faults` are its whole's too."""
    if not any(name in export for name in ("cohort", "is_date_first", "is_split")):
        for fault in faults:
            export.flag(*fault)
        return arm
    rows, cohort = export.rows, export["cohort"]
    if "is_date_first" in export:
        cohort = cohort.fill_null(_is_cohort(export, arm).ifelse(rows.snapshot, None))
    is_cohort, day = cohort.notnull(), rows.snapshot if "snapshot" in rows else ibis.null("float64")
    segment = rows.segment if "is_split" in export else ibis.null("string")
    is_cohort, look, cohort, segment = export.keep(is_cohort, is_cohort.ifelse(None, day), cohort, segment)
    if "is_split" in export:
        # A column that never splits a metric's users, such as a note, is no dimension.
        test = ["source", *TEST_IDS, "metric", look]
        first, last = (export.across(how, segment.fill_null(""), test) for how in ("min", "max"))
        # A blank is the users whose value is unknown, unless it has just as many as all the others.
        n_blank, n_others = (
            export.across("sum", arm.n, test, is_so) for is_so in (segment == _BLANK, segment != _BLANK)
        )
        is_overall = (segment == _BLANK) & is_near(n_blank, n_others, 0.001)
        (segment,) = export.keep(((first != last) & ~is_overall).ifelse(segment, None))
    result = [*TEST_IDS, "metric", "variant", look]
    pool = ["source", *result]
    is_part = is_cohort | segment.notnull()
    is_wanted = ~rows.is_excluded.fill_null(False) if "is_excluded" in rows else ibis.literal(True)
    repeat = export.rank([*pool, cohort, segment, *arm[:2]], ["row_id"])
    (is_counted,) = export.keep(is_part & is_wanted & (repeat == 0))
    whole = _pooled(export, arm, is_counted, pool, cohort)
    of_whole = export.keep(
        *(export.across("any", fault.applies, pool, is_counted, [cohort]) for fault in faults)
    )
    is_whole = is_cohort
    if "is_split" in export:
        is_added = _add_rows(export, segment, is_counted, result)
        is_whole |= is_added
        export.flag(
            ~is_added & segment.notnull() & export.across("any", (arm.n < 2) | (arm.sd == 0), COMPARISON),
            "an arm of this segment is empty or constant",
            "None is needed: its users count in the overall row.",
            "info",
        )
    for fault, applies in zip(faults, of_whole, strict=True):
        export.flag(is_whole.ifelse(applies, fault.applies), *fault[1:])
    return ExportedArm(
        *export.keep(*(is_whole.ifelse(*pair) for pair in zip(whole[:4], arm[:4], strict=True)))
    )


def _is_cohort(export: Export, arm: ExportedArm) -> BooleanValue:
    """A column `date` may be GrowthBook's cohorts, or the user's own stack of looks, whose arms only grow."""
    test = ["source", *TEST_IDS, "metric"]
    most, least, place = export.keep(
        *(export.across(how, arm.n, [*test, "variant"], up_to=["snapshot"]) for how in ("max", "min")),
        export.rank(test, ["snapshot"]),
    )
    falls, rises, is_long = export.keep(
        *(
            export.across("any", is_so, test).fill_null(False)
            for is_so in (arm.n < 0.95 * most, arm.n > least, place + 1 >= _MANY_DATES)
        )
    )
    is_first, lacks_id = export["is_date_first"], export["lacks_id"]
    is_untouched = is_first & lacks_id
    is_doubtful = falls.ifelse(~is_first & ~lacks_id, is_untouched & rises)
    is_cohort = falls.ifelse(is_first | lacks_id, is_untouched & ~(rises & is_long))
    export.flag(
        is_doubtful & is_cohort,
        "dates may be looks at the same users, but were added up as cohorts",
        "If they are looks, map `snapshot` to that column in `tarelift_columns`.",
        "warning",
    )
    export.flag(
        is_doubtful & ~is_cohort,
        "dates may be cohorts, but were taken for looks at the same users",
        "If they are cohorts, rename that column `date cohort`, and put it just before `metric`.",
        "warning",
    )
    return is_cohort


def _pooled(
    export: Export, arm: ExportedArm, is_counted: BooleanValue, pool: Keys, cohort: ibis.Column
) -> ExportedArm:
    """The mean and deviation of all the parts' users. A cell that is missing spoils them."""
    n, mean, sd = (
        part.fill_null(float("nan")) for part in ((arm.n >= 0).ifelse(arm.n, None), arm.mean, arm.sd)
    )
    is_counted, weight, centre = export.keep(
        is_counted & (n != 0),
        ibis.coalesce(arm.weight, export.across("mean", arm.weight, pool), 1),
        export.across("median", arm.mean, pool),
    )
    gap = mean - centre
    terms = (
        n,
        weight * n,
        weight * n * gap,
        *(weight**2 * term for term in ((n - 1) * sd**2 + n * gap**2, n * gap, n)),
    )
    n, size, total, squares, cross, spread, is_binary = export.keep(
        *(export.across("sum", term, pool, is_counted, [cohort]) for term in terms),
        export.across("all", arm.is_binary, pool, is_counted, [cohort]),
    )
    shift = total / size
    squares += shift * (shift * spread - 2 * cross)
    sd = formulas.root(squares.clip(0) / (n - 1).nullif(0)) * n / size
    return ExportedArm(*export.keep(n.fill_null(0), centre + shift, sd, is_binary))


def _add_rows(export: Export, segment: ibis.Column, is_counted: BooleanValue, result: Keys) -> BooleanValue:
    """Copy one part's row for each arm that has no overall row in any file, and mark the copies."""
    has_whole = export.across("any", segment.isnull() & ~export.rows.is_total, result)
    place = export.rank(result, [~is_counted, "source", "segment", "row_id"])
    (is_copied,) = export.keep(is_counted & ~has_whole & (place == 0))
    (is_added,) = export.keep(is_copied.ifelse([False, True], [False]).unnest())
    rows = export.rows
    export.overwrite(
        segment=is_added.ifelse(None, segment),
        source=is_added.ifelse("the sum of the parts in " + rows.source, rows.source),
    )
    return is_added
