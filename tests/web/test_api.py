import asyncio
import base64
import json
import re
import threading
from urllib.parse import quote

import httpx2
import pytest

from truing.store import writer
from truing.web import api, tokens
from truing.web.app import create_app

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()


def urgent(item, probability=0.99, **more):
    return {"question": "urgent", "item": item, "model": "m-1", "probability": probability} | more


def failure(response):
    return response.status_code, response.json()["error"]["kind"]


@pytest.fixture
def app(server):
    return server.application()


def test_decide_look_up_overturn_and_follow_the_feed(serve, ledger):
    app = serve(ledger).application("shop")
    item = "a/b ?#é"
    sent = urgent(item, content="Help!", cohorts={"source": "app"}, attachments=[{"data": PNG}])
    decided = app.post("/v1/decisions", json=sent).json()
    assert (decided["route"], decided["final"]) == ("automate", "yes")
    assert decided == ledger.decision("urgent", item).to_dict()
    assert app.get("/v1/decisions/urgent/a%2Fb%20%3F%23é").json() == decided
    again = app.post("/v1/decisions", json=sent | {"probability": 0.2}).json()
    assert (decided["repeat"], again) == (False, decided | {"repeat": True})
    assert failure(app.post("/v1/decisions", json=sent | {"content": "Hi"})) == (409, "conflict")

    outcome = {"question": "urgent", "item": item, "answer": False}
    assert app.post("/v1/outcomes", json=outcome).json() == {"outcomes": 1}
    feed = app.get("/v1/feed").json()
    assert [(r["answer"], r["overturned"]) for r in feed["resolutions"]] == [("no", True)]
    assert app.get("/v1/feed", params={"after": feed["cursor"]}).json()["resolutions"] == []
    assert [d["final"] for d in app.get(f"/v1/items/{quote(item)}").json()] == ["no"]


@pytest.mark.parametrize("size", [0, 1, 3, 2000])
def test_a_list_is_answered_in_order_and_recorded_whole_or_not_at_all(app, server, size):
    batch = [urgent(f"t-{n}") for n in range(size)]
    assert app.post("/v1/decisions", json=[*batch, urgent("bad", 7)]).status_code == 400
    assert server.ledger.decision("urgent", "t-0") is None
    assert [d["item"] for d in app.post("/v1/decisions", json=batch).json()] == [
        each["item"] for each in batch
    ]


def test_a_providers_json_is_decided_as_it_comes(app):
    answer = {"type": "choice", "confidence": 0.7, "probabilities": {"sales": 0.8, "fraud": 0.2}}
    response = {"model": "jev-1.13.0", "answers": {"intent": answer}}
    sent = [{"question": name, "item": 1, "response": response} for name in ("intent", "urgent")]
    answered, missing = app.post("/v1/decisions", json=sent).json()
    assert (answered["model"], answered["score"]) == ("jev-1.13.0", 0.8)
    assert (missing["route"], missing["score"], missing["refusal"]) == ("manual", None, "no answer")
    assert app.get("/v1/decisions/urgent/1").json() == missing


def test_a_stated_confidence_is_read_from_its_member(app):
    response = {"model": "m", "stop_reason": "end_turn", "content": '{"intent":"sales","p":"80%"}'}
    sent = {"question": "intent", "item": 1, "confidence_key": "p"}
    assert "Give the response" in app.post("/v1/decisions", json=sent).text
    made = app.post("/v1/decisions", json=sent | {"response": response}).json()
    assert (made["model"], made["score"], made["refusal"]) == ("m+stated:p", 0.8, None)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "truncated"),
        (b'{"question": "\xff"}', 400, "Cannot read"),
        (urgent("t", probabilty=1), 400, "probabilty"),
        (urgent("t", "high"), 400, "$.probability"),
        (urgent("t\0"), 400, "NUL"),
        (urgent("t", attachments=[__file__]), 400, "$.attachments"),
        (urgent("t", question="urgnet"), 404, "'urgent'"),
    ],
)
def test_bad_input_names_its_fault(app, body, status, words):
    response = app.post("/v1/decisions", **{"content" if isinstance(body, bytes) else "json": body})
    assert response.status_code == status
    assert words in response.json()["error"]["message"]


