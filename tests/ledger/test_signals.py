"""Signals at the ledger's doors, under a ranker that was fitted on a file."""

import tomllib
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, query
from tests.loop.signalled import SignalOffice
from tests.servers import Server
from truing.policy.ranker import Ranker

GOOD = {"agrees": True, "second": 0.97, "shop": "Acme"}
SETTINGS = """
[questions.total]
kind = "field"
field_type = "money"
max_error = "5%"
audit_rate = "20%"
signals = ["agrees", "second", "shop", "Length"]
"""


def totals(size, seed=0, first=0):
    rng = np.random.default_rng(seed)
    right = rng.random(size) > 0.15
    value = pl.Series(rng.integers(100, 9999, size)).cast(pl.String)
    return pl.DataFrame(
        {
            "id": [f"d-{first + at}" for at in range(size)],
            "expected": value,
            "confidence": rng.uniform(0.6, 1, size).round(3),
            "agrees": rng.random(size) < np.where(right, 0.95, 0.1),
            "second": rng.beta(1 + 3 * right, 1).round(3),
            "shop": rng.choice(["Acme", "Bolt", "Corner"], size),
        }
    ).with_columns(predicted=pl.when(pl.Series(right)).then(value).otherwise(value + "1"))


@pytest.fixture(scope="module")
def policy():
    signals = ["agrees", "second", "shop", "length"]
    return truing.fit(
        totals(2000), max_error="5%", field_type="money", signals=signals, min_accuracy=0
    )


@pytest.fixture
def ranked(ledger, policy):
    ledger.configure(tomllib.loads(SETTINGS), **OWNER)
    ledger.publish("total", policy, model="m-2", **OWNER)
    return ledger


def decide(ledger, item, signals, predicted="120"):
    scores = {"predicted": predicted, "confidence": 0.9}
    return ledger.decide("total", item=item, model="m-2", signals=signals, **scores)


def test_every_door_decides_as_the_policy_file_does(ranked, policy):
    table = totals(60, seed=1).drop("expected")
    table = table.with_columns(second=pl.when(pl.int_range(60) % 7 > 0).then("second"))
    expected = truing.apply(policy, table)
    assert {*expected["route"]} == {"automate", "suggest", "manual"}
    server = Server(ranked)
    try:
        with truing.connect(server.url, ranked.accounts.add_token("app", by="test")) as remote:
            for at, door in enumerate((ranked, remote)):
                own = table.with_columns(pl.col("id") + f"/table{at}")
                for _ in ("new", "repeated"):
                    decided = door.decide_many("total", own, model="m-2")
                    for name in ("route", "ranker_score"):
                        assert decided[name].equals(expected[name])
                for row, route in zip(table.iter_rows(named=True), expected["route"], strict=True):
                    item, signals = row.pop("id"), {name: row.pop(name) for name in GOOD}
                    made = door.decide(
                        "total", item=f"{item}/{at}", model="m-2", signals=signals, **row
                    )
                    twin = ranked.decision("total", f"{item}/table{at}")
                    assert made == ranked.decision("total", made.item)
                    assert (made.route, made.signals) == (route, twin.signals)
                    assert made.outside == twin.outside
                    assert made.ranker_score == pytest.approx(twin.ranker_score, abs=2e-9)
    finally:
        server.close()
    assert ranked.verify().ok


def test_an_item_that_lacks_a_signal_goes_to_a_person_and_is_told_why(ranked):
    assert decide(ranked, "a", GOOD).route == "automate"
    spelt = {" AGREES": np.True_, "second": np.float32(0.97), "shop": "ACME", "extra": 3}
    assert decide(ranked, "b", spelt).ranker_score == decide(ranked, "a", {}).ranker_score
    for at, bad in enumerate([None, float("nan"), float("inf"), 97, "often", 10**200]):
        made = decide(ranked, at, GOOD | {"second": bad})
        assert (made.route, made.ranker_score, made.threshold) == ("manual", None, None)
        assert made.outside == "The signal 'second' is missing or cannot be read."
    assert decide(ranked, "none", None).outside == "A signal is missing or cannot be read."
    empty = totals(20).drop("expected").with_columns(agrees=None)
    assert {*ranked.decide_many("total", empty, model="m-2")["route"]} == {"manual"}
    assert "The signal 'agrees' is missing" in ranked.case("d-1").stories[0].steps[0].what
    assert ranked.verify().ok


