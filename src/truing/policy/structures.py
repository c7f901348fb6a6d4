"""Values that have parts: a set of tags, a record, or rows.

Each is stored as one JSON text, so the rest of the code handles it as it does any field's value.
"""

from __future__ import annotations

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from truing.errors import InputError, did_you_mean
from truing.policy.given import is_collection, is_float, json_text, one_value
from truing.policy.values import NOT_PRESENT, name_key, text_key

if TYPE_CHECKING:
    from truing.policy.question import Question

Line = dict[str, str]
"""The members of a record, or of one of the rows, that have a value."""

WHOLE_VALUE, WHOLE_LINE = "(the whole value)", "(a whole line)"
_ABSENT = ("", NOT_PRESENT)
_NOTHING = ("none", "(none)", "no tags", "no lines", "set()")
_SEPARATORS = ",;|\n"
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_name_key = lru_cache(maxsize=1024)(name_key)


class Difference(NamedTuple):
    """One way in which an answer differs from the truth."""

    part: str
    problem: Literal["missing", "extra", "wrong"]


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
    # NumPy puts no commas between texts, and Python would join them into one.
    listed = _QUOTED.sub(lambda found: found[1] + ("," if found[2] else ""), text)
    if "\\" not in text:  # at which Python's parser may warn
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(listed)
    raise InputError("it is not valid JSON")


def _part_text(value: Any) -> str:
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

    example: str

    def parts(self, value: Any) -> list[Any] | None:
        """Give the tags or the lines, or None if the value is not present."""
        if type(value) is str:
            value = value.strip()
            if value.startswith(("[", "{")):
                value = decode(value)
            else:
                return self._typed(value)
        elif not is_collection(value):
            return self._typed(_part_text(value))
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

    def write(self, parts: list[Any]) -> str:
        """Give some `parts` as JSON."""
        return msgspec.json.encode(parts).decode()

    def standard_form(self, value: str) -> str | None:
        """Write a value with its amounts and dates in their standard forms, if all have one."""
        parts = self._parts_or_text(value)
        return None if isinstance(parts, str) else self._standard(parts)

    def key(self, value: Any) -> str:
        """Give a form that is shared by all the values which could mean the same."""
        parts = self._parts_or_text(value)
        return parts if isinstance(parts, str) else f"\0{sorted(map(self._part_key, parts))}"

    def differences(self, answer: Any, truth: Any) -> set[Difference]:
        """Say how an answer differs from the truth. They mean the same if this is empty."""
        given, true = self._parts_or_text(answer), self._parts_or_text(truth)
        if given == true:
            return set()
        if isinstance(given, str) or isinstance(true, str):
            return {_difference(WHOLE_VALUE, given != NOT_PRESENT, true != NOT_PRESENT)}
        return set(self._differences(given, true))

    def _parts_or_text(self, value: Any) -> list[Any] | str:
        """What has no parts, such as the mark of an erased value, is compared as text."""
        try:
            parts = self.parts(value)
        except InputError:
            return text_key(json_text(value) if is_collection(value) else value)
        return NOT_PRESENT if parts is None else parts

    def _typed(self, text: str) -> list[Any] | None:
        if (key := text_key(text)) in (*_ABSENT, "n/a"):
            return None
        if key in _NOTHING:
            return self._read([])
        raise InputError("it is neither a list nor an object")

    def _read(self, value: Any) -> list[Any] | None:
        raise NotImplementedError

    def _check(self, parts: list[Any]) -> None:
        raise NotImplementedError

    def _standard(self, parts: list[Any]) -> str | None:
        raise NotImplementedError

    def _part_key(self, part: Any) -> Any:
        raise NotImplementedError

    def _differences(self, given: list[Any], true: list[Any]) -> Iterator[Difference]:
        raise NotImplementedError


def _difference(part: str, is_given: bool, is_true: bool) -> Difference:
    return Difference(part, "wrong" if is_given and is_true else "extra" if is_given else "missing")


