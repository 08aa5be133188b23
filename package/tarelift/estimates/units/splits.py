"""Repeatable A/A splits: a unit's bucket follows from its id alone, and a split is half of the buckets."""

import ibis
import numpy as np
from ibis.expr.types import IntegerValue, StringValue, Value

from tarelift.arrays import Floats

N_BUCKETS = 64
_LOW_BITS = 2**31 - 1


def clean_id(unit_id: Value) -> Value:
    """NULL where it is blank."""
    if unit_id.type().is_string():
        return unit_id.strip().nullif("")
    return unit_id.nullif(float("nan")) if unit_id.type().is_floating() else unit_id


def bucket(unit_id: Value) -> IntegerValue:
    """The same on every backend, whose own hashes differ, and for a whole number and its text."""
    kind = unit_id.type()
    if kind.is_integer() and not kind.is_uint64():
        return _of_number(unit_id.cast("int64"))
    text = unit_id.cast("string")
    # pandas turns whole numbers into floats when one is missing.
    if kind.is_floating():
        number = unit_id.try_cast("int64")
    else:
        number = ibis.ifelse(text.re_search("^-?[0-9]+$"), text, None).try_cast("int64")
    return _of_number(number).fill_null(_of_text(text))


def _of_number(number: IntegerValue) -> IntegerValue:
    """Multiply, fold, multiply. Factors stay below 31 bits, since backends raise on overflow."""
    mixed = (number & _LOW_BITS) * 1103515245 + ((number >> 31) & _LOW_BITS) * 668265263
    return ((((mixed ^ (mixed >> 29)) & _LOW_BITS) * 1540483477) >> 25) & (N_BUCKETS - 1)


def _of_text(text: StringValue) -> IntegerValue:
    digest, digits = text.hexdigest("md5"), ibis.literal("0123456789abcdef")
    return (digits.find(digest[0]) * 16 + digits.find(digest[1])) & (N_BUCKETS - 1)


def split_scores(n: Floats, total: Floats, n_splits: int) -> Floats:
    """Tests x splits, from tests x buckets: the difference between the halves' means, over its standard
    error were one unit's variance 1. NaN where a half is empty.

    The splits are rows of a Hadamard matrix, so they are uncorrelated though each uses every unit. Their
    signs follow the Rudin-Shapiro sequence, so that no bucket is on the same side throughout.
    """
    split = np.arange(1, n_splits + 1)[:, None]
    side = ((np.bitwise_count(split & np.arange(N_BUCKETS)) + np.bitwise_count(split & split >> 1)) % 2).T
    n_a, n_b = n @ side, n @ (1 - side)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (total @ side / n_a - total @ (1 - side) / n_b) / np.sqrt(1 / n_a + 1 / n_b)
