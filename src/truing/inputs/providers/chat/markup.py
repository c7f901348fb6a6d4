"""Setting aside what surrounds a model's answer: its reasoning, and its tokenizer's markers."""

import re

from truing.inputs.providers.chat import members
from truing.inputs.providers.chat.reply import Refusal

_THOUGHT = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_CLOSES = rf"</{_THOUGHT}>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>"
_OPENS = rf"<{_THOUGHT}>|\[THINK\]|<\|channel>"
_ENDS = r"<\|\w{1,30}\|>|<｜[^<>]{1,40}｜>|</s>|<eos>|<end_of_turn>|<turn\|>"
_STARTS = r"<\|\w{1,30}\|>|<s>|<bos>|<pad>"

END_TOKEN = re.compile(_ENDS.encode())
_CLOSING = re.compile(_CLOSES)
_ANY_MARKER = re.compile(f"{_CLOSES}|{_OPENS}|{_ENDS}")
_TRAILING = re.compile(rf"(?:\s|{_ENDS})+\Z".encode())
_ONLY_STARTS = re.compile(rf"(?:\s|{_STARTS})*".encode())
_AFTER_THOUGHT = re.compile(rf"(?:{_CLOSES})\Z".encode())
_REACH = 200  # bytes, within which markers are looked for at the end of a text


def without_ending(text: bytes) -> bytes:
    """Take spaces and end tokens off the end."""
    text = text.rstrip()
    found = text.endswith(b">") and _TRAILING.search(text, max(len(text) - _REACH, 0))
    return text[: found.start()] if found else text


def final_words(reply: str) -> str:
    """Give what the model said once it had finished reasoning."""
    text = without_ending(reply.encode(errors="replace")).decode()
    if _ANY_MARKER.search(text):
        prose = members.without_objects(text)  # JSON may quote a marker
        start = closing.end() if (closing := _CLOSING.search(prose)) else 0
        text = text[start:]
        if _ANY_MARKER.search(members.without_objects(text)):
            raise Refusal("the answer cannot be told from the reasoning around it")
    return text.strip(" \t\r\n")


def may_precede_answer(before: bytes, reasoning: bytes) -> bool:
    """Say whether some tokens are no part of the answer: start tokens, or finished reasoning."""
    if not before:
        return True
    before, reasoning = before.rstrip(), reasoning.strip()
    if reasoning and before.endswith(reasoning):
        return True
    return bool(_ONLY_STARTS.fullmatch(before) or _AFTER_THOUGHT.search(before[-_REACH:]))
