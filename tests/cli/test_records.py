import json
import shutil
from pathlib import Path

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
