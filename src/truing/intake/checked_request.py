"""A request for a decision, after the checks that a ledger and a remote client both make."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import msgspec

from truing.errors import InputError, LimitError
from truing.inputs.providers.payloads import plain
from truing.intake import requests
from truing.intake.requests import AttachmentLike, DecisionRequest
from truing.policy.given import (
    MAX_NAME,
    MAX_SIGNALS,
    checked_text,
    is_float,
    is_missing,
    one_value,
    read_amount,
    read_number,
)
from truing.policy.values import cohort_key, label_key
from truing.store.contents import MAX_ATTACHMENT, MAX_ATTACHMENTS, Attachment, content_body

Requests = Iterable[DecisionRequest | Mapping[str, Any]]


class CheckedRequest(msgspec.Struct):
    """A request, after the checks that need no database."""

    request: DecisionRequest
    item: str
    cohorts: Mapping[str, str]
    cohorts_text: str | None
    amount: float | None
    cluster: str | None
    body: str | None
    attachments: Sequence[Attachment]
    review: str | None
    signals: dict[str, Any]

    @classmethod
    def of(cls, request: DecisionRequest) -> CheckedRequest:
        """Check a request."""
        checked_text(request.question, "A question's name")
        return cls(
            request,
            requests.item_id(request.item),
            *requests.read_cohorts(request.cohorts),
            read_amount(request.amount),
            None if request.cluster is None else cluster_name(request.cluster),
            None if is_missing(request.content) else content_body(request.content),
            () if request.attachments is None else read_attachments(request.attachments),
            None if request.review is None else requests.review_reason(request.review),
            {} if request.signals is None else read_signals(request.signals),
        )

    def named_in(self, error: InputError) -> InputError:
        """Give an error again, saying that it is about this request."""
        return type(error)(f"Item {self.item!r}, {self.request.question!r}: {error}")


def check_requests(given: Requests) -> list[CheckedRequest]:
    """Check a caller's requests. An error says which of several is at fault."""
    listed, entries = requests.several(given, DecisionRequest), []
    try:
        for request in listed:
            entries.append(CheckedRequest.of(request))
    except InputError as error:
        if len(listed) == 1:
            raise
        raise type(error)(f"Request {len(entries) + 1:,} of {len(listed):,}: {error}") from None
    return entries


def cluster_name(cluster: object) -> str | None:
    """Give the form in which a cluster's id is hashed, or None if there is none.

    >>> cluster_name(7.0), cluster_name(" ACME "), cluster_name("")
    ('7', 'acme', None)
    """
    if is_missing(cluster):
        return None
    if not isinstance(cluster, str | Real) and not hasattr(cluster, "urn"):
        raise InputError(
            f"cluster must be text, a number or a UUID, not {type(cluster).__name__}. Give the id "
            "of the item's customer or document."
        )
    return cohort_key(checked_text(str(cluster), "cluster")) or None


def read_signals(signals: Mapping[str, Any]) -> dict[str, Any]:
    """Give signals as plain numbers, truths and text, without those that are missing.

    >>> read_signals({"agrees": True, "pages": 2, "second": float("nan"), "source": None})
    {'agrees': True, 'pages': 2}
    """
    if not hasattr(signals, "keys"):
        raise InputError('signals must map names to values, as in {"source": "scan"}.')
    read = dict(signals)
    _check_signal_names(*read)
    for name, value in [*read.items()]:
        kind = type(value)
        if kind is bool or (kind is int and abs(value) < 2**53):
            continue
        if kind is float and math.isfinite(value):
            continue
        if kind is str and len(value) <= MAX_NAME and value.isprintable():
            continue
        read[name] = _plain_signal(value, f"The signal {name!r}")
        if read[name] is None:
            del read[name]
    return read


def _plain_signal(value: Any, what: str) -> Any:
    if (value := one_value(value, what)) is None:
        return None
    if is_float(value):
        return read_number(value, what) if math.isfinite(value) else None
    value = plain(value)
    if isinstance(value, int) and abs(value) < 2**53:
        return value
    return checked_text(str(value), what)


@lru_cache(maxsize=256)
def _check_signal_names(*names: str) -> None:
    """Raise unless these can name the signals of one item."""
    if len(names) > MAX_SIGNALS:
        raise LimitError(f"An item has {len(names):,} signals, and the limit is {MAX_SIGNALS}.")
    if len({label_key(checked_text(name, "A signal's name")) for name in names}) < len(names):
        raise InputError("Two signals have the same name, case and spacing aside. Keep one.")


def read_attachments(given: Iterable[AttachmentLike] | AttachmentLike) -> list[Attachment]:
    """Give checked attachments, reading any that are given as paths."""
    one = isinstance(given, Attachment | bytes | str | os.PathLike)
    listed: list[Any] = [given] if one else [*given]  # type: ignore[misc]
    if len(listed) > MAX_ATTACHMENTS:
        raise LimitError(f"An item has more than {MAX_ATTACHMENTS} attachments, the limit.")
    return [_attachment(each).checked() for each in listed]


def _attachment(given: AttachmentLike) -> Attachment:
    if isinstance(given, Attachment):
        return given
    if isinstance(given, bytes | bytearray | memoryview):
        return Attachment(bytes(given))
    try:
        with Path(given).open("rb") as file:
            return Attachment(file.read(MAX_ATTACHMENT + 1))
    except (OSError, TypeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is neither bytes nor a path"
        raise InputError(f"Cannot read the attachment {str(given)[:200]}: {reason}.") from None
