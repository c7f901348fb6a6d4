"""Work the review screen's main cases in Firefox: ``python -m benchmarks.firefox``.

It needs ``firefox`` and ``geckodriver`` on the path, and speaks WebDriver to the second.
"""

import subprocess
import time
from contextlib import closing, contextmanager

import truing
from tests.ledgers import Clock
from tests.review.teams import decide
from tests.servers import Server, client_for
from tests.web.desks import desk_settings

ENTER = "\ue007"
SLOW = """const send = fetch, delay = () => new Promise((go) => setTimeout(go, 300));
    window.fetch = (...call) => delay().then(() => send(...call));"""
DOWN = "window.fetch = () => Promise.reject(new TypeError());"


class Firefox:
    """One WebDriver session."""

    def __init__(self, client):
        self.client, self.path = client, "/session"
        wanted = {"moz:firefoxOptions": {"args": ["-headless"]}}
        started = self.call("", capabilities={"alwaysMatch": wanted})
        self.path += f"/{started['sessionId']}"
        self.version = started["capabilities"]["browserVersion"]

    def call(self, path, method="POST", /, **body):
        reply = self.client.request(method, self.path + path, json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def run(self, script, *arguments):
        return self.call("/execute/sync", script=script, args=arguments)

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in (shown := self.run("return document.body.innerText")):
            assert time.monotonic() < deadline, f"{text!r} never came. The page says: {shown}"
            time.sleep(0.2)

    def type(self, text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keys", "actions": keys}])

    def click(self, selector, times=1):
        target = self.run("return document.querySelector(arguments[0])", selector)
        steps = [{"type": "pointerMove", "origin": target, "x": 0, "y": 0}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")] * times
        self.call("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def new_tab(self, *, close):
        """Open the page again in another tab, and give the handle of the one that was left."""
        address, left = self.call("/url", "GET"), self.call("/window", "GET")
        handle = self.call("/window/new", type="tab")["handle"]
        if close:
            self.call("/window", "DELETE")
        self.call("/window", handle=handle)
        self.call("/url", url=address)
        return left


@contextmanager
def seated(firefox, *model):
    """Sit a reviewer before the items a to d. What this gives lists the answers recorded."""
    clock = Clock()
    with truing.open(":memory:", clock, seed=1) as ledger, closing(Server(ledger)) as server:
        ledger.configure(desk_settings())
        for item in "abcd":
            decide(ledger, item, *model, content=f"item {item}")
            clock.advance(seconds=1)
        firefox.call("/url", url=server.link("r1", "reviewer"))
        firefox.click("main button")
        firefox.wait_for("item a")
        yield clock, lambda: [each.answer for item in "abcd" for each in ledger.reviews(item)]
        firefox.call("/url", url="about:blank")


def typing_with_delay_and_a_lapsed_lease(firefox):
    values = ["000123", "1234.50", "S-1", "zu"]
    with seated(firefox, 0.3, "x", "number") as (clock, answers):
        firefox.run(SLOW)
        clock.advance(hours=1)
        for item, value in zip("abcd", values, strict=True):
            firefox.wait_for(f"item {item}")
            firefox.type(value + ENTER)
        firefox.wait_for("4 done")
        assert answers() == values


def a_double_click(firefox):
    with seated(firefox) as (_, answers):
        firefox.click(".option:has(.tag)", times=2)
        firefox.wait_for("All saved")
        assert answers() == ["sales"]


def two_tabs(firefox):
    with seated(firefox, 0.3, "1.00", "total") as (_, answers):
        firefox.type("12")
        first = firefox.new_tab(close=False)
        firefox.wait_for("item a")
        firefox.type(f"5.00{ENTER}")
        firefox.wait_for("1 done")
        firefox.call("/window", handle=first)
        firefox.wait_for("taken over elsewhere")
        firefox.type(f"34.50{ENTER}")
        firefox.wait_for("You answered “1234.50”")
        assert answers() == ["5.00"]


def an_outage_and_a_closed_tab(firefox):
    with seated(firefox, 0.3, "2026-01-01", "due") as (_, answers):
        firefox.run(DOWN)
        firefox.type(f"31/02/2026{ENTER}")
        firefox.wait_for("not plainly one date")
        firefox.type("\ue003" * 10 + "03/04/2026")
        firefox.wait_for("Read as 3 April 2026")
        firefox.type(ENTER)
        firefox.wait_for("0 done, 1 to save")
        firefox.new_tab(close=True)
        firefox.wait_for("All saved")
        assert answers() == ["03/04/2026"]


def line_breaks_and_a_correction(firefox):
    with seated(firefox, 0.8, "1 Main St\r\nSpringfield", "address") as (_, answers):
        firefox.type(ENTER)
        firefox.wait_for("item b")
        firefox.type(f"2 Main St{ENTER}S-1{ENTER}1{ENTER}")
        firefox.wait_for("2 done")
        assert answers() == ["1 Main St\r\nSpringfield", "2 Main St"]


CASES = (
    typing_with_delay_and_a_lapsed_lease,
    a_double_click,
    two_tabs,
    an_outage_and_a_closed_tab,
    line_breaks_and_a_correction,
)


def main():
    with subprocess.Popen(["geckodriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            address = driver.stdout.readline().split()[-1]  # "Listening on 127.0.0.1:PORT"
            with client_for(f"http://{address}") as client:
                work_through(Firefox(client))
        finally:
            driver.terminate()
            driver.communicate()


def work_through(firefox):
    try:
        for case in CASES:
            case(firefox)
            print(f"Firefox {firefox.version}: {case.__name__.replace('_', ' ')}: passed")
    finally:
        firefox.call("", "DELETE")


if __name__ == "__main__":
    main()
