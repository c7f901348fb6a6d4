"""The review screen in real Chromium, worked by keyboard alone."""

import pytest
from playwright.sync_api import expect

from tests.review.teams import audits, decide, settings
from tests.web.desks import enter, is_accessible, press, saved, showing
from tests.web.test_review import picture
from truing.inputs.providers.prediction import Region


def test_from_sign_in_through_review_second_review_and_adjudication(desks, clock):
    desk = desks(audit=1, second_review_rate=1)
    decide(desk.ledger, "t", 0.99, content="Someone has used my card")
    first = desk.sit("r1")
    showing(first, "used my card")
    assert is_accessible(first)
    press(first, "2")
    saved(first)
    expect(first.get_by_text("Nothing left to do")).to_be_visible()

    second = desk.sit("r2")
    assert second.locator(".tag").count() == 0
    press(second, "3")
    second.get_by_role("button", name="Sign out").click()
    second.wait_for_url("**/sign-in*")

    judge = desk.sit("a1", "adjudicator", "/adjudicate")
    assert judge.locator(".tag").all_inner_texts() == ["model", "reviewer", "reviewer"]
    press(judge, "g")
    judge.keyboard.type("Unknown use is 3: fraud")
    press(judge, "Enter", "3")
    assert is_accessible(judge)
    press(judge, "3")
    saved(judge)
    assert audits(desk.ledger) == [("settled", "fraud")]
    assert desk.ledger.reviews("t")[-1].error_class == "wrong category"

    decide(desk.ledger, "next", content="Another message")
    first.clock.fast_forward(5_000)
    expect(first.get_by_text("Unknown use is 3: fraud")).to_be_visible()
    clock.advance(hours=16)
    judge = desk.sit("a1", "adjudicator")
    for path, text in (("/guidance", "Your latest rulings"), ("/me", "Which team?")):
        judge.goto(path)
        expect(judge.get_by_role("heading", name=text)).to_be_visible()
        assert is_accessible(judge)


def test_one_key_answers_and_a_slip_is_undone_before_it_is_sent(desks, clock):
    desk = desks()
    decide(desk.ledger, "a", content="first")
    clock.advance(seconds=1)
    desk.ledger.decide("urgent", item="b", model="m-1", probability=0.6, content="second")
    clock.advance(seconds=1)
    decide(desk.ledger, "c", content="third")
    page = desk.sit("r1")
    page.keyboard.down("Enter")
    showing(page, "second")
    press(page, "y")
    showing(page, "third")
    page.keyboard.down("Enter")  # still held, so this is a repeat
    page.keyboard.up("Enter")
    showing(page, "third")
    press(page, "z")
    showing(page, "second")
    assert desk.ledger.reviews("b") == []
    press(page, "n")
    showing(page, "third")
    press(page, "u")
    saved(page)
    assert [r.answer for item in "abc" for r in desk.ledger.reviews(item)] == ["sales", "no", None]
    expect(page.locator("#undo")).to_be_disabled()


def test_typing_finds_one_of_77_labels_and_never_fires_a_shortcut(desks):
    desk = desks()
    decide(desk.ledger, "a", 0.8, "card_lost", "topic", content="first")
    page = desk.sit("r1")
    assert page.get_by_role("option").count() == 77
    assert is_accessible(page)
    page.get_by_text("first").click()
    page.keyboard.type("suz123?+")
    press(page, "Enter")
    expect(page.get_by_text("Nothing in the list fits")).to_be_visible()
    press(page, "Control+a")
    page.keyboard.type("pend topup")
    press(page, "Enter")
    expect(page.get_by_text("Why was “card lost” wrong?")).to_be_visible()
    enter(page, "2")
    saved(page)
    (review,) = desk.ledger.reviews("a")
    assert (review.answer, review.error_class) == ("top_up_pending", "wrong match")


