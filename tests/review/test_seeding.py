import random
from collections import Counter

import polars as pl
import pytest

import truing
from tests.review.teams import add_known, answer, decide, decide_many, in_session, rows, rule
from truing.review import UNSURE, Reply, claims, leases
from truing.review.erasure import erase_items
from truing.review.measures import rubber_stampers


def work(ledger, reviewer, count, reply=lambda task: "sales"):
    done = []
    while len(done) < count and (task := ledger.next_task(reviewer=reviewer)):
        ledger.submit(task.id, reviewer=reviewer, answer=reply(task))
        done.append(task)
    return done


def seeded(tasks):
    return [task for task in tasks if task.item.startswith("known")]


def test_seeds_touch_no_real_record_and_come_only_among_real_work(queue):
    ledger = queue(seeds_per_week=100)
    assert add_known(ledger, 50) == 50
    assert ledger.next_task(reviewer="r1") is None
    decide_many(ledger, 20)
    tasks = work(ledger, "r1", 99)
    seeds = seeded(tasks)
    assert len(tasks) - len(seeds) == 20 and len({s.item for s in seeds}) == len(seeds) > 8
    assert {task.suggestion == "sales" for task in seeds} == {True, False}
    for table in ("decisions", "labels", "resolutions", "answers", "tasks"):
        assert rows(ledger, f"SELECT count(*) FROM {table}") == [(20,)]
    assert ledger.reviewer_measures("intent").overall.answers == 20


