"""Exports of chargebacks as they come: what is read, what is refused, and what the summary says."""

import json

import pytest

import truing
from truing.errors import ConflictError, InputError, NotFoundError

SETTINGS = """
[questions.refund]
kind = "yes_no"
labels = ["approve", "deny"]
interim = { threshold = 0.9 }
audit_rate = "20%"
"""
DAY_ONE, DAY_TWO = "2027-01-04", "2027-01-05"


def decide(ledger, first, end, score=0.01):
    ids = [f"RF-{n:04}" for n in range(first, end)]
    same = {"probability": score, "amount": 10.5, "region": "west"}
    table = {"id": ids} | {name: [value] * len(ids) for name, value in same.items()}
    ledger.decide_many("refund", table, model="m")


def declare(ledger, ids, to=DAY_ONE, columns=None, **options):
    options = {"covers": "approve", "complete_to": to} | options
    return ledger.import_outcomes("refund", {"id": ids} | (columns or {}), **options)


def said(result):
    return " ".join(str(result).split())


@pytest.fixture
def ledger(open_ledger, clock):
    ledger = open_ledger(settings=SETTINGS)
    decide(ledger, 0, 100)
    decide(ledger, 900, 910, score=0.99)
    clock.advance(days=1)
    decide(ledger, 100, 150)
    clock.advance(days=30)
    return ledger


def test_the_summary_counts_what_each_import_did(open_ledger, location, clock, tmp_path):
    ledger = open_ledger(location, SETTINGS.replace('"20%"', '"0.01%"'))
    decide(ledger, 0, 100)
    decide(ledger, 900, 904, score=0.4)
    for answer in ("approve", "deny", "approve"):  # the last on the next day, and one never
        task = ledger.next_task(reviewer="ann")
        ledger.submit(task.id, reviewer="ann", answer=answer)
        clock.advance(days=answer == "deny")
    decide(ledger, 100, 150)
    clock.advance(days=30)

    first = declare(ledger, ["RF-0001", "RF-0001", "RF-0002", "RF-0100", "old"], skip_unknown=1)
    assert (first.labels, first.overturned, first.overturned_amount) == (3, 3, 31.5)
    assert (first.implied, first.skipped, first.replaced) == ("deny", ("old",), 0)
    assert (first.matured.items, first.matured.wrong, first.matured.answered_later) == (101, 2, 1)
    assert "A date of 2027-01-05 covers them" in said(first)
    assert ledger.decision("refund", "RF-0100").final == "deny"
    assert "1 unknown id skipped" in ledger.evidence("2027-02", folder=tmp_path / "p").to_html()

    outcomes = {"outcome": ["approve", "deny", "deny"]}
    second = declare(ledger, ["RF-0001", "RF-0002", "RF-0101"], DAY_TWO, outcomes, replace=True)
    assert (second.overturned, second.replaced, second.upheld) == (1, 1, 1)
    assert (second.matured.items, second.matured.wrong) == (51, 2)
    assert (second.matured.earlier_items, second.matured.earlier_wrong) == (101, 1)
    again = declare(ledger, ["RF-0001", "RF-0002", "RF-0101"], DAY_TWO, outcomes)
    assert (again.labels, again.overturned, again.matured.items) == (0, 0, 0)
    assert ledger.verify().ok


def test_the_command_reads_an_export_as_it_comes(cli, tmp_path):
    with truing.open(path := tmp_path / "a.db") as ledger:
        (settings := tmp_path / "truing.toml").write_text(SETTINGS)
        ledger.configure(settings)
        decide(ledger, 0, 10)
        now = ledger.decision("refund", "RF-0009").time.isoformat()
    rows = "Refund ID;Amount;Reason\nRF-0001;10,50;Fraud\nEARLY-7;3,00;Fraud\n"
    (file := tmp_path / "export.csv").write_text(f"Chargeback report\n\n{rows}")
    words = ["import", file, "--ledger", path, "--outcomes", "--covers", "approve"]
    words += ["--complete-to", now]
    assert "with --id" in said(cli(*words, status=2).output)
    words += ["--id", "Refund ID"]
    assert "--skip-unknown 1" in said(cli(*words, status=2).output)
    result = json.loads(cli(*words, "--skip-unknown", "1", "--json").stdout)
    assert (result["overturned"], result["skipped"]) == (1, ["EARLY-7"])


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        (["RF-0001", "a", "b"], {}, "2 of the 3 ids.*'a' and 'b'.*--skip-unknown 2"),
        (["RF-0001", "a", "b"], {"skip_unknown": 1}, "--skip-unknown 2"),
        (["RF-0001", "a"], {"skip_unknown": 99}, "--skip-unknown 1"),
        (["RF-0001", "a"], {"skip_unknown": True}, "takes the number"),
        (["RF-0001"], {"skip_unknown": 1}, "Leave out --skip-unknown"),
        (["a"], {"skip_unknown": 1}, "lists no outcomes of the ledger's items"),
        (["RF-0001", "rf-0002"], {"skip_unknown": 1}, "'rf-0002' for 'RF-0002'"),
        (["RF-0001", "RF 2"], {"skip_unknown": 1}, "'RF 2' for 'RF-0002'"),
        (["RF-0001", "RF-0002", "RF-0900"], {"covers": "deny"}, "Only 1 of the 3"),
        (["RF-0001", "RF-0002"], {"columns": {"Result": ["deny", "Approve"]}}, "may hold the"),
        (
            ["RF-0001", "RF-0002", "RF-0003", "RF-0004"],
            {"columns": {"Result": ["deny", "approve", "NA", "Pending"]}},
            "may hold the",
        ),
        (["RF-0001"], {"columns": {"outcome": ["chargeback"]}}, "pass --expected ''"),
        (["RF-0001"], {"columns": {"region": ["west"]}, "where": "region=west"}, "only some items"),
    ],
)
def test_a_file_that_may_hide_errors_records_nothing(ledger, ids, options, message):
    with pytest.raises((InputError, NotFoundError), match=message):
        declare(ledger, ids, **options)
    assert not ledger.events(kind="complete")
    assert ledger.decision("refund", "RF-0001").final == "approve"


