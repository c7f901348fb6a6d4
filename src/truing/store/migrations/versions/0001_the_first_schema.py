"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "alarms",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("closed_time", WHOLE),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("alarms_by_time", "alarms", ["time"])
    op.create_index(
        "alarms_open",
        "alarms",
        ["question"],
        sqlite_where=sa.text("closed_time IS NULL"),
        postgresql_where=sa.text("closed_time IS NULL"),
    )
    op.create_table(
        "answers",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("decision_id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("reviewer", NAME, nullable=False),
        sa.Column("team", NAME, nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("changed", sa.Boolean()),
        sa.Column("error_class", sa.Text()),
        sa.Column("seconds", sa.Double()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "answers_by_class",
        "answers",
        ["question", "error_class", "time"],
        sqlite_where=sa.text("error_class IS NOT NULL"),
        postgresql_where=sa.text("error_class IS NOT NULL"),
    )
    op.create_index("answers_by_decision", "answers", ["decision_id"])
    op.create_index(
        "rulings",
        "answers",
        ["id"],
        sqlite_where=sa.text("purpose = 'adjudication'"),
        postgresql_where=sa.text("purpose = 'adjudication'"),
    )
    op.create_table(
        "attachments",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.Column("data", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("attachments_by_item", "attachments", ["item", "position"], unique=True)
    op.create_table(
        "audits",
        sa.Column("decision_id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("label_id", WHOLE),
        sa.Column("label", sa.Text()),
        sa.Column("correct", sa.Boolean()),
        sa.Column("wrong", sa.Boolean()),
        sa.Column("settled_time", WHOLE),
        sa.Column("stale", sa.Boolean(), nullable=False),
        sa.Column("counted", sa.Integer()),
        sa.PrimaryKeyConstraint("decision_id"),
    )
    op.create_index("audits_by_question", "audits", ["question", "decision_id"])
    op.create_index("audits_by_time", "audits", ["question", "time"])
    op.create_index(
        "audits_to_count",
        "audits",
        ["decision_id"],
        sqlite_where=sa.text("stale"),
        postgresql_where=sa.text("stale"),
    )
    op.create_table(
        "checks",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", WHOLE),
        sa.Column("runner", sa.Text()),
        sa.Column("expires", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "claims",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("ticket", NAME, nullable=False),
        sa.Column("reviewer", NAME, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("task_id", WHOLE),
        sa.Column("known_id", WHOLE),
        sa.Column("shown", sa.Text(), nullable=False),
        sa.Column("exposed", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("until", WHOLE, nullable=False),
        sa.Column("answer_id", WHOLE),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("claims_by_item", "claims", ["item"])
    op.create_index("claims_by_ticket", "claims", ["ticket", "reviewer"], unique=True)
    op.create_index(
        "claims_held",
        "claims",
        ["reviewer"],
        sqlite_where=sa.text("state = 'held'"),
        postgresql_where=sa.text("state = 'held'"),
    )
    op.create_table(
        "contents",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("body", sa.Text()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("contents_by_item", "contents", ["item"], unique=True)
    op.create_table(
        "controls",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("controls_by_question", "controls", ["question", "id"])
    op.create_table(
        "daily",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("facet", NAME, autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value", NAME, autoincrement=False, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("route", NAME, autoincrement=False, nullable=False),
        sa.Column("decisions", WHOLE, nullable=False),
        sa.Column("refusals", WHOLE, nullable=False),
        sa.Column("certified", WHOLE, nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("calibrated", sa.Double(), nullable=False),
        sa.Column("min_inclusion", sa.Double(), nullable=False),
        sa.Column("first_id", WHOLE, nullable=False),
        sa.Column("last_id", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("question", "facet", "day", "value", "forecaster_id", "route"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_audits",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("facet", NAME, autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value", NAME, autoincrement=False, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("route", NAME, autoincrement=False, nullable=False),
        sa.Column("result", NAME, autoincrement=False, nullable=False),
        sa.Column("audits", WHOLE, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight_squared", sa.Double(), nullable=False),
        sa.Column("calibrated", sa.Double(), nullable=False),
        sa.Column("outcomes", WHOLE, nullable=False),
        sa.Column("outcome", sa.Double(), nullable=False),
        sa.Column("outcome_squared", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "question", "facet", "day", "value", "forecaster_id", "route", "result"
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_scores",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("facet", NAME, autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value", NAME, autoincrement=False, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("histogram", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("question", "facet", "day", "value", "forecaster_id"),
    )
    op.create_table(
        "daily_touched",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("decisions", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("question", "day"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "decisions",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), nullable=False),
        sa.Column("controls_id", WHOLE, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("predicted", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.Column("calibrated", sa.Double()),
        sa.Column("answer", sa.Text()),
        sa.Column("policy_version", sa.Integer()),
        sa.Column("threshold", sa.Double()),
        sa.Column("certified", sa.Boolean(), nullable=False),
        sa.Column("inclusion", sa.Double(), nullable=False),
        sa.Column("base_rate", sa.Double(), nullable=False),
        sa.Column("audited", sa.Boolean(), nullable=False),
        sa.Column("cohorts", sa.Text()),
        sa.Column("amount", sa.Double()),
        sa.Column("probabilities", sa.LargeBinary()),
        sa.Column("region", sa.Text()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("decisions_by_item", "decisions", ["item", "question"], unique=True)
    op.create_table(
        "deliveries",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("alarm_id", WHOLE),
        sa.Column("proposal_id", WHOLE),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("due", WHOLE),
        sa.Column("delivered_time", WHOLE),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "deliveries_due",
        "deliveries",
        ["due"],
        sqlite_where=sa.text("due IS NOT NULL"),
        postgresql_where=sa.text("due IS NOT NULL"),
    )
    op.create_table(
        "erasures",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("answers", sa.Boolean(), nullable=False),
        sa.Column("event_id", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("erasures_by_item", "erasures", ["item"])
    op.create_table(
        "events",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("question", NAME),
        sa.Column("actor", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_by_kind", "events", ["kind", "id"])
    op.create_index("events_by_question", "events", ["question", "id"])
    op.create_table(
        "forecasters",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("wording", sa.Text(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text()),
        sa.Column("time", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("forecasters_by_question", "forecasters", ["question"])
    op.create_table(
        "guidance",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("withdrawn", WHOLE),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("guidance_by_item", "guidance", ["item"])
    op.create_index(
        "guidance_in_force",
        "guidance",
        ["question", "id"],
        sqlite_where=sa.text("withdrawn IS NULL"),
        postgresql_where=sa.text("withdrawn IS NULL"),
    )
    op.create_table(
        "known_answers",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("wrong", sa.Text()),
        sa.Column("region", sa.Text()),
        sa.Column("look", sa.Text(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("known_answers_by_item", "known_answers", ["item", "question"], unique=True)
    op.create_index(
        "known_answers_in_use",
        "known_answers",
        ["question", "look", "rank"],
        sqlite_where=sa.text("value IS NOT NULL"),
        postgresql_where=sa.text("value IS NOT NULL"),
    )
    op.create_table(
        "labels",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("decision_id", WHOLE, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("random", sa.Boolean(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("labels_by_decision", "labels", ["decision_id"])
    op.create_table(
        "ledger",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.Column("generation", WHOLE, nullable=False),
        sa.Column("summarised", WHOLE, nullable=False),
        sa.Column("contents_expired", WHOLE, nullable=False),
        sa.Column("values_expired", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "passes",
        sa.Column("digest", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("user_id", NAME, nullable=False),
        sa.Column("expires", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "password_attempts",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("name_digest", sa.LargeBinary(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("password_attempts_by_time", "password_attempts", ["time"])
    op.create_table(
        "policies",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("forecaster_id", sa.Integer(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("policies_by_version", "policies", ["question", "version"], unique=True)
    op.create_table(
        "proposals",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "proposals_undecided",
        "proposals",
        ["question"],
        sqlite_where=sa.text("state IN ('waiting', 'open')"),
        postgresql_where=sa.text("state IN ('waiting', 'open')"),
    )
    op.create_table(
        "queue_sizes",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("purpose", NAME, autoincrement=False, nullable=False),
        sa.Column("waiting", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("question", "purpose"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "resolutions",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("decision_id", WHOLE, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("overturned", sa.Boolean(), nullable=False),
        sa.Column("item_settled", sa.Boolean(), nullable=False),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("resolutions_by_decision", "resolutions", ["decision_id"])
    op.create_table(
        "review_counts",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("measure", NAME, autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("reviewer", NAME, autoincrement=False, nullable=False),
        sa.Column("team", NAME, autoincrement=False, nullable=False),
        sa.Column("detail", NAME, autoincrement=False, nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("question", "measure", "day", "reviewer", "team", "detail"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reviewers",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("seen", WHOLE, nullable=False),
        sa.Column("claims", WHOLE, nullable=False),
        sa.Column("pace", sa.Double(), nullable=False),
        sa.Column("probing", sa.Boolean(), nullable=False),
        sa.Column("flagged", WHOLE),
        sa.Column("watch", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "scores",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("decision_id", WHOLE, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("predicted", sa.Text()),
        sa.Column("score", sa.Double()),
        sa.Column("probabilities", sa.LargeBinary()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("scores_by_decision", "scores", ["decision_id", "forecaster_id"], unique=True)
    op.create_index("scores_by_forecaster", "scores", ["forecaster_id", "id"])
    op.create_table(
        "seals",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("reach", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "seeded_answers",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("known_id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("reviewer", NAME, nullable=False),
        sa.Column("team", NAME, nullable=False),
        sa.Column("shown", sa.Text(), nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("seconds", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "settings",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("loosens", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("settings_by_question", "settings", ["question", "id"])
    op.create_table(
        "tasks",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("decision_id", WHOLE, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("rank", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("tasks_by_decision", "tasks", ["decision_id"])
    op.create_index(
        "tasks_open",
        "tasks",
        ["question", "purpose", "rank", "id"],
        sqlite_where=sa.text("state = 'open'"),
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_table(
        "teams",
        sa.Column("name", NAME, autoincrement=False, nullable=False),
        sa.Column("questions", sa.Text()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("revoked", WHOLE),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index(
        "tokens_in_use",
        "tokens",
        ["name"],
        unique=True,
        sqlite_where=sa.text("revoked IS NULL"),
        postgresql_where=sa.text("revoked IS NULL"),
    )
    op.create_table(
        "users",
        sa.Column("id", NAME, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("team", NAME),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("password", sa.Text()),
        sa.Column("subject", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "watches",
        sa.Column("question", NAME, autoincrement=False, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("question"),
    )
