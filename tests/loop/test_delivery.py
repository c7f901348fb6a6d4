import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import truing
from tests.loop.office import OWNER, WATCHED
from truing.analysis.examples import messages
from truing.ledger.simulation.scenarios import simulate


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        failing = self.path in self.server.failing
        if not failing:
            self.server.notices.append((self.path, json.loads(body)))
        self.send_response(self.server.failure if failing else 200)
        self.send_header("Location", "/sign-in")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    """A webhook on the loopback address, which keeps what it is sent."""
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.notices, server.failing, server.failure = [], set(), 500
        server.url = f"json://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def breach(office):
    office.decide(300, error=0.6, text="My card number is 4111.")
    office.review()
    return office.check()


def test_an_alarm_is_sent_once_to_each_address_and_again_only_where_it_failed(
    office, receiver, location
):
    notify = f'[loop.notify]\nowner = ["{receiver.url}/a", "{receiver.url}/b"]'
    office = office(WATCHED, notify, location)
    receiver.failing = {"/b"}
    check = breach(office)
    assert (check.delivered, check.undelivered) == (1, 1)
    assert office.check().undelivered == 1
    receiver.failing = set()
    assert office.check().delivered == 0  # it now waits a minute
    assert (office.check(1).delivered, office.check(1).delivered) == (1, 0)
    assert [path for path, _ in receiver.notices] == ["/a", "/b"]
    notice = receiver.notices[0][1]
    assert notice["title"] == "Truing: breach in q (alarm 1)"
    assert check.alarms[0].action in notice["message"]
    assert check.alarms[0].examples[0] in notice["message"]
    assert "4111" not in notice["message"]
    assert receiver.url not in str(office.ledger.events(limit=999))


def test_content_is_sent_only_when_asked_for(office, receiver):
    breach(office(WATCHED, f'[loop]\nsend_content = true\nnotify.owner = "{receiver.url}"'))
    assert "4111" in receiver.notices[0][1]["message"]


def test_an_address_can_come_from_the_environment(office, receiver, monkeypatch):
    monkeypatch.delenv("TEST_ALERTS", raising=False)
    office = office(more='[loop.notify]\nowner = "$TEST_ALERTS"')
    assert office.day(450).undelivered == 1
    monkeypatch.setenv("TEST_ALERTS", receiver.url)
    assert office.check().delivered == 1
    assert "truing approve 1" in receiver.notices[0][1]["message"]


def test_an_error_class_is_sent_to_its_owner_alone(office, receiver):
    notify = f'[loop.notify]\nowner = "{receiver.url}/owner"\nmodel_team = "{receiver.url}/model"'
    office = office('audit_rate = "100%"', notify)
    for name in ("poor source", "misread"):
        office.error_class = name
        office.day(200)
        office.clock.advance(days=8)
    assert [path for path, _ in receiver.notices] == ["/model"]


def test_an_address_that_is_no_url_is_refused_without_being_repeated(office):
    with pytest.raises(truing.InputError, match="not an Apprise URL") as caught:
        office(more='[loop.notify]\nowner = "hunter2"')
    assert "hunter2" not in str(caught.value)


def test_removing_the_owners_address_needs_an_owner(office, receiver):
    office = office(more=f'[loop.notify]\nowner = "{receiver.url}/secret"')
    office.configure('max_error = "10%"')
    [proposal] = office.check().proposals
    assert "secret" not in proposal.summary + str(office.ledger.events())
    assert office.ledger.approve(proposal.id, **OWNER).state == "approved"


def test_a_simulation_sends_nothing(receiver):
    labels = ["billing", "delivery", "fraud", "returns", "sales"]
    settings = {
        "questions": {"q": {"kind": "choice", "labels": labels, "max_error": "20%"}},
        "loop": {"notify": {"owner": receiver.url}},
    }
    assert simulate(messages(500), settings=settings, days=2, slips=0).happenings
    assert not receiver.notices


@pytest.mark.parametrize("scheme", ["json", "form", "xml"])
def test_a_redirect_to_a_sign_in_page_is_no_delivery(office, receiver, scheme):
    receiver.failing, receiver.failure = {"/a"}, 302
    address = receiver.url.replace("json", scheme)
    check = breach(office(WATCHED, f'[loop.notify]\nowner = "{address}/a"'))
    assert (check.delivered, check.undelivered) == (0, 1)
