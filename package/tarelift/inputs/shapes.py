"""Recognise a table's shape by its columns, and give each row its estimate and standard error."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import ibis
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.inputs import formulas
from tarelift.inputs.faults import Fault, not_a_number
from tarelift.inputs.formulas import Arm, Effect
from tarelift.inputs.names import ARM_FORMS, ARMS, ERROR_FORMS, RATIO_SUMS
from tarelift.settings import Settings

Form = tuple[str, ...]

_ARM_FORMULAS: dict[Form, Callable[..., Arm]] = {
    RATIO_SUMS: formulas.arm_from_ratio_sums,
    ("conversions",): formulas.arm_from_counts,
    ("mean", "variance"): formulas.arm_from_summary,
    ("mean", "sd"): lambda n, mean, sd: formulas.arm_from_summary(n, mean, sd * sd.abs()),
    ("sum", "sum_squares"): formulas.arm_from_sums,
}
# Reading a 90% interval as 95% changes the standard error by 19%.
_ERRORS_DISAGREE = 0.1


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
            forms = [form for form in ARM_FORMS if set(_columns(("n", *form), arms)) <= set(present)]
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
        return [*stated, *["ci_level"] * self.has_interval, *_columns(parts, self.arms)]


@dataclass(frozen=True)
class Estimated:
    effect: Effect
    faults: list[Fault]
    counts: ibis.Value | None = None


def estimate_rows(
    rows: ibis.Table, shape: Shape, headers: Mapping[str, str], settings: Settings
) -> Estimated:
    """`rows` holds numbers under Tarelift's names, NaN where unreadable. `headers` has the user's names."""
    if not shape.arm_forms:
        return _stated(rows, shape, headers, settings)
    arms = _from_arms(rows, shape, headers, settings)
    if not shape.has_estimate:
        return arms
    # A stated estimate may be on another scale than the arms give, so one metric never takes both.
    stated, by_metric = _stated(rows, shape, headers, settings), rows.metric if "metric" in rows else None
    is_stated = rows.estimate.count().over(group_by=by_metric) > 0
    return Estimated(
        Effect(*(is_stated.ifelse(*pair) for pair in zip(stated.effect, arms.effect, strict=True))),
        [own.where(is_stated) for own in stated.faults] + [own.where(~is_stated) for own in arms.faults],
        None if arms.counts is None else is_stated.ifelse(None, arms.counts),
    )


def as_level(rows: ibis.Table, settings: Settings) -> NumericValue | float | None:
    """The column, as a fraction, with the setting where it is blank."""
    if "ci_level" not in rows:
        return settings.ci_level
    level = ibis.ifelse(rows.ci_level >= 50, rows.ci_level / 100, rows.ci_level)
    return level if settings.ci_level is None else level.fill_null(settings.ci_level)


def _stated(rows: ibis.Table, shape: Shape, headers: Mapping[str, str], settings: Settings) -> Estimated:
    """Each row takes the first form of error that it fills in."""
    is_lift = settings.estimates_are != "effects"
    estimate = rows.estimate - 1 if settings.estimates_are == "ratios" else rows.estimate
    is_ratio = ibis.literal(True) if is_lift else rows.is_ratio if "is_ratio" in rows else ibis.literal(False)
    level = as_level(rows, settings)
    faults = [not_a_number(rows.estimate, headers["estimate"])]
    errors: dict[Form, NumericValue] = {}
    choices, is_open = [], ibis.literal(True)
    for form in shape.errors:
        is_given = _any_given(rows, form)
        if form == ("std_error",):
            errors[form], own = rows.std_error, []
        elif form == ("p_value",):
            errors[form], own = _from_p_value(rows, estimate, settings)
        elif level is None:
            continue
        else:
            errors[form], own = _from_interval(rows, form, level, settings)
            if ("p_value",) in shape.errors and not isinstance(level, float):
                is_given &= level.notnull()
        own = [not_a_number(rows[name], headers[name]) for name in form] + own
        faults += [fault.where(is_open & is_given) for fault in own]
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
    if is_lift or "is_ratio" in rows:
        faults.append(
            Fault(
                is_ratio & (estimate <= -1),
                "ratio is not positive",
                "A lift must be above -1, as a fraction. An arm without conversions has no usable ratio.",
            )
        )
        if settings.effect_scale == "log_ratio":
            logged = formulas.as_log_ratio(effect)
            effect = Effect(*(is_ratio.ifelse(*pair) for pair in zip(logged, effect, strict=True)))
    return Estimated(effect, faults)


def _from_interval(
    rows: ibis.Table, form: Form, level: NumericValue | float, settings: Settings
) -> tuple[NumericValue, list[Fault]]:
    faults = []
    if not isinstance(level, float):
        faults.append(
            Fault(
                ~((level >= 0.5) & (level < 1)).fill_null(False),
                "interval has no usable level",
                "Give ci_level as 0.9 or 90, in its column or in `tarelift_ci_level`.",
            )
        )
    if form == ("ci_half_width",):
        return rows.ci_half_width / formulas.critical_value(level), faults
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
    return half_width / formulas.critical_value(level), [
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
    rows: ibis.Table, estimate: NumericValue, settings: Settings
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
    return formulas.error_from_p_value(distance, p, alternative), faults


def _from_arms(rows: ibis.Table, shape: Shape, headers: Mapping[str, str], settings: Settings) -> Estimated:
    """Each row takes the first form that it fills in, or else is faulted for the last."""
    choices, faults, counts, is_open = [], [], None, ibis.literal(True)
    for form in shape.arm_forms:
        later = {part for own in shape.arm_forms[shape.arm_forms.index(form) + 1 :] for part in own}
        telling = _columns([part for part in form if part not in later], ARMS)
        is_given = _any_given(rows, telling) if later else ibis.literal(True)
        parts = [[rows[arm + part] for part in ("n", *form)] for arm in ARMS]
        choices.append((is_given, [_ARM_FORMULAS[form](*own) for own in parts]))
        faults += [fault.where(is_open & is_given) for fault in _cell_faults(rows, form, headers)]
        if form == ("conversions",):
            counts = (is_open & is_given).ifelse(ibis.array(parts[0] + parts[1]), None)
        is_open &= ~is_given
    control, treatment = (
        Arm(*(ibis.cases(*((is_given, arms[arm][part]) for is_given, arms in choices)) for part in (0, 1)))
        for arm in (0, 1)
    )
    effect = formulas.compare(control, treatment, settings.effect_scale)
    faults += _arm_faults(control, treatment, settings)
    if "platform_lift" in rows:
        lift = formulas.compare(control, treatment, "lift")
        faults.append(
            Fault(
                (rows.platform_lift - lift.estimate).abs() > lift.std_error / 10,
                "platform's lift differs from that of the arms",
                "The arms were used, which undoes a prior. Under CUPED they understate the error: "
                "map the platform's estimate and interval in `tarelift_columns` instead of the preset.",
                "warning",
            )
        )
    return Estimated(effect, faults, counts)


def _cell_faults(rows: ibis.Table, form: Form, headers: Mapping[str, str]) -> list[Fault]:
    faults = []
    for name in _columns(("n", *form), ARMS):
        faults += [
            Fault(rows[name].isnull(), f"{headers[name]} is missing", "Fill it in, or remove the row."),
            not_a_number(rows[name], headers[name]),
        ]
    for arm in ARMS:
        n = rows[arm + "n"]
        faults.append(
            Fault(
                (n < (1 if form == ("conversions",) else 2)) | (n % 1 != 0),
                f"{headers[arm + 'n']} is too small or not whole",
                "Give the arm's number of units. An empty arm can't be compared.",
            )
        )
        if form == ("conversions",):
            conversions = rows[arm + "conversions"]
            faults.append(
                Fault(
                    ~conversions.between(0, n) | (conversions % 1 != 0),
                    f"{headers[arm + 'conversions']} is not a count between 0 and the arm's size",
                    "Count the units that converted. For rates or repeated events, give a mean and variance.",
                )
            )
    return faults


def _arm_faults(control: Arm, treatment: Arm, settings: Settings) -> list[Fault]:
    use_difference = "Leave the row out, or set `tarelift_effect_scale` to difference."
    faults = [
        Fault(
            ~((control.mean_variance >= 0) & (treatment.mean_variance >= 0)).fill_null(False),
            "an arm's variance is negative or undefined",
            "Check the variances, or the sums and denominators that imply them.",
        )
    ]
    if settings.effect_scale != "difference":
        faults += [
            Fault(control.mean == 0, "no relative lift: the control arm's mean is zero", use_difference),
            # Its lift of -1 has no logarithm, and would take the whole metric off the log scale.
            Fault(
                (treatment.mean == 0) & (treatment.mean_variance == 0),
                "no usable relative lift: the treatment arm is all zeros",
                use_difference,
            ),
        ]
    if settings.effect_scale == "log_ratio":
        is_undefined = (control.mean <= 0) | (treatment.mean <= 0)
        faults.append(Fault(is_undefined, "no log ratio: an arm's mean is not positive", use_difference))
    return faults


def _columns(parts: Collection[str], arms: Collection[str]) -> list[str]:
    return [arm + part for arm in arms for part in parts]


def _any_given(rows: ibis.Table, names: Collection[str]) -> BooleanValue:
    return ibis.coalesce(*(rows[name] for name in names)).notnull()
