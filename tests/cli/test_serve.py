import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import takewhile

import truing
from tests.ledgers import SETTINGS
from tests.servers import client_for, csrf_of, serving_process
from truing.accounts.credentials import digest


def test_two_servers_share_one_postgresql(postgresql, tmp_path):
    location = postgresql.new_schema()
    (tmp_path / "truing.toml").write_text(SETTINGS)
    with ExitStack() as stack:
        ledger = stack.enter_context(truing.open(location))
        ledger.configure(tmp_path / "truing.toml")
        bearer = f"Bearer {ledger.accounts.add_token('app', by='test')}"
        servers = [stack.enter_context(serving_process(location)) for _ in range(2)]
        first, second = (
            stack.enter_context(client_for(s.url, authorization=bearer)) for s in servers
        )
        assert first.base_url.host == "127.0.0.1"

        def decide(client, item, probability=0.99):
            sent = {"question": "urgent", "item": item, "model": "m-1", "probability": probability}
            return client.post("/v1/decisions", json=sent).raise_for_status().json()

        # Each item goes to both at once, with different scores. Only one decision may exist.
        with ThreadPoolExecutor(8) as pool:
            pairs = [
                (pool.submit(decide, first, item), pool.submit(decide, second, item, 0.6))
                for item in range(100)
            ]
        for item, (one, other) in enumerate(pairs):
            stored = ledger.decision("urgent", item).to_dict()
            replies = sorted([one.result(), other.result()], key=lambda reply: reply["repeat"])
            assert replies == [stored | {"repeat": False}, stored | {"repeat": True}]

        ledger.pause("urgent", by="test", reason="test")
        assert "automate" not in (decide(first, "a")["route"], decide(second, "b")["route"])

        ledger.accounts.add("User-1", "owner", by="test")
        link = ledger.accounts.sign_in_link("User-1", servers[0].url, by="test")
        first.post(link, data={"csrf": csrf_of(first.get(link))})
        second.cookies = first.cookies
        assert second.get("/people").status_code == 200

        servers[0].kill()
        assert decide(second, 0) == pairs[0][0].result() | {"repeat": True}
        servers[1].terminate()
        assert servers[1].wait() == 0


def test_mistakes_stop_the_server_from_starting(cli, open_ledger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "truing init" in cli("serve", status=2).stderr
    open_ledger("truing.db")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", "--port", taken.getsockname()[1], status=2).stderr
    assert "a scheme, a host" in cli("serve", "--public-url", "truing.example", status=2).stderr
    assert "--openid-client" in cli("serve", "--openid-issuer", "https://a", status=2).stderr


def test_the_first_start_shows_a_token_to_a_person_and_never_to_a_log(open_ledger, tmp_path):
    ledger = open_ledger(tmp_path / "truing.db", None)
    command = [sys.executable, "-m", "truing", "serve", "--port", "0", "--ledger", ledger.location]

    def greeting(reader, writer):
        with subprocess.Popen(command, stdout=writer) as server, os.fdopen(reader) as lines:
            os.close(writer)
            said = "".join(takewhile(lambda line: "Nobody can sign in" not in line, lines))
            server.kill()
        return said

    assert re.search("truing configure.*tokens add", greeting(*os.pipe()), re.DOTALL)
    assert ledger.accounts.tokens() == []
    (token,) = re.findall(r"Bearer ([\w-]+)", greeting(*os.openpty()))
    [(key, made)] = ledger.screens.tokens_in_use().items()
    assert (key, made.name) == (digest(token), "first")
    ledger.accounts.revoke_token("first", by="test")
    assert "Bearer" not in greeting(*os.openpty())
