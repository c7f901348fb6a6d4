import pytest

from tests.loop.office import Office


@pytest.fixture
def office(open_ledger, clock):
    """Open an office, given lines for its question's table and any further settings."""

    def open_(lines='max_error = "10%"', more="", location=":memory:"):
        return Office(open_ledger(location, Office.settings(lines, more)), clock)

    return open_
