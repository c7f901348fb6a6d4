"""What is sent to an owner about an alarm or a proposal."""

from collections.abc import Mapping
from typing import NamedTuple

from truing.loop.results import STOPPING, Alarm, Proposal
from truing.reports import words


class Notification(NamedTuple):
    """The arguments that Apprise takes."""

    title: str
    body: str
    notify_type: str


def of_proposal(proposal: Proposal) -> Notification:
    return Notification(
        title=f"Truing: proposal {proposal.id} needs an owner",
        body=f"{proposal.summary}\n\nDecide on the dashboard, or with `truing approve "
        f"{proposal.id}` or `truing decline {proposal.id}`.",
        notify_type="info",
    )


def of_alarm(alarm: Alarm, contents: Mapping[str, str]) -> Notification:
    """Word an alarm. `contents` has the content of its examples, if that may be sent."""
    paragraphs, where = [alarm.message, alarm.action], alarm.question or "the ledger"
    if alarm.examples:
        examples = [
            f"{item}: {words.shorten(contents[item], 300)}" if item in contents else item
            for item in alarm.examples
        ]
        paragraphs.append("\n".join(["Examples:", *examples]))
    return Notification(
        title=f"Truing: {alarm.kind.replace('_', ' ')} in {where} (alarm {alarm.id})",
        body="\n\n".join(paragraphs),
        notify_type="failure" if alarm.kind in STOPPING else "warning",
    )
