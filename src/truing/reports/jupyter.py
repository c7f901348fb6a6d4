"""Documents in a notebook.

Notebooks draw Plotly's media type themselves, offline. Sending charts that way keeps Plotly's
script, which is several megabytes, out of the saved file.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

import msgspec

from truing.reports import html, terminal
from truing.reports.blocks import Block, Chart, Document, Note, Section, Text
from truing.result import to_json


def bundles(document: Document) -> Iterator[dict[str, Any]]:
    """Split a document into outputs, each keyed by media type."""
    plain = terminal.text(document)  # all that a console shows, so it goes with the first output
    for part in _parts(document):
        if isinstance(part, Chart):
            figure = msgspec.json.decode(to_json(part.figure))
            yield {"application/vnd.plotly.v1+json": figure | {"config": {"displayModeBar": False}}}
        else:
            yield {"text/html": html.cell(part)} | ({"text/plain": plain} if plain else {})
            plain = ""


def _parts(document: Document) -> Iterator[Document | Chart]:
    """Cut a document at each chart, whose title and caption end the part before it."""
    head, sections = replace(document, lead=()), []
    for section in (Section("", document.lead), *document.sections):
        blocks: list[Block] = []
        sections.append(replace(section, blocks=blocks))
        for block in section.blocks:
            if not isinstance(block, Chart) or section.folded:
                blocks.append(block)
                continue
            blocks += [Text(block.title), Note(block.caption)]
            yield from (replace(head, sections=sections), block)
            head, blocks = Document("", ()), []
            sections = [Section("", blocks)]
    yield replace(head, sections=sections)


def display(document: Document) -> None:
    """Publish a document as the output of the running cell."""
    for bundle in bundles(document):
        import_module("IPython.display").publish_display_data(bundle)
