"""The share of documents with a wrong automated value, in a ledger."""

from collections import defaultdict

import numpy as np
import pytest

import truing
from tests.ledgers import OWNER, query
from tests.operations import PLAIN_REVIEW, said
from truing.review import Reply
from truing.status import summary
from truing.store import documents
from truing.store.times import to_datetime

RATES = {"total": 0.9, "date": 0.5}


@pytest.fixture
def invoices(open_ledger, location):
    """Give a ledger in which a fifth of the totals are wrong, with every audit settled."""
    ledger, items = open_ledger(location, settings=None), np.arange(400)
    rule = {"kind": "field", "model": "m", "threshold": 0.9}
    ledger.configure({"questions": {q: rule | {"audit_rate": r} for q, r in RATES.items()}})
    for question in RATES:
        sure = np.where((items % 2 == 0) | (question == "total"), 0.99, 0.5)
        ledger.decide_many(
            question, {"id": items, "predicted": ["a"] * 400, "confidence": sure}, model="m"
        )
    wrong = {"total": items % 5 == 0, "date": items % 50 == 2}
    for question in RATES:
        truths = {"id": items, "expected": np.where(wrong[question], "b", "a")}
        ledger.import_outcomes(question, truths, random=True)
    return ledger


def test_documents_are_weighed_by_the_chance_of_being_audited_whole(invoices):
    audited = set(query(invoices, "SELECT question, item FROM decisions WHERE audited"))
    weights, wrong = [], []
    for item in range(400):
        rarest = "total" if item % 2 else "date"
        if (rarest, str(item)) in audited:
            weights.append(1 / RATES[rarest])
            wrong.append(item % 5 == 0 or item % 50 == 2)
    found = invoices.status()
    wanted = truing.error_rate(wrong, weights=weights)
    margin = {"upper": wanted.upper / 0.8, "bound": wanted.bound / 0.8}
    assert found.documents.error.to_dict() == pytest.approx(wanted.to_dict() | margin)
    assert f"{sum(wrong)} of {len(wrong)}" in said(found)
    month = f"{found.questions[0].last_day:%Y-%m}"
    assert invoices.evidence(month).documents == found.documents
    assert summary.limited(found, lambda name: name != "date").documents is None


