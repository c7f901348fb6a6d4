"""Drawing the pages of PDF and TIFF attachments.

The screen gets only pictures, so that pages show alike on every device, regions can be marked on
them, and nothing inside a file ever runs.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from truing.errors import NotFoundError

MAX_PAGES = 500
"""Of one file. The rest can be read by downloading it."""

_PDF, _TIFF = "application/pdf", "image/tiff"
DRAWN_TYPES = (_PDF, _TIFF)
_LONGEST_SIDE = 2_200  # pixels
_DRAWING = threading.Lock()  # PDFium is not thread-safe, and this bounds the memory in use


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


def count_pages(data: bytes, media_type: str) -> int:
    """Count the pages of a PDF or TIFF file, up to `MAX_PAGES`."""
    try:
        with _opened(data, media_type) as file:
            return min(len(file) if media_type == _PDF else int(file.n_frames), MAX_PAGES)
    except NotFoundError:
        return 1  # shown as a page that failed, rather than as nothing


def draw_page(data: bytes, media_type: str, number: int) -> bytes:
    """Draw one page, counted from 0, as a PNG. Raise NotFoundError if it cannot be drawn."""
    with _opened(data, media_type) as file:
        if media_type == _PDF:
            page = file[number]
            with closing(page.render(scale=_LONGEST_SIDE / max(page.get_size()))) as bitmap:
                picture = bitmap.to_pil().convert("RGB")
        else:
            file.seek(number)
            picture = file.convert("L" if file.mode in ("1", "L") else "RGB")
            picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(output := io.BytesIO(), "PNG", compress_level=1)
    return output.getvalue()
