"""A page never leads with a figure that open disputes flatter, nor contradicts its own figures."""

import numpy as np
import pytest

from tests.ledgers import one_question
from tests.operations import PLAIN_REVIEW, audit, decide, said
from truing.evidence.presenting import present
from truing.reports.blocks import Chart, Table
from truing.status.presenting import figures, present_status

AUTOMATING = {"model": "m-1", "threshold": 0.9, "audit_rate": "100%", "max_error": "20%"}


def every_tenth_wrong(open_ledger, *, uphold, alone=False, **settings):
    ledger = open_ledger(settings=None)
    review = PLAIN_REVIEW | {"team_of_one": alone}
    ledger.configure(one_question(**AUTOMATING | settings) | {"review": review})
    decide(ledger, "q", 100, probability=0.95, cohorts={"source": ["app"] * 50 + ["web"] * 50})
    audit(ledger, lambda n: "no" if n % 10 == 0 else "yes", uphold=uphold)
    return ledger


@pytest.mark.parametrize(("threshold", "alone"), [(0.9, False), (0.99, False), (0.9, True)])
def test_no_rate_leads_with_the_settled_audits_while_errors_await_a_ruling(
    open_ledger, threshold, alone
):
    ledger = every_tenth_wrong(open_ledger, uphold=False, alone=alone, threshold=threshold)
    status, pack = ledger.status("q"), ledger.evidence("2027-01")
    blocks = [*present_status(status).blocks(), *present(pack).blocks()]
    cells = [cell for b in blocks if isinstance(b, Table) for row in b.rows for cell in row]
    rates = [cell for cell in cells if "unresolved" in cell]
    assert len(rates) >= 4
    assert all(" to " in cell.partition("(")[0] for cell in rates)
    dots = [t for b in blocks if isinstance(b, Chart) for t in b.figure["data"] if "error_y" in t]
    assert dots
    assert not any(np.any(each["marker"]["size"]) for each in dots)
    assert "With 10 disputes open, there are 0 to 10 errors" in said(status)
    assert "items at 0% (" not in said(status) + said(pack)


def test_the_estimates_return_with_the_rulings(open_ledger):
    text = said(every_tenth_wrong(open_ledger, uphold=True).status("q"))
    assert "10 errors in 100 reviewed items" in text
    assert "90.0% (82.3% to 95.1%; 90 of 100)" in text
    assert "no audit of an automated item has had a second review" in text


def test_the_share_of_documents_is_that_of_its_counts(open_ledger):
    ledger = open_ledger(settings=None)
    asked = {"kind": "yes_no", **AUTOMATING}
    ledger.configure({"questions": {"a": asked, "b": asked}, "review": PLAIN_REVIEW})
    for start, items in ((0, 40), (40, 2)):
        for name in "ab":
            decide(ledger, name, items, start=start, probability=0.95)
        if not start:
            audit(ledger, lambda n: "no" if n % 4 == 0 else "yes")
    [shown] = [f for f in figures(ledger.status("a")).figures if f.label == "Documents wrong"]
    assert shown.value == "25.0%"
    assert shown.detail.endswith("10 of 40, 2 unresolved")


def test_a_near_miss_is_explained_wherever_a_tolerance_is_first_given(open_ledger):
    ledger = open_ledger(settings=None)
    scale = {"kind": "choice", "labels": [*"12345"], "within": 1, "max_error": "10%"}
    ledger.configure({"questions": {"q": scale}, "review": PLAIN_REVIEW})
    decide(ledger, "q", 450, predicted="3", confidence=0.99)
    audit(ledger, lambda n: "4")
    [proposal], leeway = ledger.check().proposals, "off by at most 1 counts as right"
    assert leeway in proposal.summary
    ledger.approve(proposal.id, by="olga", reason="Certified")
    decide(ledger, "q", 10, start=450, predicted="3", confidence=0.99)
    pack = present(ledger.evidence("2027-01"))
    [thresholds] = [each for each in pack.sections if each.title == "2.1 q"]
    assert leeway in str(pack.lead)
    assert leeway in str(thresholds.blocks)
    assert leeway in said(ledger.status()).partition("decisions were automated")[0]
