"""Results shown in a terminal, a page or a notebook. Each renderer is loaded on first use."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from truing.files import PathLike, write_text
from truing.reports.blocks import Document

if TYPE_CHECKING:
    from truing.result import Result


def present(result: Result | Document) -> Document:
    """Give the document that a result's presenter makes of it."""
    return result if isinstance(result, Document) else resolve_name(result.presenter)(result)


def page(result: Result | Document, path: PathLike | None = None) -> str:
    """Give one self-contained page, and save it too if there is a `path`."""
    from truing.reports import html

    content = html.page(present(result))
    if path is not None:
        write_text(path, content)
    return content


def notebook(result: Result | Document) -> str:
    """Give HTML for a notebook cell, with no script and so no charts."""
    from truing.reports import html

    return html.cell(present(result))


def display(result: Result | Document) -> None:
    """Show a result in IPython, leaving its charts for the notebook's own Plotly to draw."""
    from truing.reports import jupyter

    jupyter.display(present(result))


def text(result: Result | Document) -> str:
    """Give what a terminal would show, without colour."""
    from truing.reports import terminal

    return terminal.text(present(result))


def echo(result: Result | Document) -> None:
    """Print to standard output, in colour if that is a terminal."""
    from truing.reports import terminal

    terminal.echo(present(result))
