"""Simulated programmes whose results are followed up: by a last look, a re-run, later tests or a holdout."""

import numpy as np
import pandas as pd

EFFECTS = {
    "normal": lambda rng, n: rng.normal(0, 1.2, n),
    "fat tails": lambda rng, n: 0.7 * rng.standard_t(3, n) - 0.1,
    "mostly null": lambda rng, n: rng.normal(0.5, 2, n) * (rng.random(n) < 0.3),
}


def first_runs(rng, n, shape="normal", repeats=1):
    """`repeats` programmes of `n` tests, each as a metric of its own. The truth is in `true`."""
    size = n * repeats
    true, std_error = EFFECTS[shape](rng, size), rng.lognormal(0, 0.3, size)
    ids = np.char.zfill(np.arange(size).astype(str), 7)
    metric = np.repeat(np.char.zfill(np.arange(repeats).astype(str), 4), n)
    estimate = rng.normal(true, std_error)
    return pd.DataFrame(
        {"experiment_id": ids, "metric": metric, "estimate": estimate, "std_error": std_error, "true": true}
    )


def dated(rng, rows):
    return rows.assign(
        date=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, len(rows)), "D")
    )


def with_reruns(rng, rows, delivered=1.0, most=None):
    """Each win is run again, or the first `most` of each metric."""
    wins = rows[rows.estimate > 1.96 * rows.std_error].groupby("metric").head(most or len(rows))
    again = wins.assign(
        estimate=rng.normal(delivered * wins.true, wins.std_error), rerun_of=wins.experiment_id
    )
    return pd.concat([rows, again.assign(experiment_id=wins.experiment_id + " again")], ignore_index=True)


def early_looks(rng, rows, share=0.5, fade=1.0, wander=0.0):
    """Looks with that share of the information, at effects that were `fade` times as large, give or take."""
    effect = rows.true * rng.normal(fade, wander, len(rows))
    estimate = effect + rng.normal(rows.estimate - rows.true, rows.std_error * np.sqrt(1 / share - 1))
    return rows.assign(estimate=estimate, std_error=rows.std_error / np.sqrt(share))


def with_looks(rng, rows, **drift):
    return pd.concat([early_looks(rng, rows, **drift).assign(snapshot=1), rows.assign(snapshot=2)])


def with_holdout(rng, rows):
    """Each metric's wins launch, and one holdout withholds them all."""
    is_win = rows.estimate > 1.96 * rows.std_error
    totals = (rows.true * is_win).groupby(rows.metric).sum()
    held = pd.DataFrame({"metric": totals.index, "estimate": rng.normal(totals, 1.5), "std_error": 1.5})
    rows = rows.assign(is_launched=is_win, holdout_id=("held " + rows.metric).where(is_win))
    return pd.concat(
        [rows, held.assign(experiment_id="held " + held.metric, is_holdout=True)], ignore_index=True
    )


def followed_in_every_way(rng, rows):
    rows = dated(rng, rows)
    last = pd.concat([with_holdout(rng, rows), with_reruns(rng, rows)[len(rows) :]])
    return pd.concat([early_looks(rng, rows).assign(snapshot=1), last.assign(snapshot=2)], ignore_index=True)