def test_a_documents_fields_come_together_with_their_source(desks):
    desk = desks()
    more = {"attachments": [picture("PDF", 2)], "region": Region(2, 0.25, 0.5, 0.5, 0.1)}
    for item in ("a", "b", "c"):
        decide(desk.ledger, item, 0.8, "1250.00", "total", **more)
        decide(desk.ledger, item)
    page = desk.sit("r1")
    expect(page.locator("canvas.source")).to_be_visible()
    # Both are measured at once, since the page may still be scrolling to the mark.
    mark, sheet = page.locator(".region").last.evaluate(
        "mark => [mark, mark.closest('.page')].map(each => each.getBoundingClientRect().toJSON())"
    )
    assert (mark["y"] - sheet["y"]) / sheet["height"] == pytest.approx(0.5, abs=0.01)
    assert is_accessible(page)
    press(page, "Control+Enter")

    for typed, prompt in (("R 1 250,00", "means the same"), ("12,3x", "not plainly one amount")):
        expect(page.get_by_role("button", name="sales")).to_be_focused()
        press(page, "Enter")
        page.keyboard.type(typed)
        press(page, "Enter")
        expect(page.get_by_text(prompt)).to_be_visible()
        press(page, "Enter")
    expect(page.get_by_text("Why was")).to_be_visible()
    press(page, "Escape", "ArrowDown", "Enter")
    expect(page.get_by_text("Why was")).to_be_visible()
    enter(page, "4")
    saved(page)
    assert [(r.answer, r.error_class) for i in "abc" for r in desk.ledger.reviews(i)[1:]] == [
        ("1250.00", None),
        ("R 1 250,00", None),
        ("not present", "poor source"),
    ]


def test_an_answer_outlasts_a_lost_connection_and_a_reload_and_idle_time_is_not_counted(desks):
    desk = desks()
    decide(desk.ledger, "a", content="first")
    page = desk.sit("r1")
    page.clock.fast_forward(4_000)
    page.mouse.move(5, 5)
    page.clock.fast_forward(3_600_000)
    page.context.set_offline(True)
    press(page, "Enter")
    page.clock.fast_forward(5_100)
    expect(page.locator("#warning")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.reload()
    expect(page.locator("#last")).to_have_text("All saved")
    (review,) = desk.ledger.reviews("a")
    assert review.seconds == pytest.approx(34, abs=0.1)


def test_users_text_stays_text_and_nothing_is_fetched_from_elsewhere(desks):
    desk = desks()
    hostile = '<img src="/trap" onerror="throw 1"> javascript:alert(1) {{ 7 * 7 }}'
    decide(
        desk.ledger, "a", 0.8, hostile, "total", content={hostile: hostile}, attachments=[b"%PDF-"]
    )
    page = desk.sit("r1")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.reload()
    showing(page, hostile)
    expect(page.get_by_text("Page 1 cannot be shown")).to_be_visible()
    page.keyboard.type("5")
    press(page, "Enter")
    expect(page.get_by_text(f"Why was “{hostile}” wrong?")).to_be_visible()
    refusal = {"error": {"message": hostile}}
    page.route("**/answers", lambda route: route.fulfill(status=400, json=refusal))
    enter(page, "1")
    page.clock.fast_forward(5_100)
    expect(page.locator(".refusal p")).to_contain_text(hostile)
    assert page.locator("#desk a[href^=javascript], #desk [onerror]").count() == 0
    assert all(
        url.startswith(page.url.removesuffix("review")) and "trap" not in url for url in asked
    )


def test_accepting_the_rest_takes_no_suggestion_that_is_out_of_sight(desks):
    desk = desks()
    decide(desk.ledger, "a", 0.8, "9" * 900, "total")
    decide(desk.ledger, "a", 0.8, "fee_late", "topic")
    page = desk.sit("r1")
    expect(page.get_by_role("option", name="fee late")).to_be_visible()
    expect(page.get_by_role("option", name="fee lost")).to_be_hidden()
    assert is_accessible(page)
    page.keyboard.type("5")
    press(page, "Enter")
    expect(page.get_by_text(f"Why was “{'9' * 100}…” wrong?")).to_be_visible()


def test_right_to_left_text_reads_from_the_right(desks):
    desk = desks()
    arabic = "استرداد 250 USD من البطاقة"
    desk.ledger.configure(
        settings() | {"questions": {"q": settings()["questions"]["intent"] | {"wording": arabic}}}
    )
    decide(desk.ledger, "a", question="q", content=arabic)
    page = desk.sit("r1")
    ends = """node => [0, node.textContent.length - 1].map(at => {
        const range = new Range();
        range.setStart(node.firstChild, at);
        range.setEnd(node.firstChild, at + 1);
        return range.getBoundingClientRect().left;
    })"""
    for selector in (".part p", ".field h2"):
        first, last = page.locator(selector).evaluate(ends)
        assert first > last
