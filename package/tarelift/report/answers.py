"""The results in plain words, for the page, the terminal and notebooks."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from tarelift.report.outputs import Row
from tarelift.report.overview import Overview
from tarelift.report.wording import chance, count, level_name, named, number, ranged, share, shorten

_MOST_DETAILS = 3


@dataclass(frozen=True)
class Answer:
    """`bars` pictures the headline: each has a name, a figure, and a length from 0 to 1."""

    question: str
    headline: str
    details: list[str]
    bars: Sequence[tuple[str, str, float]] = ()


def answers(overview: Overview) -> list[Answer]:
    found = [_launches(overview), _bias(overview), _rules(overview)]
    return [*found, _input(overview)] if overview.inputs else found


def scope(overview: Overview) -> str:
    totals = overview.scope
    parts = [count(totals.n_experiments, "experiment"), count(len(overview.metrics), "metric")]
    parts.append(count(totals.n_placebos, "placebo estimate") if totals.n_placebos else "no placebos")
    dates = (
        f", from {totals.first_date} to {totals.last_date}" if totals.first_date != totals.last_date else ""
    )
    if len(overview.metrics) == 1 and not overview.metrics[0].higher_is_better:
        parts[1] += " (where lower is better)"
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
    return "\n".join(lines).replace("\N{MINUS SIGN}", "-")


def delivered(metric: Row) -> str:
    """What one metric's launches claimed and delivered."""
    if not metric.n_launches:
        return "Nothing launched." if metric.is_recorded else "No experiment won, so nothing would launch."
    launches = count(metric.n_launches, *(["win"] if metric.is_hypothetical else ["launch", "launches"]))
    claim = f"{launches} claimed {number(metric.claimed_total, metric.is_lift)}"
    if metric.shrunk_total is None:
        return f"{claim}. There are too few experiments to say how much of that is real."
    total = ranged(metric.shrunk_total, metric.shrunk_total_lower, metric.shrunk_total_upper, metric.is_lift)
    return f"{claim} and {'likely delivered' if metric.is_recorded else 'would likely deliver'} {total}."


def kept_share(metric: Row) -> float | None:
    """The share of a claimed gain that is real. None where no gain was claimed."""
    claims_gain = metric.claimed_total and (metric.claimed_total > 0) == metric.higher_is_better
    is_known = claims_gain and metric.shrunk_total is not None
    return metric.shrunk_total / metric.claimed_total if is_known else None


def _launches(overview: Overview) -> Answer:
    lead, shown = overview.metrics[0], overview.metrics[:_MOST_DETAILS]
    if overview.scope.n_estimates == 1:
        return _only_estimate(overview.first_estimate, lead.is_lift)
    details = [_about(metric, overview, delivered(metric)) for metric in shown]
    kept, bars = kept_share(lead), []
    if kept is None:
        headline = details.pop(0)
    else:
        amount = "None" if kept <= 0.005 else "All" if kept >= 0.995 else f"About {share(kept)}"
        whose = "wins" if lead.is_hypothetical else "launches"
        headline = f"{amount} of the gain that {whose} claimed{_on(lead, overview)} is likely real."
        bars = _bars(lead, ("Claimed", lead.claimed_total), ("Likely delivered", lead.shrunk_total))
    if n_more := len(overview.metrics) - len(shown):
        details.append(f"{count(n_more, 'more metric has', 'more metrics have')} totals too.")
    if lead.n_launches and not lead.is_recorded:
        basis = "" if lead.is_hypothetical else " on the primary metric"
        details.append(
            f"No launches are recorded, so each experiment's best win{basis} stands in for one. "
            "Add an is_launched column for real totals."
        )
    return Answer("What did launches deliver?", headline, details, bars)


def _bars(metric: Row, *amounts: tuple[str, float]) -> list[tuple[str, str, float]]:
    longest = max((amount for _, amount in amounts), key=abs)
    return [(name, number(amount, metric.is_lift), max(amount / longest, 0)) for name, amount in amounts]


def _only_estimate(row: Row, is_lift: bool) -> Answer:
    effect = ranged(row.adjusted_mean, row.adjusted_lower, row.adjusted_upper, is_lift)
    headline = f"Its estimate is {effect}."
    details = [f"The chance that it improves the metric is {chance(row.prob_improves)}."]
    if row.is_adjusted:
        headline = f"With bias removed, its effect is {effect}."
        details.insert(0, f"It claimed {ranged(row.raw_estimate, row.raw_lower, row.raw_upper, is_lift)}.")
    return Answer("What did the experiment do?", headline, details)


def bias_finding(group: Row, where: str = "") -> str:
    """What one group's placebos show."""
    name, placebos = _method(group) + where, count(group.n_placebos, "placebo")
    if group.verdict == "not_checked":
        return f"{name} could not be checked ({group.status})."
    if group.verdict == "overconfident":
        return (
            f"{name} is overconfident: its {level_name(group.level)} intervals hold the truth for only "
            f"{share(group.raw_coverage)} of {placebos}."
        )
    shift = ranged(group.bias_mean, group.bias_mean_lower, group.bias_mean_upper, group.is_lift)
    if group.verdict == "no_sign_of_bias":
        return f"{name} shows no clear bias. The shift in {placebos} is {shift}."
    verb = "makes" if group.verdict == "biased" else "may make"
    look = "better" if group.flatters else "worse"
    return f"{name} {verb} results look {look}: the shift in {placebos} is {shift}."


