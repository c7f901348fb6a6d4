"""``truing apply``."""

from typing import Any

import click

from truing.cli.options import document_option, json_option, keep_apart, keep_json_apart, show
from truing.cli.reading import progress_bar, reading_options, scheduler_option

_ABOUT_LABELS = (
    "expected label second_label weight inclusion_probability sampled max_weight kind field_type"
    " members within order cluster blank"
)


@click.command()
@click.argument("policy")
@click.argument("scores")
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="OUT",
    help="A .csv, .tsv, .parquet, .jsonl or .xlsx file, or a folder for Parquet in parts. "
    "Without it, CSV goes to standard output.",
)
@click.option("--model", help="The model that gave the scores, to check against the policy's.")
@click.option(
    "--signals",
    multiple=True,
    metavar="NAME=COLUMN,...",
    help="Where the policy's signals are, if not in columns of their own names.",
)
@document_option
@scheduler_option
@json_option
@reading_options(omit=_ABOUT_LABELS.split())
def apply(
    policy: str,
    scores: str,
    output: str,
    model: str | None,
    signals: tuple[str, ...],
    document: str | None,
    scheduler: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Add a route, an answer and a calibrated probability to each row.

    POLICY is a file from `truing fit`. SCORES is a table, - for standard input, or a folder or
    quoted glob of Parquet files, which may be larger than memory. Its own columns are kept.
    """
    from truing.analysis.apply.apply import apply

    keep_json_apart(output, as_json)
    keep_apart(policy, output)
    with progress_bar("Deciding") as progress:
        applied = apply(
            policy,
            scores,
            output,
            model=model,
            document=document,
            signals=",".join(signals),
            scheduler=scheduler,
            progress=progress,
            **reading,
        )
    if output == "-":
        click.echo(str(applied), err=True)
    else:
        show(applied, as_json=as_json)
