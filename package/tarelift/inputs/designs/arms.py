"""From the moments of unit rows to compared arms and their placebos."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import chdtri

from tarelift.inputs.designs.layout import TEST, USED, Issue, Ledger, as_rows, missing
from tarelift.inputs.designs.splits import N_BUCKETS, split_scores
from tarelift.settings import Settings

_ARM = [*TEST, "variant"]
_CONTROL_NAMES = ("control", "baseline", "0", "false")
# The chance that sound rows are taken for repeated units.
_FALSE_ALARM = 1e-5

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
    buckets = _centred_sums(ledger.cells)
    arms = _adjusted_arms(buckets)
    buckets["residual"] = buckets["y"] - arms["slope"].to_numpy()[buckets["arm"]] * buckets["x"]
    arms["inflation"] = _inflation(buckets, arms)
    arms["noise"] = arms["variance"] * arms["inflation"] / arms["n"]

    design = settings.unit_design
    has_pre = arms["x_spread"] > 0
    arms["kind"] = (
        np.where(has_pre, "pre_period", "aa_splits") if design.placebos == "auto" else design.placebos
    )
    arms.loc[(arms["kind"] == "pre_period") & ~has_pre, "kind"] = "none"
    control, treated = arms[arms["is_control"]].set_index("test"), arms[~arms["is_control"]]
    pairs = treated.join(control.add_prefix("control_"), on="test")

    splits = _split_placebos(buckets, control, treated, design.n_splits)
    group = pd.Series(None, pairs.index, object).mask(pairs["kind"] == "pre_period", "pre_period")
    group = group.mask(pairs["test"].isin(splits["test"]), "aa_splits: " + pairs["experiment_id"])
    experiments = pairs[[*_ARM, "control_mean", "control_noise"]].assign(
        role="experiments", placebo_group=group, treatment_mean=pairs["mean"], treatment_noise=pairs["noise"]
    )
    results = [
        experiments,
        _pre_period_placebos(pairs[pairs["kind"] == "pre_period"]),
        splits.drop(columns="test"),
    ]
    ledger.cells = arms
    ledger.note(arms["n"], USED)
    ledger.note((arms["n"] - arms["n_pre"]) * has_pre, _NO_PRE)
    ledger.note(arms["n"] * (arms["inflation"] > 1), _REPEATS)
    return as_rows([*map(_steadied, results), *ledger.tallies])


def _set_aside(ledger: Ledger, settings: Settings) -> None:
    """Leave the cells that can be compared, with `is_control`."""
    for key in _ARM:
        ledger.set_aside(ledger.cells[key].isna(), missing(key), "n_rows")
    ledger.drop_missing_outcomes()
    ledger.set_aside(ledger.cells.groupby(_ARM)["n"].transform("sum") < 2, _TOO_SMALL)

    names = [settings.control_variant.lower()] if settings.control_variant else _CONTROL_NAMES
    ledger.cells = ledger.cells.assign(is_control=ledger.cells["variant"].str.lower().isin(names))
    controls = ledger.cells.assign(variant=ledger.cells["variant"].where(ledger.cells["is_control"]))
    ledger.set_aside(controls.groupby(TEST)["variant"].transform("nunique") != 1, _NO_CONTROL)
    ledger.set_aside(ledger.cells.groupby(TEST)["is_control"].transform("all").astype(bool), _NO_TREATMENT)


def _centred_sums(cells: pd.DataFrame) -> pd.DataFrame:
    """Sums of y, x and their products about each test's means. A missing x counts as that mean."""
    # Units without an id are compared like any other, and belong to no bucket.
    cells = cells.fillna({"bucket": -1}).fillna(0)
    test, n, n_pre = cells.groupby(TEST).ngroup().to_numpy(), cells["n"], cells["n_pre"]
    y_centre = (np.bincount(test, n * cells["y_mean"]) / np.bincount(test, n))[test]
    x_centre = (np.bincount(test, n_pre * cells["x_mean"]) / np.bincount(test, n_pre).clip(1))[test]
    y, x = cells["y_mean"] - y_centre, cells["x_mean"] - x_centre
    # What is left of a constant is rounding, which would pass for a pre-period value.
    x = x.where(x.abs() > 1e-13 * np.abs(x_centre), 0)
    return cells[[*_ARM, "is_control", "bucket", "n", "n_pre"]].assign(
        test=test,
        arm=cells.groupby(_ARM).ngroup(),
        centre=y_centre,
        y=n * y,
        yy=n * (cells["y_variance"] + y**2),
        x=n_pre * x,
        xx=n_pre * (cells["x_variance"] + x**2),
        xy=n_pre * (cells["covariance"] + x * (cells["paired_y_mean"] - y_centre)),
    )


