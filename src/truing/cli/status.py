"""The ``status`` and ``evidence`` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from truing.cli import options
from truing.cli.ledger_options import pass_ledger

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@click.argument("question", required=False)
@click.option("--days", default=30, show_default=True, help="How many days the figures cover.")
@click.option(
    "--by",
    multiple=True,
    metavar="COHORT",
    help="Break the figures down by this cohort even if it has hundreds of values.",
)
@click.option("--item", metavar="ID", help="Show this item's case record instead.")
@options.html_option
@options.json_option
@pass_ledger
def status(
    ledger: Ledger,
    question: str | None,
    days: int,
    by: tuple[str, ...],
    item: str | None,
    html: str | None,
    as_json: bool,
) -> None:
    """Show what is certified, automated and in need of an owner.

    With a QUESTION, also show its errors, cohorts, counts, drift, queue, reviewers and history.
    Alarms and proposals are those of the last `truing check`.
    """
    options.keep_apart(ledger.location, html)
    found = ledger.status(question, days=days, by=by) if item is None else ledger.case(item)
    options.show(found, as_json=as_json, html=html)


@click.command()
@click.option("--month", required=True, metavar="YYYY-MM", help="The calendar month, in UTC.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    help="A new or empty folder for the pack.  [default: evidence-YYYY-MM]",
)
@options.json_option
@pass_ledger
def evidence(ledger: Ledger, month: str, output: str | None, as_json: bool) -> None:
    """Write a month's evidence pack for an auditor.

    The folder holds one printable page, evidence.html, and the data behind it, with no item
    content and no reviewer's name. The page gives the commands that recompute its error rates,
    and a checkpoint for `truing verify`.
    """
    from truing.cli.reading import progress_bar

    folder = output or f"evidence-{month.strip()}"
    with progress_bar("Gathering"):
        pack = ledger.evidence(month, folder)
    if as_json:
        options.show(pack, as_json=True)
    else:
        page = Path(folder, "evidence.html")
        click.echo(f"Wrote {page} and its data.\nCheckpoint: {pack.checkpoint}")
