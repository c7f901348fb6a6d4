"""A hash chain over the ledger's records, sealed in batches away from the serving path.

The chain shows that a sealed record was changed, removed or slipped in. Whoever can write the
database can also rebuild the whole chain, so it is evidence only up to a checkpoint that is kept
elsewhere. Erasable values are covered through their salted digests, so erasure leaves it whole.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256

import msgspec

from truing.errors import InputError
from truing.result import Result
from truing.store.events import read_events
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

SEALED = {
    "answers": "decision_id question purpose time reviewer team blind ?value changed error_class "
    "seconds digest",
    "attachments": "item position time media_type digest",
    "contents": "item time digest",
    "controls": "question time body",
    "decisions": "item question forecaster_id controls_id time route ?predicted score calibrated "
    "?answer policy_version threshold certified inclusion base_rate audited cohorts amount "
    "probabilities region digest",
    "erasures": "item time answers event_id",
    "events": "time kind question actor reason detail",
    "forecasters": "question model ?wording labels time",
    "imports": "question time source actor random blind file fingerprint items first_time "
    "last_time covers last_decision",
    "labels": "decision_id time ?value source random blind actor digest",
    "notes": "answer_id seeded_answer_id item digest",
    "policies": "question version forecaster_id time origin body",
    "reasons": "item question kind time actor digest",
    "resolutions": "decision_id time ?answer source overturned item_settled digest",
    "scores": "decision_id forecaster_id time ?predicted score probabilities digest",
    "seeded_answers": "known_id question time reviewer team shown passed seconds",
    "settings": "question time body loosens",
    "signals": "decision_id forecaster_id ranker_score digest",
    "trainings": "forecaster_id time actor trained_until",
}
"""The columns that are hashed beside the id; one marked ? only in rows that have no digest.

Changing a table's list would break every seal already made. A new table can be added freely.
"""
SEALED_IF_SET = {
    "answers": "via sent_by",
    "decisions": "cluster import_id occurred_time refusal diverted head_start",
    "events": "signed_in",
    "forecasters": "digest",
    "labels": "import_id",
    "resolutions": "feed_cursor",
}
"""The columns that format 2 added. They are hashed apart, for the rows in which any has a value.

