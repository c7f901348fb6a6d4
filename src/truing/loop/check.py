"""One turn of the loop over every question. It is safe to repeat, and has one runner at a time."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from truing.errors import StorageError
from truing.loop.audit_arrays import NEVER
from truing.loop.certify import proposals
from truing.loop.certify.attempts import attempt_if_due
from truing.loop.certify.audit_rates import set_audit_rates
from truing.loop.certify.refits import refit
from truing.loop.forecaster import WatchedForecaster, watched_forecasters
from truing.loop.monitors.cost import watch_prices
from truing.loop.monitors.drift import watch_traffic
from truing.loop.monitors.errors import enforce_stops, stop_if_unaudited, watch_errors
from truing.loop.monitors.monthly import record_monthly_recheck
from truing.loop.monitors.reviewers import waiting_since, watch_queue, watch_reviewers
from truing.loop.new_labels import NewLabels
from truing.loop.notices import storage
from truing.loop.notices.delivery import deliver
from truing.loop.results import Action, Check
from truing.loop.turn import Turn
from truing.progress import Progress
from truing.review.queue import QueueStatus, queue_status, sweep
from truing.store import chain
from truing.store.controls.apply_settings import certificate_fault, withdraw_certificates
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.summaries import summarise
from truing.store.times import SECOND, to_datetime
from truing.store.transaction import Transaction

LEASE = 600 * SECOND
"""How long a runner that has gone quiet keeps others out."""


def check(database: Database, now: int, progress: Progress | None = None) -> Check:
    """Give every question its turn, send what is due, and seal what is new."""
    runner, actions, failures = secrets.token_hex(8), list[Action](), list[Exception]()
    if not database.write(_begin, runner, now):
        with database.read() as tx:
            return replace(_outcome(tx, now, NEVER), busy=True)
    try:
        with database.read() as tx:
            names, new_labels = active_config(tx).names(tx), NewLabels(tx)
            last_alarm = tx.value("SELECT max(id) FROM alarms") or 0
        for done, name in enumerate(names):
            with _deferring_errors(failures, f"It happened in the check of {name}."):
                actions += _check_question(database, name, now, new_labels)
            if progress:
                progress(done + 1, len(names))
        delivered = undelivered = 0
        with _deferring_errors(failures, "It happened in sending notifications."):
            delivered, undelivered = deliver(database, now)
        with database.read() as tx:
            seal = chain.next_seal(tx, now)
    except BaseException:
        with suppress(StorageError):  # the lease then runs out by itself
            database.write(_end, runner, None, None)
        raise
    database.write(_end, runner, None if failures else now, seal)
    if failures:
        raise failures[0]
    with database.read() as tx:
        outcome = _outcome(tx, now, last_alarm)
    return replace(outcome, actions=tuple(actions), delivered=delivered, undelivered=undelivered)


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


def _check_question(
    database: Database, question: str, now: int, new_labels: NewLabels
) -> list[Action]:
    """Give a question its turn. Should that fail, a breach in it must be stopped all the same."""
    try:
        return take_turn(database, question, now, lambda turn: examine(turn, new_labels)).actions
    except StorageError:
        raise
    except Exception:
        take_turn(database, question, now, lambda turn: _apply_stops_only(turn, new_labels))
        raise


def _begin(tx: Transaction, runner: str, now: int) -> bool:
    """Take the lease unless someone holds it, and do the upkeep that the turns rely on."""
    wall = time.time_ns() // 1000  # not the ledger's clock, which a simulation may hold still
    taken = tx.execute(
        """INSERT INTO checks (id, runner, expires) VALUES (1, ?, ?)
        ON CONFLICT (id) DO UPDATE SET runner = excluded.runner, expires = excluded.expires
        WHERE checks.runner IS NULL OR checks.expires <= ?""",
        (runner, wall + LEASE, wall),
    ).rowcount
    if taken:
        sweep(tx, now)
        summarise(tx)
        proposals.propose_settings(tx, now)
    return bool(taken)


def _end(tx: Transaction, runner: str, now: int | None, seal: chain.Seal | None) -> None:
    if seal:
        chain.add_seal(tx, seal)
    tx.execute(
        "UPDATE checks SET runner = NULL, time = coalesce(?, time) WHERE runner = ?", (now, runner)
    )


def _outcome(tx: Transaction, now: int, last_alarm: int) -> Check:
    return Check(
        time=to_datetime(now),
        alarms=tuple(replace(each, new=each.id > last_alarm) for each in storage.read_alarms(tx)),
        proposals=tuple(each for each in storage.read_proposals(tx) if each.state == "open"),
        checkpoint=chain.checkpoint(tx),
    )


def take_turn(database: Database, question: str, now: int, work: Callable[[Turn], object]) -> Turn:
    """Do `work` on a question and commit it. If someone gets in between, do it again alone."""
    with database.read() as tx:
        work(turn := Turn(tx, question, now))
    if not turn.is_idle and not database.write(turn.commit):
        with database.transaction() as tx:
            work(turn := Turn(tx, question, now))
            turn.commit(tx)
    return turn


def examine(turn: Turn, new_labels: NewLabels) -> None:
    """Apply all of the loop's rules to one question."""
    queue = queue_status(turn.tx, turn.name)
    watched = _stop_where_needed(turn, new_labels, queue)
    if any(s.has_policy and certificate_fault(s.live, turn.settings) for s in watched):
        turn.later(withdraw_certificates, turn.name, turn.settings, turn.now)
    for forecaster, changed_from in watched.items():
        watch_prices(forecaster, changed_from)
        watch_traffic(forecaster)
        refit(forecaster)
        proposals.review_proposals(forecaster, relabelled=changed_from < NEVER)
        for scope in forecaster.watched_scopes:
            attempt_if_due(forecaster, scope, changed_from)
        enforce_stops(forecaster)
        set_audit_rates(forecaster)
    record_monthly_recheck(turn, [*watched])
    watch_queue(turn, queue)
    watch_reviewers(turn)
    turn.memory.day = turn.today


def _apply_stops_only(turn: Turn, new_labels: NewLabels) -> None:
    """Apply only the rules that stop automation, and leave the news unread for the others."""
    memory = turn.memory
    read = memory.last_label, memory.last_score
    turn.keep_alarms()
    for forecaster in _stop_where_needed(turn, new_labels, queue_status(turn.tx, turn.name)):
        enforce_stops(forecaster)
    memory.last_label, memory.last_score = read


def _stop_where_needed(
    turn: Turn, new_labels: NewLabels, queue: QueueStatus
) -> dict[WatchedForecaster, int]:
    """Follow each forecaster's audits, and give when its oldest one with news was drawn."""
    changes, watched = new_labels.take_in(turn), {}
    unanswered = turn.tx.value(
        "SELECT min(time) FROM audits WHERE question = ? AND time > ?",
        (turn.name, turn.memory.newest_resolved_draw_time),
    )
    for forecaster in watched_forecasters(turn):
        watched[forecaster] = min(changes.get(None, NEVER), changes.get(forecaster.id, NEVER))
        watch_errors(forecaster, watched[forecaster])
        stop_if_unaudited(forecaster, unanswered, waiting_since(queue.adjudication))
    return watched
