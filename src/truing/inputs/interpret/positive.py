"""Which of a table's two labels is yes."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

from truing.errors import InputError, did_you_mean
from truing.inputs.interpret.classes import (
    all_yes_or_no,
    class_key,
    class_names,
)
from truing.inputs.interpret.layout import Layout
from truing.inputs.options import ReadOptions
from truing.policy.question import Question
from truing.policy.values import plain_key, text_key, truth_value

_NEGATION = r"(?:not?|non|un)[ _-]?"


def as_typed(word: str | None) -> str:
    """Write an option's value as it is typed in a shell."""
    return shlex.quote(word or "")


def yes_no_question(
    name: str, layout: Layout, counts: Counter[str], options: ReadOptions, many: bool
) -> Question:
    """Find the words for no and yes."""
    words = list(class_names(counts).values())
    if many or len(words) > 2:
        remedy = "leave out --positive" if layout.answer else "name the answers with --predicted"
        common = ", ".join(repr(word[:40]) for word, _ in counts.most_common(6))
        listed = "" if many else f" ({common})"
        raise InputError(
            f"{name} has more than two labels{listed}, but a probability of "
            f"yes needs two. Correct any stray label, or {remedy}."
        )
    if options.positive is not None:
        positive = str(options.positive).strip()
        if labels := _with_positive(words, positive):
            return Question(kind="yes_no", labels=labels)
        raise InputError(f"{name} has no label {positive!r}. {did_you_mean(positive, words)}")
    for guess in filter(None, (layout.positive, "yes")):
        # A column called p_fraud over the labels 1 and 0 is the probability of 1.
        if (truth_value(guess) is not None) == all_yes_or_no(words) or not words:
            labels = _with_positive(words, guess)
            if labels:
                return Question(kind="yes_no", labels=labels)
    for no, yes in (words, words[::-1]) if len(words) == 2 else ():
        negated = re.fullmatch(_NEGATION + re.escape(text_key(yes)), text_key(no))
        if negated or (no == "-1" and yes in ("1", "+1")):
            return Question(kind="yes_no", labels=(no, yes))
    remedy = (
        f"Pass {' or '.join(f'--positive {as_typed(word)}' for word in words)}, whichever it is."
    )
    if not (options.probability or layout.positive):
        remedy += (
            " If it is the confidence in the model's answer, pass --predicted COLUMN "
            f"--confidence {as_typed(layout.score)} instead."
        )
    raise InputError(
        f"In {name}, the labels are {' and '.join(map(repr, words))}, and nothing says which one "
        f"{layout.score!r} is the probability of. {remedy}"
    )


def _with_positive(words: Collection[str], positive: str) -> tuple[str, str] | None:
    """Give the words for no and yes, or None if `positive` cannot be the table's yes."""
    if all_yes_or_no([positive, *words]):
        sentiment = words and all(text_key(word) in ("positive", "negative") for word in words)
        no, yes = ("negative", "positive") if sentiment else ("no", "yes")
        return (no, yes) if truth_value(positive) else (yes, no)
    key = class_key(positive, yes_or_no=False)
    others = [word for word in words if plain_key(word) != key]
    yes = next((word for word in words if word not in others), positive)
    if len(others) == len(words) > 0:
        # With one class only, the positive one may be absent; it may also be misspelt.
        misspelt = get_close_matches(key, [text_key(others[0])], cutoff=0.85)
        if (
            len(words) > 1
            or (misspelt and not re.match(_NEGATION, misspelt[0]))
            or all_yes_or_no(words)
        ):
            return None
    return (others[0] if others else f"not {yes}"), yes


def check_same_positive(
    name: str, layout: Layout, options: ReadOptions, question: Question
) -> None:
    """Raise if the table shows its score to be the probability of the label that is not yes."""
    if options.positive is None or layout.positive is None:
        return
    # The position 1 does not say which of two words it stands for.
    is_comparable = truth_value(layout.positive) is None or all_yes_or_no(question.labels)
    if is_comparable and question.find_label(layout.positive) == 0:
        raise InputError(
            f"In {name}, {layout.score!r} is the probability of {layout.positive!r}, and not of "
            f"{str(options.positive)!r}. Pass --positive {as_typed(layout.positive)}."
        )


def check_positive(name: str, layout: Layout, options: ReadOptions, question: Question) -> None:
    if not question.score_is_probability:
        if not layout.is_confidence:
            raise InputError(
                f"In {name}, {layout.score!r} is a probability of yes, but this is no yes/no "
                "question. Name the columns with --predicted and --confidence."
            )
        return
    if options.score_is_confidence:
        raise InputError("--score-is-confidence does not fit a yes/no question. Leave it out.")
    stated = layout.positive if options.positive is None else options.positive
    position = None if stated is None else question.find_label(stated)
    if position == 0 or (position is None and options.positive is not None):
        raise InputError(
            f"{name} gives the probability of {stated!r}, but this question needs that of "
            f"{question.labels[1]!r}."
        )


def word_for_no(question: Question, words: list[str]) -> str | None:
    if not question.score_is_probability or question.labels[0] != f"not {question.labels[1]}":
        return None
    others = {text_key(word) for word in words if question.find_label(word) is None}
    return others.pop() if len(others) == 1 else None
