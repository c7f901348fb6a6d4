"""Reading a table of prices."""

from collections.abc import Mapping

from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.table import read_table
from truing.policy.prices import MatrixLike


def read_cost_matrix(source: MatrixLike | PathLike) -> MatrixLike:
    """Read a row for each truth, named in the first column, and a column for each answer."""
    if isinstance(source, Mapping):
        return source
    table = read_table(source)
    first, *answers = table.columns
    truths = table.text(first).fill_null("").to_list()
    if len(set(truths)) < len(truths):
        raise InputError(f"{table.name} has two rows for one truth. Keep one.")
    prices = {answer: table.numbers(answer).tolist() for answer in answers}
    return {
        truth: {
            answer: column[row] for answer, column in prices.items() if column[row] == column[row]
        }
        for row, truth in enumerate(truths)
    }
