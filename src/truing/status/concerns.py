"""Open alarms, gathered by their likely cause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from truing.loop.results import Alarm
from truing.policy.values import label_key
from truing.reports import words

_TITLES = {
    "breach": "Stopped for too many errors",
    "warning": "Errors may be rising",
    "false_alarms": "Too many items are flagged wrongly",
    "error_rise": "Errors have risen",
    "cohort_errors": "One group of items has many errors",
    "cost": "Errors cost more than expected",
    "calibration": "Scores are less honest than they were",
    "unaudited": "Stopped for lack of audits",
    "diverted": "A rule of the application has ended a certificate",
    "retracted": "A corrected import has ended a certificate",
    "doubtful_import": "A certificate may be false",
    "clock": "A clock may be wrong",
    "erasure_pending": "Erased text is not yet cleared",
    "score_drift": "The model's scores have shifted",
    "missing_signal": "Items lack a signal",
    "review_rate": "More items go to people",
    "refusal_rate": "The model fails to answer more often",
    "new_forecaster": "A new model has appeared",
    "defaults_rising": "More items pass by default",
    "queue_over_capacity": "The queue is too long",
    "audits_unanswered": "Audits are waiting",
    "adjudication_backlog": "Disputes are waiting",
    "low_agreement": "Reviewers disagree",
    "rubber_stamping": "A reviewer has stopped checking",
    "error_class": "One kind of error has risen",
}
_MODEL_CHANGED = (
    *("breach", "warning", "error_rise", "cohort_errors"),
    *("cost", "calibration", "score_drift", "review_rate"),
)
_BACKLOGS = (
    "unaudited",
    "defaults_rising",
    "queue_over_capacity",
    "audits_unanswered",
    "adjudication_backlog",
)


@dataclass(frozen=True)
class Concern:
    """Alarms that seem to have one cause, the gravest first."""

    alarms: list[Alarm]
    cause: str | None
    """What several alarms all point to, if there is one such thing."""


def title(alarm: Alarm) -> str:
    """Say in a few ordinary words what kind of alarm this is."""
    return _TITLES.get(alarm.kind) or alarm.kind.replace("_", " ").capitalize()


def concerns(alarms: Sequence[Alarm]) -> list[Concern]:
    """Gather alarms that share a cause, directly or through another. Their order is kept."""
    causes = {each.id: _causes(each) for each in alarms}
    groups: list[tuple[set[str], set[int]]] = []
    for number, own in causes.items():
        joined = [group for group in groups if not group[0].isdisjoint(own)]
        groups = [group for group in groups if group[0].isdisjoint(own)]
        groups.append(
            (set(own).union(*(g[0] for g in joined)), {number}.union(*(g[1] for g in joined)))
        )
    places = {number: at for at, (_, numbers) in enumerate(groups) for number in numbers}
    members: dict[int, list[Alarm]] = {}
    for alarm in alarms:
        members.setdefault(places[alarm.id], []).append(alarm)
    found = []
    for first, *others in members.values():
        shared = (c for c in causes[first.id] if others and all(c in causes[o.id] for o in others))
        found.append(Concern([first, *others], next(shared, None)))
    return found


def _causes(alarm: Alarm) -> list[str]:
    """Name what an alarm points to, the most telling first."""
    evidence, found = alarm.evidence, []
    if value := _cohort_value(alarm):
        found.append(f"items from “{words.shorten(label_key(value))}”")
    if alarm.kind == "error_class":
        found.append(f"errors of the class “{evidence['class']}”")
    elif alarm.kind == "missing_signal" or evidence.get("cause") == "missing_signal":
        found.append(f"the signals of {alarm.question}")
    elif evidence.get("cause") == "refusal_rate":
        found.append(f"the model {alarm.model}")
    elif alarm.kind in _MODEL_CHANGED:
        found.append(f"a change in what {alarm.model} does for {alarm.question}")
    elif alarm.kind in _BACKLOGS:
        found.append("work that people are not getting through")
    elif alarm.kind in ("new_forecaster", "refusal_rate"):
        found.append(f"the model {alarm.model}")
    return found


def _cohort_value(alarm: Alarm) -> str | None:
    """Give the value of a cohort that holds most of an alarm's errors, if it names one."""
    evidence = alarm.evidence
    if alarm.kind == "cohort_errors":
        return str(evidence["value"])
    if alarm.kind in ("breach", "warning") and evidence.get("cohort"):
        return str(evidence["cohort"]["value"])
    sources: dict[str, int] = evidence.get("by_source", {})
    return next(
        (name for name, count in sources.items() if 2 * count > sum(sources.values())), None
    )
