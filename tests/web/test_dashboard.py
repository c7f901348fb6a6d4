import io
import zipfile

import pytest

from tests.ledgers import OWNER, one_question
from tests.operations import audit, decide, operation
from tests.servers import accessibility_faults
from truing.loop.notices.storage import reconcile_alarms
from truing.loop.results import Alarm


@pytest.fixture
def breached(serve, tmp_path):
    with operation(tmp_path / "truing.db", incidents=[1]) as run:
        while not any(alarm.kind == "breach" for alarm in run.run_day().alarms):
            assert run.day < 10
        yield serve(run.ledger)


@pytest.fixture
def proposing(serve, open_ledger, tmp_path):
    ledger = open_ledger(tmp_path / "truing.db", None)
    ledger.configure(one_question(max_error="10%") | {"review": {"team_of_one": True}})
    decide(ledger, "q", 450, probability=0.99)
    audit(ledger, lambda n: "yes")
    assert ledger.check().proposals
    return serve(ledger)


def raise_alarm(ledger, **fields):
    alarm = Alarm(question="intent", message="Something is up.", action="Look.", **fields)
    ledger.database.write(reconcile_alarms, {}, {(alarm.kind, "x"): alarm}, ledger._now())
    return ledger.alarms()[0]


def test_an_owner_follows_a_breach_to_its_items_and_sends_them_back(breached, browser):
    ledger, page = breached.ledger, breached.page(browser, "owner")
    assert "Stopped" in page.inner_text("main")
    assert accessibility_faults(page) == []
    page.get_by_role("link", name="See the items").click()
    items = ledger.automated_meanwhile(ledger.alarms()[0].id)
    assert accessibility_faults(page) == []
    page.get_by_role("link", name=items[0], exact=True).click()
    assert "Answer that stands" in page.inner_text("main")
    assert accessibility_faults(page) == []
    page.go_back()
    page.get_by_label("Why send them back?").fill("They may be wrong")
    page.get_by_role("button", name="Send back for review").click()
    page.wait_for_selector("html[data-charts=drawn]", state="attached")
    [event] = ledger.events(kind="sent_back")
    assert (event.by, event.reason) == ("owner", "They may be wrong")
    assert 0 < event.detail["items"] <= len(items)
    assert "sent back for review" in page.inner_text("main")
    assert accessibility_faults(page) == []
    assert [problem for problem in page.problems if "style" not in problem] == []


def test_an_owner_approves_pauses_resumes_and_records_a_change(proposing, browser):
    ledger, page = proposing.ledger, proposing.page(browser, "owner")
    assert accessibility_faults(page) == []
    page.get_by_label("Reason").fill("The audits support it")
    page.get_by_label("Reason").press("Enter")
    assert ledger.proposals()
    page.get_by_role("button", name="Approve").click()
    page.get_by_text("Pause automation").click()
    assert ledger.status("q").certificate
    page.get_by_label("Why pause?").fill("Year end")
    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Why resume?").fill("It is over")
    assert ledger.status("q").paused
    page.get_by_role("button", name="Resume").click()
    page.get_by_text("Record a change that").click()
    page.get_by_label("What changed?").fill("A new template")
    page.get_by_label("Retire the earlier labels").check()
    page.get_by_role("button", name="Record the change").click()
    page.get_by_text("earlier labels retired").wait_for()
    assert ledger.status("q").certificate is None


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
    personal = {"person": "giraffe", "evidence": {"reviewer": "giraffe"}}
    alarm = raise_alarm(server.ledger, kind="rubber_stamping", **personal)
    assert "giraffe" in server.person("owner").get(f"/dashboard/alarm?id={alarm.id}").text
    auditor = server.person("auditor")
    pages = ("", "/question?name=intent", f"/alarm?id={alarm.id}")
    texts = [auditor.get(f"/dashboard{page}").text for page in pages]
    texts.append(server.application().get("/v1/status").text)
    pack = zipfile.ZipFile(io.BytesIO(auditor.get("/dashboard/evidence?month=2027-01").content))
    texts += [pack.read(name).decode() for name in ("evidence.html", "evidence.json")]
    assert all("Something is up." in text and "giraffe" not in text for text in texts)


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
        ("/item?id=nothing", 404),
        ("/alarm?id=99999999999999999999", 404),
        ("/evidence?month=soon", 400),
    ],
)
def test_bad_addresses_are_refused_plainly(server, path, status):
    assert server.person("auditor").get(f"/dashboard{path}").status_code == status