def test_true_is_not_a_second_opinion_of_one_at_any_door(ledger):
    table = totals(2000).with_columns(
        second=pl.when("agrees").then("predicted").otherwise(pl.lit("1"))
    )
    policy = truing.fit(table, max_error="5%", field_type="money", signals=["second"])
    ledger.configure(tomllib.loads(SETTINGS), **OWNER)
    ledger.publish("total", policy, model="m-2", **OWNER)
    assert decide(ledger, "a", {"second": 1}).ranker_score is not None
    assert decide(ledger, "b", {"second": True}).ranker_score is None
    few = totals(5).drop("expected").with_columns(second="agrees")
    assert ledger.decide_many("total", few, model="m-2")["ranker_score"].is_null().all()
    assert ledger.verify().ok


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        (["agrees"], "must map names to values"),
        ({"shop": ["a"]}, "one word or number"),
        ({"shop": "x" * 300}, "limit is 256"),
        ({"shop": "a\ud800"}, "not text"),
        ({7: 1}, "must be text"),
        ({"Shop": 1, "shop ": 2}, "same name"),
        ({f"s{at}": at for at in range(31)}, "limit is 30"),
    ],
)
def test_bad_signals_are_refused_and_nothing_is_recorded(open_ledger, signals, message):
    ledger = open_ledger(":memory:")
    with pytest.raises(truing.InputError, match=message):
        decide(ledger, "a", signals)
    assert ledger.decisions("a") == []


def test_a_review_is_exported_with_the_score_that_met_the_threshold(ranked, tmp_path):
    made = decide(ranked, "a", GOOD | {"agrees": False, "second": 0.2}, "12001")
    assert made.ranker_score < made.threshold < made.score
    ranked.submit(ranked.next_task(reviewer="r1").id, reviewer="r1", answer="120")
    ranked.export_reviews(tmp_path / "reviews.csv")
    assert pl.read_csv(tmp_path / "reviews.csv")["ranker_score"].to_list() == [made.ranker_score]


def test_a_case_record_says_what_each_signal_did(ranked):
    decide(ranked, "a", GOOD | {"agrees": False, "second": 0.2, "pages": 2}, "12001")
    [story] = (case := ranked.case("a")).stories
    odds = {each.signal: each.log_odds for each in story.contributions}
    assert odds.keys() == {"confidence", "length", *GOOD}
    assert odds["agrees"] < -1
    assert story.steps[0].what.startswith("Sent to a person: the ranker's score was under")
    assert "certified for a ranker's score of" in story.in_force
    assert "Against the answer: its odds are divided by" in case.to_html()
    assert "Not used" in case.to_html()


def test_erasure_removes_signals_with_the_values_and_the_record_still_verifies(ranked, tmp_path):
    made = decide(ranked, "a", GOOD | {"shop": "Jane Roe Ltd"})
    ranked.decide("urgent", item="b", model="m-1", probability=0.99, signals={"who": "Jane Roe"})
    checkpoint = ranked.check().checkpoint
    ranked.erase(["a", "b"], values=False, **OWNER)
    ranked.export(tmp_path / "before", format="csv")
    assert (tmp_path / "before" / "signals.csv").read_text().count("Jane Roe") == 2
    ranked.erase(["a", "b"], **OWNER)
    ranked.export(tmp_path / "after", format="csv")
    files = [*(tmp_path / "after").iterdir(), *tmp_path.glob("*.db*")]
    assert not any(b"Jane Roe" in each.read_bytes() for each in files)
    kept = ranked.decision("total", "a")
    assert (kept.signals, kept.ranker_score, kept.route) == ({}, made.ranker_score, made.route)
    assert ranked.case("a").stories[0].contributions == []
    assert ranked.verify(checkpoint=checkpoint).ok


@pytest.mark.parametrize(
    ("change", "problems"),
    [
        ("""body = '{"agrees":false,"second":0.97,"shop":"Acme"}'""", ["ranker_score", "digest"]),
        ("ranker_score = 0.01", ["seal 1", "ranker_score, route"]),
        ("body = NULL, salt = NULL", ["digest"]),
    ],
)
def test_verify_finds_altered_signals(ranked, change, problems):
    decide(ranked, "a", GOOD)
    ranked.check()
    with ranked.database.transaction() as tx:
        tx.execute(f"UPDATE signals SET {change}")
    found = ranked.verify().problems
    assert len(found) == len(problems)
    assert all(part in each for part, each in zip(problems, found, strict=True))


