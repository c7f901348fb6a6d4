"""What users stored in format 1 opens whole. The fixtures and these values must never change."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pytest
from alembic import command, op
from msgspec.msgpack import encode

import truing
from tests.ledgers import query
from truing.store import chain
from truing.store.database import Database
from truing.store.migrations import runner
from truing.store.times import to_time

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
CHECKPOINT = (FORMAT_1 / "checkpoint.txt").read_text().strip()


@pytest.fixture
def old_rows(location, tmp_path):
    """Put the fixture at the location, still in format 1, and give its tables."""
    path = shutil.copy(FORMAT_1 / "ledger.db", tmp_path / "copy.db")
    tables = {}
    with closing(sqlite3.connect(path)) as old:
        for (name,) in old.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table'"
        ).fetchall():
            kinds = dict(old.execute("SELECT name, type FROM pragma_table_info(?)", (name,)))
            flags = [kind == "BOOLEAN" for kind in kinds.values()]
            tables[name] = (
                [*kinds],
                [
                    tuple(
                        v if v is None or not f else bool(v)
                        for v, f in zip(row, flags, strict=True)
                    )
                    for row in old.execute(f"SELECT * FROM {name}")
                ],
            )
    del tables["alembic_version"]
    if "://" not in location:
        shutil.copy(FORMAT_1 / "ledger.db", location)
        return tables
    with closing(Database(location)) as database:
        with runner.configured(database.driver) as config:
            command.upgrade(config, "0001")
        with database.transaction() as tx:
            for name, (columns, rows) in tables.items():
                tx.insert(name, columns, rows)
                if "id" in columns and (
                    serial := tx.value("SELECT pg_get_serial_sequence(?, 'id')", (name,))
                ):
                    tx.execute(f"SELECT setval(?, max(id)) FROM {name}", (serial,))
    return tables


@pytest.fixture
def checkpoint(old_rows, location):
    """Give the ledger's checkpoint. Seals hash booleans as the driver reads them, so rows that were
    loaded into PostgreSQL are sealed again there, by format 1's method."""
    digest, reached = b"", {}
    with closing(Database(location)) as database, database.transaction() as tx:
        for number, time, text in tx.execute(
            "SELECT id, time, reach FROM seals ORDER BY id"
        ).fetchall():
            reach = sorted(json.loads(text).items())
            hashed = encode([digest, number, time, reach])
            for table, last in reach:
                columns = re.sub(
                    r"\?(\w+)",
                    r"CASE WHEN digest IS NULL THEN \1 END",
                    chain.SEALED[table].replace("?wording", "wording").replace(" ", ", "),
                )
                select = f"SELECT id, {columns} FROM {table} WHERE id > ? AND id <= ? ORDER BY id"
                if rows := tx.execute(select, (reached.get(table, 0), last)).fetchall():
                    hashed += encode([table, rows])
            digest, reached = sha256(hashed).digest(), dict(reach)
            if "://" in location:
                tx.execute("UPDATE seals SET digest = ? WHERE id = ?", (digest, number))
    assert "://" in location or f"{number}:{digest.hex()}" == CHECKPOINT
    return f"{number}:{digest.hex()}"


@pytest.fixture
def stored(checkpoint, location):
    with truing.open(location, lambda: datetime(2027, 1, 15, 9, tzinfo=UTC)) as ledger:
        yield ledger


def test_a_pack_recomputes_an_old_threshold_and_does_not_guess_how_it_was_approved(
    stored, tmp_path
):
    pack = stored.evidence("2027-01", tmp_path / "pack")
    [found] = stored.verify(pack=tmp_path / "pack").pack.thresholds
    assert found.threshold == found.record.threshold == 0.9
    assert {entry.signed_in for each in pack.questions for entry in each.changes} == {None}


def test_an_old_refusal_says_that_it_has_no_reason(stored):
    assert stored.decision("intent", "waiting").refusal == "the reason was not recorded"


def test_old_default_answers_are_counted(old_rows, location):
    now = datetime(2027, 1, 15, 9, tzinfo=UTC)
    event = "INSERT INTO events (time, kind, question, detail) VALUES (?, 'default', ?, ?)"
    with closing(Database(location)) as database, database.transaction() as tx:
        question = tx.value("SELECT min(question) FROM decisions")
        tx.many(event, [(to_time(now), question, json.dumps({"items": n})) for n in (2, 3)])
    with truing.open(location, lambda: now) as ledger:
        status = ledger.status(question)
    assert (status.detail.defaulted, status.waits.defaults.with_amount) == (5, 0)


def test_migrating_changes_no_row(stored, old_rows):
    for name, (columns, rows) in old_rows.items():
        found = query(stored, f"SELECT {', '.join(columns)} FROM {name}")
        assert name == "seals" or Counter(found) == Counter(rows), name


