"""The demo: a folder with example files, a report, and a ledger with a simulated past."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import ClassVar

from truing.analysis.evaluate.evaluate import Evaluation, evaluate
from truing.analysis.examples import write_examples
from truing.errors import InputError
from truing.files import PathLike, replacing, write_text, writing_errors
from truing.ledger.ledger import open as open_ledger
from truing.loop.results import Alarm, Proposal
from truing.progress import Progress
from truing.rehearsal.demo.history import DAYS, SETTINGS, live_through
from truing.result import Result

VISITOR = "visitor"
_MARK = ".truing-demo"


@dataclass(frozen=True, kw_only=True)
class Demo(Result):
    """A demo's ledger: what its loop has noticed, and what is left for a visitor to do."""

    presenter: ClassVar[str] = "truing.rehearsal.demo.presenting:present"

    ledger: str
    alarms: tuple[Alarm, ...]
    """All that were ever raised, oldest first."""
    proposals: tuple[Proposal, ...]
    rankers: tuple[Proposal, ...]
    """The approved proposals that put a ranker in force, oldest first."""
    reviews: int
    adjudications: int


def make_folder(folder: PathLike) -> tuple[Evaluation, Path]:
    """Write the example files and the settings, and give the report on one file with its page.

    The folder must be new, empty or an earlier demo's. No file in it is ever replaced.
    """
    folder = Path(folder)
    with writing_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / _MARK).exists() and any(folder.iterdir()):
            raise InputError(f"{folder} has other files in it. Name a new or empty folder.")
        (folder / _MARK).touch()
    report = evaluate(write_examples(folder)[0], max_error="2%")
    page, settings = folder / "report.html", folder / SETTINGS.name
    if not page.exists():
        report.to_html(page)
    if not settings.exists():
        write_text(settings, SETTINGS.read_text(encoding="utf-8"))
    return report, page


def make_ledger(folder: PathLike, now: datetime, progress: Progress | None = None) -> Demo:
    """Build a ledger whose history ends `now`. One built earlier that day is kept as it is."""
    path = Path(folder, f"demo-{now:%Y-%m-%d}.db")
    if not path.exists():
        with replacing(path) as scratch:
            live_through(scratch, now, progress)
            with open_ledger(scratch, lambda: now) as ledger:
                ledger.accounts.add(VISITOR, "owner", by="demo")
    with open_ledger(path, lambda: now) as ledger:
        queues = [ledger.queue(question) for question in ledger.questions()]
        adjudications = sum(queue.adjudication.waiting for queue in queues)
        alarms = ledger.alarms(since=now - timedelta(DAYS))
        decided = ledger.proposals(since=now - timedelta(DAYS))
        return Demo(
            ledger=str(path),
            alarms=tuple(sorted(alarms, key=lambda alarm: alarm.id)),
            proposals=tuple(ledger.proposals()),
            rankers=tuple(each for each in decided if each.ranker and each.state == "approved"),
            reviews=sum(queue.all.waiting for queue in queues) - adjudications,
            adjudications=adjudications,
        )
