"""The dashboard. Auditors and owners read it."""

from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response

from truing.loop.messages.alarms import without_commands
from truing.loop.presenting import tone
from truing.reports.blocks import Document, Note, Section, is_warning
from truing.reports.certificate import documents_sentence
from truing.status import presenting
from truing.status.concerns import concerns, title
from truing.status.findings import evidence_sections
from truing.status.history import proposal_parts
from truing.status.money_blocks import recall_sentence
from truing.status.sections import sections, weekly_errors
from truing.status.summary import TREND_DAYS, limited
from truing.web.access import Reader, check_alarm, ledger_of
from truing.web.downloads import as_csv
from truing.web.items import case_link
from truing.web.pages import render

router = APIRouter(prefix="/dashboard")

_ITEMS_PER_PAGE, _MAX_COHORTS = 100, 200
_PERIOD_COOKIE = "truing-period"
_WORDING: dict[str, Any] = {
    "say": presenting,
    "concerns": concerns,
    "title": title,
    "tone": tone,
    "documents_sentence": documents_sentence,
    "proposal_parts": proposal_parts,
    "recall_sentence": recall_sentence,
}
"""What the templates may call, so that a page words each thing as the terminal does."""


class _Period(NamedTuple):
    """The days that figures cover: a calendar month, or else the last `days`."""

    days: int
    month: str | None


def _period(request: Request, days: int | None = None, month: str | None = None) -> _Period:
    """Give the period that the address names, or else the one that this browser chose last."""
    if days is None and not month:
        kept = request.cookies.get(_PERIOD_COOKIE, "")
        return _Period(int(kept), None) if kept.isdecimal() else _Period(30, kept or None)
    return _Period(30 if days is None else days, month or None)


_Chosen = Annotated[_Period, Depends(_period)]


def _page(request: Request, template: str, period: _Period, /, **values: Any) -> Response:
    """Give a page of figures, and remember its period until the browser is closed."""
    response = _render(request, template, period=period, **values)
    kept = (period.month or str(period.days)).strip().replace("/", "-")
    response.set_cookie(_PERIOD_COOKIE, kept, httponly=True, samesite="lax")
    return response


def _render(request: Request, template: str, /, **values: Any) -> Response:
    return render(request, f"dashboard/{template}.html", **_WORDING, **values)


@router.get("")
def overview(request: Request, user: Reader, period: _Chosen) -> Response:
    """Show where each question stands, and what needs an owner."""
    found = limited(ledger_of(request).status(days=period.days, month=period.month), user.may_see)
    last_month = found.questions and found.questions[0].last_day.replace(day=1) - timedelta(1)
    return _page(request, "overview", period, found=found, last_month=last_month)


@router.get("/question")
def question(
    request: Request, user: Reader, name: str, period: _Chosen, by: str | None = None
) -> Response:
    """Show one question."""
    user.check_may_see(name)
    ledger = ledger_of(request)
    found = ledger.status(name, days=period.days, month=period.month, by=by or ())
    if found.documents and not all(map(user.may_see, ledger.questions())):
        found = replace(found, documents=None)
    assert found.detail
    since = datetime.combine(found.first_day - timedelta(TREND_DAYS), time(), UTC)
    parts = [*evidence_sections(found), *sections(found, case_link)]
    warnings = [b for each in parts for b in each.blocks if is_warning(b)]
    opened = "By answer and cohort" if by else None
    chart = weekly_errors(found, found.detail.weeks)
    shown = [*warnings, *chart]
    folded = [
        Section(each.title, [b for b in each.blocks if b not in shown], folded=each.title != opened)
        for each in parts
        if each.title != "History"
    ]
    return _page(
        request,
        "question",
        period,
        found=found,
        figures=[presenting.figures(found), Note(found.leeway), *warnings],
        chart=chart,
        evidence=Document("", [], folded),
        closed=[each for each in ledger.alarms(name, since=since) if each.closed][::-1],
    )


@router.get("/settings")
def settings(request: Request, user: Reader, name: str = "") -> Response:
    """Show the settings in force for a question, or those that all share, and their history."""
    user.check_may_see(name or None)
    ledger = ledger_of(request)
    found = ledger.settings(name or None)
    return _render(request, "settings", found=found, questions=user.visible(ledger.questions()))


@router.get("/alarm")
def alarm(
    request: Request,
    user: Reader,
    id: int,
    cohort: str = "",
    start: Annotated[int, Query(ge=0, lt=2**62)] = 0,
) -> Response:
    """Show an alarm, what was done about it, and the items that a breach puts in doubt."""
    check_alarm(request, user, id)
    found = ledger_of(request).follow_up(id, cohort=cohort, start=start, limit=_ITEMS_PER_PAGE)
    following, total = start + _ITEMS_PER_PAGE, sum(found.states.values())
    return _render(
        request,
        "alarm",
        found=found,
        alarm=found.alarm,
        advice=without_commands(found.alarm.action),
        person=found.alarm.person if "owner" in user.roles else None,
        worked_on=user.visible(found.alarm.evidence.get("questions", [])),
        case_link=case_link,
        cohort=cohort,
        cohorts=[*found.cohorts.items()][:_MAX_COHORTS],
        total=total,
        following=following if following < total else None,
    )


@router.get("/alarm.csv")
def alarm_items(request: Request, user: Reader, id: int, cohort: str = "") -> Response:
    """Give the items that a breach puts in doubt, as CSV."""
    check_alarm(request, user, id)
    items = ledger_of(request).follow_up(id, cohort=cohort).items
    columns: dict[str, list[str | None]] = {
        "id": [each.item for each in items],
        "time": [each.time.isoformat() for each in items],
        "state": [each.state for each in items],
    }
    for name in sorted({name for each in items for name in each.cohorts}):
        columns[f"cohort:{name}"] = [each.cohorts.get(name) for each in items]
    return as_csv(columns, f"alarm-{id}-items.csv")
