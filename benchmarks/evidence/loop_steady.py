"""Does the live loop keep its tolerance through a steady year, and how much does it automate?"""

from itertools import count, product

import numpy as np
import polars as pl
from scipy.stats import sem

from benchmarks.evidence._loop import (
    QUESTION,
    both,
    history,
    over_half,
    people,
    rare,
    rate,
    simulator,
    team,
)
from benchmarks.evidence._loop_rules import year
from benchmarks.harness import Row
from benchmarks.populations import real
from truing.reports import words
from truing.stats.intervals import proportion

TOLERANCES = (0.02, 0.05)


def _judge(name, max_error, run, fallible, *, api):
    population = real(name)
    above = any(population.truth(each)[1] > max_error for each in {*run.thresholds})
    share = population.truth(run.thresholds[-1])[0] / population.best(max_error)
    return {
        "name": name,
        "api": api,
        "fallible": fallible,
        "above": above,
        "breach": bool(run.breaches),
        "share": share,
    }


def _covered(run):
    """Say whether each monthly re-check's interval held that month's true error rate."""
    for event in run.ledger.events(QUESTION, kind="recheck"):
        days = [day for day in run.days[QUESTION] if f"{day.date:%Y-%m}" == event.detail["month"]]
        truth = sum(day.errors for day in days) / sum(day.automated for day in days)
        yield event.detail["error"]["lower"] <= truth <= event.detail["error"]["upper"]


def _years(per_day, runs, each, seeds, covered):
    """Give for each tolerance `runs` years through the API, and `each` of the rules for a case."""
    for max_error in TOLERANCES:
        case, names = {"max_error": max_error, "per_day": per_day}, over_half(max_error)
        for number in range(runs):
            name, fallible = names[number % len(names)], bool(number % 2)
            with simulator(name, max_error, per_day, team(fallible), seed=next(seeds)) as run:
                run.run(365)
                covered[fallible] += _covered(run)
                yield case | _judge(name, max_error, history(run), fallible, api=True)
        for name, fallible, _ in product(names, (False, True), range(each)):
            run = year(real(name), max_error, per_day, team(fallible), next(seeds))
            yield case | _judge(name, max_error, run, fallible, api=False)


def mean(*cells, digits=1):
    """Give the mean of the cells' means, with its 95% margin."""
    margin = 1.96 * np.linalg.norm([sem(cell) for cell in cells]) / len(cells)
    return f"{_level(cells):.{digits}%} ± {margin:.{digits}%} ({sum(map(len, cells)):,} runs)"


def _level(cells):
    return np.mean([cell.mean() for cell in cells])


def steady(runs, each):
    """`runs` gives, for each volume, the years through the API at each tolerance."""
    seeds, covered = count(1), {False: [], True: []}
    years = pl.DataFrame(
        [found for volume in runs.items() for found in _years(*volume, each, seeds, covered)]
    )
    sides = years.filter(api=True), years.filter(api=False)

    def column(name, **equal):
        return [side.filter(True, **equal)[name].to_numpy() for side in sides]

    yield rare("Steady year: error above tolerance on any day", *column("above"))
    for fallible in (False, True):
        yield rare(f"The same, {people(fallible)}", *column("above", fallible=fallible))
    worst = (
        sides[1].group_by("name", "max_error").agg("above").sort(pl.col("above").list.sum(), "name")
    )
    name, max_error, above = worst.row(-1)
    yield Row(
        f"The same, worst population ({name}, {max_error:.0%})", "", f"rules alone: {rate(above)}"
    )
    yield rare("Steady year: a false breach", *column("breach"))
    cells = {
        f"{max_error:.0%} and {per_day:,} a day": column(
            "share", per_day=per_day, max_error=max_error
        )
        for per_day, max_error in product(runs, TOLERANCES)
    }
    yield both(
        "Final automation as a share of the best, where over half could be automated: "
        f"mean of the {len(cells)} cells below",
        lambda side: mean(*side),
        *zip(*cells.values(), strict=True),
        "≥ 85%",
        lambda side: _level(side) >= 0.85,
    )
    for cell, shares in cells.items():
        yield both(f"The same, at {cell}", mean, *shares)
    for fallible, hits in covered.items():
        found = proportion(sum(hits), len(hits))
        ours = f"{found.count} of {found.total} ({words.percent(found.estimate)}; "
        ours += f"{words.interval(found.lower, found.upper)})"
        goal = () if fallible else ("≥ 95%", found.estimate >= 0.95)
        yield Row(
            f"Monthly 95% intervals that held the truth, {people(fallible)}", ours, "", "", *goal
        )


def run(quick):
    yield from steady(*(({300: 2}, 2) if quick else ({300: 10, 3_000: 2}, 14)))
