"""Figures as people read them. No rounding here ever makes a claim look stronger than it is."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING

from truing.errors import listing as listing

if TYPE_CHECKING:
    from truing.stats.intervals import Rate

UNDEFINED = "undefined"
DASH = "–"
"""For a table cell where a figure does not apply."""


def _decimal(value: float) -> Decimal:
    return Decimal(repr(float(value)))


def _rounded(value: Decimal, places: int, rounding: str) -> str:
    return f"{value.quantize(Decimal(1).scaleb(-places), rounding) + 0:,f}".replace("-", "−")


def _trimmed(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text else text


def _places(share: Decimal, digits: int) -> int:
    """Give the decimals that keep `digits` digits of the distance to 0 or 1, whichever is less."""
    gap = min(abs(share), abs(1 - abs(share)))
    return min(digits - 1 - gap.adjusted(), 17) if gap else 0


def _percent(share: float | None, rounding: str, digits: int) -> str:
    if share is None or not math.isfinite(share):
        return UNDEFINED
    exact = round(_decimal(share), 12)  # binary noise must not tip a directed rounding
    if exact in (0, 1):
        return f"{exact * 100:.0f}%".lstrip("-")
    return _rounded(exact * 100, max(1, _places(exact, digits) - 2), rounding) + "%"


def percent(share: float | None) -> str:
    """Give an estimate. Only 0 reads as 0%, and only 1 as 100%.

    >>> percent(0.96), percent(0.00004), percent(0.99996), percent(None)
    ('96.0%', '0.0040%', '99.9960%', 'undefined')
    """
    return _percent(share, ROUND_HALF_UP, 2)


def at_most(bound: float | None) -> str:
    """Give an upper limit, rounded up.

    >>> at_most(0.009936)
    '0.994%'
    """
    return _percent(bound, ROUND_CEILING, 3)


def at_least(bound: float) -> str:
    """Give a lower limit, rounded down so that it stays one.

    >>> at_least(0.0475)
    '4.7%'
    """
    return _percent(bound, ROUND_FLOOR, 2)


def stated(share: float) -> str:
    """Give a rate that someone chose, such as a tolerance or a confidence level, as typed.

    >>> stated(0.02), stated(0.975)
    ('2%', '97.5%')
    """
    return _trimmed(_rounded(_decimal(share) * 100, 8, ROUND_HALF_UP)) + "%"


def points(difference: float | None) -> str:
    """Give a difference between two rates, in percentage points with its sign.

    >>> points(-0.0279)
    '−2.8 points'
    """
    if difference is None:
        return UNDEFINED
    sign = "+" if difference > 0 else ""
    return f"{sign}{percent(difference).removesuffix('%')} points"


def interval(lower: float, upper: float) -> str:
    """Give the limits of a rate, rounded outwards.

    >>> interval(0.86286, 0.99512)
    '86.2% to 99.52%'
    """
    return f"{_percent(lower, ROUND_FLOOR, 2)} to {_percent(upper, ROUND_CEILING, 2)}"


def fraction(value: Rate) -> str:
    """Give the rows behind a rate: ``48 of 50``."""
    unresolved = f", {value.unresolved:,} unresolved" if value.unresolved else ""
    weighted = value.estimate and abs(value.estimate * value.total - value.count) > 0.01
    return (
        f"{value.count:,} of {value.total:,}{' before weighting' if weighted else ''}{unresolved}"
    )


def detail(value: Rate) -> str:
    """Give what belongs beside an estimate: ``86.2% to 99.52%; 48 of 50``."""
    if value.estimate is None:
        return "no settled labels" if value.unresolved else "nothing to measure it on"
    return f"{interval(value.lower, value.upper)}; {fraction(value)}"


def rate(value: Rate) -> str:
    """Give a whole rate: ``96.0% (86.2% to 99.52%; 48 of 50)``."""
    return f"{percent(value.estimate)} ({detail(value)})"


def brief(value: Rate | None) -> str:
    """Give a rate with its interval, for a row that states the denominator elsewhere."""
    if value is None or value.estimate is None:
        return DASH
    return f"{percent(value.estimate)} ({interval(value.lower, value.upper)})"


def rate_cells(value: Rate) -> tuple[str, str, str]:
    """Give a rate as three table cells: estimate, interval and rows."""
    if value.estimate is None:
        return UNDEFINED, DASH, fraction(value)
    return percent(value.estimate), interval(value.lower, value.upper), fraction(value)


def interval_heading(confidence_level: float) -> str:
    """Give the heading of a column of intervals: ``95% interval``."""
    return f"{stated(confidence_level)} interval"


def threshold(value: float | None) -> str:
    """Give a score at or above which something happens: exact if short, or else rounded up.

    >>> threshold(0.97), threshold(0.9731234567), threshold(0.99999871234567), threshold(None)
    ('0.97', '0.9732', '0.99999872', 'none')
    """
    if value is None:
        return "none"
    exact = _decimal(value)
    places = max(4, _places(exact, 3))
    if exact == round(exact, places + 2):
        places += 2
    return _trimmed(_rounded(exact, places, ROUND_CEILING))


def score(value: float | None) -> str:
    """Give a score or a mean of scores. Only 0 reads as 0, and only 1 as 1.

    >>> score(0.91234), score(0.9999871), score(1.0)
    ('0.912', '0.99999', '1.000')
    """
    if value is None or math.isnan(value):
        return UNDEFINED
    exact = _decimal(value)
    return _rounded(exact, max(3, _places(exact, 1)), ROUND_HALF_UP)


def number(value: float | None, places: int = 0, *, signed: bool = False) -> str:
    """Give a count or a measure with thousands separators.

    >>> number(12345.6), number(-0.02364, 4), number(3, signed=True), number(None)
    ('12,346', '−0.0236', '+3', 'undefined')
    """
    if value is None or not math.isfinite(value):
        return UNDEFINED
    return f"{value:{'+' if signed and value else ''}z,.{places}f}".replace("-", "−")


def span(lower: float, upper: float, places: int = 0) -> str:
    """Give the limits of a count or a measure, rounded outwards.

    >>> span(1203.7, 1388.2), span(0.21366, 0.75466, 2)
    ('1,203 to 1,389', '0.21 to 0.76')
    """
    low, high = (round(limit * 10**places, 6) for limit in (lower, upper))
    low, high = low // 1, -(-high // 1)
    return f"{number(low / 10**places, places)} to {number(high / 10**places, places)}"


def money(value: float | None) -> str:
    """Give an amount, with no currency sign since files name none.

    >>> money(1250), money(1234567.89), money(0.00412)
    ('1,250.00', '1,234,568', '0.0041')
    """
    size = abs(value or 1)
    return number(value, 0 if size >= 100_000 else 4 if size < 0.1 else 2)


def count(how_many: float, noun: str, plural: str = "") -> str:
    """Give a number of things.

    >>> count(1, "label"), count(1214, "label"), count(2, "policy", "policies")
    ('1 label', '1,214 labels', '2 policies')
    """
    return f"{number(how_many)} {noun if round(how_many) == 1 else plural or noun + 's'}"


def shorten(text: str, most: int = 60) -> str:
    """Fit users' text on one line of at most `most` characters, keeping both of its ends."""
    line = " ".join(text.split())
    tail = most // 3
    return line if len(line) <= most else f"{line[: most - tail - 1]}…{line[-tail:]}"
