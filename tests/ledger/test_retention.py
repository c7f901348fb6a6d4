import re
import time

import numpy as np
import pytest

import truing
from tests.ledgers import OWNER, one_question, query
from tests.on_disk import on_disk
from truing import ConflictError, NotFoundError, OverloadedError
from truing.intake.requests import Outcome
from truing.ledger import erasing
from truing.store import chain
from truing.store.contents import read_attachments, read_content

FIELD = {"kind": "field", "model": "m", "threshold": 0.9, "audit_rate": "100%"}


def statistics(ledger):
    ledger.summarise()
    tables = ("daily", "daily_audits", "daily_scores")
    kept = [query(ledger, f"SELECT * FROM {table}") for table in tables]
    return kept, sorted(query(ledger, "SELECT decision_id, state, correct, wrong FROM audits"))


def test_erasure_reaches_the_files_and_keeps_the_statistics(open_ledger, location, request):
    ledger, rng = open_ledger(location, None), np.random.default_rng(1)
    ledger.configure(one_question(**FIELD))
    ids = [f"{n:03}" for n in range(120)]
    table = {"id": ids, "predicted": [f"VALUE{n}" for n in ids], "confidence": [0.95] * 120}
    texts = [f"TEXT{n} " + rng.bytes(rng.integers(1, 3000)).hex() + f" TEXT{n}" for n in ids]
    ledger.decide_many("q", table | {"text": texts}, model="m")
    ledger.decide("q", item="000", model="m", attachments=[b"%PDF- TEXT000"])
    ledger.score("q", table, model="m-2")
    with ledger.batch():
        while task := ledger.next_task(reviewer="r1"):
            typed = f"value{task.item}" if int(task.item) % 4 else f"TYPED{task.item}"
            ledger.submit(task.id, reviewer="r1", answer=typed)
        while task := ledger.next_adjudication(adjudicator="a1"):
            ledger.submit(task.id, reviewer="a1", answer=f"TYPED{task.item}")
    ledger.check()
    before, checkpoint = statistics(ledger), ledger.verify().chain.checkpoint
    query(ledger, "ANALYZE contents")
    ledger.erase(ids[::2], values=False, **OWNER)
    ledger.erase(ids[::3], **OWNER)
    data = on_disk(ledger, request)
    left = {
        word: {*re.findall(rf"(?i){word}(\d\d\d)".encode(), data)}
        for word in ("TEXT", "VALUE", "TYPED")
    }
    assert left["TEXT"] == {n.encode() for n in ids if int(n) % 2 and int(n) % 3}
    assert left["VALUE"] == {n.encode() for n in ids if int(n) % 3}
    assert left["TYPED"] == {n.encode() for n in ids[::4] if int(n) % 3}
    assert statistics(ledger) == before
    wrong, right = ledger.decision("q", "000"), ledger.decision("q", "003")
    assert wrong.final != wrong.predicted
    assert right.final == right.predicted == "[erased 1]"
    assert ledger.verify(checkpoint).problems == ()


def test_nothing_brings_erased_content_or_values_back(ledger):
    given = {"model": "m-1", "content": "private", "attachments": [b"%PDF-"]}
    ledger.decide("total", item="a", predicted="5", confidence=0.5, **given)
    with pytest.raises(NotFoundError, match="nothing was erased"):
        ledger.erase(["a", "typo"], **OWNER)
    ledger.erase("a", **OWNER)
    (resolution,) = ledger.feed().resolutions
    assert (resolution.answer, resolution.source) == (None, "erasure")
    assert ledger.next_task(reviewer="r1") is None
    ledger.decide("total", item="a", predicted="5", confidence=0.5, **given)
    ledger.decide("urgent", item="a", probability=1, **given)
    assert ledger.record_outcomes([Outcome("total", "a", "6")]) == 0
    assert ledger.score("total", {"id": ["a"], "predicted": [5], "confidence": [1]}, model="m") == 0
    with ledger.database.read() as tx:
        assert (read_content(tx, "a"), read_attachments(tx, "a")) == (None, [])
    assert ledger.verify().problems == ()


def test_retention_erases_content_and_later_values(open_ledger, location, clock):
    ledger = open_ledger(location, None)
    ledger.configure(one_question(**FIELD) | {"retention": {"content_days": 30, "values_days": 60}})
    ledger.decide("q", item="bare", model="m")
    for item in ("old", "middle", "new"):
        clock.advance(days=31)
        ledger.decide("q", item=item, model="m", predicted="x", confidence=1, content="text")
    for _ in range(2):
        ledger.tidy()
    ledger.decide("q", item="bare", model="m", content="too late to be kept")
    assert query(ledger, "SELECT item FROM contents WHERE body IS NOT NULL") == [("new",)]
    predicted = query(ledger, "SELECT predicted FROM decisions ORDER BY id")
    assert predicted == [(None,), ("[erased 1]",), ("x",), ("x",)]
    assert [event.kind for event in ledger.events(limit=3)] == ["scrub", "erase", "erase"]
    assert ledger.verify().ok


