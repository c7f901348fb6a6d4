"""Documents in a terminal."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text as Styled

from truing.reports.blocks import Block, Document, Facts, Figures, Note, Table, Text, Tone

WIDTH = 100
_STYLES: dict[Tone, str] = {"plain": "", "good": "green", "warning": "yellow", "bad": "red"}
# Characters that a terminal would obey, or that would reorder the figures beside them.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def text(document: Document) -> str:
    """Give a document as plain text."""
    return _render(document, Console(file=io.StringIO(), width=WIDTH, force_terminal=False))


def echo(document: Document) -> None:
    """Print a document, in colour if standard output is a terminal."""
    console = Console()
    if not console.is_terminal:
        console.width = 2 * WIDTH  # a file or a pipe has room for each row on one line
    encoding = console.encoding
    sys.stdout.write(_render(document, console).encode(encoding, "replace").decode(encoding) + "\n")
    sys.stdout.flush()


def _render(document: Document, console: Console) -> str:
    with console.capture() as capture:
        for part in _parts(document):
            width = None if isinstance(part, Grid) and part.show_header else WIDTH
            console.print(part, width=width)
    return "\n".join(line.rstrip() for line in capture.get().splitlines()).strip("\n")


def _parts(document: Document) -> Iterator[RenderableType]:
    yield _styled(document.title, "bold")
    if document.subtitle:
        yield _styled(document.subtitle, "dim")
    yield from _blocks(document.lead)
    for section in document.sections:
        hidden = section.page_only or section.folded
        if not hidden and (parts := list(_blocks(section.blocks))):
            yield from ("", _styled(section.title, "bold underline"), *parts[1:])


def _blocks(blocks: Sequence[Block]) -> Iterator[RenderableType]:
    for block in blocks:
        if parts := list(_block(block)):
            yield from ("", *parts)


def _block(block: Block) -> Iterator[RenderableType]:
    match block:
        case Text():
            yield _styled(block.text, _STYLES[block.tone])
        case Note(page_only=False):
            yield _styled(block.text, "dim")
        case Figures():
            grid = Grid.grid(padding=(0, 2))
            for figure in block.figures:
                value = _styled(figure.value, f"bold {_STYLES[figure.tone]}")
                grid.add_row(_styled(figure.label), value, _styled(figure.detail, "dim"))
            yield _wrapping_long_cells(grid)
        case Facts():
            grid = Grid.grid(padding=(0, 2))
            for name, fact in block.facts:
                grid.add_row(_styled(name, "dim"), _styled(fact))
            yield _wrapping_long_cells(grid)
        case Table() if block.rows and block.terminal_rows != 0:
            yield from _table(block)


def _table(table: Table) -> Iterator[RenderableType]:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    numeric = table.numeric()
    shown = [at for at in range(len(table.columns)) if at not in table.terminal_omits]
    for at in shown:
        grid.add_column(_styled(table.columns[at]), justify="right" if numeric[at] else "left")
    for row, tone in table.toned()[: table.terminal_rows]:
        grid.add_row(*(_styled(row[at]) for at in shown), style=_STYLES[tone])
    yield _wrapping_long_cells(grid)
    if hidden := len(table.rows) - grid.row_count:
        yield _styled(f"… and {hidden:,} more in the HTML page.", "dim")
    if table.caption:
        yield _styled(table.caption, "dim")


def _wrapping_long_cells(grid: Grid) -> Grid:
    """Wrap what does not fit: a figure cut short would be a wrong figure."""
    for column in grid.columns:
        column.overflow = "fold"
    return grid


def _styled(words: str, style: str = "") -> Styled:
    return Styled(_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], words), style.strip())
