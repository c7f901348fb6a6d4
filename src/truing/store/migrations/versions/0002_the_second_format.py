"""The second format: more is recorded of labels, decisions, reviews and people.

No record changes. Each column that is added to a sealed table is null in the old rows, which keeps
their seals whole. Summaries and other working state are filled here, or else on first use.
"""

import json
import unicodedata
from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    # Columns are added in the order in which a new ledger has them.
    _record_origins()
    _record_refusals_and_actors()
    _track_reviews()
    _give_the_feed_cursors()
    _list_cohort_names()
    _summarise_known_errors()
    _index_decisions()
    _total_amounts()
    _total_documents()
    _note_progress()
    _track_erasure()
    _remember_forms()
    _keep_spellings()
    _keep_notes()
    _limit_tokens()
    _keep_reasons()
    _set_pulled_tasks_apart()
    _rank_reviews()
    _keep_signals()


def _record_origins() -> None:
    """Make room for imports, items' dates, clusters, and what a model was trained on."""
    op.create_table(
        "imports",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("random", sa.Boolean(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("items", WHOLE, nullable=False),
        sa.Column("first_time", WHOLE),
        sa.Column("last_time", WHOLE),
        sa.Column("covers", sa.Text()),
        sa.Column("last_decision", WHOLE),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "finished_imports",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "trainings",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("trained_until", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.add_column("decisions", sa.Column("cluster", WHOLE))
    op.add_column("decisions", sa.Column("import_id", WHOLE))
    op.add_column("decisions", sa.Column("occurred_time", WHOLE))
    op.add_column("labels", sa.Column("import_id", WHOLE))


def _record_refusals_and_actors() -> None:
    """Make room for why a model gave no answer, and for whether an owner was signed in."""
    op.add_column("decisions", sa.Column("refusal", sa.Text()))
    op.add_column("events", sa.Column("signed_in", sa.Boolean()))
    op.create_index("events_by_question_and_kind", "events", ["question", "kind", "id"])


def _track_reviews() -> None:
    """Make room for tasks that are asked again, renewed leases, and answers from other tools."""
    op.add_column("tasks", sa.Column("due", WHOLE))
    again = sa.text("state = 'open' AND due IS NOT NULL")
    op.create_index(
        "tasks_again", "tasks", ["question"], sqlite_where=again, postgresql_where=again
    )
    op.add_column("claims", sa.Column("leases", sa.Integer()))
    op.add_column("answers", sa.Column("via", sa.Text()))
    op.add_column("answers", sa.Column("sent_by", sa.Text()))


def _give_the_feed_cursors() -> None:
    op.add_column("resolutions", sa.Column("feed_cursor", WHOLE))
    op.create_index("resolutions_by_cursor", "resolutions", ["feed_cursor"])


def _list_cohort_names() -> None:
    op.create_table(
        "cohort_names", sa.Column("name", NAME, nullable=False), sa.PrimaryKeyConstraint("name")
    )
    op.execute(
        """INSERT INTO cohort_names (name) SELECT DISTINCT substr(facet, 8) FROM daily
        WHERE substr(facet, 1, 6) = 'cohort'"""
    )


def _limit_tokens() -> None:
    """Make room for what a token can do. An old one, with null, gains no new power."""
    op.add_column("tokens", sa.Column("can", sa.Text()))


def _summarise_known_errors() -> None:
    """Make room in the summaries. They take in the labels that are already held on first use."""
    op.add_column(
        "ledger", sa.Column("summarised_labels", WHOLE, nullable=False, server_default="0")
    )
    op.add_column("daily", sa.Column("overturned", WHOLE, nullable=False, server_default="0"))
    op.create_table(
        "overturns",
        sa.Column("decision_id", WHOLE, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("decision_id"),
    )
    op.create_table(
        "daily_clusters",
        sa.Column("question", NAME, nullable=False),
        sa.Column("facet", NAME, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("value", NAME, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("cluster", WHOLE, autoincrement=False, nullable=False),
        sa.Column("result", NAME, nullable=False),
        sa.Column("audits", WHOLE, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight_squared", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "question", "facet", "day", "value", "forecaster_id", "cluster", "result"
        ),
        sqlite_with_rowid=False,
    )
    op.execute("UPDATE audits SET stale = TRUE WHERE state IN ('opened', 'disputed')")


def _keep_signals() -> None:
    op.create_table(
        "signals",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("decision_id", WHOLE, nullable=False),
        sa.Column("forecaster_id", sa.Integer(), nullable=False),
        sa.Column("ranker_score", sa.Double()),
        sa.Column("body", sa.Text()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("signals_by_decision", "signals", ["decision_id", "forecaster_id"], unique=True)


def _keep_reasons() -> None:
    """Make room for why an application asked for a review, or cancelled one."""
    op.add_column("decisions", sa.Column("diverted", sa.Boolean()))
    op.create_table(
        "reasons",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("item", NAME, nullable=False),
        sa.Column("question", NAME, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("actor", sa.Text()),
        sa.Column("text", sa.Text()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("reasons_by_item", "reasons", ["item"])
    for name, kind in (("cancellations", "cancel"), ("diversions", "review")):
        only = sa.text(f"kind = '{kind}'")
        op.create_index(
            name, "reasons", ["question", "time"], sqlite_where=only, postgresql_where=only
        )


def _set_pulled_tasks_apart() -> None:
    op.add_column(
        "tasks", sa.Column("pulled", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.drop_index("tasks_open", "tasks")
    only, in_turn = sa.text("state = 'open'"), ["question", "purpose", "pulled", "rank", "id"]
    op.create_index("tasks_open", "tasks", in_turn, sqlite_where=only, postgresql_where=only)
    only = sa.text("state || '' = 'held' AND substr(reviewer, 1, 7) = ' batch '")
    op.create_index(
        "claims_of_batches", "claims", ["until", "id"], sqlite_where=only, postgresql_where=only
    )


def _rank_reviews() -> None:
    """Make room for reviews that are served out of turn, and count the default answers so far."""
    op.add_column("decisions", sa.Column("head_start", sa.Double()))
    only = sa.text("state = 'open' AND purpose || '' = 'review'")
    by_age = ["question", "pulled", "time", "id"]
    op.create_index("reviews_by_age", "tasks", by_age, sqlite_where=only, postgresql_where=only)
    database, days = op.get_bind(), Counter[tuple[str, int]]()
    events = "SELECT question, time / 86400000000, detail FROM events WHERE kind = 'default'"
    for question, day, detail in database.exec_driver_sql(events).fetchall():
        days[question, day] += json.loads(detail)["items"]
    add = sa.text(
        """INSERT INTO review_counts (question, measure, day, reviewer, team, detail, amount)
        VALUES (:question, 'default', :day, '', '', '"items"', :items)"""
    )
    for (question, day), items in days.items():
        database.execute(add, {"question": question, "day": day, "items": items})


def _keep_notes() -> None:
    """Make room for what reviewers write beside their answers."""
    op.create_table(
        "notes",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("answer_id", WHOLE),
        sa.Column("seeded_answer_id", WHOLE),
        sa.Column("item", NAME, nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("salt", sa.LargeBinary()),
        sa.Column("digest", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("notes_by_answer", "notes", ["answer_id"], unique=True)
    op.create_index("notes_by_item", "notes", ["item"])


def _index_decisions() -> None:
    """Make room for the sets by which decisions are listed. They are filled on first use."""
    op.create_table(
        "decision_sets",
        sa.Column("facet", NAME, nullable=False),
        sa.Column("value", NAME, nullable=False),
        sa.Column("block", WHOLE, nullable=False),
        sa.Column("members", sa.LargeBinary(), nullable=False),
    )
    op.create_index(
        "decision_sets_by_value", "decision_sets", ["facet", "value", "block"], unique=True
    )


def _total_amounts() -> None:
    """Make room for the daily totals of amounts. They are filled on first use."""
    names = ("giver", "answer", "given", "truth", "knowledge")
    op.create_table(
        "daily_money",
        sa.Column("question", NAME, nullable=False),
        sa.Column("month", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        *(sa.Column(name, NAME, nullable=False) for name in names),
        sa.Column("band", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("items", WHOLE, nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight_squared", sa.Double(), nullable=False),
        sa.Column("reviews", WHOLE, nullable=False),
        sa.Column("min_inclusion", sa.Double(), nullable=False),
        sa.Column("last_time", WHOLE, nullable=False),
        sa.Column("last_id", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("question", "month", "day", *names, "band"),
        sqlite_with_rowid=False,
    )


def _total_documents() -> None:
    """Make room for the daily totals of documents. They are filled on first use."""
    days = ("first_day", "last_day", "day_before", "day_after")
    op.create_table(
        "daily_documents",
        sa.Column("question", NAME, nullable=False),
        *(sa.Column(name, sa.Integer(), autoincrement=False, nullable=False) for name in days),
        sa.Column("cluster", WHOLE, autoincrement=False, nullable=False),
        sa.Column("result", NAME, nullable=False),
        sa.Column("documents", WHOLE, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("weight_squared", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("question", *days, "cluster", "result"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "counted_documents",
        sa.Column("item", NAME, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("item"),
    )


def _note_progress() -> None:
    op.create_table(
        "summary_progress",
        sa.Column("summary", NAME, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("summary"),
    )


def _keep_spellings() -> None:
    """Lead to each person from the new key of their name, in which apostrophes and accents agree.

    Where two people now share a key, each keeps their own spelling, so no account gains another's.
    """
    names = op.create_table(
        "names",
        sa.Column("spelling", NAME, nullable=False),
        sa.Column("id", NAME, nullable=False),
        sa.PrimaryKeyConstraint("spelling"),
    )
    found = op.get_bind().exec_driver_sql(
        """SELECT id, CASE WHEN active THEN 0 ELSE 1 END FROM users
        UNION ALL SELECT id, 2 FROM reviewers ORDER BY 2, 1"""
    )
    people = dict.fromkeys(found.scalars())
    spellings: dict[str, str] = {}
    for person in people:
        plain = person.translate(dict.fromkeys(map(ord, "‘’ʼ"), "'"))
        key = unicodedata.normalize("NFC", plain).casefold()
        if key != person:
            spellings[person] = person
            if key not in people:
                spellings.setdefault(key, person)
    op.bulk_insert(names, [{"spelling": key, "id": person} for key, person in spellings.items()])


def _remember_forms() -> None:
    op.create_table(
        "submissions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("time", WHOLE, nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("submissions_by_time", "submissions", ["time"])


def _track_erasure() -> None:
    """Make room for erasure's working state. Format 1 may have left copies of what it erased."""
    op.add_column("forecasters", sa.Column("salt", sa.LargeBinary()))
    op.add_column("forecasters", sa.Column("digest", sa.LargeBinary()))
    op.create_table(
        "traces",
        sa.Column("place", NAME, nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("due", WHOLE),
        sa.Column("started", WHOLE, nullable=False),
        sa.Column("reached", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("place"),
    )
    op.create_table(
        "retention_clock",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("believed", WHOLE, nullable=False),
        sa.Column("doubted", WHOLE),
        sa.Column("last_decision", WHOLE, nullable=False),
        sa.Column("misdated", WHOLE),
        sa.PrimaryKeyConstraint("id"),
    )
    places = "answers audits decisions guidance known_answers labels resolutions scores"
    places += (
        " log"
        if op.get_context().dialect.name == "sqlite"
        else " attachments contents seeded_answers"
    )
    for place in places.split():
        op.execute(
            f"INSERT INTO traces SELECT '{place}', 'waiting', 0, 0, 0 "
            "WHERE EXISTS (SELECT 1 FROM erasures)"
        )