def test_another_currency_is_a_wrong_answer_before_and_after_erasure(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(**FIELD, field_type="money"))
    for item, truth in enumerate(["€5", "5.00", "5 USD"]):
        ledger.decide("q", item=item, model="m", predicted="$5", confidence=1)
        ledger.record_outcomes([Outcome("q", item, truth, random=True)])
    assert query(ledger, "SELECT wrong FROM audits ORDER BY decision_id") == [(1,), (0,), (0,)]
    assert [(each.answer, each.overturned) for each in ledger.feed().resolutions] == [("€5", True)]
    ledger.erase([0, 1, 2], **OWNER)
    assert ledger.verify().problems == ()


def with_content(ledger):
    return [item for (item,) in query(ledger, "SELECT item FROM contents WHERE body IS NOT NULL")]


@pytest.fixture
def kept_90_days(open_ledger, location):
    ledger = open_ledger(location, None)
    ledger.configure(one_question(**FIELD) | {"retention": {"content_days": 90}})
    ledger.decide("q", item="first", model="m", content="text")
    return ledger


@pytest.mark.parametrize(("days", "with_traffic"), [(100, False), (400, False), (400, True)])
def test_a_clock_that_jumps_ahead_erases_nothing(kept_90_days, clock, days, with_traffic):
    ledger = kept_90_days
    ledger.check()
    clock.advance(days=days)
    for item in range(3):
        if with_traffic:
            ledger.decide("q", item=item, model="m")
        assert "clock" in [alarm.kind for alarm in ledger.check().alarms]
        clock.advance(hours=3)
    clock.advance(days=-days)
    assert "clock" not in [alarm.kind for alarm in ledger.check().alarms]
    assert with_content(ledger) == ["first"]


def test_a_jump_is_not_believed_while_new_decisions_bear_the_earlier_date(kept_90_days, clock):
    ledger = kept_90_days
    ledger.tidy()
    for day in range(4):
        ledger.decide("q", item=day, model="m", content="text")
        clock.advance(days=400)  # only the machine that checks is wrong
        ledger.tidy()
        assert [alarm.kind for alarm in ledger.alarms()] == ["clock"]
        clock.advance(days=-399)
    assert len(with_content(ledger)) == 5


def test_decisions_under_a_wrong_system_clock_do_not_vouch_for_it(monkeypatch):
    with truing.open(":memory:") as ledger:
        ledger.configure(one_question() | {"retention": {"content_days": 90}})
        ledger.decide("q", item="first", model="m", content="text")
        ledger.tidy()
        wrong = time.time_ns() + 100 * 86_400 * 10**9
        monkeypatch.setattr("truing.ledger.base.time_ns", lambda: wrong)
        ledger.decide("q", item="later", model="m")
        ledger.tidy()
        assert with_content(ledger) == ["first"]
        assert [alarm.kind for alarm in ledger.alarms()] == ["clock"]


def test_an_honest_gap_is_believed_a_day_later(kept_90_days, clock):
    clock.advance(days=400)
    kept_90_days.tidy()
    [alarm] = kept_90_days.alarms()
    assert "from 2027-01-04 to 2028-02-08" in alarm.message
    assert with_content(kept_90_days) == ["first"]
    clock.advance(days=1)
    kept_90_days.tidy()
    assert (with_content(kept_90_days), kept_90_days.alarms()) == ([], [])


@pytest.mark.parametrize("days", [400, -400])
def test_a_misdated_decision_neither_stops_retention_nor_hurries_it(kept_90_days, clock, days):
    ledger = kept_90_days
    ledger.tidy()
    for item, step in (("misdated", days), ("next", 7 - days)):
        clock.advance(days=step)
        ledger.decide("q", item=item, model="m", content="text")
    ledger.tidy()
    assert [alarm.kind for alarm in ledger.alarms()] == ["clock"] * (days > 0)
    held = []
    for _ in range(13):
        clock.advance(days=7)
        ledger.tidy()
        held.append(len(with_content(ledger)))
    assert held == [3] * 11 + [2 if days > 0 else 1, 0]
    assert ledger.alarms() == []


