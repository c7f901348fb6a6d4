"""Which of a table's columns holds what. This looks at the header alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from truing.errors import InputError
from truing.inputs.formats.headers import Header, header_key
from truing.inputs.interpret.roles import (
    ALSO_CLASSES,
    USUAL_NAMES,
    ColumnFinder,
    distinct_columns,
    synonyms,
)
from truing.inputs.options import ReadOptions, conditions
from truing.policy.question import Question
from truing.policy.structures import Structure
from truing.policy.tags import Tags
from truing.policy.values import text_key

UNSTATED = ("(the model's answer)", "(another answer)")
"""The labels of a field whose table does not give the model's answers, only how sure it was."""

COMPARE_AS = "compare_as"

_VECTOR = re.compile(
    r"(?i)\s*(?:p|prob|proba|probability|prediction_score)(?:_|\s+)(.+?)\s*(?:\(%\)\s*)?"
)
_H2O_NUMBERED = re.compile(r"(?i)\s*p(-?\d+)\s*")
_NO_LABELS = ("pct", "percent", "(%)", "%", "value", "val")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The column for each role, or None."""

    score: str | None
    is_confidence: bool | None
    """Whether the score is a confidence or a probability of yes. None if its values must say."""
    answer: str | None = None
    vector: Mapping[str, str] = field(default_factory=dict)
    """The column of each label's probability."""
    labels_are_given: bool = False
    """Whether a question says what the labels are. If not, any answer might be one."""
    positive: str | None = None
    """The label that the score's column is named after."""
    probability_of_no: str | None = None
    """The other label's column, if the score is one of two ``p_`` columns."""
    pipeline_label: str | None = None
    """The ``label`` beside a ``score``. In a Hugging Face pipeline's output it is the answer."""
    truth: str | None = None
    second_label: str | None = None
    id: str | None = None
    time: str | None = None
    weight: str | None = None
    inclusion_probability: str | None = None
    sampled: str | None = None
    state: str | None = None
    amount: str | None = None
    model_column: str | None = None
    prompt: str | None = None
    summed_within: str | None = None
    """In a ledger's export, the reach over which each confidence was summed, or 0 if it was not."""
    compare_as: str | None = None
    """The column that says how each row's values are compared."""
    structure: Structure | None = field(default=None, compare=False)
    """How answers are read, if they are known to have parts."""
    may_have_parts: bool = False
    """Whether any answer may have parts, and so a confidence for each."""

    @property
    def repeating(self) -> list[str]:
        """The columns in which few values repeat."""
        labels = (self.answer, self.truth, self.second_label)
        kinds = (self.sampled, self.state, self.model_column, self.prompt, self.compare_as)
        return distinct_columns(*labels, *kinds)

    @property
    def columns(self) -> list[str]:
        """Every column that has a role."""
        numbers = (self.score, self.weight, self.inclusion_probability, self.amount)
        return distinct_columns(
            *self.repeating,
            *numbers,
            self.probability_of_no,
            self.summed_within,
            *self.vector.values(),
            self.id,
            self.time,
        )


def role_of(column: str, layout: Layout) -> str | None:
    """Give the role that a column has, or else the one that its name suggests."""
    if column == layout.score:
        return None
    own = (role for role in USUAL_NAMES if getattr(layout, role, None) == column)
    usual = (role for role in USUAL_NAMES if header_key(column) in map(header_key, synonyms(role)))
    return next(own, None) or next(usual, None)


def label_of_column(name: str) -> str | None:
    """Give the label whose probability a column would hold, going by a name such as ``p_cat``."""
    return match[1] if (match := _VECTOR.fullmatch(name)) else None


