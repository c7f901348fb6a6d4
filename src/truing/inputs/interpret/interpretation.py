"""Settling what a table's scores and labels mean. Where two readings fit, this asks."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace

from truing.errors import InputError, LimitError
from truing.inputs.cells import NO_VALUE
from truing.inputs.interpret.classes import (
    all_yes_or_no,
    class_key,
    class_names,
    commonest_spellings,
)
from truing.inputs.interpret.layout import UNSTATED, Layout
from truing.inputs.interpret.ordered import check_same_order, ordered_question
from truing.inputs.interpret.positive import (
    as_typed,
    check_positive,
    check_same_positive,
    word_for_no,
    yes_no_question,
)
from truing.inputs.interpret.row_types import settle_types
from truing.inputs.interpret.survey import MAX_LABELS, RESERVED, Survey
from truing.inputs.options import ReadOptions
from truing.policy.question import Question
from truing.policy.values import text_key
from truing.stats.arrays import ROUNDING

_ENOUGH = 20
"""The rows from which a pattern in the scores is no longer put down to chance."""
_VALUE = re.compile(r"\d[.,]\d\d(?!\d)|\d[/.-]\d+[/.-]\d|\d{7}")
_NUMBERED_LABEL = re.compile(r"(?i)label_\d+")


@dataclass(frozen=True, kw_only=True)
class Interpretation:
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
    blank_is_absent: bool = False
    """Whether an empty truth says that there is no true answer."""
    models: tuple[str, ...]
    mixed_by: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    """How a row is compared whose own type is not stated."""
    notes: tuple[str, ...]


def settle(
    name: str, layout: Layout, found: Survey, options: ReadOptions, question: Question | None
) -> Interpretation:
    """Choose the one interpretation that fits the survey, or raise."""
    notes = []
    options, question = settle_types(name, layout, found, options, question)
    per_cent = _is_per_cent(name, layout, found, options)
    if per_cent and not options.scale:
        notes.append("The scores run past 1, so they were read as per cent.")
    half = 50 if per_cent else 0.5
    spoken = [*found.answers, *layout.vector, *(question.labels if question else ())]
    if options.positive is not None:
        spoken.append(str(options.positive))
    real = RESERVED.intersection(map(text_key, spoken))
    truths = Counter({t: n for t, n in found.truths.items() if text_key(t) not in RESERVED - real})

    stated = options.confidence or options.score_is_confidence or options.field_type
    if found.widths:
        layout = _score_from_lists(name, layout, found)
    elif stated or options.ordered or (question and not question.score_is_probability):
        layout = replace(layout, is_confidence=layout.is_confidence is not False)
    elif layout.answer and layout.score:
        layout = _score_beside_answer(name, layout, replace(found, truths=truths), half, question)
        if not layout.is_confidence:
            notes.append(
                f"{layout.score!r} was read as the probability of {layout.positive!r}, which "
                "is the model's answer from one half upwards."
            )
    counted = replace(found, truths=truths)
    if not (layout.is_confidence or found.widths):
        _check_not_confidence(name, layout, counted, options, half)
    if question is None:
        infer = ordered_question if options.ordered else _infer_question
        question = infer(name, layout, counted, options)
        check_same_positive(name, layout, options, question)
    else:
        check_positive(name, layout, options, question)
        check_same_order(options, question)
    if question.within and options.ordered:
        notes.append(question.leeway)
    if layout.answer and layout.truth and not options.score_is_confidence:
        _check_names_meet(name, layout, counted, half)
    return Interpretation(
        question=question,
        layout=layout,
        per_cent=per_cent,
        graded=options.score_is_confidence,
        real=real,
        blank_is_absent=options.blank == "absent",
        other=word_for_no(question, [*truths, *(found.answers if layout.answer else ())]),
        models=tuple(commonest_spellings(found.models).values()),
        options=options,
        notes=tuple(notes),
    )


def _is_per_cent(name: str, layout: Layout, found: Survey, options: ReadOptions) -> bool:
    """Take scores for per cent only when most say so. A few wild rows are errors instead."""
    if options.scale:
        return options.scale == "percent"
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


def _score_from_lists(name: str, layout: Layout, found: Survey) -> Layout:
    """Say what `score_of_lists` took from each row."""
    if len(found.widths) > 1:
        raise InputError(f"In {name}, the lists in {layout.score!r} differ in length.")
    if 2 in found.widths and not layout.is_confidence:
        return replace(layout, is_confidence=False, answer=None, vector={}, positive="1")
    return replace(layout, is_confidence=True)


def _score_beside_answer(
    name: str, layout: Layout, found: Survey, half: float, question: Question | None
) -> Layout:
    """Tell a confidence in the answer from the probability of one of two answers."""
    classes = class_names(found.answers)
    binary = len(class_names(found.answers + found.truths)) <= 2 and not found.many
    if not binary or not found.spans:
        return replace(layout, is_confidence=True)
    spans: dict[str, tuple[float, float]] = {}
    for answer, (low, high) in found.spans.items():
        known = spans.get(key := class_key(answer, all_yes_or_no(found.answers)), (low, high))
        spans[key] = min(low, known[0]), max(high, known[1])
    lower, *upper = sorted(spans, key=spans.__getitem__)
    # Under a probability of yes, every no scores lower than every yes.
    split = spans[lower][1] <= (spans[upper[0]][0] if upper else half)
    if found.lowest >= half and not layout.is_confidence:
        # A few items for a yes/no question may show a no at 0.6 under either reading.
        has_no = question is not None and question.find_label(classes[lower]) == 0
        if not (has_no and (split or not upper)):
            return replace(layout, is_confidence=True)
    elif layout.is_confidence:
        is_low = found.lowest < half and spans[lower][1] <= half
        if not (split and upper and is_low and found.rows >= _ENOUGH):
            return layout
    elif split and (upper or lower == "no" or (question and question.find_label(lower) == 0)):
        positive = classes[upper[0]] if upper else "yes"
        return replace(layout, is_confidence=False, answer=None, vector={}, positive=positive)
    elif upper and not split and found.rows >= _ENOUGH:
        # A model that says yes from 0.3 is at least 0.3 sure of each yes, and 0.7 of each no.
        lowest_together = spans[lower][0] + spans[upper[0]][0]
        if lowest_together >= 2 * half * (1 - ROUNDING):
            return replace(layout, is_confidence=True)
    raise InputError(
        f"In {name}, {layout.score!r} could be the confidence in {layout.answer!r} or the "
        f"probability of one of its two answers. Pass --confidence {as_typed(layout.score)} for "
        f"the first, or --probability {as_typed(layout.score)} for the second."
    )


def _infer_question(name: str, layout: Layout, found: Survey, options: ReadOptions) -> Question:
    """Work out what kind of question the table answers, and its labels."""
    if not layout.is_confidence:
        truths = Counter({t: n for t, n in found.truths.items() if text_key(t) not in NO_VALUE})
        # Beside one other word, "none" is that word's opposite.
        opposite = len(class_names(truths)) == 1 and not all_yes_or_no(truths)
        return yes_no_question(
            name, layout, found.truths if opposite else truths, options, found.many
        )
    vector = _vector_labels(layout, found)
    if not (layout.answer or vector or (layout.structure and len(layout.vector) > 1)):
        return Question(kind="field", labels=UNSTATED)
    stated = options.score_is_confidence or options.field_type or options.kind == "field"
    listed = options.kind or vector or options.positive is not None
    if stated or (not listed and _is_free_text(found)):
        return options.field()
    if found.many:
        raise LimitError(f"{name} has over {MAX_LABELS:,} labels. Read it with --kind field.")
    answers = found.answers + found.truths
    if options.positive is not None:
        return yes_no_question(name, layout, answers, options, many=False)
    if vector:  # Spelt as in the cells, which a change of case in the header leaves alone.
        words = commonest_spellings(answers)
        return Question(kind="choice", labels=tuple(words.get(text_key(v), v) for v in vector))
    return Question(kind="choice", labels=tuple(class_names(answers).values()))


def _check_not_confidence(
    name: str, layout: Layout, found: Survey, options: ReadOptions, half: float
) -> None:
    """Raise if a supposed probability of yes looks like the confidence in an answer."""
    if options.probability or layout.positive or text_key(layout.score) == "probability":
        return
    has_both = found.rows >= _ENOUGH and len(class_names(found.truths)) > 1
    if half <= found.lowest < math.inf and (has_both or layout.pipeline_label):
        column = as_typed(layout.pipeline_label or "COLUMN")
        answers = f"--predicted {column} --confidence {as_typed(layout.score)}"
        graded = ""
        if layout.truth and all_yes_or_no(found.truths):
            graded = f"--score-is-confidence if {layout.truth!r} says whether it was right, "
        raise InputError(
            f"In {name}, no {layout.score!r} is under one half, so it looks like a confidence. "
            f"Pass {answers} if that column holds the model's answers, {graded}or "
            f"--probability {as_typed(layout.score)} if the score is the chance of yes."
        )


def _check_names_meet(name: str, layout: Layout, found: Survey, half: float) -> None:
    """Raise if a pipeline's answers, such as LABEL_0, are not written as the truths are."""
    if not (found.answers and found.truths):
        return
    if not (layout.pipeline_label or all(map(_NUMBERED_LABEL.fullmatch, found.answers))):
        return
    binary = all_yes_or_no(found.answers + found.truths)
    answers, truths = (
        {class_key(word, binary) for word in words} for words in (found.answers, found.truths)
    )
    if answers.isdisjoint(truths) and (layout.pipeline_label or found.rows >= _ENOUGH):
        remedy = "Write both with the same labels"
        if layout.pipeline_label and found.lowest < half:
            remedy += f", or pass --probability {as_typed(layout.score)} if that is a chance of yes"
        raise InputError(
            f"In {name}, {layout.answer!r} has answers such as {min(found.answers)[:40]!r} and "
            f"{layout.truth!r} has truths such as {min(found.truths)[:40]!r}, and no label is in "
            f"both. {remedy}."
        )


def _vector_labels(layout: Layout, found: Survey) -> tuple[str, ...]:
    """Give the labels of the probability columns, if those cover every answer given."""
    listed = Question(kind="choice", labels=tuple(layout.vector))
    covers = not found.many and all(listed.find_label(a) is not None for a in found.answers)
    return listed.labels if covers and len(listed.labels) > 1 else ()


def _is_free_text(found: Survey) -> bool:
    """Tell extracted values from class labels: they look like amounts, or seldom come twice."""
    if found.many:
        return True
    values = commonest_spellings(found.answers + found.truths)
    if len(values) > 2 and sum(bool(_VALUE.search(key)) for key in values) > len(values) / 2:
        return True
    answers: Counter[str] = Counter()
    for answer, count in found.answers.items():
        answers[text_key(answer)] += count
    once = sum(count == 1 for count in answers.values()) / max(answers.total(), 1)
    return len(answers) > 2 * _ENOUGH and once > (0.1 if len(answers) > 2000 else 0.6)
