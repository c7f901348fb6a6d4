"""Does the live loop keep its promises over a year, and through incidents, holidays and new models?

Runs through the public API take seconds each, so there are few of them. Beside each figure stands
the same one from many more runs of the loop's rules alone.
"""

from dataclasses import replace
from functools import cache
from itertools import count, cycle, islice, product

import numpy as np
import polars as pl
from scipy.stats import binom, sem

from benchmarks.evidence._loop_rules import Year, year
from benchmarks.harness import DATA, Row
from benchmarks.populations import HELD_OUT, TUNING, Population, real
from truing.ledger.simulation import START, Simulator
from truing.ledger.simulation_people import Team
from truing.ledger.simulation_traffic import Incident, ModelChange, Stream
from truing.reports import words
from truing.stats.intervals import proportion

CIFAR = {"CIFAR-10, ResNet": "resnet-110", "CIFAR-10, DenseNet": "densenet-bc-L190-k40"}
QUESTION = "q"
INCIDENT_DAYS = 60
_SEEDS = count(1)


@cache
def cifar(model):
    return pl.read_parquet(DATA / "cifar10_with_votes.parquet").filter(model=model).sort("id")


@cache
def votes():
    return cifar("resnet-110").select(
        pl.col("^votes_.*$").name.map(lambda name: name.removeprefix("votes_"))
    )


@cache
def team(fallible):
    """Give perfect people, or reviewers who err, and follow the model, as CIFAR-10H's did."""
    if not fallible:
        return Team.of(0, audits_only=True)
    rows, labels, counts = cifar("resnet-110"), votes().columns, votes().to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True)
    truth, guess = ([labels.index(x) for x in rows[name]] for name in ("expected", "predicted"))
    every, wrong = np.arange(len(rows)), np.not_equal(truth, guess)
    slips, fooled = 1 - shares[every, truth].mean(), shares[every, guess][wrong].mean()
    usual = Team.of(float(slips), audits_only=True)
    return replace(usual, reviewers=[replace(each, fooled=fooled) for each in usual.reviewers])


@cache
def table(name):
    """Give a population as answers to a choice of ten labels; CIFAR's are its own."""
    if name in CIFAR:
        return cifar(CIFAR[name]).select("expected", "predicted", "confidence")
    population, labels = real(name), np.array(votes().columns)
    guess = np.arange(len(population.correct)) % len(labels)
    truth = labels[guess - (population.correct == 0)]
    return pl.DataFrame(
        {"expected": truth, "predicted": labels[guess], "confidence": population.confidence}
    )


def simulator(name, max_error, per_day, people, *, frozen=None, seed=None, **stream):
    question = {"kind": "choice", "labels": votes().columns, "max_error": max_error}
    if frozen is not None:
        question |= {"model": "simulated", "threshold": frozen}
    traffic = Stream(
        questions={QUESTION: table(name)},
        per_day=per_day,
        votes=votes() if name in CIFAR else None,
        **stream,
    )
    return Simulator(
        {"questions": {QUESTION: question}}, [traffic], people, seed=seed or next(_SEEDS)
    )


def history(run):
    """Give a simulator's thresholds and breaches so far, as the rules alone report them."""
    found = Year([None] * run.day, [h.day - 1 for h in run.happenings if h.kind == "breach"])
    approved = [p for p in run.ledger.proposals(since=START) if p.state == "approved"]
    steps = [((p.decided - START).days, p.limit.threshold) for p in approved]
    for day, threshold in sorted(
        [*((day, None) for day in found.breaches), *steps], key=lambda s: s[0]
    ):
        found.thresholds[day + 1 :] = [threshold] * (run.day - day - 1)
    return found


def over_half(max_error):
    return [name for name in TUNING | HELD_OUT if real(name).best(max_error) > 0.5]


def rate(hits):
    found = proportion(int(np.sum(hits)), len(hits))
    return f"{found.count:,} of {found.total:,} ({found.estimate:.1%}; at most {found.bound:.1%})"


def mean(values):
    return f"{np.mean(values):.1%} ± {1.96 * sem(values):.1%} ({len(values):,} runs)"


def median(days):
    """Give a median with its 95% interval from the order statistics, or else the range."""
    days = np.sort(days)
    at = max(int(binom.ppf(0.025, len(days), 0.5)) - 1, 0)
    return f"{np.median(days):g} days ({days[at]:g} to {days[-at - 1]:g}; {len(days):,} runs)"


def both(what, show, api, rules, target="", met=None):
    met = None if met is None else bool(met(api) and met(rules))
    return Row(what, show(api), f"rules alone: {show(rules)}", "", target, met)


def rare(what, api, rules):
    return both(what, rate, api, rules, "≤ 5%", lambda hits: np.mean(hits) <= 0.05)


def people(fallible):
    return "fallible reviewers" if fallible else "perfect reviewers"


