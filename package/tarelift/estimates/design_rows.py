"""A design's estimates, placebos and tallies as rows for the SQL models."""

from uuid import uuid4

import duckdb
import ibis

from tarelift.estimates.read import Given, open_table
from tarelift.estimates.rows import ROW_TYPES, to_rows
from tarelift.estimates.run_design import run_design, split_ledger
from tarelift.io.files import unreadable
from tarelift.settings import Settings
from tarelift.settings.reading import ReadingSettings


def design_rows(
    con: ibis.BaseBackend, given: Given, kind: str, source: str, settings: Settings
) -> list[ibis.Table]:
    """Tables in the layout `ROW_TYPES`. `source` names the files or the relation."""
    design = "`tarelift_unit_design`" if kind == "units" else "`tarelift_panel_design`"
    try:
        table = open_table(con, given, f"tarelift_{kind}", settings)
        ledger = run_design(table, kind, settings, f"the {kind} ({source})", design)
    except duckdb.Error as error:
        raise unreadable(source, error) from None
    return ledger_rows(con, ledger, kind, source, settings)


def ledger_rows(
    con: ibis.BaseBackend, ledger: ibis.Table, kind: str, source: str, settings: Settings
) -> list[ibis.Table]:
    """The same from a design that has been run."""
    # Sorted, so that row numbers repeat from run to run.
    experiments, placebos, tallies = (
        con.create_table(f"tarelift__built_{uuid4().hex}", own.order_by(*own.columns).to_pyarrow(), temp=True)
        for own in split_ledger(ledger)
    )
    columns = {name: tallies[name] for name in tallies.columns}
    columns |= {"input": ibis.literal(kind), "source": ibis.literal(source), "row_id": ibis.row_number() + 1}
    origin = f"estimated from the {kind} ({source})"
    # These tables are under Tarelift's own names, whatever the user's are.
    plain = settings.model_copy(update=dict(ReadingSettings(effect_scale=settings.effect_scale)))
    return [
        to_rows(experiments, "experiments", origin, plain, has_problems=True),
        to_rows(placebos, "placebos", origin, plain),
        tallies.select(**{name: columns.get(name, ibis.null()).cast(own) for name, own in ROW_TYPES.items()}),
    ]
