"""The review queue, what people answered, and the counts by which they are measured."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, Table, Text, false

from truing.store.tables.columns import (
    Name,
    Time,
    Whole,
    answer,
    key,
    metadata,
    partial_index,
    required,
    seal,
    serial,
)

# With the purpose written plainly, SQLite would prepare anew every query that binds a purpose.
_OPEN_REVIEW = "state = 'open' AND purpose || '' = 'review'"
# With the state written plainly, PostgreSQL might answer from the index of all held claims.
_HELD_BY_BATCH = "state || '' = 'held' AND substr(reviewer, 1, 7) = ' batch '"

tasks = Table(
    "tasks",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("item", Name),
    required("question", Name),
    required("purpose", Text),  # review, audit, second or adjudication
    required("blind", Boolean),
    # open, done, withdrawn; or overtaken, which whoever already holds it may still answer
    required("state", Text),
    required("time", Time),
    required("rank", Whole),  # its place among the open tasks of its question and purpose
    Column("due", Time),  # only for an audit that is asked again: it is not offered before this
    # Out in a batch, which sets it apart in the indexes so that no claim has to step over it.
    Column("pulled", Boolean, nullable=False, server_default=false()),
    Index("tasks_by_decision", "decision_id"),
    partial_index(
        "tasks_open", "question", "purpose", "pulled", "rank", "id", where="state = 'open'"
    ),
    partial_index("reviews_by_age", "question", "pulled", "time", "id", where=_OPEN_REVIEW),
    partial_index("tasks_again", "question", where="state = 'open' AND due IS NOT NULL"),
)

queue_sizes = Table(
    "queue_sizes",
    metadata,
    key("question", Name),
    key("purpose", Name),
    required("waiting", Whole),
    sqlite_with_rowid=False,
)

# What each person has been handed. A claim is a lease while it lasts, and afterwards the memory
# of what they have seen.
claims = Table(
    "claims",
    metadata,
    serial(),
    required("ticket", Name),  # the task's id outside the ledger, which betrays nothing
    required("reviewer", Name),
    required("item", Name),
    required("question", Name),
    Column("task_id", Whole),
    Column("known_id", Whole),  # in place of a task, when it is seeded
    # nothing, suggestion, trap (a wrong one), answers (everyone's) or doubt (all but the model's)
    required("shown", Text),
    required("exposed", Boolean),  # this claim, or an earlier one on the task, showed an answer
    required("state", Text),  # held, answered, skipped or lost
    required("until", Time),  # when the lease or the skip ends
    Column("answer_id", Whole),  # in answers, or in seeded_answers
    Column("leases", Integer),  # how often this person was handed the task; null means once
    Index("claims_by_ticket", "ticket", "reviewer", unique=True),
    Index("claims_by_item", "item"),
    partial_index("claims_held", "reviewer", where="state = 'held'"),
    partial_index("claims_of_batches", "until", "id", where=_HELD_BY_BATCH),
)

# The proposed value, confidence, model version and threshold are those of the decision.
answers = Table(
    "answers",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("question", Name),
    required("purpose", Text),
    required("time", Time),
    required("reviewer", Name),
    required("team", Name),
    required("blind", Boolean),
    answer("value"),  # null: unsure, or ruled ambiguous
    Column("changed", Boolean),  # whether it differs from the model's; null if either gave none
    Column("error_class", Text),
    Column("seconds", Double),  # active time, where it was measured
    *seal(),
    Column("via", Text),  # sheet, label-studio or tool; null if it was given in Truing
    Column("sent_by", Text),  # who brought it from there, and so vouches for the reviewer's name
    Index("answers_by_decision", "decision_id"),
    partial_index(
        "answers_by_class", "question", "error_class", "time", where="error_class IS NOT NULL"
    ),
    partial_index("rulings", "id", where="purpose = 'adjudication'"),
)

# What a person wrote beside an answer. It may quote the item, so it is erased with the content.
notes = Table(
    "notes",
    metadata,
    serial(),
    Column("answer_id", Whole),
    Column("seeded_answer_id", Whole),  # in place of an answer, when the task was seeded
    required("item", Name),
    Column("text", Text),  # null once erased
    *seal(),
    Index("notes_by_answer", "answer_id", unique=True),
    Index("notes_by_item", "item"),
)

known_answers = Table(
    "known_answers",
    metadata,
    serial(),
    required("item", Name),
    required("question", Name),
    required("time", Time),
    required("source", Text),  # import or adjudication
    Column("value", Text),  # null once withdrawn or erased
    Column("wrong", Text),  # a mistake that a model really made on it
    Column("region", Text),
    required("look", Text),  # how the item appears on the screen, whatever it says
    required("rank", Double),  # a random place, so that one can be picked without a scan
    Index("known_answers_by_item", "item", "question", unique=True),
    partial_index("known_answers_in_use", "question", "look", "rank", where="value IS NOT NULL"),
)

# Apart from answers, so that nothing seeded can reach a figure about real items.
seeded_answers = Table(
    "seeded_answers",
    metadata,
    serial(),
    required("known_id", Whole),
    required("question", Name),
    required("time", Time),
    required("reviewer", Name),
    required("team", Name),
    required("shown", Text),
    Column("value", Text),  # null: unsure, or erased
    required("passed", Boolean),  # the answer was right; for a trap, it was not accepted
    Column("seconds", Double),
)

guidance = Table(
    "guidance",
    metadata,
    serial(),
    required("question", Name),
    required("item", Name),  # that of the ruling
    required("time", Time),
    required("actor", Text),
    Column("text", Text),  # null once erased
    Column("withdrawn", Time),
    Index("guidance_by_item", "item"),
    partial_index("guidance_in_force", "question", "id", where="withdrawn IS NULL"),
)

reviewers = Table(
    "reviewers",
    metadata,
    key("id", Name),  # see truing.accounts.names
    required("name", Name),
    required("seen", Time),
    required("claims", Whole),
    required("pace", Double),  # claims in about a week, as of `seen`
    required("probing", Boolean),
    Column("flagged", Time),  # since when they have been found to accept whatever is suggested
    required("watch", Text),  # JSON: the rubber-stamping detector
)

# Daily summaries; truing.review.counts lists the measures.
review_counts = Table(
    "review_counts",
    metadata,
    key("question", Name),
    key("measure", Name),
    key("day", Integer),
    key("reviewer", Name),
    key("team", Name),
    key("detail", Name),
    required("amount", Double),
    sqlite_with_rowid=False,
)
