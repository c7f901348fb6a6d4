"""An item's attachments, for whoever holds one of its tasks.

The screen gets only pictures. PDF and TIFF pages are drawn here, so that they show alike on every
device, regions can be marked on them, and nothing inside a file ever runs.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from fastapi import APIRouter, Request, Response

from truing.errors import NotFoundError
from truing.review import leases
from truing.review.session import ReviewerSession
from truing.store.transaction import Transaction
from truing.web.access import Reviewer, ledger_of

router = APIRouter()

MAX_PAGES = 500
"""Of one file. The rest can be read by downloading it."""

_PDF, _TIFF = "application/pdf", "image/tiff"
_LONGEST_SIDE = 2_200  # pixels
_INERT = {"content-security-policy": "default-src 'none'; sandbox"}
_DRAWING = threading.Lock()  # PDFium is not thread-safe, and this bounds the memory in use


def links_to(tx: Transaction, item: str, ticket: str) -> tuple[list[str], list[str]]:
    """Give the addresses of an item's pages, and of its whole files. They name only the task."""
    files = tx.execute(
        """SELECT position, media_type FROM attachments WHERE item = ? AND salt IS NOT NULL
        ORDER BY position""",
        (item,),
    ).fetchall()
    pages, downloads = [], []
    for position, media_type in files:
        downloads.append(f"/review/tasks/{ticket}/files/{position}")
        count = _count_pages(*_file(tx, item, position)) if media_type in (_PDF, _TIFF) else 1
        pages += [f"{downloads[-1]}/pages/{page}" for page in range(count)]
    return pages, downloads


@router.get("/review/tasks/{ticket}/files/{position}")
def download(request: Request, user: Reviewer, ticket: str, position: int) -> Response:
    """Give a file to save. A browser will not open it as part of this site."""
    data, media_type = ledger_of(request).beside_desk(user.name, _held_file, ticket, position)
    name = f"attachment-{position + 1}.{media_type.partition('/')[2]}"
    headers = _INERT | {"content-disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.get("/review/tasks/{ticket}/files/{position}/pages/{number}")
def page(request: Request, user: Reviewer, ticket: str, position: int, number: int) -> Response:
    """Give one page, from 0, as a picture."""
    data, media_type = ledger_of(request).beside_desk(user.name, _held_file, ticket, position)
    if media_type in (_PDF, _TIFF):
        data, media_type = _draw(data, media_type, number), "image/png"
    return Response(data, headers=_INERT, media_type=media_type)


def _held_file(desk: ReviewerSession, ticket: str, position: int) -> tuple[bytes, str]:
    return _file(desk.tx, leases.task_in_hand(desk, ticket).item, position)


def _file(tx: Transaction, item: str, position: int) -> tuple[bytes, str]:
    row = 0 <= position < 2**31 and tx.row(
        "SELECT data, media_type FROM attachments WHERE item = ? AND position = ?", (item, position)
    )
    if not row or row.data is None:
        raise NotFoundError("The item has no such attachment.")
    return row.data, row.media_type


@contextmanager
def _opened(data: bytes, media_type: str) -> Iterator[Any]:
    import pypdfium2
    from PIL import Image

    try:
        with _DRAWING:
            if media_type == _TIFF:
                with Image.open(io.BytesIO(data), formats=["TIFF"]) as image:
                    yield image
                return
            with closing(pypdfium2.PdfDocument(data)) as document:
                document.init_forms()  # or what was typed into a form would not be drawn
                yield document
    except Exception as error:  # both libraries raise many kinds for a damaged file
        raise NotFoundError("That page cannot be drawn. Download the file instead.") from error


def _count_pages(data: bytes, media_type: str) -> int:
    try:
        with _opened(data, media_type) as file:
            return min(len(file) if media_type == _PDF else int(file.n_frames), MAX_PAGES)
    except NotFoundError:
        return 1  # shown as a page that failed, rather than as nothing


def _draw(data: bytes, media_type: str, number: int) -> bytes:
    with _opened(data, media_type) as file:
        if media_type == _PDF:
            sheet = file[number]
            with closing(sheet.render(scale=_LONGEST_SIDE / max(sheet.get_size()))) as bitmap:
                picture = bitmap.to_pil().convert("RGB")
        else:
            file.seek(number)
            picture = file.convert("L" if file.mode in ("1", "L") else "RGB")
            picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(output := io.BytesIO(), "PNG", compress_level=1)
    return output.getvalue()
