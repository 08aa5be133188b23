"""Run the peers that are written in R. `RSCRIPT` names an Rscript that has ashr and mashr installed."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

Corpora = list[tuple[np.ndarray, np.ndarray]]


def fit_ashr(corpora: Corpora, mode: str = "0", repeats: int = 1) -> list[pd.DataFrame]:
    """For each (estimates, standard errors): the fitted components, with the `seconds` that they took."""
    rows = (pd.DataFrame({"corpus": i, "estimate": y, "std_error": s}) for i, (y, s) in enumerate(corpora))
    return [fit for _, fit in _run("ashr.R", pd.concat(rows), mode, str(repeats)).groupby("corpus")]


def time_mashr(experiments: pd.DataFrame, repeats: int) -> float:
    cells = experiments.pivot(index="experiment_id", columns="metric", values=["estimate", "std_error"])
    return _run("mashr.R", pd.DataFrame(cells.to_numpy()), str(repeats)).seconds.item()


def _run(script: str, table: pd.DataFrame, *arguments: str) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        given, fitted = Path(scratch, "given.csv"), Path(scratch, "fitted.csv")
        table.to_csv(given, index=False)
        rscript = os.environ.get("RSCRIPT", "Rscript")
        subprocess.run([rscript, Path(__file__).with_name(script), given, fitted, *arguments], check=True)
        return pd.read_csv(fitted)
