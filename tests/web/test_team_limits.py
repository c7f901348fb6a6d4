"""A team's limit holds on every page and download that its auditor can reach."""

import html
import io
import re
import zipfile

from tests.ledgers import OWNER
from tests.web.test_review import picture
from truing.loop.notices.storage import reconcile_alarms
from truing.loop.results import Alarm

HIDDEN = ("urgent", "giraffe")
DIRECT = (
    "/dashboard/question?name=urgent",
    "/dashboard/settings?name=urgent",
    "/dashboard/alarm?id=1",
    "/dashboard/alarm.csv?id=1",
    "/dashboard/item?id=giraffe-1",
    "/items?question=urgent",
    "/items.csv?question=urgent",
)


def text_of(response):
    if not response.content.startswith(b"PK"):
        return response.text
    pack = zipfile.ZipFile(io.BytesIO(response.content))
    texts = [pack.read(name).decode(errors="replace") for name in pack.namelist()]
    return re.sub(r"(?s)<script>.*?</script>", "", " ".join(texts))


def test_an_auditor_finds_nothing_of_another_teams_question(server):
    ledger = server.ledger
    ledger.decide("intent", item="shared", model="m", predicted="sales", confidence=0.9)
    ledger.decide("urgent", item="shared", model="m-1", probability=0.99)
    private = {"content": "A giraffe", "attachments": [picture("PNG")]}
    ledger.decide("urgent", item="giraffe-1", model="m-1", probability=0.6, **private)
    ledger.pause("urgent", **OWNER | {"reason": "The giraffe is out"})
    alarm = Alarm(
        kind="error_class",
        evidence={"class": "x"},
        question="urgent",
        message="A giraffe.",
        action="Look.",
    )
    ledger.database.write(reconcile_alarms, {}, {(alarm.kind, "x"): alarm}, ledger._now())
    ledger.accounts.set_team("Cards", "intent", by="test")
    limited, owner = server.person("auditor", team="Cards"), server.person("owner")

    for address in DIRECT:
        assert (owner.get(address).status_code, limited.get(address).status_code) == (200, 404)
    colleague = server.person("colleague", "owner", team="Cards")
    form = {"question": "urgent", "alarm": 1, "reason": "Not mine"}
    for action in ("pause", "resume", "changed", "fix", "send-back"):
        assert colleague.post(f"/dashboard/{action}", data=form).status_code == 404
    seen, waiting = set(), ["/dashboard", "/items.csv", "/dashboard/evidence?month=2027-01"]
    while waiting:
        seen.add(address := waiting.pop())
        response = limited.get(address)
        assert response.status_code == 200, address
        assert [word for word in HIDDEN if word in text_of(response)] == [], address
        links = re.findall(r'<a [^>]*href="(/[^"#]+)', response.text)
        waiting += {*map(html.unescape, links)} - seen - {*waiting}
    assert any(address.startswith("/dashboard/question") for address in seen)
    assert any(address.startswith("/dashboard/item") for address in seen)


def test_a_limited_team_sees_no_share_of_documents_that_tells_of_other_questions(server):
    ledger = server.ledger
    rule = {"kind": "field", "model": "m", "threshold": 0.9, "audit_rate": 1}
    ledger.configure({"questions": dict.fromkeys(("day", "sum", "secret"), rule)})
    for question in ("day", "sum", "secret"):
        ledger.decide(question, item="receipt", model="m", predicted="1", confidence=0.99)
        truth = {"id": ["receipt"], "outcome": ["2" if question == "secret" else "1"]}
        ledger.import_outcomes(question, truth, random=True)
    ledger.accounts.set_team("Cards", ["day", "sum"], by="test")
    limited, owner = server.person("auditor", team="Cards"), server.person("owner")
    for address in ("/dashboard", "/dashboard/question?name=day"):
        pages = [each.get(address).text.lower() for each in (owner, limited)]
        assert [bool(re.search(r"documents (wrong|with)", page)) for page in pages] == [True, False]
    packs = [text_of(each.get("/dashboard/evidence?month=2027-01")) for each in (owner, limited)]
    shares = [re.search(r"anything automated, ([\d.]+)%", pack)[1] for pack in packs]
    assert shares == ["100", "0"]
