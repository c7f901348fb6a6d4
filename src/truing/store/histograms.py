"""Score histograms, fine enough to choose thresholds from.

A bin is a range of confidence, closed below, so the count at or above any edge is exact. Bins are
0.005 wide up to 0.9, and ten times as fine with each further nine. Round scores such as 0.97 lie on
an edge, and 1 has a bin to itself. A yes/no question has these bins on each side of one half.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from truing.policy.question import Question
from truing.stats.arrays import Floats, Ints, complement
from truing.store.transaction import Transaction

# Whole numbers divided once, so that each edge is the very float that its decimal reads as.
_GAPS = np.concatenate([np.arange(1000, 100, -5) * 10 ** (12 - nines) for nines in range(13)])
EDGES: Floats = np.append((10**15 - _GAPS) / 1e15, 1.0)
BINS = 2 * len(EDGES)
ENTRY = np.dtype([("bin", "<u2"), ("count", "<u4")])
"""A stored histogram is a run of these. A bin may come more than once."""


def bins_of(score: Floats, question: Question) -> Ints:
    """Give each score's bin. Those of a yes/no question's noes follow all the others."""
    confidence = question.confidence(score)
    first_bin = np.where(confidence > score, len(EDGES), 0)
    bins: Ints = first_bin + np.searchsorted(EDGES, confidence, side="right") - 1
    return bins


def pack(bins: Ints, counts: Any) -> bytes:
    """Give the stored form of some counts."""
    entries = np.empty(len(bins), ENTRY)
    entries["bin"], entries["count"] = bins, counts
    return entries.tobytes()


def _totals(stored: bytes) -> tuple[Ints, Ints]:
    entries = np.frombuffer(stored, ENTRY)
    counts = np.bincount(entries["bin"], entries["count"]).astype(np.int64)
    bins = np.flatnonzero(counts)
    return bins, counts[bins]


def joined(first: bytes, second: bytes) -> bytes:
    """Add two stored histograms. Short ones are not worth the cost of merging their bins."""
    return first + second if len(first) < 512 else pack(*_totals(first + second))


@dataclass(frozen=True, eq=False)
class ScoreHistogram:
    """The bins that hold any scores, by rising `score`. Refusals are not among them."""

    score: Floats
    """The edge as a raw score: for a yes/no question, as a probability of yes."""
    confidence: Floats
    """The lowest confidence in each bin."""
    counts: Ints

    @classmethod
    def of(cls, stored: Iterable[bytes]) -> ScoreHistogram:
        """Add up stored histograms."""
        bins, counts = _totals(b"".join(stored))
        confidence = EDGES[bins % len(EDGES)]
        score = np.where(bins >= len(EDGES), complement(confidence), confidence)
        order = np.argsort(score, kind="stable")
        return cls(score[order], confidence[order], counts[order])


def read_histogram(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    first_day: int,
    last_day: int,
    facet: str = "all",
    value: str = "",
) -> ScoreHistogram:
    """Give a forecaster's scores over some days, both ends included."""
    return ScoreHistogram.of(
        tx.column(
            """SELECT histogram FROM daily_scores WHERE question = ? AND facet = ?
                AND day BETWEEN ? AND ? AND value = ? AND forecaster_id = ?""",
            (question, facet, first_day, last_day, value, forecaster_id),
        )
    )
