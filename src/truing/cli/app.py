"""The ``truing`` command: finds each subcommand and turns errors into exit statuses."""

from importlib import import_module
from typing import Any

import click

from truing.errors import TruingError, did_you_mean

# Heading, then module: its commands. A command is the module's attribute of that name, with a
# trailing underscore where Python reserves the word.
_SECTIONS = {
    "Work on files": {
        "report": "report",
        "fit": "fit",
        "apply": "apply",
        "sample": "sample",
        "compare": "compare",
        "count": "count",
        "drift": "drift",
        "plan": "plan",
        "reviewers": "reviewers",
        "example": "example",
    },
    "Run a ledger": {
        "settings": "init configure",
        "tables": "decide import",
        "records": "export erase verify",
        "serve": "serve",
        "users": "users tokens",
        "review": "review",
    },
    "Steer a ledger": {
        "policies": "publish rollback pause resume",
        "loop": "check alarms approve decline changed",
        "status": "status",
        "evidence": "evidence",
        "simulate": "simulate",
        "demo": "demo",
    },
}
_MODULE_OF_COMMAND = {
    name: module
    for modules in _SECTIONS.values()
    for module, names in modules.items()
    for name in names.split()
}


class BadInput(click.ClickException):
    """Ends the command with a message and exit status 2."""

    exit_code = 2


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF_COMMAND)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _MODULE_OF_COMMAND:
            ctx.fail(f"No such command {cmd_name!r}. {did_you_mean(cmd_name, _MODULE_OF_COMMAND)}")
        module = vars(import_module(f"truing.cli.{_MODULE_OF_COMMAND[cmd_name]}"))
        command: click.Command = module.get(f"{cmd_name}_") or module[cmd_name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in _SECTIONS.items():
            names = " ".join(modules.values()).split()
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{n:9}", self.get_command(ctx, n).get_short_help_str(90)) for n in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TruingError as error:
            raise BadInput(str(error)) from error


@click.group(
    "truing",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done, 1 a gate or alarm failed, 2 bad input.",
)
@click.version_option(package_name="truing")
def main() -> None:
    """Automate what the evidence certifies, and send the rest to people.

    Start with: truing report FILE --max-error 2%
    """