def test_an_import_and_another_models_scores_keep_their_own_signals(ranked):
    ranked.import_labels("total", totals(300), model="m-2", random=True, blind=True)
    ranked.score("total", totals(300).with_columns(shop=pl.lit("Other")), model="m-3")
    counts = "SELECT count(*) FROM signals WHERE (body LIKE '%Other%') = ? GROUP BY forecaster_id"
    assert query(ranked, counts, True) == query(ranked, counts, False) == [(300,)]
    assert ranked.decision("total", "d-0").signals.keys() == GOOD.keys()
    leaky = totals(300, first=300).with_columns(agrees=pl.col("predicted") == pl.col("expected"))
    with pytest.raises(truing.InputError, match="'agrees' gives away the truth"):
        ranked.import_labels("total", leaky, model="m-2", random=False, blind=True)
    assert ranked.decisions("d-300") == []


def test_an_export_can_be_fitted_with_its_signals(ranked, policy, tmp_path):
    ranked.import_labels("total", totals(2000), model="m-2", random=True, blind=True)
    ranked.export(path := tmp_path / "cases.csv", question="total")
    again = truing.fit(path, max_error="5%", field_type="money", signals=policy.ranker.names)
    assert again.signals == policy.signals
    assert again.certificate.automation_rate == pytest.approx(
        policy.certificate.automation_rate, abs=0.05
    )


def test_a_published_ranker_reads_the_questions_own_words_for_yes_and_no(open_ledger):
    rng = np.random.default_rng(0)
    chance = rng.random(3000).round(3)
    right = rng.random(3000) < np.where(chance >= 0.5, 0.99, 0.7)
    table = pl.DataFrame({"probability": chance, "label": ((chance >= 0.5) == right) * 1})
    policy = truing.fit(table, max_error="5%", signals=["answer", "margin"])
    ledger = open_ledger(":memory:", '[questions.q]\nkind = "yes_no"\nlabels = ["deny", "pay"]')
    ledger.publish("q", policy, model="m", **OWNER)
    for each in (0.02, 0.8):
        made, routing = (
            ledger.decide("q", item=f"{each}", model="m", probability=each),
            policy.decide(probability=each),
        )
        assert (made.route, made.ranker_score) == (routing.route, routing.ranker_score)
        assert made == ledger.decision("q", made.item)
    assert made.route == "automate"
    assert ledger.verify().ok


@pytest.mark.parametrize(
    ("names", "message"), [('["answer"]', "erasure"), ('["a", "A"]', "once"), ('[" "]', "once")]
)
def test_settings_refuse_signals_that_cannot_be_used(open_ledger, names, message):
    with pytest.raises(truing.InputError, match=message):
        open_ledger(":memory:", f'[questions.q]\nkind = "field"\nsignals = {names}')


@pytest.mark.parametrize("customers", ["named", "unnamed"])
def test_a_ranker_keeps_no_readable_value_of_one_customer(open_ledger, clock, tmp_path, customers):
    office = SignalOffice(ledger := open_ledger(tmp_path / "a.db", None), clock)
    office.configure('max_error = "10%"\naudit_rate = "50%"\nsignals = ["agrees", "email"]')
    emails = [f"user{at % 40}@example.org" for at in range(600)]
    theirs = np.array(emails) == "user7@example.org"
    table = office.items(600, error=np.where(theirs, 0.9, 0.1)).with_columns(
        email=pl.Series(emails), expected=pl.col("id").replace_strict(office.truth)
    )
    cluster = "email" if customers == "named" else None
    ledger.import_labels("q", table, model="m-1", random=False, blind=True, cluster=cluster)
    while not office.events("learnt"):
        office.day(400, email="none")
    ledger.erase(table["id"].to_list(), **OWNER)
    ledger.export(tmp_path / "export", format="csv")
    ledger.evidence("2027-01", tmp_path / "pack", to=f"{clock.now:%Y-%m}")
    assert ledger.verify().ok
    [learnt] = office.events("learnt")
    ledger.close()
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        assert b"@example.org" not in file.read_bytes(), file
    term = msgspec.convert(learnt.detail["ranker"], Ranker).signals[1]
    if customers == "named":
        assert [*term.offsets] == ["none"]
    else:  # what was learnt still counts
        assert term.offset("User7@example.org") < -1 < term.offset("user8@example.org")
