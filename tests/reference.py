"""Writes the reference pages from the code's own help: ``python -m tests.reference``."""

import inspect
from pathlib import Path

import click

import truing
from truing.cli.app import main

DOCS = Path(__file__).parent.parent / "docs"
INTERNAL = ("_", "screens")  # the last serves the web service alone
REWRITTEN = "`python -m tests.reference` rewrites this page"


def helps(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from helps(command.get_command(context, child), child, context)


def rows(owner):
    """A table of the public names, each with its required arguments and its first line."""
    yield "| Name | Does |\n|---|---|"
    for name in (name for name in dir(owner) if not name.startswith(INTERNAL)):
        value, call = getattr(owner, name), ""
        if inspect.isfunction(value):
            given = [p for p in inspect.signature(value).parameters.values() if p.name != "self"]
            needed = [
                p.name + "=" * (p.kind is p.KEYWORD_ONLY)
                for p in given
                if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            ]
            call = f"({', '.join(needed + ['…'] * (len(needed) < len(given)))})"
        yield f"| `{name}{call}` | {inspect.getdoc(value).splitlines()[0]} |"


def pages():
    commands = [f"# Commands\n\n{REWRITTEN} from `--help`.\n", *helps(main, "truing")]
    python = [
        f"# Python\n\n`help(name)` gives every argument. {REWRITTEN}.\n",
        "A result is a frozen record with `to_dict`, `to_json` and `to_html`, and shows itself in a"
        "\nterminal or a notebook. Bad input raises a `TruingError`.\n",
        "## truing\n",
        *rows(truing),
        "\n## Ledger\n",
        *rows(truing.Ledger),
        "",
    ]
    return {DOCS / "commands.md": "\n".join(commands), DOCS / "python.md": "\n".join(python)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
