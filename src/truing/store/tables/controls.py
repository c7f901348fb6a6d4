"""What governs decisions, and who changed it."""

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, Table, Text

from truing.store.tables.columns import Name, Time, Whole, key, metadata, required, serial

# One row.
ledger = Table(
    "ledger",
    metadata,
    key("id", Integer),
    required("secret", LargeBinary),  # keys the draws
    required("generation", Whole),  # a random number, redrawn whenever cached steering goes stale
    required("summarised", Whole),  # the last decision in the summaries
    required("contents_expired", Whole),  # the last decisions that retention has dealt with
    required("values_expired", Whole),
    Column("summarised_labels", Whole, nullable=False, server_default="0"),  # the last label there
)

# The names that cohorts have been recorded under, so that their number can be limited.
cohort_names = Table("cohort_names", metadata, key("name", Name))

settings = Table(
    "settings",
    metadata,
    serial(),
    required("question", Name),  # empty for the sections outside [questions]
    required("time", Time),
    required("body", Text),  # JSON
    Column("loosens", Text),  # JSON: the settings that need an owner, if this version has any
    Index("settings_by_question", "question", "id"),
)

policies = Table(
    "policies",
    metadata,
    serial(),
    required("question", Name),
    required("version", Integer),  # counts from 1 within a question
    required("forecaster_id", Integer),
    required("time", Time),
    required("origin", Text),  # settings, published or loop
    required("body", Text),  # a policy file
    Index("policies_by_version", "question", "version", unique=True),
)

# A question's latest row is in force, and each decision names the row that it obeyed.
controls = Table(
    "controls",
    metadata,
    serial(),
    required("question", Name),
    required("time", Time),
    required("body", Text),  # JSON: see truing.store.controls.Controls
    Index("controls_by_question", "question", "id"),
)

events = Table(
    "events",
    metadata,
    serial(),
    required("time", Time),
    required("kind", Name),
    Column("question", Name),
    Column("actor", Text),
    Column("reason", Text),
    required("detail", Text),  # a JSON object
    Column("signed_in", Boolean),  # whether an owner who acted was; null if that is not known
    Index("events_by_question_and_kind", "question", "kind", "id"),
    Index("events_by_question", "question", "id"),
    Index("events_by_kind", "kind", "id"),
)
