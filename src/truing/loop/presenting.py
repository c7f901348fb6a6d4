"""Presenting checks, alarms and proposals."""

from __future__ import annotations

from collections.abc import Sequence

from truing.loop.results import STOPPING, Alarm, Check, OpenAlarms, Proposal
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Text, Tone


def _heading(alarm: Alarm) -> str:
    return f"Alarm {alarm.id}, {alarm.kind.replace('_', ' ')}"


def tone(alarm: Alarm) -> Tone:
    """Say how grave an open alarm is."""
    return "bad" if alarm.kind in STOPPING else "warning"


def alarm_blocks(alarms: Sequence[Alarm]) -> list[Block]:
    """Say of each alarm what happened and what to do. No person is named."""
    blocks: list[Block] = []
    for alarm in alarms:
        blocks += [Text(f"{_heading(alarm)}: {alarm.message}", tone(alarm)), Note(alarm.action)]
    return blocks


def proposal_blocks(proposals: Sequence[Proposal]) -> list[Block]:
    """Say what is proposed, and how to decide."""
    blocks: list[Block] = []
    for each in proposals:
        wait = f" It opens on {each.opens:%Y-%m-%d}." if each.state == "waiting" else ""
        blocks.append(Text(f"Proposal {each.id}: {each.summary}{wait}"))
    how = Note("Decide with `truing approve ID --reason TEXT`, or `truing decline`.")
    return [*blocks, how] if blocks else []


def present_alarms(found: OpenAlarms) -> Document:
    """List the open alarms."""
    return Document("Alarms", alarm_blocks(found.alarms) or [Text("No alarm is open.", "good")])


def present_alarm(alarm: Alarm) -> Document:
    """Give one alarm in full, for an owner."""
    facts = [
        ("Raised", alarm.time and f"{alarm.time:%Y-%m-%d %H:%M} UTC"),
        ("Closed", alarm.closed and f"{alarm.closed:%Y-%m-%d %H:%M} UTC"),
        ("For", alarm.owner),
        ("Reviewer", alarm.person),
        ("Answering", ", ".join(alarm.evidence.get("questions", []))),
        ("Examples", ", ".join(alarm.examples)),
    ]
    known = Facts([(name, value) for name, value in facts if value])
    return Document(alarm.question or "The ledger", [*alarm_blocks([alarm]), known])


def present_proposal(proposal: Proposal) -> Document:
    """Give one proposal, and what became of it."""
    facts = [
        ("State", proposal.state),
        ("By", proposal.by),
        ("Reason", proposal.reason),
        ("Policy in force", proposal.policy_version and f"version {proposal.policy_version}"),
    ]
    known = Facts([(name, value) for name, value in facts if value])
    return Document(f"Proposal {proposal.id}", [Text(proposal.summary), known])


def present_check(check: Check) -> Document:
    """Say first what needs an owner, and then what was done."""
    lead = alarm_blocks(check.alarms) + proposal_blocks(check.proposals)
    if check.undelivered:
        waiting = words.count(check.undelivered, "notification")
        lead.append(Text(f"{waiting} could not be sent yet, and will be tried again.", "warning"))
    if not lead:
        lead.append(Text("No alarm is open, and no proposal waits.", "good"))
    lead += map(Text, check.outlook)
    if check.busy:
        lead.insert(0, Text("Another check is running, so this one did nothing."))
    done = Facts([(each.kind, each.summary) for each in check.actions])
    if check.checkpoint:
        lead.append(Note(f"Checkpoint: {check.checkpoint}"))
    return Document(
        "Check",
        lead,
        [Section("Done", [done])] if check.actions else [],
        subtitle=f"{check.time:%Y-%m-%d %H:%M} UTC",
    )
