"""A test's cohorts to one effect, with its placebos, its path and its totals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import stdtrit

from tarelift.arrays import Floats
from tarelift.estimates.ledger import Issue, details
from tarelift.estimates.panels.placebos import Cohort, pool_in_space, stand_ins
from tarelift.settings import Settings

_POWER = 0.8
# Among many cohorts one will fit poorly by chance, so those that do must hold this much of the outcome.
_POOR_PART = 0.25
# A placebo's log ratio is kept within this, so that its lift stays above -100% in floating point.
_WILDEST = 20

_NO_PLACEBOS = Issue("panel is too small for any placebo", "Give it 3 controls, or more earlier periods.")
_NO_BASELINE = Issue("counterfactual is not positive, so there is no lift", "Use `effect_scale: difference`.")


def pooled_rows(
    cohorts: list[Cohort], controls: list[str], periods: list[str], name: str, settings: Settings
) -> Iterator[dict[str, Any]]:
    """Rows of the ledger. None has a standard error: the placebos' spread is the whole error."""
    design = settings.panel_design
    sets = stand_ins(min(len(cohort.treated) for cohort in cohorts), len(controls))
    fits = [cohort.in_space(sets) for cohort in cohorts]
    starts, windows = zip(*(cohort.in_time() for cohort in cohorts), strict=True)
    sets = sets if design.placebos != "time" else []
    n_windows = min(map(len, starts)) if design.placebos != "space" else 0
    places = [f"unit {controls[at[0]]}" if len(at) == 1 else f"unit set {i}" for i, at in enumerate(sets, 1)]
    places += [f"window from {periods[at]}" for at in starts[0][:n_windows]]

    # From here on, placebos are totals over the treated units and periods.
    n_cells = np.array([[len(cohort.treated) * cohort.length] for cohort in cohorts])
    in_space = n_cells * [fit.estimates[: len(sets)] for fit in fits]
    in_time = n_cells * [estimates[:n_windows] for estimates in windows]
    placebos = np.append(pool_in_space(cohorts, in_space), in_time.sum(axis=0))
    row = {"role": "experiments", "variant": "rehearsal" if design.length else "treatment"}
    if not places:
        yield row | _NO_PLACEBOS._asdict()
        return
    whole, base, is_ratio = _totals(cohorts, placebos, settings)
    if base <= 0:
        yield row | _NO_BASELINE._asdict()
        return

    totals = [whole | {"cohort": "all"}]
    for cohort, errors in zip(cohorts, np.hstack([in_space, in_time]), strict=True):
        label = f"{periods[cohort.n_before]} to {periods[len(cohort.series) - 1]}"
        totals += [_totals([cohort], errors, settings)[0] | {"cohort": label}] * (len(cohorts) > 1)
    weights = np.array([np.abs(cohort.treated[:, cohort.n_before :]).sum() for cohort in cohorts])
    is_poor = np.array([fit.is_poor_fit for fit in fits])
    codes = ["poor_fit"] * bool(is_poor.any() and weights @ is_poor >= _POOR_PART * weights.sum())
    shared = {"placebo_group": f"panel: {name}", "is_ratio": is_ratio}
    described = details(codes, panel_paths=list(_path(cohorts, periods)), panel_totals=totals)
    yield row | shared | {"estimate": whole["estimate"], "design_details": described}
    for place, estimate in zip(places, _as_effect(placebos / base, is_ratio), strict=True):
        yield shared | {"role": "placebos", "placebo_id": f"{name}: {place}", "estimate": estimate}


def _as_effect(error: Floats, is_ratio: bool) -> Floats:
    """A lift between positive outcomes is modelled as a log ratio, so that is where its errors lie."""
    return np.expm1(np.clip(error, -_WILDEST, _WILDEST)) if is_ratio else error


def _totals(
    cohorts: list[Cohort], placebos: Floats, settings: Settings
) -> tuple[dict[str, Any], float, bool]:
    """A row of `panel_totals`, what a total is divided by to give an effect, and whether that is a ratio."""
    observed = sum(cohort.treated[:, cohort.n_before :].sum() for cohort in cohorts)
    total = sum(len(cohort.treated) * cohort.gap[cohort.n_before :].sum() for cohort in cohorts)
    is_lift = settings.panel_design.effect_scale == "lift"
    base = observed - total if is_lift else sum(len(cohort.treated) * cohort.length for cohort in cohorts)
    is_ratio = bool(is_lift and observed > 0)
    # The placebos are draws of the estimate's error, so the estimate over their spread follows Student's t.
    chances = (1 + settings.interval_level) / 2, 1 - settings.significance_level / 2, _POWER
    margin, critical, power = stdtrit(len(placebos), chances) * np.sqrt(np.mean(placebos**2))
    row = {
        "n_units": sum(len(cohort.treated) for cohort in cohorts),
        "observed_total": observed,
        "incremental_total": total,
        "incremental_total_lower": total - margin,
        "incremental_total_upper": total + margin,
    }
    if base > 0:
        row |= {
            "estimate": total / base,
            "detectable_effect": _as_effect((critical + power) / base, is_ratio),
        }
    return row, base, is_ratio


def _path(cohorts: list[Cohort], periods: list[str]) -> Iterator[dict[str, Any]]:
    """The mean of the units under treatment in each period, or where none is, of those still to be."""
    for time in range(max(len(cohort.series) for cohort in cohorts)):
        waiting = [cohort for cohort in cohorts if time < len(cohort.series)]
        treated = [cohort for cohort in waiting if time >= cohort.n_before]
        n_units = sum(len(cohort.treated) for cohort in treated or waiting)
        observed = sum(len(cohort.treated) * cohort.series[time] for cohort in treated or waiting) / n_units
        gap = sum(len(cohort.treated) * cohort.gap[time] for cohort in treated or waiting) / n_units
        yield {
            "period": periods[time],
            "period_number": time + 1,
            "n_units": n_units,
            "observed": observed,
            "counterfactual": observed - gap,
            "is_treated": bool(treated),
        }
