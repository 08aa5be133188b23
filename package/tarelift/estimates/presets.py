"""The exports of experimentation platforms, in Tarelift's columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import ibis
from ibis.expr.types import NumericValue

from tarelift.errors import InputError
from tarelift.estimates import formulas
from tarelift.settings import Settings

Numbers = Mapping[str, NumericValue]


@dataclass(frozen=True)
class Preset:
    """`derive` makes Tarelift's columns from the export's `numbers`, all needed, and from such of its
    `extras` as it has. `columns` are only renamed, where present."""

    numbers: tuple[str, ...]
    derive: Callable[[Numbers, Settings], dict[str, ibis.Value]]
    extras: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)


def _statsig(given: Numbers, settings: Settings) -> dict[str, ibis.Value]:
    """The sequential intervals beside these are wider by design, and imply no standard error."""
    _refuse_log_ratio(settings)
    if settings.ci_level is None:
        raise InputError("Statsig does not export its intervals' level. Set `tarelift_ci_level` to yours.")
    delta, half_width = given["absoluteDelta"], given["absoluteDeltaCI"]
    if settings.effect_scale == "difference":
        return {"estimate": delta, "ci_half_width": half_width}
    if "relativeDelta" not in given or "relativeDeltaCI" not in given:
        raise InputError(
            "Export relativeDelta and relativeDeltaCI, or set `tarelift_effect_scale: difference`."
        )
    lift, lift_half_width = given["relativeDelta"], given["relativeDeltaCI"]
    if "controlMean" not in given:
        return {"estimate": lift, "ci_half_width": lift_half_width}
    # Statsig does not say whether a relative delta is a fraction or a percentage. The control mean shows it.
    mean = given["controlMean"]
    fraction = delta / mean.abs().nullif(0)
    is_percent = (lift.abs() + lift_half_width) * mean.abs() > 10 * (delta.abs() + half_width)
    return {
        "estimate": fraction,
        "ci_half_width": is_percent.ifelse(lift_half_width / 100, lift_half_width),
        "is_ratio": (mean > 0) & (fraction >= -1),
    }


def _growthbook(given: Numbers, settings: Settings) -> dict[str, ibis.Value]:
    """The arms, since `percentChange` may be shrunk by a prior. The baseline's row alone has no result."""
    results = [given[name] for name in ("percentChange", "percentChangeCILower", "percentChangeCIUpper")]
    return {
        "n": given["users"],
        "mean": given["perUserValue"],
        # The export leaves a zero blank.
        "sd": given["perUserValueStdDev"].fill_null(ibis.ifelse(given["perUserValue"] == 0, 0, None)),
        "is_control": ibis.coalesce(*results).isnull() & (given["users"] > 0),
        "platform_lift": given["percentChange"],
    }


def _tea_tasting(given: Numbers, settings: Settings) -> dict[str, ibis.Value]:
    """The statistic gives the standard error, and so the intervals' critical value, at any level or side."""
    control, treatment, difference = given["control"], given["treatment"], given["effect_size"]
    half_width = _finite(
        difference - given["effect_size_ci_lower"], given["effect_size_ci_upper"] - difference
    )
    critical_value = half_width * given["statistic"].nullif(0) / difference.nullif(0)
    if settings.ci_level is not None:
        critical_value = critical_value.fill_null(formulas.critical_value(settings.ci_level))
    if settings.effect_scale == "difference":
        return {"estimate": difference, "std_error": half_width / critical_value}
    ratio = treatment / control.nullif(0)
    log_half_width = _finite(
        *(formulas.log((1 + given[f"rel_effect_size_ci_{end}"]) / ratio).abs() for end in ("lower", "upper"))
    )
    return {
        "estimate": difference / control.abs().nullif(0),
        "std_error": ratio.abs() * log_half_width / critical_value,
        "is_ratio": (control > 0) & (treatment >= 0),
    }


def _geolift(given: Numbers, settings: Settings) -> dict[str, ibis.Value]:
    """The bounds are those of the ATT. The p-value comes from permutations and implies no standard error."""
    _refuse_log_ratio(settings)
    att, lift = given["ATT"], given["Perc.Lift"] / 100
    is_lift = settings.effect_scale == "lift"
    columns = {"estimate": lift if is_lift else att}
    if "Lower.Conf.Int" in given and "Upper.Conf.Int" in given:
        half_width = (given["Upper.Conf.Int"] - given["Lower.Conf.Int"]) / 2
        columns["ci_half_width"] = half_width * lift / att if is_lift else half_width
    return columns


def _finite(first: NumericValue, second: NumericValue) -> NumericValue:
    return first.nullif(float("inf")).fill_null(second)


def _refuse_log_ratio(settings: Settings) -> None:
    if settings.effect_scale == "log_ratio":
        raise InputError(f"The preset {settings.preset} needs `tarelift_effect_scale` lift or difference.")


PRESETS = {
    "statsig": Preset(
        ("absoluteDelta", "absoluteDeltaCI"),
        _statsig,
        extras=("relativeDelta", "relativeDeltaCI", "controlMean"),
        columns={
            "experiment_id": "experimentName",
            "variant": "testGroupName",
            "metric": "metricName",
            "team": "experimentTeam",
            "date": "ds",
        },
    ),
    "growthbook": Preset(
        (
            *("users", "perUserValue", "perUserValueStdDev"),
            *("percentChange", "percentChangeCILower", "percentChangeCIUpper"),
        ),
        _growthbook,
        columns={"variant": "variation"},
    ),
    "tea_tasting": Preset(
        (
            *("control", "treatment", "statistic", "effect_size"),
            *(f"{kind}effect_size_ci_{end}" for kind in ("", "rel_") for end in ("lower", "upper")),
        ),
        _tea_tasting,
        columns={"variant": "variants"},
    ),
    "geolift": Preset(("ATT", "Perc.Lift"), _geolift, extras=("Lower.Conf.Int", "Upper.Conf.Int")),
}
