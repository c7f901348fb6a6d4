import pytest

from tests.review.teams import rows, settings


@pytest.fixture
def queue(open_ledger, location):
    """Open a ledger, on each database in turn, with the given `teams.settings`."""
    opened = []

    def open_(**chosen):
        opened.append(open_ledger(location, settings=None))
        opened[-1].configure(settings(**chosen))
        return opened[-1]

    yield open_
    for ledger in opened:  # whatever a test did, the queue's sizes must have kept in step
        counted = "SELECT question, purpose, count(*) FROM tasks WHERE state = 'open' GROUP BY 1, 2"
        kept = "SELECT question, purpose, waiting FROM queue_sizes WHERE waiting <> 0"
        assert sorted(rows(ledger, counted)) == sorted(rows(ledger, kept))


@pytest.fixture
def quick_queue(open_ledger):
    """The same in memory, for simulations."""

    def open_(**chosen):
        ledger = open_ledger(settings=None)
        ledger.configure(settings(**chosen))
        return ledger

    return open_