class Tags(Structure):
    """A set of tags, from a list if the question has one."""

    example = 'tags such as ["billing", "urgent"], or [] for none'

    def __init__(self, listed: Sequence[str]) -> None:
        self.listed = {text_key(tag): tag for tag in listed}

    def weakest(self, shares: Mapping[str, float], answer: Any = None) -> tuple[str, float]:
        """Give the answer, and the least confidence in any tag's being in it or left out of it.

        Without an `answer`, it is the tags whose probability is at least one half.
        """
        by_key = {text_key(tag): share for tag, share in shares.items()}
        if len(by_key) < len(shares):
            raise InputError("a tag has two probabilities")
        if answer is None:
            answer = [tag for tag, share in shares.items() if share >= 0.5]
        chosen = {text_key(tag) for tag in self.parts(answer) or ()}
        self.check_scored([*shares], chosen)
        least = min(share if key in chosen else 1 - share for key, share in by_key.items())
        return self.stored(answer), round(least, 15)

    def check_scored(self, scored: list[str], chosen: Any = ()) -> None:
        """Raise unless the tags that have probabilities are all the tags that there are."""
        self._check(scored)
        if unscored := sorted({*self.listed, *chosen} - {*map(text_key, scored)}):
            raise InputError(f"the tag {unscored[0][:80]!r} has no probability")
        if not scored:
            raise InputError("no tag has a probability")

    def _typed(self, text: str) -> list[str] | None:
        key = text_key(text)
        if key in self.listed:
            return [self.listed[key]]
        if key in (*_ABSENT, "n/a", *_NOTHING):
            return super()._typed(text)
        marks = [mark for mark in _SEPARATORS if mark in text.strip(_SEPARATORS + " ")]
        if self.listed:
            marks = [mark for mark in marks if not any(mark in tag for tag in self.listed)]
        elif len(marks := [mark for mark in marks if mark != "\n"]) > 1:
            raise InputError(f"either {marks[0]!r} or {marks[1]!r} could be part of a tag")
        tags = [tag.strip(_SEPARATORS + " \r") for tag in re.split(f"[{''.join(marks)}\n]", text)]
        if not any(tags) or any(tag and not tag.strip("-–—?.") for tag in tags):
            raise InputError("it names no tag")
        return self._read(tags)

    def _read(self, value: Any) -> list[str]:
        if isinstance(value, Mapping):
            if not all(type(each) is bool for each in value.values()):
                raise InputError("it is an object, and not a list of tags")
            value = [tag for tag, is_in in value.items() if is_in]
        tags = {text_key(tag): tag for tag in sorted(map(_part_text, value), reverse=True)}
        return [self.listed.get(key, tags[key]) for key in sorted(tags) if key]

    def _check(self, parts: list[str]) -> None:
        for tag in parts if self.listed else ():
            if text_key(tag) not in self.listed:
                hint = did_you_mean(tag, [*self.listed.values()]).rstrip(".")
                raise InputError(f"{tag[:80]!r} is not one of the tags. {hint}")

    def _standard(self, parts: list[str]) -> str:
        return self.write(parts)

    def _part_key(self, part: str) -> str:
        return text_key(part)

    def _differences(self, given: list[str], true: list[str]) -> Iterator[Difference]:
        said, meant = ({text_key(tag): tag for tag in tags} for tags in (given, true))
        yield from (Difference(said[key], "extra") for key in said.keys() - meant)
        yield from (Difference(meant[key], "missing") for key in meant.keys() - said)


