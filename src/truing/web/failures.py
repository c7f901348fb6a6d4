"""Turning an error into a response: a page for a browser, JSON for a program."""

import logging
from http import HTTPStatus
from urllib.parse import urlencode

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from truing import errors
from truing.web.access import ledger_of, session_of
from truing.web.pages import render

_log = logging.getLogger("truing")
_STATUSES: dict[type[Exception], tuple[int, str]] = {
    errors.LimitError: (413, "limit"),
    errors.NotFoundError: (404, "not_found"),
    errors.ConflictError: (409, "conflict"),
    errors.OverloadedError: (503, "overloaded"),
    errors.StorageError: (503, "storage"),
    errors.TruingError: (400, "input"),
}
_KINDS = {
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    413: "limit",
    429: "rate",
    503: "overloaded",
}
HANDLED = (errors.TruingError, HTTPException, RequestValidationError)


class Problem(msgspec.Struct):
    """What went wrong: a `kind` for programs and a `message` for people."""

    kind: str
    message: str


class Failure(msgspec.Struct):
    """The body of every response that is not a success."""

    error: Problem


def respond(request: Request, error: Exception) -> Response:
    """Give the response for one of the `HANDLED` errors."""
    status, problem = _explain(error)
    headers = dict(getattr(error, "headers", None) or {})
    if status in (429, 503):
        headers["retry-after"] = "1"
    path = request.scope["path"]
    if path.startswith("/v1/") or "text/html" not in request.headers.get("accept", ""):
        # A message may quote half of a character that the caller sent.
        problem.message = problem.message.encode(errors="replace").decode()
        return Response(msgspec.json.encode(Failure(problem)), status, headers, "application/json")
    if status == 401:
        wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
    if status == 404 and not hasattr(request.state, "user"):  # no route, so nobody has asked
        request.state.user = ledger_of(request).accounts.signed_in(session_of(request))
    heading = HTTPStatus(status).phrase.capitalize()
    page = render(request, "error.html", status=status, heading=heading, message=problem.message)
    page.headers.update(headers)
    return page


def _explain(error: Exception) -> tuple[int, Problem]:
    if isinstance(error, HTTPException):
        message = (
            "There is nothing at this address." if error.detail == "Not Found" else error.detail
        )
        return error.status_code, Problem(_KINDS.get(error.status_code, "request"), message)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return 400, Problem("input", f"{first['loc'][-1]}: {first['msg']}.")
    status, kind = next(found for cls, found in _STATUSES.items() if isinstance(error, cls))
    if kind == "storage":
        # The cause names the database, which is no business of whoever is asking.
        _log.error("%s", error)
        return status, Problem(kind, "The ledger cannot be reached. Repeating the call is safe.")
    return status, Problem(kind, str(error))
