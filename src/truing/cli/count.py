"""``truing count``"""

from typing import Any

import click

import truing
from truing.cli.options import (
    RATE,
    confidence_level_option,
    html_option,
    json_option,
    keep_apart,
    show,
)
from truing.cli.reading import progress_bar, reading_options, scheduler_option


@click.command()
@click.argument("file")
@click.option(
    "--answer", metavar="LABEL", help="The answer to count.  [default: yes, or every class]"
)
@click.option(
    "--period",
    metavar="UNIT",
    help="Count per hour, day, week, month, quarter or year, or per this number of rows.",
)
@click.option("--by", multiple=True, metavar="COLUMN", help="Count per value of this column.")
@click.option(
    "--threshold",
    type=RATE,
    help="For the naive count: the probability from which the answer is yes.  [default: 0.5]",
)
@click.option(
    "--policy", metavar="FILE", help="Calibrate with this policy, and count its answers as naive."
)
@click.option(
    "--no-labels",
    "use_labels",
    flag_value=False,
    default=True,
    help="Ignore the labels, as you must if they were not drawn at random.",
)
@confidence_level_option
@html_option
@json_option
@scheduler_option
@reading_options(omit=("second_label",))
def count(
    file: str, html: str | None, as_json: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Estimate how many items really had an answer, and their amount.

    FILE holds every item's score, and a label for those that a random audit drew. It may be a
    folder or glob of Parquet files larger than memory. With labels, the intervals hold even if the
    model is off; without them, the count is the sum of the probabilities.

    \b
    truing count refunds.csv --answer deny --period week
    """
    for source in (file, options["policy"]):
        keep_apart(source, html)
    with progress_bar("Counting") as progress:
        counts = truing.count_table(file, progress=progress, **options, **reading)
    show(counts, as_json=as_json, html=html)
