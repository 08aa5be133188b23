"""Run ashr, the peer for the effect distribution. `RSCRIPT` names an Rscript that has it installed."""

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
    with TemporaryDirectory() as scratch:
        given, fitted = Path(scratch, "given.csv"), Path(scratch, "fitted.csv")
        pd.concat(rows).to_csv(given, index=False)
        script = Path(__file__).with_suffix(".R")
        subprocess.run(
            [os.environ.get("RSCRIPT", "Rscript"), script, given, fitted, mode, str(repeats)], check=True
        )
        return [fit for _, fit in pd.read_csv(fitted).groupby("corpus")]
