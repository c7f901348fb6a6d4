"""Opening and closing tasks, with the queue's sizes kept in step."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from truing.stats.arrays import Ints
from truing.store.rows import DecisionRef
from truing.store.sql import columns, unindexed_text
from truing.store.times import DAY
from truing.store.transaction import Transaction

Purpose = Literal["review", "audit", "second", "adjudication"]

STILL_OPEN = f"{unindexed_text('state')} = 'open'"
"""For tasks found by their decision. Written plainly, it tempts PostgreSQL to scan the index of
open tasks, whenever its statistics date from a time when the queue was short."""

BATCH = " batch "
"""How the name starts under which a batch holds its tasks. No person's starts with a space."""
HELD_BY_BATCH = f"""{unindexed_text("c.state")} = 'held'
    AND substr(c.reviewer, 1, {len(BATCH)}) = '{BATCH}'"""
"""True of a claim ``c`` whose task is out in another tool. These have an index of their own."""

_COLUMNS = "decision_id, item, question, purpose, blind, state, time, rank"
_OR_INCREASE = (
    "ON CONFLICT (question, purpose) DO UPDATE SET waiting = queue_sizes.waiting + excluded.waiting"
)
RANK_WITHIN_DAY = "id % 2147483648 * 2654435769 % 4294967296"
# Audits that nobody reaches are left out of the evidence, which is fair only if the order of
# answering has nothing to do with the item. So a day's audits are scattered by the golden ratio,
# rather than left as they came, perhaps in a file sorted by label or score.
_AUDIT_RANK = f"time - time % {DAY} + {RANK_WITHIN_DAY}"
_REVIEW_RANK = f"time - CAST(coalesce(head_start, 0) * {DAY} AS BIGINT)"
_NEEDED = f"""SELECT id, item, question,
        CASE WHEN audited THEN 'audit' ELSE 'review' END AS purpose,
        audited OR route = 'manual' AS blind, 'open' AS state, time,
        CASE WHEN audited THEN {_AUDIT_RANK} ELSE {_REVIEW_RANK} END AS rank
    FROM {{new}} WHERE audited OR route <> 'automate'
    UNION ALL SELECT id, item, question, 'review', TRUE, 'open', time, {_REVIEW_RANK}
    FROM {{new}} WHERE audited AND head_start IS NOT NULL AND base_rate < 1"""
_OPEN = f"INSERT INTO tasks ({_COLUMNS}) {_NEEDED} ORDER BY id"
_COUNT = f"""INSERT INTO queue_sizes (question, purpose, waiting)
    SELECT question, purpose, count(*) FROM ({_NEEDED}) needed GROUP BY 1, 2 {_OR_INCREASE}"""
PULLED_OR_NOT = "pulled IN (FALSE, TRUE)"
"""True of every task. It lets a query use the columns that follow ``pulled`` in an index."""
OPEN_REVIEW = f"state = 'open' AND {unindexed_text('purpose')} = 'review'"
"""For reviews in the order of their time, as the index ``reviews_by_age`` has them."""
_OVERDUE = """SELECT t.decision_id FROM tasks t WHERE {lane} AND t.question = ? AND t.{order} < ?
        AND (SELECT d.time < ? AND d.route <> 'automate' FROM decisions d WHERE id = t.decision_id)
        AND (SELECT 1 FROM resolutions r WHERE r.decision_id = t.decision_id LIMIT 1) IS NULL
    ORDER BY t.{order}, t.id LIMIT ?"""


def opening(new: str) -> tuple[str, str]:
    """Write the statements that queue what the decisions of the relation `new` need from people.

    The audit of one that is below the threshold answers both needs. But an audit must wait for its
    random turn, so if waiting has a cost, the item keeps its place among the reviews as well.
    """
    return _OPEN.format(new=new), _COUNT.format(new=new)


def rank_within_day(decision_ids: Ints) -> Ints:
    """Give the order in which the queue serves one day's audits, as `RANK_WITHIN_DAY` does."""
    return decision_ids % 2147483648 * 2654435769 % 4294967296


def open_task(tx: Transaction, decision: DecisionRef, purpose: Purpose, time: int) -> bool:
    """Queue a decision, unless it waits for that already."""
    blind = purpose == "second"
    opened = tx.execute(
        f"""INSERT INTO tasks ({_COLUMNS}) SELECT ?, ?, ?, ?, ?, 'open', ?, ? WHERE NOT EXISTS
            (SELECT 1 FROM tasks WHERE decision_id = ? AND purpose = ? AND {STILL_OPEN})""",
        (
            decision.id,
            decision.item,
            decision.question,
            purpose,
            blind,
            time,
            time,
            decision.id,
            purpose,
        ),
    ).rowcount
    if opened:
        resize(tx, {(decision.question, purpose): 1})
    return bool(opened)


