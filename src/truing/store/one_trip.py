"""Recording decisions on PostgreSQL in one round trip, in which the server numbers them.

They were made before the turn, so one statement checks all that they assumed and then writes them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import starmap
from typing import Any, get_args, get_type_hints

import msgspec

from truing.errors import StorageError
from truing.store import contents, decisions, summaries, tasks
from truing.store.contents import Attachment
from truing.store.database import Database
from truing.store.reasons import Reasons
from truing.store.rows import DecisionRow
from truing.store.salted_hashes import seal
from truing.store.signals import SignalRow, sealed

MAX_ROWS = 512
MAX_BYTES = 4 * 2**20
"""Beyond these, round trips are the least of the cost, and COPY is quicker."""

# Each stored row is sought by a subquery of its own. A join's plan, made while the table was
# small and then kept, might read all of an index.
_ALREADY_DECIDED = """SELECT FROM given g WHERE
    (SELECT TRUE FROM decisions d WHERE d.item = g.item AND d.question = g.question)"""
_BODIES = """bodies AS (SELECT *, (SELECT body IS NOT DISTINCT FROM b.body
        FROM contents WHERE item = b.item) AS same
    FROM unnest(:body_items::text[], :bodies::text[], :body_salts::bytea[], :body_digests::bytea[])
    b (item, body, salt, digest))"""
_ADD_BODIES = """INSERT INTO contents (item, time, body, salt, digest)
    SELECT item, :time::bigint, body, salt, digest FROM bodies, turn WHERE same IS NULL"""
_ALREADY_ATTACHED = """SELECT FROM unnest(:file_items::text[]) f (item)
    WHERE (SELECT TRUE FROM attachments a WHERE a.item = f.item LIMIT 1)"""
_ADD_FILES = """INSERT INTO attachments (item, position, media_type, data, salt, digest, time)
    SELECT f.*, :time::bigint FROM turn, unnest(:file_items::text[], :positions::int[],
        :media_types::text[], :files::bytea[], :file_salts::bytea[], :file_digests::bytea[]) f"""
_ADD_REASONS = """INSERT INTO reasons (item, question, text, salt, digest, kind, time)
    SELECT r.*, 'review', :time::bigint FROM turn, unnest(:reason_items::text[], :questions::text[],
        :reasons::text[], :reason_salts::bytea[], :reason_digests::bytea[]) r"""
_ADD_SIGNALS = """INSERT INTO signals (decision_id, forecaster_id, ranker_score, body, salt, digest)
    SELECT latest + (s->>0)::bigint, (s->>1)::int, (s->>2)::float8, s->>3,
        decode(s->>4, 'base64'), decode(s->>5, 'base64')
    FROM turn, json_array_elements(:signals) s"""
_REASON_COLUMNS = ("reason_items", "questions", "reasons", "reason_salts", "reason_digests")
_BODY_COLUMNS = ("body_items", "bodies", "body_salts", "body_digests")
_FILE_COLUMNS = ("file_items", "positions", "media_types", "files", "file_salts", "file_digests")
# It fails, and so undoes the whole transaction, if another process has been there first.
_STILL_TO_SUMMARISE = "SELECT 1 / count(*) FROM ledger WHERE summarised = ? AND generation = ?"

_RowAsJson = msgspec.defstruct(
    "_RowAsJson", [(name, Any, None) for name in DecisionRow._fields], omit_defaults=True, gc=False
)
_BYTES = {name for name, kind in get_type_hints(DecisionRow).items() if bytes in get_args(kind)}
"""The columns that JSON holds in base 64."""


def _plain(value: Any) -> Any:
    """Give a NumPy scalar, or a subclass of text, as plain Python."""
    return str.__str__(value) if isinstance(value, str) else value.item()


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


@cache
def _statement(queued: bool, bodies: bool, files: bool, reasons: bool, signals: bool) -> str:
    """Write the statement. Its one row, if it wrote anything, holds the id before the first."""
    parts = ["given AS (SELECT * FROM json_populate_recordset(NULL::decisions, :rows))"]
    obstacles, following = [_ALREADY_DECIDED], []
    if queued:
        following += [decisions.adding_audits("made"), *tasks.opening("made")]
    if reasons:
        following.append(_ADD_REASONS)
    if signals:
        following.append(_ADD_SIGNALS)
    if bodies or files or reasons:
        obstacles.append(contents.ERASED)
    if bodies:
        parts.append(_BODIES)
        obstacles.append("SELECT FROM bodies WHERE NOT same")
        following.append(_ADD_BODIES)
    if files:
        obstacles.append(_ALREADY_ATTACHED)
        following.append(_ADD_FILES)
    names = DecisionRow._fields[1:]
    values = [f"decode(encode({n}, 'escape'), 'base64')" if n in _BYTES else n for n in names]
    parts += [
        f"""turn AS (SELECT (SELECT coalesce(max(id), 0) FROM decisions) AS latest FROM ledger
        WHERE generation = :generation {"".join(f" AND NOT EXISTS ({o})" for o in obstacles)})""",
        f"""made AS (INSERT INTO decisions (id, {", ".join(names)})
        SELECT latest + id, {", ".join(values)} FROM turn, given RETURNING *)""",
        *(f"part_{at} AS ({each})" for at, each in enumerate(following)),
    ]
    return f"WITH {', '.join(parts)} SELECT latest FROM turn"


def append(
    database: Database,
    generation: int,
    rows: Sequence[DecisionRow],
    bodies: Mapping[str, str],
    attachments: Mapping[str, Sequence[Attachment]],
    reasons: Reasons,
    signals: Sequence[SignalRow],
) -> bool:
    """Commit decisions that are numbered from 1, with their items' content, and say if it did.

    Nothing is written if the controls are no longer of that `generation`, if any is decided
    already, or if an item's content is erased or may differ from what is stored.
    """
    files = [(item, *each) for item, given in attachments.items() for each in enumerate(given)]
    if sum(map(len, bodies.values())) + sum(len(file.data) for *_, file in files) > MAX_BYTES:
        return False
    parameters: dict[str, Any] = {
        "rows": _encode([*starmap(_RowAsJson, rows)]),
        "generation": generation,
        "time": rows[0].time,
        "items": [*bodies, *attachments, *(item for item, _ in reasons)],
    }
    if bodies:
        texts = [(item, body, *seal(body)) for item, body in bodies.items()]
        parameters |= _as_columns(_BODY_COLUMNS, texts)
    if files:
        listed = [(item, at, f.media_type, f.data, *seal(f.data)) for item, at, f in files]
        parameters |= _as_columns(_FILE_COLUMNS, listed)
    if reasons:
        given = [(*key, text, *seal(text)) for key, text in reasons.items()]
        parameters |= _as_columns(_REASON_COLUMNS, given)
    if signals:
        parameters["signals"] = _encode(sealed(signals))
    queued = any(row.audited or row.route != "automate" for row in rows)
    statement = _statement(queued, bool(bodies), bool(files), bool(reasons), bool(signals))
    latest = database.write_at_once([(statement, parameters)])
    if latest is None:
        return False
    if summaries.is_due(latest + 1, latest + len(rows)):
        with suppress(StorageError):  # the decisions stand, and the next summary takes them in
            _summarise(database)
    return True


def _as_columns(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> dict[str, list[Any]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def _summarise(database: Database) -> None:
    """Count the latest decisions from a snapshot, and take the turn only to add the totals."""
    with database.draft() as tx:
        start = tx.execute("SELECT summarised, generation FROM ledger").fetchall()[0]
        summaries.summarise_decisions(tx, start[0])
    database.write_at_once([(_STILL_TO_SUMMARISE, start), *tx.writes])
