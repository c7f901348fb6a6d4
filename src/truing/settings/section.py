"""What every table of ``truing.toml`` can do: be read strictly, and say what an edit loosens."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

import msgspec

from truing.errors import InputError, did_you_mean
from truing.rates import parse_rate

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
_TYPE_IN_WORDS = {
    "str": "text in double quotes",
    "array": 'a list, as in ["a", "b"]',
    "object": 'a table, as in { name = "value" }',
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
}


class RateSetting(float):
    """A setting written as ``"2%"`` or ``0.02``, from 0 to 1."""


def lowered(old: Any, new: Any) -> bool:
    """Say whether a number fell or was removed."""
    return old is not None and (new is None or new < old)


class SettingsSection(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base of the settings. Check values in ``__post_init__``, raising InputError."""

    LOOSER: ClassVar[Mapping[str, Callable[[Any, Any], bool]]] = {}
    """For each setting that can weaken a control: whether a change from old to new does."""

    def tightened(self, new: Self) -> tuple[Self, list[str]]:
        """Give `new` without the changes that need an owner, and the names of those."""
        kept, names = {}, []
        for name in self.__struct_fields__:
            before, after = getattr(self, name), getattr(new, name)
            if before == after:
                continue
            if name in self.LOOSER:
                if self.LOOSER[name](before, after):
                    kept[name] = before
                    names.append(name)
            elif isinstance(before, SettingsSection) and isinstance(after, SettingsSection):
                kept[name], inner = before.tightened(after)
                names += [f"{name}.{each}" for each in inner]
        return msgspec.structs.replace(new, **kept), names

    def to_json(self) -> str:
        """Give the form in which the ledger keeps a version."""
        return msgspec.json.encode(self, enc_hook=float).decode()


S = TypeVar("S", bound=SettingsSection)


def read_section(values: Any, kind: type[S], where: str = "") -> S:
    """Check a table of settings. An error names the setting, or else the nearest real one."""
    place = f"[{where}]" if where else "the top level"
    if not isinstance(values, dict):
        raise InputError(f"{where} must be a table. Write its settings under [{where}].")
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    for name in values.keys() - fields.keys():
        raise InputError(f"{place} has no setting {name!r}. {did_you_mean(name, fields)}")
    for name, field in fields.items():
        if field.required and name not in values:
            raise InputError(f"{place} needs the setting {name}.")
    read = {
        name: _read(value, fields[name].type, f"{where}.{name}".lstrip("."))
        for name, value in values.items()
    }
    try:
        return kind(**read)
    except InputError as error:
        raise InputError(f"In {place}: {error}") from None


def _read(value: Any, kind: Any, where: str) -> Any:
    inner = [each for each in (kind, *get_args(kind)) if _is_section(each)]
    if inner and value is not None:
        if get_origin(kind) is dict and isinstance(value, dict):
            return {n: read_section(v, inner[0], f"{where}.{n}") for n, v in value.items()}
        return read_section(value, inner[0], where)
    try:
        return msgspec.convert(
            value,
            kind,
            strict=False,
            dec_hook=lambda _, v: RateSetting(parse_rate(v, "it", closed=True)),
        )
    except msgspec.ValidationError as error:
        # msgspec says what it expected only in its message. A test pins that wording.
        choices = [each for each in get_args(kind) if isinstance(each, str)]
        reason = re.sub(r"`| - at .*", "", str(error)).rstrip(".")
        if choices:
            reason = did_you_mean(str(value), choices)
        elif expected := re.match(r"Expected (\w+).*, got", reason):
            reason = (
                f"It must be {_TYPE_IN_WORDS.get(expected[1], reason.removeprefix('Expected '))}."
            )
        else:
            reason = f"{reason[0].upper()}{reason[1:]}."
        shown = re.sub(r"://.*", "://…", str(value), flags=re.DOTALL)  # a URL may hold a password
        raise InputError(f"{where} cannot be {shown[:80]!r}. {reason}") from None


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and not get_args(kind) and issubclass(kind, SettingsSection)
