"""What an owner does on the dashboard. Each says what came of it, even if that was nothing."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response

from truing.accounts.people import User
from truing.errors import ConflictError
from truing.loop.results import Proposal
from truing.reports import words
from truing.status.presenting import audit_rate
from truing.status.safety import Safety
from truing.store.events import SignedIn
from truing.web.access import Owner, check_alarm, ledger_of
from truing.web.bodies import Field
from truing.web.forms import done

router = APIRouter(prefix="/dashboard")

_Number = Annotated[int, Form(ge=1, lt=2**63)]


def _to_question(request: Request, question: str, message: str) -> Response:
    page = f"/dashboard/question?{urlencode({'name': question})}"
    return done(request, page if question else "/dashboard/settings", message)


def _safety(request: Request, question: str) -> Safety:
    safety = ledger_of(request).status(question).safety
    assert safety
    return safety


def _check_proposal(request: Request, user: User, proposal: int) -> None:
    for each in ledger_of(request).proposals():
        if each.id == proposal:
            user.check_may_see(each.question or None)


def _decided(request: Request, found: Proposal, by: str, reason: str) -> Response:
    """Confirm a decision, or tell its maker that another had been made first."""
    if (found.by, found.reason) != (by, reason):
        raise ConflictError(
            f"{found.by} had already {found.state} proposal {found.id}, on "
            f"{found.decided:%Y-%m-%d}: “{found.reason}”. Nothing more was recorded."
        )
    result = "It is now in force." if found.state == "approved" else "Nothing has changed."
    return _to_question(request, found.question, f"Proposal {found.id} is {found.state}. {result}")


@router.post("/approve")
def approve(request: Request, user: Owner, proposal: _Number, reason: Field = "") -> Response:
    """Put a proposal in force."""
    _check_proposal(request, user, proposal)
    found = ledger_of(request).approve(proposal, by=SignedIn(user.name), reason=reason)
    return _decided(request, found, user.name, reason)


@router.post("/decline")
def decline(request: Request, user: Owner, proposal: _Number, reason: Field = "") -> Response:
    """Turn a proposal down."""
    _check_proposal(request, user, proposal)
    found = ledger_of(request).decline(proposal, by=SignedIn(user.name), reason=reason)
    return _decided(request, found, user.name, reason)


@router.post("/pause")
def pause(request: Request, user: Owner, question: Field, reason: Field = "") -> Response:
    """Send all of a question's items to people."""
    user.check_may_see(question)
    message = "Automation was paused already. Your reason is recorded too."
    if ledger_of(request).pause(question, by=SignedIn(user.name), reason=reason):
        message = "Automation is paused. People answer every item from now on."
    return _to_question(request, question, message)


@router.post("/resume")
def resume(
    request: Request,
    user: Owner,
    question: Field,
    up_to: Annotated[int | None, Form()] = None,
    reason: Field = "",
) -> Response:
    """Lift the pauses that the owner has read."""
    user.check_may_see(question)
    if not ledger_of(request).resume(question, by=SignedIn(user.name), reason=reason, up_to=up_to):
        raise ConflictError(f"{question} is no longer paused, so nothing was recorded.")
    return _to_question(request, question, "The pause is lifted.")


@router.post("/changed")
def changed(
    request: Request,
    user: Owner,
    question: Field,
    reason: Field = "",
    retire: Annotated[bool, Form()] = False,
) -> Response:
    """Record a change that scores do not reveal."""
    user.check_may_see(question)
    ledger = ledger_of(request)
    ledger.changed(question, by=SignedIn(user.name), reason=reason, retire_labels=retire)
    retired = ", and the earlier labels are retired" if retire else ""
    rate = audit_rate(_safety(request, question).audit_rates)
    message = f"The change is recorded{retired}. The audit rate is now {rate}."
    return _to_question(request, question, message)


@router.post("/fix")
def fix(request: Request, user: Owner, alarm: _Number, reason: Field = "") -> Response:
    """Record what was done about an alarm."""
    check_alarm(request, user, alarm)
    ledger = ledger_of(request)
    ledger.record_fix(alarm, by=SignedIn(user.name), fix=reason)
    state = "is closed" if ledger.alarm(alarm).closed else "stays open until its cause has gone"
    return done(request, f"/dashboard/alarm?id={alarm}", f"The fix is recorded. The alarm {state}.")


@router.post("/send-back")
def send_back(
    request: Request, user: Owner, alarm: _Number, cohort: Field = "", reason: Field = ""
) -> Response:
    """Queue the items that a breach puts in doubt, or those of one cohort."""
    check_alarm(request, user, alarm)
    ledger = ledger_of(request)
    found = ledger.follow_up(alarm, cohort=cohort)
    items = [each.item for each in found.items if each.state == "unreviewed"]
    sent = ledger.send_back(
        found.alarm.question, items, by=SignedIn(user.name), reason=reason, alarm=alarm
    )
    if not sent:
        raise ConflictError("Nothing was sent back: these items are all queued or reviewed by now.")
    page = f"/dashboard/alarm?{urlencode({'id': alarm, 'cohort': cohort})}"
    return done(request, page, f"{words.count(sent, 'item')} sent back for review.")


@router.post("/check")
def check(request: Request, user: Owner) -> Response:
    """Run the loop once."""
    busy = ledger_of(request).check().busy
    return done(request, "/dashboard", "A check is under way." if busy else "The check has run.")
