import json

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import truing
from benchmarks.inputs import choice_frame, yes_no_frame
from truing.analysis import partitions
from truing.errors import InputError
from truing.inputs.output.write import FORMATS
from truing.inputs.table import read_table
from truing.policy.question import Forecaster, Question
from truing.policy.rules import Threshold, TopK

POLICY = truing.Policy(
    question=Question(kind="choice", labels=("billing", "sales")),
    forecaster=Forecaster(model="m-1"),
    rule=Threshold(0.95),
    suggest_at=0.6,
)
YES_NO = Question(kind="yes_no", labels=("no", "yes"))
SCORES = (
    "id,text,predicted,confidence,weight\n"
    "007, Hello ,Billing,0.950,0\n"
    '8,"a, ""b""",sales,70%,junk\n'
    "9,+27 82,sales,0.2,\n"
    "10,,,,\n"
    "11,,other,1,\n"
)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    POLICY.save("policy.json")
    (tmp_path / "scores.csv").write_text(SCORES)
    return tmp_path


def test_rows_are_kept_as_they_were(here, cli):
    summary = json.loads(
        cli("apply", "policy.json", "scores.csv", "-o", "out.csv", "--json").stdout
    )
    added = [
        "route,answer,calibrated",
        "automate,billing,0.95",
        "suggest,sales,0.7",
        "manual,sales,0.2",
        "manual,,",
        "manual,,",
    ]
    lines = [f"{line},{more}" for line, more in zip(SCORES.splitlines(), added, strict=True)]
    assert (here / "out.csv").read_text().splitlines() == lines
    counts = ("rows", "automate", "suggest", "manual", "refusals", "unknown_answers")
    assert [summary[name] for name in counts] == [5, 1, 1, 3, 1, 1]
    piped = cli("apply", "policy.json", "-", input=SCORES)
    assert piped.stdout.splitlines() == lines
    assert "uncertified" in piped.stderr


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_output_format(here, suffix):
    truing.apply("policy.json", "scores.csv", f"out{suffix}")
    table = read_table(f"out{suffix}")
    assert (table.text("id")[0], table.text("route")[0], len(table)) == ("007", "automate", 5)


def test_semicolons_and_decimal_commas_stay(here):
    (here / "de.csv").write_text("predicted;confidence\nsales;0,97\n")
    truing.apply(POLICY, "de.csv", "out.csv")
    assert (here / "out.csv").read_text().endswith("\nsales;0,97;automate;sales;0,97\n")


def test_a_pandas_frame_keeps_its_index_and_its_own_answer_column():
    frame = pd.DataFrame(
        {"predicted": ["sales"] * 2, "confidence": [0.99, 0.1], "answer": [1, 2]}, index=[7, 5]
    )
    decided = truing.apply(POLICY, frame, where="answer=2")
    assert decided.loc[5, ["answer_original", "route", "answer"]].tolist() == [2, "manual", "sales"]
    assert list(frame.columns) == ["predicted", "confidence", "answer"]


@pytest.mark.parametrize("scores", [[0.97, None, 0.02], [None, None], []])
def test_pandas_chooses_the_types_of_the_added_columns(scores):
    policy = truing.fit(threshold=0.9)
    table = pd.DataFrame({"probability": pd.Series(scores, dtype=float)})
    added = truing.apply(policy, pl.from_pandas(table)).drop("probability")
    expected = table.assign(**{column.name: column.to_numpy() for column in added})
    pd.testing.assert_frame_equal(truing.apply(policy, table), expected)
    assert list(table) == ["probability"]


def test_a_pandas_frames_other_columns_are_not_read():
    class Unwritten:
        __str__ = None

    table = pd.DataFrame({"probability": [0.97, 0.5], "shop": ["a", "b"], 3: Unwritten()})
    decided = truing.apply(truing.fit(threshold=0.9), table, where="shop=b")
    assert decided["route"].to_dict() == {1: "manual"}
    assert decided[3][1] is table[3][1]


def test_no_rows_give_no_rows(here):
    (here / "none.csv").write_text("predicted,confidence\n")
    assert truing.apply(POLICY, "none.csv", "out.csv").automation_rate is None
    assert (here / "out.csv").read_text() == "predicted,confidence,route,answer,calibrated\n"


def test_another_models_scores_are_refused():
    table = {"model": ["M-1", "m-2"], "predicted": ["sales"] * 2, "confidence": [1, 1]}
    with pytest.raises(InputError, match=r"from 'm-2'.*--where 'model=m-1'"):
        truing.apply(POLICY, table)
    with pytest.raises(InputError, match="Fit a policy"):
        truing.apply(POLICY, table, where="model=m-1", model="m-3")
    with pytest.raises(InputError, match="one model"):
        truing.apply(msgspec.structs.replace(POLICY, forecaster=Forecaster()), table)
    assert len(truing.apply(POLICY, table, where="model=m-1")) == 1


