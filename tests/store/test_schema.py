import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.script import ScriptDirectory

import truing
from tests.ledgers import layout, query
from truing import InputError, StorageError
from truing.store import schema
from truing.store.database import Database
from truing.store.migrations import runner
from truing.store.tables import metadata


def test_the_migrations_give_the_schema_of_a_new_ledger(location, request):
    other = f"{location}-2"
    if "://" in location:
        other = request.getfixturevalue("postgresql").new_schema()
    migrated = Database(other)
    with runner.configured(migrated.driver) as config:
        command.upgrade(config, "0001")
    schema.prepare(migrated)
    assert layout(migrated) == layout(truing.open(location).database)


def test_the_latest_migration_is_the_one_that_new_ledgers_are_stamped_with():
    with runner.configured(Database(":memory:").driver) as config:
        assert ScriptDirectory.from_config(config).get_current_head() == schema.REVISION


def test_a_ledger_from_a_newer_version_is_refused(ledger, location):
    ledger.database.write(_stamp, "0099")
    with pytest.raises(InputError, match=r"newer version of Truing.*Upgrade"):
        truing.open(location)


def _stamp(tx, revision):
    tx.execute("UPDATE alembic_version SET version_num = ?", (revision,))


def test_other_files_are_left_as_they_are(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id)")
    (tmp_path / "notes.csv").write_text("id,text\n" * 100)
    for name, error, words in (
        ("shop.db", InputError, "another program's tables"),
        ("notes.csv", StorageError, "not a database"),
    ):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(error, match=words):
            truing.open(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_verifying_a_backup_leaves_it_as_it_is(open_ledger, tmp_path):
    ledger, backup = open_ledger(tmp_path / "a.db"), tmp_path / "backup.db"
    ledger.decide("urgent", item="a", model="m-1")
    with closing(sqlite3.connect(ledger.location)) as live:
        live.execute("VACUUM INTO ?", (str(backup),))
    before = backup.read_bytes()
    with truing.open(backup) as copy:
        assert copy.verify().decisions == 1
    assert backup.read_bytes() == before


@pytest.mark.parametrize("place", ["mysql://host/books", "postgresql://a b@[/", "/no/such/a.db"])
def test_a_place_that_cannot_hold_a_ledger_is_a_clear_error(place):
    with pytest.raises(truing.TruingError, match="ledger"):
        truing.open(place)


LATER = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{}"


def upgrade():
    op.add_column("decisions", sa.Column("note", sa.Text()))
    for table, column in (("tasks", "rank"), ("daily", "score")):  # SQLite rebuilds these
        with op.batch_alter_table(table) as batch:
            batch.alter_column(column, nullable=True)
    {}
"""


def test_a_ledger_with_data_survives_a_later_revision(ledger, location, tmp_path, monkeypatch):
    scripts = shutil.copytree(runner.SCRIPTS, tmp_path / "migrations")
    for item in range(30):
        scores = {"model": "m-1", "predicted": item, "confidence": item / 29}
        ledger.decide("total", item=item, content="text", attachments=[b"%PDF-"], **scores)
    ledger.submit(ledger.next_task(reviewer="r1").id, reviewer="r1", answer="7")
    ledger.check()
    checkpoint, latest = ledger.verify().chain.checkpoint, schema.REVISION

    def everything(opened):
        columns = {name: ", ".join(table.c.keys()) for name, table in metadata.tables.items()}
        return {name: {*query(opened, f"SELECT {columns[name]} FROM {name}")} for name in columns}

    before = everything(ledger)
    monkeypatch.setattr(runner, "SCRIPTS", scripts)
    monkeypatch.setattr(schema, "REVISION", "9000")
    later = scripts / "versions/9000_later.py"
    later.write_text(LATER.format(latest, "raise KeyError"))
    with pytest.raises(KeyError):
        truing.open(location)
    assert query(ledger, "SELECT * FROM alembic_version") == [(latest,)]
    later.write_text(LATER.format(latest, ""))
    with truing.open(location) as upgraded:
        assert everything(upgraded) == before
        upgraded.decide("total", item="new", model="m-1")
        assert query(upgraded, "SELECT count(*), count(note) FROM decisions") == [(31, 0)]
        assert upgraded.next_task(reviewer="r2")
        upgraded.check()
        assert upgraded.verify(checkpoint).problems == ()
