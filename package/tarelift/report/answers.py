"""The results in plain words, for the page, the terminal and notebooks."""

import textwrap
from dataclasses import dataclass

from tarelift.report.outputs import Row
from tarelift.report.overview import Overview
from tarelift.report.wording import count, interval, level_name, named, number, share, shorten

_MOST_DETAILS = 3


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    details: list[str]


def answers(overview: Overview) -> list[Answer]:
    found = [_launches(overview), _bias(overview), _rules(overview)]
    return [*found, _input(overview)] if overview.inputs else found


def scope(overview: Overview) -> str:
    own = overview.scope
    parts = [count(own.n_experiments, "experiment"), count(len(overview.metrics), "metric")]
    parts.append(count(own.n_placebos, "placebo estimate") if own.n_placebos else "no placebos")
    dates = f", from {own.first_date} to {own.last_date}" if own.first_date != own.last_date else ""
    return f"{parts[0]}, {parts[1]} and {parts[2]}{dates}. Ranges are {level_name(overview.level)} intervals."


def as_text(overview: Overview, width: int = 100) -> str:
    def wrap(text: str, first: str = "") -> str:
        # A name must not be able to move the terminal's cursor.
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
        return textwrap.fill(
            printable, width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
        )

    lines = [wrap(scope(overview))]
    for answer in answers(overview):
        lines += ["", answer.question, wrap(answer.headline, "  ")]
        lines += [wrap(detail, "  - ") for detail in answer.details]
    return "\n".join(lines)


def delivered(metric: Row) -> str:
    """What one metric's launches claimed and delivered."""
    if not metric.n_launches:
        return (
            "No experiment won, so nothing would launch." if metric.is_hypothetical else "Nothing launched."
        )
    launches = (
        count(metric.n_launches, "win")
        if metric.is_hypothetical
        else count(metric.n_launches, "launch", "launches")
    )
    claim = f"{launches} claimed {number(metric.claimed_total, metric.is_lift)}"
    if metric.shrunk_total is None:
        return f"{claim}. There are too few experiments to say how much of that is real."
    verb = "would likely deliver" if metric.is_hypothetical else "likely delivered"
    bounds = interval(metric.shrunk_total_lower, metric.shrunk_total_upper, metric.is_lift)
    return f"{claim} and {verb} {number(metric.shrunk_total, metric.is_lift)} ({bounds})."


def kept_share(metric: Row) -> float | None:
    """The share of a claimed gain that is real. None where no gain was claimed."""
    claims_gain = metric.claimed_total and (metric.claimed_total > 0) == metric.higher_is_better
    return (
        metric.shrunk_total / metric.claimed_total
        if claims_gain and metric.shrunk_total is not None
        else None
    )


def _launches(overview: Overview) -> Answer:
    lead, shown = overview.metrics[0], overview.metrics[:_MOST_DETAILS]
    kept, whose = kept_share(lead), "wins" if lead.is_hypothetical else "launches"
    details = [_about(metric, overview, delivered(metric)) for metric in shown]
    if kept is not None:
        amount = "None" if kept <= 0.005 else "All" if kept >= 0.995 else f"About {share(kept)}"
        headline = f"{amount} of the gain that {whose} claimed{_on(lead, overview)} is likely real."
    elif overview.scope.n_estimates == 1:
        return Answer("What did the experiment do?", *_only_estimate(overview.first_estimate, lead))
    else:
        headline = details.pop(0)
    if any(metric.is_hypothetical and metric.n_launches for metric in shown):
        details.append(
            "No launches are recorded, so each experiment's best significant win stands in for one. "
            "Add an is_launched column, or set primary_metric, for real totals."
        )
    return Answer("What did launches deliver?", headline, details + _more_metrics(overview))


def _only_estimate(row: Row, metric: Row) -> tuple[str, list[str]]:
    is_lift = metric.is_lift
    effect = (
        f"{number(row.adjusted_mean, is_lift)} ({interval(row.adjusted_lower, row.adjusted_upper, is_lift)})"
    )
    chance = f"The chance that it improves the metric is {share(row.prob_improves)}."
    if row.adjusted_mean == row.raw_estimate:
        return f"Its estimate is {effect}.", [chance]
    bounds = interval(row.raw_lower, row.raw_upper, is_lift)
    claim = f"It claimed {number(row.raw_estimate, is_lift)}{f' ({bounds})' if bounds else ''}."
    return f"With bias removed, its effect is {effect}.", [claim, chance]


def bias_finding(group: Row) -> str:
    """What one group's placebos show, to follow the group's name."""
    placebos = count(group.n_placebos, "placebo")
    average = (
        f"{number(group.bias_mean, group.is_lift)} on average "
        f"({interval(group.bias_mean_lower, group.bias_mean_upper, group.is_lift)})"
    )
    if group.verdict == "overconfident":
        return (
            f"is overconfident: its {level_name(group.level)} intervals hold the truth for only "
            f"{share(group.raw_coverage)} of {placebos}."
        )
    if group.verdict == "clean":
        return f"shows no clear bias in {placebos}: they are off by {average}."
    if group.verdict == "unchecked":
        return f"was not checked: {group.status}."
    verb = "flatter" if group.flatters else "understate"
    return f"{f'{verb}s' if group.verdict == 'biased' else f'may {verb}'} results, by {average}, judging by {placebos}."


