"""Simulated reviewers against the rubber-stamping detector: how soon, and how often wrongly."""

import math
import random
import statistics
from dataclasses import dataclass, replace

import truing
from benchmarks.harness import Row
from tests.ledgers import Clock
from tests.review.teams import add_known, decide_many, settings
from truing.review import Reply
from truing.review.measures import rubber_stampers
from truing.stats.stamping import PROBE_RATE, ReviewerMemory

WEEKLY_ITEMS, WEEKLY_SEEDS = 500, 3
SUGGESTED = 0.7  # the rest of a person's items are blind, and tell the detector nothing


@dataclass(frozen=True)
class Person:
    """A simulated reviewer, and how often the suggestions that they see are wrong."""

    wrong: float = 0.2
    catches: float = 0.8
    seconds: float | None = 10.0
    moods: float = 0.0  # how much pace and the difficulty of the work vary from day to day


def work(watch, person, items, rng):
    """Work until flagged. Give the items that took, or None, and the traps that were used."""
    traps = 0
    for number in range(items):
        if number % (WEEKLY_ITEMS // 5) == 0:
            pace, wrong = (math.exp(rng.gauss(0, person.moods)) for _ in range(2))
        if rng.random() >= SUGGESTED:
            continue
        if rng.random() < (PROBE_RATE if watch.probing else WEEKLY_SEEDS / WEEKLY_ITEMS / 2):
            traps += 1
            watch.trapped(caught=rng.random() < person.catches)
        else:
            seconds = person.seconds and person.seconds * pace * math.exp(rng.gauss(0, 0.6))
            changed = rng.random() < person.wrong * wrong * person.catches
            watch.answered("q", changed=changed, seconds=seconds)
        if watch.flagged:
            return number + 1, traps
    return None, traps


def delays(before, after, runs, *, past=2_000):
    """Give each run's items from a change of habit to its flag; infinity past 2,000."""
    rng, found = random.Random(5), []
    for _ in range(runs):
        work(watch := ReviewerMemory(), before, past, rng)
        if not watch.flagged:
            found.append(work(watch, after, 2_000, rng)[0] or math.inf)
    return found


def years(before, after, runs):
    """Give the share flagged in a year whose second half differs, and the traps a week."""
    rng, flagged, traps = random.Random(6), 0, 0
    for _ in range(runs):
        watch = ReviewerMemory()
        for person in (before, after):
            at, used = work(watch, person, 26 * WEEKLY_ITEMS, rng)
            traps += used
            if at:
                flagged += 1
                break
    return flagged / runs, traps / runs / 52


USUAL = Person()
PEOPLE = {
    "20% of suggestions wrong, catches 80%": USUAL,
    "no times recorded": replace(USUAL, seconds=None),
    "5% wrong": replace(USUAL, wrong=0.05),
    "1% wrong, no times": replace(USUAL, wrong=0.01, seconds=None),
    "catches only 50%": replace(USUAL, catches=0.5),
    "catches 50%, work and pace vary by day": replace(USUAL, catches=0.5, moods=0.5),
}
INNOCENT_CHANGES = {
    "becomes four times as fast": replace(USUAL, seconds=2.5),
    "the model improves to 2% wrong, and the work speeds up": replace(USUAL, wrong=0.02, seconds=5),
}


def through_the_ledger(seed, steady, lapsed):
    """Work a real queue, and then accept everything. Give the items from then to the flag."""
    clock, rng = Clock(), random.Random(seed)
    with truing.open(":memory:", clock, seed=seed) as ledger:
        ledger.configure(settings(seeds_per_week=WEEKLY_SEEDS))
        add_known(ledger, 100)
        routes = rng.choices([0.8, 0.5], [SUGGESTED, 1 - SUGGESTED], k=steady + lapsed)
        decide_many(ledger, len(routes), routes)
        for done in range(0, len(routes), 5):
            replies = []
            for task in ledger.next_tasks(reviewer="r", limit=5):
                wrong = task.item.startswith("t-") and rng.random() < USUAL.wrong
                checks = done < steady and rng.random() < USUAL.catches
                truth = "fraud" if wrong else "sales"
                replies.append(Reply(task.id, truth if checks else task.suggestion or truth))
            ledger.submit_many(replies, reviewer="r")
            clock.advance(weeks=5 / WEEKLY_ITEMS)
            with ledger.database.read() as tx:
                if rubber_stampers(tx):
                    return done + 5 - steady
    return math.inf


def run(quick):
    runs = 40 if quick else 300
    found = [through_the_ledger(seed, 1_000, 600) for seed in range(runs // 3)]
    share = statistics.mean(0 < items <= 300 for items in found)
    yield Row(
        "Through a real ledger with 100 known answers, noticed within 300 items",
        f"{share:.1%} of {len(found)}",
        f"median {statistics.median(found):.0f} items, most {max(found):.0f}",
        target="≥ 95%",
        met=share >= 0.95,
    )
    found = [through_the_ledger(seed, 52 * WEEKLY_ITEMS, 0) for seed in range(runs // 30)]
    yield Row(
        "The same, flagged in a steady year", f"{sum(map(math.isfinite, found))} of {len(found)}"
    )
    lapses = [(name, each, replace(each, catches=0), 2_000) for name, each in PEOPLE.items()]
    lapses.append(("from the first day", USUAL, replace(USUAL, catches=0), 0))
    for name, before, after, past in lapses:
        found = delays(before, after, runs, past=past)
        share = statistics.mean(items <= 300 for items in found)
        yield Row(
            f"Accepts everything at the old pace, noticed within 300 items: {name}",
            f"{share:.1%} of {len(found)}",
            f"median {statistics.median(found):.0f} items, most {max(found):.0f}",
            target="≥ 95%",
            met=share >= 0.95,
        )
    found = delays(USUAL, replace(USUAL, catches=0.16, seconds=4), runs)
    yield Row("Checks only one item in five", f"median {statistics.median(found):.0f} items")
    steady = [(name, each, each) for name, each in PEOPLE.items()]
    for name, before, after in steady + [(n, USUAL, p) for n, p in INNOCENT_CHANGES.items()]:
        share, traps = years(before, after, runs)
        yield Row(
            f"Flagged in a steady year of {52 * WEEKLY_ITEMS:,} items: {name}",
            f"{share:.1%} of {runs}",
            f"{traps:.1f} traps a week",
            target="< 5%",
            met=share < 0.05,
        )
