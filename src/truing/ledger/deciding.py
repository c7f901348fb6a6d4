"""Deciding items, and looking up what stands."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from truing.errors import InputError
from truing.inputs.providers import Region
from truing.inputs.reading import Reading, Source
from truing.ledger.base import Base
from truing.ledger.requests import (
    MAX_WORDING,
    AttachmentLike,
    DecisionRequest,
    checked_text,
    item_id,
    several,
)
from truing.ledger.singles import Entry, decide_entries
from truing.store import decisions, summaries
from truing.store.decisions import Decision, Feed
from truing.store.steering import steering
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    import polars as pl

    from truing.ledger.bulk import Progress
    from truing.ledger.sheet import Names, Sheet

MAX_PAGE = 10_000

Requests = Iterable[DecisionRequest | Mapping[str, Any]]


def _entries(requests: Requests) -> list[Entry]:
    listed, entries = several(requests, DecisionRequest), []
    try:
        for request in listed:
            entries.append(Entry.of(request))
    except InputError as error:
        if len(listed) == 1:
            raise
        raise type(error)(f"Request {len(entries) + 1:,} of {len(listed):,}: {error}") from None
    return entries


class Deciding(Base):
    """Deciding items, and looking up what stands."""

    def decide(
        self,
        question: str,
        *,
        item: str | int,
        model: str | None = None,
        probability: float | None = None,
        predicted: Any = None,
        confidence: float | None = None,
        probabilities: Mapping[Any, float] | Sequence[float] | None = None,
        response: Any = None,
        request: Any = None,
        key: str | int | None = None,
        wording: str | None = None,
        content: str | dict[str, Any] | None = None,
        attachments: Iterable[AttachmentLike] | None = None,
        region: Region | None = None,
        cohorts: Mapping[str, Any] | None = None,
        amount: float | None = None,
    ) -> Decision:
        """Route one item and record it.

        Give the `probability` of yes, or the `predicted` answer with its `confidence`, or the
        `probabilities` of the labels; or else a provider's `response`, with its `request` and the
        `key` of the answer in it. With none of these it is a refusal, and goes to a person.

        A repeat gives the stored decision, whatever the scores. Other `content`, `attachments`,
        `cohorts` or `amount` under the same id raise ConflictError.
        """
        asked = DecisionRequest(
            question=question,
            item=item,
            model=model,
            probability=probability,
            predicted=predicted,
            confidence=confidence,
            probabilities=probabilities,  # type: ignore[arg-type]
            response=response,
            request=request,
            key=key,
            wording=wording,
            content=content,
            attachments=attachments,  # type: ignore[arg-type]
            region=region,
            cohorts=cohorts,  # type: ignore[arg-type]
            amount=amount,
        )
        return self.database.write_merged(self._decide_entries, [Entry.of(asked)])[0]

    def decide_all(self, requests: Requests) -> list[Decision]:
        """Decide several requests, such as the fields of one document: all of them, or none."""
        return self.database.write_merged(self._decide_entries, _entries(requests))

    def decide_all_async(self, requests: Requests) -> Awaitable[list[Decision]]:
        """Like `decide_all`, without blocking an event loop."""
        return self.database.write_merged_async(self._decide_entries, _entries(requests))

    def _decide_entries(self, tx: Transaction, entries: Sequence[Entry]) -> list[Decision]:
        return decide_entries(tx, entries, self._now())

    def decide_many(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        cohorts: Names | None = None,
        content: Names | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> pl.DataFrame:
        """Decide a file or data frame that has an ``id`` column.

        It comes back with ``route``, ``answer``, ``calibrated``, ``policy_version`` and
        ``audited``. `cohorts` names columns to record besides those that the settings name; by
        default ``source``, ``channel``, ``region``, ``document_type`` and ``amount_band``.
        `content` names the columns that reviewers see; by default ``content`` or ``text``.

        The whole table is checked first, and then recorded in steps. If a call is cut short,
        repeat it: rows already recorded give their stored result.
        """
        import polars as pl

        from truing.ledger import bulk

        with self.database.read() as tx:
            policies = steering(tx).question(tx, question).policies(tx)
        ranked = any(policy.needs_whole_days for policy in policies)
        sheet = self._read_sheet(
            question,
            table,
            reading,
            model=model,
            wording=wording,
            cohorts=cohorts,
            content=content,
            needs=("amount", "time") if ranked else ("amount",),
        )
        with self.database.read() as tx:
            bulk.check_conflicts(tx, sheet)
        results = [
            self.database.write(bulk.decide_rows, sheet, rows, wording, self._now())
            for rows in bulk.steps(
                len(sheet), len(sheet) + 1 if ranked else bulk.step_for(sheet), progress
            )
        ]
        found = pl.concat(results) if results else pl.DataFrame(schema=bulk.RESULTS)
        frame = sheet.table.frame
        clashes = {name: f"{name}_given" for name in frame.columns if name in bulk.RESULTS}
        return (frame.rename(clashes) if clashes else frame).hstack(found)

    def score(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> int:
        """Log another forecaster's scores for known items, routing nothing. Count the new ones.

        Scoring the audited items lets a new model be certified with no new labelling.
        """
        from truing.ledger import bulk

        sheet = self._read_sheet(
            question, table, reading, model=model, wording=wording, cohorts=(), content=()
        )
        with self.database.read() as tx:
            for rows in bulk.steps(len(sheet), bulk.STEP):
                bulk.check_known(tx, sheet, rows)
        return sum(
            self.database.write(bulk.score_rows, sheet, rows, wording, self._now())
            for rows in bulk.steps(len(sheet), bulk.step_for(sheet), progress)
        )

    def _read_sheet(
        self,
        question: str,
        table: Source,
        reading: Mapping[str, Any],
        *,
        wording: str | None,
        **options: Any,
    ) -> Sheet:
        from truing.ledger.sheet import read_sheet

        checked_text(wording or "", "wording", MAX_WORDING)
        with self.database.read() as tx:
            state = steering(tx).question(tx, question)
            policies = state.policies(tx)
        usual = [*state.settings.named_cohorts, *(c for p in policies for c in p.cohorts)]
        return read_sheet(
            table, state.question, Reading.of(**reading), usual_cohorts=usual, **options
        )

    def decision(self, question: str, item: str | int) -> Decision | None:
        """Give the stored decision, or None. Its `final` is the answer that stands."""
        with self.database.read() as tx:
            name = checked_text(question, "A question's name")
            found = decisions.read_decisions(tx, item_id(item), name)
            if not found:
                steering(tx).question(tx, name)  # a misspelt question is an error, and not None
        return found[0] if found else None

    def decisions(self, item: str | int) -> list[Decision]:
        """Give the decisions on all of an item's questions."""
        with self.database.read() as tx:
            return decisions.read_decisions(tx, item_id(item))

    def feed(self, after: int = 0, limit: int = 1000) -> Feed:
        """Give the answers that have come to stand since a cursor, oldest first.

        An automated answer is returned by `decide`, so it appears only if it is overturned.
        """
        if not (0 <= after < 2**63 and 1 <= limit <= MAX_PAGE):
            raise InputError(
                f"after must be 0 or a cursor from the feed, and limit from 1 to {MAX_PAGE:,}."
            )
        with self.database.read() as tx:
            return decisions.read_feed(tx, after, limit)

    def summarise(self) -> None:
        """Bring the daily summaries up to date. Status and checks do so themselves."""
        with self.database.read() as tx:
            current = summaries.is_current(tx)
        if not current:
            self.database.write(summaries.summarise)