def test_erasure_takes_values_unless_told_and_says_what_it_kept(ledger):
    for item in "ab":
        ledger.decide("total", item=item, model="m-1", predicted="5", confidence=1)
    whole, partly = ledger.erase("a", **OWNER), ledger.erase("b", values=False, **OWNER)
    assert [ledger.decision("total", item).predicted for item in "ab"] == ["[erased 1]", "5"]
    assert (whole.values, whole.pending, len(whole.kept)) == (True, None, 1)
    assert "Kept: the values of fields" in str(partly)


def test_a_wording_goes_with_the_last_item_that_was_asked_in_it(ledger, request, tmp_path):
    asked = {"a": "About ROSALIND", "b": "About QUENTIN", "c": "About QUENTIN", "d": None}
    for item, wording in asked.items():
        ledger.decide("urgent", item=item, model="m-1", probability=0.5, wording=wording)
    checkpoint = ledger.check().checkpoint
    assert "other items" in ledger.erase(["a", "b", "d"], **OWNER).kept[-1]
    ledger.decide("urgent", item="a", model="m-1", probability=0.5, wording=asked["a"])
    ledger.export(tmp_path / "export", format="csv")
    exported = b"".join(path.read_bytes() for path in (tmp_path / "export").iterdir())
    for data in (on_disk(ledger, request), exported):
        assert (b"ROSALIND" in data, b"QUENTIN" in data) == (False, True)
    assert len(ledger.erase("c", **OWNER).kept) == 1
    assert b"QUENTIN" not in on_disk(ledger, request)
    assert ledger.verify(checkpoint).problems == ()
    query(ledger, "UPDATE forecasters SET wording = 'Other' WHERE wording LIKE 'Does%'")
    assert "forecasters no longer matches" in ledger.verify(checkpoint).problems[0]


def test_retention_erases_wordings_too(kept_90_days, clock):
    kept_90_days.decide("q", item="bare", model="m", wording="About one person")
    kept_90_days.decide("q", item="old", model="m", wording="For all")
    clock.advance(days=91)
    kept_90_days.decide("q", item="new", model="m", wording="For all")
    kept_90_days.tidy()
    wordings = query(kept_90_days, "SELECT wording FROM forecasters ORDER BY id")
    assert wordings == [("",), ("[erased 2]",), ("For all",)]


def test_a_failure_partway_says_how_much_was_erased(ledger, monkeypatch):
    for item in "abc":
        ledger.decide("urgent", item=item, model="m-1", probability=1, content="text")
    erase = erasing.erase_step

    def fail_at_c(tx, items, *rest):
        if "c" in items:
            raise OverloadedError("Busy, so nothing was recorded.")
        erase(tx, items, *rest)

    monkeypatch.setattr(erasing, "_ERASED_AT_ONCE", 2)
    monkeypatch.setattr(erasing, "erase_step", fail_at_c)
    with pytest.raises(OverloadedError, match=r"^The first 2 of 3 items were erased"):
        ledger.erase([*"abc"], **OWNER)
    assert with_content(ledger) == ["c"]


def test_text_that_format_1_sealed_is_kept_and_named_unless_the_chain_is_resealed(ledger, request):
    earlier = ledger.check().checkpoint
    past = {"id": ["a"], "predicted": ["sales"], "confidence": [0.9], "expected": ["fraud"]}
    ledger.decide(
        "intent", item="a", model="m", predicted="sales", confidence=0.9, wording="IMOGEN"
    )
    ledger.import_labels("intent", past, model="m", wording="IMOGEN", random=False, blind=False)
    query(ledger, "UPDATE forecasters SET salt = NULL, digest = NULL WHERE wording = 'IMOGEN'")
    query(ledger, "UPDATE labels SET value = 'call BARNABY', import_id = NULL")
    query(ledger, "UPDATE resolutions SET answer = 'call BARNABY'")
    checkpoint = ledger.check().checkpoint
    assert ["--reseal" in each for each in ledger.erase("a", **OWNER).kept] == [False, True, True]
    assert ledger.verify(checkpoint).chain.ok
    query(ledger, "UPDATE decisions SET amount = 1")
    with pytest.raises(ConflictError, match="does not verify"):
        ledger.erase("a", reseal=True, **OWNER)
    query(ledger, "UPDATE decisions SET amount = NULL")
    with ledger.database.read() as tx:
        under_way = chain.next_seal(tx, 0)
    assert len(ledger.erase("a", reseal=True, **OWNER).kept) == 1
    ledger.database.write(chain.add_seal, under_way)
    assert re.findall(rb"IMOGEN|BARNABY", on_disk(ledger, request)) == []
    assert ledger.verify(earlier).problems == ()
    assert "An erasure on 2027-01-04" in ledger.verify(checkpoint).problems[-1]
    assert len(ledger.erase("a", **OWNER).kept) == 1
