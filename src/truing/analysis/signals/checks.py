"""Refusing signals that a table cannot supply, or that give away the truth."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from truing.errors import InputError
from truing.inputs.cells import as_series
from truing.inputs.interpret.signals import LEAK_REMEDY, signal_names
from truing.inputs.scored import Scored
from truing.policy.scopes import Tolerance
from truing.policy.scores import Coded
from truing.policy.signals import as_category, category_keys, each_value, numbers_in
from truing.stats.arrays import Bools, Floats, Ints

_FEWEST_LABELS, _FEWEST_ERRORS = 100, 10
"""With fewer, a good signal could be faultless by luck."""
_SLIPS = 0.005
"""A signal gives away the truth if it misjudges no more rows than this share of the model's errors.
A second model that is a hundred times better than the first still misjudges twice as many."""
_MOST_ROWS = 50_000
_FEW_VALUES = 10
"""Among many more values than this, each could belong to one item that the table repeats."""


def signals_for(stated: str | Sequence[str] | None, tolerance: Tolerance | None) -> tuple[str, ...]:
    """List the signals that a user named, which mean nothing without a tolerance."""
    names = signal_names(stated)
    if names and tolerance is None:
        raise InputError(
            "Signals serve to automate more within a tolerance, and there is none. "
            "Give one, such as --max-error 2%."
        )
    return names


def check_signals(scored: Scored, names: Sequence[str]) -> None:
    """Raise for the first signal that cannot be used."""
    for name in names:
        if name not in scored.signals and (lack := _what_built_in_lacks(name, scored)):
            raise InputError(
                f"{scored.source} has no column {name!r}, and to work that signal out {lack}."
            )
    for name, column in scored.signals.items():
        if len(scored) and not is_filled(column).any():
            raise InputError(
                f"The signal {name!r} is empty in every row, so every item would go to a person. "
                "Leave it out of --signals."
            )
    for name, sign in leaks(scored).items():
        raise InputError(f"The signal {name!r} gives away the truth: {sign}. {LEAK_REMEDY}")


def _what_built_in_lacks(name: str, scored: Scored) -> str | None:
    question = scored.question
    if not scored.answers_known:
        return "takes the model's answers. Name their column with --predicted"
    if name == "margin" and not question.score_is_probability and scored.probabilities is None:
        return "takes each label's probability, in columns named p_<label>"
    if name == "format" and not question.has_format:
        return "takes extracted values with a --field-type of money, date or identifier"
    return None


def leaks(scored: Scored) -> dict[str, str]:
    """Give the signals that the table's labels show to give away the truth, each with the sign."""
    rows = np.flatnonzero(scored.labelled)
    some = scored.take(rows[:: len(rows) // _MOST_ROWS + 1])
    signs = {
        name: _follows_labelling(is_filled(column), scored) or _follows_truth(some, name)
        for name, column in scored.signals.items()
    }
    return {name: sign for name, sign in signs.items() if sign}


def is_filled(column: Floats | Coded) -> Bools:
    """Mark the rows that have a signal."""
    if isinstance(column, Coded):
        return np.array([*map(bool, category_keys(column)), False]).take(column.codes)
    return ~np.isnan(column)


def _follows_labelling(filled: Bools, scored: Scored) -> str | None:
    others = ~scored.labelled & ~scored.unresolved & ~scored.refused
    if min(others.sum(), (filled & scored.labelled).sum()) < 20:
        return None
    if filled[others].mean() <= 0.02 * filled[scored.labelled].mean():
        return "it is filled in only where there is a label"
    return None


def _follows_truth(labelled: Scored, name: str) -> str | None:
    """Say how a signal tells, all but faultlessly, which labelled rows are wrong."""
    filled = is_filled(labelled.signals[name])
    if _tells(filled.astype(np.intp), labelled.correct == 0, labelled.correct == 0):
        return "whether it is filled in says whether the model was right"
    rows = labelled.take(filled)
    column, wrong, question = rows.signals[name], rows.correct == 0, rows.question
    if not _are_enough(wrong):
        return None
    group, numbers, truth = _groups(column), numbers_in(column), rows.expected.codes
    if group.max() < _FEW_VALUES and _tells(group, wrong, wrong):
        return "its value says whether the model was right"
    # A copy of a confidence that is itself faultless gives nothing away.
    if _cut_tells(numbers, wrong, wrong) and not _cut_tells(rows.confidence, wrong, wrong):
        return "its size says whether the model was right"
    if question.has_label_list:
        few = group.max() < min(_FEW_VALUES + 2 * len(np.unique(truth)), len(rows) / 2)
        if few and _tells(group, truth, wrong):
            return "each of its values goes with one true answer"
        if question.score_is_probability and _cut_tells(numbers, truth == 1, wrong):
            return "its size says what the true answer is"
    elif not rows.graded and _repeats_truth(column, rows):
        return "it repeats the true value"
    return None


def _groups(column: Floats | Coded) -> Ints:
    """Number the distinct values from 0."""
    if isinstance(column, Coded):
        keys: dict[str, int] = {}
        column = each_value(column, lambda text: keys.setdefault(as_category(text), len(keys)))
    return np.unique(column, return_inverse=True)[1]


def _rarer_side(wrong: Bools) -> int:
    """Count the wrong answers, or the right ones if they are fewer."""
    return int(min(wrong.sum(), (~wrong).sum()))


def _are_enough(wrong: Bools) -> bool:
    return len(wrong) >= _FEWEST_LABELS and _rarer_side(wrong) >= _FEWEST_ERRORS


def _faultless(misjudged: int, wrong: Bools) -> bool:
    return _are_enough(wrong) and misjudged <= _SLIPS * _rarer_side(wrong)


def _tells(group: Ints, target: Ints | Bools, wrong: Bools) -> bool:
    """Say whether knowing a row's group is as good as knowing its `target`."""
    width = int(target.max(initial=0)) + 1
    pairs, counts = np.unique(group.astype(np.int64) * width + target, return_counts=True)
    commonest = np.zeros(group.max(initial=0) + 1, np.intp)
    np.maximum.at(commonest, pairs // width, counts)
    return commonest.sum() > np.bincount(target, minlength=1).max() and _faultless(
        len(group) - int(commonest.sum()), wrong
    )


def _cut_tells(numbers: Floats, target: Bools, wrong: Bools) -> bool:
    """Say whether some cut has the `target` rows on one side and the others on the other."""
    if np.isnan(numbers).any():
        return False
    group = np.unique(numbers, return_inverse=True)[1]
    misjudged = (~target).sum() + np.cumsum(np.bincount(group, np.where(target, 1, -1)))[:-1]
    fewest = np.minimum(misjudged, len(target) - misjudged).min(initial=len(target))
    return _faultless(int(fewest), wrong)


def _repeats_truth(column: Floats | Coded, rows: Scored) -> bool:
    values = as_series(column).to_list() if isinstance(column, Coded) else column.tolist()
    misjudged, wrong = 0, rows.correct == 0
    for value, truth in zip(values, as_series(rows.expected), strict=True):
        if as_category(value) != as_category(truth) and not rows.question.same(value, truth):
            misjudged += 1
            if not _faultless(misjudged, wrong):
                return False
    return True
