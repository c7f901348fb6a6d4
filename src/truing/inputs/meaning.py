"""Settling what a table's scores and labels mean. Where two readings fit, this asks."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from truing.errors import InputError, LimitError, did_you_mean
from truing.inputs.cells import NO_VALUE
from truing.inputs.layout import Layout
from truing.inputs.reading import Reading
from truing.inputs.survey import MAX_LABELS, RESERVED, Survey
from truing.policy.question import Question
from truing.policy.values import find_label, text_key, truth_value, without_zero_decimal

_ENOUGH = 20
"""The rows from which a pattern in the scores is no longer put down to chance."""
_VALUE = re.compile(r"\d[.,]\d\d(?!\d)|\d[/.-]\d+[/.-]\d|\d{7}")
_NEGATION = r"(?:not?|non|un)[ _-]?"


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """How every batch of one table is read."""

    question: Question
    layout: Layout
    per_cent: bool
    graded: bool
    """Whether the label says "was right"."""
    real: frozenset[str]
    """The reserved words that are answers in this table."""
    other: str | None = None
    """The key of this table's word for no, where the question knows it only as "not yes"."""
    models: tuple[str, ...]
    notes: tuple[str, ...]


def settle(
    name: str, layout: Layout, found: Survey, reading: Reading, question: Question | None
) -> Meaning:
    """Choose the one reading that fits the survey, or raise."""
    notes = []
    per_cent = _is_per_cent(name, layout, found, reading)
    if per_cent and not reading.scale:
        notes.append("The scores run past 1, so they were read as per cent.")
    half = 50 if per_cent else 0.5
    spoken = [*found.answers, *layout.vector, *(question.labels if question else ())]
    if reading.positive is not None:
        spoken.append(str(reading.positive))
    real = RESERVED.intersection(map(text_key, spoken))
    truths = Counter({t: n for t, n in found.truths.items() if text_key(t) not in RESERVED - real})

    if layout.is_confidence is not False and layout.answer and not reading.score_is_confidence:
        layout = _score_beside_answer(name, layout, found, reading, half)
        if not layout.is_confidence:
            notes.append(
                f"{layout.score!r} was read as the probability of {layout.positive!r}, which "
                "is the model's answer from one half upwards."
            )
    if question is None:
        question = _question(name, layout, replace(found, truths=truths), reading, half)
    else:
        _check_positive(name, layout, reading, question)
    return Meaning(
        question=question,
        layout=layout,
        per_cent=per_cent,
        graded=reading.score_is_confidence,
        real=real,
        other=_other(question, [*truths, *(found.answers if layout.answer else ())]),
        models=tuple(_spellings(found.models).values()),
        notes=tuple(notes),
    )


def _is_per_cent(name: str, layout: Layout, found: Survey, reading: Reading) -> bool:
    """Take scores for per cent only when most say so. A few wild rows are errors instead."""
    if reading.scale:
        return reading.scale == "percent"
    sizes = found.sizes
    if sizes["above_1"] and re.search(r"(?i)%|pct|per.?cent", layout.score or ""):
        return True
    if sizes["above_1"] <= sizes["positive"] / 2 or not sizes["above_10"]:
        return False
    if sizes["upper_half"] > sizes["above_1"] - sizes["above_5"]:
        raise InputError(
            f"In {name}, most scores look like per cent, but {sizes['upper_half']:,} lie between "
            "0.5 and 1 and look like fractions. Write them all one way, or pass --scale percent."
        )
    return True


