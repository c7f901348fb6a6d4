"""Taking replies in: late and repeated ones, skips, and answers to seeded tasks."""

from collections.abc import Iterable
from math import isfinite
from numbers import Real

from truing.errors import ConflictError, InputError, NotFoundError
from truing.review import seeding
from truing.review.leases import find_claim, is_lost
from truing.review.pending import Pending
from truing.review.queries import answers, claims, known_answers, tasks
from truing.review.queries.answers import SeededAnswerRow
from truing.review.queries.claims import FOR_RULING, ClaimRow
from truing.review.session import ReviewerSession
from truing.review.settling import AnswerRecorder, CheckedReply
from truing.review.task import AMBIGUOUS, MAX_NOTE, SKIP, UNSURE, Reply, stored_text
from truing.review.unsettled import pass_over
from truing.store.times import HOUR

_MAX_SECONDS = 86_400


def submit(session: ReviewerSession, replies: Iterable[Reply]) -> None:
    """Record replies. Nothing in the outcome tells a seeded task from a real one."""
    pending = Pending()
    for reply in replies:
        _record_reply(session, reply, pending)
    pending.write(session.tx)


def _record_reply(session: ReviewerSession, reply: Reply, pending: Pending) -> None:
    claim = find_claim(session, reply.task_id)
    if claim is None:
        raise NotFoundError(
            f"{session.name} has not been handed the task {str(reply.task_id)[:40]!r}. "
            "Only the person who claimed a task can answer it."
        )
    if reply.answer is SKIP:
        _skip(session, claim, pending)
        return
    if claim.state == "answered":
        check_repeat(session, claim, reply.answer)
        return
    answer, answer_id = check_reply(session, claim, reply), None
    if claim.state == "held" and not is_lost(session, claim):
        answer_id = record_answer(session, claim, answer, pending)
    if answer_id is None:
        raise ConflictError(
            "This task has passed to someone else or is no longer needed, so the answer was not "
            "recorded."
        )
    claims.mark_answered(session.tx, claim, answer_id, session.now)


def check_reply(session: ReviewerSession, claim: ClaimRow, reply: Reply) -> CheckedReply:
    """Give a reply as it would be stored, or raise InputError."""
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
    return CheckedReply(
        None if declined else session.question(claim.question).parse_answer(reply.answer),
        session.settings.class_named(reply.error_class) if reply.error_class else None,
        None if seconds is None else min(float(seconds), _MAX_SECONDS),
        reply.guidance,
        stored_text(reply.note or "", "A note", MAX_NOTE),
    )


def _skip(session: ReviewerSession, claim: ClaimRow, pending: Pending) -> None:
    if claim.state == "answered":
        raise ConflictError("This task has been answered, so it cannot be skipped.")
    if claim.state != "held":
        return
    claims.set_state(session.tx, claim, "skipped", session.now + HOUR)
    if claim.task_id:
        pass_over(session.tx, claim.task_id, session.now)
    pending.add(session.author(claim.question), "work", "skipped")


def check_repeat(session: ReviewerSession, claim: ClaimRow, answer: object) -> None:
    """Let a repeat pass, even if its label or its error class has since been retired."""
    stored, question = answers.recorded_value(session.tx, claim), session.question(claim.question)
    if answer is UNSURE or answer is AMBIGUOUS:
        same = stored is None
    else:
        same = question.same(stored, answer) or question.same(stored, question.parse_answer(answer))
    if not same:
        raise ConflictError(
            "This task has been answered differently. A recorded answer is never rewritten."
        )


def record_answer(
    session: ReviewerSession, claim: ClaimRow, answer: CheckedReply, pending: Pending
) -> int | None:
    """Store an answer with its note, and act on it. Give its id, or None if it is not needed."""
    record = _record_seeded if claim.known_id else _record_real
    answer_id = record(session, claim, answer, pending)
    if answer_id is not None and answer.note:
        answers.add_note(session.tx, claim, answer_id, answer.note)
    return answer_id


def _record_real(
    session: ReviewerSession, claim: ClaimRow, answer: CheckedReply, pending: Pending
) -> int | None:
    decision = tasks.decision_to_answer(session.tx, claim.task_id, session.name, session.now)
    if decision is None:
        return None
    return AnswerRecorder(session, decision, pending).record(claim, answer)


def _record_seeded(
    session: ReviewerSession, claim: ClaimRow, answer: CheckedReply, pending: Pending
) -> int | None:
    if not (known := known_answers.find(session.tx, claim.known_id)):
        return None
    question, trap = session.question(claim.question), claim.shown == "trap"
    if trap:
        passed = not question.same(answer.value, seeding.suggestion(session, known, "trap"))
        session.memory.trapped(caught=passed)
    else:
        passed = question.is_right(answer.value, known.value)
    author = session.author(claim.question)
    pending.add(author, "trap" if trap else "known", "passed" if passed else "failed")
    row = SeededAnswerRow(
        **author._asdict(),
        known_id=known.id,
        shown=claim.shown,
        value=answer.value,
        passed=passed,
        seconds=answer.seconds,
    )
    return answers.add_seeded(session.tx, row)
