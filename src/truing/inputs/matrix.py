"""Reading a table of prices."""

from collections.abc import Mapping

from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.headers import header_key
from truing.inputs.table import read_table
from truing.policy.prices import MatrixLike
from truing.policy.question import Question
from truing.policy.values import text_key

_ANSWERS = ("answer", "predicted", "prediction", "action", "decision")


def read_cost_matrix(source: MatrixLike | PathLike | None, question: Question) -> MatrixLike | None:
    """Read a row for each truth and a column for each answer. Other columns are ignored.

    If the column that names the rows is headed "answer" or the like, the columns are the truths.
    """
    if source is None or isinstance(source, Mapping):
        return source
    table = read_table(source, expect=question.labels)
    priced = [column for column in table.columns if question.find_label(column) is not None]
    labels = set(map(text_key, question.labels))
    names = max(
        (column for column in table.columns if column not in priced),
        key=lambda column: len(labels.intersection(map(text_key, table.text(column)))),
        default=None,
    )
    if names is None or not priced:
        raise InputError(
            f"{table.name} is no cost matrix for this question. It needs a column that names each "
            "row's truth, and a column of prices for each answer."
        )
    rows = table.text(names).fill_null("").to_list()
    if len(set(rows)) < len(rows):
        raise InputError(f"{table.name} has two rows for one label. Keep one.")
    matrix: dict[str, dict[str, float]] = {}
    for column in priced:
        for row, price in zip(rows, table.numbers(column).tolist(), strict=True):
            truth, answer = (column, row) if header_key(names) in _ANSWERS else (row, column)
            if price == price:
                matrix.setdefault(truth, {})[answer] = price
    return matrix
