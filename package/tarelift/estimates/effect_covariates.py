"""The columns on which effects may depend, as two lists a row: labels and values."""

from collections.abc import Mapping

import ibis

from tarelift.io.cells import CellReader, days
from tarelift.settings import Settings
from tarelift.settings.effects import USUAL_COVARIATES

_LISTS = ("effect_levels", "effect_values")


def read_effect_covariates(
    cells: CellReader, headers: Mapping[str, str], settings: Settings
) -> dict[str, ibis.Value]:
    """The two lists, and `unread_effect_<position>` for each covariate that is not a category."""
    table, names = cells.table, settings.effect_covariates
    if names == list(USUAL_COVARIATES):
        return {}
    if all(name in table and table[name].type().is_array() for name in _LISTS) and not all(
        name in headers or cells.find(name) for name in names
    ):
        # An estimate table that is read again brings its lists.
        return {name: table[name] for name in _LISTS}
    fix = "`tarelift_effect_covariates` names it."
    found = {name: headers.get(name) or cells.require(name, fix) for name in names}
    read = [_label_and_value(cells, found[name]) for name in settings.listed_covariates]
    if not read:
        return {}
    columns = {
        "effect_levels": ibis.array([ibis.null("string") if label is None else label for label, _ in read]),
        "effect_values": ibis.array([ibis.null("float64") if value is None else value for _, value in read]),
    }
    for position, (name, (_, value)) in enumerate(zip(settings.listed_covariates, read, strict=True)):
        if value is not None:
            columns[f"unread_effect_{position}"] = value.isnull() & ~cells.is_blank(found[name])
    return columns


def _label_and_value(cells: CellReader, column: str) -> tuple[ibis.Value | None, ibis.Value | None]:
    """Text holds numbers or dates if most of its cells do."""
    kind = cells.table[column].type()

    def is_usual(value: ibis.Value) -> bool:
        n_read, n_unread = cells.count(value.notnull(), value.isnull() & ~cells.is_blank(column))
        return n_read > n_unread

    if kind.is_boolean():
        return None, cells.table[column].cast("int8").cast("float64")
    if not kind.is_temporal():
        (number,) = cells.numbers(column)
        number = ibis.ifelse(number.abs() < float("inf"), number, None)
        if kind.is_numeric() or is_usual(number):
            return None, number
    moment = cells.timestamp(column)
    if kind.is_temporal() or is_usual(moment):
        day = moment.cast("date")
        return day.cast("string"), days(day.cast("timestamp"))
    # Short labels, such as x, y and z, can pass for flags. So all must, and both answers must be there.
    flag = cells.flag(column)
    n_true, n_false, n_unread = cells.count(flag, ~flag, flag.isnull() & ~cells.is_blank(column))
    if n_true and n_false and not n_unread:
        return None, flag.cast("int8").cast("float64")
    return cells.text(column), None
