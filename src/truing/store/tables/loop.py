"""The loop's working state. What it does is also recorded as events, which never change."""

from sqlalchemy import Column, Index, Integer, LargeBinary, Table, Text

from truing.store.tables.columns import (
    Name,
    Time,
    Whole,
    key,
    metadata,
    partial_index,
    required,
    serial,
)

# One row once a check has run.
checks = Table(
    "checks",
    metadata,
    key("id", Integer),
    Column("time", Time),  # of the last finished check
    Column("runner", Text),  # who is checking now
    required("expires", Time),  # by the wall clock; a living runner keeps moving it on
)

# The imports of labels whose every row is in. No other import certifies.
finished_imports = Table("finished_imports", metadata, key("id", Whole))

watches = Table(
    "watches",
    metadata,
    key("question", Name),
    required("body", Text),  # JSON: see truing.loop.memory.question.QuestionMemory
)

alarms = Table(
    "alarms",
    metadata,
    serial(),
    required("question", Name),
    required("kind", Name),
    required("subject", Text),  # which forecaster, scope or error class; an open alarm's identity
    required("time", Time),
    Column("closed_time", Time),
    required("body", Text),  # JSON: see truing.loop.results.Alarm
    partial_index("alarms_open", "question", where="closed_time IS NULL"),
    Index("alarms_by_time", "time"),
)

deliveries = Table(
    "deliveries",
    metadata,
    serial(),
    Column("alarm_id", Whole),  # one of these two
    Column("proposal_id", Whole),
    required("recipient", Text),  # a name from the settings; an address may hold a password
    required("position", Integer),  # among the recipient's addresses
    required("tries", Integer),
    Column("due", Time),  # null once it is delivered or given up
    Column("delivered_time", Time),
    partial_index("deliveries_due", "due", where="due IS NOT NULL"),
)

proposals = Table(
    "proposals",
    metadata,
    serial(),
    required("question", Name),
    required("subject", Text),  # a newer proposal on the same subject overtakes it
    required("state", Text),  # waiting, open, approved, declined or overtaken
    required("time", Time),
    required("body", Text),  # JSON: see truing.loop.results.Proposal
    partial_index("proposals_undecided", "question", where="state IN ('waiting', 'open')"),
)

seals = Table(
    "seals",
    metadata,
    key("id", Whole),
    required("time", Time),
    required("reach", Text),  # JSON: for each table, the last id and the columns that it covers
    required("digest", LargeBinary),
)
