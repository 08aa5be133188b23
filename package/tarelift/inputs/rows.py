"""From a table as the user has it to rows in Tarelift's own columns, for the SQL models to check."""

import ibis
import ibis.expr.datatypes as dt

from tarelift.errors import InputError, suggest
from tarelift.settings import Settings
from tarelift.tables.estimates import EXPERIMENTS, PLACEBOS

# One layout for both inputs. `problem` and `fix` say why a row could not be turned into an estimate.
ROW_TYPES = {
    "input": dt.string,
    "source": dt.string,
    "row_id": dt.int64,
    **ibis.Schema.from_pyarrow(EXPERIMENTS),
    **ibis.Schema.from_pyarrow(PLACEBOS),
    "snapshot": dt.float64,
    "problem": dt.string,
    "fix": dt.string,
    "row_as_given": dt.string,
}
_READ = {
    "experiments": "experiment_id variant metric placebo_group estimate std_error date team is_launched",
    "placebos": "placebo_id metric placebo_group experiment_id paired_with estimate std_error "
    "date true_effect",
}
_REQUIRED = {"experiments": ("experiment_id", "estimate"), "placebos": ("estimate",)}


@ibis.udf.scalar.builtin(name="to_json")
def _to_json(row) -> str:  # type: ignore[no-untyped-def, empty-body]
    """DuckDB's own."""


def to_rows(table: ibis.Table, role: str, source: str, settings: Settings) -> ibis.Table:
    """`role` is `experiments` or `placebos`, and `source` names the file or relation."""
    renamed, readable = getattr(settings.columns, role), _READ[role].split()
    for name in renamed.keys() - set(readable):
        raise InputError(
            f"`{name}` in `tarelift_columns` is not a column of {role}. {suggest(name, readable)}"
        )
    theirs = {name: renamed.get(name, name) for name in readable}
    for name in (*_REQUIRED[role], *renamed):
        if theirs[name] not in table.columns:
            raise InputError(
                f"The {role} in {source} have no column `{theirs[name]}`. "
                f"{suggest(theirs[name], table.columns)} Name yours in `tarelift_columns`."
            )
    columns = {
        name: table[own].try_cast(ROW_TYPES[name]) for name, own in theirs.items() if own in table.columns
    }
    if role == "experiments":
        columns.setdefault("metric", ibis.literal("effect"))
    if "date" in columns:
        columns["snapshot"] = columns["date"].epoch_seconds()
    columns |= {
        "input": ibis.literal(role),
        "source": ibis.literal(source),
        "row_id": ibis.row_number() + 1,
        "row_as_given": _to_json(ibis.struct({name: table[name] for name in table.columns})),
    }
    return table.select(
        **{name: columns.get(name, ibis.null()).cast(kind) for name, kind in ROW_TYPES.items()}
    )
