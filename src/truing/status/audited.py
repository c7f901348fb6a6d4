"""What the audits of some days say of the automated answers, and of each tolerance."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from functools import partial

from truing.loop.memory.question import read_memory
from truing.loop.monitors.verdicts import in_doubt, verdict
from truing.policy.scopes import Scopes
from truing.review.queue import QueueStatus
from truing.settings.loop import QuestionLoopSettings
from truing.settings.section import RateSetting
from truing.stats.intervals import Rate
from truing.status import queries
from truing.status.rare_answer import RareAnswer, rare_answer
from truing.store.audit_totals import UNKNOWN, AuditTotals, full_count
from truing.store.controls.cache import QuestionState
from truing.store.daily import DailySums, Window, cohort_values, read_scope_sums, read_sums
from truing.store.times import DAY, to_date, to_time

_GRAVEST_FIRST = ("exceeded", "consistent", "no_audits", "shown")


@dataclass(frozen=True, kw_only=True)
class ScopeStatus:
    """The automated items that share a tolerance, and what their audits say of it."""

    name: str
    max_error: float
    automated: int
    overturned: int
    error: Rate
    verdict: str


@dataclass(frozen=True, kw_only=True)
class Audited:
    """The error rate of automated items, and how it stands to the tolerance."""

    automated_error: Rate
    """Known errors outside the audits lift its figures to at least the share overturned, and its
    upper limits allow for `shared_mistakes`."""
    audits: int
    """The automated items that were drawn for audit, answered or not."""
    matured: int
    """The automated items that are counted in full. Audits speak only for the others."""
    overturned: Rate
    """Automated answers for which another now stands. It is a full count, and a floor on errors."""
    leeway: str = ""
    """For ordered labels, a sentence on how far off an answer may be and still count as right."""
    overdue_audits: int
    """Audits left skipped, unsure or disputed for a week. The estimate counts them as wrong."""
    awaits_outcomes: bool
    """Outcomes settle the audits, and more are unresolved than wrong. Those that have come are no
    fair sample, so only the interval is to be trusted."""
    shared_mistakes: float
    """The share of the model's mistakes that reviewers are taken to repeat."""
    rare_answer: RareAnswer | None
    """For a yes/no question, how many of the rarer answer were automated as the other."""
    disputed: int
    """Unresolved audits of automated items in which the reviewer contradicted the model."""
    error_if_upheld: float | None
    """What the estimate becomes if the adjudicator sides with those reviewers."""
    answered_to: date | None
    """While later audits wait for a reviewer, the last day up to which none does."""
    answered_error: Rate | None
    """The error rate up to that day, whose interval the waiting audits do not widen."""
    verdict: str
    """The gravest of the scopes': exceeded, consistent, no_audits or shown. Or no_tolerance."""
    scopes: list[ScopeStatus]

    @property
    def assumed(self) -> QuestionLoopSettings:
        """The settings that the verdicts rest on."""
        return QuestionLoopSettings(shared_mistakes=RateSetting(self.shared_mistakes))

    @property
    def disputed_range(self) -> tuple[float, float] | None:
        """The estimate as it stands, and if all the open disputes go against the model.

        An audit that agrees with the model settles at once, so the first alone would flatter it.
        """
        if self.error_if_upheld is None:
            return None
        return (
            self.automated_error.estimate or self.overturned.estimate or 0.0,
            self.error_if_upheld,
        )

    @property
    def doubtful_scopes(self) -> list[ScopeStatus]:
        """The scopes whose estimate is over the tolerance, with shared mistakes and disputes."""
        return [
            each
            for each in self.scopes
            if each.verdict == "consistent"
            and in_doubt(each.error, each.max_error, self.assumed, self.error_if_upheld)
        ]


def read_audited(
    window: Window,
    state: QuestionState,
    queue: QueueStatus,
    whole: DailySums,
    found: Rate,
    *,
    scopes_of: int,
    only: int | None = None,
) -> Audited:
    """Judge the `whole` of a window's items, or of `only` one forecaster's.

    `found` is the error rate of that whole, before any margin for shared mistakes. Where the
    question has no tolerance, the forecaster `scopes_of` may have one in its certificate.
    """
    tx, shared = window.tx, float(state.settings.loop.shared_mistakes)
    active = state.active_policy(tx, scopes_of)
    in_force = active.scopes(partial(cohort_values, window), lacking=True)
    totals = whole.automated_errors
    error = totals.with_margin(found, shared)
    scopes = []
    if in_force and in_force.each:
        sums = read_scope_sums(window, in_force, active.policy, only)
        errors = {place: (own, own.error(shared)) for place, own in sums.items()}
        scopes = _scope_statuses(in_force, errors)
    elif in_force:
        scopes = _scope_statuses(in_force, {0: (whole, error)})
    disputes, answered_to, answered_error = queries.Disputes(), None, None
    if error.unresolved:
        disputes = queries.open_disputes(window, only)
        answered_to, answered_error = _error_before_backlog(window, queue, shared, only)
    unscoped = "no_audits" if in_force else "no_tolerance"
    return Audited(
        automated_error=error,
        audits=round(totals.hits.audits + totals.misses.audits + totals.unresolved.audits),
        matured=totals.matured,
        overturned=full_count(whole.overturned, whole.automated),
        leeway=state.question.leeway,
        overdue_audits=round(totals.overdue.audits),
        awaits_outcomes=error.unresolved > error.count
        and read_memory(tx, window.question).unopened_count_until >= window.first * DAY,
        shared_mistakes=shared,
        rare_answer=rare_answer(window, state.question, shared, only) if whole.automated else None,
        disputed=disputes.audits,
        error_if_upheld=_error_if_upheld(totals, error, disputes),
        answered_to=answered_to,
        answered_error=answered_error,
        verdict=scopes[0].verdict if scopes else unscoped,
        scopes=scopes,
    )


def _scope_statuses(scopes: Scopes, errors: dict[int, tuple[DailySums, Rate]]) -> list[ScopeStatus]:
    """Set each scope that automated anything against its tolerance, the gravest first."""
    found = []
    for place, (value, max_error) in enumerate(scopes.rates.items()):
        sums, error = errors.get(place, (DailySums(), UNKNOWN))
        if sums.automated:
            found.append(
                ScopeStatus(
                    name=scopes.name(value),
                    max_error=max_error,
                    automated=sums.automated,
                    overturned=sums.overturned,
                    error=error,
                    verdict=verdict(error, max_error),
                )
            )
    return sorted(found, key=lambda s: (_GRAVEST_FIRST.index(s.verdict), -s.automated, s.name))


def _error_before_backlog(
    window: Window, queue: QueueStatus, shared_mistakes: float, only: int | None
) -> tuple[date | None, Rate | None]:
    """Find the last day up to which no audit waits for a reviewer, and the error rate until then.

    Audits are served oldest day first, so where this cut falls does not depend on their results.
    """
    last = to_time(queue.audit.oldest) // DAY - 1 if queue.audit.oldest else window.last
    if last < window.last:
        error = read_sums(window._replace(last=last), "all", only)[""].error(shared_mistakes)
        if error.estimate is not None:
            return to_date(last), error
    return None, None


def _error_if_upheld(errors: AuditTotals, error: Rate, disputes: queries.Disputes) -> float | None:
    """Estimate the error rate with every disputed audit counted as wrong."""
    upheld = errors.if_upheld(disputes.weight)
    return None if upheld is None else max(upheld, error.estimate or 0)
