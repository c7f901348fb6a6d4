"""``truing plan``"""

from typing import Any

import click

import truing
from truing.cli.options import RATE, confidence_level_option, html_option, json_option, show


@click.command()
@click.option("--max-error", type=RATE, help="The tolerance to show, such as 1%.")
@click.option(
    "--expected-error",
    type=RATE,
    help="The error rate you expect among automated items.  [default: half the tolerance]",
)
@click.option(
    "--automation-rate",
    type=RATE,
    default="100%",
    help="The share of items you expect to automate, to size a sample of all items.",
)
@click.option("--labels", type=int, help="Say what a sample of this size proves.")
@click.option("--errors", type=int, default=0, help="The errors found among those labels.")
@confidence_level_option
@html_option
@json_option
def plan(html: str | None, as_json: bool, **options: Any) -> None:
    """Say how many labels a tolerance takes, or what a sample proves.

    \b
    truing plan --max-error 1%
    truing plan --labels 300 --errors 0
    """
    show(truing.plan(**options), as_json=as_json, html=html)
