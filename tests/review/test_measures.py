import random

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

import truing
from tests.review.teams import LABELS, add_known, answer, decide, decide_many, rule, settings
from truing.review import AMBIGUOUS, UNSURE, Reply
from truing.review.counts import Total
from truing.review.measures import _anchoring, overruled, shared_mistakes
from truing.store.times import DAY, to_time


def work(ledger, reviewer, reply, limit=10_000, team=None):
    tasks = ledger.next_tasks(reviewer=reviewer, limit=limit)
    said = {task.item: reply(task) for task in tasks}
    ledger.submit_many([Reply(t.id, said[t.item]) for t in tasks], reviewer=reviewer, team=team)
    return said


def test_kappa_is_on_blind_pairs_alone_disputed_or_not(queue):
    ledger, rng = queue(audit=0.5, second_review_rate=1), random.Random(1)
    decided = decide_many(ledger, 80)
    first = work(ledger, "r1", lambda _: rng.choice(LABELS))
    second = work(ledger, "r2", lambda t: first[t.item] if rng.random() < 0.7 else "fraud")
    blind = decided.filter("audited")["id"]
    expected = cohen_kappa_score([first[i] for i in blind], [second[i] for i in blind])
    found = ledger.reviewer_measures("intent").overall.agreement
    assert (found.items, found.estimate) == (len(blind), pytest.approx(expected))
    assert found.lower < expected < found.upper


def test_a_field_has_raw_agreement_and_no_kappa(quick_queue):
    ledger = quick_queue(second_review_rate=1)
    for item in "ab":
        decide(ledger, item, 0.3, "5.00", "total")
    work(ledger, "r1", lambda _: "1 250,00")
    work(ledger, "r2", lambda task: "1250.00" if task.item == "a" else "12.50")
    found = ledger.reviewer_measures("total")
    assert (found.overall.agreement.estimate, found.overall.agreement.agreement) == (None, 0.5)
    assert "1 of 2" in str(found)


@pytest.mark.parametrize("pull", [0, 0.5])
def test_anchoring_is_measured_at_like_scores(quick_queue, pull):
    """Audits include the easy automated items, so comparing all blind answers would mislead."""
    ledger, rng = quick_queue(audit=0.3), random.Random(2)
    confidence = np.random.default_rng(2).uniform(0.7, 1, 4_000)
    decide_many(ledger, 4_000, confidence)

    def reply(task):
        right = rng.random() < (0.6 if confidence[int(task.item[2:])] < 0.9 else 1)
        return "sales" if right or (task.suggestion and rng.random() < pull) else "fraud"

    work(ledger, "r1", reply, 1_500)
    work(ledger, "r2", reply)
    found = ledger.reviewer_measures("intent").overall.conduct.anchoring
    assert found.lower < 0.4 * pull < found.upper < found.lower + 0.1


def test_known_answers_and_traps_are_scored_apart(quick_queue, clock):
    ledger = quick_queue(seeds_per_week=100)
    add_known(ledger, 100)
    decide_many(ledger, 100)
    said = work(ledger, "r1", lambda task: task.suggestion, 60)
    seeds = [value for item, value in said.items() if item.startswith("known")]
    assert ledger.own_measures("r1") == []  # or refreshing the page would expose each seed
    clock.advance(days=1)
    conduct = ledger.own_measures("R1")[0].conduct
    right = seeds.count("sales")
    assert (conduct.known_answers.count, conduct.known_answers.total) == (right, right)
    assert (conduct.caught.count, conduct.caught.total) == (0, len(seeds) - right)
    assert ledger.own_measures("r2") == []


def test_no_team_figure_is_one_persons(quick_queue):
    ledger = quick_queue()
    decide_many(ledger, 60)
    work(ledger, "lone", lambda _: "sales", 10, team="night")
    assert ledger.reviewer_measures("intent").overall.conduct is None
    for name, team in zip("abcde", ["north"] * 2 + ["south"] * 3, strict=True):
        work(ledger, f"person-{name}", lambda _: "sales", 10, team=team)
    found = ledger.reviewer_measures("intent")
    assert [(each.teams, each.people) for each in found.by_team] == [
        (("night", "north"), 3),
        (("south",), 3),
    ]
    assert "night + north" in found.to_html()
    assert "lone" not in found.to_json() and "person-" not in found.to_json()


