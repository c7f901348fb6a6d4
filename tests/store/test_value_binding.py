"""Values reach the database as they were given, whatever shortcut the driver takes."""

import pytest

AWKWARD = ["a", "", "NULL", 'say "so"', "back\\", '\\"', "a,b", '","', "{c}", " d ", "é\n\t", "%s"]


@pytest.fixture
def tx(ledger):
    with ledger.database.transaction() as tx:
        tx.execute("CREATE TEMPORARY TABLE probe (id INTEGER, word TEXT, share FLOAT)")
        yield tx


def test_a_list_of_texts_finds_exactly_those_texts(tx):
    tx.insert("probe", ("word",), [(word,) for word in AWKWARD])
    find = "SELECT word FROM probe WHERE word IN [?]"
    for words in ([], AWKWARD, *([word] for word in AWKWARD)):
        assert sorted(tx.column(find, (tx.list(words),))) == sorted(words)


@pytest.mark.parametrize("count", [1, 3])
def test_none_is_stored_as_null_in_every_kind_of_column(tx, count):
    tx.insert("probe", ("id", "word", "share"), [(None, None, None)] * count)
    nulls = "SELECT count(*) FROM probe WHERE id IS NULL AND word IS NULL AND share IS NULL"
    assert tx.value(nulls) == count


@pytest.mark.parametrize("count", [30, 3000])
def test_few_rows_and_many_are_stored_alike(tx, count):
    shares = [0.1, 1, None, 5e-324, 1 / 3]
    rows = [(n, AWKWARD[n % len(AWKWARD)], shares[n % len(shares)]) for n in range(count)]
    tx.insert("probe", ("id", "word", "share"), rows)
    assert tx.execute("SELECT id, word, share FROM probe ORDER BY id").fetchall() == rows
