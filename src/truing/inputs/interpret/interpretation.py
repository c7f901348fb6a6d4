"""Settling what a table's scores and labels mean. Where two readings fit, this asks."""

from __future__ import annotations

import math
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

from truing.errors import InputError, LimitError, did_you_mean
from truing.inputs.cells import NO_VALUE
from truing.inputs.interpret.layout import UNSTATED, Layout
from truing.inputs.interpret.survey import MAX_LABELS, RESERVED, Survey
from truing.inputs.options import ReadOptions
from truing.policy.question import Question
from truing.policy.values import plain_key, text_key, truth_value, without_zero_decimal
from truing.stats.arrays import ROUNDING

_ENOUGH = 20
"""The rows from which a pattern in the scores is no longer put down to chance."""
_VALUE = re.compile(r"\d[.,]\d\d(?!\d)|\d[/.-]\d+[/.-]\d|\d{7}")
_NUMBERED_LABEL = re.compile(r"(?i)label_\d+")
_NEGATION = r"(?:not?|non|un)[ _-]?"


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
    notes: tuple[str, ...]


def settle(
    name: str, layout: Layout, found: Survey, options: ReadOptions, question: Question | None
) -> Interpretation:
    """Choose the one interpretation that fits the survey, or raise."""
    notes = []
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
    elif stated or (question and not question.score_is_probability):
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
        question = _infer_question(name, layout, counted, options)
        _check_same_positive(name, layout, options, question)
    else:
        _check_positive(name, layout, options, question)
    if layout.answer and layout.truth and not options.score_is_confidence:
        _check_names_meet(name, layout, counted)
    return Interpretation(
        question=question,
        layout=layout,
        per_cent=per_cent,
        graded=options.score_is_confidence,
        real=real,
        blank_is_absent=options.blank == "absent",
        other=_word_for_no(question, [*truths, *(found.answers if layout.answer else ())]),
        models=tuple(_spellings(found.models).values()),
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
    classes = _classes(found.answers)
    binary = len(_classes(found.answers + found.truths)) <= 2 and not found.many
    if not binary or not found.spans:
        return replace(layout, is_confidence=True)
    spans: dict[str, tuple[float, float]] = {}
    for answer, (low, high) in found.spans.items():
        known = spans.get(key := _class_key(answer, _all_yes_or_no(found.answers)), (low, high))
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
        f"probability of one of its two answers. Pass --confidence {_typed(layout.score)} for the "
        f"first, or --probability {_typed(layout.score)} for the second."
    )


def _typed(word: str | None) -> str:
    """Write an option's value as it is typed in a shell."""
    return shlex.quote(word or "")


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """Give the commonest spelling of each text, by its key, in the keys' order."""
    ranked = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))
    return dict(sorted({text_key(spelling): spelling for spelling in reversed(ranked)}.items()))


def _all_yes_or_no(words: Iterable[str]) -> bool:
    return all(truth_value(word) is not None for word in words)


def _class_key(answer: str, yes_or_no: bool) -> str:
    """Give the key of an answer's class. Yes, TRUE and 1 are one class among such words."""
    if yes_or_no:
        return "yes" if truth_value(answer) else "no"
    return plain_key(answer)


def _classes(counts: Counter[str]) -> dict[str, str]:
    """Give each class's name by its key. Classes with mixed words for yes and no are named so."""
    binary, names, mixed = _all_yes_or_no(counts), dict[str, str](), False
    for word in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        tidy = unicodedata.normalize("NFC", " ".join(without_zero_decimal(word).split()))
        mixed |= plain_key(names.setdefault(_class_key(word, binary), tidy)) != plain_key(word)
    return {key: key if mixed else names[key] for key in sorted(names) if key}


def _infer_question(name: str, layout: Layout, found: Survey, options: ReadOptions) -> Question:
    """Work out what kind of question the table answers, and its labels."""
    if not layout.is_confidence:
        truths = Counter({t: n for t, n in found.truths.items() if text_key(t) not in NO_VALUE})
        # Beside one other word, "none" is that word's opposite.
        opposite = len(_classes(truths)) == 1 and not _all_yes_or_no(truths)
        return _yes_no_question(
            name, layout, found.truths if opposite else truths, options, found.many
        )
    vector = _vector_labels(layout, found)
    if not (layout.answer or vector):
        return Question(kind="field", labels=UNSTATED)
    stated = options.score_is_confidence or options.field_type or options.kind == "field"
    listed = options.kind or vector or options.positive is not None
    if stated or (not listed and _is_free_text(found)):
        return Question(
            kind="field", field_type=options.field_type or "text", locale=options.locale
        )
    if found.many:
        raise LimitError(f"{name} has over {MAX_LABELS:,} labels. Read it with --kind field.")
    answers = found.answers + found.truths
    if options.positive is not None:
        return _yes_no_question(name, layout, answers, options, many=False)
    if vector:  # Spelt as in the cells, which a change of case in the header leaves alone.
        words = _spellings(answers)
        return Question(kind="choice", labels=tuple(words.get(text_key(v), v) for v in vector))
    return Question(kind="choice", labels=tuple(_classes(answers).values()))


