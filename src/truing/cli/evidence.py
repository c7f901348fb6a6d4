"""The ``evidence`` command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from truing.cli import options
from truing.cli.ledger_options import pass_ledger
from truing.cli.reading import progress_bar

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@click.option("--month", required=True, metavar="YYYY-MM", help="The calendar month, in UTC.")
@click.option("--to", metavar="YYYY-MM", help="The last month, to cover several.")
@click.option("-q", "--question", "questions", multiple=True, help="Cover only this question.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    help="A new or empty folder for the pack.  [default: evidence-YYYY-MM]",
)
@options.json_option
@pass_ledger
def evidence(
    ledger: Ledger,
    month: str,
    to: str | None,
    questions: tuple[str, ...],
    output: str | None,
    as_json: bool,
) -> None:
    """Write an evidence pack for an auditor to sign.

    The folder holds one printable page, evidence.html, and the data behind it, with no item
    content and no reviewer's name. `truing verify FOLDER` checks its files and recomputes its
    thresholds.
    """
    months = (each.strip().replace("/", "-") for each in (month, to) if each)
    folder = output or f"evidence-{'-to-'.join(months)}"
    with progress_bar("Gathering"):
        pack = ledger.evidence(month, folder, to=to, questions=questions or None)
    if as_json:
        options.show(pack, as_json=True)
    else:
        page = Path(folder, "evidence.html")
        click.echo(f"Wrote {page} and its data.\nCheckpoint: {pack.checkpoint}")
