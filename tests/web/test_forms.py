"""Forms under double clicks, reloads, second tabs and second servers, on a phone's screen."""

import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.review.teams import decide, settings
from tests.web.test_review import picture
from truing.accounts.submissions import Submissions

PHONE = {"viewport": {"width": 390, "height": 800}}
PASSWORD = "four unrelated words"


@pytest.fixture
def slow(monkeypatch):
    """While `armed`, hold each form's reply back until its repeat has arrived."""

    class Gate:
        armed, first, second = False, threading.Event(), threading.Event()

    begin, finish = Submissions.begin, Submissions.finish

    def noting_begin(self, secret):
        if not (new := begin(self, secret)):
            Gate.second.set()
        return new

    def held_finish(self, secret, outcome):
        if Gate.armed:
            Gate.first.set()
            assert Gate.second.wait(60)
            Gate.armed = False
        finish(self, secret, outcome)

    monkeypatch.setattr(Submissions, "begin", noting_begin)
    monkeypatch.setattr(Submissions, "finish", held_finish)
    return Gate


def double_click(page, name, slow):
    button = page.get_by_role("button", name=name)
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    slow.first.clear()
    slow.second.clear()
    slow.armed = True
    with page.expect_event("load"):
        for arrived in (slow.first, slow.second):
            page.mouse.click(box["x"] + 9, box["y"] + 9)
            assert arrived.wait(60)


def fits(page):
    """Say whether the page, its tables and its navigation need no sideways scrolling."""
    parts = page.locator("html, nav, .t-table")
    return parts.evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")


def test_double_clicks_work_once_and_a_reload_keeps_the_link(server, browser, slow, cheap_hashes):
    accounts, page = server.ledger.accounts, server.blank_page(browser, **PHONE)
    page.goto(server.link("owner"))
    page.get_by_label("Choose a password").fill(PASSWORD)
    double_click(page, "Sign in", slow)

    page.goto("/account")
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill("four other words")
    double_click(page, "Change password", slow)
    expect(page.get_by_role("status")).to_contain_text("Your password is changed")

    page.goto("/people")
    page.get_by_label("Application name").fill("shop")
    double_click(page, "Make token", slow)
    token = page.inner_text(".secret")
    assert server.stranger(authorization=f"Bearer {token}").get("/v1/feed").status_code == 200

    page.get_by_label("Name or email").fill("a.rather.long.address@a-long-domain.example.com")
    page.get_by_label("auditor").check()
    double_click(page, "Add person", slow)
    link = page.inner_text(".secret")
    page.reload()
    assert page.inner_text(".secret") == link
    assert accounts.invited(link.rpartition("/")[2]).roles == {"auditor"}
    assert fits(page)
    assert page.problems == []


def test_a_refused_form_keeps_what_was_typed(server, browser):
    page = server.page(browser, "owner", **PHONE)
    page.goto("/people")
    page.get_by_label("Name or email").fill("OWNER")
    page.get_by_label("adjudicator").check()
    page.get_by_role("button", name="Add person").click()
    expect(page.get_by_role("alert")).to_contain_text("has an account already")
    expect(page.get_by_label("Name or email")).to_have_value("OWNER")
    expect(page.get_by_label("adjudicator")).to_be_checked()
    expect(page.get_by_label("Team name")).to_have_value("")
    expect(page).to_have_url("/people")

    page.goto("/dashboard/question?name=intent")
    page.get_by_text("Pause automation").click()
    page.get_by_label("Why pause?").fill(" ")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("alert")).to_contain_text("reason")
    expect(page.get_by_label("Why pause?")).to_be_focused()
    assert "`" not in page.get_by_role("alert").inner_text()


