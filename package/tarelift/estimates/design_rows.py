"""A design's estimates, placebos and tallies as rows for the SQL models."""

from uuid import uuid4

import duckdb
import ibis

from tarelift.estimates.read import Given, built_rows, open_table
from tarelift.estimates.rows import ROW_TYPES
from tarelift.estimates.run_design import build
from tarelift.io.files import unreadable
from tarelift.settings import Settings


def design_rows(
    con: ibis.BaseBackend, given: Given, kind: str, source: str, settings: Settings
) -> list[ibis.Table]:
    """Tables in the layout `ROW_TYPES`. `source` names the files or the relation."""
    design = "`tarelift_unit_design`" if kind == "units" else "`tarelift_panel_design`"
    try:
        table = open_table(con, given, f"tarelift_{kind}", settings)
        built = build(table, kind, settings, f"the {kind} ({source})", design)
    except duckdb.Error as error:
        raise unreadable(source, error) from None
    # Sorted, so that row numbers repeat from run to run.
    experiments, placebos, tallies = (
        con.create_table(f"tarelift__built_{uuid4().hex}", own.order_by(*own.columns).to_pyarrow(), temp=True)
        for own in built
    )
    columns = {name: tallies[name] for name in tallies.columns}
    columns |= {"input": ibis.literal(kind), "source": ibis.literal(source), "row_id": ibis.row_number() + 1}
    origin = f"estimated from the {kind} ({source})"
    return [
        built_rows(experiments, "experiments", origin, settings),
        built_rows(placebos, "placebos", origin, settings),
        tallies.select(**{name: columns.get(name, ibis.null()).cast(own) for name, own in ROW_TYPES.items()}),
    ]
