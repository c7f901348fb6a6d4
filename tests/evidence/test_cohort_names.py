import json

import polars as pl
import pytest

import truing
from tests.ledgers import query
from truing.store.controls import cohort_names

ODD = ["*", "^.*$", "^(id$", "", "route", "cohort_route", "cohort_*", "=1+1", 'a"b', "index"]


def decide(ledger, names, start=0):
    common = {"question": "urgent", "model": "m-1", "probability": 0.99}
    ledger.decide_all(
        [{**common, "item": n, "cohorts": {name: f"v{n}"}} for n, name in enumerate(names, start)]
    )


def read_lines(path):
    return pl.DataFrame([*map(json.loads, path.read_text().splitlines())])


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_a_cohorts_name_is_only_text(open_ledger, tmp_path, suffix):
    ledger = open_ledger()
    decide(ledger, ODD)
    ledger.export(tmp_path / "whole", format=suffix)
    ledger.evidence("2027-01", folder=tmp_path / "pack")
    read = read_lines if suffix == "jsonl" else getattr(pl, f"read_{suffix}")
    cases = read(tmp_path / "whole" / f"cases.{suffix}")
    ledger.export(tmp_path / "cases.xlsx")
    assert cases["route"].to_list() == ["automate"] * len(ODD)
    for frame in (cases, pl.read_csv(tmp_path / "pack" / "decisions.csv")):
        values = [column.drop_nulls().to_list() for column in frame.get_columns()[-len(ODD) :]]
        assert sorted(values) == [[f"v{n}"] for n in range(len(ODD))]


def test_the_number_of_names_is_limited_at_every_door(ledger, monkeypatch):
    monkeypatch.setattr(cohort_names, "MAX_COHORT_NAMES", 3)
    with pytest.raises(truing.LimitError, match="3 cohort names"):
        decide(ledger, "wxyz")
    decide(ledger, "abc")  # the call that failed has used none up
    rows = {"id": [9], "probability": [0.9], "label": ["yes"], "source": ["app"]}
    for call in (
        lambda: decide(ledger, "w", 5),
        lambda: ledger.decide_many("urgent", rows, model="m-1"),
        lambda: ledger.import_labels("urgent", rows, model="m-1", random=False, blind=False),
    ):
        with pytest.raises(truing.LimitError):
            call()
    decide(ledger, "a", 5)
    assert query(ledger, "SELECT count(*) FROM decisions") == [(4,)]


def test_a_ledger_that_already_has_too_many_names_exports_them_all(
    open_ledger, tmp_path, monkeypatch
):
    ledger, names = open_ledger(), [f"n{n}" for n in range(300)]
    with monkeypatch.context() as patch:
        patch.setattr(cohort_names, "MAX_COHORT_NAMES", 1000)
        decide(ledger, [*names, "n99"])
    decide(ledger, ["n99"], 301)
    ledger.export(tmp_path / "cases.csv")
    ledger.evidence("2027-01", folder=tmp_path / "pack")
    cases = pl.read_csv(tmp_path / "cases.csv")
    assert len({*names} & {*cases.columns}) == 256
    assert cases["n99"].count() == 3
    for frame in (cases, pl.read_csv(tmp_path / "pack" / "decisions.csv")):
        assert {name for each in frame["cohorts"] for name in json.loads(each)} == {*names}
