"""An item's attachments, for whoever holds one of its tasks."""

from fastapi import APIRouter, Request, Response

from truing.review.page_images import DRAWN_TYPES, draw_page
from truing.web.access import Reviewer, ledger_of

router = APIRouter()

_RUN_NOTHING = {"content-security-policy": "default-src 'none'; sandbox"}


@router.get("/review/tasks/{ticket}/files/{position}")
def download(request: Request, user: Reviewer, ticket: str, position: int) -> Response:
    """Give a file to save."""
    return as_download(*ledger_of(request).screens.attachment(user, ticket, position), position)


def as_download(data: bytes, media_type: str, position: int) -> Response:
    """Send an attachment as a file, which a browser will not open as part of this site."""
    name = f"attachment-{position + 1}.{media_type.partition('/')[2]}"
    headers = _RUN_NOTHING | {"content-disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.get("/review/tasks/{ticket}/files/{position}/pages/{number}")
def page(request: Request, user: Reviewer, ticket: str, position: int, number: int) -> Response:
    """Give one page, from 0, as a picture."""
    return as_picture(*ledger_of(request).screens.attachment(user, ticket, position), number)


def as_picture(data: bytes, media_type: str, number: int) -> Response:
    """Send one page of an attachment as a picture."""
    if media_type in DRAWN_TYPES:
        data, media_type = draw_page(data, media_type, number), "image/png"
    return Response(data, headers=_RUN_NOTHING, media_type=media_type)
