"""The HTTP API for applications. Each endpoint's docstring is its public description."""

from typing import Annotated, Any

import msgspec
from anyio import CapacityLimiter, to_thread
from fastapi import Query, Request, Response

from truing.errors import InputError, LimitError, NotFoundError
from truing.intake.messages import Recorded
from truing.intake.requests import DecisionRequest, Outcome
from truing.ledger.ledger import Ledger
from truing.ledger.waiting import news
from truing.store.decision import Decision
from truing.store.feed_page import MAX_PAGE, Feed
from truing.web import api_items, api_reviews
from truing.web.access import ledger_of
from truing.web.bodies import EncodedJson, answer_body, check_shape, decode, is_light, json_response
from truing.web.health import Health
from truing.web.metrics import Metrics
from truing.web.openapi import api_router, describe, shapes
from truing.web.tokens import acting, needs
from truing.web.waiters import Seconds

DECISIONS = "/v1/decisions"
MAX_BATCH = 10_000

Requests = DecisionRequest | list[DecisionRequest]
Outcomes = Outcome | list[Outcome]


class Decider:
    """Turns the body of a request for decisions into that of its reply."""

    def __init__(self, ledger: Ledger, metrics: Metrics, large_bodies: CapacityLimiter) -> None:
        self._ledger, self._metrics, self._large_bodies = ledger, metrics, large_bodies

    async def decide(self, body: bytes) -> bytes:
        """Record the decisions. Only a light body is read on the event loop."""
        if is_light(body):
            decisions = await self._ledger.decide_all_async(_requests(body))
        else:
            decisions = await to_thread.run_sync(
                lambda: self._ledger.decide_all(_requests(body)), limiter=self._large_bodies
            )
        for decision in decisions:
            self._metrics.decision(decision.question, decision.route).inc()
        return msgspec.json.encode(decisions[0] if body.rstrip()[-1:] == b"}" else decisions)


router = api_router()
"""Each of its routes says what it `needs` of a token."""
public = api_router()
_DECIDE, _READ = needs("decide", limited=True), needs("read", limited=True)


@router.post(
    DECISIONS,
    dependencies=[_DECIDE],
    openapi_extra=shapes(takes=Requests, gives=Decision | list[Decision]),
)
async def decide(request: Request) -> Response:
    """Decide one item, or a list of them, from scores or from a provider's response.

    The answer comes once the records are on disk. A list is recorded whole or not at all.
    Repeating a call is safe: it gives the stored decisions.
    """
    return EncodedJson(await request.app.state.decider.decide(await request.body()))


@router.get(
    "/v1/items/{item:path}", dependencies=[_READ], openapi_extra=shapes(gives=list[Decision])
)
def item_decisions(request: Request, item: str) -> Response:
    """List the decisions on all of an item's questions."""
    return json_response(ledger_of(request).decisions(item))


@router.get(
    DECISIONS + "/{question}/{item:path}",
    dependencies=[_READ],
    openapi_extra=shapes(gives=Decision),
)
def look_up(request: Request, question: str, item: str) -> Response:
    """Look a decision up. Its `final` is the answer that stands."""
    if decision := ledger_of(request).decision(question, item):
        return json_response(decision)
    raise NotFoundError(f"No decision on {question!r} is recorded for that item.")


@router.get("/v1/feed", dependencies=[_READ], openapi_extra=shapes(gives=Feed))
async def feed(
    request: Request,
    after: Annotated[int, Query(ge=0, lt=2**53)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
    wait: Seconds = 0,
) -> Response:
    """List answers as they come to stand. Pass each reply's `cursor` as the next `after`.

    With `wait`, an empty page is held back for up to that many seconds, until it has an entry.
    """
    if "cursor" in request.query_params:  # ignoring it would give the first page for ever
        raise InputError("Pass the cursor as after, as in /v1/feed?after=0.")
    awaited = news(after, limit)
    return json_response(await request.app.state.waiters.wait((after, limit), awaited, wait))


@router.post("/v1/outcomes", openapi_extra=shapes(takes=Outcomes, gives=Recorded))
async def record_outcomes(
    request: Request, token: Annotated[str, _DECIDE], by: str | None = None
) -> Response:
    """Record what turned out to be true of one decided item, or of a list of them."""

    def record(body: bytes) -> Recorded:
        return Recorded(
            ledger_of(request).record_outcomes(_batch(body, Outcomes), by=acting(by, token))
        )

    return await answer_body(request, record)


@router.get("/v1/status", dependencies=[_READ], openapi_extra=shapes(gives=dict[str, Any]))
def status(request: Request, question: str | None = None) -> Response:
    """Give what `truing status --json` prints, for one question or for all."""
    return Response(ledger_of(request).status(question).to_json(), media_type="application/json")


@router.get("/metrics", dependencies=[_READ], openapi_extra=shapes(gives=None))
def metrics(request: Request) -> Response:
    """Give this process's counters and the queue's size, in Prometheus's text format."""
    text = request.app.state.metrics.text(ledger_of(request))
    return Response(text, media_type="text/plain; version=0.0.4")


@public.get("/health", openapi_extra=shapes(gives=Health))
async def health(request: Request) -> Response:
    """Answer 200 while the ledger can be read and written, and 503 otherwise."""
    await request.app.state.health.check()
    return json_response(Health())


@public.get("/openapi.json", openapi_extra=shapes(gives=dict[str, Any]))
def openapi(request: Request) -> Response:
    """Give this description."""
    return json_response(
        describe(
            [router, api_items.router, api_reviews.router], public, request.app.state.options.prefix
        )
    )


def _requests(body: bytes) -> list[DecisionRequest]:
    requests: list[DecisionRequest] = _batch(body, Requests)
    for each in requests:
        for payload in (each.response, each.request):
            if isinstance(payload, str):  # JSON inside a string, which is yet to be parsed
                check_shape(payload.encode())
    return requests


def _batch(body: bytes, kind: Any) -> list[Any]:
    decoded = decode(body, kind)
    if not isinstance(decoded, list):
        return [decoded]
    if len(decoded) > MAX_BATCH:
        raise LimitError(
            f"This list has {len(decoded):,} entries, and the limit is {MAX_BATCH:,}. Split it."
        )
    return decoded