def test_a_second_tab_signs_in_and_out_and_saves_only_its_edit(server, browser, cheap_hashes):
    accounts, first = server.ledger.accounts, server.blank_page(browser, **PHONE)
    accounts.add("owner", "owner", password=PASSWORD, by="test")
    accounts.add("r1", "reviewer", by="test")
    tabs = [first, second := first.context.new_page()]
    for tab in tabs:
        tab.goto("/people/user?name=r1")
    for tab in tabs:
        tab.get_by_label("Name").fill("owner")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.get_by_role("button", name="Sign in").click()
        expect(tab.locator("h1")).to_have_text("r1")
    first.get_by_label("may sign in").uncheck()
    first.get_by_label("auditor").check()
    second.get_by_label("adjudicator").check()
    for tab in tabs:
        assert fits(tab)
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("status")).to_contain_text("disabled")
    assert accounts.user("r1").roles == {"reviewer", "auditor", "adjudicator"}
    for tab in tabs:
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.get_by_role("status")).to_have_text("You are signed out.")


def test_a_form_survives_the_end_of_its_session(server, browser, clock):
    page = server.page(browser, "owner")
    page.goto("/people")
    page.get_by_label("Team name").fill("Cards")
    clock.advance(hours=13)
    page.get_by_role("button", name="Add team").click()
    expect(page.locator("h1")).to_have_text("You are signed out")
    other = page.context.new_page()
    other.goto(server.link("owner"))
    other.get_by_role("button", name="Sign in").click()
    other.wait_for_url("**/dashboard")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("Team Cards works on")


def test_two_servers_take_a_form_once(serve, open_ledger, location, slow):
    first, second = serve(open_ledger(location)), serve(open_ledger(location))
    owner, form = first.person("owner"), {"name": "shop", "once": "1"}
    slow.armed = True
    with ThreadPoolExecutor(2) as pool:
        replies = list(
            pool.map(
                lambda each: owner.post(f"{each.url}/people/token", data=form), (first, second)
            )
        )
    pages = [owner.get(second.url + reply.headers["location"]).text for reply in replies]
    assert len({re.search(r'"secret">(truing_[\w-]+)<', page)[1] for page in pages}) == 1
    assert len(first.ledger.accounts.tokens()) == 1


def test_an_outcome_is_for_one_person_in_one_browser_and_not_for_long(server, tmp_path, clock):
    owner, form = server.person("owner"), {"name": "shop", "once": "1"}
    shown = owner.post("/people/token", data=form, follow_redirects=True)
    token = re.search(r'"secret">(\S+)<', shown.text)[1]
    assert token not in server.person("owner").get(shown.url).text
    with closing(sqlite3.connect(tmp_path / "served.db")) as stored:
        assert token not in "".join(stored.iterdump())
    for name, hours in (("another", 0), ("owner", 12)):
        clock.advance(hours=hours)
        assert owner.post(server.link(name, "owner"), data={}).status_code == 303
        page = owner.get(shown.url)
        assert page.status_code == 200
        assert token not in page.text


def test_a_page_opened_for_one_person_does_not_act_for_another(server):
    client = server.person("owner")
    client.post(server.link("another", "owner"))
    assert client.post("/people/token", data={"name": "shop"}).status_code == 403


def test_every_link_and_script_keeps_to_a_path_prefix(serve, open_ledger, browser):
    ledger = open_ledger(settings=None)
    ledger.configure(settings(audit=1))
    decide(ledger, "t", 0.99, content="Someone has used my card", attachments=[picture("PNG")])
    server = serve(ledger, public_url="http://127.0.0.1/tools/truing/")
    page, asked = server.blank_page(browser), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server.link("owner").replace("/sign-in", "/tools/truing/sign-in"))
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="People").click()
    page.get_by_label("Team name").fill(' href="/x')
    page.get_by_role("button", name="Add team").click()
    expect(page.get_by_role("status")).to_contain_text('href="/x works on')
    expect(page).to_have_url("/tools/truing/people")
    page.get_by_role("link", name="Review").click()
    page.wait_for_function("() => document.querySelector('.item img')?.naturalWidth")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/tools/truing/sign-in?out=1")
    elsewhere = [url for url in asked if url.startswith("http") and "/tools/truing/" not in url]
    assert (elsewhere, page.problems) == ([], [])
    described = server.stranger().get("/tools/truing/openapi.json").json()
    assert described["servers"] == [{"url": "/tools/truing"}]
