"""Exports of chargebacks as they come: what is read, what is refused, and what the summary says."""

import json

import numpy as np
import pytest
from scipy.stats import binom

import truing
from truing.errors import ConflictError, InputError, NotFoundError
from truing.intake.importing import Matured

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


def refunds(first, count):
    return [f"RF-{n:04}" for n in range(first, first + count)]


@pytest.fixture
def second_month(open_ledger, location, clock):
    """A ledger with 26 errors in 1,479 matured items, and 493 more items from RF-2000 on."""
    ledger = open_ledger(location, SETTINGS)
    decide(ledger, 0, 1479)
    clock.advance(days=1)
    decide(ledger, 2000, 2493)
    clock.advance(days=1)
    decide(ledger, 3000, 3020)
    clock.advance(days=30)
    declare(ledger, refunds(0, 26))
    clock.advance(days=30)
    return ledger


@pytest.mark.parametrize(
    ("listed", "counts"),
    [
        (refunds(2000, 1), "1 of the 493 items.* 26 in 1,479 .* about 9"),
        (refunds(0, 26) + refunds(2000, 1) * 9, "1 of the 493 items.* 26 in 1,479"),
        (refunds(26, 10) + refunds(2000, 2), "2 of the 493 items.* 36 in 1,479"),
        (refunds(3000, 10), "0 of the 493 items.* 26 in 1,479"),
    ],
    ids=["one row", "old and repeated rows", "rows of earlier items", "rows of later items"],
)
def test_a_short_export_is_refused_until_it_is_whole(second_month, listed, counts):
    with pytest.raises(InputError, match=f"seems to lack rows.*{counts}"):
        declare(second_month, listed, DAY_TWO)
    assert len(second_month.events(kind="complete")) == 1
    assert second_month.decision("refund", listed[-1]).final == "approve"
    assert "cut short" not in said(declare(second_month, refunds(2000, 10), DAY_TWO))
    assert second_month.status("refund", month="2027-01").automated_error.count == 36


@pytest.mark.parametrize("count", [0, 1])
def test_a_month_that_really_had_so_few_can_be_confirmed(second_month, clock, count):
    with pytest.raises(InputError, match="--empty"):
        declare(second_month, refunds(2000, count), DAY_TWO)
    declare(second_month, refunds(2000, count), None)
    clock.advance(days=1)
    result = declare(second_month, refunds(2000, count), DAY_TWO, empty=True)
    assert (result.matured.items, result.matured.wrong) == (493, count)
    assert "cut short" in said(result)


def test_outcomes_that_are_held_count_unless_the_export_takes_them_back(second_month, clock):
    declare(second_month, refunds(2000, 9), None)
    clock.advance(days=1)
    won = {"outcome": ["approve"] * 9 + ["deny"]}
    with pytest.raises(InputError, match="1 of the 493"):
        declare(second_month, refunds(2000, 10), DAY_TWO, won, replace=True)
    assert declare(second_month, refunds(2009, 1), DAY_TWO).matured.wrong == 10


@pytest.mark.parametrize(("count", "warns"), [(2, True), (3, True), (4, False)])
def test_an_export_that_may_be_short_is_pointed_out(second_month, count, warns):
    assert ("cut short" in said(declare(second_month, refunds(2000, count), DAY_TWO))) == warns


def months(items, earlier_items, rate, kept=1.0, runs=4000):
    """Draw months at a steady error rate, whose exports have `kept` a share of their rows."""
    rng = np.random.default_rng(0)
    now, before = rng.binomial(items, rate * kept, runs), rng.binomial(earlier_items, rate, runs)
    same = {"items": items, "earlier_items": earlier_items, "answered_later": 0}
    return [
        Matured(wrong=wrong, earlier_wrong=earlier, last_answered=None, **same)
        for wrong, earlier in zip(now.tolist(), before.tolist(), strict=True)
    ]


@pytest.mark.parametrize(
    "sizes", [(500, 1500, 0.02), (500, 500, 0.02), (5000, 60_000, 0.01), (2000, 100, 0.1)]
)
def test_honest_months_are_seldom_refused_or_doubted(sizes):
    honest = months(*sizes)
    assert sum(each.has_far_fewer_wrong for each in honest) <= binom.ppf(0.999, len(honest), 0.01)
    assert sum(each.has_fewer_wrong for each in honest) <= binom.ppf(0.999, len(honest), 0.05)


