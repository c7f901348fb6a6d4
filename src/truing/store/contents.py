"""What an item is: its text or fields, and attached images or PDFs. It can all be erased."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from truing.errors import ConflictError, InputError, LimitError
from truing.policy.given import is_missing
from truing.store.salted_hashes import seal
from truing.store.sql import unindexed_number
from truing.store.transaction import Transaction

MAX_CONTENT = 2**20
MAX_ATTACHMENT = 32 * 2**20
MAX_ATTACHMENTS = 100

_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF....WEBP": "image/webp",
    b"II[*]\0": "image/tiff",
    b"MM\0[*]": "image/tiff",
}


class Attachment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An image or a PDF that reviewers see beside an item.

    Attributes
    ----------
    data
        The file's bytes: at most 32 MiB of PDF, PNG, JPEG, GIF, WebP or TIFF.
    media_type
        Its type, such as ``"image/png"``. The ledger takes that from the first bytes, whatever is
        stated here.

    Examples
    --------
    >>> Attachment(b"%PDF-1.7").checked().media_type
    'application/pdf'
    """

    data: bytes
    media_type: str = ""

    def checked(self) -> Attachment:
        """Check the attachment's size and type.

        Returns
        -------
        Attachment
            The same bytes, with their true `media_type`.

        Raises
        ------
        InputError
            If it is no PDF or image.
        LimitError
            If it is too large.
        """
        if len(self.data) > MAX_ATTACHMENT:
            raise LimitError(f"An attachment is over {MAX_ATTACHMENT >> 20} MiB, the limit.")
        for signature, media_type in _SIGNATURES.items():
            if re.match(signature, self.data, re.DOTALL):
                return Attachment(self.data, media_type)
        raise InputError("An attachment must be a PDF, or a PNG, JPEG, GIF, WebP or TIFF image.")


def _plain(value: Any) -> Any:
    """Give what a row of a data frame may hold in a form that JSON has."""
    if is_missing(value):
        return None
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def content_body(content: Any) -> str | None:
    """Give the stored form of an item's text, or of its named values."""
    if content is None:
        return None
    if not isinstance(content, str | dict | list):
        raise InputError(f"content must be text or named values, not {type(content).__name__}.")
    try:
        body = _encode(content)
    except (TypeError, ValueError, RecursionError) as error:
        reason = "it nests too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"content cannot be stored as JSON: {reason}.") from None
    if len(body) > MAX_CONTENT:
        raise LimitError(f"content is over {MAX_CONTENT >> 20} MiB, the limit for one item.")
    return body.decode()


def conflict(item: str, what: str) -> ConflictError:
    """Give the error for a different input under an id already used."""
    return ConflictError(
        f"Item {item!r} is already recorded with {what}, and a record is never rewritten. "
        "Give a changed item an id of its own."
    )


# Items whose content may not be stored again: it was erased, or their retention has run out.
# The index of items finds a few rows, where that of ids would read every expired decision.
ERASED = f"""SELECT item, NULL FROM erasures WHERE item IN [:items]
    UNION ALL SELECT item, NULL FROM decisions
    WHERE (SELECT contents_expired FROM ledger) > 0 AND item IN [:items]
        AND {unindexed_number("id")} <= (SELECT contents_expired FROM ledger)"""


def erased(tx: Transaction, items: Sequence[str]) -> set[str]:
    """Give those of the items whose content has been erased, or is past its retention."""
    return set(tx.column(ERASED, {"items": tx.list(items)}))


def new_bodies(tx: Transaction, bodies: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Give those of some items' `content_body` that are yet to be kept, or raise on a conflict."""
    known = dict(
        tx.execute(
            f"SELECT item, body FROM contents WHERE item IN [:items] UNION ALL {ERASED}",
            {"items": tx.list([item for item, _ in bodies])},
        ).fetchall()
    )
    new = {}
    for item, body in bodies:
        if item not in known:
            known[item] = new[item] = body
        elif known[item] not in (None, body) and not _same_json(known[item], body):
            raise conflict(item, "other content")
    return new


def store_bodies(tx: Transaction, bodies: Sequence[tuple[str, str]], time: int) -> None:
    """Keep each item's `content_body`. A repeat changes nothing, and never undoes an erasure."""
    rows = [(item, time, body, *seal(body)) for item, body in new_bodies(tx, bodies).items()]
    tx.insert("contents", ("item", "time", "body", "salt", "digest"), rows)


def _same_json(first: str, second: str) -> bool:
    return bool(msgspec.json.decode(first) == msgspec.json.decode(second))


def store_attachments(
    tx: Transaction, item: str, attachments: Sequence[Attachment], time: int
) -> None:
    """Keep an item's checked attachments, as `store_bodies` keeps its content."""
    if erased(tx, [item]):
        return
    if known := read_attachments(tx, item):
        if known != list(attachments):
            raise conflict(item, "other attachments")
        return
    for position, each in enumerate(attachments):
        row = (item, position, time, each.media_type, each.data, *seal(each.data))
        names = ("item", "position", "time", "media_type", "data", "salt", "digest")
        tx.insert("attachments", names, [row])


def read_content(tx: Transaction, item: str) -> Any:
    """Give an item's text or named values, or None if it has none or they are erased."""
    body = tx.value("SELECT body FROM contents WHERE item = ?", (item,))
    return None if body is None else msgspec.json.decode(body)


def read_attachments(tx: Transaction, item: str) -> list[Attachment]:
    """Give an item's attachments in order, unless they are erased."""
    found = tx.execute(
        """SELECT data, media_type FROM attachments
        WHERE item = ? AND salt IS NOT NULL ORDER BY position""",
        (item,),
    )
    return [Attachment(*row) for row in found.fetchall()]
