"""The options that name a table's columns and say how to read them.

`ReadingOptions` declares them as keywords, each with its description. `ReadOptions` holds
their checked values. A public function takes them like this::

    @lists_options(ReadingOptions)
    def evaluate(source: Source, **reading: Unpack[ReadingOptions]) -> Evaluation:
        options = ReadOptions.of(**reading)

`Unpack` shows the keywords to editors and type checkers. `lists_options` shows them in
``help()``, so the function's own docstring leaves ``**reading`` out.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from textwrap import fill
from typing import (
    Annotated,
    Any,
    Literal,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    get_args,
    get_type_hints,
)

from truing.errors import InputError, check_options, did_you_mean
from truing.inputs.column_help import COLUMN_HELP
from truing.policy.field_types import FieldType
from truing.policy.question import Question
from truing.policy.values import check_locale
from truing.stats.arrays import whole_number
from truing.stats.intervals import heaviest

Source: TypeAlias = Any
"""A path, ``-`` for standard input, a Polars, pandas or Arrow table, or a dict of lists."""

Where: TypeAlias = str | Sequence[str] | Mapping[str, Any]

Function = TypeVar("Function", bound=Callable[..., Any])

_UNNAMED_COLUMNS = 'A column that is not named is found by its heading. "" says that there is none.'


class ReadingOptions(TypedDict, total=False):
    """The keywords of every function that reads a table of scores."""

    expected: Annotated[str | None, COLUMN_HELP["expected"]]
    predicted: Annotated[str | None, COLUMN_HELP["predicted"]]
    confidence: Annotated[str | None, COLUMN_HELP["confidence"]]
    label: Annotated[str | None, COLUMN_HELP["label"]]
    probability: Annotated[str | None, COLUMN_HELP["probability"]]
    second_label: Annotated[str | None, COLUMN_HELP["second_label"]]
    id: Annotated[str | None, COLUMN_HELP["id"]]
    time: Annotated[str | None, COLUMN_HELP["time"]]
    weight: Annotated[str | None, COLUMN_HELP["weight"]]
    inclusion_probability: Annotated[str | None, COLUMN_HELP["inclusion_probability"]]
    sampled: Annotated[str | None, COLUMN_HELP["sampled"]]
    amount: Annotated[str | None, COLUMN_HELP["amount"]]
    model_column: Annotated[str | None, COLUMN_HELP["model_column"]]
    cluster: Annotated[str | None, COLUMN_HELP["cluster"]]
    blank: Annotated[
        Literal["unlabelled", "absent"] | None,
        'What an empty truth means: that nobody labelled the row ("unlabelled"), or that there is'
        ' no true answer, so that any answer is wrong ("absent").',
    ]
    positive: Annotated[str | int | None, "The label whose probability the score is."]
    score_is_confidence: Annotated[bool, 'Read a label of yes as "the model was right".']
    scale: Annotated[
        Literal["fraction", "percent"] | None,
        'Whether scores run to 1 ("fraction") or to 100 ("percent"), if they do not show it.',
    ]
    kind: Annotated[
        Literal["choice", "field"] | None,
        'Whether answers come from a list ("choice") or are extracted values ("field").',
    ]
    field_type: Annotated[
        FieldType | None,
        'Compare answers as extracted values: "text", "identifier", "money" or "date"; or as'
        ' values with parts: "tags", "record" or "rows".',
    ]
    members: Annotated[
        Mapping[str, str] | str | None,
        'The field type of each member of a record or of rows: a mapping, or "item,amount:money".',
    ]
    within: Annotated[
        int | None, "For ordered labels, how many places off an answer may be and still be right."
    ]
    order: Annotated[
        str | Sequence[Any] | None,
        "The labels from lowest to highest, for `within`. Whole numbers need none.",
    ]
    locale: Annotated[str | None, 'How to read 1,250 and 01/02/2024; for example "en_GB".']
    where: Annotated[
        Where | None,
        'Read only these rows: "COLUMN=VALUE", a list of those, or a mapping. Several values'
        " for one column are alternatives.",
    ]
    max_weight: Annotated[
        float | None, "The most that any item could weigh, if that is more than the table shows."
    ]
    sheet: Annotated[str | None, "The sheet to read in a workbook."]
    encoding: Annotated[str | None, 'The encoding of a text file, such as "cp1251".']


@cache
def descriptions(options: type) -> dict[str, str]:
    """Map each key of a TypedDict to the description in its `Annotated` type."""
    hints = get_type_hints(options, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def lists_options(options: type, *, omit: Collection[str] = ()) -> Callable[[Function], Function]:
    """Make a decorator that adds a TypedDict's keys to a docstring, as "Other Parameters".

    `omit` names the keys that the function has no use for.
    """
    lines = ["Other Parameters", "----------------"]
    for name, description in descriptions(options).items():
        if name not in omit:
            lines += [name, fill(description, 92, initial_indent="    ", subsequent_indent="    ")]
    section = "\n".join([*lines, "", _UNNAMED_COLUMNS])

    def add_section(function: Function) -> Function:
        text = inspect.cleandoc(function.__doc__ or "")
        later = re.search(r"^(Returns|Raises|Notes|Examples)\n-+$", text, re.MULTILINE)
        at = later.start() if later else len(text)
        function.__doc__ = f"{text[:at].rstrip()}\n\n{section}\n\n{text[at:]}".rstrip()
        return function

    return add_section


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The checked values of `ReadingOptions`, which describes each of them."""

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
    cluster: str | None = None
    document: str | None = None
    """The column of documents' ids, for the commands that count documents."""

    blank: Literal["unlabelled", "absent"] | None = None
    positive: str | int | None = None
    score_is_confidence: bool = False
    scale: Literal["fraction", "percent"] | None = None
    kind: Literal["choice", "field"] | None = None
    field_type: FieldType | None = None
    members: Mapping[str, str] | str | None = None
    within: int | None = None
    order: str | Sequence[Any] | None = None
    locale: str | None = None
    where: Where = ()
    max_weight: float | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        choices = {
            "blank": ("unlabelled", "absent"),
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
        if self.within is not None:
            whole_number(self.within, "within", 0)
        heaviest(None, self.max_weight)  # which checks it
        if self.locale:
            check_locale(self.locale)
        if self.members:
            self.field()  # which checks them

    def field(self) -> Question:
        """Give the question that these options describe, if answers are extracted values."""
        members: Any = self.members or {}
        if not isinstance(members, Mapping):
            listed = members.split(",") if isinstance(members, str) else members
            named = (str(each).partition(":") for each in listed)
            members = {name.strip(): each.strip().lower() or "text" for name, _, each in named}
        field_type = self.field_type or "text"
        return Question(
            kind="field", field_type=field_type, locale=self.locale, members={**members}
        )

    @property
    def ordered(self) -> bool:
        """Whether the labels are said to be in order."""
        return self.within is not None or self.order is not None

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