@pytest.mark.parametrize(
    ("errors", "kept", "refused"),
    [
        (3, 0.1, 0.02),
        (3, 0.5, 0.01),
        (3, 0.9, 0),
        (10, 0.1, 0.84),
        (10, 0.5, 0.14),
        (10, 0.9, 0.01),
        (30, 0.1, 1),
        (30, 0.5, 0.61),
        (30, 0.9, 0.02),
        (100, 0.1, 1),
        (100, 0.5, 1),
        (100, 0.9, 0.06),
    ],
)
def test_short_exports_are_refused_as_often_as_the_manual_says(errors, kept, refused):
    short = months(errors * 50, errors * 150, 0.02, kept)
    assert np.mean([each.has_far_fewer_wrong for each in short]) == pytest.approx(refused, abs=0.03)


def test_a_small_dip_in_a_large_month_passes():
    assert not any(each.has_fewer_wrong for each in months(10**6, 10**7, 0.01, 0.85, runs=50))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("status", ["lost", "won"]),
        ("status", ["won", "won"]),
        ("status", ["lost", None]),
        ("status", ["open", "open"]),
        ("outcome", ["lost", "won"]),
        ("Dispute Status", ["L", "W"]),
        ("Stand", ["Verloren", "Gewonnen"]),
        ("state", ["LOST", "EVIDENCE_REQUIRED", "ACCEPTED"]),
        ("latest", ["lost", "warning_closed", "needs_response"]),
        ("outcome_code", ["RESOLVED_BUYER_FAVOUR", "RESOLVED_SELLER_FAVOUR"]),
        ("ended", ["Resolved in favor of the buyer", "Resolved in favor of the seller"]),
        ("Record Type", ["Chargeback", "ChargebackReversed", "SecondChargeback"]),
        ("stage", ["Closed - Lost", "Closed - Won"]),
        ("close_reason", ["lost", "won"]),
        ("finding", ["deny", "withdrawn"]),
        ("won_at", [None, "2027-02-01"]),
        ("finding", ["deny", "approve", "withdrawn"]),
        ("finding", ["deny", "approve", "?", "2nd look", "W"]),
        ("legitimate", ["0", "1", "withdrawn"]),
    ],
)
def test_a_column_that_says_how_cases_ended_is_not_passed_over(ledger, column, cells):
    for to in (DAY_ONE, None):
        with pytest.raises(InputError, match=f"'{column}'(?=.*--where)(?=.*--expected)"):
            declare(ledger, refunds(1, len(cells)), to, {column: cells})
    assert ledger.decision("refund", "RF-0001").final == "approve"


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("reason", ["Lost", "Stolen", "Cancelled", "subscription_canceled", "Reversal"]),
        ("currency", ["Won", "Euro"]),
        ("card brand", ["Visa", "Mastercard"]),
        ("country", ["NO", "SI", "DE"]),
        ("state", ["CA", "NY"]),
        ("avs_result", ["Y", "N", "U"]),
        ("order_status", ["shipped", "cancelled", "pending"]),
        ("quantity", [0, 1, 250]),
        ("customer", ["Won", "Smith", "Okafor"]),
        ("note", ["says he won a prize", "lost the parcel"]),
        ("status", ["lost", "Lost", "accepted"]),
        ("status", [None, None]),
        ("reversed", [False, False]),
    ],
)
def test_an_ordinary_column_causes_no_refusal(ledger, column, cells):
    assert declare(ledger, refunds(1, len(cells)), columns={column: cells}).overturned == len(cells)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"status": ["lost", "won", "expired"]}, {"where": ["Status=lost", "Status=expired"]}),
        (
            {"outcome": ["lost", "won", "lost"]},
            {"where": "outcome=lost", "expected": ""},
        ),
        (
            {"finding": ["deny", "withdrawn", "deny"]},
            {"where": "finding=deny", "expected": "finding"},
        ),
        ({"status": ["lost", "won", "lost"], "outcome": ["deny", "approve", "deny"]}, {}),
    ],
)
def test_only_the_disputes_that_were_lost_are_booked(ledger, columns, options):
    result = declare(ledger, refunds(1, 3), columns=columns, **options)
    assert (result.overturned, result.overturned_amount) == (2, 21)
    assert ledger.decision("refund", "RF-0002").final == "approve"


def test_a_stray_word_among_outcomes_is_no_reason_to_ignore_them(ledger):
    with pytest.raises(InputError, match=r"withdrawn.*--where\.$"):
        declare(ledger, refunds(1, 3), columns={"outcome": ["deny", "approve", "withdrawn"]})


def test_a_list_of_outcomes_names_all_its_unknown_ids(ledger):
    with pytest.raises(NotFoundError, match="'a' and 'b'"):
        ledger.record_outcomes([truing.Outcome("refund", item, "deny") for item in "ab"])
