"""Turning SDKs' objects into their JSON. A remote client does this before it sends them."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from truing.errors import InputError


def plain(value: Any) -> Any:
    """Give an SDK's object, or an array, as the values of its JSON form."""
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True, warnings=False)
    return value.tolist() if hasattr(value, "tolist") else value


def plain_schema(schema: Any) -> Any:
    """Give a class, a function or an SDK's object in a request as the values that describe it."""
    if isinstance(schema, type) and hasattr(schema, "model_json_schema"):
        return schema.model_json_schema()
    if get_args(schema):  # such as list[Invoice]
        return get_args(schema)
    if callable(schema) and getattr(schema, "__module__", "") != "builtins":
        # The SDK sends the docstring of a function or a class.
        return {"name": getattr(schema, "__name__", ""), "description": schema.__doc__}
    # A dump would spoil a member that is a class.
    return getattr(schema, "__dict__", {}) if hasattr(schema, "model_dump") else schema


def as_payload(value: Any, what: str) -> Mapping[str, Any]:
    """Give a provider's "response" or "request" as a JSON object, whatever form it came in."""
    if isinstance(value, str | bytes):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise InputError(f"The {what} is not JSON: {error}.") from None
    is_document_ai = type(value).__module__.startswith("google.cloud.documentai")
    payload = _from_document_ai(value) if is_document_ai else plain(value)
    if what == "response" and is_list_of_labels(payload):
        return {"classifications": payload}
    if not isinstance(payload, Mapping):
        raise InputError(
            f"The {what} is a {type(value).__name__}, not an SDK's object or a JSON object. For "
            'scikit-learn, pass {"classes": model.classes_, "predict_proba": row}.'
        )
    return payload


def is_list_of_labels(value: Any) -> bool:
    """Say whether this is a pipeline's output that comes as a list."""
    first = value
    while isinstance(first, list) and first:
        first = first[0]
    return (
        first is not value and isinstance(first, Mapping) and bool({"label", "labels"} & {*first})
    )


def _from_document_ai(message: Any) -> Mapping[str, Any]:
    """Give the members that are read. Converting the pages' words and images would be slow."""
    if hasattr(message, "name"):  # a request
        return {"name": message.name}
    document = getattr(message, "document", message)
    if not hasattr(document, "entities"):
        raise InputError(
            f"A {type(message).__name__} holds no entities. Pass the ProcessResponse, or its "
            "document."
        )
    kind = type(document)
    brief = kind(
        entities=document.entities,
        pages=[{"page_number": page.page_number} for page in document.pages],
        shard_info=document.shard_info,
        error=document.error,
    )
    return {"document": kind.to_dict(brief)}
