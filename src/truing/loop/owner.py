"""What an owner does: deciding proposals, and telling the loop what it cannot see."""

from __future__ import annotations

from truing.errors import ConflictError
from truing.loop.certify import proposals
from truing.loop.certify.audit_rates import set_audit_rates
from truing.loop.certify.schedule import SHADOW_DAYS
from truing.loop.check import examine, examine_after_approval
from truing.loop.forecaster import WatchedForecaster, watched_forecasters
from truing.loop.messages import actions
from truing.loop.monitors.errors import stop
from truing.loop.new_labels import NewLabels
from truing.loop.notices import storage
from truing.loop.results import Proposal
from truing.loop.turn import Turn
from truing.store.controls.configuration import approve_settings
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.summaries import summarise
from truing.store.times import DAY
from truing.store.transaction import Transaction


def refresh(tx: Transaction, question: str, now: int) -> None:
    """Give a question a turn at once, so that the very latest labels have their say."""
    while summarise(tx):
        pass
    proposals.propose_settings(tx, now)
    if question:
        examine(turn := Turn(tx, question, now), NewLabels(tx))
        turn.commit(tx)


def _undecided(tx: Transaction, proposal_id: int) -> Proposal:
    proposal = storage.read_proposal(tx, proposal_id)
    if proposal.state not in ("open", "waiting"):
        by = "" if proposal.state == "overtaken" else f" by {proposal.by}"
        raise ConflictError(
            f"Proposal {proposal.id} was {proposal.state}{by} on {proposal.decided:%Y-%m-%d}: "
            f"{proposal.reason} `truing check` lists the open ones."
        )
    return proposal


def approve(database: Database, proposal_id: int, now: int, by: str, reason: str) -> Proposal:
    """Put a proposal in force, unless the very latest labels overtake it."""
    # This commits by itself, so that what those labels show is kept even if the approval fails.
    with database.transaction() as tx:
        refresh(tx, storage.read_proposal(tx, proposal_id).question, now)
    with database.transaction() as tx:
        return _approve(tx, proposal_id, now, by, reason)


def _approve(tx: Transaction, proposal_id: int, now: int, by: str, reason: str) -> Proposal:
    if (repeated := storage.read_proposal(tx, proposal_id)).state == "approved":
        return repeated
    proposal = _undecided(tx, proposal_id)
    if proposal.state == "waiting":
        raise ConflictError(
            f"Proposal {proposal.id} is in its waiting period until {proposal.opens:%Y-%m-%d}."
        )
    if proposal.forecaster_id is None:
        approve_settings(tx, proposal.evidence["settings"], now, by=by, reason=reason)
        storage.decide_proposal(tx, proposal, "approved", now, by=by, reason=reason)
        refresh(tx, proposal.question, now)  # any rule may read a setting
    else:
        turn = _turn_keeping_alarms(tx, proposal.question, now)
        memory = turn.memory.forecasters[proposal.forecaster_id]
        forecaster = WatchedForecaster(turn, proposal.forecaster_id, memory)
        name = proposal.scope or "*"
        [scope] = [each for each in forecaster.watched_scopes if each.name == name]
        proposals.adopt(forecaster, scope, proposal, by=by, reason=reason)
        turn.commit(tx)
        summarise(tx)
        examine_after_approval(turn := Turn(tx, proposal.question, now), NewLabels(tx))
        turn.commit(tx)
    return storage.read_proposal(tx, proposal_id)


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
    tx: Transaction, question: str, now: int, by: str, reason: str, retire: bool
) -> None:
    """Record a change that scores do not reveal, and audit more for a while.

    Retiring the earlier labels takes away the ground of every certified threshold, so those stop.
    """
    refresh(tx, question, now)
    add_event(tx, "changed", now, question=question, by=by, reason=reason, retired=retire)
    turn = _turn_keeping_alarms(tx, question, now)
    turn.memory.raise_audits_until(now + SHADOW_DAYS * DAY)
    in_use = {forecaster.id: forecaster for forecaster in watched_forecasters(turn)}
    if retire:
        turn.memory.retire_labels_before(now + 1)
        controls = turn.state.controls
        for idle_id in {*controls.policies, *controls.stops} - {*in_use, ANY_FORECASTER}:
            in_use[idle_id] = WatchedForecaster(turn, idle_id, turn.memory.forecaster(idle_id, now))
        turn.memory.keep_forecasters(in_use)
    for forecaster in in_use.values():
        for scope in forecaster.watched_scopes:
            turn.close_proposal(forecaster.key(scope), "overtaken", actions.CHANGE_RECORDED)
            if retire and forecaster.live.certificate and forecaster.automates(scope):
                stop(forecaster, scope, "changed")
            elif retire:
                scope.memory.begin_period(now, turn.last_decision)
        if retire:
            forecaster.memory.restart_calibration(now)
        set_audit_rates(forecaster)
    turn.commit(tx)


def record_fix(tx: Transaction, alarm_id: int, now: int, by: str, fix: str) -> None:
    """Record what was done about an alarm. One about an error class is closed by it."""
    alarm = storage.read_alarm(tx, alarm_id)
    about = {
        "alarm": alarm.id,
        "alarm_kind": alarm.kind,
        "error_class": alarm.evidence.get("class"),
    }
    add_event(tx, "fix", now, question=alarm.question, by=by, reason=fix, **about)
    if alarm.kind == "error_class":
        turn = _turn_keeping_alarms(tx, alarm.question, now)
        turn.memory.note_fix(alarm.evidence["class"], now)
        turn.alarms.pop(("error_class", alarm.evidence["class"]), None)
        turn.commit(tx)
