"""What a caller says of an item, and the checks that need no database."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from truing.errors import ConflictError, InputError, LimitError
from truing.files import PathLike
from truing.inputs.providers.payloads import plain
from truing.inputs.providers.region import Region
from truing.policy.given import (
    MAX_VALUE,
    checked_text,
    cohort_text,
    is_float,
    is_missing,
)
from truing.policy.values import cohort_key, text_key, truth_value
from truing.store.contents import Attachment

if TYPE_CHECKING:
    from truing.policy.question import Question

MAX_WORDING = 100_000
MAX_COHORTS = 32
ID_RULE = "must be text, a UUID or a whole number, and not a float that may have been rounded"
REVIEW_RULE = "must be a reason in words, or empty for an item that needs no review"

AttachmentLike = Attachment | bytes | PathLike


class DecisionRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """One question about one item, with the model's scores or else its provider's `response`.

    Attributes
    ----------
    question, item
        The question's name in the settings, and your id for the item.
    model, wording
        The exact model version, and what it was asked if that is not the wording in the settings.
    probability
        For a yes/no question, the probability of yes.
    predicted, confidence
        The model's answer, and its confidence in that answer.
        Tags, a record or rows may be a collection, with a confidence for each part.
    probabilities
        Each label's probability, by label or in the labels' order.
    response, request, key
        A provider's response in place of the scores, the request that it answers, and which of its
        answers is meant.
    confidence_key
        The member of a language model's JSON reply in which it states its confidence.
    alias
        The name by which the model was asked for, if that is not its exact version.
    content, attachments, region
        What reviewers see: text or named values, images or PDFs, and where a field was read.
    cohorts, amount
        Attributes of the item, and the money at stake.
    cluster
        The id of the customer or document that the item belongs to. Items that share one count as
        related. Only a keyed hash of it is stored.
    review
        Why a person must answer, whatever the score. The item goes to one, and keeps its score.
    signals
        What else is known of the item, by name: numbers, true or false, or categories.

    Examples
    --------
    >>> DecisionRequest(question="urgent", item=7, model="m-1", probability=0.98).item
    7
    """

    question: str
    item: str | int
    model: str | None = None
    probability: float | None = None
    predicted: str | int | float | bool | list[Any] | dict[str, Any] | None = None
    confidence: float | list[Any] | dict[str, Any] | None = None
    probabilities: dict[str, float | None] | list[float | None] | None = None
    response: Any = None
    request: Any = None
    key: str | int | None = None
    confidence_key: str | None = None
    wording: str | None = None
    alias: str | None = None
    content: str | dict[str, Any] | list[Any] | None = None
    attachments: list[Attachment] | None = None
    region: Region | None = None
    cohorts: dict[str, str | int | float | bool | None] | None = None
    amount: float | None = None
    cluster: str | int | None = None
    review: str | None = None
    signals: dict[str, str | int | float | bool | None] | None = None


class Outcome(msgspec.Struct, forbid_unknown_fields=True):
    """The truth about an item, learnt outside the review queue.

    Attributes
    ----------
    question, item
        The question's name and the id of an item that has been decided.
    answer
        One of the question's labels, or a field's value.
    random
        True only if outcomes arrive whatever the answer was. Appeals and chargebacks do not.

    Examples
    --------
    >>> Outcome("urgent", 7, "no").random
    False
    """

    question: str
    item: str | int
    answer: str | int | float | bool | list[Any] | dict[str, Any]
    random: bool = False


S = TypeVar("S", DecisionRequest, Outcome)


def several(
    given: Iterable[S | Mapping[str, Any]] | S | Mapping[str, Any], kind: type[S]
) -> list[S]:
    """Give requests or outcomes as a list. One may stand alone, and each may be a dictionary."""
    each_given: Any = [given] if isinstance(given, (kind, dict)) else given
    try:
        return [each if isinstance(each, kind) else kind(**each) for each in each_given]
    except TypeError as error:
        raise InputError(
            f"Give a list of truing.{kind.__name__}, or of dictionaries with its members: {error}."
        ) from None


def item_id(item: object) -> str:
    """Return an item's id as it is stored. Text is only trimmed, and a number is its digits.

    >>> item_id(7), item_id(7.0), item_id(" 7"), item_id("7.0"), item_id("007")
    ('7', '7', '7', '7.0', '007')
    """
    if not isinstance(item, str):
        if is_float(item) and is_exact_whole(item):
            item = int(item)  # type: ignore[call-overload]
        if isinstance(item, bool) or not (isinstance(item, Integral) or hasattr(item, "urn")):
            raise InputError(
                f"An item's id {ID_RULE}; this is the {type(item).__name__} {str(item)[:40]}."
            )
        item = str(item)
    if not (item := item.strip()):
        raise InputError("An item's id is empty. Each item needs one, so that a retry is safe.")
    return checked_text(item, "An item's id")


def item_ids(items: object) -> list[str]:
    """Give one id or several as a list, with each of them once."""
    given = items if isinstance(items, Iterable) and not isinstance(items, str) else [items]
    return [*dict.fromkeys(map(item_id, given))]


def is_exact_whole(number: Any) -> Any:
    """Say whether a float, or each of an array, is a whole number that was not rounded to fit."""
    import numpy as np  # so that a remote client needs it only for an id that is a float

    first_shared = 2.0 ** (np.finfo(np.asarray(number).dtype).nmant + 1)
    return (np.floor(number) == number) & (np.abs(number) < first_shared)


def check_same_answer(question: Question, item: str, first: str | None, other: str | None) -> None:
    """Raise if one call gives two answers for an item. None stands for a refusal."""
    if first != other and not question.same(first, other):
        raise ConflictError(
            f"Item {item!r} is given more than once for {question.name!r}, with different answers, "
            "and an item has only one decision. Give each value an id of its own."
        )


def model_name(model: str | None) -> str:
    """Give a model's name, which must be stated."""
    if model is None or not checked_text(model, "model").strip():
        raise InputError(
            "model is missing. Evidence belongs to one model version, so name it exactly."
        )
    return model.strip()