def test_a_few_are_seeded_each_week_at_no_telling_moment(quick_queue, clock):
    ledger = quick_queue(seeds_per_week=3)
    add_known(ledger, 200)
    decide_many(ledger, 5_000)
    places = []
    for _ in range(140):
        tasks = ledger.next_tasks(reviewer="r1", limit=30)
        replies = [Reply(task.id, "fraud" if at % 3 else "sales") for at, task in enumerate(tasks)]
        ledger.submit_many(replies, reviewer="r1")
        places += [tasks.index(seed) for seed in seeded(tasks)]
        clock.advance(days=1)
    assert 2 < len(places) / 20 < 4.5
    assert min(Counter(place // 10 for place in places).values()) > len(places) / 6


def test_seeds_copy_the_blindness_and_look_of_real_tasks(quick_queue):
    ledger = quick_queue(seeds_per_week=100)
    add_known(ledger, 40, content=["Some text"] * 20 + [None] * 20)
    for number in range(30):
        decide(ledger, f"t-{number}", 0.3, content="Real text")
    seeds = seeded(work(ledger, "r1", 99))
    assert seeds and {seed.suggestion for seed in seeds} == {None}
    assert max(int(seed.item.split("-")[1]) for seed in seeds) < 20


def test_a_seed_is_resumed_repeated_and_skipped_as_a_real_task_is(queue, clock):
    ledger = queue(seeds_per_week=100)
    add_known(ledger, 20)
    decide_many(ledger, 20)
    tasks = ledger.next_tasks(reviewer="r1", limit=12)
    seeds = seeded(tasks)
    real = [task for task in tasks if task not in seeds]
    clock.advance(hours=5)
    for first, second in (seeds[:2], real[:2]):
        others = {task.id for task in tasks} - {first.id}
        assert in_session(ledger, "r1", leases.resume_item, others) == [first]
        for _ in range(2):
            assert ledger.submit(first.id, reviewer="r1", answer="fraud") is None
            ledger.skip(second.id, reviewer="r1")
        for task in (first, second):
            with pytest.raises(truing.ConflictError):
                ledger.submit(task.id, reviewer="r1", answer="billing")


def test_a_wrong_value_is_a_near_miss(quick_queue):
    ledger = quick_queue(seeds_per_week=100)
    ids = [f"known-{number}" for number in range(40)]
    ledger.add_known_answers("total", pl.DataFrame({"id": ids, "expected": "R 1 250,00"}))
    for number in range(40):
        decide(ledger, f"t-{number}", 0.8, "5.00", "total")
    wrong = {seed.suggestion for seed in seeded(work(ledger, "r1", 99))} - {"R 1 250,00"}
    assert len(wrong) > 2
    assert {sum(a != b for a, b in zip(w, "R 1 250,00", strict=True)) for w in wrong} == {1}


def test_only_clear_unpublished_unerased_rulings_are_seeded_and_only_to_others(queue):
    ledger = queue(audit=1, seeds_per_week=100)
    cases = {
        "clear": ("fraud", {}),
        "published": ("fraud", {"guidance": "Stolen cards are fraud."}),
        "blurred": ("fraud", {"error_class": "poor source"}),
        "hard": (UNSURE, {}),
        "erased": ("fraud", {}),
    }
    for item, (first, ruling) in cases.items():
        decide(ledger, item, 0.99)
        while (task := ledger.next_task(reviewer="r1")).item != item:
            pytest.fail(f"{task.item} was seeded to the person who first answered it")
        ledger.submit(task.id, reviewer="r1", answer=first)
        rule(ledger, "a1", "fraud", **ruling)
    ledger.database.write(erase_items, ["erased"], False)
    decide_many(ledger, 20, 0.99)
    assert {task.item for task in work(ledger, "r2", 99)} & cases.keys() == {"clear"}


def test_erasure_removes_what_was_typed_for_a_seed_and_its_guidance(queue):
    ledger = queue(seeds_per_week=100)
    ledger.add_known_answers("total", pl.DataFrame({"id": ["known"], "expected": "77.10"}))
    for number in range(9):
        decide(ledger, f"t-{number}", 0.3, "5.00", "total")
    assert seeded(work(ledger, "r1", 99, lambda task: "77.10"))
    decide(ledger, "t")
    answer(ledger, "r1", UNSURE)
    rule(ledger, "a1", "fraud", guidance="Account 123 is known to us.")
    ledger.database.write(erase_items, ["known", "t"], True)
    for column in ("value FROM known_answers", "value FROM seeded_answers", "text FROM guidance"):
        assert rows(ledger, f"SELECT {column}") == [(None,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,expected\na,sales\nb,frod\n", "(?s)3.*Did you mean 'fraud'"),
        ("id,expected\na,sales\na,fraud\n", "earlier row has that id"),
        ("id,expected\na,sales\nb,\n", "cannot be empty"),
        ("id,notes\na,sales\n", "expected"),
    ],
)
def test_a_faulty_file_of_known_answers_imports_nothing(quick_queue, tmp_path, text, message):
    ledger = quick_queue()
    (tmp_path / "known.csv").write_text(text)
    with pytest.raises(truing.InputError, match=message):
        ledger.add_known_answers("intent", tmp_path / "known.csv")
    assert rows(ledger, "SELECT count(*) FROM known_answers") == [(0,)]


def test_a_reviewer_who_starts_accepting_everything_is_named_within_300_items(quick_queue, clock):
    ledger, rng = quick_queue(seeds_per_week=3), random.Random(1)
    add_known(ledger, 100)
    decide_many(ledger, 2_500)

    def careful(task):
        return "sales" if seeded([task]) or rng.random() > 0.2 else "fraud"

    def flagged():
        with ledger.database.read() as tx:
            return rubber_stampers(tx)

    for _ in range(5):
        for name in ("steady", "Tired"):
            work(ledger, name, 100, careful)
        clock.advance(days=1)
    assert flagged() == []
    work(ledger, "steady", 300, careful)
    work(ledger, "Tired", 300, lambda task: task.suggestion)
    (found,) = flagged()
    assert (found.reviewer, found.questions) == ("Tired", ("intent",))
    assert found.usual_changes.lower > 0.1 > found.recent_changes.upper
    assert found.recent_catches.total > 5 > found.recent_catches.count
    work(ledger, "Tired", 200, careful)
    assert flagged() == []


def test_rulings_alone_suffice_to_confirm_the_only_reviewer(quick_queue):
    ledger = quick_queue(audit=0.1, seeds_per_week=3)
    ledger.next_adjudication(adjudicator="a1")
    decide_many(ledger, 2_000)

    def truth(task):
        return "fraud" if int(task.item[2:]) % 5 == 0 else "sales"

    work(ledger, "r1", 700, truth)
    while task := ledger.next_adjudication(adjudicator="a1"):
        ledger.submit(task.id, reviewer="a1", answer=truth(task))
    assert ledger.reviewer_measures("intent").short_of_known_answers
    work(ledger, "r1", 300, lambda task: task.suggestion or truth(task))
    with ledger.database.read() as tx:
        assert [each.reviewer for each in rubber_stampers(tx)] == ["r1"]


def test_a_seeded_document_has_the_same_fields_as_the_real_ones(queue):
    ledger = queue(audit=1, seeds_per_week=100)
    ledger.next_adjudication(adjudicator="a1")  # so that r1 is not asked again as a team of one
    for item in ("known-whole", "known-part"):
        decide(ledger, item)
        if item == "known-whole":
            decide(ledger, item, 0.8, "5.00", "total")
    work(ledger, "r1", 3, lambda task: "fraud" if task.question == "intent" else "5")
    for _ in range(2):
        rule(ledger, "a1", "fraud")
    for number in range(12):
        decide(ledger, f"t-{number}")
        decide(ledger, f"t-{number}", 0.8, "5.00", "total")
    sheets = [in_session(ledger, "r2", claims.claim_item, claims.REVIEWS) for _ in range(13)]
    assert {len(sheet) for sheet in sheets} == {2}
    assert [sheet[0].item for sheet in sheets if seeded(sheet)] == ["known-whole"]