def test_other_columns_are_no_outcomes(ledger):
    assert declare(ledger, ["RF-0001"], columns={"Decision": ["approve"]}).overturned == 1
    assert declare(ledger, ["RF-0002"], columns={"outcome": ["lost"]}, expected="").overturned == 1


def test_ids_alone_need_a_covered_answer_and_only_one_other(ledger):
    with pytest.raises(InputError, match="--expected"):
        ledger.import_outcomes("refund", {"id": ["RF-0001"]})
    ledger.configure({"questions": {"q": {"kind": "choice", "labels": ["a", "b", "c"]}}})
    with pytest.raises(InputError, match="--expected"):
        ledger.import_outcomes("q", {"id": ["RF-0001"]}, covers="a", complete_to=DAY_ONE)


def test_ids_alone_can_be_imported_before_any_item_has_matured(ledger, clock):
    result = declare(ledger, ["RF-0001"], to=None)
    assert (result.overturned, result.matured) == (1, None)
    assert not ledger.events(kind="complete")
    clock.advance(days=30)
    with pytest.raises(InputError, match="An old export"):
        declare(ledger, ["RF-0001"])


def test_an_old_command_or_file_undoes_nothing(ledger, clock):
    declare(ledger, ["RF-0001", "RF-0002"])
    clock.advance(days=30)
    with pytest.raises(InputError, match="no outcome that is new since 2027-02-04"):
        declare(ledger, ["RF-0001", "RF-0002"], DAY_TWO)
    declare(ledger, ["RF-0001", "RF-0002"], DAY_TWO, empty=True)
    won = {"id": ["RF-0001"], "outcome": ["approve"]}
    with pytest.raises(ConflictError, match="1 item: 'RF-0001'"):
        ledger.import_outcomes("refund", won)
    ledger.import_outcomes("refund", won, replace=True)
    with pytest.raises(ConflictError, match=r"from 2027-01-05 to 2027-01-04.*'RF-0001'.*--replace"):
        declare(ledger, ["RF-0001", "RF-0002"])
    assert len(ledger.events(kind="complete")) == 2
    assert ledger.decision("refund", "RF-0001").final == "approve"


def test_outcomes_that_came_one_by_one_are_news_to_the_next_declaration(ledger, clock):
    declare(ledger, ["RF-0001"])
    clock.advance(days=10)
    ledger.record_outcomes([truing.Outcome("refund", "RF-0100", "deny")])
    clock.advance(days=10)
    assert declare(ledger, ["RF-0001", "RF-0100"], DAY_TWO).matured.wrong == 1


def test_without_a_declaration_only_an_old_outcome_needs_confirming(ledger):
    old, new = ({"id": ["RF-0001"], "outcome": [each]} for each in ("deny", "approve"))
    ledger.import_outcomes("refund", old)
    assert ledger.import_outcomes("refund", new).replaced == 1
    with pytest.raises(ConflictError, match="--replace"):
        ledger.import_outcomes("refund", old)


@pytest.mark.parametrize(("later", "warns"), [(1, True), (15, False)])
def test_an_export_that_seems_cut_short_is_pointed_out(ledger, later, warns):
    declare(ledger, [f"RF-{n:04}" for n in range(40)])
    result = declare(ledger, [f"RF-{100 + n:04}" for n in range(later)], DAY_TWO)
    assert ("cut short" in said(result)) == warns


def test_a_list_of_outcomes_names_all_its_unknown_ids(ledger):
    with pytest.raises(NotFoundError, match="'a' and 'b'"):
        ledger.record_outcomes([truing.Outcome("refund", item, "deny") for item in "ab"])
