"""What users stored in each format opens whole. The fixtures and these values must never change."""

import json
import re
import shutil
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import pytest
from alembic import command, op
from msgspec.msgpack import encode

import truing
from tests.ledgers import OWNER, Clock, layout, query
from tests.make_fixtures import FIXTURES, LINES, answer_all, fill_in
from tests.status.test_documents import check_against_hand
from truing.store import chain
from truing.store.database import Database
from truing.store.migrations import runner
from truing.store.times import to_time

FORMAT_1, FORMAT_2 = FIXTURES / "format-1", FIXTURES / "format-2"
NEW_IN_FORMAT_2 = """cohort_names counted_documents daily_clusters daily_documents daily_money
    decision_sets finished_imports imports names notes overturns reasons retention_clock signals
    submissions summary_progress traces trainings"""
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


def test_old_documents_are_counted(old_rows, location):
    with truing.open(location, Clock(datetime(2027, 1, 15, 9, tzinfo=UTC))) as ledger:
        # A second question makes a document of each old item.
        rule = {"kind": "field", "model": "m", "threshold": 0.9}
        ledger.configure({"questions": {"other": rule}})
        items = [item for (item,) in query(ledger, "SELECT DISTINCT item FROM decisions")]
        unsure = {"id": items, "predicted": ["a"] * len(items), "confidence": [0.1] * len(items)}
        ledger.decide_many("other", unsure, model="m")
        assert check_against_hand(ledger, days=90).total


@pytest.fixture
def restore(request, tmp_path):
    """Put a format's ledger on one database, as a user would. Give its place and its checkpoint."""

    def restore_(folder, database):
        if database == "sqlite":
            place = str(shutil.copy(folder / "ledger.db", tmp_path / "restored.db"))
            return place, (folder / "checkpoint.txt").read_text()
        server = request.getfixturevalue("postgresql")
        place = server.new_database()
        command = [server.programs / "psql", "-qX", "-v", "ON_ERROR_STOP=1", "-1", place]
        subprocess.run([*command, "-f", folder / "postgresql.sql"], check=True, capture_output=True)
        return place, (folder / "postgresql-checkpoint.txt").read_text()

    return restore_


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["format-1", "format-2"])
def test_a_stored_ledger_comes_to_the_schema_of_a_new_one(restore, folder, location):
    place, _ = restore(folder, "postgresql" if "://" in location else "sqlite")
    assert layout(truing.open(place).database) == layout(truing.open(location).database)


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["format-1", "format-2"])
def test_a_postgresql_dump_verifies_and_carries_on(restore, folder):
    place, checkpoint = restore(folder, "postgresql")
    with truing.open(place, Clock(datetime(2027, 1, 15, 9, tzinfo=UTC))) as ledger:
        assert ledger.verify(checkpoint).ok
        assert (ledger.case("t-0").content, ledger.case("t-1").content) == (None, "Hello")
        assert ledger.decision("intent", "t-1").final == "a"
        cursor = ledger.feed().cursor
        new = ledger.decide("intent", item="new", model="m", predicted="a", confidence=0.99)
        assert (new.route, new.certified) == ("automate", True)
        answer_all(ledger, "r3")
        assert ("waiting", "a") in [(r.item, r.answer) for r in ledger.feed(cursor).resolutions]
        ledger.check()
        assert ledger.verify(checkpoint).ok


@pytest.fixture(params=["sqlite", "postgresql"])
def second(request, restore):
    """The ledger of format 2, with its checkpoint verified before and after the test's work."""
    place, checkpoint = restore(FORMAT_2, request.param)
    with truing.open(place, Clock(datetime(2027, 1, 15, 9, tzinfo=UTC))) as ledger:
        assert ledger.verify(checkpoint).ok
        yield ledger
        ledger.check()
        assert ledger.verify(checkpoint).ok


