"""Databases of output tables, made in SQL from the demo's so that nothing has to be fitted."""

import duckdb


def copy_demo(demo_database, path, *schemas):
    """Returns the open connection."""
    con = duckdb.connect(path)
    con.execute(f"attach '{demo_database}' as demo (read_only)")
    tables = con.sql(
        "select table_name from duckdb_tables() where database_name = 'demo' and schema_name = 'main'"
    ).fetchall()
    catalog = con.sql("select current_database()").fetchone()[0]
    for schema in schemas or ["main"]:
        con.execute(f'create schema if not exists "{catalog}"."{schema}"')
        for (table,) in tables:
            con.execute(f'create table "{catalog}"."{schema}".{table} as from demo.main.{table}')
    con.execute("detach demo")
    return con


def multiply(con, metrics, experiments=1, groups=1):
    """Makes so many copies of each metric, and within it of each experiment and placebo group."""
    for table, columns in con.sql(
        "select table_name, list(column_name) from duckdb_columns() where not internal group by all"
    ).fetchall():
        if "metric" not in columns:
            continue
        changes, copies = ["metric || '_' || m as metric"], 1
        if "placebo_group" in columns:
            changes.append(f"placebo_group || '_' || (c % {groups}) as placebo_group")
            copies = groups
        if {"variant", "placebo_group"} <= set(columns) and "code" not in columns:
            changes.append("experiment_id || '_' || c as experiment_id")
            changes[1] = f"placebo_group || '_' || (hash(experiment_id, c) % {groups}) as placebo_group"
            copies = experiments
        # A tenth of the placebos keeps a copied group near the size of a real one.
        keep = "hash(placebo_id) % 10 = 0" if "placebo_id" in columns and groups > 1 else "true"
        con.execute(
            f"create or replace table {table} as select t.* replace ({', '.join(changes)}) "
            f"from {table} as t, range({metrics}) as ms(m), range({copies}) as cs(c) where {keep}"
        )
