import pytest

from tests.doors.items import KINDS


@pytest.fixture
def new_ledger(open_ledger):
    def make(kind, **settings):
        ledger = open_ledger(settings=None)
        ledger.configure({"questions": {"q": KINDS[kind] | settings}})
        return ledger

    return make
