"""The states that an audit passes through, and how each of them counts.

| State     | In the error detector       | In an attempt | In a reported rate |
|-----------|-----------------------------|---------------|--------------------|
| UNOPENED  | right; left out from a week | left out      | unresolved         |
| OPENED    | right                       | wrong         | overdue in a week  |
| DISPUTED  | right                       | wrong         | overdue in a week  |
| SETTLED   | as labelled                 | as labelled   | as labelled        |
| AMBIGUOUS | wrong                       | wrong         | unresolved         |

- An attempt waits for its opened and disputed audits until the last of them is a week old. It is
  run again as they are resolved.
- Once an opened or disputed audit has waited a month, the detector is also run with those of that
  age as wrong. If that shows a breach, automation stops.
- Where outside labels settle audits, errors may come first. The detector then keeps the unopened
  audits as right, however old they are.
- An overdue audit is unresolved in a rate's interval, and wrong in its estimate.
- A settled audit of a refusal has no answer to judge, so a rate counts it as unresolved.
- The detectors of cost and calibration leave out unopened audits, and find no loss in any other
  that lacks a label.
"""

from collections.abc import Iterable
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from truing.stats.arrays import Bools


class AuditState(StrEnum):
    """How far an audit has come. The values are what the ledger stores."""

    UNOPENED = "pending"
    """It was drawn, and nobody has seen it."""
    OPENED = "opened"
    """Someone has seen it, and has skipped it, let its lease run out, or answered it not blind."""
    DISPUTED = "disputed"
    """It waits for an adjudicator."""
    SETTLED = "settled"
    """It has a label."""
    AMBIGUOUS = "ambiguous"
    """It was ruled to have no one right answer."""

    @classmethod
    def of_label(cls, value: str | None) -> "AuditState":
        """Return the state in which a label leaves an audit. None is a ruling of ambiguous."""
        return cls.AMBIGUOUS if value is None else cls.SETTLED


UNDISPUTED = (AuditState.UNOPENED, AuditState.OPENED)
"""The states from which an audit can still be opened or disputed."""
AWAITING_LABEL = (AuditState.OPENED, AuditState.DISPUTED)
"""Seen and not resolved. Why that is may depend on the truth, so an attempt counts them wrong."""
RESOLVED = (AuditState.SETTLED, AuditState.AMBIGUOUS)


def is_in(states: ArrayLike, *wanted: AuditState) -> Bools:
    """Mark the entries of a column of stored states that are any of the `wanted` ones."""
    column = np.asarray(states)
    found = np.zeros(len(column), dtype=bool)
    for state in wanted:
        found |= column == state.value
    return found


def sql_list(states: Iterable[AuditState]) -> str:
    """Write some states as an SQL list.

    >>> sql_list(RESOLVED)
    "('settled', 'ambiguous')"
    """
    return "(" + ", ".join(f"'{state}'" for state in states) + ")"


def label_state_sql(column: str) -> str:
    """Give SQL for an export's ``label_state``, which calls every unresolved audit pending."""
    return f"CASE WHEN {column} IN {sql_list(AWAITING_LABEL)} THEN 'pending' ELSE {column} END"
