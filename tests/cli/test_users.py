import json
from datetime import UTC, datetime

import pytest


@pytest.fixture
def accounts(open_ledger, clock, tmp_path, monkeypatch, cheap_hashes):
    clock.now = datetime.now(UTC)  # as the commands see it
    monkeypatch.chdir(tmp_path)
    return open_ledger("truing.db").accounts


def test_people_and_teams(cli, accounts):
    assert "none yet" in cli("users", "list").stdout
    cli("users", "team", "cards", "--question", "intent")
    link = cli(
        "users", "add", "[red]User-1", "--team", "cards", "--server", "https://t.example/"
    ).stdout
    assert link.startswith("https://t.example/sign-in/link/")
    assert accounts.invited(link.strip().rpartition("/")[2]).questions == ("intent",)
    cli("users", "password", "[red]user-1", input="four unrelated words\r\n")
    assert accounts.sign_in("[red]User-1", "four unrelated words", "here")
    cli("users", "change", "[red]User-1", "--role", "owner", "--team", "", "--disable")
    listed = json.loads(cli("users", "list", "--json").stdout)
    assert listed["teams"] == {"cards": ["intent"]}
    assert [(u["roles"], u["team"], u["active"]) for u in listed["users"]] == [
        (["owner"], None, False)
    ]
    assert "[red]User-1" in cli("users", "list").stdout
    assert "disabled" in cli("users", "link", "[red]User-1", status=2).stderr
    assert "'owner'" in cli("users", "add", "User-2", "--role", "onwer", status=2).stderr


def test_renaming_removing_and_the_last_owner(cli, accounts):
    accounts.add("User-1", "owner", password="four unrelated words", by="test")
    assert "only owner" in cli("users", "change", "User-1", "--disable", status=2).stderr
    cli("users", "change", "User-1", "--rename", "User-2")
    cli("users", "password", "User-2", "--remove")
    assert [(user.name, user.has_password) for user in accounts.users()] == [("User-2", False)]
    cli("users", "team", "cards", "--question", "intent")
    cli("users", "team", "cards", "--rename", "loans")
    assert accounts.teams() == {"loans": ("intent",)}
    cli("users", "team", "loans", "--remove")
    assert accounts.teams() == {}


def test_a_token_is_printed_alone_and_once(cli, accounts):
    token = cli("tokens", "add", "shop").stdout.strip()
    assert token.startswith("truing_")
    assert token not in cli("tokens", "list", "--json").stdout
    cli("tokens", "revoke", "shop")
    assert all(token.revoked_at for token in accounts.tokens())
    assert "shop" in cli("tokens", "list").stdout