def cohort_value(value: object) -> str:
    """Give the form in which a cohort's name or value is stored. Empty means that there is none."""
    return cohort_key(checked_text(cohort_text(value), "A cohort's name or value"))


def review_reason(review: Any) -> str | None:
    """Give the reason for which an application asks for a review, or None if it does not.

    >>> review_reason(" Over the limit "), review_reason("")
    ('Over the limit', None)
    """
    if is_missing(review):
        return None
    if not isinstance(review, str) or truth_value(text_key(review)) is not None:
        raise InputError(f"review is {str(review)[:40]!r}, but {REVIEW_RULE}.")
    return checked_text(review, "review", MAX_VALUE).strip() or None


def read_cohorts(cohorts: Mapping[str, object] | None) -> tuple[Mapping[str, str], str | None]:
    """Give cohorts without case, spacing or the empty ones; and that as the column holds it."""
    if cohorts is None:
        return {}, None
    if not hasattr(cohorts, "keys"):
        raise InputError('cohorts must map names to values, as in {"source": "app"}.')
    try:
        return _read_cohorts(*cohorts, *cohorts.values())
    except TypeError:  # a value that cannot be hashed, or a row of a data frame
        named = dict(cohorts)
        return _read_cohorts.__wrapped__(*named, *named.values())


@lru_cache(maxsize=16_384, typed=True)
def _read_cohorts(*names_and_values: object) -> tuple[Mapping[str, str], str | None]:
    if (count := len(names_and_values) // 2) > MAX_COHORTS:
        raise LimitError(f"An item has {count:,} cohorts, and the limit is {MAX_COHORTS}.")
    texts = [*map(cohort_value, names_and_values)]
    cohorts = {name: value for name, value in zip(texts, texts[count:], strict=False) if value}
    return cohorts, cohorts_text(cohorts)


_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def cohorts_text(cohorts: Mapping[str, str]) -> str | None:
    """Give cohorts, each a `cohort_value`, as the column holds them."""
    return _encode_sorted(cohorts).decode() if cohorts else None


def signals_text(signals: Mapping[str, Any]) -> str:
    """Give an item's checked signals as the ledger holds it."""
    return _encode_sorted(signals).decode()


def region_text(region: Region | Mapping[str, Any]) -> str:
    """Give a region as the column holds it. The review screen relies on its shape."""
    given: Any = msgspec.structs.asdict(region) if isinstance(region, Region) else region
    try:
        checked = msgspec.convert({name: plain(given[name]) for name in given}, Region)
    except (msgspec.ValidationError, TypeError, LookupError):
        raise InputError(
            "region must be a truing.Region, or a dictionary of page, left, top, width and height."
        ) from None
    return msgspec.json.encode(checked).decode()


def read_seconds(seconds: Any, name: str) -> float:
    """Give how long a call may wait. Infinity is for ever."""
    if isinstance(seconds, bool) or not isinstance(seconds, Real) or not float(seconds) >= 0:
        raise InputError(f"{name} is {seconds!r:.40}, but must be a number of seconds, 0 or more.")
    return float(seconds)


def signed(by: str | None, reason: str | None) -> dict[str, Any]:
    """Give the `by` and `reason` of an action, which the record must have."""
    if not (by and reason and str(by).strip() and str(reason).strip()):
        raise InputError("This is recorded with who did it and why. Give both by and a reason.")
    return {"by": checked_text(by, "by"), "reason": checked_text(reason, "reason", MAX_VALUE)}
