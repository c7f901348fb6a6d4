import pytest


@pytest.fixture
def desks(serve, open_ledger, browser):
    """Serve a ledger to the review screen, given where to keep it and any review settings."""
    from tests.web.desks import Desks, desk_settings

    def start(location=":memory:", **chosen):
        ledger = open_ledger(location, settings=None)
        ledger.configure(desk_settings(**chosen))
        started.append(Desks(serve(ledger), browser))
        return started[-1]

    started = []
    yield start
    assert [fault for each in started for page in each.pages for fault in page.problems] == []
