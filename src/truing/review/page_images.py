"""Having the pages of PDF and TIFF attachments drawn, by processes apart from the server.

The screen gets only pictures, so that pages show alike on every device, regions can be marked on
them, and nothing inside a file ever runs.
"""

import atexit
import os
import struct
import subprocess
import sys
import threading
from contextlib import suppress

from truing.errors import NotFoundError
from truing.review import page_drawer
from truing.review.page_drawer import COUNT, REPLY, REQUEST

MAX_PAGES = 500
"""Of one file. The rest can be read by downloading it."""
MAX_SECONDS = 10.0
"""For one page."""

_PDF, _TIFF = "application/pdf", "image/tiff"
DRAWN_TYPES = (_PDF, _TIFF)

_PLACES = threading.Semaphore(2)
_FILES = [threading.Lock() for _ in range(256)]
"""A file's pages take turns, so that a slow one leaves a place for other files."""
_idle: list[subprocess.Popen[bytes]] = []


def count_pages(data: bytes, media_type: str) -> int:
    """Count the pages of a PDF or TIFF file, up to `MAX_PAGES`."""
    count = _ask(data, media_type, COUNT)
    return min(int(count), MAX_PAGES) if count else 1  # a page that failed, rather than nothing


def draw_page(data: bytes, media_type: str, number: int) -> bytes:
    """Draw one page, counted from 0, as a PNG. Raise NotFoundError if it cannot be drawn."""
    turn = _FILES[hash(data) % len(_FILES)]
    if 0 <= number < MAX_PAGES and turn.acquire(timeout=MAX_SECONDS):
        try:
            if picture := _ask(data, media_type, number):
                return picture
        finally:
            turn.release()
    raise NotFoundError(
        "That page cannot be drawn: it is damaged, or needs too much time or memory. "
        "Download the file instead."
    )


def _ask(data: bytes, media_type: str, number: int) -> bytes | None:
    """Return a drawer's answer, or None if it ended without one."""
    with _PLACES:
        drawer = _take_drawer()
        assert drawer.stdin and drawer.stdout
        with suppress(OSError, struct.error):
            drawer.stdin.write(REQUEST.pack(media_type == _PDF, number, MAX_SECONDS, len(data)))
            drawer.stdin.write(data)
            drawer.stdin.flush()
            (length,) = REPLY.unpack(drawer.stdout.read(REPLY.size))
            if len(answer := drawer.stdout.read(length)) == length:
                _idle.append(drawer)
                return answer
        _end(drawer)
        return None


def _take_drawer() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (drawer := _idle.pop()).poll() is not None:
            _end(drawer)
        return drawer
    return subprocess.Popen(
        [sys.executable, "-P", page_drawer.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # The PDF library may load NumPy, whose threads would each reserve much of the memory.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def _end(drawer: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), drawer:
        drawer.kill()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