def test_a_colleagues_few_answers_do_not_publish_one_persons_figures(quick_queue):
    ledger = quick_queue()
    decide_many(ledger, 140)
    work(ledger, "busy", lambda _: "sales", 95, team="day")
    work(ledger, "owner", lambda _: "sales", 5, team="day")
    assert ledger.reviewer_measures("intent").overall.conduct is None
    for name in "ab":
        work(ledger, name, lambda _: "sales", 20, team="night")
    found = ledger.reviewer_measures("intent")
    assert found.overall.conduct.changed.total == 140
    assert [each.teams for each in found.by_team] == [("day", "night")]


def test_shared_mistakes_are_those_that_a_ruling_confirms(queue, clock):
    ledger = queue(audit=1, second_review_rate=1)
    decide_many(ledger, 10, 0.99)
    work(ledger, "r1", lambda task: "fraud" if task.item == "t-9" else "sales")
    rule(ledger, "a1", "fraud")
    work(ledger, "r2", lambda task: "fraud" if task.item < "t-4" else "sales")
    clock.advance(days=2)
    for ruling in ("fraud", "sales", AMBIGUOUS):
        rule(ledger, "a1", ruling)
    now = to_time(clock())
    with ledger.database.read() as tx:
        found = shared_mistakes(tx, "intent", now - 3 * DAY, now - DAY)
    assert (found.count, found.total, found.unresolved) == (1, 7, 2)


@pytest.mark.parametrize("audit", [0, 1])
def test_peoples_errors_are_the_standing_answers_that_a_ruling_overturns(queue, clock, audit):
    ledger, said = queue(audit=audit, second_review_rate=1), "sales" if audit else "billing"
    decide_many(ledger, 10)
    decide(ledger, "z-automated", 0.99)
    work(ledger, "r1", lambda task: said)
    work(ledger, "r2", lambda task: "fraud" if task.item < "t-4" else said)
    for ruling in ("fraud", said, AMBIGUOUS):
        rule(ledger, "a1", ruling)
    window = to_time(clock()), to_time(clock()) + 1
    with ledger.database.read() as tx:
        found, wider = (overruled(tx, "intent", *window, level) for level in (0.95, 0.99))
        assert shared_mistakes(tx, "intent", *window).total == audit
    assert (found.count, found.total, found.unresolved) == (1, 8, 2)
    assert wider.upper > found.upper


def test_an_error_counts_once_as_last_judged_for_its_owner_and_source(queue):
    classes = {"misread": {"owner": "scanning"}, "Bad_Photo": {"severity": "high"}}
    ledger = queue(second_review_rate=1, error_classes=classes)
    for item, source in (("a", "app"), ("b", "app"), ("c", "mail"), ("d", "mail")):
        decide(ledger, item, cohorts={"Source": source})
        answer(ledger, "r1", "fraud", error_class="misread")
    work(ledger, "r2", lambda task: "fraud" if task.item < "c" else "billing")
    rule(ledger, "a1", "billing", error_class="bad photo")
    rule(ledger, "a1", "fraud")
    found = ledger.error_classes("intent")
    assert (found.reviewed, found.by_owner) == (4, {"scanning": 3, "process owner": 1})
    assert [(c.name, c.severity, c.by_source, sorted(c.examples)) for c in found.classes] == [
        ("misread", "medium", {"app": 2, "mail": 1}, ["a", "b", "d"]),
        ("bad photo", "high", {"mail": 1}, ["c"]),
    ]
    assert "4 errors in 4 reviewed items" in str(found)


def test_the_taxonomy_has_seven_classes_and_can_be_edited(quick_queue):
    from truing.settings.file import read_settings

    assert len(read_settings(settings()).review.taxonomy) == 7
    ledger = quick_queue(error_classes={"wrong match": {"retired": True}})
    decide(ledger, "t")
    with pytest.raises(truing.InputError, match="no error class 'wrong match'"):
        answer(ledger, "r1", "fraud", error_class="wrong match")


