"""Alarms about the queue, the reviewers and the errors that they find."""

from __future__ import annotations

from collections import Counter

from truing.loop.audit_arrays import AUDIT_WAIT, MONTH
from truing.loop.notices.storage import REOPEN_WITHIN
from truing.loop.results import AlarmKind
from truing.loop.turn import Turn
from truing.reports import words
from truing.review.counts import read_counts
from truing.review.error_classes import error_classes
from truing.review.measures import blind_agreement, rubber_stampers
from truing.review.queue import Backlog, QueueStatus
from truing.settings.review import UNCLASSIFIED
from truing.stats.drift import LEVEL, fisher_p_value
from truing.store.times import DAY, WEEK, to_datetime, to_time

_FEWEST_PAIRS = 30
_FEWEST_CLASSED = 5
_LABELS_BETWEEN_LOOKS = 50


def waiting_since(backlog: Backlog) -> int | None:
    """Give the time at which the first in line was queued."""
    return None if backlog.oldest is None else to_time(backlog.oldest)


def watch_queue(turn: Turn, queue: QueueStatus) -> None:
    """Raise the alarms for work that is not being done."""
    _overdue(
        turn,
        "audits_unanswered",
        queue.audit,
        "audit",
        "Have the audits answered: until then nothing checks what is automated. Where there is a "
        "tolerance, automation stops after a month without an answered audit.",
    )
    _overdue(
        turn,
        "adjudication_backlog",
        queue.adjudication,
        "dispute",
        "Have an adjudicator settle them. Until then they hide any rise in errors, and count "
        "against a new threshold.",
    )
    capacity, (items, automated) = queue.capacity_per_day, turn.traffic.usual()
    if capacity and queue.all.waiting > capacity:
        arriving = items - automated * (1 - turn.audit_rate)
        turn.alarm(
            "queue_over_capacity",
            message=f"{turn.name} has {words.count(queue.all.waiting, 'open task')}, "
            f"{queue.all.waiting / capacity:.1f} days' work at the stated "
            f"{words.number(capacity)} a day. About {words.number(arriving)} arrive each day.",
            action="Add reviewers, or set a deadline with a default answer. Truing never automates "
            "more to shorten a queue.",
            evidence={"waiting": queue.all.waiting, "capacity": capacity, "arriving": arriving},
        )


def _overdue(turn: Turn, kind: AlarmKind, backlog: Backlog, noun: str, action: str) -> None:
    since = waiting_since(backlog)
    if since is not None and since <= turn.now - AUDIT_WAIT:
        turn.alarm(
            kind,
            message=f"{turn.name} has {words.count(backlog.waiting, noun)} waiting, the oldest "
            f"since {backlog.oldest:%Y-%m-%d}.",
            action=action,
            evidence={"waiting": backlog.waiting, "oldest": backlog.oldest},
        )


def watch_reviewers(turn: Turn) -> None:
    """Raise the alarms for how the work is done, and for what it finds."""
    _rubber_stamping(turn)
    # A lasting cause soon becomes the baseline, so only a recorded fix closes these.
    turn.keep("error_class")
    day, label = turn.memory.reviewers_checked
    if day == turn.today and turn.memory.last_label < label + _LABELS_BETWEEN_LOOKS:
        turn.keep("low_agreement")
        return
    turn.memory.reviewers_checked = turn.today, turn.memory.last_label
    midnight = (turn.today + 1) * DAY
    _low_agreement(turn, midnight)
    _rising_classes(turn, midnight)


def _rubber_stamping(turn: Turn) -> None:
    for found in rubber_stampers(turn.tx):
        # One person has one alarm, which stays under the question where it was raised.
        raised_under = turn.tx.value(
            """SELECT question FROM alarms WHERE kind = 'rubber_stamping' AND subject = ?
                AND (closed_time IS NULL OR closed_time > ?) ORDER BY id DESC LIMIT 1""",
            (found.reviewer, turn.now - REOPEN_WITHIN["rubber_stamping"]),
        )
        if turn.name == (raised_under or next(iter(found.questions), turn.name)):
            turn.alarm(
                "rubber_stamping",
                found.reviewer,
                message=f"A reviewer of {words.listing(found.questions) or turn.name} has been "
                "accepting whatever is suggested, deliberately wrong suggestions included.",
                action="An owner can see who, on the dashboard or with `truing alarms {id}`. Talk "
                "to them, and have their recent work looked at again.",
                evidence={
                    "usual_changes": found.usual_changes,
                    "recent_changes": found.recent_changes,
                    "recent_catches": found.recent_catches,
                },
                person=found.reviewer,
            )


