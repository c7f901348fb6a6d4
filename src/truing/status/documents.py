"""How many documents have a wrong automated value. `store.documents` says which ones count."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from truing.stats.intervals import Rate
from truing.status import queries
from truing.store.audit_totals import AuditTotals, with_shared_mistakes
from truing.store.controls.cache import active_config
from truing.store.daily import Window
from truing.store.documents import count_among, read_totals
from truing.store.times import DAY
from truing.store.transaction import Transaction

_NO_DOCUMENTS = AuditTotals()


@dataclass(frozen=True, kw_only=True)
class AuditedDocuments:
    """Of the documents in which anything was automated, those with a wrong automated value."""

    error: Rate


def read_documents(window: Window) -> AuditedDocuments | None:
    """Measure the documents in which a window's question, or `ANY_QUESTION`, was automated."""
    tx, first, last = window.tx, window.first, window.last
    if (totals := read_totals(window)) == _NO_DOCUMENTS:
        return None
    config = active_config(tx)
    names = config.names(tx)
    shared = max(config.question(tx, name).settings.loop.shared_mistakes for name in names)
    return _measure(totals, queries.lowest_inclusion(tx, names, first, last), shared)


def audited_documents(
    tx: Transaction, questions: Collection[str], start: int, end: int, shared_mistakes: float
) -> AuditedDocuments | None:
    """Measure the documents that some questions make, over whole days, as a pack does.

    `shared_mistakes` is the largest that any of the questions states.
    """
    first, last = start // DAY, (end - 1) // DAY
    if len(questions) < 2 or (totals := count_among(tx, questions, first, last)) == _NO_DOCUMENTS:
        return None
    return _measure(totals, queries.lowest_inclusion(tx, questions, first, last), shared_mistakes)


def _measure(
    totals: AuditTotals, min_inclusion: float, shared_mistakes: float
) -> AuditedDocuments | None:
    if not min_inclusion:  # some automated values could never be drawn
        return None
    error = replace(totals, min_inclusion=min_inclusion).rate()
    return AuditedDocuments(error=with_shared_mistakes(error, shared_mistakes))
