"""The items on which two models part ways."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from truing.analysis.compare.pairing import Pairing, same_answers
from truing.analysis.evaluate.errors import Item, highest, items
from truing.files import PathLike
from truing.inputs.cells import as_series
from truing.inputs.output.write import write_table
from truing.stats.arrays import Ints

LISTED = 10
KINDS = ("broken", "fixed", "still_wrong", "unlabelled", "newly_refused", "newly_answered")


@dataclass(frozen=True, kw_only=True)
class ChangedItem:
    """One item as each table has it. The baseline's has the label."""

    baseline: Item
    candidate: Item


@dataclass(frozen=True, kw_only=True)
class Changes:
    """How many rows changed, in each way. The six kinds add up to `total`."""

    total: int
    broken: int
    """Right under the baseline, and wrong under the candidate."""
    fixed: int
    still_wrong: int
    """Wrong under both, in different ways."""
    unlabelled: int
    """Answered differently, with no label to say which is right."""
    newly_refused: int
    newly_answered: int
    worst_broken: list[ChangedItem]
    """The broken items that the candidate is surest of."""
    worst_fixed: list[ChangedItem]
    """The fixed items that the baseline was surest of."""


def kinds_of_change(pairing: Pairing) -> Ints:
    """Give each row's position in `KINDS`, or -1 if nothing changed."""
    old, new = pairing.baseline, pairing.candidate
    differs = ~same_answers(old, old.predicted, new.predicted)
    differs &= ~old.refused & ~new.refused & old.answers_known & new.answers_known
    marks = [
        (old.correct == 1) & (new.correct == 0),
        (old.correct == 0) & (new.correct == 1),
        differs & (old.correct == 0) & (new.correct == 0),
        differs & ~(old.labelled & new.labelled),
        new.refused & ~old.refused,
        old.refused & ~new.refused,
    ]
    return np.select(marks, np.arange(len(KINDS), dtype=np.int8), np.int8(-1))


def summarise(pairing: Pairing, kinds: Ints) -> Changes:
    """Count the changes, and pick those most worth a look."""
    old, new = pairing.baseline, pairing.candidate

    def listed(rows: Ints) -> list[ChangedItem]:
        pairs = zip(items(old, rows), items(new, rows), strict=True)
        return [ChangedItem(baseline=first, candidate=second) for first, second in pairs]

    counts = np.bincount(kinds[kinds >= 0], minlength=len(KINDS)).tolist()
    return Changes(
        total=sum(counts),
        **dict(zip(KINDS, counts, strict=True)),
        worst_broken=listed(highest(kinds == KINDS.index("broken"), new.confidence, LISTED)),
        worst_fixed=listed(highest(kinds == KINDS.index("fixed"), old.confidence, LISTED)),
    )


def write_changes(pairing: Pairing, kinds: Ints, path: PathLike) -> None:
    """Write every changed item as a table."""
    old, rows = pairing.baseline, np.flatnonzero(kinds >= 0)
    columns: dict[str, object] = {"row": old.row_number(rows)}
    if old.ids is not None:
        columns["id"] = as_series(old.ids[rows])
    columns["change"] = pl.Series(KINDS).gather(kinds[rows])
    if not old.graded:
        columns["expected"] = as_series(old.expected[rows])
    for role, scored in (("baseline", old), ("candidate", pairing.candidate)):
        if scored.answers_known:
            columns[f"{role}_predicted"] = as_series(scored.predicted[rows])
        columns[f"{role}_confidence"] = pl.Series(scored.confidence[rows], nan_to_null=True)
    shown = {name: as_series(kept[rows]) for name, kept in old.kept.items() if name not in columns}
    write_table(pl.DataFrame(columns | shown), path)
