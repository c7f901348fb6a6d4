"""Rendering a page: the templates, the navigation and the static files."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse

from truing.accounts.people import Role, User
from truing.reports import html
from truing.web.access import csrf_token, keep_session, session_of

_HERE = Path(__file__).parent


class Tab(NamedTuple):
    """A link in the navigation bar, shown to people with any of `roles`."""

    label: str
    path: str
    roles: tuple[Role, ...]


# A person lands on the first of these that is theirs.
NAVIGATION = (
    Tab("Dashboard", "/dashboard", ("owner", "auditor")),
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
    """Give a page. Its template also sees `user`, `csrf`, `static(name)` and `fragment(blocks)`."""
    user = getattr(request.state, "user", None)
    common = {"user": user, "tabs": tabs_for(user), "path": request.url.path}
    text = _templates.get_template(template).render(common | values, csrf=csrf_token(request))
    response = HTMLResponse(text, status)
    keep_session(request, response, session_of(request))
    return response


router = APIRouter()


@router.get("/static/{name:path}")
def static(name: str, v: str = "") -> FileResponse:
    """Serve a stylesheet, script or icon."""
    if name not in _static_files():
        raise HTTPException(404, "There is no such file.")
    keep = "public, max-age=31536000, immutable" if v else "no-cache"
    return FileResponse(_static_files()[name], headers={"cache-control": keep})
