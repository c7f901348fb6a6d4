"""Finding in the ledger the labels behind a certified threshold, as they stood at the time."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from truing.analysis.certification import origin_of, would_automate
from truing.analysis.flags import chance_and_truth
from truing.analysis.latest import WINDOWS
from truing.evidence import pack_queries
from truing.evidence.thresholds import LabelTable, ThresholdRecord, ThresholdTest
from truing.inputs.scored import Scored
from truing.loop.audit_arrays import UNDATED, unpack_ids, unpack_scores
from truing.loop.audits import Audits
from truing.policy.limit import Limit
from truing.policy.policy import Policy
from truing.policy.rules import Flag
from truing.stats.arrays import Bools, Floats
from truing.status.history import HistoryEntry, read_history
from truing.store.audit_state import AuditState
from truing.store.controls.stored import read_policy
from truing.store.daily import Window
from truing.store.labels import Label, audit_label, labels_by_decision
from truing.store.rows import DecisionRef
from truing.store.signals import read_signals
from truing.store.times import DAY, to_time
from truing.store.transaction import Transaction
from truing.store.truths import read_cases, read_declarations

_Judge = Callable[[DecisionRef, Sequence[Label]], Label | None]
"""Chooses, of a decision's labels, the one that a certificate used."""


class _Found(NamedTuple):
    source: Literal["attempt", "import", "audits"]
    test: ThresholdTest
    table: LabelTable


def certified_thresholds(
    window: Window, versions: Collection[int], tables: dict[str, LabelTable]
) -> list[ThresholdRecord]:
    """List the thresholds of some policies. Their labels are added to `tables`, by file name."""
    tx, question, ever = window.tx, window.question, window._replace(first=0)
    published = read_history(ever, ["publish"])[::-1]
    policies = {
        e.detail["version"]: read_policy(tx, question, e.detail["version"]) for e in published
    }
    wanted = [limit for version in versions for limit in _certified(policies[version])]
    attempts = read_history(ever, ["attempt"]) if wanted else []
    records = []
    for entry in published:
        policy = policies[version := entry.detail["version"]]
        for limit in (each for each in _certified(policy) if each in wanted):
            assert limit.threshold is not None
            search = _Search(tx, question, policy, entry, limit)
            wanted = [each for each in wanted if each != limit]
            record = ThresholdRecord(
                policy_version=version,
                model=policy.forecaster.model,
                scope=search.scope,
                threshold=limit.threshold,
            )
            if found := search.best(attempts):
                tables[file := f"labels-{len(tables) + 1}.csv"] = found.table
                record = replace(
                    record,
                    labels_from=found.source,
                    file=file,
                    test=found.test,
                    recomputed=found.test.run(found.table),
                )
            records.append(record)
    return records


def _certified(policy: Policy) -> list[Limit]:
    limits = policy.certificate.limits if policy.certificate else ()
    if policy.flag and policy.flag.limit:
        limits += (policy.flag.limit,)
    return [limit for limit in limits if limit.threshold is not None]