def test_the_command_line_imports_shows_and_exports(queue, location, cli, tmp_path):
    ledger = queue()
    for item, ruling in (("=a", "fraud"), ("b", AMBIGUOUS)):
        decide(ledger, item, content={"subject": "Card"})
        answer(ledger, "r1", UNSURE)
        rule(ledger, "a1", ruling, error_class="missing rule")
    (tmp_path / "known.csv").write_text("ID;Expected;Text\nk1;Sales;Hello\n")

    def run(*words):
        return cli("review", *words, "--ledger", location).output

    assert "Imported 1 known answer." in run("known", "intent", tmp_path / "known.csv", "--by", "o")
    assert "not stated" in run("queue", "intent")
    assert "Reviewers of intent" in run("measures", "intent")
    assert "Wrote 4 reviews." in run("export", "-o", tmp_path / "reviews.csv")
    run("evaluation-set", "-o", tmp_path / "set.parquet")
    exported = pl.read_parquet(tmp_path / "set.parquet")
    assert exported.equals(ledger.evaluation_set("intent"))
    assert exported.select("id", "expected", "content", "error_class").rows() == [
        ("=a", "fraud", '{"subject":"Card"}', "missing rule")
    ]
    assert ledger.evaluation_set("total").is_empty()


def test_fifty_thousand_reviews_are_exported(quick_queue, tmp_path):
    ledger = quick_queue()
    decide_many(ledger, 50_000, 0.99)
    with ledger.database.transaction() as tx:
        tx.execute(
            """INSERT INTO answers (decision_id, question, purpose, time, reviewer, team, blind)
            SELECT id, question, 'review', time, 'r1', '', FALSE FROM decisions"""
        )
    assert ledger.export_reviews(tmp_path / "reviews.parquet") == 50_000
    assert pl.read_parquet(tmp_path / "reviews.parquet")["item"].n_unique() == 50_000


def test_anchoring_counts_a_stratum_in_which_nobody_agreed():
    details = [("low", 0, False), ("low", 1, False), ("high", 0, True), ("high", 1, False)]
    found = _anchoring([Total("anchor", "r1", "", detail, 10) for detail in details])
    assert (found.shown.total, found.blind.total) == (20, 20)
    assert found.estimate == pytest.approx(0.5)


def test_blind_pairs_of_ratings_are_counted_within_reach_too(open_ledger):
    ledger = open_ledger(settings=None)
    stars = {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1}
    ledger.configure({"review": {"second_review_rate": 1}, "questions": {"stars": stars}})
    for item in "345":
        decide(ledger, item, 0.3, "3", "stars")
    work(ledger, "r1", lambda _: "3")
    work(ledger, "r2", lambda task: task.item)
    found = ledger.reviewer_measures("stars")
    assert found.overall.agreement.near.count == 2
    assert "1 of 3 the same, 2 within 1" in " ".join(str(found).split())


def test_open_disputes_are_counted_on_every_route_for_their_own_question_and_days(queue, clock):
    ledger = queue(audit=1)
    decide(ledger, "old", 0.99)
    clock.advance(days=3)
    for item, confidence in (("automated", 0.99), ("waiting", 0.5), ("agreed", 0.99)):
        decide(ledger, item, confidence)
    decide(ledger, "bill", 0.99, "5.00", "total")
    said = {"agreed": "sales", "bill": "6.00"}
    work(ledger, "r1", lambda task: said.get(task.item, "fraud"))
    assert [ledger.error_classes("intent", days=days).disputed for days in (1, 30)] == [2, 3]
    assert ledger.status("intent").disputed == 2  # of the automated items alone
    for task in ledger.next_adjudications(adjudicator="a1", limit=10):
        ledger.submit(task.id, reviewer="a1", answer=said.get(task.item, "fraud"))
    assert ledger.error_classes("intent").disputed == 0
