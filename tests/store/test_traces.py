"""Erased text leaves the files, or the result says that it has not."""

import re
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest

from tests.ledgers import OWNER, one_question, query
from tests.on_disk import on_disk
from truing.intake.requests import Outcome
from truing.ledger import erasing
from truing.store import traces
from truing.store.spares import postgresql as spares

FIELD = {"kind": "field", "model": "m", "threshold": 0.9, "audit_rate": "100%"}
on_postgresql = pytest.mark.parametrize("location", ["postgresql"], indirect=True)


@pytest.fixture
def ledger(open_ledger, location, monkeypatch):
    monkeypatch.setattr(traces, "READER_WAIT_SECONDS", 0.1)
    ledger = open_ledger(location, None)
    ledger.configure(one_question(**FIELD))
    return ledger


def add(ledger, item):
    said = {"predicted": f"SAID{item}.", "confidence": 0.95, "content": f"WROTE{item}."}
    ledger.decide("q", item=item, model="m", **said)


@contextmanager
def backup(location):
    """Hold a snapshot and every table, as a backup does."""
    if "://" in location:
        import psycopg

        connection = psycopg.connect(location, autocommit=True)
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    else:
        connection = sqlite3.connect(location, isolation_level=None)
        connection.execute("BEGIN")
    with closing(connection):
        connection.execute("SELECT count(*) FROM decisions").fetchall()
        yield connection


def structure(ledger):
    if "://" not in ledger.location:
        assert query(ledger, "PRAGMA integrity_check") == [("ok",)]
        return sorted(query(ledger, "SELECT name, sql FROM sqlite_master"))
    return [
        sorted(query(ledger, f"{each} = current_schema()::regnamespace"), key=str)
        for each in (
            """SELECT relname, relowner, coalesce(relacl, acldefault('r', relowner))::text,
                reloptions::text, pg_get_indexdef(oid), relreplident, obj_description(oid)
                FROM pg_class WHERE relnamespace""",
            """SELECT relname, attname, attstattarget, attnotnull FROM pg_attribute
                JOIN pg_class c ON c.oid = attrelid WHERE relkind = 'r' AND relnamespace""",
            "SELECT conname FROM pg_constraint WHERE connamespace",
            "SELECT proname FROM pg_proc WHERE pronamespace",
        )
    ]


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_no_copy_is_left_of_rows_that_moved_between_pages(ledger, request):
    rng = np.random.default_rng(5)
    ids = [f"{n:04}" for n in range(3000)]
    said = [f"SAID{item}." if int(item) % 2 else "7" for item in ids]
    ledger.decide_many("q", {"id": ids, "predicted": said, "confidence": [1] * 3000}, model="m")
    late = rng.permutation(ids).tolist()  # each label lengthens a row in the middle of a table
    truths = {item: f"TRUE{item}." + "x" * rng.integers(1, 60) for item in late}
    ledger.record_outcomes([Outcome("q", *each, random=True) for each in truths.items()])
    kept, before = set(ids), structure(ledger)
    for some in (ids[::2], late[:2900]):  # placeholders lengthen the rows that held a 7
        assert ledger.erase(some, **OWNER).pending is None
        kept -= {*some}
        data = on_disk(ledger, request)
        for word in (b"SAID", b"TRUE"):
            assert {each.decode() for each in re.findall(word + rb"(\d{4})\.", data)} == kept
    assert structure(ledger) == before
    assert ledger.verify().problems == ()


def test_behind_a_backup_it_is_pending_until_a_later_check(ledger, location, clock, request):
    add(ledger, "Ada")
    with backup(location) as reader:
        erased = ledger.erase("Ada", **OWNER)
        assert "backup" in erased.pending
        assert "pending" in str(erased)
        assert b"WROTEAda" in on_disk(ledger, request)
        add(ledger, "Bo")
        assert ledger.check().alarms == ()
        clock.advance(hours=1)
        [alarm] = ledger.check().alarms
        assert (alarm.kind, alarm.new) == ("erasure_pending", True)
        assert reader.execute("SELECT body FROM contents").fetchall() == [('"WROTEAda."',)]
    assert ledger.check().alarms == ()
    assert re.findall(rb"(?:WROTE|SAID)Ada", on_disk(ledger, request)) == []
    assert query(ledger, "SELECT item FROM contents WHERE body IS NOT NULL") == [("Bo",)]


