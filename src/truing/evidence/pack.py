"""Gathering the evidence of some months from one snapshot of the ledger."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import ClassVar

from truing.errors import InputError, OverloadedError
from truing.evidence import pack_queries
from truing.evidence.certificates import certified_thresholds
from truing.evidence.label_sources import ImportRecord, imports_for
from truing.evidence.months import Month, MonthDrift, bounds, monthly_drift, monthly_figures
from truing.evidence.pack_queries import Extent
from truing.evidence.thresholds import LabelTable, ThresholdRecord
from truing.files import PathLike
from truing.loop.notices.storage import read_alarms
from truing.loop.queries import last_checked
from truing.policy.certificate import Certificate
from truing.policy.rules import Flag
from truing.reports.policy import rule_sentence
from truing.result import Result
from truing.status.detail import read_detail
from truing.status.documents import AuditedDocuments, audited_documents
from truing.status.history import CHANGES, HistoryEntry, read_history
from truing.status.money import Money, read_money
from truing.status.summary import Status, sum_up
from truing.store import chain, money, summaries
from truing.store.controls.cache import QuestionState, active_config, state_at
from truing.store.controls.stored import controls_by_id, read_policy
from truing.store.daily import Window
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.times import DAY, to_datetime, to_time
from truing.store.transaction import Transaction

_TRIES = 100


@dataclass(frozen=True, kw_only=True)
class PolicyRecord:
    """A policy that was in force, and how it came to be."""

    version: int
    published: HistoryEntry
    rule: str | None
    flag: Flag | None
    certificate: Certificate | None
    drawn: tuple[str, str] | None
    """The first and last day of the audits behind its newest threshold, if the loop set that."""
    drawn_labels: dict[str, int]
    """If its certificate names no labels, as in format 1: those days' audits, by label source."""


@dataclass(frozen=True, kw_only=True)
class Reviews:
    """How many answers people gave, and how fully they are recorded."""

    answers: int = 0
    items: int = 0
    blind: int = 0
    changed: int = 0
    classed: int = 0
    timed: int = 0
    in_sheets: int = 0
    in_label_studio: int = 0
    in_other_tools: int = 0


@dataclass(frozen=True, kw_only=True)
class QuestionEvidence:
    """One question over the pack's period."""

    status: Status
    """Under the settings and policies of the period's end. Its queue and labels are today's."""
    months: list[Month]
    money: Money | None
    reviews: Reviews
    imports: list[ImportRecord]
    audit_labels: dict[str, int]
    """The labelled audits of automated items, by the source of their labels."""
    overturned_by: dict[str, int]
    """The overturned answers, by the source of the answer that stands."""
    drift: list[MonthDrift]
    policies: list[PolicyRecord]
    thresholds: list[ThresholdRecord]
    rechecks: list[HistoryEntry]
    """The monthly re-checks up to the period's last, and its own attempts and refits."""
    changes: list[HistoryEntry]
    open_alarms: list[HistoryEntry]
    """The raising of each alarm that was still open at the period's end."""

    def records(self) -> list[HistoryEntry]:
        """List every entry of the ledger's history that the pack quotes."""
        holding = [e for model in self.status.models for e in (model.stop, *model.pauses) if e]
        published = [policy.published for policy in self.policies]
        return [*published, *self.rechecks, *self.changes, *self.open_alarms, *holding]


@dataclass(frozen=True, kw_only=True)
class Evidence(Result):
    """Some months' evidence. It holds no item content, and no reviewer's name or own figures."""

    presenter: ClassVar[str] = "truing.evidence.presenting:present"

    month: str
    last_month: str
    made: datetime
    version: str
    """Of the Truing that made it."""
    complete: bool
    """Whether the last month was over."""
    checked: datetime | None
    """When the loop last ran."""
    checkpoint: str | None
    """The head of the hash chain, which `truing verify --checkpoint` checks a ledger against."""
    left_out: int
    """How many of the ledger's questions it does not cover."""
    questions: list[QuestionEvidence]
    documents: AuditedDocuments | None = None
    """The errors by document, where items have several of these questions."""
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file of data, if the pack was written to a folder."""

    @property
    def period(self) -> str:
        """Its months in words."""
        return " to ".join(dict.fromkeys((self.month, self.last_month)))


def make_pack(
    database: Database,
    month: str,
    to: str | None,
    questions: Collection[str] | None,
    now: int,
    folder: PathLike | None,
) -> Evidence:
    """Seal what is new and gather the evidence. With a `folder`, write it and record its hash."""
    start, end = bounds(month, to, now)
    if folder is not None:
        _check_folder(folder)
    summaries.catch_up(database)
    money.catch_up(database)
    with database.read() as tx:
        seal = chain.next_seal(tx, now)
    if seal:
        database.write(chain.add_seal, seal)
    # The figures come from the summaries and the data from the records, so the two must agree.
    for _ in range(_TRIES):
        with database.read() as tx:
            if not pack_queries.has_stale_audits(tx, start, end):
                extent, labels = _extent(tx, questions, start, end), dict[str, LabelTable]()
                pack = _gather(extent, labels, now)
                if folder is None:
                    return pack
                from truing.evidence.data import write_pack  # which loads Polars

                pack, manifest = write_pack(extent, pack, labels, folder)
                break
        summaries.catch_up(database)
    else:
        raise OverloadedError(
            "The period's audits keep changing, so the pack's figures would not match its data. "
            "Try again once any import has finished."
        )
    database.write(lambda tx: add_event(tx, "evidence", now, period=pack.period, manifest=manifest))
    return pack


def waiting_items_shown(
    tx: Transaction, month: str, to: str | None, questions: Collection[str] | None, now: int
) -> list[str]:
    """List the items that still wait for a person, and for which such a pack holds an answer."""
    return pack_queries.waiting_items_shown(_extent(tx, questions, *bounds(month, to, now)))


def _check_folder(folder: PathLike) -> None:
    """Refuse to write among a user's files, such as an earlier pack."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")


