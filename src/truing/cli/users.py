"""``truing users`` and ``truing tokens``."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from truing.cli.ledger_options import by_option, pass_ledger, say
from truing.cli.options import json_option

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger

_ROLE_HELP = "reviewer, adjudicator, owner or auditor. Repeat it for several."
_server_option = click.option(
    "--server",
    default="http://127.0.0.1:8000",
    envvar="TRUING_PUBLIC_URL",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The server's address, as people and applications reach it.",
)


@click.group()
def users() -> None:
    """Manage people, their roles and their teams."""


@users.command("add")
@pass_ledger
@click.argument("name")
@click.option(
    "--role", "roles", multiple=True, default=["reviewer"], show_default=True, help=_ROLE_HELP
)
@click.option("--team", help="The team to put them in.")
@_server_option
@by_option
@json_option
def add_user(
    ledger: Ledger,
    name: str,
    roles: tuple[str, ...],
    team: str | None,
    server: str,
    by: str,
    as_json: bool,
) -> None:
    """Add a person, and print a link that signs them in once.

    For single sign-on, NAME is their email address.
    """
    _print_link(
        ledger, ledger.accounts.add(name, roles, team=team, by=by).name, server, by, as_json
    )


@users.command()
@pass_ledger
@click.argument("name")
@_server_option
@by_option
@json_option
def link(ledger: Ledger, name: str, server: str, by: str, as_json: bool) -> None:
    """Print a link that signs a person in once and lets them choose a password."""
    _print_link(ledger, name, server, by, as_json)


@users.command()
@pass_ledger
@click.argument("name")
@click.option("--role", "roles", multiple=True, help=f"Replaces their roles: {_ROLE_HELP}")
@click.option("--team", help='Their new team, or "" for none.')
@click.option("--enable/--disable", "active", default=None, help="Whether they may sign in.")
@click.option("--rename", "new_name", metavar="NAME", help="What they are called from now on.")
@by_option
@json_option
def change(
    ledger: Ledger,
    name: str,
    roles: tuple[str, ...],
    team: str | None,
    active: bool | None,
    new_name: str | None,
    by: str,
    as_json: bool,
) -> None:
    """Change a person's roles, team or name, or disable them. One owner must remain."""
    if not roles and team is None and active is None and new_name is None:
        raise click.UsageError(
            "Say what to change: --role, --team, --rename, --enable or --disable."
        )
    user = ledger.accounts.change(
        name, roles=roles or None, team=team, active=active, new_name=new_name, by=by
    )
    if as_json:
        _print_json(user)
    else:
        click.echo(user.summary)


@users.command()
@pass_ledger
@click.argument("name")
@click.option("--remove", is_flag=True, help="Leave them with no password.")
@by_option
def password(ledger: Ledger, name: str, remove: bool, by: str) -> None:
    """Set a person's password, from a prompt or standard input, and sign them out."""
    name = ledger.accounts.user(name).name
    if remove:
        chosen = None
    elif sys.stdin.isatty():
        chosen = click.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        chosen = sys.stdin.readline().rstrip("\r\n")
    ledger.accounts.set_password(name, chosen, by=by)
    click.echo(f"{'Removed' if remove else 'Set'} the password of {name}.")


@users.command()
@pass_ledger
@click.argument("name")
@click.option(
    "--question",
    "questions",
    multiple=True,
    help="Limit the team to this question. Repeat it for several; leave it out for all.",
)
@click.option("--rename", "new_name", metavar="NAME", help="Rename it, and keep its questions.")
@click.option("--remove", is_flag=True, help="Remove it, if it has no members.")
@by_option
@json_option
def team(
    ledger: Ledger,
    name: str,
    questions: tuple[str, ...],
    new_name: str | None,
    remove: bool,
    by: str,
    as_json: bool,
) -> None:
    """Add a team or set which questions it works on; or rename or remove it."""
    if bool(questions) + (new_name is not None) + remove > 1:
        raise click.UsageError("Give only one of --question, --rename and --remove.")
    if remove:
        ledger.accounts.remove_team(name, by=by)
        say(f"Team {name} is removed.", as_json, removed=name)
    elif new_name is not None:
        ledger.accounts.rename_team(name, new_name, by=by)
        say(f"Team {name} is now called {new_name}.", as_json, team=new_name)
    else:
        ledger.accounts.set_team(name, questions or None, by=by)
        text = f"Team {name} works on {', '.join(questions) or 'all questions'}."
        say(text, as_json, team=name, questions=questions or None)


