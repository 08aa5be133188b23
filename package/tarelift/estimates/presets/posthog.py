"""PostHog's sums for each variant of an experiment. They are from before CUPED and any prior."""

from tarelift.estimates.controls import COMPARISON
from tarelift.estimates.presets.export import Columns, Export, Preset
from tarelift.schema import RATIO_SUMS

_OF_RATIOS = ("denominator_sum", "denominator_sum_squares", "numerator_denominator_sum_product")


def _convert(export: Export) -> Columns:
    total, squares, n = export["sum"], export["sum_squares"], export["number_of_samples"]
    export.flag(
        export.rows.variant.re_search(r"^(\$multiple|holdout-\d+)$"),
        "users in several variants, or in a holdout",
        "None is needed: they are no arm of this experiment.",
        "info",
    )
    # Only values of 0 and 1, as in a funnel, are their own squares.
    is_binary = (squares.fill_null(total) == total) & (total % 1 == 0) & (total <= n)
    is_counts = export.across("all", is_binary & export["denominator_sum"].isnull(), COMPARISON)
    sums = dict(zip(RATIO_SUMS, (total, squares, *(export[name] for name in _OF_RATIOS)), strict=True))
    return {"n": n, "conversions": is_counts.ifelse(total, None), **sums}


PRESET = Preset(
    ("number_of_samples", "sum", "sum_squares"),
    _convert,
    gives=("n", "conversions", *RATIO_SUMS),
    extras=_OF_RATIOS,
    counts=("number_of_samples",),
    columns={"variant": "key"},
)
