"""Which launch rule to follow. It is the one that `decisions` applies, and that marks the table's rows."""

from tarelift.report.answers.answer import Answer, Line, address, bars, on
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import Overview
from tarelift.report.wording import amount, count, share

_QUESTION = "Which launch rule pays best?"
_ADVISED = """
select count(*) filter (advice = 'launch') as n_launch, count(advice) as n,
    count(*) filter (advice = 'keep running') as n_waiting
from judged_effects where metric = $metric
"""


def best_rule(outputs: Outputs, overview: Overview) -> Answer | None:
    lead = overview.lead
    if lead.usual_gain is None:
        return None
    headline, more = (
        rule(lead, on(lead, overview)),
        Line("See the rules", address("plans", metric=lead.metric)),
    )
    if not pays(lead):
        return Answer(_QUESTION, headline, [], more)
    (advised,) = outputs.rows(_ADVISED, metric=lead.metric)
    guarded = ", with the guardrails," * overview.scope.has_guardrails
    lines = [
        Line(gains(lead)),
        Line(
            f"It launches {share(lead.rule_rate)} of variants, and {share(lead.rule_false_rate)} of those "
            f"don't help. The usual test launches {share(lead.usual_rate)}, and "
            f"{share(lead.usual_false_rate)} of those don't help."
        ),
    ]
    if advised.n:
        text = f"Here the rule{guarded} would launch {advised.n_launch:,} of {count(advised.n, 'variant')}."
        lines.append(Line(text, address("experiments", metric=lead.metric, advice="launch")))
    if advised.n_waiting:
        waiting = address("experiments", metric=lead.metric, advice="keep running")
        lines.append(Line(f"{advised.n_waiting:,} should keep running.", waiting))
    if lead.break_even_cost is not None and lead.break_even_cost > lead.launch_cost:
        cost = amount(lead.break_even_cost, lead, "-")
        lines.append(Line(f"If a launch costs over {cost}, the usual test earns more: set launch_cost."))
    pictured = bars(lead, raw=("Usual test", lead.usual_gain), shrunk=("This rule", lead.rule_gain))
    return Answer(_QUESTION, headline, lines, more, pictured)


def pays(metric: Row) -> bool:
    return metric.has_signal and metric.rule_gain > 0


def rule(metric: Row, where: str = "") -> str:
    if not metric.has_signal:
        return f"There is too little signal{where} to say."
    if not pays(metric):
        return f"No rule is expected to pay{where}."
    return f"Launch whenever the shrunk estimate{where} shows a net gain."


def gains(metric: Row) -> str:
    best, usual = (amount(gain, metric) for gain in (metric.rule_gain, metric.usual_gain))
    return f"That gains {best} for each test run. The usual test, two-sided at 5%, gains {usual}."