class Rows(Structure):
    """Lines in any order, each with named members. They are stored in the order given."""

    example = 'rows such as [{"item": "Tea", "amount": "3.50"}], or [] for none'

    def __init__(self, members: Mapping[str, Question], text: Question) -> None:
        self.members, self._text = members, text
        self._spelt = {name_key(name): name for name in members}

    def member(self, name: str) -> Question:
        """Give the question by which a member is compared. One that is not listed is text."""
        return self.members.get(name, self._text)

    def _read(self, value: Any) -> list[Line] | None:
        if isinstance(value, Mapping):
            raise InputError("it is one object, and not a list of lines")
        return [*filter(None, map(self._line, value))]

    def _line(self, given: Any) -> Line:
        if type(given) is not dict and not isinstance(given, Mapping):
            raise InputError("a line is not an object with named members")
        line = {}
        for name, value in given.items():
            if name not in self.members:
                name = self._spelt.get(_name_key(str(name)), str(name))
            text = value.strip() if type(value) is str else self._member_text(name, value)
            if text and not (text[0] in "nN" and text_key(text) == NOT_PRESENT):
                if name in line:
                    raise InputError("it has a member twice")
                line[name] = text
        if not self.members:
            if len({*map(_name_key, line)}) < len(line):
                raise InputError("it has a member twice")
            return dict(sorted(line.items()))
        return {name: line[name] for name in self.members if name in line} | line

    def _member_text(self, name: str, value: Any) -> str:
        text = _part_text(value)
        # The point in a number is a decimal point in every locale. A fourth decimal says so.
        is_amount = self.member(name).field_type == "money"
        return f"{text}0" if is_amount and _LIKE_THOUSANDS.fullmatch(text) else text

    def _check(self, parts: list[Line]) -> None:
        for line in parts if self.members else ():
            if not line.keys() <= self.members.keys():
                name = min(line.keys() - self.members.keys())
                hint = did_you_mean(name, [*self.members]).rstrip(".")
                raise InputError(f"{name[:80]!r} is not one of the members. {hint}")

    def _standard(self, parts: list[Line]) -> str | None:
        for line in parts:
            for name, value in line.items():
                if (member := self.member(name)).field_type in ("money", "date"):
                    if (standard := member.standard_form(value)) is None:
                        return None
                    line[name] = standard
        return self.write(parts)

    def _part_key(self, part: Line) -> tuple[tuple[str, str], ...]:
        keys = [(_name_key(name), self.member(name).value_key(v)) for name, v in part.items()]
        return tuple(sorted(keys))

    def _differences(self, given: list[Line], true: list[Line]) -> Iterator[Difference]:
        groups = defaultdict[Any, tuple[list[Line], list[Line]]](lambda: ([], []))
        for side, lines in enumerate((given, true)):
            for line in lines:
                groups[self._part_key(line)][side].append(line)
        extra, missing = list[Line](), list[Line]()
        for key in sorted(groups):
            left = self._unpaired(*groups[key])
            extra, missing = extra + left[0], missing + left[1]
        # Of the lines that are left, those most alike are taken for one line, misread.
        pairs = [
            (self._line_differences(one, other), at, other_at)
            for at, one in enumerate(extra)
            for other_at, other in enumerate(missing)
        ]
        unused, unfound = set(range(len(extra))), set(range(len(missing)))
        for found, at, other_at in sorted(pairs, key=lambda pair: len(pair[0])):
            is_alike = len(found) < len({*map(_name_key, extra[at] | missing[other_at])})
            if is_alike and at in unused and other_at in unfound:
                unused.remove(at)
                unfound.remove(other_at)
                yield from found
        if unused:
            yield Difference(WHOLE_LINE, "extra")
        if unfound:
            yield Difference(WHOLE_LINE, "missing")

    def _unpaired(self, given: list[Line], true: list[Line]) -> tuple[list[Line], list[Line]]:
        """Pair off lines that have one key, and so can differ only in their currencies."""
        amounts = [name for name in (given or true)[0] if self.member(name).field_type == "money"]
        fits = [
            [
                all(self.members[name].same(one[name], other[name]) for name in amounts)
                for other in true
            ]
            for one in given
        ]
        if all(map(all, fits)):
            return given[len(true) :], true[len(given) :]
        # 5 equals both $5 and €5, so the first line that fits may be the wrong one to take.
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import maximum_bipartite_matching

        partners = maximum_bipartite_matching(csr_array(fits), perm_type="column").tolist()
        return (
            [line for line, partner in zip(given, partners, strict=True) if partner < 0],
            [line for at, line in enumerate(true) if at not in partners],
        )

    def _line_differences(self, given: Line, true: Line) -> list[Difference]:
        said, meant = ({_name_key(name): v for name, v in line.items()} for line in (given, true))
        return [
            _difference(name, key in said, key in meant)
            for key, name in {_name_key(name): name for name in given | true}.items()
            if not self.member(name).same(said.get(key), meant.get(key))
        ]


class OneRecord(Rows):
    """One line. With no member filled in, it is not present."""

    example = 'a record such as {"name": "Ada", "total": "3.50"}'

    def write(self, parts: list[Line]) -> str:
        return msgspec.json.encode(parts[0]).decode()

    def _read(self, value: Any) -> list[Line] | None:
        if not isinstance(value, Mapping) and len(value):
            raise InputError("it is a list, and not one object with named members")
        return [line] if len(value) and (line := self._line(value)) else None

    def _differences(self, given: list[Line], true: list[Line]) -> Iterator[Difference]:
        yield from self._line_differences(given[0], true[0])
