"""Claiming and answering tasks, and what reviewers are told."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING

from truing.intake.requests import item_id, signed
from truing.ledger.base import Base
from truing.review.task import SKIP, Reply, Task
from truing.store.times import SECOND

if TYPE_CHECKING:
    from truing.review.session import ReviewerSessions


class Reviewing(Base):
    """The review queue. Callers are trusted, and name their reviewers freely.

    A reviewer who has an account works in its team, on that team's questions.
    """

    @property
    def _sessions(self) -> ReviewerSessions:
        from truing.review.session import ReviewerSessions

        return ReviewerSessions(self.database, self._now)

    def next_task(
        self, *, reviewer: str, questions: str | Iterable[str] | None = None
    ) -> Task | None:
        """Lease a task to a reviewer.

        Each call leases another. A task that is left unanswered returns to the queue.

        Parameters
        ----------
        reviewer
            The person's name. They need no account.
        questions
            Only this question, or these. By default, all that the person's team works on.

        Returns
        -------
        Task or None
            None when nothing is free for this person; `why_no_task` says why.

        Raises
        ------
        NotFoundError
            If a question is unknown.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:", seed=1)
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> _ = ledger.decide("spam", item="a", model="m", probability=0.6)
        >>> task = ledger.next_task(reviewer="r1")
        >>> task.item, task.question
        ('a', 'spam')
        >>> print(ledger.next_task(reviewer="r2"))
        None
        """
        return next(iter(self.next_tasks(reviewer=reviewer, limit=1, questions=questions)), None)

    def next_tasks(
        self,
        *,
        reviewer: str,
        limit: int,
        questions: str | Iterable[str] | None = None,
        purposes: str | Iterable[str] | None = None,
    ) -> list[Task]:
        """Lease several tasks to a reviewer, in one transaction.

        Parameters
        ----------
        reviewer
            The person's name. They need no account.
        limit
            The most tasks to lease.
        questions
            Only this question, or these. By default, all that the person's team works on.
        purposes
            Only tasks of this purpose, or these: ``audit``, ``review`` or ``second``.

        Returns
        -------
        list of Task
            Empty when nothing is free for this person.

        Raises
        ------
        NotFoundError
            If a question is unknown.
        InputError
            If a purpose is unknown.
        """
        from truing.review import claims

        wanted = claims.review_purposes(purposes)
        return self._sessions.write(
            reviewer, lambda session: claims.claim(session, wanted, limit), questions=questions
        )

    def next_adjudication(
        self, *, adjudicator: str, questions: str | Iterable[str] | None = None
    ) -> Task | None:
        """Lease a disputed or "unsure" item to someone who has not answered it.

        Parameters
        ----------
        adjudicator
            The person's name. They need no account.
        questions
            Only this question, or these. By default, all that the person's team works on.

        Returns
        -------
        Task or None
            Its `answers` are what the reviewers said. Rule on it with `submit`. None when nothing
            is free for this person.

        Raises
        ------
        NotFoundError
            If a question is unknown.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:", seed=1)
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> _ = ledger.decide("spam", item="a", model="m", probability=0.6)
        >>> from truing.review import UNSURE
        >>> ledger.submit(ledger.next_task(reviewer="r1").id, reviewer="r1", answer=UNSURE)
        >>> task = ledger.next_adjudication(adjudicator="a1")
        >>> task.item, task.answers
        ('a', (None,))
        >>> ledger.submit(task.id, reviewer="a1", answer="yes")
        >>> ledger.decision("spam", "a").final
        'yes'
        """
        tasks = self.next_adjudications(adjudicator=adjudicator, limit=1, questions=questions)
        return next(iter(tasks), None)

    def next_adjudications(
        self,
        *,
        adjudicator: str,
        limit: int,
        questions: str | Iterable[str] | None = None,
        older_than: timedelta | None = None,
    ) -> list[Task]:
        """Lease several adjudications, in one transaction.

        Parameters
        ----------
        adjudicator
            The person's name. They need no account.
        limit
            The most tasks to lease.
        questions
            Only this question, or these. By default, all that the person's team works on.
        older_than
            Only those that have waited at least this long.

        Returns
        -------
        list of Task
            The longest waiting first.

        Raises
        ------
        NotFoundError
            If a question is unknown.
        """
        from truing.review import claims
        from truing.review.queries.eligibility import END_OF_TIME

        queued_by = END_OF_TIME
        if older_than:
            queued_by = self._now() - round(older_than.total_seconds() * SECOND)
        return self._sessions.write(
            adjudicator,
            lambda session: claims.claim(session, claims.RULINGS, limit, queued_by),
            questions=questions,
        )

    def why_no_task(self, *, reviewer: str) -> str:
        """Say why a reviewer has no task: ``taken``, ``skipped``, ``barred`` or ``none``.

        Parameters
        ----------
        reviewer
            The person's name. They need no account.

        Returns
        -------
        str
            ``taken`` if others hold what is left, and ``skipped`` if this person skipped it.
            ``barred`` if it must go to someone who has not seen the model's answer. ``none`` if
            nothing waits.
        """
        from truing.review import claims
        from truing.review.lanes import Lanes

        return self._sessions.read(
            reviewer, lambda session: Lanes(session).why_idle(claims.REVIEWS)
        )

    def submit(
        self,
        task_id: str,
        *,
        reviewer: str,
        answer: object,
        error_class: str | None = None,
        seconds: float | None = None,
        guidance: str | None = None,
        note: str | None = None,
        team: str | None = None,
    ) -> None:
        """Answer a review or an adjudication. Repeating the call changes nothing.

        A late answer is taken, unless the task has passed to someone else.

        Parameters
        ----------
        task_id
            The `id` of a task that was leased to this person.
        reviewer
            The name under which the task was leased.
        answer
            One of the question's labels, or a field's value. From `truing.review`, it may also be
            ``NOT_PRESENT`` for a field, ``UNSURE`` from a reviewer, or ``AMBIGUOUS`` from an
            adjudicator.
        error_class
            Why the model was wrong, as one of the error classes in the settings.
        seconds
            How long the person actively worked on the task.
        guidance
            With a ruling, text to show on later tasks for the question.
        note
            A remark to keep with the answer. It is erased with the item's content.
        team
            The team for which the work counts. By default, that of the person's account.

        Raises
        ------
        NotFoundError
            If the task was not leased to this person.
        ConflictError
            If the task has passed to someone else, is no longer needed, or has been answered
            differently.
        InputError
            If the answer is missing, is a list, or is not one of the labels.
        LimitError
            If the answer has more than 10,000 characters, or the note more than 1,000.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:", seed=1)
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> _ = ledger.decide("spam", item="a", model="m", probability=0.6)
        >>> task = ledger.next_task(reviewer="r1")
        >>> ledger.submit(task.id, reviewer="r1", answer="no", seconds=8)
        >>> ledger.decision("spam", "a").final
        'no'
        """
        reply = Reply(task_id, answer, error_class, seconds, guidance, note)
        self.submit_many([reply], reviewer=reviewer, team=team)

    def submit_many(
        self, answers: Iterable[Reply], *, reviewer: str, team: str | None = None
    ) -> None:
        """Record several of one person's replies, all or none.

        Parameters
        ----------
        answers
            A `truing.review.Reply` for each task, with the fields that `submit` takes.
        reviewer
            The name under which the tasks were leased.
        team
            The team for which the work counts. By default, that of the person's account.

        Raises
        ------
        TruingError
            Whatever `submit` would raise for any one of them. Then none is recorded.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:", seed=1)
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> _ = ledger.decide("spam", item="a", model="m", probability=0.6)
        >>> from truing.review import Reply
        >>> tasks = ledger.next_tasks(reviewer="r1", limit=50)
        >>> ledger.submit_many([Reply(task.id, "no") for task in tasks], reviewer="r1")
        >>> [(review.item, review.answer) for review in ledger.reviews("a")]
        [('a', 'no')]
        """
        from truing.review import replies

        given = [*answers]  # read here, since the transaction may run on another thread
        self._sessions.write(reviewer, lambda session: replies.submit(session, given), team=team)

    def skip(self, task_id: str, *, reviewer: str) -> None:
        """Hand a task back. This person is not offered it again for an hour.

        An audit that is handed out three times with no answer goes to an adjudicator.

        Parameters
        ----------
        task_id
            The `id` of a task that was leased to this person.
        reviewer
            The name under which the task was leased.

        Raises
        ------
        NotFoundError
            If the task was not leased to this person.
        ConflictError
            If they have answered it.
        """
        self.submit(task_id, reviewer=reviewer, answer=SKIP)

    def send_back(
        self,
        question: str,
        items: str | Iterable[str],
        *,
        by: str,
        reason: str,
        alarm: int | None = None,
    ) -> int:
        """Queue automated items for review, as after a breach.

        Each automated answer stands until a person changes it.

        Parameters
        ----------
        question
            The question's name.
        items
            One item's id, or several.
        by, reason
            Who is doing this and why, for the record.
        alarm
            The id of the breach that this answers, whose page will then show it.

        Returns
        -------
        int
            How many were queued. Those that were not automated, are erased, or have a label or an
            open task are left out.

        Raises
        ------
        NotFoundError
            If there is no such question.
        InputError
            If `by` or `reason` is empty.
        """
        from truing.review import queue

        who = signed(by, reason)
        named = [*map(item_id, [items] if isinstance(items, str) else items)]
        return queue.send_back(self.database, question, named, self._now(), alarm=alarm, **who)

    def publish_guidance(self, ruling: int, text: str, *, by: str) -> int:
        """Show a ruling's lesson on later tasks for its question.

        Parameters
        ----------
        ruling
            The ruling's `id`, from `reviews`.
        text
            What reviewers should do in such a case, in up to 1,000 characters.
        by
            Who is doing this, for the record.

        Returns
        -------
        int
            The guidance's number, for `withdraw_guidance`.

        Raises
        ------
        NotFoundError
            If there is no such ruling, or `by` has an account whose team lacks its question.
        InputError
            If the text is empty.
        LimitError
            If it is too long.
        """
        from truing.review import guidance

        return self.database.write(guidance.publish_ruling, ruling, text, self._now(), by)

    def withdraw_guidance(self, number: int, *, by: str) -> None:
        """Stop showing a piece of guidance.

        Parameters
        ----------
        number
            What `publish_guidance` returned.
        by
            Who is doing this, for the record.

        Raises
        ------
        NotFoundError
            If there is no such guidance, or `by` has an account whose team lacks its question.
        """
        from truing.review import guidance

        self.database.write(guidance.withdraw_guidance, number, self._now(), by)
