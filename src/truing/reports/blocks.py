"""The parts of a document. A result is presented once, as these, and rendered many ways.

Every string here is plain text. Renderers escape it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Tone = Literal["plain", "good", "warning", "bad"]


@dataclass(frozen=True)
class Text:
    """A paragraph. A tone other than plain sets it off as a call-out."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Figure:
    """One headline number, with its interval and denominator in `detail`."""

    label: str
    value: str
    detail: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Figures:
    """Headline numbers side by side."""

    figures: Sequence[Figure]


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    """A Plotly figure as a plain dictionary. Terminals leave it out."""

    figure: dict[str, Any]
    title: str
    caption: str = ""


Block = Text | Figures | Table | Chart


@dataclass(frozen=True)
class Section:
    """Blocks under a heading."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """The answer first, in `lead`, and then the evidence."""

    title: str
    lead: Sequence[Block]
    sections: Sequence[Section] = ()
    subtitle: str = ""
