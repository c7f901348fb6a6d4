"""The review screen with a slow or dead link, double clicks, and tasks that go elsewhere."""

import pytest
from playwright.sync_api import expect

from tests.ledgers import OWNER
from tests.review.teams import answer, decide, rule
from tests.web.desks import PHONE, desk_settings, enter, holding, press, saved, showing, visit
from tests.web.test_review import picture
from truing.review import UNSURE


def queue(desk, clock, items, *model, **more):
    """Queue items in order, each with its name for its content."""
    for item in items:
        decide(desk.ledger, item, *model, content=f"item {item}", **more)
        clock.advance(seconds=1)


def queue_invoices(desk, clock, items, confidence=0.3):
    for item in items:
        decide(desk.ledger, item, confidence, "1.00", "total", content=f"item {item}")
        decide(desk.ledger, item, confidence, "A-1", "number")
        clock.advance(seconds=1)


def test_no_key_waits_for_the_server(desks, location, clock):
    desk = desks(location)
    queue_invoices(desk, clock, "ab")
    page = desk.sit()
    with holding(page):
        enter(page, "1234.50", "000123")
        showing(page, "item b")
        enter(page, "7.00", "S-1")
        page.clock.fast_forward(5_100)
        expect(page.locator("#count")).to_have_text("0 done, 2 to save")
        expect(page.locator("#last")).to_have_text("Saving…")
    expect(page.locator("#count")).to_have_text("2 done")
    assert desk.answers("a", "b") == ["1234.50", "000123", "7.00", "S-1"]


def test_a_run_of_documents_is_recorded_as_typed_with_300_ms_of_delay(desks, clock):
    desk = desks()
    queue_invoices(desk, clock, "abcd")
    page = desk.sit()
    link = {"offline": False, "latency": 300, "downloadThroughput": -1, "uploadThroughput": -1}
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", link)
    for item in "abcd":
        showing(page, f"item {item}")
        enter(page, "1234.50", f"000123{item}")
    saved(page)
    assert desk.answers(*"abcd") == [each for i in "abcd" for each in ("1234.50", f"000123{i}")]


def test_a_value_begun_before_its_item_came_is_dropped_whole(desks, clock):
    desk = desks()
    queue(desk, clock, "abc", 0.3, "1.00", "total")
    page = desk.sit()
    with holding(page):
        enter(page, "1.00")
        showing(page, "item b")
        enter(page, "2.00")
        page.keyboard.type("z1")
    showing(page, "item c")
    expect(page.get_by_text("those keys are ignored")).to_be_visible()
    enter(page, "234.50", "3.00")
    saved(page)
    assert desk.answers(*"abc") == ["1.00", "2.00", "3.00"]


def test_typing_on_after_a_correction_neither_skips_nor_picks_a_class(desks, clock):
    desk = desks()
    queue_invoices(desk, clock, "a", 0.8)
    page = desk.sit()
    enter(page, "2.00", "S-1", "1234.50")
    expect(page.get_by_text("First choose from this list")).to_be_visible()
    enter(page, "1", "S-1", "wrong m")
    saved(page)
    given = [(each.answer, each.error_class) for each in desk.ledger.reviews("a")]
    assert given == [("2.00", "misread"), ("S-1", "wrong match")]


def test_letters_act_only_after_escape_where_there_is_a_text_box(desks):
    desk = desks()
    decide(desk.ledger, "a", content="item a")
    decide(desk.ledger, "a", 0.8, "1.00", "total")
    page = desk.sit()
    press(page, "s", "u")
    expect(page.locator(".given-up")).to_have_count(0)
    press(page, "Escape", "s")
    expect(page.locator("#last")).to_have_text("Last: skipped")


@pytest.mark.parametrize("device", [{}, PHONE], ids=["mouse", "touch"])
def test_a_double_click_or_tap_answers_once(desks, clock, device):
    desk = desks()
    queue(desk, clock, "abc")
    page = desk.sit(**device)

    def twice(name):
        page.clock.fast_forward(600)
        box = page.get_by_role("button", name=name).bounding_box()
        x, y = box["x"] + 60, box["y"] + 20
        if device:
            page.touchscreen.tap(x, y)
            page.touchscreen.tap(x + 3, y)
        else:
            page.mouse.dblclick(x, y)

    twice("sales")
    showing(page, "item b")
    twice("fraud")
    twice("misread")
    showing(page, "item c")
    expect(page.locator(".asking")).to_have_count(0)
    saved(page)
    assert desk.answers(*"abc") == ["sales", "fraud"]
    assert desk.ledger.reviews("b")[0].error_class == "misread"


