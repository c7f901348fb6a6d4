"""``truing init`` and ``configure``."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truing.cli.ledger_options import (
    by_option,
    location_option,
    pass_ledger,
    say,
)
from truing.cli.options import json_option, show

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@location_option
@json_option
def init(folder: Path, location: str, as_json: bool) -> None:
    """Write a commented truing.toml and make a ledger.

    Both go in FOLDER, by default this one. Whichever exists already is kept, and a ledger that
    has no questions yet takes those of your own truing.toml.
    """
    from tomllib import loads

    from truing.files import make_folder, write_text
    from truing.ledger.ledger import open
    from truing.settings.file import read_settings
    from truing.store.drivers.location import is_path

    settings = folder / "truing.toml"
    make_folder(folder)
    template = (files("truing.settings") / "template.toml").read_text(encoding="utf-8")
    with open(folder / Path(location).expanduser() if is_path(location) else location) as ledger:
        if new := not settings.exists():
            write_text(settings, template)
        elif not ledger.questions() and read_settings(settings) != read_settings(loads(template)):
            ledger.configure(settings)
        text = f"The ledger is at {ledger.location}. {'Wrote' if new else 'Kept'} {settings}"
        if questions := ledger.questions():
            text += f". Its questions: {', '.join(questions[:12])}. After an edit, run"
        else:
            text += ": describe your questions there, and then run"
        facts: dict[str, Any] = {
            "settings": str(settings),
            "wrote_settings": new,
            "questions": questions,
        }
        say(f"{text} `truing configure`.", as_json, ledger=ledger.location, **facts)


@click.command()
@click.argument("settings", default="truing.toml")
@click.option("--approve", is_flag=True, help="As an owner, approve whatever the file loosens.")
@by_option
@click.option("--reason", help="Why, for the record. Needed with --approve.")
@json_option
@pass_ledger
def configure(
    ledger: Ledger, settings: str, approve: bool, by: str, reason: str | None, as_json: bool
) -> None:
    """Record truing.toml in the ledger.

    A question's first settings, and whatever tightens a control, hold at once in every running
    process. Whatever loosens one waits for an owner.
    """
    if approve != bool(reason):
        raise click.UsageError("--approve and --reason go together.")
    show(ledger.configure(settings, by=by if approve else None, reason=reason), as_json=as_json)
