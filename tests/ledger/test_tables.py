"""Deciding and scoring whole tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.ledgers import OWNER, one_question, query
from truing import ConflictError, InputError, NotFoundError
from truing.intake import table_steps
from truing.policy.policy import Policy
from truing.policy.question import Question
from truing.policy.rules import Flag, TopK
from truing.store.contents import read_content

YES_NO = Question(kind="yes_no", labels=("no", "yes"))


def test_a_number_is_one_id_however_it_is_written(open_ledger):
    ledger = open_ledger()
    for ids in ([7], [7.0], [" 7"], np.float32([7])):
        ledger.decide_many("urgent", {"id": ids, "probability": [1]}, model="m-1")
    assert query(ledger, "SELECT item FROM decisions") == [("7",)]


LABELS = ["a", "b", "c"]
RULES = {
    "threshold": {"threshold": 0.8},
    "flag": {},
    "prices": {
        "prices": {"false_yes": "amount", "false_no": 20, "review": 4},
        "base_rate": {"trained": "50%", "actual": "92%"},
    },
    "choice": {"kind": "choice", "labels": LABELS, "prices": {"error": 10, "review": 2}},
    "matrix": {
        "kind": "choice",
        "labels": LABELS,
        "prices": {
            "matrix": {t: {a: 9 * (t == "a") + 1 for a in LABELS if a != t} for t in LABELS},
            "review": 0.7,
        },
    },
    "field": {"kind": "field", "field_type": "money", "threshold": 0.8},
}


@pytest.mark.parametrize("rule", RULES)
def test_a_table_gets_what_its_rows_would_get_one_by_one(open_ledger, location, rule, monkeypatch):
    monkeypatch.setattr(table_steps, "STEP", 25)
    rng, size = np.random.default_rng(1), 60
    single, whole = open_ledger(settings=None), open_ledger(location, None)
    audits = {"audit_rate": "20%", "audit_multipliers": {"source:scan": 3}}
    for ledger in (single, whole):
        ledger.configure(one_question(model="m", **RULES[rule], **audits))
        if rule == "flag":
            ledger.publish("q", Policy(question=YES_NO, rule=Flag("yes", 0.3)), **OWNER)
    scores = [None, *rng.random(size - 1).round(2).tolist()]
    vectors = rng.dirichlet([0.4] * 3, size)
    columns = {
        "matrix": {f"p_{label}": vectors[:, at] for at, label in enumerate(LABELS)},
        "choice": {"predicted": rng.choice(["A", "b "], size), "confidence": scores},
        "field": {"predicted": rng.choice(["R 1,50", "1.50"], size), "confidence": scores},
    }.get(rule, {"probability": scores})
    table = pl.DataFrame(
        {
            "id": range(size),
            **columns,
            "amount": [*rng.integers(1, 300, size - 1).tolist(), None],
            "Source": (["Scan", "app", None] * size)[:size],
        }
    )
    decided = whole.decide_many("q", table, model="m")
    for at, row in enumerate(table.iter_rows(named=True)):
        given = {"probabilities": vectors[at]} if rule == "matrix" else {n: row[n] for n in columns}
        item = {"item": at, "amount": row["amount"], "cohorts": {"source": row["Source"]}}
        alone = single.decide("q", model="m", **item, **given)
        calibrated = pytest.approx(alone.calibrated)
        assert whole.decision("q", at).to_dict() == alone.to_dict() | {"calibrated": calibrated}
        assert decided["route", "answer", "audited"].row(at) == (
            alone.route,
            alone.answer,
            alone.audited,
        )
    assert decided["route"].n_unique() > 1
    assert whole.decide_many("q", table, model="m").equals(decided.with_columns(repeat=True))
    assert whole.verify().problems == single.verify().problems == ()


def test_prices_go_live_without_labels_and_queue_only_audits(open_ledger):
    ledger = open_ledger(settings=None)
    prices = {"prices": {"false_yes": 5, "false_no": 20}}
    rates = {"base_rate": {"trained": "50%", "actual": "92%"}}
    ledger.configure(one_question(model="m", labels=["deny", "approve"], **prices, **rates))
    table = {"id": range(1000), "probability": np.linspace(0, 0.1, 1000)}
    decided = ledger.decide_many("q", pd.DataFrame(table), model="m")
    odds = table["probability"] / (1 - table["probability"]) * 92 / 8
    assert (decided["answer"] == "approve").to_list() == (odds / (1 + odds) >= 0.2).tolist()
    assert query(ledger, "SELECT DISTINCT route, certified FROM decisions") == [("automate", 0)]
    audits = query(ledger, "SELECT purpose, count(*) FROM tasks GROUP BY 1")
    assert audits == [("audit", decided["audited"].sum())]


def test_a_table_may_repeat_rows_and_mix_them_with_new_ones(ledger):
    ledger.decide("urgent", item="b", model="m-1", probability=0.5)
    table = {"id": ["a", "b", "a", "c"], "probability": [0.99, 0.99, 0.5, 0.01], "route": [1] * 4}
    decided = ledger.decide_many("urgent", table, model="m-1")
    assert decided["route"].to_list() == ["automate", "manual", "automate", "automate"]
    assert decided["repeat"].to_list() == [False, True, True, False]
    assert decided["route_original"].to_list() == [1] * 4
    assert query(ledger, "SELECT item FROM decisions ORDER BY id") == [("b",), ("a",), ("c",)]
    assert len(ledger.decide_many("urgent", {"id": [], "probability": []}, model="m-1")) == 0


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"probability": [0.5]}, "no id column"),
        ({"id": ["a"], "probability": [0.5], "source": ["x" * 300]}, "'source'.*--content"),
        ({"id": ["a", None], "probability": [0.5, 0.5]}, "row 2.*needs an id"),
        ({"id": ["a", "b"], "probability": [0.5, -3]}, "row 2"),
        ({"id": ["a"], "probability": [0.5], "model": ["m-2"]}, "names the model 'm-2'"),
    ],
)
def test_a_bad_table_records_nothing(open_ledger, table, words):
    ledger = open_ledger()
    with pytest.raises(InputError, match=words):
        ledger.decide_many("urgent", table, model="m-1")
    assert query(ledger, "SELECT count(*) FROM decisions") == [(0,)]


def test_top_k_decides_whole_days_and_never_one_item(open_ledger, monkeypatch):
    monkeypatch.setattr(table_steps, "STEP", 2)
    ledger = open_ledger()
    policy = Policy(question=YES_NO, rule=TopK(1, "yes"))
    ledger.publish("urgent", policy, **OWNER)
    days = ["2027-01-01"] * 3 + ["2027-01-02"] * 2
    table = {"id": range(5), "probability": [0.2, 0.1, 0.3, 0.02, 0.01], "time": days}
    routes = ledger.decide_many("urgent", table, model="m-1")["route"]
    assert (routes != "automate").to_list() == [False, False, True, True, False]
    with pytest.raises(InputError, match="whole day"):
        ledger.decide("urgent", item="a", model="m-1", probability=0.5)
    assert (ledger.verify().ok, ledger.verify().ranked) == (True, 5)


def test_scoring_logs_a_candidate_and_routes_nothing(ledger):
    table = {"id": ["a", "b"], "probability": [0.5, 0.99]}
    ledger.decide_many("urgent", table, model="m-1")
    before = [ledger.decisions("a"), query(ledger, "SELECT * FROM tasks")]
    with pytest.raises(NotFoundError, match="'z'"):
        ledger.score("urgent", table | {"id": ["a", "z"]}, model="m-2")
    assert [ledger.score("urgent", table, model=m) for m in ("m-2", "m-2", "m-1")] == [2, 0, 0]
    assert [ledger.decisions("a"), query(ledger, "SELECT * FROM tasks")] == before
    assert query(ledger, "SELECT score FROM scores ORDER BY id") == [(0.5,), (0.99,)]


def test_rows_of_a_data_frame_get_what_the_frame_would(open_ledger):
    frame = pd.DataFrame(
        {
            "id": ["a", "b", "c"],
            "predicted": pd.array(["sales", None, "fraud"], dtype="string"),
            "confidence": pd.array([0.97, 0.9, None], dtype="Float64"),
            "amount": pd.array([5, None, 7], dtype="Int64"),
            "region": [3, None, 4],
            "sent": pd.to_datetime(["2027-01-01", None, "2027-01-02"]),
        }
    )
    whole, singly = open_ledger(), open_ledger()
    whole.decide_many("intent", frame, model="m-1")
    for _, row in frame.iterrows():
        given = row[["predicted", "confidence", "amount"]].to_dict() | {"cohorts": row[["region"]]}
        made = singly.decide("intent", item=row["id"], model="m-1", content=dict(row), **given)
        assert made == whole.decision("intent", row["id"])
    assert whole.decision("intent", "a").cohorts == {"region": "3"}
    with singly.database.read() as tx:
        assert [read_content(tx, item)["sent"] for item in "ab"] == ["2027-01-01T00:00:00", None]


def test_only_columns_that_are_plainly_cohorts_are_recorded_unasked(open_ledger):
    ledger = open_ledger()
    table = {"probability": [0.5], "Source": ["App"], "customer": ["A. Name"]}
    for item, (options, expected) in enumerate(
        [({}, {"source": "app"}), ({"cohorts": ()}, {}), ({"content": "source"}, {})]
    ):
        ledger.decide_many("urgent", table | {"id": [item]}, model="m-1", **options)
        assert ledger.decision("urgent", item).cohorts == expected


@pytest.mark.parametrize("last", ["stored", "a"])
@pytest.mark.parametrize("column", ["amount", "source", "text"])
def test_a_conflict_late_in_a_table_records_nothing(open_ledger, monkeypatch, column, last):
    monkeypatch.setattr(table_steps, "STEP", 2)
    ledger = open_ledger()
    ledger.decide_many("urgent", {"id": ["stored"], "probability": [1], column: [1]}, model="m-1")
    table = {"id": [*"abcd", last], "probability": [1] * 5, column: [1, 1, 1, 1, 2]}
    with pytest.raises(ConflictError, match=repr(last)):
        ledger.decide_many("urgent", table, model="m-1")
    assert query(ledger, "SELECT item FROM decisions") == [("stored",)]
    assert len(ledger.decide_many("urgent", table | {column: [1] * 5}, model="m-1")) == 5
