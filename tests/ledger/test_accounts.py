from pathlib import Path

import pytest

from truing.accounts.credentials import SignInError, ThrottledError
from truing.errors import ConflictError, InputError, NotFoundError
from truing.store.events import read_events

PASSWORD = "a café with long opening hours"


@pytest.fixture
def accounts(ledger, cheap_hashes):
    ledger.accounts.add("User-1", "reviewer", password=PASSWORD, by="root")
    return ledger.accounts


def secret_of(accounts, name="User-1"):
    return accounts.sign_in_link(name, "http://localhost", by="root").rpartition("/")[2]


def test_a_new_ledger_admits_nobody_and_keeps_only_hashes(open_ledger, tmp_path):
    accounts = open_ledger(tmp_path / "a.db").accounts
    assert accounts.users() == accounts.tokens() == []
    accounts.add("User-1", "owner", password=PASSWORD, by="root")
    secrets = [
        PASSWORD,
        accounts.add_token("shop", by="root"),
        accounts.sign_in("user-1", PASSWORD.replace("é", "e\u0301"), "here"),
        secret_of(accounts),
    ]
    stored = b"".join(map(Path.read_bytes, tmp_path.iterdir()))
    assert b"$argon2id$v=19$m=65536" in stored
    assert not any(secret.encode() in stored for secret in secrets)


def test_changes_reach_open_sessions_and_are_recorded(accounts, ledger):
    session = accounts.sign_in("User-1", PASSWORD, "here")
    accounts.set_team("Cards", ["intent"], by="root")
    accounts.change("user-1", roles=["adjudicator"], team="cards", by="root")
    user = accounts.signed_in(session)
    assert (user.roles, user.team, user.questions) == ({"adjudicator"}, "Cards", ("intent",))
    accounts.change("User-1", active=False, by="root")
    with pytest.raises(SignInError):
        accounts.sign_in("User-1", PASSWORD, "here")
    accounts.change("User-1", active=True, team="", by="root")
    assert accounts.signed_in(session) is None
    assert accounts.user("User-1").questions is None
    with ledger.database.read() as tx:
        assert [event.by for event in read_events(tx, kind="user_changed")] == ["root"] * 3


def test_mistakes_are_named_and_change_nothing(accounts):
    for error, message, call in [
        (ConflictError, "already", lambda: accounts.add(" USER-1", "owner", by="x")),
        (InputError, "'reviewer'", lambda: accounts.add("User-2", "reviewr", by="x")),
        (InputError, "needs a role", lambda: accounts.add("User-2", [], by="x")),
        (InputError, "printable", lambda: accounts.add("B\0", "owner", by="x")),
        (InputError, "12 to", lambda: accounts.add("User-2", "owner", password="admin", by="x")),
        (NotFoundError, "no team", lambda: accounts.add("User-2", "owner", team="cards", by="x")),
        (NotFoundError, "'intent'", lambda: accounts.set_team("Cards", ["intnet"], by="x")),
        (NotFoundError, "'User-1'", lambda: accounts.change("Usser-1", active=False, by="x")),
        (NotFoundError, "No token", lambda: accounts.revoke_token("shop", by="x")),
        (SignInError, "do not match", lambda: accounts.sign_in("User-1\0", PASSWORD, "here")),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert ([user.name for user in accounts.users()], accounts.teams()) == (["User-1"], {})


def test_one_address_cannot_lock_a_person_out_but_many_cannot_guess_for_ever(accounts):
    def guess(address, times):
        for _ in range(times):
            with pytest.raises(SignInError):
                accounts.sign_in("User-1", "wrong", address)

    guess("far", 30)
    assert accounts.sign_in("User-1", PASSWORD, "here")
    for address in "abcde":
        guess(address, 5)
    with pytest.raises(ThrottledError):
        accounts.sign_in("User-1", PASSWORD, "here")
    assert accounts.signed_in(accounts.use_link(secret_of(accounts)))


def test_sessions_and_links_expire_and_are_not_each_other(accounts, clock):
    replaced, link = secret_of(accounts), secret_of(accounts)
    session = accounts.sign_in("User-1", PASSWORD, "here")
    assert accounts.signed_in(link) is None
    for spent in (replaced, session):
        with pytest.raises(SignInError):
            accounts.use_link(spent)
    clock.advance(hours=12)
    assert accounts.signed_in(session) is None
    assert accounts.invited(link).name == "User-1"
    clock.advance(hours=12)
    with pytest.raises(SignInError):
        accounts.use_link(link)


def test_a_name_handed_on_at_the_provider_does_not_bring_the_account(accounts):
    assert accounts.sign_in_as("user-1", "first") != accounts.sign_in_as("User-1", "first")
    with pytest.raises(SignInError):
        accounts.sign_in_as("User-1", "second")


def test_a_revoked_tokens_name_can_be_used_again(accounts):
    accounts.add_token("shop", by="root")
    with pytest.raises(ConflictError):
        accounts.add_token("shop", by="root")
    accounts.revoke_token("shop", by="root")
    assert accounts.token_names() == {}
    accounts.add_token("shop", by="root")
    assert (len(accounts.tokens()), list(accounts.token_names().values())) == (2, ["shop"])
