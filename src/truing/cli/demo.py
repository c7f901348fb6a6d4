"""``truing demo``"""

from __future__ import annotations

import shlex
import sys
from datetime import UTC, datetime

import click

from truing.cli.options import json_option, show
from truing.cli.reading import progress_bar


@click.command()
@click.argument("folder", type=click.Path(file_okay=False), default="truing-demo")
@click.option(
    "--serve/--no-serve",
    default=None,
    help="Whether to serve the demo until Ctrl+C.  [default: if standard input is a terminal]",
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free port.")
@json_option
def demo(folder: str, serve: bool | None, port: int, as_json: bool) -> None:
    """Report on an example file, then build and serve three months of simulated operations.

    All of it goes in FOLDER (truing-demo), where no file is ever replaced. Running it again on
    the same day keeps what you did, and gives a new sign-in link. Only this machine can connect.
    """
    from truing.rehearsal.demo.make import make_folder, make_ledger

    report, page = make_folder(folder)
    if not as_json:
        show(report, as_json=False)
        click.echo(f"\nThat report with its charts: {page}\n")
    with progress_bar("Simulating three months") as progress:
        built = make_ledger(folder, datetime.now(UTC), progress)
    show(built, as_json=as_json)
    if serve is None:
        serve = sys.stdin is not None and sys.stdin.isatty()
    if serve:
        _serve(built.ledger, port, err=as_json)
    else:
        click.echo(
            f"\nTo open it in a browser: truing demo {shlex.quote(folder)} --serve", err=as_json
        )


def _serve(location: str, port: int, *, err: bool) -> None:
    from truing.cli.ledger_options import open_existing
    from truing.rehearsal.demo.make import VISITOR
    from truing.web.app import create_app
    from truing.web.options import Options
    from truing.web.server import address_of, listen, run

    ledger = open_existing(location)
    command = shlex.join(["truing", "users", "link", VISITOR, "--ledger", str(ledger.location)])
    app = create_app(ledger, Options(check_every=60, link_command=command))
    listener = listen("127.0.0.1", port)
    link = ledger.accounts.sign_in_link(VISITOR, address_of(listener), by="demo")
    click.echo(
        f"\nThis link signs you in once, with no password. Ctrl+C stops the demo.\n{link}",
        err=err,
    )
    run(app, listener)
