"""Tarelift's column names and the layouts of its estimate tables."""

import re
from unicodedata import normalize

import pyarrow as pa

Form = tuple[str, ...]
TEXT, NUMBER, COUNT, FLAG, DATE = pa.string(), pa.float64(), pa.int64(), pa.bool_(), pa.date32()
# Of an estimate's error with that of the same variant's estimate on each other metric.
CORRELATIONS = pa.list_(pa.struct({"metric": TEXT, "correlation": NUMBER}))


def schema(*runs: tuple[pa.DataType, str]) -> pa.Schema:
    """From runs of one type, each with its names separated by spaces."""
    return pa.schema([(name, kind) for kind, names in runs for name in names.split()])


# `is_ratio` marks a lift between positive means, which is modelled as a log ratio. `covariates` holds
# the columns named by the bias settings, and `counts` control n and conversions, then the treatment's.
# A NULL `df` is infinite. `effect_levels` and `effect_values` follow the settings' `listed_covariates`.
# `segment` is NULL on a row of the whole experiment. `idea_id` and `idea_variant` name a re-run's original.
_SHARED = (
    (NUMBER, "estimate std_error df"),
    (DATE, "date"),
    (FLAG, "is_ratio"),
    (pa.list_(NUMBER), "covariates counts"),
)
EXPERIMENTS = schema(
    (TEXT, "experiment_id variant metric placebo_group"),
    *_SHARED,
    (TEXT, "team"),
    (FLAG, "is_launched higher_is_better"),
    (NUMBER, "planned_std_error first_std_error"),
    (COUNT, "n_looks"),
    (pa.list_(TEXT), "effect_levels"),
    (pa.list_(NUMBER), "effect_values"),
    (NUMBER, "control_n treatment_n planned_share half_estimate half_std_error reach"),
    (TEXT, "segment rerun_of holdout_id period idea_id idea_variant"),
    (FLAG, "is_running is_holdout"),
    (CORRELATIONS, "noise_correlations"),
)
PLACEBOS = schema(
    (TEXT, "placebo_id metric placebo_group experiment_id paired_with"), *_SHARED, (NUMBER, "true_effect")
)
# The tables that come of checking and matching the inputs, before any fit.
ASSEMBLED = {
    "experiment_estimates": EXPERIMENTS,
    "placebo_estimates": PLACEBOS,
    "input_issues": schema(
        (TEXT, "input source"),
        (COUNT, "row_id n_rows"),
        (TEXT, "severity reason fix experiment_id placebo_id metric row_as_given"),
        (COUNT, "line"),
        (TEXT, "cells"),
        (FLAG, "is_launch_unknown"),
    ),
    "input_summary": schema(
        (TEXT, "input"), (COUNT, "n_rows n_used n_superseded n_set_aside n_controls n_warnings")
    ),
    "looks": schema(
        (TEXT, "experiment_id variant metric"),
        (COUNT, "look_number"),
        (DATE, "date"),
        (NUMBER, "estimate std_error"),
    ),
    "panel_paths": schema(
        (TEXT, "experiment_id variant metric period"),
        (COUNT, "period_number n_units"),
        (NUMBER, "observed counterfactual"),
        (FLAG, "is_treated"),
    ),
    "panel_totals": schema(
        (TEXT, "experiment_id variant metric cohort"),
        (COUNT, "n_units"),
        (NUMBER, "estimate observed_total incremental_total incremental_total_lower incremental_total_upper"),
        (NUMBER, "detectable_effect"),
    ),
    # Those that designs make. The fits add theirs.
    "findings": schema(
        (TEXT, "code severity metric placebo_group experiment_id variant message advice"), (NUMBER, "size")
    ),
}

DEFAULT_METRIC = "effect"
# The placebo group of unit rows' pre-period placebos, and the start of the name of an unbalanced arm's.
PRE_PERIOD = "pre_period"
TEXTS = (
    *("experiment_id", "variant", "metric", "placebo_group", "team", "placebo_id", "paired_with"),
    *("segment", "rerun_of", "holdout_id", "period"),
)
FLAGS = (
    *("is_launched", "higher_is_better", "is_ratio", "is_placebo", "is_excluded", "is_control"),
    *("is_running", "is_holdout"),
)

# The ways to give a stated estimate's error, and to describe an arm beside its `n`. The first outranks.
ERROR_FORMS: tuple[Form, ...] = (("std_error",), ("ci_lower", "ci_upper"), ("ci_half_width",), ("p_value",))
RATIO_SUMS = ("sum", "sum_squares", "denominator_sum", "denominator_sum_squares", "sum_products")
ARM_FORMS: tuple[Form, ...] = (
    RATIO_SUMS,
    ("conversions",),
    ("mean", "variance"),
    ("mean", "sd"),
    ("sum", "sum_squares"),
)
ARM_PARTS = ("n", *dict.fromkeys(part for form in ARM_FORMS for part in form))
ARMS = ("control_", "treatment_")
SIZES = ("control_n", "treatment_n")
PLANS = ("planned_std_error", "planned_share")

NUMBERS = (
    "estimate",
    *(name for form in ERROR_FORMS for name in form),
    "ci_level",
    "df",
    "true_effect",
    *PLANS,
    "reach",
    *(arm + part for arm in (*ARMS, "") for part in ARM_PARTS),
)
COUNTS = tuple(arm + part for arm in (*ARMS, "") for part in ("n", "conversions"))
NAMES = (*TEXTS, *FLAGS, *NUMBERS, "date", "snapshot")

# Columns that opening a file adds: its path, each row's number and line, the text of a ragged row that fits
# no column (NULL in a sound row), whether the separator hints at decimal commas, and its headers in order.
SOURCE, ROW, LINE, REMAINDER, SEMICOLONS, HEADERS = BOOKKEEPING = tuple(
    f"tarelift__{name}" for name in ("source", "row", "line", "remainder", "semicolons", "headers")
)


def control_names(setting: str | None) -> tuple[Form, Form]:
    """What a control arm is called, in lower case: the names, and those that count where no arm has one."""
    return (("control", "baseline"), ("0", "false")) if setting is None else ((setting.lower(),), ())


def header_key(header: str) -> str:
    """What is left of a header when case, spacing and punctuation don't count."""
    return re.sub(r"[^\w%#]|_", "", normalize("NFKC", header).casefold())


def repeat_of(header: str, number: int = 2) -> str:
    """The name that a file's column takes when an earlier one has its header."""
    return f"{header} (column {number} of that name)"
