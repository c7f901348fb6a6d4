"""The facts about a whole table on which its interpretation depends. They add up by batch."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from truing.inputs.interpret.columns import Columns
from truing.policy.values import MISSING, plain_key, truth_value
from truing.stats.arrays import ROUNDING, Bools, Ints

MAX_LABELS = 10_000
"""With more distinct answers than this, a question is a field."""

AMBIGUOUS = frozenset({"ambiguous", "can't tell", "can’t tell", "cannot tell"})
PENDING = frozenset({"pending"})
_SHEET_ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!"})
RESERVED = MISSING | _SHEET_ERRORS | AMBIGUOUS | PENDING
"""Words that stand for the lack of a truth, unless the model gives them as answers too."""


@dataclass(frozen=True, kw_only=True)
class Survey:
    """Counts that do not depend on how the table is cut into batches."""

    rows: int = 0
    sizes: Counter[str] = field(default_factory=Counter)
    """How many scores without a per cent sign lie in each of a few spans."""
    truths: Counter[str] = field(default_factory=Counter)
    answers: Counter[str] = field(default_factory=Counter)
    """How often each answer is given with a score."""
    many: bool = False
    """Whether there were too many answers to count any but the reserved words."""
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The lowest and highest score of each answer, if there are only two."""
    lowest: float = np.inf
    widths: frozenset[int] = frozenset()
    """How many probabilities a cell lists, if the scores are lists."""
    models: Counter[str] = field(default_factory=Counter)
    types: frozenset[str] = frozenset()
    """The cells that say how rows are compared, with "" for an empty one."""

    def __add__(self, other: Survey) -> Survey:
        truths, answers = self.truths + other.truths, self.answers + other.answers
        many = self.many or other.many or max(len(truths), len(answers)) > MAX_LABELS
        spans = dict(self.spans)
        for answer, (low, high) in other.spans.items():
            known = spans.get(answer, (low, high))
            spans[answer] = min(low, known[0]), max(high, known[1])
        return Survey(
            rows=self.rows + other.rows,
            sizes=self.sizes + other.sizes,
            truths=Counter() if many else truths,
            answers=Counter(
                {a: n for a, n in answers.items() if not many or a.lower() in RESERVED}
            ),
            many=many,
            spans=spans,
            lowest=min(self.lowest, other.lowest),
            widths=self.widths | other.widths,
            models=self.models + other.models,
            types=self.types | other.types,
        )


def survey(columns: Columns) -> Survey:
    """Count what the rows in hand show."""
    score, marked = columns.written_score
    bare = score if marked is None else score[~marked]
    above = {edge: int(np.count_nonzero(bare > edge)) for edge in (0, 1 + ROUNDING, 5, 10)}
    sizes = Counter(
        positive=above[0],
        upper_half=int(np.count_nonzero((bare >= 0.5) & (bare < 1))),
        above_1=above[1 + ROUNDING],
        above_5=above[5],
        above_10=above[10],
    )
    truths, many_truths = _count_spellings(columns.truth)
    answers, many_answers = _count_spellings(columns.answer, ~np.isnan(score))
    spans = {}
    if columns.answer and len({_answer_key(answer) for answer in answers}) in (1, 2):
        codes, spellings = columns.answer
        extremes = pl.DataFrame({"code": codes, "score": pl.Series(score, nan_to_null=True)})
        extremes = (
            extremes.drop_nulls().group_by("code").agg(low=pl.min("score"), high=pl.max("score"))
        )
        extremes = extremes.group_by(answer=spellings.gather(extremes["code"])).agg(
            pl.min("low"), pl.max("high")
        )
        spans = {answer: (low, high) for answer, low, high in extremes.drop_nulls().rows()}
    models: Counter[str] = Counter()
    if column := columns.layout.model_column:
        models.update(columns.table.coded(column).names[:MAX_LABELS])
    types = set[str]()
    if column := columns.layout.compare_as:
        coded = columns.table.coded(column)
        types = {*coded.names, ""} if (coded.codes < 0).any() else {*coded.names}
    return Survey() + Survey(
        rows=len(score),
        sizes=sizes,
        truths=truths,
        answers=answers,
        many=many_truths or many_answers,
        spans=spans,
        lowest=float(np.fmin.reduce(score, initial=np.inf)),
        widths=frozenset(() if columns.lists is None else columns.lists.shape[1:]),
        models=models,
        types=frozenset(types),
    )


def _answer_key(answer: str) -> object:
    return plain_key(answer) if (truth := truth_value(answer)) is None else truth


def _count_spellings(
    column: tuple[Ints, pl.Series] | None, among: Bools | None = None
) -> tuple[Counter[str], bool]:
    if column is None:
        return Counter(), False
    codes, spellings = column
    counts = np.bincount(codes if among is None else codes[among], minlength=len(spellings))
    used = np.flatnonzero(counts)
    texts = spellings[used]
    if many := texts.count() > MAX_LABELS:
        used = used[texts.str.to_lowercase().is_in(RESERVED).arg_true().to_numpy()]
        texts = spellings[used]
    found = Counter[str]()
    for text, count in zip(texts.to_list(), counts[used].tolist(), strict=True):
        if text is not None:
            found[text] += count
    return found, many