def test_one_customers_documents_count_as_related(open_ledger, location):
    ledger, items = open_ledger(location, settings=None), np.arange(200)
    rule = {"kind": "field", "model": "m", "threshold": 0.9, "audit_rate": 1}
    ledger.configure({"questions": dict.fromkeys(RATES, rule)})
    customers = [f"c{n // 20}" if n < 160 else None for n in items]
    wrong = (items < 20) | (items == 199)
    table = {"id": items, "predicted": ["a"] * 200, "confidence": [0.99] * 200}
    ledger.decide_many("total", table | {"customer": customers}, model="m")
    ledger.decide_many("date", table, model="m")
    for question in RATES:
        truths = {"id": items, "expected": np.where(wrong, "b", "a")}
        ledger.import_outcomes(question, truths, random=True)
    found = ledger.status()
    related = truing.error_rate(wrong, cluster=np.where(items < 160, items // 20, items))
    assert related.upper > 2 * truing.error_rate(wrong).upper
    error = found.documents.error
    assert (error.lower, error.upper) == pytest.approx((related.lower, related.upper / 0.8))
    assert ledger.evidence(f"{found.questions[0].last_day:%Y-%m}").documents == found.documents


def test_a_question_counts_the_documents_in_which_it_was_automated(invoices):
    drawn = query(invoices, "SELECT item FROM decisions WHERE audited AND question = 'date'")
    items = [int(item) for (item,) in drawn if int(item) % 2 == 0]
    found = invoices.status("date")
    error, wrong = found.documents.error, sum(i % 5 == 0 or i % 50 == 2 for i in items)
    assert (error.count, error.total) == (wrong, len(items))
    assert "Documents wrong" in str(found)


def counted_by_hand(ledger, first, last, automating=None):
    """Give the counts and the estimate that follow from the records of the days."""
    rows = query(
        ledger,
        """SELECT d.item, d.time, d.question, d.route, d.audited, d.inclusion, d.answer, a.wrong,
            (SELECT answer FROM resolutions WHERE decision_id = d.id ORDER BY id DESC LIMIT 1)
        FROM decisions d LEFT JOIN audits a ON a.decision_id = d.id WHERE route <> 'imported'""",
    )
    items, weights = defaultdict(list), defaultdict(list)
    for item, time, *value in rows:
        if first <= to_datetime(time).date() <= last:
            items[item].append(value)
    for values in items.values():
        automated = [value for value in values if value[1] == "automate"]
        if len(values) < 2 or not automated:
            continue
        names, _, drawn, chances, answers, wrong, stands = zip(*automated, strict=True)
        if all(drawn) and automating in (None, *names):
            overturned = any(b not in (None, a) for a, b in zip(answers, stands, strict=True))
            result = "wrong" if any(wrong) or overturned else "open" if None in wrong else "right"
            weights[result].append(1 / min(chances))
    if not weights:
        return None
    settled = weights["wrong"] + weights["right"]
    estimate = pytest.approx(sum(weights["wrong"]) / sum(settled)) if settled else None
    return len(weights["wrong"]), len(settled), len(weights["open"]), estimate


def check_against_hand(ledger, question=None, **period):
    found = ledger.status(question, **period)
    days = found if question else found.questions[0]
    error = found.documents and found.documents.error
    shown = error and (error.count, error.total, error.unresolved, error.estimate)
    assert shown == counted_by_hand(ledger, days.first_day, days.last_day, question)
    return error


def test_the_totals_follow_whatever_happens_to_a_document(
    open_ledger, location, clock, monkeypatch
):
    monkeypatch.setattr(documents, "STEP", 23)
    clock.advance(days=24)  # so that some documents lie across the end of January
    ledger, rng = open_ledger(location, None), np.random.default_rng(0)
    rule = {"model": "m", "threshold": 0.9}
    questions = {
        "paid": rule | {"kind": "choice", "labels": ["a", "b"], "audit_rate": 0.8},
        "total": rule | {"kind": "field", "audit_rate": 0.6},
        "date": rule | {"kind": "field", "audit_rate": 1},
    }
    ledger.configure({"questions": questions, "review": PLAIN_REVIEW})
    days, erased = (
        {name: rng.integers(3, size=120) + np.arange(120) // 24 for name in questions},
        [],
    )

    def answer(tasks, person, wrong):
        replies = [Reply(task.id, "b" if rng.random() < wrong else "a") for task in tasks]
        ledger.submit_many(replies, reviewer=person)

    for day in range(7):
        for name, own in days.items():
            ids = np.flatnonzero(own == day)
            sure = np.where(rng.random(len(ids)) < 0.8, 0.99, 0.6)
            table = {"id": ids, "predicted": ["a"] * len(ids), "confidence": sure}
            ledger.decide_many(name, table, model="m")
        check_against_hand(ledger, days=2)
        answer(ledger.next_adjudications(adjudicator="bo", limit=3), "bo", 0.6)
        answer(ledger.next_tasks(reviewer="ann", questions=["total", "date"], limit=25), "ann", 0.2)
        late = rng.choice(np.setdiff1d(np.flatnonzero(days["total"] <= day), erased), 3, False)
        outcomes = {"id": late, "outcome": rng.choice(["a", "b"], 3)}
        ledger.import_outcomes("total", outcomes, random=bool(day % 2))
        if whole := [n for n in late.tolist() if all(own[n] <= day for own in days.values())]:
            ledger.erase(whole[0], **OWNER)
            erased.append(whole[0])
        check_against_hand(ledger, "total", days=day + 1)
        clock.advance(days=1)

    unresolved = [check_against_hand(ledger).unresolved]
    for complete_to in ("2027-02-03", "2027-01-29"):  # the second reopens audits
        declared = {"covers": "a", "complete_to": complete_to, "empty": True, "by": "risk"}
        ledger.import_outcomes("paid", {"id": [], "outcome": []}, replace=True, **declared)
        unresolved.append(check_against_hand(ledger).unresolved)
    assert unresolved[0] > unresolved[2] > unresolved[1]
    assert erased
    for month in ("2027-01", "2027-02"):
        error = check_against_hand(ledger, month=month)
        assert error.count > 2
        assert ledger.evidence(month).documents.error.to_dict() == pytest.approx(error.to_dict())


def test_unsettled_documents_that_could_double_the_share_leave_only_its_interval(open_ledger):
    ledger, rule = open_ledger(settings=None), {"model": "m", "threshold": 0.9, "audit_rate": 1}
    ledger.configure({"questions": dict.fromkeys(RATES, rule | {"kind": "field"})})
    for question in RATES:
        table = {"id": range(100), "predicted": ["a"] * 100, "confidence": [0.99] * 100}
        ledger.decide_many(question, table, model="m")
        ledger.import_outcomes(question, {"id": range(95), "outcome": ["a"] * 95}, random=True)
    assert "Documents wrong 0% to " in said(ledger.status("date"))


def test_reading_the_documents_reads_no_audit(invoices):
    before = invoices.status().documents
    query(invoices, "DELETE FROM audits")
    assert invoices.status().documents == before