def _score_beside_answer(
    name: str, layout: Layout, found: Survey, reading: Reading, half: float
) -> Layout:
    """Tell a confidence in the answer from the probability of one of two answers."""
    spans: dict[str, tuple[float, float]] = {}
    for answer, (low, high) in found.spans.items():
        known = spans.get(key := _class_key(answer, found.answers), (low, high))
        spans[key] = min(low, known[0]), max(high, known[1])
    binary = not found.many and len(_classes(found.answers + found.truths)) <= 2
    if reading.confidence or not binary or not spans or found.lowest >= half:
        if layout.is_confidence or len(spans) != 1 or reading.confidence:
            return replace(layout, is_confidence=True)
    ordered = sorted(spans, key=spans.__getitem__)
    split = len(ordered) == 2 and spans[ordered[0]][1] <= spans[ordered[1]][0]
    if layout.is_confidence:
        if not (split and found.rows >= _ENOUGH and spans[ordered[0]][1] <= half):
            return layout
    elif split:
        positive = _classes(found.answers)[ordered[1]]
        return replace(layout, is_confidence=False, answer=None, vector={}, positive=positive)
    elif not binary or found.lowest >= half:
        return replace(layout, is_confidence=True)
    elif len(ordered) == 1 and truth_value(ordered[0]) is False and spans[ordered[0]][1] <= half:
        return replace(layout, is_confidence=False, answer=None, vector={}, positive="yes")
    raise InputError(
        f"In {name}, {layout.score!r} could be the confidence in {layout.answer!r} or the "
        f"probability of one of its two answers. Pass --confidence {layout.score} for the first, "
        f"or --probability {layout.score} for the second."
    )


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """Give the commonest spelling of each text, by its key, in the keys' order."""
    ranked = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    return dict(sorted({text_key(spelling): spelling for spelling in reversed(ranked)}.items()))


def _class_key(answer: str, among: Iterable[str]) -> str:
    if all(truth_value(each) is not None for each in among):
        return "yes" if truth_value(answer) else "no"
    return without_zero_decimal(text_key(answer))


def _classes(counts: Counter[str]) -> dict[str, str]:
    """Give each class's name by its key. Yes, TRUE and 1 are one class if all are such words."""
    words = _spellings(counts)
    if all(truth_value(key) is not None for key in words):
        sides = {
            key: [
                w for w in words.values() if _class_key(w, ()) and truth_value(w) is (key == "yes")
            ]
            for key in ("no", "yes")
        }
        plain = any(len({without_zero_decimal(w) for w in side}) > 1 for side in sides.values())
        return {
            key: key if plain else without_zero_decimal(side[0])
            for key, side in sides.items()
            if side
        }
    names = {without_zero_decimal(key): without_zero_decimal(word) for key, word in words.items()}
    return {
        key: unicodedata.normalize("NFC", " ".join(word.split())) for key, word in names.items()
    }


def _question(name: str, layout: Layout, found: Survey, reading: Reading, half: float) -> Question:
    if not layout.is_confidence:
        truths = Counter({t: n for t, n in found.truths.items() if text_key(t) not in NO_VALUE})
        if len(_classes(truths)) != 1:  # "none" beside one other word is that word's opposite
            found = replace(found, truths=truths)
        if (
            found.rows >= _ENOUGH
            and found.lowest >= half
            and len(_classes(truths)) > 1
            and not (
                reading.probability
                or layout.positive
                or reading.positive is not None
                or text_key(layout.score) == "probability"
            )
        ):
            raise InputError(
                f"In {name}, no {layout.score!r} is under one half, so it looks like a confidence. "
                f"Pass --predicted {layout.truth} if that holds the model's answers, "
                "--score-is-confidence if it says whether the model was right, or "
                f"--probability {layout.score} if the score is the chance of yes."
            )
        return _yes_no(name, layout, found.truths, reading, many=found.many)
    answers = found.answers + found.truths
    vector = _vector_labels(layout, found)
    unknown = not (layout.answer or vector)
    if (
        reading.score_is_confidence
        or reading.field_type
        or reading.kind == "field"
        or unknown
        or (not reading.kind and not vector and reading.positive is None and _is_free_text(found))
    ):
        return Question(
            kind="field", field_type=reading.field_type or "text", locale=reading.locale
        )
    if found.many:
        raise LimitError(f"{name} has over {MAX_LABELS:,} labels. Read it with --kind field.")
    if reading.positive is not None:
        return _yes_no(name, layout, answers, reading, many=False)
    if vector:
        listed = Question(kind="choice", labels=vector)
        answers = Counter({a: n for a, n in answers.items() if find_label(listed, a) is None})
        return Question(kind="choice", labels=tuple(_in_own_words(vector, found)))
    return Question(kind="choice", labels=tuple(_classes(answers).values()))


def _vector_labels(layout: Layout, found: Survey) -> tuple[str, ...]:
    """Give the labels of the probability columns, if those cover every answer given."""
    listed = Question(kind="choice", labels=tuple(layout.vector))
    covers = not found.many and all(find_label(listed, a) is not None for a in found.answers)
    return listed.labels if covers and len(listed.labels) > 1 else ()


