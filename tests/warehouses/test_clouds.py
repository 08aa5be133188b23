"""Snowflake, BigQuery and Databricks, as far as they can be checked without an account.

Ibis's own compiler for each writes the queries. sqlglot reads every statement in that dialect, and a DuckDB
runs its translation. What only the real service knows, such as its catalogue's columns, is not checked.
"""

import ast
import re
from pathlib import Path
from types import SimpleNamespace

import duckdb
import ibis
import pytest
import sqlglot
from ibis.backends.duckdb import Backend
from ibis.backends.sql import compilers
from sqlglot import exp

import tarelift
from tarelift.errors import InputError
from tarelift.io.warehouses import connection
from tarelift.io.warehouses.staged import DuckDB
from tarelift.runners.contracts import contracts
from tarelift.runners.write_back import write_outputs
from tests.warehouses.tables import assert_same_estimates, unit_rows

CLOUDS = ("snowflake", "bigquery", "databricks")
TABLES = ("tarelift__experiment_estimates", "tarelift__panel_paths", "tarelift__history")


class Answer(list):
    """Is both a cursor and BigQuery's iterator of rows."""

    def fetchall(self):
        return [row.values() for row in self]


class StandIn(Backend):
    name = "stand-in"

    def __init__(self, cloud):
        super().__init__()
        self.cloud, self.statements, self.refused = cloud, [], None
        self.duckdb = ibis.duckdb.connect()
        self.con = self.duckdb.con
        self.con.execute("create macro ieee_divide(a, b) as a / b")
        self.compiler = getattr(compilers, cloud).compiler

    def __eq__(self, other):
        return self is other

    __hash__ = object.__hash__

    def disconnect(self):
        pass

    def list_databases(self):
        return self.duckdb.list_databases()

    def table(self, name, database):
        layout = self.duckdb.table(name, database=database).schema()
        return ibis.expr.operations.DatabaseTable(name, layout, self).to_expr()

    def compile(self, expr, **_):
        self.duckdb._run_pre_execute_hooks(expr)
        return str(ibis.to_sql(expr, dialect=self.cloud))

    def to_pyarrow(self, expr, **_):
        query = sqlglot.transpile(self.compile(expr), self.cloud, "duckdb")[0]
        return expr.__pyarrow_result__(self.con.sql(query).to_arrow_table())

    def execute(self, expr, **_):
        return self.to_pyarrow(expr).as_py()

    def raw_sql(self, script):
        rows = []
        # sqlglot doesn't know this statement of BigQuery's.
        if re.match(r"alter table \S+ alter column \S+ set options \(description = '", script):
            return Answer()
        for statement in sqlglot.parse(script, self.cloud):
            assert not isinstance(statement, exp.Command), script
            self.statements.append(statement.copy())
            rows = self._run(statement)
        return Answer(SimpleNamespace(values=lambda row=row: row) for row in rows)

    def _run(self, statement):
        text = statement.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.IGNORE)
        if "information_schema" in text.lower():
            double = connection.ADAPTERS[self.cloud].DOUBLE
            rows = self.con.sql(DuckDB.CATALOGUE.format(schema="t.table_schema")).fetchall()
            return [(*row[:4], row[4].replace("DOUBLE", double), row[5]) for row in rows]
        if isinstance(statement, exp.Alter) and not statement.find(exp.ColumnDef):
            return []
        for column in statement.find_all(exp.ColumnDef):
            column.set("constraints", [])
        if isinstance(statement, exp.Insert):
            if self.refused and self.refused in text.lower():
                # As BigQuery does when a script fails.
                self.con.execute("rollback" if self.cloud == "bigquery" else "select 1")
                raise RuntimeError("quota exceeded")
            if statement.args["overwrite"]:
                self.con.execute(f"delete from {statement.find(exp.Table).sql('duckdb')}")
                statement.set("overwrite", False)
        return self.con.execute(statement.sql("duckdb")).fetchall()


@pytest.fixture(params=CLOUDS)
def cloud(request, monkeypatch):
    stand_in = StandIn(request.param)
    monkeypatch.setenv("TARELIFT_WAREHOUSE", "duckdb://")
    monkeypatch.setattr(connection, "_connect", lambda _: connection.ADAPTERS[request.param](stand_in))
    return stand_in


def test_tables_are_written_in_place_and_together(cloud, demo_run):
    def count():
        return cloud.con.sql(f"select count(*), count(estimate) from results.{TABLES[0]}").fetchone()

    with duckdb.connect(demo_run.database, read_only=True) as con:
        tables = {name: con.table(name).limit(5) for name in TABLES}
        write_outputs("results", tables)
        assert count() == (5, 5)
        said = {text.this for statement in cloud.statements for text in statement.find_all(exp.Literal)}
        assert said >= {column["description"] for column in contracts()[TABLES[0]]["columns"]}

        cloud.con.execute(f"alter table results.{TABLES[0]} drop estimate; delete from results.{TABLES[-1]}")
        cloud.refused = TABLES[-1]
        with pytest.raises(InputError, match="quota exceeded"):
            write_outputs("results", tables | {TABLES[0]: tables[TABLES[0]].limit(3)})
    # Databricks has no transaction over several tables.
    assert count() == ((3, 3) if cloud.cloud == "databricks" else (5, 0))
    assert not any(
        statement.find(exp.Drop) or statement.args.get("replace") for statement in cloud.statements
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some of the units")
def test_unit_rows_are_aggregated_as_in_duckdb(cloud):
    rows = unit_rows([*map(str, range(300)), *(f"u{n}" for n in range(300))], sessions=3)
    cloud.duckdb.create_table("units", rows)
    found = tarelift.estimate_units("warehouse:main.units", outcome="spend")
    assert_same_estimates(found, tarelift.estimate_units(rows, outcome="spend"))


@pytest.mark.parametrize("name", CLOUDS)
def test_ibis_has_what_the_adapter_relies_on(name):
    source = (Path(ibis.__file__).parent / f"backends/{name}/__init__.py").read_text(encoding="utf-8")
    [backend] = (node for node in ast.parse(source).body if getattr(node, "name", "") == "Backend")
    methods = {node.name: node for node in backend.body if isinstance(node, ast.FunctionDef)}
    assert {"raw_sql", "list_databases", "list_tables", "to_pyarrow"} <= methods.keys()
    options = methods["do_connect"].args
    assert set(connection.ADAPTERS[name].OPTIONS) <= {own.arg for own in options.args + options.kwonlyargs}
    # It loads a file, and does not insert row by row.
    assert re.search("read_parquet|load_table_from|PUT ", ast.unparse(methods["_register_in_memory_table"]))
