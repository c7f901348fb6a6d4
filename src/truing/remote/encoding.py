"""A caller's values as JSON that the server reads just as a ledger would have read the values."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict

from truing.errors import InputError
from truing.inputs.providers.payloads import as_payload, plain, plain_schema
from truing.intake.checked_request import CheckedRequest
from truing.intake.requests import region_text
from truing.policy.given import (
    is_collection,
    is_float,
    is_missing,
    json_text,
    one_value,
    read_number,
)

_IN_A_MESSAGE = ("role", "type", "content", "parts", "text")
_CREDENTIALS = ("api_key", "headers", "extra_headers")


def _plain(value: Any) -> Any:
    if is_missing(value):
        return None
    if is_float(value):
        return read_number(value, "A number")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if (converted := plain(value)) is value:
        raise TypeError(f"it holds a {type(value).__name__}")
    return converted


def _plain_in_request(value: Any) -> Any:
    """Keep all that a request's wording is read from, since that names the forecaster."""
    if (described := plain_schema(value)) is not value:
        return described
    try:
        return _plain(value)
    except TypeError:  # a message, or something that is never read, such as a timeout
        return {name: getattr(value, name) for name in _IN_A_MESSAGE if hasattr(value, name)}


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)
_REQUEST_ENCODER = msgspec.json.Encoder(enc_hook=_plain_in_request)


def encode(value: Any, encoder: msgspec.json.Encoder = _ENCODER) -> bytes:
    """Give the body of a call."""
    try:
        return encoder.encode(value)
    except (TypeError, UnicodeError, RecursionError) as error:
        raise InputError(f"This call cannot be sent as JSON: {error}.") from None


def encode_requests(entries: Sequence[CheckedRequest]) -> bytes:
    """Give the body that asks for some decisions."""
    return encode([*map(_members, entries)])


def _members(entry: CheckedRequest) -> dict[str, Any]:
    sent = asdict(entry.request) | {
        "item": entry.item,
        "cohorts": entry.cohorts or None,
        "amount": entry.amount,
        "cluster": entry.cluster,
        "content": entry.body and msgspec.Raw(entry.body),
        "attachments": entry.attachments or None,
        "review": entry.review,
        "signals": entry.signals or None,
    }
    try:
        return {
            name: _FORMS[name](value, name) if name in _FORMS else value
            for name, value in sent.items()
            if value is not None
        }
    except InputError as error:
        raise entry.named_in(error) from None


def _confidence(value: Any, name: str) -> float | msgspec.Raw:
    return msgspec.Raw(json_text(value)) if is_collection(value) else read_number(value, name)


def _answer(value: Any, name: str) -> str | msgspec.Raw | None:
    if is_collection(value):
        return msgspec.Raw(json_text(value))
    return None if (value := one_value(value, name)) is None else str(value)


def _probabilities(given: Any, _: str) -> dict[str, float] | list[float]:
    if isinstance(given, Mapping):
        return {str(label): read_number(each, "A probability") for label, each in given.items()}
    return [read_number(each, "A probability") for each in given]


def _request(value: Any, name: str) -> dict[str, msgspec.Raw]:
    return {
        member: msgspec.Raw(encode(each, _ENCODER if member == "questions" else _REQUEST_ENCODER))
        for member, each in as_payload(value, name).items()
        if member not in _CREDENTIALS
    }


_FORMS: dict[str, Any] = {
    "probability": read_number,
    "confidence": _confidence,
    "predicted": _answer,
    "probabilities": _probabilities,
    "response": as_payload,
    "request": _request,
    "region": lambda region, _: msgspec.Raw(region_text(region)),
}
