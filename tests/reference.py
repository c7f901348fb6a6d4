"""Writes the command reference from the commands' own help: ``python -m tests.reference``."""

from pathlib import Path

import click

from truing.cli.app import main

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from sections(command.get_command(context, child), child, context)


def text():
    about = "This page is the commands' own `--help`. `python -m tests.reference` rewrites it.\n"
    return "\n".join(["# Commands\n", about, *sections(main, "truing")])


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
