"""Checking the record against itself: each decision, draw, audit result and salted hash."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar

import msgspec
import numpy as np

from truing.errors import TruingError
from truing.evidence import pack_queries, queries
from truing.evidence.known_errors import known_error_problems
from truing.evidence.manifest import PackCheck, check_pack
from truing.evidence.queries import LabelledAudit
from truing.files import PathLike
from truing.intake.rows import stored_scores
from truing.policy.question import Question
from truing.policy.routes import MANUAL, ROUTES
from truing.policy.values import NOT_PRESENT, text_key
from truing.progress import Progress
from truing.result import Result
from truing.stats.arrays import Bools
from truing.store import chain, erasure, salted_hashes
from truing.store.audit_state import (
    AuditState,
)
from truing.store.controls import stored
from truing.store.controls.cache import ActivePolicy, QuestionState, active_config
from truing.store.decisions import next_id
from truing.store.draws import draws
from truing.store.erasure import items_with_erasure
from truing.store.facets import numbers, texts
from truing.store.rows import DecisionRow
from truing.store.signals import read_signals
from truing.store.transaction import Transaction

MAX_PROBLEMS = 50
_UNREADABLE = (TruingError, TypeError, ValueError, KeyError, msgspec.MsgspecError)
"""What replaying may raise if a record was altered. It is reported as a fault."""


@dataclass(frozen=True, kw_only=True)
class Verification(Result):
    """Whether the ledger is what its own policies, secret and hash chain say that it should be."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_verification"

    ok: bool
    decisions: int
    ranked: int
    """Decisions under a top-K rule. Their draws are replayed, but a route depends on its batch."""
    faults: int
    problems: tuple[str, ...]
    """The first of the faults."""
    chain: chain.ChainCheck
    pack: PackCheck | None = None


def verify(
    tx: Transaction, checkpoint: str | None, pack: PathLike | None, progress: Progress | None
) -> Verification:
    """Replay the whole ledger, as one transaction sees it, and check any pack that it made."""
    pack_check = None if pack is None else check_pack(pack)
    chain_check = chain.verify(tx, checkpoint or (pack_check.checkpoint if pack_check else None))
    replay = _Replay(tx, progress)
    problems, faults = [*chain_check.problems], len(chain_check.problems)
    of_pack = _pack_problems(tx, pack_check) if pack_check else ()
    for source in (of_pack, replay.problems(), _audit_problems(tx), _salted_hash_problems(tx)):
        for problem in source:
            faults += 1
            if len(problems) < MAX_PROBLEMS:
                problems.append(problem)
    return Verification(
        ok=not faults,
        decisions=replay.decisions,
        ranked=replay.ranked,
        faults=faults,
        problems=tuple(problems[:MAX_PROBLEMS]),
        chain=chain_check,
        pack=pack_check,
    )


def _pack_problems(tx: Transaction, pack: PackCheck) -> Iterator[str]:
    yield from pack.problems
    made = (msgspec.json.decode(detail)["manifest"] for detail in pack_queries.pack_records(tx))
    if pack.manifest not in made:
        yield (
            "The ledger has no record of a pack with this manifest: it was rewritten, or another "
            "ledger made it."
        )


class _Replay:
    """Decides every recorded item again, under the controls that its decision names."""

    def __init__(self, tx: Transaction, progress: Progress | None) -> None:
        self._tx, self._progress = tx, progress
        self._states: dict[str, QuestionState] = {}
        self.decisions = self.ranked = 0

    def problems(self) -> Iterator[str]:
        """Describe each decision that differs from its replay, counting decisions on the way."""
        total = next_id(self._tx) - 1
        for page in queries.decisions_to_replay(self._tx):
            self.decisions += len(page)
            groups: dict[tuple[str, int, int], list[DecisionRow]] = defaultdict(list)
            for row in page:
                groups[row.question, row.forecaster_id, row.controls_id].append(row)
            for rows in sorted(groups.values(), key=lambda rows: rows[0].controls_id):
                first = rows[0]
                try:
                    state = self._state(first.question, first.controls_id)
                    active = state.active_policy(self._tx, first.forecaster_id)
                    yield from self._compare(state, active, rows)
                except _UNREADABLE as error:
                    yield (
                        f"Decisions on {first.question!r} from {first.id} on cannot be "
                        f"replayed: {error}"
                    )
            if self._progress:
                self._progress(page[-1].id, total)
        if self.decisions < total:
            yield f"{total - self.decisions:,} decisions are missing: their ids leave gaps."

    def _state(self, name: str, controls_id: int) -> QuestionState:
        last = self._states.get(name)
        if last and last.controls_id > controls_id:
            raise ValueError("they obeyed controls that had been replaced.")
        if not last or last.controls_id != controls_id:
            obeyed = stored.controls_by_id(self._tx, controls_id)
            self._states[name] = QuestionState(self._tx, name, controls_id, obeyed)
        return self._states[name]

    def _compare(
        self, state: QuestionState, active: ActivePolicy, rows: Sequence[DecisionRow]
    ) -> Iterator[str]:
        """Replay some decisions that share a policy, and name the columns in which each differs."""
        cohorts = texts([row.cohorts for row in rows])
        scores = stored_scores(state.question, active.policy, rows, cohorts)
        base_rate, inclusion = active.audit.rates_of_all(cohorts, scores.predicted)
        expected: dict[str, Any] = {
            "base_rate": base_rate,
            "inclusion": inclusion,
            "audited": draws(self._tx, "audit").many([row.item for row in rows]) < inclusion,
            "policy_version": np.full(len(rows), active.version or np.nan),
        }
        route = np.array([row.route for row in rows], dtype=object)
        differs: dict[str, Bools] = {}
        ranker_score = None
        if ranker := active.policy.ranker:
            ids = np.array([row.id for row in rows])
            given = read_signals(self._tx, active.forecaster_id, ids, ranker.given)
            scores, ranker_score = replace(scores, signals=given.columns), given.ranker_score
            same = np.isclose(ranker_score, ranker.score_all(scores), atol=1e-6, equal_nan=True)
            differs["ranker_score"] = ~same & ~given.erased
        if active.policy.needs_whole_days:
            self.ranked += len(rows)
        else:
            routings = active.policy.decide_all(scores, ranker_score)
            expected["calibrated"], expected["threshold"] = routings.calibrated, routings.threshold
            expected["certified"] = active.certified(routings.threshold)
            answer = np.array([*routings.answer.names, None], dtype=object)[routings.answer.codes]
            differs["answer"] = answer != np.array([row.answer for row in rows], dtype=object)
            routes = np.where([bool(row.diverted) for row in rows], MANUAL, routings.route)
            differs["route"] = np.array(ROUTES, dtype=object)[routes] != route
        for column, values in expected.items():
            recorded = numbers([*map(attrgetter(column), rows)])
            differs[column] = ~np.isclose(recorded, values, rtol=1e-9, atol=1e-12, equal_nan=True)
        for at in np.flatnonzero(
            np.any([*differs.values()], axis=0) & (route != "imported")
        ).tolist():
            wrong = ", ".join(column for column, marks in differs.items() if marks[at])
            yield (
                f"The decision on {state.name!r} for item {rows[at].item!r} differs from "
                f"its replay in: {wrong}."
            )


