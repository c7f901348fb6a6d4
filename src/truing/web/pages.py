"""Rendering a page: the templates, the navigation and the static files.

Write every link from the root, as ``href="/people"``, and in a script as ``url("/people")`` from
``links.js``. `render` adds the path prefix to each ``href``, ``src`` and form's action.
"""

import re
import secrets
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse

from truing.accounts.people import Role, User
from truing.reports import html
from truing.web.access import (
    csrf_token,
    keep_browser,
    ledger_of,
    receipt_secret,
    user_of,
)

_HERE = Path(__file__).parent
# A person's text cannot match, since its quotation marks are escaped.
_LINK = re.compile(r'(\s(?:href|src|action|formaction)=")(?=/)')
RECEIPT = "done"
"""The query parameter by which a page finds the outcome of the form that led to it."""


class Outcome(msgspec.Struct):
    """What came of a form: see `truing.web.forms.done`. Only its `person` is shown it."""

    to: str
    message: str
    secret: str
    sample: str
    session: str
    person: str | None


@dataclass
class Sent:
    """A form that a browser sent from `page`, and why it was refused, if it was."""

    action: str
    page: str
    fields: list[tuple[str, str]]
    refusal: str = ""
    status: int = 400

    @property
    def typed(self) -> list[tuple[str, str]]:
        """The fields that may be shown again: no password, and none of the form's own."""
        left_out = ("csrf", "once", "page", "password", "current")
        return [field for field in self.fields if field[0] not in left_out]


class Tab(NamedTuple):
    """A link in the navigation bar, shown to people with any of `roles`."""

    label: str
    path: str
    roles: tuple[Role, ...]


# A person lands on the first of these that is theirs.
NAVIGATION = (
    Tab("Dashboard", "/dashboard", ("owner", "auditor")),
    Tab("Items", "/items", ("owner", "auditor")),
    Tab("Review", "/review", ("reviewer", "adjudicator", "owner")),
    Tab("Adjudicate", "/adjudicate", ("adjudicator", "owner")),
    Tab("Guidance", "/guidance", ("reviewer", "adjudicator", "owner", "auditor")),
    Tab("My figures", "/me", ("reviewer", "adjudicator", "owner")),
    Tab("People", "/people", ("owner",)),
)


def tabs_for(user: User | None) -> list[Tab]:
    """Give the links that are open to a user."""
    return [tab for tab in NAVIGATION if user and not user.roles.isdisjoint(tab.roles)]


@cache
def _static_files() -> dict[str, Path]:
    folder = _HERE / "static"
    return html.assets() | {p.relative_to(folder).as_posix(): p for p in folder.rglob("*.*")}


def _static_url(name: str) -> str:
    # Browsers keep these files for good, so the address changes whenever the file does.
    status = _static_files()[name].stat()
    return f"/static/{name}?v={status.st_size:x}-{int(status.st_mtime):x}"


_templates = html.templates(_HERE / "templates")
_templates.globals |= {"static": _static_url, "fragment": html.fragment}


def render(request: Request, template: str, /, *, status: int = 200, **values: Any) -> HTMLResponse:
    """Give a page, with the confirmation or the refusal of the form that led to it.

    Its template also sees `user`, `static(name)` and `fragment(blocks)`.
    """
    user = user_of(request)
    sent: Sent | None = getattr(request.state, "sent", None)
    path, prefix = request.scope["path"], request.app.state.options.prefix
    query = urlencode([each for each in request.query_params.multi_items() if each[0] != RECEIPT])
    common = {
        "user": user,
        "tabs": tabs_for(user),
        "path": path,
        "prefix": prefix,
        "csrf": csrf_token(request),
        "form_once": secrets.token_hex(16),
        "form_page": f"{quote(path)}?{query}".rstrip("?"),
        "form_sent": sent,
        "form_outcome": _outcome(request, user) if user and status == 200 else None,
    }
    text = _templates.get_template(template).render(common | values)
    if prefix:
        text = _LINK.sub(rf"\g<1>{prefix}", text)
    response = HTMLResponse(text, sent.status if sent and sent.refusal else status)
    keep_browser(request, response)
    return response


def _outcome(request: Request, user: User) -> Outcome | None:
    if RECEIPT not in request.query_params:
        return None
    secret = receipt_secret(request, request.query_params[RECEIPT])
    stored = ledger_of(request).screens.submissions.outcome(secret)
    outcome = msgspec.json.decode(stored, type=Outcome) if stored else None
    return outcome if outcome and outcome.person == user.name else None


router = APIRouter()


@router.get("/static/{name:path}")
def static(name: str, v: str = "") -> FileResponse:
    """Serve a stylesheet, script or icon."""
    if name not in _static_files():
        raise HTTPException(404, "There is no such file.")
    keep = "public, max-age=31536000, immutable" if v else "no-cache"
    return FileResponse(_static_files()[name], headers={"cache-control": keep})
