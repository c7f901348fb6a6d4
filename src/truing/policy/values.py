"""Reading text, yes and no, money and dates, so that two spellings of one value compare equal."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from truing.errors import InputError
from truing.policy.currencies import currencies_named

if TYPE_CHECKING:
    from babel import Locale

NOT_PRESENT = "not present"
"""The answer for a field that the document does not have."""
ERASED = r"^\[erased [0-9]+\]$"
"""What stands for a value that was erased. Values that were equal have the same number."""
_BETWEEN_WORDS = re.compile(r"[\s_:-]")
_YES = "yes y true t 1 1.0 1,0 +1 positive pos ja oui sí si sim wahr vrai verdadero waar"
_NO = "no n false f 0 0.0 0,0 negative neg nein nee non não falsch faux falso onwaar"
TRUTH_WORDS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
MISSING = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
"""What programs write for an empty cell."""
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x200B: None, 0xFEFF: None}
_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?e[-+][0-9]{1,2}")
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_WHOLE = re.compile(r"(-?\d+)\.0")
_MONEY = re.compile(
    r"(?P<before>[^\d.,]*(?:(?<=[^\W\d])\.)?[^\d.,]*)(?P<digits>[.,]?\d(?:[\d.,' ’]*\d)?)"
    r"(?P<after>\D*)"
)


def label_key(label: str) -> str:
    """Give the form in which labels and cohort values are compared: case and spacing aside.

    >>> label_key(" Card  Arrival") == label_key("card arrival")
    True
    """
    return " ".join(label.split()).casefold()


def text_key(text: object) -> str:
    """Give text with case, spacing, width and the way accents are composed set aside."""
    text = str(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_NARROW)
    return label_key(text)


def name_key(name: str) -> str:
    """Give one form for a field's name as ``invoice_id``, ``InvoiceId`` or ``Invoice ID:``."""
    return _BETWEEN_WORDS.sub("", name).removesuffix(".").casefold()


def truth_value(answer: object) -> bool | None:
    """Read Yes, TRUE, 1 and their like, or give None.

    >>> truth_value(" TRUE"), truth_value(0), truth_value("approve")
    (True, False, None)
    """
    return TRUTH_WORDS.get(plain_key(answer))


def without_zero_decimal(key: str) -> str:
    """Give 3 for 3.0, as data frames write a column of class numbers that has a gap."""
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else key


def cohort_key(value: str) -> str:
    """Give the form in which a cohort's values are compared: case, spacing and a .0 aside."""
    return without_zero_decimal(label_key(value))


def plain_key(label: object) -> str:
    """Give a label's `text_key` without a closing full stop or a zero decimal."""
    key = text_key(label)
    return without_zero_decimal(key.removesuffix(".") or key)


def natural_key(name: str) -> tuple[bool, list[Any]]:
    """Give a key that sorts 9 before 10, case aside, and an empty name last."""
    parts: list[Any] = re.split(r"([0-9]{1,18})", re.sub(r"(?<=\d),(?=\d{3})", "", name.casefold()))
    parts[1::2] = map(int, parts[1::2])
    return not name, parts


