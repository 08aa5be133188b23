"""What a status can say about a placebo group or an experiment."""

from enum import IntFlag, auto

import numpy as np

from tarelift.arrays import Ints


class Note(IntFlag):
    NO_PLACEBOS = auto()
    NO_SCALE = auto()
    SAMPLER_STOPPED = auto()
    NOT_CONVERGED = auto()
    PRIORS_ONLY = auto()
    BORROWED = auto()
    IDENTICAL = auto()
    OVERLAPPING = auto()
    FEW = auto()
    TOO_FEW_FOR_FLAT = auto()
    DRIFTING = auto()
    UNPAIRED = auto()
    INSENSITIVE = auto()
    QUIETER = auto()
    NOISIER = auto()
    EXTRAPOLATED = auto()


_WORDING = {
    Note.NO_PLACEBOS: "not adjusted: no placebos",
    Note.NO_SCALE: "not adjusted: placebos are exact and have no standard error",
    Note.SAMPLER_STOPPED: "not adjusted: sampling failed",
    Note.NOT_CONVERGED: "sampling failed to converge",
    Note.PRIORS_ONLY: "priors only: no placebos",
    Note.BORROWED: "borrowed from other groups: no placebos",
    Note.IDENTICAL: "identical placebos, counted once",
    Note.OVERLAPPING: "placebos overlap in time, so only some are used",
    Note.FEW: "few placebos",
    Note.TOO_FEW_FOR_FLAT: "default priors: too few placebos for flat ones",
    Note.DRIFTING: "placebos drift with their date",
    Note.UNPAIRED: "some placebos could not be paired",
    Note.INSENSITIVE: "positive controls barely show their effect",
    Note.QUIETER: "unlike its placebos: they are much quieter",
    Note.NOISIER: "unlike its placebos: they are much noisier",
    Note.EXTRAPOLATED: "unlike its placebos: a covariate is far outside their range",
}


def wording(notes: Ints) -> np.ndarray:
    """A status for each set of notes."""
    distinct, index = np.unique(notes, return_inverse=True)
    texts = ["; ".join(_WORDING[note] for note in Note(own)) or "ok" for own in distinct.tolist()]
    return np.array(texts, dtype=object)[index]
