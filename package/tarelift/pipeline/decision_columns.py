"""The decisions table: one recommendation for each variant, by the posterior rule and the guardrails."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Bools, Floats, Ints
from tarelift.decisions.best_arm import chance_best
from tarelift.decisions.launches import best_winners
from tarelift.pipeline.effect_columns import best_guess
from tarelift.pipeline.guardrail_rows import Guarded, Guardrails
from tarelift.pipeline.metric_fit import MetricFit
from tarelift.pipeline.related import Related
from tarelift.pipeline.waiting_rows import waiting_rows
from tarelift.schema import TEXT
from tarelift.settings import Settings
from tarelift.tables.conversion import as_numbers, take_rows, to_table
from tarelift.tables.layouts import SCHEMAS

_LAUNCH, _REJECT, _WAIT = "launch", "do not launch", "keep running"
_SURE_WITHOUT_SIGNAL = 0.9
_STOPS = "; running it longer is not worth its traffic"


class _Facts(NamedTuple):
    """What a recommendation rests on, by variant.

    `is_clear` says that one metric decides. `improvement` is the effect turned so that positive is good, and
    `gain` is that less the cost of a launch, or NaN if no metric decides or the effect is not known.
    """

    is_clear: Bools
    is_shrunk: Bools
    improvement: Floats
    gain: Floats
    is_unproven: Bools
    guarded: Guarded
    is_safe: Bools
    is_chosen: Bools
    goes_on: Bools


def decisions_table(
    related: Related, guardrails: Guardrails, effects: pa.Table, fits: Mapping[int, MetricFit]
) -> pa.Table:
    """For the variants that these metrics decide. `effects` runs along the estimate table."""
    estimates, settings = related.estimates, related.estimates.settings
    rows, is_clear = _decided_rows(related, fits.keys())
    table, metric = take_rows(effects, rows), estimates.experiments.metric[rows]
    sign = estimates.sign[metric]
    cost = np.array([own.launch_cost for own in estimates.metric_settings])[metric]
    improvement = sign * best_guess(table, "mean")
    gain = np.where(is_clear, improvement - cost, np.nan)
    # An experiment's variants compete on the metric that decides them.
    contest = estimates.experiment[rows] * len(estimates.metrics) + metric

    guarded = Guarded(np.full(len(rows), np.nan), np.zeros(len(rows), dtype=np.int64))
    guarded.chance[is_clear], guarded.weakest[is_clear] = guardrails.at(rows[is_clear])
    is_safe = guarded.chance >= settings.guardrail_chance
    # An estimate that could not be shrunk overstates its gain, so it must also pass the usual test.
    is_shrunk = table["shrunk_mean"].is_valid().to_numpy()
    is_unproven = ~is_shrunk & ~table["is_win"].to_numpy()
    # Without a signal the shrunk gain is mostly the prior's, and half of pure noise would launch.
    silent = [number for number, fit in fits.items() if "no_signal" in fit.findings]
    is_unproven |= np.isin(metric, silent) & ~(as_numbers(table["prob_improves"]) >= _SURE_WITHOUT_SIGNAL)
    is_chosen = best_winners((gain > 0) & is_safe & ~is_unproven, gain, contest)
    value_of_waiting, goes_on = waiting_rows(related, fits, rows, gain, guarded.chance)

    facts = _Facts(is_clear, is_shrunk, improvement, gain, is_unproven, guarded, is_safe, is_chosen, goes_on)
    applies, recommendations, reasons = zip(*_cases(facts, settings, guardrails.names), strict=True)
    case, stops = np.argmax(applies, axis=0), ~np.isnan(value_of_waiting) & ~goes_on
    columns = {name: table[name] for name in ("experiment_id", "variant", "metric")} | {
        "prob_best": _prob_best(table, sign, contest, ~np.isnan(gain)),
        "prob_guardrails_hold": guarded.chance,
        "expected_gain": gain,
        "value_of_waiting": value_of_waiting,
        "recommendation": pa.array(recommendations, TEXT).take(case),
        "reason": pa.array([*reasons, *(x + _STOPS for x in reasons)], TEXT).take(
            case + len(reasons) * stops
        ),
    }
    return to_table(columns, SCHEMAS["decisions"])


def _cases(
    facts: _Facts, settings: Settings, guardrails: list[str]
) -> Iterator[tuple[Bools, str | None, str]]:
    """To which variants each applies, its recommendation and its reason. The first that applies counts."""
    gain, is_shrunk, (holds, weakest) = facts.gain, facts.is_shrunk, facts.guarded
    if settings.primary_metric is None:
        yield ~facts.is_clear, None, "it has several metrics, or only guardrails: set `primary_metric`"
    else:
        yield ~facts.is_clear, None, f"it was not measured on the primary metric, {settings.primary_metric}"
    yield np.isnan(gain), None, "its estimate has no standard error"

    pays = "more data is expected to earn more than its traffic would in another test"
    yield facts.goes_on & is_shrunk, _WAIT, pays
    yield facts.goes_on, _WAIT, "too few experiments are known to tell whether to stop it early"

    gains = "a gain is expected, and the guardrails likely hold" if guardrails else "a gain is expected"
    yield facts.is_chosen & is_shrunk, _LAUNCH, gains
    yield (
        facts.is_chosen,
        _LAUNCH,
        "it is a significant win, though too few experiments are known to shrink it",
    )

    yield (
        (gain <= 0) & (facts.improvement > 0),
        _REJECT,
        "the expected gain is less than the cost of a launch",
    )
    yield gain <= 0, _REJECT, "no gain is expected"
    yield facts.is_unproven & is_shrunk, _REJECT, "the metric shows no signal, and this gain is far from sure"
    yield (
        facts.is_unproven,
        _REJECT,
        "it is no significant win, and too few experiments are known to shrink it",
    )
    for place, name in enumerate(guardrails):
        yield np.isnan(holds) & (weakest == place), _REJECT, f"it was not measured on the guardrail {name}"
        yield ~facts.is_safe & (weakest == place), _REJECT, f"the guardrail {name} may not hold"
    yield np.ones(len(gain), dtype=bool), _REJECT, "another variant is expected to gain more"


def _prob_best(effects: pa.Table, sign: Floats, contest: Ints, is_known: Bools) -> Floats:
    arms = np.array(
        [
            sign * best_guess(effects, "mean"),
            best_guess(effects, "sd"),
            sign * as_numbers(effects["adjusted_mean"]),
            as_numbers(pc.coalesce(effects["raw_std_error"], effects["adjusted_sd"])),
            as_numbers(effects["prob_improves"]),
        ]
    )
    best = np.full(len(effects), np.nan)
    best[is_known] = chance_best(contest[is_known], *arms[:, is_known])
    return best


def _decided_rows(related: Related, metrics: Collection[int]) -> tuple[Ints, Bools]:
    """Rows of the estimate table, and for each whether its metric is clearly the one to decide by."""
    estimates = related.estimates
    table = estimates.experiments.table
    is_decided = np.isin(estimates.experiments.metric, list(metrics))
    is_clear = np.ones(len(table), dtype=bool)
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
