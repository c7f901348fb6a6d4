"""Tables as other tools write them: their columns, their folders and their frames."""

import json
import re
import shlex
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import truing
from truing import InputError, Question
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored

RANDOM = np.random.default_rng(5)
CHANCE = RANDOM.beta(0.5, 0.5, 200).round(4)
TRUTH = (RANDOM.random(200) < CHANCE).astype(int)
WORDS = np.array(["stay", "left us"])
YES_NO = Question(kind="yes_no", labels=("no", "yes"))


def read(table, question=None, truth=True, **reading):
    return read_scored(table, ReadOptions.of(**reading), question=question, truth=truth)


def answers(cut=0.5):
    answer = (cut <= CHANCE).astype(int)
    return answer, np.where(answer, CHANCE, 1 - CHANCE).round(4)


@pytest.mark.parametrize("cut", [0.3, 0.5, 0.8])
@pytest.mark.parametrize("names", [np.arange(2), WORDS])
@pytest.mark.parametrize("tool", ["PyCaret", "PyCaret, raw", "Hugging Face", "H2O"])
def test_the_models_own_answers_and_confidences_are_read(tool, names, cut):
    answer, confidence = answers(cut)
    each = dict(zip(map(str, names), (1 - CHANCE, CHANCE), strict=True))
    table = {
        "PyCaret": {"prediction_label": names[answer], "prediction_score": confidence},
        "PyCaret, raw": {"prediction_label": names[answer]}
        | {f"prediction_score_{name}": column for name, column in each.items()},
        "Hugging Face": {"label": names[answer], "score": confidence},
        "H2O": {"predict": names[answer]}
        | {"p" * name.isdigit() + name: column for name, column in each.items()},
    }[tool]
    scored = read(table | {"target": names[TRUTH]})
    assert scored.correct.tolist() == (answer == TRUTH).tolist()
    assert scored.confidence == approx(confidence)
    if cut == 0.5:
        assert read(table | {"target": names[TRUTH]}, positive=names[1]).score == approx(CHANCE)


def test_a_probability_beside_its_answer_is_never_turned_round():
    table = {
        "target": WORDS[TRUTH],
        "prediction_label": WORDS[answers()[0]],
        "prediction_score": CHANCE,
    }
    assert read(table).score == approx(CHANCE)
    with pytest.raises(InputError, match="Pass --positive 'left us'"):
        read(table, positive="stay")


def test_h2o_classes_may_be_named_like_other_columns():
    names = np.array(["N", "Y"])
    table = {"predict": names[answers()[0]], "N": 1 - CHANCE, "Y": CHANCE, "actual": names[TRUTH]}
    assert read(table).correct.tolist() == (answers()[0] == TRUTH).tolist()
    assert read(table, YES_NO).score == approx(CHANCE)
    numbered = {"label": TRUTH, "predict": answers()[0], "p0": 1 - CHANCE, "p1": CHANCE}
    assert read(numbered, probability="p0").correct.mean() == approx(read(table).correct.mean())


@pytest.mark.parametrize("options", [[], ["--positive", "left us"]])
def test_the_advice_for_an_answer_under_an_unknown_name_is_right(cli, tmp_path, options):
    answer, confidence = answers()
    table = {"target": WORDS[TRUTH], "verdict": WORDS[answer], "model score": confidence}
    pl.DataFrame(table).write_csv(path := tmp_path / "scores.csv")
    said = " ".join(cli("report", path, *options, status=2).output.split())
    assert "--positive" not in said
    advice = shlex.split(re.search(r"--predicted .*?(?= if)", said)[0].replace("COLUMN", "verdict"))
    found = json.loads(cli("report", path, "--json", *options, *advice).stdout)
    assert found["accuracy"]["estimate"] == approx((answer == TRUTH).mean())


def test_the_advice_to_name_yes_allows_that_the_score_may_be_a_confidence():
    answer, confidence = answers(0.3)
    with pytest.raises(InputError, match=r"--positive stay.*--confidence score instead"):
        read({"target": WORDS[TRUTH], "verdict": WORDS[answer], "score": confidence})


def test_lists_in_a_pandas_frame():
    lists = list(np.c_[1 - CHANCE, CHANCE])
    table = pd.DataFrame({"label": TRUTH, "prediction": answers()[0], "probability": lists})
    assert read(table).score == approx(CHANCE)


def test_a_pipelines_negative_is_never_decided_as_yes():
    table = {"label": ["NEGATIVE"], "score": [0.99]}
    with pytest.raises(InputError, match="--predicted label --confidence score"):
        read(table, YES_NO, truth=False)
    assert read(
        table, YES_NO, truth=False, predicted="label", confidence="score"
    ).score.tolist() == [0.01]
    choice = Question(kind="choice", labels=("NEGATIVE", "POSITIVE"))
    assert read(table, choice, truth=False).predicted.codes.tolist() == [0]
    assert read({"label": TRUTH, "score": CHANCE}, YES_NO, truth=False).score == approx(CHANCE)


