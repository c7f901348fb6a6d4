"""What each alarm about the queue, the reviewers and their findings says."""

from __future__ import annotations

from collections.abc import Mapping

from truing.loop.messages.alarms import AlarmText, Pair, date
from truing.reports import words
from truing.review.presenting import defaults_text
from truing.review.waits import Defaults
from truing.stats.agreement.kappa import Agreement


def audits_unanswered(question: str, waiting: int, since: int) -> AlarmText:
    return AlarmText(
        message=_backlog(question, words.count(waiting, "audit"), since),
        action="Have the audits answered: until then nothing checks what is automated. Where "
        "there is a tolerance, automation stops after a month without an answered audit.",
    )


def adjudication_backlog(question: str, waiting: int, since: int) -> AlarmText:
    return AlarmText(
        message=_backlog(question, words.count(waiting, "dispute"), since),
        action="Have an adjudicator settle them. Until then they hide any rise in errors, and "
        "count against a new threshold.",
    )


def _backlog(question: str, tasks: str, since: int) -> str:
    return f"{question} has {tasks} waiting, the oldest since {date(since)}."


def queue_over_capacity(
    question: str, waiting: int, capacity: float, arriving: float, *, has_deadline: bool
) -> AlarmText:
    deadline = "shorten the deadline" if has_deadline else "set a deadline with a default answer"
    return AlarmText(
        message=f"{question} has {words.count(waiting, 'open task')}, {waiting / capacity:.1f} "
        f"days' work at the stated {words.number(capacity)} a day. About "
        f"{words.number(arriving)} arrive each day.",
        action=f"Add reviewers, or {deadline}. Truing never automates more to work off a backlog.",
    )


def defaults_rising(
    question: str, week: Defaults, weeks: int, items: float, amount: float
) -> AlarmText:
    worth = f", worth {words.money(amount)} at most" if amount else ""
    before = f"had {words.number(items, 1)} a week{worth}" if items else "had none"
    span = ("week", "two weeks", "three weeks", "four weeks")[weeks - 1]
    past = f"The {span} before {before}." if weeks else "There is no earlier week to go by."
    return AlarmText(
        message=f"In the last seven days of {question}, {defaults_text(week)}. {past}",
        action="Add reviewers, or fit the policy to the team's capacity. "
        "Nobody looked at these items; the Items page lists them.",
    )


def rubber_stamping(question: str, others: int) -> AlarmText:
    # A team that is limited to this question reads it too, so the others are not named.
    more = f" and {words.count(others, 'other question')}" if others else ""
    return AlarmText(
        message=f"A reviewer of {question}{more} has been accepting whatever is "
        "suggested, deliberately wrong suggestions included.",
        action="Talk to them, and have their recent work looked at again. An owner can see who, "
        "on the dashboard or with `truing alarms {id}`.",
    )


def low_agreement(question: str, found: Agreement, upper: float) -> AlarmText:
    kappa, exactly = "", " exactly" if found.near else ""
    if found.estimate is not None and found.lower is not None:
        kappa = f"; kappa is {found.estimate:.2f} ({words.span(found.lower, upper, 2)})"
    return AlarmText(
        message=f"Reviewers of {question} agreed{exactly} on {words.fraction(found.raw)} items "
        f"that two answered blind in the last 30 days{kappa}.",
        action="The question or its guidance is probably unclear. Read the disputed items, "
        "and publish rulings as guidance or reword the question.",
    )


def class_rose(counts: Pair, sizes: Pair, now: int, *, among_errors: bool) -> str:
    noun = "errors classed" if among_errors else "items reviewed"
    return (
        f"{counts[1]:,} of the {sizes[1]:,} {noun} in the week to {date(now)}, against "
        f"{counts[0]:,} of {sizes[0]:,} before"
    )


def error_class(question: str, name: str, rise: str, by_source: Mapping[str, int]) -> AlarmText:
    source, most = next(iter(by_source.items()))
    origin = f" {most:,} came from {words.shorten(source)!r}." if source else ""
    return AlarmText(
        message=f"Errors of the class {name!r} have risen in {question}: {rise}.{origin}",
        action="Read the examples and fix the rule or the intake behind them. Recording the "
        'fix closes this alarm. `truing alarms {id} --fixed "what was done"` does that.',
    )
