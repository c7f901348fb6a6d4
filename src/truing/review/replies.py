"""Taking replies in: late and repeated ones, skips, and answers to seeded tasks."""

from collections.abc import Iterable
from math import isfinite
from numbers import Real
from typing import Any

from truing.errors import ConflictError, InputError, NotFoundError
from truing.review import eligibility, seeding
from truing.review.counts import Author, PendingCounts
from truing.review.leases import FOR_RULING, find_claim, is_lost
from truing.review.session import ReviewerSession
from truing.review.settling import Answer, AnswerRecorder
from truing.review.task import AMBIGUOUS, SKIP, UNSURE, Reply
from truing.store.audit_state import (
    AuditState,
)
from truing.store.labels import mark_audit
from truing.store.times import HOUR

_LONGEST = 86_400  # seconds
_DECISION = f"""SELECT t.purpose, t.state, d.id, d.item, d.question, d.route, d.predicted, d.score,
        d.answer, d.audited, d.inclusion, d.cohorts,
        {eligibility.unless(f"c.reviewer = :me AND {eligibility.EXPOSED}")} AS blind
    FROM tasks t JOIN decisions d ON d.id = t.decision_id
    WHERE t.id = :task AND t.state IN ('open', 'overtaken')"""


def submit(desk: ReviewerSession, replies: Iterable[Reply]) -> None:
    """Record replies. Nothing in the outcome tells a seeded task from a real one."""
    counts = PendingCounts()
    for reply in replies:
        _take(desk, reply, counts)
    counts.write(desk.tx)


def _take(desk: ReviewerSession, reply: Reply, counts: PendingCounts) -> None:
    claim = find_claim(desk, reply.task_id)
    if claim is None:
        raise NotFoundError(
            f"{desk.name} has not been handed the task {str(reply.task_id)[:40]!r}. "
            "Only the person who claimed a task can answer it."
        )
    author = Author(claim.question, desk.name, desk.team, desk.now)
    if reply.answer is SKIP:
        _skip(desk, claim, author, counts)
        return
    answer = _checked(desk, claim, reply)
    if claim.state == "answered":
        _check_repeat(desk, claim, answer.value)
        return
    answer_id = None
    if claim.state == "held" and not is_lost(desk, claim):
        record = _record_seeded if claim.known_id else _record_real
        answer_id = record(desk, claim, answer, author, counts)
    if answer_id is None:
        raise ConflictError(
            "This task has passed to someone else or is no longer needed, so the answer was not "
            "recorded. Take the next one."
        )
    desk.tx.execute(
        "UPDATE claims SET state = 'answered', until = ?, answer_id = ? WHERE id = ?",
        (desk.now, answer_id, claim.id),
    )


def _checked(desk: ReviewerSession, claim: Any, reply: Reply) -> Answer:
    ruling, seconds = claim.shown in FOR_RULING, reply.seconds
    if reply.answer is (UNSURE if ruling else AMBIGUOUS):
        raise InputError("A reviewer may be UNSURE; only an adjudicator rules an item AMBIGUOUS.")
    if reply.guidance and not ruling:
        raise InputError("Only a ruling can be published as guidance.")
    if seconds is not None and not (
        isinstance(seconds, Real) and isfinite(seconds) and seconds >= 0
    ):
        raise InputError(f"seconds is {seconds!r}, but must be a number, 0 or more.")
    declined = reply.answer is UNSURE or reply.answer is AMBIGUOUS
    return Answer(
        None if declined else desk.question(claim.question).parse_answer(reply.answer),
        desk.settings.class_named(reply.error_class) if reply.error_class else None,
        None if seconds is None else min(float(seconds), _LONGEST),
        reply.guidance,
    )


def _skip(desk: ReviewerSession, claim: Any, author: Author, counts: PendingCounts) -> None:
    if claim.state == "answered":
        raise ConflictError("This task has been answered, so it cannot be skipped.")
    if claim.state != "held":
        return
    desk.tx.execute(
        "UPDATE claims SET state = 'skipped', until = ? WHERE id = ?", (desk.now + HOUR, claim.id)
    )
    audit = "SELECT decision_id FROM tasks WHERE id = ? AND purpose = 'audit'"
    if claim.task_id and (decision_id := desk.tx.value(audit, (claim.task_id,))):
        # A skipped audit may be a hard one, so it must not pass for one that nobody reached.
        mark_audit(desk.tx, decision_id, AuditState.OPENED)
    counts.add(author, "work", "skipped")


def _check_repeat(desk: ReviewerSession, claim: Any, value: str | None) -> None:
    table = "seeded_answers" if claim.known_id else "answers"
    stored = desk.tx.value(f"SELECT value FROM {table} WHERE id = ?", (claim.answer_id,))
    if stored != value and not desk.question(claim.question).same(stored, value):
        raise ConflictError(
            "This task has been answered differently. A recorded answer is never rewritten."
        )


def _record_real(
    desk: ReviewerSession, claim: Any, answer: Answer, author: Author, counts: PendingCounts
) -> int | None:
    decision = desk.tx.row(_DECISION, eligibility.sight(desk) | {"task": claim.task_id})
    if decision is None:
        return None
    return AnswerRecorder(desk, decision, author, counts).record(claim, answer)


def _record_seeded(
    desk: ReviewerSession, claim: Any, answer: Answer, author: Author, counts: PendingCounts
) -> int | None:
    if not (known := seeding.known_answer(desk.tx, claim.known_id)):
        return None
    question, trap = desk.question(claim.question), claim.shown == "trap"
    if trap:
        passed = not question.same(answer.value, seeding.suggestion(desk, known, "trap"))
        desk.watch.trapped(caught=passed)
    else:
        passed = question.same(answer.value, known.value)
    counts.add(author, "trap" if trap else "known", "passed" if passed else "failed")
    return desk.tx.add(
        "seeded_answers",
        **author._asdict(),
        known_id=known.id,
        shown=claim.shown,
        value=answer.value,
        passed=passed,
        seconds=answer.seconds,
    )