@cache
def check_locale(locale: str) -> Locale:
    """Look up a locale such as ``en_ZA`` or ``de-DE``."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(locale.strip().replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise InputError(f"{locale!r} is not a locale. Write one like en_US or de_DE.") from None


@cache
def decimal_mark(locale: str) -> str:
    """Give the point or comma that the locale puts before decimals."""
    return str(check_locale(locale).number_symbols["latn"]["decimal"])


def number_pattern(mark: str) -> str:
    """Give a regular expression for digits, perhaps grouped, whose decimal mark is `mark`."""
    group = "[, '’]" if mark == "." else "[. '’]"
    return (
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})(?:[{mark}][0-9]+)?"
    )


class Money(NamedTuple):
    """An amount, and the currencies that it could be in: none if it names none."""

    amount: Decimal
    currencies: frozenset[str] = frozenset()


@lru_cache(maxsize=16)
def parse_money(text: str, locale: str | None = None) -> Money | None:
    """Read an amount from its `text_key`. ``1,250`` needs a locale; ``1,250.00`` does not."""
    if _EXPONENT.fullmatch(text):
        return Money(Decimal(text))
    parts = _MONEY.fullmatch(text.replace("−", "-")) if len(text) <= 60 else None
    if not parts:
        return None
    around = f"{parts['before']} {parts['after']}".replace(",-", "").replace(".-", "")
    # A letter beside the digits may be a misread digit or a multiplier, and not a currency.
    words = re.sub(r"[-+()]", " ", around).split()
    named = [currencies_named(word) for word in words if word.strip(".")]
    currencies = frozenset.intersection(*named) if named else frozenset()
    if len(words) > 2 or (named and not currencies):
        return None
    digits = parts["digits"]
    marks = [mark for mark in ".," if re.fullmatch(number_pattern(mark), digits)]
    if len(marks) == 2 and locale:
        marks = ["," if decimal_mark(locale) == "," else "."]
    amounts = {Decimal(re.sub(rf"[^0-9{mark}]", "", digits).replace(",", ".")) for mark in marks}
    if len(amounts) != 1:
        return None
    negative = "-" in around or ("(" in around and ")" in around)
    return Money(amounts.pop().copy_negate() if negative else amounts.pop(), currencies)


@cache
def month_numbers(locale: str | None) -> dict[str, int]:
    """Map the names of the months, in English and in the locale's language, to their numbers."""
    names = {"sept": 9}
    for each in dict.fromkeys(("en", locale or "en")):
        for context in check_locale(each).months.values():
            for width in ("wide", "abbreviated"):
                names |= {text_key(n).rstrip("."): m for m, n in context[width].items()}
    return names


@cache
def date_order(locale: str) -> str:
    """Give the order in which the locale writes day, month and year, such as ``dmy``."""
    pattern = check_locale(locale).date_formats["short"].pattern.lower()
    return "".join(sorted("dmy", key=pattern.find))


def date_readings(text: str, locale: str | None = None) -> dict[str, date]:
    """Give the day that `text` names under each order of day, month and year that fits it."""
    text = re.sub(
        r"(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|[ t]00:00(:00(\.0+)?)?$", " ", text_key(text)
    )
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    parts = re.findall(r"\d+|[^\W\d]+", text) if len(text) <= 60 else []
    readings = {}
    for order in ("dmy", "mdy", "ymd") if len(parts) == 3 else ():
        day, month, year = (parts[order.index(letter)] for letter in "dmy")
        if len(year) not in (2, 4) or len(day) > 2:
            continue
        try:
            number = int(month) if month.isdigit() else month_numbers(locale)[month]
            century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
            readings[order] = date(century + int(year), number, int(day))
        except (KeyError, ValueError, OverflowError):
            continue
    if re.fullmatch(r"\d+\. ?\d+\. ?\d+\.?", text.strip()) and "dmy" in readings and not locale:
        return {"dmy": readings["dmy"]}  # Where points divide a date, the day comes first.
    if len(readings) > 1 and not (locale and date_order(locale) == "ymd"):
        readings.pop("ymd", None)  # A two-digit year comes first only where that is the custom.
    return readings


def read_dates(text: str, locale: str | None = None) -> list[date]:
    """Give the days that `text` may name: two for 01/02/2024, unless a locale settles it."""
    if _ISO_DATE.fullmatch(text):  # as most are, and this is far quicker
        with suppress(ValueError):
            return [date.fromisoformat(text)]
    readings = date_readings(text, locale)
    if locale and (order := date_order(locale)) in readings:
        return [readings[order]]
    if locale and order == "ymd" and "dmy" in readings:
        return [readings["dmy"]]
    return sorted(set(readings.values()))
