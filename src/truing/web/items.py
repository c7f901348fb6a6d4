"""The Items page, its downloads, and the case record.

Whoever may review is shown no answer until they ask, by a form or by opening a case record. That
holds for every row alike, so that nothing on the page marks an audit.
"""

from dataclasses import asdict, dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response

from truing.accounts.people import User
from truing.errors import InputError, NotFoundError
from truing.policy.routes import ROUTES
from truing.reports.blocks import Document, Link
from truing.reports.render import present
from truing.status.items import STATE_NAMES, Filters, as_columns, table
from truing.web.access import Reader, ledger_of
from truing.web.downloads import as_csv, as_download, as_picture
from truing.web.pages import render

router = APIRouter()

_PAGES_SHOWN = 20
"""Of each attachment. The rest can be read by downloading it."""


@dataclass
class _Form:
    """The filter form, in which an empty field is no filter."""

    question: str = ""
    route: str = ""
    state: str = ""
    cohort: str = ""
    value: str = ""
    since: str = ""
    until: str = ""
    item: str = ""
    text: str = ""
    before: int | None = None

    def filters(self) -> Filters:
        given = {
            name: value for name, value in asdict(self).items() if name in Filters._fields and value
        }
        named = self.cohort or self.value
        return Filters(**given, cohorts={self.cohort: self.value} if named else None)

    def query(self, before: int | None) -> str:
        fields = asdict(self) | {"before": before}
        return urlencode({name: value for name, value in fields.items() if value})


_Asked = Annotated[_Form, Depends()]


def case_link(item: str) -> Link:
    """Link an item's id to its case record."""
    return Link(item, f"/dashboard/item?{urlencode({'id': item})}")


@router.get("/items")
def items(request: Request, user: Reader, asked: _Asked) -> Response:
    """List decisions, and spoil no audit."""
    return _page(request, user, asked, answers=not user.may_review)


@router.post("/items")
def items_with_answers(request: Request, user: Reader, asked: _Asked) -> Response:
    """List decisions with their answers, which ends this person's blindness for them."""
    return _page(request, user, asked, answers=True)


def _page(request: Request, user: User, asked: _Form, *, answers: bool) -> Response:
    browsing = ledger_of(request).screens.browsing
    form: dict[str, Any] = {"asked": asked, "routes": ROUTES, "states": STATE_NAMES}
    form["choices"] = browsing.choices(user)
    try:
        page = browsing.page(user, asked.filters(), asked.before)
    except (InputError, NotFoundError) as error:
        status = 404 if isinstance(error, NotFoundError) else 400
        return render(request, "items.html", status=status, **form, problem=error)
    if answers:
        browsing.expose(user, (each.item for each in page))
    rows = table(page.items, answers=answers, link=case_link)
    return render(
        request, "items.html", **form, problem=None, page=page, rows=rows, answers=answers
    )


@router.get("/items.csv")
def download(request: Request, user: Reader, asked: _Asked) -> Response:
    """Give every decision that meets the filters, with what the page would show of it."""
    return _csv(request, user, asked, answers=not user.may_review)


@router.post("/items.csv")
def download_with_answers(request: Request, user: Reader, asked: _Asked) -> Response:
    """Give them with their answers, which ends this person's blindness for them all."""
    return _csv(request, user, asked, answers=True)


def _csv(request: Request, user: User, asked: _Form, *, answers: bool) -> Response:
    browsing = ledger_of(request).screens.browsing
    found = browsing.every_page(user, asked.filters())
    response = as_csv(as_columns(found, answers=answers), "items.csv")
    if answers:
        browsing.expose(user, (each.item for each in found))
    return response


@router.get("/dashboard/item")
def case_record(request: Request, user: Reader, id: str) -> Response:
    """Show an item's case record, which ends this person's blindness for it."""
    case, pages = ledger_of(request).screens.browsing.open_case(user, id)
    document = present(case)
    return render(
        request,
        "case.html",
        path="/items",  # the tab under which it belongs
        item=case.item,
        content=Document(document.title, document.lead),
        stories=Document("", [], document.sections),
        pages=pages,
        most_pages=_PAGES_SHOWN,
    )


@router.get("/dashboard/item/file")
def case_file(
    request: Request, user: Reader, id: str, position: int, page: int | None = None
) -> Response:
    """Give an item's attachment to save, or one `page` of it, from 0, as a picture."""
    data, media_type = ledger_of(request).screens.browsing.attachment(user, id, position)
    if page is None:
        return as_download(data, media_type, position)
    return as_picture(data, media_type, page)
