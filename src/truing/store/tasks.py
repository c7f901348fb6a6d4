"""What recording, labelling and erasing do to the review queue."""

from collections.abc import Sequence

from truing.store.transaction import Transaction


def open_tasks(tx: Transaction, first: int, last: int) -> None:
    """Queue what the new decisions with ids from `first` to `last` need from people."""
    tx.execute(
        """INSERT INTO tasks (decision_id, question, purpose, blind, state, time)
        SELECT id, question,
            CASE WHEN audited THEN 'audit' WHEN score IS NULL THEN 'refusal' ELSE 'review' END,
            audited OR route = 'manual', 'open', time
        FROM decisions WHERE id BETWEEN ? AND ? AND (audited OR route <> 'automate') ORDER BY id""",
        (first, last),
    )


def withdraw_tasks(tx: Transaction, decision_ids: Sequence[int], *, audits: bool) -> None:
    """Close the open tasks of decisions that no longer need them; their audits only if `audits`."""
    tx.execute(
        """UPDATE tasks SET state = 'withdrawn'
        WHERE decision_id IN [?] AND state = 'open' AND (? OR purpose <> 'audit')""",
        (tx.list(decision_ids), audits),
    )


def overdue(tx: Transaction, question: str, before: int, limit: int) -> list[int]:
    """Give decisions made before a time that still wait for a person and have no answer."""
    return tx.column(
        """SELECT DISTINCT t.decision_id FROM tasks t JOIN decisions d ON d.id = t.decision_id
        WHERE t.state = 'open' AND t.question = ? AND d.time < ? AND d.route <> 'automate'
            AND NOT EXISTS (SELECT 1 FROM resolutions r WHERE r.decision_id = d.id)
        LIMIT ?""",
        (question, before, limit),
    )
