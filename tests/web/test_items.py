"""The Items page and the case record, and what looking at them does to the blind audits."""

import csv
import html
import io
import re

import pytest
from PIL import Image

from tests.review.teams import decide, rows, settings
from tests.servers import accessibility_faults
from truing.ledger import browsing


@pytest.fixture
def site(serve, open_ledger, tmp_path):
    ledger = open_ledger(tmp_path / "items.db", settings=None)
    ledger.configure(settings(audit="100%", total_audit=0))
    ledger.accounts.add("colleague", ["reviewer"], by="test")
    return serve(ledger)


def picture(kind):
    Image.new("RGB", (300, 200), "teal").save(file := io.BytesIO(), kind)
    return file.getvalue()


def downloaded(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def audits_offered(ledger, reviewer):
    tasks = ledger.next_tasks(reviewer=reviewer, limit=100, purposes=["audit"])
    return {task.item for task in tasks}


def test_opening_the_page_or_its_download_shows_no_answer_and_spoils_no_audit(site):
    decide(site.ledger, "a", 0.987, "fraud")
    decide(site.ledger, "b", 0.765, "fraud")
    owner = site.person("owner")
    for path in ("/items", "/items?state=waiting", "/items.csv"):
        text = owner.get(path).raise_for_status().text
        assert "suggest" in text
        assert not re.search("fraud|987|765", re.sub(r'"[^"]*"', "", text))
    assert audits_offered(site.ledger, "owner") == {"a", "b"}


def test_the_page_is_the_same_whether_or_not_its_items_are_audits(serve, open_ledger, tmp_path):
    seen = []
    for rate in (0, "100%"):
        ledger = open_ledger(tmp_path / f"{rate}.db", settings=None)
        ledger.configure(settings(audit=rate))
        for number, confidence in enumerate((0.99, 0.8, 0.3, 0.8)):
            assert decide(ledger, number, confidence).audited == bool(rate)
        owner = serve(ledger).person("owner")
        replies = [owner.get("/items"), owner.get("/items?state=waiting"), owner.post("/items")]
        tables = [re.search("<table>.*</table>", each.text, re.DOTALL)[0] for each in replies]
        seen.append([*tables, owner.get("/items.csv").text, owner.post("/items.csv").text])
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    "way", ["POST /items?item=a", "POST /items.csv?text=one", "GET /dashboard/item?id=a"]
)
def test_seeing_an_answer_ends_blindness_for_that_item_alone(serve, open_ledger, location, way):
    ledger = open_ledger(location, settings=None)
    ledger.configure(settings(audit="100%"))
    ledger.accounts.add("colleague", ["reviewer"], by="test")
    decide(ledger, "a", 0.99, "fraud", content="one")
    decide(ledger, "b", 0.99, "fraud", content="two")
    assert "fraud" in serve(ledger).person("owner").request(*way.split()).text
    assert audits_offered(ledger, "owner") == {"b"}
    assert audits_offered(ledger, "colleague") == {"a"}


def test_someone_who_only_audits_sees_the_answers_at_once(site):
    decide(site.ledger, "a", 0.99, "fraud")
    auditor = site.person("auditor")
    assert "fraud" in auditor.get("/items").text
    assert downloaded(auditor.get("/items.csv"))[0]["final"] == "fraud"
    assert rows(site.ledger, "SELECT * FROM claims") == []


def test_a_team_sees_only_its_questions(site):
    decide(site.ledger, "both", predicted="fraud")
    decide(site.ledger, "both", predicted="12.50", question="total")
    decide(site.ledger, "other", attachments=[picture("PNG")])
    site.ledger.accounts.set_team("invoices", ["total"], by="test")
    auditor = site.person("auditor", team="invoices")
    for path in ("/items", "/items.csv", "/items?item=both", "/dashboard/item?id=both"):
        text = auditor.get(path).text
        assert "12.50" in text
        assert not re.search("intent|fraud|id=other", text)
    hidden = ["/items?question=intent", "/items.csv?question=intent", "/dashboard/item?id=other"]
    for path in [*hidden, "/dashboard/item/file?id=other&position=0&page=0"]:
        assert auditor.get(path).status_code == 404


def test_pages_keep_their_filters_and_a_download_is_whole_or_refused(site, monkeypatch):
    with site.ledger.batch():
        for number in range(120):
            decide(site.ledger, number, cohorts={"shop": f"a&{number % 2}"})
    owner, path, listed = site.person("owner"), "/items?cohort=shop&value=A%260", []
    while path:
        text = owner.get(path).text
        listed += re.findall(r"/dashboard/item\?id=(\d+)", text)
        older = re.search(r'href="([^"]*)" rel="next"', text)
        path = older and html.unescape(older[1])
    assert listed == [str(number) for number in range(118, -1, -2)]
    monkeypatch.setattr(browsing, "MAX_LIMIT", 20)
    monkeypatch.setattr(browsing, "MAX_DOWNLOAD", 60)
    whole = downloaded(owner.get("/items.csv?cohort=shop&value=A%260"))
    assert [row["item"] for row in whole] == listed
    assert "too much for one download" in owner.post("/items.csv").text
    assert rows(site.ledger, "SELECT * FROM claims") == []
    assert downloaded(owner.get("/items.csv?state=overturned")) == []


def test_users_text_stays_text(site):
    text = '=HYPERLINK("x") <b id=x>é'
    decide(
        site.ledger, text, predicted="@SUM(1)", question="total", content=text, cohorts={"=a": "+b"}
    )
    auditor = site.person("auditor")
    [row] = downloaded(auditor.get("/items.csv"))
    assert (row["item"], row["excerpt"]) == (f"'{text}", f"'{text}")
    assert (row["predicted"], row["cohort:=a"]) == ("'@SUM(1)", "'+b")
    for reply in (
        auditor.get("/items", params={"text": text}),
        auditor.get("/dashboard/item", params={"id": text}),
    ):
        assert "&lt;b id=x&gt;" in reply.text and "<b id=x>" not in reply.text


def test_a_mistaken_filter_keeps_the_form(site):
    reply = site.person("owner").get("/items?since=2027-02-01&until=2027-01-01&text=kept")
    assert reply.status_code == 400
    assert "Swap them" in reply.text and 'value="kept"' in reply.text


def test_on_a_phone_a_row_leads_to_the_case_record_with_its_pictures(site, browser):
    files = [picture("PNG"), picture("PDF")]
    decide(site.ledger, "a/1 #?", 0.8, "fraud", content={"subject": "x" * 300}, attachments=files)
    decide(site.ledger, "b", 0.99)
    page = site.page(browser, "owner", viewport={"width": 390, "height": 800})
    page.get_by_role("link", name="Items", exact=True).click()
    page.get_by_label("State").select_option("Waiting")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**/*state=waiting*")
    page.get_by_role("button", name="Show this page’s answers").click()
    page.get_by_text("fraud").wait_for()
    assert page.locator("tbody tr").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert accessibility_faults(page) == []
    page.get_by_role("link", name="a/1 #?").click()
    for number in (1, 2):
        image = page.get_by_alt_text(f"Attachment {number}, page 1")
        assert image.evaluate("i => (i.loading = 'eager', i.decode().then(() => i.naturalWidth))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (accessibility_faults(page), page.problems) == ([], [])
