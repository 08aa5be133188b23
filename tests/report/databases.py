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


def enlarge(con, n_experiments, n_metrics):
    """Gives the primary metric so many experiments, and copies the others until there are so many metrics.

    Ids are UUIDs and every number is moved at random, so the rows compress no better than real ones.
    """
    primary = "metric in (select metric from tarelift__metrics where is_primary)"
    (n_own,), (n_others,) = (
        con.sql(f"select count(*) from tarelift__{rows}").fetchone()
        for rows in (f"effects where {primary}", f"metrics where not {primary}")
    )
    tables = con.sql(
        "select table_name, list(column_name), list(column_name) filter (data_type = 'DOUBLE') "
        "from duckdb_columns() where not internal group by table_name "
        "order by table_name = 'tarelift__metrics'"
    ).fetchall()
    for table, columns, numbers in tables:
        if table in ("tarelift__effects", "tarelift__decisions"):
            moved = [
                f"{name} * (1 - hash(experiment_id, copy, '{name}') % 10000 / 5e4) as {name}"
                for name in numbers
                if name != "interval_level"
            ]
            con.execute(f"""
                insert into {table}
                select own.* replace (md5(experiment_id || copy)::uuid as experiment_id, {", ".join(moved)})
                from {table} as own, range({n_experiments // n_own + 1}) as copies(copy) where {primary}
                order by copy, own.experiment_id limit {n_experiments - n_own}
            """)
        if "metric" in columns and table != "tarelift__decisions":
            con.execute(f"""
                insert into {table} select own.* replace (metric || '_' || copy as metric)
                from {table} as own, range({(n_metrics - 1) // n_others - 1}) as copies(copy)
                where not {primary}
            """)
