"""People who claim, skip, peek and wander off at random must never break the queue's promises."""

import random
from collections import Counter
from contextlib import suppress

import pytest

import truing
from tests.review.teams import LABELS, decide, in_session, rows
from truing.review import AMBIGUOUS, SKIP, UNSURE, claims
from truing.review.measures import overruled, shared_mistakes
from truing.review.queue import sweep
from truing.store.times import to_time


def wander(ledger, clock, rng, names, amount):
    """Work at random. Give each item's answers, with whether their author had seen the model's."""
    in_hand, seen, given = [], set(), []
    for turn in range(500):
        name, act = rng.choice(names), rng.random()
        if act < 0.15:
            decide(ledger, f"t-{turn}", rng.choice([0.4, 0.8, 0.99, None]), amount=amount)
        elif act < 0.55:
            ruling = act < 0.3
            take = ledger.next_adjudication if ruling else ledger.next_task
            if task := take(**{"adjudicator" if ruling else "reviewer": name}):
                in_hand.append((name, task, AMBIGUOUS if ruling else UNSURE))
                if task.suggestion:
                    seen.add((name, task.item))
        elif act < 0.92 and in_hand:
            name, task, declined = in_hand.pop(rng.randrange(len(in_hand)))
            said = rng.choice([*LABELS, "sales", "sales", declined, SKIP])
            before = len(ledger.reviews(task.item))
            with suppress(truing.ConflictError):
                ledger.submit(task.id, reviewer=name, answer=said)
            given += [(r, (name, r.item) in seen) for r in ledger.reviews(task.item)[before:]]
        elif act < 0.95 and in_hand:
            name, task, _ = rng.choice(in_hand)
            in_session(ledger, name, claims.note_exposure, [task.item])
            seen.add((name, task.item))
        elif act > 0.97:
            clock.advance(hours=rng.choice([0.2, 2, 100]))
            sweep(ledger.database, to_time(clock()))
    return given


@pytest.mark.parametrize("people", [1, 2, 4])
@pytest.mark.parametrize(("seed", "amount"), [(0, None), (1, None), (2, 100)])
def test_random_work_keeps_the_promises(quick_queue, clock, people, seed, amount):
    ledger = quick_queue(audit=0.5, second_review_rate=0.5, seeds_per_week=20)
    given = wander(ledger, clock, random.Random(seed), [f"p{n}" for n in range(people)], amount)
    assert len(given) > 30
    assert not any(review.blind for review, saw in given if saw)
    asked = Counter((r.item, r.purpose) for r, _ in given)
    most = {"audit": 3, "adjudication": 2 if amount else 1}  # the review's, and then the audit's
    assert all(n <= most.get(purpose, 1) for (_, purpose), n in asked.items())
    audits = {r.item: r for r, _ in reversed(given) if r.purpose == "audit"}
    for review, _ in given:
        audit = audits.get(review.item)
        follows = audit and review.id > audit.id and review.purpose in ("second", "adjudication")
        assert not audit or amount or follows or review.purpose == "audit"
        if follows and review.reviewer == audit.reviewer:
            assert (review.purpose, audit.answer) == ("adjudication", None)
    evidence = "SELECT d.item FROM audits JOIN decisions d ON d.id = decision_id AND label_id > 0"
    assert all(audits[item].blind for (item,) in rows(ledger, evidence) if item in audits)

    [(labelled,)] = rows(ledger, "SELECT count(DISTINCT decision_id) FROM labels")
    assert ledger.error_classes("intent", days=365).reviewed == labelled
    with ledger.database.read() as tx:
        for measure in (shared_mistakes, overruled):
            rate = measure(tx, "intent", 0, to_time(clock()) + 1)
            assert 0 <= rate.count <= rate.total
