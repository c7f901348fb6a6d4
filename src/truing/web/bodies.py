"""Bodies in and out. Their limits are checked before any parser spends memory on them."""

from codecs import BOM_UTF8
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from anyio import to_thread
from fastapi import Form, Request, Response

from truing.errors import InputError, LimitError

T = TypeVar("T")
Field = Annotated[str, Form()]

MAX_API_BYTES = 32 * 2**20
MAX_PAGE_BYTES = 2**20
MAX_NESTING = 64
MAX_VALUES = 2_000_000

_JSON_TYPE = (b"content-type", b"application/json")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))


def check_shape(body: bytes) -> None:
    """Refuse JSON that is nested too deep, or that holds too many values for its size."""
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING and len(body) <= MAX_VALUES:
        return
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    marks = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    closing = (marks == ord("]")) | (marks == ord("}"))
    # A value follows each comma and each opening bracket.
    if len(marks) - np.count_nonzero(closing) > MAX_VALUES:
        raise LimitError(f"The body holds more than {MAX_VALUES:,} values. Send smaller batches.")
    steps = np.where(closing[marks != ord(",")], np.int8(-1), np.int8(1))
    if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise LimitError(f"The body is nested more than {MAX_NESTING} levels deep. Flatten it.")


def decode(body: bytes, kind: type[T]) -> T:
    """Parse a JSON body as `kind`, naming the member at fault."""
    check_shape(body)
    try:
        # .NET and PowerShell may send a byte order mark.
        decoded: T = _decoder(kind).decode(body.removeprefix(BOM_UTF8))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read the body: {str(error)[:300]}.") from None
    return decoded


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


async def read_json(request: Request, kind: type[T]) -> T:
    """Give a request's JSON body as `kind`."""
    return decode(await request.body(), kind)


def is_light(body: bytes) -> bool:
    """Say whether a body is cheap enough to handle on the event loop."""
    return len(body) < 2**18 and body.count(b",") < 1000


class EncodedJson(Response):
    """A reply that is already JSON. It is quicker to make than a general one."""

    status_code, media_type, background = 200, "application/json", None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), _JSON_TYPE]


def json_response(value: object) -> Response:
    """Give a value as the body of a reply."""
    return EncodedJson(msgspec.json.encode(value))


async def answer_body(request: Request, work: Callable[[bytes], object]) -> Response:
    """Reply with what a function makes of the body, in a thread. Large bodies take turns."""
    body = await request.body()
    limiter = None if is_light(body) else request.app.state.large_bodies
    return await to_thread.run_sync(lambda: json_response(work(body)), limiter=limiter)