def spark_vectors(lists):
    return pl.Series(
        [{"type": 1, "size": None, "indices": None, "values": v} for v in lists.tolist()]
    )


SPARK = {
    "vector": spark_vectors,
    "array": lambda lists: pl.Series(lists.astype(np.float32)),
    "text": lambda lists: pl.Series([str(each).replace(" ", "") for each in lists.tolist()]),
}


@pytest.mark.parametrize("form", SPARK)
def test_spark(form, tmp_path):
    def table(lists, answer, truth):
        columns = {
            "label": truth * 1.0,
            "probability": SPARK[form](lists),
            "prediction": answer * 1.0,
        }
        return pl.DataFrame(columns)

    two = table(np.c_[1 - CHANCE, CHANCE], answers(0.3)[0], TRUTH)
    assert read(two).score.tolist() == read(two, YES_NO).score.tolist() == CHANCE.tolist()
    with pytest.raises(InputError, match="Pass --positive 1"):
        read(two, positive=0)
    lists = np.random.default_rng(1).dirichlet([1, 1, 1], 200)
    three = table(lists, lists.argmax(axis=1), TRUTH)
    for number, part in enumerate(three.iter_slices(150)):
        part.write_parquet(tmp_path / f"part-{number}.parquet")
    scored = read(tmp_path)
    assert scored.confidence == approx(lists.max(axis=1))
    assert scored.correct.tolist() == (lists.argmax(axis=1) == TRUTH).tolist()
    policy = truing.fit(three, threshold=0.6)
    assert truing.apply(policy, tmp_path, tmp_path.parent / f"{form}.csv").automate == sum(
        lists.max(axis=1) >= 0.6
    )
    with pytest.raises(InputError, match="must be the position"):
        read(table(lists, lists.argmax(axis=1) + 1, TRUTH))
    with pytest.raises(InputError, match="add up to 1"):
        read(table(lists * 2, lists.argmax(axis=1), TRUTH))


def test_a_delta_table_gives_its_current_rows_only(tmp_path, monkeypatch):
    table = tmp_path / "scores"
    for scores in ([0.1, 0.2, 0.3], [0.8, 0.9]):
        frame = pl.DataFrame({"probability": scores}).with_columns(region=pl.lit("north"))
        frame.write_delta(table, mode="overwrite", delta_write_options={"partition_by": "region"})
    assert read(table, where="region=north").score.tolist() == [0.8, 0.9]
    assert truing.apply(truing.fit(threshold=0.85), table, tmp_path / "out.csv").automate == 1
    for inside in (table / "**" / "*.parquet", table / "region=north", tmp_path):
        with pytest.raises(InputError, match="Delta table"):
            read(inside)
    monkeypatch.setitem(sys.modules, "deltalake.exceptions", None)
    with pytest.raises(InputError, match="pip install deltalake"):
        read(table)


def write(path, *scores):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"probability": scores}).write_parquet(path)


@pytest.mark.parametrize("marker", ["metadata/00001-a.metadata.json", ".hoodie/hoodie.properties"])
def test_other_tables_that_keep_replaced_files_are_refused(tmp_path, marker):
    write(tmp_path / "data" / "a.parquet", 0.5)
    write(tmp_path / marker, 0.5)
    with pytest.raises(InputError, match="replaced or deleted"):
        read(tmp_path / "data")


def test_parts_come_in_the_order_of_their_numbers_and_without_unfinished_work(tmp_path):
    folder = tmp_path / "_exports"
    for number in (10, 9, 1):
        write(folder / f"_day={number}" / "part.parquet", number / 100)
    write(folder / "_temporary" / "0" / "part.parquet", 0.99)
    for source in (folder, folder / "**" / "*.parquet"):
        assert read(source).score.tolist() == [0.01, 0.09, 0.1]


def test_a_sample_drawn_through_parts_in_the_order_of_their_spelling_goes_on(tmp_path):
    for name, part in zip(("10", "9"), np.split(CHANCE, 2), strict=True):
        write(tmp_path / "scores" / f"{name}.parquet", *part)
    truing.sample({"probability": CHANCE}, tmp_path / "sample", design="uniform", budget=50)
    assert truing.sample(tmp_path / "scores", tmp_path / "sample").blank == 50


def test_a_database_is_called_one(tmp_path):
    with closing(sqlite3.connect(tmp_path / "warehouse")) as database:
        database.execute("CREATE TABLE scores (probability)")
    with truing.open(tmp_path / "live"):
        for source in (tmp_path / "warehouse", tmp_path / "live", "postgresql://me:secret@db/x"):
            with pytest.raises(InputError, match="is a database") as raised:
                truing.evaluate(source)
            assert "secret" not in str(raised.value)


def test_a_dask_frame_is_told_what_to_pass():
    import dask.dataframe as dd

    with pytest.raises(InputError, match="to_parquet"):
        truing.count_table(dd.from_pandas(pd.DataFrame({"probability": CHANCE}), npartitions=2))
