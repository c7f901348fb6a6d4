"""The OpenAPI description: paths and parameters from FastAPI, bodies from the msgspec types."""

from importlib.metadata import version
from operator import attrgetter
from typing import Any

import msgspec
from fastapi import APIRouter, Response
from fastapi.openapi.utils import get_openapi

from truing.intake.messages import Failure

_REFERENCE = "#/components/schemas/{name}"
_FAILURES = {
    "400": "The request cannot be used as given.",
    "401": "The token is missing, unknown or revoked.",
    "403": "The token may not make this call.",
    "404": "There is no such question or decision.",
    "408": "The body stopped arriving.",
    "409": "The request contradicts what is recorded.",
    "413": "The body is past a limit on size or nesting.",
    "429": "The token is over its rate. Nothing was recorded.",
    "503": "The ledger is overloaded or out of reach. Repeating the call is safe.",
}
_SCHEMAS: dict[str, Any] = {}


def api_router() -> APIRouter:
    """Make a router whose endpoints write their own bodies, and are described by their names."""
    return APIRouter(
        default_response_class=Response, generate_unique_id_function=attrgetter("name")
    )


def shapes(*, gives: Any, takes: Any = None) -> dict[str, Any]:
    """Give the ``openapi_extra`` of an endpoint with these JSON types. None gives plain text."""
    text = {"text/plain": {"schema": {"type": "string"}}}
    success = {"description": "Success.", "content": text if gives is None else _content(gives)}
    body = {"requestBody": {"required": True, "content": _content(takes)}} if takes else {}
    return {**body, "responses": {"200": success}}


def _content(kind: Any) -> dict[str, Any]:
    (schema,), named = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    _SCHEMAS.update(named)
    return {"application/json": {"schema": schema}}


def describe(guarded: list[APIRouter], public: APIRouter, prefix: str = "") -> dict[str, Any]:
    """Describe the endpoints that need a token, and those that do not."""
    about: dict[str, Any] = {"title": "Truing", "version": version("truing")}
    document = get_openapi(**about, routes=[route for each in guarded for route in each.routes])
    if prefix:
        document["servers"] = [{"url": prefix}]
    open_paths = get_openapi(**about, routes=public.routes)["paths"]
    document["paths"] |= open_paths
    failure = _content(Failure)
    for path, operations in document["paths"].items():
        statuses = ["503"] if path in open_paths else _FAILURES
        for operation in operations.values():
            operation["security"] = [] if path in open_paths else [{"token": []}]
            operation["responses"] = {"200": operation["responses"]["200"]} | {
                status: {"description": _FAILURES[status], "content": failure}
                for status in statuses
            }
    bearer = {"type": "http", "scheme": "bearer", "description": "From `truing tokens add NAME`."}
    document["components"] = {"schemas": _SCHEMAS, "securitySchemes": {"token": bearer}}
    return document
