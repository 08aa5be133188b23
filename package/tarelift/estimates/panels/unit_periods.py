"""A panel to one row for each unit and period, in the user's own engine."""

import ibis

from tarelift.errors import InputError
from tarelift.estimates.design_source import Source, finite
from tarelift.estimates.panels.periods import NUMBERED, YEAR_FIRST, period_key
from tarelift.estimates.panels.zones import EPOCH
from tarelift.io.cells import builtin
from tarelift.settings.designs import PanelDesign


def summarise_panel(source: Source, design: PanelDesign) -> ibis.Table:
    """By `TEST`, `unit_id`, `period` and `is_treated`: the rows, those usable, and their outcomes' range."""
    for key, text in (("start", design.start), ("end", design.end)):
        if text is not None and period_key(text) is None:
            raise InputError(
                f"`{key}` in {source.setting} is `{text}`. Give a number, or a date with its year first."
            )
    keys = source.test_keys() | {key: source.table[source.required(key)] for key in ("unit_id", "period")}
    if not design.treated:
        fix = f"Name yours under `is_treated` in {source.setting}, or give `treated` and `start` there."
        keys["is_treated"] = finite(source.numbers(source.cells.require(design.is_treated, fix))[0]) != 0
    outcomes = source.numbers(*(source.column(name, "outcome") for name in design.outcome))
    rows = source.table.select(**keys, **{f"y_{i}": finite(y) for i, y in enumerate(outcomes)})

    measures: dict[str, ibis.Value] = {}
    for i in range(len(outcomes)):
        y = rows[f"y_{i}"]
        of_outcome = {"n_rows": rows.count(), "n": y.count(), "low": y.min(), "high": y.max()}
        measures |= {f"{name}_{i}": measure for name, measure in of_outcome.items()}
    totals = rows.group_by(*keys).agg(**measures)

    unit_id, period = source.text(totals, "unit_id"), source.text(totals, "period")
    if getattr(totals["period"].type(), "timezone", None):
        period = EPOCH + totals["period"].epoch_seconds().cast("string")
    elif totals["period"].type().is_timestamp() and not source.parses_text:
        # Ibis doesn't say which of Spark's timestamps are instants. Those are shown in the session's zone.
        zoned = builtin("date_format", "string", totals["period"], "yyyy-MM-dd HH:mm:ssXXX")
        period = ibis.ifelse(builtin("typeof", "string", totals["period"]) == "timestamp", zoned, period)
    elif totals["period"].type().is_string() and source.parses_text:
        date = source.cells.of(totals).timestamp("period").cast("string")
        is_ordered = period.lower().re_search(f"^(?:{NUMBERED}|{YEAR_FIRST})$")
        period = ibis.ifelse(is_ordered, period, date.fill_null(period))
    is_treated = unit_id.isin(design.treated) if design.treated else totals["is_treated"]
    totals = totals.mutate(unit_id=unit_id, period=period, is_treated=is_treated)
    return source.by_outcome(totals, ["unit_id", "period", "is_treated"], ["n_rows", "n", "low", "high"])
