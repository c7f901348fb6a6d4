import os
import signal
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import truing
from benchmarks.inputs import yes_no_frame
from truing.analysis import partitions
from truing.analysis.apply.rows import ApplyJob
from truing.analysis.examples import totals
from truing.analysis.partitions import partition
from truing.errors import InputError
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored
from truing.policy.question import Question
from truing.policy.rules import Threshold

POLICY = truing.Policy(question=Question(kind="yes_no", labels=("no", "yes")), rule=Threshold(0.9))


def folder_of(path, *tables):
    path.mkdir()
    for number, table in enumerate(tables):
        pl.DataFrame(table).write_parquet(path / f"{number:02}.parquet")
    (path / "_SUCCESS").touch()
    return path


def contents(scored):
    return scored.start, scored.score.tolist(), scored.expected.codes.tolist()


def test_batches_add_up_to_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "BATCH_ROWS", 70)
    frame = yes_no_frame(500, cohorts=2, labelled=0.5).sort("label")
    folder = folder_of(tmp_path / "in", frame[:200], frame[:0], frame[200:])
    reading = ReadOptions(where="region=region_1")
    starts, scores, truths = zip(
        *partition(folder / "*.parquet", reading).each(contents), strict=True
    )
    whole = read_scored(frame, reading)
    assert np.concatenate(scores).tolist() == whole.score.tolist()
    assert np.concatenate(truths).tolist() == whole.expected.codes.tolist()
    assert list(starts) == np.cumsum([0, *map(len, scores[:-1])]).tolist()


def test_every_batch_is_read_the_same_way(tmp_path):
    low = {"label": ["ham"], "p_spam": [0.2]}
    high = {"label": ["Spam", "ham", "spam"], "p_spam": [91, 3, 80]}
    parts = partition(folder_of(tmp_path / "in", low, high), ReadOptions())
    assert list(parts.each(contents)) == [(0, [0.002], [0]), (1, [0.91, 0.03, 0.8], [1, 0, 1])]


def test_a_fault_names_its_file_and_row(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "BATCH_ROWS", 2)
    folder = folder_of(tmp_path / "in", {"p": [0.5]}, {"p": [0.1, 0.2, 0.3, 1.7]})
    with pytest.raises(InputError, match=r"01\.parquet, row 4"):
        list(partition(folder, ReadOptions()).each(len))


def test_a_file_without_scores_is_not_a_file_of_refusals(tmp_path):
    folder = folder_of(tmp_path / "in", {"p": [0.5]}, {"other": [1]})
    with pytest.raises(InputError, match=r"01\.parquet.*'p'"):
        list(partition(folder, ReadOptions()).each(len))
    with pytest.raises(InputError, match=r"01\.parquet.*'p'"):
        read_scored(folder)


def test_folders_named_for_models(tmp_path):
    for model in "ab":
        folder_of(tmp_path / f"model={model}", {"id": [1, 2], "p": [0.5, 0.6]})
    with pytest.raises(InputError, match="--where 'model=a'"):
        partition(tmp_path, ReadOptions())
    parts = partition(tmp_path, ReadOptions(where="model=b"))
    assert (parts.models, list(parts.each(len))) == (("b",), [2])


def test_a_cluster_needs_parquet(cluster):
    with pytest.raises(InputError, match="not Parquet"):
        partition({"p": [0.5]}, ReadOptions(), scheduler=cluster.scheduler_address)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as local:
        yield local


@pytest.fixture
def scores(tmp_path):
    return folder_of(tmp_path / "in", *yes_no_frame(6000).iter_slices(1000))


def test_a_cluster_gives_what_one_machine_does(cluster, scores, tmp_path):
    def summary(scored):
        return scored.start, scored.score.sum(), np.nansum(scored.correct)

    address = cluster.scheduler_address
    here, there = (
        list(partition(scores, ReadOptions(), scheduler=at).each(summary)) for at in (None, address)
    )
    assert here == there
    truing.apply(POLICY, scores, tmp_path / "here.csv")
    truing.apply(POLICY, scores, tmp_path / "there.csv", scheduler=address)
    assert (tmp_path / "here.csv").read_bytes() == (tmp_path / "there.csv").read_bytes()


