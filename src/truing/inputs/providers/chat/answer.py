"""The one path from a reply to its answer and the confidence in it.

The answer is what the model finally said. Its confidence is either the chance of its tokens or one
that the reply states. Anything unfinished, inconsistent or out of range is a refusal.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.chat import members, parts
from truing.inputs.providers.chat.labels import SETS_OFF, spellings
from truing.inputs.providers.chat.markup import END_TOKEN, final_words, without_ending
from truing.inputs.providers.chat.reply import Refusal, Reply
from truing.inputs.providers.chat.tokens import Tokens
from truing.inputs.providers.chat.wording import wording
from truing.inputs.providers.prediction import Asked, Prediction, label_text, refused, versioned
from truing.policy.given import MAX_VALUE, checked_text
from truing.policy.item import NOT_A_LABEL, covers_parts
from truing.policy.question import Question
from truing.stats.arrays import complement

_FINISHED = {"stop", "end_turn", "stop_sequence", "completed", "complete", "eos", "eos_token"}
_CALLED = {"tool_calls", "tool_use", "function_call"}
_CUT = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_BLOCKED = {"content_filter", "safety", "blocklist", "prohibited_content", "spii", "blocked_prompt"}
_DENIAL_REACH = 40  # characters before a JSON object
_CUT_SHORT = "the reply was cut short"
_DENIES = re.compile(r"(?i)(?:\bnot|n['’]t|\bnever)[\s:`*]*(?:json\s*)?\Z")
_STATED = re.compile(r"([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)(e-?[0-9]{1,2})? ?(%?)", re.IGNORECASE)


@dataclass(frozen=True)
class Reader:
    """Reads the responses of one vendor, given the function that makes a `Reply` of them."""

    as_reply: Callable[[Mapping[str, Any]], Reply]

    def __call__(self, payload: Mapping[str, Any], asked: Asked) -> Prediction:
        """Read the answer to one question."""
        reply = self.as_reply(payload)
        try:
            found = _read(reply, asked)
        except Refusal as refusal:
            found = refused(*refusal.args)
        # A stated confidence is another score than the tokens', so it has evidence of its own.
        stated = "" if asked.confidence_key is None else f"+stated:{asked.confidence_key}"
        if stated:
            asked = msgspec.structs.replace(asked, model=asked.model.removesuffix(stated))
        found = versioned(found, reply.model or "", asked)
        if not (stated or asked.request):
            return found
        return msgspec.structs.replace(
            found,
            model=found.model + stated,
            alias=found.alias and found.alias + stated,
            wording=wording(asked, reply),
        )


def _read(reply: Reply, asked: Asked) -> Prediction:
    ending, question = _ending(reply), asked.question
    if reply.calls or ending in _CALLED:
        if ending in _CUT:
            raise Refusal(_CUT_SHORT)
        if asked.confidence_key is None:
            raise Refusal("the reply is a tool call, which is read only with a confidence_key")
        return _stated([*map(_as_json, reply.calls)], asked)
    text = final_words(reply.text)
    # A limit of a token or two is a usual way to ask for a label alone.
    if ending in _CUT and not (question.has_label_list and spellings(question).whole_label(text)):
        raise Refusal(_CUT_SHORT)
    if not text.strip():
        raise Refusal("no answer")
    if asked.confidence_key is not None:
        return _stated([text], asked)
    words = text.encode()
    tokens = Tokens(reply, words)
    if members.is_json(text):
        return _from_member(text, tokens, asked)
    if question.has_label_list:
        return _from_opening(text, tokens, question)
    if question.structure:
        raise Refusal("the reply is not a JSON object")
    chance = tokens.chance(0, len(words), lambda other: _then_stops(other, words))
    return _prediction(question, text, chance)


def _ending(reply: Reply) -> str:
    """Give the reason that a reply stopped, if that leaves something to read."""
    ending = (reply.ending or "in_progress").lower()
    if ending in ("in_progress", "queued"):
        raise InputError(
            "This reply is still being written, or is one piece of a stream, and an item is "
            "decided only once. Pass the whole reply when it has finished."
        )
    if ending == "refusal":
        raise Refusal("the model refused")
    if ending in _BLOCKED:
        raise Refusal("blocked", ending)
    if not (ending in _FINISHED or ending in _CALLED or ending in _CUT):
        raise Refusal("the reply did not finish", ending)
    return ending


def _as_json(arguments: Any) -> str:
    try:
        return arguments if isinstance(arguments, str) else json.dumps(arguments)
    except (TypeError, ValueError, RecursionError):
        raise Refusal("the reply's JSON is not valid") from None


def _then_stops(text: bytes, value: bytes) -> bool:
    return text.endswith(b">") and without_ending(text).lstrip() == value


def _from_opening(text: str, tokens: Tokens, question: Question) -> Prediction:
    """Read a reply that starts with a label."""
    known = spellings(question)
    label, end = known.opening(text)

    def ends_label(rest: str) -> bool:
        return not rest or bool(SETS_OFF.match(rest) or END_TOKEN.match(rest.encode()))

    found = _label_from_tokens(question, label, text, (0, 0, end), tokens, ends_label)
    if known.whole_label(text[:end]) is None:
        rivals = tokens.rivals_if_last(_bytes(text, end))
        if rivals is not None and known.may_go_on(text[:end], rivals):
            raise Refusal(
                "the answer starts a longer label, and its end has no log-probability: ask for JSON"
            )
    return found


def _from_member(text: str, tokens: Tokens, asked: Asked) -> Prediction:
    """Read a member of a JSON reply."""
    value, [(_, _, member), *_] = _answer([text], asked)
    if asked.question.structure:
        return _prediction(asked.question, value, parts.weakest_chance(text, member, tokens))
    is_text = text[member.start] == '"'
    end, endings = (member.end - 1, '"') if is_text else (member.end, ",}] \t\r\n")
    if asked.question.has_label_list:
        span = member.lead, member.start + is_text, end
        return _label_from_tokens(
            asked.question, value, text, span, tokens, lambda rest: rest.startswith((*endings,))
        )
    # A number's sign can share a token with the colon before it.
    start = member.lead if is_text else member.lead - 1
    written = text[start:end].encode().lstrip()
    complete = tuple(written + ending.encode() for ending in endings)
    chance = tokens.chance(
        _bytes(text, start), _bytes(text, end), lambda other: other.lstrip().startswith(complete)
    )
    return _prediction(asked.question, value, chance)


def _label_from_tokens(
    question: Question,
    label: str,
    text: str,
    span: tuple[int, int, int],
    tokens: Tokens,
    ends_label: Callable[[str], bool],
) -> Prediction:
    """Score a label. Its `span` is where its tokens may start, and where it starts and ends."""
    known, (lead, start, end) = spellings(question), span
    written = text[lead:end].lstrip()

    def same(other: bytes) -> bool:
        said = other.decode(errors="replace").lstrip()
        if said.startswith(written) and said != written:
            return ends_label(said[len(written) :])
        return known.whole_label(said) == label

    def is_other(other: bytes) -> bool:
        return known.whole_label(other.decode(errors="replace")) not in (label, None)

    is_whole = known.whole_label(text[start:end]) is not None
    chance = tokens.chance(_bytes(text, lead), _bytes(text, end), same, nothing_longer=is_whole)
    is_unsure = question.score_is_probability and chance < 0.5
    if is_unsure and tokens.rival(_bytes(text, start), is_other) > chance:
        raise Refusal("the model gave the answer that it thought less likely")
    # The call decides the kind of confidence, so that it is the same for all of a model's items.
    if question.within and tokens.lists_others:
        others = known.shares(tokens.other_answers(_bytes(text, lead), _bytes(text, end)))
        return _rating(question, label, others | {label: chance})
    return _prediction(question, label, chance)


def _rating(question: Question, answer: str, listed: Mapping[str, float]) -> Prediction:
    """Give each label's probability. What is not listed goes to the labels that are too far off."""
    far = [label for label in question.labels if not question.is_right(answer, label)]
    rest = max(1 - sum(listed.values()), 0) / len(far)
    shares = {label: listed.get(label, 0.0) + rest * (label in far) for label in question.labels}
    near = question.chance_right([*shares.values()], question.labels.index(answer))
    return Prediction(predicted=answer, confidence=float(near), probabilities=shares)


