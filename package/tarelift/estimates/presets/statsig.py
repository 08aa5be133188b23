"""Statsig's table `statsig_daily_results`. Its sequential intervals are wider by design, and go unread."""

from collections.abc import Mapping

from ibis.expr.types import NumericValue

from tarelift.errors import InputError
from tarelift.estimates.formulas import Effect
from tarelift.estimates.near_zero import mend_stated
from tarelift.estimates.presets.export import TEST_IDS, Columns, Export, Preset, is_near
from tarelift.estimates.presets.levels import implied_critical, stated_critical
from tarelift.estimates.stated import NO_LEVEL
from tarelift.io.cells import CellReader


def _labels(cells: CellReader, headers: Mapping[str, str]) -> Columns:
    """`ds` is when the row was written, which dates only an experiment that has no end."""
    end, written = cells.find("experimentEndTs"), cells.find("ds")
    if "date" in headers or not (either := end or written):
        return {}
    has_end = ~cells.is_blank(either) & (cells.text(either) != "0")
    date = has_end.ifelse(cells.timestamp(either), cells.timestamp(written or either))
    return {"date": date, "unread_date": has_end & date.isnull()}


def _convert(export: Export) -> Columns:
    export.refuse_scale("log_ratio", "lift or difference")
    delta, half_width, critical = export["absoluteDelta"], export["absoluteDeltaCI"], _critical_value(export)
    if export.settings.effect_scale == "difference":
        return {"estimate": delta, "std_error": half_width / critical}
    if "relativeDelta" not in export or "relativeDeltaCI" not in export:
        raise InputError(
            "Export relativeDelta and relativeDeltaCI, or set `tarelift_effect_scale: difference`."
        )
    lift, lift_half_width = export["relativeDelta"], export["relativeDeltaCI"]
    if "controlMean" not in export:
        return {"estimate": lift, "std_error": lift_half_width / critical}
    # Statsig does not say whether a relative delta is a fraction or a percentage. The control mean shows it.
    mean = export["controlMean"]
    fraction = delta / mean.abs().nullif(0)
    is_percent = (lift.abs() + lift_half_width) * mean.abs() > 10 * (delta.abs() + half_width)
    error = lift_half_width / is_percent.ifelse(100, 1) / critical
    return mend_stated(export, Effect(fraction, error, (mean > 0) & (fraction >= -1)))._asdict()


def _critical_value(export: Export) -> NumericValue:
    """The row's own, since a correction for several metrics gives each its level. Else its experiment's."""
    if (
        "absoluteDeltaPValue" not in export
        and export.settings.ci_level is None
        and "ci_level" not in export.rows
    ):
        raise InputError(
            "Statsig does not export its intervals' level. "
            "Export absoluteDeltaPValue, which implies it, or set `tarelift_ci_level` to yours."
        )
    stated, half_width = stated_critical(export), export["absoluteDeltaCI"]
    own = implied_critical(export, export["absoluteDelta"], half_width, export["absoluteDeltaPValue"])
    (own,) = export.keep(own.between(0.6, 6).ifelse(own, None))
    (implied,) = export.keep(own.fill_null(export.across("median", own, [*TEST_IDS, "snapshot"])))
    critical = is_near(implied, stated, 0.01).ifelse(stated, implied.fill_null(stated))
    export.flag(critical.isnull() & (half_width + export["absoluteDelta"]).notnull(), *NO_LEVEL)
    return critical


PRESET = Preset(
    ("absoluteDelta", "absoluteDeltaCI"),
    _convert,
    extras=("relativeDelta", "relativeDeltaCI", "controlMean", "absoluteDeltaPValue"),
    columns={
        "experiment_id": "experimentName",
        "variant": "testGroupName",
        "metric": "metricName",
        "team": "experimentTeam",
        "snapshot": "ds",
    },
    labels=_labels,
)
