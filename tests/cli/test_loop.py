import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.ledgers import query
from tests.loop.office import WATCHED, Office


@pytest.fixture
def office(open_ledger, clock, tmp_path, monkeypatch):
    """An office whose clock is today's, as the commands' is."""
    monkeypatch.chdir(tmp_path)
    clock.now = datetime.now(UTC) - timedelta(seconds=1)
    return lambda lines: Office(open_ledger("truing.db", Office.settings(lines)), clock)


def test_check_proposes_and_an_owner_decides(office, cli):
    office = office('max_error = "10%"')
    office.decide(450)
    office.review()
    assert "Proposal 1: Automate q (m-1)" in cli("check").output
    assert query(office.ledger, "SELECT 1 FROM decision_sets LIMIT 1")  # the Items page is ready
    assert json.loads(cli("check", "--json").output)["proposals"][0]["limit"]["threshold"] > 0.6
    cli("approve", 1, status=2)
    assert "version 1" in cli("approve", 1, "--reason", "Sound.", "--by", "owner").output
    assert "was approved by owner" in cli("decline", 1, "--reason", "No.", status=2).output
    assert "no proposal 7" in cli("approve", 7, "--reason", "Sound.", status=2).output
    assert "stopped" in cli("changed", "q", "--reason", "New rule.", "--retire-labels").output
    assert office.automates() == 0


def test_a_breach_fails_the_check_and_its_items_can_be_listed_and_sent_back(office, cli):
    office = office(WATCHED)
    assert "No alarm is open" in cli("alarms").output
    unseen = office.decide(300, error=0.6).filter(route="automate", audited=False)["id"]
    office.review()
    assert "has stopped" in cli("check", status=1).output
    [alarm] = json.loads(cli("alarms", "--json").output)["alarms"]
    assert alarm["kind"] == "breach"
    assert "Examples" in cli("alarms", 1).output
    cli("alarms", "--send-back", status=2)
    cli("alarms", 1, "--items", "truing.db", status=2)

    done = cli("alarms", 1, "--items", "items.csv", "--send-back", "--fixed", "Reverted.", "--json")

    assert pl.read_csv("items.csv")["id"].to_list() == unseen.to_list()
    assert json.loads(done.output)["sent_back"] == len(unseen)
    assert office.events("fix")[0].reason == "Reverted."
