import io
import zipfile

import pytest
from playwright.sync_api import expect

from tests.ledgers import OWNER, one_question
from tests.loop.office import WATCHED
from tests.operations import audit, decide
from tests.servers import accessibility_faults
from truing.loop.notices.storage import reconcile_alarms
from truing.loop.results import Alarm
from truing.status.presenting import audit_rate

PHONE = {"viewport": {"width": 390, "height": 800}}


@pytest.fixture
def breached(serve, office, location):
    team = office(WATCHED, location=location)
    team.decide(300, error=0.6, source="fax")
    team.decide(100, error=0.6, source="=web")
    team.review()
    assert team.check(1).alarms[0].kind == "breach"
    return serve(team.ledger)


def propose(serve, ledger):
    ledger.configure(one_question(max_error="10%") | {"review": {"team_of_one": True}})
    decide(ledger, "q", 450, probability=0.99)
    audit(ledger, lambda n: "yes")
    assert ledger.check().proposals
    return serve(ledger)


@pytest.fixture
def proposing(serve, open_ledger, tmp_path):
    return propose(serve, open_ledger(tmp_path / "truing.db", None))


def confirms(page, text):
    expect(page.locator("#outcome")).to_contain_text(text, timeout=30_000)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def raise_alarm(ledger, **fields):
    alarm = Alarm(question="intent", message="Something is up.", action="Look.", **fields)
    ledger.database.write(reconcile_alarms, {}, {(alarm.kind, "x"): alarm}, ledger._now())
    return ledger.alarms()[0]


def test_on_a_phone_an_owner_follows_a_breach_and_sends_one_cohort_back(breached, browser):
    ledger, page = breached.ledger, breached.page(browser, "owner", **PHONE)
    alarm = ledger.alarms()[0]
    expect(page.locator(".questions .safety")).to_be_in_viewport()
    assert "Stopped" in page.inner_text(".questions .safety")
    assert fits(page)
    page.get_by_role("link", name="See the items").click()
    page.get_by_label("Cohort").select_option("source:fax")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**cohort=source*")
    fax = ledger.follow_up(alarm.id, cohort="source:fax").states["unreviewed"]
    assert 0 < fax < len(ledger.automated_meanwhile(alarm.id))
    page.get_by_label("Why send them back?").fill("They may be wrong")
    page.get_by_role("button", name=f"Send back {fax} for review").dblclick()
    confirms(page, f"{fax} items sent back for review.")
    [event] = ledger.events(kind="sent_back")
    assert (event.by, event.signed_in, event.detail["items"]) == ("owner", True, fax)
    assert page.get_by_role("button", name="Send back").count() == 0

    page.get_by_label("What was done about it?").fill("A new scanner")
    page.get_by_role("button", name="Record the fix").dblclick()
    confirms(page, "The fix is recorded. The alarm stays open")
    assert len(ledger.events(kind="fix")) == 1
    text = page.inner_text("main")
    assert "By owner (signed in): “A new scanner”" in text
    assert f"{fax} items sent back for review.\nBy owner (signed in)" in text
    assert "truing " not in text
    assert fits(page)

    rows = breached.person("auditor").get(f"/dashboard/alarm.csv?id={alarm.id}").text.splitlines()
    assert sum(row.endswith(",queued,fax") for row in rows) == fax
    assert any(row.endswith(",unreviewed,'=web") for row in rows)
    page.goto("/dashboard/question?name=q")
    page.wait_for_selector("html[data-charts=drawn] .js-plotly-plot", state="attached")
    assert fits(page)
    assert page.problems == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_each_page_is_accessible(breached, browser):
    page = breached.page(browser, "owner")
    for path in ("", "/question?name=q", "/settings?name=q", "/alarm?id=1"):
        assert page.goto(f"/dashboard{path}").status == 200
        assert accessibility_faults(page) == []


