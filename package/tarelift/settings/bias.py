"""Settings of the placebo models."""

from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from tarelift.bias.priors import Prior, parse_prior
from tarelift.settings.base import Section


def _parse(given: Any, info: ValidationInfo) -> Prior:
    return parse_prior(given, is_scale=info.field_name == "bias_sd")


PriorSetting = Annotated[Prior, PlainValidator(_parse), PlainSerializer(Prior.spelled)]


class Priors(Section):
    bias_mean: PriorSetting | None = None
    bias_sd: PriorSetting | None = None
    effect: PriorSetting | None = None


class BiasSettings(Section):
    priors: Priors = Priors()
    # None is `auto`, or `normal` where priors are given.
    bias_model: Literal["auto", "normal", "student_t", "inflated", "binomial"] | None = None
    engine: Literal["auto", "exact", "pymc"] = "auto"
    # Numeric or date columns of both inputs. One metric may name fewer of them, but no others.
    bias_covariates: list[str] = Field(default_factory=list, max_length=8)
    bias_borrowing: bool = False
    pymc_draws: int = Field(default=1000, ge=10, le=100_000)
    pymc_seed: int = Field(default=0, ge=0)
