"""One-off audits: each item's chance of being drawn, the draw, and the table with its labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from truing.analysis.sampling.sheets import Sheet
from truing.analysis.sampling.state import SampleSettings
from truing.errors import InputError
from truing.inputs.formats.headers import header_key
from truing.inputs.output.write import write_table
from truing.inputs.scored import Scored
from truing.inputs.table import LoadedTable
from truing.stats.adaptive.study import lots
from truing.stats.arrays import Floats, Ints
from truing.stats.counting.count import audit_probabilities

CONFIDENCE_EDGES = (0.7, 0.9, 0.97, 0.99)
_ABOUT_DRAWING = ("weight", "inclusion_probability", "sampled", "label_state")


def strata(scored: Scored, settings: SampleSettings) -> Ints:
    """Number each item's stratum from 0. Refusals, and empty cohorts, have one of their own."""
    if settings.design != "stratified":
        return np.zeros(len(scored), dtype=np.int8)
    if settings.by:
        return scored.cohorts[settings.by].codes + 1
    return np.where(scored.refused, 0, np.digitize(scored.confidence, CONFIDENCE_EDGES) + 1)


def chances(scored: Scored, settings: SampleSettings) -> Floats:
    """Give each item's inclusion probability. They add up to the budget."""
    if settings.design == "count":
        score = scored.score
        doubt = score if scored.question.score_is_probability else np.minimum(score, 1 - score)
        return audit_probabilities(doubt, budget=settings.budget, amount=scored.amount)
    stratum = strata(scored, settings)
    sizes = np.bincount(stratum)
    return np.asarray((allocate(sizes, settings.budget) / np.maximum(sizes, 1))[stratum])


def allocate(sizes: Ints, budget: int) -> Ints:
    """Share out a budget, half equally and half by size, so that parts and whole are both measured.

    >>> allocate(np.array([9000, 980, 20]), 300).tolist()
    [207, 73, 20]
    """
    given = np.minimum(sizes, 1)
    if budget < given.sum():
        raise InputError(
            f"There are {given.sum():,} strata, and a budget of {budget:,} cannot reach them all. "
            "Raise it, or stratify by a column with fewer values."
        )
    claim = 1 / given.sum() + sizes / sizes.sum()
    while left := min(budget, sizes.sum()) - given.sum():
        open_ = np.where(given < sizes, claim, 0)
        shares = np.diff(np.rint(np.cumsum(open_) * (left / open_.sum())), prepend=0)
        given = np.minimum(given + shares.astype(np.int64), sizes)
    return given


def draw(scored: Scored, settings: SampleSettings) -> Ints:
    """Draw exactly the budget, each item with its chance, and give the items in random order.

    Items are laid end to end in random order within strata, each as long as its chance, and
    every point one apart is taken (systematic sampling).
    """
    chance = chances(scored, settings)
    size = round(float(chance.sum()))
    offset, shuffle, lot = np.split(lots(settings.seed, 1 + size + len(scored)), [1, 1 + size])
    order = np.argsort(lot + strata(scored, settings))
    ends = np.cumsum(chance[order])
    points = (offset + np.arange(size)) * (ends[-1] / size)
    taken = np.unique(order[np.searchsorted(ends[:-1], points, side="right")])
    return taken[np.argsort(shuffle[: len(taken)])]


def write_audited(
    sheet: Sheet, labels: Sequence[str | None], settings: SampleSettings, path: Path
) -> None:
    """Write every row of the pool, with its label, whether it was drawn, and its chance."""
    pool, scored = sheet.pool, sheet.pool.scored
    table = LoadedTable.load(pool.lazy_table, locale=scored.question.locale).behind(scored)
    layout = pool.layout
    usual = "label" if scored.question.score_is_probability else "expected"
    truth = layout.truth or ("correct" if pool.graded else usual)
    # Labels and weights from any earlier draw would be mistaken for this one's.
    stale = {header_key(name) for name in (truth, *_ABOUT_DRAWING)}
    earlier = [layout.weight, layout.inclusion_probability, layout.sampled, layout.second_label]
    earlier += [column for column in table.columns if header_key(column) in stale]
    frame = table.frame
    for column in dict.fromkeys(filter(None, earlier)):
        name = f"earlier_{column.strip()}"
        while name in frame.columns:
            name = f"earlier_{name}"
        frame = frame.rename({column: name})
    drawn, positions = np.zeros(len(scored), dtype=bool), np.array(sheet.positions)
    drawn[positions] = True
    order = np.argsort(positions)
    truths = pl.Series(_truths(sheet, labels), dtype=pl.String)[order]
    empty = pl.repeat(None, len(scored), dtype=pl.String, eager=True)
    frame = frame.with_columns(
        empty.scatter(positions[order], truths).alias(truth),
        sampled=drawn,
        inclusion_probability=chances(scored, settings),
    )
    write_table(frame, path, like=table)


def _truths(sheet: Sheet, labels: Sequence[str | None]) -> list[str | None]:
    """Spell labels as the table does. A blank stays blank, which with `sampled` means pending."""
    question = sheet.question

    def spell(label: str, correct: bool | None) -> str | None:
        if sheet.key(label) is None:
            return "ambiguous" if sheet.is_new("ambiguous") else None
        if sheet.pool.graded:
            return "yes" if correct else "no"
        at = question.find_label(label) if question.has_label_list else None
        return label if at is None else question.labels[at]

    pairs = zip(labels, sheet.correct(labels), strict=True)
    return [label and spell(label, correct) for label, correct in pairs]
