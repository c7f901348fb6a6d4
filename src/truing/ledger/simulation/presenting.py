"""Presenting a simulation: what was automated, at what cost in errors and work."""

from typing import Any

from truing.ledger.simulation.results import RECENT_DAYS, QuestionResult, Simulation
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
from truing.reports.budget import tasks_text

_WEEK = 7
_TONES: dict[str, Tone] = {"approved": "good", "breach": "bad", "unaudited": "bad"}


def present(result: Simulation) -> Document:
    """Give each question's headline figures, and then how it fared over time."""
    lead: list[Block] = [_figures(each, len(result.questions) > 1) for each in result.questions]
    lead += [
        Text(
            f"At the end, {each.question} came to {tasks_text(each.daily_tasks)}. "
            f"Its capacity is {words.number(each.capacity)}."
        )
        for each in result.questions
        if each.daily_tasks
    ]
    lead.append(
        Note(
            "Items are drawn from labelled rows, the reviewers are simulated, and every proposal "
            "is approved on the day. Errors are counted against the labels. This is one run: "
            "another seed gives other figures."
        )
    )
    happenings = [
        Text(
            f"Day {each.day}, {each.kind.replace('_', ' ')}: {each.text}",
            _TONES.get(each.kind, "warning"),
        )
        for each in result.happenings
    ]
    sections = [
        Section(each.question, [_months(each), *_charts(each)]) for each in result.questions
    ]
    if result.happenings:
        sections.append(Section("Alarms and approvals", happenings))
    subtitle = f"{words.count(result.days, 'simulated day')}, seed {result.seed}"
    return Document("Simulation", lead, sections, subtitle)


def _figures(result: QuestionResult, named: bool) -> Figures:
    recent, error = min(RECENT_DAYS, len(result.days)), result.error
    began = f"from day {result.first_automated}" if result.first_automated else "never began"
    tolerance = f"; tolerance {words.stated(result.max_error)}" if result.max_error else ""
    automated = f"{result.question}: automated" if named else "Automated"
    over = result.max_error and (error.estimate or 0) > result.max_error
    return Figures(
        [
            Figure(
                f"{automated}, last {recent} days",
                words.percent(result.recent_automation.estimate),
                f"{words.fraction(result.recent_automation)}; {began}",
            ),
            Figure(
                "Errors among automated items",
                words.percent(error.estimate),
                words.detail(error) + tolerance,
                "bad" if over else "plain",
            ),
            *_flag_figures(result),
            Figure(
                f"Reviewer hours, last {recent} days",
                words.number(result.recent_hours, 1),
                f"{words.number(result.hours, 1)} in all, on {words.count(result.tasks, 'task')}; "
                f"{result.waiting:,} still open",
            ),
            Figure(
                "Audits a year, at this pace",
                words.DASH if result.yearly_audits is None else words.number(result.yearly_audits),
                f"{words.count(result.bursts, 'burst')} after disputes; "
                f"at most {result.most_audits:,} a day while automating",
            ),
        ]
    )


def _flag_figures(result: QuestionResult) -> list[Figure]:
    """Give recall and false alarms, each beside any goal that the settings have for it."""
    recall, alarms = result.recall, result.false_alarms
    if recall is None or alarms is None:
        return []
    floor, ceiling = result.min_recall, result.max_false_alarm
    too_low = floor and recall.estimate is not None and recall.estimate < floor
    too_high = ceiling and (alarms.estimate or 0) > ceiling
    return [
        Figure(
            "Recall, while automating",
            words.percent(recall.estimate),
            words.detail(recall) + (f"; floor {words.stated(floor)}" if floor else ""),
            "bad" if too_low else "plain",
        ),
        Figure(
            "False alarms, while automating",
            words.percent(alarms.estimate),
            words.detail(alarms) + (f"; ceiling {words.stated(ceiling)}" if ceiling else ""),
            "bad" if too_high else "plain",
        ),
    ]


def _totals_by_period(result: QuestionResult, length: int) -> list[tuple[int, int, dict[str, Any]]]:
    """Add up the days in runs of `length`, numbered from 1."""
    names = ("items", "automated", "errors", "audits", "tasks", "hours")
    runs = [(at, result.days[at : at + length]) for at in range(0, len(result.days), length)]
    return [
        (at + 1, at + len(days), {n: sum(getattr(day, n) for day in days) for n in names})
        for at, days in runs
    ]


def _share(count: int, total: int) -> float | None:
    return count / total if total else None


def _months(result: QuestionResult) -> Table:
    rows = [
        (
            f"{first} to {last}",
            words.number(sums["items"]),
            words.percent(_share(sums["automated"], sums["items"])),
            f"{sums['errors']:,} of {sums['automated']:,}",
            words.percent(_share(sums["errors"], sums["automated"])),
            words.number(sums["audits"]),
            words.number(sums["tasks"]),
            words.number(sums["hours"], 1),
        )
        for first, last, sums in _totals_by_period(result, 30)
    ]
    return Table(("Days", "Items", "Automated", "Errors", "Rate", "Audits", "Tasks", "Hours"), rows)


def _charts(result: QuestionResult) -> list[Chart]:
    days, weeks = [*range(1, len(result.days) + 1)], _totals_by_period(result, _WEEK)
    x = charts.axis("Day", span=(0, len(days)))
    automated = charts.line(days, [_share(day.automated, day.items) for day in result.days])
    errors = charts.line(
        [(first + last) / 2 for first, last, _ in weeks],
        [_share(sums["errors"], sums["automated"]) for *_, sums in weeks],
        markers=True,
    )
    rules = [charts.rule(y=result.max_error, label="tolerance")] if result.max_error else []
    hours = charts.line(days, [day.hours for day in result.days])
    audits = charts.line(days, [day.audits for day in result.days])
    return [
        Chart(
            charts.figure(automated, x=x, y=charts.axis("Automated", "percent", span=(0, 1))),
            "Automation rate",
            wide=True,
        ),
        Chart(
            charts.figure(errors, x=x, y=charts.axis("Wrong", "percent", (0, None)), rules=rules),
            "Errors among automated items, by week",
        ),
        Chart(charts.figure(hours, x=x, y=charts.axis("Hours", span=(0, None))), "Work a day"),
        Chart(
            charts.figure(audits, x=x, y=charts.axis("Audits", span=(0, None))),
            "Audits a day",
            wide=True,
        ),
    ]
