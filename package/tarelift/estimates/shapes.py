"""Recognise a table's shape by its columns."""

from collections.abc import Collection
from dataclasses import dataclass

import ibis
from ibis.expr.types import BooleanValue

from tarelift.estimates.faults import Fault
from tarelift.estimates.formulas import Effect
from tarelift.schema import ARM_FORMS, ARMS, ERROR_FORMS, Form


@dataclass(frozen=True)
class Shape:
    """The forms for which a table has every column. `arms` holds the prefixes of its arms' columns."""

    has_estimate: bool
    errors: list[Form]
    arm_forms: list[Form]
    arms: tuple[str, ...]

    @classmethod
    def of(cls, present: Collection[str]) -> "Shape":
        errors = [form for form in ERROR_FORMS if {"estimate", *form} <= set(present)]
        for arms in (ARMS,) if errors else (ARMS, ("",)):
            forms = [form for form in ARM_FORMS if set(arm_columns(("n", *form), arms)) <= set(present)]
            if forms:
                return cls(bool(errors), errors, forms, arms)
        return cls("estimate" in present, errors, [], ())

    @property
    def is_per_arm(self) -> bool:
        return self.arms == ("",)

    @property
    def has_interval(self) -> bool:
        return any(form[0].startswith("ci_") for form in self.errors)

    @property
    def columns(self) -> list[str]:
        """The numbers to read."""
        stated = ["estimate"] * self.has_estimate + [name for form in self.errors for name in form]
        parts = dict.fromkeys(part for form in self.arm_forms for part in ("n", *form))
        return [
            *stated,
            *["df"] * self.has_estimate,
            *["ci_level"] * self.has_interval,
            *arm_columns(parts, self.arms),
        ]


@dataclass(frozen=True)
class RowEffect:
    effect: Effect
    faults: list[Fault]
    # Further columns of the estimate tables, where the shape has them.
    extras: dict[str, ibis.Value]


def arm_columns(parts: Collection[str], arms: Collection[str] = ARMS) -> tuple[str, ...]:
    return tuple(arm + part for arm in arms for part in parts)


def any_given(rows: ibis.Table, names: Collection[str]) -> BooleanValue:
    return ibis.coalesce(*(rows[name] for name in names)).notnull()
