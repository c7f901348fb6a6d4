"""What every format shows of a task, and the words that a reviewer may give for no answer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from truing.policy.question import Question
from truing.policy.values import plain_key
from truing.review.batches import PulledTask

ReadFile = Callable[[str, int], bytes]
"""Gives an attachment, by its task and its position."""

_UNSURE = frozenset({"unsure", "not sure", "unclear", "ambiguous", "don't know", "don’t know", "?"})
_SKIP = frozenset({"skip", "skipped"})


def named_texts(content: Any) -> dict[str, str]:
    """Give an item's content as texts by name.

    >>> named_texts("Hello"), named_texts({"lines": [1, 2]})
    ({'text': 'Hello'}, {'lines': '[1,2]'})
    """
    named = content if isinstance(content, dict) else {"text": content}
    return {
        name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for name, value in named.items()
        if value is not None
    }


def file_names(task: PulledTask, output: Path) -> list[str]:
    """Name the copies of an item's attachments, from the folder that holds `output`."""
    return [
        f"{output.stem}-files/{task.item}-{position + 1}.{media_type.partition('/')[2]}"
        for position, media_type in enumerate(task.files)
    ]


def declining(question: Question, text: str) -> dict[str, Any]:
    """Give the members of a `ReturnedReview` that typed text sets. A label or tag is an answer."""
    key = plain_key(text)
    is_listed = question.find_label(text) is not None or key in map(plain_key, question.tags)
    if key in _UNSURE | _SKIP and not is_listed:
        return {"unsure": key in _UNSURE, "skip": key in _SKIP}
    return {"answer": text}
