"""What an owner does: deciding proposals, and telling the loop what it cannot see."""

from __future__ import annotations

from truing.accounts.names import mentions
from truing.accounts.people import find_user
from truing.errors import ConflictError, InputError
from truing.loop.certify import proposals
from truing.loop.certify.audit_rates import set_audit_rates
from truing.loop.certify.flags import adopt_flag
from truing.loop.certify.schedule import SHADOW_DAYS
from truing.loop.check import examine, examine_after_approval, prepare, take_turn
from truing.loop.forecaster import WatchedForecaster, watched_forecasters
from truing.loop.messages import actions
from truing.loop.monitors.flags import revoke
from truing.loop.new_labels import NewLabels
from truing.loop.notices import storage
from truing.loop.results import Proposal
from truing.loop.turn import Turn
from truing.store.controls.configuration import approve_settings
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.database import Database
from truing.store.events import add_event, read_events
from truing.store.summaries import catch_up
from truing.store.times import DAY, HOUR, to_time
from truing.store.transaction import Transaction


def refresh(database: Database, question: str, now: int) -> None:
    """Give a question a turn at once, so that the very latest labels have their say."""
    prepare(database, now)
    if question:
        take_turn(database, question, now, lambda turn: examine(turn, NewLabels(turn.tx)))


def _undecided(tx: Transaction, proposal_id: int) -> Proposal:
    proposal = storage.read_proposal(tx, proposal_id)
    if proposal.state not in ("open", "waiting"):
        by = "" if proposal.state == "overtaken" else f" by {proposal.by}"
        raise ConflictError(
            f"Proposal {proposal.id} was {proposal.state}{by} on {proposal.decided:%Y-%m-%d}: "
            f"{proposal.reason}"
        )
    return proposal


def approve(database: Database, proposal_id: int, now: int, by: str, reason: str) -> Proposal:
    """Put a proposal in force, unless the very latest labels overtake it."""
    with database.read() as tx:
        proposal = storage.read_proposal(tx, proposal_id)
    question = proposal.question
    # This commits by itself, so that what those labels show is kept even if the approval fails.
    refresh(database, question, now)
    if proposal.forecaster_id is None:
        database.write(_approve_settings, proposal_id, now, by, reason)
        refresh(database, question, now)  # any rule may read a setting
    else:
        take_turn(database, question, now, lambda turn: _adopt(turn, proposal_id, by, reason))
        catch_up(database)
        take_turn(
            database, question, now, lambda turn: examine_after_approval(turn, NewLabels(turn.tx))
        )
    with database.read() as tx:
        return storage.read_proposal(tx, proposal_id)


def _to_approve(tx: Transaction, proposal_id: int) -> Proposal | None:
    """Give a proposal that may be approved now, or None if it has been."""
    if storage.read_proposal(tx, proposal_id).state == "approved":
        return None
    proposal = _undecided(tx, proposal_id)
    if proposal.state == "waiting":
        raise ConflictError(
            f"Proposal {proposal.id} is in its waiting period until {proposal.opens:%Y-%m-%d}."
        )
    return proposal


def _approve_settings(tx: Transaction, proposal_id: int, now: int, by: str, reason: str) -> None:
    if proposal := _to_approve(tx, proposal_id):
        approve_settings(tx, proposal.evidence["settings"], now, by=by, reason=reason)
        storage.decide_proposal(tx, proposal, "approved", now, by=by, reason=reason)


def _adopt(turn: Turn, proposal_id: int, by: str, reason: str) -> None:
    turn.keep_alarms()
    if proposal := _to_approve(turn.tx, proposal_id):
        assert proposal.forecaster_id is not None
        memory = turn.memory.forecasters[proposal.forecaster_id]
        forecaster = WatchedForecaster(turn, proposal.forecaster_id, memory)
        of_flag = forecaster.flag_scope and proposal.scope == forecaster.flag_scope.name
        (adopt_flag if of_flag else proposals.adopt)(forecaster, proposal, by=by, reason=reason)


