"""Each arm's mean and its error, from the moments of an outcome y and its pre-period value x."""

import numpy as np
import pandas as pd

from tarelift.estimates.ledger import TEST
from tarelift.estimates.units.splits import N_BUCKETS

ARM = [*TEST, "variant"]
# How an arm's come from its cells'.
_CARRIED = {"low": "min", "high": "max", "planned_share": "max", "n_repeats": "sum"}


def centred_sums(cells: pd.DataFrame) -> pd.DataFrame:
    """Sums of y, x and their products about each test's means. A missing x counts as that mean."""
    # Units without an id are compared like any other, and belong to no bucket.
    planned = cells["planned_share"]
    cells = cells.fillna({"bucket": -1}).fillna(0).assign(n=cells["n_units"], planned_share=planned)
    test, n, n_pre = cells.groupby(TEST).ngroup().to_numpy(), cells["n"], cells["n_pre"]
    y_centre = (np.bincount(test, n * cells["y_mean"]) / np.bincount(test, n))[test]
    x_centre = (np.bincount(test, n_pre * cells["x_mean"]) / np.bincount(test, n_pre).clip(1))[test]
    y, x = cells["y_mean"] - y_centre, cells["x_mean"] - x_centre
    return cells[[*ARM, "is_control", "bucket", "may_split", "n", "n_pre", *_CARRIED]].assign(
        test=test,
        arm=cells.groupby(ARM).ngroup(),
        y_centre=y_centre,
        x_centre=x_centre,
        y=n * y,
        yy=n * (cells["y_variance"] + y**2),
        x=n_pre * x,
        xx=n_pre * (cells["x_variance"] + x**2),
        xy=n_pre * (cells["covariance"] + x * (cells["paired_y_mean"] - y_centre)),
    )


def adjusted_arms(buckets: pd.DataFrame) -> pd.DataFrame:
    """Each arm's `mean` after CUPED, and `noise`, the sampling variance of that mean.

    The slope is pooled within a test's arms, so the treatment's effect can't bend it.
    """
    by_arm = buckets.groupby("arm")
    arms = by_arm[[*ARM, "is_control", "test", "y_centre", "x_centre"]].first()
    arms = arms.join(by_arm[["n", "n_pre", "y", "yy", "x", "xx", "xy"]].sum()).join(by_arm.agg(_CARRIED))
    # Of a constant, only rounding is left. It must not pass for a spread, and give a tiny standard error.
    for name in ("y", "x"):
        arms[f"{name}_rounding"] = 1e-12 * arms[2 * name] + arms["n"] * (1e-10 * arms[f"{name}_centre"]) ** 2
    for first, second in (("y", "y"), ("x", "x"), ("x", "y")):
        arms[first + second] -= arms[first] * arms[second] / arms["n"]
    pooled = arms.groupby("test")[["yy", "xx", "xy", "x_rounding"]].transform("sum")
    has_pre = pooled["xx"] > pooled["x_rounding"]
    x_spread = pooled["xx"].where(has_pre, np.inf)
    slope = pooled["xy"] / x_spread
    squares = arms["yy"] - 2 * slope * arms["xy"] + slope**2 * arms["xx"]
    arms = arms.assign(
        has_pre=has_pre,
        slope=slope,
        # Selection that moves x by one of its standard deviations is taken to move y by one of its own.
        # CUPED removes `slope` of that, and this much stays in the estimate.
        leak=np.sqrt(pooled["yy"].clip(0) / x_spread) - slope,
        mean=arms["y_centre"] + (arms["y"] - slope * arms["x"]) / arms["n"],
        variance=squares.where(squares > arms["y_rounding"], 0) / (arms["n"] - 1),
    )
    # Every arm is adjusted to the same mean of x. Its error cancels in a difference, but not in a lift.
    n_all, x_all = (arms.groupby("test")[name].transform("sum") for name in ("n", "x"))
    between = (arms["x"] ** 2 / arms["n"]).groupby(arms["test"]).transform("sum") - x_all**2 / n_all
    return arms.assign(
        noise=arms["variance"] / arms["n"],
        shared_noise=slope**2 * (pooled["xx"] + between) / n_all / (n_all - 1),
        shared_covariance=slope * (arms["xy"] - slope * arms["xx"]) / (arms["n"] - 1) / n_all,
    )


def residuals(buckets: pd.DataFrame, arms: pd.DataFrame) -> pd.DataFrame:
    """For each of the splits' buckets in these arms, `n` and the `residual`: its sum of y after CUPED."""
    kept = buckets[(buckets["bucket"] >= 0) & buckets["arm"].isin(arms.index)]
    kept = kept.assign(residual=kept["y"] - kept["arm"].map(arms["slope"]) * kept["x"])
    return (
        kept.assign(bucket=kept["bucket"] % N_BUCKETS)
        .groupby(["arm", "bucket"], as_index=False)[["n", "residual"]]
        .sum()
    )
