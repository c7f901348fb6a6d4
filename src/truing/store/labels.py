"""Recording the truth, and the answer that stands.

Each function takes many decisions on one question, in a number of statements that does not grow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple, get_args

from truing.policy.question import Question
from truing.store.audit_state import UNDISPUTED, AuditState, sql_list
from truing.store.feed import LAST_CURSOR, cursors_after
from truing.store.rows import DecisionRef
from truing.store.salted_hashes import seal_answers
from truing.store.sql import columns, unindexed_number
from truing.store.transaction import Transaction

Source = Literal[
    "default", "erasure", "cancelled", "review", "audit", "import", "adjudication", "outcome"
]

# An answer never replaces one from a source that ranks above its own.
_RANKS = {"default": 0, "erasure": 0, "cancelled": 0, "adjudication": 2, "outcome": 3}
_SETTLES_AUDITS = ("adjudication", "outcome")
LABEL_COLUMNS = (
    *("decision_id", "value", "salt", "digest"),
    *("time", "source", "random", "blind", "actor", "import_id"),
)
_RESOLUTION_COLUMNS = (
    *("decision_id", "time", "answer", "source", "overturned", "item_settled"),
    *("salt", "digest", "feed_cursor"),
)
_SETTLE = f"""UPDATE audits SET state = ?, correct = ?, wrong = ?, label_id = l.id, label = l.value,
        stale = TRUE, settled_time = (SELECT time FROM labels WHERE decision_id = l.decision_id
            ORDER BY {unindexed_number("id")} DESC LIMIT 1)
    FROM labels l WHERE l.id IN {{}} AND audits.decision_id = l.decision_id
        AND audits.decision_id BETWEEN ? AND ? AND coalesce(audits.label_id, 0) <> l.id"""
_SETTLE_BY_LABEL = _SETTLE.format("[?]")
_SETTLE_BY_LATEST = _SETTLE.format(
    "(SELECT max(id) FROM labels WHERE decision_id IN [?] GROUP BY decision_id)"
)
_UNWRITTEN = 2**63
"""Stands for the id of a label that is yet to be written."""

Answers = Sequence[tuple[DecisionRef, str | None]]
"""Decisions on one question, each with an answer in the question's own spelling."""


@dataclass
class Changes:
    """What some labels or answers change. Working that out only reads, so it needs no lock."""

    labels: list[tuple[Any, ...]] = field(default_factory=list)
    resolutions: list[tuple[Any, ...]] = field(default_factory=list)
    last_cursor: int | None = None
    """The feed's. It must be up to date when they are written."""
    audits: dict[tuple[Any, ...], dict[int, int]] = field(default_factory=dict)
    """Labels' ids by decision, under whether they are new and the result that they give."""

    def write(self, tx: Transaction) -> None:
        """Record them, in a ledger where their items are as they were."""
        tx.insert("labels", LABEL_COLUMNS, self.labels)
        if self.resolutions:
            entries = zip(self.resolutions, cursors_after(self.last_cursor), strict=False)
            tx.insert("resolutions", _RESOLUTION_COLUMNS, [(*row, at) for row, at in entries])
        for (is_new, *result), chosen in self.audits.items():
            statement = _SETTLE_BY_LATEST if is_new else _SETTLE_BY_LABEL
            ids = tx.list(chosen if is_new else chosen.values())
            tx.execute(statement, (*result, ids, min(chosen), max(chosen)))


def weigh_labels(
    tx: Transaction,
    question: Question,
    truths: Answers,
    time: int,
    *,
    source: Source,
    random: bool,
    blind: bool,
    actor: str | None = None,
    import_id: int | None = None,
) -> Changes:
    """Prepare to record settled truths, let them stand, and bring their audits up to date.

    A truth is None if the item was ruled ambiguous. `random` says that the labels were sought
    because of the audit draw. Such a label is evidence if it was made blind, or is a ruling or an
    outside outcome.
    """
    changes = Changes()
    if not truths:
        return changes
    origin = (time, source, bool(random), bool(blind), actor, import_id)
    labels = labels_by_decision(tx, [decision.id for decision, _ in truths])
    for at, (decision, value) in enumerate(truths):
        changes.labels.append((decision.id, value, *seal_answers(question, value), *origin))
        labels[decision.id].append(Label(_UNWRITTEN + at, time, value, source, random, blind))
    traffic = [truth for truth in truths if truth[0].route != "imported"]
    _let_stand(tx, changes, question, traffic, labels, time, source)
    judge_audits(changes, question, [each for each, _ in truths if each.audited], labels)
    return changes


class Label(NamedTuple):
    """One of a decision's labels."""

    id: int
    time: int
    value: str | None
    source: str
    random: bool
    blind: bool

    @property
    def is_evidence(self) -> bool:
        """Whether it would have come whatever it said, so that it may speak for the model."""
        return bool(self.random and (self.blind or self.source in _SETTLES_AUDITS))


def labels_by_decision(tx: Transaction, decision_ids: Iterable[int]) -> dict[int, list[Label]]:
    """Return each decision's labels, oldest first."""
    found: dict[int, list[Label]] = {each: [] for each in decision_ids}
    is_wanted, wanted = tx.among(found)
    statement = f"""SELECT decision_id, {columns(Label)} FROM labels WHERE decision_id {is_wanted}
        ORDER BY {unindexed_number("id")}"""
    for row in tx.execute(statement, (wanted,)).fetchall():
        found[row[0]].append(Label._make(row[1:]))
    return found


def read_labels(tx: Transaction, decision_id: int) -> list[Label]:
    """Return a decision's labels, oldest first."""
    return labels_by_decision(tx, [decision_id])[decision_id]