def test_other_failures_have_the_same_form(app):
    assert failure(app.get("/v1/decisions/urgent/unknown")) == (404, "not_found")
    assert failure(app.get("/v1/feed?after=-1")) == (400, "input")
    assert failure(app.get("/v1/nothing")) == (404, "not_found")
    assert failure(app.delete("/v1/feed")) == (405, "request")


def test_a_revoked_token_stops_working_and_a_new_one_works_at_once(server, app, monkeypatch):
    assert app.get("/v1/feed").status_code == 200
    assert server.application("newer").get("/v1/feed").status_code == 200
    server.ledger.accounts.revoke_token("app", by="test")
    monkeypatch.setattr(tokens, "FRESH_FOR", 0)
    assert failure(app.post("/v1/decisions", json=urgent("t"))) == (401, "unauthorized")


def test_token_checks_share_one_query():
    queries = []

    def load():
        queries.append(1)
        return {tokens.digest("secret"): "shop"}

    async def many():
        check = tokens.TokenCheck(load, 1000)
        await check.admit("Bearer secret")
        return await asyncio.gather(*(check.admit("bearer secret") for _ in range(50)))

    assert (asyncio.run(many()), len(queries)) == (["shop"] * 50, 1)


def test_a_token_over_its_rate_is_refused_and_others_are_not(serve, open_ledger):
    server = serve(open_ledger(), rate_limit=1)
    greedy, modest = server.application("greedy"), server.application("modest")
    responses = {n: greedy.post("/v1/decisions", json=urgent(n)) for n in range(20)}
    refused = [n for n, response in responses.items() if response.status_code == 429]
    assert responses[refused[0]].headers["retry-after"] == "1"
    assert refused == [n for n in responses if server.ledger.decision("urgent", n) is None]
    assert modest.get("/v1/feed").status_code == 200


def test_overload_is_refused_and_the_retry_works(server, app, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer, "MAX_WAITING", 0)
        assert failure(app.post("/v1/decisions", json=urgent("t"))) == (503, "overloaded")
    assert server.ledger.decision("urgent", "t") is None
    assert app.post("/v1/decisions", json=urgent("t")).status_code == 200


def test_a_ledger_out_of_reach_fails_the_health_check(server, app):
    assert server.stranger().get("/health").json() == {"status": "ok"}
    server.ledger.close()
    assert failure(server.stranger().get("/health")) == (503, "storage")
    assert failure(app.post("/v1/decisions", json=urgent("t"))) == (503, "storage")


def test_a_held_lock_fails_the_health_check(ledger, serve, open_ledger, location, monkeypatch):
    client = serve(ledger).stranger()
    with monkeypatch.context() as patch, open_ledger(location, None).batch():
        patch.setattr("truing.web.health.HEALTH_WAIT_SECONDS", 0.1)
        assert [failure(client.get("/health")) for _ in range(2)] == [(503, "overloaded")] * 2
    assert client.get("/health").status_code == 200


def test_a_full_disk_fails_the_health_check_until_a_write_succeeds(server, app):
    def allow(pages):
        limit = f"PRAGMA max_page_count = {pages}"
        server.ledger.database.write(lambda tx: tx.execute(limit).close())

    large = urgent("t") | {"content": "x" * 500_000}
    allow(1)
    assert failure(app.post("/v1/decisions", json=large)) == (503, "storage")
    assert failure(app.get("/health")) == (503, "storage")
    allow(10**6)
    assert app.post("/v1/decisions", json=large).status_code == 200
    assert app.get("/health").status_code == 200