@users.command("list")
@pass_ledger
@json_option
def list_users(ledger: Ledger, as_json: bool) -> None:
    """List people and teams."""
    people, teams = ledger.accounts.users(), ledger.accounts.teams()
    if as_json:
        _print_json({"users": people, "teams": teams})
        return
    rows = [(u.name, ", ".join(sorted(u.roles)), u.team or "", u.access) for u in people]
    _print_table("People", ("Name", "Roles", "Team", "Signs in with"), rows)
    if teams:
        limits = [(name, ", ".join(questions or ["all"])) for name, questions in teams.items()]
        _print_table("Teams", ("Team", "Questions"), limits)


@click.group()
def tokens() -> None:
    """Manage the tokens with which applications call the API."""


@tokens.command("add")
@pass_ledger
@click.argument("name")
@click.option(
    "--can",
    type=click.Choice(["decide", "review", "read"]),
    default="decide",
    show_default=True,
    help="What it is for: an application, a review tool, or something that only reads.",
)
@_server_option
@by_option
@json_option
def add_token(ledger: Ledger, name: str, can: str, server: str, by: str, as_json: bool) -> None:
    """Make a token for the application NAME, and print it this once."""
    from truing.accounts.tokens import sample_call

    token = ledger.accounts.add_token(name, can=can, by=by)
    if not as_json:
        click.echo("Copy this token now: only its hash is kept.", err=True)
    say(token, as_json, name=name, can=can, token=token)
    # Only a person is shown the token itself here: standard error is often kept as a log.
    shown = token if sys.stderr.isatty() else "TOKEN"
    if not as_json:
        click.echo(f"Try it with: {sample_call(server, shown, can)}", err=True)


@tokens.command()
@pass_ledger
@click.argument("name")
@by_option
@json_option
def revoke(ledger: Ledger, name: str, by: str, as_json: bool) -> None:
    """Revoke a token. Running servers refuse it within two seconds."""
    ledger.accounts.revoke_token(name, by=by)
    say(f"Revoked the token of {name}.", as_json, revoked=name)


@tokens.command("list")
@pass_ledger
@json_option
def list_tokens(ledger: Ledger, as_json: bool) -> None:
    """List tokens by name, revoked ones too."""
    found = ledger.accounts.tokens()
    if as_json:
        _print_json(found)
        return
    rows = [
        (
            t.name,
            f"{t.can} (limited)" if t.limited else t.can,
            f"{t.created_at:%F}",
            t.created_by,
            f"{t.revoked_at:%F}" if t.revoked_at else "",
        )
        for t in found
    ]
    _print_table("Application tokens", ("Name", "Can", "Made", "By", "Revoked"), rows)


def _print_link(ledger: Ledger, name: str, server: str, by: str, as_json: bool) -> None:
    url = ledger.accounts.sign_in_link(name, server, by=by)
    if not as_json:
        click.echo(f"Send this link to {name}. It works once, within a day.", err=True)
    say(url, as_json, name=name, link=url)


def _print_json(value: Any) -> None:
    from truing.result import to_json

    click.echo(to_json(value).encode())


def _print_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from truing.reports import render
    from truing.reports.blocks import Document, Table, Text

    table = Table(columns, rows, terminal_rows=len(rows))
    render.echo(Document(title, [table if rows else Text("There are none yet.")]))
