"""A set of tags as a field's value."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from truing.errors import InputError, did_you_mean
from truing.policy.structures import (
    ABSENT,
    NO_PARTS,
    Difference,
    Structure,
    UnlistedPart,
    part_text,
)
from truing.policy.values import MISSING, text_key

_SEPARATORS = ",;|，；、\n"


class Tags(Structure):
    """A set of tags, from a list if the question has one."""

    form = "tags with commas between them, or: no tags"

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

    def guide(self, names: Sequence[str]) -> str:
        said = [
            "Type every tag that applies, in any order, with commas between them.",
            "If none applies, type: no tags",
        ]
        if self.listed:
            return "\n".join([*said, "", "Choose from these tags:", *self.listed.values()])
        if names:
            said += ["", "Spell these tags as they are here, and add any other that applies:"]
        return "\n".join([*said, *names])

    def names_in(self, value: str) -> list[str]:
        parts = self.parts_or_text(value)
        return [] if isinstance(parts, str) else parts

    def _typed(self, text: str) -> list[str] | None:
        key = text_key(text)
        if key in self.listed:
            return [self.listed[key]]
        if key in (*ABSENT, *NO_PARTS):
            return super()._typed(text)
        if key in MISSING:
            raise InputError("it stands for an empty cell")
        marks = [mark for mark in _SEPARATORS if mark in text.strip(_SEPARATORS + " ")]
        if self.listed:
            marks = [mark for mark in marks if not any(mark in t for t in self.listed.values())]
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
        tags = {text_key(tag): tag for tag in sorted(map(part_text, value), reverse=True)}
        return [self.listed.get(key, tags[key]) for key in sorted(tags) if key]

    def _check(self, parts: list[str]) -> None:
        for tag in parts if self.listed else ():
            if text_key(tag) not in self.listed:
                hint = did_you_mean(tag, [*self.listed.values()]).rstrip(".")
                raise UnlistedPart("tag", f"{tag[:80]!r} is not one of the tags. {hint}")

    def _standard(self, parts: list[str]) -> str:
        return self.write(parts)

    def _in_words(self, parts: list[str]) -> str:
        return ", ".join(f"“{tag}”" if "," in tag else tag for tag in parts) or "no tags"

    def _part_key(self, part: str) -> str:
        return text_key(part)

    def _unshared(self, given: list[str], true: list[str]) -> tuple[list[str], list[str]]:
        said, meant = ({text_key(tag): tag for tag in tags} for tags in (given, true))
        return [said[k] for k in said.keys() - meant], [meant[k] for k in meant.keys() - said]

    def _differences(self, extra: list[str], missing: list[str]) -> Iterator[Difference]:
        yield from (Difference(tag, "extra") for tag in extra)
        yield from (Difference(tag, "missing") for tag in missing)
