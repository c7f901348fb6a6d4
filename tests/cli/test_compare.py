import json

import polars as pl
import pytest


@pytest.fixture
def files(examples):
    return examples / "messages.csv", examples / "messages-v2.csv"


def test_only_a_gate_fails_on_a_regression(cli, files):
    old, better = files
    assert "The candidate is better on accuracy" in cli("compare", old, better, "--gate").stdout
    assert "The candidate is worse on accuracy" in cli("compare", better, old).stdout
    failed = json.loads(cli("compare", better, old, "--gate", "--json", status=1).stdout)
    assert "accuracy" in failed["regressions"]


def test_one_file_holds_both_models(cli, files, tmp_path):
    both = [pl.read_csv(path).with_columns(model=pl.lit(f"m-{n}")) for n, path in enumerate(files)]
    pl.concat(both).write_csv(path := tmp_path / "both.csv")
    one = cli("compare", path, "--baseline", "m-0", "--candidate", "model=m-1", "--json")
    two = cli("compare", *files, "--json")
    assert json.loads(one.stdout)["differences"] == json.loads(two.stdout)["differences"]
    assert "--baseline" in cli("compare", path, status=2).stderr


def test_changes_are_written_but_never_over_an_input(cli, files, tmp_path):
    out = tmp_path / "changed.csv"
    found = cli("compare", *files, "--changes", out, "--show", "text", "--json")
    assert pl.read_csv(out)["text"].len() == json.loads(found.stdout)["changes"]["total"]
    assert "overwritten" in cli("compare", files[0], out, "--changes", out, status=2).stderr
