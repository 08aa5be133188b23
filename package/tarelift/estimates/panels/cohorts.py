"""From a panel's cells to an estimate and placebos for each cohort: units treated over the same periods."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tarelift.arrays import Bools, Floats, Ints
from tarelift.errors import suggest
from tarelift.estimates.ledger import TEST, USED, Issue, Ledger, as_rows, missing
from tarelift.estimates.panels import counterfactuals
from tarelift.estimates.panels.periods import Period, is_comparable, period_key
from tarelift.settings import Settings
from tarelift.settings.designs import PanelDesign

_CELL = [*TEST, "unit_id", "time"]
_MOST_GAPS = 0.25

_NO_PERIOD = Issue("period is not a number or a date", "Write it like 1989, 2026-03-01, 2026-W09 or 2026Q1.")
_UNLIKE = Issue("`start` or `end` is not written like the period", "Write them as the periods are written.")
_NO_FLAG = Issue("is_treated is missing or unreadable", "Give it as true or false, or as 1 or 0.")
_CONFLICT = Issue("unit and period repeat with different values", "Keep one row for each unit and period.")
_COPY = Issue("duplicate of a row in use", "Remove the extra copy.")
_THIN_PERIOD = Issue("period has outcomes for under half of the controls", "Add their rows for that period.")
_THIN_UNIT = Issue(
    "unit lacks over a quarter of the periods before treatment or during it",
    "Add its rows, with an outcome of 0 where nothing happened.",
)
_PAUSED = Issue("unit's treatment stops and starts again", "Give each spell its own experiment_id.")
_TOO_EARLY = Issue(
    "unit is treated with fewer than 2 periods before",
    "Add earlier periods. If is_treated marks the unit in every period, give `start` in the design.",
)
_NO_CONTROLS = Issue("panel has no usable unit that is never treated", "Add such units.")
_NO_TREATED = Issue("panel has no usable treated unit", "Check is_treated, or `treated`, `start` and `end`.")
_NO_PLACEBOS = Issue("panel is too small for any placebo", "Give it 3 controls, or more earlier periods.")
_NO_BASELINE = Issue("counterfactual is not positive, so there is no lift", "Use `effect_scale: difference`.")
_AFTER = Issue("period is after treatment ended", "None is needed: it plays no part.", severity="warning")
_FILLED = Issue(
    "unit lacks some periods, which were interpolated", "Add the missing rows.", severity="warning"
)


def compare_cohorts(summary: pa.Table, settings: Settings) -> pa.Table:
    """Rows in the layout `ROWS`, from the result of `summarise_panel` for whole tests."""
    ledger = Ledger(summary.to_pandas())
    for key in (*TEST, "unit_id", "period"):
        ledger.set_aside(ledger.cells[key].isna(), missing(key), "n_rows")
    ledger.set_aside(ledger.cells["is_treated"].isna(), _NO_FLAG, "n_rows")
    keys = {text: found for text in sorted(ledger.cells["period"].unique()) if (found := period_key(text))}
    ledger.set_aside(~ledger.cells["period"].isin(keys), _NO_PERIOD, "n_rows")
    design = settings.panel_design
    bounds = [text for text in (design.start, design.end) if text]
    unlike = [text for text in keys if not all(is_comparable(bound, text) for bound in bounds)]
    ledger.set_aside(ledger.cells["period"].isin(unlike), _UNLIKE, "n_rows")
    periods = sorted({key: text.removesuffix(" 00:00:00") for text, key in keys.items()}.items())
    times = {key: time for time, (key, _) in enumerate(periods)}
    ledger.cells = ledger.cells.assign(
        time=ledger.cells["period"].map({text: times[key] for text, key in keys.items()}).astype(int),
        is_treated=ledger.cells["is_treated"].astype(bool),
    )
    _one_row_a_cell(ledger)

    results: list[Any] = []
    for test, cells in ledger.cells.groupby(TEST):
        of_test = Ledger(cells)
        keys_of_test = dict(zip(TEST, test, strict=True))
        results += [keys_of_test | row for row in _compare(of_test, periods, test[1], design)]
        results += of_test.tallies
    return as_rows([*results, *ledger.tallies])


def _one_row_a_cell(ledger: Ledger) -> None:
    ledger.drop_missing_outcomes()
    cells = ledger.cells.groupby(_CELL, as_index=False).agg(
        n=("n", "sum"),
        low=("low", "min"),
        high=("high", "max"),
        is_treated=("is_treated", "max"),
        is_always=("is_treated", "min"),
    )
    ledger.cells = cells
    ledger.set_aside((cells["low"] < cells["high"]) | (cells["is_treated"] != cells["is_always"]), _CONFLICT)
    ledger.note(ledger.cells["n"] - 1, _COPY)
    ledger.cells = ledger.cells.assign(n=1)


def _compare(
    ledger: Ledger, periods: list[tuple[Period, str]], name: str, design: PanelDesign
) -> Iterator[dict[str, Any]]:
    """One test. Every row ends in one of the ledger's tallies."""
    cells = ledger.cells
    if absent := sorted(set(design.treated or ()) - set(present := cells["unit_id"].unique())):
        fix = suggest(absent[0], present)
        ledger.note(cells["n"], Issue(f"`treated` names `{absent[0]}`, which has no usable row", fix))
        return
    is_untreated = ~cells.groupby("unit_id")["is_treated"].transform("any")
    n_controls = is_untreated.groupby(cells["time"]).transform("sum")
    ledger.set_aside(2 * n_controls < n_controls.max(), _THIN_PERIOD)

    cells = ledger.cells
    unit, units = pd.factorize(cells["unit_id"], sort=True)
    time, times = pd.factorize(cells["time"], sort=True)
    outcomes, is_on = np.full((len(units), len(times)), np.nan), np.zeros((len(units), len(times)), bool)
    outcomes[unit, time], is_on[unit, time] = cells["low"], cells["is_treated"]
    labels = [periods[at][1] for at in times]
    is_within = np.array([_is_within(periods[at][0], design) for at in times], bool)
    is_control: Bools = np.asarray(~is_on.any(axis=1))
    start, stop, faults = _spells(is_on & is_within, ~(is_within & (is_on | np.isnan(outcomes))), design)

    is_open = ~is_control
    for is_faulty, issue in faults:
        ledger.note((is_open & is_faulty)[unit], issue)
        is_open &= ~is_faulty
    if not is_open.any() or not is_control.any():
        ledger.note((is_open | is_control)[unit], _NO_CONTROLS if is_open.any() else _NO_TREATED)
        return

    cohorts = sorted(set(zip(start[is_open], stop[is_open], strict=True)))
    is_used, is_filled = np.zeros((2, len(units)), bool)
    for first, end in cohorts:
        variant = "treatment" if len(cohorts) == 1 else f"{labels[first]} to {labels[end - 1]}"
        is_gap = np.isnan(outcomes[:, :end])
        is_whole = np.maximum(is_gap[:, :first].mean(axis=1), is_gap[:, first:].mean(axis=1)) <= _MOST_GAPS
        is_in = is_whole & (is_control | (is_open & (start == first) & (stop == end)))
        is_used |= is_in
        is_filled |= is_in & is_gap.any(axis=1)
        if is_control[is_in].all():
            yield {"role": "experiments", "variant": variant, **_THIN_UNIT._asdict()}
        elif is_gap[is_in & is_control].all(axis=0).any():
            yield {"role": "experiments", "variant": variant, **_NO_CONTROLS._asdict()}
        else:
            cohort = _Cohort(outcomes[is_in, :end], is_control[is_in], first, list(units[is_in]), labels)
            yield from _estimate(cohort, name, variant, design)
    ledger.note(((is_open | is_control) & ~is_used)[unit], _THIN_UNIT)
    ledger.note(is_used[unit], USED)
    ledger.note(is_filled[unit], _FILLED)
    ledger.note(is_used[unit] & (time >= np.where(is_control, stop[is_open].max(), stop)[unit]), _AFTER)


