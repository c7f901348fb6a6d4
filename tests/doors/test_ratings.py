"""A rating that is near enough counts as right at every door."""

import html
import json
import re
import shlex

import numpy as np
import polars as pl
import pytest

import truing
from tests.doors.items import IMPORT, KINDS
from tests.ledgers import OWNER, query
from truing import ConflictError, InputError

STARS = ["1", "2", "3", "4", "5"]


def ratings(count):
    """Give a judge's ratings, which are often one off and now and then further."""
    rng = np.random.default_rng(0)
    truth, sure = rng.integers(1, 6, count), rng.uniform(0.5, 1, count).round(2)
    off = rng.choice([-1, 0, 1], count) + np.where(rng.random(count) > sure + 0.2, 3, 0)
    said = np.clip(truth + off * np.where(truth > 2, -1, 1), 1, 5)
    table = {"id": range(count), "expected": truth, "predicted": said, "confidence": sure}
    return pl.DataFrame(table), abs(said - truth) <= 1


def test_a_rating_that_is_near_enough_is_right_at_every_door(new_ledger, serve, cli, tmp_path):
    table, near = ratings(60)
    assert (table["expected"] == table["predicted"]).mean() < near.mean() < 1
    table.write_csv(path := tmp_path / "ratings.csv")
    assert truing.evaluate(table, within=1).accuracy.count == near.sum()
    assert f'"count": {near.sum()},' in cli("report", path, "--within", "1", "--json").stdout
    scores, truths = table.drop("expected"), dict(table["id", "expected"].cast(pl.String).rows())
    sent = [
        {"question": "q", "model": "m", "item": item, "predicted": said, "confidence": sure}
        for item, said, sure in scores.rows()
    ]
    rule = {"model": "m", "threshold": 0.5, "audit_rate": 1}
    imported, outcomes, audited, pulled = (new_ledger("rating", **rule) for _ in range(4))
    imported.import_labels("q", table, **IMPORT)
    serve(outcomes).application().post("/v1/decisions", json=sent)
    outcomes.import_outcomes("q", table, random=True)
    audited.decide_many("q", scores, model="m")
    while task := audited.next_task(reviewer="a"):
        audited.submit(task.id, reviewer="a", answer=truths[task.item])
    pulled.decide_all(sent)
    pulled.pull_tasks(sheet := tmp_path / "sheet.csv")
    filled = pl.read_csv(sheet, infer_schema=False)
    pulled.push_reviews(filled.with_columns(answer=pl.col("item").replace(truths)), reviewer="a")
    for ledger in (audited, pulled):
        disputes = 0
        while task := ledger.next_adjudication(adjudicator="b"):
            ledger.submit(task.id, reviewer="b", answer=truths[task.item], error_class="misread")
            disputes += 1
        assert disputes == (~near).sum()
    for ledger in (imported, outcomes, audited, pulled):
        stored = query(
            ledger, "SELECT item, correct FROM audits JOIN decisions ON id = decision_id"
        )
        assert dict(stored) == dict(zip(truths, near, strict=True))
        ledger.check()
        assert not ledger.verify().problems
    pack = audited.evidence(f"{audited.status('q').last_day:%Y-%m}", folder=tmp_path / "pack")
    page = html.unescape((tmp_path / "pack/evidence.html").read_text()).replace("<wbr>", "")
    [options] = re.findall(r"truing report decisions.csv ([^<]*)", page)
    again = cli("report", tmp_path / "pack/decisions.csv", *shlex.split(options), "--json")
    assert json.loads(again.stdout)["accuracy"]["count"] == near.sum()
    audited.export(exported := tmp_path / "cases.csv")
    assert truing.evaluate(exported, within=1).accuracy.count == near.sum()
    assert "off by at most 1 counts as right" in " ".join(str(pack).split())
    for ledger in (outcomes, audited, pulled):
        status = ledger.status("q")
        assert status.automated_error.count == status.overturned.count == (~near).sum()
        assert len(ledger.feed().resolutions) == (~near).sum()
        assert "off by at most 1 counts as right" in " ".join(str(status).split())


def test_the_confidence_in_a_rating_covers_its_neighbours_at_every_door(new_ledger, serve):
    shares = dict(zip(STARS, [0.05, 0.1, 0.15, 0.4, 0.3], strict=True))
    table = {"id": [1], "expected": [5]} | {f"p_{star}": [p] for star, p in shares.items()}
    asked = {"question": "q", "model": "m", "item": 1, "probabilities": shares}
    for stated in ({}, {"predicted": "4", "confidence": 0.4}):
        rows = table | {name: [value] for name, value in stated.items()}
        assert truing.evaluate(rows, within=1).mean_confidence == 0.85
        ledgers = [new_ledger("rating") for _ in range(4)]
        ledgers[0].decide_all([asked | stated])
        ledgers[1].decide_many("q", rows, model="m")
        ledgers[2].import_labels("q", rows, **IMPORT)
        serve(ledgers[3]).application().post("/v1/decisions", json=[asked | stated])
        for ledger in ledgers:
            assert query(ledger, "SELECT predicted, score FROM decisions") == [("4", 0.85)]


def test_a_certificate_keeps_the_within_that_it_was_made_with(new_ledger):
    table, _ = ratings(1500)
    policy = truing.fit(table, max_error="5%", within=1, model="m")
    assert policy.certified
    assert not truing.fit(table, max_error="5%").certified
    for settings in ({"within": None}, {"labels": [1, 2, 4, 3, 5]}):
        with pytest.raises(InputError, match="near enough"):
            new_ledger("rating", **settings).publish("q", policy, **OWNER)
    published, decided, unused = (new_ledger("rating") for _ in range(3))
    published.publish("q", policy, **OWNER)
    decided.decide("q", item=1, model="m", predicted=3, confidence=0.9)
    for change in ({"within": 0}, {"labels": [1, 2, 4, 3, 5]}, {"labels": [1, 2, 3, 4]}):
        changed = {"questions": {"q": KINDS["rating"] | change}}
        unused.configure(changed, **OWNER)
        for ledger in (published, decided):
            with pytest.raises(ConflictError, match="name of its own"):
                ledger.configure(changed, **OWNER)
    decided.configure({"questions": {"q": KINDS["rating"] | {"labels": [*STARS, "6"]}}})
