"""Gemini's ``generateContent``. Its members are in camel case in JSON, and snake case in Python."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar

import msgspec

from truing.inputs.providers.chat.reply import Block, Option, Reply, Token, final_text
from truing.inputs.providers.prediction import convert

T = TypeVar("T")


class _Part(msgspec.Struct):
    text: str | None = None
    thought: bool | None = None
    functioncall: dict[str, Any] | None = None


class _Content(msgspec.Struct):
    parts: list[dict[str, Any]] | None = None


class _Option(msgspec.Struct):
    token: str | None = None
    log_probability: float | None = None
    camel: float | None = msgspec.field(default=None, name="logProbability")

    @property
    def members(self) -> tuple[str, float | None]:
        return self.token or "", self.log_probability if self.camel is None else self.camel


class _Options(msgspec.Struct):
    candidates: list[_Option] | None = None


class _Logprobs(msgspec.Struct):
    chosencandidates: list[_Option] | None = None
    topcandidates: list[_Options] | None = None


class _Candidate(msgspec.Struct):
    content: _Content | None = None
    finishreason: str | None = None
    logprobsresult: dict[str, Any] | None = None


class _Feedback(msgspec.Struct):
    blockreason: str | None = None


class _Response(msgspec.Struct):
    modelversion: str | None = None
    candidates: list[dict[str, Any]] | None = None
    promptfeedback: dict[str, Any] | None = None


def generate_content(payload: Mapping[str, Any]) -> Reply:
    """Read the first candidate."""
    response = _in_either_case(payload, _Response)
    if not response.candidates:
        blocked = _in_either_case(response.promptfeedback, _Feedback).blockreason
        return Reply(model=response.modelversion, ending="blocked_prompt" if blocked else "stop")
    candidate = _in_either_case(response.candidates[0], _Candidate)
    parts = [_in_either_case(part, _Part) for part in (candidate.content or _Content()).parts or []]
    blocks: list[Block | str] = [
        Block("other") if part.thought or part.text is None else part.text for part in parts
    ]
    return Reply(
        model=response.modelversion,
        ending=candidate.finishreason,
        text=final_text(blocks),
        tokens=_tokens(_in_either_case(candidate.logprobsresult, _Logprobs)),
        reasoning="".join(part.text or "" for part in parts if part.thought),
        calls=[part.functioncall.get("args") for part in parts if part.functioncall],
    )


def _tokens(logprobs: _Logprobs) -> list[Token]:
    tokens = [Token(*each.members) for each in logprobs.chosencandidates or []]
    listed = logprobs.topcandidates or []
    if len(listed) == len(tokens):  # otherwise nothing says which list belongs to which token
        for token, options in zip(tokens, listed, strict=True):
            token.top_logprobs = [Option(*each.members) for each in options.candidates or []]
    return tokens


def _in_either_case(given: Mapping[str, Any] | None, kind: type[T]) -> T:
    members = {
        str(name).replace("_", "").lower(): value.value if isinstance(value, Enum) else value
        for name, value in (given or {}).items()
    }
    return convert(members, kind, "the Gemini response")
