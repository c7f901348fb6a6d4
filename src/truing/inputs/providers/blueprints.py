"""AWS's custom output from blueprints. Unlike Textract's, its confidences run from 0 to 1."""

from collections.abc import Mapping
from typing import Any

import msgspec

from truing.inputs.providers.documents import one_of, reading, same_name
from truing.inputs.providers.prediction import Asked, Prediction, convert, label_text, refused


class _Field(msgspec.Struct):
    success: bool = True
    value: str | bool | int | float | None = None
    confidence: float | None = None


class _Output(msgspec.Struct):
    explainability_info: list[dict[str, Any]]
    matched_blueprint: dict[str, Any] = {}


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read a top-level field. The output names its blueprint, but no model version."""
    output = convert(payload, _Output, "the blueprint's output")
    readings = [
        _reading(convert(field, _Field, f"the field {name!r}"))
        for fields in output.explainability_info
        for name, field in fields.items()
        if same_name(name, asked.key)
    ]
    model = asked.model or f"blueprint-{output.matched_blueprint.get('name', 'unnamed')}"
    return msgspec.structs.replace(one_of(readings, asked.question), model=model, alias=model)


def _reading(field: _Field) -> Prediction:
    if not field.success:
        return refused("no answer")
    return reading(None if field.value is None else label_text(field.value), field.confidence, None)
