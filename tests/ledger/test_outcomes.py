"""Outcomes and past labels, and the answer that they make stand."""

import pytest

from tests.ledgers import OWNER, one_question, query
from truing import ConflictError, InputError, NotFoundError
from truing.intake.requests import Outcome

PAST = {
    "id": list("abcde"),
    "expected": ["sales", "Fraud", "sales", None, None],
    "predicted": ["sales"] * 5,
    "confidence": [0.9, 0.8, 0.7, 0.6, 0.5],
    "inclusion_probability": [0.1, 0.5, 0.1, 0.1, 0.1],
    "sampled": [True, True, True, True, False],
}


def feed(ledger):
    fields = ("question", "answer", "source", "overturned", "item_settled")
    return [tuple(getattr(each, name) for name in fields) for each in ledger.feed().resolutions]


def test_the_feed_says_when_all_of_an_items_questions_are_settled(ledger):
    ledger.decide("urgent", item="a", model="m-1", probability=0.5)
    ledger.decide("intent", item="a", model="m-1")
    ledger.decide("total", item="a", model="m-1", predicted="R 1 250,00", confidence=1)
    outcomes = [("urgent", True), ("total", "1250.00"), ("intent", "Sales"), ("total", 125)]
    for question, answer in outcomes:
        assert [ledger.record_outcomes([Outcome(question, "a", answer)]) for _ in "12"] == [1, 0]
    assert feed(ledger) == [
        ("urgent", "yes", "outcome", False, False),
        ("intent", "sales", "outcome", False, True),
        ("total", "125", "outcome", True, True),
    ]
    assert [each.final for each in ledger.decisions("a")] == ["yes", "sales", "125"]
    first = ledger.feed(limit=2)
    rest = ledger.feed(first.cursor)
    assert (len(rest.resolutions), ledger.feed(rest.cursor).cursor) == (1, rest.cursor)


def test_an_audit_overturns_an_automated_answer_once_it_is_ruled(open_ledger, location):
    ledger = open_ledger(location, None)
    ledger.configure(one_question(model="m", threshold=0.9, audit_rate="100%"))
    ledger.decide("q", item="a", model="m", probability=0.99)
    ledger.submit(ledger.next_task(reviewer="r1").id, reviewer="r1", answer="no")
    assert (feed(ledger), ledger.decision("q", "a").final) == ([], "yes")
    ledger.submit(ledger.next_adjudication(adjudicator="a1").id, reviewer="a1", answer="no")
    assert feed(ledger) == [("q", "no", "adjudication", True, True)]
    assert (ledger.decision("q", "a").answer, ledger.decision("q", "a").final) == ("yes", "no")
    assert ledger.verify().ok


def test_only_a_random_outcome_settles_an_audit(ledger):
    ledger.decide_many("intent", PAST, model="m")
    with pytest.raises(NotFoundError, match="'z'"):
        ledger.import_outcomes("intent", {"id": ["a", "z"], "outcome": ["fraud"] * 2})
    with pytest.raises(InputError, match=r"row 2.*Did you mean 'fraud'"):
        ledger.import_outcomes("intent", {"id": ["a", "b"], "outcome": ["fraud", "frau"]})
    for item, random in (("a", False), ("b", True)):
        table = {"id": [item, "c"], "outcome": ["fraud", None]}
        result = ledger.import_outcomes("intent", table, random=random)
        assert (result.labels, result.evidence, result.unlabelled) == (1, random, 1)
    assert query(ledger, "SELECT decision_id, wrong FROM audits WHERE state = 'settled'") == [
        (2, 1)
    ]
    assert query(ledger, "SELECT item FROM tasks WHERE state <> 'open'") == [("b",)]


def test_a_default_answer_stands_after_the_deadline_until_someone_knows_better(open_ledger, clock):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(deadline_hours=4, default_answer="model", audit_rate=0))
    ledger.decide_many("q", {"id": ["a", "refused"], "probability": [0.6, None]}, model="m")
    for hours, steer, answered in (
        (3, ledger.resume, 0),
        (2, ledger.pause, 0),
        (0, ledger.resume, 1),
    ):
        clock.advance(hours=hours)
        steer(**OWNER)
        ledger.tidy()
        assert len(feed(ledger)) == answered
    assert query(ledger, "SELECT item FROM tasks WHERE state = 'open'") == [("refused",)]
    assert query(ledger, "SELECT count(*) FROM labels") == [(0,)]
    ledger.record_outcomes([Outcome("q", "a", "no")])
    assert feed(ledger) == [
        ("q", "yes", "default", False, True),
        ("q", "no", "outcome", True, True),
    ]


@pytest.mark.parametrize(("random", "blind"), [(True, True), (True, False), (False, True)])
def test_a_past_file_is_evidence_only_if_random_and_blind_and_never_traffic(ledger, random, blind):
    results = [
        ledger.import_labels("intent", PAST, model="m", random=random, blind=blind) for _ in "12"
    ]
    assert [(each.labels, each.unlabelled) for each in results] == [(3, 1), (0, 1)]
    audits = query(
        ledger,
        """SELECT state, correct, base_rate / inclusion FROM audits a
        JOIN decisions d ON d.id = a.decision_id ORDER BY item""",
    )
    evidence = [("settled", 1, 1), ("settled", 0, 0.2), ("settled", 1, 1), ("opened", None, 1)]
    assert audits == (evidence if random and blind else [])
    assert query(ledger, "SELECT DISTINCT random, blind FROM labels") == [(random, blind)]
    ledger.summarise()
    for table in ("tasks", "daily", "daily_audits", "resolutions"):
        assert query(ledger, f"SELECT count(*) FROM {table}") == [(0,)]
    with pytest.raises(ConflictError, match="imported"):
        ledger.decide("intent", item="a", model="m")
    assert ledger.verify().ok


def test_a_file_without_ids_is_known_when_it_comes_again(open_ledger):
    ledger, table = open_ledger(), {"label": [1, 0, 1], "probability": [0.9, 0.2, 0.4]}
    stated = {"model": "m", "random": True, "blind": True}
    assert [ledger.import_labels("urgent", table, **stated).labels for _ in "12"] == [3, 0]