def _extent(tx: Transaction, wanted: Collection[str] | None, start: int, end: int) -> Extent:
    config = active_config(tx)
    chosen = None if wanted is None else {config.question(tx, name).name for name in wanted}
    return Extent(tx, [n for n in config.names(tx) if chosen is None or n in chosen], start, end)


def _gather(extent: Extent, labels: dict[str, LabelTable], now: int) -> Evidence:
    """Gather the figures, and add to `labels` the files behind the certificates."""
    tx, names, start, end = extent
    reviews = {
        row.question: Reviews(**{name: getattr(row, name) for name in row._fields[1:]})
        for row in pack_queries.count_answers(tx, start, end)
    }
    imported, checked, questions = pack_queries.labels_by_import(tx, end), last_checked(tx), []
    for name in names:
        window = Window(tx, name, start // DAY, min(end - 1, now) // DAY, now // DAY)
        if not (state := state_at(tx, name, end - 1)):  # it was configured later
            continue
        versions = _versions_in_force(window)
        questions.append(
            QuestionEvidence(
                status=_status(window, state),
                months=monthly_figures(window),
                money=read_money(window, state),
                reviews=reviews.get(name, Reviews()),
                imports=imports_for(tx, name, start, end, imported),
                audit_labels=pack_queries.audits_by_door(tx, name, start, end, automated=True),
                overturned_by=pack_queries.overturned_by_source(extent._replace(questions=[name])),
                drift=monthly_drift(window, state.question),
                policies=_policies(window, versions),
                thresholds=certified_thresholds(window, versions, labels),
                rechecks=_rechecks(window, now),
                changes=read_history(window, [*CHANGES, "alarm"])[::-1],
                open_alarms=_open_alarms(window),
            )
        )
    shared = max((each.status.shared_mistakes for each in questions), default=0)
    return Evidence(
        month=f"{to_datetime(start):%Y-%m}",
        last_month=f"{to_datetime(end - 1):%Y-%m}",
        made=to_datetime(now),
        version=installed_version("truing"),
        complete=now >= end,
        checked=None if checked is None else to_datetime(checked),
        checkpoint=chain.checkpoint(tx),
        left_out=len(active_config(tx).names(tx)) - len(names),
        questions=questions,
        documents=audited_documents(tx, names, start, end, shared),
    )


def _status(window: Window, state: QuestionState) -> Status:
    """Give the dashboard's figures, without those that come from the loop's memory of today."""
    status = sum_up(window, state)
    return replace(
        status,
        models=[replace(model, next_attempts={}, outlook=()) for model in status.models],
        detail=replace(
            read_detail(window, window, status.models, status.shared_mistakes), drift=None
        ),
    )


def _versions_in_force(window: Window) -> set[int]:
    start, end = window.times
    versions = pack_queries.controls_before(window.tx, window.question, end)
    # The last version from before the period was still in force when the period began.
    earlier = sum(version.time < start for version in versions)
    in_force = (controls_by_id(window.tx, each.id) for each in versions[max(earlier - 1, 0) :])
    return {version for controls in in_force for version in controls.policies.values()}


def _open_alarms(window: Window) -> list[HistoryEntry]:
    alarms, end = read_alarms(window.tx, window.question, since=0), to_datetime(window.times[1])
    still_open = {alarm.id for alarm in alarms if alarm.closed is None or alarm.closed >= end}
    raised = read_history(window._replace(first=0), ["alarm"])[::-1] if still_open else []
    return [entry for entry in raised if entry.detail["alarm"] in still_open]


def _policies(window: Window, versions: set[int]) -> list[PolicyRecord]:
    found = []
    for entry in reversed(read_history(window._replace(first=0), ["publish"])):
        if (version := entry.detail["version"]) in versions:
            policy = read_policy(window.tx, window.question, version)
            first, last = (policy.evidence.get(end) for end in ("first_drawn", "last_drawn"))
            doors = {}
            if first and last and policy.certificate and not policy.certificate.origins:
                since, until = (to_time(datetime.fromisoformat(str(end))) for end in (first, last))
                doors = pack_queries.audits_by_door(window.tx, window.question, since, until + 1)
            found.append(
                PolicyRecord(
                    version=version,
                    published=entry,
                    rule=rule_sentence(policy) if policy.rule else None,
                    flag=policy.flag,
                    certificate=policy.certificate,
                    drawn=(str(first)[:10], str(last)[:10]) if first and last else None,
                    drawn_labels=doors,
                )
            )
    return found


def _rechecks(window: Window, now: int) -> list[HistoryEntry]:
    month = f"{to_datetime(window.last * DAY):%Y-%m}"
    year = window._replace(first=min(window.first, window.last - 350), last=now // DAY)
    monthly = [e for e in read_history(year, ["recheck"]) if e.detail["month"] <= month]
    # Late labels may have a month checked many times. Its first and latest findings tell the story.
    runs = defaultdict(list)
    for entry in monthly:
        runs[tuple(map(entry.detail.get, ("month", "model", "forecaster_id", "scope")))].append(
            entry
        )
    monthly = [entry for run in runs.values() for entry in (*run[1:][-1:], run[0])]
    entries = [*monthly, *read_history(window, ["attempt", "refit"])]
    return sorted(entries, key=lambda entry: entry.time)
