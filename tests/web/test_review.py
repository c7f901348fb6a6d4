"""The review screen's calls, over real HTTP."""

import io
import re

import pytest
from PIL import Image

from tests.review.teams import add_known, answer, decide, decide_many, rule, settings
from truing.inputs.providers.region import Region
from truing.review.erasure import erase_items


@pytest.fixture
def served(serve, open_ledger):
    def start(**chosen):
        ledger = open_ledger(settings=None)
        ledger.configure(settings(**chosen))
        return serve(ledger)

    return start


def picture(kind, pages=1, colour="red"):
    images = [Image.new("RGB", (60, 80), colour) for _ in range(pages)]
    more = {"save_all": True, "append_images": images[1:]} if pages > 1 else {}
    images[0].save(output := io.BytesIO(), kind, **more)
    return output.getvalue()


def next_sheet(client, holding=(), path="/review"):
    return client.post(f"{path}/next", json={"holding": [*holding]}).json()["sheet"]


def reply(client, sheet, value, **more):
    answers = [{"id": task["id"], "answer": value, **more} for task in sheet["tasks"]]
    return client.post("/review/answers", json={"answers": answers, "seconds": 6})


def everything_sent(client):
    """Work one item, and give each response's status, headers and body, with its ids masked."""
    responses = [client.get("/review"), client.post("/review/next", json={})]
    sheet = responses[-1].json()["sheet"]
    ids = [task["id"] for task in sheet["tasks"]]
    responses += [client.get(url) for url in sheet["pages"] + sheet["downloads"]]
    responses.append(client.post("/review/hold", json={"holding": ids}))
    responses.append(reply(client, sheet, "1.00", error_class="nonsense"))
    responses += [reply(client, sheet, value) for value in ("1.00", "1.00", "2.00")]
    return [
        (
            each.status_code,
            [header for header in each.headers.items() if header[0] != "date"],
            re.sub(rb"[0-9a-f]{64}|[0-9a-f]{20}", b"ID", each.content),
        )
        for each in responses
    ]


def test_every_blind_task_is_the_same_byte_for_byte_whatever_lies_behind_it(served):
    """So no byte can depend on the purpose, the model's answer or score, or another's answer."""
    look = {"content": "A receipt", "attachments": [picture("PNG")], "question": "total"}
    region = Region(1, 0.1, 0.2, 0.3, 0.4)

    def sent(confidence, predicted="731.46", first=None, **chosen):
        server = served(**chosen)
        decide(server.ledger, "doc-1", confidence, predicted, region=region, **look)
        if first:
            answer(server.ledger, "r0", first)
        server.link("colleague", "adjudicator")
        return everything_sent(server.person("reviewer"))

    manual = sent(0.3)
    assert not re.search(rb"731|doc-1|m-1|audit|manual", b"".join(body for *_, body in manual))
    assert sent(0.99, audit=1) == manual
    assert sent(0.8, "1.00", audit=1) == manual
    assert sent(None, None) == manual
    assert sent(0.8, first="55.20", second_review_rate=1) == manual
    assert sent(0.8) != manual


@pytest.mark.parametrize("confidence", [0.3, 0.8])
def test_a_seeded_task_is_the_same_byte_for_byte_as_a_real_one(served, confidence):
    import polars as pl

    server = served(seeds_per_week=100)
    ids = [f"known-{number}" for number in range(20)]
    known = {"id": ids, "expected": "5.00", "predicted": "6.00", "content": "A receipt"}
    server.ledger.add_known_answers("total", pl.DataFrame(known))
    for number in range(12):
        decide(server.ledger, f"t{number}", confidence, "5.00", "total", content="A receipt")
    client = server.person("reviewer")
    sent = {repr(everything_sent(client)).replace("6.00", "5.00") for _ in range(12)}
    assert len(sent) == 1
    assert 1 < server.ledger.queue("total").review.waiting < 11  # some were seeded


def test_a_document_comes_whole_and_one_blind_field_hides_all_suggestions(served):
    server = served()
    for item, confidence in (("clear", 0.8), ("smudged", 0.3)):
        decide(
            server.ledger, item, confidence, "5.00", "total", content={"Shop": "A", "Lines": [1]}
        )
        decide(server.ledger, item)
    client = server.person("reviewer")
    for suggestions in (["sales", "5.00"], [None, None]):
        sheet = next_sheet(client)
        assert [task["suggestion"] for task in sheet["tasks"]] == suggestions
        assert [part["name"] for part in sheet["parts"]] == ["Shop", "Lines"]
        assert reply(client, sheet, "sales").json() == {"refused": {}}
    assert [review.seconds for review in server.ledger.reviews("clear")] == [3, 3]


def test_one_unwanted_field_does_not_lose_the_others(served):
    from truing.store.tasks import withdraw_tasks

    server = served()
    decide(server.ledger, "doc")
    decide(server.ledger, "doc", question="total")
    sheet = next_sheet(client := server.person("reviewer"))
    server.ledger.database.write(lambda tx: withdraw_tasks(tx, [1], audits=True))
    assert [*reply(client, sheet, "sales").json()["refused"]] == [sheet["tasks"][0]["id"]]
    assert [review.question for review in server.ledger.reviews("doc")] == ["total"]


