"""Reading a table whose labels are in order, such as ratings: its scale, and its kind of score."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from truing.errors import InputError
from truing.inputs.cells import NO_VALUE
from truing.inputs.interpret.layout import Layout
from truing.inputs.interpret.survey import RESERVED, Survey
from truing.inputs.options import ReadOptions
from truing.inputs.table import LoadedTable
from truing.policy.question import Question
from truing.policy.values import NOT_PRESENT, plain_key, text_key
from truing.stats.agreement.codes import require_few
from truing.stats.arrays import Floats

_WHOLE = re.compile(r"-?[0-9]{1,9}")


def ordered_question(name: str, layout: Layout, found: Survey, options: ReadOptions) -> Question:
    """Make a choice of the labels in the `order` given, or else of a run of whole numbers."""
    other = options.kind == "field" or options.field_type or options.positive is not None
    if other or options.score_is_confidence:
        raise InputError(
            "within and order are for a choice. Leave them out for a field, a yes/no question or "
            "a graded file."
        )
    if not (layout.answer or len(layout.vector) > 1):
        raise InputError(
            f"within and order are for a choice, but no column of {name} is named as the model's "
            "answers are. Say which holds them, as in --predicted rating."
        )
    labels = _stated(options) or _whole_numbers(name, layout, found)
    question = Question(kind="choice", labels=labels, within=int(options.within or 0))
    for truth in found.truths:
        key = text_key(truth)
        if key not in {*RESERVED, *NO_VALUE, NOT_PRESENT} and question.find_label(truth) is None:
            raise InputError(
                f"In {name}, the true answer {truth[:40]!r} has no place among the labels. Give "
                "them all from lowest to highest, as in --order poor,fair,good."
            )
    question.check_order()
    return question


def stated_scale(options: ReadOptions) -> Question:
    """Make a choice of the labels in the `order` given, where no rows can show it."""
    question = Question(
        kind="choice",
        labels=_stated(replace(options, order=options.order or ())),
        within=options.within or 0,
    )
    question.check_order()
    return question


def check_same_order(options: ReadOptions, question: Question) -> None:
    """Refuse options that contradict the question for which a table is read."""
    within = question.within if options.within is None else options.within
    stated = Question(kind="choice", labels=_stated(options) or question.labels, within=within)
    if options.ordered and not question.keeps_distances(stated):
        raise InputError(
            "The policy or the ledger's question already says how far off an answer may be, and "
            "within or order says otherwise. Leave those out."
        )


def are_sums(
    table: LoadedTable, layout: Layout, question: Question, score: Floats, *, has_vectors: bool
) -> bool | None:
    """Give the table's `Scores.summed`. An export has sums without their terms, and says so."""
    exported = set[float]()
    if layout.summed_within and not (has_vectors or question.is_mixed):
        reach = np.nan_to_num(table.numbers(layout.summed_within))
        exported = {*np.unique(reach[~np.isnan(score)]).tolist()}
    if len(exported) > 1:
        raise InputError(
            f"In {table.name}, some confidences are sums of probabilities and some are of another "
            "kind, so no threshold suits them all. Keep one kind, as in "
            f"--where summed_within={max(exported):g}."
        )
    if exported - {0, question.reach}:
        raise InputError(
            f"In {table.name}, each confidence is the chance of being off by at most "
            f"{max(exported):g}, so it holds only for a question with that reach. Read it with "
            f"--within {max(exported):g}."
        )
    if not question.reach or np.isnan(score).all():
        return None
    return has_vectors or any(exported)


def _stated(options: ReadOptions) -> tuple[str, ...]:
    if options.order is None:
        return ()
    given = options.order.split(",") if isinstance(options.order, str) else options.order
    labels = tuple(str(label).strip() for label in given)
    if len({*map(plain_key, labels)} - {""}) < max(len(labels), 2):
        raise InputError("order must list two labels or more, each once, from lowest to highest.")
    return labels


def _whole_numbers(name: str, layout: Layout, found: Survey) -> tuple[str, ...]:
    """Give every whole number from the lowest to the highest, so that a gap keeps its width."""
    keys = {plain_key(each) for each in (*found.answers, *found.truths, *layout.vector)}
    numbers = {int(key) for key in keys if _WHOLE.fullmatch(key)}
    if len(numbers) < 2 or found.many:
        raise InputError(
            f"The labels in {name} are not a scale of whole numbers, so their order is unknown. "
            "Give them from lowest to highest, as in --order poor,fair,good."
        )
    require_few(max(numbers) - min(numbers) + 1)
    return tuple(map(str, range(min(numbers), max(numbers) + 1)))
