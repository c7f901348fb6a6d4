"""The review queue."""

from sqlalchemy import Boolean, Index, Table, Text

from truing.store.tables.columns import Name, Time, Whole, metadata, partial_index, required, serial

tasks = Table(
    "tasks",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("question", Name),
    required("purpose", Text),  # audit, review or refusal
    required("blind", Boolean),
    required("state", Text),  # open, done or withdrawn
    required("time", Time),
    Index("tasks_by_decision", "decision_id"),
    partial_index("tasks_open", "question", "purpose", "id", where="state = 'open'"),
)
