"""Where a question's labels came from, as an evidence pack tells it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec

from truing.reports import words
from truing.reports.blocks import Block, Table
from truing.status.queries import events_until
from truing.store.origins import read_imports
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_DOORS = {
    "audit": "a reviewer's blind answer",
    "adjudication": "an adjudicator's ruling",
    "outcome": "an outside outcome",
    "import": "an imported file",
    "review": "a reviewer's answer",
}


@dataclass(frozen=True, kw_only=True)
class ImportRecord:
    """A table of labels or outcomes, and what was declared of it."""

    time: datetime
    source: str
    """``"import"`` for labels, or ``"outcome"``."""
    by: str | None
    random: bool
    blind: bool
    labels: int
    """Those that the ledger did not hold already."""
    file: str | None = None
    """Its name. It is empty for a data frame, and None for an import of format 1."""
    first: datetime | None = None
    last: datetime | None = None
    """When the first and the last of its items occurred, if that was declared."""
    id: int | None = None
    covers: str | None = None
    """The answer for which it declares the outcomes complete, up to `last`."""


def imports_for(
    tx: Transaction, question: str, start: int, end: int, labels: Mapping[int, int]
) -> list[ImportRecord]:
    """List the imports from `start` until `end`, and the earlier files that could certify.

    `labels` is what `pack_queries.labels_by_import` gave.
    """
    found = []
    for event in events_until(tx, question, "import", end - 1)[::-1]:
        detail = msgspec.json.decode(event.detail)
        if "import_id" not in detail:  # all that format 1 kept of an import is this event
            declared = {name: detail[name] for name in ("source", "random", "blind", "labels")}
            found.append(ImportRecord(time=to_datetime(event.time), by=event.actor, **declared))
    for import_id, row in read_imports(tx, labels).items():
        if row.question != question:
            continue
        first, last = (
            None if time is None else to_datetime(time) for time in (row.first_time, row.last_time)
        )
        found.append(
            ImportRecord(
                time=to_datetime(row.time),
                source=row.source,
                by=row.actor,
                random=bool(row.random),
                blind=bool(row.blind),
                labels=labels[import_id],
                file=row.file,
                first=first,
                last=last,
                id=import_id,
                covers=row.covers,
            )
        )
    return [
        each
        for each in found
        if each.time >= to_datetime(start)
        or each.covers
        or (each.source == "import" and each.random and each.blind)
    ]


def import_blocks(imports: list[ImportRecord]) -> Iterator[Block]:
    """Show who declared what of each import, and when."""
    rows = [
        (
            f"{each.time:%Y-%m-%d}",
            {None: "not recorded", "": "a data frame"}.get(each.file, each.file or ""),
            each.by or "not named",
            _declaration(each),
            f"{each.labels:,}",
            _dates(each),
        )
        for each in imports
    ]
    if rows:
        yield Table(
            ("Imported", "File", "Declared by", "Declared as", "New labels", "Items occurred"),
            rows,
            "The period's imports, and earlier ones that could certify. Truing cannot check that a "
            "file was made as declared.",
            terminal_rows=8,
        )


def _declaration(record: ImportRecord) -> str:
    if record.covers:
        return f"complete for “{words.shorten(record.covers)}”"
    drawn = "random" if record.random else "selective"
    if record.source == "outcome":
        return f"{drawn} outcomes"
    return f"{drawn}, {'blind' if record.blind else 'assisted'}"


def _dates(record: ImportRecord) -> str:
    if record.covers:
        return f"up to {record.last:%Y-%m-%d}"
    if record.first and record.last:
        return f"{record.first:%Y-%m-%d} to {record.last:%Y-%m-%d}"
    return "when decided" if record.source == "outcome" else "undated"


def doors_text(counts: Mapping[str, int]) -> str:
    """Say how many labels came in each way.

    >>> doors_text({"outcome": 1200})
    '1,200 from an outside outcome'
    """
    parts = [f"{counts[door]:,} from {what}" for door, what in _DOORS.items() if door in counts]
    return words.listing(parts)