def _check_not_confidence(
    name: str, layout: Layout, found: Survey, options: ReadOptions, half: float
) -> None:
    """Raise if a supposed probability of yes looks like the confidence in an answer."""
    if options.probability or layout.positive or text_key(layout.score) == "probability":
        return
    has_both = found.rows >= _ENOUGH and len(_classes(found.truths)) > 1
    if half <= found.lowest < math.inf and (has_both or layout.pipeline_label):
        column = _typed(layout.pipeline_label or "COLUMN")
        answers = f"--predicted {column} --confidence {_typed(layout.score)}"
        graded = ""
        if layout.truth and _all_yes_or_no(found.truths):
            graded = f"--score-is-confidence if {layout.truth!r} says whether it was right, "
        raise InputError(
            f"In {name}, no {layout.score!r} is under one half, so it looks like a confidence. "
            f"Pass {answers} if that column holds the model's answers, {graded}or "
            f"--probability {_typed(layout.score)} if the score is the chance of yes."
        )


def _check_names_meet(name: str, layout: Layout, found: Survey) -> None:
    """Raise if a pipeline's answers, such as LABEL_0, are not written as the truths are."""
    if not (found.answers and found.truths):
        return
    if not (layout.pipeline_label or all(map(_NUMBERED_LABEL.fullmatch, found.answers))):
        return
    binary = _all_yes_or_no(found.answers + found.truths)
    answers, truths = (
        {_class_key(word, binary) for word in words} for words in (found.answers, found.truths)
    )
    if answers.isdisjoint(truths) and (layout.pipeline_label or found.rows >= _ENOUGH):
        remedy = "Write both with the same labels"
        if layout.pipeline_label:
            remedy += f", or pass --probability {_typed(layout.score)} if that is a chance of yes"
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
    values = _spellings(found.answers + found.truths)
    if len(values) > 2 and sum(bool(_VALUE.search(key)) for key in values) > len(values) / 2:
        return True
    answers: Counter[str] = Counter()
    for answer, count in found.answers.items():
        answers[text_key(answer)] += count
    once = sum(count == 1 for count in answers.values()) / max(answers.total(), 1)
    return len(answers) > 2 * _ENOUGH and once > (0.1 if len(answers) > 2000 else 0.6)


def _yes_no_question(
    name: str, layout: Layout, counts: Counter[str], options: ReadOptions, many: bool
) -> Question:
    """Find the words for no and yes."""
    words = list(_classes(counts).values())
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
        if (truth_value(guess) is not None) == _all_yes_or_no(words) or not words:
            labels = _with_positive(words, guess)
            if labels:
                return Question(kind="yes_no", labels=labels)
    for no, yes in (words, words[::-1]) if len(words) == 2 else ():
        negated = re.fullmatch(_NEGATION + re.escape(text_key(yes)), text_key(no))
        if negated or (no == "-1" and yes in ("1", "+1")):
            return Question(kind="yes_no", labels=(no, yes))
    remedy = f"Pass {' or '.join(f'--positive {_typed(word)}' for word in words)}, whichever it is."
    if not (options.probability or layout.positive):
        remedy += (
            " If it is the confidence in the model's answer, pass --predicted COLUMN "
            f"--confidence {_typed(layout.score)} instead."
        )
    raise InputError(
        f"In {name}, the labels are {' and '.join(map(repr, words))}, and nothing says which one "
        f"{layout.score!r} is the probability of. {remedy}"
    )


def _with_positive(words: Collection[str], positive: str) -> tuple[str, str] | None:
    """Give the words for no and yes, or None if `positive` cannot be the table's yes."""
    if _all_yes_or_no([positive, *words]):
        sentiment = words and all(text_key(word) in ("positive", "negative") for word in words)
        no, yes = ("negative", "positive") if sentiment else ("no", "yes")
        return (no, yes) if truth_value(positive) else (yes, no)
    key = _class_key(positive, yes_or_no=False)
    others = [word for word in words if plain_key(word) != key]
    yes = next((word for word in words if word not in others), positive)
    if len(others) == len(words) > 0:
        # With one class only, the positive one may be absent; it may also be misspelt.
        misspelt = get_close_matches(key, [text_key(others[0])], cutoff=0.85)
        if (
            len(words) > 1
            or (misspelt and not re.match(_NEGATION, misspelt[0]))
            or _all_yes_or_no(words)
        ):
            return None
    return (others[0] if others else f"not {yes}"), yes


def _check_same_positive(
    name: str, layout: Layout, options: ReadOptions, question: Question
) -> None:
    """Raise if the table shows its score to be the probability of the label that is not yes."""
    if options.positive is None or layout.positive is None:
        return
    # The position 1 does not say which of two words it stands for.
    is_comparable = truth_value(layout.positive) is None or _all_yes_or_no(question.labels)
    if is_comparable and question.find_label(layout.positive) == 0:
        raise InputError(
            f"In {name}, {layout.score!r} is the probability of {layout.positive!r}, and not of "
            f"{str(options.positive)!r}. Pass --positive {_typed(layout.positive)}."
        )


def _check_positive(name: str, layout: Layout, options: ReadOptions, question: Question) -> None:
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


def _word_for_no(question: Question, words: list[str]) -> str | None:
    if not question.score_is_probability or question.labels[0] != f"not {question.labels[1]}":
        return None
    others = {text_key(word) for word in words if question.find_label(word) is None}
    return others.pop() if len(others) == 1 else None
