"""The options of every command that uses a ledger."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from getpass import getuser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truing.errors import InputError

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger

location_option = click.option(
    "--ledger",
    "location",
    default="truing.db",
    envvar="TRUING_LEDGER",
    show_default=True,
    show_envvar=True,
    metavar="PATH|URL",
    help="The ledger's SQLite file, or its postgresql:// URL.",
)


def _login() -> str | None:
    with suppress(KeyError, OSError):
        return getuser()
    return None


by_option = click.option(
    "--by",
    default=_login,
    required=True,
    envvar="TRUING_USER",
    metavar="NAME",
    help="Who is doing this, for the record. By default, your login name.",
)
reason_option = click.option("--reason", required=True, help="Why, for the record.")


def open_existing(location: str) -> Ledger:
    """Open a ledger until the command ends. A mistyped path is an error, and not a new ledger."""
    from truing.ledger.ledger import open
    from truing.store.drivers.location import is_path

    if is_path(location) and not Path(location).expanduser().is_file():
        raise InputError(
            f"There is no ledger at {location}. Make one with `truing init`, or name yours with "
            "--ledger or TRUING_LEDGER."
        )
    return click.get_current_context().with_resource(open(location))


def pass_ledger(command: Callable[..., None]) -> Callable[..., None]:
    """Add ``--ledger`` to a command, which gets the open ledger as its first argument."""

    @wraps(command)
    def opened(location: str, **options: Any) -> None:
        command(open_existing(location), **options)

    return location_option(opened)


def say(text: str, as_json: bool, *, err: bool = False, **fields: Any) -> None:
    """Print one line about what was done, or else its `fields` as JSON."""
    from truing.result import to_json

    printable = "".join(c if c.isprintable() else "\ufffd" for c in text)
    click.echo(to_json(fields).encode() if as_json else printable, err=err)
