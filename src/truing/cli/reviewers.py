"""``truing reviewers``"""

from typing import Any

import click

import truing
from truing.cli.options import (
    confidence_level_option,
    full_option,
    html_option,
    json_option,
    keep_apart,
    show,
)
from truing.cli.reading import progress_bar


@click.command()
@click.argument("file")
@click.option(
    "--level",
    type=click.Choice(["nominal", "ordinal", "interval", "ratio"]),
    default="nominal",
    show_default=True,
    help="The labels' level of measurement, for Krippendorff's alpha.",
)
@click.option(
    "--weights",
    type=click.Choice(["linear", "quadratic"]),
    help="In Cohen's kappa, count a disagreement by how far apart its labels are.",
)
@click.option(
    "--order",
    metavar="LABELS",
    callback=lambda _context, _option, text: text.split(",") if text else None,
    help="The labels from lowest to highest, such as low,medium,high. Numbers need none.",
)
@click.option(
    "--within",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="For ratings: how many places off an answer may be and still count as right.",
)
@click.option("--by", metavar="COLUMN", help="Measure each value apart.  [default: question, task]")
@click.option("--item", metavar="COLUMN", help="The item that was answered.")
@click.option("--reviewer", metavar="COLUMN", help="Who answered.")
@click.option("--label", metavar="COLUMN", help="Their answer.")
@click.option("--truth", metavar="COLUMN", help="The known answer, where there is one.")
@click.option("--seconds", metavar="COLUMN", help="The time that the answer took.")
@click.option(
    "--answers",
    multiple=True,
    metavar="COLUMN",
    help="One reviewer's answers, if each reviewer has a column. Repeat it for each.",
)
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Read only these rows.")
@click.option("--sheet", metavar="NAME", help="The sheet to read in a workbook.")
@click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1251.")
@click.option("--locale", metavar="LOCALE", help="Settles 1,250 among the seconds, as in en_GB.")
@confidence_level_option
@full_option
@html_option
@json_option
def reviewers(file: str, html: str | None, as_json: bool, full: bool, **options: Any) -> None:
    """Measure reviewers' agreement and accuracy, and notice careless work.

    FILE has a row for each answer: item, reviewer and label, and optionally truth and seconds.

    \b
    truing reviewers ratings.csv
    """
    keep_apart(file, html)
    with progress_bar("Measuring"):
        result = truing.reviewers(file, **options)
    show(result, as_json=as_json, html=html, full=full)