def test_workers_keep_a_policy_to_its_population(cluster, tmp_path):
    table = yes_no_frame(3000).with_columns(shop=pl.col("id") % 3)
    policy = truing.fit(table, threshold=0.5, where="shop=1")
    folder = folder_of(tmp_path / "in", *table.iter_slices(1000))
    applied = truing.apply(policy, folder, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert (applied.automate, applied.manual, applied.outside) == (1000, 2000, 2000)


def test_a_workers_complaint_reaches_the_caller_and_writes_nothing(cluster, scores, tmp_path):
    yes_no_frame(1).with_columns(probability=1.7).write_parquet(scores / "99.parquet")
    with pytest.raises(InputError, match=r"99\.parquet, row 1"):
        truing.apply(POLICY, scores, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_killed_worker_loses_and_doubles_nothing(cluster, scores, tmp_path, monkeypatch):
    def write_then_die_once(flag, write, job, folder, task):
        counts = write(job, folder, task)
        if task.number == 3 and not flag.exists():
            flag.touch()
            (folder / ".half-written.parquet").write_bytes(b"PAR1")
            os.kill(os.getpid(), signal.SIGKILL)
        return counts

    flag, real_map = tmp_path / "killed", partitions.Runner.map

    def sabotaged(runner, function, tasks):
        if getattr(function.func, "__name__", "") == "write":
            function = partial(
                write_then_die_once, flag, ApplyJob.write, function.func.__self__, *function.args
            )
        return real_map(runner, function, tasks)

    monkeypatch.setattr(partitions.Runner, "map", sabotaged)
    applied = truing.apply(POLICY, scores, tmp_path / "out", scheduler=cluster.scheduler_address)
    expected = truing.apply(POLICY, scores)
    assert flag.exists()
    assert_frame_equal(pl.read_parquet(sorted((tmp_path / "out").iterdir())), expected)
    assert (applied.rows, applied.automate) == (6000, (expected["route"] == "automate").sum())


@pytest.mark.parametrize("measure", [truing.count_table, truing.drift_table])
def test_a_killed_worker_changes_no_figure(cluster, scores, tmp_path, monkeypatch, measure):
    def summarise_then_die_once(flag, function, batch):
        summary = function(batch)
        if batch.before == 3000 and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return summary

    def sabotaged(runner, function, tasks):
        return real_map(runner, partial(summarise_then_die_once, flag, function), tasks)

    flag, real_map = tmp_path / "killed", partitions.Runner.map
    here = measure(scores, period=2000)
    monkeypatch.setattr(partitions.Runner, "map", sabotaged)
    assert measure(scores, period=2000, scheduler=cluster.scheduler_address) == here
    assert flag.exists()


def test_a_client_in_place_of_its_address_is_told_what_to_pass(cluster, tmp_path):
    folder = folder_of(tmp_path / "in", {"p": [0.5]})
    with cluster.get_client() as client:
        with pytest.raises(InputError, match=r"client\.scheduler\.address"):
            truing.count_table(folder, scheduler=client)
        assert partition(folder, ReadOptions(), scheduler=client.scheduler.address).rows == 1


def test_batches_read_a_signal_alike_whatever_each_one_holds(cluster, tmp_path):
    table = totals(3000).with_columns(pl.col("pages").cast(pl.String))
    names = ["second_agrees", "source", "pages", "format"]
    policy = truing.fit(table, max_error="2%", field_type="money", signals=names)
    first, second, third = table.iter_slices(1000)
    parts = (
        first,
        second.with_columns(pl.col("pages").replace("2", "two"), source=pl.lit("7")),
        third,
    )
    folder = folder_of(tmp_path / "in", *parts)
    applied = truing.apply(policy, folder, tmp_path / "out", scheduler=cluster.scheduler_address)
    expected = truing.apply(policy, pl.concat(parts))
    assert_frame_equal(pl.read_parquet(sorted((tmp_path / "out").iterdir())), expected)
    assert applied.lacking_signal == expected["ranker_score"].null_count() > 200


@pytest.mark.parametrize("field_type", ["tags", "record", "rows"])
def test_batches_read_values_with_parts_alike(cluster, tmp_path, field_type):
    lines = [{"item": f"item {at % 7}", "amount": at % 5 or None} for at in range(300)]
    values = {
        "tags": [[line["item"], "urgent"][: at % 3] for at, line in enumerate(lines)],
        "record": lines,
        "rows": [[line] * (at % 3) for at, line in enumerate(lines)],
    }[field_type]
    said = [None] * 10 + values[10:]
    table = pl.DataFrame({"predicted": said, "confidence": np.linspace(0.5, 1, 300)})
    truths = [None if at % 2 else values[at - (at % 10 == 0)] for at in range(300)]
    table = table.with_columns(expected=pl.Series(truths))
    policy = truing.Policy(
        question=Question(kind="field", field_type=field_type), rule=Threshold(0.9)
    )
    folder = folder_of(tmp_path / "in", table[:10], table[10:150], table[150:])
    expected = truing.apply(policy, table)
    assert (expected["route"] == "automate").sum() == 60
    counted = truing.count_table(table, policy=policy)
    drift = truing.drift_table(table, policy=policy, period=100).to_dict() | {"source": str(folder)}
    for scheduler in (None, cluster.scheduler_address):
        truing.apply(policy, folder, f"{tmp_path}/out/", scheduler=scheduler)
        assert_frame_equal(pl.read_parquet(sorted((tmp_path / "out").iterdir())), expected)
        asked = {"policy": policy, "scheduler": scheduler}
        assert truing.count_table(folder, **asked).estimate == pytest.approx(counted.estimate)
        assert truing.drift_table(folder, period=100, **asked).to_dict() == drift
