import re

from tests.servers import accessibility_faults
from truing.reports import charts
from truing.reports.blocks import Chart

HOSTILE = '<img src=x onerror="alert(1)"> & co/../'


def test_an_owner_invites_a_person_who_chooses_a_password(server, browser, cheap_hashes):
    owner = server.page(browser, "owner")
    owner.get_by_role("link", name="People").click()
    owner.get_by_label("Team name").fill("Cards")
    owner.get_by_label("intent").check()
    owner.get_by_role("button", name="Add team").click()
    owner.get_by_text("Team Cards works on intent.").wait_for()
    owner.get_by_label("Application name").fill("shop")
    owner.get_by_role("button", name="Make token").click()
    token = owner.inner_text(".secret")
    assert server.stranger(authorization=f"Bearer {token}").get("/v1/feed").status_code == 200
    assert owner.inner_text(".sample") == (
        f'curl {server.url}/v1/status -H "Authorization: Bearer {token}"'
    )
    assert owner.locator("[name=roles]:checked").count() == 0
    owner.get_by_label("Name or email").fill(HOSTILE)
    owner.get_by_label("reviewer").check()
    owner.locator("select[name=team]").select_option("Cards")
    owner.get_by_role("button", name="Add person").click()
    owner.get_by_text("is added.").wait_for()
    link = owner.inner_text(".secret")
    assert accessibility_faults(owner) == []

    invited = server.blank_page(browser)
    invited.goto(link)
    assert invited.inner_text("h1") == f"Welcome, {HOSTILE}"
    assert accessibility_faults(invited) == []
    invited.get_by_label("Choose a password").fill("four unrelated words")
    invited.keyboard.press("Enter")
    invited.get_by_role("button", name="Sign out").click()
    invited.goto("/account")
    assert accessibility_faults(invited) == []
    invited.get_by_label("Name").fill(HOSTILE)
    invited.get_by_label("Password").fill("four unrelated words")
    invited.keyboard.press("Enter")
    assert invited.locator("dd").nth(2).inner_text() == "intent"
    assert accessibility_faults(invited) == []

    owner.get_by_role("link", name=HOSTILE).click()
    assert accessibility_faults(owner) == []
    owner.get_by_label("may sign in").uncheck()
    owner.get_by_role("button", name="Save").click()
    owner.get_by_text("Saved.").wait_for()
    invited.reload()
    assert invited.inner_text("h1") == "Sign in"
    assert "is disabled" in invited.get_by_role("alert").inner_text()
    assert owner.problems == invited.problems == []


def test_charts_draw_under_the_policy_and_inline_script_does_not_run(server, browser):
    from fastapi import Request
    from fastapi.responses import HTMLResponse

    from truing.reports.html import fragment

    line = charts.figure(charts.line([1, 2], [3, 4]), x=charts.axis("x"), y=charts.axis("y"))

    @server.app.app.get("/probe")
    def probe(request: Request):
        scripts = "".join(
            f'<script src="/static/{n}.js"></script>' for n in ("plotly.min", "charts")
        )
        inline = "<script>window.ran = true</script>"
        return HTMLResponse(str(fragment([Chart(line, "A line")])) + scripts + inline)

    page = server.blank_page(browser)
    page.goto("/probe")
    page.wait_for_selector("html[data-charts=drawn] .js-line")
    assert page.evaluate("window.ran") is None


def test_the_last_owner_stays(server):
    owner = server.person("owner")
    shown = {"name": "OWNER", "shown_roles": "owner", "shown_active": "yes"}
    for form in ({"roles": "reviewer", "active": "1"}, {"roles": "owner"}):
        assert "the only owner" in owner.post("/people/user", data=form | shown).text
    assert owner.get("/people").status_code == 200


def test_a_stale_team_page_replaces_nothing(server):
    accounts, owner = server.ledger.accounts, server.person("owner")
    accounts.set_team("Cards", ["urgent"], by="test")
    stale = {"name": "Cards", "shown_questions": "intent"}
    assert "Someone changed" in owner.post("/people/team", data=stale).text
    owner.post("/people/team", data=stale | {"questions": "intent", "new_name": "Payments"})
    assert accounts.teams() == {"Payments": ("urgent",)}
    owner.post("/people/team/remove", data={"name": "Payments"})
    assert owner.post("/people/team", data={"name": "Payments"}).status_code == 404
    assert accounts.teams() == {}


def test_an_open_screen_is_told_that_the_account_is_disabled(server):
    reviewer = server.person("reviewer")
    server.ledger.accounts.change("reviewer", active=False, by="test")
    refused = reviewer.post("/review/next", json={})
    assert refused.status_code == 403
    assert "is disabled" in refused.json()["error"]["message"]


def test_the_api_page_has_every_call_and_object_and_nothing_from_outside(server):
    client = server.stranger()
    described, page = client.get("/openapi.json").json(), client.get("/api").text
    for path, methods in described["paths"].items():
        assert all(f"<code>{method.upper()} {path}</code>" in page for method in methods)
    assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r' id="(\w+)"', page))
    assert all(f'id="{name}"' in page for name in described["components"]["schemas"])
    assert "The score after calibration." in page
    assert not re.search(r'(href|src)="(?![/#])|`', page)


def test_adding_a_team_again_keeps_its_limits(server):
    server.ledger.accounts.set_team("Cards", ["intent"], by="test")
    response = server.person("owner").post("/people/team/add", data={"name": "cards"})
    assert response.status_code == 409
    assert server.ledger.accounts.teams() == {"Cards": ("intent",)}


def test_links_use_the_public_address_whatever_the_host_header_says(serve, open_ledger):
    owner = serve(open_ledger(), public_url="http://truing.example").person("owner")
    page = owner.post("/people/link", data={"name": "owner"}, follow_redirects=True).text
    assert re.search(r'"secret">http://truing.example/sign-in/link/[\w-]{43}<', page)


def test_no_form_value_is_a_server_error(serve, ledger, cheap_hashes):
    owner = serve(ledger).person("owner")
    forms = ["add", "user", "link", "team", "team/add", "team/remove", "token", "token/revoke"]
    fields = [
        "name",
        "new_name",
        "page",
        "team",
        "roles",
        "questions",
        "password",
        "current",
        "next",
    ]
    sound = {"name": "owner", "roles": "owner", "active": "1"}
    for path in [*(f"/people/{form}" for form in forms), "/account", "/sign-in"]:
        for field in fields:
            for value in ["\0", "é" * 5000]:
                response = owner.post(path, data=sound | {field: value})
                assert response.status_code < 500, (path, field, value[:9])
