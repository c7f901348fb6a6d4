"""Checking the record against itself: each decision, draw, audit result and salted hash."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec
import numpy as np

from truing.errors import TruingError
from truing.policy.policy import ROUTES
from truing.policy.question import NOT_PRESENT, Question
from truing.policy.scores import Coded, Scores
from truing.policy.values import label_key, text_key
from truing.progress import Progress
from truing.result import Result
from truing.store import chain, erasure, salted_hashes
from truing.store.audit_state import (
    RESOLVED,
    AuditState,
    sql_list,
)
from truing.store.controls import stored
from truing.store.controls.cache import ActivePolicy, QuestionState, active_config
from truing.store.draws import draws
from truing.store.facets import coded, cohort_columns, numbers, texts
from truing.store.transaction import Transaction

MAX_PROBLEMS = 50
_Columns = dict[str, Any]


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


def verify(tx: Transaction, checkpoint: str | None, progress: Progress | None) -> Verification:
    """Replay the whole ledger, as one transaction sees it."""
    sealed = chain.verify(tx, checkpoint)
    replay = _Replay(tx, progress)
    problems, faults = [*sealed.problems], len(sealed.problems)
    for source in (replay.problems(), _audit_problems(tx), _seal_problems(tx)):
        for problem in source:
            faults += 1
            problems += [problem] * (len(problems) < MAX_PROBLEMS)
    return Verification(
        ok=not faults,
        decisions=replay.decisions,
        ranked=replay.ranked,
        faults=faults,
        problems=tuple(problems[:MAX_PROBLEMS]),
        chain=sealed,
    )


class _Replay:
    def __init__(self, tx: Transaction, progress: Progress | None) -> None:
        self._tx, self._progress = tx, progress
        self._states: dict[str, QuestionState] = {}
        self.decisions = self.ranked = 0

    def problems(self) -> Iterator[str]:
        tx = self._tx
        total = tx.value("SELECT max(id) FROM decisions") or 0
        for names, rows in tx.pages("SELECT * FROM decisions WHERE id > ? ORDER BY id"):
            self.decisions += len(rows)
            groups = defaultdict(list)
            key = slice(names.index("question"), names.index("controls_id") + 1)
            for row in rows:
                groups[row[key]].append(row)
            for (name, forecaster_id, controls_id), alike in sorted(
                groups.items(), key=lambda group: group[0][2]
            ):
                columns = dict(zip(names, zip(*alike, strict=True), strict=True))
                try:
                    state = self._state(name, controls_id)
                    yield from self._compare(state, state.active_policy(tx, forecaster_id), columns)
                except (
                    TruingError,
                    TypeError,
                    ValueError,
                    KeyError,
                    msgspec.MsgspecError,
                ) as error:
                    yield f"Decisions on {name!r} from {alike[0][0]} on cannot be replayed: {error}"
            if self._progress:
                self._progress(rows[-1][0], total)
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
        self, state: QuestionState, course: ActivePolicy, columns: _Columns
    ) -> Iterator[str]:
        scores = _scores(state.question, course, columns, texts(columns["cohorts"]))
        answers = columns["predicted"] if course.audit.uses_answer else [None] * len(scores)
        kind, kinds = coded([*zip(columns["cohorts"], answers, strict=True)])
        rates = np.array([course.audit.rates(msgspec.json.decode(c or "{}"), a) for c, a in kinds])[
            kind
        ]
        expected: dict[str, Any] = {
            "base_rate": rates[:, 0],
            "inclusion": rates[:, 1],
            "audited": draws(self._tx, "audit").many(columns["item"]) < rates[:, 1],
            "policy_version": np.full(len(scores), course.version or np.nan),
        }
        route = np.array(columns["route"], dtype=object)
        differs = {}
        if course.policy.needs_whole_days:
            self.ranked += len(scores)
        else:
            outcomes = course.policy.decide_all(scores)
            expected["calibrated"], expected["threshold"] = outcomes.calibrated, outcomes.threshold
            expected["certified"] = ~np.isnan(outcomes.threshold) & bool(course.policy.certificate)
            answer = np.array([*outcomes.answer.names, None], dtype=object)[outcomes.answer.codes]
            differs["answer"] = answer != np.array(columns["answer"], dtype=object)
            differs["route"] = np.array(ROUTES, dtype=object)[outcomes.route] != route
        for name, values in expected.items():
            differs[name] = ~np.isclose(numbers(columns[name]), values, 1e-9, 1e-12, equal_nan=True)
        for row in np.flatnonzero(np.any([*differs.values()], axis=0) & (route != "imported")):
            wrong = ", ".join(name for name, marks in differs.items() if marks[row])
            yield (
                f"The decision on {state.name!r} for item {columns['item'][row]!r} differs from "
                f"its replay in: {wrong}."
            )


def _scores(question: Question, course: ActivePolicy, columns: _Columns, cohorts: Coded) -> Scores:
    """Rebuild what the policy saw."""
    named, absent = cohort_columns(cohorts), Coded(np.full(len(cohorts.codes), -1), ())
    vectors = None
    if course.policy.needs_vectors:
        missing = np.full(len(question.labels), np.nan, "<f8").tobytes()
        joined = b"".join(each or missing for each in columns["probabilities"])
        vectors = np.frombuffer(joined, "<f8").reshape(-1, len(question.labels))
    return Scores(
        question=question,
        score=numbers(columns["score"]),
        predicted=texts(columns["predicted"], question.labels),
        probabilities=vectors,
        cohorts={name: named.get(label_key(name), absent) for name in course.policy.cohorts},
        amount=numbers(columns["amount"]),
    )


def _audit_problems(tx: Transaction) -> Iterator[str]:
    """Audit results and summaries may change, so no seal covers them: derive them again."""
    drawn, joined, listed = tx.row(
        """SELECT count(*), count(a.decision_id), (SELECT count(*) FROM audits) FROM decisions d
        LEFT JOIN audits a ON a.decision_id = d.id AND a.time = d.time AND a.question = d.question
        WHERE d.audited"""
    )
    if not drawn == joined == listed:
        yield f"{drawn:,} decisions were drawn, but {joined:,} of {listed:,} audits match."
    state = active_config(tx)
    compared = {name: 2 if _was_retyped(tx, name) else 4 for name in state.names(tx)}
    for _, rows in tx.pages(
        f"""SELECT a.decision_id, a.question, d.item, d.predicted, d.answer, a.state, a.label,
            a.correct, a.wrong, l.id, l.value
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        LEFT JOIN labels l ON l.decision_id = a.decision_id AND l.id = a.label_id
        WHERE a.decision_id > ? AND (a.state IN {sql_list(RESOLVED)} OR EXISTS (
            SELECT 1 FROM labels e WHERE e.decision_id = a.decision_id AND e.random AND e.blind))
        ORDER BY a.decision_id"""
    ):
        for _id, name, item, predicted, answer, *found, label_id, value in rows:
            question = state.question(tx, name).question
            expected = [AuditState.of_label(value), value, None, None]
            if value is not None and predicted is not None:
                expected[2:] = question.same(predicted, value), not question.same(answer, value)
            if label_id is None or found[: compared[name]] != expected[: compared[name]]:
                yield f"The audit of {name!r} for item {item!r} does not follow from its label."
    summed, counted = tx.row(
        """SELECT (SELECT coalesce(sum(decisions), 0) FROM daily WHERE facet = 'all'), count(*)
        FROM decisions WHERE id <= (SELECT summarised FROM ledger) AND route <> 'imported'"""
    )
    if summed != counted:
        yield f"The daily summaries count {summed:,} decisions, but should count {counted:,}."


def _was_retyped(tx: Transaction, name: str) -> bool:
    """Say whether a field's values were ever compared in another way than they are now."""
    ids = tx.column("SELECT id FROM settings WHERE question = ? AND loosens IS NULL", (name,))
    versions = [stored.question_settings(tx, each) for each in ids]
    return len({(each.field_type, each.locale) for each in versions}) > 1