class _Search(NamedTuple):
    """Looks for the labels of one limit, given the first policy that had it."""

    tx: Transaction
    question: str
    policy: Policy
    published: HistoryEntry
    limit: Limit

    @property
    def flag(self) -> Flag | None:
        """The policy's rule, if the limit is that of its cut."""
        flag = self.policy.flag
        return flag if flag and flag.limit is self.limit else None

    @property
    def scope(self) -> str:
        """Name what the limit is for."""
        if self.flag:
            return str(self.flag.measure).replace("_", " ")
        assert self.policy.certificate
        return self.policy.certificate.scopes.name(self.limit.value)

    def best(self, attempts: Sequence[HistoryEntry]) -> _Found | None:
        """Give labels that lead to the threshold, or else any that are known to be its own."""
        for attempt in attempts:
            own = msgspec.convert(attempt.detail["limit"], Limit) == self.limit
            if own and attempt.id < self.published.id:
                return self._of_attempt(attempt)
        found = [*self._of_file()]
        same = (each for each in found if each.test.run(each.table) == self.limit.threshold)
        return next(same, found[0] if found else None)

    def _of_attempt(self, attempt: HistoryEntry) -> _Found | None:
        detail, time = attempt.detail, to_time(attempt.time)

        def judge(decision: DecisionRef, labels: Sequence[Label]) -> Label | None:
            if "last_label" in detail:
                seen = [each for each in labels if each.id <= detail["last_label"]]
            else:  # format 1, in which only evidence judged an audit
                seen = [each for each in labels if each.time <= time and each.is_evidence]
            return audit_label(self.policy.question, decision, seen)

        ids, declared = unpack_ids(b64decode(detail["audits"])).tolist(), detail.get("declarations")
        chosen = self._matured(ids, max(declared), detail["last_label"]) if declared else judge
        if not (audits := self._read(ids, chosen)):
            return None
        if self.flag and self.policy.certificate and self.policy.certificate.scopes.each:
            audits.weigh_across_scopes()
        then = None
        if "ranker_scores" in detail:
            order = audits.arrays.id.argsort().argsort()
            then = unpack_scores(b64decode(detail["ranker_scores"]))[order]
        scored = self._scored(audits, then)
        # To an attempt, an item that the application sent to a person is a refusal.
        own = audits.numbers("diverted") != 1
        scored = replace(
            scored,
            score=np.where(own, scored.score, np.nan),
            correct=np.where(own, scored.correct, np.nan),
            ranker_score=None if then is None else np.where(own, scored.ranking, np.nan),
        )
        if declared:  # a full count has no weights
            scored = replace(scored, weights=None)
        test = ThresholdTest(
            score=self._score,
            measure=self.flag.measure if self.flag else None,
            max_error=detail["tested_max_error"],
            confidence_level=detail["tested_confidence_level"],
            start_threshold=detail["walked_from"],
            most_lenient="last_label" not in detail,
            max_weight=None if scored.weights is None else 1.0,
        )
        return _Found("attempt", test, self._table(audits, scored))

    def _matured(self, ids: Collection[int], last_import: int, last_label: int) -> _Judge:
        """Judge matured items by the declarations and the labels that an attempt saw."""
        declarations = read_declarations(self.tx, self.question, last_import)
        decisions = pack_queries.answers_given(self.tx, ids)
        cases = {case.id: case for case in read_cases(self.tx, decisions, last_label)}
        return lambda decision, _: cases[decision.id].counted(
            declarations, self.policy.question, decision.predicted, for_flag=self.flag is not None
        )

    def _of_file(self) -> Iterator[_Found]:
        """Find a fitted file's labels by their fingerprint, among imports and audits."""
        if [origin.door for origin in self.limit.origins] != ["file"]:
            return
        [origin], tx, question = self.limit.origins, self.tx, self.question
        for import_id in pack_queries.label_imports(tx, question, origin.labels):
            ids = pack_queries.imported_ids(tx, question, import_id)
            judge = _among(pack_queries.imported_label_ids(tx, import_id))
            yield from self._if_matching("import", self._read(ids, judge))
        if not origin.first_day or not origin.last_day:
            return
        then = to_time(self.published.time)
        first, last = (
            to_time(datetime.fromisoformat(day).replace(tzinfo=UTC))
            for day in (origin.first_day, origin.last_day)
        )

        def as_exported(decision: DecisionRef, labels: Sequence[Label]) -> Label | None:
            seen = [each for each in labels if each.time <= then and decision.audited]
            return audit_label(self.policy.question, decision, seen)

        # An export also has the items that were not drawn. They are many, so are read second.
        for audited in (True, False):
            end = min(last + DAY, then + 1)
            ids = pack_queries.decided_ids(tx, question, first, end, audited=audited)
            if not (found := [*self._if_matching("audits", self._read(ids, as_exported))]):
                return
            yield from found

    def _if_matching(
        self, source: Literal["import", "audits"], audits: Audits | None
    ) -> Iterator[_Found]:
        """Give the scope's rows of a table that has the limit's fingerprint: weighted, then not."""
        if audits is None:
            return
        limit, certificate, scored = self.limit, self.policy.certificate, self._scored(audits)
        drawn = (audits.numbers("audited") == 1) | (source == "import")
        scored = replace(scored, pending=drawn & ~audits.arrays.resolved)
        fitted = np.ones(len(scored), dtype=bool)
        if self.policy.population:
            fitted = self.policy.population.rows_in(scored)
        rows, level = fitted, limit.confidence_level
        if certificate and not self.flag:
            place = [*certificate.scopes.rates].index(limit.value)
            rows = fitted & (certificate.scopes.places(scored) == place)
        if limit.latest:
            since = np.datetime64(limit.latest.since, "us").astype(np.int64)
            rows = fitted = rows & (audits.arrays.occurred >= since)
            level = 1 - (1 - level) / len(WINDOWS)
        ours, [theirs] = origin_of(scored.take(fitted)), limit.origins
        if (ours.labels, ours.digest) != (theirs.labels, theirs.digest):
            return
        measure = self.flag.measure if self.flag else None
        test = ThresholdTest(
            max_error=limit.max_error, confidence_level=level, score=self._score, measure=measure
        )
        chance = audits.numbers("inclusion")
        if chance[fitted].min() < chance[fitted].max():
            most = float(1 / chance[fitted].min()) if drawn.all() else None
            table = self._table(audits, replace(scored, weights=1 / chance), rows, drawn)
            yield _Found(source, replace(test, max_weight=most), table)
        yield _Found(source, test, self._table(audits, replace(scored, weights=None), rows, drawn))

    def _read(self, ids: Collection[int], judge: _Judge) -> Audits | None:
        """Read some decisions as audits that have the labels which `judge` chooses."""
        rows = pack_queries.scored_rows(self.tx, self.published.detail["forecaster_id"], ids)
        labels = labels_by_decision(self.tx, [row["id"] for row in rows]) if rows else {}
        for row in rows:
            own = row["route"], row["decided_as"], row["answer"], row["audited"]
            decision = DecisionRef(row["id"], row["item"], self.question, *own)
            label = judge(decision, labels[row["id"]])
            row["state"] = AuditState.of_label(label.value) if label else AuditState.OPENED
            row["label"], row["source"] = (label.value, label.source) if label else (None, None)
            row["inclusion"] = row["inclusion"] or 1.0  # it is 0 in an import that is no evidence
        columns = {name: [row[name] for row in rows] for name in rows[0]} if rows else None
        return Audits(self.policy.question, columns) if columns else None

    @property
    def _score(self) -> Literal["confidence", "ranker_score"]:
        return "ranker_score" if self.policy.ranker and not self.flag else "confidence"

    def _scored(self, audits: Audits, then: Floats | None = None) -> Scored:
        """Give audits as a table. An erased item has the ranker's score that it had `then`."""
        policy, ids = self.policy, audits.arrays.id
        scored = audits.scored(np.arange(len(ids)), policy.cohorts, vectors=policy.reads_vectors)
        if policy.ranker is None:
            return scored
        given = read_signals(self.tx, self.published.detail["forecaster_id"], ids, policy.signals)
        score = policy.ranker.score_all(replace(scored, signals=given.columns))
        score = np.where(given.erased, np.nan if then is None else then, score)
        return replace(scored, ranker_score=score)

    def _table(
        self, audits: Audits, scored: Scored, rows: Bools | None = None, drawn: Bools | None = None
    ) -> LabelTable:
        """Lay out the labels. No answer is given, so the file shows nothing of an open task."""
        every, occurred = np.ones(len(scored)), audits.arrays.occurred
        eligible = None if self.flag else would_automate(self.policy, scored)
        columns: dict[str, Any] = {
            "id": audits.texts("item"),
            "time": np.where(occurred == UNDATED, np.datetime64("NaT"), occurred.astype("M8[us]")),
            "confidence": scored.confidence,
            **({} if scored.ranker_score is None else {"ranker_score": scored.ranker_score}),
            "eligible": every if eligible is None else every * eligible,
            "sampled": every if drawn is None else every * drawn,
            "correct": scored.correct,
            "weight": every * np.nan if scored.weights is None else scored.weights,
            "cluster_hash": audits.numbers("cluster"),
            "label_source": audits.texts("source"),
        }
        if self.flag:
            columns["confidence"], columns["correct"] = chance_and_truth(scored, self.flag.answer)
            # This probability shows the model's answer, so an item without a label is not named.
            columns["id"] = np.where(scored.labelled, columns["id"], "")
        return columns if rows is None else {name: each[rows] for name, each in columns.items()}


def _among(label_ids: Collection[int]) -> _Judge:
    return lambda _, labels: next((each for each in labels if each.id in label_ids), None)
