"""Settings that say where the inputs are and how to read them."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from tarelift.settings.base import Level, Section

EffectScale = Literal["lift", "difference", "log_ratio"]
PresetName = Literal["statsig", "growthbook", "tea_tasting", "geolift", "ohdsi", "posthog", "causal_impact"]
Alternative = Literal["two_sided", "one_sided", "greater", "less"]


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("Give the name of a text encoding, such as cp1251 or shift_jis") from None
    return name


class Columns(Section):
    """For each input: Tarelift's column name, then the user's, or None to leave that column unread."""

    experiments: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies defaults)
    placebos: dict[str, str | None] = {}  # noqa: RUF012


class ReadingSettings(Section):
    experiments: str | list[str] | None = None
    placebos: str | list[str] | None = None
    columns: Columns = Columns()
    preset: PresetName | None = None
    effect_scale: EffectScale = "lift"
    estimates_are: Literal["effects", "lifts", "ratios"] = "effects"
    ci_level: Level | None = None
    p_value_alternative: Alternative = "two_sided"
    # Arms are often a column of true and false.
    control_variant: Annotated[str, BeforeValidator(str)] | None = None
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["day_first", "month_first"] | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
