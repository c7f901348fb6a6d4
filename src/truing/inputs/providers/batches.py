"""The lines of OpenAI's and Anthropic's batch files, each of which wraps one call."""

from collections.abc import Mapping
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.prediction import convert


class _Result(msgspec.Struct):
    status_code: int = 200
    body: dict[str, Any] | None = None
    message: dict[str, Any] | None = None


class _Line(msgspec.Struct):
    custom_id: str
    response: _Result | None = None
    result: _Result | None = None


def unwrapped(
    line: Mapping[str, Any], request: Mapping[str, Any]
) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Give the response in a line of output, and the request, which may be a line of input."""
    found = convert(line, _Line, "the batch's line")
    result = found.response or found.result or _Result()
    response = result.body or result.message
    if response is None or result.status_code != 200:
        raise InputError(
            "This line of the batch holds no reply: its request failed, expired or was cancelled. "
            "Send that request again."
        )
    if "custom_id" not in request:
        return response, request
    if request["custom_id"] != found.custom_id:
        raise InputError(
            "The request and the response have different custom_ids. A batch's output comes in "
            "any order, so match its lines by that id."
        )
    sent = request.get("body") or request.get("params")
    return response, convert(sent, dict[str, Any], "the batch's request")
