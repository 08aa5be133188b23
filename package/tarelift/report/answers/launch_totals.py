"""What launches claimed, and what they likely delivered."""

from math import isclose

from tarelift.report.answers.answer import Answer, Line, address, bars, metric_name, on
from tarelift.report.outputs import Outputs, Row
from tarelift.report.overview import Overview
from tarelift.report.wording import amount, count, named, ranged, share

_MOST_METRICS = 4


def delivered(outputs: Outputs, overview: Overview) -> Answer:
    lead, shown, n_unknown = (
        overview.lead,
        overview.metrics[:_MOST_METRICS],
        overview.scope.n_unknown_launches,
    )
    lines = [Line(_about(metric, overview), _launches(metric)) for metric in shown if metric.n_launches]
    if lead.n_launches and lead.is_recorded:
        lines[1:1] = _company(lead)
    if lines and (n_more := len(overview.metrics) - len(shown)):
        lines.append(
            Line(f"{count(n_more, 'more metric has', 'more metrics have')} totals.", address("metrics"))
        )
    if n_unknown:
        flags = count(n_unknown, "experiment has a launch flag", "experiments have launch flags")
        text = f"{flags} that can't be read, so launches may be missing from every total."
        lines.insert(0, Line(text, address("input")))
    if lead.n_launches and not lead.is_recorded:
        basis = " on the primary metric" * lead.is_primary
        text = f"No launch is recorded, so each experiment's best win{basis} stands in for one."
        lines.append(Line(text + " Add an is_launched column for real totals." * (not n_unknown)))
    if lead.n_launches and not (lead.is_lift or lead.unit):
        lines.append(Line("Totals add up effects in the input's units. Name them with metrics.NAME.unit."))
    pictured = []
    if lead.n_launches and lead.shrunk_total is not None:
        colour = "harm" if lead.sign * lead.shrunk_total < 0 else "shrunk"
        delivery = {colour: ("Likely delivered", lead.shrunk_total)}
        pictured = bars(lead, raw=("Claimed", lead.claimed_total), **delivery)
    more = Line(f"See the {_whose(lead)}", _launches(lead))
    return Answer(
        "What did launches deliver?" if lead.is_recorded else "What would the wins deliver?",
        _headline(lead, overview),
        lines,
        more if lead.n_launches else Line("See the experiments", address("experiments")),
        pictured,
        is_harmed(lead) or bool(n_unknown and not lead.n_launches),
    )


def is_harmed(metric: Row) -> bool:
    """Whether the whole interval of the launches' total is on the bad side of zero."""
    ends = (metric.shrunk_total_lower, metric.shrunk_total_upper)
    return bool(metric.n_launches) and None not in ends and all(metric.sign * end < 0 for end in ends)


def totals(metric: Row) -> str:
    """One metric's totals, as a sentence."""
    launches = count(metric.n_launches, *(["launch", "launches"] if metric.is_recorded else ["win"]))
    claim = f"{launches} claimed {amount(metric.claimed_total, metric)}"
    if metric.shrunk_total is None:
        return f"{claim}, before any correction."
    total = ranged(Row(**vars(metric) | {"unit": None}), "shrunk_total")
    return f"{claim} and {'likely delivered' if metric.is_recorded else 'would likely deliver'} {total}."


def _headline(metric: Row, overview: Overview) -> str:
    whose, where = _whose(metric), on(metric, overview)
    if not metric.n_launches:
        if overview.scope.n_unknown_launches:
            return "Unknown: some launch flags can't be read, and no other marks a launch."
        return "Nothing launched." if metric.is_recorded else f"No experiment is a significant win{where}."
    if metric.shrunk_total is None:
        return f"There are too few experiments to say how much of what {whose} claimed{where} is real."
    if is_harmed(metric):
        verb = "harmed" if metric.is_recorded else "would harm"
        return f"The {whose} {verb} {metric_name(metric)}, moving it by {ranged(metric, 'shrunk_total')}."
    if not metric.has_signal:
        return f"Noise alone could explain what {whose} claimed{where}."
    claimed, real = metric.sign * metric.claimed_total, metric.sign * metric.shrunk_total
    if real <= 0:
        return f"The {whose} likely gained nothing{where}, and may have done harm."
    if claimed <= 0 or real > 1.05 * claimed:
        return f"The {whose} likely did better than they claimed{where}."
    portion = real / claimed
    part = "Almost none" if portion <= 0.005 else "All" if portion >= 0.995 else f"About {share(portion)}"
    return f"{part} of the gain that {whose} claimed{where} is likely real."


def _company(metric: Row) -> list[Line]:
    """Where reach or compounding makes the company's total differ from the plain sum, or it has a value."""
    parts = []
    if metric.company_total is not None and not isclose(metric.company_total, metric.shrunk_total):
        parts.append(f"comes to {ranged(metric, 'company_total')}")
    if metric.value_total is not None:
        money = Row(**vars(metric) | {"is_lift": False, "unit": "in money"})
        parts.append(f"is worth {ranged(money, 'value_total')}")
    line = Line(f"Company-wide, that {' and '.join(parts)}.", address("teams", metric=metric.metric))
    return [line] if parts else []


def _about(metric: Row, overview: Overview) -> str:
    if len(overview.metrics) == 1:
        return totals(metric)
    return f"On {named(metric.metric)}{', where lower is better' * (metric.sign < 0)}, {totals(metric)}"


def _whose(metric: Row) -> str:
    return "launches" if metric.is_recorded else "wins"


def _launches(metric: Row) -> str:
    return address(
        "experiments", metric=metric.metric, stage="launched" if metric.is_recorded else "best win"
    )