def _method(group: Row) -> str:
    return "The method" if group.placebo_group == "all" else named(group.placebo_group)


def _bias(overview: Overview) -> Answer:
    question, findings, totals = "Which methods are biased?", overview.findings, overview.scope
    n = overview.verdicts
    n_checked, n_clear = n.total() - n["not_checked"], n["biased"] + n["overconfident"]
    if not n_checked:
        advice = "Add A/A tests, or runs of the same method where nothing changed, to measure and remove it."
        is_assumed = totals.n_unadjusted < totals.n_estimates
        details = ["Estimates are adjusted by the bias priors alone."] * is_assumed + [advice]
        return Answer(question, "Unknown: there are no placebos, so bias was not measured.", details)
    clear = [group for group in findings if group.verdict != "may_be_biased"]
    if not n_clear:
        headline = "The placebos show no clear bias."
    elif n_clear == len(clear) and len({(group.placebo_group, group.verdict) for group in clear}) == 1:
        headline = f"{_method(clear[0])} is {clear[0].verdict}, and the results here correct for that."
    else:
        headline = (
            f"{n_clear:,} of {n_checked:,} placebo groups show bias, and the results here correct for it."
        )
    details = [bias_finding(group, _on(group, overview)) for group in findings[:_MOST_DETAILS]]
    if n_more := n_clear + n["may_be_biased"] - len(details):
        details.append(f"{count(n_more, 'more group shows', 'more groups show')} some sign of bias.")
    if findings and n_checked >= 30:
        details.append("Among this many groups, some are flagged by chance alone.")
    if totals.n_overturned and totals.n_estimates > 1:
        details.append(
            f"{count(totals.n_claims, 'raw interval excludes', 'raw intervals exclude')} zero. "
            f"Once bias is allowed for, {count(totals.n_overturned, 'no longer does', 'no longer do')}."
        )
    if totals.n_unadjusted:
        details.append(
            f"{count(totals.n_unadjusted, 'estimate has', 'estimates have')} no placebos to adjust by."
        )
    return Answer(question, headline, details)


def has_best_rule(metric: Row) -> bool:
    return metric.has_signal and metric.best_gain > 0


def best_rule(metric: Row) -> str:
    if not has_best_rule(metric):
        return "No rule is expected to pay." if metric.has_signal else "There is too little signal to say."
    if metric.best_rule == "posterior":
        return "Launch whenever the shrunk estimate shows a net gain."
    return f"Launch at a one-sided p below {metric.best_alpha:g}."


def rule_details(metric: Row) -> list[str]:
    best, usual = (number(gain, metric.is_lift) for gain in (metric.best_gain, metric.usual_gain))
    return [
        f"That gains {best} per experiment run. The usual test, two-sided at 5%, gains {usual}.",
        f"It launches {share(metric.best_launch_rate)} of experiments, and {share(metric.best_false_rate)} "
        f"of those don't help. The usual test launches {share(metric.usual_launch_rate)}, "
        f"and {share(metric.usual_false_rate)} of those don't help.",
    ]


def _rules(overview: Overview) -> Answer:
    question = "Which launch rule pays best?"
    lead = next((metric for metric in overview.metrics if metric.usual_gain is not None), None)
    if lead is None:
        return Answer(question, "There are too few experiments to compare rules.", [])
    headline = _about(lead, overview, best_rule(lead))
    if not has_best_rule(lead):
        return Answer(question, headline, [])
    caution = "Gains count this metric alone, less any launch_cost. A higher cost favours a stricter rule."
    bars = _bars(lead, ("Usual test", lead.usual_gain), ("Best rule", lead.best_gain))
    return Answer(question, headline, [*rule_details(lead), caution], bars)


def _input(overview: Overview) -> Answer:
    n_rows = sum(tally.n_rows for tally in overview.inputs)
    n_set_aside = sum(tally.n_set_aside for tally in overview.inputs)
    if n_set_aside:
        headline = f"{n_set_aside:,} of {n_rows:,} rows {'was' if n_set_aside == 1 else 'were'} set aside."
    else:
        headline = "No row was set aside, but some need a look." if overview.problems else "Nothing."
    details = [
        f"{count(issue.n_rows, 'row')} of {issue.input}{' (still used)' * (issue.severity == 'warning')}: "
        f"{shorten(issue.reason, 300).rstrip('.')}. {shorten(issue.fix or '', 300)}"
        for issue in overview.problems[:_MOST_DETAILS]
    ]
    details += [
        f"{tally.input.capitalize()}: {tally.n_used:,} of {count(tally.n_rows, 'row')} used"
        + f", {tally.n_superseded:,} replaced by a later snapshot" * bool(tally.n_superseded)
        + "."
        for tally in overview.inputs
    ]
    return Answer("What was wrong with the input?", headline, details)


def _on(row: Row, overview: Overview) -> str:
    return f" on {named(row.metric)}" if len(overview.metrics) > 1 else ""


def _about(metric: Row, overview: Overview, sentence: str) -> str:
    if len(overview.metrics) == 1:
        return sentence
    direction = "" if metric.higher_is_better else ", where lower is better"
    return f"On {named(metric.metric)}{direction}, {sentence[0].lower()}{sentence[1:]}"