def method_name(group: Row) -> str:
    return "The method" if group.placebo_group == "all" else named(group.placebo_group)


def _bias(overview: Overview) -> Answer:
    question, verdicts, findings = "Which methods are biased?", overview.verdicts, overview.findings
    n = {verdict: row.n_groups for verdict, row in verdicts.items()}
    n_checked = sum(n.values()) - n.get("unchecked", 0)
    if not n_checked:
        advice = (
            "Add A/A tests, or runs of the same method where nothing changed, to measure bias and remove it."
        )
        return Answer(question, "Unknown: there are no placebos, so bias was not measured.", [advice])
    n_clear = n.get("biased", 0) + n.get("overconfident", 0)
    clear = [group for group in findings if group.verdict != "suspect"]
    if not n_clear:
        headline = "The placebos show no clear bias."
    elif n_clear == len(clear) and len({(own.placebo_group, own.verdict) for own in clear}) == 1:
        headline = f"{method_name(clear[0])} is {clear[0].verdict}. The results here correct for it."
    else:
        headline = f"{n_clear:,} of {n_checked:,} placebo groups show bias. The results here correct for it."
    shown = findings[:_MOST_DETAILS]
    details = [f"{method_name(group)}{_on(group, overview)} {bias_finding(group)}" for group in shown]
    if n_more := n_clear + n.get("suspect", 0) - len(shown):
        details.append(f"{n_more:,} more with some sign of bias: see each metric's placebo groups.")
    if n_clear and n_checked >= 50:
        details.append("Among this many groups, chance alone would flag a few in every hundred.")
    if n_clean := n.get("clean"):
        details.append(f"{count(n_clean, 'placebo group shows', 'placebo groups show')} no sign of bias.")
    if unchecked := verdicts.get("unchecked"):
        details.append(
            f"{count(unchecked.n_served, 'estimate has', 'estimates have')} no placebos to check against."
        )
    return Answer(question, headline, details)


def best_rule(metric: Row) -> str:
    if metric.best_gain <= 0:
        return "No rule is expected to pay."
    if metric.best_rule == "posterior":
        return "Launch whenever the shrunk estimate shows a net gain."
    return f"Launch at a one-sided p below {metric.best_alpha:g}."


def rule_gain(metric: Row) -> str:
    best, usual = (number(gain, metric.is_lift) for gain in (metric.best_gain, metric.usual_gain))
    return f"The best rule gains {best} per experiment run, against {usual} for the usual test (two-sided p < 0.05)."


def rule_price(metric: Row) -> str:
    return (
        f"It launches {share(metric.best_launch_rate)} of experiments, against {share(metric.usual_launch_rate)}, "
        f"and {share(metric.best_false_rate)} of its launches don't help, against {share(metric.usual_false_rate)}."
    )


def _rules(overview: Overview) -> Answer:
    question = "Which launch rule pays best?"
    lead = next((metric for metric in overview.metrics if metric.best_gain is not None), None)
    if lead is None:
        return Answer(question, "There are too few experiments to compare rules.", [])
    headline, details = _about(lead, overview, best_rule(lead)), []
    if "no signal" in lead.status:
        headline = _about(lead, overview, "The estimates look like pure noise, so no rule clearly pays.")
    elif lead.best_gain > 0:
        details = [rule_gain(lead), rule_price(lead)]
        details.append("Gains count one metric, less any launch_cost. A higher cost favours a stricter rule.")
    return Answer(question, headline, details)


def _input(overview: Overview) -> Answer:
    n_rows, n_set_aside = (
        sum(getattr(own, name) for own in overview.inputs) for name in ("n_rows", "n_set_aside")
    )
    if n_set_aside:
        headline = f"{n_set_aside:,} of {n_rows:,} rows {'was' if n_set_aside == 1 else 'were'} set aside."
    else:
        headline = "No row was set aside, but some need a look." if overview.problems else "Nothing."
    details = [
        f"{count(own.n_rows, 'row')} of {own.input}{' (still used)' * (own.severity != 'error')}: "
        f"{shorten(own.reason, 300).rstrip('.')}. {shorten(own.fix or '', 300)}"
        for own in overview.problems[:_MOST_DETAILS]
    ]
    details += [
        f"{own.input.capitalize()}: {own.n_used:,} of {count(own.n_rows, 'row')} used"
        + f", {own.n_superseded:,} replaced by a later snapshot" * bool(own.n_superseded)
        + "."
        for own in overview.inputs
    ]
    return Answer("What was wrong with the input?", headline, details)


def _on(row: Row, overview: Overview) -> str:
    return f" on {named(row.metric)}" if len(overview.metrics) > 1 else ""


def _about(metric: Row, overview: Overview, sentence: str) -> str:
    if len(overview.metrics) == 1 and metric.higher_is_better:
        return sentence
    direction = "" if metric.higher_is_better else ", where lower is better"
    return f"On {named(metric.metric)}{direction}, {sentence[0].lower()}{sentence[1:]}"


def _more_metrics(overview: Overview) -> list[str]:
    n_more = len(overview.metrics) - _MOST_DETAILS
    return [f"The table of metrics has {n_more:,} more."] if n_more > 0 else []
