"""PostgreSQL across a network and through a pooler, and clients or servers that stop answering."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import numpy as np
import psycopg
import pytest

import truing
from benchmarks.evidence.kills import kill_repeatedly
from tests.ledgers import OWNER, SETTINGS, query
from tests.proxy import running_proxy
from truing import ConflictError, StorageError
from truing.store import summaries
from truing.store.drivers import postgresql as driver
from truing.store.drivers import postgresql_connection as connection

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

PDF = b"%PDF-\x00\\ \xff"
AWKWARD = 'it\'s "quoted", {braced}, 100%s \\ \n NULL é 🙂'


def decide(ledger, item, probability=0.5, **more):
    return ledger.decide("urgent", item=item, model="m-1", probability=probability, **more)


def request(item, **more):
    return {"question": "urgent", "item": item, "model": "m-1", "probability": 0.5} | more


@pytest.fixture
def proxy(postgresql):
    with running_proxy(postgresql.socket) as running:
        yield running


@pytest.fixture
def far(postgresql, proxy):
    """The URL of an empty schema behind the proxy."""
    return f"{proxy.url('postgres')}?{postgresql.new_schema().partition('&')[2]}"


def trips(proxy, call, *arguments, **options):
    before = proxy.trips
    call(*arguments, **options)
    return proxy.trips - before


@pytest.fixture
def quick_limits(monkeypatch):
    monkeypatch.setattr(driver, "FROZEN_SECONDS", 1.0)
    monkeypatch.setattr(driver, "_ATTEMPT_SECONDS", 0.1)
    monkeypatch.setattr(driver, "_taking_turn", driver._taking_turn.__wrapped__)
    monkeypatch.setattr(connection, "HEARTBEAT_SECONDS", 0.05)


def test_a_decision_or_a_group_is_one_round_trip(proxy, far, open_ledger):
    ledger = open_ledger(far)
    total = {"model": "m-1", "predicted": "12.50", "confidence": 0.95, "content": "a"}
    decide(ledger, "first"), ledger.decide("total", item="first", **total)
    assert trips(proxy, decide, ledger, "automated", 0.99) == 1
    assert trips(proxy, decide, ledger, "queued", content="a", attachments=[PDF, PDF]) == 1
    assert trips(proxy, decide, ledger, "diverted", 0.99, review="Over the limit") == 1
    assert ledger.decision("urgent", "diverted").review == "Over the limit"
    signals = {"agrees": True, "shop": "it's \"{é}\\\t", "second": 0.1 + 0.2}
    assert trips(proxy, decide, ledger, "known", 0.99, signals=signals) == 1
    assert ledger.decision("urgent", "known").signals == signals
    assert trips(proxy, ledger.decide, "total", item="queued", **total) == 1
    assert trips(proxy, ledger.decide_all, [request(n, content="b") for n in range(50)]) == 1

    async def together():
        with ledger.database._writer.turn():
            waiting = [ledger.decide_all_async([request(f"w{n}")]) for n in range(20)]
        assert [made.item for (made,) in await asyncio.gather(*waiting)] == [
            f"w{n}" for n in range(20)
        ]

    assert trips(proxy, asyncio.run, together()) == 1
    assert query(ledger, "SELECT count(*), max(id) FROM decisions") == [(77, 77)]
    assert ledger.verify().ok


def test_one_trip_stores_what_a_transaction_would(postgresql, open_ledger):
    """The audit plan follows traffic, so it also shows that refused trips are not counted."""
    settings = SETTINGS.replace('audit_rate = "3%"', "audits_per_month = 300").replace(
        "threshold = 0.9", 'threshold = 0.9\naudit_rate = "30%"'
    )
    stored = []
    for where in (postgresql.new_schema(), ":memory:"):
        ledger, rng = open_ledger(where, settings), np.random.default_rng(1)
        for n in rng.integers(0, 60, 90):
            item, p = f"{n} it's \"{{é}}\\", rng.uniform()
            facts = {"cohorts": {"c": 'a\\"b'}, "amount": n / 7, "cluster": int(n % 5)}
            decide(ledger, item, p, content=AWKWARD, attachments=[PDF], **facts)
            ledger.decide("intent", item=item, model="m", probabilities=[p, 1 - p, 0.0])
            ledger.decide("total", item=item, model="m-1", predicted="1.5", confidence=p)
        assert ledger.verify().ok
        tables = {}
        for table in ("decisions", "audits", "tasks", "queue_sizes", "contents", "attachments"):
            with ledger.database.read() as tx:
                found = tx.execute(f"SELECT * FROM {table} ORDER BY 1, 2")
                names = [column[0] for column in found.description]
                rows = [dict(zip(names, row, strict=True)) for row in found.fetchall()]
            tables[table] = [row | {"salt": None, "digest": None} for row in rows]
        stored.append(tables)
    assert all(stored[0].values())
    assert stored[0] == stored[1]


def test_a_plan_that_follows_traffic_is_one_trip_between_its_measurements(proxy, far, open_ledger):
    ledger = open_ledger(far, SETTINGS.replace("threshold = 0.9", "audits_per_month = 300", 1))
    ledger.decide_all([request(n) for n in range(100)])
    assert sorted(trips(proxy, decide, ledger, f"n{n}") for n in range(40))[-2] == 1


def wait_for_waiters(postgresql, number=1):
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    deadline = time.monotonic() + 30
    while len(postgresql.run(waiting)) < number:
        assert time.monotonic() < deadline


@pytest.mark.parametrize("isolation", ["read\\ committed", "serializable"])
def test_a_trip_that_waited_for_the_turn_sees_what_was_done_in_it(
    postgresql, open_ledger, isolation
):
    url = postgresql.new_schema() + quote(f" -cdefault_transaction_isolation={isolation}")
    ledger, other = open_ledger(url), open_ledger(url, None)

    def meanwhile(change, item, **more):
        decide(ledger, f"before-{item}")
        with ThreadPoolExecutor(1) as pool, other.batch():
            waiting = pool.submit(decide, ledger, item, 0.99, **more)
            wait_for_waiters(postgresql)
            change()
        return waiting.result()

    assert meanwhile(lambda: decide(other, "unrelated"), "a").route == "automate"
    assert meanwhile(lambda: decide(other, "b", 0.5), "b").repeat
    with pytest.raises(ConflictError, match="other content"):
        meanwhile(
            lambda: other.decide("total", item="c", model="m-1", content="x"), "c", content="y"
        )
    assert meanwhile(lambda: other.pause(**OWNER), "d").route != "automate"
    assert query(ledger, "SELECT count(*), max(id) FROM decisions") == [(9, 9)]


def test_an_event_loop_has_two_groups_under_way_and_closes_both(postgresql, open_ledger):
    url = postgresql.new_schema()
    ledger, other = open_ledger(f"{url}&application_name=two"), open_ledger(url, None)
    decide(ledger, "first")

    async def both():
        waiting = []
        with other.batch():
            for number in (1, 2):
                waiting.append(ledger.decide_all_async([request(number), request("shared")]))
                wait_for_waiters(postgresql, number)
        return await asyncio.gather(*waiting)

    assert sorted(shared.repeat for _, shared in asyncio.run(both())) == [False, True]
    assert query(ledger, "SELECT count(*), max(id) FROM decisions") == [(4, 4)]
    ledger.close()
    deadline = time.monotonic() + 30
    while postgresql.run("SELECT 1 FROM pg_stat_activity WHERE application_name = 'two'"):
        assert time.monotonic() < deadline


def test_a_trip_does_not_bring_erased_content_back(postgresql, open_ledger):
    ledger = open_ledger(postgresql.new_schema())
    decide(ledger, "a", content="secret")
    ledger.erase(["a"], **OWNER)
    ledger.decide("total", item="b", model="m-1")
    ledger.decide("total", item="a", model="m-1", attachments=[PDF])
    assert query(ledger, "SELECT count(*) FROM attachments") == [(0,)]


def test_a_decision_is_still_one_trip_once_erasure_has_replaced_tables(proxy, far, open_ledger):
    ledger, other = open_ledger(far), open_ledger(far, None)
    total = {"model": "m-1", "predicted": "12.50", "confidence": 0.5, "content": "a"}
    tables = "SELECT 'decisions'::regclass::oid, 'contents'::regclass::oid"
    for item in "ab":
        ledger.decide("total", item=item, **total)
    (before,) = query(other, tables)
    other.erase(["a"], **OWNER)
    other.check()
    assert not {*before} & {*query(other, tables)[0]}
    ledger.decide("total", item="c", **total)
    assert trips(proxy, ledger.decide, "total", item="d", **total) == 1
    assert query(other, "SELECT count(*), count(body) FROM contents") == [(4, 3)]
    assert other.verify().ok


def test_summarising_holds_the_turn_for_one_trip(postgresql, open_ledger, monkeypatch):
    monkeypatch.setattr(summaries, "INTERVAL", 16)
    ledgers = [open_ledger(postgresql.new_schema()), open_ledger()]
    for ledger in ledgers:
        decide(ledger, "first", 0.99, cohorts={"c": "0"})
        ledger.decide("total", item="first", model="m-1")
    with monkeypatch.context() as patch:
        patch.setattr(driver.PostgreSQL, "begin_write", None)
        for ledger in ledgers:
            for n in range(46):
                decide(ledger, n, n / 64 + 0.25, cohorts={"c": str(n % 3)})
    assert query(ledgers[0], "SELECT summarised FROM ledger") == [(48,)]
    for table in ("daily", "daily_scores", "daily_touched"):
        ours, expected = (sorted(query(each, f"SELECT * FROM {table}")) for each in ledgers)
        assert ours == expected != []


def test_a_summary_that_was_overtaken_is_not_added_twice(postgresql, open_ledger, monkeypatch):
    monkeypatch.setattr(summaries, "INTERVAL", 4)
    url = postgresql.new_schema()
    ledger, other, count = open_ledger(url), open_ledger(url, None), summaries.summarise_decisions
    monkeypatch.setattr(
        summaries, "summarise_decisions", lambda *given: (count(*given), other.summarise())
    )
    for n in range(8):
        decide(ledger, n)
    assert query(ledger, "SELECT sum(decisions) FROM daily WHERE facet = 'all'") == [(8,)]


def test_floats_are_exact_whatever_the_server_prints(postgresql, open_ledger):
    ledger = open_ledger(f"{postgresql.new_schema()}%20-cextra_float_digits%3D0")
    for k in range(1, 30):
        decide(ledger, k, k / 30, amount=k / 7)
        assert decide(ledger, k, amount=k / 7).score == ledger.decision("urgent", k).score == k / 30
    assert ledger.verify().ok


def test_ledgers_in_two_schemas_do_not_wait_for_each_other(postgresql, open_ledger):
    first, second = (open_ledger(postgresql.new_schema()) for _ in range(2))
    with first.batch():
        assert [decide(second, n).item for n in "ab"] == ["a", "b"]


def test_a_pooler_in_transaction_mode_works_and_is_left_as_it_was(pgbouncer, open_ledger):
    url = pgbouncer.new_database()
    ledgers = [open_ledger(url), *(open_ledger(url, None) for _ in range(3))]

    def work(at):
        for n in range(15):
            decide(ledgers[at], f"{at}-{n}", content=AWKWARD, attachments=[PDF])
            ledgers[at].record_outcomes(truing.Outcome("urgent", f"{at}-{n}", "yes"))
            assert decide(ledgers[at], f"{at}-{n}").final == "yes"
            decide(ledgers[at], f"{at}-{n}-next")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    ledgers[2].erase(["0-0"], **OWNER)
    ledgers[0].check()
    assert ledgers[1].verify().ok
    assert query(ledgers[0], "SELECT count(*), max(id) FROM decisions") == [(120, 120)]
    left = """SELECT name FROM pg_settings WHERE source = 'session'
            AND name NOT IN ('application_name', 'client_encoding')
        UNION ALL SELECT name FROM pg_prepared_statements
        UNION ALL SELECT locktype FROM pg_locks
            WHERE locktype = 'advisory' AND pid = pg_backend_pid()"""
    with psycopg.connect(url) as one, psycopg.connect(url) as two:  # which is the whole pool
        assert one.execute(left).fetchall() == two.execute(left).fetchall() == []


def test_a_decision_through_a_pooler_is_one_round_trip(pgbouncer, open_ledger):
    with running_proxy(pgbouncer.socket) as proxy:
        ledger = open_ledger(proxy.url(pgbouncer.name_of(pgbouncer.new_database())))
        decide(ledger, "first")
        assert [trips(proxy, decide, ledger, n, content="a") for n in range(8)] == [1] * 8
        ledger.close()


def test_a_kill_behind_a_pooler_loses_no_acknowledged_decision(pgbouncer):
    acknowledged, lost, verification = kill_repeatedly(pgbouncer.new_database(), 2)
    assert acknowledged > 0
    assert (lost, verification.problems) == (0, ())


@pytest.mark.parametrize("where", ["idle", "copying"])
def test_a_frozen_client_loses_its_turn(postgresql, open_ledger, quick_limits, where):
    ledger = open_ledger(postgresql.new_schema())

    def freeze():
        with ledger.batch(), ledger.database.transaction() as tx:
            decide(ledger, "frozen")
            if where == "copying":
                with tx.connection.cursor().copy("COPY overturns FROM STDIN"):
                    os.kill(os.getpid(), signal.SIGSTOP)
            os.kill(os.getpid(), signal.SIGSTOP)

    frozen = multiprocessing.get_context("fork").Process(target=freeze)
    frozen.start()
    try:
        assert os.WIFSTOPPED(os.waitpid(frozen.pid, os.WUNTRACED)[1])
        assert decide(ledger, "live").item == "live"
    finally:
        frozen.kill()
        frozen.join()
    assert ledger.decision("urgent", "frozen") is None


def test_a_slow_batch_keeps_its_turn(postgresql, open_ledger, quick_limits):
    url = postgresql.new_schema()
    ledger, other = open_ledger(url), open_ledger(url, None)
    with ThreadPoolExecutor(1) as pool, ledger.batch():
        decide(ledger, "a")
        waiting = pool.submit(decide, other, "c")
        time.sleep(1.5 * driver.FROZEN_SECONDS)
        decide(ledger, "b")
    waiting.result()
    assert query(ledger, "SELECT item FROM decisions ORDER BY id") == [("a",), ("b",), ("c",)]


def test_a_silent_database_is_an_error_and_a_slow_one_is_not(proxy, far, open_ledger, monkeypatch):
    ledger = open_ledger(f"{far}&connect_timeout=2")
    decide(ledger, "before")
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.5)
    assert query(ledger, "SELECT 1 FROM pg_sleep(1)") == [(1,)]
    proxy.silent = True
    with pytest.raises(StorageError, match="has not answered"):
        decide(ledger, "unheard")
    proxy.silent = False
    monkeypatch.undo()
    assert not decide(ledger, "unheard").repeat


def test_a_connection_that_is_closed_takes_its_heartbeat_along(postgresql):
    before = set(threading.enumerate())
    with closing(driver.PostgreSQL(postgresql.url("postgres")).connect(writing=True)):
        (heart,) = set(threading.enumerate()) - before
    assert not heart.is_alive()
