"""``truing sample``."""

from typing import Any

import click

from truing.cli.options import (
    RATE,
    document_option,
    html_option,
    json_option,
    keep_apart,
    per_option,
    show,
    signals_option,
)
from truing.cli.reading import progress_bar, reading_options

_UNUSED = ("second_label", "max_weight", "blank")


@click.command()
@click.argument("scores", metavar="SCORES_OR_FOLDER")
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="FOLDER",
    help="A new folder for the sheets, the state and the outcome.  [default: NAME-sample]",
)
@click.option("--budget", type=int, metavar="N", help="The most labels to ask for.")
@click.option(
    "--max-error",
    metavar="RATE",
    help="The most errors you accept among automated items, such as 2%.",
)
@per_option
@document_option
@signals_option
@click.option(
    "--design",
    type=click.Choice(["certify", "uniform", "stratified", "count"]),
    help="certify, the default, ends in a policy. The others are one-off audits: with equal "
    "chances, with more for small strata, or with more where they sharpen a count.",
)
@click.option("--by", metavar="COLUMN", help="Stratify by this instead of by confidence band.")
@click.option(
    "--show",
    "columns",
    multiple=True,
    metavar="COLUMN",
    help="A column for labellers to see; repeat it for more. By default they see the id and "
    "columns such as text, message, image or url.",
)
@click.option(
    "--format",
    "sheet_format",
    type=click.Choice(["csv", "xlsx"]),
    help="The sheets' format.  [default: csv, or xlsx for extracted values]",
)
@click.option(
    "--rounds", type=int, metavar="N", help="The most sheets. Fewer cost more labels.  [default: 4]"
)
@click.option("--seed", type=int, help="Repeat an earlier draw. By default it is random.")
@click.option("--confidence-level", type=RATE, help="How sure the certificate is.  [default: 95%]")
@click.option("--question", metavar="NAME", help="The question's name, for the policy.")
@click.option("--model", help="The model that gave the scores, for the policy.")
@click.option("--wording", metavar="TEXT", help="The question's exact wording, for the policy.")
@click.option(
    "--filled",
    multiple=True,
    metavar="FILE",
    help="A copy of the waiting sheet that was filled in elsewhere; repeat it for several.",
)
@click.option(
    "--allow",
    multiple=True,
    metavar="LABEL",
    help="A label that is an answer of its own, although it looks like a slip.",
)
@click.option(
    "--accept-blanks",
    is_flag=True,
    help="Go on although rows are blank. They count against the model.",
)
@click.option(
    "--checked", is_flag=True, help="You have made sure that labels are beside their own items."
)
@html_option
@json_option
@reading_options(omit=_UNUSED)
def sample(
    scores: str,
    columns: tuple[str, ...],
    html: str | None,
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Choose which items to label, and write blind sheets for them.

    With --max-error it asks for labels in a few rounds, each aimed by those before, and ends in a
    certified policy. With --design it draws one audit for `truing report` or `truing count`.
    Fill in each sheet, then run the same command again, or just `truing sample FOLDER`.

    \b
    truing sample scores.csv --max-error 2% --budget 1000
    truing sample scores.csv --design count --budget 400 -o audit
    """
    from truing.analysis.sampling.sample import sample

    for source in (scores, *options["filled"]):
        keep_apart(source, html)
    if html and not html.lower().endswith((".html", ".htm")):  # nor can it replace a sheet, then
        raise click.UsageError("End the name given to --html in .html.")
    with progress_bar("Sampling"):
        result = sample(scores, show=columns or None, **options, **reading)
    show(result, as_json=as_json, html=html)
