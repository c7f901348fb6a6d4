"""One person at work, for the length of one transaction."""

from collections.abc import Iterable
from functools import cached_property
from math import exp
from typing import Any

import msgspec

from truing.accounts.people import clean_name, find_user, user_id
from truing.policy.question import Question
from truing.stats.stamping import ReviewerMemory
from truing.store.controls.cache import active_config
from truing.store.times import DAY, SECOND, WEEK
from truing.store.transaction import Transaction

_decode_watch = msgspec.json.Decoder(ReviewerMemory).decode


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
        questions: Iterable[str] | None = None,
    ) -> None:
        self.tx, self.now = tx, now
        self._steering = active_config(tx)
        self.settings = self._steering.settings.review
        self.lease_ends = now + round(self.settings.lease_minutes * 60 * SECOND)
        name = clean_name("" if name is None else str(name), "reviewer")
        self._id = user_id(name)
        found = tx.execute(
            "SELECT name, seen, claims, pace, probing, flagged, watch FROM reviewers WHERE id = ?",
            (self._id,),
        ).fetchall()
        known: Any = found[0] if found else (name, now, 0, 0.0, False, None, "{}")
        self.name: str = known[0]
        seen, self.claims, pace, self.probing, self._flagged, self._stored_watch = known[1:]
        self.pace: float = pace * exp(min(seen - now, 0) / WEEK)
        account = find_user(tx, name)
        self.team = clean_name(team, "team") if team else (account.team if account else "") or ""
        self.questions = account.questions if account else None
        if questions is not None:
            asked = [questions] if isinstance(questions, str) else questions
            names = [self.question(each).name for each in asked]
            self.questions = tuple(filter(self.may_answer, names))

    def question(self, name: str) -> Question:
        """Give a question as it is asked now."""
        return self._steering.question(self.tx, name).question

    def may_answer(self, question: str) -> bool:
        """Say whether a question is one of this person's."""
        return self.questions is None or question in self.questions

    @cached_property
    def alone(self) -> bool:
        """Whether this is a team of one: so configured, or the only account that can review.

        Without accounts nobody can tell, since an adjudicator may first appear at any time.
        """
        if self.settings.team_of_one:
            return True
        accounts = self.tx.column(
            "SELECT id FROM users WHERE active AND roles <> 'auditor' LIMIT 2"
        )
        return accounts == [self._id] and not has_colleagues(self.tx, self.name, self.now)

    @cached_property
    def short_handed(self) -> bool:
        """Whether at most two people can adjudicate, so that a dispute may involve them all."""
        roles = self.tx.column("SELECT roles FROM users WHERE active AND roles <> 'reviewer'")
        accounts = sum(not {"adjudicator", "owner"}.isdisjoint(each.split()) for each in roles)
        others = self.tx.column(
            "SELECT 1 FROM reviewers WHERE seen > ? AND id NOT IN (SELECT id FROM users) LIMIT 3",
            (self.now - 30 * DAY,),
        )
        return accounts + len(others) <= 2

    @cached_property
    def watch(self) -> ReviewerMemory:
        """This person's rubber-stamping detector."""
        return _decode_watch(self._stored_watch)

    def save(self) -> None:
        """Store what has been learnt."""
        if watch := self.__dict__.get("watch"):
            self._stored_watch = msgspec.json.encode(watch).decode()
            self.probing = watch.probing
            self._flagged = (self._flagged or self.now) if watch.flagged else None
        remembered = (self.claims, self.pace, bool(self.probing), self._flagged, self._stored_watch)
        self.tx.execute(
            """INSERT INTO reviewers (id, name, seen, claims, pace, probing, flagged, watch)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET seen = excluded.seen, claims = excluded.claims,
                pace = excluded.pace, probing = excluded.probing, flagged = excluded.flagged,
                watch = excluded.watch""",
            (self._id, self.name, self.now, *remembered),
        )


def has_colleagues(tx: Transaction, name: str, now: int) -> bool:
    """Say whether anyone else could review: they have an account, or have asked for work."""
    return bool(
        tx.value(
            """SELECT EXISTS (SELECT 1 FROM users WHERE active AND roles <> 'auditor' AND id <> :id)
            OR EXISTS (SELECT 1 FROM reviewers WHERE id <> :id AND seen > :since
                AND id NOT IN (SELECT id FROM users))""",
            {"id": user_id(name), "since": now - 365 * DAY},
        )
    )
