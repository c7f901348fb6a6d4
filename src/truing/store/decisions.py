"""Writing decisions, and reading them with the answer that stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec

from truing.errors import ConflictError, NotFoundError, listing
from truing.policy.policy import Policy
from truing.policy.ranker import why_unranked
from truing.policy.values import cohort_key, without_zero_decimal
from truing.store import summaries, tasks
from truing.store.audit_state import AuditState
from truing.store.contents import conflict
from truing.store.controls.stored import read_policy
from truing.store.decision import Decision
from truing.store.facets import Facets
from truing.store.reasons import review_reasons
from truing.store.rows import DecisionRow, ItemFacts
from truing.store.signals import contributions, decoded
from truing.store.sql import LATEST_RESOLUTION, columns
from truing.store.steps import steps
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_PAGE = 25_000
_SELECT = f"""
SELECT {columns(DecisionRow, "d")}, f.model, r.source, r.answer, s.body, s.ranker_score
FROM decisions d
LEFT JOIN signals s ON s.decision_id = d.id AND s.forecaster_id = d.forecaster_id
JOIN forecasters f ON f.id = d.forecaster_id
LEFT JOIN resolutions r ON r.id = {LATEST_RESOLUTION}
"""


def adding_audits(new: str) -> str:
    """Write the statement that gives an audit to each drawn decision of the relation `new`."""
    return f"""INSERT INTO audits (decision_id, question, time, state, stale)
        SELECT id, question, time, '{AuditState.UNOPENED}', TRUE FROM {new} WHERE audited"""


_NEW = "(SELECT * FROM decisions WHERE id BETWEEN :first AND :last) made"
_ADD_AUDITS, _OPEN_TASKS = adding_audits(_NEW), tasks.opening(_NEW)


def next_id(tx: Transaction) -> int:
    """Give the id for the next decision."""
    return tx.last_id("decisions") + 1


def append(
    tx: Transaction,
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    audited: bool,
    queued: bool,
    facets: Facets | None = None,
) -> None:
    """Insert decisions, whose ids come first and run on from `next_id`.

    `audited` and `queued` say whether any of them was drawn, and whether any needs a person.
    `facets` are the same decisions as columns, if the caller has them.
    """
    tx.insert("decisions", names, rows)
    first, last = rows[0][0], rows[-1][0]
    following: tuple[str, ...] = (_ADD_AUDITS,) if audited else ()
    if queued:
        following += _OPEN_TASKS
    tx.together(following, {"first": first, "last": last})
    if summaries.is_due(first, last):
        summaries.summarise(tx, facets)


def decided_items(tx: Transaction, question: str, items: Sequence[str]) -> set[str]:
    """Return those of any number of items that have a decision."""
    found: set[str] = set()
    for some in steps(items, _PAGE):
        query = "SELECT item FROM decisions WHERE item IN [?] AND question = ?"
        found.update(tx.column(query, (tx.list(some), question)))
    return found


def check_known(tx: Transaction, question: str, items: Sequence[str]) -> None:
    """Raise unless each of any number of items has a decision."""
    known = decided_items(tx, question, items)
    if unknown := [item for item in items if item not in known]:
        raise unknown_item(question, *unknown)


def unknown_item(question: str, *items: str) -> NotFoundError:
    """Give the error for one or more items that have no decision."""
    named = [*map(repr, dict.fromkeys(items))]
    which = f"item {named[0]}" if len(named) == 1 else listing(named, 50)
    return NotFoundError(
        f"{question!r} has no decision for {which}. An id must be spelt as it was when its item "
        f"was decided.{float_id_hint(items[0])}"
    )


def float_id_hint(item: str) -> str:
    """Return a sentence to add to an error about an id such as 7.0, and nothing for any other."""
    whole = without_zero_decimal(item)
    if whole == item:
        return ""
    return (
        f" If a data frame wrote {whole} as {item}, make its ids whole numbers and save it again."
    )


def changed_meanwhile(question: str) -> ConflictError:
    """Give the error for a table that was read under settings no longer in force."""
    return ConflictError(f"The labels of {question!r} changed during this call. Repeat it.")


def check_repeat(
    row: ItemFacts | DecisionRow,
    cohorts: str | None,
    amount: float | None,
    cluster: int | None,
    review: str | None = None,
) -> None:
    """Raise unless a call repeats the stored one. What it leaves out cannot differ."""
    if row.route == "imported":
        raise conflict(row.item, "an imported label")
    if review and row.route == "automate":  # the caller would act against its own rule
        raise ConflictError(
            f"Item {row.item!r} is already automated, and a record is never rewritten. "
            "To have a person look at it all the same, send it back."
        )
    if amount is not None and amount != row.amount:
        raise conflict(row.item, "another amount" if row.amount is not None else "no amount")
    if cluster != row.cluster and None not in (cluster, row.cluster):
        raise conflict(row.item, "another cluster")
    if cohorts and cohorts != row.cohorts:
        stored, given = (msgspec.json.decode(each or "{}") for each in (row.cohorts, cohorts))
        for name, value in given.items():
            if cohort_key(stored.get(name, value)) != value:
                raise conflict(row.item, f"other cohorts: its {name} is {stored[name]!r}")


def read_decisions(
    tx: Transaction, item: str, question: str | None = None, *, repeat: bool = False
) -> list[Decision]:
    """Give an item's decisions, or only that for one question."""
    if question is None:
        found = tx.execute(f"{_SELECT} WHERE d.item = ? ORDER BY d.id", (item,))
    else:
        found = tx.execute(f"{_SELECT} WHERE d.item = ? AND d.question = ?", (item, question))
    return _as_decisions(tx, found.fetchall(), repeat)


