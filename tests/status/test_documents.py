"""The share of documents with a wrong automated value, in a ledger."""

import numpy as np
import pytest

import truing
from tests.ledgers import query
from truing.status import summary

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
    assert f"{sum(wrong)} of {len(wrong)}" in " ".join(str(found).split())
    month = f"{found.questions[0].last_day:%Y-%m}"
    assert invoices.evidence(month).documents == found.documents
    assert summary.limited(found, lambda name: name != "date").documents is None


def test_a_question_counts_the_documents_in_which_it_was_automated(invoices):
    drawn = query(invoices, "SELECT item FROM decisions WHERE audited AND question = 'date'")
    items = [int(item) for (item,) in drawn if int(item) % 2 == 0]
    found = invoices.status("date")
    error, wrong = found.documents.error, sum(i % 5 == 0 or i % 50 == 2 for i in items)
    assert (error.count, error.total) == (wrong, len(items))
    assert "Documents wrong" in str(found)


def test_a_busy_question_in_shadow_does_not_hide_the_documents(invoices, clock, monkeypatch):
    monkeypatch.setattr(summary, "LATEST_AUDITS", 400)
    before = invoices.status().documents
    rule = {"kind": "field", "model": "m", "threshold": 0.9}
    questions = {q: rule | {"audit_rate": r} for q, r in RATES.items()}
    invoices.configure({"questions": questions | {"other": {"kind": "field", "max_error": "5%"}}})
    clock.advance(hours=1)
    table = {"id": range(1000, 1500), "predicted": ["a"] * 500, "confidence": [0.9] * 500}
    invoices.decide_many("other", table, model="m")
    assert invoices.status().documents == before
