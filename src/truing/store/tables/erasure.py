"""The working state of erasure and retention."""

from sqlalchemy import Column, Integer, Table, Text

from truing.store.tables.columns import Name, Time, Whole, key, metadata, required

# Where the files may still hold copies of what was erased. See truing.store.traces.
traces = Table(
    "traces",
    metadata,
    key("place", Name),  # a table, or SQLite's log
    required("phase", Text),  # waiting, copying or discarding
    Column("due", Time),  # when to start; null if the work under way covers every erasure
    required("started", Time),
    required("reached", Whole),  # the last row that has been copied
)

# One row once retention has run. See truing.store.retention_clock.
retention_clock = Table(
    "retention_clock",
    metadata,
    key("id", Integer),
    required("believed", Time),  # the latest time that retention has acted on
    Column("doubted", Time),  # when the clock was first seen to have jumped from there
    required("last_decision", Whole),  # the last whose date has been looked at
    Column("misdated", Time),  # when a decision was last found to be dated in the future
)
