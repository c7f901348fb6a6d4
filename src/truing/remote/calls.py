"""An application's calls, each written once. `Ledger`'s methods describe them in full."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from msgspec.structs import asdict

from truing.errors import InputError
from truing.intake import messages
from truing.intake.checked_request import CheckedRequest, Requests, check_requests
from truing.intake.requests import (
    AttachmentLike,
    DecisionRequest,
    Outcome,
    item_id,
    item_ids,
    read_seconds,
    several,
    signed,
)
from truing.policy.given import checked_text, cohort_text
from truing.remote.encoding import encode, encode_requests
from truing.remote.link import Link
from truing.store.decision import Decision
from truing.store.feed_page import Feed, check_page

if TYPE_CHECKING:
    import polars as pl

    from truing.inputs.options import ReadingOptions, Source
    from truing.inputs.providers.region import Region
    from truing.intake.dates import DateLike
    from truing.intake.table_columns import Names
    from truing.ledger.erasing import Erased
    from truing.progress import Progress
    from truing.status.case import Case
    from truing.status.items import ItemPage

T = TypeVar("T")

_LONG_CALL_SECONDS = 120
"""What erasing, searching and deciding a table may take beyond the timeout."""
_SECONDS_AN_ENTRY = 0.002


class AsyncRemoteLedger:
    """A ledger on another machine, for one event loop. Get one from `truing.connect_async`."""

    def __init__(self, link: Link[Any]) -> None:
        self._link = link
        self.location = link.url

    async def decide(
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
        """Route one item and record the decision, as `Ledger.decide` does."""
        given = {name: value for name, value in locals().items() if name != "self"}
        return (await self._decide([CheckedRequest.of(DecisionRequest(**given))]))[0]

    async def decide_all(self, requests: Requests) -> list[Decision]:
        """Decide up to 10,000 requests, all of them or none, as `Ledger.decide_all` does."""
        return await self._decide(check_requests(requests))

    async def _decide(self, entries: Sequence[CheckedRequest]) -> list[Decision]:
        body, extra = encode_requests(entries), len(entries) * _SECONDS_AN_ENTRY
        return await self._link.call(
            "/v1/decisions", list[Decision], body=body, extra_seconds=extra
        )

    async def decide_many(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        cohorts: Names | None = None,
        content: Names | None = None,
        review: str | None = None,
        progress: Progress | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> pl.DataFrame:
        """Decide every row of a file or data frame, as `Ledger.decide_many` does.

        The table goes in one request, so it may have up to 32 MB and 2,000,000 cells.
        """
        from truing.intake import sent_tables

        named = {"model": model, "wording": wording, "cohorts": cohorts, "content": content}
        frame, asked = await self._link.compute(
            lambda: sent_tables.table_to_send(table, reading, question, review=review, **named)
        )
        decided = await self._long_call("/v1/tables", messages.DecidedTable, asked)
        if progress:
            progress(len(decided.places), len(decided.places))
        return sent_tables.received_results(frame, decided)

    async def record_outcomes(
        self, outcomes: Outcome | Iterable[Outcome | Mapping[str, Any]], *, by: str | None = None
    ) -> int:
        """Record up to 10,000 outcomes, all of them or none, as `Ledger.record_outcomes` does."""
        sent = [asdict(each) | {"item": item_id(each.item)} for each in several(outcomes, Outcome)]
        recorded = await self._link.call(
            "/v1/outcomes",
            messages.Recorded,
            query={"by": by and checked_text(by, "by")},
            body=encode(sent),
            extra_seconds=len(sent) * _SECONDS_AN_ENTRY,
        )
        return recorded.outcomes

    async def decision(self, question: str, item: str | int) -> Decision | None:
        """Look up the decision on one question for one item, as `Ledger.decision` does."""
        query = _about(item, checked_text(question, "A question's name"))
        found = await self._link.call("/v1/item", list[Decision], query=query)
        return found[0] if found else None

    async def decisions(self, item: str | int) -> list[Decision]:
        """Look up the decisions on all of an item's questions, as `Ledger.decisions` does."""
        return await self._link.call("/v1/item", list[Decision], query=_about(item, None))

    async def wait(
        self, item: str | int, timeout: float = 30, *, question: str | None = None
    ) -> list[Decision]:
        """Wait until an item's answers stand or the time is up, as `Ledger.wait` does."""
        seconds, query = read_seconds(timeout, "timeout"), _about(item, question)
        return await self._wait(
            "/v1/answers",
            list[Decision],
            query,
            seconds,
            lambda found: all(d.settled for d in found),
        )

    async def feed(self, after: int = 0, limit: int = 1000, *, wait: float = 0) -> Feed:
        """List the answers that have come to stand since a cursor, as `Ledger.feed` does."""
        check_page(after, limit)
        seconds, query = read_seconds(wait, "wait"), {"after": int(after), "limit": int(limit)}
        return await self._wait("/v1/feed", Feed, query, seconds, lambda page: page.resolutions)

    async def _wait(
        self,
        path: str,
        gives: type[T],
        query: Mapping[str, Any],
        seconds: float,
        is_ready: Callable[[T], object],
    ) -> T:
        end = monotonic() + seconds
        while True:
            found = await self._link.call(path, gives, query=query, wait_until=end)
            if is_ready(found) or monotonic() >= end:
                return found

    async def cancel(
        self, item: str | int, *, by: str, reason: str, question: str | None = None
    ) -> list[Decision]:
        """Withdraw the reviews of an item that needs no answer, as `Ledger.cancel` does."""
        asked = messages.CancelRequest(**_about(item, question), **signed(by, reason))
        return await self._link.call("/v1/cancel", list[Decision], body=encode(asked))

    async def case(self, item: str | int) -> Case:
        """Return all that is recorded of one item, as `Ledger.case` does."""
        from truing.status.case import Case

        return await self._link.call("/v1/case", Case, query=_about(item, None))

    async def items(
        self,
        question: str | Sequence[str] | None = None,
        route: str | None = None,
        state: str | None = None,
        *,
        cohorts: Mapping[str, object] | None = None,
        since: DateLike | None = None,
        until: DateLike | None = None,
        item: str | int | None = None,
        text: str | None = None,
        before: int | None = None,
        limit: int = 50,
    ) -> ItemPage:
        """List a page of the decisions that meet every filter, as `Ledger.items` does."""
        from truing.status.items import ItemPage

        asked = messages.SearchRequest(
            question=question,  # type: ignore[arg-type]
            route=route,
            state=state,
            cohorts={cohort_text(k): cohort_text(v) for k, v in (cohorts or {}).items()},
            since=None if since is None else str(since),
            until=None if until is None else str(until),
            item=None if item is None else item_id(item),
            text=str(text or ""),
            before=before,
            limit=limit,
        )
        return await self._long_call("/v1/search", ItemPage, asked)

    async def erase(
        self,
        items: str | int | Iterable[str | int],
        *,
        by: str,
        reason: str,
        values: bool = True,
        reseal: bool = False,
    ) -> Erased:
        """Remove items' content for good, as `Ledger.erase` does. No token may `reseal`."""
        from truing.ledger.erasing import Erased

        if reseal:
            raise InputError(
                "Resealing voids the ledger's checkpoints, so no token may do it. Run "
                "`truing erase --reseal` with the ledger itself."
            )
        who = signed(by, reason)
        asked = messages.EraseRequest(items=[*item_ids(items)], values=bool(values), **who)
        return await self._long_call("/v1/erase", Erased, asked)

    async def _long_call(self, path: str, gives: type[T], asked: object) -> T:
        body = await self._link.compute(lambda: encode(asked))
        return await self._link.call(path, gives, body=body, extra_seconds=_LONG_CALL_SECONDS)

    async def close(self) -> None:
        """Close the connections."""
        await self._link.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"<AsyncRemoteLedger at {self.location}>"


def _about(item: str | int, question: str | None) -> dict[str, Any]:
    name = None if question is None else checked_text(question, "A question's name")
    return {"item": item_id(item), "question": name}
