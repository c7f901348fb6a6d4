"""Reading the totals of amounts that `store.money` keeps, by month and by what has matured."""

from typing import NamedTuple

from truing.store.money import Cell, Knowledge
from truing.store.sql import columns
from truing.store.transaction import Transaction


class Total(NamedTuple):
    """The decisions of one `Cell`, whose fields come first, that have or have not matured."""

    month: int
    giver: str
    answer: str
    given: str
    truth: str
    knowledge: Knowledge
    band: int
    matured: bool
    items: int
    amount: float
    weight: float
    weight_squared: float
    reviews: int
    min_inclusion: float


_MONTHS = "question = :question AND month BETWEEN :first AND :last"
_DECLARED = """SELECT covers, last_time, last_decision FROM imports WHERE id IN (
    SELECT max(id) FROM imports WHERE covers IS NOT NULL AND question = :question
    GROUP BY covers)"""
_MATURED_BEFORE = f"""SELECT covers, coalesce((SELECT min(day) FROM daily_money m
        WHERE {_MONTHS} AND given = covers
            AND (m.last_time > i.last_time OR m.last_id > i.last_decision)), {2**31 - 1}) AS before
    FROM ({_DECLARED}) i"""


def matured_before(tx: Transaction, question: str, first: int, last: int) -> dict[str, int]:
    """Give for each declared answer the first day, in some months, that has not wholly matured."""
    found = tx.execute(_MATURED_BEFORE, {"question": question, "first": first, "last": last})
    return dict(found.fetchall())


def read_totals(tx: Transaction, question: str, first: int, last: int) -> list[Total]:
    """Add up the months that begin from the day `first` to the day `last`."""
    return tx.select(
        Total,
        f"""WITH declared AS MATERIALIZED ({_MATURED_BEFORE})
        SELECT {columns(Cell)}, day < coalesce(before, 0), sum(items), sum(amount), sum(weight),
            sum(weight_squared), sum(reviews), min(min_inclusion)
        FROM daily_money LEFT JOIN declared ON covers = given
        WHERE {_MONTHS} AND (items <> 0 OR reviews <> 0) GROUP BY 1, 2, 3, 4, 5, 6, 7, 8""",
        {"question": question, "first": first, "last": last},
    )
