"""Reading a policy from its JSON file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from truing.errors import InputError, LimitError
from truing.files import PathLike

if TYPE_CHECKING:
    from truing.policy.policy import Policy

FORMAT = 2
MAX_BYTES = 64 * 2**20


def read_policy(kind: type[Policy], path: PathLike) -> Policy:
    """Read a file, and refuse one whose certified threshold has been edited."""
    try:
        with Path(path).open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the policy {path}: {error.strerror}.") from None
    if len(text) > MAX_BYTES:
        raise LimitError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a policy.")
    policy = parse_policy(kind, text, str(path))
    stated = policy.certificate and policy.certificate.threshold
    limits = policy.certificate.limits if policy.certificate else ()
    if len(limits) == 1 and limits[0].value is None and limits[0].threshold != stated:
        raise InputError(
            f"{path} states the certified threshold as both {stated} and "
            f"{limits[0].threshold}, so it has been edited. To set a threshold of your own, "
            "use truing fit --threshold."
        )
    return policy


def parse_policy(kind: type[Policy], text: str | bytes, name: str) -> Policy:
    """Read JSON of any format up to the present one. An error calls the text `name`."""
    import json  # unlike msgspec, it reads the encodings that Windows editors save

    try:
        fields = json.loads(text)
        version = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise ValueError(f"its format is {version}, so it needs a newer Truing")
        if version not in (1, FORMAT):
            raise ValueError("it has no format number; make one with truing fit")
        return msgspec.convert(fields | {"format": FORMAT}, kind)  # Format 2 only adds keys.
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"{name} cannot be used as a policy: {error}.") from None
