"""Presenting counts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from truing.reports import charts, words
from truing.reports.blocks import (
    Block,
    Chart,
    Document,
    Figure,
    Figures,
    Note,
    Section,
    Table,
    Text,
)

if TYPE_CHECKING:
    from truing.analysis.count.count_table import AmountTotal, Counts, GroupCount
    from truing.stats.counting.count import Count

_MOST_ROWS, _MOST_POINTS, _MOST_BARS = 2_000, 800, 40

_UNCHECKED = Text(
    "There are no labels, so this is the sum of the probabilities, and nothing has checked it. The "
    "spread is what chance alone would give if the scores were exactly right. If the model is off, "
    "the truth may be far outside it. To find out, label a random sample (see truing sample).",
    "warning",
)
_SAMPLING = {
    "uniform": "With no inclusion probabilities, the labels are taken to be a uniform random "
    "sample. If they are, the intervals hold even if the model is off.",
    "weighted": "Labels are weighted by their chances of being drawn, so the intervals hold even "
    "if the model is off.",
    "sample only": "Every row was drawn, so the table is a sample, and the counts are of the pool "
    "that it was drawn from. Include the rows that were not drawn, and their scores will narrow "
    "the intervals.",
    "everything": "Every item was drawn for labelling, so there is no sampling error.",
}


def present_one(found: Count) -> Document:
    """Present one count."""
    figures = [
        Figure(_count_heading(found), words.number(found.estimate, 1), _limits(found, found)),
        Figure("Items", words.number(found.items), _evidence(found)),
    ]
    return Document("Count", [Figures(figures), *([] if found.audited else [_UNCHECKED])])


def present(counts: Counts) -> Document:
    """Present the totals, and then each period, cohort or class."""
    lead: list[Block] = [Figures(list(_headline(counts)))]
    lead.append(Text(_SAMPLING[counts.sampling]) if counts.sampling else _UNCHECKED)
    lead += map(Note, (*_assumptions(counts), *counts.notes))
    sections = []
    if len(counts.totals) > 1:
        sections.append(Section("By class", _breakdown(counts, counts.totals, ["Class"])))
    if counts.groups:
        split = [counts.period, *counts.split[1:]] if counts.period else [*counts.split]
        headings = [name[:1].upper() + name[1:] for name in split]
        if len(counts.totals) > 1:
            headings.append("Class")
        title = f"By {words.listing(split)}"
        sections.append(Section(title, _breakdown(counts, counts.groups, headings)))
    title = "What really happened" if counts.audited else "What the scores expect"
    return Document(title, lead, sections, subtitle=counts.source)


def _count_heading(found: Count | Counts) -> str:
    return "Count" if found.audited else "Expected count"


def _limits_heading(found: Count | Counts) -> str:
    level = found.confidence_level
    return "Spread by chance" if level is None else words.interval_heading(level)


def _span(found: Count | GroupCount | AmountTotal, audited: bool) -> str:
    if math.isclose(found.lower, found.upper):
        return "exact" if audited else "none"
    return words.span(found.lower, found.upper)


def _limits(found: Count | GroupCount | AmountTotal, whole: Count | Counts) -> str:
    span = _span(found, whole.audited)
    return span if span == "exact" else f"{_limits_heading(whole).lower()} {span}"


def _evidence(found: Count | GroupCount) -> str:
    parts = [words.count(found.labels, "label")]
    if found.unresolved:
        parts.append(f"{found.unresolved:,} unresolved")
    if found.refusals:
        parts.append(words.count(found.refusals, "refusal"))
    return ", ".join(parts)


def _headline(counts: Counts) -> Iterator[Figure]:
    total = counts.totals[0]
    yield Figure("Items", words.number(total.items), _evidence(total))
    if len(counts.totals) > 1:
        return
    answer = words.shorten(total.answer, 24)
    really = "really" if counts.audited else "expected"
    yield Figure(f"{really.title()} {answer}", words.number(total.estimate), _limits(total, counts))
    if total.naive is not None:
        yield Figure(
            "Naive count", words.number(total.naive), f"answered {answer} by {counts.naive}"
        )
    if money := total.money:
        limits = _limits(money, counts)
        yield Figure(f"Amount {really} {answer}", words.number(money.estimate), limits)
        if money.naive is not None:
            of_all = f"of {words.number(money.total)} in all"
            yield Figure("Naive amount", words.number(money.naive), of_all)


def _assumptions(counts: Counts) -> Iterator[str]:
    total = counts.totals[0]
    if total.unresolved:
        yield "The intervals hold however the unresolved labels turn out."
    if total.refusals and not counts.audited and total.answer != "wrong":
        yield "Refusals have no probability, so they add to the upper limits only."
    if counts.cluster and counts.audited:
        yield f"The intervals allow for items of one {counts.cluster} to be drawn together."
    elif counts.cluster:
        yield f"The spread allows for items of one {counts.cluster} to turn out alike."


def _breakdown(counts: Counts, rows: Sequence[GroupCount], headings: list[str]) -> list[Block]:
    level, several = _limits_heading(counts), len(counts.totals) > 1
    shown = rows[:_MOST_ROWS]
    names = [[name or "(none)" for name in row.group] for row in shown]
    if several:
        names = [[*group, row.answer] for group, row in zip(names, shown, strict=True)]
    caption = "Each interval holds on its own; among many, a few will miss."
    if not counts.audited:
        caption = "Each row takes the scores at their word."
    if len(shown) < len(rows):
        caption += f" These are the first {len(shown):,} of {len(rows):,} rows; the JSON has all."
    extra = [name for name in ("modelled", "naive") if getattr(rows[0], name) is not None]
    if "modelled" in extra:
        caption += (
            " Modelled is the sum of the probabilities, recalibrated on all the labels: steadier "
            "where a row has few labels, but blind to a fault peculiar to that row."
        )

    def cells(found: GroupCount | AmountTotal) -> list[str]:
        others = (words.number(getattr(found, name)) for name in extra)
        return [words.number(found.estimate), _span(found, counts.audited), *others]

    sizes = []
    if rows[0].group:
        sizes = ["items", "labels"] if counts.audited else ["items"]
    items = [
        [*map(words.shorten, name), *(f"{getattr(row, size):,}" for size in sizes), *cells(row)]
        for name, row in zip(names, shown, strict=True)
    ]
    columns = [
        *headings,
        *map(str.title, sizes),
        _count_heading(counts),
        level,
        *map(str.title, extra),
    ]
    blocks: list[Block] = [Table(columns, items, caption, terminal_rows=60)]
    amounts = [
        [*map(words.shorten, name), words.number(row.money.total), *cells(row.money)]
        for name, row in zip(names, shown, strict=True)
        if row.money
    ]
    if amounts:
        columns = [*headings, "All items", "Amount", level, *map(str.title, extra)]
        blocks.append(Table(columns, amounts, "The same in money.", terminal_rows=60))
    return [*_charts(counts, shown, names, headings), *blocks]


def _charts(
    counts: Counts, rows: Sequence[GroupCount], names: list[list[str]], headings: list[str]
) -> Iterator[Chart]:
    over_time = bool(counts.period and rows[0].group)
    if over_time and (len(rows) > _MOST_POINTS or len(headings) > 1):
        return
    caption = ""
    if not over_time and len(rows) > _MOST_BARS:
        caption = f"The {_MOST_BARS} largest counts in the table below."
        largest = sorted(range(len(rows)), key=lambda at: -rows[at].estimate)[:_MOST_BARS]
        rows, names = [rows[at] for at in largest], [names[at] for at in largest]
    x = [words.shorten(", ".join(name), 40) for name in names]
    draw = charts.line if over_time else charts.points
    for title, found in (("Items", rows), ("Amount", [row.money for row in rows if row.money])):
        if not found:
            continue
        estimate, lower, upper, modelled, naive = (
            [getattr(each, field) for each in found]
            for field in ("estimate", "lower", "upper", "modelled", "naive")
        )
        # A band would be read as an interval, so counts that no label has checked get none.
        traces = [draw(x, estimate, name="Expected")]
        if counts.audited:
            traces = [draw(x, estimate, name="Estimate", lower=lower, upper=upper)]
        if over_time and modelled[0] is not None:
            traces.append(draw(x, modelled, name="Modelled", colour=charts.GREEN))
        if counts.naive:
            traces.append(draw(x, naive, name="Naive", colour=charts.ORANGE))
        dated = over_time and counts.period in ("hour", "day", "week", "month")
        figure = charts.figure(
            *traces,
            x=charts.axis(", ".join(headings), "date" if dated else "category"),
            y=charts.axis(title, span=(0, None) if min(lower) >= 0 else None),
        )
        really = "really" if counts.audited else "expected to be"
        what = "of each class" if len(counts.totals) > 1 else f"{really} {rows[0].answer}"
        yield Chart(figure, f"{title} {what}", caption, wide=len(x) > 15)
