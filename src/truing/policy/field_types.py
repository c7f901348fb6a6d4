"""The types of a field, and how the values of those without parts are compared.

The types with parts are in `structures.py`. Both sorts have `key`, which the `Question` describes
as `value_key`, and `same`, `standard_form`, `has_format`, `is_well_formed` and `doubt`.
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from truing.errors import InputError, did_you_mean
from truing.policy.given import checked_text
from truing.policy.values import ERASED, name_key, parse_money, read_dates, text_key

MemberType = Literal["text", "identifier", "money", "date"]
FieldType = Literal["text", "identifier", "money", "date", "tags", "record", "rows"]

_STANDARD_AMOUNT = re.compile(r"[1-9][0-9]{0,20}\.[0-9]{2}")
_PLAIN_AMOUNT = re.compile(r"[0-9]{1,15}(\.[0-9]{1,2})?")
_IDENTIFIER = re.compile(r"[^\W_]+([ ./_-][^\W_]+)*")
_DAY_NUMBER = re.compile(r"[1-9][0-9]{4}([.,][0-9]+)?")
_DIGIT, _ERASED = re.compile(r"\d"), re.compile(ERASED)
DATE_EXAMPLE, AMOUNT_EXAMPLE = "2026-04-30 or 30 April 2026", "1250 or 1250.00"


class Doubt(NamedTuple):
    """Why a value that is meant for a date or an amount does not read as exactly one."""

    kind: Literal["two_ways", "day_number", "unreadable"]
    clause: str
    """The reason in words, which quote the value."""
    example: str
    """How to write such a value so that it leaves no doubt."""


def has_digit(value: str) -> bool:
    """Say whether a value could be meant for a date or an amount, as "not present" could not."""
    return bool(_DIGIT.search(value)) and not _ERASED.match(value)


class Text:
    """Text, with case and spacing set aside. The other types treat so what they cannot read."""

    has_format = False

    def __init__(self, locale: str | None) -> None:
        self.locale = locale

    def key(self, value: object) -> str:
        return text_key(value)

    def same(self, first: object, second: object) -> bool:
        return self.key(first) == self.key(second)

    def standard_form(self, value: str) -> str | None:
        return None

    def is_well_formed(self, value: str) -> bool:
        return True

    def doubt(self, value: str) -> Doubt | None:
        return None


class Identifier(Text):
    """A code, in which spaces mean nothing."""

    has_format = True

    def key(self, value: object) -> str:
        return text_key(value).replace(" ", "")

    def is_well_formed(self, value: str) -> bool:
        return bool(_IDENTIFIER.fullmatch(value))


class Amount(Text):
    """Money. Two amounts differ by their currencies only if both name one."""

    has_format = True

    def key(self, value: object) -> str:
        key = text_key(value)
        money = parse_money(key, self.locale)
        return f"\0{money.amount.as_integer_ratio()}" if money else key

    def same(self, first: object, second: object) -> bool:
        if self.key(first) != self.key(second):
            return False
        one, other = (parse_money(text_key(each), self.locale) for each in (first, second))
        if one and other and one.currencies and other.currencies:
            return not one.currencies.isdisjoint(other.currencies)
        return True

    def standard_form(self, value: str) -> str | None:
        if _STANDARD_AMOUNT.fullmatch(value):
            return value  # as most are, and reading one would be most of a feed's cost
        if not (money := parse_money(text_key(value), self.locale)):
            return None
        whole, _, decimals = f"{money.amount or 0:f}".partition(".")
        return f"{whole}.{decimals.rstrip('0'):0<2}"

    def is_well_formed(self, value: str) -> bool:
        return bool(_PLAIN_AMOUNT.fullmatch(value) or parse_money(text_key(value), self.locale))

    def doubt(self, value: str) -> Doubt | None:
        if self.is_well_formed(value) or not has_digit(value):
            return None
        if parse_money(text_key(value), "en_US"):
            clause = f"the mark in {value[:60]!r} could stand before thousands or decimals"
            return Doubt("two_ways", clause, AMOUNT_EXAMPLE)
        return Doubt("unreadable", f"{value[:60]!r} cannot be read as an amount", AMOUNT_EXAMPLE)


class Date(Text):
    """A day. One that could be either of two is compared as text."""

    has_format = True

    def key(self, value: object) -> str:
        key = text_key(value)
        days = read_dates(key, self.locale)
        return f"\0{days[0]}" if len(days) == 1 else key

    def standard_form(self, value: str) -> str | None:
        days = read_dates(value, self.locale)
        return days[0].isoformat() if len(days) == 1 else None

    def is_well_formed(self, value: str) -> bool:
        return bool(read_dates(value, self.locale))

    def doubt(self, value: str) -> Doubt | None:
        days = read_dates(value, self.locale)
        if len(days) == 1 or not has_digit(value):
            return None
        shown = repr(value[:60])
        if days:
            clause = f"the day and month in {shown} could be either way round"
            return Doubt("two_ways", clause, DATE_EXAMPLE)
        if _DAY_NUMBER.fullmatch(value):
            clause = f"{shown} looks like a spreadsheet's day number"
            return Doubt("day_number", clause, DATE_EXAMPLE)
        return Doubt("unreadable", f"{shown} cannot be read as a date", DATE_EXAMPLE)


PLAIN_TYPES: dict[str, type[Text]] = {
    "text": Text,
    "identifier": Identifier,
    "money": Amount,
    "date": Date,
    "mixed": Text,
}


def check_parts(field_type: str, tags: tuple[str, ...], members: Mapping[str, str]) -> None:
    """Check that the tags or members which a question lists suit its field type."""
    if tags and field_type != "tags":
        raise InputError('tags are for the field type "tags".')
    if members and field_type not in ("record", "rows"):
        raise InputError('members are for the field types "record" and "rows".')
    for names, key in ((tags, text_key), (members, name_key)):
        distinct = {key(checked_text(each, "A tag or member")) for each in names} - {""}
        if len(distinct) < len(names):
            raise InputError("A tag or member has no name, or the same one as another.")
    for name, stated in members.items():
        if stated not in (known := get_args(MemberType)):
            hint = did_you_mean(str(stated), known)
            raise InputError(f"The member {name!r} cannot be of the type {stated!r}. {hint}")
