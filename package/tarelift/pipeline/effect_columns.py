"""The effects table: each experiment raw, adjusted and shrunk."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarelift.arrays import Bools, Floats
from tarelift.bias.noisy_errors import critical_value
from tarelift.bias.scale import as_reported, reported_loss, reported_moments, slope_at
from tarelift.bias.summaries import Columns
from tarelift.effects.shrinkage import Shrunk
from tarelift.findings import FINDINGS
from tarelift.pipeline.adjustment import Adjustment
from tarelift.pipeline.ideas import Ideas
from tarelift.pipeline.selection import degrees_of_freedom
from tarelift.schema import TEXT
from tarelift.tables.conversion import as_numbers, join_statuses, to_table
from tarelift.tables.layouts import SCHEMAS

_WHY_NOT_SHRUNK = "", FINDINGS["too_few_experiments"].message, "not shrunk: a holdout"
SHRUNK_COLUMNS = (
    "shrunk_mean shrunk_sd shrunk_lower shrunk_upper prob_improves expected_loss power replication_prob"
)


def shrunk_columns(shrunk: Shrunk, curvature: float) -> Columns:
    mean, sd = reported_moments(shrunk.mean, shrunk.sd, curvature)
    lower, upper = (as_reported(end, curvature) for end in (shrunk.lower, shrunk.upper))
    loss = reported_loss(shrunk.expected_loss, shrunk.mean, curvature)
    values = mean, sd, lower, upper, shrunk.prob_improves, loss, shrunk.power, shrunk.replication_prob
    return dict(zip(SHRUNK_COLUMNS.split(), values, strict=True))


def best_guess(effects: pa.Table, part: str) -> Floats:
    """A `part` such as the mean of each shrunk posterior, or of the adjusted one where none is shrunk."""
    return as_numbers(pc.coalesce(effects[f"shrunk_{part}"], effects[f"adjusted_{part}"]))


def effects_table(
    adjustment: Adjustment, shrunk: Iterable[tuple[Ideas, Columns]], is_launched: Bools
) -> pa.Table:
    """`shrunk` holds the ideas of each metric that has a distribution, with their `shrunk_columns`."""
    estimates, adjusted = adjustment.estimates, adjustment.columns
    experiments, level = estimates.experiments, estimates.settings.interval_level
    table, n, is_log = experiments.table, len(experiments.table), estimates.is_log[experiments.metric]
    critical = critical_value(degrees_of_freedom(experiments.numbers("df")), level)
    margin = critical * np.where(experiments.std_error > 0, experiments.std_error, np.nan)
    columns = {
        **{
            name: table[name]
            for name in ("experiment_id", "variant", "metric", "placebo_group", "team", "date")
        },
        **{name: np.full(n, np.nan) for name in SHRUNK_COLUMNS.split()},
        **{
            f"adjusted_{end}": as_reported(adjusted[f"adjusted_{end}"], is_log)
            for end in ("mean", "lower", "upper")
        },
        "n_placebos": adjustment.n_placebos,
        "interval_level": np.full(n, level),
        "raw_estimate": table["estimate"],
        "raw_std_error": table["std_error"],
        "raw_lower": as_reported(experiments.estimate - margin, is_log),
        "raw_upper": as_reported(experiments.estimate + margin, is_log),
        "adjusted_sd": adjusted["adjusted_sd"] * slope_at(adjusted["adjusted_mean"], is_log),
        "calibrated_p_value": adjusted["calibrated_p_value"],
        "prob_improves": np.clip(adjusted["prob_improves"], 0, 1),
        "expected_loss": reported_loss(adjusted["expected_loss"], adjusted["adjusted_mean"], is_log),
        "is_win": adjustment.is_win,
        "is_launched": is_launched,
        "period": estimates.period,
        "idea_id": pc.coalesce(table["idea_id"], table["experiment_id"]),
        "is_running": estimates.is_running,
        "is_holdout": estimates.is_holdout,
    }
    why_not = 1 + estimates.is_holdout
    for ideas, fitted in shrunk:
        why_not[ideas.rows] = 0
        # Without any error to go by, an experiment has no adjusted posterior, and so no shrunk one.
        lacks_error = np.isnan(adjusted["adjusted_mean"][ideas.rows])
        for name, values in fitted.items():
            columns[name][ideas.rows] = np.where(lacks_error, np.nan, values[ideas.idea])

    status = pa.array(adjustment.status, TEXT).dictionary_encode()
    notes = list(product(_WHY_NOT_SHRUNK, ("", "no standard error given")))
    wordings = [join_statuses(text, *note) for text in status.dictionary.to_pylist() for note in notes]
    note = 2 * why_not + (experiments.std_error == 0)
    columns["status"] = pa.array(wordings, TEXT).take(status.indices.to_numpy() * len(notes) + note)
    return to_table(columns, SCHEMAS["effects"])
