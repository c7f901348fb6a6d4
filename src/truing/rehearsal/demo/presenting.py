"""Telling the demo's story."""

from truing.rehearsal.demo.history import DAYS
from truing.rehearsal.demo.make import Demo
from truing.reports import words
from truing.reports.blocks import Document, Facts, Note, Section, Text


def present(demo: Demo) -> Document:
    """Say what was simulated, the first alarm of each kind, and what there is to try."""
    first = {alarm.kind: alarm for alarm in reversed(demo.alarms)}.values()
    noticed = [(f"{a.time:%d %b}", a.message) for a in sorted(first, key=lambda a: a.id)]
    setting = (
        f"The ledger holds {DAYS} simulated days of a refund queue that runs on prices, and of a "
        "bank's inbox where a model reads three fields of each invoice. That model was replaced, "
        "a phone app began to send blurred totals, and one reviewer stopped checking. "
        "Nobody told the loop."
    )
    dating = "The first alarm of each kind, with the day it was raised and its latest figures."
    to_try = [
        (
            "Dashboard",
            f"Read the alarms, and decide {words.count(len(demo.proposals), 'proposal')}.",
        ),
        (
            "Review",
            f"Try the {words.count(demo.reviews, 'open task')}. Audits hide the model's answer.",
        ),
        ("Adjudicate", f"Rule on {words.count(demo.adjudications, 'dispute')}."),
    ]
    return Document(
        "The live loop, simulated",
        [Text(setting)],
        [
            Section("What it noticed", [Facts(noticed), Note(dating)]),
            Section("What it learnt from signals", [Text(p.summary) for p in demo.rankers[:1]]),
            Section("What to try", [Facts(to_try)]),
        ],
        subtitle=demo.ledger,
    )
