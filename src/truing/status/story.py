"""What became of one decision, step by step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from truing.policy.question import Question
from truing.policy.ranker import Contribution
from truing.reports import words
from truing.review.queries.answers import seeded_notes
from truing.review.records import Review
from truing.status import item_queries as queries
from truing.status.history import HistoryEntry, read_history
from truing.status.models import InForce, in_force
from truing.store.controls.cache import QuestionState, state_under
from truing.store.daily import Window
from truing.store.decision import Decision
from truing.store.decision_sets import State, states
from truing.store.reasons import cancellation
from truing.store.signals import contributions, read_signals
from truing.store.times import DAY, to_datetime, to_time
from truing.store.transaction import Transaction

_LAST_DAY = 2**20
_REVIEWS = {
    "review": "Reviewed",
    "refusal": "Reviewed",
    "sent back": "Reviewed",
    "audit": "Audited",
    "second": "Reviewed a second time",
    "adjudication": "Ruled on",
}
_TOOLS = {"sheet": "a spreadsheet", "label-studio": "Label Studio", "tool": "another tool"}
_WAITS = {
    "review": "It waits for a reviewer.",
    "audit": "Its audit waits for a reviewer.",
    "second": "It waits for a second review.",
    "adjudication": "It waits for an adjudicator's ruling.",
}
_OUTSIDE_LABELS = {"outcome": "Outcome reported", "import": "Label imported"}


@dataclass(frozen=True, kw_only=True)
class Step:
    """One thing that happened. Its `note` is the reason or the note that `by` gave."""

    time: datetime
    what: str
    by: str | None = None
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Story:
    """The course of one decision."""

    question: str
    asked: Question
    """The question as it was defined then."""
    state: State | None
    """As in `Ledger.items`. It is None for an imported row."""
    score_meaning: str
    """What the decision's score is the probability of."""
    in_force: str | None
    """What governed the model when it decided. It is None for an imported row."""
    contributions: list[Contribution]
    """Under a ranker, what the confidence and each signal did. It is empty once they are erased."""
    steps: list[Step]
    """The earliest first."""
    pending: list[str]
    """What has yet to be done, as sentences."""


def read_story(tx: Transaction, decision: Decision, reviews: Sequence[Review]) -> Story:
    """Tell a decision's story, given its `reviews`."""
    keys = queries.decision_keys(tx, decision.item, decision.question)
    state, time = state_under(tx, decision.question, keys.controls_id), to_time(decision.time)
    question = state.question
    tasks, steps, governed = queries.tasks_of(tx, keys.id), list[Step](), None
    if decision.route != "imported":
        governed = in_force(tx, state, keys.forecaster_id, time)
        steps += map(_step_of, filter(None, [governed.stop, *governed.pauses]))
    what = _decided(question, decision, governed)
    steps.append(Step(time=decision.time, what=what, note=decision.review))
    if decision.route == "automate":
        first = min([time, *(t.time for t in tasks)]) // DAY
        since = Window(tx, decision.question, first, _LAST_DAY, _LAST_DAY)
        steps += _second_thoughts(since, decision, tasks)
    steps += (_review(question, each) for each in reviews if each.purpose != "adjudication")
    steps += _disputes(tasks)
    steps += (_review(question, each) for each in reviews if each.purpose == "adjudication")
    steps += _labels_and_erasures(tx, question, decision)
    for noted, by, note in seeded_notes(tx, decision.item, decision.question):
        steps.append(Step(time=to_datetime(noted), what="Met as a known answer", by=by, note=note))
    if cancelled := cancellation(tx, decision.item, decision.question):
        when, what = to_datetime(cancelled.time), "Cancelled by the application"
        steps.append(Step(time=when, what=what, by=cancelled.actor, note=cancelled.text))
    steps += _resolutions(tx, question, keys.id)
    return Story(
        question=decision.question,
        asked=question,
        state=states(tx, [keys.id]).get(keys.id),
        score_meaning=(
            f"that the true answer is {_quoted(question, question.labels[1])}"
            if question.score_is_probability
            else "that its answer is right"
        ),
        in_force=governed.sentence if governed else None,
        contributions=_contributions(tx, state, keys, decision),
        steps=sorted(steps, key=lambda step: step.time),  # those of one instant keep this order
        pending=[_WAITS[task.purpose] for task in tasks if task.state == "open"],
    )


