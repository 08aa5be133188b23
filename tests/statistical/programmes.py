"""Simulated programmes with any mix of bad habits, and the score of their launch totals.

`python -m tests.statistical.programmes` prints the scores. Effects are in typical planned standard errors.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

import tarelift

SHAPES = {
    "laplace": lambda rng, n: rng.laplace(-0.1, 0.75, n),
    "normal": lambda rng, n: rng.normal(0.1, 1, n),
    "spiked": lambda rng, n: rng.normal(0.2, 1.7, n) * (rng.random(n) < 0.4),
    "skewed": lambda rng, n: rng.gamma(1.5, 0.85, n) - 1.3,
    "null": lambda rng, n: np.zeros(n),
}


@dataclass(frozen=True)
class Habits:
    n: int = 400
    shape: str = "laplace"
    error_spread: float = 0.5
    looks: int = 1
    bar: float = 1.96
    peeking: float = 1
    stops_losers: bool = True
    gives: str = ""
    exponent: float = 0
    losers_kept: float = 1
    keeps_significant: bool = False
    team_scales: tuple = (1,)
    team_means: tuple = (0,)
    decline: float = 1
    wild_share: float = 0
    wild_size: float = 5
    df: int = 0
    lift: float = 0
    judged: tuple = ("all", "all")


def simulate(rng, habits):
    """The experiments, with their `truth`, and the placebos."""
    h, n = habits, int(habits.n / habits.losers_kept)
    planned, team, day = (
        rng.lognormal(0, h.error_spread, n),
        rng.integers(60, size=n),
        rng.integers(730, size=n),
    )
    team %= max(len(h.team_scales), len(h.team_means))
    scale = np.take(h.team_scales, team, mode="wrap") * h.decline ** (day / 730 - 0.5) * planned**h.exponent
    truth = scale * SHAPES[h.shape](rng, n) + np.take(h.team_means, team, mode="wrap")

    def glitches(size):
        return np.where(rng.random(size) < h.wild_share, h.wild_size, 1)

    seen = np.arange(1, h.looks + 1)
    errors = planned[:, None] * np.sqrt(h.looks / seen)
    luck = rng.normal(size=errors.shape).cumsum(axis=1) / np.sqrt(seen) * glitches((n, 1))
    path = truth[:, None] + errors * luck
    z = np.abs(path / errors) if h.stops_losers else path / errors
    last = ((z > h.bar) & (rng.random((n, 1)) < h.peeking) | (seen == h.looks)).argmax(axis=1)
    estimate, std_error = path[np.arange(n), last], errors[np.arange(n), last]
    rows = pd.DataFrame({"truth": truth, "estimate": estimate, "std_error": std_error})
    if h.df:
        rows = rows.assign(std_error=std_error * np.sqrt(rng.chisquare(h.df, n) / h.df), df=h.df)
    z = rows.estimate / rows.std_error
    rows = rows.assign(experiment_id=rows.index.astype(str), is_launched=z > 1.96)
    if h.lift:
        rows = rows.assign(std_error=h.lift * rows.std_error * np.exp(h.lift * estimate))
        rows = rows.assign(truth=np.expm1(h.lift * truth), estimate=np.expm1(h.lift * estimate))
    if team.any():
        rows["team"] = team.astype(str)
    if h.decline != 1:
        rows["date"] = np.datetime64("2025-01-01") + day
    if h.gives == "planned":
        rows["planned_std_error"] = planned
    is_kept = rows.is_launched | (z < -1.96) & h.keeps_significant | (rng.random(n) < h.losers_kept)
    rows = rows[is_kept][: h.n].assign(snapshot=last + 1 if h.losers_kept == 1 else 1)
    if h.gives == "looks":
        earlier = (
            rows.assign(estimate=path[:, k], std_error=errors[:, k], snapshot=k + 1, truth=0)[k < last]
            for k in range(h.looks)
        )
        rows = pd.concat([rows, *earlier])
    noise = rng.lognormal(0, h.error_spread, 150 if h.wild_share else 0)
    return rows, pd.DataFrame({"estimate": rng.normal(0, noise * glitches(len(noise))), "std_error": noise})


def analyze(habits, repeats, seed=0):
    """Each programme is a metric with experiments of its own. Returns the experiments and the analysis."""
    rng, made = np.random.default_rng(seed), []
    for name in map(str, range(repeats)):
        rows, placebos = simulate(rng, habits)
        made.append(
            (
                rows.assign(metric=name, experiment_id=f"{name}/" + rows.experiment_id),
                placebos.assign(metric=name),
            )
        )
    experiments, placebos = map(pd.concat, zip(*made, strict=True))
    return experiments, tarelift.analyze(experiments, placebos if len(placebos) else None)


def score(habits, repeats=100, seed=0):
    """The shrunk totals over the true ones, their intervals' coverage, and their width over their error."""
    (experiments, result), (team, period) = analyze(habits, repeats, seed), habits.judged
    launched = experiments[experiments.is_launched]
    if team != "all":
        launched = launched[launched.team == team]
    if period != "all":
        launched = launched[launched.date.dt.to_period("Q") == period]
    truth = launched.groupby("metric").truth.sum()
    totals = (
        result.impact.set_index(["team", "period", "metric"]).sort_index().loc[team, period].loc[truth.index]
    )
    error = np.sqrt(np.mean((totals.shrunk_total - truth) ** 2))
    return pd.Series(
        {
            "ratio": totals.shrunk_total.sum() / truth.sum() if truth.any() else np.nan,
            "coverage": truth.between(totals.shrunk_total_lower, totals.shrunk_total_upper).mean(),
            "width": (totals.shrunk_total_upper - totals.shrunk_total_lower).mean() / error,
        }
    )


