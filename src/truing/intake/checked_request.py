"""A request for a decision, after the checks that a ledger and a remote client both make."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from truing.errors import InputError
from truing.intake import requests
from truing.intake.requests import DecisionRequest
from truing.policy.given import checked_text, is_missing, read_amount
from truing.store.contents import Attachment, content_body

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
            None if request.cluster is None else requests.cluster_name(request.cluster),
            None if is_missing(request.content) else content_body(request.content),
            () if request.attachments is None else requests.read_attachments(request.attachments),
            None if request.review is None else requests.review_reason(request.review),
            {} if request.signals is None else requests.read_signals(request.signals),
        )

    def named_in(self, error: InputError) -> InputError:
        """Give an error again, saying that it is about this request."""
        return type(error)(f"Item {self.item!r}, {self.request.question!r}: {error}")


def check_requests(given: Iterable[DecisionRequest | Mapping[str, Any]]) -> list[CheckedRequest]:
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
