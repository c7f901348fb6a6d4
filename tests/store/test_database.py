import asyncio
import multiprocessing
import os
import resource
import signal
import sqlite3
import threading
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

import truing
from benchmarks.evidence.kills import kill_repeatedly
from truing import ConflictError, OverloadedError, StorageError
from truing.intake.requests import DecisionRequest, Outcome
from truing.store import writer
from truing.store.transaction import Transaction

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def decide(ledger, item, probability=0.5, **more):
    return ledger.decide("urgent", item=item, model="m-1", probability=probability, **more)


def count(ledger, table="decisions"):
    with ledger.database.read() as tx:
        return tx.value(f"SELECT count(*) FROM {table}")


def test_a_killed_process_loses_no_acknowledged_decision(location):
    acknowledged, lost, verification = kill_repeatedly(location, 4)
    assert acknowledged > 0
    assert (lost, verification.problems) == (0, ())


def test_sqlite_flushes_each_commit_and_keeps_its_file_private(open_ledger, tmp_path):
    with open_ledger(tmp_path / "a.db").database.transaction() as tx:
        assert (tx.value("PRAGMA journal_mode"), tx.value("PRAGMA synchronous")) == ("wal", 2)
    assert (tmp_path / "a.db").stat().st_mode & 0o077 == 0


def test_threads_share_commits_and_each_gets_its_own_result(ledger):
    decide(ledger, "taken", content="first")

    def call(n):
        try:
            return decide(ledger, "taken" if n % 7 == 0 else n % 150, content=str(n % 150)).item
        except ConflictError:
            return "conflict"

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(call, range(300)))
    assert results == ["conflict" if n % 7 == 0 else str(n % 150) for n in range(300)]
    assert count(ledger) == 151
    assert ledger.verify().ok


def _in_child(ledger, name):
    for n in range(30):
        decide(ledger, f"{name}-{n}")
    os._exit(0)


def test_forked_workers_outlive_their_parents_connection(ledger, location):
    """A child that believed it held its parent's locks would write to a deleted log."""
    decide(ledger, "before")
    ledger.decision("urgent", "before")
    fork = multiprocessing.get_context("fork")
    started, closed = fork.Barrier(4), fork.Event()

    def work(name):
        decide(ledger, f"{name}-first")
        started.wait(60)
        closed.wait(60)
        _in_child(ledger, name)

    workers = [fork.Process(target=work, args=(name,)) for name in "abc"]
    for worker in workers:
        worker.start()
    decide(ledger, "after")
    started.wait(60)
    ledger.close()
    closed.set()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    with truing.open(location) as again:
        assert count(again) == 2 + 3 * 31


def test_processes_may_create_and_fill_one_ledger_at_once_while_the_feed_is_read(location):
    settings = {"questions": {"urgent": {"kind": "yes_no"}}}
    fork = multiprocessing.get_context("fork")

    def work(name):
        with truing.open(location) as ledger:
            ledger.configure(settings)
            for n in range(40):
                decide(ledger, f"{name}-{n}")
                ledger.record_outcomes([Outcome("urgent", f"{name}-{n}", "yes")])

    workers = [fork.Process(target=work, args=(name,)) for name in "abcd"]
    for worker in workers:
        worker.start()
    seen, cursor, running = [], 0, True
    with truing.open(location) as ledger:
        while running:
            workers[0].join(0.002)
            running = any(worker.is_alive() for worker in workers)
            page = ledger.feed(cursor)
            seen, cursor = seen + [each.item for each in page.resolutions], page.cursor
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert sorted(seen) == sorted(f"{name}-{n}" for name in "abcd" for n in range(40))


def test_the_feed_waits_for_a_slow_writer_rather_than_skip_it(ledger, open_ledger, location):
    other = open_ledger(location, None)
    decide(ledger, "slow"), decide(ledger, "quick")
    quick = threading.Thread(target=other.record_outcomes, args=([Outcome("urgent", "quick", 1)],))
    with ledger.batch():
        ledger.record_outcomes([Outcome("urgent", "slow", 1)])
        quick.start()
        quick.join(0.2)
        assert other.feed().resolutions == []
    quick.join()
    assert [each.item for each in other.feed().resolutions] == ["slow", "quick"]