def decisions_by_id(tx: Transaction, ids: Sequence[int]) -> list[Decision]:
    """Give the decisions that have some ids, the latest first."""
    found = tx.execute(f"{_SELECT} WHERE d.id IN [?] ORDER BY d.id DESC", (tx.list(ids),))
    return _as_decisions(tx, found.fetchall(), False)


def _as_decisions(tx: Transaction, rows: Sequence[Any], repeat: bool) -> list[Decision]:
    read, policies = [], {}
    stored = [(DecisionRow._make(row[:-5]), row[-5:]) for row in rows]
    reasons = review_reasons(tx, [row.item for row, _ in stored if row.diverted])
    for row, (model, source, final, body, ranked) in stored:
        policy, review = None, reasons.get((row.item, row.question))
        if row.route == "manual" and row.threshold is None and row.policy_version:
            if (version := (row.question, row.policy_version)) not in policies:
                policies[version] = read_policy(tx, *version)
            policy = policies[version]
        facts = row, model, policy, review, decoded(body), ranked
        read.append(as_decision(*facts, source, final, repeat=repeat))
    return read


def as_decision(
    row: DecisionRow,
    model: str,
    policy: Policy | None,
    review: str | None,
    signals: dict[str, Any],
    ranker_score: float | None,
    source: str | None = None,
    final: str | None = None,
    *,
    repeat: bool = False,
) -> Decision:
    """Present a row, given any latest resolution, and its policy if the route is manual."""
    if source is None and row.route == "automate":
        source, final = "automate", row.answer
    cohorts, outside = msgspec.json.decode(row.cohorts) if row.cohorts else {}, None
    if row.route == "manual" and policy and row.predicted is not None:
        if policy.population:
            outside = policy.population.why_outside(row.predicted, cohorts)
        if not outside and policy.ranker and ranker_score is None:
            # With none, they may have been erased, and then nobody knows which one it lacked.
            outside = "A signal is missing or cannot be read."
            if signals:
                outside = why_unranked(contributions(policy, row, signals))
    fields = {
        "question": row.question,
        "item": row.item,
        "route": row.route,
        "answer": row.answer,
        "final": final,
        "settled": source is not None or row.route == "imported",
        "source": source,
        "predicted": row.predicted,
        "score": row.score,
        "refusal": (row.refusal or "the reason was not recorded") if row.score is None else None,
        "calibrated": row.calibrated,
        "model": model,
        "policy_version": row.policy_version,
        "threshold": row.threshold,
        "certified": bool(row.certified),
        "audited": bool(row.audited),
        "inclusion": row.inclusion,
        "cohorts": cohorts,
        "amount": row.amount,
        "time": to_datetime(row.time),
        "outside": outside,
        "review": review,
        "signals": signals,
        "ranker_score": ranker_score,
        "repeat": repeat,
    }
    # A frozen dataclass sets its fields one call at a time, which would slow every decision.
    decision = object.__new__(Decision)
    object.__setattr__(decision, "__dict__", fields)
    return decision
