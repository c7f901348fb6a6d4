"""Claiming and answering tasks, and measuring those who do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from truing.errors import InputError, did_you_mean
from truing.intake.requests import item_id, signed
from truing.ledger.base import Base
from truing.review import claims, guidance, queue, records, replies
from truing.review.eligibility import NEVER
from truing.review.lanes import Lanes
from truing.review.session import ReviewerSession
from truing.review.task import SKIP, Reply, Task
from truing.store.times import DAY, SECOND
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    import polars as pl

    from truing.files import PathLike
    from truing.inputs.options import Source
    from truing.intake.checked_table import Names
    from truing.review.error_classes import ErrorClasses
    from truing.review.measures import Measures, ReviewerMeasures

R = TypeVar("R")


class Reviewing(Base):
    """The review queue. Callers are trusted, and name their reviewers freely.

    A reviewer who has an account works in its team, on that team's questions.
    """

    def at_desk(
        self,
        name: str,
        work: Callable[..., R],
        *arguments: Any,
        team: str | None = None,
        questions: Iterable[str] | None = None,
    ) -> R:
        """Run ``work(desk, *arguments)`` for one person, all or nothing."""

        def job(tx: Transaction) -> R:
            desk = ReviewerSession(tx, name, self._now(), team, questions)
            result = work(desk, *arguments)
            desk.save()
            return result

        return self.database.write(job)

    def beside_desk(self, name: str, look: Callable[..., R], *arguments: Any) -> R:
        """Like `at_desk`, for work that only reads."""
        with self.database.read() as tx:
            return look(ReviewerSession(tx, name, self._now()), *arguments)

    def next_task(self, *, reviewer: str, questions: Iterable[str] | None = None) -> Task | None:
        """Lease a task to a reviewer, or give None when nothing is free for them.

        Each call leases another. A task that is left unanswered returns to the queue.
        """
        return next(iter(self.next_tasks(reviewer=reviewer, limit=1, questions=questions)), None)

    def next_tasks(
        self,
        *,
        reviewer: str,
        limit: int,
        questions: Iterable[str] | None = None,
        purposes: Iterable[str] | None = None,
    ) -> list[Task]:
        """Lease up to `limit` tasks, perhaps only for some `purposes`: audit, review or second."""
        wanted = claims.REVIEWS if purposes is None else tuple(purposes)
        for unknown in set(wanted).difference(claims.REVIEWS):
            hint = did_you_mean(unknown, claims.REVIEWS)
            raise InputError(f"Reviewers have no tasks with the purpose {unknown!r}. {hint}")
        return self.at_desk(reviewer, claims.claim, wanted, limit, questions=questions)

    def next_adjudication(
        self, *, adjudicator: str, questions: Iterable[str] | None = None
    ) -> Task | None:
        """Lease a disputed or "unsure" item to someone who has not answered it."""
        tasks = self.next_adjudications(adjudicator=adjudicator, limit=1, questions=questions)
        return next(iter(tasks), None)

    def next_adjudications(
        self,
        *,
        adjudicator: str,
        limit: int,
        questions: Iterable[str] | None = None,
        older_than: timedelta | None = None,
    ) -> list[Task]:
        """Lease up to `limit` adjudications, the longest waiting first."""
        by = self._now() - round(older_than.total_seconds() * SECOND) if older_than else NEVER
        return self.at_desk(
            adjudicator, claims.claim, claims.RULINGS, limit, by, questions=questions
        )

    def why_no_task(self, *, reviewer: str) -> str:
        """Say why a reviewer has no task: ``taken``, ``skipped``, ``barred`` or ``none``.

        ``barred`` is an audit that must go to someone who has not seen the model's answer.
        """
        return self.beside_desk(reviewer, lambda desk: Lanes(desk).why_idle(claims.REVIEWS))

    def submit(
        self,
        task_id: str,
        *,
        reviewer: str,
        answer: object,
        error_class: str | None = None,
        seconds: float | None = None,
        guidance: str | None = None,
        team: str | None = None,
    ) -> None:
        """Answer a task of either kind. Repeating the call changes nothing.

        `answer` may also be ``UNSURE``, ``AMBIGUOUS`` or ``NOT_PRESENT`` from `truing.review`.
        `seconds` is active time, and `guidance` is published with a ruling. A late answer is
        taken unless the task has passed to someone else, which raises ConflictError.
        """
        reply = Reply(task_id, answer, error_class, seconds, guidance)
        self.submit_many([reply], reviewer=reviewer, team=team)

    def submit_many(
        self, answers: Iterable[Reply], *, reviewer: str, team: str | None = None
    ) -> None:
        """Record several of one person's replies, all or none."""
        self.at_desk(reviewer, replies.submit, [*answers], team=team)

    def skip(self, task_id: str, *, reviewer: str) -> None:
        """Hand a task back. This person is not offered it again for an hour."""
        self.submit(task_id, reviewer=reviewer, answer=SKIP)

    def send_back(self, question: str, items: Iterable[str], *, by: str, reason: str) -> int:
        """Queue automated items for review, as after a breach, and say how many were queued."""
        who = signed(by, reason)
        named = [*map(item_id, [items] if isinstance(items, str) else items)]
        return self.database.write(
            lambda tx: queue.send_back(tx, question, named, self._now(), **who)
        )

    def queue(self, question: str) -> queue.QueueStatus:
        """Give the size and age of a question's queue."""
        with self.database.read() as tx:
            return queue.queue_status(tx, question)

    def reviews(self, item: str | int) -> list[records.Review]:
        """Give every answer that people have given for an item."""
        with self.database.read() as tx:
            return records.reviews_of(tx, item_id(item))

    def publish_guidance(self, ruling: int, text: str, *, by: str) -> int:
        """Show `text` on later tasks for the question of a ruling, given its id among `reviews`."""
        return self.database.write(guidance.publish_ruling, ruling, text, self._now(), by)

    def withdraw_guidance(self, number: int, *, by: str) -> None:
        """Stop showing a piece of guidance."""
        self.database.write(guidance.withdraw_guidance, number, self._now(), by)

    def add_known_answers(
        self, question: str, source: Source, *, content: Names | None = None, by: str | None = None
    ) -> int:
        """Import known answers to seed among the tasks, and say how many.

        The table has ``id`` and ``expected``. It may have ``predicted``, a plausible mistake, and
        the content of items that the ledger does not hold, as for `decide_many`.
        """
        from truing.evidence.review_tables import import_known_answers

        return import_known_answers(self.database, question, source, content, self._now(), by)

    def evaluation_set(self, question: str | None = None) -> pl.DataFrame:
        """Give the adjudicated items with their content and labels. They are no random sample."""
        import polars as pl

        from truing.evidence.review_tables import evaluation_frames

        return pl.concat(evaluation_frames(self.database, question))

    def export_evaluation_set(self, path: PathLike, question: str | None = None) -> int:
        """Write `evaluation_set` to a file, streaming, and say how many rows it has."""
        from truing.evidence.review_tables import evaluation_frames
        from truing.inputs.output.write import write_table

        return write_table(evaluation_frames(self.database, question), path)

    def export_reviews(self, path: PathLike, question: str | None = None) -> int:
        """Write every review of a real item to a file, streaming, and say how many there are."""
        from truing.evidence.review_tables import review_frames
        from truing.inputs.output.write import write_table

        return write_table(review_frames(self.database, question), path)

    def reviewer_measures(self, question: str, *, days: int = 90) -> ReviewerMeasures:
        """Measure a question's reviewers over the last `days`, together and by team."""
        from truing.review.measures import reviewer_measures

        with self.database.read() as tx:
            return reviewer_measures(tx, question, *self._last_days(days))

    def own_measures(self, reviewer: str, *, days: int = 90) -> list[Measures]:
        """Give one person's figures, for their eyes only.

        Today is left out: a figure that moved after one answer would show that it was seeded.
        """
        from truing.review.measures import own_measures

        with self.database.read() as tx:
            return own_measures(tx, reviewer, *(time - DAY for time in self._last_days(days)))

    def error_classes(self, question: str, *, days: int = 30) -> ErrorClasses:
        """Count the last `days` of a question's errors by class, owner and source."""
        from truing.review.error_classes import error_classes

        with self.database.read() as tx:
            return error_classes(tx, question, *self._last_days(days))

    def _last_days(self, days: int) -> tuple[int, int]:
        midnight = (self._now() // DAY + 1) * DAY
        return midnight - days * DAY, midnight
