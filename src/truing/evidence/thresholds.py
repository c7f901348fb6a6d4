"""A certified threshold as a pack holds it, and working it out again from its labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from truing.stats.certify import certify
from truing.stats.clusters import as_clusters
from truing.stats.flags import Measure, certify_cut

LabelTable = Mapping[str, Any]
"""The columns of a file of labels, as arrays in which NaN is an empty cell."""
NUMBERS = ("confidence", "eligible", "sampled", "correct", "weight", "cluster_hash")
"""The columns from which a threshold follows."""
LABELS_NOT_HELD = (
    "If a policy was fitted on a file, with no signals and no other rule, import that file and "
    "make the pack again. Otherwise ask whoever published it for the labels."
)


@dataclass(frozen=True, kw_only=True)
class ThresholdTest:
    """What some labels had to show. It may be stricter than what the certificate promises."""

    max_error: float
    confidence_level: float
    start_threshold: float = 1.0
    """The highest threshold that was tested."""
    max_weight: float | None = None
    most_lenient: bool = False
    """Whether the most lenient pass was taken whatever it added, as in a ledger of format 1."""
    score: Literal["confidence", "ranker_score"] = "confidence"
    """The column that the threshold is on."""
    measure: Measure | None = None
    """For a flag's cut, what it keeps. The table's `confidence` is then the probability of the
    flagged answer, and `correct` says whether that answer is the truth."""

    def run(self, table: LabelTable) -> float | None:
        """Give the threshold that the labels certify. A drawn row without a label is an error."""
        confidence = np.minimum(table[self.score], self.start_threshold)
        confidence = np.where(table["eligible"] == 1, confidence, np.nan)
        weights = None if np.isnan(table["weight"]).all() else table["weight"]
        cluster = table["cluster_hash"]
        if self.measure:
            return certify_cut(
                self.measure,
                confidence,
                table["correct"],
                table["sampled"] == 1,
                max_error=self.max_error,
                confidence_level=self.confidence_level,
                weights=weights,
                max_weight=self.max_weight,
                cluster=None if np.isnan(cluster).all() else as_clusters(cluster, len(cluster)),
            ).threshold
        return certify(
            confidence,
            table["correct"],
            max_error=self.max_error,
            weights=weights,
            max_weight=self.max_weight,
            pending=(table["sampled"] == 1) & np.isnan(table["correct"]),
            cluster=None if np.isnan(cluster).all() else cluster,
            confidence_level=self.confidence_level,
            most_lenient=self.most_lenient,
        ).threshold


@dataclass(frozen=True, kw_only=True)
class ThresholdRecord:
    """One scope's certified threshold, and the labels behind it."""

    policy_version: int
    """The first policy that had it."""
    model: str
    scope: str
    threshold: float
    labels_from: Literal["attempt", "import", "audits"] | None = None
    """Where the ledger holds the labels: as an attempt of the loop, or as an import or audits that
    have the fingerprint of the file that was fitted. None if it does not hold them."""
    file: str | None = None
    test: ThresholdTest | None = None
    recomputed: float | None = None
    """What the test gave on that file when the pack was made."""
