"""The effects table: each experiment raw, adjusted and shrunk."""

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from tarelift.arrays import Bools
from tarelift.bias.summaries import Columns
from tarelift.effects.distribution import MIN_EXPERIMENTS
from tarelift.effects.shrinkage import Shrunk
from tarelift.schema import COUNT, FLAG, NUMBER, TEXT, schema
from tarelift.tables.bias import Adjustment
from tarelift.tables.columns import join_statuses, to_table
from tarelift.tables.scale import as_reported, reported_moments, slope_at

TOO_FEW = f"not shrunk: fewer than {MIN_EXPERIMENTS} experiments"
SHRUNK_COLUMNS = (
    "shrunk_mean shrunk_sd shrunk_lower shrunk_upper prob_improves expected_loss power replication_prob"
)
SCHEMA = schema(
    (TEXT, "experiment_id variant metric placebo_group"),
    (COUNT, "n_placebos"),
    (TEXT, "status"),
    (NUMBER, "interval_level raw_estimate raw_std_error raw_lower raw_upper"),
    (NUMBER, "adjusted_mean adjusted_sd adjusted_lower adjusted_upper calibrated_p_value"),
    (NUMBER, SHRUNK_COLUMNS),
    (FLAG, "is_win is_launched"),
)


def shrunk_columns(shrunk: Shrunk, is_log: bool) -> Columns:
    mean, sd = reported_moments(shrunk.mean, shrunk.sd, is_log)
    lower, upper = (as_reported(end, is_log) for end in (shrunk.lower, shrunk.upper))
    loss = _reported_loss(shrunk.expected_loss, shrunk.mean, is_log)
    values = mean, sd, lower, upper, shrunk.prob_improves, loss, shrunk.power, shrunk.replication_prob
    return dict(zip(SHRUNK_COLUMNS.split(), values, strict=True))


def _reported_loss(loss: np.ndarray, mean: np.ndarray, is_log: Bools | bool) -> np.ndarray:
    """Harm near zero is the same on both scales; a sure harm is reported as the lift that it is."""
    side = np.where(loss >= np.abs(mean) / 2, np.sign(mean), 0)
    return np.where(side == 0, loss, side * as_reported(side * loss, is_log))


def effects_table(
    adjustment: Adjustment, shrunk: dict[int, Columns], is_win: Bools, is_launched: Bools
) -> pa.Table:
    """`shrunk` holds the `shrunk_columns` of each metric that has a distribution."""
    estimates, adjusted = adjustment.estimates, adjustment.columns
    experiments, level = estimates.experiments, estimates.settings.interval_level
    table, n, is_log = experiments.table, len(experiments.table), estimates.is_log[experiments.metric]
    margin = ndtri((1 + level) / 2) * np.where(experiments.std_error > 0, experiments.std_error, np.nan)
    columns = {
        **{name: table[name] for name in ("experiment_id", "variant", "metric", "placebo_group")},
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
        "expected_loss": _reported_loss(adjusted["expected_loss"], adjusted["adjusted_mean"], is_log),
        "is_win": is_win,
        "is_launched": is_launched,
    }
    for metric, own in shrunk.items():
        for name, values in own.items():
            rows = estimates.span(metric, experiments.metric)
            # Without any error to go by, an experiment has no adjusted posterior, and so no shrunk one.
            columns[name][rows] = np.where(np.isnan(adjusted["adjusted_mean"][rows]), np.nan, values)

    status = pa.array(adjustment.status, TEXT).dictionary_encode()
    notes = ("", TOO_FEW, "no standard error given", f"{TOO_FEW}; no standard error given")
    wordings = [join_statuses(own, note) for own in status.dictionary.to_pylist() for note in notes]
    note = ~np.isin(experiments.metric, list(shrunk)) + 2 * (experiments.std_error == 0)
    columns["status"] = pa.array(wordings, TEXT).take(status.indices.to_numpy() * len(notes) + note)
    return to_table(columns, SCHEMA)