@pytest.mark.parametrize("shared", [True, False], ids=["same ledger", "another connection"])
def test_a_decision_gets_its_turn_between_the_steps_of_a_job(ledger, open_ledger, location, shared):
    live = ledger if shared else open_ledger(location, None)
    decide(live, "first")
    with ThreadPoolExecutor(1) as pool:
        for step in range(12):
            with ledger.database.transaction() as tx:
                if not step:
                    waiting = pool.submit(decide, live, "live")
                if decided := tx.value("SELECT count(*) FROM decisions WHERE item = 'live'"):
                    break
                threading.Event().wait(0.11)
    assert decided
    assert waiting.result().item == "live"


def _fill_the_disk(location):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    ledger, kept = truing.open(location), 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    with pytest.raises(StorageError, match="repeating the call is safe"):
        while True:
            decide(ledger, kept, content="x" * 50_000)
            kept += 1
    assert ledger.decision("urgent", kept) is None
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    decide(ledger, kept, content="x" * 50_000)
    return kept + 1


def test_a_file_that_cannot_grow_is_an_error_and_the_next_call_works(open_ledger, tmp_path):
    ledger = open_ledger(tmp_path / "a.db")
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        kept = pool.submit(_fill_the_disk, ledger.location).result()
    assert count(ledger) == count(ledger, "contents") == kept > 1


def test_a_full_database_is_an_error_and_the_next_call_works(ledger):
    fill, free = "PRAGMA max_page_count = 1", "PRAGMA max_page_count = 1000000"
    if ledger.database.driver.name == "postgresql":  # the error that a full disk raises there
        fill = """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE disk_full; END';
            CREATE TRIGGER no_room BEFORE INSERT ON decisions EXECUTE FUNCTION no_room()"""
        free = "DROP TRIGGER no_room ON decisions"
    ledger.database.write(lambda tx: tx.connection.execute(fill).close())
    with pytest.raises(StorageError, match="full"):
        decide(ledger, "a", content="x" * 500_000)
    assert count(ledger, "contents") == 0
    ledger.database.write(lambda tx: tx.connection.execute(free).close())
    assert decide(ledger, "a", content="x" * 500_000).route == "manual"


def test_a_lost_connection_is_an_error_and_the_next_call_works(open_ledger, postgresql):
    ledger = open_ledger(f"{postgresql.new_schema()}&application_name=cut")
    cut = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name='cut'"
    )
    with pytest.raises(StorageError, match="repeating the call is safe"), ledger.batch():
        decide(ledger, "lost")
        postgresql.run(cut)
    assert ledger.decision("urgent", "lost") is None
    decide(ledger, "kept")
    postgresql.run(cut)  # between calls, which need not even notice
    assert decide(ledger, "next").item == "next"
    assert count(ledger) == 2


