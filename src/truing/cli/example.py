"""``truing example``"""

import shlex

import click

from truing.cli.options import json_option


@click.command()
@click.argument("folder", type=click.Path(file_okay=False), default=".")
@json_option
def example(folder: str, as_json: bool) -> None:
    """Write small simulated files to try the commands on.

    \b
    messages.csv      support messages routed to five teams, with labels
    messages-v2.csv   the same messages under a second model
    new-messages.csv  more messages, without labels
    refunds.csv       approve or deny, with amounts, times and customers
    receipts.csv      totals read from receipts
    fields.csv        several fields from each of some receipts
    totals.csv        totals read from invoices, with signals
    new-totals.csv    more of them, without labels
    ratings.csv       six simulated reviewers on the same items
    """
    from truing.analysis.examples import write_examples
    from truing.result import to_json

    files = [str(path) for path in write_examples(folder)]
    if as_json:
        click.echo(to_json({"files": files}).encode())
    else:
        click.echo("\n".join(f"Wrote {file}" for file in files))
        click.echo(f"\nNow try: truing report {shlex.quote(files[0])} --max-error 2%")
