import random
from dataclasses import replace

import msgspec
import polars as pl
import pytest

from benchmarks.evidence.stamping import PEOPLE, USUAL, delays, work, years
from truing.stats.stamping import ReviewerMemory


@pytest.mark.parametrize("person", [USUAL, PEOPLE["1% wrong, no times"]])
def test_accepting_everything_is_noticed_within_300_items(person):
    found = delays(person, replace(person, catches=0), 40, past=600)
    assert sum(items <= 300 for items in found) >= 38


def test_a_careless_but_steady_reviewer_is_seldom_flagged():
    share, _ = years(*[PEOPLE["catches 50%, work and pace vary by day"]] * 2, 25)
    assert share < 0.05


def test_speed_alone_raises_a_suspicion_and_a_caught_trap_clears_it():
    work(watch := ReviewerMemory(), USUAL, 1_000, random.Random(1))
    for number in range(1_000):
        watch.answered("q", changed=number % 5 == 0, seconds=0.5)
    assert watch.probing and not watch.flagged
    watch.trapped(caught=True)
    assert not watch.suspected


def test_missed_traps_alone_flag_nobody():
    watch = ReviewerMemory()
    for _ in range(50):
        watch.trapped(caught=False)
    assert not watch.flagged


def test_a_flag_lifts_on_recovery_and_the_lapse_does_not_become_the_standard():
    rng = random.Random(2)
    work(watch := ReviewerMemory(), USUAL, 2_000, rng)
    assert work(watch, replace(USUAL, catches=0), 300, rng)[0]
    past = msgspec.json.encode(watch.past)
    for _ in range(5_000):
        watch.answered("q", changed=False, seconds=10)
    assert watch.flagged
    for number in range(100):
        if watch.flagged:
            watch.answered("q", changed=number % 4 == 0, seconds=10)
    assert not watch.flagged
    assert msgspec.json.encode(watch.past) == past


def test_moving_to_a_quicker_question_is_no_cause_for_suspicion():
    watch = ReviewerMemory()
    for question, seconds in (("slow", 60), ("quick", 2)):
        for number in range(500):
            watch.answered(question, changed=number % 5 == 0, seconds=seconds + number % 3)
            assert not watch.suspected


def test_a_watch_survives_being_stored():
    work(watch := ReviewerMemory(), USUAL, 500, random.Random(3))
    assert msgspec.json.decode(msgspec.json.encode(watch), type=ReviewerMemory) == watch


def test_quick_accurate_crowd_workers_are_not_flagged(real_data):
    """Real times and real mistakes, with the worst case for us: a trap whenever one is wanted."""
    ratings = pl.read_parquet(real_data("crowd_ratings_timed"))
    judged = 0
    for _, own in ratings.group_by("task", "reviewer"):
        right = (own["label"] == own["truth"]).to_list()
        if len(right) < 100 or sum(right) < 0.7 * len(right):
            continue
        judged += 1
        watch = ReviewerMemory()
        for number, (correct, seconds) in enumerate(zip(right, own["seconds"], strict=True)):
            if watch.probing:
                watch.trapped(caught=correct)
            else:
                watch.answered("q", changed=number % 8 == 0, seconds=seconds)
            assert not watch.flagged
    assert judged > 30
