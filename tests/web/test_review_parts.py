"""Check boxes, a form and a grid on the review screen, worked by keyboard."""

import json

import pytest
from playwright.sync_api import expect

from tests.review.teams import decide
from tests.web.desks import MANY, PHONE, desk_settings, enter, is_accessible, press, saved, visit

MEMBERS = {"item": "text", "quantity": "money", "amount": "money"}
PARTS = {
    "few": {"field_type": "tags", "tags": ["billing", "<b>fraud</b>", "urgent"]},
    "many": {"field_type": "tags", "tags": MANY},
    "any": {"field_type": "tags"},
    "payee": {"field_type": "record", "members": {"name": "text", "due_date": "date"}},
    "lines": {"field_type": "rows", "members": MEMBERS},
}
TEA = {"item": "Green\ntea", "quantity": "2", "amount": "3.50"}
CAKE = {"item": "Cake", "amount": "4.00"}


@pytest.fixture
def desk(desks):
    desk, configured = desks(), desk_settings()
    field = configured["questions"]["total"]
    configured["questions"] |= {n: field | p | {"wording": f"{n}?"} for n, p in PARTS.items()}
    desk.ledger.configure(configured)
    return desk


def answering(desk, page):
    """Give a function that puts one question on the screen, and one that gives its answer."""
    items = []

    def show(question, predicted, confidence=0.8):
        items.append(f"item-{len(items)}")
        decide(desk.ledger, items[-1], confidence, predicted, question, content=items[-1])
        visit(page)

    def answer():
        saved(page)
        [text] = desk.answers(items[-1])
        return text if text == "not present" else json.loads(text)

    return show, answer


def test_tags_are_ticked(desk):
    show, answer = answering(desk, page := desk.sit())
    show("few", ["billing", "urgent"])
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    assert is_accessible(page)
    press(page, "3", "ArrowDown", "Space", "Enter", "1")
    assert answer() == ["<b>fraud</b>", "billing"]

    show("few", ["billing"], 0.3)
    press(page, "Enter")
    expect(page.get_by_text("To answer “No tags”, confirm again")).to_be_visible()
    press(page, "Enter")
    assert answer() == []

    show("many", ["card_lost", "fee_late"])
    enter(page, "pin wr", "fee late", "", "1")
    assert answer() == ["card_lost", "pin_wrong"]

    show("any", ["old"], 0.3)
    enter(page, "a, b", "New", "")
    assert answer() == ["a, b", "New"]


def test_a_form_questions_an_odd_date_and_can_be_absent(desk):
    show, answer = answering(desk, page := desk.sit())
    show("payee", {"name": "Ada"}, 0.3)
    enter(page, "Ada L", "03/04/2026")
    expect(page.get_by_text("not plainly one date")).to_be_visible()
    assert is_accessible(page)
    enter(page, "3 Apr 2026")
    assert answer() == {"name": "Ada L", "due_date": "3 Apr 2026"}

    show("payee", {"name": "Ada"}, 0.3)
    press(page, "Tab", "Tab", "Tab", "Enter")
    assert answer() == "not present"


def test_a_grid_is_accepted_corrected_and_ruled_on(desk):
    show, answer = answering(desk, page := desk.sit())
    show("lines", [TEA, CAKE])
    assert is_accessible(page)
    press(page, "Shift+Enter")
    assert answer() == [TEA, CAKE]

    show("lines", [TEA, CAKE])
    press(page, "Alt+Delete", "ArrowDown")
    enter(page, "green tea", "2", "3.5", "")  # which only moves the line
    assert answer() == [TEA, CAKE]

    show("lines", [TEA, CAKE])
    press(page, "ArrowDown", "ArrowDown")
    enter(page, "Cake", "", "4.00", "", "1")
    assert [line["item"] for line in answer()] == ["Green tea", "Cake", "Cake"]

    show("lines", [CAKE])
    press(page, "Escape", "u")
    saved(page)
    judge = desk.sit("a1", "adjudicator", "/adjudicate", **PHONE)
    expect(judge.get_by_label("item, line 1")).to_have_value("")
    press(judge, "Shift+Tab", "Enter")
    expect(judge.get_by_label("item, line 1")).to_have_value("Cake")
    assert judge.evaluate("document.documentElement.scrollWidth <= innerWidth")
    press(judge, "Enter")
    saved(judge)
    assert json.loads(desk.ledger.decision("lines", "item-3").final) == [CAKE]
