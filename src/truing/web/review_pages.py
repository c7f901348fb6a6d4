"""The pages beside the review screen: guidance, and a person's own figures."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from truing.review.guidance import MAX_GUIDANCE
from truing.review.presenting import work_blocks
from truing.web.access import Adjudicator, Anyone, Reviewer, ledger_of
from truing.web.forms import done
from truing.web.pages import render

router = APIRouter()

_DAYS = 90
_Number = Annotated[int, Form(ge=1, lt=2**63)]


@router.get("/guidance")
def guidance(request: Request, user: Anyone) -> Response:
    """List the guidance in force and, for an adjudicator, their own latest rulings."""
    page = ledger_of(request).screens.guidance_page(user)
    return render(request, "guidance.html", longest=MAX_GUIDANCE, **page._asdict())


@router.post("/guidance/publish")
def publish(
    request: Request, user: Adjudicator, ruling: _Number, text: Annotated[str, Form()] = ""
) -> Response:
    """Publish the lesson of a ruling."""
    ledger_of(request).publish_guidance(ruling, text, by=user.name)
    return done(request, "/guidance", "The guidance is published.")


@router.post("/guidance/withdraw")
def withdraw(request: Request, user: Adjudicator, number: _Number) -> Response:
    """Stop showing a piece of guidance."""
    ledger_of(request).withdraw_guidance(number, by=user.name)
    return done(request, "/guidance", "The guidance is withdrawn.")


@router.get("/me")
def own_figures(request: Request, user: Reviewer) -> Response:
    """Show people their own figures, which nobody else can ask for."""
    measures = ledger_of(request).own_measures(user.name, days=_DAYS)
    wordings = ledger_of(request).screens.wordings()
    sections = [(wordings[each.question], work_blocks(each)) for each in measures]
    return render(request, "own_figures.html", days=_DAYS, sections=sections)