def test_format_2_still_holds_its_records(second):
    for table in NEW_IN_FORMAT_2.split():
        assert query(second, f"SELECT 1 FROM {table} LIMIT 1"), table
    ranked = second.decision("intent", "ranked")
    assert (ranked.route, ranked.signals) == ("automate", {"agrees": True, "source": "mail"})
    assert ranked.ranker_score >= ranked.threshold
    assert second.decision("intent", "asked").review == "A new customer"
    assert second.decision("refund", "left").source == "cancelled"
    assert second.decision("refund", "r-0").final == "deny"
    assert second.decision("payment", "p-1").certified
    assert second.decision("topics", "d-1").predicted == '["billing","fraud"]'
    assert len(json.loads(second.decision("lines", "d-1").final)) == 2
    assert second.reviews("large")[0].note == "Looked twice"
    assert ("tool", "r2") in {
        (r.via, r.reviewer) for i in ("asked", "refused") for r in second.reviews(i)
    }
    assert second.accounts.user("r1").name == "r-one"
    assert [token.can for token in second.accounts.tokens()] == ["decide", "review"]
    assert [each.item for each in second.items(cohorts={"region": "north"})] == ["ranked"]
    status = second.status("refund")
    assert [each.answer for each in status.outcomes.complete] == ["approve"]
    assert [month.items for month in status.money.months] == [14]
    assert second.status().documents.error.unresolved == 1  # its tags are disputed


def test_format_2_carries_on(second, tmp_path):
    said = {"model": "m-2", "predicted": "a", "confidence": 0.8}
    for agrees, route in ((True, "automate"), (False, "suggest")):
        signals = {"agrees": agrees, "source": "chat"}
        assert second.decide("intent", item=route, signals=signals, **said).route == route
    second.decide("stars", item="new", model="m", predicted=4, confidence=0.95)
    second.record_outcomes([{"question": "stars", "item": "new", "answer": 5}])
    assert second.decision("stars", "new").final == "4"  # which is near enough
    second.decide("refund", item="new", model="m", probability=0.99, amount=10)
    answer_all(second, "r3")
    assert [each.item for each in second.items(item="waiting", state="answered")] == ["waiting"]
    assert [month.items for month in second.status("refund").money.months] == [15]
    second.erase(["ranked", "asked", "large"], **OWNER)
    assert second.decision("intent", "ranked").signals == {}
    assert second.decision("intent", "asked").review == "[erased]"
    assert second.reviews("large")[0].note is None
    second.evidence("2027-01", tmp_path / "pack")
    assert second.verify(pack=tmp_path / "pack").ok


def test_the_settings_file_of_format_2_means_the_same():
    expected = {
        "intent": {"signals": "agrees, source"},
        "refund": {"default_answer": "model", "review.priority": "amount"},
        "payment": {"min_recall": "80%", "flag": "fraud"},
        "topics": {"tags": "billing, fraud"},
        "lines": {"members": "item: text; amount: money"},
        "stars": {"within": "1"},
    }
    with truing.open(":memory:", Clock(), seed=1) as ledger:
        ledger.configure(FORMAT_2 / "truing.toml")
        for question, values in expected.items():
            found = {each.name: each.value for each in ledger.settings(question).settings}
            assert found.items() >= values.items()


@pytest.mark.parametrize(
    ("name", "given", "numbers", "shown"),
    [
        (
            "ranker",
            {"predicted": "a", "signals": {"agrees": True, "source": "mail"}},
            (0.66453603, 0.997672391),
            "ranker's",
        ),
        ("documents", {"predicted": "1.50"}, (0.688, None), "documents"),
        ("structured", {"predicted": LINES}, (0.587, None), "Automate at"),
        ("within", {"predicted": 4}, (0.587, None), "off by at most 1"),
    ],
)
def test_the_policy_files_of_format_2_decide_the_same(name, given, numbers, shown):
    policy = truing.Policy.load(FORMAT_2 / f"{name}.json")
    routing = policy.decide(confidence=0.97, **given)
    assert (routing.route, routing.certified) == ("automate", True)
    assert (routing.threshold, routing.ranker_score) == pytest.approx(numbers)
    assert shown in " ".join(str(policy).split())


def test_a_certified_recall_of_format_2_flags_the_same():
    policy = truing.Policy.load(FORMAT_2 / "recall.json")
    assert policy.certified and policy.flag.goal == ("recall", "fraud", 0.2)
    routes = [policy.decide(probability=each).route for each in (0.502, 0.503)]
    assert routes[0] == "automate" != routes[1]


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["format-1", "format-2"])
def test_a_search_goes_on_from_its_stored_state(folder, tmp_path):
    search = shutil.copytree(folder / "sample", tmp_path / "moved") / "search"
    found = truing.sample(search)
    assert (Path(found.sheet).name, len(found.rounds)) == ("round-2.csv", 2)
    while found.status == "waiting":
        fill_in(found.sheet)
        found = truing.sample(search)
    policy = truing.Policy.load(found.output)
    assert policy.certified
    assert policy.signals == (("agrees",) if folder == FORMAT_2 else ())