def open_reviews(tx: Transaction, question: str, decision_ids: Sequence[int], time: int) -> None:
    """Queue for review some decisions on a question, none of which has an open task."""
    tx.execute(
        f"""INSERT INTO tasks ({_COLUMNS}) SELECT id, item, question, 'review', FALSE, 'open', ?, ?
        FROM decisions WHERE id IN [?] ORDER BY id""",
        (time, time, tx.list(decision_ids)),
    )
    resize(tx, {(question, "review"): len(decision_ids)})


def resize(tx: Transaction, changes: Mapping[tuple[str, str], int]) -> None:
    """Add to the number of open tasks of each question and purpose."""
    for (question, purpose), change in changes.items():
        tx.execute(
            f"INSERT INTO queue_sizes (question, purpose, waiting) VALUES (?, ?, ?) {_OR_INCREASE}",
            (question, purpose, change),
        )


def close_tasks(tx: Transaction, state: str, where: str, parameters: Iterable[Any]) -> int:
    """Give a new state to the open tasks that meet a condition, and say how many there were."""
    closed = tx.execute(
        f"UPDATE tasks SET state = ? WHERE {STILL_OPEN} AND {where} RETURNING question, purpose",
        (state, *parameters),
    ).fetchall()
    resize(tx, {key: -count for key, count in Counter(closed).items()})
    return len(closed)


def withdraw_tasks(tx: Transaction, decision_ids: Sequence[int], *, audits: bool) -> None:
    """Close the tasks of decisions that no longer need an answer from a person.

    Audits, second reviews and adjudications are evidence as well, so they go only if `audits`.
    """
    state, only = ("withdrawn", "") if audits else ("overtaken", "AND purpose = 'review'")
    if decision_ids:
        close_tasks(tx, state, f"decision_id IN [?] {only}", [tx.list(decision_ids)])


def end_leases(tx: Transaction, reviewer: str, time: int) -> None:
    """Free a person's tasks for others. A late answer is still taken for one that nobody has."""
    tx.execute(
        "UPDATE claims SET until = ? WHERE reviewer = ? AND state = 'held' AND until > ?",
        (time, reviewer, time),
    )


def overdue(tx: Transaction, question: str, before: int, limit: int) -> list[int]:
    """Give decisions made before a time that still wait for a person and have no answer."""
    found: dict[int, None] = {}
    # Only the front of each lane is read. Audits are shuffled within their day, and an
    # adjudication is ranked by when it was asked for.
    for lane, order, end in (
        (OPEN_REVIEW, "time", before),
        ("state = 'open' AND purpose = 'audit'", "rank", before + DAY),
        ("state = 'open' AND purpose = 'adjudication'", "rank", 2**62),
    ):
        statement = _OVERDUE.format(lane=f"{lane} AND {PULLED_OR_NOT}", order=order)
        ids = tx.column(statement, (question, end, before, limit - len(found)))
        found |= dict.fromkeys(ids)
    return [*found]


def decisions_for_people(tx: Transaction, item: str) -> list[int]:
    """Give those of an item's decisions that were routed to a person."""
    statement = "SELECT id FROM decisions WHERE item = ? AND route IN ('suggest', 'manual')"
    return tx.column(statement, (item,))


class Unanswered(NamedTuple):
    """A decision for which no answer stands."""

    decision: DecisionRef
    forecaster_id: int
    review_asked: bool
    amount: float | None


def unanswered(tx: Transaction, decision_ids: Sequence[int]) -> list[Unanswered]:
    """Return those of some decisions for which no answer stands."""
    found = tx.execute(
        f"""SELECT {columns(DecisionRef)}, forecaster_id, amount, (SELECT 1 FROM reasons a
            WHERE a.item = d.item AND {unindexed_text("a.kind")} = 'review'
                AND a.question = d.question LIMIT 1) FROM decisions d
        WHERE id IN [?] AND NOT EXISTS (SELECT 1 FROM resolutions r WHERE r.decision_id = d.id)""",
        (tx.list(decision_ids),),
    )
    return [
        Unanswered(DecisionRef._make(row), forecaster_id, bool(asked), amount)
        for *row, forecaster_id, amount, asked in found.fetchall()
    ]