def _adjusted_arms(buckets: pd.DataFrame) -> pd.DataFrame:
    """CUPED. The slope is pooled within a test's arms, so the treatment's effect can't bend it."""
    by_arm = buckets.groupby("arm")
    arms = by_arm[[*_ARM, "is_control", "test", "centre"]].first()
    arms = arms.join(by_arm[["n", "n_pre", "y", "yy", "x", "xx", "xy"]].sum())
    total_xx = arms.groupby("test")["xx"].transform("sum")
    for first, second in (("y", "y"), ("x", "x"), ("x", "y")):
        arms[first + second] -= arms[first] * arms[second] / arms["n"]
    pooled = arms.groupby("test")[["yy", "xx", "xy"]].transform("sum")
    # An x that is constant within each arm leaves only rounding.
    arms["x_spread"] = pooled["xx"].where(pooled["xx"] > 1e-12 * total_xx, 0)
    x_spread = arms["x_spread"].replace(0, np.inf)
    slope = pooled["xy"] / x_spread
    return arms.assign(
        slope=slope,
        # Selection that moves x by one of its standard deviations is taken to move y by one of its own.
        # CUPED removes `slope` of that, and this much stays in the estimate.
        leak=np.sqrt(pooled["yy"].clip(0) / x_spread) - slope,
        mean=arms["centre"] + (arms["y"] - slope * arms["x"]) / arms["n"],
        variance=(arms["yy"] - 2 * slope * arms["xy"] + slope**2 * arms["xx"]).clip(0) / (arms["n"] - 1),
    )


def _inflation(buckets: pd.DataFrame, arms: pd.DataFrame) -> np.ndarray:
    """By arm: how much more its test's buckets differ than independent rows allow, or 1 if not clearly.

    A unit's rows all fall in one bucket, so this is the factor by which repeats understate a variance.
    """
    own = buckets[buckets["bucket"] >= 0].groupby(["arm", "bucket"], as_index=False)[["n", "residual"]].sum()
    arm, test = own["arm"].to_numpy(), arms["test"].to_numpy()
    totals = own.groupby("arm")[["n", "residual"]].transform("sum")
    squares = own["n"] * (own["residual"] / own["n"] - totals["residual"] / totals["n"]) ** 2
    variance = arms["variance"].replace(0, np.inf).to_numpy()
    statistic = np.bincount(test, np.bincount(arm, squares, len(arms)) / variance)
    free = np.bincount(
        test, (np.bincount(arm, minlength=len(arms)) - 1).clip(0) * np.isfinite(variance)
    ).clip(1)
    return np.where(statistic > chdtri(free, _FALSE_ALARM), statistic / free, 1)[test]


def _pre_period_placebos(pairs: pd.DataFrame) -> pd.DataFrame:
    """The part of the arms' difference before the experiment that would survive CUPED."""
    gap = pairs["leak"] * (pairs["x"] / pairs["n"] - pairs["control_x"] / pairs["control_n"])
    weight = pairs["leak"] ** 2 * pairs["inflation"]
    return pairs[TEST].assign(
        role="placebos",
        placebo_group="pre_period",
        placebo_id=pairs["experiment_id"] + ": " + pairs["variant"] + " before",
        control_mean=pairs["control_mean"],
        control_noise=weight * pairs["control_xx"].clip(0) / pairs["control_n"] / (pairs["control_n"] - 1),
        treatment_mean=pairs["control_mean"] + gap,
        treatment_noise=weight * pairs["xx"].clip(0) / pairs["n"] / (pairs["n"] - 1),
    )


def _split_placebos(
    buckets: pd.DataFrame, control: pd.DataFrame, treated: pd.DataFrame, n_splits: int
) -> pd.DataFrame:
    """Halves of the control arm, rescaled to the size of the experiment's own comparison."""
    control = control[(control["kind"] == "aa_splits") & (control["noise"] > 0)]
    own = buckets[buckets["is_control"] & (buckets["bucket"] >= 0) & buckets["test"].isin(control.index)]
    cell = control.index.get_indexer(own["test"]) * N_BUCKETS + own["bucket"].to_numpy(int)
    n, total = (
        np.bincount(cell, own[name], len(control) * N_BUCKETS).astype(float).reshape(-1, N_BUCKETS)
        for name in ("n", "residual")
    )
    scores = split_scores(n, total, n_splits)
    # With units in few buckets, the splits would repeat one another.
    row, split = np.nonzero(np.isfinite(scores) & ((n > 0).sum(axis=1) > n_splits)[:, None])
    tests = control.join(treated.groupby("test")["noise"].mean().rename("other")).reset_index().iloc[row]
    scale = np.sqrt((tests["noise"] + tests["other"]) / (tests["variance"] * tests["inflation"]))
    return tests[[*TEST, "test"]].assign(
        role="placebos",
        placebo_group="aa_splits: " + tests["experiment_id"],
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
