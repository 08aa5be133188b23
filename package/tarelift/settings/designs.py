"""Settings of estimates and placebos made from panels and unit rows."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tarelift.settings.base import Section


def _as_texts(given: Any) -> list[str]:
    return [str(value) for value in (given if isinstance(given, list | tuple) else [given])]


# YAML reads `1989` as a number and `2026-03-01` as a date, and one name needs no list around it.
Text = Annotated[str, BeforeValidator(str)]
Texts = Annotated[list[Text], BeforeValidator(_as_texts), Field(min_length=1)]


class DesignColumns(Section):
    """The user's names for the columns that unit rows and panels share.

    `name` stands in for an absent `experiment_id` column. Without a `metric` column, each outcome
    column is a metric.
    """

    name: Text = "experiment"
    experiment_id: str = "experiment_id"
    metric: str = "metric"
    unit_id: str = "unit_id"
    outcome: Texts = Field(default_factory=lambda: ["outcome"])


class UnitDesign(DesignColumns):
    variant: str = "variant"
    # None looks for `pre_<outcome>`.
    pre_outcome: str | dict[str, str] | None = None
    # The column that an outcome is a ratio to, as orders are to sessions.
    denominator: str | dict[str, str] | None = None
    planned_share: float | None = Field(default=None, gt=0, lt=1)
    check_ids: bool = True
    placebos: Literal["auto", "pre_period", "aa_splits", "none"] = "auto"
    n_splits: int = Field(default=31, ge=3, le=63)

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        for key, given in (("pre_outcome", self.pre_outcome), ("denominator", self.denominator)):
            if isinstance(given, str) and len(self.outcome) > 1:
                raise ValueError(f"With several outcomes, give `{key}` as {{outcome: its column, ...}}")
            if isinstance(given, dict) and (stray := given.keys() - set(self.outcome)):
                raise ValueError(f"`{key}` has the key `{min(stray)}`, which is not in `outcome`")
        return self


class PanelDesign(DesignColumns):
    period: str = "period"
    is_treated: str = "is_treated"
    treated: Texts | None = None
    start: Text | None = None
    end: Text | None = None
    # In place of `start`: rehearse a test over this many of the last periods.
    length: int | None = Field(default=None, ge=1)
    time_zone: str | None = None
    method: Literal["ridge", "difference_in_differences", "synthetic_control"] = "ridge"
    effect_scale: Literal["difference", "lift"] = "difference"
    placebos: Literal["both", "space", "time"] = "both"

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in available_timezones():
            raise ValueError("Name a zone, such as Europe/Berlin or UTC")
        return zone

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.length and (self.start is not None or not self.treated):
            raise ValueError("`length` rehearses a test on the last periods. Give `treated`, and no `start`")
        if self.treated and self.start is None and not self.length:
            raise ValueError("With `treated`, give `start`: the first treated period")
        return self


class DesignSettings(Section):
    units: str | list[str] | None = None
    unit_design: UnitDesign = UnitDesign()
    panel: str | list[str] | None = None
    panel_design: PanelDesign = PanelDesign()
