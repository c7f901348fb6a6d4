"""The review and adjudication screens, and the calls that they make."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from truing.accounts.people import User
from truing.ledger.ledger import Ledger
from truing.policy.currencies import currency_words
from truing.review import Reply
from truing.review.task import NoAnswer
from truing.web.access import Adjudicator, Reviewer, ledger_of
from truing.web.bodies import json_response, read_json
from truing.web.pages import render
from truing.web.review_sheet import guidance_of, sheet_of

router = APIRouter()

_LIMITED = msgspec.Meta(max_length=5_000)


class Holding(msgspec.Struct):
    """The tasks that a browser has in hand."""

    holding: Annotated[list[str], _LIMITED] = []


class TaskReply(msgspec.Struct):
    """The reply to one task."""

    id: str
    answer: str | None = None
    outcome: Literal["unsure", "ambiguous", "skip"] | None = None
    error_class: str | None = None
    guidance: str | None = None
    note: str | None = None


class ItemReplies(msgspec.Struct):
    """The replies for one item, and the active time that they took together."""

    answers: Annotated[list[TaskReply], _LIMITED]
    seconds: float | None = None


def _screen(request: Request, *, ruling: bool) -> Response:
    return render(request, "review.html", ruling=ruling, currencies=currency_words())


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
    return await run_in_threadpool(_next, ledger_of(request), user, body, rulings=False)


@router.post("/adjudicate/next")
async def next_ruling(request: Request, user: Adjudicator) -> Response:
    """Lease an item's adjudications, or say why there are none."""
    body = await read_json(request, Holding)
    return await run_in_threadpool(_next, ledger_of(request), user, body, rulings=True)


def _next(ledger: Ledger, user: User, body: Holding, *, rulings: bool) -> Response:
    found = ledger.screens.next_item(user, body.holding, rulings=rulings)
    if isinstance(found, str):
        return json_response({"sheet": None, "idle": found})
    return json_response({"sheet": sheet_of(found), "idle": None})


@router.post("/review/answers")
async def answer(request: Request, user: Reviewer) -> Response:
    """Record the replies for an item, from either screen, and say why any was refused."""
    body = await read_json(request, ItemReplies)
    refused = await run_in_threadpool(ledger_of(request).screens.submit_item, user, _replies(body))
    return json_response({"refused": refused})


def _replies(body: ItemReplies) -> list[Reply]:
    seconds_each = None if body.seconds is None else body.seconds / max(len(body.answers), 1)
    return [
        Reply(
            each.id,
            NoAnswer(each.outcome) if each.outcome else each.answer,
            each.error_class,
            seconds_each,
            each.guidance,
            each.note,
        )
        for each in body.answers
    ]


@router.post("/review/hold")
async def hold(request: Request, user: Reviewer) -> Response:
    """Renew leases, and give the latest guidance for each task that can still be answered."""
    body = await read_json(request, Holding)
    held = await run_in_threadpool(ledger_of(request).screens.renew_leases, user, body.holding)
    return json_response({"held": {view.task.id: guidance_of(view) for view in held}})
