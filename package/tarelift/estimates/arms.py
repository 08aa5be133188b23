"""Estimates from the counts, summaries or sums of two arms."""

from collections.abc import Callable, Mapping

import ibis

from tarelift.estimates import formulas
from tarelift.estimates.faults import Fault, not_a_number
from tarelift.estimates.formulas import Arm
from tarelift.estimates.shapes import RowEffect, Shape, any_given, arm_columns
from tarelift.schema import ARMS, RATIO_SUMS, Form
from tarelift.settings import Settings

_ARM_FORMULAS: dict[Form, Callable[..., Arm]] = {
    RATIO_SUMS: formulas.arm_from_ratio_sums,
    ("conversions",): formulas.arm_from_counts,
    ("mean", "variance"): formulas.arm_from_summary,
    ("mean", "sd"): lambda n, mean, sd: formulas.arm_from_summary(n, mean, sd * sd.abs()),
    ("sum", "sum_squares"): formulas.arm_from_sums,
}


def from_arms(rows: ibis.Table, shape: Shape, headers: Mapping[str, str], settings: Settings) -> RowEffect:
    """Each row takes the first form that it fills in, or else is faulted for the last."""
    choices, faults, counts, is_open = [], [], None, ibis.literal(True)
    for form in shape.arm_forms:
        later = {part for other in shape.arm_forms[shape.arm_forms.index(form) + 1 :] for part in other}
        telling = arm_columns([part for part in form if part not in later])
        is_given = any_given(rows, telling) if later else ibis.literal(True)
        parts = [[rows[arm + part] for part in ("n", *form)] for arm in ARMS]
        choices.append((is_given, [_ARM_FORMULAS[form](*values) for values in parts]))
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
    return RowEffect(effect, faults, counts)


def _cell_faults(rows: ibis.Table, form: Form, headers: Mapping[str, str]) -> list[Fault]:
    faults = []
    for name in arm_columns(("n", *form)):
        faults += [
            Fault(rows[name].isnull(), f"{headers[name]} is missing", "Fill it in, or remove the row."),
            not_a_number(rows[name], headers[name]),
            Fault(
                rows[name].isinf(), f"{headers[name]} is infinite", "Look for a division by zero upstream."
            ),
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
