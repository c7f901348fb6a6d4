"""The decision APIs of OpenAI, TypeSafe and Gemini.

Their `confidence` fields are never read: each vendor rescales the top probability in its own way.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.payloads import plain
from truing.inputs.providers.prediction import (
    Asked,
    Prediction,
    convert,
    from_distribution,
    label_text,
    refused,
    usable,
    versioned,
)
from truing.policy.question import Question
from truing.policy.values import label_key


class _Option(msgspec.Struct):
    value: str | bool | int
    probability: float | None = None
    label: str | None = None


class _Answer(msgspec.Struct):
    type: str | None = None
    probability: float | None = None
    noul: float | None = None
    choice: str | bool | None = None
    probabilities: list[_Option] | dict[Any, float | None] | None = None
    legend: dict[Any, Any] | None = None


class _Response(msgspec.Struct):
    model: str | None = None
    answers: list[dict[str, Any]] | dict[str, dict[str, Any] | None] | None = None
    prompt_feedback: dict[str, Any] | None = None


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read the answer to one question."""
    response = convert(payload, _Response, "the decisions response")
    if blocked := (response.prompt_feedback or {}).get("block_reason"):
        prediction = refused("blocked", blocked)
    elif (answer := _find(response.answers or {}, asked.key)) is None:
        prediction = refused("no answer")
    else:
        prediction = _read_answer(convert(answer, _Answer, "the answer"), asked.question)
    prediction = msgspec.structs.replace(prediction, wording=_wording(asked))
    if not response.model and asked.model:  # nothing confirms which model answered
        return msgspec.structs.replace(prediction, model=asked.model, alias=asked.model)
    return versioned(prediction, response.model or "", asked)


def _find(entries: Any, key: str | int) -> Any:
    """Pick a question or an answer: by name, by position, or as the only one and unnamed."""
    if isinstance(entries, Mapping):
        return entries.get(str(key))
    if isinstance(key, int):
        return entries[key] if 0 <= key < len(entries) else None
    named = [entry for entry in entries if entry.get("name") == key]
    unnamed = [entry for entry in entries if entry.get("name") is None]
    if len(named) > 1 or (not named and unnamed and len(entries) > 1):
        raise InputError(
            f"Cannot tell which of the {len(entries)} answers belongs to {key!r}. Give each "
            "question of the request its own name, or pass the answer's position as the key."
        )
    return next(iter(named + unnamed), None)


def _read_answer(answer: _Answer, question: Question) -> Prediction:
    if answer.type in ("predicate", "noul", "boolean"):
        yes = answer.noul if answer.type == "noul" else answer.probability
        if not question.score_is_probability:
            raise InputError(
                f"{question.name!r} is a {question.kind} question, but the model answered yes or "
                "no. Check the answer's name, or make the question's kind yes_no."
            )
        if usable(yes):
            return Prediction(probability=yes)
        return refused("no probability" if yes is None else "a probability outside 0 to 1")
    if answer.type not in ("choice", "score"):
        return refused("refused" if answer.type == "refusal" else "an answer of unknown type")
    options = answer.probabilities or []
    if isinstance(options, dict):
        legend = {str(level): text for level, text in (answer.legend or {}).items()}
        options = [_Option(each, p, legend.get(str(each))) for each, p in options.items()]
    names = _levels(options, question) if answer.type == "score" else [o.value for o in options]
    shares = [(name, option.probability) for name, option in zip(names, options, strict=True)]
    return from_distribution(question, shares, answer.choice)


def _levels(options: list[_Option], question: Question) -> list[Any]:
    """Name a score's levels: by their own labels, or else by the question's in the same order."""
    known = set(map(label_key, question.labels))
    names = [str(option.value if option.label is None else option.label) for option in options]
    positions = [str(option.value) for option in options]
    in_order = {str(position): label for position, label in enumerate(question.labels)}
    if known.isdisjoint(map(label_key, names)) and in_order.keys() == set(positions):
        return [in_order[position] for position in positions]
    return names


def _wording(asked: Asked) -> str | None:
    """Give the instructions, followed by the options where they say more than the labels do."""
    questions = asked.request.get("questions")
    if questions is None:
        return None
    if not isinstance(questions, Mapping):
        questions = convert(questions, list[dict[str, Any]], "the request's questions")
    entry = _find(questions, asked.key)
    if entry is None:
        raise InputError(
            f"The request has no question named {asked.key!r}. Use the same name in the request "
            "as in the settings, or pass the request's name for it as the key."
        )
    entry = convert(_builtins(entry), dict[str, Any], "the request's question")
    options = entry.get("choices") or entry.get("levels") or entry.get("criteria")
    parts = [entry.get("instructions"), None if _only_labels(options, asked.question) else options]
    return "\n".join(_text(part) for part in parts if part)


def _only_labels(options: Any, question: Question) -> bool:
    if isinstance(options, dict):
        described = any(options.values())
        return not described and (
            question.score_is_probability or set(options) == set(question.labels)
        )
    if not isinstance(options, list | tuple):
        return not options
    names = [_bare_name(option) if isinstance(option, dict) else option for option in options]
    return names == list(question.labels)


def _bare_name(option: dict[str, Any]) -> str | None:
    described = option.get("description")
    return None if described else label_text(option.get("value", option.get("label")))


def _builtins(value: Any) -> Any:
    def hook(inner: Any) -> Any:
        if (converted := plain(inner)) is inner:
            raise InputError(
                f"The request's question holds a {type(inner).__name__}, which cannot be recorded "
                "as wording. Leave the request out, and keep the wording in the settings."
            )
        return converted

    return msgspec.to_builtins(value, enc_hook=hook)


def _text(part: Any) -> str:
    return part if isinstance(part, str) else msgspec.json.encode(part, order="sorted").decode()