def test_two_owners_on_stale_pages_are_each_told_what_happened(
    serve, open_ledger, location, browser
):
    server = propose(serve, open_ledger(location, None))
    ledger, pages = server.ledger, [server.page(browser, name, "owner") for name in ("one", "two")]
    one, two = pages
    for page in pages:
        page.get_by_label("Reason").fill("The audits support it")
    one.get_by_label("Reason").press("Enter")
    assert ledger.proposals()
    one.get_by_role("button", name="Approve").dblclick()
    confirms(one, "Proposal 1 is approved.")
    two.get_by_role("button", name="Approve").click()
    confirms(two, "one had already approved proposal 1")
    assert [each.by for each in ledger.events(kind="approved")] == ["one"]

    two.goto("/dashboard/question?name=q")
    for page, reason, told in ((one, "Year end", "is paused"), (two, "Legal hold", "recorded too")):
        page.get_by_text("Pause automation").click()
        page.get_by_label("Why pause?").fill(reason)
        page.get_by_role("button", name="Pause").click()
        confirms(page, told)
    one.get_by_label("Why resume?").fill("It is over")
    one.get_by_role("button", name="Resume").click()
    confirms(one, "two has paused q since you looked: “Legal hold”")
    assert "Paused by two on 2027-01-04: “Legal hold”" in one.inner_text(".verdict")
    assert ledger.status("q").paused
    one.get_by_label("Why resume?").fill("Both are over")
    one.get_by_role("button", name="Resume").click()
    confirms(one, "The pause is lifted.")
    two.get_by_label("Why resume?").fill("Released")
    two.get_by_role("button", name="Resume").click()
    confirms(two, "no longer paused")


def test_a_recorded_change_shows_the_audit_rate_that_it_sets(proposing):
    ledger, owner = proposing.ledger, proposing.person("owner")
    ledger.approve(1, **OWNER)
    form = {"question": "q", "reason": "A new template", "retire": "true"}
    for tab in ("first", "second"):
        page = owner.post("/dashboard/changed", data=form | {"once": tab}, follow_redirects=True)
    rate = ledger.decide("q", item="new", model="m-1", probability=0.99).inclusion
    assert (
        f"the earlier labels are retired. The audit rate is now {audit_rate((rate, rate))}."
        in page.text
    )
    assert len(ledger.events(kind="changed")) == 1
    assert ledger.status("q").certificate is None


def test_the_period_is_kept_from_page_to_page(server):
    auditor = server.person("auditor")
    for chosen, days in (
        ("days=7", "2026-12-29 to 2027-01-04"),
        ("month=2026-12", "12-01 to 2026-12-31"),
    ):
        auditor.get(f"/dashboard?{chosen}")
        assert days in auditor.get("/dashboard/question?name=intent").text
        assert auditor.get("/dashboard?month=2031-01").status_code == 400
        assert days in auditor.get("/dashboard").text


def test_an_owner_needs_no_shell_to_run_a_check(server, clock):
    clock.advance(days=2)
    owner = server.person("owner")
    assert "Check now" in owner.get("/dashboard").text
    page = owner.post("/dashboard/check", data={"once": "1"}, follow_redirects=True).text
    assert "The check has run." in page
    assert "Check now" not in page


def test_declining_takes_a_reason_and_an_auditor_is_offered_nothing(proposing):
    [proposal], owner = proposing.ledger.proposals(), proposing.person("owner")
    for path in ("/dashboard", "/dashboard/question?name=q"):
        text = proposing.person("auditor").get(path).text
        assert "Proposal 1" in text
        assert 'method="post" action="/dashboard' not in text
    form = {"proposal": proposal.id, "reason": " "}
    assert owner.post("/dashboard/decline", data=form).status_code == 400
    assert owner.post("/dashboard/decline", data=form | {"reason": "Not yet"}).status_code == 303
    assert owner.post("/dashboard/approve", data=form | {"reason": "Now"}).status_code == 409


