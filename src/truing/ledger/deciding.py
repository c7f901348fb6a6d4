"""Deciding single items, and the answers that come to stand."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import Any

from truing.inputs.providers.region import Region
from truing.intake.checked_request import CheckedRequest, Requests, check_requests
from truing.intake.decide_items import decide_at_once, decide_entries
from truing.intake.requests import AttachmentLike, DecisionRequest, Outcome, item_id, several
from truing.ledger.base import Base
from truing.policy.given import checked_text
from truing.store import decisions
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.decision import Decision
from truing.store.transaction import Transaction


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
        confidence: Any = None,
        probabilities: Mapping[Any, float] | Sequence[float] | None = None,
        response: Any = None,
        request: Any = None,
        key: str | int | None = None,
        confidence_key: str | None = None,
        wording: str | None = None,
        content: str | dict[str, Any] | None = None,
        attachments: Iterable[AttachmentLike] | None = None,
        region: Region | None = None,
        cohorts: Mapping[str, Any] | None = None,
        amount: float | None = None,
        cluster: str | int | None = None,
        review: str | None = None,
        signals: Mapping[str, Any] | None = None,
    ) -> Decision:
        """Route one item, and record the decision.

        Give the scores in one of the ways below. With none, or with an answer that is none of a
        choice's labels, it is a refusal and goes to a person. Repeating a call is safe: it returns
        the stored decision, whatever the scores, with ``repeat`` set.

        Parameters
        ----------
        question
            The question's name in the settings.
        item
            Your id for the item: text, a whole number or a UUID.
        model
            The exact model version. It may be left out if a `response` names it.
        probability
            For a yes/no question, the probability of yes.
        predicted, confidence
            The model's answer, and its confidence in that answer.
            Tags, a record or rows may be a collection, with a confidence for each part.
        probabilities
            Each label's probability, by label or in the labels' order. They must add up to 1,
            unless a `confidence` is given too.
        response, request, key
            A provider's response in place of the scores, the request that it answers, and which of
            its answers is meant.
        confidence_key
            The member of a language model's JSON reply in which it states its confidence.
        wording
            What the model was asked, if that is not the wording in the settings.
        content, attachments, region
            What reviewers see: text or named values, images or PDFs, and where a field was read.
        cohorts, amount
            Attributes of the item, such as ``{"channel": "app"}``, and the money at stake.
        cluster
            The id of the customer or document that the item belongs to. Items that share one count
            as related. Only a keyed hash of it is stored.
        review
            Why a person must answer, whatever the score. The item goes to one, and keeps its score.
        signals
            What else is known of the item, such as ``{"second_agrees": True}``. Under a policy
            with a ranker, an item that lacks one of its signals goes to a person.

        Returns
        -------
        Decision
            Act on its ``answer`` only if its ``route`` is automate.

        Raises
        ------
        InputError
            If an argument is wrong or over a limit. Nothing is recorded.
        NotFoundError
            If the settings have no such question.
        ConflictError
            If the id is recorded with other content, attachments, cohorts, amount or cluster, or
            if `review` is given for an item that is already automated.
        StorageError
            If the database is busy or out of reach. Repeat the call.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> decision = ledger.decide("urgent", item="t-1", model="m-1", probability=0.98)
        >>> decision.route, decision.answer, decision.repeat
        ('automate', 'yes', False)
        >>> ledger.close()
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
            confidence_key=confidence_key,
            wording=wording,
            content=content,
            attachments=attachments,  # type: ignore[arg-type]
            region=region,
            cohorts=cohorts,  # type: ignore[arg-type]
            amount=amount,
            cluster=cluster,
            review=review,
            signals=signals,  # type: ignore[arg-type]
        )
        return self._decide([CheckedRequest.of(asked)])[0]

    def decide_all(self, requests: Requests) -> list[Decision]:
        """Decide several requests, such as the fields of one document: all of them, or none.

        Parameters
        ----------
        requests
            Each is a `DecisionRequest`, or a dictionary of its members.

        Returns
        -------
        list of Decision
            One for each request, in order.

        Raises
        ------
        ConflictError
            If two requests give different answers for one question and item. Whatever `decide`
            raises can be raised too.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> request = {"question": "urgent", "item": 1, "model": "m-1", "probability": 0.98}
        >>> [decision.repeat for decision in ledger.decide_all([request, request])]
        [False, True]
        >>> ledger.close()
        """
        return self._decide(check_requests(requests))

    def decide_all_async(self, requests: Requests) -> Awaitable[list[Decision]]:
        """Do what `decide_all` does, without blocking an event loop.

        Parameters
        ----------
        requests
            Each is a `DecisionRequest`, or a dictionary of its members.

        Returns
        -------
        awaitable of list of Decision
            Cancelling it does not withdraw the requests.

        Raises
        ------
        OverloadedError
            If too many calls are waiting. Whatever `decide_all` raises can be raised too.
        """
        entries = check_requests(requests)
        return self.database.write_merged_async(self._decide_entries, entries, self._decide_at_once)

    def _decide(self, entries: Sequence[CheckedRequest]) -> list[Decision]:
        return self.database.write_merged(self._decide_entries, entries, self._decide_at_once)

    def _decide_at_once(
        self, database: Database, entries: Sequence[CheckedRequest]
    ) -> list[Decision] | None:
        return decide_at_once(database, entries, self._now())

    def _decide_entries(self, tx: Transaction, entries: Sequence[CheckedRequest]) -> list[Decision]:
        return decide_entries(tx, entries, self._now())

    def record_outcomes(
        self, outcomes: Outcome | Iterable[Outcome | Mapping[str, Any]], *, by: str | None = None
    ) -> int:
        """Record what turned out to be true of decided items: all of the outcomes, or none.

        An outcome becomes the answer that stands. It is evidence only if it is ``random`` and its
        item was drawn for audit. The call is one transaction, for which decisions wait, so give
        more than 10,000 outcomes to `import_outcomes`.

        Parameters
        ----------
        outcomes
            One `Outcome` or several. Each may be a dictionary of its members.
        by
            Who or what supplies them, for the record.

        Returns
        -------
        int
            How many were new.

        Raises
        ------
        NotFoundError
            If an item has no decision.
        InputError
            If an outcome is no answer to its question.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> _ = ledger.decide("urgent", item="t-1", model="m-1", probability=0.98)
        >>> ledger.record_outcomes(truing.Outcome("urgent", "t-1", "no"))
        1
        >>> ledger.decision("urgent", "t-1").final
        'no'
        >>> ledger.close()
        """
        from truing.intake.outcomes import record_outcomes

        return record_outcomes(self.database, several(outcomes, Outcome), by, self._now)

    def decision(self, question: str, item: str | int) -> Decision | None:
        """Look up the decision on one question for one item.

        Parameters
        ----------
        question
            The question's name in the settings.
        item
            Your id for the item: text, a whole number or a UUID.

        Returns
        -------
        Decision or None
            Its ``final`` is the answer that stands. None means that the item is not decided.

        Raises
        ------
        NotFoundError
            If the settings have no such question.
        """
        with self.database.read() as tx:
            name = checked_text(question, "A question's name")
            found = decisions.read_decisions(tx, item_id(item), name)
            if not found:
                active_config(tx).question(tx, name)  # raises if the question is misspelt
        return found[0] if found else None

    def decisions(self, item: str | int) -> list[Decision]:
        """Look up the decisions on all of an item's questions.

        Parameters
        ----------
        item
            Your id for the item: text, a whole number or a UUID.

        Returns
        -------
        list of Decision
            Oldest first. It is empty for an unknown item.
        """
        with self.database.read() as tx:
            return decisions.read_decisions(tx, item_id(item))
