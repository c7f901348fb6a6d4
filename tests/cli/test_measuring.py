"""The count, drift and reviewers commands."""

import json

import polars as pl
import pytest

from benchmarks.inputs import yes_no_frame

MARKUP = "<img src=x onerror=alert(1)>[bold]"


def test_count_shows_the_naive_count_beside_the_real_one(cli, examples):
    words = ("count", examples / "refunds.csv", "--answer", "deny")
    table = pl.read_csv(examples / "refunds.csv")
    found = json.loads(cli(*words, "--threshold", "0.2", "--json").stdout)
    assert found["estimate"] == pytest.approx((table["label"] == "deny").sum())
    assert found["totals"][0]["naive"] == (table["p_approve"] < 0.2).sum()
    text = cli(*words, "--no-labels", "--period", "month").stdout
    assert f"{(1 - table['p_approve']).sum():,.0f}" in text
    assert "Spread by chance" in text and "95%" not in text and "2026-10" in text


def test_drift_exits_with_1_on_an_alarm(cli, examples, tmp_path):
    old, new = examples / "messages.csv", examples / "new-messages.csv"
    assert "No drift found" in cli("drift", new, "--reference", old).stdout
    pl.read_csv(new).with_columns(pl.col("confidence") ** 4).write_csv(tmp_path / "moved.csv")
    moved = cli("drift", tmp_path / "moved.csv", "--reference", old, "--json", status=1)
    assert json.loads(moved.stdout)["alarm"] is True


def test_reviewers_names_the_careless_one_with_the_evidence(cli, examples):
    text = " ".join(cli("reviewers", examples / "ratings.csv").stdout.split())
    assert "Reviewer simulated-6 answered “billing” on" in text
    assert "Raw agreement" in text


@pytest.mark.parametrize(
    "words",
    [
        ("count", "--by", "region"),
        ("count", "--period", "500"),
        ("drift", "--period-column", "region"),
        ("reviewers", "--reviewer", "region", "--item", "pair", "--truth", "known"),
    ],
)
def test_pages_keep_text_as_text_and_never_replace_the_input(cli, tmp_path, words):
    file, page, row = tmp_path / "in.csv", tmp_path / "out.html", pl.col("id")
    names = pl.format("{}{}", pl.lit(MARKUP), row % 3)
    yes_no_frame(3000).with_columns(region=names, pair=row // 3, known=1).write_csv(file)
    cli(words[0], file, *words[1:], "--html", page)
    assert "<img src=x" not in page.read_text(encoding="utf-8")
    assert "overwritten" in cli(words[0], file, *words[1:], "--html", file, status=2).output
