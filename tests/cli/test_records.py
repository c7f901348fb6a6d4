import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import truing
from tests.ledgers import query

SETTINGS = """
[questions.intent]
kind = "choice"
labels = ["billing", "delivery", "fraud", "returns", "sales"]
max_error = "5%"
"""


@pytest.fixture
def run(cli, examples, tmp_path, monkeypatch):
    """Run a command in a folder of the example files, and give what it prints as JSON."""
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda line, **options: json.loads(cli(*line.split(), "--json", **options).stdout)


def test_from_an_empty_folder_to_an_export(run, cli, location, monkeypatch):
    monkeypatch.setenv("TRUING_LEDGER", location)
    assert run("init")["wrote_settings"]
    assert run("init")["questions"] == []  # the template's example is nobody's question
    Path("truing.toml").write_text(SETTINGS)
    assert run("init") | {"ledger": ""} == {
        "ledger": "",
        "settings": "truing.toml",
        "wrote_settings": False,
        "questions": ["intent"],
    }
    assert run("configure")["changed"] == []
    cli("fit", "messages.csv", "--max-error", "5%", "-o", "policy.json")
    assert run("publish intent policy.json --model m-1 --reason launch")["certified"]
    counts = run("decide new-messages.csv --model m-1 --cohort channel -o out.csv")
    assert counts["automate"] > counts["rows"] / 2 > counts["audited"] > 0
    as_repeats = Path("out.csv").read_text().replace(",false\n", ",true\n")
    assert cli("decide", "new-messages.csv", "--model", "m-1").stdout == as_repeats
    assert run("decide new-messages.csv --model m-2 --score-only")["scores"] == counts["rows"]
    assert run("pause --by ops --reason incident") == {"paused": ["intent"]}
    assert run("resume intent --reason over") == {"resumed": ["intent"]}
    assert run("rollback intent --reason doubt")["version"] is None
    importing = "import messages.csv --model m-1 --random --blind"
    assert "fit --where" in cli(*importing.split(), "--where", "channel=phone", status=2).output
    imported = run(importing)
    assert imported["evidence"] == imported["rows"] > 0
    Path("late.csv").write_text("id;outcome\nn-1;Fraud\n")
    assert run("import late.csv --outcomes --selective")["labels"] == 1
    assert run("erase n-2 --from late.csv --reason asked")["items"] == 2
    assert run("export cases.csv")["files"] == {"cases.csv": counts["rows"] + imported["rows"]}
    assert "matches its replay" in cli("verify").stdout
    with truing.open(location) as ledger:
        unlabelled = "route = 'automate' AND item <> 'n-1'"
        changed = query(
            ledger, f"UPDATE decisions SET route = 'manual' WHERE {unlabelled} RETURNING id"
        )
    assert run("verify", status=1)["faults"] == len(changed) > 0


def test_loosening_is_shown_and_then_approved(run, cli):
    run("init"), run("configure")
    settings = Path("truing.toml")
    settings.write_text(settings.read_text().replace('max_error = "2%"', 'max_error = "4%"'))
    assert 'max_error from "2%" to "4%"' in " ".join(cli("configure").stdout.split())
    assert run("configure --approve --reason agreed")["changed"] == ["intent"]


def test_a_file_whose_signals_cannot_be_read_is_refused_before_it_is_recorded(run, cli):
    Path("truing.toml").write_text('[questions.total]\nkind = "field"\nfield_type = "money"')
    run("init")
    signals = "second_agrees,source,pages,format"
    run(f"fit totals.csv --max-error 2% --field-type money --signals {signals} -o p.json")
    run("publish total p.json --model m --reason launch")
    table = pl.read_csv("new-totals.csv", infer_schema=False).drop("model", strict=False)
    table.write_csv("good.csv")
    table.drop("second_agrees").write_csv("without.csv")
    table.with_columns(second_agrees="predicted").write_csv("answers.csv")
    for file, words in (("without.csv", "no column"), ("answers.csv", "as true or false")):
        assert words in " ".join(cli("decide", file, "--model", "m", status=2).stderr.split())
    counts = run("decide good.csv --model m -o out.csv")
    assert counts["automate"] and not counts["repeats"]
    assert counts["lacking_signal"] == table["second_agrees"].null_count() > 0
    counts = run("decide without.csv --model m -o out.csv")
    assert (counts["repeats"], counts["lacking_signal"]) == (len(table), 0)
    table.drop("second_agrees").with_columns(pl.col("id") + "b").write_csv("other.csv")
    assert run("decide other.csv --model m-2 -o out.csv")["lacking_signal"] == 0


def test_mistakes_get_a_message_and_harm_nothing(run, cli):
    assert "truing init" in cli("verify", status=2).stderr
    assert not Path("truing.db").exists()
    run("init"), run("configure")
    for line, words in (
        ("import messages.csv --model m --random", "--blind or --assisted"),
        ("decide new-messages.csv", "model is missing"),
        ("decide new-messages.csv --model m -q intnt", "Did you mean 'intent'"),
        ("decide new-messages.csv --model m -o out.pdf", "Cannot write"),
        ("decide new-messages.csv --model m -o new-messages.csv", "overwritten"),
        ("verify --ledger password=secret", "neither a path nor a URL"),
        ("export truing.db", "overwritten"),
        ("review measures intent --html truing.db", "overwritten"),
        ("review errors intent --html truing.db", "overwritten"),
        ("review export -o truing.db", "overwritten"),
        ("review evaluation-set -o truing.db", "overwritten"),
        ("review export -o - --json", "the rows need a file"),
        ("review evaluation-set -o - --json", "the rows need a file"),
        ("erase --reason why", "Name the items"),
        ("verify --checkpoint 12", "not a checkpoint"),
    ):
        assert words in cli(*line.split(), status=2).stderr
    assert run("verify")["decisions"] == 0
