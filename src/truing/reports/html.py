"""Documents as HTML: a standalone page, a notebook cell, or a fragment of a server's page."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from truing.reports.blocks import Block, Chart, Document, Link
from truing.result import to_json

_HERE = Path(__file__).parent


def assets() -> dict[str, Path]:
    """Name the files that a page with fragments must load, in order."""
    plotly = find_spec("plotly")  # importing it would cost more than the whole rendering
    assert plotly and plotly.origin
    return {
        "report.css": _HERE / "static" / "report.css",
        "charts.js": _HERE / "static" / "charts.js",
        "plotly.min.js": Path(plotly.origin).parent / "package_data" / "plotly.min.js",
    }


def fragment(content: Document | Sequence[Block], *, heading: bool = True) -> Markup:
    """Give a document or some blocks with no inline script or style, to embed in another page.

    That page loads `assets`. Without `heading`, the title and subtitle are left to it as well.
    """
    document = content if isinstance(content, Document) else Document("", content)
    return Markup(_macros().fragment(document, heading))


def page(document: Document) -> str:
    """Give a whole page that needs no network."""
    drawn = any(isinstance(block, Chart) for block in document.blocks())
    parts = [_macros().page(document, _asset("report.css"))]
    for name in ("charts.js", "plotly.min.js") if drawn else ():
        parts += ["<script>", _asset(name), "</script>"]  # a template would copy megabytes thrice
    return "".join([*parts, "</body></html>\n"])


def cell(document: Document) -> str:
    """Give a fragment that brings its own styles and runs no script. Charts are left out."""
    return str(_macros().cell(document, _asset("report.css")))


def _asset(name: str) -> str:
    return assets()[name].read_bytes().decode()


def _chart_data(figure: dict[str, Any]) -> Markup:
    # Inside a script element, only "<" can end the data early.
    return Markup(msgspec.json.format(to_json(figure), indent=-1).replace("<", "\\u003c"))


def _grouped_by_type(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    return [(kind, list(run)) for kind, run in groupby(blocks, lambda b: type(b).__name__)]


def _href(text: str) -> str:
    """Give where a link leads, unless following it could run script."""
    href = text.href if isinstance(text, Link) else ""
    return href if href.startswith(("/", "#", "?", "./", "../", "https://", "http://")) else ""


def templates(folder: Path) -> jinja2.Environment:
    """Load templates that escape every value, and fail on a name that they were not given."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


@cache
def _macros() -> Any:
    environment = templates(_HERE / "templates")
    environment.filters |= {"chart_data": _chart_data, "runs": _grouped_by_type, "href": _href}
    return environment.get_template("document.html").module
