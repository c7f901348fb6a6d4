"""Hugging Face pipelines for text, zero-shot and image classification.

An output does not say whether its scores are shares of one total (softmax) or each stand alone
(sigmoid, multi-label). Either way a score is the probability of its own label. Anything more is
read only where the scores or the request show it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from truing.errors import InputError
from truing.inputs.providers.payloads import plain
from truing.inputs.providers.prediction import (
    Asked,
    Prediction,
    convert,
    from_tag_shares,
    label_text,
    refused,
    side_of,
    usable,
)
from truing.policy.item import adds_up, sum_slack
from truing.policy.question import Question
from truing.policy.tags import Tags
from truing.policy.values import text_key, truth_value
from truing.stats.arrays import Floats, complement

if TYPE_CHECKING:
    import polars as pl

_REVISION = re.compile(r"@[0-9a-f]{7,40}$")
_OUT_OF_RANGE = "a probability outside 0 to 1"
_NO_TOTAL = "probabilities that do not add up to 1"


class _Label(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A label with its score, and nothing else: a detected object has a box too."""

    label: str
    score: float | None


class _ZeroShot(msgspec.Struct):
    labels: list[str]
    scores: list[float | None]


class _Output(msgspec.Struct, gc=False):
    """One item's score for each listed label."""

    scores: dict[str, float]
    is_zero_shot: bool
    """If so, every label that the model could choose is listed."""
    total: float
    """The sum of the scores. It is NaN if one is missing, and the output is then not usable."""
    is_multi_label: bool = False
    """Whether the request asked for each label to be scored alone."""

    @classmethod
    def of(cls, raw: Any) -> _Output:
        while isinstance(raw, list) and len(raw) == 1:  # a batch of one item, or its top label
            raw = raw[0]
        # A list is ruled out first, since the test for a mapping is slow.
        is_zero_shot = not isinstance(raw, list) and isinstance(raw, Mapping) and "labels" in raw
        if is_zero_shot:
            both = convert(raw, _ZeroShot, "the zero-shot output")
            scores: dict[str, Any] = dict(zip(both.labels, both.scores, strict=False))
            is_one_each = len(scores) == len(both.labels) == len(both.scores)
        else:
            listed = raw if isinstance(raw, list) else [raw]
            found = convert(listed, list[_Label], "one item's labels and scores")
            scores = {each.label: each.score for each in found}
            is_one_each = len(scores) == len(found)
        if not is_one_each:
            raise InputError(
                "This output does not give one score for each label. Pass the pipeline's output "
                "for one item, and turn a batch into a table with truing.from_transformers."
            )
        try:
            return cls(scores, is_zero_shot, sum(scores.values()))
        except TypeError:  # a score of None
            return cls(scores, is_zero_shot, math.nan)

    @property
    def top(self) -> str:
        return max(self.scores, key=self.scores.__getitem__)

    @property
    def is_usable(self) -> bool:
        if not self.scores or math.isnan(self.total):
            return False
        in_order = sorted(self.scores.values())
        return usable(in_order[0]) and usable(in_order[-1])

    @property
    def is_distribution(self) -> bool:
        return len(self.scores) > 1 and adds_up(self.total, len(self.scores))

    @property
    def stands_alone(self) -> bool:
        """Whether each score is known to have been given without regard to the others."""
        if self.is_multi_label:
            return True
        if self.is_zero_shot:
            return not self.is_distribution
        return self.total > 1 + sum_slack(len(self.scores))


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read one item's output. A list of labels comes as the member ``classifications``."""
    output = _Output.of(payload.get("classifications", payload))
    function = str(asked.request.get("function_to_apply")).lower()
    output.is_multi_label = function.endswith("sigmoid") or bool(asked.request.get("multi_label"))
    if not asked.model:
        raise InputError("A pipeline's output does not name its model. Pass one as the model.")
    if not output.is_usable:
        prediction = refused(_OUT_OF_RANGE if output.scores else "no answer")
    elif isinstance(tags := asked.question.structure, Tags):
        prediction = _tags(output, tags)
    elif asked.question.score_is_probability:
        prediction = _yes_or_no(output, asked.question, str(asked.key))
    else:
        prediction = _choice(output, asked.question)
    template = asked.request.get("hypothesis_template")
    return msgspec.structs.replace(
        prediction,
        model=asked.model,
        alias=None if _REVISION.search(asked.model) else asked.model,
        wording=convert(template, str, "the hypothesis template") if template else None,
    )


def _tags(output: _Output, tags: Tags) -> Prediction:
    if not (output.is_zero_shot or tags.listed):
        raise InputError(
            "A pipeline may list only its likeliest labels, so the question must list its tags."
        )
    return from_tag_shares(tags, output.scores)


def _choice(output: _Output, question: Question) -> Prediction:
    places = {question.find_label(label) for label in output.scores}
    is_whole = places == set(range(len(question.labels)))
    if output.is_zero_shot and question.labels and not is_whole:
        raise InputError(
            f"The candidate labels are not the labels of {question.name!r}, and other candidates "
            "give other scores. Pass the question's labels to the pipeline."
        )
    if output.stands_alone or (is_whole and not output.is_distribution):
        return refused(_NO_TOTAL)
    return Prediction(
        predicted=output.top,
        confidence=output.scores[output.top],
        probabilities=output.scores if is_whole else None,
    )