def find_layout(
    header: Header,
    options: ReadOptions,
    *,
    question: Question | None = None,
    cohorts: Collection[str] = (),
    signals: Collection[str] = (),
    needs: Collection[str] = (),
    truth: bool = True,
) -> Layout:
    """Give each role its column. `needs` may hold "time" and "amount"."""
    find = ColumnFinder(header, options, [*cohorts, *signals, *conditions(options.where)])
    if question is None:  # Without labels to go by, a second model's p_other would pass for one.
        find.taken.update(header.find(name) for name in signals if label_of_column(name))
    structure = (question or options.field()).structure
    layout = replace(_score_layout(find, options, question), structure=structure)
    if structure and not isinstance(structure, Tags) and not layout.score:
        raise InputError(f"{header.name} has no confidence column. Name it with --confidence.")
    if structure and not isinstance(structure, Tags):
        layout = replace(layout, vector={})
    find.taken.update(layout.vector.values(), filter(None, [layout.probability_of_no]))
    find.taken.update(filter(None, [layout.score, layout.answer]))
    roles = [role for role in ("time", "amount") if role in needs or getattr(options, role)]
    found = {role: find(role, needed=False) for role in ("id", "model_column", "prompt")}
    if truth:
        roles += ["second_label", "weight", "inclusion_probability", "sampled", "state"]
        found["truth"] = find("truth")
    found |= {role: find(role) for role in roles}
    if options.weight:
        found["inclusion_probability"] = None
    elif options.inclusion_probability:
        found["weight"] = None
    found["summed_within"] = header.find("summed_within")
    found["compare_as"] = header.find(COMPARE_AS) if layout.score and layout.answer else None
    has_parts = bool(structure or found["compare_as"] or (question and question.is_mixed))
    layout = replace(layout, may_have_parts=has_parts, **found)  # type: ignore[arg-type]
    if options.score_is_confidence:
        was_right = None if "truth" in find.named else find("was_right")
        is_answer = header_key(layout.truth or "label") != "label" and not options.label
        if layout.answer and is_answer and not was_right:
            raise InputError(
                f"{header.name} has true answers in {layout.truth!r}, which --score-is-confidence "
                f'would read as "was right". Pass --confidence {layout.score} instead.'
            )
        return replace(layout, truth=(was_right or layout.truth) if truth else None)
    return _check_answers(layout, find, question)


def _score_layout(find: ColumnFinder, options: ReadOptions, question: Question | None) -> Layout:
    vector = _probability_columns(find, question)
    answer = None if options.probability and not options.predicted else find("answer")
    if question and question.labels == UNSTATED:
        answer = None
    confidence = None if options.probability else find("confidence")
    probability = (
        None if options.confidence else find("probability", needed=not (confidence and answer))
    )
    yes_no = question.score_is_probability if question else None
    must_be_confidence = options.score_is_confidence or yes_no is False
    label = None if answer or confidence else _pipeline_label(find, options, probability)
    if label and (_has_other_truth(find) or (question and question.has_probability_vector)):
        answer = label
    if not (confidence or probability or vector):
        vector = _h2o_columns(find, question)
    if confidence and not (probability and (yes_no or not (answer or must_be_confidence))):
        return Layout(score=confidence, is_confidence=True, answer=answer, vector=vector)
    if probability and (must_be_confidence or answer):
        is_confidence = True if must_be_confidence else None
        return Layout(
            score=probability,
            is_confidence=is_confidence,
            answer=answer,
            vector=vector,
            pipeline_label=label,
        )
    if probability:
        named = _VECTOR.fullmatch(probability)
        if not named and find.header.matches("predict"):
            named = _H2O_NUMBERED.fullmatch(probability)
        return Layout(
            score=probability,
            is_confidence=False,
            positive=named[1] if named else None,
            pipeline_label=label,
        )
    if positive := _label_of_yes(list(vector), options, question):
        others = [column for label, column in vector.items() if label != positive]
        if question:
            others = [vector[label] for label in vector if question.find_label(label) == 0]
        return Layout(
            score=vector[positive],
            is_confidence=False,
            positive=positive,
            probability_of_no=others[0] if others else None,
        )
    if len(vector) > 1:
        given = question is not None
        return Layout(
            score=None, is_confidence=True, answer=answer, vector=vector, labels_are_given=given
        )
    shown = ", ".join(repr(column[:40]) for column in find.header.columns[:12])
    raise InputError(
        f"{find.header.name} has no column of scores among {shown}. Truing reads the columns "
        "expected,predicted,confidence or label,probability; name yours with options such as "
        "--confidence or --probability."
    )


def _pipeline_label(find: ColumnFinder, options: ReadOptions, score: str | None) -> str | None:
    """Give the ``label`` of the pair ``label,score``, unless an option says what either is."""
    if (
        options.probability
        or options.score_is_confidence
        or "answer" in find.named
        or "label" in find.spoken_for
    ):
        return None
    return (
        next(iter(find.candidates("label")), None) if header_key(score or "") == "score" else None
    )


