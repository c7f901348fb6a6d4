"""Answers from other tools as evidence."""

import pytest

from tests.loop import sheet_office
from tests.loop.office import Office


def test_slips_in_a_sheet_are_examined_as_on_the_queue(open_ledger, clock, tmp_path):
    settings = Office.settings(sheet_office.FROZEN.format(audit_rate="100%"), sheet_office.REVIEW)
    (queued, _), (pulled, breaches) = (
        sheet_office.operate(
            open_ledger(settings=settings), clock, review, tmp_path, seed=1, days=5, size=160
        )
        for review in (sheet_office.on_the_queue, sheet_office.in_a_sheet)
    )
    assert (pulled.count, pulled.total) == (queued.count, 800)
    assert pulled.lower < sheet_office.TRUE_ERROR < pulled.upper < 0.05  # slips would make it 10%
    assert breaches == 0


@pytest.mark.parametrize("error", [0.0, 0.2])
def test_audits_that_are_left_blank_cannot_earn_a_certificate(office, error):
    office = office()
    office.hire()
    decided = office.decide(700, error=error)
    said = dict(decided.select("id", "answer").iter_rows())
    tasks = office.ledger.pull_tasks(limit=1000, days=30).tasks
    easy = [task for task in tasks if office.truth[task.item] == said[task.item]]
    assert len(easy) > 500  # enough for an attempt, all of them right
    answers = [{"task": task.task, "answer": said[task.item]} for task in easy]
    office.ledger.push_reviews(answers, reviewer="r1")
    proposals = []
    for days in (1, 10, 25):  # while the batch is out, past the attempt's wait, and once it lapses
        proposals += office.check(days).proposals
    assert bool(proposals) == (error == 0)
