"""The parts of a document. A result is presented once, as these, and rendered many ways.

Every string here is plain text. Renderers escape it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from truing.reports import words
from truing.stats.intervals import Rate

Tone = Literal["plain", "good", "warning", "bad"]


class Link(str):
    """Text that leads somewhere on a page. It can stand wherever a block takes a string."""

    href: str

    def __new__(cls, text: str, href: str) -> Self:
        link = super().__new__(cls, text)
        link.href = href
        return link


@dataclass(frozen=True)
class Text:
    """A paragraph. A tone other than plain sets it off as a call-out. `link` follows the text."""

    text: str
    tone: Tone = "plain"
    link: Link | None = None


@dataclass(frozen=True)
class Note:
    """Small print: an assumption, a definition or where a figure came from."""

    text: str
    page_only: bool = False


@dataclass(frozen=True)
class Figure:
    """One headline number, with its interval and denominator in `detail`."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = "plain"

    @classmethod
    def of(cls, label: str, rate: Rate) -> Self:
        """Show a rate."""
        return cls(label, words.percent(rate.estimate), words.detail(rate))

    @classmethod
    def of_labels(cls, label: str, rate: Rate, counted: str = "wrong") -> Self:
        """Show a rate that rests on labels: its interval alone, if many are unresolved."""
        if not rate.is_open:
            return cls.of(label, rate)
        drawn = rate.total + rate.unresolved
        detail = f"{rate.count:,} {counted} and {rate.unresolved:,} unsettled of {drawn:,}"
        return cls(label, words.interval(rate.lower, rate.upper), detail)


@dataclass(frozen=True)
class Figures:
    """Headline numbers side by side."""

    figures: Sequence[Figure]


@dataclass(frozen=True)
class Facts:
    """Names with their values, one a line."""

    facts: Sequence[tuple[str, str]]
    to_fill_in: bool = False
    """Whether a page leaves a line for each value to be written on."""


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells. Columns of numbers are aligned right, and no rows show nothing."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    tones: Sequence[Tone] = ()
    """A tone for each row, or none. Colour only stresses what a cell must also say."""
    terminal_rows: int | None = None
    """How many rows a terminal shows, if not all; 0 keeps the table for pages."""
    terminal_omits: Sequence[int] = ()
    """The positions of columns that a terminal leaves out, to stay narrow."""

    def numeric(self) -> list[bool]:
        """Say which columns hold figures. The first column names the row, so it never does."""
        cells = [[row[at] for row in self.rows[:50]] for at in range(len(self.columns))]
        return [at > 0 and _mostly_figures(column) for at, column in enumerate(cells)]

    def toned(self) -> list[tuple[Sequence[str], Tone]]:
        """Pair each row with its tone."""
        plain: Tone = "plain"
        return list(zip(self.rows, self.tones or [plain] * len(self.rows), strict=True))


def _mostly_figures(cells: Sequence[str]) -> bool:
    starts = [cell.lstrip("+-−±<>≤≥$€£ ")[:1] for cell in cells if cell not in ("–", "undefined")]
    return sum(start.isdigit() for start in starts) >= sum(start.isalpha() for start in starts)


@dataclass(frozen=True)
class Chart:
    """A Plotly figure as a plain dictionary, from `charts`. Terminals leave it out.

    Neighbouring charts share a row unless they are `wide`.
    """

    figure: dict[str, Any]
    title: str
    caption: str = ""
    wide: bool = False
    phone_layout: dict[str, Any] | None = None
    """Parts of the layout that a narrow screen uses instead, which `phone_key` then explains."""
    phone_key: str = ""


Block = Text | Note | Figures | Facts | Table | Chart


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. One that is `page_only` stays out of the terminal.

    So does one that is `folded`, which a page shows as a heading to open, and prints only if open.
    """

    title: str
    blocks: Sequence[Block]
    page_only: bool = False
    folded: bool = False


@dataclass(frozen=True)
class Document:
    """The answer first, in `lead`, and then the evidence."""

    title: str
    lead: Sequence[Block]
    sections: Sequence[Section] = ()
    subtitle: str = ""
    summary: Sequence[Block] = ()
    """What the short form adds to the lead, in place of the sections."""

    def short(self) -> "Document":
        """Give the lead and the summary, and any warning that the sections would have shown."""
        if not self.sections:
            return self
        warnings = [
            block
            for section in self.sections
            for block in section.blocks
            if is_warning(block) and not section.folded and block not in self.summary
        ]
        rest = Note("Add --full for the evidence, or --html for a page with charts.")
        return Document(self.title, [*self.lead, *warnings, *self.summary, rest], (), self.subtitle)

    def blocks(self) -> list[Block]:
        """List every block in reading order."""
        return [*self.lead, *(block for section in self.sections for block in section.blocks)]


def is_warning(block: Block) -> bool:
    """Say whether a block warns, and so must never be folded away."""
    return isinstance(block, Text) and block.tone in ("warning", "bad")