def _rank(source: str) -> int:
    return _RANKS.get(source, 1)


@cache
def _ranked_above(source: str) -> frozenset[str]:
    return frozenset(each for each in get_args(Source) if _rank(each) > _rank(source))


def standing_label(labels: Sequence[Label]) -> Label:
    """Choose the label that outranks a decision's others."""
    return max(labels, key=lambda label: (_rank(label.source), label.id))


def audit_label(question: Question, decision: DecisionRef, labels: Sequence[Label]) -> Label | None:
    """Choose the label by which an audit is judged, or None if it is still unresolved.

    Only evidence resolves an audit. If any label could, the errors, which tend to be reported,
    would be resolved ahead of the right answers, which do not. Once it is resolved, a label that
    would replace its own corrects it if that is against the model, and never if it is in favour.
    """
    evidence = [label for label in labels if label.is_evidence]
    if not evidence:
        return None
    if len(labels) == 1:
        return labels[0]
    own = evidence[-1] if decision.route == "imported" else standing_label(evidence)
    against = [
        label
        for label in {each.source: each for each in labels}.values()  # each source's last word
        if not label.is_evidence
        and standing_label([own, label]) is label
        and None not in (label.value, decision.answer)
        and not question.is_right(decision.answer, label.value)
    ]
    return standing_label(against) if against else own


def judge_audits(
    changes: Changes,
    question: Question,
    decisions: Sequence[DecisionRef],
    labels: Mapping[int, Sequence[Label]],
) -> None:
    """Add to `changes` the result of each decision's audit, which follows from all its labels."""
    for decision in decisions:
        if (label := audit_label(question, decision, labels[decision.id])) is None:
            continue
        correct = wrong = None
        if label.value is not None and decision.predicted is not None:
            correct = question.is_right(decision.predicted, label.value)
            wrong = not question.is_right(decision.answer, label.value)
        result = label.id >= _UNWRITTEN, AuditState.of_label(label.value).value, correct, wrong
        changes.audits.setdefault(result, {})[decision.id] = label.id


def mark_audit(tx: Transaction, decision_id: int, state: AuditState) -> None:
    """Note that an unsettled audit has been shown to someone, or waits for an adjudicator."""
    mark_audits(tx, [decision_id], state)


def mark_audits(tx: Transaction, decision_ids: Sequence[int], state: AuditState) -> None:
    """Do what `mark_audit` does, for any number of audits."""
    if decision_ids:
        is_wanted, wanted = tx.among(decision_ids)
        tx.execute(
            f"""UPDATE audits SET state = ?, stale = TRUE
            WHERE decision_id {is_wanted} AND state IN {sql_list(UNDISPUTED)}""",
            (state.value, wanted),
        )


def resolve(
    tx: Transaction, question: Question, answers: Answers, time: int, source: Source
) -> None:
    """Make each answer the one that stands, unless a source of higher rank has given one."""
    if answers:
        labels = labels_by_decision(tx, [decision.id for decision, _ in answers])
        _let_stand(tx, changes := Changes(), question, answers, labels, time, source)
        changes.write(tx)


def _let_stand(
    tx: Transaction,
    changes: Changes,
    question: Question,
    answers: Answers,
    labels: Mapping[int, Sequence[Label]],
    time: int,
    source: Source,
) -> None:
    """Add to the feed each answer that no label outranks, if it is a first one or a change."""
    higher = _ranked_above(source)
    answers = [
        each for each in answers if higher.isdisjoint(label.source for label in labels[each[0].id])
    ]
    if not answers:
        return
    by_item, changes.last_cursor = _latest_resolutions(tx, [each.item for each, _ in answers])
    for decision, answer in answers:
        of_item = by_item[decision.item]
        last = of_item[decision.id]
        if last.source is None and decision.route == "automate":
            last = _Resolved(decision.route, "automate", decision.answer)
        if last.source == "cancelled" and source != "outcome":
            continue  # the application has moved on, and a late answer would give an audit away
        # An automated answer that is near enough to be right is not overturned.
        holds = question.is_right if last.source == "automate" else question.same
        unchanged = last.source is not None and (
            answer == last.answer or holds(last.answer, answer)
        )
        if unchanged and last.source != "default":
            continue
        of_item[decision.id] = _Resolved(decision.route, source, answer)
        overturned = last.answer is not None and not unchanged
        settled = not any(each.is_waiting for each in of_item.values())
        seal = seal_answers(question, answer)
        changes.resolutions.append((decision.id, time, answer, source, overturned, settled, *seal))


class _Resolved(NamedTuple):
    """A decision with its latest resolution. `source` is None if it has had none."""

    route: str
    source: str | None
    answer: str | None

    @property
    def is_waiting(self) -> bool:
        return self.source is None and self.route not in ("automate", "imported")


def _latest_resolutions(
    tx: Transaction, items: Sequence[str]
) -> tuple[dict[str, dict[int, _Resolved]], int | None]:
    """Return the items' decisions, by item and id, and the feed's last cursor."""
    is_wanted, wanted = tx.among(items)
    rows = tx.execute(
        f"""SELECT d.item, d.id, d.route, r.source, r.answer, {LAST_CURSOR} FROM decisions d
        LEFT JOIN resolutions r ON r.decision_id = d.id WHERE d.item {is_wanted} ORDER BY r.id""",
        (wanted,),
    ).fetchall()
    found: dict[str, dict[int, _Resolved]] = defaultdict(dict)
    for item, decision_id, route, source, answer, _ in rows:
        found[item][decision_id] = _Resolved(route, source, answer)  # a later row replaces it
    return found, rows[0][-1]