def _audit_problems(tx: Transaction) -> Iterator[str]:
    """Derive the audit results and summaries again. They may change, so no seal covers them."""
    drawn, matched, audits = queries.count_audits(tx)
    if not drawn == matched == audits:
        yield f"{drawn:,} decisions were drawn, but {matched:,} of {audits:,} audits match."
    config = active_config(tx)
    retyped = {name: _was_retyped(tx, name) for name in config.names(tx)}
    for audit in queries.labelled_audits(tx):
        question = config.question(tx, audit.question).question
        if not _follows_from_label(audit, question, retyped=retyped[audit.question]):
            yield (
                f"The audit of {audit.question!r} for item {audit.item!r} does not follow from "
                "its label."
            )
    yield from known_error_problems(tx, retyped)
    summed, counted = queries.count_summarised(tx)
    if summed != counted:
        yield f"The daily summaries count {summed:,} decisions, but should count {counted:,}."


def _follows_from_label(audit: LabelledAudit, question: Question, *, retyped: bool) -> bool:
    """Say whether an audit's stored result is the one that its label gives."""
    truth = audit.label_value
    if audit.label_id is None or (audit.state, audit.label) != (AuditState.of_label(truth), truth):
        return False
    if retyped:  # the audit may have been judged by an earlier rule for when two values are equal
        return True
    if truth is None or audit.predicted is None:
        return audit.correct is None and audit.wrong is None
    correct, wrong = (
        question.is_right(audit.predicted, truth),
        not question.is_right(audit.answer, truth),
    )
    return (audit.correct, audit.wrong) == (correct, wrong)


def _was_retyped(tx: Transaction, name: str) -> bool:
    """Say whether a field's values were ever compared in another way than they are now."""
    ids = queries.applied_settings_ids(tx, name)
    versions = [stored.question_settings(tx, each) for each in ids]
    return len({(v.field_type, v.locale, *sorted(v.members.items())) for v in versions}) > 1


def _salted_hash_problems(tx: Transaction) -> Iterator[str]:
    """Check that each erasable value matches its hash, or is blank with an erasure on record."""
    for table, holds_answers, rows in queries.hashed_pages(tx):
        unsalted = [row.item for row in rows if row.salt is None]
        erased = items_with_erasure(tx, unsalted, answers=holds_answers)
        for row_id, item, salt, digest, values in rows:
            if salt is None:
                sound = item in erased and all(map(_is_blank, values))
            else:
                sound = _matches(salt, digest, values)
            if not sound:
                yield f"Row {row_id} of {table}, for item {item!r}, no longer matches its digest."
    for row_id, wording, salt, digest in queries.hashed_wordings(tx):
        if salt is None:
            sound = wording == f"{erasure.PLACEHOLDER}{row_id}]"
        else:
            sound = _matches(salt, digest, [wording])
        if not sound:
            yield f"The wording in row {row_id} of forecasters no longer matches its digest."


def _matches(salt: bytes, digest: bytes, values: Sequence[str | bytes | None]) -> bool:
    return len(salt) == salted_hashes.SALT_BYTES and digest == salted_hashes.digest(salt, *values)


def _is_blank(value: object) -> bool:
    return not value or str(value).startswith(erasure.PLACEHOLDER) or text_key(value) == NOT_PRESENT
