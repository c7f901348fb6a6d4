"""The ``compare`` command."""

from collections.abc import Callable
from typing import Any

import click

from truing.cli import options
from truing.cli.reading import progress_bar, reading_options


def _rows_option(role: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        f"--{role}",
        f"{role}_where",
        multiple=True,
        metavar="COLUMN=VALUE",
        callback=lambda _context, _option, given: [g if "=" in g else f"model={g}" for g in given],
        help=f"Which rows are the {role}'s. A bare VALUE means model=VALUE.",
    )


@click.command()
@click.argument("baseline")
@click.argument("candidate", required=False)
@_rows_option("baseline")
@_rows_option("candidate")
@click.option(
    "--gate",
    is_flag=True,
    help="Exit 1 if the candidate is worse by more than chance explains, or lacks labelled items.",
)
@click.option(
    "--margin",
    type=options.RATE,
    default="0%",
    help="How much worse a measure may be and still pass: in points, or for cost as a share.",
)
@options.max_error_option
@click.option("--false-yes", metavar="PRICE", help="What a wrong yes costs, as for fit.")
@click.option("--false-no", metavar="PRICE", help="What a wrong no costs.")
@click.option("--error-cost", metavar="PRICE", help="What any wrong answer costs.")
@click.option("--cost-matrix", metavar="FILE", help="A price for each truth and answer.")
@click.option("--review-cost", metavar="PRICE", help="What a review costs.")
@click.option(
    "--changes",
    type=click.Path(dir_okay=False),
    metavar="OUT",
    help="Write every item that changed, as CSV, xlsx, Parquet or JSON Lines.",
)
@options.show_option
@options.confidence_level_option
@options.full_option
@options.html_option
@options.json_option
@reading_options(omit=("second_label",))
def compare(
    reading: dict[str, Any], html: str | None, as_json: bool, full: bool, gate: bool, **asked: Any
) -> None:
    """Compare two models or wordings on the same items.

    Rows are paired by id. The labels are BASELINE's, so CANDIDATE needs only its answers.

    \b
    truing compare messages.csv messages-v2.csv --max-error 2% --gate
    truing compare results.csv --baseline model=m-1 --candidate model=m-2
    """
    from truing.analysis.compare import compare as analysis

    for source in ("baseline", "candidate", "cost_matrix"):
        options.keep_apart(asked[source], html, asked["changes"])
    with progress_bar("Comparing"):
        result = analysis.compare(**asked, **reading)
    options.show(result, as_json=as_json, html=html, full=full or bool(asked["show"]))
    if asked["changes"]:
        click.echo(f"Wrote {asked['changes']}", err=True)
    if gate and not result.passed:
        raise SystemExit(1)
