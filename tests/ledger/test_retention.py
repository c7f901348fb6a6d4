import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.ledgers import OWNER, one_question, query
from truing import NotFoundError
from truing.intake.requests import Outcome
from truing.store.contents import read_attachments, read_content

FIELD = {"kind": "field", "model": "m", "threshold": 0.9, "audit_rate": "100%"}


def on_disk(ledger, request):
    """Give the bytes of the tables' files; for SQLite, of the write-ahead log too."""
    if "://" not in ledger.location:
        # Copied by another process, since closing the file here would drop this one's locks.
        paths = Path(ledger.location).parent.glob("truing.db*")
        return subprocess.run(["cat", *paths], capture_output=True, check=True).stdout
    server = request.getfixturevalue("postgresql")
    server.run("CHECKPOINT")
    return b"".join(path.read_bytes() for path in (server.folder / "data/base/5").iterdir())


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
    ledger.erase(ids[::2], **OWNER)
    ledger.erase(ids[::3], values=True, **OWNER)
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
    ledger.erase("a", values=True, **OWNER)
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
    ledger.erase([0, 1, 2], values=True, **OWNER)
    assert ledger.verify().problems == ()
