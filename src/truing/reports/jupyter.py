"""Documents in a notebook.

Notebooks draw Plotly's media type themselves, offline. Sending charts that way keeps Plotly's
script, which is several megabytes, out of the saved file.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from itertools import groupby
from typing import Any

import msgspec

from truing.reports import html, terminal
from truing.reports.blocks import Chart, Document, Note, Section, Text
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
    waiting = replace(document, lead=(), sections=())
    for section in (Section("", document.lead), *document.sections):
        if section.folded:
            waiting = replace(waiting, sections=[*waiting.sections, section])
            continue
        title = section.title
        for is_chart, run in groupby(section.blocks, lambda block: isinstance(block, Chart)):
            for blocks in [[chart] for chart in run] if is_chart else [list(run)]:
                chart = blocks[0] if isinstance(blocks[0], Chart) else None
                shown = [Text(chart.title), Note(chart.caption)] if chart else blocks
                waiting = replace(waiting, sections=[*waiting.sections, Section(title, shown)])
                title = ""
                if chart:
                    yield from (waiting, chart)
                    waiting = Document("", ())
    if waiting.title or waiting.sections:
        yield waiting


def display(document: Document) -> None:
    """Publish a document as the output of the running cell."""
    for bundle in bundles(document):
        import_module("IPython.display").publish_display_data(bundle)
