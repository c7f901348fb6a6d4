"""The dashboard. Auditors read it; owners also act there."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from truing.reports.blocks import Document, Link
from truing.status import presenting
from truing.status.sections import sections
from truing.status.summary import TREND_DAYS
from truing.store.events import SignedIn
from truing.web.access import Owner, Reader, ledger_of
from truing.web.forms import done
from truing.web.pages import render

router = APIRouter(prefix="/dashboard")

_ITEMS_PER_PAGE = 100
_Text = Annotated[str, Form()]
_Number = Annotated[int, Form(ge=1, lt=2**63)]


def _question(name: str) -> Link:
    return Link(name, f"/dashboard/question?{urlencode({'name': name})}")


def _item(item: str) -> Link:
    return Link(item, f"/dashboard/item?{urlencode({'id': item})}")


def _back_to(request: Request, question: str | None, message: str) -> Response:
    return done(request, _question(question).href if question else "/dashboard", message)


@router.get("")
def overview(request: Request, user: Reader, days: int = 30) -> Response:
    """Show what needs an owner, and where each question stands."""
    status = ledger_of(request).status(days=days)
    return render(
        request,
        "dashboard/overview.html",
        found=status,
        days=days,
        period=status.questions and presenting.period(status.questions[0]),
        unchecked=presenting.unchecked(status),
        questions=Document("", [], presenting.question_sections(status, _question)),
        last_month=status.questions and status.questions[0].last_day.replace(day=1) - timedelta(1),
    )


@router.get("/question")
def question(
    request: Request, user: Reader, name: str, days: int = 30, by: str | None = None
) -> Response:
    """Show one question."""
    ledger = ledger_of(request)
    status = ledger.status(name, days=days, by=by or ())
    since = datetime.combine(status.last_day - timedelta(max(days, TREND_DAYS)), time(), UTC)
    return render(
        request,
        "dashboard/question.html",
        found=status,
        days=days,
        period=presenting.period(status),
        unchecked=presenting.unchecked(status),
        answers=presenting.answers(status),
        closed=[each for each in ledger.alarms(name, since=since) if each.closed][::-1],
        rest=Document("", [], sections(status, _item)),
    )


@router.get("/alarm")
def alarm(
    request: Request, user: Reader, id: int, start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """Show an alarm, with the items that a breach puts in doubt."""
    ledger = ledger_of(request)
    found = ledger.alarm(id)
    items = ledger.automated_meanwhile(id) if found.kind == "breach" else []
    return render(
        request,
        "dashboard/alarm.html",
        alarm=found,
        person=found.person if "owner" in user.roles else None,
        doubted=len(items),
        items=[*map(_item, items[start : start + _ITEMS_PER_PAGE] or found.examples)],
        following=start + _ITEMS_PER_PAGE if start + _ITEMS_PER_PAGE < len(items) else None,
    )


@router.post("/approve")
def approve(request: Request, user: Owner, proposal: _Number, reason: _Text = "") -> Response:
    """Put a proposal in force."""
    found = ledger_of(request).approve(proposal, by=SignedIn(user.name), reason=reason)
    return _back_to(request, found.question, f"Proposal {proposal} is approved.")


@router.post("/decline")
def decline(request: Request, user: Owner, proposal: _Number, reason: _Text = "") -> Response:
    """Turn a proposal down."""
    found = ledger_of(request).decline(proposal, by=SignedIn(user.name), reason=reason)
    return _back_to(request, found.question, f"Proposal {proposal} is declined.")


@router.post("/pause")
def pause(request: Request, user: Owner, question: _Text, reason: _Text = "") -> Response:
    """Send all of a question's items to people."""
    ledger_of(request).pause(question, by=SignedIn(user.name), reason=reason)
    return _back_to(request, question, "Automation is paused.")


@router.post("/resume")
def resume(request: Request, user: Owner, question: _Text, reason: _Text = "") -> Response:
    """Undo a pause."""
    ledger_of(request).resume(question, by=SignedIn(user.name), reason=reason)
    return _back_to(request, question, "The pause is over.")


@router.post("/changed")
def changed(
    request: Request,
    user: Owner,
    question: _Text,
    reason: _Text = "",
    retire: Annotated[bool, Form()] = False,
) -> Response:
    """Record a change that scores do not reveal."""
    ledger_of(request).changed(
        question, by=SignedIn(user.name), reason=reason, retire_labels=retire
    )
    return _back_to(request, question, "The change is recorded.")


@router.post("/fix")
def fix(request: Request, user: Owner, alarm: _Number, reason: _Text = "") -> Response:
    """Record what was done about an alarm."""
    ledger = ledger_of(request)
    ledger.record_fix(alarm, by=SignedIn(user.name), fix=reason)
    return _back_to(request, ledger.alarm(alarm).question, "The fix is recorded.")


@router.post("/send-back")
def send_back(request: Request, user: Owner, alarm: _Number, reason: _Text = "") -> Response:
    """Queue the items that a breach puts in doubt."""
    ledger = ledger_of(request)
    name, items = ledger.alarm(alarm).question, ledger.automated_meanwhile(alarm)
    ledger.send_back(name, items, by=SignedIn(user.name), reason=reason)
    return _back_to(request, name, "The items are in the review queue.")
