"""Presenting what a rule did on held-back rows."""

from collections.abc import Callable, Sequence

from truing.analysis.fit.evidence import FitEvidence
from truing.analysis.fit.replay import Alerts, Replay, ReviewLoad
from truing.analysis.spending import Spending
from truing.policy.policy import Policy
from truing.policy.rules import Costs
from truing.reports import charts, words
from truing.reports.blocks import Block, Chart, Figure, Figures, Note, Section, Table, Text
from truing.reports.budget import tasks_text

_FORMS = {"threshold": "Fixed threshold", "top_k": "Top K each day", "prices": "Prices"}


def held_back_sections(policy: Policy, evidence: FitEvidence) -> list[Section]:
    """Give the rule's outcomes, cost and workload."""
    if not evidence.replays:
        return []
    seen = evidence.replays[0]
    outcomes = [*_outcomes(evidence), Text(_reconciled(seen)), *_cohorts(evidence.replays)]
    return [
        Section(f"On {'all' if evidence.replayed_on_all else 'held-back'} rows", outcomes),
        Section("Cost", _cost(policy, seen, seen.spending) if seen.spending else []),
        Section("Day by day", _days(evidence.replays) if seen.workload else []),
    ]


def held_back_summary(policy: Policy, evidence: FitEvidence) -> list[Block]:
    """Give the rule's outcomes and cost, and whether it kept within its capacity."""
    if not evidence.replays:
        return []
    seen = evidence.replays[0]
    blocks = [*_outcomes(evidence), *_cohorts([seen])]
    if seen.spending:
        blocks += _cost(policy, seen, seen.spending)
    if work := seen.workload:
        asked = f"{words.number(work.mean_per_day, 1)} reviews a day"
        blocks.append(
            Text(
                f"It asks for {tasks_text(work.mean_tasks) if work.mean_tasks else asked}. "
                "It was over the "
                f"capacity of {work.capacity:,} on {work.overflow_days:,} of "
                f"{words.count(len(work.days), 'day')}, leaving a backlog of "
                f"{words.number(work.final_backlog)}."
            )
        )
    return blocks


def _outcomes(evidence: FitEvidence) -> list[Block]:
    seen = evidence.replays[0]
    which = f"from {evidence.held_back_since} on" if evidence.held_back_since else "drawn at random"
    which = ", which also chose the cut" if evidence.replayed_on_all else f" held back, {which}"
    rows = (
        f"{words.count(seen.eligible, 'eligible row')}{which}: "
        f"{seen.labelled:,} labelled, "
        f"{seen.pending:,} pending, {seen.ambiguous:,} ambiguous, {seen.unlabelled:,} unlabelled "
        f"and {seen.refusals:,} refused."
    )
    figures = [
        Figure("Automated", words.percent(seen.automation_rate), f"of {seen.eligible:,} rows"),
        Figure.of_labels("Wrong among them", seen.automated_error),
        Figure.of_labels("Precision", seen.alerts.precision, "true"),
        Figure.of_labels("Recall", seen.alerts.recall, "flagged"),
        Figure.of_labels("False alarms", seen.alerts.false_alarm_rate, "flagged"),
    ]
    blocks: list[Block] = [Text(rows), Figures(figures)]
    if seen.flags_reviews:
        flag = f"“{words.shorten(seen.flagged_answer or '')}”"
        blocks.append(
            Note(
                f"Precision, recall and false alarms are for {flag}. They count an item as flagged "
                f"if it is automated as {flag} or goes to a person."
            )
        )
    return blocks


def _reconciled(seen: Replay) -> str:
    alerts, flag = seen.alerts, seen.flagged_answer
    what = f"flagged as “{words.shorten(flag)}”" if flag else "sent to people"
    true = "" if flag else " A true positive is an item that the model had wrong."
    return (
        f"{alerts.flagged:,} {what} = {alerts.true_positives:,} true positives + "
        f"{alerts.false_positives:,} false positives + {alerts.unresolved:,} unresolved.{true}"
    )


def _alert_cells(alerts: Alerts) -> list[str]:
    counts = (alerts.flagged, alerts.true_positives, alerts.false_positives, alerts.unresolved)
    return [*map(words.number, counts), words.brief(alerts.precision), words.rate(alerts.recall)]


