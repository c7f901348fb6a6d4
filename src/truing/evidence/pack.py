"""Gathering a month's evidence from one snapshot of the ledger."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import ClassVar

from truing.errors import InputError, OverloadedError
from truing.evidence import queries
from truing.evidence.data import check_folder, write_pack
from truing.evidence.label_sources import ImportRecord, imports_for
from truing.files import PathLike
from truing.policy.certificate import Certificate
from truing.reports.policy import rule_sentence
from truing.result import Result
from truing.status.detail import read_detail
from truing.status.history import CHANGES, HistoryEntry, read_history
from truing.status.summary import Status, sum_up
from truing.store import chain, summaries
from truing.store.controls.cache import QuestionState
from truing.store.controls.stored import controls_by_id, question_names, read_policy
from truing.store.daily import Window
from truing.store.database import Database
from truing.store.times import DAY, to_datetime, to_time
from truing.store.transaction import Transaction

_TRIES = 100


@dataclass(frozen=True, kw_only=True)
class PolicyRecord:
    """A policy that was in force, and how it came to be."""

    version: int
    published: HistoryEntry
    rule: str | None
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


@dataclass(frozen=True, kw_only=True)
class QuestionEvidence:
    """One question's month."""

    status: Status
    """Under the settings and policies of the month's end. Its queue and labels are today's."""
    reviews: Reviews
    imports: list[ImportRecord]
    audit_labels: dict[str, int]
    """The labelled audits of automated items, by the source of their labels."""
    policies: list[PolicyRecord]
    rechecks: list[HistoryEntry]
    """The monthly re-checks up to this month's, and this month's attempts and refits."""
    changes: list[HistoryEntry]


@dataclass(frozen=True, kw_only=True)
class Evidence(Result):
    """A month's evidence. It holds no item content, and no reviewer's name or own figures."""

    presenter: ClassVar[str] = "truing.evidence.presenting:present"

    month: str
    made: datetime
    complete: bool
    """Whether the month was over."""
    checkpoint: str | None
    """The head of the hash chain, which `truing verify --checkpoint` checks a ledger against."""
    questions: list[QuestionEvidence]


def make_pack(database: Database, month: str, now: int, folder: PathLike | None) -> Evidence:
    """Seal what is new and gather a month's evidence. With a `folder`, write it there too."""
    start, end = _month_bounds(month, now)
    if folder is not None:
        check_folder(folder)

    def gather(tx: Transaction) -> Evidence:
        windows = [
            Window(tx, q, start // DAY, min(end - 1, now) // DAY) for q in question_names(tx)
        ]
        pack = Evidence(
            month=f"{to_datetime(start):%Y-%m}",
            made=to_datetime(now),
            complete=now >= end,
            checkpoint=chain.checkpoint(tx),
            questions=_questions(
                windows,
                _reviews_by_question(tx, start, end),
                queries.labels_by_import(tx, end),
                now,
            ),
        )
        if folder is not None:
            write_pack(tx, pack, start, end, folder)
        return pack

    summaries.catch_up(database)
    with database.read() as tx:
        seal = chain.next_seal(tx, now)
    if seal:
        database.write(chain.add_seal, seal)
    # The figures come from the summaries and the data from the records, so the two must agree.
    for _ in range(_TRIES):
        with database.read() as tx:
            if not queries.has_stale_audits(tx, start, end):
                return gather(tx)
        summaries.catch_up(database)
    raise OverloadedError(
        f"The audits of {to_datetime(start):%Y-%m} keep changing, so the pack's figures would not "
        "match its data. Try again once any import has finished."
    )


def _month_bounds(month: str, now: int) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(2[0-9]{3})[-/](0?[1-9]|1[0-2])", str(month).strip())):
        raise InputError(f"{str(month)[:40]!r} is not a month. Write it as 2027-01.")
    start = datetime(int(found[1]), int(found[2]), 1, tzinfo=UTC)
    if to_time(start) > now:
        raise InputError(f"{start:%Y-%m} has not begun, so there is no evidence for it yet.")
    return to_time(start), to_time((start + timedelta(days=31)).replace(day=1))


def _reviews_by_question(tx: Transaction, start: int, end: int) -> dict[str, Reviews]:
    return {
        row.question: Reviews(
            answers=row.answers,
            items=row.items,
            blind=row.blind,
            changed=row.changed,
            classed=row.classed,
            timed=row.timed,
        )
        for row in queries.count_answers(tx, start, end)
    }


def _questions(
    windows: list[Window], reviews: dict[str, Reviews], imported: dict[int, int], now: int
) -> list[QuestionEvidence]:
    found = []
    for window in windows:
        tx, name = window.tx, window.question
        start, end = window.times
        versions = queries.controls_before(tx, name, end)
        if not versions:  # it was configured later
            continue
        # The last version from before the month was still in force when the month began.
        earlier = sum(version.time < start for version in versions)
        in_force = [controls_by_id(tx, version.id) for version in versions[max(earlier - 1, 0) :]]
        policies = {version for controls in in_force for version in controls.policies.values()}
        status = sum_up(window, QuestionState(tx, name, versions[-1].id, in_force[-1]))
        found.append(
            QuestionEvidence(
                status=replace(status, detail=read_detail(window, window, status.models)),
                reviews=reviews.get(name, Reviews()),
                imports=imports_for(tx, name, start, end, imported),
                audit_labels=queries.audits_by_door(tx, name, start, end, automated=True),
                policies=_policies(window, policies),
                rechecks=_rechecks(window, now),
                changes=read_history(window, [*CHANGES, "alarm"])[::-1],
            )
        )
    return found


def _policies(window: Window, versions: set[int]) -> list[PolicyRecord]:
    found = []
    for entry in reversed(read_history(window._replace(first=0), ["publish"])):
        if (version := entry.detail["version"]) in versions:
            policy = read_policy(window.tx, window.question, version)
            first, last = (policy.evidence.get(end) for end in ("first_drawn", "last_drawn"))
            doors = {}
            if first and last and policy.certificate and not policy.certificate.origins:
                since, until = (to_time(datetime.fromisoformat(str(end))) for end in (first, last))
                doors = queries.audits_by_door(window.tx, window.question, since, until + 1)
            found.append(
                PolicyRecord(
                    version=version,
                    published=entry,
                    rule=rule_sentence(policy) if policy.rule else None,
                    certificate=policy.certificate,
                    drawn=(str(first)[:10], str(last)[:10]) if first and last else None,
                    drawn_labels=doors,
                )
            )
    return found


def _rechecks(window: Window, now: int) -> list[HistoryEntry]:
    month = f"{to_datetime(window.times[0]):%Y-%m}"
    year = window._replace(first=window.first - 320, last=now // DAY)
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
