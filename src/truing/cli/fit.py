"""``truing fit``"""

from typing import Any

import click

import truing
from truing.cli.options import (
    RATE,
    confidence_level_option,
    document_option,
    full_option,
    html_option,
    json_option,
    keep_apart,
    max_error_option,
    per_option,
    show,
    signals_option,
)
from truing.cli.reading import progress_bar, reading_options


def _edges(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    return (
        None if text is None else [click.FLOAT(edge, option, context) for edge in text.split(",")]
    )


@click.command()
@click.argument("file", required=False)
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write the policy here.")
@max_error_option
@per_option
@document_option
@signals_option
@click.option(
    "--false-yes", metavar="PRICE", help="What a wrong yes costs: 5, amount, or 5+0.3*amount."
)
@click.option("--false-no", metavar="PRICE", help="What a wrong no costs.")
@click.option("--error-cost", metavar="PRICE", help="What any wrong answer costs.")
@click.option(
    "--cost-matrix",
    metavar="FILE",
    help="Prices, with a row for each truth and a column for each answer.",
)
@click.option("--review-cost", metavar="PRICE", help="What a review costs; lets prices choose one.")
@click.option(
    "--amount-bands",
    metavar="EDGES",
    callback=_edges,
    help="Check calibration between these amounts, such as 50,200,1000.",
)
@click.option(
    "--capacity",
    type=int,
    help="Tasks a day, audits included. With prices, review where that saves most.",
)
@click.option(
    "--settings",
    metavar="FILE",
    help="The truing.toml whose audits and checks take part of the capacity.",
)
@click.option(
    "--audit-rate", type=RATE, help="The share audited, in place of the settings'.  [default: 3%]"
)
@click.option("--top-k", is_flag=True, help="Meet the capacity by ranking each day instead.")
@click.option("--min-recall", type=RATE, help="Certify flagging this share of the flagged answer.")
@click.option(
    "--max-false-alarm", type=RATE, help="Certify flagging at most this share of the rest."
)
@click.option(
    "--threshold",
    type=RATE,
    help="Automate from this confidence; with --flag, flag from this probability.",
)
@click.option(
    "--flag",
    metavar="LABEL",
    help="The answer that raises an alert.  [default: yes for recall and false alarms, "
    "otherwise the rarer answer]",
)
@click.option(
    "--method",
    type=click.Choice(["platt", "beta", "isotonic", "temperature", "per_class", "none"]),
    help="The calibration to try.  [default: platt]",
)
@click.option("--trained-rate", type=RATE, help="The share of yes that the model was trained on.")
@click.option("--actual-rate", type=RATE, help="The share of yes in traffic; needs no labels.")
@click.option(
    "--min-accuracy",
    type=RATE,
    default="70%",
    show_default=True,
    help="Hide suggestions that are right less often than this.",
)
@click.option("--by", metavar="COLUMN", help="Report a rule's precision and recall per cohort.")
@click.option(
    "--held-back",
    type=RATE,
    help="The share of labels kept for reporting.  [default: 30%, or 50% to certify a fitted rule]",
)
@click.option("--question", default="", help="The question's name.")
@click.option("--model", default="", help="The exact model version that gave the scores.")
@click.option("--wording", default="", help="The question's exact wording.")
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    help="Picks the rows that are held back or train a ranker.",
)
@confidence_level_option
@full_option
@html_option
@json_option
@reading_options(omit=("second_label",))
def fit(
    file: str | None,
    output: str | None,
    html: str | None,
    as_json: bool,
    full: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Make a policy: a calibration, and when to automate.

    Give a tolerance, or one other rule, or both: the tolerance then caps the rule.

    \b
    truing fit messages.csv --max-error 2% -o policy.json
    truing fit refunds.csv --false-yes amount --false-no 20 -o policy.json
    truing fit refunds.csv --capacity 47 --flag deny -o policy.json
    truing fit refunds.csv --capacity 47 --false-yes amount --false-no 20
    """
    for source in (file, options["cost_matrix"], options["settings"]):
        keep_apart(source, output, html)
    with progress_bar("Fitting"):
        policy = truing.fit(file, **options, **reading)
    if output:
        policy.save(output)
    show(policy, as_json=as_json, html=html, full=full)
    click.echo(f"Wrote {output}" if output else "To keep this policy, add -o policy.json", err=True)
