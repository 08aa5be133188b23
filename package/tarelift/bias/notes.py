"""What a status can say about a placebo group or an experiment."""

from enum import IntFlag, auto

import numpy as np

from tarelift.arrays import Ints
from tarelift.findings import FINDINGS


class Note(IntFlag):
    """Each name, in lower case, is a code of `FINDINGS`."""

    NO_PLACEBOS = auto()
    PLACEBOS_WITHOUT_SCALE = auto()
    SAMPLING_FAILED = auto()
    NOT_CONVERGED = auto()
    PRIORS_ONLY = auto()
    BORROWED = auto()
    IDENTICAL_PLACEBOS = auto()
    OVERLAPPING_PLACEBOS = auto()
    FEW_PLACEBOS = auto()
    TOO_FEW_FOR_FLAT = auto()
    DRIFTING_PLACEBOS = auto()
    UNPAIRED_PLACEBOS = auto()
    INSENSITIVE_METHOD = auto()
    QUIETER_PLACEBOS = auto()
    NOISIER_PLACEBOS = auto()
    EXTRAPOLATED = auto()


def wording(notes: Ints) -> np.ndarray:
    """A status for each set of notes."""
    distinct = np.flatnonzero(np.bincount(notes))
    texts = [
        "; ".join(FINDINGS[str(note.name).lower()].message for note in Note(flags)) or "ok"
        for flags in distinct.tolist()
    ]
    return np.array(texts, dtype=object)[distinct.searchsorted(notes)]
