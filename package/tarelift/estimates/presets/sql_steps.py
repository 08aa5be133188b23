"""Steps of a formula too long for Ibis, which takes a time of their number times the columns' to compile."""

import ibis
import ibis.expr.operations as ops

from tarelift.estimates.formulas import Steps
from tarelift.io.files import temp_view


class SqlSteps(Steps):
    """Each step is compiled alone, as a common table expression. `rows` is only the last one's name and
    columns, which can't be queried. The first table must be on DuckDB."""

    def __init__(self, rows: ibis.Table) -> None:
        self._con, self._queries = rows.get_backend(), list[str]()
        self._push(self._con.compile(rows), rows.schema())

    def keep(self, *values: ibis.Value) -> list[ibis.Column]:
        named = {f"step_{len(self.rows.columns) + i}": value for i, value in enumerate(values)}
        added = self._select(named)
        query = self._con.compile(added).replace("SELECT", "SELECT *,", 1)
        self._push(query, self.rows.schema() | added.schema())
        return [self.rows[name] for name in named]

    def current(self, value: ibis.Value) -> ibis.Value:
        """The same expression, of the last step's columns."""
        fields = value.op().find(ops.Field, filter=ops.Value)
        latest = {field: self.rows[field.name].op() for field in fields}
        return value.op().replace(latest, filter=ops.Value).to_expr()

    def overwrite(self, **columns: ibis.Value) -> None:
        changed = self._select({name: self.rows[name] for name in self.rows.columns} | columns)
        self._push(self._con.compile(changed), changed.schema())

    def finish(self, **columns: ibis.Value) -> ibis.Table:
        """A real table, of these columns alone."""
        steps = ", ".join(f"tarelift__step_{at} as ({query})" for at, query in enumerate(self._queries))
        return temp_view(self._con, f"with {steps} {self._con.compile(self._select(columns))}")

    def _select(self, columns: dict[str, ibis.Value]) -> ibis.Table:
        return self.rows.select(**{name: self.current(value) for name, value in columns.items()})

    def _push(self, query: str, layout: ibis.Schema) -> None:
        name = f"tarelift__step_{len(self._queries)}"
        self.rows = ops.DatabaseTable(name, layout, self._con, ops.Namespace()).to_expr()
        self._queries.append(query)