def _bytes(text: str, position: int) -> int:
    return len(text[:position].encode())


def _stated(texts: list[str], asked: Asked) -> Prediction:
    """Read an answer, and the confidence that the same JSON object states."""
    value, places = _answer(texts, asked)
    path = str(asked.confidence_key)
    stated = [each for text, start, _ in places for each in members.find(text, start, path)]
    given = [each.value for each in stated]
    if asked.question.structure:
        if not all(covers_parts(each, value) for each in given):
            raise Refusal("the reply states no confidence in some of the answer's parts")
        given = given or [parts.stated_inside(member.value, path) for _, _, member in places]
    confidences = {*map(_weakest if asked.question.structure else _confidence, given)}
    if len(confidences) != 1:
        raise Refusal(f"the reply states {'more than one' if stated else 'no'} confidence")
    confidence = confidences.pop()
    if asked.question.score_is_probability and confidence < 0.5:
        # It may as well be the probability of yes, which would mean the opposite for a no.
        raise Refusal("the stated confidence in one of two answers is under one half")
    return _prediction(asked.question, value, confidence)


def _weakest(stated: object) -> float:
    """Read one confidence, or give the least of a list or an object of them."""
    if not isinstance(stated, dict | list):
        return _confidence(stated)
    each = stated.values() if isinstance(stated, dict) else stated
    return min(map(_confidence, each or [None]))


