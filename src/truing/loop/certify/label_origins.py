"""Where an attempt's labels came from."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from typing import Any

import numpy as np

from truing.loop.audit_arrays import UNDATED
from truing.loop.audits import Audits
from truing.loop.turn import Turn
from truing.policy.limit import Door, LabelOrigin, Limit
from truing.stats.arrays import Ints
from truing.store.origins import ImportRow, read_imports
from truing.store.times import to_datetime, to_time
from truing.store.truths import Declarations

_MOST_NAMES = 3


def describe_labels(turn: Turn, audits: Audits, rows: Ints) -> tuple[LabelOrigin, ...]:
    """Describe the labels of some audits: each import's by itself, and the others by their door."""
    rows = rows[audits.arrays.resolved[rows]]
    groups = defaultdict[tuple[Any, int | None], list[int]](list)
    doors, import_ids = audits.texts("door")[rows], audits.texts("label_import")[rows]
    for row, door, import_id in zip(rows.tolist(), doors, import_ids, strict=True):
        groups[door, import_id if door == "import" else None].append(row)
    imports = read_imports(turn.tx, [import_id for _, import_id in groups if import_id])
    origins = []
    for (door, import_id), own in sorted(groups.items(), key=lambda group: -len(group[1])):
        origin = _origin(audits, np.array(own), door, imports.get(import_id or 0))
        if door == "outcome":
            origin = replace(origin, silent_until=_silence(audits, own, turn.declarations))
        origins.append(origin)
    return tuple(origins)


def _silence(
    audits: Audits, rows: list[int], declarations: Declarations
) -> tuple[tuple[str, str], ...]:
    """Give each covered answer, with the time of the last item that silence may have labelled."""
    times, labels = audits.arrays.time[rows], audits.texts("label")[rows]
    return tuple(
        (answer, to_datetime(int(covered.max())).isoformat())
        for answer, declared in declarations.items()
        if len(covered := times[(labels == answer) & (times <= declared.last_time)])
    )


def is_retracted(limit: Limit, declarations: Declarations) -> bool:
    """Say whether a limit rests on silence about items whose outcomes are no longer complete."""
    return any(
        declarations[answer].last_time < to_time(datetime.fromisoformat(until))
        for origin in limit.origins
        for answer, until in origin.silent_until
        if answer in declarations
    )


def _origin(audits: Audits, rows: Ints, came_by: Any, declared: ImportRow | None) -> LabelOrigin:
    door: Door = "queue" if came_by == "review" else came_by
    blind = {"queue": True, "review": False}.get(came_by)
    first, last = (int(end(audits.arrays.occurred[rows])) for end in (np.min, np.max))
    if declared and last == declared.first_time:  # its rows have no times of their own
        last = declared.last_time or last
    names = sorted(filter(None, set(audits.texts("actor")[rows])))
    by = ", ".join(names)
    # Evidence packs show a certificate, and name no reviewer.
    if len(names) > (0 if door == "queue" else _MOST_NAMES):
        by = "one person" if len(names) == 1 else f"{len(names):,} people"
    return LabelOrigin(
        door=door,
        labels=len(rows),
        blind=bool(declared.blind) if declared else blind,
        by=by,
        source=declared.file if declared else "",
        recorded=_day(declared.time) if declared else None,
        first_day=None if first == UNDATED else _day(first),
        last_day=None if first == UNDATED else _day(last),
        digest=sha256(np.sort(audits.arrays.id[rows]).astype("<i8").tobytes()).hexdigest()[:16],
    )


def _day(time: int) -> str:
    return f"{to_datetime(time):%Y-%m-%d}"
