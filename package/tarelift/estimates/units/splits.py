"""Repeatable A/A splits: a unit's bucket follows from its id alone, and a split is half of the buckets."""

from string import whitespace

import ibis
import numpy as np
from ibis.expr.types import IntegerValue, StringValue, Value

from tarelift.arrays import Floats
from tarelift.io.engine import Engine

N_BUCKETS, MOST_BUCKETS = 64, 1024
_LOW_BITS = 2**31 - 1


def clean_id(unit_id: Value) -> Value:
    """NULL where it is blank."""
    if unit_id.type().is_string():
        # Trimming takes ten times as long as seeing that an id needs none.
        is_padded = ibis.or_(unit_id.ascii_str() <= ord(" "), *map(unit_id.endswith, whitespace))
        return is_padded.ifelse(unit_id.strip().nullif(""), unit_id)
    return unit_id.nullif(float("nan")) if unit_id.type().is_floating() else unit_id


def with_buckets(rows: ibis.Table, n_buckets: int, engine: Engine) -> ibis.Table:
    """Adds the `bucket` of each `unit`. It is the same on every backend, whose own hashes differ, and for a
    whole number and its text. Finer buckets, up to `MOST_BUCKETS`, divide those of the splits."""
    kind, last = rows.unit.type(), n_buckets - 1
    if kind.is_integer() and not kind.is_uint64():
        return rows.mutate(bucket=_of_number(rows.unit.cast("int64")) & last)
    text = rows.unit.cast("string")
    # pandas turns whole numbers into floats when one is missing.
    if kind.is_floating():
        number = engine.whole_number(rows.unit)
    else:
        is_whole = (text.ascii_str() <= ord("9")).ifelse(text.re_search("^-?[0-9]+$"), False)
        number = engine.whole_number(is_whole.ifelse(text, None))
    # Each in a step of its own, or SQL would work it out once for every use.
    rows = engine.step(rows.mutate(unit_number=number))
    digest = rows.unit_number.isnull().ifelse(engine.md5(rows.unit.cast("string")), None)
    rows = engine.step(rows.mutate(digest=digest))
    of_text = _of_digest(rows.digest, is_fine=n_buckets > N_BUCKETS)
    return rows.mutate(bucket=rows.unit_number.isnull().ifelse(of_text, _of_number(rows.unit_number)) & last)


def _of_number(number: IntegerValue) -> IntegerValue:
    """Multiply, fold, multiply. Factors stay below 31 bits, since backends raise on overflow."""
    mixed = (number & _LOW_BITS) * 1103515245 + ((number >> 31) & _LOW_BITS) * 668265263
    return (((mixed ^ (mixed >> 29)) & _LOW_BITS) * 1540483477) >> 25


def _of_digest(digest: StringValue, is_fine: bool) -> IntegerValue:
    first, second, third = (ibis.literal("0123456789abcdef").find(digest.substr(at, 1)) for at in range(3))
    coarse = (first & 3) * 16 + second
    return third * N_BUCKETS + coarse if is_fine else coarse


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
