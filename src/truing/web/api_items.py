"""The API's calls on whole items and tables. Each docstring is a public description.

An id goes in the query or the body, since proxies rewrite paths that hold dots and slashes.
"""

from typing import Annotated, Any

from fastapi import Request, Response
from msgspec.structs import asdict

from truing.errors import check_options
from truing.inputs.options import ReadingOptions, descriptions
from truing.intake.messages import (
    CancelRequest,
    DecidedTable,
    EraseRequest,
    SearchRequest,
    TableRequest,
)
from truing.ledger.erasing import Erased
from truing.ledger.waiting import settling
from truing.status.case import Case
from truing.status.items import ItemPage
from truing.store.decision import Decision
from truing.web.access import ledger_of
from truing.web.bodies import answer_body, decode, json_response
from truing.web.openapi import api_router, shapes
from truing.web.tokens import acting, needs
from truing.web.waiters import Seconds

Application = Annotated[str, needs("decide")]

_TABLE_OPTIONS = ("model", "wording", "cohorts", "content", "review")

router = api_router()
_READ, _READ_DECISIONS = [needs("read")], [needs("read", limited=True)]


@router.get("/v1/item", dependencies=_READ_DECISIONS, openapi_extra=shapes(gives=list[Decision]))
def find_decisions(request: Request, item: str, question: str | None = None) -> Response:
    """List an item's decisions, or only that for one question. An unknown item has none."""
    if question is None:
        return json_response(ledger_of(request).decisions(item))
    found = ledger_of(request).decision(question, item)
    return json_response([found] if found else [])


@router.get("/v1/answers", dependencies=_READ_DECISIONS, openapi_extra=shapes(gives=list[Decision]))
async def wait_for_answers(
    request: Request, item: str, question: str | None = None, wait: Seconds = 0
) -> Response:
    """Give an item's decisions once all are `settled`, or as they stand after `wait` seconds."""
    awaited = settling(item, question)
    return json_response(await request.app.state.waiters.wait((item, question), awaited, wait))


@router.post("/v1/cancel", openapi_extra=shapes(takes=CancelRequest, gives=list[Decision]))
async def cancel(request: Request, token: Application) -> Response:
    """Withdraw an item's reviews, but never an audit, and give its decisions as they now stand."""

    def work(body: bytes) -> list[Decision]:
        asked = decode(body, CancelRequest)
        return ledger_of(request).cancel(**asdict(asked) | {"by": acting(asked.by, token)})

    return await answer_body(request, work)


@router.post("/v1/erase", openapi_extra=shapes(takes=EraseRequest, gives=Erased))
async def erase(request: Request, token: Application) -> Response:
    """Remove items' content, attachments and values for good."""

    def work(body: bytes) -> Erased:
        asked = decode(body, EraseRequest)
        by = acting(asked.by, token)
        return ledger_of(request).erase(
            asked.items, by=by, reason=asked.reason, values=asked.values
        )

    return await answer_body(request, work)


@router.get("/v1/case", dependencies=_READ, openapi_extra=shapes(gives=Case))
def case(request: Request, item: str) -> Response:
    """Give all that is recorded of one item."""
    return json_response(ledger_of(request).case(item))


@router.post(
    "/v1/search", dependencies=_READ, openapi_extra=shapes(takes=SearchRequest, gives=ItemPage)
)
async def search(request: Request) -> Response:
    """List a page of the decisions that meet every filter, the latest first."""
    items = ledger_of(request).items
    return await answer_body(request, lambda body: items(**asdict(decode(body, SearchRequest))))


@router.post("/v1/tables", openapi_extra=shapes(takes=TableRequest, gives=DecidedTable))
async def decide_table(request: Request, token: Application) -> Response:
    """Decide every row of a table. It is checked whole, and repeating the call is safe."""

    def work(body: bytes) -> DecidedTable:
        from truing.intake.sent_tables import received_table, sent_results  # these load Polars

        sent = decode(body, TableRequest)
        options: dict[str, Any] = {name: getattr(sent, name) for name in _TABLE_OPTIONS}
        check_options(sent.reading, descriptions(ReadingOptions))
        options |= sent.reading
        table = received_table(sent)
        return sent_results(ledger_of(request).decide_many(sent.question, table, **options))

    return await answer_body(request, work)
