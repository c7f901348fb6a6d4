"""The ``report`` command."""

from typing import Any

import click

from truing.cli import options
from truing.cli.reading import progress_bar, reading_options


@click.command()
@click.argument("file")
@options.max_error_option
@options.per_option
@options.document_option
@options.signals_option
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Also give the figures for each value of this column. Repeat it for more columns.",
)
@click.option(
    "--bands",
    metavar="EDGES",
    help="Edges of the confidence bands, such as 0.8,0.9,0.97. A band includes its lower edge.",
)
@click.option(
    "--min-accuracy",
    type=options.RATE,
    default="70%",
    show_default=True,
    help="How often a suggestion must be right to be worth showing to a reviewer.",
)
@click.option(
    "--selection",
    is_flag=True,
    help="The rows are not a random sample (a review queue's export, say): describe them, "
    "and certify nothing.",
)
@options.show_option
@options.confidence_level_option
@options.full_option
@options.html_option
@options.json_option
@reading_options(omit=("amount",))
def report(
    reading: dict[str, Any], html: str | None, as_json: bool, full: bool, file: str, **asked: Any
) -> None:
    """Say whether a score can be trusted, and how much it can automate.

    FILE has the columns expected, predicted and confidence, or label and probability. It may be
    CSV, TSV, JSON Lines, Parquet or xlsx, or - for standard input.

    With --max-error, the report opens with the lowest threshold that is certified to keep that
    tolerance. The certificate holds if the labelled rows are a random sample, labelled blind.
    """
    from truing.analysis.evaluate.evaluate import evaluate

    options.keep_apart(file, html)
    with progress_bar("Evaluating"):
        result = evaluate(file, **asked, **reading)
    asks_for_tables = any(asked[name] for name in ("bands", "show"))
    options.show(result, as_json=as_json, html=html, full=full or asks_for_tables)
