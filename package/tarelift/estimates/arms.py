"""Estimates from the counts, summaries or sums of two arms."""

from collections.abc import Callable, Mapping

import ibis

from tarelift.estimates import formulas
from tarelift.estimates.faults import Fault, not_a_number
from tarelift.estimates.formulas import Arm, Effect, Steps
from tarelift.estimates.near_zero import compare_means
from tarelift.estimates.rare_counts import compare_counts
from tarelift.estimates.shapes import RowEffect, Shape, any_given, arm_columns
from tarelift.schema import ARMS, RATIO_SUMS, Form
from tarelift.settings import Settings

_COUNTS = ("conversions",)
_ARM_FORMULAS: dict[Form, Callable[..., Arm]] = {
    RATIO_SUMS: formulas.arm_from_ratio_sums,
    _COUNTS: formulas.arm_from_counts,
    ("mean", "variance"): formulas.arm_from_summary,
    ("mean", "sd"): lambda n, mean, sd: formulas.arm_from_summary(n, mean, sd * sd.abs()),
    ("sum", "sum_squares"): formulas.arm_from_sums,
}


def from_arms(steps: Steps, shape: Shape, headers: Mapping[str, str], settings: Settings) -> RowEffect:
    """Each row takes the first form that it fills in, or else is faulted for the last."""
    rows, scale = steps.rows, settings.effect_scale
    choices, faults, is_open, is_counts = [], [], ibis.literal(True), ibis.literal(False)
    for form in shape.arm_forms:
        later = {part for other in shape.arm_forms[shape.arm_forms.index(form) + 1 :] for part in other}
        telling = arm_columns([part for part in form if part not in later])
        is_given = any_given(rows, telling) if later else ibis.literal(True)
        parts = [[rows[arm + part] for part in ("n", *form)] for arm in ARMS]
        choices.append((is_given, [_ARM_FORMULAS[form](*values) for values in parts]))
        faults += [fault.where(is_open & is_given) for fault in _cell_faults(rows, form, headers)]
        if form == _COUNTS:
            is_counts = is_open & is_given
        is_open &= ~is_given
    control, treatment = (
        Arm(*(ibis.cases(*((is_given, arms[arm][part]) for is_given, arms in choices)) for part in range(3)))
        for arm in (0, 1)
    )
    effects, extras = [], {name: rows[name] for name in ("planned_std_error",) if name in rows}
    if _COUNTS in shape.arm_forms:
        n0, y0, n1, y1 = counts = [rows[name] for name in arm_columns(("n", *_COUNTS))]
        effects.append(compare_counts(steps, n0, y0, n1, y1, scale))
        extras["counts"] = is_counts.ifelse(ibis.array(counts), None)
        if scale != "difference":
            fix = (
                "Such a row says nothing about a ratio. To use it, set `tarelift_effect_scale` to difference."
            )
            faults.append(Fault(is_counts & (y0 + y1 == 0), "neither arm has a conversion", fix, "info"))
    if shape.arm_forms != [_COUNTS]:
        effects.append(compare_means(steps, control, treatment, scale))
        extras["df"] = formulas.welch_df(control, treatment, scale)
        faults += [
            fault.where(~is_counts) for fault in _arm_faults(control, treatment, effects[-1], settings)
        ]
    effect = effects[0] if len(effects) == 1 else Effect(*map(is_counts.ifelse, *effects))
    return RowEffect(effect, faults, extras)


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
                (n < (1 if form == _COUNTS else 2)) | (n % 1 != 0),
                f"{headers[arm + 'n']} is too small or not whole",
                "Give the arm's number of units. An empty arm can't be compared.",
            )
        )
        if form == _COUNTS:
            conversions = rows[arm + "conversions"]
            faults.append(
                Fault(
                    ~conversions.between(0, n) | (conversions % 1 != 0),
                    f"{headers[arm + 'conversions']} is not a count between 0 and the arm's size",
                    "Count the units that converted. For rates or repeated events, give a mean and variance.",
                )
            )
    return faults


def _arm_faults(control: Arm, treatment: Arm, effect: Effect, settings: Settings) -> list[Fault]:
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
            Fault(
                (control.mean == 0) & effect.estimate.isnull(),
                "no relative lift: the control arm's mean is zero",
                use_difference,
            ),
            # Its lift of -1 has no logarithm, and would take the whole metric off the log scale.
            Fault(
                (treatment.mean == 0) & (treatment.mean_variance == 0),
                "no usable relative lift: the treatment arm is all zeros",
                use_difference,
            ),
        ]
    if settings.effect_scale == "log_ratio":
        is_undefined = effect.estimate.isnull()
        faults.append(Fault(is_undefined, "no log ratio: an arm's mean is not positive", use_difference))
    return faults
