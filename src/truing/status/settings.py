"""Settings as people read them."""

from __future__ import annotations

from typing import Any

import msgspec

from truing.reports import words
from truing.settings.file import hide_addresses
from truing.settings.section import RateSetting, SettingsSection
from truing.status import queries
from truing.store.controls.stored import question_settings, shared_settings
from truing.store.transaction import Transaction

NOT_SET = "not set"
_CONFIDENCES = ("threshold", "suggest_at", "min_kappa")
"""Settings from 0 to 1 that are no percentages."""


def settings_changes(tx: Transaction, question: str | None, version: int) -> list[str] | None:
    """Say how a version of some settings differs from the one before. None if it is the first."""
    previous = queries.settings_before(tx, question or "", version)
    if previous is None:
        return None
    read = question_settings if question else shared_settings
    old, new = (setting_values(read(tx, each)) for each in (previous, version))
    changes = [
        f"{name} from {words.shorten(old.get(name, NOT_SET), 200)} "
        f"to {words.shorten(new.get(name, NOT_SET), 200)}"
        for name in {**old, **new}
        if old.get(name, NOT_SET) != new.get(name, NOT_SET)
    ]
    if not question and not changes and read(tx, previous) != read(tx, version):
        return ["an address in loop.notify"]
    return changes


def setting_values(section: SettingsSection, prefix: str = "") -> dict[str, str]:
    """Put each setting into words, under its dotted name. Addresses are cut to their schemes."""
    found: dict[str, str] = {}
    for name in section.__struct_fields__:
        value = getattr(section, name)
        if isinstance(value, SettingsSection):
            found |= setting_values(value, f"{prefix}{name}.")
        elif name == "notify":
            hidden = hide_addresses(msgspec.json.encode(value).decode())
            found[prefix + name] = _text(msgspec.json.decode(hidden))
        elif name == "max_error" and value is not None:
            found[prefix + name] = _tolerance_text(value)
        elif name in _CONFIDENCES and value is not None:
            found[prefix + name] = words.threshold(value)
        else:
            found[prefix + name] = _text(value)
    return found


def _tolerance_text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{scope}: {_tolerance_text(each)}" for scope, each in value.items())
    return words.stated(value) if isinstance(value, float) and value < 1 else str(value)


def _text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case RateSetting():
            return words.stated(value)
        case int() | float():
            return f"{value:,.12g}"
        case SettingsSection():
            stated = setting_values(value).items()
            return f"({', '.join(f'{name} {text}' for name, text in stated if text != NOT_SET)})"
        case dict() if value:
            return "; ".join(f"{name}: {_text(each)}" for name, each in value.items())
        case list() | tuple() if value:
            return ", ".join(map(_text, value))
    return str(value) if value else NOT_SET
