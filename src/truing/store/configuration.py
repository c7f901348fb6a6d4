"""Putting settings in force: tightening at once, loosening once an owner agrees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from truing.errors import ConflictError
from truing.policy.certificate import Tolerance
from truing.policy.policy import Policy
from truing.policy.question import Forecaster, label_key
from truing.policy.rules import Threshold
from truing.store import controls as stored
from truing.store.controls import ANY_FORECASTER, Controls
from truing.store.events import add_event
from truing.store.settings import QuestionSettings, Settings, SettingsFile, hide_addresses
from truing.store.settings.question import keeps
from truing.store.settings.rules import RULE_SETTINGS
from truing.store.settings.section import Section, read_section
from truing.store.transaction import Transaction

SHARED = ""
"""The question under which the sections outside ``[questions]`` are kept."""


@dataclass(frozen=True, kw_only=True)
class WaitingSettings:
    """A version that loosens something, and so waits for an owner."""

    id: int
    question: str
    time: int
    loosens: dict[str, tuple[Any, Any]]
    """Each setting that needs the owner, with its value now and the one asked for."""

    @property
    def summary(self) -> str:
        """Say what would change."""
        return "; ".join(
            f"{name} from {_show(old)} to {_show(new)}" for name, (old, new) in self.loosens.items()
        )


def _show(value: Any) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()[:200]


def configure(
    tx: Transaction, file: SettingsFile, time: int, *, by: str | None, reason: str | None
) -> list[str]:
    """Record whatever differs from the settings in force, and name the questions that changed.

    With `by`, an owner vouches for the whole file. A question that it leaves out stays as it is.
    """
    changed = []
    sections: dict[str, Section] = {SHARED: file.shared, **file.questions}
    for name, asked in sections.items():
        old = _in_force(tx, name) if _latest(tx, name) else None
        if isinstance(old, QuestionSettings) and isinstance(asked, QuestionSettings):
            asked = _comparable(tx, name, old, asked)
        new, loosens = (asked, []) if old is None or by else _tightened(tx, name, old, asked)
        waiting = waiting_settings(tx, name)
        withdrawn = waiting and not loosens
        if new != old or withdrawn:
            _adopt(tx, name, old, new, time, by=by, reason=reason)
            changed += [name] if new != (old or Settings()) else []
        if loosens and _latest(tx, name).body != asked.to_json():
            values = {each: (_at(new, each), _at(asked, each)) for each in loosens}
            text = msgspec.json.encode(values, enc_hook=float).decode()
            tx.add(
                "settings",
                question=name,
                time=time,
                body=asked.to_json(),
                loosens=hide_addresses(text),
            )
    return changed


def waiting_settings(tx: Transaction, question: str | None = None) -> list[WaitingSettings]:
    """Give the versions that wait for an owner. A later edit overtakes an earlier one."""
    if question is None:
        latest = "SELECT max(id) FROM settings GROUP BY question"
        rows = tx.rows(f"SELECT * FROM settings WHERE loosens IS NOT NULL AND id IN ({latest})")
    else:
        rows = [row for row in [_latest(tx, question)] if row and row.loosens]
    return [
        WaitingSettings(
            id=row.id,
            question=row.question,
            time=row.time,
            loosens=msgspec.json.decode(row.loosens, type=dict[str, tuple[Any, Any]]),
        )
        for row in rows
    ]


def approve_settings(
    tx: Transaction, settings_id: int, time: int, *, by: str, reason: str | None
) -> None:
    """Put a waiting version in force."""
    name = tx.value("SELECT question FROM settings WHERE id = ?", (settings_id,))
    row = _latest(tx, name)
    if not row or row.id != settings_id or not row.loosens:
        raise ConflictError(
            "These settings no longer wait for approval: a later edit has overtaken them."
        )
    old = _in_force(tx, name)
    new = read_section(msgspec.json.decode(row.body), type(old))
    _adopt(tx, name, old, new, time, by=by, reason=reason)


def _latest(tx: Transaction, name: str) -> Any:
    return tx.row("SELECT * FROM settings WHERE question = ? ORDER BY id DESC LIMIT 1", (name,))


def _in_force(tx: Transaction, name: str) -> Section:
    if name == SHARED:
        return stored.shared_settings(tx)
    return stored.question_settings(tx, stored.read_controls(tx, name)[1].settings_id)


def _at(settings: Section, path: str) -> Any:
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
        return replace(new, labels=old.labels if {*labels} == {*old.labels} else labels)
    if (old.kind, old.labels) != (new.kind, new.labels) and tx.value(
        "SELECT 1 FROM decisions WHERE question = ? LIMIT 1", (name,)
    ):
        raise ConflictError(
            f"{name!r} has decisions, whose meaning would change with its "
            f"{'kind' if old.kind != new.kind else 'words for no and yes'}. "
            "Give the new question a name of its own."
        )
    return new


def _tightened(tx: Transaction, name: str, old: Section, new: Section) -> tuple[Section, list[str]]:
    if not isinstance(old, QuestionSettings) or not isinstance(new, QuestionSettings):
        return old.tightened(new)
    if old.kind != new.kind:  # nothing has been decided, so these are its first real settings
        return new, []
    merged, names = old.tightened(new)
    live = _live_policy(tx, name, old)
    if old.has_rule and not new.has_rule and live and live.rule and live.certificate:
        # Without the rule, the certificate alone would say what is automated.
        rule = {each: getattr(old, each) for each in ("model", *RULE_SETTINGS)}
        if (old.wording, old.labels) == (new.wording, new.labels):
            return replace(merged, **rule), names + [n for n in RULE_SETTINGS if rule[n]]
    return merged, names


def _forecaster(settings: QuestionSettings) -> Forecaster:
    return Forecaster(model=settings.model or "", wording=settings.wording)


def _live_policy(tx: Transaction, name: str, settings: QuestionSettings) -> Policy | None:
    """Give the policy in force for the forecaster that the settings name."""
    forecaster_id = stored.find_forecaster(tx, settings.question(name), _forecaster(settings))
    version = stored.read_controls(tx, name)[1].policies.get(forecaster_id or -1)
    return stored.read_policy(tx, name, version) if version else None


def _adopt(
    tx: Transaction,
    name: str,
    old: Section | None,
    new: Section,
    time: int,
    *,
    by: str | None,
    reason: str | None,
) -> None:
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
    _restate_rule(tx, name, before, new, time, who)
    _restate_interim(tx, name, before, new, time, who)
    if new.tolerance and before and before.tolerance != new.tolerance:
        _withdraw_certificates(tx, name, new.tolerance, time)


def _restate_rule(
    tx: Transaction,
    name: str,
    old: QuestionSettings | None,
    new: QuestionSettings,
    time: int,
    who: dict[str, Any],
) -> None:
    """Carry a change of the stated rule into the policy in force, keeping any certificate."""
    before = old.policy(old.question(name), _forecaster(old)) if old else None
    after = new.policy(new.question(name), _forecaster(new))
    if before == after:
        return
    who = who | {"origin": "settings"}
    same_forecaster = bool(old and (_forecaster(old), old.labels) == (_forecaster(new), new.labels))
    if old and before and not (after and same_forecaster):
        live = _live_policy(tx, name, old)
        if live and live.rule == before.rule:
            earlier = stored.ensure_forecaster(tx, before.question, before.forecaster, time)
            if not live.certificate:
                stored.set_policy(tx, name, earlier, None, time)
            elif who["by"]:
                stored.publish_policy(tx, name, earlier, replace(live, rule=None), time, **who)
    if after is None:
        return
    if live := _live_policy(tx, name, new):
        if not who["by"] and not (before and live.rule == before.rule):
            # The live rule came from elsewhere, so without an owner it may only tighten.
            floor = live.rule.at if isinstance(live.rule, Threshold) else 2 * bool(live.rule)
            if not isinstance(after.rule, Threshold) or after.rule.at <= floor:
                return
        restated = not before or before.calibration != after.calibration
        after = replace(
            live,
            question=after.question,
            rule=after.rule,
            calibration=after.calibration if restated and new.base_rate else live.calibration,
            suggest_at=after.suggest_at,
        )
        if restated and before and not new.base_rate:
            after = replace(after, calibration=Policy(question=after.question).calibration)
    forecaster_id = stored.ensure_forecaster(tx, after.question, after.forecaster, time)
    stored.publish_policy(tx, name, forecaster_id, after, time, **who)


def _restate_interim(
    tx: Transaction,
    name: str,
    old: QuestionSettings | None,
    new: QuestionSettings,
    time: int,
    who: dict[str, Any],
) -> None:
    before, after = (
        each.interim.policy(each.question(name), Forecaster()) if each and each.interim else None
        for each in (old, new)
    )
    if after is None:
        stored.set_policy(tx, name, ANY_FORECASTER, None, time)
    elif after != before:
        stored.publish_policy(tx, name, ANY_FORECASTER, after, time, origin="settings", **who)


def certificate_keeps(policy: Policy, tolerance: Tolerance) -> bool:
    """Say whether all that a policy's certificate lets through is within a tolerance."""
    if policy.certificate is None or not policy.certified:
        return True
    return keeps(policy.certificate.tolerance, tolerance)


def _withdraw_certificates(tx: Transaction, name: str, tolerance: Tolerance, time: int) -> None:
    """Take out of force the certificates that do not show a tightened tolerance."""
    for forecaster_id, version in stored.read_controls(tx, name)[1].policies.items():
        policy = stored.read_policy(tx, name, version)
        if not certificate_keeps(policy, tolerance):
            # An idle policy rather than none, which would let an interim rule take over.
            idle = replace(policy, rule=None, certificate=None, suggest_at=None, evidence={})
            why = f"The certificate of version {version} does not show the tightened max_error."
            stored.clear_audit_floors(tx, name, forecaster_id, time)
            stored.publish_policy(
                tx, name, forecaster_id, idle, time, origin="settings", by=None, reason=why
            )
