"""A record, or rows of them, as a field's value."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Self

import msgspec

from truing.errors import InputError
from truing.policy.field_types import Doubt
from truing.policy.structures import Difference, Structure, UnlistedPart, difference, part_text
from truing.policy.values import NOT_PRESENT, label_key, name_key

if TYPE_CHECKING:
    from truing.policy.question import Question

Line = dict[str, str]
"""The members of a record, or of one of the rows, that have a value."""

WHOLE_LINE = "(a whole line)"
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_name_key = lru_cache(maxsize=1024)(name_key)


def _json_pattern(names: Sequence[str]) -> str:
    return json.dumps(dict.fromkeys(names, "..."), ensure_ascii=False)


class Rows(Structure):
    """Lines in any order, each with named members. They are stored in the order given."""

    has_format = True

    def __init__(self, members: Mapping[str, Question], text: Question) -> None:
        self.members, self._text = members, text
        self._spelt = {name_key(name): name for name in members}
        typed = f"{' | '.join(members)}, with a semicolon between lines" if members else "JSON"
        self.form = f"{typed}, or: no lines"

    def member(self, name: str) -> Question:
        """Give the question by which a member is compared. One that is not listed is text."""
        return self.members.get(name, self._text)

    def is_well_formed(self, value: str) -> bool:
        members = (each for line in self.parts(value) or () for each in line.items())
        return all(self.member(name).is_well_formed(text) for name, text in members)

    def doubt(self, value: str) -> Doubt | None:
        if isinstance(lines := self.parts_or_text(value), str):
            return None
        doubts = (self.member(name).doubt(text) for line in lines for name, text in line.items())
        # A member that cannot be read at all must not hide one that a locale would settle.
        return min(filter(None, doubts), key=lambda each: each.kind == "unreadable", default=None)

    def as_table(self, value: str) -> tuple[list[str], list[list[str]]]:
        if isinstance(lines := self.parts_or_text(value), str):
            return [], []
        names = [*dict.fromkeys([*self.members, *(name for line in lines for name in line)])]
        return names, [[line.get(name, "") for name in names] for line in lines]

    def remembering(self) -> Self:
        rows = copy(self)
        vars(rows)["_member_key"] = cache(self._member_key)
        return rows

    def guide(self, names: Sequence[str]) -> str:
        line = self._pattern(names)
        pattern = f"{line}; {line}" if len(self.members) > 1 else f"[{line}, {line}]"
        return (
            "Type every line of the document, in any order, in one cell. Two lines look like this:"
            f"\n\n    {pattern}\n\n{self._about_members()}\n"
            "If there are no lines, type: no lines"
        )

    def _pattern(self, names: Sequence[str]) -> str:
        """Show how one line is typed: with bars if several members are listed, or else as JSON."""
        return " | ".join(self.members) if len(self.members) > 1 else _json_pattern(names)

    def _about_members(self) -> str:
        said = "Leave a member empty if the document lacks it."
        if len(self.members) > 1:
            said = (
                f"Put each value in place of its name. {said}\n"
                f"If a value holds | or ; then write JSON, with {_json_pattern([*self.members])}"
            )
        return said

    def _typed(self, text: str) -> list[Line] | None:
        if "|" not in text or len(self.members) < 2:
            return super()._typed(text)
        return self._read_typed(text)

    def _read_typed(self, text: str) -> list[Line] | None:
        lines = (line for line in re.split("[;\n]", text) if line.strip())
        return self._read([*map(self._typed_line, lines)])

    def _typed_line(self, text: str) -> dict[str, str]:
        if len(values := text.split("|")) != len(self.members):
            raise InputError(
                f"a line must have {len(self.members)} values, with | between them; if a value "
                "holds such a mark itself, write the whole answer as JSON"
            )
        return dict(zip(self.members, values, strict=True))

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
            if text and not (text[0] in "nN" and label_key(text) == NOT_PRESENT):
                if name in line:
                    raise InputError("it has a member twice")
                line[name] = text
        if not self.members:
            if len({*map(_name_key, line)}) < len(line):
                raise InputError("it has a member twice")
            return dict(sorted(line.items()))
        return {name: line[name] for name in self.members if name in line} | line

    def _member_text(self, name: str, value: Any) -> str:
        text = part_text(value)
        # The point in a number is a decimal point in every locale. A fourth decimal says so.
        is_amount = self.member(name).is_amount
        return f"{text}0" if is_amount and _LIKE_THOUSANDS.fullmatch(text) else text

    def _check(self, parts: list[Line]) -> None:
        for line in parts if self.members else ():
            if not line.keys() <= self.members.keys():
                name = min(line.keys() - self.members.keys())
                # Either spelling may be the slip, so neither is offered as the right one.
                raise UnlistedPart(
                    "member",
                    f"{name[:80]!r} is not one of the members, which were given as "
                    + ", ".join(self.members),
                )

    def _standard(self, parts: list[Line]) -> str | None:
        for line in parts:
            for name, value in line.items():
                member = self.member(name)
                if member.is_amount or member.is_date:
                    if (standard := member.standard_form(value)) is None:
                        return None
                    line[name] = standard
        return self.write(parts)

    def _in_words(self, parts: list[Line]) -> str:
        lines = (" · ".join(f"{name}: {value}" for name, value in line.items()) for line in parts)
        return "; ".join(lines) or "no lines"

    def _part_key(self, part: Line) -> tuple[tuple[str, str], ...]:
        return tuple(sorted(map(self._member_key, part, part.values())))

    def _member_key(self, name: str, value: str) -> tuple[str, str]:
        return _name_key(name), self.member(name).value_key(value)

    def _same_member(self, name: str, one: str | None, other: str | None) -> bool:
        if one is None or other is None or one == other:
            return one == other
        # Keys may be remembered, and those that differ settle it.
        has_one_key = self._member_key(name, one) == self._member_key(name, other)
        return has_one_key and self.member(name).same(one, other)

    def _unshared(self, given: list[Line], true: list[Line]) -> tuple[list[Line], list[Line]]:
        extra, missing = [], [*true]
        for line in given:  # Most lines are written alike, and need not be read.
            if line in missing:
                missing.remove(line)
            else:
                extra.append(line)
        if not {*map(self._part_key, extra)}.isdisjoint(map(self._part_key, missing)):
            # Currencies may call for other partners, so every line is paired afresh.
            left = [self._unpaired(*group) for group in self._by_key(given, true)]
            extra, missing = ([line for each in left for line in each[side]] for side in (0, 1))
        return extra, missing

    def _by_key(self, given: list[Line], true: list[Line]) -> list[tuple[list[Line], list[Line]]]:
        groups = defaultdict[Any, tuple[list[Line], list[Line]]](lambda: ([], []))
        for side, lines in enumerate((given, true)):
            for line in lines:
                groups[self._part_key(line)][side].append(line)
        return [*groups.values()]

    def _differences(self, extra: list[Line], missing: list[Line]) -> Iterator[Difference]:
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
        amounts = [name for name in (given or true)[0] if self.member(name).is_amount]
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
            difference(name, key in said, key in meant)
            for key, name in {_name_key(name): name for name in given | true}.items()
            if not self._same_member(name, said.get(key), meant.get(key))
        ]


class OneRecord(Rows):
    """One line. With no member filled in, it is not present."""

    def __init__(self, members: Mapping[str, Question], text: Question) -> None:
        super().__init__(members, text)
        self.form = " | ".join(members) or "a JSON object"

    def write(self, parts: list[Line]) -> str:
        return msgspec.json.encode(parts[0]).decode()

    def guide(self, names: Sequence[str]) -> str:
        return (
            "Type the whole record in one cell, like this:"
            f"\n\n    {self._pattern(names)}\n\n{self._about_members()}\n"
            f"If there is no such record, type: {NOT_PRESENT}"
        )

    def _read_typed(self, text: str) -> list[Line] | None:
        return self._read(self._typed_line(text))

    def _read(self, value: Any) -> list[Line] | None:
        if not isinstance(value, Mapping) and len(value):
            raise InputError("it is a list, and not one object with named members")
        return [line] if len(value) and (line := self._line(value)) else None

    def _differences(self, extra: list[Line], missing: list[Line]) -> Iterator[Difference]:
        yield from self._line_differences(extra[0], missing[0]) if extra else ()
