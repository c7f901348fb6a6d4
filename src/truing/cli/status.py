"""The ``status`` command."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from truing.cli import options
from truing.cli.ledger_options import pass_ledger

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@click.argument("question", required=False)
@click.option("--days", default=30, show_default=True, help="How many days the figures cover.")
@click.option("--month", metavar="YYYY-MM", help="Cover this calendar month instead, in UTC.")
@click.option(
    "--by",
    multiple=True,
    metavar="COHORT",
    help="Break the figures down by this cohort even if it has hundreds of values.",
)
@click.option("--item", metavar="ID", help="Show this item's case record instead.")
@options.full_option
@options.html_option
@options.json_option
@pass_ledger
def status(
    ledger: Ledger,
    question: str | None,
    days: int,
    month: str | None,
    by: tuple[str, ...],
    item: str | None,
    full: bool,
    html: str | None,
    as_json: bool,
) -> None:
    """Show whether each question is safe, how much is automated, and what needs an owner.

    With a QUESTION, --full adds its errors, cohorts, counts, drift, queue, reviewers and history.
    Alarms and proposals are those of the last `truing check`.
    """
    options.keep_apart(ledger.location, html)
    found = (
        ledger.status(question, days=days, month=month, by=by)
        if item is None
        else ledger.case(item)
    )
    options.show(found, as_json=as_json, html=html, full=full or bool(by) or item is not None)
