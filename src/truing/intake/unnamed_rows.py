"""Labelled rows that have no ids: naming them, and knowing them when they come again.

A file may come again as it was, in another order, with rows added or with labels filled in. So its
rows are matched by what they say to those of each earlier file. An earlier file that is found whole
is the same items. One that is found in part may or may not be, and then evidence is refused.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np

from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.intake.queries import UNNAMED, UnnamedRow
from truing.intake.rows import cells
from truing.stats.arrays import Ints

if TYPE_CHECKING:
    from truing.intake.checked_table import CheckedTable

_TELLING_SCORES = 30
"""The distinct scores from which a file is not taken to lie within another by chance."""
# Rows are compared on the first so many of their score, answer, truth and cohorts.
_EVERYTHING, _TRUTH, _ANSWER, _SCORE = 4, 3, 2, 1


def made_up_ids(scored: Scored, *, evidence: bool) -> list[str]:
    """Name rows after the whole file and their places in it once sorted, so that order is no part.

    A field's values are erasable and ids are not, so only whether they were right is used.
    """
    said: list[Any] = [np.nan_to_num(scored.correct, nan=-1), np.nan_to_num(scored.score, nan=-1)]
    if scored.question.has_label_list:
        said += [scored.expected.codes, scored.predicted.codes]
    ties = [column.codes for column in scored.cohorts.values()]
    if scored.time is not None:
        ties.append(scored.time.view(np.int64))
    order = np.lexsort([*ties, *said])
    in_order = np.stack(said).astype("<f8")[:, order]
    name = blake2b(in_order.tobytes() + bytes([evidence]), digest_size=5).hexdigest()
    return [f"{UNNAMED}{name}-{place + 1}" for place in np.argsort(order).tolist()]


def with_earlier_ids(
    table: CheckedTable,
    rows: Ints,
    stored: Iterable[UnnamedRow],
    period: tuple[int, int] | None,
    *,
    evidence: bool,
) -> CheckedTable:
    """Give some of a table's `rows` the ids under which they were imported before, without ids.

    `period` is when the table's items occurred.
    """
    files = defaultdict(list)
    for row in stored:
        files[row.item.rpartition("-")[0]].append(row)
    if not files:
        return table
    matcher, in_doubt = _Matcher(table, rows), dict[int, str]()
    for earlier in files.values():
        if evidence and not any(row.audited for row in earlier):
            continue
        found = matcher.find(earlier, corrected=True)
        may_repeat = not table.has_ids and _may_overlap(earlier, period)
        is_telling = len({row.score for row in earlier}) >= _TELLING_SCORES
        is_same_file = earlier[0].item in matcher.row_of
        if len(found) == len(earlier) and (may_repeat or is_telling or is_same_file):
            matcher.known |= found
        elif may_repeat:
            in_doubt |= matcher.find(earlier, corrected=False)
    known = in_doubt | matcher.known
    if len(matcher.known) < len(known) < len(rows):
        if evidence:
            raise InputError(
                f"{table.source.name} has no ids, and {len(known) - len(matcher.known):,} of its "
                "rows look like part of an earlier import that had none, so they might be counted "
                "twice. Import only the new rows, with an id column; or import a file that holds "
                "all the earlier rows too."
            )
        known = matcher.known
    items, bodies = table.items.copy(), None if table.bodies is None else table.bodies.copy()
    items[[*known]] = [*known.values()]
    if bodies is not None:  # of several rows that say the same, any may have been matched
        bodies[[*known]] = None
    return replace(table, items=items, bodies=bodies)


def _may_overlap(earlier: Sequence[UnnamedRow], period: tuple[int, int] | None) -> bool:
    first, last = earlier[0].first_time, earlier[0].last_time
    if period is None or first is None or last is None:
        return True
    return first <= period[1] and period[0] <= last


class _Matcher:
    """Finds stored rows among a table's."""

    def __init__(self, table: CheckedTable, rows: Ints) -> None:
        self.known: dict[int, str] = {}
        """The stored id of each row that has been recognised."""
        self.row_of: dict[str, int] = dict(zip(table.items[rows], rows.tolist(), strict=True))
        self._rows_saying: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        if table.scored.time is not None:  # of rows that say the same, the oldest came first
            rows = rows[np.argsort(table.scored.time[rows], kind="stable")]
        columns = (table.scored.score, table.predicted, table.expected, table.cohort_texts)
        for row, *said in zip(rows.tolist(), *(cells(c[rows]) for c in columns), strict=True):
            for width in (_EVERYTHING, _TRUTH, _ANSWER, _SCORE):
                self._rows_saying[tuple(said[:width])].append(row)

    def find(self, earlier: Sequence[UnnamedRow], *, corrected: bool) -> dict[int, str]:
        """Match stored rows to rows not yet `known`. With `corrected`, a truth may have changed."""
        found = {self.row_of[row.item]: row.item for row in earlier if row.item in self.row_of}
        for width in (_EVERYTHING, _TRUTH, *((_ANSWER, _SCORE) if corrected else ())):
            matched, wanted = {*found.values()}, defaultdict(list)
            for row in earlier:
                said = (row.score, row.predicted, row.truth, row.cohorts)[:width]
                if row.item not in matched and self._may_match(row, said):
                    wanted[said].append(row.item)
            for said, items in wanted.items():
                alike = self._rows_saying.get(said, ())
                free = [at for at in alike if at not in self.known and at not in found]
                found.update(zip(free, items, strict=False))
        return found

    def _may_match(self, row: UnnamedRow, said: tuple[Any, ...]) -> bool:
        """Say whether so little is enough to know a stored row by."""
        if len(said) == _SCORE:
            return row.erased
        if len(said) == _ANSWER:
            return row.truth is None or len(self._rows_saying.get(said, ())) == 1
        return True
