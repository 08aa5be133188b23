"""The opening's words fit the data. Each test starts from raw input."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import tarelift
from tarelift.runners import cli
from tests.report.programmes import noise, placebos, results
from tests.support import shared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def words(*inputs, **settings):
    """What a result prints, without its list of tables."""
    return said(tarelift.analyze(*inputs, set_aside=True, **settings))


def said(result):
    return " ".join(repr(result).partition("Tables:")[0].split())


def headline(text, question):
    return text.partition(f"{question} ")[2].partition(" - ")[0]


def test_studies_lead_with_bias_in_neutral_words_and_name_every_faulty_method():
    text = words(shared("data/ohdsi/experiments.csv"), shared("data/ohdsi/placebos.csv"))
    assert re.search(r"[A-Z][^.?]*\?", text)[0] == "Which methods are biased?"
    assert not re.findall(r"(?i)\b(launch\w*|wins?|gain\w*|better|worse|harm\w*|improve\w*)\b", text)
    assert "“sccs” reads too high" in text
    assert "“caseControl” reads too high" in text
    assert "“southworthReplication” reads too low" in text
    assert "“cohortMethod” is overconfident" in text


def test_the_primary_metric_leads_though_another_comes_first_in_the_alphabet():
    launched = noise(80) > 1
    clicks = results(30 * launched + noise(80, 1), "clicks", is_launched=launched)
    conversion = results(1.6 * noise(80), "conversion", is_launched=launched)
    text = words(pd.concat([clicks, conversion]), primary_metric="conversion", joint_metrics=False)
    assert "The primary metric is “conversion”" in text
    assert re.fullmatch(r"About \d+% .* on “conversion” .*", headline(text, "What did launches deliver?"))
    assert "“conversion”" in headline(text, "Which launch rule pays best?")


def test_placebos_on_a_side_metric_say_nothing_of_the_primary_one():
    rows = pd.concat([results(noise(4), "clicks"), results(noise(4), "sales")])
    text = words(rows, placebos(noise(20), "clicks"), primary_metric="sales")
    assert headline(text, "biased?") == "Unknown on “sales”: no placebo measures its bias."


def test_one_placebo_is_too_few_to_clear_a_method():
    text = words(results(noise(4)), placebos([0.1]))
    assert headline(text, "biased?") == "Unknown: there are too few placebos to tell."
    assert "no clear bias" not in text


def test_placebos_under_a_misspelt_metric_are_not_called_absent():
    text = words(results(noise(4)), placebos(noise(20), "slaes"))
    assert headline(text, "biased?").startswith("Unknown: 20 placebos could not be used")
    assert "20 placebos on “slaes” were set aside" in text
    assert "no placebos" not in text


@pytest.mark.parametrize("others", ["no", None])
def test_unreadable_launch_flags_are_not_taken_for_no_launches(others):
    text = words(results(np.sort(3 * noise(30))[::-1], is_launched=["shipped?"] * 13 + [others] * 17))
    assert "13 experiments have launch flags that can't be read" in text
    assert "Nothing launched" not in text
    assert "Add an is_launched column" not in text


def test_one_experiment_names_its_harm():
    rows = pd.concat([results([0.5], "clicks"), results([-6.0], "retention")])
    text = words(rows, metrics={"retention": {"unit": "points"}})
    assert headline(text, "What did the experiment do?").endswith("It harmed “retention”.")
    assert "It clearly lowered “retention”: -6.00 points (-7.64 to -4.36)" in text
    assert " won" not in text


def test_one_experiment_gets_the_decision_of_its_table():
    rows = pd.concat([results([6.0], "sales"), results([-6.0], "retention")])
    text = words(rows, primary_metric="sales", guardrails={"retention": 1})
    assert "What is the decision? Do not launch. - The guardrail retention may not hold." in text


def test_a_failed_backtest_is_said_to_have_failed():
    first = results(4 * noise(120))
    wins = first[first.estimate > 2]
    again = wins.assign(rerun_of=wins.experiment_id, experiment_id=wins.experiment_id + "b")
    text = words(pd.concat([first, again.assign(estimate=noise(len(wins)))]))
    assert headline(text, "come true?") == "The one backtest failed."
    assert "Against re-runs, the forecast promised too much" in text


def test_launches_that_did_harm_are_said_to_and_get_a_bar(tmp_path):
    estimates = 4 * noise(40)
    result = tarelift.analyze(
        results(estimates, is_launched=estimates < -4), metrics={"sales": {"unit": "USD"}}
    )
    assert re.match(
        r"The launches harmed “sales”, moving it by -[\d.]+ USD", headline(said(result), "deliver?")
    )
    assert f"The worst is “e{estimates.argmin()}”" in said(result)
    result.write_report(tmp_path / "report.html")
    (width,) = re.findall(
        r'<rect class="harm"[^>]* width="([\d.]+)%"', (tmp_path / "report.html").read_text()
    )
    assert float(width) > 80


def test_noise_is_not_called_a_gain():
    text = words(results(noise(200)))
    assert headline(text, "deliver?") == "Noise alone could explain what wins claimed."
    assert "There is too little signal" in text
    assert "%" not in headline(text, "pays best?").partition(".")[0]


def test_a_placebo_far_out_is_named_and_drawn():
    # It is precise, so its estimate is no extreme and an even sample would pass it by.
    given = placebos(noise(300))
    given.loc[7, ["estimate", "std_error"]] = [1.0, 0.1]
    result = tarelift.analyze(results([1.0]), given)
    assert "The placebo “p7” is an outlier: it is off by +1.00, or 10.0 standard errors" in said(result)
    figure = result.plot.forest()
    assert [own.y for own in figure.data if own.name == "Outliers"] == [(1.0,)]
    assert [note.text for note in figure.layout.annotations] == ["p7"]


def test_every_reason_is_given_with_its_line_and_cell(tmp_path):
    good = "".join(f"e{n},{n},1,no,2026-01-01\n" for n in range(4))
    bad = ["a,oops,1,no,", "b,1,0,no,", "c,1,1,maybe,", "d,1,1,no,someday", ",1,1,no,"]
    path = tmp_path / "results.csv"
    path.write_text(
        "My export\n\nexperiment_id,estimate,std_error,is_launched,date\n" + good + "\n\n".join(bad)
    )
    text = words(path)
    for example in (
        '8: estimate = "oops"',
        '10: std_error = "0"',
        '12: is_launched = "maybe"',
        '14: date = "someday"',
    ):
        assert f"(line {example}" in text
    assert "experiment_id is missing (line 16" in text


def test_the_demo_says_that_it_is_simulated_and_gives_units_corrections_and_backtests(demo_result):
    text = said(demo_result)
    assert text.startswith("These data are simulated.")
    total = demo_result.impact.query(
        "metric == 'conversion_lift' and team == 'all' and period == 'all'"
    ).iloc[0]
    assert f"About {total.shrunk_total / total.claimed_total:.0%} of the gain" in text
    assert re.search(r"On “revenue_per_user_usd”, \d+ launches claimed \S+ USD per user", text)
    assert "Together, the launches harmed “churn_points”" in text
    assert "“geo” is biased" in text
    assert "corrected for bias" in headline(text, "What was corrected?")
    assert "backtest" in headline(text, "Did the numbers come true?")


def test_the_summary_the_notebook_and_the_page_have_the_same_words(
    demo_run, demo_report, demo_result, capsys
):
    cli.main(["summary", str(demo_run.database)])
    printed = " ".join(capsys.readouterr().out.partition("The tables are in")[0].split())
    assert printed == said(demo_result)
    for html in (demo_report.read_text().partition("</main>")[0], demo_result._repr_html_()):
        found = re.findall(r'<(?:h2|li|p class="headline")>(?:<a [^>]*>)?([^<]*)', html)
        shown = " ".join(map(unescape, found)).replace("\N{MINUS SIGN}", "-")
        assert shown == printed.partition("intervals. ")[2].replace(" - ", " ")
