"""Reading a forecaster's audits from the ledger."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from truing.inputs.scored import Scored
from truing.loop import audit_queries
from truing.loop.audit_arrays import NEVER, AuditArrays, drawing_order
from truing.loop.audit_queries import Detail
from truing.loop.certify.complete_days import Doors
from truing.loop.monitors.steering import Rise, extra_audits
from truing.loop.stored_scopes import stored_cohort
from truing.policy.question import Question
from truing.policy.scopes import Scopes
from truing.policy.scores import Coded
from truing.stats.arrays import Bools, Floats, Ints
from truing.store.audit_state import RESOLVED, AuditState, is_in
from truing.store.times import DAY
from truing.store.transaction import Transaction


class Audits:
    """The audited items that one forecaster answered, in the order of drawing."""

    def __init__(
        self, question: Question, columns: Mapping[str, Sequence[Any]], rises: Iterable[Rise] = ()
    ) -> None:
        self.question = question
        self._columns = columns
        ids, time = (np.array(self._columns[name], dtype=np.int64) for name in ("id", "time"))
        self._order = order = drawing_order(ids, time)
        state = self.texts("state")
        self.ambiguous: Bools = is_in(state, AuditState.AMBIGUOUS)
        self.disputed: Bools = is_in(state, AuditState.DISPUTED)
        ids, time, base_rate = ids[order], time[order], self.numbers("base_rate")
        self.arrays = AuditArrays(
            id=ids,
            time=time,
            opened=~is_in(state, AuditState.UNOPENED),
            resolved=is_in(state, *RESOLVED),
            weight=base_rate / self.numbers("inclusion"),
            occurred=np.array(self._columns["occurred"], dtype=np.int64)[order],
            extra=extra_audits(rises, ids, time, base_rate),
        )

    @classmethod
    def read(
        cls,
        tx: Transaction,
        question: Question,
        forecaster_id: int,
        since: int,
        until: int = NEVER,
        *,
        rescored: bool = False,
        detail: Detail = "all",
        rises: Iterable[Rise] = (),
    ) -> Audits:
        """Read the audits of its own decisions, and with `rescored` those of others it scored."""
        columns = audit_queries.audit_columns(
            tx, question.name, forecaster_id, since, until, rescored=rescored, detail=detail
        )
        return cls(question, columns, rises)

    def weigh_across_scopes(self) -> None:
        """Weigh each audit against its day's lowest rate, since scopes have rates of their own."""
        _, day = np.unique(self.arrays.time // DAY, return_inverse=True)
        lowest = np.ones(day.max(initial=0) + 1)
        np.minimum.at(lowest, day, self.numbers("base_rate"))
        self.arrays = self.arrays._replace(weight=lowest[day] / self.numbers("inclusion"))

    def texts(self, name: str) -> Any:
        """Give a column as an array of Python values."""
        return np.array(self._columns[name], dtype=object)[self._order]

    def numbers(self, name: str) -> Floats:
        """Give a column of numbers, with NaN for a null."""
        return np.array(self._columns[name], dtype=np.float64)[self._order]

    @cached_property
    def automated(self) -> Bools:
        """Where this forecaster's policy acted alone."""
        return np.asarray(self.numbers("automated") == 1)

    @cached_property
    def wrong(self) -> Bools:
        """Where the deciding policy's answer is known to be wrong, or no answer was ruled right."""
        return np.asarray((self.numbers("wrong") == 1) | self.ambiguous)

    @cached_property
    def doors(self) -> Doors:
        """How each audit came by its label. It needs the detail ``origins``."""
        door = self.texts("door")
        imported = self.numbers("imported") == 1
        outside = (door != "queue") & ~imported & self.arrays.resolved
        return Doors(imported, outside, favourable=outside & (self.numbers("own_error") != 1))

    @cached_property
    def cluster(self) -> Ints | None:
        """Each audit's cluster, or -1 if it has none. None if no audit has one."""
        if not any(self._columns["cluster"]):
            return None
        return np.nan_to_num(self.numbers("cluster"), nan=-1).astype(np.int64)

    def places(self, scopes: Scopes) -> Ints:
        """Give the place of each audit's scope."""
        if not scopes.each:
            return np.zeros(len(self._order), dtype=np.int8)
        if scopes.cohort:
            return scopes.places_in(self._cohort(scopes.cohort))
        return scopes.places_in(_coded(self.texts("predicted"), {}))

    def by_cohort(self, rows: Bools) -> Counter[tuple[str, str]]:
        """Count some of the audits by each cohort's name and value."""
        stored = filter(None, self.texts("cohorts")[rows])
        return Counter(pair for each in stored for pair in msgspec.json.decode(each).items())

    def _cohort(self, name: str) -> Coded:
        stored = _coded(self.texts("cohorts"), {})
        values = [stored_cohort(each, name) for each in stored.names]
        return _coded([*values, None], {})[stored.codes]

    def _vectors(self, rows: Bools | Ints) -> Floats:
        """Give probability vectors, with NaN in the rows that lack one."""
        stored, labels = self.texts("probabilities")[rows], len(self.question.labels)
        present = np.array([len(each or b"") == 8 * labels for each in stored], dtype=bool)
        vectors = np.full((len(stored), labels), np.nan)
        vectors[present] = np.frombuffer(b"".join(stored[present]), "<f8").reshape(-1, labels)
        return vectors

    def _clusters(self, rows: Bools | Ints) -> Ints | None:
        """Number some audits' clusters, or give None if none has one."""
        hashes = self.numbers("cluster")[rows]
        if np.isnan(hashes).all():
            return None
        return np.unique(hashes, return_inverse=True, equal_nan=False)[1]

    def scored(
        self,
        rows: Bools | Ints,
        cohorts: Iterable[str] = (),
        *,
        vectors: bool = False,
        summed: bool | None = None,
    ) -> Scored:
        """Give some of the audits as a labelled table. Those not resolved are pending.

        Scores of the kind that a policy with this `summed` would refuse are refusals.
        """
        question = self.question
        score, labels = self.numbers("score")[rows], self.texts("label")[rows]
        if summed is not None:
            score = np.where(np.isnan(self._vectors(rows)[:, 0]) == summed, np.nan, score)
        answers = self.texts("predicted")[rows].copy()
        answers[np.isnan(score)] = None
        names = {label: at for at, label in enumerate(question.labels)}
        predicted, expected = _coded(answers, names), _coded(labels, names)
        judged = (predicted.codes >= 0) & (expected.codes >= 0)
        correct = np.where(judged, question.is_right_at(predicted.codes, expected.codes), np.nan)
        if not question.has_label_list:
            for row in np.flatnonzero(correct == 0):
                correct[row] = question.same(answers[row], labels[row])
        weights = self.arrays.weight[rows]
        return Scored(
            question=question,
            score=score,
            predicted=Coded(predicted.codes, expected.names),
            probabilities=self._vectors(rows) if vectors else None,
            cohorts={name: self._cohort(name)[rows] for name in cohorts},
            amount=self.numbers("amount")[rows],
            expected=expected,
            correct=correct,
            pending=~self.arrays.resolved[rows],
            ambiguous=self.ambiguous[rows],
            cluster=self._clusters(rows),
            weights=None if (weights == weights[:1]).all() else weights,
        )


def _coded(values: Sequence[str | None], names: dict[str, int]) -> Coded:
    """Replace each text by its position in `names`, adding those that are new. None gives -1."""
    codes = [-1 if value is None else names.setdefault(value, len(names)) for value in values]
    return Coded(np.array(codes, dtype=np.int32), list(names))