def _confidence(value: object) -> float:
    if value is None:
        raise Refusal("the reply states no confidence")
    text = value.strip() if isinstance(value, str) else ""
    found = _STATED.fullmatch(text.replace(",", "."))
    number = Decimal(found[1] + (found[2] or "")) / (100 if found[3] else 1) if found else None
    # A bare 8 could be out of 10 or out of 100, and 1,000 is not 1.
    if number is None or number > 1 or text == "1,000":
        raise Refusal("the stated confidence is neither from 0 to 1 nor a percentage with its sign")
    return float(number)


def _answer(texts: list[str], asked: Asked) -> tuple[str, list[tuple[str, int, members.Member]]]:
    """Give the one answer in some JSON texts, and each text, object and member that holds it."""
    question, places, afterwards = asked.question, [], ""
    for text in texts:
        spans = [*members.objects(text)]
        for start, end in spans:
            found = members.find(text, start, str(asked.key))
            if not found and question.is_record and question.members:
                found = [members.Member({}, start, start, end)]  # The reply is the record itself.
            places += [(text, start, each) for each in found]
        if spans and _DENIES.search(text[: spans[0][0]][-_DENIAL_REACH:]):
            raise Refusal("the reply gives its JSON only to rule it out")
        afterwards += text[spans[-1][1] :] if spans else ""
    if not places:
        raise Refusal("no answer: the reply has no JSON member named like the question or the key")
    values = {
        parts.stored(question.structure, text[member.start : member.end], asked.confidence_key)
        if question.structure
        else _value(member.value, question)
        for text, _, member in places
    }
    if len(values) > 1:
        raise Refusal("the reply names more than one answer")
    value = values.pop()
    if question.has_label_list:
        spellings(question).check_stands(value, afterwards)
    elif any(map(str.isalnum, afterwards)):
        raise Refusal("the reply goes on after its JSON, and may have changed its answer")
    return value, places


def _value(value: object, question: Question) -> str:
    if isinstance(value, dict | list):
        raise Refusal("the answer is a list or an object, and not one value")
    if value is None or not (text := label_text(value).strip()):
        raise Refusal("no answer")
    if not question.has_label_list:
        return text
    if (label := spellings(question).label(text)) is None:
        raise Refusal(NOT_A_LABEL)
    return label


def _prediction(question: Question, answer: str, confidence: float) -> Prediction:
    try:
        checked_text(answer, "The answer", MAX_VALUE)
    except InputError:  # the model's doing, and no mistake in the call
        raise Refusal("the answer is too long to store, or is not text") from None
    if not question.score_is_probability:
        return Prediction(predicted=answer, confidence=confidence)
    # Doubt counts against the answer, but does not turn it over.
    if answer == "yes":
        return Prediction(probability=max(confidence, 0.5))
    return Prediction(probability=min(float(complement(confidence)), 0.499))