def _seal_problems(tx: Transaction) -> Iterator[str]:
    """Each erasable value must match its digest, unless an erasure is on record for its item."""
    for table, column, size in (("contents", "body", 500), ("attachments", "data", 8)):
        select = f"SELECT id, item, salt, digest, {column} FROM {table} t WHERE id > ? ORDER BY id"
        for _, rows in tx.pages(select, size=size):
            yield from _mismatches(tx, table, rows, "TRUE")
    for table, columns in erasure.sealed_answers().items():
        for _, rows in tx.pages(
            f"""SELECT t.id, d.item, t.salt, t.digest, {", ".join(f"t.{c}" for c in columns)}
            FROM {table} t JOIN decisions d ON d.id = t.{erasure.decision_column(table)}
            WHERE t.id > ? AND t.digest IS NOT NULL ORDER BY t.id"""
        ):
            yield from _mismatches(tx, table, rows, "answers")


def _mismatches(tx: Transaction, table: str, rows: list[Any], reached: str) -> Iterator[str]:
    unsalted = tx.list(row[1] for row in rows if row[2] is None)
    erased = {*tx.column(f"SELECT item FROM erasures WHERE item IN [?] AND {reached}", (unsalted,))}
    for row_id, item, salt, digest, *values in rows:
        if salt is None:
            sound = item in erased and all(map(_is_blank, values))
        else:
            sound = len(salt) == salted_hashes.SALT_BYTES and digest == salted_hashes.digest(
                salt, *values
            )
        if not sound:
            yield f"Row {row_id} of {table}, for item {item!r}, no longer matches its digest."


def _is_blank(value: Any) -> bool:
    return not value or str(value).startswith(erasure.PLACEHOLDER) or text_key(value) == NOT_PRESENT
