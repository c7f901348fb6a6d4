"""What the loop's rules need to know of audits, as arrays in the order of drawing."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

import numpy as np

from truing.stats.arrays import Bools, Floats, Ints
from truing.store.times import DAY

NEVER = 2**62
"""A time later than any other."""
AUDIT_WAIT = 7 * DAY
"""How long an audit is waited for."""
MONTH = 30 * DAY
UNDATED = 0
"""Stands for when an item occurred, if its import did not say."""
BARRED = -1
"""Stands for when an item occurred, if its label may not speak for the forecaster."""


class AuditArrays(NamedTuple):
    """Audits, each with how far it has got."""

    id: Ints
    """The decision's."""
    time: Ints
    opened: Bools
    """Somebody has taken it up."""
    resolved: Bools
    """Its label is settled, or ruled ambiguous."""
    weight: Floats
    """The base audit rate over the inclusion probability, so that days of raised audits count as
    ordinary ones do."""
    occurred: Ints
    """When its item occurred, or `UNDATED`, or `BARRED`."""
    extra: Bools
    """It is one of those that steering added, which no attempt may use."""

    def take(self, rows: Bools | Ints | slice) -> AuditArrays:
        """Keep some rows."""
        columns: list[Any] = [column[rows] for column in self]
        return AuditArrays(*columns)


def drawing_order(ids: Ints, time: Ints) -> Ints:
    """Order audits by time, and those of one batch as if at random: files come sorted by label."""
    return np.lexsort((ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15), time))


def pack_ids(ids: Ints) -> bytes:
    """Give a set of decision ids in about a byte each.

    >>> unpack_ids(pack_ids(np.array([70, 3, 41])))
    array([ 3, 41, 70])
    """
    return zlib.compress(np.diff(np.sort(ids), prepend=0).astype("<i8").tobytes(), 3)


def pack_scores(ids: Ints, scores: Floats) -> bytes:
    """Give a ranker's scores, which have nine decimals, in the order of `unpack_ids`.

    >>> unpack_scores(pack_scores(np.array([70, 3]), np.array([0.25, np.nan])))
    array([ nan, 0.25])
    """
    return np.rint(np.nan_to_num(scores[ids.argsort()], nan=-1) * 1e9).astype("<i4").tobytes()


def unpack_scores(packed: bytes) -> Floats:
    """Read what `pack_scores` gave."""
    scores = np.frombuffer(packed, "<i4") / 1e9
    return np.where(scores < 0, np.nan, scores)


def unpack_ids(packed: bytes) -> Ints:
    """Read what `pack_ids` gave."""
    return np.frombuffer(zlib.decompress(packed), "<i8").cumsum()
