import re

from tests.servers import accessibility_faults
from truing.reports import charts
from truing.reports.blocks import Chart

HOSTILE = '<img src=x onerror="alert(1)"> & co/../'


def test_an_owner_invites_a_person_who_chooses_a_password(server, browser, cheap_hashes):
    owner = server.page(browser, "owner")
    owner.get_by_role("link", name="People").click()
    owner.get_by_label("Team name").fill("Cards")
    owner.get_by_role("button", name="Add team").click()
    owner.get_by_label("intent").check()
    owner.get_by_role("button", name="Save Cards").click()
    owner.get_by_label("Application name").fill("shop")
    owner.get_by_role("button", name="Make token").click()
    token = owner.inner_text(".secret")
    assert server.stranger(authorization=f"Bearer {token}").get("/v1/feed").status_code == 200
    owner.get_by_label("Name or email").fill(HOSTILE)
    owner.get_by_role("combobox").select_option("Cards")
    owner.get_by_role("button", name="Add person").click()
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
    owner.get_by_text("disabled").wait_for()
    invited.reload()
    assert invited.inner_text("h1") == "Sign in"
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


def test_an_owner_cannot_lock_themselves_out(server):
    owner = server.person("owner")
    for form in ({"roles": "reviewer", "active": "1"}, {"roles": "owner"}):
        assert "lock yourself out" in owner.post("/people/user", data=form | {"name": "OWNER"}).text
    assert owner.get("/people").status_code == 200


def test_adding_a_team_again_keeps_its_limits(server):
    server.ledger.accounts.set_team("Cards", ["intent"], by="test")
    response = server.person("owner").post("/people/team", data={"name": "cards", "new": "1"})
    assert response.status_code == 400
    assert server.ledger.accounts.teams() == {"Cards": ("intent",)}


def test_links_use_the_public_address_whatever_the_host_header_says(serve, open_ledger):
    owner = serve(open_ledger(), public_url="http://truing.example").person("owner")
    page = owner.post("/people/link", data={"name": "owner"}).text
    assert re.search(r'"secret">http://truing.example/sign-in/link/[\w-]{43}<', page)


def test_no_form_value_is_a_server_error(serve, ledger, cheap_hashes):
    owner = serve(ledger).person("owner")
    forms = ["add", "user", "link", "team", "token", "token/revoke"]
    fields = ["name", "team", "roles", "questions", "password", "current", "next"]
    sound = {"name": "owner", "roles": "owner", "active": "1"}
    for path in [*(f"/people/{form}" for form in forms), "/account", "/sign-in"]:
        for field in fields:
            for value in ["\0", "é" * 5000]:
                response = owner.post(path, data=sound | {field: value})
                assert response.status_code < 500, (path, field, value[:9])
