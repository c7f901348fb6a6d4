"""The figures behind a question's summary, as blocks for the terminal, dashboard and pack."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from truing.reports import charts, words
from truing.reports.blocks import Block, Chart, Figure, Figures, Note, Section, Table, Text
from truing.reports.budget import tasks_text
from truing.review.presenting import error_blocks, measures_blocks, queue_table, waits_text
from truing.store.facets import BAND_EDGES

if TYPE_CHECKING:
    from truing.stats.intervals import Rate
    from truing.status.detail import Breakdown, Detail
    from truing.status.history import HistoryEntry
    from truing.status.summary import Status
    from truing.store.daily import Slice

OUTCOMES = (
    "Intervals are 95%. An audit that is unanswered, disputed or ambiguous counts as wrong for the "
    "upper limit and as right for the lower. Audits of one cluster count as related. "
    "Shared mistakes are audits that agreed with the model "
    "and were overruled after a second review; the error rate misses most of them. People's errors "
    "are answers overruled after a random second review, so they are a floor too. The whole "
    "process weighs both error rates by the items that each side answers, queued ones included."
)
_DISPUTED = (
    "Only an interval is given where open disputes could change a rate. Errors wait for a ruling, "
    "so the audits that have settled make the model look better than it is."
)
_WEIGHTED = (
    "Rates weigh each audit by its chance of being drawn, and an error rate is never under the "
    "share that was overturned. Counts are before weighting."
)


def could_flatter(rate: Rate, disputes: int) -> bool:
    """Say whether only a rate's interval may be shown, given its question's open disputes.

    An answer that agrees settles at once, while an error waits for its ruling. So the estimate is
    kept only if the unresolved could add no more than a tenth to its rarer side.
    """
    return bool(disputes) and 10 * rate.unresolved > min(rate.count, rate.total - rate.count)


def _rate_figure(label: str, rate: Rate, otherwise: str) -> Figure:
    """Give a rate from second reviews, or say why it is undefined."""
    if could_flatter(rate, rate.unresolved):  # what a second review leaves unresolved is disputed
        return Figure(label, words.interval(rate.lower, rate.upper), words.fraction(rate))
    return Figure(label, words.DASH, otherwise) if rate.estimate is None else Figure.of(label, rate)


def sections(status: Status, item: Callable[[str], str] = str) -> list[Section]:
    """Give all that follows the summary. `item` may make a link of an item's id."""
    if (detail := status.detail) is None:
        return []
    queue = Section("Queue", [queue_table([status.queue]), *_waits(status), *_daily_tasks(status)])
    history = Section("History", [history_table(detail.history)])
    if not detail.days:
        return [queue, history]
    return [
        Section("Errors", [*outcome_blocks(status, detail), Note(OUTCOMES, page_only=True)]),
        Section("By answer and cohort", breakdown_blocks(detail)),
        Section("Calibration", _calibration(detail)),
        Section("Counts and drift", [*_counts(status, detail), *_drift(detail)]),
        queue,
        Section("Why errors happen", [*error_blocks(detail.errors), *_examples(detail, item)]),
        Section("Reviewers", measures_blocks(detail.reviewers)),
        history,
    ]


def _waits(status: Status) -> list[Block]:
    return [Text(waits_text(status.waits))] if status.waits and status.waits.answered else []


def _daily_tasks(status: Status) -> list[Block]:
    tasks, capacity = status.daily_tasks, status.queue.capacity_per_day
    if not (tasks and tasks.total and capacity):
        return []
    text = f"Recent traffic comes to {tasks_text(tasks)}. The capacity is {words.number(capacity)}."
    return [Text(text, "warning" if tasks.total > 1.1 * capacity else "plain")]


def outcome_blocks(status: Status, detail: Detail) -> list[Block]:
    """Show the error rate week by week, and what people add to it."""
    unseen = "no audit of an automated item has had a second review"
    figures = [
        _process_figure(status, detail),
        _rate_figure(
            "People's errors", detail.people_error, "no second review has checked their answers"
        ),
        _rate_figure(
            "Shared mistakes",
            detail.shared_mistakes,
            unseen if status.automated.count else "nothing automated",
        ),
    ]
    blocks = [*weekly_errors(status, detail.weeks), Figures(figures)]
    if detail.defaulted and status.waits is None:  # or else the summary has said so
        missed = words.count(detail.defaulted, "item")
        blocks.append(Text(f"{missed} got the uncertified default answer.", "warning"))
    return blocks


def _process_figure(status: Status, detail: Detail) -> Figure:
    label, right = "Whole process right", detail.process_accuracy
    if right.estimate is None:
        why = "it takes both audits and second reviews"
        return Figure(
            label, words.DASH, "nothing measures default answers" if detail.defaulted else why
        )
    # The settled answers alone would flatter it.
    if disputes := status.disputed + detail.people_error.unresolved:
        said = f"a 95% interval, with {words.count(disputes, 'dispute')} open"
        return Figure(label, words.interval(right.lower, right.upper), said)
    return Figure.of(label, right)