def _in_own_words(labels: tuple[str, ...], found: Survey) -> Iterable[str]:
    """Spell labels as the cells do, which a change of case in the header leaves alone."""
    words = _spellings(found.truths + found.answers)
    return (words.get(text_key(label), label) for label in labels)


def _is_free_text(found: Survey) -> bool:
    """Tell extracted values from class labels: they look like amounts, or seldom come twice."""
    if found.many:
        return True
    values = _spellings(found.answers + found.truths)
    if len(values) > 2 and sum(bool(_VALUE.search(key)) for key in values) > len(values) / 2:
        return True
    answers: Counter[str] = Counter()
    for answer, count in found.answers.items():
        answers[text_key(answer)] += count
    once = sum(count == 1 for count in answers.values()) / max(answers.total(), 1)
    return len(answers) > 2 * _ENOUGH and once > (0.1 if len(answers) > 2000 else 0.6)


def _yes_no(
    name: str, layout: Layout, counts: Counter[str], reading: Reading, many: bool
) -> Question:
    """Find the words for no and yes."""
    classes = _classes(counts)
    words = list(classes.values())
    if many or len(words) > 2:
        ranked = [word for word, _ in counts.most_common()]
        listed = "" if many else f" ({', '.join(repr(word[:40]) for word in ranked[:6])})"
        raise InputError(
            f"{name} has more than two labels{listed}, but a probability of yes needs two. Correct "
            "any stray label, or name the model's answers with --predicted and --confidence."
        )
    positive = None if reading.positive is None else str(reading.positive).strip()
    for candidate in (positive, layout.positive):
        key = candidate and _class_key(candidate, [candidate, *words])
        if (
            candidate
            and (key in classes or len(words) < 2)
            and (candidate is positive or key in classes or not words)
        ):
            yes = classes.get(key or "", candidate)
            rest = [word for each, word in classes.items() if each != key]
            if truth_value(yes) is not None and all(truth_value(word) is not None for word in rest):
                return _standard(words, flipped=not truth_value(yes))
            if (rest and not did_you_mean(yes, rest).endswith("?")) or key in classes or not rest:
                return Question(kind="yes_no", labels=(rest[0] if rest else f"not {yes}", yes))
        if candidate and candidate is positive:
            raise InputError(f"{name} has no label {positive!r}. {did_you_mean(positive, words)}")
    if set(classes) <= {"no", "yes"}:
        return _standard(words, flipped=False)
    for no, yes in (words, words[::-1]) if len(words) == 2 else ():
        if re.fullmatch(_NEGATION + re.escape(text_key(yes)), text_key(no)) or (no, yes) == (
            "-1",
            "1",
        ):
            return Question(kind="yes_no", labels=(no, yes))
    raise InputError(
        f"In {name}, the labels are {' and '.join(map(repr, words))}, and nothing says which one "
        f"{layout.score!r} is the probability of. Name it, as in --positive {words[0]}."
    )


def _standard(words: list[str], *, flipped: bool) -> Question:
    sentiment = words and all(text_key(word) in ("positive", "negative") for word in words)
    labels = ("negative", "positive") if sentiment else ("no", "yes")
    return Question(kind="yes_no", labels=labels[::-1] if flipped else labels)


def _check_positive(name: str, layout: Layout, reading: Reading, question: Question) -> None:
    if question.kind != "yes_no":
        if not layout.is_confidence:
            raise InputError(
                f"In {name}, {layout.score!r} is a probability of yes, but this is no yes/no "
                "question. Name the columns with --predicted and --confidence."
            )
        return
    if reading.score_is_confidence:
        raise InputError("--score-is-confidence does not fit a yes/no question. Leave it out.")
    stated = layout.positive if reading.positive is None else reading.positive
    position = None if stated is None else find_label(question, stated)
    if position == 0 or (position is None and reading.positive is not None):
        raise InputError(
            f"{name} gives the probability of {stated!r}, but this question needs that of "
            f"{question.labels[1]!r}."
        )


def _other(question: Question, words: list[str]) -> str | None:
    if question.kind != "yes_no" or question.labels[0] != f"not {question.labels[1]}":
        return None
    others = {text_key(word) for word in words if find_label(question, word) is None}
    return others.pop() if len(others) == 1 else None
