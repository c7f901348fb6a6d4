import re
import shutil
import subprocess
from itertools import count

import pytest

import truing
from tests.ledgers import query
from truing.store import feed


def answer(ledger, *items):
    for item in items:
        ledger.decide("urgent", item=item, model="m-1", probability=0.5)
    ledger.record_outcomes([truing.Outcome("urgent", item, "no") for item in items])


def resume_point(ledger, cursor):
    with pytest.raises(truing.ConflictError, match="restored") as caught:
        ledger.feed(cursor)
    return int(re.search(r"after=(\d+)", str(caught.value))[1])


def items(page):
    return "".join(each.item for each in page.resolutions)


@pytest.fixture
def copy_of(open_ledger, location, request, tmp_path):
    """Close a ledger, and give it reopened with a copy made by the database's plainest means."""

    def copy(ledger):
        ledger.close()
        if location.startswith("postgresql"):
            server = request.getfixturevalue("postgresql")
            url, schema = server.new_database(), location.rpartition("%3D")[2]
            dump = subprocess.check_output([server.programs / "pg_dump", "-n", schema, location])
            restore = [server.programs / "psql", url]
            subprocess.run(restore, input=dump, check=True, capture_output=True)
            place = f"{url}&options=-csearch_path%3D{schema}"
        else:
            place = shutil.copy(location, tmp_path / "copy.db")
        return open_ledger(location, None), open_ledger(place, None)

    return copy


@pytest.mark.parametrize("since", ["", "x", "vwxyz"])
def test_a_cursor_lost_in_a_restore_is_told_where_to_resume(ledger, copy_of, since):
    answer(ledger, *"ab")
    kept = ledger.feed().cursor
    ledger, restored = copy_of(ledger)
    answer(ledger, *"cd")
    lost = ledger.feed(kept).cursor
    answer(restored, *since)
    assert kept < lost < 2**53
    assert resume_point(restored, lost) == kept
    assert (items(restored.feed(kept)), items(restored.feed(0))) == (since, "ab" + since)


def test_a_busy_feed_keeps_to_the_clock_so_a_restore_skips_nothing(ledger, copy_of, monkeypatch):
    clock = count(1_800_000_000 * 10**9, 10**6)  # one write in each millisecond
    monkeypatch.setattr(feed, "time_ns", lambda: next(clock))
    answer(ledger, "a")
    kept = ledger.feed().cursor
    ledger, restored = copy_of(ledger)
    for item in "bcdefghijk":
        answer(ledger, item)
    answer(restored, *"xyz")
    assert resume_point(restored, ledger.feed().cursor) == kept


def test_a_cursor_from_a_clock_far_ahead_skips_nothing(ledger, copy_of, monkeypatch):
    answer(ledger, "a")
    ledger, restored = copy_of(ledger)
    with monkeypatch.context() as patch:
        patch.setattr(feed, "time_ns", lambda: 2**70)
        answer(ledger, "b")
    answer(ledger, "c")
    cursors = [each.cursor for each in ledger.feed().resolutions]
    assert cursors[0] < cursors[1] < cursors[2] < 2**53
    answer(restored, *"xyz")
    assert resume_point(restored, cursors[2]) == 0


def test_cursors_of_format_1_still_lead_on_and_a_lost_one_is_noticed(ledger):
    answer(ledger, *"ab")
    query(ledger, "UPDATE resolutions SET feed_cursor = NULL")
    answer(ledger, *"cd")
    assert [items(ledger.feed(after)) for after in (0, 1, 2)] == ["abcd", "bcd", "cd"]
    assert ledger.feed(limit=2).cursor == resume_point(ledger, 3) == 2
