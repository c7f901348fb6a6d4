"""Deciding single items, and the answers that come to stand."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from truing.errors import InputError
from truing.inputs.providers.prediction import Region
from truing.intake import importing
from truing.intake.decide_items import CheckedRequest, decide_entries
from truing.intake.importing import Provenance
from truing.intake.requests import AttachmentLike, DecisionRequest, Outcome, item_id, several
from truing.ledger.base import Base
from truing.policy.given import checked_text
from truing.store import decisions
from truing.store.controls.cache import active_config
from truing.store.decisions import Decision, Feed
from truing.store.transaction import Transaction

MAX_PAGE = 10_000

Requests = Iterable[DecisionRequest | Mapping[str, Any]]


def _entries(requests: Requests) -> list[CheckedRequest]:
    listed, entries = several(requests, DecisionRequest), []
    try:
        for request in listed:
            entries.append(CheckedRequest.of(request))
    except InputError as error:
        if len(listed) == 1:
            raise
        raise type(error)(f"Request {len(entries) + 1:,} of {len(listed):,}: {error}") from None
    return entries


class Deciding(Base):
    """Deciding single items, and the answers that come to stand."""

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
        return self.database.write_merged(self._decide_entries, [CheckedRequest.of(asked)])[0]

    def decide_all(self, requests: Requests) -> list[Decision]:
        """Decide several requests, such as the fields of one document: all of them, or none."""
        return self.database.write_merged(self._decide_entries, _entries(requests))

    def decide_all_async(self, requests: Requests) -> Awaitable[list[Decision]]:
        """Like `decide_all`, without blocking an event loop."""
        return self.database.write_merged_async(self._decide_entries, _entries(requests))

    def _decide_entries(self, tx: Transaction, entries: Sequence[CheckedRequest]) -> list[Decision]:
        return decide_entries(tx, entries, self._now())

    def record_outcomes(
        self, outcomes: Outcome | Iterable[Outcome | Mapping[str, Any]], *, by: str | None = None
    ) -> int:
        """Record what turned out to be true of decided items, all or none. Count the new ones.

        An outcome becomes the answer that stands. It is evidence only if it is `random` and its
        item was drawn for audit.
        """
        groups = defaultdict(list)
        for each in several(outcomes, Outcome):
            groups[each.question, bool(each.random)].append((item_id(each.item), each.answer))

        def record(tx: Transaction) -> int:
            added = 0
            for (name, random), answers in groups.items():
                question = active_config(tx).question(tx, name).question
                truths = [(item, question.parse_answer(answer)) for item, answer in answers]
                origin = Provenance(source="outcome", random=random, blind=True, actor=by)
                added += importing.add_labels(tx, question, truths, origin, self._now())[0]
            return added

        return self.database.write(record)

    def decision(self, question: str, item: str | int) -> Decision | None:
        """Give the stored decision, or None. Its `final` is the answer that stands."""
        with self.database.read() as tx:
            name = checked_text(question, "A question's name")
            found = decisions.read_decisions(tx, item_id(item), name)
            if not found:
                active_config(tx).question(
                    tx, name
                )  # a misspelt question is an error, and not None
        return found[0] if found else None

    def decisions(self, item: str | int) -> list[Decision]:
        """Give the decisions on all of an item's questions."""
        with self.database.read() as tx:
            return decisions.read_decisions(tx, item_id(item))

    def feed(self, after: int = 0, limit: int = 1000) -> Feed:
        """Give the answers that have come to stand since a cursor, oldest first.

        An automated answer is returned by `decide`, so it appears only if it is overturned.
        """
        if not (isinstance(after, Integral) and 0 <= after < 2**63 and 1 <= limit <= MAX_PAGE):
            raise InputError(
                f"after must be 0 or a cursor from the feed, and limit from 1 to {MAX_PAGE:,}."
            )
        with self.database.read() as tx:
            return decisions.read_feed(tx, int(after), int(limit))