def test_decisions_are_served_as_their_declared_route_would(server, app):
    """The guard calls the route's functions itself. Here the framework does, for comparison."""
    app.post("/v1/decisions", json=urgent("t") | {"content": "a"})
    token = {"authorization": app.headers["authorization"]}
    cases = [
        (token, json.dumps(urgent("t"))),
        (token, json.dumps([urgent("t")])),
        (token, json.dumps(urgent("t") | {"content": "b"})),
        (token, json.dumps(urgent("t") | {"question": "unknown"})),
        (token, "{"),
        ({"authorization": "Bearer wrong"}, "{"),
        ({}, json.dumps(urgent("t"))),
    ]

    async def through_the_framework():
        transport = httpx2.ASGITransport(server.app.app)
        async with httpx2.AsyncClient(transport=transport, base_url=server.url) as client:
            return [await client.post("/v1/decisions", headers=h, content=b) for h, b in cases]

    declared, client = asyncio.run(through_the_framework()), server.stranger()
    assert [each.status_code for each in declared] == [200, 200, 409, 404, 400, 401, 401]
    for (headers, body), expected in zip(cases, declared, strict=True):
        served = client.post("/v1/decisions", headers=headers, content=body)
        assert (served.status_code, served.content) == (expected.status_code, expected.content)
        assert expected.headers.items() <= served.headers.items()


def test_a_route_for_decisions_that_needs_the_framework_is_refused(server, monkeypatch):
    async def decide(request, dry_run=False): ...

    (route,) = (each for each in api.router.routes if each.path == api.DECISIONS)
    monkeypatch.setattr(route, "endpoint", decide)
    with pytest.raises(TypeError, match="take only a request"):
        create_app(server.ledger)


def test_metrics_count_decisions_and_name_no_item(app):
    from prometheus_client.parser import text_string_to_metric_families

    app.post("/v1/decisions", json=[urgent("secret"), urgent("b")])
    app.get("/v1/decisions/urgent/secret")
    app.get("/secret")
    text = app.get("/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    assert [(s.labels, s.value) for s in samples if s.name == "truing_decisions_total"] == [
        ({"question": "urgent", "route": "automate"}, 2)
    ]
    app.post("/v1/decisions", json=[urgent(n, 0.5) for n in range(3)])
    waiting = re.findall(r'open_tasks{.*"urgent"} (.*)', app.get("/metrics").text)
    assert sum(map(float, waiting)) >= 3
    assert "{item" in text
    assert "secret" not in text


def test_status_is_the_ledgers(server, app):
    expected = server.ledger.status("urgent").to_dict()
    assert app.get("/v1/status?question=urgent").json() == expected
    assert app.get("/v1/status").status_code == 200


def test_the_loop_turns_on_a_timer_and_outlives_a_failure(serve, open_ledger, monkeypatch):
    ledger, turns, turned = open_ledger(), [], threading.Event()
    check = ledger.check

    def fail_once():
        turns.append(1)
        if len(turns) == 1:
            raise RuntimeError("the first turn fails")
        check()
        turned.set()

    monkeypatch.setattr(ledger, "check", fail_once)
    app = serve(ledger, check_every=0.05).application()
    assert turned.wait(60)
    assert "truing_failed_checks_total 1.0" in app.get("/metrics").text


def test_slips_of_a_client_are_forgiven_or_named(server):
    client, asked = server.application(), {"question": "urgent", "item": "a", "model": "m-1"}
    marked = client.post("/v1/decisions", content=json.dumps([asked]).encode("utf-8-sig"))
    assert [each["item"] for each in marked.json()] == ["a"]
    for wrong, words in (({"probability": 97}, "Item 'b'"), ({"amount": 1e99}, "Request 2 of 2")):
        refused = client.post("/v1/decisions", json=[asked, asked | {"item": "b"} | wrong])
        assert words in refused.json()["error"]["message"]
    assert client.get("/v1/feed?cursor=1").status_code == 400
