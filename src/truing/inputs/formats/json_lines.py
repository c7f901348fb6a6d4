"""JSON Lines, and arrays of objects."""

from __future__ import annotations

import io
import json
import re
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl

from truing.errors import InputError, LimitError
from truing.inputs.formats.delimited import decode
from truing.inputs.formats.frames import as_frame

_GAP = r"(?:[\s,]|(?://|```).*\n?)*+"
"""What may stand between JSON values: spaces, commas, comments and a code fence."""
_JSON = re.compile(rf'{_GAP}(\[\s*)?\{{\s*"'.encode())


MAX_DEPTH = 64
_DEEP = re.compile(rb'(?:\[\s*|\{\s*"[^"]{0,99}"\s*:\s*){%d}' % MAX_DEPTH)


def is_json(start: bytes) -> bool:
    """Say whether a file's first bytes open a JSON object, in any Unicode encoding."""
    return bool(_JSON.match(start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")))


def read_json(data: Path | bytes, name: str, encoding: str | None) -> pl.DataFrame:
    """Read JSON Lines, or an array of objects."""
    content = data.read_bytes() if isinstance(data, Path) else data
    if content.count(b"[") + content.count(b"{") > content.count(
        b"\n"
    ) + MAX_DEPTH and _DEEP.search(content):
        raise LimitError(f"{name} has a value nested over {MAX_DEPTH} deep.")
    with suppress(pl.exceptions.PolarsError, ValueError, RecursionError):
        first = json.loads(io.BytesIO(content).readline())
        if isinstance(first, dict) and not encoding:
            # Polars has no limit of its own on nesting.
            msgspec.json.Decoder(msgspec.Raw).decode_lines(content)
            frame = pl.read_ndjson(content, infer_schema_length=None)
            # It also rounds long whole numbers that share a column with fractions.
            if not any((c.abs() >= 2**53).any() for c in frame if c.dtype.is_float()):
                return frame[list(dict.fromkeys([*first, *sorted(frame.columns)]))]
    # Python's own parser also takes the NaN that it writes for a missing score.
    text = decode(content, name, encoding)
    decoder, gap, records = json.JSONDecoder(), re.compile(_GAP), []
    at = gap.match(text).end()  # type: ignore[union-attr]
    try:
        while at < len(text):
            value, at = decoder.raw_decode(text, at)
            records += value if isinstance(value, list) else [value]
            at = gap.match(text, at).end()  # type: ignore[union-attr]
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno} is not JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise LimitError(f"{name} has a value that is too long, or nested too deeply.") from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} is not a table: each row must be a JSON object.")
    return as_frame(records).lazy().collect()
