"""Putting settings in force: tightening at once, loosening once an owner agrees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from truing.errors import ConflictError
from truing.policy.values import label_key
from truing.settings.file import Settings, SettingsFile, hide_addresses
from truing.settings.question import QuestionSettings
from truing.settings.rules import RULE_SETTINGS
from truing.settings.section import SettingsSection, read_section
from truing.store.controls import apply_settings, stored
from truing.store.controls.stored import Controls
from truing.store.events import add_event
from truing.store.sql import columns
from truing.store.transaction import Transaction

SHARED = ""
"""The question under which the sections outside ``[questions]`` are kept."""


class _SettingsRow(NamedTuple):
    id: int
    question: str
    time: int
    body: str
    loosens: str | None


@dataclass(frozen=True, kw_only=True)
class WaitingSettings:
    """A version that loosens something, and so waits for an owner."""

    id: int
    question: str
    time: int
    loosens: dict[str, tuple[Any, Any]]
    """Each setting that needs the owner, with its value now and the one asked for."""

    @property
    def subject(self) -> str:
        """The subject under which it is proposed."""
        return _subject(self.id)

    @property
    def summary(self) -> str:
        """Say what would change."""
        return "; ".join(
            f"{name} from {_setting_text(old)} to {_setting_text(new)}"
            for name, (old, new) in self.loosens.items()
        )


def _setting_text(value: Any) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()[:200]


def configure(
    tx: Transaction, file: SettingsFile, time: int, *, by: str | None, reason: str | None
) -> list[str]:
    """Record whatever differs from the settings in force, and name the questions that changed.

    With `by`, an owner vouches for the whole file. A question that it leaves out stays as it is.
    A loosening that was declined is asked for again.
    """
    changed = []
    sections: dict[str, SettingsSection] = {SHARED: file.shared, **file.questions}
    for name, asked in sections.items():
        old = _in_force(tx, name) if _latest(tx, name) else None
        if isinstance(old, QuestionSettings) and isinstance(asked, QuestionSettings):
            asked = _comparable(tx, name, old, asked)
        new, loosens = (asked, []) if old is None or by else _tightened(tx, name, old, asked)
        no_longer_asked = not loosens and _waiting(tx, name) is not None
        if new != old or no_longer_asked:  # a newer version overtakes one that waits
            _adopt(tx, name, old, new, time, by=by, reason=reason)
            if new != (old or Settings()):
                changed.append(name)
        if loosens:
            _ask_owner(tx, name, new, asked, loosens, time)
    return changed


def _ask_owner(
    tx: Transaction,
    name: str,
    in_force: SettingsSection,
    asked: SettingsSection,
    loosens: list[str],
    time: int,
) -> None:
    """Record a version that `loosens` some settings, unless it is waiting already."""
    body, waiting = asked.to_json(), _waiting(tx, name)
    if waiting is None or waiting.body != body:
        values = {each: (_value_at(in_force, each), _value_at(asked, each)) for each in loosens}
        text = hide_addresses(msgspec.json.encode(values, enc_hook=float).decode())
        tx.add("settings", question=name, time=time, body=body, loosens=text)


def waiting_settings(tx: Transaction) -> list[WaitingSettings]:
    """Return the versions that wait for an owner. A later edit overtakes an earlier one."""
    rows = tx.select(
        _SettingsRow,
        f"""SELECT {columns(_SettingsRow)} FROM settings
        WHERE loosens IS NOT NULL AND id IN (SELECT max(id) FROM settings GROUP BY question)""",
    )
    return [
        WaitingSettings(
            id=row.id,
            question=row.question,
            time=row.time,
            loosens=msgspec.json.decode(row.loosens, type=dict[str, tuple[Any, Any]]),
        )
        for row in rows
        if row.loosens and not _was_declined(tx, row.id)
    ]


def approve_settings(
    tx: Transaction, settings_id: int, time: int, *, by: str, reason: str | None
) -> None:
    """Put a waiting version in force."""
    name = tx.value("SELECT question FROM settings WHERE id = ?", (settings_id,))
    row = _waiting(tx, name)
    if not row or row.id != settings_id:
        raise ConflictError(
            "These settings no longer wait for approval: a later edit has overtaken them."
        )
    old = _in_force(tx, name)
    new = read_section(msgspec.json.decode(row.body), type(old))
    if isinstance(old, QuestionSettings) and isinstance(new, QuestionSettings):
        _check_distances(tx, name, old, new)
    _adopt(tx, name, old, new, time, by=by, reason=reason)


def _latest(tx: Transaction, name: str) -> _SettingsRow | None:
    return tx.select_one(
        _SettingsRow,
        f"SELECT {columns(_SettingsRow)} FROM settings WHERE question = ? ORDER BY id DESC LIMIT 1",
        (name,),
    )


def _waiting(tx: Transaction, name: str) -> _SettingsRow | None:
    """Return a question's latest version, if that waits for an owner."""
    row = _latest(tx, name)
    return row if row and row.loosens and not _was_declined(tx, row.id) else None