@pytest.mark.parametrize(
    "place",
    [
        "postgresql://me:hunter2@/books?host={}",
        "postgresql:///books?host={}&password=hunter2",
        "postgresql://me:a@hunter2@/books",
        "postgresql://me:a/hunter2@/books?host={}",
        "postgresql://me:%hunter2@/books?host={}",
        "postgresql:/me:hunter2@/books",
        "host={} password=hunter2",
    ],
)
def test_no_password_reaches_a_message_or_a_file_name(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(truing.TruingError) as raised:
        truing.open(place.format(tmp_path))
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    assert not [*tmp_path.iterdir()]


def test_whichever_statement_fails_nothing_is_half_recorded(open_ledger, monkeypatch):
    ledger, left = open_ledger(), [0]
    tables = ("decisions", "contents", "attachments", "tasks", "audits", "forecasters")
    before = [count(ledger, table) for table in tables]

    def failing(method):
        def run(*arguments, **options):
            left[0] -= 1
            if left[0] == 0:
                raise sqlite3.OperationalError("disk I/O error")
            return method(*arguments, **options)

        return run

    for name in ("execute", "insert", "add"):
        monkeypatch.setattr(Transaction, name, failing(getattr(Transaction, name)))
    scores = {"predicted": "sales", "confidence": 0.9, "content": "x", "attachments": [b"%PDF-"]}
    for position in range(1, 100):
        left[0] = position
        try:
            ledger.decide("intent", item="a", model="new", **scores)
            break
        except StorageError:
            assert [count(ledger, table) for table in tables] == before
    left[0] = 0
    assert position > 8
    assert [count(ledger, table) for table in tables] == [n + 1 for n in before]
    assert ledger.decision("intent", "a").model == "new"


def test_a_batch_is_all_or_nothing_but_survives_an_error_that_is_handled(ledger):
    with pytest.raises(KeyError), ledger.batch():
        ledger.decide("urgent", item="a", model="rolled-back", probability=0.5)
        raise KeyError
    with ledger.batch():
        ledger.decide("urgent", item="b", model="rolled-back", probability=0.5, content="x")
        with pytest.raises(ConflictError):
            ledger.decide("total", item="b", model="m-1", content="y")
    assert ledger.decision("urgent", "a") is None
    assert [(each.question, each.model) for each in ledger.decisions("b")] == [
        ("urgent", "rolled-back")
    ]


def test_too_many_waiting_calls_are_refused_and_the_rest_are_recorded(ledger, monkeypatch):
    monkeypatch.setattr(writer, "MAX_WAITING", 5)

    def submit(n):
        return ledger.decide_all_async([DecisionRequest(question="urgent", item=n, model="m-1")])

    async def flood():
        with ledger.batch():
            waiting = [submit(n) for n in range(5)]
            with pytest.raises(OverloadedError):
                submit(5)
        return await asyncio.gather(*waiting)

    assert [made.item for (made,) in asyncio.run(flood())] == list("01234")
    assert count(ledger) == 5


def test_a_writer_that_never_finishes_gives_a_clear_error(open_ledger, tmp_path, monkeypatch):
    ledger = open_ledger(tmp_path / "a.db")
    monkeypatch.setattr("truing.store.drivers.sqlite.WRITE_WAIT_SECONDS", 0.05)
    with closing(sqlite3.connect(ledger.location)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(OverloadedError, match="Another process"):
            decide(ledger, "a")
        assert ledger.decision("urgent", "a") is None
    assert decide(ledger, "a")


def test_a_batch_that_waits_for_other_writers_is_an_error_and_no_hang(open_ledger, monkeypatch):
    ledger = open_ledger()
    monkeypatch.setattr(writer, "WRITE_WAIT_SECONDS", 0.05)

    async def from_a_loop():
        await ledger.decide_all_async([DecisionRequest(question="urgent", item=1, model="m-1")])

    calls = (lambda: decide(ledger, 2), lambda: ledger.pause(by="a", reason="b"))
    with ledger.batch(), ThreadPoolExecutor(1) as pool:
        for call in (*calls, lambda: asyncio.run(from_a_loop())):
            assert isinstance(pool.submit(call).exception(30), OverloadedError)
        with pytest.raises(StorageError, match="inside a batch"):
            ledger.close()
    assert decide(ledger, 3).item == "3"
    assert count(ledger) == 1


def test_a_closed_ledger_says_so(ledger):
    ledger.close()
    for call in (ledger.questions, lambda: decide(ledger, "a")):
        with pytest.raises(StorageError, match="closed"):
            call()


def test_a_batch_that_swallows_a_storage_error_does_not_pass_for_recorded(ledger):
    def fail(tx):
        if tx.driver.name == "postgresql":
            tx.connection.execute("DO 'BEGIN RAISE disk_full; END'")
        tx.execute("ROLLBACK")  # as SQLite does by itself when the disk is full
        raise sqlite3.OperationalError("database or disk is full")

    with pytest.raises(StorageError, match="full"), ledger.batch():
        decide(ledger, "before")
        with suppress(Exception):
            ledger.database.write(fail)
        with suppress(Exception):
            decide(ledger, "after")
    assert count(ledger) == 0
    assert decide(ledger, "next")
