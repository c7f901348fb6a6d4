"""``truing review``: the queue and its records, from the command line."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truing.cli.ledger_options import by_option, pass_ledger, say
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
@click.option("-o", "--output", required=True, metavar="FILE", help="A new .csv, .xlsx or .json.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["csv", "xlsx", "label-studio"]),
    help="By default, the file's name says which.",
)
@click.option(
    "--limit", type=click.IntRange(1), default=200, show_default=True, help="The most tasks."
)
@click.option("--reviewer", metavar="NAME", help="Only what this person may answer.")
@click.option("--question", "questions", multiple=True, help="Only this question. Repeatable.")
@click.option(
    "--days", type=float, default=7, show_default=True, help="How long the batch may be out."
)
@json_option
@pass_ledger
def pull(ledger: Ledger, output: str, format_: str | None, as_json: bool, **options: Any) -> None:
    """Take blind tasks from the queue, for a spreadsheet or Label Studio.

    Send the answers back with `truing review push`. Tasks that get none return to the queue.
    """
    from truing.reports import words
    from truing.review.tools.files import companion

    batch = ledger.pull_tasks(output, format=format_, **options)
    said = (
        f"Wrote {words.count(len(batch.tasks), 'task')} to {output}, and {companion(Path(output))} "
        f"to go with it. They are held until {batch.until:%Y-%m-%d %H:%M} UTC."
    )
    nothing = "No task is free, so nothing was written."
    say(said if batch.tasks else nothing, as_json, tasks=len(batch.tasks), until=batch.until)


@review.command()
@click.argument("file")
@click.option("--reviewer", metavar="NAME", help="Who gave the answers that name nobody.")
@click.option(
    "--user",
    multiple=True,
    metavar="NUMBER=NAME",
    help="Who a user of Label Studio is. Repeatable.",
)
@click.option("--close", is_flag=True, help="Return the rest of the batch to the queue now.")
@click.option(
    "--checked", is_flag=True, help="You have made sure that answers are beside their own items."
)
@click.option("--sheet", help="The workbook's sheet that holds the answers.")
@click.option("--encoding", help="The text file's encoding, such as cp1252.")
@by_option
@json_option
@pass_ledger
def push(ledger: Ledger, file: str, user: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Record the answers in a filled-in sheet, or in Label Studio's export as JSON.

    Pushing a file again adds only what is new. If any row is refused, the others are recorded and
    the exit status is 1.
    """
    from truing.reports import words
    from truing.review.returns import named_users

    pushed = ledger.push_reviews(file, users=named_users(user), **options)
    others = {
        "already recorded": pushed.repeated,
        "skipped": pushed.skipped,
        "blank": pushed.blank,
        "refused": len(pushed.refused),
        "still out": pushed.still_out,
        "returned to the queue": pushed.handed_back,
    }
    counts = [f"{count:,} {what}" for what, count in others.items() if count]
    said = "; ".join([f"Recorded {words.count(pushed.recorded, 'answer')}", *counts])
    lines = [f"{said}."]
    if new := pushed.new_reviewers:
        lines.append(
            f"New {'reviewer' if len(new) == 1 else 'reviewers'}: {words.listing(new, 10)}."
        )
    # Not part of `Pushed`, which a reviewer's tool sees: it would tell which answers differed.
    if disputes := sum(ledger.queue(name).adjudication.waiting for name in ledger.questions()):
        lines.append(
            f"Waiting for a ruling: {words.count(disputes, 'disputed or unsure answer')}. An "
            "adjudicator settles those on the Adjudicate page of `truing serve`."
        )
    say(" ".join(lines), as_json, **pushed.to_dict(), awaiting_ruling=disputes)
    rows: dict[str, list[str]] = {}
    for each in () if as_json else pushed.refused:
        rows.setdefault(each.reason, []).append(str(each.row))
    for reason, numbers in rows.items():
        label = "Row" if len(numbers) == 1 else "Rows"
        say(f"{label} {words.listing(numbers, 10)}: {reason}", False, err=True)
    if pushed.refused:
        click.get_current_context().exit(1)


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
