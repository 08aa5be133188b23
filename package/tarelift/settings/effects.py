"""Settings of the effect distribution and the decisions drawn from it."""

from typing import Literal

from pydantic import Field

from tarelift.settings.base import Section


class EffectSettings(Section):
    distribution_method: Literal["simex", "normal_basis", "quadratic", "normal_eb"] = "simex"
    # None defers to the input's `higher_is_better` column, and then to true.
    higher_is_better: bool | None = None
    significance_level: float = Field(default=0.05, gt=0, le=0.5)
    launch_cost: float = Field(default=0.0, ge=0)
