"""Put zoned periods, and the bounds that are compared with them, on one clock."""

import re
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from tarelift.schema import header_key
from tarelift.settings.designs import PanelDesign

# How a column of instants is written, whatever the engine's own zone: seconds since 1970 follow it.
EPOCH = "instant "
_ZONED = re.compile(r"(?i)\d{4}-\d\d-\d\d[ t]\d\d:\d\d(:\d\d(\.\d+)?)? ?(z|utc|[-+]\d\d(:?\d\d)?)")
# Zones up to this far from UTC have their midnight nearer to the same day's in UTC than to another's.
_FURTHEST = pd.Timedelta(hours=11)


def with_stored_zone(design: PanelDesign, layout: pa.Schema) -> PanelDesign:
    """DuckDB keeps an instant and forgets its zone, which a data frame or a Parquet file may have named."""
    for field in layout:
        zone = getattr(field.type, "tz", None)
        if header_key(field.name) == header_key(design.period) and zone not in (None, "UTC", "Etc/UTC"):
            return design.model_copy(update={"time_zone": design.time_zone or zone})
    return design


def on_local_clock(periods: Iterable[str], design: PanelDesign) -> tuple[dict[str, str], PanelDesign]:
    """Each zoned period as its local time, and the design with its bounds likewise.

    The zone is `time_zone`, or else the offset that each period is written with. Days that are known only
    in UTC are taken to start at a local midnight.
    """
    moments = {text: moment for text in periods if (moment := _moment(text, design)) is not None}
    bounds = {}
    for key in ("start", "end"):
        if (bound := _moment(getattr(design, key) or "", design)) is not None:
            nearest = min([*moments.values()] or [bound], key=lambda moment: abs(moment - bound))
            bounds[key] = bound.tz_convert(nearest.tz)
    if not design.time_zone and _are_days_in_utc(list(moments.values())):
        shift = next(iter(moments.values())).round("D") - next(iter(moments.values()))
        moments = {text: moment.round("D") for text, moment in moments.items()}
        # An hour's slack allows for summer time.
        bounds = {key: (bound + shift + pd.Timedelta(hours=1)).floor("D") for key, bound in bounds.items()}
    local = {text: _written(moment) for text, moment in moments.items()}
    return local, design.model_copy(update={key: _written(bound) for key, bound in bounds.items()})


def _moment(text: str, design: PanelDesign) -> pd.Timestamp | None:
    try:
        if text.startswith(EPOCH):
            moment = pd.Timestamp(float(text.removeprefix(EPOCH)), unit="s", tz="UTC")
        elif _ZONED.fullmatch(text):
            moment = pd.Timestamp(text.upper())
        else:
            return None
    except ValueError:
        return None
    return moment.tz_convert(design.time_zone or moment.tz)


def _are_days_in_utc(moments: list[pd.Timestamp]) -> bool:
    is_midnight = all(
        not moment.utcoffset() and moment.minute % 15 == 0 and abs(moment - moment.round("D")) <= _FURTHEST
        for moment in moments
    )
    return is_midnight and len({moment.round("D") for moment in moments}) == len(set(moments)) > 0


def _written(moment: pd.Timestamp) -> str:
    """The hour that repeats when summer time ends keeps its offset the second time."""
    return str(moment if moment.fold else moment.tz_localize(None)).removesuffix(" 00:00:00")
