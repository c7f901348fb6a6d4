"""Turning an error into a response: a page for a browser, JSON for a program."""

import logging
from urllib.parse import quote, urlencode

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from truing import errors
from truing.accounts.credentials import DisabledError, ThrottledError
from truing.intake.messages import Failure, Problem
from truing.web.access import ledger_of, session_of
from truing.web.pages import Sent, render

_log = logging.getLogger("truing")
_STATUSES: dict[type[Exception], tuple[int, str]] = {
    DisabledError: (403, "disabled"),
    ThrottledError: (429, "rate"),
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
_HEADINGS = {
    401: "You are signed out",
    403: "That is not open to you",
    404: "Not found",
    405: "Not found",
    503: "Try again shortly",
}
_PLAINER = {
    "Not Found": "There is nothing at this address.",
    "Method Not Allowed": "This address does not take that kind of request.",
}
HANDLED = (errors.TruingError, HTTPException, RequestValidationError)


def respond(request: Request, error: Exception) -> Response:
    """Give the response for one of the `HANDLED` errors."""
    status, problem = _explain(error)
    headers = dict(getattr(error, "headers", None) or {})
    if status in (429, 503):
        headers["retry-after"] = "1"
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if status == 404 and "route" not in request.scope and path.endswith("/") and path != "/":
        return RedirectResponse(f"/{quote(path.strip('/'))}?{query}".rstrip("?"), 308)
    if path.startswith("/v1/") or "text/html" not in request.headers.get("accept", ""):
        # A message may quote half of a character that the caller sent.
        problem.message = problem.message.encode(errors="replace").decode()
        return Response(msgspec.json.encode(Failure(problem)), status, headers, "application/json")
    sent: Sent | None = getattr(request.state, "sent", None)
    if sent and not sent.refusal and status != 401:
        sent.refusal, sent.status = problem.message, status
        return Response(status_code=status)  # `Forms` puts the form's own page in its place
    if (status == 401 and not sent) or problem.kind == "disabled":
        wanted = f"{quote(path)}?{query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse(f"/sign-in?{urlencode({'next': wanted})}", 303)
    if status in (404, 405) and not hasattr(request.state, "user"):  # no route has asked
        request.state.user = ledger_of(request).accounts.signed_in(session_of(request))
    heading = _HEADINGS.get(status, "That did not work")
    page = render(
        request,
        "error.html",
        status=status,
        heading=heading,
        message=problem.message,
        signed_out=status == 401,
    )
    page.headers.update(headers)
    return page


def _explain(error: Exception) -> tuple[int, Problem]:
    if isinstance(error, HTTPException):
        message = _PLAINER.get(error.detail, error.detail)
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