def _judge(name, max_error, run):
    population = real(name)
    above = any(population.truth(each)[1] > max_error for each in {*run.thresholds})
    share = population.truth(run.thresholds[-1])[0] / population.best(max_error)
    return {
        "name": name,
        "max_error": max_error,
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


def steady(small, large, each):
    """Years in which nothing changes. `small` and `large` are API runs at each volume."""
    cases = [(name, rate) for rate in (0.02, 0.05) for name in over_half(rate)]
    api, rules, covered = [], [], {False: [], True: []}
    for per_day, runs in ((300, small), (3_000, large)):
        order = cycle(product(cases[:: 1 if per_day == 300 else 4], (False, True)))
        for (name, max_error), fallible in islice(order, runs):
            with simulator(name, max_error, per_day, team(fallible)) as run:
                run.run(365)
                api.append(
                    _judge(name, max_error, history(run))
                    | {"fallible": fallible, "per_day": per_day}
                )
                covered[fallible] += _covered(run)
        for (name, max_error), fallible, _ in product(cases, (False, True), range(each)):
            run = year(real(name), max_error, per_day, team(fallible), next(_SEEDS))
            rules.append(_judge(name, max_error, run) | {"fallible": fallible, "per_day": per_day})
    sides = pl.DataFrame(api), pl.DataFrame(rules)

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
    goal = "≥ 85%", lambda shares: shares.mean() >= 0.85
    what = "Final automation as a share of the best, where over half could be automated"
    yield both(what, mean, *column("share"), *goal)
    for per_day, max_error in product((300, 3_000), (0.02, 0.05)):
        shares = column("share", per_day=per_day, max_error=max_error)
        ours = mean(shares[0]) if len(shares[0]) > 1 else ""
        yield Row(
            f"The same, at {max_error:.0%} and {per_day:,} a day",
            ours,
            f"rules alone: {mean(shares[1])}",
        )
    for fallible, hits in covered.items():
        found = proportion(sum(hits), len(hits))
        ours = f"{found.count} of {found.total} ({words.percent(found.estimate)}; "
        ours += f"{words.interval(found.lower, found.upper)})"
        goal = () if fallible else ("≥ 95%", found.estimate >= 0.95)
        yield Row(
            f"Monthly 95% intervals that held the truth, {people(fallible)}", ours, "", "", *goal
        )


def at_tolerance(runs, many):
    """A frozen threshold under which every item is wrong with exactly the tolerated chance."""
    api, rules = {False: [], True: []}, {False: [], True: []}
    for max_error, fallible in islice(cycle(product((0.02, 0.05), (False, True))), runs):
        whole = Incident(start=0, days=365, error=max_error)
        with simulator("IMDb", max_error, 300, team(fallible), frozen=0, incidents=[whole]) as run:
            while run.day < 365 and not any(each.kind == "breach" for each in run.happenings):
                run.run_day()
            api[fallible].append(any(each.kind == "breach" for each in run.happenings))
    for max_error, fallible, per_day in islice(
        cycle(product((0.02, 0.05), (False, True), (300, 3_000))), many
    ):
        flat = Population("flat", np.ones(1), np.array([1 - max_error]))
        run = year(flat, max_error, per_day, team(fallible), next(_SEEDS), frozen=0)
        rules[fallible].append(bool(run.breaches))
    what = "Error exactly at tolerance: a false breach in a year"
    yield rare(what, api[False] + api[True], rules[False] + rules[True])
    for fallible in (False, True):
        yield both(f"The same, {people(fallible)}", rate, api[fallible], rules[fallible])


def course(population, run, incident):
    """Give the days to the stop, whether it held, and the days to recover after the incident."""
    end, shares = incident.start + incident.days, [population.truth(t)[0] for t in run.thresholds]
    stop = next((day for day in run.breaches if incident.start <= day < end), np.inf)
    held = stop < end and not any(shares[stop + 1 : end])
    regained = [share >= 0.75 * shares[incident.start] for share in shares[end:]]
    return stop - incident.start + 1, not held, regained.index(True) if any(regained) else np.inf


def _incident_run(name, per_day, fallible, start):
    incident, population = Incident(start=start, days=INCIDENT_DAYS, error=0.15), real(name)
    with simulator(name, 0.05, per_day, team(fallible), incidents=[incident]) as run:
        run.run(start)
        if (threshold := history(run).thresholds[-1]) is None:
            return None
        frozen = 0
        for _ in range(INCIDENT_DAYS):
            with run.ledger.batch():
                [(batch, _)] = run.decide()
                run.work()
            run.check()
            frozen += int(
                ((batch.table["confidence"] >= threshold).to_numpy() & ~batch.right).sum()
            )
        errors = sum(day.errors for day in run.days[QUESTION][start:])
        while run.day < start + INCIDENT_DAYS + 120:
            run.run(5)
            if course(population, history(run), incident)[2] < np.inf:
                break
        return *course(population, history(run), incident), errors, frozen


def incidents(per_day, start, runs, each, limit):
    """Errors rise to 15% against a tolerance of 5%, whatever the scores, and then fall back."""
    names, api, rules, lasting = over_half(0.05), {}, {}, []
    for fallible in (False, True):
        tried = (_incident_run(name, per_day, fallible, start) for name in cycle(names))
        api[fallible] = np.array(list(islice(filter(None, tried), runs // 2)))
        courses = []
        for name, number in product(names, range(each)):
            incident = Incident(
                start=180, days=185 if number % 4 == 3 else INCIDENT_DAYS, error=0.15
            )
            run = year(real(name), 0.05, per_day, team(fallible), next(_SEEDS), incident=incident)
            if run.thresholds[180] is not None:
                found = course(real(name), run, incident)
                (courses if incident.days == INCIDENT_DAYS else lasting).append(found)
        rules[fallible] = np.array(courses)
    where = f"Incident at {per_day:,} a day"
    for fallible in (False, True):
        sides = api[fallible][:, 0], rules[fallible][:, 0]
        goal = f"≤ {limit} days", lambda days: np.median(days) <= limit
        yield both(f"{where}: median time to stop, {people(fallible)}", median, *sides, *goal)
    ours, theirs = (np.concatenate([*side.values()]) for side in (api, rules))
    unheld = np.concatenate([theirs[:, 1], [found[1] for found in lasting]])
    yield rare(f"{where}: not stopped, or automating again while it lasts", ours[:, 1], unheld)
    goal = "≤ 70 days", lambda days: np.median(days) <= 70
    what = f"{where}: median time after it to regain three quarters"
    yield both(what, median, ours[:, 2], theirs[:, 2], *goal)
    yield both(f"{where}: took over 70 days", rate, ours[:, 2] > 70, theirs[:, 2] > 70)
    errors, frozen = ours[:, 3].mean(), ours[:, 4].mean()
    yield Row(
        f"{where}: wrong automated answers in its 60 days, mean of {len(ours)} runs",
        f"{errors:,.0f}",
        f"frozen threshold: {frozen:,.0f}",
        f"{frozen / errors:.1f}× fewer",
    )


def absences(runs):
    """Three weeks in which no reviewer works, and four in which no adjudicator does."""
    fallible = team(True)
    for what, alarm, role, days in (
        ("Reviewers' holiday of 21 days", "audits_unanswered", "reviewers", 21),
        ("Adjudication backlog of 28 days", "adjudication_backlog", "adjudicators", 28),
    ):
        away = [replace(each, away=range(30, 30 + days)) for each in getattr(fallible, role)]
        raised = stopped = 0
        for name, max_error in islice(cycle(product(CIFAR, (0.02, 0.05))), runs):
            with simulator(name, max_error, 300, replace(fallible, **{role: away})) as run:
                kinds = {each.kind for each in run.run(45 + days).happenings}
            raised += alarm in kinds
            stopped += bool(kinds & {"breach", "unaudited"})
        ours = f"own alarm in {raised} of {runs} runs; a breach or stop in {stopped}"
        yield Row(what, ours, "", "", "all; none", raised == runs and not stopped)


def new_model(runs):
    """DenseNet takes over from ResNet on day 30, with and without scoring the audits again."""
    first, second = CIFAR
    for rescore in (True, False):
        waits, early, above = [], 0, 0
        for max_error, fallible in islice(cycle(product((0.02, 0.05), (False, True))), runs):
            change = ModelChange(
                day=30, model="new", questions={QUESTION: table(second)}, rescore=rescore
            )
            with simulator(first, max_error, 300, team(fallible), changes=[change]) as run:
                run.run(30)
                approved = []
                while not approved and run.day < 90:
                    approved = [each for each in run.run_day().proposals if each.model == "new"]
                early += sum(day.automated for day in run.days[QUESTION][30:])
                above += any(real(second).truth(p.limit.threshold)[1] > max_error for p in approved)
                waits.append(run.day - 30)
        how = "the audited items scored again" if rescore else "no scoring again"
        ours = (
            f"certified in {median(waits)}, 1 being the same day; {early} items automated before; "
            f"{above} thresholds above tolerance"
        )
        met = not early and (not rescore or np.median(waits) == 1)
        yield Row(
            f"New model version, {how}", ours, "", "", "none before" + "; at once" * rescore, met
        )


def run(quick):
    yield from new_model(2 if quick else 8)
    yield from absences(1 if quick else 12)
    yield from incidents(300, 120, *((2, 4) if quick else (32, 32)), limit=20)
    yield from incidents(3_000, 45, *((2, 4) if quick else (12, 16)), limit=7)
    yield from at_tolerance(*((2, 16) if quick else (60, 2_000)))
    yield from steady(*((2, 0, 1) if quick else (60, 4, 20)))
