"""The answers that fit what the user has, and how a terminal shows them."""

import textwrap
from dataclasses import dataclass

from tarelift.report.answers import (
    checks,
    harm,
    launch_rule,
    launch_totals,
    placebo_verdicts,
    problems,
    readouts,
)
from tarelift.report.answers.answer import Answer
from tarelift.report.outputs import Outputs
from tarelift.report.overview import Overview
from tarelift.report.wording import count, level_name, named

_ANSWERS = {
    "programme": (
        launch_totals.delivered,
        readouts.unshrunk,
        harm.harm,
        placebo_verdicts.bias,
        checks.corrections,
        checks.backtests,
        launch_rule.best_rule,
        problems.problems,
    ),
    "experiment": (
        readouts.one_experiment,
        readouts.decision,
        placebo_verdicts.bias,
        checks.corrections,
        problems.problems,
    ),
    "studies": (placebo_verdicts.bias, readouts.studies, checks.corrections, problems.problems),
}
_TITLES = {
    "programme": "What the experiments really did",
    "experiment": "What the experiment really did",
    "studies": "What the studies show, once bias is removed",
}


@dataclass(frozen=True)
class Opening:
    title: str
    notice: str
    scope: str
    answers: list[Answer]


def read_opening(outputs: Outputs, overview: Overview) -> Opening:
    answers = [answer for ask in _ANSWERS[overview.kind] if (answer := ask(outputs, overview))]
    notice = "These data are simulated." * overview.scope.is_simulated
    return Opening(_TITLES[overview.kind], notice, _scope(overview), answers)


def _scope(overview: Overview) -> str:
    scope, lead = overview.scope, overview.lead
    nouns = ("study", "studies") if overview.kind == "studies" else ("experiment",)
    placebos = count(scope.n_placebos, "placebo estimate") if scope.n_placebos else "no usable placebos"
    text = f"{count(scope.n_experiments, *nouns)}, {count(len(overview.metrics), 'metric')} and {placebos}"
    if scope.first_date != scope.last_date:
        text += f", from {scope.first_date} to {scope.last_date}"
    if len(overview.metrics) == 1:
        text += ". Lower is better" * (not lead.higher_is_better)
    elif lead.is_primary:
        text += f". The primary metric is {named(lead.metric)}"
    else:
        text += f". No primary_metric is set, so {named(lead.metric)} comes first"
    return f"{text}. Ranges are {level_name(scope.level)} intervals."


def as_text(opening: Opening, width: int = 100) -> str:
    def wrap(text: str, first: str = "") -> str:
        # A name must not be able to move the terminal's cursor.
        printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
        return textwrap.fill(
            printable, width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
        )

    lines = [wrap(text) for text in (opening.notice, opening.scope) if text]
    for answer in opening.answers:
        lines += ["", answer.question, wrap(answer.headline, "  ")]
        lines += [wrap(line.text, "  - ") for line in answer.lines]
    return "\n".join(lines).replace("\N{MINUS SIGN}", "-")