def test_leases_are_resumed_renewed_and_lost(served, clock):
    server = served()
    decide_many(server.ledger, 2)
    first, other = server.person("r1", "reviewer"), server.person("r2", "reviewer")
    kept = next_sheet(first)
    assert next_sheet(first) == kept
    ids = [kept["tasks"][0]["id"], next_sheet(first, [kept["tasks"][0]["id"]])["tasks"][0]["id"]]
    assert other.post("/review/next", json={}).json() == {"sheet": None, "idle": "taken"}
    clock.advance(minutes=8)
    first.post("/review/hold", json={"holding": ids[:1]})
    clock.advance(minutes=8)
    assert next_sheet(other)["tasks"][0]["id"] == ids[1]
    assert first.post("/review/hold", json={"holding": ids}).json() == {"held": {ids[0]: []}}


def test_files_are_inert_and_only_for_whoever_holds_the_task(served):
    server = served()
    script = b"<script>alert(1)</script>"
    files = [b"GIF89a" + script, picture("PDF", 2), picture("TIFF", 3, "blue"), b"%PDF-" + script]
    decide(server.ledger, "doc", attachments=files)
    sheet = next_sheet(client := server.person("r1", "reviewer"))
    pages = [client.get(url) for url in sheet["pages"]]
    downloads = [client.get(url) for url in sheet["downloads"]]
    assert [page.status_code for page in pages] == [200] * 6 + [404]
    assert [each.content for each in downloads] == files
    for each in pages[:-1] + downloads:
        assert "sandbox" in each.headers["content-security-policy"]
        assert each.headers["x-content-type-options"] == "nosniff"
        assert re.match("image/(gif|png)|application/octet", each.headers["content-type"])
    red, _, blue = Image.open(io.BytesIO(pages[2].content)).getpixel((9, 9))
    assert red > 240 > blue and Image.open(io.BytesIO(pages[5].content)).getpixel((9, 9))[2] == 255
    for url in (f"{sheet['downloads'][1]}/pages/-1", f"{sheet['downloads'][2]}/pages/9"):
        assert client.get(url).status_code == 404
    assert server.person("owner").get(sheet["pages"][0]).status_code == 404
    reply(client, sheet, "sales")
    assert client.get(sheet["pages"][0]).status_code == 404


def test_a_seed_that_is_erased_in_hand_is_lost_like_any_other_task(served):
    server = served(seeds_per_week=100)
    add_known(server.ledger, 9)
    decide_many(server.ledger, 9)
    tasks = server.ledger.next_tasks(reviewer="reviewer", limit=9)
    seed = next(task for task in tasks if task.item.startswith("known"))
    server.ledger.database.write(erase_items, [seed.item], False)
    response = server.person("reviewer").post("/review/hold", json={"holding": [seed.id]})
    assert response.json() == {"held": {}}


def test_guidance_is_shown_once_published_but_never_on_its_own_item(served):
    server = served(audit=1, second_review_rate=1)
    ledger, judge = server.ledger, server.person("a1", "adjudicator")
    decide(ledger, "ruled", 0.99, content="My <b>card</b> is gone")
    answer(ledger, "r1", "fraud")
    rule(ledger, "a1", "fraud")
    assert "&lt;b&gt;card" in judge.get("/guidance").text
    assert "is gone" not in server.person("a2", "adjudicator").get("/guidance").text
    form = {"ruling": ledger.reviews("ruled")[-1].id, "text": "A lost <i>card</i> is fraud."}
    ledger.accounts.set_team("Others", "urgent", by="test")
    outsider = server.person("a3", "adjudicator", team="Others")
    assert outsider.post("/guidance/publish", data=form | {"text": "No."}).status_code == 404
    assert [judge.post("/guidance/publish", data=form).status_code for _ in "12"] == [303, 303]
    assert outsider.post("/guidance/withdraw", data={"number": 1}).status_code == 404

    client = server.person("r2", "reviewer")
    second = next_sheet(client)
    assert second["tasks"][0]["guidance"] == []
    reply(client, second, "fraud")
    decide(ledger, "later")
    assert next_sheet(client)["tasks"][0]["guidance"] == [form["text"]]
    assert "&lt;i&gt;card" in client.get("/guidance").text
    judge.post("/guidance/withdraw", data={"number": 1})
    assert next_sheet(client)["tasks"][0]["guidance"] == []


def test_the_screen_refuses_a_list_or_an_overlong_answer_and_keeps_the_task(served):
    server = served()
    decide(server.ledger, "doc", question="total")
    sheet = next_sheet(client := server.person("reviewer"))
    assert reply(client, sheet, ["x", "y"]).status_code == 400
    overlong = reply(client, sheet, "x" * 10_001)
    assert "10,000" in overlong.json()["refused"][sheet["tasks"][0]["id"]]
    assert server.ledger.reviews("doc") == []
    assert reply(client, sheet, "x" * 10_000).json() == {"refused": {}}
