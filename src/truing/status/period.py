"""What some questions did over the same days, in a number of statements that does not grow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from truing.stats.intervals import Rate, Tally
from truing.status import queries
from truing.store.audit_totals import AuditTotals
from truing.store.daily import DailySums, Window, read_question_sums
from truing.store.transaction import Transaction


class Period:
    """Each part is read on first use, for all of the questions at once, and is keyed by them."""

    def __init__(
        self, tx: Transaction, questions: Sequence[str], first: int, last: int, today: int
    ) -> None:
        self.tx, self.questions = tx, questions
        self.first, self.last, self.today = first, last, today

    def window(self, question: str) -> Window:
        """Give one question's part of it."""
        return Window(self.tx, question, self.first, self.last, self.today)

    @cached_property
    def sums(self) -> dict[str, DailySums]:
        """The totals of all a question's items."""
        return read_question_sums(self.tx, self.questions, self.first, self.last, self.today)

    @cached_property
    def errors(self) -> dict[str, Rate]:
        """What the audits find of the automated items, before any margin for shared mistakes."""
        totals = [self.sums[name].automated_errors for name in self.questions]
        return dict(zip(self.questions, AuditTotals.rates(totals), strict=True))

    @cached_property
    def forecasters(self) -> dict[str, list[queries.ForecasterUse]]:
        """The forecasters that decided, from the one that did so last."""
        return queries.forecasters_used(self.tx, self.questions, self.first, self.last)

    @cached_property
    def shares(self) -> dict[str, tuple[Rate, Rate]]:
        """The share of items that were automated, and the share that passed untouched."""
        touched = queries.count_touched(self.tx, self.questions, self.first, self.last)
        sums = [self.sums[name] for name in self.questions]
        items, automated = np.array([(each.items, each.automated) for each in sums]).T
        untouched = automated - [touched.get(name, 0) for name in self.questions]
        rates = Tally.of_counts(np.concatenate([automated, untouched]), np.tile(items, 2)).rates()
        pairs = zip(rates[: len(sums)], rates[len(sums) :], strict=True)
        return dict(zip(self.questions, pairs, strict=True))
