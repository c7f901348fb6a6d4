"""The demo's past: what the simulated world does. What the loop makes of it is not scripted."""

from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from pathlib import Path
from random import Random

import polars as pl

from truing.analysis.examples import refunds
from truing.errors import InputError
from truing.intake.requests import DecisionRequest
from truing.ledger.simulation.people import Person, Team
from truing.ledger.simulation.simulator import OWNER, Simulator
from truing.ledger.simulation.traffic import ModelChange, SimulatedBatch, Stream
from truing.progress import Progress
from truing.rehearsal.demo.invoices import FIELDS, invoices, page, readings, region
from truing.store.contents import Attachment

SETTINGS = Path(__file__).with_name("truing.toml")
DAYS = 91
NEW_MODEL, BAD_SOURCE, STAMPING = 35, 70, 76
"""The day, counted from 0, on which each begins."""

_OWNER_AWAY_FROM = 55  # after which proposals are left for the visitor
# A first threshold stays proposed from one attempt to the next, whereas a lower one is chance.
_LEFT_FOR_THE_VISITOR = "invoice_reference"
_PICTURES_FROM = DAYS - 3  # no earlier item still has a task, and pictures are slow to draw
_CHARGEBACK_DAYS = 30  # the longest that a simulated chargeback takes
_ROWS = 6000
_PHONE = "phone app"


def live_through(path: Path, now: datetime, progress: Progress | None = None) -> None:
    """Fill a new ledger with `DAYS` of work up to `now`, leaving the last day's tasks open."""
    with _DemoSimulator(path, now) as world:
        for day in range(DAYS):
            if day >= _CHARGEBACK_DAYS and (DAYS - 1 - day) % 10 == 0:
                world.import_chargebacks()
            for proposal in world.run_day(work=day < DAYS - 1, approve=False).proposals:
                left = day >= NEW_MODEL and proposal.question == _LEFT_FOR_THE_VISITOR
                if day < _OWNER_AWAY_FROM and not left:
                    world.ledger.approve(
                        proposal.id, by=OWNER, reason="Approved by the simulation."
                    )
            if progress:
                progress(day + 1, DAYS)


class _DemoSimulator(Simulator):
    """A simulation that ends at a given time, and whose latest invoices come as pictures."""

    def __init__(self, path: Path, end: datetime) -> None:
        self._end = end
        self._chargebacks: dict[str, int] = {}  # the day on which each comes
        start = datetime.combine(end.astimezone(UTC), time(), UTC) - timedelta(DAYS - 1)
        super().__init__(SETTINGS, _streams(end), _team(), start=start, location=path)

    def _set_hour(self, hour: int) -> None:
        super()._set_hour(hour)
        self.now = min(self.now, self._end)

    def _decide(
        self, name: str, stream: Stream, batch: SimulatedBatch
    ) -> tuple[SimulatedBatch, pl.DataFrame]:
        if batch.question in FIELDS and self.day >= _PICTURES_FROM:
            signals = self._settings.questions[batch.question].signals
            # A table cannot carry pictures, so the rows go in first; the table is then a repeat.
            self.ledger.decide_all(
                DecisionRequest(
                    question=batch.question,
                    item=row["id"],
                    model=batch.model,
                    predicted=row["predicted"],
                    confidence=row["confidence"],
                    cohorts={"source": row["source"]},
                    signals={name: row[name] for name in signals},
                    region=region(batch.question),
                    attachments=[Attachment(page(row["text"], blurred=row["source"] == _PHONE))]
                    if batch.content
                    else None,
                )
                for row in batch.table.iter_rows(named=True)
            )
            batch = batch._replace(content=())
        batch, decided = super()._decide(name, stream, batch)
        if batch.question == "refund":
            for item in decided["id"].filter(pl.Series(batch.truth == "deny")):
                self._chargebacks[item] = self.day + Random(item).randint(5, _CHARGEBACK_DAYS)
        return batch, decided

    def import_chargebacks(self) -> None:
        """Import the abusive refunds that were paid, and have come to light since the last time."""
        self._set_hour(8)
        come = [item for item, day in self._chargebacks.items() if day <= self.day]
        found = filter(None, (self.ledger.decision("refund", item) for item in come))
        paid = [decision.item for decision in found if decision.final == "approve"]
        self._chargebacks = {k: day for k, day in self._chargebacks.items() if day > self.day}
        table = {"id": paid, "outcome": ["deny"] * len(paid)}
        record = partial(
            self.ledger.import_outcomes, "refund", table, covers="approve", by="simulated-finance"
        )
        complete_to = (self.now - timedelta(_CHARGEBACK_DAYS)).date()
        try:
            record(complete_to=complete_to, empty=not paid)
        except InputError:  # so few came, by chance, that finance must confirm it
            record()
            record(complete_to=complete_to, empty=True)


def _team() -> Team:
    careful = [
        Person(name=f"simulated-{number}", slips=0.02, seconds=15, team=team)
        for number, team in enumerate(["early", "early", "late", "late"], 1)
    ]
    return Team(
        reviewers=[*careful[:-1], replace(careful[-1], stamps_from=STAMPING)],
        adjudicators=[Person(name="simulated-adjudicator", slips=0.002, seconds=45, team="early")],
        adjudication_days=1,
    )


def _streams(now: datetime) -> list[Stream]:
    scans = invoices(_ROWS, now.date(), source="scanner", seed=1)
    photos = invoices(_ROWS // 6, now.date(), source=_PHONE, seed=2)
    better = ModelChange(
        day=NEW_MODEL,
        model="simulated-reader-2",
        questions=readings(scans, 4.2, seed=2),
        rescore=False,
    )
    inbox = Stream(
        name="scan",
        questions=readings(scans, 3.4, seed=1),
        per_day=100,
        model="simulated-reader-1",
        cohorts=["source"],
        content=["text"],
        changes=[better],
        error_classes=["misread", "misread", "misread", "wrong match"],
    )
    bad_source = replace(
        inbox,
        name="photo",
        questions=readings(photos, 4.2, seed=3, blurred_totals=0.45),
        per_day=25,
        model=better.model,
        start=BAD_SOURCE,
        changes=(),
        error_classes=["poor source"],
    )
    return [_refund_queue(), inbox, bad_source]


def _refund_queue() -> Stream:
    story = pl.format(
        "Simulated customer {} asks for a refund of {}.\nWarehouse note: {}",
        "customer",
        pl.col("amount").cast(pl.Decimal(scale=2)),
        pl.col("label").replace(
            {"approve": "the goods came back.", "deny": "nothing was ever sent back."}
        ),
    )
    return Stream(
        name="refund",
        questions={"refund": refunds(_ROWS).with_columns(text=story)},
        per_day=200,
        model="simulated-refunds-1",
        cohorts=["region"],
        content=["text"],
        error_classes=["missing rule", "wrong category"],
    )
