"""Does the live loop cope with new models, holidays and backlogs?"""

from dataclasses import replace
from itertools import cycle, islice, product

import numpy as np

from benchmarks.evidence._loop import (
    CIFAR,
    QUESTION,
    median,
    simulator,
    table,
    team,
)
from benchmarks.harness import Row
from benchmarks.populations import real
from truing.ledger.simulation.traffic import ModelChange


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
    yield from absences(1 if quick else 8)
