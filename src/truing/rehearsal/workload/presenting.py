"""Presenting a workload plan."""

from truing.loop.monitors.steering import BURST
from truing.rehearsal.workload.plan import Workload
from truing.rehearsal.workload.scopes import ScopeWorkload
from truing.reports import words
from truing.reports.blocks import Block, Document, Note, Section, Table, Text


def present(plan: Workload) -> Document:
    """Give the hours and then the days, with what they assume."""
    lead: list[Block] = [
        Text(
            f"Reviewers need about {_hours(plan.hours_by_hand)} hours a month to answer "
            f"everything, and {_hours(plan.hours)} once automation runs. That is at "
            f"{plan.seconds:g} seconds a task, and at the items a day and automation assumed below."
        )
    ]
    lead += [
        Text(
            f"{name} has room for {words.number(capacity)} tasks a day. It needs "
            f"{words.number(by_hand)} while nothing is automated, and {words.number(later)} after.",
            "bad" if later > capacity else "warning",
        )
        for name, (by_hand, later, capacity) in plan.over_capacity.items()
    ]
    hours = Table(
        ["Question", "Items a day", "Automated", "Hours by hand", "Hours with automation"],
        [
            [
                _title(plan, each),
                words.number(each.per_day, 1 if each.per_day < 10 else 0),
                words.stated(round(each.automation_rate, 3)),
                _hours(each.hours_by_hand),
                _hours(each.hours),
            ]
            for each in plan.scopes
        ],
    )
    note = Note(
        "Audits, second reviews, known answers and a lone reviewer's repeats are included. "
        "Adjudicators' hours come on top: they rule on each audit that disagrees with the model."
    )
    sections = [Section("Hours a month", [hours, note]), _audits(plan), *_days(plan)]
    return Document("Workload plan", lead, sections)


def _audits(plan: Workload) -> Section:
    rows = [
        [
            _title(plan, each),
            words.number(each.yearly_audits),
            words.percent(each.yearly_audits / 365 / each.per_day if each.per_day else None),
            words.number(each.bursts) if each.max_error else words.DASH,
            words.number(each.most_audits),
        ]
        for each in plan.scopes
    ]
    note = (
        "Under a tolerance, disputed audits raise the next day's audit rate, and it falls back by "
        f"itself. A burst is a run of days at {BURST} times the usual rate or more."
    )
    table = Table(["Question", "Audits", "Share of items", "Bursts", "Busiest day"], rows)
    return Section("Audits in a steady year", [table, Note(note)])


def _days(plan: Workload) -> list[Section]:
    def days(number: int | None) -> str:
        return "unlikely" if number is None else f"{number:,}"

    rows = [
        [
            _title(plan, each),
            _goal(each),
            days(each.first_attempt_days),
            words.DASH if each.has_rule else days(each.certify_days),
            days(each.recover_days),
        ]
        for each in plan.scopes
        if each.max_error or each.flag_goal
    ]
    error = plan.expected_error
    note = (
        "Certify and Recover are the days until an attempt that would support all of the assumed "
        "automation four times in five, if those items are wrong at "
        f"{'half the tolerance' if error is None else words.stated(error)}. Add the days that "
        "disputes and approval take. An earlier attempt may support less; audits then fall to "
        "their usual rate, and the rest takes longer. `truing simulate` tries your own scores."
    )
    if not any(each.max_error for each in plan.scopes):
        note = ""
    if any(each.flag_goal for each in plan.scopes):
        note += (
            " For recall or false alarms, these are the days until a first cut, if people answer "
            "every item until then. `truing fit` on past labels needs no wait, and says how much "
            "that cut automates."
        )
    table = Table(["Question", "Tolerance", "First attempt", "Certify", "Recover"], rows)
    return [Section("Days to a threshold", [table, Note(note.strip())])] if rows else []


def _goal(scope: ScopeWorkload) -> str:
    if (goal := scope.flag_goal) is None:
        return words.stated(scope.max_error or 0)
    return f"{words.stated(goal.max_error)} {'missed' if goal.measure == 'recall' else 'flagged'}"


def _title(plan: Workload, scope: ScopeWorkload) -> str:
    if scope.name != "*":
        return f"{scope.question}, {scope.name}"
    divided = any(each.question == scope.question and each is not scope for each in plan.scopes)
    return f"{scope.question}, the rest" if divided else scope.question


def _hours(hours: float) -> str:
    return words.number(hours, 1 if hours < 10 else 0)
