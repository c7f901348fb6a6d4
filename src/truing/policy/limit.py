"""One certified threshold or cut, and the labels behind it."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Literal

from truing.stats.certify import Certification
from truing.stats.intervals import Rate

Door = Literal["file", "sample", "import", "queue", "outcome"]


@dataclass(frozen=True, kw_only=True)
class LabelOrigin:
    """Where some of a certificate's labels came from. `reports.certificate` words it."""

    door: Door
    """A labelled file, the sheets of `truing sample`, or one of the three ways into a ledger."""
    labels: int
    blind: bool | None = None
    """As the queue enforced it, or as `by` declared it. None where nobody has said."""
    by: str = ""
    """Who gave the labels, or declared how they were made."""
    source: str = ""
    """The name of an imported file."""
    recorded: str | None = None
    """The day of an import, as YYYY-MM-DD."""
    first_day: str | None = None
    """The day on which the earliest of the items occurred. None if they are undated."""
    last_day: str | None = None
    digest: str = ""
    """A fingerprint of the labels, or of the ids of their audits."""
    silent_until: tuple[tuple[str, str], ...] = ()
    """Each answer whose outcomes it takes to be complete, and up to what time (ISO 8601)."""


@dataclass(frozen=True, kw_only=True)
class LatestErrors:
    """A table's latest labels, which broke the threshold that all its labels had certified."""

    since: str
    error: Rate


@dataclass(frozen=True, kw_only=True)
class Limit(Certification):
    """The certification of one scope: an answer, a cohort's value, or with None all the rest.

    Its `automation_rate` and `items` are within that scope. A flag's cut has one too, in which
    `max_error`, `labels` and `error` are of the items with one truth.
    """

    value: str | None = None
    origins: tuple[LabelOrigin, ...] = ()
    """The labels behind it. It is empty in a policy of format 1."""
    latest: LatestErrors | None = None
    """Set if the latest rows failed. The limit then rests on those rows alone."""

    @property
    def trusts_labels(self) -> bool:
        """Whether it takes its labels as the truth. Only a ledger allows for shared mistakes."""
        return not self.origins or any(each.door in ("file", "sample") for each in self.origins)

    @classmethod
    def of(
        cls, found: Certification, value: str | None, origins: tuple[LabelOrigin, ...] = ()
    ) -> Limit:
        """Say which scope a certification is for, and which labels it rests on."""
        own = {each.name: getattr(found, each.name) for each in fields(Certification)}
        return cls(**own, value=value, origins=origins)
