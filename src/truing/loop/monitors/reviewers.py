"""Alarms about the queue, the reviewers and the errors that they find."""

from __future__ import annotations

import math
from collections import Counter

from truing.loop.audit_arrays import AUDIT_WAIT, MONTH
from truing.loop.budget import usual_tasks
from truing.loop.messages import work_alarms
from truing.loop.notices import storage
from truing.loop.results import AlarmKind
from truing.loop.turn import Turn
from truing.review.counts import read_counts
from truing.review.error_classes import error_classes
from truing.review.measures import blind_agreement, rubber_stampers
from truing.review.queue import Backlog, QueueStatus
from truing.review.waits import Defaults, read_waits
from truing.settings.review import UNCLASSIFIED
from truing.stats.drift import LEVEL, fisher_p_value
from truing.store.times import DAY, WEEK, to_time

ALARMS_ABOUT_PEOPLE: tuple[AlarmKind, ...] = (
    "audits_unanswered",
    "adjudication_backlog",
    "queue_over_capacity",
    "defaults_rising",
    "rubber_stamping",
    "low_agreement",
    "error_class",
)
"""The kinds of alarm that this module raises."""

_FEWEST_PAIRS = 30
_FEWEST_CLASSED = _FEWEST_DEFAULTS = 5
_LABELS_BETWEEN_LOOKS = 50


def waiting_since(backlog: Backlog) -> int | None:
    """Give the time at which the first in line was queued."""
    return None if backlog.oldest is None else to_time(backlog.oldest)


def watch_queue(turn: Turn, queue: QueueStatus) -> None:
    """Raise the alarms for work that is not being done."""
    _overdue(turn, "audits_unanswered", queue.audit)
    _overdue(turn, "adjudication_backlog", queue.adjudication)
    _rising_defaults(turn)
    capacity = queue.capacity_per_day
    if capacity and queue.all.waiting > capacity:
        arriving = usual_tasks(turn.budget, turn.traffic).total
        turn.alarm(
            "queue_over_capacity",
            **work_alarms.queue_over_capacity(
                turn.name,
                queue.all.waiting,
                capacity,
                arriving,
                has_deadline=turn.settings.deadline_hours is not None,
            ),
            evidence={"waiting": queue.all.waiting, "capacity": capacity, "arriving": arriving},
        )


def _rising_defaults(turn: Turn) -> None:
    """Compare what passed by default in the last seven days with up to four weeks before."""

    def week(ago: int) -> Defaults:
        end = (turn.today + 1) * DAY - ago * WEEK
        return read_waits(turn.tx, turn.name, end - WEEK, end).defaults

    if not turn.settings.deadline_hours or not (now := week(0)).items:
        return
    # Only weeks through which the question was running say what is usual.
    first_day = min((min(days) for days in turn.traffic.days.values()), default=turn.today)
    before = [week(ago) for ago in range(1, min((turn.today + 1 - first_day) // 7, 5))]
    items = sum(each.items for each in before) / max(len(before), 1)
    amount = max((each.amount for each in before), default=0.0)
    if has_risen(now, items, amount if any(each.with_amount for each in before) else math.inf):
        turn.alarm(
            "defaults_rising",
            **work_alarms.defaults_rising(turn.name, now, len(before), items, amount),
            evidence={"week": now, "weeks_before": before},
        )


def has_risen(week: Defaults, usual_items: float, worst_amount: float) -> bool:
    """Say whether a week's defaults are beyond chance. Money varies far more than the count."""
    more = week.items > 2 * usual_items + 4 * usual_items**0.5
    return week.items >= _FEWEST_DEFAULTS and (more or week.amount > 5 * worst_amount)


def _overdue(turn: Turn, kind: AlarmKind, backlog: Backlog) -> None:
    since = waiting_since(backlog)
    if since is not None and since <= turn.now - AUDIT_WAIT:
        describe = (
            work_alarms.audits_unanswered
            if kind == "audits_unanswered"
            else work_alarms.adjudication_backlog
        )
        turn.alarm(
            kind,
            **describe(turn.name, backlog.waiting, since),
            evidence={"waiting": backlog.waiting, "oldest": backlog.oldest},
        )


def watch_reviewers(turn: Turn) -> None:
    """Raise the alarms for how the work is done, and for what it finds."""
    _rubber_stamping(turn)
    # A lasting cause soon becomes the baseline, so only a recorded fix closes these.
    turn.keep_alarm("error_class")
    day, label = turn.memory.reviewers_checked
    if day == turn.today and turn.memory.last_label < label + _LABELS_BETWEEN_LOOKS:
        turn.keep_alarm("low_agreement")
        return
    turn.memory.note_reviewers_checked(turn.today)
    midnight = (turn.today + 1) * DAY
    _low_agreement(turn, midnight)
    _rising_classes(turn, midnight)


def _rubber_stamping(turn: Turn) -> None:
    for found in rubber_stampers(turn.tx):
        # One person has one alarm, which stays under the question where it was raised.
        raised_under = storage.question_of_recent_alarm(
            turn.tx, "rubber_stamping", found.reviewer, turn.now
        )
        if turn.name == (raised_under or next(iter(found.questions), turn.name)):
            turn.alarm(
                "rubber_stamping",
                found.reviewer,
                **work_alarms.rubber_stamping(turn.name, len({*found.questions} - {turn.name})),
                evidence={
                    "questions": [*found.questions],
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
    # Kappa needs a list of labels, so free text is judged by plain agreement.
    upper = found.upper if turn.state.question.has_label_list else found.raw.upper
    if found.items >= _FEWEST_PAIRS and upper is not None and upper < floor:
        turn.alarm(
            "low_agreement",
            **work_alarms.low_agreement(turn.name, found, upper),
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
    positive = Counter({name: count for name, count in counts.items() if count > 0})
    return positive, max(settled, counts.total())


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
    same_routing = before
    forecasters = turn.memory.forecasters.values()
    routing_changed = max(
        (each.routing[1] * DAY for each in forecasters if each.routing), default=0
    )
    if routing_changed > start:
        same_routing, reviewed_before = _class_counts(turn, routing_changed, week)
    if same_routing.total() < _FEWEST_CLASSED:  # as when the first rulings have yet to come
        reviewed_before = 0
    for name, count in now.items():
        recently_fixed = turn.memory.fixes.get(name, 0) > end - 2 * WEEK
        if recently_fixed or ("error_class", name) in turn.open_alarms:
            continue
        for among_errors, counts, sizes in (
            (False, (same_routing[name], count), (reviewed_before, reviewed)),
            (True, (before[name], count), (before.total(), now.total())),
        ):
            if _doubled(counts, sizes):
                finding = work_alarms.class_rose(counts, sizes, turn.now, among_errors=among_errors)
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
    turn.alarm(
        "error_class",
        name,
        **work_alarms.error_class(turn.name, name, finding, found.by_source),
        evidence={"class": name, "severity": found.severity, "by_source": found.by_source},
        examples=tuple(found.examples),
        owner=found.owner,
    )
