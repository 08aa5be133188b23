"""Each arm's mean and its error, from the moments of an outcome y and its pre-period value x."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from tarelift.estimates.ledger import TEST

ARM = [*TEST, "variant"]
# The chance that sound rows are taken for repeated units.
_FALSE_ALARM = 1e-5


def centred_sums(cells: pd.DataFrame) -> pd.DataFrame:
    """Sums of y, x and their products about each test's means. A missing x counts as that mean."""
    # Units without an id are compared like any other, and belong to no bucket.
    cells = cells.fillna({"bucket": -1}).fillna(0)
    test, n, n_pre = cells.groupby(TEST).ngroup().to_numpy(), cells["n"], cells["n_pre"]
    y_centre = (np.bincount(test, n * cells["y_mean"]) / np.bincount(test, n))[test]
    x_centre = (np.bincount(test, n_pre * cells["x_mean"]) / np.bincount(test, n_pre).clip(1))[test]
    y, x = cells["y_mean"] - y_centre, cells["x_mean"] - x_centre
    return cells[[*ARM, "is_control", "bucket", "n", "n_pre"]].assign(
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
    arms = arms.join(by_arm[["n", "n_pre", "y", "yy", "x", "xx", "xy"]].sum())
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
    arms["inflation"] = _inflation(residuals(buckets, arms), arms)
    return arms.assign(noise=arms["variance"] * arms["inflation"] / arms["n"])


def residuals(buckets: pd.DataFrame, arms: pd.DataFrame) -> pd.DataFrame:
    """For each bucket of these arms, `n` and the `residual`: its sum of y after CUPED."""
    kept = buckets[(buckets["bucket"] >= 0) & buckets["arm"].isin(arms.index)]
    kept = kept.assign(residual=kept["y"] - kept["arm"].map(arms["slope"]) * kept["x"])
    return kept.groupby(["arm", "bucket"], as_index=False)[["n", "residual"]].sum()


def _inflation(sums: pd.DataFrame, arms: pd.DataFrame) -> np.ndarray:
    """By arm: how much more its test's buckets differ than independent rows allow, or 1 if not clearly.

    A unit's rows all fall in one bucket, so this is the factor by which repeats understate a variance.
    """
    arm, test = sums["arm"].to_numpy(), arms["test"].to_numpy()
    totals = sums.groupby("arm")[["n", "residual"]].transform("sum")
    squares = sums["n"] * (sums["residual"] / sums["n"] - totals["residual"] / totals["n"]) ** 2
    variance = arms["variance"].replace(0, np.inf).to_numpy()
    statistic = np.bincount(test, np.bincount(arm, squares, len(arms)) / variance)
    free = np.bincount(
        test, (np.bincount(arm, minlength=len(arms)) - 1).clip(0) * np.isfinite(variance)
    ).clip(1)
    return np.where(statistic > chdtri(free, _FALSE_ALARM), statistic / free, 1)[test]