def _is_within(period: Period, design: PanelDesign) -> bool:
    start, end = (period_key(text) if text else None for text in (design.start, design.end))
    return (start is None or period >= start) and (end is None or period[: len(end)] <= end)


def _spells(is_on: Bools, is_off: Bools, design: PanelDesign) -> tuple[Ints, Ints, list[tuple[Bools, Issue]]]:
    """For each unit, where its treatment starts and stops. A period with no row is neither on nor off."""
    time = np.arange(is_on.shape[1])
    start = is_on.argmax(axis=1)
    if design.start is not None:
        start = np.where(is_off & (time < start[:, None]), time + 1, 0).max(axis=1)
    stop = np.where(is_off & (time > start[:, None]), time, len(time)).min(axis=1)
    is_paused = (is_on & (time >= stop[:, None])).any(axis=1)
    return start, stop, [(~is_on.any(axis=1), _NO_TREATED), (start < 2, _TOO_EARLY), (is_paused, _PAUSED)]


class _Cohort(NamedTuple):
    """Its own units and the controls, up to the end of its treatment."""

    outcomes: Floats
    is_control: Bools
    n_before: int
    units: list[str]
    periods: list[str]


def _estimate(cohort: _Cohort, name: str, variant: str, design: PanelDesign) -> Iterator[dict[str, Any]]:
    """No row has a standard error: the placebos' spread is the whole error."""
    outcomes, is_control, n_before, units, periods = cohort
    if np.isnan(outcomes).any():
        outcomes = counterfactuals.fill_gaps(outcomes, is_control, n_before)
    method = getattr(counterfactuals, design.method)
    series, controls = outcomes[~is_control].mean(axis=0), outcomes[is_control]
    gap = method(series, controls, n_before)

    placebos = {}
    if design.placebos != "time":
        names = np.array(units)[is_control]
        sets, values = counterfactuals.space_placebos(method, gap, (~is_control).sum(), controls, n_before)
        for number, (members, value) in enumerate(zip(sets, values, strict=True), 1):
            placebos[f"unit {names[members[0]]}" if len(members) == 1 else f"unit set {number}"] = value
    if design.placebos != "space":
        starts, values = counterfactuals.time_placebos(method, series, controls, n_before)
        placebos |= {f"window from {periods[at]}": value for at, value in zip(starts, values, strict=True)}

    row = {"role": "experiments", "variant": variant}
    is_lift = design.effect_scale == "lift"
    baseline = (series - gap)[n_before:].mean() if is_lift else 1
    if not placebos or baseline <= 0:
        yield row | (_NO_BASELINE if placebos else _NO_PLACEBOS)._asdict()
        return
    label = name if variant == "treatment" else f"{name} {variant}"
    shared = {"placebo_group": f"panel: {label}", "is_ratio": bool(is_lift and series[n_before:].mean() > 0)}
    yield row | shared | {"estimate": gap[n_before:].mean() / baseline}
    for place, value in placebos.items():
        yield shared | {"role": "placebos", "placebo_id": f"{label}: {place}", "estimate": value / baseline}
