"""A remote ledger when the network or the server fails."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import truing
from tests.proxy import running_proxy
from tests.servers import Server, until
from truing.remote import link
from truing.web import waiters

SCORES = {"model": "m-1", "probability": 0.6}


@pytest.fixture
def token(server):
    return server.ledger.accounts.add_token("shop", by="test")


@pytest.fixture
def proxy(server):
    with running_proxy(server.port) as running:
        running.address = f"http://127.0.0.1:{running.port}"
        yield running


def test_on_a_slow_network_a_call_is_one_trip_on_one_connection(connect, proxy, token):
    remote, proxy.delay = connect(proxy.address, token), 0.02
    assert not any(remote.decide("urgent", item=n, **SCORES).repeat for n in range(5))
    assert proxy.connections == 1


def test_a_lost_reply_is_asked_for_again_and_recorded_once(connect, server, proxy, token):
    remote, proxy.replies_to_lose = connect(proxy.address, token), 2
    decision = remote.decide("urgent", item="a", review="Too large", **SCORES)
    assert (server.ledger.decisions("a"), proxy.connections) == ([decision], 3)
    assert server.ledger.queue("urgent").all.waiting == 1
    proxy.replies_to_lose = 1
    assert remote.cancel("a", by="ada", reason="Left")[0].source == "cancelled"
    assert [(s.by, s.note) for s in server.ledger.case("a").stories[0].steps] == [
        (None, "Too large"),
        ("ada via shop", "Left"),
    ]


def test_a_silent_network_times_out(connect, proxy, token):
    remote, proxy.silent = connect(proxy.address, token, timeout=0.1), True
    with pytest.raises(truing.StorageError, match="out of reach") as raised:
        remote.decide("urgent", item="a", **SCORES)
    assert token not in str(raised.value)


def test_calls_and_waits_outlast_a_restart(connect, server, serve, proxy, token):
    first, remote = Server(server.ledger), connect(proxy.address, token)
    proxy.upstream = first.port
    remote.decide("urgent", item="a", **SCORES)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(remote.wait, "a", 120)
        until(lambda: len(first.app.app.state.waiters))
        first.close()
        refused = proxy.connections
        deciding = threads.submit(remote.decide, "urgent", item="b", **SCORES)
        until(lambda: proxy.connections > refused + 2)
        proxy.upstream = server.port
        assert deciding.result(60).item == "b"
        remote.record_outcomes(truing.Outcome("urgent", "a", "no"))
        assert waiting.result(60)[0].final == "no"


def test_a_long_wait_is_many_short_requests(connect, server, proxy, token, monkeypatch):
    monkeypatch.setattr(link, "LONGEST_HOLD", 0.01)
    server.ledger.decide("urgent", item="a", **SCORES)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(connect(proxy.address, token).wait, "a", float("inf"))
        until(lambda: proxy.trips > 3)
        server.ledger.cancel("a", by="ada", reason="Left")
        assert waiting.result(60)[0].source == "cancelled"


def test_a_refused_token_is_not_tried_again(connect, server, proxy):
    reader = server.ledger.accounts.add_token("watch", can="read", by="test")
    for token, message in (("wrong", "unknown"), (reader, "--can decide")):
        with pytest.raises(truing.InputError, match=message):
            connect(proxy.address, token).decide("urgent", item="a", **SCORES)
    assert proxy.connections == 2


def test_a_server_that_is_full_of_waiters_still_decides(server, token, monkeypatch):
    monkeypatch.setattr(waiters, "MAX_WAITERS", 0)
    client = server.stranger(authorization=f"Bearer {token}")
    assert client.get("/v1/feed?wait=5").json()["error"]["kind"] == "overloaded"
    assert client.post("/v1/decisions", json={"question": "urgent", "item": 1} | SCORES).is_success


@pytest.mark.parametrize(
    "url", ["truing.db", "postgresql://db/x", "http://a:secret@127.0.0.1", None]
)
def test_an_address_must_be_a_servers(url):
    with pytest.raises(truing.InputError, match="truing serve") as raised:
        truing.connect(url, "token")
    assert "secret" not in str(raised.value)


def test_deciding_needs_no_numerical_library_and_survives_a_fork(proxy, token):
    program = f"""
import os, sys, truing
ledger = truing.connect({proxy.address!r}, token={token!r}, timeout=60)
response = {{"model": "m-1", "answers": {{"urgent": {{"type": "noul", "noul": 0.93}}}}}}
ledger.decide("urgent", item=1, response=response, content="Hi", cohorts={{"a": 1.0}}, amount=2)
if not os.fork():
    os._exit(ledger.decide("urgent", item=2, model="m-1", probability=0.5).repeat)
assert os.wait()[1] == 0
ledger.cancel(2, by="a", reason="b"), ledger.wait(2), ledger.feed()
assert not {{"numpy", "polars", "sqlalchemy", "fastapi"}} & {{*sys.modules}}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert proxy.connections == 3  # the parent's, the child's, and one for waiting
