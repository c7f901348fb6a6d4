"""``truing drift``"""

from typing import Any

import click

import truing
from truing.cli.options import RATE, full_option, html_option, json_option, keep_apart, show
from truing.cli.reading import progress_bar, reading_options, scheduler_option

_OF_LABELS = ("second_label", "weight", "inclusion_probability", "sampled", "max_weight")


@click.command()
@click.argument("file")
@click.option("--reference", metavar="FILE", help="The scores to compare with.")
@click.option(
    "--reference-where",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Take these rows of FILE as the reference.",
)
@click.option(
    "--period",
    metavar="UNIT",
    help="Test each hour, day, week, month, quarter or year, or each run of this number of rows."
    "  [default: day, if there are times]",
)
@click.option(
    "--period-column", metavar="COLUMN", help="Take the periods from this column instead."
)
@click.option(
    "--threshold", type=RATE, help="The score from which an item is flagged.  [default: 0.5]"
)
@click.option("--policy", metavar="FILE", help="Flag items as this policy decides them.")
@full_option
@html_option
@json_option
@scheduler_option
@reading_options(omit=(*_OF_LABELS, "cluster", "blank"))
def drift(
    file: str, html: str | None, as_json: bool, full: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Test whether the scores, or the share flagged, have moved.

    It needs no labels. FILE may be a folder or glob of Parquet files larger than memory. If no
    reference is named, the first periods serve. The exit status is 1 if any period raises an alarm.

    \b
    truing drift new-messages.csv --reference messages.csv --period week
    """
    for source in (file, options["reference"], options["policy"]):
        keep_apart(source, html)
    with progress_bar("Comparing") as progress:
        report = truing.drift_table(file, progress=progress, **options, **reading)
    show(report, as_json=as_json, html=html, full=full)
    if report.alarm:
        raise SystemExit(1)
