"""A metric's backtests, from whatever its rows offer to check."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tarelift.decisions.backtests.holdouts import check_holdouts
from tarelift.decisions.backtests.last_looks import check_looks
from tarelift.decisions.backtests.later import check_later
from tarelift.decisions.backtests.second_runs import check_reruns
from tarelift.decisions.backtests.verdicts import Backtest
from tarelift.effects.pooling import Pooled
from tarelift.findings import BACKTEST_CODES, status_of
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.posteriors import Posteriors
from tarelift.pipeline.records import read_record
from tarelift.tables.layouts import SCHEMAS

# These take a test's size, and its being recorded, not to depend on its result.
_NEED_EVERY_TEST = ("looks", "later_experiments")


def backtest_rows(adjustment: Adjustment, posteriors: Posteriors, pooled: Pooled) -> dict[str, Any]:
    """Empty if there is nothing to check."""
    level, rows = adjustment.estimates.settings.interval_level, []
    drawer = pooled.corpus.drawer
    is_selected = max(pooled.corpus.stopping_chance, drawer.chance if drawer else 0) > 0.5
    for name, holdout, found in _checks(adjustment, posteriors, pooled):
        verdict, status = None, "not judged: results chose which tests stopped or were recorded"
        if not found.n:
            status = "not judged: no launch names this holdout in `holdout_id`"
        elif not (is_selected and name in _NEED_EVERY_TEST):
            verdict = found.verdict(pooled.record.sign, level)
            status = "ok" if verdict == "holds" and found.is_inside else status_of(BACKTEST_CODES[verdict])
        totals = found.claimed, found.predicted, *found.ends[1:3], found.realised
        coverages = found.raw_coverage, found.coverage
        rows.append((name, holdout, found.n, found.n_totalled, *totals, *coverages, verdict, status))
    return dict(zip(SCHEMAS["backtests"].names[1:], zip(*rows, strict=True), strict=bool(rows)))


def _checks(
    adjustment: Adjustment, posteriors: Posteriors, pooled: Pooled
) -> Iterator[tuple[str, str | None, Backtest]]:
    estimates, ideas, record = adjustment.estimates, posteriors.finished, pooled.record
    settings = estimates.metric_settings[posteriors.metric]
    how = settings.distribution_method, settings.interval_level
    if len(ideas.repeats):
        yield "reruns", None, _reruns(adjustment, posteriors, pooled, *how)
    if found := check_looks(record, *how):
        yield "looks", None, found
    day = estimates.experiments.numbers("date")[ideas.first]
    if found := check_later(record, day, *how):
        yield "later_experiments", None, found
    for name, found in _holdouts(adjustment, posteriors, pooled):
        yield "holdout", name, found


def _reruns(
    adjustment: Adjustment, posteriors: Posteriors, pooled: Pooled, method: str, level: float
) -> Backtest:
    """Only an idea's first repeat counts, since its result decides whether there is another."""
    ideas, group = posteriors.finished, adjustment.estimates.experiments.group
    order = np.argsort(adjustment.estimates.turn[ideas.repeats], kind="stable")
    chosen = np.sort(order[np.unique(ideas.repeated[order], return_index=True)[1]])
    rows, idea = ideas.repeats[chosen], ideas.repeated[chosen]
    repeats, first = read_record(adjustment, posteriors.metric, rows), ideas.first[idea]
    is_alike = group[rows] == group[first]
    return check_reruns(pooled.record, repeats, idea, adjustment.is_win[first], is_alike, method, level)


def _holdouts(
    adjustment: Adjustment, posteriors: Posteriors, pooled: Pooled
) -> Iterable[tuple[str, Backtest]]:
    """Of a holdout's arms, the most precise counts."""
    estimates, ideas = adjustment.estimates, posteriors.finished
    span = estimates.rows_of(posteriors.metric)
    table, rows = estimates.experiments.table, span.start + np.flatnonzero(estimates.is_holdout[span])
    if not len(rows):
        return []
    rows = rows[np.argsort(adjustment.columns["test_sd"][rows], kind="stable")]
    rows = np.sort(rows[np.unique(estimates.experiment[rows], return_index=True)[1]])
    names = table["experiment_id"].take(rows).combine_chunks()
    # Any run of an idea may name the holdout.
    holdout = np.full(len(ideas), -1)
    named = pc.index_in(table["holdout_id"].take(ideas.rows), names).fill_null(-1).to_numpy()
    np.maximum.at(holdout, ideas.idea, named)
    holdout, launches = holdout[posteriors.is_launched], posteriors.counted[posteriors.is_launched]
    given = np.nan_to_num(
        [estimates.experiments.numbers(name)[launches] for name in ("estimate", "std_error")]
    )
    reach = np.minimum(estimates.reach[launches] / np.maximum(estimates.reach[rows][holdout], 1e-300), 1)
    record, level = read_record(adjustment, posteriors.metric, rows), estimates.settings.interval_level
    found = check_holdouts(pooled, posteriors.is_launched, record, holdout, given, reach, level)
    return zip(names.to_pylist(), found, strict=True)
