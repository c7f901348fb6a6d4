"""One turn of the loop over every question. It is safe to repeat, and has one runner at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from truing.errors import ConflictError, StorageError
from truing.loop import audit_queries
from truing.loop.audit_arrays import NEVER
from truing.loop.certify import proposals
from truing.loop.certify.attempts import attempt_if_due
from truing.loop.certify.audit_rates import set_audit_rates
from truing.loop.certify.flags import attempt_flag
from truing.loop.certify.old_imports import watch_old_imports
from truing.loop.certify.outlook import note_outlook
from truing.loop.certify.refits import refit
from truing.loop.certify.switches import review_switch
from truing.loop.forecaster import WatchedForecaster, watched_forecasters
from truing.loop.lease import Lease
from truing.loop.monitors.cost import watch_prices
from truing.loop.monitors.detector_state import DAYS_KEPT
from truing.loop.monitors.diverted import watch_diverted
from truing.loop.monitors.drift import watch_traffic
from truing.loop.monitors.early_signs import measure_slips, watch_early_signs, watch_signals
from truing.loop.monitors.errors import stop_if_unaudited, watch_errors
from truing.loop.monitors.flags import watch_flags
from truing.loop.monitors.imports import watch_imports
from truing.loop.monitors.monthly import record_monthly_recheck
from truing.loop.monitors.outside_scopes import watch_outside_scopes
from truing.loop.monitors.overturned import watch_overturned
from truing.loop.monitors.retractions import watch_retractions
from truing.loop.monitors.reviewers import (
    ALARMS_ABOUT_PEOPLE,
    watch_queue,
    watch_reviewers,
)
from truing.loop.new_labels import NewLabels
from truing.loop.notices import storage
from truing.loop.notices.delivery import deliver
from truing.loop.results import Action, Check
from truing.loop.turn import Turn
from truing.progress import Progress
from truing.review.queue import queue_status, sweep
from truing.store import chain, documents, money
from truing.store.controls.apply_settings import certificate_fault, withdraw_certificates
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.summaries import catch_up
from truing.store.times import DAY, WEEK, to_datetime
from truing.store.transaction import Transaction

_TRIES = 10


def tidy_and_check(
    database: Database,
    clock: Callable[[], int],
    tidy: Callable[[], None],
    progress: Progress | None,
) -> Check:
    """Apply deadlines and retention with `tidy`, and then check, even if that failed."""
    with database.read() as tx:
        last_alarm = tx.last_id("alarms")
    try:
        tidy()
    except Exception:  # no fault in the upkeep may keep a breach from being stopped
        check(database, clock(), progress)
        raise
    outcome = check(database, clock(), progress)
    alarms = (
        each if each.question else replace(each, new=each.id > last_alarm)
        for each in outcome.alarms
    )
    return replace(outcome, alarms=tuple(alarms))


def check(database: Database, now: int, progress: Progress | None = None) -> Check:
    """Give every question its turn, send what is due, and seal what is new."""
    lease, actions, failures = Lease(database), list[Action](), list[Exception]()
    outlook: list[str] = []
    if not lease.take():
        with database.read() as tx:
            return replace(_outcome(tx, now, NEVER), busy=True)
    try:
        sweep(database, now)
        prepare(database, now)
        with database.read() as tx:
            names, new_labels = active_config(tx).names(tx), NewLabels(tx)
            last_alarm = tx.last_id("alarms")
        for done, name in enumerate(names):
            with _deferring_errors(failures, f"It happened in the check of {name}."):
                turn = _check_question(database, name, now, new_labels)
                actions += turn.actions
                outlook += _outlook(turn)
            if progress:
                progress(done + 1, len(names))
        delivered = undelivered = 0
        with _deferring_errors(failures, "It happened in sending notifications."):
            delivered, undelivered = deliver(database, now)
        with _deferring_errors(failures, "It happened in adding up the amounts and documents."):
            money.catch_up(database)
            documents.catch_up(database)
        with database.read() as tx:
            seal = chain.next_seal(tx, now)
    except BaseException:
        with suppress(StorageError):  # the lease then runs out by itself
            database.write(_end, lease, None, None)
        raise
    finally:
        lease.stop_renewing()
    database.write(_end, lease, None if failures else now, seal)
    if failures:
        raise failures[0]
    with database.read() as tx:
        outcome = _outcome(tx, now, last_alarm)
    return replace(
        outcome,
        actions=tuple(actions),
        outlook=tuple(outlook),
        delivered=delivered,
        undelivered=undelivered,
    )


@contextmanager
def _deferring_errors(failures: list[Exception], note: str) -> Iterator[None]:
    """Put a fault aside until the rest of the check is done, unless the database itself failed."""
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        error.add_note(note)
        failures.append(error)


def _check_question(database: Database, question: str, now: int, new_labels: NewLabels) -> Turn:
    """Give a question its turn. Should that fail, a breach in it must be stopped all the same."""
    try:
        return take_turn(database, question, now, lambda turn: examine(turn, new_labels))
    except StorageError:
        raise
    except Exception:
        take_turn(database, question, now, lambda turn: _apply_stops_only(turn, new_labels))
        raise


def _outlook(turn: Turn) -> list[str]:
    """Say what attempts wait for, except for forecasters that others have replaced for a week."""
    forecasters = turn.memory.forecasters.values()
    since = max(
        max((each.seen for each in forecasters), default=0) - WEEK, turn.now - DAYS_KEPT * DAY
    )
    return [said for each in forecasters if each.seen > since for said in each.outlook[1]]


def prepare(database: Database, now: int) -> None:
    """Do the upkeep that turns rely on."""
    catch_up(database)
    database.write(proposals.propose_settings, now)


def _end(tx: Transaction, lease: Lease, now: int | None, seal: chain.Seal | None) -> None:
    if seal:
        chain.add_seal(tx, seal)
    lease.release(tx, now)


def _outcome(tx: Transaction, now: int, last_alarm: int) -> Check:
    return Check(
        time=to_datetime(now),
        alarms=tuple(replace(each, new=each.id > last_alarm) for each in storage.read_alarms(tx)),
        proposals=tuple(each for each in storage.read_proposals(tx) if each.state == "open"),
        checkpoint=chain.checkpoint(tx),
    )


def take_turn(database: Database, question: str, now: int, work: Callable[[Turn], object]) -> Turn:
    """Do `work` on a snapshot of a question and commit it. If someone gets in between, repeat."""
    for _ in range(_TRIES):
        with database.read() as tx:
            work(turn := Turn(tx, question, now))
        if turn.is_idle or database.write(turn.commit):
            return turn
    raise ConflictError(
        f"The settings or policies of {question!r} changed {_TRIES} times while it was being "
        "examined. Try again once they are left alone."
    )


def examine(turn: Turn, new_labels: NewLabels) -> None:
    """Apply all of the loop's rules to one question.

    The rules about people come last. They need the latest label to have been taken in, and
    each forecaster's routing to have been noted.
    """
    _examine_forecasters(turn, new_labels)
    watch_queue(turn, queue_status(turn.tx, turn.name))
    watch_reviewers(turn)
    turn.memory.note_examined(turn.today)


def examine_after_approval(turn: Turn, new_labels: NewLabels) -> None:
    """Follow up a new threshold, in a question that has just been examined.

    It can end alarms, lower the audit rate, call for a refit and overtake other proposals. It
    changes nothing about the queue or the reviewers, so their alarms stay as they are.
    """
    _examine_forecasters(turn, new_labels)
    for kind in ALARMS_ABOUT_PEOPLE:
        turn.keep_alarm(kind)


def _examine_forecasters(turn: Turn, new_labels: NewLabels) -> None:
    """Apply the rules about each forecaster. Each step relies on those before it.

    1. Stops come first, for every forecaster. They restart a scope's period and overtake its
       proposal, so that nothing below certifies on labels from before a breach.
    2. The monitors of prices and traffic may ask for a refit, so they precede it. The early signs
       need the routing that they have noted.
    3. A refit may restart a period or hold a new calibration, which changes what a proposal
       rests on and which labels an attempt may use.
    4. Old proposals are reviewed before an attempt, whose proposal may inherit their wait. A
       switch of score is weighed once every scope has had its attempt.
    5. Audit rates follow from the disputes, alarms, stops and attempts of all the steps above.
    """
    watched = _stop_where_needed(turn, new_labels)
    new_labels.mark_read(turn)
    if any(each.watched_scopes for each in watched):
        measure_slips(turn)
    if any(each.has_policy and certificate_fault(each.live, turn.settings) for each in watched):
        turn.later(withdraw_certificates, turn.name, turn.settings, turn.now)
    for forecaster, changed_from in watched.items():
        watch_outside_scopes(forecaster, changed_from)
        watch_prices(forecaster, changed_from)
        watch_traffic(forecaster)
        watch_early_signs(forecaster)
        watch_signals(forecaster)
        attempt_flag(forecaster, changed_from)
        refit(forecaster)
        watch_old_imports(forecaster)
        proposals.review_proposals(forecaster, relabelled=changed_from < NEVER)
        for scope in forecaster.watched_scopes:
            attempt_if_due(forecaster, scope, changed_from)
        review_switch(forecaster, relabelled=changed_from < NEVER)
        set_audit_rates(forecaster)
        note_outlook(forecaster)
    record_monthly_recheck(turn, [*watched])


def _apply_stops_only(turn: Turn, new_labels: NewLabels) -> None:
    """Apply only the rules that stop automation.

    The labels are not marked as read, so that the next full turn still takes them in.
    """
    turn.keep_alarms()
    _stop_where_needed(turn, new_labels)


def _stop_where_needed(turn: Turn, new_labels: NewLabels) -> dict[WatchedForecaster, int]:
    """Stop the scopes that show a breach, go unaudited, or have lost the ground of a certificate.

    Return each forecaster, with when its oldest audit that has a new label was drawn.
    """
    changes, watched = new_labels.take_in(turn), {}
    unanswered = audit_queries.first_audit_after(
        turn.tx, turn.name, turn.memory.newest_resolved_draw_time
    )
    for forecaster in watched_forecasters(turn):
        watched[forecaster] = min(changes.get(None, NEVER), changes.get(forecaster.id, NEVER))
        watch_flags(forecaster, watched[forecaster])
        watch_errors(forecaster, watched[forecaster])
        watch_overturned(forecaster)
        watch_imports(forecaster)
        watch_retractions(forecaster)
        watch_diverted(forecaster)
        stop_if_unaudited(forecaster, unanswered)
    return watched
