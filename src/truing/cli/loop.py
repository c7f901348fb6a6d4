"""``truing check``, ``alarms``, ``approve``, ``decline`` and ``changed``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from truing.cli.ledger_options import by_option, pass_ledger, reason_option, say
from truing.cli.options import json_option, keep_apart, show
from truing.cli.reading import progress_bar

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@json_option
@pass_ledger
def check(ledger: Ledger, as_json: bool) -> None:
    """Take one turn of the loop, and list open alarms and proposals.

    It watches error rates, stops automation on a breach, proposes certified thresholds, refits,
    sends notifications and seals new records. It is safe to repeat, and `truing serve` runs it
    by itself. The exit status is 1 while any alarm is open.
    """
    with progress_bar("Checking") as progress:
        result = ledger.check(progress=progress)
    show(result, as_json=as_json)
    ledger.screens.browsing.catch_up()  # as the server does after its checks
    if result.alarms:
        raise SystemExit(1)


@click.command()
@click.argument("alarm_id", metavar="[ID]", type=int, required=False)
@click.option("--items", metavar="OUT", help="Write the items that a breach puts in doubt.")
@click.option("--send-back", is_flag=True, help="Queue those items for review.")
@click.option("--fixed", metavar="TEXT", help="Record the rule or intake fix that answers it.")
@by_option
@json_option
@pass_ledger
def alarms(
    ledger: Ledger,
    alarm_id: int | None,
    items: str | None,
    send_back: bool,
    fixed: str | None,
    by: str,
    as_json: bool,
) -> None:
    """List the open alarms, or show one and act on it."""
    if items or send_back or fixed is not None:
        if alarm_id is None:
            raise click.UsageError("Give the ID of the alarm to act on.")
        _act(ledger, alarm_id, items, send_back, fixed, by, as_json)
    elif alarm_id is not None:
        show(ledger.alarm(alarm_id), as_json=as_json)
    else:
        from truing.loop.results import OpenAlarms

        show(OpenAlarms(alarms=tuple(ledger.alarms())), as_json=as_json)


def _act(
    ledger: Ledger,
    alarm_id: int,
    out: str | None,
    send_back: bool,
    fixed: str | None,
    by: str,
    as_json: bool,
) -> None:
    alarm, said, done = ledger.alarm(alarm_id), [], dict[str, object]()
    items = ledger.automated_meanwhile(alarm_id) if out or send_back else []
    if out:
        import polars as pl

        from truing.inputs.output.write import write_table

        keep_apart(ledger.location, out)
        done["listed"] = write_table(pl.DataFrame({"id": items}, {"id": pl.String}), out)
        said.append(f"Listed {len(items):,} items in {out}.")
    if send_back:
        reason = f"Automated before the breach of alarm {alarm_id} was found."
        done["sent_back"] = sent = ledger.send_back(
            alarm.question, items, by=by, reason=reason, alarm=alarm_id
        )
        said.append(f"Queued {sent:,} items for review.")
    if fixed is not None:
        ledger.record_fix(alarm_id, by=by, fix=fixed)
        done["fixed"] = fixed
        said.append(f"Recorded the fix for alarm {alarm_id}.")
    say(" ".join(said), as_json, err=out == "-", alarm=alarm_id, **done)


@click.command()
@click.argument("proposal_id", metavar="ID", type=int)
@by_option
@reason_option
@json_option
@pass_ledger
def approve(ledger: Ledger, proposal_id: int, by: str, reason: str, as_json: bool) -> None:
    """Put a proposal from `truing check` in force.

    The latest labels are looked at first, and a proposal that they have overtaken is refused.
    """
    show(ledger.approve(proposal_id, by=by, reason=reason), as_json=as_json)


@click.command()
@click.argument("proposal_id", metavar="ID", type=int)
@by_option
@reason_option
@json_option
@pass_ledger
def decline(ledger: Ledger, proposal_id: int, by: str, reason: str, as_json: bool) -> None:
    """Turn down a proposal from `truing check`."""
    show(ledger.decline(proposal_id, by=by, reason=reason), as_json=as_json)


@click.command()
@click.argument("question")
@click.option(
    "--retire-labels",
    is_flag=True,
    help="Stop counting earlier labels. Certified thresholds then stop until certified afresh.",
)
@by_option
@reason_option
@json_option
@pass_ledger
def changed(
    ledger: Ledger, question: str, retire_labels: bool, by: str, reason: str, as_json: bool
) -> None:
    """Record a change that scores do not reveal, and audit more for 14 days.

    Use it for a new template, a new business rule, or a new model behind an alias.
    """
    ledger.changed(question, by=by, reason=reason, retire_labels=retire_labels)
    text = f"Recorded. More of {question} will be audited for 14 days."
    if retire_labels:
        text += " Its certified thresholds have stopped until fresh labels certify them again."
    say(text, as_json, question=question, retired=retire_labels)