So a seal of format 1 still matches, and stops matching if one of its rows is given such a value.
"""
_ROWS_AT_ONCE = 20_000
_encode = msgspec.msgpack.Encoder().encode
_SELECT_LAST_IDS = "SELECT " + ", ".join(f"(SELECT max(id) FROM {table})" for table in SEALED)

Reach = dict[str, int]
"""The last id of each table that a seal covers."""


@dataclass(frozen=True)
class Seal:
    """One link of the chain."""

    id: int
    time: int
    reach: Reach
    digest: bytes

    @property
    def checkpoint(self) -> str:
        """What to keep elsewhere, to show later that nothing up to here has changed."""
        return f"{self.id}:{self.digest.hex()}"


_BEFORE_FIRST_SEAL = Seal(0, 0, {}, b"")


@dataclass(frozen=True, kw_only=True)
class ChainCheck(Result):
    """Whether the sealed records are as they were."""

    ok: bool
    seals: int
    records: int
    unsealed: int
    """Records added since the last check, of which the chain says nothing yet."""
    checkpoint: str | None
    problems: tuple[str, ...]


def last_ids(tx: Transaction) -> Reach:
    """Give the last id in each sealed table."""
    ids = tx.execute(_SELECT_LAST_IDS).fetchall()[0]
    return {table: last_id for table, last_id in zip(SEALED, ids, strict=True) if last_id}


def last_seal(tx: Transaction) -> Seal:
    """Give the head of the chain."""
    return next(iter(_read_seals(tx, "ORDER BY id DESC LIMIT 1")), _BEFORE_FIRST_SEAL)


def checkpoint(tx: Transaction) -> str | None:
    """Give the head of the chain as a checkpoint, or None before the first seal."""
    return seal.checkpoint if (seal := last_seal(tx)).id else None


def next_seal(tx: Transaction, time: int) -> Seal | None:
    """Hash what has been recorded since the last seal, if anything has. This only reads."""
    last = last_seal(tx)
    grown = {
        table: last_id
        for table, last_id in last_ids(tx).items()
        if last_id > last.reach.get(table, 0)
    }
    if not grown:
        return None
    reach = last.reach | grown
    return Seal(last.id + 1, time, reach, _digest(tx, last, time, reach))


def add_seal(tx: Transaction, seal: Seal) -> None:
    """Append a seal, unless another has taken its place or `drop_seals` has run meanwhile."""
    dropped = "SELECT 1 FROM events WHERE kind = 'reseal' AND id > ?"
    if not tx.value(dropped, (seal.reach.get("events", 0),)):
        tx.execute(
            "INSERT INTO seals (id, time, reach, digest) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            (seal.id, seal.time, msgspec.json.encode(seal.reach).decode(), seal.digest),
        )


def drop_seals(tx: Transaction, rows: Mapping[str, int]) -> int | None:
    """Remove the first seal that covers one of some tables' `rows`, and all later ones.

    Return its number. The caller records a ``reseal`` event in the same transaction.
    """
    for seal in _read_seals(tx, "ORDER BY id"):
        if any(seal.reach.get(table, 0) >= row for table, row in rows.items()):
            tx.execute("DELETE FROM seals WHERE id >= ?", (seal.id,))
            return seal.id
    return None


def verify(tx: Transaction, checkpoint: str | None = None) -> ChainCheck:
    """Hash every sealed record again, and compare with an earlier `checkpoint` if there is one."""
    wanted = None if checkpoint is None else _parse_checkpoint(checkpoint)
    problems, last, seals = [], _BEFORE_FIRST_SEAL, _read_seals(tx, "ORDER BY id")
    for seal in seals:
        if seal.id != last.id + 1:
            problems.append(f"The seals between {last.id} and {seal.id} are missing.")
        elif seal.digest != _digest(tx, last, seal.time, seal.reach):
            covered = ", ".join(
                f"{table} {after + 1} to {last_id}"
                for table, after, last_id in _new_id_ranges(last, seal.reach)
            )
            problems.append(
                f"Records have changed since seal {seal.id} was made on "
                f"{to_datetime(seal.time):%Y-%m-%d %H:%M} UTC. It covers {covered}."
            )
        last = seal
    if wanted and not any(seal.checkpoint == wanted for seal in seals):
        problems.append(
            "The chain does not hold that checkpoint: records were rewritten or cut off since, "
            "or it belongs to another ledger."
        )
        problems += [
            f"An erasure on {event.time:%Y-%m-%d} made the seals from {first} on anew, so the "
            "checkpoints that they had before cannot be checked."
            for event in read_events(tx, kind="reseal")
            if (first := event.detail["first_seal"])
        ]
    sealed = sum(last.reach.values())
    return ChainCheck(
        ok=not problems,
        seals=len(seals),
        records=sealed,
        unsealed=max(0, sum(last_ids(tx).values()) - sealed),
        checkpoint=last.checkpoint if seals else None,
        problems=tuple(problems),
    )


def _parse_checkpoint(checkpoint: str) -> str:
    text = "".join(checkpoint.split()).lower()  # a printed one may be broken across lines
    if not re.fullmatch(r"[1-9]\d{0,17}:[0-9a-f]{64}", text):
        raise InputError(
            f"{checkpoint[:100]!r} is not a checkpoint, which is a number, a colon and 64 "
            "hexadecimal digits. Copy the whole of it from an evidence pack or from truing check."
        )
    return text


def _read_seals(tx: Transaction, order: str) -> list[Seal]:
    return [
        Seal(number, time, _decode_reach(reach), bytes(digest))
        for number, time, reach, digest in tx.execute(
            f"SELECT id, time, reach, digest FROM seals {order}"
        ).fetchall()
    ]


def _decode_reach(text: str) -> Reach:
    try:
        return msgspec.json.decode(text, type=Reach)
    except msgspec.MsgspecError:  # the seal then fails to match, like any altered record
        return {}


def _new_id_ranges(last: Seal, reach: Reach) -> list[tuple[str, int, int]]:
    """List the tables that grew since a seal, with the last id then and the last id in `reach`."""
    spans = ((table, last.reach.get(table, 0), reach.get(table, 0)) for table in sorted(SEALED))
    return [(table, after, last_id) for table, after, last_id in spans if last_id > after]


def _digest(tx: Transaction, last: Seal, time: int, reach: Reach) -> bytes:
    """Hash the previous seal together with every record between it and `reach`."""
    digest = sha256(_encode([last.digest, last.id + 1, time, sorted(reach.items())]))
    for table, after, last_id in _new_id_ranges(last, reach):
        for statement in _select_sealed(table):
            done = after
            while done < last_id and (rows := tx.execute(statement, (done, last_id)).fetchall()):
                digest.update(_encode([table, rows]))
                done = rows[-1][0]
    return digest.digest()


@cache
def _select_sealed(table: str) -> list[str]:
    """Return the statements that read what is hashed of a table, for a range of ids."""
    columns = ", ".join(
        f"CASE WHEN digest IS NULL THEN {name[1:]} END" if name[0] == "?" else name
        for name in SEALED[table].split()
    )
    rows, page = f"FROM {table} WHERE id > ? AND id <= ?", f"ORDER BY id LIMIT {_ROWS_AT_ONCE}"
    statements = [f"SELECT id, {columns} {rows} {page}"]
    if added := SEALED_IF_SET.get(table, "").split():
        any_set = " OR ".join(f"{name} IS NOT NULL" for name in added)
        statements.append(f"SELECT id, {', '.join(added)} {rows} AND ({any_set}) {page}")
    return statements
