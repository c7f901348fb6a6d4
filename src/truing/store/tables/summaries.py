"""Daily totals, whose size does not depend on the volume of traffic.

Every decision is counted once under each facet: ``all`` (whose value is empty), ``answer`` (the
policy's) unless the question is a field, ``predicted`` (the model's) for a yes/no question or a
tolerance per answer, ``band`` (the lower edge of its calibrated score's band) and ``cohort:NAME``
for each of its cohorts. Histograms leave out ``answer`` and ``band``.
"""

from typing import Any

from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from truing.store.tables.columns import Name, Time, Whole, key, metadata, required


def _group() -> list[Column[Any]]:
    return [
        key("question", Name),
        key("facet", Name),
        key("day", Integer),  # days since 1970, in UTC
        key("value", Name),
        key("forecaster_id", Integer),
        key("route", Name),
    ]


daily = Table(
    "daily",
    metadata,
    *_group(),
    required("decisions", Whole),
    required("refusals", Whole),
    required("certified", Whole),
    required("score", Double),  # Σ raw score
    required("calibrated", Double),  # Σ p, with p the calibrated score
    required("min_inclusion", Double),
    required("first_id", Whole),
    required("last_id", Whole),
    Column("overturned", Whole, nullable=False, server_default="0"),  # those in `overturns`
    sqlite_with_rowid=False,
)

daily_scores = Table(
    "daily_scores",
    metadata,
    *_group()[:-1],
    required("histogram", LargeBinary),  # see truing.store.histograms
)

# Audits, under the day of their draw. The weight w is 1 / inclusion probability.
daily_audits = Table(
    "daily_audits",
    metadata,
    *_group(),
    key("result", Name),  # an AuditResult; right and wrong speak of the policy's answer
    required("audits", Whole),
    required("weight", Double),  # Σ w
    required("weight_squared", Double),
    required("calibrated", Double),  # Σ w × p
    required("outcomes", Whole),  # those whose truth is yes, or else whose raw answer is right
    required("outcome", Double),  # their Σ w
    required("outcome_squared", Double),
    sqlite_with_rowid=False,
)

# The part of `daily_audits` that is automated and has a cluster, cluster by cluster.
daily_clusters = Table(
    "daily_clusters",
    metadata,
    *_group()[:-1],
    key("cluster", Whole),
    key("result", Name),
    required("audits", Whole),
    required("weight", Double),
    required("weight_squared", Double),
    sqlite_with_rowid=False,
)

# Automated decisions for which another answer now stands, whether or not they were audited.
overturns = Table("overturns", metadata, key("decision_id", Whole))

# Automated decisions whose item had another question go to a person. The rest passed untouched.
daily_touched = Table(
    "daily_touched",
    metadata,
    key("question", Name),
    key("day", Integer),
    required("decisions", Whole),
    sqlite_with_rowid=False,
)

# Which decisions have each question, route, state, day and cohort value. See store.decision_sets.
decision_sets = Table(
    "decision_sets",
    metadata,
    required("facet", Name),
    required("value", Name),
    required("block", Whole),
    required("members", LargeBinary),
    Index("decision_sets_by_value", "facet", "value", "block", unique=True),
)

# Amounts, by what is known of their items. `truing.store.money` explains the key.
daily_money = Table(
    "daily_money",
    metadata,
    key("question", Name),
    key("month", Integer),
    key("day", Integer),  # on which the answer was given
    *(key(name, Name) for name in ("giver", "answer", "given", "truth", "knowledge")),
    key("band", Integer),
    required("items", Whole),
    required("amount", Double),
    required("weight", Double),  # Σ w of the automated items that were drawn
    required("weight_squared", Double),
    required("reviews", Whole),
    required("min_inclusion", Double),
    required("last_time", Time),
    required("last_id", Whole),
    sqlite_with_rowid=False,
)

# Documents that were audited whole, by the days of their decisions. See truing.store.documents.
daily_documents = Table(
    "daily_documents",
    metadata,
    key("question", Name),  # one that was automated in them, or empty for any
    *(key(name, Integer) for name in ("first_day", "last_day", "day_before", "day_after")),
    key("cluster", Whole),  # or -1 for none
    key("result", Name),  # right, wrong or unresolved
    required("documents", Whole),
    required("weight", Double),  # Σ w, with the w of each one's least audited value
    required("weight_squared", Double),
    sqlite_with_rowid=False,
)

# Each item that has an audit of an automated value, as `daily_documents` counts it.
counted_documents = Table(
    "counted_documents",
    metadata,
    key("item", Name),
    required("body", Text),  # JSON: a few facts of each of its decisions
)

# How far the sets, the amounts and the documents have got. See truing.store.catching_up.
summary_progress = Table("summary_progress", metadata, key("summary", Name), required("body", Text))
