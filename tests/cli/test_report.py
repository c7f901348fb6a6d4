import json
import shutil

import pytest
from click.testing import CliRunner

from truing.cli.app import main


def test_json_has_the_promised_keys(cli, examples):
    found = json.loads(
        cli("report", examples / "messages.csv", "--max-error", "2%", "--json").stdout
    )
    assert (found["rows"], found["refusals"], found["unlabelled"], found["pending"]) == (
        3000,
        0,
        0,
        0,
    )
    assert found["accuracy"]["lower"] < found["accuracy"]["estimate"] < found["accuracy"]["upper"]
    assert all(0 < found[name] < 1 for name in ("ece", "brier", "log_loss", "auc"))
    assert sum(band["count"] for band in found["bands"]) == 3000
    assert 0.9 < found["certificate"]["threshold"] < 1
    assert 0.3 < found["certificate"]["automation_rate"] < 1


def test_undefined_figures_are_null(cli, examples):
    found = json.loads(
        cli("report", examples / "new-messages.csv", "--max-error", "2%", "--json").stdout
    )
    assert found["unlabelled"] == found["rows"]
    assert found["accuracy"]["estimate"] is found["ece"] is found["auc"] is None
    assert found["certificate"]["threshold"] is None


def test_the_terminal_opens_with_the_answer_and_stays_small(cli, examples):
    lines = cli("report", examples / "messages.csv", "--max-error", "2%").stdout.splitlines()
    assert lines[3].startswith("Automate at 0.9")
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 100


@pytest.mark.parametrize(
    ("command", "kept", "cut"),
    [
        ("report messages.csv --max-error 2% --by channel", "19 of 1,198", "Brier score"),
        ("fit refunds.csv --capacity 17", "over the capacity of 17", "Busiest day"),
        ("compare messages.csv messages-v2.csv", "broke 28 and fixed 116", "Log loss"),
        ("drift new-messages.csv --reference messages.csv", "errors can rise without", "steady"),
        ("reviewers ratings.csv", "simulated-6 answered", "Median seconds"),
    ],
)
def test_the_rest_comes_with_full(cli, examples, monkeypatch, command, kept, cut):
    monkeypatch.chdir(examples)
    short, full = (cli(*command.split(), *more).stdout for more in ([], ["--full"]))
    assert kept in " ".join(short.split())
    assert cut in full and cut not in short
    assert len(short.splitlines()) <= 30


def test_a_warning_from_the_evidence_is_never_cut(cli):
    rows = "label,probability\n" + "no,0.1\n" * 95 + "yes,0.2\n" * 5
    short = cli("report", "-", input=rows).stdout
    assert "accuracy says little here" in " ".join(short.split())
    assert "Kinds of error" not in short


def test_standard_input(cli):
    found = cli("report", "-", "--json", input="label;probability\nYes;0,9\nNo;0,8\n")
    assert json.loads(found.stdout)["accuracy"]["estimate"] == 0.5


def test_the_page_never_replaces_the_input(cli, examples, tmp_path):
    path = shutil.copy(examples / "messages.csv", tmp_path)
    cli("report", path, "--html", path, status=2)
    assert (tmp_path / "messages.csv").read_bytes() == (examples / "messages.csv").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "chanel"], "channel"),
        (["--max-error", "2"], "write 2%"),
        (["--bands", "0,97"], "band edge"),
        (["--confidence-level", "100%"], "below 100%"),
    ],
)
def test_bad_options_get_a_message(cli, examples, options, message):
    assert message in cli("report", examples / "messages.csv", *options, status=2).stderr


def test_json_is_utf_8_on_any_console(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(
        "expected,predicted,confidence\n茶,café,0.8\n".encode()
    )
    result = CliRunner(charset="cp1252").invoke(main, ["report", str(path), "--json"])
    assert json.loads(result.stdout_bytes)["confidently_wrong"][0]["expected"] == "茶"
