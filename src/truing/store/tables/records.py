"""The case record: what was asked, what was decided, and what turned out to be true."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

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

forecasters = Table(
    "forecasters",
    metadata,
    serial(),
    required("question", Name),
    required("model", Text),
    required("wording", Text),
    required("labels", Text),  # JSON: the answers on offer, which are part of what was asked
    Column("alias", Text),  # the changeable name by which it was reached; `model` if that is all
    required("time", Time),
    *seal(),  # of the wording, which may quote an item; null in format 1
    Index("forecasters_by_question", "question"),
)

# One for each item and question. Ids have no gaps, and their order is the order of audit draws.
decisions = Table(
    "decisions",
    metadata,
    key("id", Whole),
    required("item", Name),
    required("question", Name),
    required("forecaster_id", Integer),
    required("controls_id", Whole),
    required("time", Time),
    required("route", Text),  # automate, suggest, manual; or imported, which is not traffic
    answer("predicted"),  # the model's raw answer
    Column("score", Double),  # the probability of yes, or else the confidence; null for a refusal
    Column("calibrated", Double),
    answer("answer"),  # the policy's answer, which takes effect only if the route is automate
    Column("policy_version", Integer),
    Column("threshold", Double),
    required("certified", Boolean),
    required("inclusion", Double),
    required("base_rate", Double),  # the item's audit rate before strata and multipliers
    required("audited", Boolean),
    Column("cohorts", Text),  # a JSON object
    Column("amount", Double),
    Column("probabilities", LargeBinary),  # little-endian doubles, in the order of the labels
    Column("region", Text),  # JSON: where in the attachments a field was read
    *seal(),
    # Related items share this keyed hash of their customer's or document's id. It has 48 bits, so
    # a float holds it exactly. Null: the item is related to no other.
    Column("cluster", Whole),
    # The next two are for the route `imported`. An item of traffic occurred at `time`, and
    # `store.origins.OCCURRED` covers both cases.
    Column("import_id", Whole),  # null: imported in format 1, so its origin is unknown
    Column("occurred_time", Time),  # its own time, or else its import's first; null if undated
    Column("refusal", Text),  # why there is no score, in fixed words; null in format 1
    Column("diverted", Boolean),  # true if the application asked for a review, and else null
    # Days by which its review moves ahead in the queue. Null if automated, or its stake is unknown.
    Column("head_start", Double),
    Index("decisions_by_item", "item", "question", unique=True),
)

# Why an application asked for a review, or cancelled one. It may quote the item, so it is erased
# with the content.
reasons = Table(
    "reasons",
    metadata,
    serial(),
    required("item", Name),
    required("question", Name),
    required("kind", Text),  # review or cancel
    required("time", Time),
    Column("actor", Text),  # who cancelled
    Column("text", Text),  # null once erased
    *seal(),
    Index("reasons_by_item", "item"),
    partial_index("cancellations", "question", "time", where="kind = 'cancel'"),
    partial_index("diversions", "question", "time", where="kind = 'review'"),
)

# Scores by forecasters other than the one that decided.
scores = Table(
    "scores",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("forecaster_id", Integer),
    required("time", Time),
    answer("predicted"),
    Column("score", Double),
    Column("probabilities", LargeBinary),
    *seal(),
    Index("scores_by_decision", "decision_id", "forecaster_id", unique=True),
    Index("scores_by_forecaster", "forecaster_id", "id"),
)

# What else a forecaster was told of an item that it decided or scored. There is a row only if
# signals were given, or a ranker scored it.
signals = Table(
    "signals",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("forecaster_id", Integer),
    Column("ranker_score", Double),  # what the decision's threshold was set against, if anything
    Column("body", Text),  # a JSON object; null once erased with the item's values
    *seal(),
    Index("signals_by_decision", "decision_id", "forecaster_id", unique=True),
)

# What was declared of each table of labels or outcomes, recorded with the first of its rows.
imports = Table(
    "imports",
    metadata,
    serial(),
    required("question", Name),
    required("time", Time),
    required("source", Text),  # import or outcome, as in its labels
    Column("actor", Text),  # who declared it
    required("random", Boolean),
    required("blind", Boolean),
    required("file", Text),  # its name, without the folder; empty for a data frame
    required("fingerprint", Text),  # a hash of its ids and labels, whatever their order
    required("items", Whole),
    Column("first_time", Time),  # when its items occurred; null if it is undated
    Column("last_time", Time),
    # A row with these two declares that, up to `last_time` and among the decisions up to
    # `last_decision`, the ledger has every outcome against the answer `covers`. See store.truths.
    Column("covers", Text),
    Column("last_decision", Whole),
)

# Declarations that a forecaster learnt from no item after `trained_until`. The latest such time
# holds. With no row, it may have learnt from anything before its own `forecasters.time`.
trainings = Table(
    "trainings",
    metadata,
    serial(),
    required("forecaster_id", Integer),
    required("time", Time),
    Column("actor", Text),
    required("trained_until", Time),
)

# A label's door is its `source`: our queue (review, audit, adjudication), an import or an outcome.
# The queue enforces `random` and `blind`, and `actor` gave the label. At the other doors `actor`
# only declared them. Its item's date is that of its decision: see `occurred_time` there.
labels = Table(
    "labels",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("time", Time),
    answer("value"),  # null: ruled ambiguous
    required("source", Text),  # review, audit, import, adjudication or outcome
    required("random", Boolean),
    required("blind", Boolean),
    Column("actor", Text),
    *seal(),
    Column("import_id", Whole),  # null for the queue, single outcomes and imports of format 1
    Index("labels_by_decision", "decision_id"),
)

# The feed. A decision's latest resolution, or else its automated answer, is the one that stands.
resolutions = Table(
    "resolutions",
    metadata,
    serial(),
    required("decision_id", Whole),
    required("time", Time),
    answer("answer"),  # null: ambiguous, or erased or cancelled before anyone answered
    required("source", Text),  # a label's source, or default, erasure or cancelled
    required("overturned", Boolean),  # it replaces an answer that stood
    required("item_settled", Boolean),
    *seal(),
    Column("feed_cursor", Whole),  # see truing.store.feed; null in format 1
    Index("resolutions_by_decision", "decision_id"),
    Index("resolutions_by_cursor", "feed_cursor"),
)

# Where each drawn decision stands. It follows from labels and tasks, so it may change.
audits = Table(
    "audits",
    metadata,
    key("decision_id", Whole),
    required("question", Name),
    required("time", Time),  # of the draw
    required("state", Text),  # an AuditState
    Column("label_id", Whole),
    answer("label"),
    Column("correct", Boolean),  # whether the raw answer is right; null for a refusal
    Column("wrong", Boolean),  # whether the policy's answer is wrong; null for a refusal
    Column("settled_time", Time),
    required("stale", Boolean),  # the summaries have yet to catch up with it
    Column("counted", Integer),  # the state in which the summaries hold it
    Index("audits_by_question", "question", "decision_id"),
    Index("audits_by_time", "question", "time"),
    partial_index("audits_to_count", "decision_id", where="stale"),
)

contents = Table(
    "contents",
    metadata,
    serial(),
    required("item", Name),
    required("time", Time),
    Column("body", Text),  # JSON: a string, or an object of named values; null once erased
    *seal(),
    Index("contents_by_item", "item", unique=True),
)

attachments = Table(
    "attachments",
    metadata,
    serial(),
    required("item", Name),
    required("position", Integer),
    required("time", Time),
    required("media_type", Text),
    *seal(),
    Column("data", LargeBinary),  # null once erased
    Index("attachments_by_item", "item", "position", unique=True),
)

erasures = Table(
    "erasures",
    metadata,
    serial(),
    required("item", Name),
    required("time", Time),
    required("answers", Boolean),  # free-text values went too
    required("event_id", Whole),
    Index("erasures_by_item", "item"),
)