def _subject(settings_id: int) -> str:
    return f"settings {settings_id}"


def _was_declined(tx: Transaction, settings_id: int) -> bool:
    statement = "SELECT 1 FROM proposals WHERE subject = ? AND state = 'declined'"
    return bool(tx.value(statement, (_subject(settings_id),)))


def _in_force(tx: Transaction, name: str) -> SettingsSection:
    if name == SHARED:
        return stored.shared_settings(tx)
    return stored.question_settings(tx, stored.read_controls(tx, name)[1].settings_id)


def _value_at(settings: SettingsSection, path: str) -> Any:
    value: Any = settings
    for name in path.split("."):
        value = getattr(value, name, None)
    return value


def _comparable(
    tx: Transaction, name: str, old: QuestionSettings, new: QuestionSettings
) -> QuestionSettings:
    """Keep the stored order and spelling of labels, and refuse what would change past answers."""
    if old.kind == new.kind == "choice":
        spelling = {label_key(label): label for label in old.labels}
        labels = tuple(spelling.get(label_key(label), label) for label in new.labels)
        unordered = new.within is None and {*labels} == {*old.labels}
        new = replace(new, labels=old.labels if unordered else labels)
        _check_distances(tx, name, old, new)
        return new
    if (old.kind, old.labels) != (new.kind, new.labels) and _has_decisions(tx, name):
        raise ConflictError(
            f"{name!r} has decisions, whose meaning would change with its "
            f"{'kind' if old.kind != new.kind else 'words for no and yes'}. "
            "Give the new question a name of its own."
        )
    return new


def _has_decisions(tx: Transaction, name: str) -> bool:
    return bool(tx.value("SELECT 1 FROM decisions WHERE question = ? LIMIT 1", (name,)))


def _check_distances(
    tx: Transaction, name: str, old: QuestionSettings, new: QuestionSettings
) -> None:
    """Refuse to judge in a new way the answers that audits and certificates have judged."""
    before, after = old.question(name), new.question(name)
    dropped = before.within and None in map(after.find_label, before.labels)
    if (dropped or not before.keeps_distances(after)) and (
        _has_decisions(tx, name)
        or tx.value("SELECT 1 FROM policies WHERE question = ? AND origin <> 'settings'", (name,))
    ):
        raise ConflictError(
            f"{name!r} has decisions or a published policy. Its audits and certificates would say "
            "something else with another within, or with labels removed or moved on its scale. "
            "Give the new question a name of its own."
        )


def _tightened(
    tx: Transaction, name: str, old: SettingsSection, new: SettingsSection
) -> tuple[SettingsSection, list[str]]:
    """Return `new` without the changes that need an owner, and the names of those."""
    if not isinstance(old, QuestionSettings) or not isinstance(new, QuestionSettings):
        return old.tightened(new)
    if old.kind != new.kind:  # nothing has been decided, so these are its first real settings
        return new, []
    merged, names = old.tightened(new)
    same_question = (old.wording, old.labels) == (new.wording, new.labels)
    if (
        old.has_rule
        and not new.has_rule
        and same_question
        and apply_settings.rule_narrows(tx, name, old, merged)
    ):
        rule = {each: getattr(old, each) for each in ("model", *RULE_SETTINGS)}
        return replace(merged, **rule), names + [n for n in RULE_SETTINGS if rule[n]]
    return merged, names


def _adopt(
    tx: Transaction,
    name: str,
    old: SettingsSection | None,
    new: SettingsSection,
    time: int,
    *,
    by: str | None,
    reason: str | None,
) -> None:
    """Record a version of the settings, put it in force, and bring the policies into line."""
    settings_id = tx.add("settings", question=name, time=time, body=new.to_json())
    changes = [n for n in new.__struct_fields__ if old and getattr(old, n) != getattr(new, n)]
    who: dict[str, Any] = {"by": by, "reason": reason}
    add_event(
        tx, "settings", time, question=name or None, **who, version=settings_id, changed=changes
    )
    if isinstance(new, Settings):
        stored.new_generation(tx)
        return
    assert isinstance(new, QuestionSettings)
    before = old if isinstance(old, QuestionSettings) and old.kind == new.kind else None
    if before is None:
        stored.write_controls(tx, name, Controls(settings_id=settings_id), time)
    else:
        stored.change_controls(tx, name, time, settings_id=settings_id, traffic=None)
    apply_settings.restate_rule(tx, name, before, new, time, who)
    apply_settings.restate_interim(tx, name, before, new, time, who)
    asks = (new.tolerance, new.flag_goal)
    if any(asks) and before and (before.tolerance, before.flag_goal) != asks:
        apply_settings.withdraw_certificates(tx, name, new, time)
