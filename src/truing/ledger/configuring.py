"""Settings and policies. Each change is atomic, recorded, and obeyed at once by every process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from truing.files import PathLike
from truing.intake.requests import signed
from truing.ledger import publishing
from truing.ledger.base import Base
from truing.policy.policy import Policy
from truing.result import Result
from truing.settings.file import read_settings
from truing.store.controls import configuration, stored
from truing.store.controls.cache import active_config
from truing.store.events import Event, read_events


@dataclass(frozen=True, kw_only=True)
class Configured(Result):
    """What came of reading settings."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_configured"

    changed: list[str]
    """The questions whose settings in force changed. An empty name is the rest of the file."""
    waiting: dict[str, str]
    """For each question, the loosening that waits for an owner."""
    left_out: list[str]
    """Questions that the ledger has and the file lacks. They keep their settings."""


class Configuring(Base):
    """Settings and policies."""

    def configure(
        self,
        settings: PathLike | Mapping[str, Any] = "truing.toml",
        *,
        by: str | None = None,
        reason: str | None = None,
    ) -> Configured:
        """Record settings. A repeat changes nothing, unless an owner has declined them.

        A question's first settings, and whatever tightens, hold at once. What loosens waits as a
        proposal of the next `check`, and is proposed again if it was declined.

        Parameters
        ----------
        settings
            The path of a ``truing.toml``, or a mapping of the same shape.
        by, reason
            An owner who approves whatever loosens here and now, and why.

        Returns
        -------
        Configured
            What changed, and what waits for an owner.

        Raises
        ------
        InputError
            If the settings cannot be read or are not valid, or only one of `by` and `reason` is
            given.
        ConflictError
            If they would change the meaning of decisions that are already recorded.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> ledger.configure({"questions": {"spam": spam}}).changed
        ['spam']
        >>> ledger.configure({"questions": {"spam": spam | {"threshold": 0.8}}}).waiting
        {'spam': 'threshold from 0.9 to 0.8'}
        """
        file = read_settings(settings)
        if by is not None or reason is not None:
            signed(by, reason)
        with self.database.transaction() as tx:
            changed = configuration.configure(tx, file, self._now(), by=by, reason=reason)
            return Configured(
                changed=changed,
                waiting={w.question: w.summary for w in configuration.waiting_settings(tx)},
                left_out=[n for n in stored.question_names(tx) if n not in file.questions],
            )

    def questions(self) -> list[str]:
        """Name the ledger's questions.

        Returns
        -------
        list of str
            Every question that was ever configured, the oldest first.
        """
        with self.database.read() as tx:
            return [*active_config(tx).names(tx)]

    def publish(
        self,
        question: str,
        policy: Policy | PathLike,
        *,
        by: str,
        reason: str,
        model: str | None = None,
        wording: str | None = None,
    ) -> int:
        """Put a policy from `truing.fit` in force for its model.

        Parameters
        ----------
        question
            The question's name.
        policy
            The policy, or the path of its file.
        by, reason
            Who does this, and why. Both are recorded.
        model
            The model's version, if neither the policy nor the settings name one.
        wording
            The wording that it was fitted on, if the model is asked in several.

        Returns
        -------
        int
            The policy's version. Publishing the one in force again returns the version that it has.

        Raises
        ------
        InputError
            If the policy is for another model, wording, kind or set of labels, or `by` or `reason`
            is empty.
        ConflictError
            If its certificate does not show the question's tolerance with 95% confidence.
        NotFoundError
            If the ledger has no such question.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> rows = {"label": ["yes", "no"] * 200, "probability": [0.95, 0.05] * 200}
        >>> policy = truing.fit(rows, max_error="5%")
        >>> ledger.publish("spam", policy, model="m-1", by="owner", reason="A first fit.")
        1
        """
        who = signed(by, reason)
        loaded = policy if isinstance(policy, Policy) else Policy.load(policy)
        with self.database.transaction() as tx:
            return publishing.publish(
                tx, question, loaded, self._now(), model=model, wording=wording, **who
            )

    def rollback(
        self,
        question: str,
        *,
        by: str,
        reason: str,
        to: int | None = None,
        model: str | None = None,
    ) -> int | None:
        """Undo the latest publication, or put an earlier policy back in force.

        A stop after a breach stays.

        Parameters
        ----------
        question
            The question's name.
        by, reason
            Who does this, and why. Both are recorded.
        to
            The version to put in force. By default it is the one that the latest replaced.
        model
            Consider only this model's policies.

        Returns
        -------
        int or None
            The version now in force, or None if the forecaster is back in shadow.

        Raises
        ------
        NotFoundError
            If there is no such question or version, or no policy to roll back.
        ConflictError
            If that version's certificate does not show the present tolerance.
        InputError
            If `by` or `reason` is empty.
        """
        who = signed(by, reason)
        with self.database.transaction() as tx:
            return publishing.rollback(tx, question, self._now(), to=to, model=model, **who)

    def pause(self, question: str | None = None, *, by: str, reason: str) -> list[str]:
        """Send all of a question's items to people, from the next decision on.

        Parameters
        ----------
        question
            The question's name, or None for every question.
        by, reason
            Who does this, and why. Both are recorded.

        Returns
        -------
        list of str
            The questions that this paused. Any that were paused already are left out, though a
            new name or reason is recorded for them too.

        Raises
        ------
        NotFoundError
            If the ledger has no such question.
        InputError
            If `by` or `reason` is empty.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"spam": spam}})
        >>> ledger.pause(by="owner", reason="The form has changed.")
        ['spam']
        >>> ledger.decide("spam", item=1, model="m-1", probability=0.99).route == "automate"
        False
        """
        who = signed(by, reason)
        with self.database.transaction() as tx:
            return publishing.pause(tx, question, self._now(), **who)

    def resume(
        self, question: str | None = None, *, by: str, reason: str, up_to: int | None = None
    ) -> list[str]:
        """Undo `pause`. A stop after a breach stays.

        Parameters
        ----------
        question
            The question's name, or None for every question.
        by, reason
            Who does this, and why. Both are recorded.
        up_to
            The id of the latest pause event that you have read. A later one is then not lifted.

        Returns
        -------
        list of str
            The questions that were paused until now.

        Raises
        ------
        ConflictError
            If there is a pause later than `up_to`.
        NotFoundError
            If the ledger has no such question.
        InputError
            If `by` or `reason` is empty.
        """
        who = signed(by, reason)
        with self.database.transaction() as tx:
            return publishing.resume(tx, question, self._now(), up_to=up_to, **who)

    def policy(self, question: str, version: int) -> Policy:
        """Return a stored policy, such as the one that a decision names.

        Parameters
        ----------
        question
            The question's name.
        version
            The policy's version.

        Returns
        -------
        Policy
            The policy as it was published, without any later pause or stop.

        Raises
        ------
        NotFoundError
            If the question has no such version.
        """
        with self.database.read() as tx:
            return stored.read_policy(tx, question, version)

    def events(
        self, question: str | None = None, *, kind: str | None = None, limit: int = 100
    ) -> list[Event]:
        """List the latest recorded actions, each with who took it and why.

        Parameters
        ----------
        question
            List only this question's.
        kind
            List only one kind, such as ``"publish"`` or ``"stop"``.
        limit
            The most to list.

        Returns
        -------
        list of Event
            The newest first.
        """
        with self.database.read() as tx:
            return read_events(tx, question=question, kind=kind, limit=limit)
