"""Values that have parts: a set of tags, a record, or rows.

Each is stored as one JSON text, so the rest of the code handles it as it does any field's value.
"""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self

import msgspec

from truing.errors import InputError
from truing.policy.field_types import Doubt
from truing.policy.given import is_collection, is_float, json_text, one_value
from truing.policy.values import NOT_PRESENT, text_key

WHOLE_VALUE = "(the whole value)"
ABSENT = ("", NOT_PRESENT, "n/a")
NO_PARTS = ("none", "(none)", "no tags", "no lines", "set()")
_PRINTED = re.compile(
    r"""(?:(?P<literal>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[]}]|None|[0-9.]+)
    |Decimal\('?(?P<decimal>[-+.0-9eE]+)'?\)
    |np\.(?:float|int)[0-9]+\('?(?P<number>[-+.0-9eE]+)'?\)
    |datetime\.date(?:time)?\((?P<day>[0-9]{4},\ [0-9]{1,2},\ [0-9]{1,2})(?:,\ 0,\ 0)?\)
    |nan)(?P<gap>\s+(?=['"{[0-9Nn]))?""",
    re.VERBOSE,
)
_PRINTED_ESCAPE = re.compile(r"""\\[\\'"nrtxuU]""")
_NO_LITERAL = (ValueError, SyntaxError, TypeError, ArithmeticError, RecursionError, MemoryError)


class Difference(NamedTuple):
    """One way in which an answer differs from the truth."""

    part: str
    problem: Literal["missing", "extra", "wrong"]


class UnlistedPart(InputError):
    """A tag or member that the question does not list. Its `clause` quotes nothing of the value."""

    def __init__(self, what: str, message: str) -> None:
        super().__init__(message)
        self.clause = f"it has a {what} that the question does not list"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise InputError("it has a member twice")
    return members


_decode = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=Decimal, strict=False
).decode


def decode(text: str) -> Any:
    """Read a list or an object, as JSON or as pandas writes one in a CSV file."""
    try:
        return _decode(text)
    except InputError:
        raise
    except (ValueError, ArithmeticError, RecursionError):
        pass
    if "\\" not in _PRINTED_ESCAPE.sub("", text):  # At any other, Python's parser may warn.
        with suppress(*_NO_LITERAL):
            tree = ast.parse(_PRINTED.sub(_as_literal, text).lstrip(), mode="eval")
            return ast.literal_eval(_Decimals().visit(tree) if "Decimal" in text else tree)
    raise InputError("it is not valid JSON")


def _as_literal(printed: re.Match[str]) -> str:
    """Rewrite one value as pandas printed it. NumPy puts no commas between an array's values."""
    day = printed["day"] and "'{}-{:0>2}-{:0>2}'".format(*printed["day"].split(", "))
    decimal = printed["decimal"] and f"Decimal('{printed['decimal']}')"
    value = printed["literal"] or printed["number"] or decimal or day or "None"
    return value + "," * bool(printed["gap"])


class _Decimals(ast.NodeTransformer):
    """Makes a constant of each printed Decimal, which as a float would lose digits."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name("Decimal"), [ast.Constant(str(digits))], []):
                number: Any = Decimal(digits)
                return ast.Constant(number)
        return node


def part_text(value: Any) -> str:
    """Write one tag, or one member's value. Empty means that there is none."""
    if type(value) is str:
        return value.strip()
    if type(value) is int:
        return str(value)
    if isinstance(value, Decimal) or is_float(value):
        number = Decimal(str(value))
        if number.is_nan():
            return ""
        text = f"{number:f}" if abs(number.adjusted()) < 40 else str(number)
        return text.rstrip("0").rstrip(".") if "." in text and "E" not in text else text
    if is_collection(value):
        raise InputError("one of its parts is a list or an object, and not one value")
    value = one_value(value, "A part")
    return (
        "" if value is None else str(value).lower() if type(value) is bool else str(value).strip()
    )


