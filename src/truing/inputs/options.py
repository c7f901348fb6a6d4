"""The options that name a table's columns and say how to read them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, TypeAlias, get_args

from truing.errors import InputError, check_options, did_you_mean
from truing.policy.question import FieldType
from truing.policy.values import check_locale
from truing.stats.intervals import heaviest

Source: TypeAlias = Any
"""A path, ``-`` for standard input, a Polars, pandas or Arrow table, or a dict of lists."""

Where: TypeAlias = str | Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table of scores. Whatever is left out is taken from the table itself.

    The first group names columns. An empty name says that the table has no such column.
    """

    expected: str | None = None
    predicted: str | None = None
    confidence: str | None = None
    label: str | None = None
    probability: str | None = None
    second_label: str | None = None
    id: str | None = None
    time: str | None = None
    weight: str | None = None
    inclusion_probability: str | None = None
    sampled: str | None = None
    amount: str | None = None
    model_column: str | None = None

    positive: str | int | None = None
    """The label whose probability the score is."""
    score_is_confidence: bool = False
    """Read the label as "the model was right"."""
    scale: Literal["fraction", "percent"] | None = None
    kind: Literal["choice", "field"] | None = None
    field_type: FieldType | None = None
    locale: str | None = None
    where: Where = ()
    """``COLUMN=VALUE`` filters, or a mapping. Values for one column are alternatives."""
    max_weight: float | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        choices = {
            "scale": ("fraction", "percent"),
            "kind": ("choice", "field"),
            "field_type": get_args(FieldType),
        }
        for name, known in choices.items():
            if (value := getattr(self, name)) not in (None, *known):
                raise InputError(f"{name} cannot be {value!r}. {did_you_mean(str(value), known)}")
        for first, second in (
            ("expected", "label"),
            ("confidence", "probability"),
            ("weight", "inclusion_probability"),
        ):
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"{first} and {second} name the same thing. Give only one.")
        if self.score_is_confidence and self.positive is not None:
            raise InputError(
                'With score_is_confidence a yes means "was right". Leave out positive.'
            )
        if self.field_type and self.kind == "choice":
            raise InputError("A choice has no field type. Leave out kind or field_type.")
        heaviest(None, self.max_weight)  # which checks it
        if self.locale:
            check_locale(self.locale)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Build from a public function's keywords, naming the nearest to a misspelt one."""
        check_options(options, [field.name for field in fields(cls)])
        given = {name: value for name, value in options.items() if value is not None}
        # A data frame's columns may be named by numbers.
        for field in fields(cls):
            if field.type == "str | None" and field.name in given:
                given[field.name] = str(given[field.name])
        return cls(**given)


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text


def conditions(where: Where) -> dict[str, list[str]]:
    """Give the values wanted of each column."""
    wanted: dict[str, list[str]] = {}
    if isinstance(where, Mapping):
        for column, value in where.items():
            several = value if isinstance(value, list | tuple | set) else [value]
            wanted[column] = [_cell(each) for each in several]
        return wanted
    for condition in where if isinstance(where, list | tuple) else [where]:
        column, equals, value = str(condition).partition("=")
        if not equals or not column.strip():
            raise InputError(f"The filter {condition!r} must be written COLUMN=VALUE.")
        wanted.setdefault(column.strip(), []).append(value)
    return wanted
