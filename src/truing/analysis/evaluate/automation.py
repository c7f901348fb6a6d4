"""Which rows a certificate automates, and where among them its tolerance is not kept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from truing.analysis.certification import ranked_by
from truing.analysis.documents import has_even_weights, in_documents_with, one_row_each
from truing.analysis.evaluate.sample import Sample
from truing.inputs.scored import Scored
from truing.policy.certificate import Certificate
from truing.policy.ranker import Ranker
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.intervals import Rate


@dataclass(frozen=True, eq=False)
class Automation:
    """The automated rows, and the tolerance that applies to each row."""

    rows: Bools
    max_error: Floats | float
    judged: Bools
    """The automated rows whose errors are counted. Those that trained a ranker would flatter it."""
    reviewed: Bools
    """The rows that go to a person, who could be shown the model's answer."""

    @classmethod
    def of(
        cls,
        certificate: Certificate,
        scored: Scored,
        ranker: Ranker | None = None,
        trained: Bools | None = None,
    ) -> Automation:
        """Mark the rows that reach the threshold of their scope."""
        scopes = certificate.scopes
        score = ranked_by(ranker, scored)
        rates: Floats | float
        if certificate.threshold is not None:
            rows, rates = score >= certificate.threshold, scopes.rates[None]
        else:
            places = scopes.places(scored)  # the last place is for rows in no scope
            rows = score >= certificate.thresholds()[places]
            rates = np.array([*scopes.rates.values(), 0])[places]
        if certificate.per == "document":  # which holds no answer or cohort to a rate of its own
            rates = 1.0
        judged = rows if trained is None else rows & ~trained
        return cls(rows, rates, judged, ~rows & ~np.isnan(score))

    def take(self, rows: Ints) -> Automation:
        """Keep some rows."""
        rates = self.max_error if isinstance(self.max_error, float) else self.max_error[rows]
        return Automation(self.rows[rows], rates, self.judged[rows], self.reviewed[rows])

    def over_tolerance(self, sample: Sample, group: Ints, groups: int, risk: float) -> Bools:
        """Mark the groups whose automated error is shown to be over tolerance.

        The chance of marking any group that is truly within it is at most `risk`, however many
        groups there are. A group under several tolerances is held to the loosest.
        """
        allowed = np.zeros(groups)
        if isinstance(self.max_error, float):
            allowed += self.max_error
        else:
            np.maximum.at(allowed, group[self.rows], self.max_error[self.rows])
        right = sample.tally(~sample.wrong, self.judged & sample.scored.labelled, group, groups)
        p_values = right.p_value(1 - allowed, sample.heaviest(group, groups, self.rows))
        return _holm(np.where(right.hits + right.misses > 0, p_values, np.nan), risk)


def passed_untouched(sample: Sample, automated: Bools) -> Rate | None:
    """Give the share of documents whose every row is `automated`, which takes no label to know.

    There is none unless every row has a document, or if fields were sampled apart.
    """
    scored = sample.scored
    if scored.document is None or scored.stray_fields:
        return None
    if sample.mass is not None and not has_even_weights(scored):
        return None
    rows = one_row_each(scored.document)
    return sample.take(rows).share(~in_documents_with(scored, ~automated)[rows])


def _holm(p_values: Floats, risk: float) -> Bools:
    """Reject so that any false rejection has probability at most `risk`. NaN is not a test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    passed = p_values[order] <= risk / np.arange(len(order), 0, -1)
    rejected = np.zeros(len(p_values), dtype=bool)
    rejected[order] = np.logical_and.accumulate(passed)
    return rejected
