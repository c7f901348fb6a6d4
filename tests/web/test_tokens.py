"""What a token can do is chosen when it is made. test_roles.py tries each kind on every route."""

import pytest

import truing


def test_the_command_the_page_and_python_make_each_kind(server, cli):
    where, accounts = ("--ledger", server.ledger.location), server.ledger.accounts
    accounts.add_token("shop", by="test")
    cli("tokens", "add", "tool", "--can", "review", *where)
    server.person("owner").post("/people/token", data={"name": "watch", "can": "read"})
    made = {token.name: (token.can, token.limited) for token in accounts.tokens()}
    assert made == {"shop": ("decide", False), "tool": ("review", False), "watch": ("read", False)}
    assert "review" in cli("tokens", "list", *where).output


@pytest.mark.parametrize("can", ["write", "", ["review", "read"], None])
def test_a_token_does_exactly_one_job(open_ledger, can):
    accounts = open_ledger().accounts
    with pytest.raises(truing.InputError, match="one of decide, review and read"):
        accounts.add_token("tool", can=can, by="test")
    assert accounts.tokens() == []


def test_a_refusal_says_which_token_is_needed(server):
    refused = server.application(can="review").get("/v1/feed")
    assert (refused.status_code, refused.json()["error"]["kind"]) == (403, "forbidden")
    assert "--can read" in refused.json()["error"]["message"]


def test_a_review_token_comes_with_a_call_that_changes_nothing(server, cli):
    said = cli("tokens", "add", "tool", "--can", "review", "--ledger", server.ledger.location)
    assert "/v1/reviews --json '[]' -H" in said.stderr
    assert server.application(can="review").post("/v1/reviews", json=[]).json()["recorded"] == 0
