"""What `decide` obeys for one question, and how to change it.

A change is a new row. Every write reads the ledger's generation first, so the change holds in all
processes from the moment that it commits.
"""

from __future__ import annotations

import secrets
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from truing.errors import NotFoundError, did_you_mean
from truing.policy.policy import Policy
from truing.policy.question import Forecaster, Question
from truing.policy.scopes import Scopes, Stop
from truing.policy.values import label_key
from truing.settings.audit_plan import TrafficEstimate
from truing.settings.file import Settings
from truing.settings.question import QuestionSettings
from truing.settings.section import read_section
from truing.store.events import add_event
from truing.store.salted_hashes import seal
from truing.store.transaction import Transaction

ANY_FORECASTER = 0
"""The forecaster id under which an interim policy is kept."""


class Controls(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Everything beside the item that determines its route and its chance of an audit.

    The mappings are by forecaster id. A forecaster with no policy is in shadow.
    """

    settings_id: int
    paused: bool = False
    policies: dict[int, int] = {}
    """The version in force."""
    stops: dict[int, Stop] = {}
    """Scopes stopped by a breach. They outlast any change of policy or settings."""
    floors: dict[int, Scopes] = {}
    """Raised audit rates: the lowest rate for each scope."""
    traffic: TrafficEstimate | None = None


_NO_QUESTIONS = "Describe it in truing.toml, and run `truing configure` or ledger.configure()."
_DECODER = msgspec.json.Decoder(Controls)


class _ControlsRow(NamedTuple):
    id: int
    body: str


def read_controls(tx: Transaction, question: str) -> tuple[int, Controls]:
    """Give the controls in force, with their id first."""
    latest = "SELECT id, body FROM controls WHERE question = ? ORDER BY id DESC LIMIT 1"
    question = str(question)
    row = tx.select_one(_ControlsRow, latest, (question,)) if question.isprintable() else None
    if row is None:
        names = question_names(tx)
        hint = did_you_mean(question, names) if names else _NO_QUESTIONS
        raise NotFoundError(f"The ledger has no question {question[:100]!r}. {hint}")
    return row.id, _DECODER.decode(row.body)


def controls_by_id(tx: Transaction, controls_id: int) -> Controls:
    """Give the controls that a decision obeyed."""
    return _DECODER.decode(tx.value("SELECT body FROM controls WHERE id = ?", (controls_id,)))


def controls_id_at(tx: Transaction, question: str, time: int) -> int | None:
    """Give the id of the controls in force at a time, or None before the question had any."""
    found: int | None = tx.value(
        "SELECT id FROM controls WHERE question = ? AND time <= ? ORDER BY id DESC LIMIT 1",
        (question, time),
    )
    return found


def write_controls(tx: Transaction, question: str, controls: Controls, time: int) -> None:
    """Put controls in force."""
    tx.add("controls", question=question, time=time, body=msgspec.json.encode(controls).decode())
    new_generation(tx)


def change_controls(tx: Transaction, question: str, time: int, **changes: Any) -> bool:
    """Replace some of the controls in force. Say whether that changed anything."""
    _, old = read_controls(tx, question)
    new = replace(old, **changes)
    if new != old:
        write_controls(tx, question, new, time)
    return new != old


def _set_entry(tx: Transaction, name: str, question: str, key: int, value: Any, time: int) -> bool:
    """Set one forecaster's entry in the mapping `name` of the controls. None removes it."""
    entries = getattr(read_controls(tx, question)[1], name) | {key: value}
    kept = {key: value for key, value in entries.items() if value is not None}
    return change_controls(tx, question, time, **{name: kept})


def set_stop(
    tx: Transaction, question: str, forecaster_id: int, stop: Stop | None, time: int
) -> bool:
    """Stop automation in some scopes, under whatever policy; None lifts every stop."""
    return _set_entry(tx, "stops", question, forecaster_id, stop, time)


def set_audit_floors(
    tx: Transaction, question: str, forecaster_id: int, floors: Scopes, time: int
) -> bool:
    """Audit each scope at its rate or more.

    Until this is first called, a forecaster in shadow that has a tolerance is audited in full.
    """
    return _set_entry(tx, "floors", question, forecaster_id, floors, time)


def clear_audit_floors(tx: Transaction, question: str, forecaster_id: int, time: int) -> None:
    """Forget rates that suited a live policy: they would be too low to certify another."""
    _set_entry(tx, "floors", question, forecaster_id, None, time)


def set_policy(
    tx: Transaction, question: str, forecaster_id: int, version: int | None, time: int
) -> bool:
    """Put a stored version in force, or with None return the forecaster to shadow."""
    if version is None:
        clear_audit_floors(tx, question, forecaster_id, time)
    return _set_entry(tx, "policies", question, forecaster_id, version, time)


def publish_policy(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    policy: Policy,
    time: int,
    *,
    origin: str,
    by: str | None,
    reason: str | None,
) -> int:
    """Store a policy, put it in force, record who did so, and give its version."""
    if policy.question.within and policy.summed is None and policy.certificate:
        summed = began_with_sums(tx, question, forecaster_id)
        policy = replace(policy, summed=summed)
    latest = tx.value("SELECT max(version) FROM policies WHERE question = ?", (question,))
    version = int(latest or 0) + 1
    replaces = read_controls(tx, question)[1].policies.get(forecaster_id)
    tx.add(
        "policies",
        question=question,
        version=version,
        forecaster_id=forecaster_id,
        time=time,
        origin=origin,
        body=msgspec.json.format(policy.to_json(), indent=-1),
    )
    set_policy(tx, question, forecaster_id, version, time)
    add_event(
        tx,
        "publish",
        time,
        question=question,
        by=by,
        reason=reason,
        version=version,
        replaces=replaces,
        forecaster_id=forecaster_id,
        model=policy.forecaster.model,
        origin=origin,
        certified=policy.certified,
    )
    return version


def began_with_sums(tx: Transaction, question: str, forecaster_id: int) -> bool | None:
    """Say whether a forecaster's first audited score came with each label's probability."""
    found = tx.column(
        """SELECT d.probabilities IS NOT NULL FROM audits a CROSS JOIN decisions d
        WHERE d.id = a.decision_id AND a.question = ? AND d.forecaster_id = ?
            AND d.score IS NOT NULL ORDER BY a.decision_id LIMIT 1""",
        (question, forecaster_id),
    ) or tx.column(
        """SELECT probabilities IS NOT NULL FROM scores
        WHERE forecaster_id = ? AND score IS NOT NULL ORDER BY id LIMIT 1""",
        (forecaster_id,),
    )
    return bool(found[0]) if found else None


def read_policy(tx: Transaction, question: str, version: int) -> Policy:
    """Give a stored policy."""
    body = tx.value(
        "SELECT body FROM policies WHERE question = ? AND version = ?", (question, version)
    )
    if body is None:
        raise NotFoundError(f"{question!r} has no policy version {version}.")
    return _policy(body)


_policy = lru_cache(maxsize=1024)(Policy.from_json)


class PolicyVersion(NamedTuple):
    """Whose a stored policy is."""

    version: int
    forecaster_id: int
    model: str


def policy_versions(tx: Transaction, question: str) -> list[PolicyVersion]:
    """List the policies of a question's forecasters, oldest first. Interim ones are left out."""
    return tx.select(
        PolicyVersion,
        """SELECT p.version, p.forecaster_id, f.model FROM policies p
        JOIN forecasters f ON f.id = p.forecaster_id WHERE p.question = ? ORDER BY p.version""",
        (question,),
    )


def answered_wordings(tx: Transaction, question: Question, model: str) -> set[str]:
    """Return the wordings in which a model has been asked a question with its present labels."""
    statement = """SELECT model, wording FROM forecasters WHERE question = ? AND labels = ?
        AND wording <> '[erased ' || id || ']'"""
    asked = tx.execute(statement, (question.name, _labels_text(question))).fetchall()
    return {wording for name, wording in asked if label_key(name) == label_key(model)}


def configured_wordings(tx: Transaction, question: str) -> set[str]:
    """Return the wordings that any version of a question's settings has stated."""
    versions = tx.column("SELECT id FROM settings WHERE question = ?", (question,))
    return {question_settings(tx, each).wording for each in versions}


def question_names(tx: Transaction) -> list[str]:
    """Name every question that was ever configured, oldest first."""
    return tx.column(
        "SELECT question FROM settings WHERE question <> '' GROUP BY question ORDER BY min(id)"
    )


def question_settings(tx: Transaction, settings_id: int) -> QuestionSettings:
    """Give one version of a question's settings."""
    body = tx.value("SELECT body FROM settings WHERE id = ?", (settings_id,))
    found: QuestionSettings = _settings(body, QuestionSettings)
    return found


def question_versions(tx: Transaction, name: str) -> list[tuple[int, Question]]:
    """List each way in which a question has been asked, oldest first, with when it began."""
    statement = "SELECT time, body FROM settings WHERE question = ? AND loosens IS NULL ORDER BY id"
    found = tx.execute(statement, (name,)).fetchall()
    return [(time, _settings(body, QuestionSettings).question(name)) for time, body in found]


def shared_settings(tx: Transaction, version: int = 2**62) -> Settings:
    """Give the settings for the whole ledger: those in force, or an earlier `version`."""
    body = tx.value(
        """SELECT body FROM settings WHERE question = '' AND loosens IS NULL AND id <= ?
        ORDER BY id DESC LIMIT 1""",
        (version,),
    )
    found: Settings = _settings(body or "{}", Settings)
    return found


@lru_cache(maxsize=2048)
def _settings(body: str, kind: Any) -> Any:
    return read_section(msgspec.json.decode(body), kind)


def _labels_text(question: Question) -> str:
    """Give a question's labels as the forecasters table holds them."""
    return msgspec.json.encode(question.labels).decode()


def find_forecaster(tx: Transaction, question: Question, forecaster: Forecaster) -> int | None:
    """Give a forecaster's id, if the ledger knows it. Its model's case and spacing may differ."""
    known: dict[str, int] = dict(
        tx.execute(
            """SELECT model, id FROM forecasters
            WHERE question = ? AND wording = ? AND labels = ? ORDER BY id""",
            (question.name, forecaster.wording, _labels_text(question)),
        ).fetchall()
    )
    key = label_key(forecaster.model)
    # Format 1 told such spellings apart, so each that it recorded keeps its own policy.
    alike = (each for model, each in known.items() if label_key(model) == key)
    return known.get(forecaster.model) or next(alike, None)


def ensure_forecaster(
    tx: Transaction, question: Question, forecaster: Forecaster, time: int
) -> int:
    """Give a forecaster's id, recording it if it is new."""
    if known := find_forecaster(tx, question, forecaster):
        return known
    new_generation(tx)
    salt, digest = seal(forecaster.wording) if forecaster.wording else (None, None)
    return tx.add(
        "forecasters",
        question=question.name,
        model=forecaster.model,
        wording=forecaster.wording,
        labels=_labels_text(question),
        time=time,
        salt=salt,
        digest=digest,
    )


def new_generation(tx: Transaction) -> None:
    """Make every process read the settings, controls and policies again.

    The number is random rather than counted, so one that was rolled back never comes round again.
    """
    tx.cache.pop("active_config", None)
    tx.execute("UPDATE ledger SET generation = ?", (secrets.randbits(62),))
