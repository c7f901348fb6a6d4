"""Running simulated traffic and people through a real ledger, by its public calls alone."""

from __future__ import annotations

import json
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import numpy as np
import polars as pl

from truing.errors import InputError, did_you_mean
from truing.files import PathLike
from truing.ledger.ledger import open as open_ledger
from truing.ledger.simulation.people import Person, Team
from truing.ledger.simulation.results import Happening, QuestionResult, SimulatedDay, Simulation
from truing.ledger.simulation.traffic import SimulatedBatch, SimulatedTraffic, Stream
from truing.loop.monitors.steering import BURST, count_bursts
from truing.loop.results import Check
from truing.progress import Progress
from truing.review.task import Task
from truing.settings.file import read_settings

OWNER = "simulated-owner"
START = datetime(2027, 1, 1, tzinfo=UTC)
_TASKS_AT_ONCE = 40


class Simulator:
    """A ledger, its clock, and the world that feeds it. Days are numbered from 0.

    Each morning the day's items are decided, at noon people work the queue, and in the evening the
    loop is checked and its proposals are approved. Nothing is ever sent to the settings' addresses.

    Parameters
    ----------
    settings
        The path of a ``truing.toml``, or the same as a mapping.
    streams
        The items that arrive.
    team
        Who works the queue. By default it is ``Team.of()``.
    seed
        The same seed gives the same items, audits and slips.
    start
        Midnight at the start of day 0.
    location
        A new path at which to keep the ledger. By default it is thrown away.

    Raises
    ------
    InputError
        If a stream's question is not in the settings, two streams share a name, a table has no
        labelled rows, or the ledger at `location` is in use.

    Examples
    --------
    >>> rows = {"label": ["yes", "no"], "probability": [0.99, 0.02]}
    >>> settings = {"questions": {"spam": {"kind": "yes_no", "max_error": "5%"}}}
    >>> with Simulator(settings, [Stream(questions={"spam": rows}, per_day=10)]) as simulator:
    ...     result = simulator.run(2)
    >>> [day.items for day in result.questions[0].days]
    [10, 10]
    """

    def __init__(
        self,
        settings: PathLike | Mapping[str, Any],
        streams: Sequence[Stream],
        team: Team | None = None,
        *,
        seed: int = 0,
        start: datetime = START,
        location: PathLike = ":memory:",
    ) -> None:
        self.team, self.seed, self.start, self.now = team or Team.of(), seed, start, start
        self.day = 0
        self._settings = file = read_settings(settings)
        for name in {name for stream in streams for name in stream.questions} - {*file.questions}:
            hint = did_you_mean(name, file.questions)
            raise InputError(f"The settings have no question {name!r} to simulate. {hint}")
        if len({stream.name for stream in streams}) < len(streams):
            raise InputError("Streams name their items, so each needs a name of its own.")
        rng, self._reviewer_rng = np.random.default_rng(seed), random.Random(seed)
        self._traffic = {
            stream.name: SimulatedTraffic(stream, file.questions, rng) for stream in streams
        }
        self.days: dict[str, list[SimulatedDay]] = {
            n: [] for stream in streams for n in stream.questions
        }
        self.happenings: list[Happening] = []
        self._audited: dict[tuple[str, str], list[str]] = {}

        self.ledger = open_ledger(location, lambda: self.now, seed=seed)
        if self.ledger.questions():
            self.ledger.close()
            raise InputError(f"{self.ledger.location} is in use. A simulation needs a new ledger.")
        stated = json.loads(file.to_json())
        stated["loop"]["notify"] = {}
        self.ledger.configure(stated)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()

    def run(self, days: int, progress: Progress | None = None) -> Simulation:
        """Go on for some days, and sum up all the days so far.

        Parameters
        ----------
        days
            How many more days to simulate.
        progress
            Called after each day with the number done, and `days`.

        Returns
        -------
        Simulation
            Each question's automation, errors and work, and the alarms and approvals.
        """
        for done in range(days):
            self.run_day()
            if progress:
                progress(done + 1, days)
        return self.result()

    def run_day(self, *, work: bool = True, approve: bool = True) -> Check:
        """Go through the next day: `decide`, `work` and `check`.

        Parameters
        ----------
        work
            Whether people work the queue.
        approve
            Whether the simulated owner approves the loop's proposals.

        Returns
        -------
        Check
            What the evening's check of the loop found.
        """
        with self.ledger.batch():
            self.decide()
            if work:
                self.work()
        return self.check(approve=approve)

    def _set_hour(self, hour: int) -> None:
        self.now = self.start + timedelta(days=self.day, hours=hour)

    def decide(self) -> list[tuple[SimulatedBatch, pl.DataFrame]]:
        """Begin a day by deciding its items.

        Returns
        -------
        list of (SimulatedBatch, DataFrame)
            Each stream's items for each question, with their decisions.
        """
        self._set_hour(9)
        for days in self.days.values():
            days.append(SimulatedDay(date=self.now.date()))
        decided = []
        for name, traffic in self._traffic.items():
            if self.day >= traffic.stream.start:
                self._rescore(traffic)
                decided += [self._decide(name, traffic.stream, b) for b in traffic.draw(self.day)]
        return decided

    def _decide(
        self, name: str, stream: Stream, batch: SimulatedBatch
    ) -> tuple[SimulatedBatch, pl.DataFrame]:
        decided = self.ledger.decide_many(
            batch.question,
            batch.table,
            model=batch.model,
            cohorts=stream.cohorts,
            content=batch.content,
        )
        automated = (decided["route"] == "automate").to_numpy()
        answer = decided["answer"].to_numpy()
        # A field's right answer may be spelt unlike the truth; a rule may give another answer.
        right = np.where(answer == batch.predicted, batch.right, answer == batch.truth)
        day = self.days[batch.question][-1]
        day.items += len(decided)
        day.automated += int(automated.sum())
        day.errors += int((automated & ~right).sum())
        day.audits += int(decided["audited"].sum())
        if goal := self._settings.questions[batch.question].flag_goal:
            answered = decided["answer"].is_not_null().to_numpy()
            sought = answered & (batch.truth == goal.answer)
            others = answered & ~sought
            day.sought += int(sought.sum())
            day.caught += int((sought & ~automated).sum())
            day.others += int(others.sum())
            day.false_alarms += int((others & ~automated).sum())
        if stream.changes:
            audited = decided["id"].filter(decided["audited"]).to_list()
            self._audited.setdefault((name, batch.question), []).extend(audited)
        return batch, decided

    def _rescore(self, traffic: SimulatedTraffic) -> None:
        for change in traffic.stream.changes:
            if not change.rescore or change.day != self.day:
                continue
            for question in change.questions:
                if items := self._audited.get((traffic.stream.name, question)):
                    table = traffic.rescored(question, change.model, items)
                    # A simulated model has learnt nothing from the simulated traffic.
                    trained = self.start - timedelta(days=1)
                    self.ledger.score(question, table, model=change.model, trained_until=trained)

    def work(self) -> None:
        """Have people take turns at the queue until it is empty or their day is full."""
        self._set_hour(12)
        team = self.team
        purposes = ("audit", "second") if team.audits_only else None
        waited = timedelta(days=team.adjudication_days)
        self._take_turns(
            team.reviewers,
            lambda name, limit: self.ledger.next_tasks(
                reviewer=name, limit=limit, purposes=purposes
            ),
            ruling=False,
        )
        self._take_turns(
            team.adjudicators,
            lambda name, limit: self.ledger.next_adjudications(
                adjudicator=name, limit=limit, older_than=waited
            ),
            ruling=True,
        )

    def _take_turns(
        self, people: Sequence[Person], claim: Callable[[str, int], list[Task]], *, ruling: bool
    ) -> None:
        """Let people claim tasks in rotation. A different person goes first each day."""
        present = [person for person in people if self.day not in person.away]
        first = self.day % (len(present) or 1)
        working = [
            (person, person.per_day or 10**9) for person in present[first:] + present[:first]
        ]
        while working:
            person, room = working.pop(0)
            tasks = claim(person.name, min(_TASKS_AT_ONCE, room))
            replies = []
            for task in tasks:
                traffic = self._traffic[task.item.rpartition("-")[0]]
                item = traffic.simulated_item(task.question, task.item)
                replies.append(
                    person.reply(task, item, self.day, self._reviewer_rng, ruling=ruling)
                )
                day = self.days[task.question][-1]
                day.tasks += 1
                day.hours += (replies[-1].seconds or 0) / 3600
            if not tasks:  # whoever finds nothing leaves little or nothing for the others
                return
            self.ledger.submit_many(replies, reviewer=person.name, team=person.team)
            if len(tasks) == _TASKS_AT_ONCE and room > _TASKS_AT_ONCE:
                working.append((person, room - _TASKS_AT_ONCE))

    def check(self, *, approve: bool = True) -> Check:
        """End a day: check the loop, and approve whatever it proposes.

        Parameters
        ----------
        approve
            Whether the simulated owner approves the loop's proposals.

        Returns
        -------
        Check
            What the evening's check of the loop found.
        """
        self._set_hour(18)
        check, number = self.ledger.check(), self.day + 1
        found: list[tuple[str, str, str]]
        found = [(each.question, each.kind, each.message) for each in check.alarms if each.new]
        for proposal in check.proposals if approve else ():
            # Approving one may have overtaken another.
            if proposal.id in {each.id for each in self.ledger.proposals()}:
                self.ledger.approve(proposal.id, by=OWNER, reason="Approved by the simulation.")
                found.append((proposal.question, "approved", proposal.summary))
        self.happenings += [
            Happening(day=number, question=question, kind=kind, text=text)
            for question, kind, text in found
        ]
        self.day += 1
        return check

    def result(self) -> Simulation:
        """Sum up the days so far.

        Returns
        -------
        Simulation
            Each question's automation, errors and work, and the alarms and approvals.
        """
        results = []
        for name, days in self.days.items():
            settings = self._settings.questions[name]
            waiting = self.ledger.queue(name).all.waiting
            result = QuestionResult.of(name, settings, days, waiting, self._bursts(name))
            if capacity := settings.capacity:
                tasks = self.ledger.status(name).daily_tasks
                result = replace(result, capacity=capacity, daily_tasks=tasks)
            results.append(result)
        return Simulation(
            days=self.day, seed=self.seed, questions=tuple(results), happenings=(*self.happenings,)
        )

    def _bursts(self, question: str) -> int:
        raised = defaultdict(list)
        for event in self.ledger.events(question, kind="audit_rate", limit=10**9):
            set_to = event.detail
            high = "disputes" in set_to["causes"] and set_to["rate"] >= BURST * set_to["usual"]
            raised[set_to["model"], set_to["scope"]].append(high)
        return sum(map(count_bursts, raised.values()))
