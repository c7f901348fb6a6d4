"""The review and adjudication screens, and the calls that they make."""

from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from truing.accounts.people import User
from truing.errors import ConflictError
from truing.ledger.ledger import Ledger
from truing.policy.question import NOT_PRESENT, Question
from truing.policy.values import parse_money, read_dates, text_key
from truing.review import Reply, Task, claims, leases, replies
from truing.review.lanes import Lanes
from truing.review.session import ReviewerSession
from truing.review.task import NoAnswer
from truing.store.controls.cache import active_config
from truing.store.tasks import Purpose
from truing.web import review_files, review_pages
from truing.web.access import Adjudicator, Reviewer, ledger_of
from truing.web.bodies import json_response, read_json
from truing.web.pages import render
from truing.web.review_sheet import sheet_of

router = APIRouter()
router.include_router(review_files.router)
router.include_router(review_pages.router)

_FEW = msgspec.Meta(max_length=5_000)


class Holding(msgspec.Struct):
    """The tasks that a browser has in hand."""

    holding: Annotated[list[str], _FEW] = []


class Given(msgspec.Struct):
    """The reply to one task."""

    id: str
    answer: str | None = None
    outcome: Literal["unsure", "ambiguous", "skip"] | None = None
    error_class: str | None = None
    guidance: str | None = None


class ItemReplies(msgspec.Struct):
    """The replies for one item, and the active time that they took together."""

    answers: Annotated[list[Given], _FEW]
    seconds: float | None = None


def _screen(request: Request, *, ruling: bool) -> Response:
    with ledger_of(request).database.read() as tx:
        classes = [*active_config(tx).settings.review.taxonomy]
    return render(request, "review.html", ruling=ruling, error_classes=classes)


@router.get("/review")
def review(request: Request, _user: Reviewer) -> Response:
    """Show the review screen. It holds no item: its script asks for those."""
    return _screen(request, ruling=False)


@router.get("/adjudicate")
def adjudicate(request: Request, _user: Adjudicator) -> Response:
    """Show the same screen, for rulings."""
    return _screen(request, ruling=True)


@router.post("/review/next")
async def next_review(request: Request, user: Reviewer) -> Response:
    """Lease an item's tasks, or say why there are none."""
    body = await read_json(request, Holding)
    return await run_in_threadpool(_next, ledger_of(request), user, claims.REVIEWS, body.holding)


@router.post("/adjudicate/next")
async def next_ruling(request: Request, user: Adjudicator) -> Response:
    """Lease an item's adjudications, or say why there are none."""
    body = await read_json(request, Holding)
    return await run_in_threadpool(_next, ledger_of(request), user, claims.RULINGS, body.holding)


def _next(ledger: Ledger, user: User, purposes: tuple[Purpose, ...], held: list[str]) -> Response:
    def take(desk: ReviewerSession) -> list[Task] | str:
        resumed = leases.resume_item(desk, set(held), purposes == claims.RULINGS)
        return resumed or claims.claim_item(desk, purposes) or Lanes(desk).why_idle(purposes)

    taken = ledger.at_desk(user.name, take)
    if isinstance(taken, str):
        return json_response({"sheet": None, "idle": taken})
    with ledger.database.read() as tx:
        return json_response({"sheet": sheet_of(tx, taken), "idle": None})


@router.post("/review/answers")
async def answer(request: Request, user: Reviewer) -> Response:
    """Record the replies for an item, from either screen. The response never depends on them."""
    body = await read_json(request, ItemReplies)
    await run_in_threadpool(_record, ledger_of(request), user, body)
    return json_response({})


def _record(ledger: Ledger, user: User, body: ItemReplies) -> None:
    share = body.seconds and body.seconds / max(len(body.answers), 1)
    given = [
        Reply(
            g.id, NoAnswer(g.outcome) if g.outcome else g.answer, g.error_class, share, g.guidance
        )
        for g in body.answers
    ]
    try:
        ledger.at_desk(user.name, replies.submit, given)
    except ConflictError:
        # One field that is no longer wanted must not cost the reviewer their other answers.
        for reply in given if len(given) > 1 else ():
            with suppress(ConflictError):
                ledger.at_desk(user.name, replies.submit, [reply])
        raise


@router.post("/review/hold")
async def hold(request: Request, user: Reviewer) -> Response:
    """Renew leases, and name the tasks that can no longer be answered."""
    body = await read_json(request, Holding)

    def renew(desk: ReviewerSession) -> list[str]:
        found = {ticket: leases.find_claim(desk, ticket) for ticket in body.holding}
        return [
            ticket for ticket, claim in found.items() if not (claim and leases.renew(desk, claim))
        ]

    return json_response(
        {"lost": await run_in_threadpool(ledger_of(request).at_desk, user.name, renew)}
    )


@router.post("/review/read")
async def read(request: Request, user: Reviewer) -> Response:
    """Say whether a typed value corrects the suggestion on the screen, and whether it looks odd."""
    given = await read_json(request, Given)
    reading = ledger_of(request).beside_desk
    return json_response(
        await run_in_threadpool(reading, user.name, _read, given.id, given.answer or "")
    )


def _read(desk: ReviewerSession, ticket: str, value: str) -> dict[str, object]:
    task = leases.task_in_hand(desk, ticket)
    question = desk.question(task.question)
    # Against the suggestion shown, never the model's answer: this must tell nothing new.
    corrects = task.suggestion is not None and not question.same(value, task.suggestion)
    doubt = value != NOT_PRESENT and _doubt(question, text_key(value))
    return {"corrects": corrects, "doubt": doubt and f"{doubt}, or press Enter again to keep it."}


def _doubt(question: Question, text: str) -> str | None:
    if question.field_type == "money" and parse_money(text, question.locale) is None:
        return "That is not plainly one amount. Write it as 1250.00"
    if question.field_type == "date" and len(read_dates(text, question.locale)) != 1:
        return "That is not plainly one date. Write it as 2025-03-31"
    return None
