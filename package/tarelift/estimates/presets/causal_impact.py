"""The `summary` of a CausalImpact result from R, or the transposed one of its ports to Python."""

from ibis.expr.types import NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.controls import COMPARISON
from tarelift.estimates.presets.export import Columns, Export, Preset, is_near
from tarelift.estimates.presets.levels import stated_critical
from tarelift.estimates.stated import NO_LEVEL


def _convert(export: Export) -> Columns:
    actual, difference = export["Actual"], export["AbsEffect"]
    predicted, lift, result = actual - difference, export["RelEffect"], [*COMPARISON, "variant"]
    # The rows' names are often lost in saving. The cumulative row is the larger, with the same lift.
    is_twin = is_near(export.across("min", lift, result), export.across("max", lift, result), 0.01)
    export.flag(
        is_twin & (export.rank(result, [actual.abs(), "source", "row_id"]) > 0),
        "cumulative row, which repeats the average one",
        "None is needed.",
        "info",
    )
    if export.settings.effect_scale == "difference":
        return {"estimate": difference, "std_error": _error(export, "AbsEffect")}
    return {
        "estimate": (predicted < 0).ifelse(-lift, lift),
        "std_error": _error(export, "RelEffect"),
        "is_ratio": (predicted > 0) & (actual > 0),
    }


def _error(export: Export, effect: str) -> NumericValue:
    """Some ports give only the interval, and not its `alpha`."""
    sd = export[f"{effect}.sd"]
    half_width = (export[f"{effect}.upper"] - export[f"{effect}.lower"]).abs() / 2
    own = -formulas.quantile(export.keep(export["alpha"] / 2)[0])
    (error,) = export.keep(sd.fill_null(half_width / own.fill_null(stated_critical(export))))
    export.flag(error.isnull() & half_width.notnull(), *NO_LEVEL)
    return error


PRESET = Preset(
    ("AbsEffect", "RelEffect", "Actual"),
    _convert,
    extras=(
        "alpha",
        *(f"{kind}Effect.{part}" for kind in ("Abs", "Rel") for part in ("sd", "lower", "upper")),
    ),
)
