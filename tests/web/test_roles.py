"""Every route against every kind of caller. A new route fails here until it is declared."""

import re

import pytest

from tests.ledgers import query
from tests.servers import csrf_of
from truing.accounts.people import ROLES

PEOPLE = set(ROLES)
REVIEWERS = {"reviewer", "adjudicator", "owner"}
ADJUDICATORS = {"adjudicator", "owner"}
READERS = {"auditor", "owner"}
OWNERS = {"owner"}
APPLICATIONS = {"application"}
READ_TOKENS = {"application", "read token"}
REVIEW_TOKENS = {"review token"}
OLD_TOKENS = {"old token"}
EVERYONE = PEOPLE | READ_TOKENS | REVIEW_TOKENS | OLD_TOKENS | {"stranger", "disabled", "revoked"}

EXPECTED = {
    "POST /v1/decisions": APPLICATIONS | OLD_TOKENS,
    "GET /v1/items/{item}": READ_TOKENS | OLD_TOKENS,
    "GET /v1/decisions/{question}/{item}": READ_TOKENS | OLD_TOKENS,
    "GET /v1/feed": READ_TOKENS | OLD_TOKENS,
    "POST /v1/outcomes": APPLICATIONS | OLD_TOKENS,
    "GET /v1/status": READ_TOKENS | OLD_TOKENS,
    "GET /metrics": READ_TOKENS | OLD_TOKENS,
    "GET /v1/item": READ_TOKENS | OLD_TOKENS,
    "GET /v1/answers": READ_TOKENS | OLD_TOKENS,
    "GET /v1/case": READ_TOKENS,
    "POST /v1/search": READ_TOKENS,
    "POST /v1/cancel": APPLICATIONS,
    "POST /v1/erase": APPLICATIONS,
    "POST /v1/tables": APPLICATIONS,
    "POST /v1/tasks": REVIEW_TOKENS,
    "GET /v1/tasks/{task}/files/{position}": REVIEW_TOKENS,
    "POST /v1/reviews": REVIEW_TOKENS,
    "GET /health": EVERYONE,
    "GET /openapi.json": EVERYONE,
    "GET /api": EVERYONE,
    "GET /static/{name}": EVERYONE,
    "GET /sign-in": EVERYONE,
    "POST /sign-in": EVERYONE,
    "GET /sign-in/link/{secret}": EVERYONE,
    "POST /sign-in/link/{secret}": EVERYONE,
    "GET /sign-in/openid": EVERYONE,
    "GET /sign-in/openid/callback": EVERYONE,
    "POST /sign-out": EVERYONE,
    "GET /": PEOPLE,
    "GET /account": PEOPLE,
    "POST /account": PEOPLE,
    "GET /review": REVIEWERS,
    "POST /review/next": REVIEWERS,
    "POST /review/answers": REVIEWERS,
    "POST /review/hold": REVIEWERS,
    "GET /review/tasks/{ticket}/files/{position}": REVIEWERS,
    "GET /review/tasks/{ticket}/files/{position}/pages/{number}": REVIEWERS,
    "GET /me": REVIEWERS,
    "GET /adjudicate": ADJUDICATORS,
    "POST /adjudicate/next": ADJUDICATORS,
    "GET /guidance": PEOPLE,
    "POST /guidance/publish": ADJUDICATORS,
    "POST /guidance/withdraw": ADJUDICATORS,
    "GET /dashboard": READERS,
    "GET /dashboard/question": READERS,
    "GET /dashboard/item": READERS,
    "GET /dashboard/item/file": READERS,
    "GET /items": READERS,
    "POST /items": READERS,
    "GET /items.csv": READERS,
    "POST /items.csv": READERS,
    "GET /dashboard/alarm": READERS,
    "GET /dashboard/alarm.csv": READERS,
    "GET /dashboard/settings": READERS,
    "POST /dashboard/check": OWNERS,
    "GET /dashboard/evidence": READERS,
    "POST /dashboard/approve": OWNERS,
    "POST /dashboard/decline": OWNERS,
    "POST /dashboard/pause": OWNERS,
    "POST /dashboard/resume": OWNERS,
    "POST /dashboard/changed": OWNERS,
    "POST /dashboard/fix": OWNERS,
    "POST /dashboard/send-back": OWNERS,
    "GET /people": OWNERS,
    "GET /people/user": OWNERS,
    "POST /people/add": OWNERS,
    "POST /people/user": OWNERS,
    "POST /people/link": OWNERS,
    "POST /people/password/remove": OWNERS,
    "GET /people/team": OWNERS,
    "POST /people/team": OWNERS,
    "POST /people/team/add": OWNERS,
    "POST /people/team/remove": OWNERS,
    "POST /people/token": OWNERS,
    "POST /people/token/revoke": OWNERS,
}
# Signing out goes last, for the obvious reason.
IN_ORDER = sorted(EXPECTED, key=lambda route: route == "POST /sign-out")


def call(client, route):
    method, path = route.split()
    return client.request(method, re.sub(r"{\w+}", "1", path))


@pytest.fixture
def callers(server, cheap_hashes):
    callers = {role: server.person(role) for role in ROLES} | {
        "disabled": server.person("disabled", *ROLES),
        "application": server.application(),
        "read token": server.application("monitor", can="read"),
        "review token": server.application("tool", can="review"),
        "old token": server.application("old"),
        "revoked": server.application("revoked"),
        "stranger": server.stranger(),
    }
    query(server.ledger, "UPDATE tokens SET can = NULL WHERE name = 'old'")
    server.ledger.accounts.change("disabled", active=False, by="test")
    server.ledger.accounts.revoke_token("revoked", by="test")
    for client in callers.values():
        client.headers.setdefault("x-csrf-token", csrf_of(client.get("/sign-in")))
    return callers


def test_every_route_is_declared(server):
    from fastapi.routing import iter_route_contexts

    routes = list(iter_route_contexts(server.app.app.routes))
    assert {f"{m} {route.path_format}" for route in routes for m in route.methods} == set(EXPECTED)


def test_every_route_admits_exactly_those_declared(callers):
    wrong = [
        (route, who, status)
        for route in IN_ORDER
        for who, client in callers.items()
        if (status := call(client, route).status_code) >= 500
        or (status in (401, 403)) == (who in EXPECTED[route])
    ]
    assert wrong == []


def test_every_change_by_a_person_needs_the_cross_site_token(server):
    client = server.person("everything", *ROLES)
    del client.headers["x-csrf-token"]
    for route in IN_ORDER:
        if not route.startswith("GET") and EXPECTED[route] & PEOPLE:
            assert call(client, route).status_code == 403, route


def test_every_page_forbids_inline_and_foreign_script(server):
    client = server.person("everything", *ROLES)
    for route in IN_ORDER:
        if route.startswith("GET") and EXPECTED[route] & PEOPLE:
            policy = call(client, route).headers["content-security-policy"]
            assert "default-src 'none'" in policy, route
            assert not re.search(r"unsafe|http|\*", policy), route
