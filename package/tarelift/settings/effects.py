"""Settings of the effect distribution and the decisions drawn from it."""

from typing import Literal

from pydantic import Field, field_validator

from tarelift.schema import header_key
from tarelift.settings.base import Section

# Columns of the estimate table. As the default, they may be absent from the input.
USUAL_COVARIATES = ("team", "date")


class EffectSettings(Section):
    distribution_method: Literal["simex", "normal_basis", "quadratic", "normal_eb"] = "simex"
    # None defers to the input's `higher_is_better` column, and then to true.
    higher_is_better: bool | None = None
    significance_level: float = Field(default=0.05, gt=0, le=0.5)
    launch_cost: float = Field(default=0.0, ge=0)
    test_cost: float = Field(default=0.0, ge=0)
    unit: str | None = None
    unit_value: float | None = Field(default=None, allow_inf_nan=False)
    # Categories, numbers or dates of the experiments. One metric may name fewer of them, but no others.
    effect_covariates: list[str] = Field(default_factory=lambda: list(USUAL_COVARIATES), max_length=8)

    @field_validator("effect_covariates")
    @classmethod
    def _name_each_once(cls, names: list[str]) -> list[str]:
        usual = (header_key(name) if header_key(name) in USUAL_COVARIATES else name for name in names)
        return list(dict.fromkeys(usual))

    @property
    def listed_covariates(self) -> list[str]:
        """Of the general settings: what `effect_levels` and `effect_values` hold, in order."""
        return [name for name in self.effect_covariates if name not in USUAL_COVARIATES]