TEAMS = (0.6, 1, 1, 1.6, 2.5)
PROGRAMMES = {
    "textbook": Habits(),
    "ten looks": Habits(looks=10, shape="spiked"),
    "a third peek": Habits(looks=7, peeking=0.33, error_spread=0.8, shape="normal"),
    "only wins stop": Habits(looks=20, stops_losers=False, shape="skewed"),
    "valid boundary": Habits(looks=28, bar=2.75, n=150, error_spread=0),
    "bold ideas": Habits(exponent=0.6, shape="spiked"),
    "bold ideas, looks": Habits(exponent=0.8, looks=6),
    "bold ideas, plans given": Habits(exponent=0.8, looks=6, gives="planned"),
    "bold ideas, looks given": Habits(exponent=0.8, looks=6, gives="looks"),
    "drawer": Habits(losers_kept=0.3, shape="normal"),
    "deep drawer": Habits(losers_kept=0.08, n=200, shape="skewed"),
    "two-sided drawer": Habits(losers_kept=0.2, keeps_significant=True, shape="spiked"),
    "bold ideas, drawer": Habits(exponent=0.7, losers_kept=0.2),
    "drawer, looks": Habits(losers_kept=0.25, looks=5),
    "quiet team": Habits(n=800, team_scales=TEAMS, shape="normal", judged=("0", "all")),
    "lucky team": Habits(team_means=(1, -0.3, -0.3, -0.3), judged=("0", "all")),
    "quiet team, looks": Habits(n=800, team_scales=TEAMS, looks=8, judged=("0", "all")),
    "bold team, drawer": Habits(n=600, team_scales=TEAMS, losers_kept=0.25, judged=("4", "all")),
    "decline": Habits(n=700, decline=0.3, shape="spiked", judged=("all", "2026-Q4")),
    "glitches": Habits(wild_share=0.08, wild_size=4, shape="normal"),
    "glitches, looks": Habits(wild_share=0.03, wild_size=8, looks=4),
    "few clusters": Habits(df=3, shape="skewed"),
    "stated lifts": Habits(lift=0.15, error_spread=0.3, shape="spiked"),
    "stated lifts, looks": Habits(lift=0.1, error_spread=0.3, looks=4),
    "fifteen": Habits(n=15),
    "ten nulls": Habits(n=10, shape="null"),
    "forty nulls, looks": Habits(n=40, shape="null", looks=10),
    "nulls, drawer": Habits(n=100, shape="null", losers_kept=0.1),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PROGRAMMES:
        print(f"{name:25}", score(PROGRAMMES[name]).round(2).to_dict(), flush=True)
