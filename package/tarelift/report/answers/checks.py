"""Which corrections were made, and whether the corrected numbers came true."""

from tarelift.findings import FINDINGS
from tarelift.report.answers.answer import Answer, Line, address, on
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import Overview
from tarelift.report.wording import amount, count, listed, named, number, ranged, sentence, share

_MOST_BACKTESTS = 5
# The findings that are corrections, each with what it corrects for.
HABITS = {
    "early_stopping": "early stopping",
    "missing_losers": "missing losers",
    "groups_differ": "unlike teams or dates",
    "effects_follow_std_error": "the size of tests",
    "errors_grow_with_lift": "errors that grow with the lift",
    "noisy_std_errors": "noisy standard errors",
    "wild_errors": "wild errors",
    "related_metrics": "what other metrics show",
}
CHECKS = {
    "reruns": "re-runs",
    "looks": "half-way looks",
    "later_experiments": "later experiments",
    "holdout": "holdout",
}
OUTCOMES = {
    "holds": "held",
    "near": "was borderline",
    "overstated": "promised too much",
    "understated": "promised too little",
    "too_sure": "was too sure",
}

_STAGES = "select count(adjusted_mean) as n_adjusted, count(shrunk_mean) as n_shrunk from judged_effects"
_FOUND = """
select code, count(*) as n, any_value(size) filter (metric_rank = 1) as size,
    bool_or(metric_rank = 1) as is_lead
from findings join judged_metrics using (metric) where code in $codes group by all order by code
"""
_BACKTESTS = """
from judged_backtests where verdict is not null
order by metric_rank > 1, verdict in ('holds', 'near'), metric_rank, check_name, holdout_id
"""


def corrections(outputs: Outputs, overview: Overview) -> Answer:
    (stages,), n = outputs.rows(_STAGES), overview.scope.n_estimates
    made, lines = [], []

    def some(n_done: int) -> str:
        return (
            f"{n_done:,} of {n:,} estimates" if n_done < n else "every estimate" if n > 1 else "the estimate"
        )

    if stages.n_adjusted:
        made.append("bias")
        lines.append(Line(f"Bias was removed from {some(stages.n_adjusted)}, and intervals allow for it."))
    if not stages.n_shrunk:
        lines.append(Line("Nothing was shrunk: it takes five experiments on a metric to take the luck out."))
    elif overview.kind == "studies":
        lines.append(
            Line("The tables also shrink each study towards the others. That suits only like studies.")
        )
    else:
        made.append("luck")
        lines.append(Line(f"Luck was taken out of {some(stages.n_shrunk)}, by the effects that are usual."))
        for row in outputs.rows(_FOUND, codes=list(HABITS)):
            made += [HABITS[row.code]] * row.is_lead
            lines.append(_correction(row, overview))
    headline = (
        f"Estimates were corrected for {listed(made, 9)}." if made else "Nothing: estimates are as given."
    )
    return Answer("What was corrected?", headline, lines, Line("See the findings", address("findings")))


def _correction(found: Row, overview: Overview) -> Line:
    where = on(overview.lead, overview) if found.is_lead else f" on {count(found.n, 'other metric')}"
    moved = f", which moved the total by {amount(found.size, overview.lead)}" if found.size else ""
    text = f"{where.strip()}, " * bool(where) + FINDINGS[found.code].message + moved
    return Line(sentence(text), address("findings", code=found.code))


def backtests(outputs: Outputs, overview: Overview) -> Answer:
    question, rows = "Did the numbers come true?", outputs.rows(_BACKTESTS)
    if not rows:
        advice = Line(
            "Give dates, earlier looks, re-runs or holdouts, and predictions are checked against them."
        )
        return Answer(question, "Unknown: nothing could be backtested.", [advice], Line(""))
    failed = [row for row in rows if row.verdict not in ("holds", "near")]
    n_held, tally = sum(row.verdict == "holds" for row in rows), count(len(rows), "backtest")
    if len(rows) == 1:
        headline = f"The one backtest {'failed' if failed else OUTCOMES[rows[0].verdict]}."
    elif failed:
        headline = f"{len(failed):,} of {tally} failed."
    elif n_near := len(rows) - n_held:
        headline = f"{n_held:,} of {tally} held, and {count(n_near, 'was', 'were')} borderline."
    else:
        headline = f"All {tally} held."
    shown = [row for row in rows if row.metric == overview.lead.metric or row in failed[:_MOST_BACKTESTS]]
    lines = [
        Line(backtest(row, on(row, overview)), address("backtests", metric=row.metric))
        for row in shown[:_MOST_BACKTESTS]
    ]
    is_alarm = any(row.metric == overview.lead.metric for row in failed)
    return Answer(
        question, headline, lines, Line("See the backtests", address("backtests")), is_alarm=is_alarm
    )


def backtest(row: Row, where: str = "") -> str:
    check = f"the holdout {named(row.holdout_id)}" if row.holdout_id else CHECKS[row.check_name]
    text = f"Against {check}{where}, the forecast {OUTCOMES[row.verdict]}"
    if row.verdict == "too_sure" or row.predicted_total is None:
        return f"{text}: its intervals covered {share(row.coverage)} of {count(row.n, 'result')}."
    realised, claimed = (number(total, row.is_lift) for total in (row.realised_total, row.claimed_total))
    predicted = ranged(row, "predicted_total", "predicted")
    return f"{text}: {predicted} predicted, {realised} realised, {claimed} claimed."
