"""Do the dashboard's 95% intervals hold the truth, with perfect and with fallible reviewers?"""

from dataclasses import replace
from itertools import cycle, islice, product

from benchmarks.evidence._loop import CIFAR, QUESTION, people, simulator, team
from benchmarks.harness import Row
from benchmarks.populations import real
from truing.reports import words
from truing.stats.intervals import proportion

NAMES = (*CIFAR, "IMDb")


def holds(rate, truth):
    return rate.lower <= truth <= rate.upper


def row(what, hits, fallible):
    found = proportion(sum(hits), len(hits))
    goal = "≥ 95%", found.estimate >= 0.95
    return Row(f"{what}, {people(fallible)}", words.rate(found), "", "", *goal)


def live_years(fallible, years):
    """Read the dashboard every 30 days while the loop moves thresholds and audit rates."""
    hits = []
    for max_error, name in islice(cycle(product((0.02, 0.05), NAMES)), years):
        with simulator(name, max_error, 300, team(fallible)) as run:
            for _ in range(12):
                days = run.run(30).questions[0].days[-30:]
                if automated := sum(day.automated for day in days):
                    truth = sum(day.errors for day in days) / automated
                    hits.append(holds(run.ledger.status(QUESTION).automated_error, truth))
    yield row("Error among automated items, live loop", hits, fallible)


def one_batch(name, items, people):
    """Decide and review a month's items at once, under a frozen threshold that automates 80%."""
    threshold = float(sorted(real(name).confidence)[len(real(name).confidence) // 5])
    return simulator(name, None, items, people, frozen=threshold)


def settled_months(fallible, months, items=9_000):
    """With no audit left unresolved, as in an evidence pack, nothing widens the interval."""
    hits, prompt = [], replace(team(fallible), adjudication_days=0)
    for name in NAMES:
        with one_batch(name, items, prompt) as run:
            for _ in range(months):
                run.decide()
                run.work()
                day, status = run.days[QUESTION][-1], run.ledger.status(QUESTION, days=1)
                hits.append(holds(status.automated_error, day.errors / day.automated))
                run.day += 1
    yield row(f"Error among automated items, {items:,} a month, all settled", hits, fallible)


def busy_months(fallible, months):
    """Ten times the audits narrow the interval, so that it holds only by its margin."""
    return settled_months(fallible, months, 90_000)


def whole_process(fallible, months):
    hits, everything = [], replace(team(fallible), adjudication_days=0, audits_only=False)
    for name in NAMES:
        with one_batch(name, 3_000, everything) as run:
            cursor = 0
            for _ in range(months):
                [(batch, decided)] = run.decide()
                run.work()
                stands = dict(zip(decided["id"], decided["answer"], strict=True))
                while (feed := run.ledger.feed(cursor)).resolutions:
                    stands |= {each.item: each.answer for each in feed.resolutions}
                    cursor = feed.cursor
                truth = (batch.truth == [stands[item] for item in decided["id"]]).mean()
                hits.append(
                    holds(run.ledger.status(QUESTION, days=1).detail.process_accuracy, truth)
                )
                run.day += 1
    yield row("Accuracy of the whole process", hits, fallible)


def run(quick):
    sizes = {settled_months: 70, busy_months: 12, live_years: 6, whole_process: 15}
    for measure, size in sizes.items():
        for fallible in (False, True):
            yield from measure(fallible, 1 if quick else size)
