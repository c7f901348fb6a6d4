"""Sitting people down at the review screen. Its clock stands still until a test moves it."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.review.teams import settings
from tests.servers import accessibility_faults

NOUNS = ("card", "pin", "refund", "top_up", "transfer", "rate", "fee")
STATES = ("blocked", "declined", "failed", "late", "lost", "pending", "wrong", *"abcd")
MANY = [f"{noun}_{state}" for noun in NOUNS for state in STATES]
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
_NOON = 1_800_000_000

expect.set_options(timeout=30_000)


def desk_settings(**chosen):
    """The usual questions, with a long list and a field of each type."""
    configured = settings(**chosen)
    questions = configured["questions"]
    questions["topic"] = questions["intent"] | {"labels": MANY, "wording": "Which topic?"}
    questions["number"] = questions["total"] | {"field_type": "identifier", "wording": "Number?"}
    questions["address"] = questions["total"] | {"field_type": "text", "wording": "Address?"}
    questions["due"] = questions["total"] | {"field_type": "date", "locale": "en_GB"}
    return configured


class Desks:
    """A served ledger, and the browser pages that people have open on it."""

    def __init__(self, server, browser):
        self.server, self.browser, self.ledger, self.pages = server, browser, server.ledger, []
        server.link("a1", "adjudicator")

    def sit(self, name="r1", role="reviewer", path="/review", **context):
        page = self.server.blank_page(self.browser, **context)
        self.pages.append(page)
        cookies = self.server.person(name, role).cookies.items()
        page.context.add_cookies(
            [{"name": n, "value": v, "url": self.server.url} for n, v in cookies]
        )
        page.clock.install(time=_NOON)
        page.clock.pause_at(_NOON + 86_400)
        return visit(page, path)

    def answers(self, *items):
        return [review.answer for item in items for review in self.ledger.reviews(item)]


def visit(page, path="/review"):
    """Open the screen, and wait until it has fetched all that it will."""

    def is_last(response):
        asked = response.url.endswith("/next") and response.request.post_data_json
        return bool(asked and (asked["holding"] or response.json()["idle"]))

    with page.expect_response(is_last):
        page.goto(path)
    page.wait_for_selector(".field, #idle-detail:not(:empty)")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def enter(page, *texts):
    for text in texts:
        page.keyboard.type(text)
        page.keyboard.press("Enter")


def saved(page):
    page.clock.fast_forward(5_100)
    expect(page.locator("#last")).to_have_text("All saved")


def showing(page, text):
    expect(page.get_by_role("region", name="Item")).to_contain_text(text)


@contextmanager
def holding(page):
    """Keep every call of the screen from the server until the end of the block."""
    held = []
    page.route(
        "**/review/*", lambda route: held.append(route) if held is not None else route.continue_()
    )
    yield
    waiting, held = held, None
    for route in waiting:
        route.continue_()


def is_accessible(page):
    page.clock.resume()  # axe needs its timers
    assert accessibility_faults(page) == []
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 600)
    return True
