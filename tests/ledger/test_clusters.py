"""A customer's id ties decisions together, and is stored only as a keyed hash."""

from pathlib import Path

import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, SETTINGS, query
from truing import ConflictError, InputError

SCORE = {"model": "m-1", "probability": 0.95}


def clusters(ledger):
    return [cluster for (cluster,) in query(ledger, "SELECT cluster FROM decisions ORDER BY id")]


def table_of(customers, prefix="t", column="customer"):
    ids = [f"{prefix}{n}" for n in range(len(customers))]
    return pl.DataFrame({"id": ids, column: customers}).with_columns(probability=0.95, label=True)


@pytest.mark.parametrize(("one", "same"), [(7, 7.0), ("Acme-7", " ACME-7")])
def test_a_customer_is_the_same_at_every_door(ledger, serve, one, same):
    ledger.decide("urgent", item="a", cluster=one, **SCORE)
    ledger.decide_all([truing.DecisionRequest(question="urgent", item="b", cluster=same, **SCORE)])
    sent = {"question": "urgent", "item": "c", "cluster": one, **SCORE}
    assert serve(ledger).application().post("/v1/decisions", json=sent).status_code == 200
    ledger.decide_many("urgent", table_of([same]), model="m-1")
    past = table_of([same], "p", "account")
    ledger.import_labels("urgent", past, model="m-1", random=True, blind=True, cluster="account")
    ledger.decide("urgent", item="other", cluster="8", **SCORE)
    ledger.decide("urgent", item="alone", cluster=" ", **SCORE)
    *together, other, alone = clusters(ledger)
    assert (len(together), len({*together}), alone) == (5, 1, None)
    assert other not in (None, *together)


def test_a_column_is_used_unasked_only_if_it_holds_ids(open_ledger):
    for values, options, found in (
        ([f"c{n % 30}" for n in range(59)] + [None], {}, 31),
        (["invoice", "receipt"] * 30, {}, 1),
        ([f"c{n % 30}" for n in range(60)], {"cluster": ""}, 1),
    ):
        ledger = open_ledger()
        ledger.decide_many("urgent", table_of(values, column="document"), model="m-1", **options)
        assert len({*clusters(ledger)}) == found


def test_each_ledger_hashes_with_its_own_key():
    found = set()
    for _ in "12":
        with truing.open(":memory:") as ledger:
            ledger.configure({"questions": {"q": {"kind": "yes_no"}}})
            ledger.decide("q", item=1, cluster="acme", **SCORE)
            found.update(clusters(ledger))
    assert len(found) == 2


def test_a_repeat_may_add_or_omit_a_cluster_but_not_change_it(ledger):
    ledger.decide("urgent", item="t0", cluster="acme", **SCORE)
    ledger.decide("urgent", item="old", **SCORE)
    assert ledger.decide("urgent", item="t0", **SCORE).repeat
    assert ledger.decide("urgent", item="old", cluster="acme", **SCORE).repeat
    with pytest.raises(ConflictError, match="another cluster"):
        ledger.decide("urgent", item="t0", cluster="other", **SCORE)
    with pytest.raises(ConflictError, match="another cluster"):
        ledger.decide_many("urgent", table_of(["other"]), model="m-1")
    with pytest.raises(InputError, match="cluster must be"):
        ledger.decide("urgent", item="new", cluster=["a"], **SCORE)


def test_the_id_is_nowhere_in_the_database_an_export_or_a_pack(open_ledger, tmp_path):
    ledger = open_ledger(tmp_path / "truing.db", SETTINGS)
    customers = [f"zebra-{n % 25}" for n in range(50)]
    ledger.decide("urgent", item="a", cluster="zebra-1", content="text", **SCORE)
    ledger.decide_many("urgent", table_of(customers), model="m-1")
    ledger.decide_many("urgent", table_of(customers, "s", "source"), model="m-1", cluster="source")
    ledger.import_labels("urgent", table_of(customers, "p"), model="m-1", random=True, blind=True)
    checkpoint = ledger.evidence("2027-01", tmp_path / "pack").checkpoint
    ledger.export(tmp_path / "all", format="csv", content=True)
    ledger.erase(["a"], **OWNER)
    assert ledger.verify(checkpoint).ok
    in_pack = pl.read_csv(tmp_path / "pack/decisions.csv")["cluster_hash"]
    assert in_pack.to_list() == clusters(ledger)[:101]
    ledger.close()
    files = [path for path in Path(tmp_path).rglob("*") if path.is_file()]
    assert [path.name for path in files if b"zebra" in path.read_bytes()] == []
