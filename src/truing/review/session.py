"""One person at work, for the length of one transaction."""

from collections.abc import Callable, Iterable
from functools import cached_property
from math import exp
from typing import Any, TypeVar

import msgspec

from truing.accounts.names import clean_name
from truing.accounts.people import find_user
from truing.policy.question import Question
from truing.review.counts import Author
from truing.review.queries import claims, eligibility, reviewers
from truing.review.queries.reviewers import ReviewerRow
from truing.settings.question import QuestionSettings
from truing.stats.stamping import ReviewerMemory
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.times import SECOND, WEEK
from truing.store.transaction import Transaction

R = TypeVar("R")

_decode_memory = msgspec.json.Decoder(ReviewerMemory).decode


class ReviewerSession:
    """Who is asking, what they may work on, and what is remembered of them. End with `save`.

    The team and its questions are those of the person's account, if they have one.
    """

    def __init__(
        self,
        tx: Transaction,
        name: object,
        now: int,
        team: str | None = None,
        questions: str | Iterable[str] | None = None,
    ) -> None:
        self.tx, self.now = tx, now
        self._config = active_config(tx)
        self.settings = self._config.settings.review
        self.lease_ends = now + round(self.settings.lease_minutes * 60 * SECOND)
        name = clean_name("" if name is None else str(name), "reviewer")
        self.account = account = find_user(tx, name)
        known = reviewers.find(tx, name)
        self.is_stranger = not (known or account)
        new = ReviewerRow(account.name if account else name, last_seen=now)
        self._stored = stored = known or new
        self._memory: ReviewerMemory | None = None
        self.name = stored.name
        self.tasks_claimed = stored.tasks_claimed
        self.tasks_per_week = stored.tasks_per_week * exp(min(stored.last_seen - now, 0) / WEEK)
        """A count of claims in which each fades away over about a week."""
        self.probing = bool(stored.probing)
        """Whether they are suspected of rubber-stamping, and so get more wrong suggestions."""
        self.via: str | None = None
        """Where they gave their answers, if that was not in Truing."""
        self.sent_by: str | None = None
        self.team = clean_name(team, "team") if team else (account.team if account else "") or ""
        self.questions = account.questions if account else None
        if questions is not None:
            asked = [questions] if isinstance(questions, str) else questions
            names = [self.question(each).name for each in asked]
            self.questions = tuple(filter(self.may_answer, names))

    def question(self, name: str) -> Question:
        """Return a question as it is asked now."""
        return self._config.question(self.tx, name).question

    def settings_of(self, question: str) -> QuestionSettings:
        """Return a question's settings."""
        return self._config.question(self.tx, question).settings

    def may_answer(self, question: str) -> bool:
        """Say whether a question is one of this person's."""
        return self.questions is None or question in self.questions

    def author(self, question: str) -> Author:
        """Say under whom the person's work on a question is counted now."""
        return Author(question, self.name, self.team, self.now)

    def count_claims(self, count: int) -> None:
        """Note that the person has been handed more tasks."""
        self.tasks_claimed += count
        self.tasks_per_week += count

    @property
    def draw_key(self) -> str:
        """The key of the random draws for this person's next task. It changes with each claim."""
        return f"{self.tasks_claimed} {self.name}"

    @cached_property
    def alone(self) -> bool:
        """Whether this is a team of one: so configured, or the only account that can review.

        Without accounts nobody can tell, since an adjudicator may first appear at any time.
        """
        if self.settings.team_of_one:
            return True
        return reviewers.is_only_reviewing_account(self.tx, self.name) and self.alone_so_far

    @cached_property
    def alone_so_far(self) -> bool:
        """Whether this is a team of one, or nobody else has yet been seen."""
        return self.settings.team_of_one or not reviewers.has_colleagues(
            self.tx, self.name, self.now
        )

    @cached_property
    def short_handed(self) -> bool:
        """Whether at most two people can adjudicate, so that a dispute may involve them all."""
        return reviewers.at_most_two_can_adjudicate(self.tx, self.now)

    def rules_on_own_audit(self, item: str) -> bool:
        """Say whether a ruling would stand in for this person's own audit, and so must be blind."""
        if not (self.alone or self.short_handed):
            return False
        return claims.passed_on_audit(self.tx, self.name, item)

    def eligibility(self, *, rulings: bool) -> dict[str, Any]:
        """Return the values by which queries tell what this person may take."""
        short_handed = rulings and self.short_handed
        return eligibility.parameters(
            self.name, self.now, alone=self.alone, short_handed=short_handed
        )

    @property
    def memory(self) -> ReviewerMemory:
        """This person's rubber-stamping detector, which is decoded only when it is needed."""
        if self._memory is None:
            self._memory = _decode_memory(self._stored.memory)
        return self._memory

    def save(self) -> None:
        """Store what has been learnt of this person."""
        memory, flagged_since = self._stored.memory, self._stored.flagged_since
        if self._memory is not None:
            memory = msgspec.json.encode(self._memory).decode()
            self.probing = bool(self._memory.probing)
            flagged_since = (flagged_since or self.now) if self._memory.flagged else None
        self._stored = ReviewerRow(
            name=self.name,
            last_seen=self.now,
            tasks_claimed=self.tasks_claimed,
            tasks_per_week=self.tasks_per_week,
            probing=self.probing,
            flagged_since=flagged_since,
            memory=memory,
        )
        reviewers.save(self.tx, self._stored)


class ReviewerSessions:
    """Runs a function in a transaction of its own, with one person's team and permissions."""

    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database, self._now = database, now

    def write(
        self,
        name: str,
        work: Callable[[ReviewerSession], R],
        *,
        team: str | None = None,
        questions: str | Iterable[str] | None = None,
    ) -> R:
        """Run `work` for the person `name`, and record all that it does or none of it."""

        def in_transaction(tx: Transaction) -> R:
            session = ReviewerSession(tx, name, self._now(), team, questions)
            result = work(session)
            session.save()
            return result

        return self._database.write(in_transaction)

    def read(self, name: str, work: Callable[[ReviewerSession], R]) -> R:
        """Run a read-only function for the person `name`."""
        with self._database.read() as tx:
            return work(ReviewerSession(tx, name, self._now()))