def decline(tx: Transaction, proposal_id: int, now: int, by: str, reason: str) -> Proposal:
    """Turn a proposal down. A later attempt may make another."""
    if (repeated := storage.read_proposal(tx, proposal_id)).state == "declined":
        return repeated
    proposal = _undecided(tx, proposal_id)
    if proposal.question:  # so that a check which read it as open starts again
        _turn_keeping_alarms(tx, proposal.question, now).commit(tx)
    return storage.decide_proposal(tx, proposal, "declined", now, by=by, reason=reason)


def _turn_keeping_alarms(tx: Transaction, question: str, now: int) -> Turn:
    """Begin a turn that leaves the alarms as they are."""
    turn = Turn(tx, question, now)
    turn.keep_alarms()
    return turn


def record_change(
    database: Database, question: str, now: int, by: str, reason: str, retire: bool
) -> None:
    """Record a change that scores do not reveal, and audit more for a while.

    Retiring the earlier labels takes away the ground of every certified threshold, so those stop.
    """
    refresh(database, question, now)
    take_turn(database, question, now, lambda turn: _note_change(turn, by, reason, retire))


def _repeats_change(turn: Turn, by: str, reason: str, retire: bool) -> bool:
    """Say whether this very change was recorded within the hour, with no policy since."""
    changes = read_events(turn.tx, question=turn.name, kind="changed")
    published = read_events(turn.tx, question=turn.name, kind="publish", limit=1)
    return any(
        (each.by, each.reason, each.detail["retired"]) == (by, reason, retire)
        and to_time(each.time) > turn.now - HOUR
        and not (published and published[0].id > each.id)
        for each in changes
    )


def _note_change(turn: Turn, by: str, reason: str, retire: bool) -> None:
    now = turn.now
    turn.keep_alarms()
    if _repeats_change(turn, by, reason, retire):
        return
    turn.later(add_event, "changed", now, question=turn.name, by=by, reason=reason, retired=retire)
    turn.memory.raise_audits_until(now + SHADOW_DAYS * DAY)
    in_use = {forecaster.id: forecaster for forecaster in watched_forecasters(turn)}
    if retire:
        turn.memory.retire_labels_before(now + 1)
        controls = turn.state.controls
        for idle_id in {*controls.policies, *controls.stops} - {*in_use, ANY_FORECASTER}:
            in_use[idle_id] = WatchedForecaster(turn, idle_id, turn.memory.forecaster(idle_id, now))
        turn.memory.keep_forecasters(in_use)
    for forecaster in in_use.values():
        for scope in filter(None, (*forecaster.watched_scopes, forecaster.flag_scope)):
            forecaster.withdraw(scope, actions.CHANGE_RECORDED)
            certified = forecaster.live.certificate is not None
            if scope is forecaster.flag_scope:
                certified = forecaster.threshold(scope) is not None
            if retire and certified and forecaster.automates(scope):
                revoke(forecaster, scope, "changed", actions.CHANGE_RECORDED)
            elif retire:
                scope.memory.begin_period(now, turn.last_decision)
        if retire:
            forecaster.memory.restart_calibration(now)
        set_audit_rates(forecaster)


def record_fix(tx: Transaction, alarm_id: int, now: int, by: str, fix: str) -> None:
    """Record what was done about an alarm. One about an error class is closed by it."""
    alarm = storage.read_alarm(tx, alarm_id)
    if alarm.person:
        account = find_user(tx, alarm.person)  # they may have been renamed
        if mentions(fix, alarm.person) or (account and mentions(fix, account.name)):
            raise InputError(
                "The fix names the reviewer. Auditors read fixes, and only owners may know who it "
                "was, so write “the reviewer” instead."
            )
    for each in read_events(tx, question=alarm.question, kind="fix"):
        if (each.detail["alarm"], each.by, each.reason) == (alarm.id, by, fix):
            return
    about = {
        "alarm": alarm.id,
        "alarm_kind": alarm.kind,
        "error_class": alarm.evidence.get("class"),
    }
    add_event(tx, "fix", now, question=alarm.question, by=by, reason=fix, **about)
    if alarm.kind == "error_class" and not alarm.closed:  # a later one may be open in its place
        turn = _turn_keeping_alarms(tx, alarm.question, now)
        turn.memory.note_fix(alarm.evidence["class"], now)
        turn.alarms.pop(("error_class", alarm.evidence["class"]), None)
        turn.commit(tx)