def _rate_points(x: Sequence[object], rates: Sequence[Rate], disputes: int) -> list[charts.Trace]:
    """Draw rates with their intervals, and with no dot where an estimate may not be shown."""
    return charts.points(
        x,
        [rate.lower if rate.estimate is None else rate.estimate for rate in rates],
        lower=[rate.lower for rate in rates],
        upper=[rate.upper for rate in rates],
        size=[0 if r.estimate is None or could_flatter(r, disputes) else 7 for r in rates],
        hover=[rate_cell(rate, disputes) for rate in rates],
    )


def _no_dot(rates: Sequence[Rate], disputes: int) -> str:
    reasons = ["disputes that are still open"] * any(could_flatter(r, disputes) for r in rates)
    reasons += ["items that no audit has measured"] * any(r.estimate is None for r in rates)
    return f"A bar with no dot depends on {' or on '.join(reasons)}." if reasons else ""


def weekly_errors(status: Status, weeks: Sequence[Slice]) -> list[Block]:
    """Chart the error rate of automated items, week by week."""
    weeks = [week for week in weeks if week.automated_error.total]
    rates = [week.automated_error for week in weeks]
    tolerances = {scope.max_error for scope in status.scopes}
    figure = charts.figure(
        _rate_points([week.value for week in weeks], rates, status.disputed),
        x=charts.axis("Week ending", "date"),
        y=charts.axis("Wrong", "percent", span=(0, None)),
        rules=[charts.rule(y=y, label="tolerance") for y in tolerances if len(tolerances) == 1],
        height=260,
    )
    title, caption = "Error rate of automated items, by week", _no_dot(rates, status.disputed)
    return [Chart(figure, title, caption, wide=True)] if weeks else []


def rate_detail(rate: Rate) -> str:
    """Give a rate's interval and counts, leaving it to `weighting` to say if it is weighted."""
    counts = words.fraction(replace(rate, estimate=None))
    return f"{words.interval(rate.lower, rate.upper)}; {counts}"


def rate_cell(rate: Rate, disputes: int = 0) -> str:
    """Give a rate from audits in one cell of a table, given its question's open disputes."""
    if rate.estimate is None:  # matured items give limits even so
        return words.interval(rate.lower, rate.upper) if rate.total else words.DASH
    if rate.lower == rate.upper:
        return share_cell(rate)
    if could_flatter(rate, disputes):
        counts = words.fraction(replace(rate, estimate=None))
        return f"{words.interval(rate.lower, rate.upper)} ({counts})"
    return f"{words.percent(rate.estimate)} ({rate_detail(rate)})"


def share_cell(share: Rate) -> str:
    """Give a share of all items. That is a full count, so it has no sampling interval."""
    return (
        f"{words.percent(share.estimate)} ({words.fraction(share)})" if share.total else words.DASH
    )


def weighting(rates: Iterable[Rate], disputes: int = 0) -> list[Block]:
    """Explain, if any of some rates needs it, why it is not the ratio of its counts."""
    shown = [rate for rate in rates if rate.estimate is not None]
    notes = [_DISPUTED] if any(could_flatter(rate, disputes) for rate in shown) else []
    notes += [_WEIGHTED] if any(rate_detail(rate) != words.detail(rate) for rate in shown) else []
    return [*map(Note, notes)]


def _rates(slices: Iterable[Slice]) -> list[Rate]:
    return [rate for each in slices for rate in (each.automated_error, each.observed)]


def _slices(heading: str, names: Sequence[str], slices: Sequence[Slice], disputes: int) -> Table:
    rows = [
        (
            name,
            f"{each.items:,}",
            f"{each.automated:,}",
            rate_cell(each.automated_error, disputes),
            words.DASH if each.forecast is None else words.percent(each.forecast),
            rate_cell(each.observed, disputes),
        )
        for name, each in zip(names, slices, strict=True)
    ]
    columns = (heading, "Items", "Automated", "Errors among automated", "Forecast", "Came true")
    return Table(columns, rows, terminal_rows=16, terminal_omits=(2,))


def _breakdown(found: Breakdown, disputes: int) -> Table:
    caption = ""
    if found.values > len(found.slices):
        caption = (
            f"The {len(found.slices)} of {found.values:,} with the most errors. Among so many, "
            "some look bad by chance."
        )
    names = [words.shorten(each.value) for each in found.slices]
    return replace(_slices(found.name.capitalize(), names, found.slices, disputes), caption=caption)


