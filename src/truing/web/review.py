"""The review and adjudication screens, and the calls that they make."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from truing.accounts.people import User
from truing.ledger.ledger import Ledger
from truing.review import Reply
from truing.review.task import NoAnswer
from truing.web import review_files, review_pages
from truing.web.access import Adjudicator, Reviewer, ledger_of
from truing.web.bodies import json_response, read_json
from truing.web.pages import render
from truing.web.review_sheet import sheet_of

router = APIRouter()
router.include_router(review_files.router)
router.include_router(review_pages.router)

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


class ItemReplies(msgspec.Struct):
    """The replies for one item, and the active time that they took together."""

    answers: Annotated[list[TaskReply], _LIMITED]
    seconds: float | None = None


def _screen(request: Request, *, ruling: bool) -> Response:
    classes = ledger_of(request).screens.error_class_names()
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
    """Record the replies for an item, from either screen. The response never depends on them."""
    body = await read_json(request, ItemReplies)
    await run_in_threadpool(ledger_of(request).screens.submit_item, user, _replies(body))
    return json_response({})


def _replies(body: ItemReplies) -> list[Reply]:
    seconds_each = None if body.seconds is None else body.seconds / max(len(body.answers), 1)
    return [
        Reply(
            each.id,
            NoAnswer(each.outcome) if each.outcome else each.answer,
            each.error_class,
            seconds_each,
            each.guidance,
        )
        for each in body.answers
    ]


@router.post("/review/hold")
async def hold(request: Request, user: Reviewer) -> Response:
    """Renew leases, and name the tasks that can no longer be answered."""
    body = await read_json(request, Holding)
    lost = await run_in_threadpool(ledger_of(request).screens.renew_leases, user, body.holding)
    return json_response({"lost": lost})


@router.post("/review/read")
async def read(request: Request, user: Reviewer) -> Response:
    """Say whether a typed value corrects the suggestion on the screen, and whether it looks odd."""
    given = await read_json(request, TaskReply)
    check = ledger_of(request).screens.check_typed_value
    typed = await run_in_threadpool(check, user, given.id, given.answer or "")
    doubt = f"{typed.problem}, or press Enter again to keep it." if typed.problem else None
    return json_response({"corrects": typed.corrects, "doubt": doubt})
