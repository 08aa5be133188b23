"""Estimates that a table states, with a standard error, an interval or a p-value."""

from collections.abc import Mapping

import ibis
from ibis.expr.types import NumericValue

from tarelift.estimates import formulas
from tarelift.estimates.faults import Fault, not_a_number
from tarelift.estimates.formulas import Effect, Steps
from tarelift.estimates.near_zero import mend_stated
from tarelift.estimates.shapes import RowEffect, Shape, any_given
from tarelift.schema import Form
from tarelift.settings import Settings

NO_LEVEL = (
    "interval has no usable level",
    "Give it as 0.9 or 90, in a column ci_level or in `tarelift_ci_level`.",
)
# Reading a 90% interval as 95% changes the standard error by 19%.
_ERRORS_DISAGREE = 0.1


def from_stated(steps: Steps, shape: Shape, headers: Mapping[str, str], settings: Settings) -> RowEffect:
    """Each row takes the first form of error that it fills in."""
    rows = steps.rows
    is_lift = settings.estimates_are != "effects"
    estimate = rows.estimate - 1 if settings.estimates_are == "ratios" else rows.estimate
    is_ratio = ibis.literal(True) if is_lift else rows.is_ratio if "is_ratio" in rows else ibis.literal(False)
    level = stated_level(rows, settings)
    faults = [not_a_number(rows.estimate, headers["estimate"])]
    extras = {name: rows[name] for name in ("planned_std_error",) if name in rows}
    if "df" in rows:
        extras["df"] = rows.df.nullif(float("inf"))
        fix = "Give the standard error's degrees of freedom, or leave it blank for a large sample."
        faults += [
            not_a_number(rows.df, headers["df"]),
            Fault(rows.df <= 0, f"{headers['df']} is not positive", fix),
        ]
    df = extras.get("df")
    errors: dict[Form, NumericValue] = {}
    choices, is_open = [], ibis.literal(True)
    for form in shape.errors:
        is_given = any_given(rows, form)
        of_form: list[Fault] = []
        if form == ("std_error",):
            errors[form] = rows.std_error
        elif form == ("p_value",):
            errors[form], of_form = _from_p_value(rows, estimate, df, settings)
        elif level is None:
            if ("p_value",) in shape.errors:
                continue
            errors[form], of_form = ibis.null("float64"), [Fault(is_given, *NO_LEVEL)]
        else:
            errors[form], of_form = _from_interval(rows, form, level, df, settings)
            if ("p_value",) in shape.errors and not isinstance(level, float):
                is_given &= level.notnull() | rows.p_value.isnull()
        of_form = [not_a_number(rows[name], headers[name]) for name in form] + of_form
        faults += [fault.where(is_open & is_given) for fault in of_form]
        choices.append((is_given, errors[form]))
        is_open &= ~is_given
    std_error = ibis.cases(*choices) if choices else ibis.null("float64")
    if ("p_value",) in errors and len(errors) > 1 and ("std_error",) not in errors:
        disagree = (errors["p_value",] / std_error - 1).abs() > _ERRORS_DISAGREE
        faults.append(
            Fault(
                rows.p_value.between(0.001, 0.5) & disagree,
                "interval and p-value imply different standard errors",
                "The interval was used. Check its level, and that it is two-sided and not sequential.",
                "warning",
            )
        )
    effect = Effect(estimate, std_error, is_ratio)
    if settings.estimates_are == "lifts":
        effect = mend_stated(steps, effect)
        estimate = effect.estimate
    if is_lift or "is_ratio" in rows:
        faults.append(
            Fault(
                is_ratio & (estimate <= -1),
                "ratio is not positive",
                "A lift must be above -1, as a fraction. For an arm without conversions, give the counts.",
            )
        )
        if settings.effect_scale == "log_ratio":
            logged = formulas.as_log_ratio(effect)
            effect = Effect(*(is_ratio.ifelse(*pair) for pair in zip(logged, effect, strict=True)))
            if "planned_std_error" in extras:
                extras["planned_std_error"] /= is_ratio.ifelse((1 + estimate).nullif(0), 1)
    return RowEffect(effect, faults, extras)


def _from_interval(
    rows: ibis.Table, form: Form, level: NumericValue | float, df: NumericValue | None, settings: Settings
) -> tuple[NumericValue, list[Fault]]:
    faults = []
    if not isinstance(level, float):
        faults.append(Fault(~((level >= 0.5) & (level < 1)).fill_null(False), *NO_LEVEL))
    if form == ("ci_half_width",):
        return rows.ci_half_width / formulas.critical_value(level, df), faults
    estimate, lower, upper = rows.estimate, rows.ci_lower, rows.ci_upper
    half_width, off_centre = (upper - lower) / 2, (estimate - (upper + lower) / 2).abs()
    if settings.estimates_are != "effects":
        # Tools build these intervals on either scale, and the estimate is central on the one they used.
        shift = int(settings.estimates_are == "lifts")
        ratio, low, high = estimate + shift, lower + shift, upper + shift
        off_log_centre = (ratio - ((formulas.log(low) + formulas.log(high)) / 2).exp()).abs()
        half_width = (off_log_centre < off_centre).ifelse(
            formulas.log_half_width(ratio, low, high), half_width
        )
        off_centre = ibis.least(off_centre, off_log_centre)
    return half_width / formulas.critical_value(level, df), [
        *faults,
        Fault(
            (upper - lower).isinf().fill_null(True),
            "interval has only one bound",
            "Give a two-sided interval, a standard error or a p-value.",
        ),
        Fault(lower >= upper, "interval's bounds are equal or reversed", "Put the smaller bound first."),
        Fault(
            ~estimate.between(lower, upper),
            "estimate lies outside its interval",
            "Give the estimate and its bounds on one scale and in one unit.",
        ),
        Fault(
            off_centre > half_width / 4,
            "estimate is far from the middle of its interval",
            "Half its width was used. For intervals built on the log scale, set `tarelift_estimates_are`.",
            "warning",
        ),
    ]


def _from_p_value(
    rows: ibis.Table, estimate: NumericValue, df: NumericValue | None, settings: Settings
) -> tuple[NumericValue, list[Fault]]:
    p, alternative = rows.p_value, settings.p_value_alternative
    distance = rows.estimate * formulas.log(rows.estimate) if settings.estimates_are == "ratios" else estimate
    faults = [
        Fault(
            (p <= 0) | (p >= 1) | (estimate == 0) | ((p == 0.5) & (alternative != "two_sided")),
            "p-value and estimate imply no standard error",
            "Give both unrounded, the p-value between 0 and 1, or give a standard error or an interval.",
        )
    ]
    if alternative != "two_sided":
        is_expected = {"greater": estimate > 0, "less": estimate < 0, "one_sided": True}[alternative]
        faults.append(
            Fault(
                (p < 0.5) != is_expected,
                "one-sided p-value contradicts the estimate's sign",
                "Check `tarelift_p_value_alternative`.",
            )
        )
    return formulas.error_from_p_value(distance, p, alternative, df), faults


def stated_level(rows: ibis.Table, settings: Settings) -> NumericValue | float | None:
    """The column, as a fraction, with the setting where it is blank."""
    if "ci_level" not in rows:
        return settings.ci_level
    level = ibis.ifelse(rows.ci_level >= 50, rows.ci_level / 100, rows.ci_level)
    return level if settings.ci_level is None else level.fill_null(settings.ci_level)
