"""``truing review``: the queue and its records, from the command line."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from truing.cli.ledger_options import by_option, pass_ledger
from truing.cli.options import html_option, json_option, keep_apart, keep_json_apart, show

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger

_days_option = click.option(
    "--days", type=click.IntRange(1, 36_500), default=90, show_default=True, help="How far back."
)
_question_option = click.option("--question", help="Only this question.")
_output_option = click.option(
    "-o", "--output", required=True, metavar="OUT", help="A .csv, .xlsx, .jsonl or .parquet file."
)


@click.group()
def review() -> None:
    """Look after the review queue, and measure the reviewers."""


@review.command()
@click.argument("question")
@json_option
@pass_ledger
def queue(ledger: Ledger, question: str, as_json: bool) -> None:
    """Show how many of QUESTION's tasks are waiting, and since when."""
    show(ledger.queue(question), as_json=as_json)


@review.command()
@click.argument("question")
@_days_option
@json_option
@html_option
@pass_ledger
def measures(ledger: Ledger, question: str, days: int, as_json: bool, html: str | None) -> None:
    """Show the agreement, accuracy and anchoring of QUESTION's reviewers, by team."""
    keep_apart(ledger.location, html)
    show(ledger.reviewer_measures(question, days=days), as_json=as_json, html=html)


@review.command()
@click.argument("question")
@_days_option
@json_option
@html_option
@pass_ledger
def errors(ledger: Ledger, question: str, days: int, as_json: bool, html: str | None) -> None:
    """Show QUESTION's errors by class, owner and source."""
    keep_apart(ledger.location, html)
    show(ledger.error_classes(question, days=days), as_json=as_json, html=html)


@review.command()
@click.argument("question")
@click.argument("file")
@click.option("--content", multiple=True, metavar="COLUMN", help="A column that reviewers see.")
@by_option
@json_option
@pass_ledger
def known(
    ledger: Ledger, question: str, file: str, content: tuple[str, ...], by: str, as_json: bool
) -> None:
    """Import known answers, to seed among QUESTION's tasks.

    FILE has the columns id and expected. Items that the ledger does not hold need their content
    too, in the same form as real items. A column predicted may give a plausible wrong answer.
    """
    count = ledger.add_known_answers(question, file, content=content or None, by=by)
    _print_count(count, "known answer", "Imported {}.", as_json)


@review.command()
@_output_option
@_question_option
@json_option
@pass_ledger
def export(ledger: Ledger, output: str, question: str | None, as_json: bool) -> None:
    """Write every review, with what the model proposed and the threshold then in force."""
    keep_apart(ledger.location, output)
    keep_json_apart(output, as_json)
    _print_count(ledger.export_reviews(output, question), "review", "Wrote {}.", as_json)


@review.command("evaluation-set")
@_output_option
@_question_option
@json_option
@pass_ledger
def evaluation_set(ledger: Ledger, output: str, question: str | None, as_json: bool) -> None:
    """Write the adjudicated items with their content and labels.

    These are the hard cases, good for testing a new model. They are no random sample, so an
    error rate on them says nothing of live traffic.
    """
    keep_apart(ledger.location, output)
    keep_json_apart(output, as_json)
    _print_count(ledger.export_evaluation_set(output, question), "item", "Wrote {}.", as_json)


def _print_count(count: int, noun: str, sentence: str, as_json: bool) -> None:
    from truing.reports import words

    said = f'{{"rows": {count}}}' if as_json else sentence.format(words.count(count, noun))
    click.echo(said, err=not as_json)