def test_a_migration_that_fails_leaves_format_1(checkpoint, location, monkeypatch):
    add_column = op.add_column

    def fail_at_the_last(table, column):
        if table == "labels":
            raise KeyboardInterrupt
        add_column(table, column)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(op, "add_column", fail_at_the_last)
        truing.open(location)
    with closing(Database(location)) as database, database.read() as tx:
        assert tx.value("SELECT version_num FROM alembic_version") == "0001"
        assert "imports" not in tx.driver.tables(tx.connection)
    with truing.open(location) as ledger:
        assert ledger.verify(checkpoint).ok


def test_seals_old_and_new_cover_what_format_2_added(stored, checkpoint):
    past = {"id": ["p"], "predicted": ["a"], "confidence": [0.9], "expected": ["a"]}
    dates = {"from_date": "2026-05-01", "to_date": "2026-05-31", "trained_until": "2026-04-30"}
    stored.import_labels(
        "intent", past | {"customer": [7]}, model="m", random=True, blind=True, **dates
    )
    stored.check()
    assert stored.verify(checkpoint).ok
    for change in (
        "UPDATE decisions SET cluster = 1 WHERE id = 1",
        "UPDATE labels SET import_id = 1 WHERE id = 1",
        "UPDATE decisions SET cluster = NULL",
        "UPDATE decisions SET occurred_time = occurred_time + 1",
        "UPDATE labels SET import_id = NULL",
        "UPDATE imports SET actor = 'someone'",
        "DELETE FROM trainings",
    ):
        with pytest.raises(KeyboardInterrupt), stored.batch():
            query(stored, change)
            result = stored.verify()
            raise KeyboardInterrupt
        assert not result.chain.ok, change


def test_the_ledger_still_holds_its_records(stored, checkpoint):
    assert stored.verify(checkpoint=checkpoint).ok
    assert len(stored.feed().resolutions) == 74
    assert stored.decision("intent", "t-1").final == "b"
    assert stored.decision("total", "t-19").final == "7001.19"
    assert stored.decision("refund", "r-1").route == "automate"
    assert stored.status("intent").certificate.threshold == 0.9


def test_the_ledger_carries_on(stored):
    assert stored.decide("intent", item="t-0", model="m").route == "manual"  # as it was stored
    new = stored.decide("intent", item="new", model="m", predicted="a", confidence=0.95)
    assert (new.route, new.certified) == ("automate", True)
    while task := stored.next_task(reviewer="r3"):
        stored.submit(
            task.id,
            reviewer="r3",
            answer={"intent": "a", "refund": "approve"}.get(task.question, "1"),
        )
    assert stored.decision("intent", "waiting").final == "a"
    [proposal] = stored.check().proposals
    stored.approve(proposal.id, by="owner", reason="It waited through the upgrade.")
    assert (
        stored.decide("total", item="new", model="m", predicted="1", confidence=0.85).route
        == "automate"
    )
    assert stored.verify().ok


def test_the_settings_file_means_the_same():
    with truing.open(":memory:") as ledger:
        ledger.configure(FORMAT_1 / "truing.toml")
        refund = ledger.decide("refund", item=1, model="m", probability=0.5, amount=5)
        total = ledger.decide("total", item=1, model="m", predicted="1", confidence=0.9)
    assert (refund.route, refund.answer, refund.calibrated) == (
        "automate",
        "approve",
        pytest.approx(0.92),
    )
    assert (total.route, total.inclusion) == ("automate", 0.5)


def test_the_policy_files_decide_the_same():
    tolerance, prices = (
        truing.Policy.load(FORMAT_1 / f"{name}.json") for name in ("tolerance", "prices")
    )
    outcome = tolerance.decide(predicted="sales", confidence=0.95, cohorts={"channel": "email"})
    assert outcome[:5] == ("automate", "sales", pytest.approx(0.9101213560), 0.8772, True)
    outcome = prices.decide(probability=0.6, amount=200)
    assert outcome[:3] == ("automate", "deny", pytest.approx(0.8629821701))
    assert "Platt scaling helps" in str(prices)  # its evidence can still be shown


def test_old_decisions_are_listed_and_have_their_stories(old_rows, location):
    columns, rows = old_rows["decisions"]
    item, route = columns.index("item"), columns.index("route")
    with truing.open(location) as ledger:
        listed = ledger.items(limit=10_000).items
        assert [each.item for each in listed[::-1]] == [
            row[item] for row in sorted(rows) if row[route] != "imported"
        ]
        for each in {(each.question, each.state): each for each in listed}.values():
            assert each in ledger.items(each.question, each.route, each.state, item=each.item).items
            case = ledger.case(each.item)
            assert each.state in [story.state for story in case.stories]
            assert "None" not in str(case)