def test_by_touch_there_is_a_way_back_that_keeps_the_suggestion(desks):
    desk = desks()
    decide(desk.ledger, "a", 0.8, "12.50", "total", content="item a")
    decide(desk.ledger, "a", 0.8, "fee_late", "topic")
    page = desk.sit(**PHONE)

    def tap(role, name):
        page.clock.fast_forward(600)
        page.locator(".field.current").get_by_role(role, name=name, exact=True).tap()

    tap("option", "Not present")
    expect(page.get_by_role("button", name="Back")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    tap("button", "Back")
    expect(page.get_by_role("combobox").first).to_have_value("12.50")
    tap("button", "OK")
    tap("option", "card blocked")
    tap("button", "Back")
    tap("option", "fee late suggested")
    saved(page)
    assert desk.answers("a") == ["12.50", "fee_late"]


def test_an_answer_stays_with_its_item_when_another_tab_answers_it(desks, location, clock):
    desk = desks(location)
    queue(desk, clock, "abc", 0.3, "1.00", "total")
    page = desk.sit()
    other = visit(page.context.new_page())
    page.keyboard.type("12")
    enter(other, "5.00")
    saved(other)
    expect(page.locator("#warning")).to_contain_text("answered or taken over elsewhere")
    showing(page, "item a")
    enter(page, "34.50")
    page.clock.fast_forward(5_100)
    expect(page.locator(".refusal")).to_contain_text("“item a”")
    expect(page.locator(".refusal")).to_contain_text("“1234.50”")
    assert desk.answers(*"abc") == ["5.00"]


def test_a_refusal_names_its_item_is_not_counted_and_stays_until_read(desks, clock):
    desk = desks()
    queue(desk, clock, "abc")
    page = desk.sit()
    clock.advance(minutes=30)
    answer(desk.ledger, "colleague", "billing")
    retired = desk_settings(error_classes={"misread": {"retired": True}})
    desk.ledger.configure(retired, **OWNER)
    press(page, "Enter")
    showing(page, "item b")
    press(page, "3", "1")
    page.clock.fast_forward(5_100)
    expect(page.locator("#last")).to_have_text("2 not recorded")
    expect(page.locator("#count")).to_have_text("0 done")
    visit(page)
    expect(page.locator(".refusal", has_text="item a")).to_contain_text("passed to someone else")
    expect(page.locator(".refusal", has_text="item b")).to_contain_text("no error class 'misread'")
    showing(page, "item b")
    page.get_by_role("button", name="Dismiss").first.press("Enter")
    page.get_by_role("button", name="Dismiss").press("Enter")
    press(page, "3", "1")
    saved(page)
    assert desk.answers("a", "b") == ["billing", "fraud"]


def test_after_a_lapsed_lease_each_item_comes_once(desks, location, clock):
    desk = desks(location)
    queue(desk, clock, "abcd")
    page = desk.sit()
    clock.advance(hours=1)
    for item in "abcd":
        showing(page, f"item {item}")
        press(page, "Enter")
    saved(page)
    expect(page.locator("#count")).to_have_text("4 done")
    assert desk.answers(*"abcd") == ["sales"] * 4


def test_answers_outlast_an_outage_and_a_closed_tab(desks, location, clock):
    desk = desks(location)
    queue(desk, clock, "ab")
    page = desk.sit()
    context = page.context
    context.set_offline(True)
    press(page, "Enter")
    showing(page, "item b")
    press(page, "Enter")
    page.clock.fast_forward(5_100)
    expect(page.locator("#warning")).to_contain_text("cannot be reached")
    expect(page.locator("#count")).to_have_text("0 done, 2 to save")
    page.close()
    context.set_offline(False)
    expect(visit(context.new_page()).locator("#last")).to_have_text("All saved")
    assert desk.answers("a", "b") == ["sales", "sales"]


def test_an_answer_whose_acknowledgement_is_lost_is_recorded_and_counted_once(desks, clock):
    desk = desks()
    queue(desk, clock, "a")
    page = desk.sit()
    page.route("**/answers", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "3", "1")
    with page.expect_event("requestfailed"):
        page.clock.fast_forward(5_100)
    desk.ledger.configure(desk_settings(error_classes={"misread": {"retired": True}}), **OWNER)
    page.clock.resume()
    saved(page)
    expect(page.locator("#count")).to_have_text("1 done")
    assert desk.answers("a") == ["fraud"]


def test_offline_a_value_is_shown_as_read_or_questioned(desks):
    desk = desks()
    decide(desk.ledger, "a", 0.3, "1.00", "total")
    decide(desk.ledger, "a", 0.3, "x", "address")
    decide(desk.ledger, "a", 0.3, "2026-01-01", "due")
    page = desk.sit()
    page.context.set_offline(True)
    for odd in ("12o4,5x", "1.234"):
        enter(page, odd)
        expect(page.get_by_text("not plainly one amount")).to_be_visible()
        press(page, "Control+a")
    enter(page, "1.234,5", "Not Present", "31/02/2026")
    expect(page.get_by_text("Read as 1234.50")).to_be_visible()
    expect(page.get_by_text("not plainly one date")).to_be_visible()
    press(page, "Control+a")
    page.keyboard.type("03/04/2026")
    expect(page.get_by_text("Read as 3 April 2026")).to_be_visible()
    page.context.set_offline(False)
    press(page, "Enter")
    saved(page)
    assert [(each.answer, each.standard) for each in desk.ledger.feed().resolutions] == [
        ("1.234,5", "1234.50"),
        ("not present", None),
        ("03/04/2026", "2026-04-03"),
    ]


def test_a_suggestion_with_line_breaks_is_accepted_unchanged_or_corrected_by_line(desks, clock):
    desk = desks()
    queue(desk, clock, "ab", 0.8, "1 Main St\r\nSpringfield\nUSA", "address")
    page = desk.sit()
    press(page, "Enter")
    showing(page, "item b")
    press(page, "Control+End", "Shift+Enter")
    enter(page, "12345", "1")
    saved(page)
    assert [(each.answer, each.changed) for i in "ab" for each in desk.ledger.reviews(i)] == [
        ("1 Main St\r\nSpringfield\nUSA", False),
        ("1 Main St\nSpringfield\nUSA\n12345", True),
    ]


def test_a_note_reaches_the_adjudicator_whose_enter_in_a_box_rules_nothing(desks, clock):
    desk = desks(audit=1)
    queue(desk, clock, "a", 0.99)
    page = desk.sit()
    press(page, "c")
    enter(page, "Sounds <b>stolen</b>")
    press(page, "s")
    expect(page.get_by_text("A note is kept only with an answer")).to_be_visible()
    press(page, "3")
    saved(page)
    judge = desk.sit("a1", "adjudicator", "/adjudicate")
    expect(judge.get_by_text("Sounds <b>stolen</b>")).to_be_visible()
    press(judge, "2", "g")
    enter(judge, "Offers are sales")
    expect(judge.get_by_role("button", name="reviewer slip")).to_be_focused()
    expect(judge.locator("#undo")).to_be_disabled()


def test_guidance_holds_from_the_next_task(desks, clock):
    desk = desks()
    queue(desk, clock, "zabc")
    answer(desk.ledger, "r0", UNSURE)
    rule(desk.ledger, "a1", "fraud")
    page = desk.sit()
    number = desk.ledger.publish_guidance(desk.ledger.reviews("z")[-1].id, "Lost is fraud", by="a1")
    with page.expect_response("**/next"):
        press(page, "Enter")
    showing(page, "item b")
    expect(page.get_by_text("Lost is fraud")).to_be_visible()
    desk.ledger.withdraw_guidance(number, by="a1")
    press(page, "Enter")
    showing(page, "item c")
    expect(page.get_by_text("Lost is fraud")).to_be_hidden()


def test_a_page_that_failed_to_load_ahead_is_tried_again(desks, clock):
    desk = desks()
    queue(desk, clock, "a")
    queue(desk, clock, "b", attachments=[picture("PNG")])
    page = desk.sit()
    page.route("**/pages/0", lambda route: route.abort())
    with page.expect_event("requestfailed", lambda request: "/pages/" in request.url):
        visit(page)
    press(page, "Enter")
    expect(page.locator(".page:not(.waiting) img")).to_be_visible()


def test_an_undone_document_is_sent_again_only_on_purpose_and_caps_lock_is_no_bar(desks, clock):
    desk = desks()
    queue_invoices(desk, clock, "ab")
    page = desk.sit()
    enter(page, "1.00")
    expect(page.locator("#last")).to_have_text("Finish to save")
    enter(page, "A-1")
    showing(page, "item b")
    page.get_by_role("combobox").first.dispatch_event("keydown", {"key": "Z", "ctrlKey": True})
    enter(page, "2.00", "B-2")
    showing(page, "item a")
    expect(page.get_by_role("button", name="Send these answers")).to_be_focused()
    press(page, "Enter")
    saved(page)
    assert desk.answers("a", "b") == ["2.00", "B-2"]


def test_signing_out_sends_what_waits_and_frees_the_rest(desks, clock):
    desk = desks()
    queue(desk, clock, "ab")
    page = desk.sit()
    with page.expect_response("**/next"), page.expect_response("**/hold"):
        press(page, "Enter")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in*")
    assert desk.answers("a") == ["sales"]
    assert desk.ledger.next_task(reviewer="r2").item == "b"
