"""Where a programme did harm."""

from tarelift.report.answers.answer import Answer, Line, address, metric_name, on
from tarelift.report.answers.launch_totals import is_harmed
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import Overview
from tarelift.report.wording import amount, arm, count, listed, named, ranged

_MOST_METRICS = 4

_COUNTS = """
select
    count(distinct (experiment_id, variant)) filter (stage = 'launched') as n_launched,
    count(distinct (experiment_id, variant)) filter (stage is distinct from 'launched') as n_others
from judged_effects where result = 'harms' and not is_holdout
"""
_WORST = """
select *, count(*) over same as n, count(*) filter (-sign * best > guardrail) over same as n_past_guardrail
from judged_effects
where result = 'harms' and not is_holdout and (stage = 'launched' or not $only_launches)
window same as (partition by metric)
qualify row_number() over (same order by sign * best, experiment_id, variant) = 1
order by metric_rank
"""


def harm(outputs: Outputs, overview: Overview) -> Answer:
    (found,) = outputs.rows(_COUNTS)
    harmed = [metric for metric in overview.metrics if is_harmed(metric)]
    has_launches = overview.lead.is_recorded and bool(overview.lead.n_launches)
    nouns, choice = (("launch", "launches"), {"stage": "launched"}) if has_launches else (("variant",), {})
    n = found.n_launched if has_launches else found.n_others
    headline = f"{count(n, *nouns)} clearly did harm." if n else f"No {nouns[0]} clearly did harm."
    if harmed:
        whose = "launches harmed" if has_launches else "wins would harm"
        headline = f"Together, the {whose} {listed([metric_name(metric) for metric in harmed])}."
    moved = "moved" if has_launches else "would move"
    lines = [
        Line(
            f"They {moved} {metric_name(metric)} by {ranged(metric, 'shrunk_total')}.",
            address("teams", metric=metric.metric),
        )
        for metric in harmed[:_MOST_METRICS]
    ]
    worst = outputs.rows(_WORST, only_launches=has_launches)
    lines += [Line(_worst(row, nouns, overview), _harms(row, **choice)) for row in worst[:_MOST_METRICS]]
    if len(worst) > _MOST_METRICS:
        lines.append(
            Line(f"{count(len(worst) - _MOST_METRICS, 'more metric shows', 'more metrics show')} harm.")
        )
    if has_launches and found.n_others:
        others = count(
            found.n_others,
            "other variant clearly did harm, and is",
            "other variants clearly did harm, and are",
        )
        lines.append(Line(f"{others} not recorded as launched.", address("experiments", result="harms")))
    if not has_launches and any(row.sign > 0 for row in worst):
        lines.append(
            Line("Here a fall counts as harm. Where lower is better, set higher_is_better to false.")
        )
    more = Line("See the harm", address("experiments", result="harms", **choice))
    if not n:
        more = Line("See the experiments", address("experiments"))
    return Answer("Did anything do harm?", headline, lines, more, is_alarm=bool(harmed or found.n_launched))


def _harms(row: Row, **choice: str) -> str:
    """The address of the metric's harms, the worst first."""
    order = "-" * (row.sign < 0) + ("raw_estimate" if row.shrunk_mean is None else "shrunk_mean")
    return address("experiments", metric=row.metric, result="harms", **choice, sort=order)


def _worst(row: Row, nouns: tuple[str, ...], overview: Overview) -> str:
    name, effect = named(arm(row.experiment_id, row.variant)), ranged(row, "best")
    text = f"{name} did harm{on(row, overview)}: {effect}."
    if row.n > 1:
        text = f"{count(row.n, *nouns)} did harm{on(row, overview)}. The worst is {name}, at {effect}."
    if row.n_past_guardrail:
        some, limit = (
            f"Of those, {row.n_past_guardrail:,}" if row.n > 1 else "It",
            amount(row.guardrail, row, "-"),
        )
        text += f" {some} likely went past the guardrail of {limit}."
    return text