@pytest.mark.parametrize("output", ["scores.csv", "policy.json", ".", "out.pdf", "no/out.csv"])
def test_users_files_are_not_overwritten(here, cli, output):
    before = {path: path.read_bytes() for path in here.iterdir()}
    cli("apply", "policy.json", "scores.csv", "-o", output, status=2)
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_a_table_is_decided_as_its_items_are():
    frame = choice_frame(3000).cast({"confidence": pl.Float32})
    policy = truing.fit(frame, max_error="5%")
    decided = truing.apply(policy, frame)
    items = zip(frame["predicted"], frame["confidence"].to_numpy(), strict=True)
    route, answer, calibrated, *_ = zip(
        *(policy.decide(predicted=p, confidence=c) for p, c in items), strict=True
    )
    assert (list(route), list(answer)) == (list(decided["route"]), list(decided["answer"]))
    np.testing.assert_allclose(calibrated, decided["calibrated"])
    assert len(set(route)) == 3


def test_a_policy_from_grades_needs_no_answers_but_a_fields_does():
    frame = choice_frame(2000).select(
        label=pl.col("expected") == pl.col("predicted"), probability="confidence"
    )
    policy = truing.fit(frame, max_error="5%", score_is_confidence=True)
    decided = truing.apply(policy, frame)
    assert decided["answer"].null_count() == 2000
    assert "automate" in decided["route"]
    with pytest.raises(InputError, match="no predicted column"):
        truing.apply(truing.Policy(question=Question(kind="field")), frame)


@pytest.mark.parametrize("rule", [Threshold(0.9), TopK(7), TopK(7, "yes")])
def test_batches_give_what_the_whole_does(tmp_path, monkeypatch, rule):
    monkeypatch.setattr(partitions, "BATCH_ROWS", 90)
    policy = truing.Policy(
        question=Question(kind="yes_no", labels=("no", "yes")), rule=rule, suggest_at=0.6
    )
    frame = yes_no_frame(400).with_columns(
        pl.when(pl.col("id") % 97 > 0).then(pl.col("probability").round(1)),
        time=pl.date(2026, 1, pl.col("id") % 3 + 1),
    )
    frame.write_parquet(tmp_path / "in.parquet")
    for output in ("out.parquet", "out/"):
        truing.apply(policy, tmp_path / "in.parquet", f"{tmp_path}/{output}")
        assert_frame_equal(pl.read_parquet(tmp_path / output), truing.apply(policy, frame))


def test_a_rerun_replaces_its_folder_and_nothing_else(here):
    (here / "in").mkdir()
    for name in "abc":
        pl.DataFrame({"predicted": ["sales"], "confidence": [1]}).write_parquet(
            f"in/{name}.parquet"
        )
    truing.apply(POLICY, "in", "out")
    truing.apply(POLICY, "in/[ab].parquet", "out")
    assert len(pl.read_parquet("out")) == 2
    for source, output in (("in", "in/out"), ("in/*.parquet", "in/d.parquet"), ("out", "in")):
        with pytest.raises(InputError, match=r"being read|did not write"):
            truing.apply(POLICY, source, output)


def test_text_stays_text_in_a_spreadsheet(here):
    cells = ["=1+1", " =A1", "@me", "-2+3", "-5", "-1E5", "+0,5", "-$5.00", "plain"]
    truing.apply(
        truing.Policy(question=YES_NO), {"=note": cells, "probability": [0.99] * 9}, "out.csv"
    )
    written = pl.read_csv("out.csv", infer_schema=False)["'=note"].to_list()
    assert written == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert read_table("out.csv").text("'=note").to_list() == [cell.strip() for cell in cells]


@pytest.mark.parametrize("rule", [Threshold(0.9), TopK(3, "yes")])
@pytest.mark.parametrize("late", ["plain", "café", '5" pipe'])
def test_pieces_of_text_give_what_the_whole_does(here, monkeypatch, rule, late):
    monkeypatch.setattr("truing.inputs.formats.lazy_table._CELLS", 1000)
    monkeypatch.setattr("truing.inputs.formats.delimited._HEAD_BYTES", 2000)
    policy = truing.Policy(question=YES_NO, rule=rule)
    rows = [
        f"{n % 3},2024-01-0{n % 5 + 1},{n / 1000},x\n" + "\n" * (n % 7 == 0) for n in range(999)
    ]
    text = f"part,time,probability,note\n{''.join(rows)}1,2024-01-01,0.5,{late}\nTotal,,500,\n"
    (here / "in.csv").write_bytes(text.encode("cp1252"))
    truing.apply(policy, "in.csv", "out.parquet", where="part=1")
    whole = truing.apply(policy, "in.csv", where="part=1")
    assert (len(whole), whole["note"][-1]) == (334, late)
    assert pl.read_parquet("out.parquet").equals(whole)
