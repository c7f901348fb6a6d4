"""The feed of answers that have come to stand, and its cursors.

A cursor is the microsecond, by the wall clock, at which its entry was written, raised if need be to
keep cursors rising. Unlike an id, it is not issued again once a backup has been restored. So a
cursor that no entry has shows a restore, and the last entry before it is where the two parted.
An entry of format 1 has its id as its cursor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from secrets import randbelow
from time import time_ns
from typing import NamedTuple

from truing.errors import ConflictError
from truing.store.controls import stored
from truing.store.controls.cache import active_config
from truing.store.feed_page import Feed, Resolution
from truing.store.times import SECOND, to_datetime
from truing.store.transaction import Transaction

LAST_CURSOR = "(SELECT max(feed_cursor) FROM resolutions)"
_LATEST_CLOCK = 2**52  # whatever the clock says, cursors stay exact in JavaScript
_ID_OF_CURSOR = """SELECT id FROM resolutions WHERE feed_cursor = :after
    UNION ALL SELECT id FROM resolutions WHERE id = :after AND feed_cursor IS NULL"""


def items_since(tx: Transaction, entry: int) -> list[str]:
    """Name the items of the entries after the one with an id."""
    return tx.column(
        """SELECT (SELECT item FROM decisions WHERE id = r.decision_id) FROM resolutions r
        WHERE id > ?""",
        (entry,),
    )


def last_cursor(tx: Transaction) -> int | None:
    """Give `LAST_CURSOR`, which is None until an entry has a cursor of its own."""
    found: int | None = tx.value(f"SELECT {LAST_CURSOR}")
    return found


def cursors_after(last: int | None) -> Iterator[int]:
    """Give the cursors for new entries, given the ledger's `LAST_CURSOR`.

    Cursors must not run ahead of the clock, or entries written after a restore would seem older
    than a lost one. So every gap is shorter than the time that the writing takes. While the clock
    is behind the last cursor, the gaps are random, which makes a restored ledger unlikely to repeat
    a cursor.
    """
    now = min(time_ns() // 1000, _LATEST_CLOCK)
    if last is None or now > last:
        return count(now)
    return count(last + 1 + randbelow(500), 1 + randbelow(8))


class _FeedRow(NamedTuple):
    cursor: int
    question: str
    item: str
    answer: str | None
    source: str
    overturned: bool
    item_settled: bool
    time: int


def read_feed(tx: Transaction, after: int, limit: int) -> Feed:
    """Give the resolutions past a cursor. Ids rise in the order of commits, so none is skipped."""
    last_id = after and tx.value(_ID_OF_CURSOR, {"after": after})
    if last_id is None:
        raise ConflictError(
            f"The feed has no entry with the cursor {after}. The ledger has been restored from a "
            "backup made before that entry, or the cursor is not from this ledger. After a "
            f"restore, resume with after={_last_shared_cursor(tx, after)}; the answers that you "
            "read beyond that point are no longer recorded."
        )
    rows = tx.select(
        _FeedRow,
        """SELECT coalesce(r.feed_cursor, r.id), d.question, d.item, r.answer, r.source,
            r.overturned, r.item_settled, r.time
        FROM resolutions r
        JOIN decisions d ON d.id = r.decision_id WHERE r.id > ? ORDER BY r.id LIMIT ?""",
        (last_id, limit),
    )
    standard_form = _standard_forms(tx, {row.question for row in rows})
    resolutions = [
        Resolution(
            cursor=row.cursor,
            question=row.question,
            item=row.item,
            answer=row.answer,
            standard=standard_form(row),
            source=row.source,
            overturned=bool(row.overturned),
            item_settled=bool(row.item_settled),
            time=to_datetime(row.time),
        )
        for row in rows
    ]
    return Feed(resolutions=resolutions, cursor=rows[-1].cursor if rows else after)


def _standard_forms(tx: Transaction, names: set[str]) -> Callable[[_FeedRow], str | None]:
    """Make a reader of some questions' entries, each by the locale in force at its time."""
    versions = {
        name: stored.question_versions(tx, name)
        for name in names
        if not active_config(tx).question(tx, name).question.has_label_list
    }

    def standard_form(row: _FeedRow) -> str | None:
        if row.answer is None or not (known := versions.get(row.question)):
            return None
        at = len(known) - 1
        while at and known[at][0] > row.time:
            at -= 1
        return known[at][1].standard_form(row.answer)

    return standard_form


def _last_shared_cursor(tx: Transaction, lost: int) -> int:
    """Give the last cursor that whoever holds a lost one is sure to have read."""
    if lost > time_ns() // 1000 + SECOND:  # a clock was wrong, so the cursor tells no time
        return 0
    found: int = tx.value(
        """SELECT coalesce((SELECT max(feed_cursor) FROM resolutions WHERE feed_cursor < :lost),
            (SELECT max(id) FROM resolutions WHERE feed_cursor IS NULL AND id < :lost), 0)""",
        {"lost": lost},
    )
    return found
