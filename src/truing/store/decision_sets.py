"""Finding decisions by question, route, state, day and cohort, however many there are.

An index on the decisions would slow every one of them, and serve only some pairs of filters.
Instead each value of each facet has the set of its decisions' ids, stored in blocks, and a search
intersects sets. Deciding never touches them: call `catch_up` before reading.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any, Literal, NamedTuple, get_args

import msgspec
import numpy as np

from truing.policy.scores import Coded
from truing.policy.values import cohort_key
from truing.stats.arrays import Bools, Ints
from truing.store import summaries
from truing.store.catching_up import Step, Summary
from truing.store.database import Database
from truing.store.facets import cohort_columns, texts
from truing.store.sql import LATEST_RESOLUTION, unindexed_text
from truing.store.times import DAY, to_date
from truing.store.transaction import Transaction

State = Literal[
    "waiting",
    "sent_back",
    "automated",
    "overturned",
    "answered",
    "ambiguous",
    "defaulted",
    "cancelled",
    "erased",
]
STATES: tuple[State, ...] = get_args(State)

BLOCK = 2**16
"""Ids to a block, so that a place in one takes two bytes."""
STEP = 2**14
"""Rows of each table to a transaction."""

# No state depends on whether a decision was drawn for audit, which a list must not give away.
_STATES = f"""SELECT d.id, CASE
    WHEN r.source = 'erasure' THEN 'erased'
    WHEN r.source = 'cancelled' THEN 'cancelled'
    WHEN r.source = 'default' THEN 'defaulted'
    WHEN r.id IS NOT NULL AND r.answer IS NULL THEN 'ambiguous'
    WHEN d.route <> 'automate' THEN CASE WHEN r.id IS NULL THEN 'waiting' ELSE 'answered' END
    WHEN (SELECT 1 FROM overturns WHERE decision_id = d.id) IS NOT NULL THEN 'overturned'
    WHEN (SELECT 1 FROM tasks WHERE decision_id = d.id AND {unindexed_text("purpose")} = 'review'
            LIMIT 1) IS NOT NULL
        AND (SELECT 1 FROM labels WHERE decision_id = d.id LIMIT 1) IS NULL
        AND (SELECT 1 FROM erasures WHERE item = d.item LIMIT 1) IS NULL THEN 'sent_back'
    ELSE 'automated' END
    FROM decisions d LEFT JOIN resolutions r ON r.id = {LATEST_RESOLUTION}
    WHERE d.id IN [?] AND d.route <> 'imported'"""

_NEW = "s.id > ? AND s.id <= ?"
_IS_AUTOMATED = "(SELECT route FROM decisions WHERE id = s.decision_id) = 'automate'"
_CHANGED_BY = {
    "resolutions": f"SELECT decision_id FROM resolutions s WHERE {_NEW}",
    "labels": f"SELECT decision_id FROM labels s WHERE {_NEW} AND {_IS_AUTOMATED}",
    "tasks": f"""SELECT decision_id FROM tasks s
        WHERE {_NEW} AND purpose = 'review' AND {_IS_AUTOMATED}""",
    "erasures": f"""SELECT d.id FROM erasures s CROSS JOIN decisions d
        WHERE {_NEW} AND d.item = s.item AND d.route = 'automate'""",
}
"""For each table whose new rows may change a state, the decisions that a range of them touch."""
# `overturns` holds only the labels that the daily summaries have taken in.
_LAST_IDS = """SELECT (SELECT coalesce(max(id), 0) FROM decisions),
    (SELECT coalesce(max(id), 0) FROM resolutions), summarised_labels,
    (SELECT coalesce(max(id), 0) FROM tasks), (SELECT coalesce(max(id), 0) FROM erasures)
    FROM ledger"""
_SAVE = """INSERT INTO decision_sets (facet, value, block, members) VALUES (?, ?, ?, ?)
    ON CONFLICT (facet, value, block) DO UPDATE SET members = excluded.members"""

_Key = tuple[str, str, int]
"""A facet, a value and a block."""


class _Progress(msgspec.Struct, frozen=True):
    """The last id of each table that has been taken in."""

    decisions: int = 0
    resolutions: int = 0
    labels: int = 0
    tasks: int = 0
    erasures: int = 0


_SUMMARY = Summary("decision_sets", _Progress)


def states(tx: Transaction, ids: Sequence[int]) -> dict[int, State]:
    """Give the state of each of some decisions, apart from any that were imported."""
    return dict(tx.execute(_STATES, (tx.list(ids),)).fetchall())


class Among(NamedTuple):
    """The condition that a facet has one of some values."""

    facet: str
    values: Sequence[str]


def find(
    tx: Transaction, conditions: Sequence[Among], before: int, *, only: Sequence[int] | None = None
) -> Iterator[int]:
    """Give the ids below `before` of the decisions that meet every condition, the latest first.

    There must be a condition. `only` limits the search to a few ids.
    """
    where = "FROM decision_sets WHERE facet = ? AND value IN [?]"
    wanted = [(each.facet, tx.list(each.values)) for each in conditions]
    held = [set(tx.column(f"SELECT DISTINCT block {where}", each)) for each in wanted]
    if only is not None:
        held.append({each // BLOCK for each in only})
    blocks = sorted((b for b in set.intersection(*held) if b * BLOCK < before), reverse=True)
    size = 1
    while blocks:  # a few at first, since the latest usually fills the page
        some, blocks, size = blocks[:size], blocks[size:], min(4 * size, 64)
        met = np.full((len(some), BLOCK // 8), 255, np.uint8)
        for each in wanted:
            either = np.zeros_like(met)
            statement = f"SELECT block, members {where} AND block BETWEEN ? AND ?"
            for block, members in tx.execute(statement, (*each, some[-1], some[0])).fetchall():
                if block in some:
                    either[some.index(block)] |= _bitmap(members)
            met &= either
        for at in np.flatnonzero(met.any(axis=1)):
            ids = _marked(met[at]) + some[at] * BLOCK
            if only is not None:
                ids = ids[np.isin(ids, only)]
            yield from map(int, ids[ids < before][::-1])


def days_between(tx: Transaction, first: str, last: str) -> Among:
    """Make the condition that a decision is of a day from `first` to `last`, written as in ISO."""
    statement = """SELECT DISTINCT value FROM decision_sets
        WHERE facet = 'day' AND value BETWEEN ? AND ?"""
    return Among("day", tx.column(statement, (first, last)))


# A set is stored as its places in order, two bytes each, or as a bitmap if that is no longer.


def _stored(places: Ints) -> bytes:
    if len(places) < BLOCK // 16:
        return places.astype("<u2").tobytes()
    return np.packbits(_flags(places)).tobytes()


def _extended(members: bytes, places: Ints) -> bytes:
    """Add to a stored set some places that come after all of its own."""
    if len(members) + 2 * len(places) < BLOCK // 8:
        return members + places.astype("<u2").tobytes()
    return _stored(np.concatenate([_places(members), places]))


def _places(members: bytes) -> Ints:
    if len(members) < BLOCK // 8:
        return np.frombuffer(members, "<u2").astype(np.intp)
    return _marked(_bitmap(members))


def _bitmap(members: bytes) -> Any:
    if len(members) < BLOCK // 8:
        return np.packbits(_flags(_places(members)))
    return np.frombuffer(members, np.uint8)


def _flags(places: Ints) -> Bools:
    flags = np.zeros(BLOCK, bool)
    flags[places] = True
    return flags


def _marked(bitmap: Any) -> Ints:
    return np.flatnonzero(np.unpackbits(bitmap).view(bool))


def catch_up(database: Database) -> None:
    """Take in all that has been recorded so far."""
    summaries.catch_up(database)
    with database.read() as tx:
        goal = _Progress(*tx.execute(_LAST_IDS).fetchall()[0])
    _SUMMARY.catch_up(database, partial(_next_step, goal=goal))


def _next_step(tx: Transaction, done: _Progress, goal: _Progress) -> Step[_Progress] | None:
    def further(*tables: str) -> _Progress:
        ends = {each: min(getattr(done, each) + STEP, getattr(goal, each)) for each in tables}
        ahead = {each: end for each, end in ends.items() if end > getattr(done, each)}
        return msgspec.structs.replace(done, **ahead)

    # States change only once their decisions are in the sets.
    if (reached := further("decisions")) != done:
        sets = _with_new_decisions(tx, done.decisions, reached.decisions)
    elif (reached := further(*_CHANGED_BY)) != done:
        sets = _with_new_states(tx, done, reached)
    else:
        return None
    return Step(reached, partial(_save, sets=sets), is_last=reached == goal)


def _save(tx: Transaction, sets: Mapping[_Key, bytes]) -> None:
    tx.many(_SAVE, [(*key, members) for key, members in sets.items()])


def _read(tx: Transaction, keys: Sequence[_Key]) -> defaultdict[_Key, bytes]:
    """Give the stored sets of one facet. Any other is empty."""
    values, blocks = (tx.list({key[at] for key in keys}) for at in (1, 2))
    found = tx.execute(
        """SELECT facet, value, block, members FROM decision_sets
        WHERE facet = ? AND value IN [?] AND block IN [?]""",
        (keys[0][0], values, blocks),
    )
    return defaultdict(bytes, {row[:3]: row[3] for row in found.fetchall()})


def _grouped(facet: str, column: Coded, ids: Ints) -> dict[_Key, Ints]:
    """Divide rising ids into the places that they take in each set of a facet."""
    ids, codes = ids[column.codes >= 0], column.codes[column.codes >= 0]
    order = np.argsort(codes, kind="stable")
    codes, (blocks, places) = codes[order], np.divmod(ids[order], BLOCK)
    starts = np.flatnonzero(np.diff(codes, prepend=-1) | np.diff(blocks, prepend=-1))
    groups = zip(codes[starts].tolist(), blocks[starts].tolist(), strict=True)
    keys = [(facet, column.names[code], block) for code, block in groups]
    spans = pairwise([*starts.tolist(), len(places)])
    return {key: places[start:end] for key, (start, end) in zip(keys, spans, strict=True)}


def _with_new_decisions(tx: Transaction, after: int, last: int) -> dict[_Key, bytes]:
    """Give the sets that some new decisions join, each in the state in which it was made."""
    rows = tx.execute(
        f"""SELECT id, time / {DAY}, question, route, cohorts FROM decisions s
        WHERE {_NEW} AND route <> 'imported' ORDER BY id""",
        (after, last),
    ).fetchall()
    if not rows:
        return {}
    # `zip(*rows)` makes an iterator of each row. So many set off the garbage collector, which
    # stops every thread of a server.
    numbers, day_of, *rest = ([*map(itemgetter(at), rows)] for at in range(5))
    ids, (question, route, cohorts) = np.array(numbers), map(texts, rest)
    days, day_codes = np.unique(day_of, return_inverse=True)
    is_automated = np.array([name == "automate" for name in route.names], np.intp)
    facets = {
        "question": question,
        "route": route,
        "state": Coded(is_automated[route.codes], ["waiting", "automated"]),
        "day": Coded(day_codes, [to_date(int(day)).isoformat() for day in days]),
    }
    for name, column in cohort_columns(cohorts).items():
        # Format 1 may hold one value in two spellings.
        facets[f"cohort:{name}"] = texts([*map(cohort_key, column.names), None])[column.codes]
    sets = {}
    for facet, column in facets.items():
        if added := _grouped(facet, column, ids):
            held = _read(tx, [*added])
            for key, places in added.items():
                sets[key] = _extended(held[key], places)
    return sets


def _with_new_states(tx: Transaction, done: _Progress, reached: _Progress) -> dict[_Key, bytes]:
    """Give the sets of states that change when each decision touched is put where it now is."""
    touched: set[int] = set()
    for table, statement in _CHANGED_BY.items():
        after, last = getattr(done, table), getattr(reached, table)
        if after < last:
            touched.update(tx.column(statement, (after, last)))
    if not (now := states(tx, sorted(touched))):
        return {}
    ids, sets = np.array(sorted(now)), dict[_Key, bytes]()
    added = _grouped("state", texts([now[each] for each in ids.tolist()]), ids)
    blocks = {block for _, _, block in added}
    held = _read(tx, [("state", state, block) for state in STATES for block in blocks])
    for block in blocks:
        moved = ids[ids // BLOCK == block] % BLOCK
        for key in [("state", state, block) for state in STATES]:
            flags = _flags(_places(held[key]))
            flags[moved] = False
            flags[added.get(key, moved[:0])] = True
            if (members := _stored(np.flatnonzero(flags))) != held[key]:
                sets[key] = members
    return sets