def breakdown_blocks(detail: Detail) -> list[Block]:
    """Show each answer's and each cohort's errors and calibration."""
    disputes = detail.errors.disputed
    answers = replace(_breakdown(detail.answers, disputes), terminal_omits=(4, 5))
    blocks: list[Block] = [answers, *(_breakdown(each, disputes) for each in detail.cohorts)]
    if detail.large_cohorts:
        left_out = words.listing(detail.large_cohorts)
        blocks.append(Note(f"Left out for having so many values, unless asked for: {left_out}."))
    if detail.answers.slices or detail.cohorts:
        meaning = f"probability of {detail.yes.label}" if detail.yes else "chance of being right"
        blocks.append(Note(f"Forecast is the mean calibrated {meaning}."))
    slices = [each for found in (detail.answers, *detail.cohorts) for each in found.slices]
    return blocks + weighting(_rates(slices), disputes)


def _calibration(detail: Detail) -> list[Block]:
    tops = dict(zip(map(str, BAND_EDGES), (*BAND_EDGES[1:], 1), strict=True))
    names = [f"{band.value} to {tops[band.value]}" for band in detail.bands]
    seen = [band for band in detail.bands if band.forecast is not None]
    rates, disputes = [band.observed for band in seen], detail.errors.disputed
    figure = charts.figure(
        charts.line([0, 1], [0, 1], colour=charts.GREY, dashed=True),
        _rate_points([band.forecast for band in seen], rates, disputes),
        x=charts.axis("Forecast", "percent", span=(0, 1)),
        y=charts.axis("Came true", "percent", span=(0, 1)),
    )
    caption = f"An honest score lies on the line. {_no_dot(rates, disputes)}".rstrip()
    chart = Chart(figure, "Calibrated scores against what came true", caption)
    table = replace(_slices("Band", names, detail.bands, disputes), terminal_omits=(2, 3))
    blocks = [table, *weighting([band.observed for band in detail.bands], disputes)]
    return [chart, *blocks] if seen else blocks


def _counts(status: Status, detail: Detail) -> list[Block]:
    automated, items = status.automated.count, status.items
    text = (
        f"Of {words.count(items, 'item')}, {automated:,} were automated and {items - automated:,} "
        f"went to people, with {words.count(status.refusals, 'refusal')} among them."
    )
    if (yes := detail.yes) and yes.items:
        label, share = f"“{words.shorten(yes.label)}”", yes.share
        text += (
            f" Of the {yes.items:,} that the model answered, {yes.answered:,} got {label}, and "
            f"the calibrated scores add up to {words.number(yes.expected)}."
        )
        if share.estimate is not None:
            limits = words.span(share.lower * yes.items, share.upper * yes.items)
            really = f"{words.number(share.estimate * yes.items)} ({limits})"
            if could_flatter(share, detail.errors.disputed):
                really = limits
            text += f" By what is known of them, {really} are really {label}."
    days, dates = detail.days, [day.day for day in detail.days]
    when = charts.axis("", "date")
    routes = charts.figure(
        charts.bars(dates, [day.automated for day in days], name="Automated"),
        charts.bars(
            dates, [d.items - d.automated for d in days], name="To people", colour=charts.ORANGE
        ),
        x=when,
        y=charts.axis("Items"),
        stacked=True,
        height=260,
    )
    line = charts.line(dates, [day.mean_score for day in days])
    span = (0, 1) if len(days) == 1 else None  # Plotly would put one point in a range of two
    scores = charts.figure(line, x=when, y=charts.axis("Raw score", span=span), height=260)
    return [Text(text), Chart(routes, "Items a day"), Chart(scores, "Mean score a day")]


def _drift(detail: Detail) -> list[Block]:
    if (drift := detail.drift) is None or drift.psi is None:
        return [Note("There are no reference scores to measure drift against yet.")]
    text = (
        f"The last seven days' {drift.rows:,} scores {'have' if drift.alarm else 'have not'} "
        f"clearly drifted from the reference's {drift.reference_rows:,} (PSI {drift.psi:.3f}, "
        f"where chance alone gives {words.number(drift.noise, 3)})."
    )
    return [Text(text, "warning" if drift.alarm else "plain")]


def _examples(detail: Detail, item: Callable[[str], str]) -> list[Block]:
    errors = detail.errors
    owners = [f"{owner} ({count:,})" for owner, count in errors.by_owner.items() if owner]
    rows = [
        (each.name, *map(item, each.examples[:3]), *[""] * (3 - len(each.examples)))
        for each in errors.classes
    ]
    table = Table(("Class", "Latest items", "", ""), rows, terminal_rows=0)
    return [Text(f"By owner: {words.listing(owners)}."), table] if owners else [table]


def history_table(entries: Sequence[HistoryEntry]) -> Table:
    """Show who did what, and why."""
    rows = [(f"{e.time:%Y-%m-%d %H:%M}", e.what, e.who, e.why) for e in entries]
    return Table(("When (UTC)", "What", "By", "Why"), rows, terminal_rows=8)
