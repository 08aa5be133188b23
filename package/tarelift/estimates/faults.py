"""What can be wrong with a row as it is read."""

from collections.abc import Sequence
from typing import NamedTuple

import ibis
from ibis.expr.types import BooleanValue, NumericValue


class Fault(NamedTuple):
    """An `error` sets its row aside, as does `info`, which the user asked for. A `warning` does not."""

    applies: BooleanValue
    problem: str
    fix: str
    severity: str = "error"

    def where(self, condition: BooleanValue) -> "Fault":
        return self._replace(applies=condition & self.applies)


def not_a_number(value: NumericValue, header: str) -> Fault:
    return Fault(value.isnan(), f"{header} is not a number", "Write a number such as 0.015 or 1.5% there.")


def first_fault(rows: ibis.Table, faults: Sequence[Fault], **columns: ibis.Value) -> ibis.Table:
    """`columns`, and the `problem`, `fix` and `severity` of each row's first fault. Warnings come last."""
    ordered = sorted(faults, key=lambda fault: fault.severity == "warning")
    coded = rows.select(**columns, fault=ibis.cases(*((fault.applies, i) for i, fault in enumerate(ordered))))
    return coded.mutate(
        **{
            part: coded.fault.cases(*((i, getattr(fault, part)) for i, fault in enumerate(ordered)))
            for part in ("problem", "fix", "severity")
        }
    )
