"""What is asked about an item, and which model is answering."""

from typing import Literal

import msgspec

Kind = Literal["yes_no", "choice", "field"]
FieldType = Literal["text", "identifier", "money", "date"]

NOT_PRESENT = "not present"
"""The answer for a field that the document does not have."""


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of the immutable parts of a policy file."""


class Question(Record, frozen=True, kw_only=True):
    """One thing decided about an item.

    `labels` are a choice's answers, or a yes/no question's words for no and yes, in that order.
    A field has none; its `field_type` and `locale` say when two of its values are equal.
    """

    kind: Kind
    name: str = ""
    labels: tuple[str, ...] = ()
    field_type: FieldType = "text"
    locale: str | None = None


class Forecaster(Record, frozen=True, kw_only=True):
    """A question's exact wording on an exact model version. Empty means not stated."""

    model: str = ""
    wording: str = ""


def label_key(label: str) -> str:
    """Give the form in which labels and cohort values are compared: case and spacing aside.

    >>> label_key(" Card  Arrival") == label_key("card arrival")
    True
    """
    return " ".join(label.split()).casefold()
