from contextlib import closing
from pathlib import Path

import pytest
from alembic import command

from truing.accounts.credentials import SignInError, ThrottledError
from truing.errors import ConflictError, InputError, NotFoundError
from truing.store.database import Database
from truing.store.events import read_events
from truing.store.migrations import runner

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
    assert all(each.revoked_at for each in accounts.tokens())
    accounts.add_token("shop", by="root")
    assert (len(accounts.tokens()), [t.name for t in accounts.tokens() if not t.revoked_at]) == (
        2,
        ["shop"],
    )


def test_one_owner_always_remains(accounts):
    accounts.add("first", "owner", by="root")
    accounts.add("second", "owner", by="root")
    accounts.change("second", active=False, by="root")
    for change in ({"active": False}, {"roles": "auditor"}):
        with pytest.raises(ConflictError, match="only owner"):
            accounts.change("first", **change, by="root")
    accounts.change("second", active=True, by="root")
    assert accounts.change("first", roles="auditor", by="root").roles == {"auditor"}


def test_a_disabled_person_is_told_so_only_once_they_show_who_they_are(accounts):
    accounts.change("User-1", active=False, by="root")
    with pytest.raises(SignInError, match="do not match"):
        accounts.sign_in("User-1", "wrong", "here")
    with pytest.raises(SignInError, match="is disabled"):
        accounts.sign_in("User-1", PASSWORD, "here")
    with pytest.raises(SignInError, match="is disabled"):
        accounts.sign_in_as("User-1", "first")


def test_ways_to_type_one_name_are_one_person(accounts):
    for name, other in (("O’Neil", "o'neil"), ("Zoe\u0308", "Zoë"), ("علی\u200cرضا", "علیرضا")):
        assert accounts.add(name, "reviewer", by="root").name == accounts.user(other).name == name
        with pytest.raises(ConflictError):
            accounts.add(other, "owner", by="root")
    with pytest.raises(InputError):
        accounts.add("\u200c", "owner", by="root")


def queue_an_item(ledger):
    ledger.decide("intent", item="t-1", model="m", predicted="sales", confidence=0.9)


def test_a_renamed_person_is_the_same_person(accounts, ledger):
    queue_an_item(ledger)
    session = accounts.sign_in("User-1", PASSWORD, "here")
    task = ledger.next_task(reviewer="User-1")
    assert ledger.next_task(reviewer="no account") is None
    with pytest.raises(ConflictError, match="someone else"):
        accounts.change("User-1", new_name="No Account", by="root")
    accounts.change("User-1", new_name="User-2", by="root")
    assert accounts.signed_in(session).name == "User-2"
    assert accounts.sign_in("user-2", PASSWORD, "here")
    ledger.submit(task.id, answer="sales", reviewer="User-2")
    assert [review.reviewer for review in ledger.reviews("t-1")] == ["User-1"]
    with pytest.raises(ConflictError):
        accounts.add("User-1", "owner", by="root")
    with pytest.raises(SignInError, match="no account"):
        accounts.sign_in_as("User-1", "a stranger at the old address")
    assert accounts.change("User-2", new_name="User-1", by="root").name == "User-1"


@pytest.mark.parametrize("change", [{"active": False}, {"roles": "auditor"}, {"team": "other"}])
def test_tasks_that_a_person_may_no_longer_answer_are_released(accounts, ledger, change):
    queue_an_item(ledger)
    accounts.set_team("other", "urgent", by="root")
    assert ledger.next_task(reviewer="User-1")
    accounts.change("User-1", roles="adjudicator", by="root")
    assert ledger.next_task(reviewer="colleague") is None
    accounts.change("User-1", **change, by="root")
    assert ledger.next_task(reviewer="colleague").item == "t-1"


def test_a_teams_limit_outlasts_renaming_and_is_not_lost_by_removal(accounts):
    accounts.set_team("Cards", "intent", by="root")
    accounts.set_team("Loans", by="root")
    accounts.change("User-1", team="cards", by="root")
    with pytest.raises(ConflictError):
        accounts.rename_team("Cards", "loans", by="root")
    accounts.rename_team("cards", "Payments", by="root")
    user = accounts.user("User-1")
    assert (user.team, user.visible(["urgent", "intent"])) == ("Payments", ["intent"])
    with pytest.raises(ConflictError, match="User-1"):
        accounts.remove_team("Payments", by="root")
    accounts.remove_team("Loans", by="root")
    assert accounts.teams() == {"Payments": ("intent",)}


def test_names_that_format_1_kept_apart_keep_their_own_accounts(location, open_ledger):
    old = {"O’Neil": "owner", "O'Neil": "reviewer", "Zoe\u0308": "auditor", "D’Arcy": "auditor"}
    with closing(Database(location)) as database:
        with runner.configured(database.driver) as config:
            command.upgrade(config, "0001")
        with database.transaction() as tx:
            rows = [(name.casefold(), name, role, True) for name, role in old.items()]
            tx.insert("users", ["id", "name", "roles", "active"], rows)
    accounts = open_ledger(location).accounts
    for name, role in old.items():
        assert accounts.signed_in(accounts.use_link(secret_of(accounts, name))).roles == {role}
    assert [accounts.user(name).name for name in ("zoë", "d'arcy")] == ["Zoe\u0308", "D’Arcy"]
    accounts.change("O’Neil", new_name="Pat O’Neil", by="root")
    assert accounts.user("pat o'neil").roles == {"owner"}