def _cohorts(replays: Sequence[Replay]) -> list[Block]:
    columns = ("Flagged", "True", "False", "Unresolved", "Precision", "Recall")
    return [
        Table(
            (_FORMS[seen.workload.rule] if seen.workload else "Cohort", *columns),
            [(words.shorten(each.cohort or ""), *_alert_cells(each)) for each in seen.cohorts],
            terminal_rows=15,
        )
        for seen in replays
        if seen.cohorts
    ]


def _cost(policy: Policy, seen: Replay, spending: Spending) -> list[Block]:
    cost, items = spending.per_item, spending.labels
    span, labels = words.span(cost.lower, cost.upper, 2), words.count(items, "label")
    figures = [
        Figure("Cost per item", words.money(cost.estimate), f"{span}; {labels}"),
        Figure("Acting on every raw answer", words.money(spending.raw_answers), "on the same rows"),
    ]
    if seen.automated_error.is_open:
        unsettled = seen.automated_error.unresolved
        figures = [Figure("Cost per item", span, f"{labels}, and {unsettled:,} unsettled")]
    if spending.review_all is not None:
        figures.append(Figure("Reviewing everything", words.money(spending.review_all), "per item"))
    blocks: list[Block] = [Figures(figures)]
    if spending.curve_over:
        by_answer, rule = spending.curve_over == "calibrated", policy.rule
        marks = [charts.rule(y=cost.estimate * items, label="this policy", colour=charts.GREEN)]
        if by_answer and isinstance(rule, Costs) and not rule.uses_amount:
            marks.append(charts.rule(x=rule.cut(), label="its cut", colour=charts.GREEN))
        across = (
            "Answer yes from this calibrated probability"
            if by_answer
            else "Automate from this confidence"
        )
        figure = charts.figure(
            charts.line(spending.thresholds, [each * items for each in spending.curve]),
            x=charts.axis(across),
            y=charts.axis("Total cost", span=(0, None)),
            rules=marks,
        )
        caption = f"One threshold for all of the {items:,} held-back labelled rows."
        blocks.append(Chart(figure, "Total cost against threshold", caption, wide=True))
    if spending.review_all is None and (
        policy.certificate or policy.amount_bands or policy.within_capacity
    ):
        blocks.append(Note("Reviews have no price, so items sent to people count as free."))
    return blocks


def _tasks(work: ReviewLoad) -> Sequence[int]:
    return work.tasks or work.reviews


def _mean_tasks(work: ReviewLoad) -> float:
    return work.mean_tasks.total if work.mean_tasks else work.mean_per_day


def _days(replays: Sequence[Replay]) -> list[Block]:
    forms = [(seen.workload, seen.alerts) for seen in replays if seen.workload]
    first = forms[0][0]
    table = [
        ("Items for people a day", *(words.number(work.mean_per_day, 1) for work, _ in forms)),
        ("Tasks a day", *(words.number(_mean_tasks(work), 1) for work, _ in forms)),
        ("Busiest day", *(words.number(max(_tasks(work))) for work, _ in forms)),
        ("Days over capacity", *(f"{w.overflow_days:,} of {len(w.days):,}" for w, _ in forms)),
        ("Largest backlog", *(words.number(work.largest_backlog) for work, _ in forms)),
        ("Backlog at the end", *(words.number(work.final_backlog) for work, _ in forms)),
        ("Precision", *(words.rate(alerts.precision) for _, alerts in forms)),
        ("Recall", *(words.rate(alerts.recall) for _, alerts in forms)),
    ]
    names = [_FORMS[work.rule] for work, _ in forms]

    def chart(
        of: Callable[[ReviewLoad], Sequence[int]], title: str, *rules: dict[str, object]
    ) -> Chart:
        lines = (
            charts.line(work.days, of(work), name=name, colour=colour)
            for (work, _), name, colour in zip(forms, names, charts.COLOURS, strict=False)
        )
        axes = charts.axis("", "date"), charts.axis("Tasks", span=(0, None))
        return Chart(charts.figure(*lines, x=axes[0], y=axes[1], rules=rules), title)

    return [
        Table((f"Capacity {first.capacity:,}", f"{names[0]} (this policy)", *names[1:]), table),
        chart(_tasks, "Tasks each day", charts.rule(y=first.capacity, label="capacity")),
        chart(lambda work: work.backlog, "Backlog at the end of each day"),
    ]