def _has_other_truth(find: ColumnFinder) -> bool:
    sure = set(synonyms("truth")) - {"label", "labels", "outcome", *ALSO_CLASSES}
    return bool(find.named.get("truth") or find.candidates(" ".join(sorted(sure))))


def _h2o_columns(find: ColumnFinder, question: Question | None) -> dict[str, str]:
    """Give the columns that follow H2O's ``predict``: one named for each class, as ``p1`` for 1."""
    if not (predict := find.header.find("predict")):
        return {}
    roles = {header_key(name) for role in USUAL_NAMES for name in synonyms(role)}
    roles = (roles | {"stderr"} | find.spoken_for) - set(ALSO_CLASSES)

    def may_be_a_class(column: str) -> bool:
        if question and question.find_label(column) is not None:
            return True
        is_known = column in find.taken or header_key(column) in roles
        return not (is_known or column.startswith("cal_"))

    later = find.header.columns[find.header.columns.index(predict) + 1 :]
    columns = list(takewhile(may_be_a_class, later))
    numbered = {match[1]: match.string for match in map(_H2O_NUMBERED.fullmatch, columns) if match}
    vector = numbered or {column.strip(): column for column in columns}
    if question and question.labels:
        vector = {label: c for label, c in vector.items() if question.find_label(label) is not None}
    return vector if len(vector) > 1 else {}


def _label_of_yes(labels: list[str], options: ReadOptions, question: Question | None) -> str | None:
    """Give the label whose ``p_`` column is a yes/no question's score, if there is one."""
    if question is not None:
        is_yes = [
            question.score_is_probability and question.find_label(each) == 1 for each in labels
        ]
    elif len(labels) == 2 and options.positive is not None:
        is_yes = [text_key(each) == text_key(options.positive) for each in labels]
    else:
        is_yes = [len(labels) == 1 for _ in labels]
    return labels[is_yes.index(True)] if any(is_yes) else None


def _probability_columns(find: ColumnFinder, question: Question | None) -> dict[str, str]:
    """Give the ``p_<label>`` columns by label."""
    free = [column for column in find.header.columns if column not in find.taken]
    vector = {match[1]: match.string for match in map(_VECTOR.fullmatch, free) if match}
    if question and isinstance(tags := question.structure, Tags) and tags.listed:
        return {label: c for label, c in vector.items() if text_key(label) in tags.listed}
    if question is None or isinstance(question.structure, Tags):
        return {label: c for label, c in vector.items() if header_key(label) not in _NO_LABELS}
    return {label: c for label, c in vector.items() if question.find_label(label) is not None}


def _check_answers(layout: Layout, find: ColumnFinder, question: Question | None) -> Layout:
    """Make sure that a confidence comes with the answer that it is a confidence in."""
    name = find.header.name
    if layout.is_confidence and not layout.answer and len(layout.vector) < 2:
        if question and question.labels != UNSTATED:
            remedy = "Name the model's answers with --predicted"
            if question.score_is_probability:
                remedy += f", or pass --probability {layout.score} if that is the chance of yes"
            raise InputError(f"{name} has {layout.score!r} but no predicted column. {remedy}.")
        if layout.truth:
            raise InputError(
                f"{name} has {layout.truth!r} and {layout.score!r} but no predicted column, so it "
                "can be read in several ways. Pass --predicted COLUMN to name the model's answers, "
                f"--score-is-confidence if {layout.truth!r} says whether the model was right, or "
                f"--probability {layout.score} if that is the chance of yes."
            )
    return layout


def is_graded(header: Header, options: ReadOptions, question: Question | None) -> bool:
    """Say whether the table's truth is only "the model was right", as in a ``correct`` column."""
    if options.score_is_confidence or (question and question.labels == UNSTATED):
        return True
    if options.probability or options.expected or (question and question.has_label_list):
        return False
    find = ColumnFinder(header, replace(options, label=None), ())
    was_right = find("was_right", needed=False)
    if options.label:
        return was_right == header.require(options.label)
    return bool(was_right) and not find("truth", needed=False)
