"""Rows of the findings table, from codes."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tarelift.findings import BACKTEST_CODES, FINDINGS
from tarelift.schema import NUMBER, TEXT
from tarelift.tables.conversion import to_table
from tarelift.tables.layouts import SCHEMAS

_CATALOGUE = pa.Table.from_pylist([{"code": code, **finding._asdict()} for code, finding in FINDINGS.items()])


def finding_rows(codes: Any, subjects: pa.Table, size: Any = None) -> pa.Table:
    """One code for all `subjects`, or one for each. They bring as much of the key as they have."""
    n, layout = len(subjects), SCHEMAS["findings"]
    codes = pa.repeat(codes, n) if isinstance(codes, str) else pa.array(codes, TEXT)
    texts = _CATALOGUE.take(pc.index_in(codes, _CATALOGUE["code"]))
    columns = dict.fromkeys(layout.names, pa.nulls(n, TEXT))
    columns |= {name: table[name] for table in (subjects, texts) for name in table.column_names}
    return to_table(columns | {"size": pa.nulls(n, NUMBER) if size is None else size}, layout)


def with_moves(findings: pa.Table) -> pa.Table:
    """Where a metric's finding has a size, its message says that the total moved that far."""
    messages = [
        message if size is None else f"{message}, which moved the launches' total by {size:+.3g}"
        for message, size in zip(findings["message"].to_pylist(), findings["size"].to_pylist(), strict=True)
    ]
    return findings.set_column(findings.column_names.index("message"), "message", pa.array(messages, TEXT))


def backtest_findings(backtests: pa.Table) -> pa.Table:
    """One for each check that was judged and is not `ok`. Its size is realised less predicted."""
    failed = backtests.filter(pc.field("verdict").is_valid() & (pc.field("status") != "ok"))
    messages = [
        f"{row['status']} in the `{row['check_name']}` backtest: "
        + (
            f"{row['coverage']:.0%} fell inside"
            if row["verdict"] == "too_sure"
            else f"{row['realised_total']:+.3g} against {row['predicted_total']:+.3g}"
        )
        for row in failed.to_pylist()
    ]
    subjects = pa.table({"metric": failed["metric"], "experiment_id": failed["holdout_id"]})
    codes = [BACKTEST_CODES[verdict] for verdict in failed["verdict"].to_pylist()]
    findings = finding_rows(codes, subjects, pc.subtract(failed["realised_total"], failed["predicted_total"]))
    return findings.set_column(findings.column_names.index("message"), "message", pa.array(messages, TEXT))
