"""Token log-probabilities, from Chat Completions or the Responses API.

Tokens are not labels: a label has several spellings, may span several tokens, and may be missing
from the alternatives listed. A label's probability is the sum over the spellings that are listed.
It is never scaled up to fill the rest, so it errs low.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec

from truing.inputs.providers.prediction import (
    Asked,
    Prediction,
    convert,
    refused,
    side_of,
    versioned,
)
from truing.policy.question import Question
from truing.policy.values import label_key


class _Token(msgspec.Struct):
    token: str
    logprob: float
    utf8: list[int] | None = msgspec.field(default=None, name="bytes")
    top_logprobs: list["_Token"] | None = None

    @property
    def raw(self) -> bytes:
        # A token can end inside a character, and then only its bytes are exact.
        if self.utf8 is None:
            return self.token.encode(errors="replace")
        return bytes(byte & 0xFF for byte in self.utf8)

    @property
    def probability(self) -> float:
        return math.exp(min(self.logprob, 0))


class _Logprobs(msgspec.Struct):
    content: list[_Token] | None = None


class _Choice(msgspec.Struct):
    finish_reason: str | None = None
    message: dict[str, Any] | None = None
    logprobs: _Logprobs | None = None


class _Part(msgspec.Struct):
    type: str
    logprobs: list[_Token] | None = None


class _Output(msgspec.Struct):
    type: str
    content: list[_Part] | None = None


class _Response(msgspec.Struct):
    model: str = ""
    choices: list[_Choice] = []
    output: list[_Output] = []
    incomplete_details: dict[str, Any] | None = None


class _Message(msgspec.Struct):
    role: str = ""
    content: Any = None


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read a reply that starts with its answer, or a JSON reply with a member named by the key."""
    response = convert(payload, _Response, "the chat response")
    if response.choices:
        first = response.choices[0]
        declined, ending = bool((first.message or {}).get("refusal")), first.finish_reason
        tokens = (first.logprobs and first.logprobs.content) or []
    else:
        parts = [
            p for each in response.output if each.type == "message" for p in each.content or []
        ]
        declined = any(part.type == "refusal" for part in parts)
        ending = (response.incomplete_details or {}).get("reason")
        tokens = [token for part in parts for token in part.logprobs or []]
    if declined or ending == "content_filter":
        prediction = refused("refused" if declined else "blocked: content_filter")
    elif not tokens:
        prediction = refused("no log-probabilities")
    else:
        prediction = _read_tokens(tokens, asked, cut=ending in ("length", "max_output_tokens"))
    prediction = msgspec.structs.replace(prediction, wording=_wording(asked.request))
    return versioned(prediction, response.model, asked)


def _read_tokens(tokens: list[_Token], asked: Asked, *, cut: bool) -> Prediction:
    reply = b"".join(token.raw for token in tokens)
    start, end = 0, len(reply)
    if in_json := reply.lstrip().startswith((b"{", b"```")):
        name = re.escape(msgspec.json.encode(str(asked.key)))
        members = list(re.finditer(name + rb'\s*:\s*("(?:[^"\\]|\\.)*"|[\w.+-]+(?=[\s,}]))', reply))
        if len(members) != 1 or members[0][1] == b"null":
            return refused("no answer")
        start, end = members[0].span(1)
    steps = _steps(tokens, start, end)
    if asked.question.has_label_list:
        return _label(steps, asked.question)
    if cut and not in_json:
        return refused("the answer was cut short")
    value = reply[start:end].decode(errors="replace").strip()
    if in_json and value.startswith('"'):
        try:
            value = msgspec.json.decode(value)
        except msgspec.DecodeError:
            return refused("no answer")
    chance = math.prod(token.probability for token, _, _ in steps)
    return Prediction(predicted=value, confidence=chance) if value else refused("no answer")


def _steps(tokens: list[_Token], start: int, end: int) -> list[tuple[_Token, bytes, bytes]]:
    """Give each token that touches a span, with its bytes before the span and inside it."""
    steps, at = [], 0
    for token in tokens:
        raw = token.raw
        if at < end and at + len(raw) > start:
            skip = max(start - at, 0)
            steps.append((token, raw[:skip], raw[skip : end - at]))
        at += len(raw)
    return steps


_DECORATION = " \t\r\n\"'`*.,:;!"
_LONGEST_LABEL = 200  # tokens


def _key(text: bytes) -> str:
    return label_key(text.decode(errors="replace").strip(_DECORATION))


@lru_cache(maxsize=512)
def _spellings(question: Question) -> dict[str, str]:
    """Map what a model may write to the label that it means."""
    if not question.score_is_probability:
        return {_key(label.encode()): label for label in question.labels}
    # Not Y, N and their like, which as tokens mostly start other words.
    words = ("yes", "no", "true", "false", "1", "0", *question.labels)
    sides = {_key(word.encode()): side_of(question, word) for word in words}
    return {key: "yes" if side else "no" for key, side in sides.items() if side is not None}


@lru_cache(maxsize=512)
def _whole(question: Question) -> set[str]:
    """Give the spellings that cannot grow into another."""
    ordered = [*sorted(_spellings(question)), ""]
    return {key for key, following in pairwise(ordered) if not following.startswith(key)}


def _label(steps: list[tuple[_Token, bytes, bytes]], question: Question) -> Prediction:
    labels = _spellings(question)
    said = _said([inside for _, _, inside in steps[:_LONGEST_LABEL]], labels)
    if said is None:
        return refused("the reply is not one of the labels")
    whole = _whole(question)
    mass: defaultdict[str, float] = defaultdict(float)
    text, reached = b"", 1.0
    for token, before, inside in steps:
        for other in token.top_logprobs or []:
            if other.token != token.token and other.raw.startswith(before):
                key = _key(text + other.raw[len(before) :])
                if key in whole:
                    mass[labels[key]] += reached * other.probability
        settled = _key(text) == said  # this token is the one that ruled out a longer label
        text, reached = text + inside, reached * token.probability
        if settled or (_key(text) == said and said in whole):
            break
    mass[labels[said]] += reached
    best = max(mass, key=mass.__getitem__)
    if math.isnan(sum(mass.values())):
        return refused("no log-probabilities")
    confidence = min(mass[best], 1.0)
    if not question.score_is_probability:
        return Prediction(predicted=best, confidence=confidence)
    # What is not listed counts against the answer, but does not turn it over.
    return Prediction(
        probability=max(confidence, 0.5) if best == "yes" else min(1 - confidence, 0.499)
    )


def _said(pieces: list[bytes], labels: Mapping[str, str]) -> str | None:
    """Find the longest label that opens a reply and is set off: "No, as…" but not "No idea"."""
    reply = b"".join(pieces)
    ends = [mark.start() for mark in re.finditer(rb"[\n\"*`]|[.,:;!](?!\w)", reply)]
    keys = (_key(reply[:end]) for end in reversed([*ends[:50], len(reply)]))
    return next((key for key in keys if key in labels), None)


def _wording(request: Mapping[str, Any]) -> str | None:
    """Give the standing instructions. User messages hold the item, so they are left out."""
    messages = request.get("messages") or request.get("input")
    listed = convert(
        messages if isinstance(messages, list) else [], list[_Message], "the request's messages"
    )
    standing = [each.content for each in listed if each.role in ("system", "developer")]
    texts = [
        str(part.get("text", "") if isinstance(part, dict) else part)
        for content in [request.get("instructions"), *standing]
        if content
        for part in (content if isinstance(content, list) else [content])
    ]
    return "\n".join(texts) or None