def test_what_is_written_between_the_steps_is_kept(
    ledger, location, open_ledger, request, monkeypatch
):
    for item in range(12):
        add(ledger, f"Cy{item}")
    ledger.record_outcomes([Outcome("q", f"Cy{n}", f"TRUECy{n}.", random=True) for n in (0, 1)])
    other, before, steps = open_ledger(location, None), structure(ledger), []
    step = traces._Clearing._step

    def step_then_write(self, work):
        result = step(self, work)
        steps.append(work)
        add(other, f"Di{len(steps)}")
        if len(steps) < 10:
            other.record_outcomes([Outcome("q", f"Cy{len(steps) + 1}", "late", random=True)])
        if len(steps) == 3:
            with other.batch():
                assert "batch" in other.erase("Cy1", **OWNER).pending
        return result

    with monkeypatch.context() as patch:
        patch.setattr(traces, "STEP_ROWS", 5)
        patch.setattr(traces._Clearing, "_step", step_then_write)
        ledger.erase("Cy0", **OWNER)
    ledger.tidy()
    assert re.findall(rb"(?:WROTE|SAID|TRUE)Cy[01]\.", on_disk(ledger, request)) == []
    for table in ("decisions", "audits", "contents"):
        assert query(other, f"SELECT count(*) FROM {table}") == [(12 + len(steps),)]
    assert query(other, "SELECT count(*) FROM audits WHERE label = 'late'") == [(9,)]
    assert structure(ledger) == before
    assert ledger.verify().problems == ()


def test_a_large_table_is_finished_by_another_process(
    ledger, location, open_ledger, request, monkeypatch
):
    for item in range(9):
        add(ledger, f"Ed{item}")
    ledger.record_outcomes([Outcome("q", "Ed0", "TRUEEd0.", random=True)])
    monkeypatch.setattr(traces, "STEP_ROWS", 2)
    monkeypatch.setattr(erasing, "_ERASE_SECONDS", 0)
    assert "short steps" in ledger.erase("Ed0", **OWNER).pending
    open_ledger(location, None).tidy()
    assert re.findall(rb"(?:WROTE|SAID|TRUE)Ed0", on_disk(ledger, request)) == []
    assert query(ledger, "SELECT * FROM traces") == []


@on_postgresql
@pytest.mark.parametrize("step", ["is_ready", "make_way"])
def test_another_process_may_finish_the_table_first(
    ledger, location, open_ledger, request, monkeypatch, step
):
    add(ledger, "Ida")
    other, before, real = open_ledger(location, None), structure(ledger), getattr(spares, step)

    def overtaken(aside, table, *rest):
        if spares.identity(aside, table):
            monkeypatch.setattr(spares, step, real)
            other.tidy()
        return real(aside, table, *rest)

    monkeypatch.setattr(spares, step, overtaken)
    assert ledger.erase("Ida", **OWNER).pending is None
    assert re.findall(rb"(?:WROTE|SAID)Ida", on_disk(ledger, request)) == []
    assert structure(ledger) == before


@on_postgresql
def test_a_later_spare_is_not_swapped_in_under_a_reader(ledger, location, open_ledger, monkeypatch):
    for item in ("Jo", "Kit", "Lu"):
        add(ledger, item)
    other, real, readers = open_ledger(location, None), spares.is_ready, []

    def overtaken(aside, table, seconds):
        monkeypatch.setattr(spares, "is_ready", real)
        assert real(aside, table, seconds)
        other.tidy()
        readers.append(stack.enter_context(backup(location)))
        assert "backup" in other.erase("Kit", values=False, **OWNER).pending
        return True

    with ExitStack() as stack:
        monkeypatch.setattr(spares, "is_ready", overtaken)
        assert "backup" in ledger.erase("Jo", values=False, **OWNER).pending
        assert readers[0].execute("SELECT count(*) FROM contents").fetchall() == [(3,)]


@on_postgresql
def test_a_role_that_does_not_own_the_tables_says_so(ledger, location, open_ledger, request):
    [(schema,)] = query(ledger, "SELECT current_schema()")
    role = f"app_{schema}"
    for statement in (
        f"CREATE ROLE {role} LOGIN",
        f"GRANT USAGE ON SCHEMA {schema} TO {role}",
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}",
        f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}",
        "ALTER TABLE contents SET (fillfactor = 90)",
        "ALTER TABLE contents REPLICA IDENTITY FULL, ALTER item SET STATISTICS 500",
        "COMMENT ON TABLE contents IS 'Our customers'' words'",
    ):
        query(ledger, statement)
    app, before = (
        open_ledger(location.replace("//truing", f"//{role}"), None),
        structure(ledger),
    )
    add(app, "Flo")
    assert "only the role truing" in app.erase("Flo", **OWNER).pending
    assert [alarm.kind for alarm in app.check().alarms] == ["erasure_pending"]
    assert ledger.check().alarms == ()
    assert b"WROTEFlo" not in on_disk(ledger, request)
    assert structure(ledger) == before
    add(app, "Gus")


@on_postgresql
def test_a_table_is_not_replaced_from_under_a_view(ledger):
    add(ledger, "Hal")
    query(ledger, "CREATE VIEW mine AS SELECT item FROM contents")
    assert "view mine" in ledger.erase("Hal", **OWNER).pending
    assert query(ledger, "SELECT * FROM mine") == [("Hal",)]
