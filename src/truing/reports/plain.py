"""The presenter of small results, which need no more than their fields listed."""

import re
from collections.abc import Iterator
from typing import Any

from truing.reports import words
from truing.reports.blocks import Document, Facts, Figure, Figures
from truing.result import Result
from truing.stats.intervals import Rate

_RATE_FIELDS = Rate.__dataclass_fields__.keys()


def present(result: Result) -> Document:
    """List a result's fields under the name of its class."""
    title = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(result).__name__).capitalize()
    if isinstance(result, Rate):
        level = words.stated(result.confidence_level)
        figures = [
            Figure.of("Estimate", result),
            Figure("At most", words.at_most(result.bound), "one-sided"),
        ]
        return Document(title, [Figures(figures)], subtitle=f"At {level} confidence")
    return Document(title, [Facts(list(_facts(result.to_dict(), "")))])


def _facts(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        label = prefix + name.replace("_", " ")
        if isinstance(value, dict) and value.keys() != _RATE_FIELDS:
            yield from _facts(value, f"{label}: ")
        elif value != "":
            yield label.capitalize(), _value(name, value)


def _value(name: str, value: Any) -> str:
    match value:
        case _ if name.endswith("threshold"):
            return words.threshold(value)
        case None:
            return words.UNDEFINED
        case bool():
            return "yes" if value else "no"
        case int():
            return words.number(value)
        case float():
            return f"{value:,.6g}" if abs(value) < 1e5 else words.number(value)
        case dict() if value.keys() == _RATE_FIELDS:
            return words.rate(Rate(**value))
        case list():
            return words.listing([_value("", each) for each in value], most=12) or "none"
    return str(value)
