"""From a panel's cells to its cohorts: the units that are treated over the same periods."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tarelift.arrays import Bools, Floats, Ints
from tarelift.errors import suggest
from tarelift.estimates.ledger import COPY, TEST, USED, Issue, Ledger, as_rows, missing
from tarelift.estimates.panels import counterfactuals
from tarelift.estimates.panels.periods import Period, is_comparable, period_key
from tarelift.estimates.panels.placebos import Cohort
from tarelift.estimates.panels.pooled_effect import pooled_rows
from tarelift.estimates.panels.sizes import learn_size_law
from tarelift.estimates.panels.zones import on_local_clock
from tarelift.settings import Settings
from tarelift.settings.designs import PanelDesign

_CELL = [*TEST, "unit_id", "time"]
_MOST_GAPS = 0.25

_NO_PERIOD = Issue("period is not a number or a date", "Write it like 1989, 2026-03-01, 2026-W09 or 2026Q1.")
_UNLIKE = Issue("`start` or `end` is not written like the period", "Write them as the periods are written.")
_NO_FLAG = Issue("is_treated is missing or unreadable", "Give it as true or false, or as 1 or 0.")
_CONFLICT = Issue("unit and period repeat with different values", "Keep one row for each unit and period.")
_THIN_PERIOD = Issue("period has outcomes for under half of the controls", "Add their rows for that period.")
_THIN_UNIT = Issue(
    "unit lacks over a quarter of the periods before treatment or during it",
    "Add its rows, with an outcome of 0 where nothing happened.",
)
_PAUSED = Issue("unit's treatment stops and starts again", "Give each spell its own experiment_id.")
_TOO_EARLY = Issue(
    "unit is treated with no period before",
    "Add earlier periods. If is_treated marks the unit in every period, give `start` in the design.",
)
_NO_CONTROLS = Issue("panel has no usable unit that is never treated", "Add such units.")
_NO_TREATED = Issue("panel has no usable treated unit", "Check is_treated, or `treated`, `start` and `end`.")
_DORMANT = Issue(
    "control's outcome is 0 in every period before treatment",
    "None is needed: it has no scale to compare on.",
)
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
    local, design = on_local_clock(sorted(ledger.cells["period"].unique()), settings.panel_design)
    settings = settings.model_copy(update={"panel_design": design})
    ledger.cells = ledger.cells.assign(period=ledger.cells["period"].map(lambda text: local.get(text, text)))
    keys = {text: found for text in sorted(ledger.cells["period"].unique()) if (found := period_key(text))}
    ledger.set_aside(~ledger.cells["period"].isin(keys), _NO_PERIOD, "n_rows")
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
        results += [keys_of_test | row for row in _compare(of_test, periods, test[1], settings)]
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
    ledger.note(ledger.cells["n"] - 1, COPY)
    ledger.cells = ledger.cells.assign(n=1)


def _compare(
    ledger: Ledger, periods: list[tuple[Period, str]], name: str, settings: Settings
) -> Iterator[dict[str, Any]]:
    """One test. Every row ends in one of the ledger's tallies."""
    cells, design = ledger.cells, settings.panel_design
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
    if design.length:
        is_within &= np.arange(len(times)) >= is_within.sum() - design.length
    is_control: Bools = np.asarray(~is_on.any(axis=1))
    start, stop, faults = _spells(is_on & is_within, ~(is_within & (is_on | np.isnan(outcomes))), design)

    is_open = ~is_control
    for is_faulty, issue in faults:
        ledger.note((is_open & is_faulty)[unit], issue)
        is_open &= ~is_faulty
    if not is_open.any() or not is_control.any():
        ledger.note((is_open | is_control)[unit], _NO_CONTROLS if is_open.any() else _NO_TREATED)
        return

    spells = sorted(set(zip(start[is_open], stop[is_open], strict=True)))
    members = {spell: is_open & (start == spell[0]) & (stop == spell[1]) for spell in spells}
    members = {
        spell: kept for spell, is_in in members.items() if (kept := is_in & _is_whole(outcomes, *spell)).any()
    }
    is_kept = np.logical_and.reduce([is_control, *(_is_whole(outcomes, *spell) for spell in members)])
    is_treated = np.logical_or.reduce([np.zeros(len(units), bool), *members.values()])
    ledger.note(((is_open | is_control) & ~is_kept & ~is_treated)[unit], _THIN_UNIT)
    is_active = np.nansum(np.abs(outcomes[:, : min(spells)[0]]), axis=1) > 0
    if (
        design.method != "difference_in_differences"
        and is_active[is_treated].all()
        and is_active[is_kept].any()
    ):
        ledger.note((is_kept & ~is_active)[unit], _DORMANT)
        is_kept &= is_active

    last = max((end for _, end in members), default=0)
    if not members or np.isnan(outcomes[is_kept, :last]).all(axis=0).any():
        yield {
            "role": "experiments",
            "variant": "treatment",
            **(_NO_CONTROLS if members else _THIN_UNIT)._asdict(),
        }
    else:
        cohorts = [
            _cohort(outcomes[is_in | is_kept, :end], is_kept[is_in | is_kept], first, design)
            for (first, end), is_in in members.items()
        ]
        yield from pooled_rows(cohorts, list(units[is_kept]), labels, name, settings)
    is_used, is_after = is_kept | is_treated, np.arange(len(times)) >= np.where(is_kept, last, stop)[:, None]
    ledger.note(is_used[unit], USED)
    ledger.note((is_used & (np.isnan(outcomes) & ~is_after).any(axis=1))[unit], _FILLED)
    ledger.note(is_used[unit] & is_after[unit, time], _AFTER)


def _is_whole(outcomes: Floats, first: int, end: int) -> Bools:
    is_gap = np.isnan(outcomes[:, :end])
    return np.maximum(is_gap[:, :first].mean(axis=1), is_gap[:, first:].mean(axis=1)) <= _MOST_GAPS


def _cohort(given: Floats, is_control: Bools, n_before: int, design: PanelDesign) -> Cohort:
    """Gaps are filled once to learn how swings grow with size, and again by what was learnt."""
    outcomes = counterfactuals.fill_gaps(given, is_control, n_before, 0.5) if np.isnan(given).any() else given
    law = learn_size_law(outcomes[~is_control].mean(axis=0), outcomes[is_control], n_before)
    if outcomes is not given:
        outcomes = counterfactuals.fill_gaps(given, is_control, n_before, law.swing_power)
    return Cohort(
        outcomes[~is_control], outcomes[is_control], n_before, getattr(counterfactuals, design.method), law
    )


def _is_within(period: Period, design: PanelDesign) -> bool:
    start, end = (period_key(text) if text else None for text in (design.start, design.end))
    return (start is None or period >= start) and (end is None or period[: len(end)] <= end)


def _spells(is_on: Bools, is_off: Bools, design: PanelDesign) -> tuple[Ints, Ints, list[tuple[Bools, Issue]]]:
    """For each unit, where its treatment starts and stops. A period with no row is neither on nor off."""
    time = np.arange(is_on.shape[1])
    start = is_on.argmax(axis=1)
    if design.start is not None or design.length:
        start = np.where(is_off & (time < start[:, None]), time + 1, 0).max(axis=1)
    stop = np.where(is_off & (time > start[:, None]), time, len(time)).min(axis=1)
    is_paused = (is_on & (time >= stop[:, None])).any(axis=1)
    return start, stop, [(~is_on.any(axis=1), _NO_TREATED), (start < 1, _TOO_EARLY), (is_paused, _PAUSED)]
