"""Read every input into one table of rows."""

import ibis
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tarelift import demo
from tarelift.errors import InputError
from tarelift.inputs.read import read_rows
from tarelift.nightly.session import read_run, stops_cleanly


@stops_cleanly
def read_inputs(
    session: DuckDBPyConnection, staged_settings: DuckDBPyRelation, **staged: DuckDBPyRelation
) -> DuckDBPyRelation:
    """`staged` holds, for each input, the staging model that is used if its setting names a relation."""
    run, con = read_run(staged_settings), ibis.duckdb.from_connection(session)
    settings, parts = run.settings, []
    if settings.experiments is None and not run.is_demo:
        raise InputError(
            "Set the var `tarelift_experiments` to a file, a `schema.table`, or a ref() or source()."
        )
    simulated = demo.simulate() if run.is_demo else None
    for role, relation in staged.items():
        source = getattr(settings, role)
        if role in run.relations:
            table = con.sql(relation.sql_query())
        elif source is not None:
            table = source
        elif simulated:
            source = "the demo"
            table = con.create_table(
                f"tarelift__demo_{role}", getattr(simulated, role), temp=True, overwrite=True
            )
        else:
            continue
        parts.append(read_rows(con, table, role, str(source), settings))
    return session.sql(con.compile(ibis.union(*parts)))
