"""One turn of the loop over every question. It is safe to repeat, and has one runner at a time."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from truing.errors import StorageError
from truing.loop.alarms import storage
from truing.loop.alarms.delivery import deliver
from truing.loop.alarms.types import Action, Check
from truing.loop.audit_arrays import NEVER
from truing.loop.certify import proposals
from truing.loop.certify.attempts import attempt
from truing.loop.certify.audit_rates import set_effort
from truing.loop.certify.refits import refit
from truing.loop.monitors.cost import watch_prices
from truing.loop.monitors.drift import watch_traffic
from truing.loop.monitors.errors import enforce_stops, stop_if_unaudited, watch
from truing.loop.monitors.monthly import recheck
from truing.loop.monitors.reviewers import waiting_since, watch_queue, watch_reviewers
from truing.loop.new_labels import NewLabels
from truing.loop.subject import Subject, subjects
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
            names, news = active_config(tx).names(tx), NewLabels(tx)
            last_alarm = tx.value("SELECT max(id) FROM alarms") or 0
        for done, name in enumerate(names):
            with _noting(failures, f"It happened in the check of {name}."):
                actions += _examine_or_guard(database, name, now, news)
            if progress:
                progress(done + 1, len(names))
        delivered = undelivered = 0
        with _noting(failures, "It happened in sending notifications."):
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
def _noting(failures: list[Exception], note: str) -> Iterator[None]:
    """Put a fault aside until the rest of the check is done, unless the database itself failed."""
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        error.add_note(note)
        failures.append(error)


def _examine_or_guard(database: Database, question: str, now: int, news: NewLabels) -> list[Action]:
    """Give a question its turn. Should that fail, a breach in it must be stopped all the same."""
    try:
        return take_turn(database, question, now, lambda turn: examine(turn, news)).actions
    except StorageError:
        raise
    except Exception:
        take_turn(database, question, now, lambda turn: _guard(turn, news))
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


def last_checked(tx: Transaction) -> int | None:
    """Give the time of the last finished check."""
    found: int | None = tx.value("SELECT time FROM checks")
    return found


def take_turn(database: Database, question: str, now: int, work: Callable[[Turn], object]) -> Turn:
    """Do `work` on a question and commit it. If someone gets in between, do it again alone."""
    with database.read() as tx:
        work(turn := Turn(tx, question, now))
    if not turn.is_idle and not database.write(turn.commit):
        with database.transaction() as tx:
            work(turn := Turn(tx, question, now))
            turn.commit(tx)
    return turn


def examine(turn: Turn, news: NewLabels) -> None:
    """Apply all of the loop's rules to one question."""
    queue = queue_status(turn.tx, turn.name)
    watched = _watch_errors(turn, news, queue)
    if any(s.has_policy and certificate_fault(s.live, turn.settings) for s in watched):
        turn.later(withdraw_certificates, turn.name, turn.settings, turn.now)
    for subject, changed in watched.items():
        watch_prices(subject, changed)
        watch_traffic(subject)
        refit(subject)
        proposals.review(subject, relabelled=changed < NEVER)
        for scope in subject.watched_scopes:
            attempt(subject, scope, changed)
        enforce_stops(subject)
        set_effort(subject)
    recheck(turn, [*watched])
    watch_queue(turn, queue)
    watch_reviewers(turn)
    turn.memory.day = turn.today


def _guard(turn: Turn, news: NewLabels) -> None:
    """Apply only the rules that stop automation, and leave the news unread for the others."""
    memory = turn.memory
    read = memory.last_label, memory.last_score
    turn.keep_alarms()
    for subject in _watch_errors(turn, news, queue_status(turn.tx, turn.name)):
        enforce_stops(subject)
    memory.last_label, memory.last_score = read


def _watch_errors(turn: Turn, news: NewLabels, queue: QueueStatus) -> dict[Subject, int]:
    """Follow each forecaster's audits, and give when its oldest one with news was drawn."""
    changes, watched = news.take_in(turn), {}
    unanswered = turn.tx.value(
        "SELECT min(time) FROM audits WHERE question = ? AND time > ?",
        (turn.name, turn.memory.heard),
    )
    for subject in subjects(turn):
        watched[subject] = min(changes.get(None, NEVER), changes.get(subject.id, NEVER))
        watch(subject, watched[subject])
        stop_if_unaudited(subject, unanswered, waiting_since(queue.adjudication))
    return watched
