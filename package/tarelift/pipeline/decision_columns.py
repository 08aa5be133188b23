"""The decisions table: one recommendation for each variant, by the posterior rule and the guardrails."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Bools, Ints
from tarelift.decisions.best_arm import chance_best
from tarelift.decisions.launches import best_winners
from tarelift.pipeline.guardrail_rows import Guardrails
from tarelift.pipeline.metric_fit import MetricFit
from tarelift.pipeline.related import Related
from tarelift.pipeline.waiting_rows import waiting_rows
from tarelift.schema import TEXT
from tarelift.tables.conversion import as_numbers, take_rows, to_table
from tarelift.tables.layouts import SCHEMAS

_LAUNCH, _REJECT, _WAIT = "launch", "do not launch", "keep running"
_STOPS = "; running it longer is not worth its traffic"


def decisions_table(
    related: Related, guardrails: Guardrails, effects: pa.Table, fits: Mapping[int, MetricFit]
) -> pa.Table:
    """For the variants that these metrics decide. `effects` runs along the estimate table."""
    estimates, settings = related.estimates, related.estimates.settings
    rows, is_clear = _decided_rows(related, fits.keys())
    table, metric = take_rows(effects, rows), estimates.experiments.metric[rows]
    sign, cost = estimates.sign[metric], np.array([x.launch_cost for x in estimates.metric_settings])[metric]
    mean, sd = (as_numbers(pc.coalesce(table[f"shrunk_{x}"], table[f"adjusted_{x}"])) for x in ("mean", "sd"))
    is_known, is_shrunk = is_clear & ~np.isnan(mean), table["shrunk_mean"].is_valid().to_numpy()
    gain, contest = (
        np.where(is_known, sign * mean - cost, np.nan),
        estimates.experiment[rows] * len(estimates.metrics) + metric,
    )

    holds, weakest, best = (
        np.full(len(rows), np.nan),
        np.zeros(len(rows), dtype=np.int64),
        np.full(len(rows), np.nan),
    )
    holds[is_clear], weakest[is_clear] = guardrails.at(rows[is_clear])
    noise = as_numbers(pc.coalesce(table["raw_std_error"], table["adjusted_sd"]))
    arms = (
        sign * mean,
        sd,
        sign * as_numbers(table["adjusted_mean"]),
        noise,
        as_numbers(table["prob_improves"]),
    )
    best[is_known] = chance_best(contest[is_known], *np.array(arms)[:, is_known])

    # An estimate that could not be shrunk overstates its gain, so it must also pass the usual test.
    is_unproven = ~is_shrunk & ~table["is_win"].to_numpy()
    is_safe = holds >= settings.guardrail_chance
    is_chosen = best_winners((gain > 0) & is_safe & ~is_unproven, gain, contest)
    value_of_waiting, goes_on = waiting_rows(related, fits, rows, gain, holds)
    unclear = (
        "it has several metrics, or only guardrails: set `primary_metric`"
        if settings.primary_metric is None
        else f"it was not measured on the primary metric, {settings.primary_metric}"
    )
    # The first that applies.
    cases = [
        (~is_clear, None, unclear),
        (~is_known, None, "its estimate has no standard error"),
        (
            goes_on & is_shrunk,
            _WAIT,
            "more data is expected to earn more than its traffic would in another test",
        ),
        (goes_on, _WAIT, "too few experiments are known to tell whether to stop it early"),
        (
            is_chosen & ~is_shrunk,
            _LAUNCH,
            "it is a significant win, though too few experiments are known to shrink it",
        ),
        (
            is_chosen,
            _LAUNCH,
            "a gain is expected" + ", and the guardrails likely hold" * bool(guardrails.names),
        ),
        ((gain <= 0) & (sign * mean > 0), _REJECT, "the expected gain is less than the cost of a launch"),
        (gain <= 0, _REJECT, "no gain is expected"),
        (is_unproven, _REJECT, "it is no significant win, and too few experiments are known to shrink it"),
    ]
    for place, name in enumerate(guardrails.names):
        cases.append(
            (np.isnan(holds) & (weakest == place), _REJECT, f"it was not measured on the guardrail {name}")
        )
        cases.append((~is_safe & (weakest == place), _REJECT, f"the guardrail {name} may not hold"))
    cases.append((np.ones(len(rows), dtype=bool), _REJECT, "another variant is expected to gain more"))
    applies, recommendations, reasons = zip(*cases, strict=True)
    case, stops = np.argmax(applies, axis=0), ~np.isnan(value_of_waiting) & ~goes_on
    columns = {name: table[name] for name in ("experiment_id", "variant", "metric")} | {
        "prob_best": best,
        "prob_guardrails_hold": holds,
        "expected_gain": gain,
        "value_of_waiting": value_of_waiting,
        "recommendation": pa.array(recommendations, TEXT).take(case),
        "reason": pa.array([*reasons, *(x + _STOPS for x in reasons)], TEXT).take(case + len(cases) * stops),
    }
    return to_table(columns, SCHEMAS["decisions"])


def _decided_rows(related: Related, metrics: Collection[int]) -> tuple[Ints, Bools]:
    """Rows of the estimate table, and for each whether its metric is clearly the one to decide by."""
    estimates = related.estimates
    table = estimates.experiments.table
    is_decided, is_clear = (
        np.isin(estimates.experiments.metric, list(metrics)),
        np.ones(len(table), dtype=bool),
    )
    for metric in metrics:
        if (decided := related.links(metric).decided) is not None:
            span = estimates.rows_of(metric)
            is_decided[span] = False
            if len(decided):
                place = pc.index_in(_keys(table[span]), _keys(decided))
                is_decided[span] = place.is_valid().to_numpy()
                is_clear[span] = decided["is_clear"].take(place).fill_null(False).to_numpy()
    rows = np.flatnonzero(is_decided & ~estimates.is_holdout)
    return rows, is_clear[rows]


def _keys(table: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(table["experiment_id"], table["variant"], "\0")
