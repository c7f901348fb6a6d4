import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import truing
from tests.servers import csrf_of

PASSWORD = "four unrelated words here"


def sign_in(client, name="User-1", password=PASSWORD, **more):
    form = {"csrf": csrf_of(client.get("/sign-in")), "name": name, "password": password}
    return client.post("/sign-in", data=form | more)


@pytest.fixture
def account(server, cheap_hashes):
    return server.ledger.accounts.add("User-1", "reviewer", password=PASSWORD, by="test")


def test_signing_in_gives_a_session_and_signing_out_ends_it(server, account):
    client = server.stranger()
    client.get("/sign-in")
    response = sign_in(client, " USER-1 ")
    [(cookie, session)] = response.cookies.items()
    assert {"httponly", "samesite=lax"} <= set(response.headers["set-cookie"].lower().split("; "))
    assert client.get("/").headers["location"] == "/review"
    client.post("/sign-out", data={"csrf": csrf_of(client.get("/account"))})
    assert server.stranger(cookie=f"{cookie}={session}").get("/account").status_code == 401


def test_a_wrong_name_and_a_wrong_password_look_alike(server, account):
    client = server.stranger()
    wrong_name, wrong_password = sign_in(client, "User-9"), sign_in(client, password="x")
    assert wrong_name.status_code == wrong_password.status_code == 400
    first, second = (re.sub(r'value="[\w-]+"', "", r.text) for r in (wrong_name, wrong_password))
    assert first == second


def test_parallel_guesses_share_one_allowance(server, account, clock):
    client = server.stranger()
    client.get("/sign-in")
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda n: sign_in(client, password=str(n)).status_code, range(8)))
    assert sorted(statuses) == [400] * 5 + [429] * 3
    assert sign_in(client).status_code == 429
    clock.advance(minutes=15)
    assert sign_in(client).status_code == 303


def test_a_browser_returns_to_the_page_that_it_wanted_but_never_to_another_site(server, account):
    client = server.stranger(accept="text/html")
    assert client.get("/me?x=1").headers["location"] == "/sign-in?next=%2Fme%3Fx%3D1"
    assert sign_in(client, next="/me?x=1").headers["location"] == "/me?x=1"
    for elsewhere in ["//a.example", "/\\a.example", "https://a.example", "/\t/a.example"]:
        assert sign_in(client, next=elsewhere).headers["location"] == "/"


def test_a_form_needs_this_browsers_token_and_this_site(server, account):
    client, other = server.stranger(), server.stranger()
    assert sign_in(client, csrf=csrf_of(other.get("/sign-in"))).status_code == 403
    assert sign_in(client, csrf="é").status_code == 403
    assert sign_in(server.stranger(**{"sec-fetch-site": "same-site"})).status_code == 403


def test_a_link_survives_previews_and_a_short_password_and_then_works_once(server, cheap_hashes):
    link, client = server.link("User-1", "reviewer"), server.stranger()
    server.stranger().get(link)
    form = {"csrf": csrf_of(client.get(link))}
    assert "12 to" in client.post(link, data=form | {"password": "short"}).text
    assert client.post(link, data=form | {"password": PASSWORD}).status_code == 303
    assert "has been used" in server.stranger().get(link).text
    assert sign_in(server.stranger()).status_code == 303


def test_changing_a_password_needs_the_old_one_and_signs_other_browsers_out(server, account):
    here, there = server.person("User-1"), server.person("User-1")
    form = {"password": "another long password"}
    assert here.post("/account", data=form | {"current": "wrong"}).status_code == 400
    assert here.post("/account", data=form | {"current": PASSWORD}).status_code == 303
    assert (here.get("/account").status_code, there.get("/account").status_code) == (200, 401)


def test_someone_with_no_password_can_set_one_and_is_told_the_way_back_in(server, cheap_hashes):
    owner = server.person("owner")
    assert owner.post("/account", data={"password": PASSWORD}).status_code == 303
    assert owner.post("/account", data={"password": "not the same one"}).status_code == 400
    page = owner.post("/sign-out", follow_redirects=True).text
    assert "You are signed out." in page
    assert f"truing users link NAME --server {server.url}" in page
    assert sign_in(server.stranger(), "owner").status_code == 303


def test_two_ledgers_on_one_host_keep_their_own_cookies(server, serve, tmp_path):
    with truing.open(tmp_path / "other.db", seed=99) as other:
        here, there = server.person("owner"), serve(other).person("owner")
        assert set(here.cookies).isdisjoint(there.cookies)


def test_a_closing_slash_is_dropped_but_never_leads_to_another_site(server):
    client = server.stranger()
    assert client.get("/people/?a=1").headers["location"] == "/people?a=1"
    assert client.get(f"{server.url}//a.example/").headers["location"] == "/a.example"
    assert client.get("/%5Ca.example/").headers["location"] == "/%5Ca.example"


def test_behind_tls_the_cookie_is_bound_to_it(serve, open_ledger):
    server = serve(open_ledger(), public_url="https://truing.example")
    headers = server.stranger().get("/sign-in").headers
    assert headers["set-cookie"].startswith("__Host-truing-")
    assert "Secure" in headers["set-cookie"]
    assert "max-age" in headers["strict-transport-security"]
