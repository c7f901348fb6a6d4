"""Options that many commands share, and printing a result."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truing.errors import InputError
from truing.rates import parse_rate

if TYPE_CHECKING:
    from truing.result import Result


class _RateType(click.ParamType[float]):
    name = "rate"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> float:
        try:
            return parse_rate(value, "It", closed=True)
        except InputError as error:
            self.fail(str(error), param, ctx)


RATE = _RateType()

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
full_option = click.option(
    "--full", is_flag=True, help="Print the evidence too, and not only the answer."
)
html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False),
    metavar="OUT",
    help="Also write one self-contained HTML page.",
)
confidence_level_option = click.option(
    "--confidence-level",
    type=RATE,
    default="95%",
    show_default=True,
    help="How sure intervals and certificates are.",
)
show_option = click.option(
    "--show",
    multiple=True,
    metavar="COLUMN",
    help="Show this column, such as the item's text, beside the rows that are listed.",
)
max_error_option = click.option(
    "--max-error",
    multiple=True,
    metavar="[NAME=]RATE",
    callback=lambda _context, _option, values: values or None,
    help="The most errors you accept among automated items, such as 2%. Repeat it for one per "
    "answer (approve=1%) or per cohort (region:north=1%).",
)
per_option = click.option(
    "--per",
    type=click.Choice(["item", "document"]),
    help="With document, --max-error is the share of documents that may have a wrong automated "
    "value, of those in which anything is automated.  [default: item]",
)
document_option = click.option(
    "--document", metavar="COLUMN", help="The column of documents' ids, if it has another name."
)
signals_option = click.option(
    "--signals",
    multiple=True,
    metavar="A,B,C",
    callback=lambda _context, _option, values: ",".join(values) or None,
    help="Columns that may tell right answers from wrong ones, or the built-in answer, margin, "
    "format and length. A ranking is learnt from them, and kept if it does better.",
)


def show(result: Result, *, as_json: bool, html: str | None = None, full: bool = True) -> None:
    """Print a result, or its short form, and write its page if one was asked for."""
    if html:
        result.to_html(html)
    if as_json:
        click.echo(result.to_json().encode())  # JSON is UTF-8, whatever the console's encoding
    else:
        from truing.reports import render

        document = render.present(result)
        render.echo(document if full else document.short())
    if html:
        click.echo(f"Wrote {html}", err=True)


def keep_apart(source: str | None, *outputs: str | None) -> None:
    """Refuse to write one of a command's files over another."""
    paths = [Path(name).resolve() for name in (source, *outputs) if name and name != "-"]
    for path in paths:
        if paths.count(path) > 1:
            raise InputError(
                f"{path.name} is named twice, and would be overwritten. Choose another name."
            )


def keep_json_apart(output: str, as_json: bool) -> None:
    """Refuse to print a table's rows and a JSON summary on one stream."""
    if as_json and output == "-":
        raise click.UsageError("--json prints a summary, so the rows need a file: add -o OUT.")
