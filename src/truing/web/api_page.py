"""The API's documentation, as a page that is made from its OpenAPI description."""

import json
import re
from typing import Any, NamedTuple

import msgspec
from fastapi import APIRouter, Request, Response
from markupsafe import Markup

from truing.accounts.tokens import sample_call
from truing.web import api
from truing.web.access import ledger_of, public_address, session_of
from truing.web.pages import render

router = APIRouter()

Schema = dict[str, Any]
# In a docstring, the names of attributes stand on one line, above their indented meaning.
_ATTRIBUTE = re.compile(r"^(\w[\w, ]*)\n((?: {4}.*\n?)+)", re.MULTILINE)


class Member(NamedTuple):
    """A parameter of a call, or a member of a JSON object."""

    name: str
    type: Markup
    required: bool
    meaning: str


@router.get("/api")
def api_page(request: Request) -> Response:
    """Describe every call. Like the description itself, this needs no account."""
    request.state.user = ledger_of(request).accounts.signed_in(session_of(request))
    described = msgspec.json.decode(api.openapi(request).body)
    calls = [
        (method.upper(), path, call)
        for path, methods in described["paths"].items()
        for method, call in methods.items()
    ]
    return render(
        request,
        "api.html",
        calls=calls,
        schemas=described["components"]["schemas"],
        sample=sample_call(public_address(request), "TOKEN", "read"),
        paragraphs=_paragraphs,
        type_of=_type_of,
        parameters=_parameters,
        members=_members,
    )


def _plain(text: str) -> str:
    return " ".join(text.replace("``", "`").split())


def _paragraphs(described: Schema) -> list[str]:
    text = described.get("description", "").partition("\nAttributes\n")[0]
    return [_plain(paragraph) for paragraph in text.split("\n\n") if paragraph.strip()]


def _type_of(schema: Schema) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return Markup(" or ").join(map(_type_of, schema["anyOf"]))
    if "enum" in schema:
        return Markup(" or ").join(map(json.dumps, schema["enum"]))
    for container, inner in (("list of ", "items"), ("object of ", "additionalProperties")):
        if schema.get(inner) and isinstance(schema[inner], dict):
            shape = "({})" if "anyOf" in schema[inner] else "{}"
            return Markup(container + shape).format(_type_of(schema[inner]))
    return Markup.escape(schema.get("type", "any value"))


def _member(name: str, schema: Schema, required: bool, meaning: str) -> Member:
    if schema.get("default") not in (None, [], {}):
        meaning += f" The default is `{json.dumps(schema['default'])}`."
    return Member(name, _type_of(schema), required, _plain(meaning))


def _parameters(call: Schema) -> list[Member]:
    return [
        _member(each["name"], each["schema"], each["required"], f"In the {each['in']}.")
        for each in call.get("parameters", ())
    ]


def _members(schema: Schema) -> list[Member]:
    meanings = {
        name: meaning
        for names, meaning in _ATTRIBUTE.findall(schema.get("description", ""))
        for name in names.split(", ")
    }
    return [
        _member(name, member, name in schema.get("required", ()), meanings.get(name, ""))
        for name, member in schema.get("properties", {}).items()
    ]