def _low_agreement(turn: Turn, end: int) -> None:
    floor = turn.settings.loop.min_kappa
    if not floor:
        return
    found = blind_agreement(turn.tx, turn.name, end - MONTH, end)
    is_field = not turn.state.question.has_label_list
    upper = found.raw.upper if is_field else found.upper
    if found.items >= _FEWEST_PAIRS and upper is not None and upper < floor:
        kappa = ""
        if found.estimate is not None and found.lower is not None:
            kappa = f"; kappa is {found.estimate:.2f} ({words.span(found.lower, upper, 2)})"
        turn.alarm(
            "low_agreement",
            message=f"Reviewers of {turn.name} agreed on {words.fraction(found.raw)} items that "
            f"two answered blind in the last 30 days{kappa}.",
            action="The question or its guidance is probably unclear. Read the disputed items, "
            "and publish rulings as guidance or reword the question.",
            evidence={"agreement": found, "min_kappa": float(floor)},
        )


def _class_counts(turn: Turn, start: int, end: int) -> tuple[Counter[str], int]:
    """Count the errors that were given a class, and the items that people settled."""
    counts, settled = Counter[str](), 0
    for total in read_counts(turn.tx, turn.name, ["error", "work"], start, end):
        if total.measure == "error" and total.detail[0] != UNCLASSIFIED:
            counts[total.detail[0]] += round(total.amount)
        elif total.detail == "labelled":
            settled += round(total.amount)
    return +counts, max(settled, counts.total())


def _rising_classes(turn: Turn, end: int) -> None:
    """Compare each class's count in the last week with that in the four weeks before.

    It is set against the other classes, and also against the items reviewed. The second holds only
    since the routing last changed, for a new threshold sends different items to people.
    """
    week, start = end - WEEK, end - 5 * WEEK
    now, reviewed = _class_counts(turn, week, end)
    if not now:
        return
    before, reviewed_before = _class_counts(turn, start, week)
    alike = before
    forecasters = turn.memory.forecasters.values()
    routed = max((each.routing[1] * DAY for each in forecasters if each.routing), default=0)
    if routed > start:
        alike, reviewed_before = _class_counts(turn, routed, week)
    if alike.total() < _FEWEST_CLASSED:  # as when the first rulings have yet to come
        reviewed_before = 0
    for name, count in now.items():
        clearing = turn.memory.fixes.get(name, 0) > end - 2 * WEEK
        if clearing or ("error_class", name) in turn.open_alarms:
            continue
        for noun, counts, sizes in (
            ("items reviewed", (alike[name], count), (reviewed_before, reviewed)),
            ("errors classed", (before[name], count), (before.total(), now.total())),
        ):
            if _doubled(counts, sizes):
                finding = (
                    f"{counts[1]:,} of the {sizes[1]:,} {noun} in the week to "
                    f"{to_datetime(turn.now):%Y-%m-%d}, against {counts[0]:,} of "
                    f"{sizes[0]:,} before"
                )
                _class_alarm(turn, name, finding, end)
                break


def _doubled(counts: tuple[int, int], sizes: tuple[int, int]) -> bool:
    """Say whether a share's odds have doubled, and not by chance."""
    others = sizes[0] - counts[0], sizes[1] - counts[1]
    doubled = counts[1] * others[0] > 2 * counts[0] * others[1]
    return doubled and fisher_p_value(counts, sizes) < LEVEL


def _class_alarm(turn: Turn, name: str, finding: str, end: int) -> None:
    classes = error_classes(turn.tx, turn.name, end - WEEK, end).classes
    found = next(each for each in classes if each.name == name)
    source, most = next(iter(found.by_source.items()))
    origin = f" {most:,} came from {words.shorten(source)!r}." if source else ""
    turn.alarm(
        "error_class",
        name,
        message=f"Errors of the class {name!r} have risen in {turn.name}: {finding}.{origin}",
        action="Read the examples and fix the rule or the intake behind them. Record the fix with "
        '`truing alarms {id} --fixed "what was done"`, which closes this alarm.',
        evidence={"class": name, "severity": found.severity, "by_source": found.by_source},
        examples=tuple(found.examples),
        owner=found.owner,
    )
