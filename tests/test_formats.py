"""What users stored in format 1 opens whole. The fixtures and these values must never change."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

import truing

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"


@pytest.fixture
def stored(tmp_path):
    path = shutil.copy(FORMAT_1 / "ledger.db", tmp_path)
    with truing.open(path, lambda: datetime(2027, 1, 15, 9, tzinfo=UTC)) as ledger:
        yield ledger


def test_the_ledger_still_holds_its_records(stored):
    assert stored.verify(checkpoint=(FORMAT_1 / "checkpoint.txt").read_text().strip()).ok
    assert len(stored.feed().resolutions) == 74
    assert stored.decision("intent", "t-1").final == "b"
    assert stored.decision("total", "t-19").final == "7001.19"
    assert stored.decision("refund", "r-1").route == "automate"
    assert stored.status("intent").certificate.threshold == 0.9


def test_the_ledger_carries_on(stored):
    assert stored.decide("intent", item="t-0", model="m").route == "manual"  # as it was stored
    new = stored.decide("intent", item="new", model="m", predicted="a", confidence=0.95)
    assert (new.route, new.certified) == ("automate", True)
    while task := stored.next_task(reviewer="r3"):
        stored.submit(
            task.id,
            reviewer="r3",
            answer={"intent": "a", "refund": "approve"}.get(task.question, "1"),
        )
    assert stored.decision("intent", "waiting").final == "a"
    [proposal] = stored.check().proposals
    stored.approve(proposal.id, by="owner", reason="It waited through the upgrade.")
    assert (
        stored.decide("total", item="new", model="m", predicted="1", confidence=0.85).route
        == "automate"
    )
    assert stored.verify().ok


def test_the_settings_file_means_the_same():
    with truing.open(":memory:") as ledger:
        ledger.configure(FORMAT_1 / "truing.toml")
        refund = ledger.decide("refund", item=1, model="m", probability=0.5, amount=5)
        total = ledger.decide("total", item=1, model="m", predicted="1", confidence=0.9)
    assert (refund.route, refund.answer, refund.calibrated) == (
        "automate",
        "approve",
        pytest.approx(0.92),
    )
    assert (total.route, total.inclusion) == ("automate", 0.5)


def test_the_policy_files_decide_the_same():
    tolerance, prices = (
        truing.Policy.load(FORMAT_1 / f"{name}.json") for name in ("tolerance", "prices")
    )
    outcome = tolerance.decide(predicted="sales", confidence=0.95, cohorts={"channel": "email"})
    assert outcome[:5] == ("automate", "sales", pytest.approx(0.9101213560), 0.8772, True)
    outcome = prices.decide(probability=0.6, amount=200)
    assert outcome[:3] == ("automate", "deny", pytest.approx(0.8629821701))
    assert "Platt scaling helps" in str(prices)  # its evidence can still be shown
