"""Presenting score drift."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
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
    Tone,
)
from truing.stats.drift import MIN_CHANGE, MIN_PSI, MIN_SCORES, Drift

if TYPE_CHECKING:
    from truing.analysis.drift import DriftReport, PeriodDrift

_MOST_ROWS, _TERMINAL_ROWS, _SHORT_ROWS = 2_000, 40, 5

_RULE = Note(
    "An alarm needs a change that chance would bring about once in ten years of daily "
    f"checks, and that is large enough to matter: PSI more than {MIN_PSI} above its sampling "
    f"noise, or a flagged share {MIN_CHANGE:.0%} higher or lower. Drift shows that the scores "
    "moved, not that errors rose, and errors can rise without it. Only labels show that."
)


def present_one(found: Drift) -> Document:
    """Present one comparison."""
    sizes = f"{words.count(found.rows, 'score')} against {found.reference_rows:,}"
    figures = [Figure("PSI", words.number(found.psi, 3), f"noise {words.number(found.noise, 3)}")]
    if share := found.flagged:
        before = f"{words.detail(share.current)}; was {words.percent(share.reference.estimate)}"
        figures.append(Figure("Flagged", words.percent(share.current.estimate), before))
    verdict = Text(f"{_verdict(found).capitalize()}: {sizes}.", _tone(found))
    return Document(
        "Drift",
        [verdict, Figures(figures), *_distribution_chart(found, found.edges, "Current"), _RULE],
    )


def present(report: DriftReport) -> Document:
    """Say which periods moved, and then show them all."""
    periods = report.periods
    alarms = [each for each in periods if each.alarm]
    worst = max(alarms or periods, key=lambda each: (each.psi or 0) - (each.noise or 0))
    compared = words.count(len(periods), "period")
    verdict = Text(f"No drift found in {compared}.", "good")
    if alarms:
        names = words.listing([words.shorten(_name(each, report)) for each in alarms])
        verdict = Text(f"Drift in {len(alarms):,} of {compared}: {names}.", "bad")
    elif max(each.rows for each in periods) < MIN_SCORES or report.reference_rows < MIN_SCORES:
        verdict = Text("No drift found, but so few scores would hide most shifts.", "warning")
    figures = [
        Figure(
            "Reference", words.count(report.reference_rows, "row"), words.shorten(report.reference)
        ),
        Figure(
            "Compared", words.count(sum(each.rows for each in periods), "row"), f"in {compared}"
        ),
        Figure("PSI at its worst", words.number(worst.psi, 3), words.shorten(_name(worst, report))),
    ]
    lead: list[Block] = [verdict, Figures(figures), *map(Note, report.notes)]
    blocks = [*_charts(report), *_distribution_chart(worst, report.edges, _name(worst, report))]
    table = _table(report, alarms)
    raised = [row for row, tone in table.toned() if tone == "bad"]
    moved = replace(table, rows=raised, tones=(), terminal_rows=_SHORT_ROWS)
    section = Section("Periods", [*blocks, table, _RULE])
    return Document("Drift", lead, [section], report.source, summary=[moved, _RULE])


def _name(period: PeriodDrift, report: DriftReport) -> str:
    if not period.first:
        return "(none)" if report.period else "all rows"
    if report.period == "rows":
        return f"rows {period.first.partition('–')[0]}–{period.last.partition('–')[2]}"
    return period.first if period.first == period.last else f"{period.first} to {period.last}"


def _verdict(found: Drift) -> str:
    moved = ["scores"] if found.scores_moved else []
    if found.flagged and found.flagged.alarm:
        moved.append("flagged share")
    if moved:
        return f"{' and '.join(moved)} moved"
    return "steady" if min(found.rows, found.reference_rows) >= MIN_SCORES else "too few to tell"


def _tone(found: Drift) -> Tone:
    return "bad" if found.alarm else "plain"


def _table(report: DriftReport, alarms: Sequence[PeriodDrift]) -> Table:
    shown, share = list(report.periods), report.periods[0].flagged
    before = words.rate(share.reference) if share else words.UNDEFINED
    caption = f"Flagged items are those {report.flagged}: {before} in the reference."
    if len(shown) > _TERMINAL_ROWS:
        shown = [*reversed(alarms), *(each for each in reversed(shown) if not each.alarm)]
        caption += " Alarms come first, and then the latest periods."
    shown = shown[:_MOST_ROWS]
    rows = [
        [
            words.shorten(_name(each, report)),
            words.number(each.rows),
            words.number(each.psi, 3),
            words.number(each.noise, 3),
            *(words.rate_cells(each.flagged.current)[:2] if each.flagged else [words.DASH] * 2),
            _verdict(each),
        ]
        for each in shown
    ]
    columns = ["Period", "Rows", "PSI", "Noise", "Flagged", words.interval_heading(0.95), "Finding"]
    return Table(columns, rows, caption, [*map(_tone, shown)], terminal_rows=_TERMINAL_ROWS)


def _charts(report: DriftReport) -> Iterator[Chart]:
    periods = [each for each in report.periods[-_MOST_ROWS:] if each.first]
    shares = [each.flagged for each in periods if each.flagged]
    if len(periods) < 2:
        return
    x: list[str] | list[int] = [words.shorten(each.first, 40) for each in periods]
    dated = report.period in ("hour", "day", "week", "month") and periods[0].first[0].isdigit()
    across = charts.axis(report.period.capitalize(), "date" if dated else "category")
    if report.period == "rows":
        x = [int(each.first.partition("–")[0].replace(",", "")) for each in periods]
        across = charts.axis("First row")
    colours = [charts.RED if each.scores_moved else charts.BLUE for each in periods]
    limits = [MIN_PSI + (each.noise or 0) for each in periods]
    figure = charts.figure(
        charts.bars(x, [each.psi for each in periods], colour=colours),
        charts.line(x, limits, name="Large enough to matter", colour=charts.GREY, dashed=True),
        x=across,
        y=charts.axis("PSI"),
    )
    yield Chart(figure, "How far the scores moved", "A red bar is an alarm.")
    estimate, lower, upper = (
        [getattr(share.current, field) for share in shares]
        for field in ("estimate", "lower", "upper")
    )
    raised = [at for at, share in enumerate(shares) if share.alarm]
    figure = charts.figure(
        charts.line(x, estimate, lower=lower, upper=upper),
        charts.points([x[at] for at in raised], [estimate[at] for at in raised], colour=charts.RED),
        x=across,
        y=charts.axis("Share of items", "percent"),
        rules=[charts.rule(y=shares[0].reference.estimate, label="reference", colour=charts.GREY)],
    )
    yield Chart(figure, f"Items {report.flagged}", "A red dot is an alarm.")


def _distribution_chart(found: Drift, edges: Sequence[float], name: str) -> Iterator[Block]:
    """Chart the two distributions side by side, to show what moved."""
    if found.psi is None or len(edges) + 2 != len(found.counts):
        return
    cuts = ["0", *map(words.score, edges), "1"]
    bins = [low if low == high else f"{low} to {high}" for low, high in pairwise(cuts)]
    rows = zip([*bins, "refused"], found.reference_counts, found.counts, strict=True)
    x, before, now = zip(*(row for row in rows if row[1] or row[2]), strict=True)
    figure = charts.figure(
        charts.bars(
            x, [n / found.reference_rows for n in before], name="Reference", colour=charts.GREY
        ),
        charts.bars(x, [n / found.rows for n in now], name=words.shorten(name)),
        x=charts.axis("Score", "category"),
        y=charts.axis("Share of items", "percent"),
    )
    yield Chart(figure, "Where the scores lie", "Bins are the reference's deciles.", wide=True)
