"""From one row per arm to rows that hold their control beside them."""

from collections.abc import Sequence

import ibis

from tarelift.estimates.faults import Fault
from tarelift.schema import control_names
from tarelift.settings import Settings

COMPARISON = ("experiment_id", "placebo_id", "metric", "segment", "snapshot")


def beside_controls(
    rows: ibis.Table, parts: Sequence[str], settings: Settings
) -> tuple[ibis.Table, list[Fault]]:
    """Adds `control_*` and `treatment_*` for each of `parts`. A control's own row is compared with itself."""
    comparison = ibis.window(group_by=[name for name in COMPARISON if name in rows])
    if settings.control_variant is None and "is_control" in rows:
        is_control = rows.is_control
    else:
        is_named, is_coded = (
            rows.variant.lower().isin(names) for names in control_names(settings.control_variant)
        )
        is_control = is_named.any().over(comparison).ifelse(is_named, is_coded)
    rows = rows.mutate(is_control=is_control.fill_null(False))
    serves = rows.is_control & rows.is_heeded
    control = {part: rows[part].max(where=serves).over(comparison) for part in parts}
    differ = [control[part] != rows[part].min(where=serves).over(comparison) for part in parts]
    rows = rows.mutate(
        **{f"control_{part}": control[part] for part in parts},
        **{f"treatment_{part}": rows[part] for part in parts},
        has_control=serves.any().over(comparison),
        has_treatment=(~rows.is_control).any().over(comparison),
        controls_differ=ibis.or_(*differ),
    )
    same = f"of the same experiment, metric{', segment' * ('segment' in rows)} and date or snapshot"
    return rows, [
        Fault(
            ~rows.has_control,
            "no control arm",
            f"Add a control row {same}, or name your control in `tarelift_control_variant`.",
        ),
        Fault(~rows.has_treatment, "control arm has no other arm", f"Add a treatment row {same}."),
        Fault(rows.controls_differ, "control arms disagree", f"Keep one control row {same}."),
    ]
