import json
import resource
import socket
from urllib.parse import urlsplit

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import client_for, serving_process
from truing.errors import LimitError
from truing.web import guard
from truing.web.api import MAX_BATCH
from truing.web.bodies import MAX_API_BYTES, MAX_NESTING, check_shape

ONE = {"question": "urgent", "item": "t", "model": "m-1", "probability": 0.5}


def raw(url, *parts):
    """Send bytes for as long as the server listens, and give the start of its answer."""
    with socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), 30) as connection:
        try:
            for part in parts:
                connection.sendall(part)
            return connection.recv(200)
        except ConnectionError:
            return b"closed"


@given(st.text('[]{}"\\,a', max_size=200), st.integers(MAX_NESTING - 2, MAX_NESTING + 2))
def test_nesting_counts_structure_and_never_text(text, depth):
    value = text
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    body = json.dumps(value).encode()
    if depth > MAX_NESTING:
        with pytest.raises(LimitError):
            check_shape(body)
    else:
        assert check_shape(body) is None


def test_every_limit_is_refused_under_a_memory_cap_and_the_server_lives(open_ledger, tmp_path):
    token = open_ledger(tmp_path / "a.db").accounts.add_token("app", by="test")
    with (
        serving_process(tmp_path / "a.db", "--check-every", 0) as process,
        client_for(process.url, authorization=f"Bearer {token}") as app,
    ):
        assert app.post("/v1/decisions", json=[ONE] * 500).status_code == 200
        server = psutil.Process(process.pid)
        cap = server.memory_info().data + 300 * 2**20
        server.rlimit(resource.RLIMIT_DATA, (cap, cap))
        swarm = b"[" + b"[]," * (MAX_API_BYTES // 3 - 100) + b"[]]"
        for body, words in [
            (bytes(MAX_API_BYTES + 1), "32 MB"),
            ((bytes(2**20) for _ in range(400)), "32 MB"),
            (b"[" * 1_000_000, "nested"),
            (b"[" * MAX_API_BYTES, "values"),
            (b'{"response": %s}' % swarm, "values"),
            (b'{"question": "urgent", "item": 1, "response": "%s"}' % swarm, "values"),
            (json.dumps([ONE] * (MAX_BATCH + 1)), "10,000"),
        ]:
            response = app.post("/v1/decisions", content=body)
            assert (response.status_code, words in response.text) == (413, True), words
        assert app.post("/sign-in", data={"name": "a" * 2**20}).status_code == 413
        endless = raw(process.url, b"GET /health HTTP/1.1\r\nA: ", *[b"a" * 2**20] * 400)
        assert endless.startswith((b"HTTP/1.1 400", b"closed"))
        largest = [ONE | {"item": n, "content": "[words], " * 350} for n in range(MAX_BATCH)]
        assert app.post("/v1/decisions", json=largest).status_code == 200


def test_a_body_is_refused_unread_if_it_is_too_large_or_has_no_token(server):
    token = server.ledger.accounts.add_token("app", by="test").encode()
    start = b"POST /v1/decisions HTTP/1.1\r\nContent-Length: 999999999\r\n"
    assert b" 401 " in raw(server.url, start, b"\r\n")
    assert b" 413 " in raw(server.url, start, b"Authorization: Bearer %s\r\n\r\n" % token)


def test_a_stalled_body_is_dropped(server, monkeypatch):
    monkeypatch.setattr(guard, "_BODY_TIMEOUT_SECONDS", 0.01)
    form = b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 99\r\n\r\na=1"
    assert b" 408 " in raw(server.url, b"POST /sign-in HTTP/1.1\r\n" + form)


def test_large_bodies_wait_their_turn_while_small_ones_pass(server):
    app, large = server.application(), ONE | {"item": "large", "content": "a" * 100_000}
    server.app.held[True] += guard.MAX_HELD_BYTES
    assert app.post("/v1/decisions", json=large).status_code == 503
    assert app.post("/v1/decisions", json=ONE).status_code == 200
    server.app.held[True] -= guard.MAX_HELD_BYTES
    assert app.post("/v1/decisions", json=large).status_code == 200
