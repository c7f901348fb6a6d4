"""Where labels come from: imports, items' dates, clusters, and what a model was trained on.

No stored row changes. Each new column is null in the old rows, which keeps their seals whole.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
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
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "finished_imports", sa.Column("id", WHOLE, nullable=False), sa.PrimaryKeyConstraint("id")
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
    op.add_column("decisions", sa.Column("refusal", sa.Text()))
    op.add_column("labels", sa.Column("import_id", WHOLE))
    op.add_column("tasks", sa.Column("due", WHOLE))
    again = sa.text("state = 'open' AND due IS NOT NULL")
    op.create_index(
        "tasks_again", "tasks", ["question"], sqlite_where=again, postgresql_where=again
    )
    op.add_column("claims", sa.Column("leases", sa.Integer()))
