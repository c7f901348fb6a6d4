import pytest

import truing
from tests.loop.office import OWNER
from truing.store import chain
from truing.store.tables import metadata


def verify(ledger, checkpoint=None):
    with ledger.database.read() as tx:
        return chain.verify(tx, checkpoint)


def run(ledger, sql):
    ledger.database.write(lambda tx: tx.execute(sql))


@pytest.fixture
def sealed(office, location):
    office = office('model = "m-1"\nthreshold = 0.7', location=location)
    office.checkpoints = [office.day(30).checkpoint for _ in range(3)]
    return office


def test_every_column_that_cannot_be_erased_or_changed_is_sealed():
    unsealed = {
        "salt",
        "id",
        "contents.body",
        "attachments.data",
        "notes.text",
        "reasons.text",
        "signals.body",
        "forecasters.alias",
        "seeded_answers.value",
    }
    for name, columns in chain.SEALED.items():
        table = metadata.tables[name]
        expected = {
            "?" * bool(column.info.get("erasable") or column.name == "wording") + column.name
            for column in table.columns
            if unsealed.isdisjoint([column.name, f"{name}.{column.name}"])
        }
        assert {*columns.split(), *chain.SEALED_IF_SET.get(name, "").split()} == expected


def test_a_check_seals_only_when_there_is_something_new(sealed):
    assert sealed.check().checkpoint == sealed.checkpoints[-1]
    sealed.decide(5)
    found = verify(sealed.ledger, sealed.checkpoints[0].upper().replace(":", ":\n "))
    assert (found.ok, found.seals, found.unsealed) == (True, 3, 5)


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE decisions SET score = score + 1e-15 WHERE id = 40",
        "UPDATE labels SET value = 'other' WHERE id = 1",
        "DELETE FROM answers WHERE id = 2",
        "UPDATE events SET actor = 'someone' WHERE id = 1",
        "DELETE FROM seals WHERE id = 2",
        "UPDATE seals SET reach = 'x' WHERE id = 3",
    ],
)
def test_an_altered_record_breaks_the_chain(sealed, edit):
    run(sealed.ledger, edit)
    assert not verify(sealed.ledger).ok
    assert not sealed.ledger.verify().ok


def test_a_rebuilt_chain_is_shown_only_by_an_earlier_checkpoint(sealed):
    run(sealed.ledger, "UPDATE events SET actor = 'someone' WHERE id = 1")
    run(sealed.ledger, "DELETE FROM seals")
    sealed.check()
    assert verify(sealed.ledger).ok
    [problem] = verify(sealed.ledger, sealed.checkpoints[0]).problems
    assert "rewritten or cut off" in problem
    with pytest.raises(truing.InputError, match="not a checkpoint"):
        verify(sealed.ledger, sealed.checkpoints[0][:-1])


def test_erasure_leaves_the_chain_whole(ledger):
    ledger.decide("total", item="d", model="m-1", predicted="12.50", confidence=0.5, content="Pay")
    ledger.submit(ledger.next_task(reviewer="r1").id, reviewer="r1", answer="13.50")
    checkpoint = ledger.check().checkpoint
    ledger.erase(["d"], **OWNER)
    assert ledger.decision("total", "d").final != "13.50"
    assert verify(ledger, checkpoint).ok