def test_a_fix_closes_an_error_class_alarm(server):
    alarm = raise_alarm(server.ledger, kind="error_class", evidence={"class": "x"})
    owner = server.person("owner")
    owner.post("/dashboard/fix", data={"alarm": alarm.id, "reason": "A new intake rule"})
    assert server.ledger.alarms() == []
    text = owner.get("/dashboard/question?name=intent").text
    assert "A new intake rule" in text
    assert "Closed alarms (1)" in text


def test_a_rubber_stamper_is_named_to_an_owner_alone(server):
    personal = {"person": "giraffe", "evidence": {"reviewer": "giraffe", "questions": ["urgent"]}}
    alarm = raise_alarm(server.ledger, kind="rubber_stamping", **personal)
    owner = server.person("owner")
    page = owner.get(f"/dashboard/alarm?id={alarm.id}").text
    assert "giraffe" in page and "name=urgent" in page
    server.person("giraffe", "reviewer")
    server.ledger.accounts.change("giraffe", new_name="Pat O'Neil", by="owner")
    for fix in ("Talked to Giraffe.", "pat o’neil is retrained", "Talked to the reviewer"):
        owner.post("/dashboard/fix", data={"alarm": alarm.id, "reason": fix})
    assert [each.why for each in server.ledger.follow_up(alarm.id).done] == [fix]
    auditor = server.person("auditor")
    pages = ("", "/question?name=intent", f"/alarm?id={alarm.id}")
    texts = [auditor.get(f"/dashboard{page}").text for page in pages]
    texts.append(server.application().get("/v1/status").text)
    pack = zipfile.ZipFile(io.BytesIO(auditor.get("/dashboard/evidence?month=2027-01").content))
    texts += [pack.read(name).decode() for name in ("evidence.html", "evidence.json")]
    for text in texts:
        assert "Something is up." in text
        assert "giraffe" not in text


def test_whoever_has_read_a_case_record_is_not_given_its_blind_audit(server):
    answer = {"model": "m-1", "predicted": "sales", "confidence": 0.9}
    assert server.ledger.decide("intent", item="t-1", **answer).audited
    server.person("r1", "reviewer")
    assert "sales" in server.person("owner").get("/dashboard/item?id=t-1").text
    assert server.ledger.next_task(reviewer="owner") is None
    assert server.ledger.next_task(reviewer="r1").item == "t-1"


def test_users_text_stays_text(server):
    odd, owner = '<i>"a"&b/?#</i>', server.person("owner")
    server.ledger.decide(
        "urgent", item=odd, model=odd, probability=0.9, content={odd: odd}, cohorts={"source": odd}
    )
    server.ledger.pause("urgent", **OWNER | {"reason": odd})
    for path, query in (("", {}), ("/question", {"name": "urgent"}), ("/item", {"id": odd})):
        text = owner.get(f"/dashboard{path}", params=query).text
        assert "&lt;i&gt;" in text
        assert "<i>" not in text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("?days=0", 400),
        ("/question?name=nothing", 404),
        ("/settings?name=nothing", 404),
        ("/alarm.csv?id=7", 404),
        ("/item?id=nothing", 404),
        ("/alarm?id=99999999999999999999", 404),
        ("/evidence?month=soon", 400),
    ],
)
def test_bad_addresses_are_refused_plainly(server, path, status):
    assert server.person("auditor").get(f"/dashboard{path}").status_code == status


def test_the_first_page_gives_the_loss_of_a_ledgers_only_question(serve, open_ledger, browser):
    ledger = open_ledger(settings=None)
    prices = {"false_yes": 5, "false_no": "amount", "review": 2}
    ledger.configure(one_question(model="m-1", prices=prices))
    decide(ledger, "q", 20, probability=0.001, amount=10.0)
    page = serve(ledger).page(browser, "owner", **PHONE)
    expect(page.get_by_role("heading", name="Loss")).to_be_visible()
    assert "Recall" in page.text_content("main")
    assert fits(page)