def _yes_or_no(output: _Output, question: Question, key: str) -> Prediction:
    scores = output.scores
    keyed = [score for label, score in scores.items() if text_key(label) == text_key(key)]
    sides = [(side_of(question, label), score) for label, score in scores.items()]
    yes, no = ([score for side, score in sides if side is each] for each in (True, False))
    if len(keyed) == 1:
        return Prediction(probability=keyed[0])
    # In a question named "negative", the label POSITIVE is no word for yes.
    if not (yes or no) or len(yes) > 1 or len(no) > 1 or side_of(question, key) is False:
        return refused("labels that are not the question's")
    if yes and no and not adds_up(yes[0] + no[0], 2):
        return refused(_NO_TOTAL)
    if yes:
        return Prediction(probability=yes[0])
    if no[0] <= 0.5 or len(scores) > 1 or output.stands_alone:
        return refused("no probability of yes")
    return Prediction(probability=float(complement(no[0])))


def from_transformers(
    outputs: Iterable[Any], *, positive: Any = None, multi_label: bool = False, **columns: Any
) -> pl.DataFrame:
    """Turn a Hugging Face pipeline's outputs into a table that every command and call accepts.

    Parameters
    ----------
    outputs
        What a pipeline for text, zero-shot or image classification returned for a list of items,
        with any ``top_k``.
    positive
        The label that means yes, for a yes/no question. Sigmoid and multi-label scores need this or
        `multi_label`.
    multi_label
        Whether each label is a tag with a probability of its own. Every output must list them all.
    **columns
        Further columns, such as `id`, `expected` and cohorts.

    Returns
    -------
    polars.DataFrame
        With `positive`, that label's `probability`. Otherwise `predicted` and `confidence`, and a
        ``p_<label>`` column for each label if every output lists them all.

    Raises
    ------
    InputError
        If the scores are not probabilities, are multi-label without a `positive`, or do not give
        that label's probability.

    Examples
    --------
    >>> from_transformers([{"label": "sales", "score": 0.8}], id=["t-1"]).row(0)
    ('t-1', 'sales', 0.8)
    """
    import polars as pl

    from truing.inputs.providers.tables import further_columns, tags_table

    items = [_Output.of(raw) for raw in ([outputs] if isinstance(outputs, Mapping) else outputs)]
    for number, item in enumerate(items, 1):
        if not item.is_usable:
            raise InputError(
                f"Output {number:,} has a score that is missing or outside 0 to 1. Run the "
                'pipeline with function_to_apply="softmax" or "sigmoid".'
            )
    labels = sorted(set().union(*(item.scores for item in items)))
    if multi_label and positive is None:
        if len(labels) < 2 or any(len(item.scores) < len(labels) for item in items):
            raise InputError("Tags need a score for every label. Run the pipeline with top_k=None.")
        return tags_table(_shares(items, labels), labels, columns)
    yes, scores, numbers = None, dict[str, pl.Series](), dict[str, Any]()
    if positive is None:
        scores["predicted"] = pl.Series(tops := _top_labels(items), dtype=pl.String)
        numbers["confidence"] = [item.scores[top] for item, top in zip(items, tops, strict=True)]
        whole = (len(item.scores) == len(labels) and item.is_distribution for item in items)
        if items and all(whole):
            shares = _shares(items, labels).T
            numbers |= {f"p_{label}": each for label, each in zip(labels, shares, strict=True)}
    else:
        wanted = label_text(plain(positive))
        yes = next((label for label in labels if text_key(label) == text_key(wanted)), wanted)
        numbers["probability"] = _probabilities_of(yes, items, labels)
    scores |= {name: pl.Series(values, dtype=pl.Float64) for name, values in numbers.items()}
    return pl.DataFrame({**further_columns(columns, len(items), labels, yes), **scores})


def _shares(items: list[_Output], labels: list[str]) -> Floats:
    """Give a row for each output, where all list the same two labels or more."""
    rows = map(itemgetter(*labels), (item.scores for item in items))
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(items), len(labels))


def _top_labels(items: list[_Output]) -> list[str]:
    for number, item in enumerate(items, 1):
        if item.stands_alone:
            raise InputError(
                f"The scores of output {number:,} add up to {item.total:.3g}, so "
                "each label was scored alone and none is the model's choice. Pass "
                "multi_label=True, or make one table for each label and name it as positive."
            )
    return [item.top for item in items]


def _probabilities_of(yes: str, items: list[_Output], labels: list[str]) -> list[float]:
    """An output that lists only the other of two labels gives the rest of its score to `yes`."""
    others, found = [label for label in labels if label != yes], []
    # The top one of two shares is at least a half. A label never seen needs a plain opposite.
    is_pair = (
        len(others) == 1
        and (yes in labels or {truth_value(yes), truth_value(others[0])} == {False, True})
        and all(item.scores[item.top] >= 0.5 and not item.stands_alone for item in items)
    )
    for number, item in enumerate(items, 1):
        if yes in item.scores:
            found.append(item.scores[yes])
        elif is_pair and item.scores[others[0]] > 0.5:
            found.append(float(complement(item.scores[others[0]])))
        else:
            raise InputError(
                f"Output {number:,} has no score for {yes!r}. Choose positive from {labels[:12]}, "
                "and run the pipeline with top_k=None."
            )
    return found