def _contributions(
    tx: Transaction, state: QuestionState, keys: queries.DecisionKeys, decision: Decision
) -> list[Contribution]:
    policy = state.active_policy(tx, keys.forecaster_id).policy
    if policy.ranker is None or decision.route == "imported":
        return []
    if read_signals(tx, keys.forecaster_id, np.array([keys.id]), ()).erased[0]:
        return []
    return contributions(policy, queries.decision_row(tx, keys.id), decision.signals)


def _quoted(question: Question, answer: str) -> str:
    return f"“{question.in_words(answer)}”"


def _step_of(entry: HistoryEntry) -> Step:
    return Step(time=entry.time, what=entry.what, by=entry.who, note=entry.reason)


def _decided(question: Question, decision: Decision, governed: InForce | None) -> str:
    if governed is None:
        return "Imported from a labelled file"
    drawn = ". Drawn for audit" if decision.audited else ""
    if decision.route == "automate":
        return f"Automated as {_quoted(question, decision.answer or '')}{drawn}"
    why = ""
    if decision.review:
        why = ": the application asked for a review"
    elif decision.refusal:
        why = ": the model gave no usable answer"
    elif decision.outside:
        why = f": {decision.outside.removesuffix('.')}"
    elif governed.pauses:
        why = ": automation was paused"
    elif governed.standing == "stopped":
        why = ": automation was stopped"
    elif governed.standing == "shadow":
        why = ": the model was in shadow"
    elif decision.ranker_score is not None and decision.ranker_score < (decision.threshold or 0):
        why = ": the ranker's score was under the threshold"
    return f"Sent to a person{why}{drawn}"


def _second_thoughts(
    since: Window, decision: Decision, tasks: Sequence[queries.TaskRow]
) -> Iterator[Step]:
    """Give the next stop of the model that automated a decision, and any sending back."""
    entries = read_history(since, ("stop", "sent_back"))[::-1]
    stops = (e for e in entries if e.kind == "stop" and e.detail["model"] == decision.model)
    if stop := next((each for each in stops if each.time >= decision.time), None):
        yield _step_of(stop)
    sendings = {entry.time: entry for entry in entries if entry.kind == "sent_back"}
    for time in (to_datetime(task.time) for task in tasks if task.purpose == "review"):
        entry = sendings[time]
        yield Step(time=time, what="Sent back for review", by=entry.who, note=entry.reason)


def _review(question: Question, review: Review) -> Step:
    no_answer = "it has no one right answer" if review.purpose == "adjudication" else "unsure"
    what = (
        f"{_REVIEWS[review.purpose]}, {'blind' if review.blind else 'not blind'}: "
        f"{no_answer if review.answer is None else _quoted(question, review.answer)}"
    )
    if review.error_class:
        what += f" (error class: {review.error_class})"
    if review.via:
        sender = f", and sent by {review.sent_by}" if review.sent_by else ""
        what += f" (given in {_TOOLS[review.via]}{sender})"
    return Step(time=review.time, what=what, by=review.reviewer, note=review.note)


def _disputes(tasks: Sequence[queries.TaskRow]) -> Iterator[Step]:
    for task in tasks:
        if task.purpose == "adjudication":
            yield Step(time=to_datetime(task.time), what="Sent to an adjudicator for a ruling")


def _labels_and_erasures(tx: Transaction, question: Question, decision: Decision) -> Iterator[Step]:
    """Give the erasures, and the labels that came from outside the queue."""
    for label in queries.item_labels(tx, decision.item):
        if label.question == decision.question and label.source in _OUTSIDE_LABELS:
            value = "ambiguous" if label.value is None else _quoted(question, label.value)
            what = f"{_OUTSIDE_LABELS[label.source]}: {value}"
            yield Step(time=to_datetime(label.time), what=what, by=label.actor)
    for erasure in queries.erasures_of(tx, decision.item):
        what = "Content erased" + (
            ", with any values that were free text" if erasure.answers else ""
        )
        yield Step(time=to_datetime(erasure.time), what=what, by=erasure.actor, note=erasure.reason)


def _resolutions(tx: Transaction, question: Question, decision_id: int) -> Iterator[Step]:
    """Give the changes to the answer that stands which no other step makes plain."""
    for each in queries.resolutions_of(tx, decision_id):
        answer = words.DASH if each.answer is None else _quoted(question, each.answer)
        if each.source == "default":
            what = f"Nobody answered by the deadline, so the default answer {answer} was given"
        elif each.source == "erasure":
            what = "Closed with no answer, since nobody could now see the item"
        elif each.overturned and each.answer is not None:
            what = f"The answer that stood was overturned: it is now {answer}"
        else:
            continue
        yield Step(time=to_datetime(each.time), what=what)
