"""tea-tasting's results as a table. A mean has a `statistic`, a proportion only a p-value, and a bootstrap
only its interval."""

import ibis
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.formulas import Effect
from tarelift.estimates.near_zero import mend_stated
from tarelift.estimates.presets.export import TEST_IDS, Columns, Export, Preset, finite
from tarelift.estimates.presets.levels import is_usual, stated_critical, telling
from tarelift.estimates.stated import NO_LEVEL
from tarelift.schema import control_names

# How Python prints two variants, as in (0, 1), ('a', 'b') or (np.int64(0), np.int64(1)).
_ONE = r"""(?:np\.\w+\()?('[^']*'|"[^"]*"|[^,()]+)\)?"""
_PAIR = rf"^\({_ONE}, {_ONE}\)$"


def _convert(export: Export) -> Columns:
    control, treatment, difference = export["control"], export["treatment"], export["effect_size"]
    columns, is_reversed = _against_control(export)
    export.flag(
        difference.isnull() & export["pvalue"].notnull(),
        "test without an effect size",
        "None is needed for a sample ratio or a rank test.",
        "info",
    )
    error, log_error = _errors(export)
    control, treatment, difference = (
        is_reversed.ifelse(*pair)
        for pair in ((treatment, control), (control, treatment), (-difference, difference))
    )
    if export.settings.effect_scale == "difference":
        return columns | {"estimate": difference, "std_error": error}
    size = control.abs().nullif(0)
    lift = Effect(difference / size, treatment.abs() / size * log_error, (control > 0) & (treatment >= 0))
    return columns | mend_stated(export, lift)._asdict()


def _against_control(export: Export) -> tuple[Columns, BooleanValue]:
    """The variant's name, and whether the control is the second of its pair.

    Given no control, tea-tasting compares every pair, the smaller name first. The control is then the one
    that is called so, or else the smallest, which is first most often.
    """
    rows, setting = export.rows, export.settings.control_variant
    if "variant" not in rows:
        return {}, ibis.literal(False)
    names, test = control_names(setting)[0], [*TEST_IDS, "snapshot"]
    first, second = export.keep(
        *(rows.variant.re_extract(_PAIR, at).re_replace(r"""^['"]|['"]$""", "").nullif("") for at in (1, 2))
    )
    is_first, is_second = (arm.lower().isin(names) for arm in (first, second))
    (n_first,) = export.keep(export.across("count", first, [*test, first]))
    is_named = export.across("any", is_first | is_second, test) | (setting is not None)
    is_served, is_reversed = export.keep(
        is_named.ifelse(is_first | is_second, n_first == export.across("max", n_first, test)),
        (is_second & ~is_first).fill_null(False),
    )
    export.flag(
        first.notnull() & ~is_served,
        "neither of the pair is the control",
        "None is needed, if the control is the one meant. Otherwise name it in `tarelift_control_variant`.",
        "info",
    )
    variant = is_served.ifelse(is_reversed.ifelse(first, second), None)
    return {"variant": variant.fill_null(rows.variant)}, is_reversed


def _errors(export: Export) -> list[NumericValue]:
    """Those of the difference and of the log ratio."""
    control, treatment, difference = export["control"], export["treatment"], export["effect_size"]
    ratio, p = treatment / control.nullif(0), export["pvalue"]
    lower, upper, low_lift, high_lift = (export[name] for name in _BOUNDS)
    # A proportion's open end is the furthest that it can go, where a mean's is infinite.
    is_greater = (upper.isinf() | (high_lift.isinf() & (upper == 1))).fill_null(False)
    is_less = (lower.isinf() | ((low_lift == -1) & (lower == -1))).fill_null(False)

    def half(below: NumericValue, above: NumericValue) -> NumericValue:
        return ibis.cases((is_greater, below), (is_less, above), else_=(below + above) / 2)

    half_width, log_half_width, is_one_sided = export.keep(
        half(difference - lower, upper - difference),
        half(*(formulas.log((1 + lift) / ratio).abs() for lift in (low_lift, high_lift))),
        is_greater | is_less | (lower.isnull() & (export.settings.p_value_alternative != "two_sided")),
    )
    # A proportion's test and interval are widened by `correction` times the squared error, for continuity.
    rate, is_proportion = (control + treatment) / 2, export["statistic"].isnull() & p.notnull()
    correction, score = export.keep(
        (is_proportion & (rate > 0) & (rate < 1)).ifelse(1 / (2 * rate * (1 - rate)), 0),
        formulas.quantile(telling(p) / is_one_sided.ifelse(1, 2)).abs().nullif(0),
    )
    plain, corrected = export.keep(
        difference.abs().nullif(0) / score,
        _solved(difference.abs().nullif(0), score, (is_one_sided & (p > 0.5)).ifelse(0, correction)),
    )
    is_plain = half_width.isnull() | is_usual(half_width / plain)
    tested, correction = export.keep(
        ibis.coalesce(difference / export["statistic"].nullif(0), is_plain.ifelse(plain, corrected)),
        is_plain.ifelse(0, correction),
    )
    (own,) = export.keep(half_width / tested.nullif(0) - correction * tested)
    others = export.across("median", own, [*TEST_IDS, is_one_sided])
    (critical,) = export.keep(stated_critical(export, is_one_sided).fill_null(others))
    (error,) = export.keep(tested.fill_null(_solved(half_width, critical, correction)))
    export.flag(error.isnull() & half_width.notnull(), *NO_LEVEL)
    # An exact test has no interval, and is taken at the pooled rate as the normal one is.
    of_log = finite(log_half_width / half_width.nullif(0)).fill_null(
        is_proportion.ifelse(1 / rate.nullif(0), None)
    )
    return export.keep(error, error * of_log)


def _solved(distance: NumericValue, score: NumericValue, correction: NumericValue) -> NumericValue:
    """The error for which distance = score * error + correction * error ** 2."""
    return 2 * distance / (score + formulas.root(score**2 + 4 * correction * distance))


_BOUNDS = tuple(f"{kind}effect_size_ci_{end}" for kind in ("", "rel_") for end in ("lower", "upper"))
PRESET = Preset(
    ("control", "treatment", "effect_size", *_BOUNDS),
    _convert,
    extras=("statistic", "pvalue"),
    columns={"variant": "variants"},
)
