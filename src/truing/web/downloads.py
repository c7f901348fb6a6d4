"""Sending a file to a browser: an attachment, a page of one, or a table."""

import codecs
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Response

from truing.review.page_images import DRAWN_TYPES, draw_page

_RUN_NOTHING = {"content-security-policy": "default-src 'none'; sandbox"}


def as_download(data: bytes, media_type: str, position: int) -> Response:
    """Send an attachment as a file, which a browser will not open as part of this site."""
    name = f"attachment-{position + 1}.{media_type.partition('/')[2]}"
    headers = _RUN_NOTHING | {"content-disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, media_type="application/octet-stream")


def as_picture(data: bytes, media_type: str, number: int) -> Response:
    """Send one page of an attachment as a picture."""
    if media_type in DRAWN_TYPES:
        data, media_type = draw_page(data, media_type, number), "image/png"
    return Response(data, headers=_RUN_NOTHING, media_type=media_type)


def as_csv(columns: Mapping[str, Sequence[Any]], name: str) -> Response:
    """Send some columns as a CSV file to save."""
    import polars as pl

    from truing.inputs.output.write import csv_bytes

    headers = {"content-disposition": f'attachment; filename="{name}"'}
    # Without the mark, Excel takes UTF-8 for the local code page.
    text = codecs.BOM_UTF8 + csv_bytes(pl.DataFrame(columns))
    return Response(text, headers=headers, media_type="text/csv")
