"""The `inference` of a GeoLift result. Its p-value comes from permutations, and implies no standard error."""

import ibis

from tarelift.estimates.presets.export import Columns, Export, Preset, finite
from tarelift.estimates.presets.levels import stated_critical

# A one-sided test rejects nothing on its far side, so that bound is the end of the grid that was searched:
# six or more of the daily effects' root mean squares away. Two-sided bounds are never this lopsided.
_LOPSIDED = 3


def _convert(export: Export) -> Columns:
    """The bounds are those of the ATT."""
    export.refuse_scale("log_ratio", "lift or difference")
    att, lift = export["ATT"], export["Perc.Lift"] / 100
    below, above = finite(att - export["Lower.Conf.Int"]), finite(export["Upper.Conf.Int"] - att)
    near, far, has_both = export.keep(
        ibis.least(below, above), ibis.greatest(below, above), (below + above).notnull()
    )
    (is_one_sided,) = export.keep(near.notnull() & (~has_both | (far > _LOPSIDED * near)))
    widening = stated_critical(export) / stated_critical(export, is_one_sided).nullif(0)
    half_width = is_one_sided.ifelse(near * widening.fill_null(1), (near + far) / 2)
    export.flag(
        near <= 0, "ATT is not between its bounds", 'Run GeoLift again, with `method = "jackknife+"`.'
    )
    export.flag(
        is_one_sided,
        "only one bound of the interval means something",
        'The nearer was used, as a one-sided bound. For two, run GeoLift with `stat_test = "Total"`.',
        "warning",
    )
    if export.settings.effect_scale == "difference":
        return {"estimate": att, "ci_half_width": half_width}
    # Only the lift shows the size of the baseline, and it is rounded to a tenth of a percent.
    fix = "Put the unrounded lift in Perc.Lift, or set `tarelift_effect_scale` to difference."
    export.flag(near.notnull() & (lift * att <= 0), "Perc.Lift is rounded to 0, or contradicts ATT", fix)
    is_coarse = (lift.abs() < 0.005) & (lift == lift.round(3))
    export.flag(
        near.notnull() & is_coarse, "rounding of Perc.Lift may move its error by over 10%", fix, "warning"
    )
    return {"estimate": lift, "ci_half_width": half_width * lift / att.nullif(0)}


PRESET = Preset(
    ("ATT", "Perc.Lift"),
    _convert,
    gives=("estimate", "ci_half_width"),
    extras=("Lower.Conf.Int", "Upper.Conf.Int"),
)
