"""An item's attachments, for whoever holds one of its tasks."""

from fastapi import APIRouter, Request, Response

from truing.web.access import Reviewer, ledger_of
from truing.web.downloads import as_download, as_picture

router = APIRouter()


@router.get("/review/tasks/{ticket}/files/{position}")
def download(request: Request, user: Reviewer, ticket: str, position: int) -> Response:
    """Give a file to save."""
    return as_download(*ledger_of(request).screens.attachment(user, ticket, position), position)


@router.get("/review/tasks/{ticket}/files/{position}/pages/{number}")
def page(request: Request, user: Reviewer, ticket: str, position: int, number: int) -> Response:
    """Give one page, from 0, as a picture."""
    return as_picture(*ledger_of(request).screens.attachment(user, ticket, position), number)
