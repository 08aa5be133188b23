"""GrowthBook's results CSV: a row for each arm, metric and, if there is a dimension, part of the users."""

from collections.abc import Mapping

import ibis
from ibis.expr.types import BooleanValue, NumericValue

from tarelift.estimates.controls import COMPARISON
from tarelift.estimates.presets.export import TEST_IDS, Columns, Export, Preset, is_near
from tarelift.estimates.presets.growthbook_arms import RESULTS, ExportedArm, reconciled
from tarelift.estimates.presets.growthbook_parts import read_parts, with_wholes
from tarelift.io.cells import CellReader, builtin
from tarelift.schema import control_names

_NUMBERS = ("users", "perUserValue", "perUserValueStdDev", *RESULTS[:3])
_EXTRAS = ("totalValue", *RESULTS[3:])
_UNREAD = ("riskOfChoosing", *(f"percentChange{name}Adjusted" for name in ("PValue", "CILower", "CIUpper")))


def _labels(cells: CellReader, headers: Mapping[str, str]) -> Columns:
    return read_parts(cells, headers, (*_NUMBERS, *_EXTRAS, *_UNREAD))


def _convert(export: Export) -> Columns:
    n, mean = export["users"], export["perUserValue"]
    # The export leaves a zero blank. Among many users, any other blank is likelier to be a lost cell.
    sd = export["perUserValueStdDev"].fill_null((mean.isin([0, 1]) | (n < 30)).ifelse(0, None))
    events = n * mean
    is_binary = is_near(sd**2, mean * (1 - mean), 1e-6) & is_near(_whole(events), events, 1e-6)
    arm = ExportedArm(n, mean, *export.keep(sd, is_binary))
    is_baseline = _is_baseline(export)
    columns = {"is_control": is_baseline} if "is_control" not in export.rows else {}
    arm, faults = reconciled(export, arm, is_baseline)
    arm = with_wholes(export, arm, faults)
    is_counts = export.across("all", arm.is_binary, COMPARISON)
    conversions = is_counts.ifelse(_whole(arm.n * arm.mean), None)
    return columns | {"n": arm.n, "conversions": conversions, "mean": arm.mean, "sd": arm.sd}


def _whole(number: NumericValue) -> NumericValue:
    """Ibis's own rounding casts to an integer, and raises on NaN."""
    return builtin("round", "float64", number)


def _is_baseline(export: Export) -> BooleanValue:
    """It has no result on any row. Nor has an arm that is empty or constant, so of several the control is the
    one called so, or else one that varies, or else the first, where GrowthBook puts it."""
    rows, metric = export.rows, ["source", *TEST_IDS, "metric"]
    has_result, varies, first = export.keep(
        export.across(
            "any", ibis.coalesce(*(export[name] for name in RESULTS)).notnull(), [*metric, "variant"]
        ),
        export.across("any", export["perUserValueStdDev"] > 0, ["source", *TEST_IDS, "variant"]).fill_null(
            False
        ),
        export.across("min", rows.row_id, [*metric, "variant"]),
    )
    is_named = rows.variant.lower().isin(control_names(export.settings.control_variant)[0])
    rank = export.rank(metric, [has_result, ~is_named, ~varies, first])
    return export.keep((rank == 0) & ~has_result)[0]


PRESET = Preset(
    _NUMBERS,
    _convert,
    gives=("n", "conversions", "mean", "sd"),
    extras=_EXTRAS,
    counts=("users",),
    columns={"variant": "variation", "date": "datecumulative"},
    labels=_labels,
)
