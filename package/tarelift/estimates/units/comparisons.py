"""From the moments of unit rows to compared arms and their placebos."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tarelift.estimates.ledger import TEST, USED, Issue, Ledger, as_rows, missing
from tarelift.estimates.units.cuped import ARM, adjusted_arms, centred_sums, residuals
from tarelift.estimates.units.splits import N_BUCKETS, split_scores
from tarelift.schema import control_names
from tarelift.settings import Settings

_POOLED, _SPLITS = "pre_period", "aa_splits: "
# An arm this many standard errors from its control beforehand was not assigned as the others were.
_UNBALANCED_SCORE = 4

_TOO_SMALL = Issue(
    "arm has fewer than 2 usable rows", "Give one row for each unit, not a summary of the arm."
)
_NO_CONTROL = Issue(
    "experiment has no single usable control arm", "Name the control arm in the setting `control_variant`."
)
_NO_TREATMENT = Issue("experiment has no usable arm but its control", "Add the other arms' rows.")
_NO_PRE = Issue(
    "pre-period value is missing or not a finite number",
    "None is needed: the experiment's mean stands in for it.",
    severity="warning",
)
_UNBALANCED = Issue(
    "arm differed from its control before the experiment, so only its own placebo serves it",
    "Check how units were assigned and logged.",
    severity="warning",
)
_REPEATS = Issue(
    "units repeat, so the standard error was widened to what A/A splits show",
    "Give one row for each unit, experiment and metric.",
    severity="warning",
)


def compare_arms(moments: pa.Table, settings: Settings) -> pa.Table:
    """Rows in the layout `ROWS`, from the result of `summarise_units` for whole tests."""
    ledger = Ledger(moments.to_pandas())
    _set_aside(ledger, settings)
    if ledger.cells.empty:
        return as_rows(ledger.tallies)
    buckets = centred_sums(ledger.cells)
    ledger.cells = arms = adjusted_arms(buckets)
    ledger.note(arms["n"], USED)
    ledger.note((arms["n"] - arms["n_pre"]) * arms["has_pre"], _NO_PRE)
    ledger.note(arms["n"] * (arms["inflation"] > 1), _REPEATS)

    # The two kinds never share a group: splits can't show assignment bias, and would dilute it.
    kind = settings.unit_design.placebos
    arms["uses_pre"] = arms["has_pre"] & (kind in ("auto", "pre_period"))
    arms["uses_splits"] = ~arms["uses_pre"] & (kind in ("auto", "aa_splits"))
    control = arms[arms["is_control"]].set_index("test").add_prefix("control_")
    ledger.cells = pairs = arms[~arms["is_control"]].join(control, on="test")
    before = _pre_period_placebos(pairs[pairs["uses_pre"]])
    splits = _split_placebos(buckets, arms, settings.unit_design.n_splits)
    ledger.note(pairs["n"] * pairs.index.isin(before.index[before["placebo_group"] != _POOLED]), _UNBALANCED)

    group = before["placebo_group"].reindex(pairs.index)
    experiments = pairs[[*ARM, "control_mean", "control_noise"]].assign(
        role="experiments",
        placebo_group=group.mask(pairs["test"].isin(splits.pop("test")), _SPLITS + pairs["experiment_id"]),
        treatment_mean=pairs["mean"],
        treatment_noise=pairs["noise"],
    )
    return as_rows([*map(_steadied, (experiments, before, splits)), *ledger.tallies])


def _set_aside(ledger: Ledger, settings: Settings) -> None:
    """Leave the cells that can be compared, with `is_control`."""
    for key in ARM:
        ledger.set_aside(ledger.cells[key].isna(), missing(key), "n_rows")
    ledger.drop_missing_outcomes()
    ledger.set_aside(ledger.cells.groupby(ARM)["n"].transform("sum") < 2, _TOO_SMALL)

    variant = ledger.cells["variant"].str.lower()
    is_named, is_coded = (variant.isin(names) for names in control_names(settings.control_variant))
    has_named = is_named.groupby([ledger.cells[key] for key in TEST]).transform("any").astype(bool)
    ledger.cells = ledger.cells.assign(is_control=is_named | (is_coded & ~has_named))
    controls = ledger.cells.assign(variant=ledger.cells["variant"].where(ledger.cells["is_control"]))
    ledger.set_aside(controls.groupby(TEST)["variant"].transform("nunique") != 1, _NO_CONTROL)
    ledger.set_aside(ledger.cells.groupby(TEST)["is_control"].transform("all").astype(bool), _NO_TREATMENT)


def _pre_period_placebos(pairs: pd.DataFrame) -> pd.DataFrame:
    """The part of the arms' difference before the experiment that would survive CUPED."""
    gap = pairs["leak"] * (pairs["x"] / pairs["n"] - pairs["control_x"] / pairs["control_n"])
    weight = pairs["leak"] ** 2 * pairs["inflation"]
    control_noise = weight * pairs["control_xx"].clip(0) / pairs["control_n"] / (pairs["control_n"] - 1)
    noise = weight * pairs["xx"].clip(0) / pairs["n"] / (pairs["n"] - 1)
    name = pairs["experiment_id"] + ": " + pairs["variant"]
    is_unbalanced = gap**2 > _UNBALANCED_SCORE**2 * (control_noise + noise)
    return pairs[TEST].assign(
        role="placebos",
        placebo_group=(f"{_POOLED}: " + name).where(is_unbalanced, _POOLED),
        placebo_id=name + " before",
        control_mean=pairs["control_mean"],
        control_noise=control_noise,
        treatment_mean=pairs["control_mean"] + gap,
        treatment_noise=noise,
    )