class Structure:
    """How the values of one question are read and compared.

    Its methods take a collection or text. Where that does not fit, the InputError that they raise
    holds a clause that says why.
    """

    form: str
    """How a person types a value."""
    has_format = False

    def parts(self, value: Any) -> list[Any] | None:
        """Give the tags or the lines, or None if the value is not present."""
        if type(value) is str:
            value = value.strip()
            if value.startswith(("[", "{")):
                value = decode(value)
            else:
                return self._typed(value)
        elif not is_collection(value):
            return self._typed(part_text(value))
        return self._read(value)

    def stored(self, value: Any) -> str:
        """Give the text that is stored, provided that the question lists every part."""
        if (parts := self.parts(value)) is None:
            return NOT_PRESENT
        self._check(parts)
        try:
            return self.write(parts)
        except UnicodeError:
            raise InputError("it holds half a surrogate pair, which is not text") from None

    def with_form(self, error: InputError) -> str:
        """Follow the reason why a person's value does not fit with how to type one."""
        reason = f"{error}{'.' * (str(error)[-1] != '?')}"
        if isinstance(error, UnlistedPart):  # It has the right form, and the list may be at fault.
            return reason
        return f"{reason} Give JSON, or type {self.form}."

    def write(self, parts: list[Any]) -> str:
        """Give some `parts` as JSON."""
        return msgspec.json.encode(parts).decode()

    def standard_form(self, value: str) -> str | None:
        """Write a value with its amounts and dates in their standard forms, if all have one."""
        parts = self.parts_or_text(value)
        return None if isinstance(parts, str) else self._standard(parts)

    def is_well_formed(self, value: str) -> bool:
        """Say whether each part reads as its type."""
        return True

    def doubt(self, value: str) -> Doubt | None:
        """Give the doubt about a date or an amount among the parts, if there is one."""
        return None

    def in_words(self, value: str) -> str:
        """Write a value on one line, for a person to read. Text without parts stays as it is."""
        parts = self.parts_or_text(value)
        return value if isinstance(parts, str) else self._in_words(parts)

    def as_table(self, value: str) -> tuple[list[str], list[list[str]]]:
        """Give the headings and the cells of a value's lines. Tags have none."""
        return [], []

    def guide(self, names: Sequence[str]) -> str:
        """Tell someone who fills in a sheet how to type a value with these tags or members."""
        raise NotImplementedError

    def names_in(self, value: str) -> list[str]:
        """Give a value's tags, or the names of its members."""
        return self.as_table(value)[0]

    def key(self, value: Any) -> str:
        """Give a form that is shared by all the values which could mean the same."""
        parts = self.parts_or_text(value)
        return parts if isinstance(parts, str) else f"\0{sorted(map(self._part_key, parts))}"

    def same(self, first: Any, second: Any) -> bool:
        """Say whether two values mean the same."""
        return self.same_parts(self.parts_or_text(first), self.parts_or_text(second))

    def same_parts(self, one: list[Any] | str, other: list[Any] | str) -> bool:
        """Say the same of two values as `parts_or_text` gives them."""
        if isinstance(one, str) or isinstance(other, str):
            return one == other
        return len(one) == len(other) and not any(self._unshared(one, other))

    def differences(self, given: list[Any] | str, true: list[Any] | str) -> set[Difference]:
        """Say how an answer's `parts_or_text` differ from the truth's, if they do."""
        if given == true:
            return set()
        if isinstance(given, str) or isinstance(true, str):
            return {difference(WHOLE_VALUE, given != NOT_PRESENT, true != NOT_PRESENT)}
        return set(self._differences(*self._unshared(given, true)))

    def remembering(self) -> Self:
        """Give a copy that reads each member's value once. Drop it after one table.

        It holds those values, which must not stay in memory once they are erased.
        """
        return self

    def parts_or_text(self, value: Any) -> list[Any] | str:
        """Give the `parts`, or text for what has none, such as the mark of an erased value."""
        try:
            parts = self.parts(value)
        except InputError:
            return text_key(json_text(value) if is_collection(value) else value)
        return NOT_PRESENT if parts is None else parts

    def _typed(self, text: str) -> list[Any] | None:
        if (key := text_key(text)) in ABSENT:
            return None
        if key in NO_PARTS:
            return self._read([])
        raise InputError("it is neither a list nor an object")

    def _read(self, value: Any) -> list[Any] | None:
        raise NotImplementedError

    def _check(self, parts: list[Any]) -> None:
        raise NotImplementedError

    def _standard(self, parts: list[Any]) -> str | None:
        raise NotImplementedError

    def _in_words(self, parts: list[Any]) -> str:
        raise NotImplementedError

    def _part_key(self, part: Any) -> Any:
        raise NotImplementedError

    def _unshared(self, given: list[Any], true: list[Any]) -> tuple[list[Any], list[Any]]:
        """Give the parts of each value that have no partner in the other."""
        raise NotImplementedError

    def _differences(self, extra: list[Any], missing: list[Any]) -> Iterator[Difference]:
        raise NotImplementedError


def difference(part: str, is_given: bool, is_true: bool) -> Difference:
    """Name the fault in a part that differs, from which of the two values have it."""
    return Difference(part, "wrong" if is_given and is_true else "extra" if is_given else "missing")
