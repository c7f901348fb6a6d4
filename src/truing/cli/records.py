"""``truing export``, ``erase`` and ``verify``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truing.cli.ledger_options import (
    by_option,
    location_option,
    open_existing,
    pass_ledger,
    reason_option,
)
from truing.cli.options import json_option, keep_apart, show
from truing.cli.reading import progress_bar

if TYPE_CHECKING:
    from truing.evidence.manifest import PackCheck
    from truing.evidence.verify import Verification
    from truing.ledger.ledger import Ledger


@click.command()
@click.argument("output", metavar="OUT")
@click.option("-q", "--question", help="Only this question's decisions.")
@click.option(
    "--format",
    type=click.Choice(["parquet", "csv", "jsonl"]),
    default="parquet",
    show_default=True,
    help="The format of the files in a folder.",
)
@click.option("--content", is_flag=True, help="Include item content, which erasure will not reach.")
@json_option
@pass_ledger
def export(ledger: Ledger, output: str, as_json: bool, **options: Any) -> None:
    """Write the ledger as Parquet or CSV.

    If OUT is a file, or - for standard output, it gets a row for each decision, which `truing
    report` can read. If it is a new folder, it gets every table of the record too.
    """
    keep_apart(ledger.location, output)
    result = ledger.export(output, **options)
    if output != "-":
        show(result, as_json=as_json)


@click.command()
@click.argument("items", nargs=-1)
@click.option("--from", "file", metavar="FILE", help="A table whose id column lists the items.")
@click.option(
    "--values/--keep-values",
    default=True,
    help="Erase the values of their fields too, as is the default.",
)
@click.option(
    "--reseal", is_flag=True, help="Erase text that 0.1.0 sealed too, losing later checkpoints."
)
@by_option
@reason_option
@json_option
@pass_ledger
def erase(
    ledger: Ledger, items: tuple[str, ...], file: str | None, as_json: bool, **options: Any
) -> None:
    """Remove items' content, attachments and values for good, keeping the statistics.

    It says what it kept, and whether clearing the database's files is still pending.
    """
    if file:
        from truing.inputs.table import read_table
        from truing.intake.table_columns import ID_NAMES, read_ids

        table = read_table(file, expect=ID_NAMES)
        items += tuple(read_ids(table, table.require(*ID_NAMES)))
    if not items:
        raise click.UsageError("Name the items to erase, or give --from FILE.")
    show(ledger.erase(items, **options), as_json=as_json)


@click.command()
@click.argument("pack", required=False)
@click.option("--checkpoint", help="One printed in an earlier evidence pack or check.")
@json_option
@location_option
def verify(pack: str | None, checkpoint: str | None, as_json: bool, location: str) -> None:
    """Replay every decision and draw, and check the hash chain.

    With PACK, an evidence pack's folder or zip file, it checks each file against the manifest and
    recomputes each threshold from its labels. That needs no ledger. If there is one, it must be
    the one that made the pack. It changes nothing, and exits with 1 if it finds a fault.
    """
    from truing.evidence.manifest import check_pack

    source = click.get_current_context().get_parameter_source("location")
    no_ledger = source is click.core.ParameterSource.DEFAULT and not Path(location).exists()
    result: PackCheck | Verification
    if pack and no_ledger and not checkpoint:
        result = check_pack(pack)
    else:
        with progress_bar("Replaying") as progress:
            result = open_existing(location).verify(checkpoint, pack=pack, progress=progress)
    show(result, as_json=as_json)
    if not result.ok:
        raise SystemExit(1)