def _split_placebos(buckets: pd.DataFrame, arms: pd.DataFrame, n_splits: int) -> pd.DataFrame:
    """Halves of the control arm, rescaled to the size of the experiment's own comparison."""
    control = arms[arms["is_control"] & arms["uses_splits"] & (arms["noise"] > 0)]
    sums = residuals(buckets, control)
    n, total = np.zeros((2, len(control), N_BUCKETS))
    cell = control.index.get_indexer(sums["arm"]), sums["bucket"].to_numpy(int)
    n[cell], total[cell] = sums["n"], sums["residual"]
    scores = split_scores(n, total, n_splits)
    # With units in few buckets, the splits would repeat one another.
    row, split = np.nonzero(np.isfinite(scores) & ((n > 0).sum(axis=1) > n_splits)[:, None])
    treated_noise = arms[~arms["is_control"]].groupby("test")["noise"].mean()
    tests = control.join(treated_noise.rename("other"), on="test").iloc[row].reset_index(drop=True)
    scale = np.sqrt((tests["noise"] + tests["other"]) / (tests["variance"] * tests["inflation"]))
    return tests[[*TEST, "test"]].assign(
        role="placebos",
        placebo_group=_SPLITS + tests["experiment_id"],
        placebo_id=tests["experiment_id"] + ": split " + (split + 1).astype(str),
        control_mean=tests["mean"] - scores[row, split] * scale / 2,
        control_noise=tests["noise"],
        treatment_mean=tests["mean"] + scores[row, split] * scale / 2,
        treatment_noise=tests["other"],
    )


def _steadied(rows: pd.DataFrame) -> pd.DataFrame:
    """Round to about 1e-8 of a standard error. An engine's sums vary in their last bits with its threads."""

    def rounded(values: pd.Series, size: pd.Series) -> np.ndarray:
        exponent = np.frexp(size.to_numpy(float))[1] - 26
        return np.ldexp(np.round(np.ldexp(values.to_numpy(float), -exponent)), exponent)

    noise = rows["control_noise"] + rows["treatment_noise"]
    return rows.assign(
        **{name: rounded(rows[name], np.sqrt(noise)) for name in ("control_mean", "treatment_mean")},
        **{name: rounded(rows[name], noise) for name in ("control_noise", "treatment_noise")},
    )
