"""How a table's rows were drawn for labelling, and what became of them."""

import numpy as np

from truing.errors import InputError
from truing.inputs.interpret.layout import Layout
from truing.inputs.table import LoadedTable
from truing.policy.values import text_key
from truing.stats.arrays import WEIGHTS, Bools, Floats, bad_weights

_STATES = ("settled", "pending", "ambiguous")


def without_zero_weights(table: LoadedTable, layout: Layout) -> LoadedTable:
    """Drop the rows that weigh nothing, as if they were not there."""
    if layout.weight is None or layout.inclusion_probability is not None:
        return table
    absent = table.numbers(layout.weight) == 0
    if layout.sampled:  # An undrawn row has no use for a weight, and still belongs to the pool.
        absent &= table.flags(layout.sampled) == 1
    return table.take(~absent) if absent.any() else table


def read_states(table: LoadedTable, layout: Layout) -> tuple[Bools, Bools, Bools | None]:
    """Give which rows a state column calls pending or ambiguous, and which rows were drawn."""
    pending = ambiguous = np.zeros(len(table), dtype=bool)
    if layout.state:
        coded = table.coded(layout.state)
        keys = np.array([*map(text_key, coded.names), "settled"])
        table.refuse(
            ~np.isin(keys, _STATES)[coded.codes],
            layout.state,
            f"must be one of {', '.join(_STATES)}",
        )
        pending, ambiguous = (keys == "pending")[coded.codes], (keys == "ambiguous")[coded.codes]
    return pending, ambiguous, table.flags(layout.sampled) == 1 if layout.sampled else None


def read_weights(
    table: LoadedTable, layout: Layout, drawn: Bools
) -> tuple[Floats | None, Floats | None]:
    """Give weights, and inclusion probabilities if the table has them. `drawn` rows need one."""
    weights = inclusion = None
    if column := layout.weight:
        weights = table.numbers(column)
        table.refuse(bad_weights(weights), column, f"must be {WEIGHTS}")
        weights = np.where(weights == 0, np.nan, weights)
    if layout.inclusion_probability:
        column = layout.inclusion_probability
        inclusion = table.marked_numbers(column, small=True)[0]
        table.refuse(
            (inclusion < 0) | (inclusion > 1 + 1e-9), column, "must be above 0 and at most 1"
        )
        table.refuse(
            inclusion < 1e-15,
            column,
            "a sample says nothing about items that it could never have drawn. Leave such rows out",
        )
        if weights is not None:
            products = (weights * inclusion)[drawn]
            least = np.fmin.reduce(products, initial=np.inf)
            if np.fmax.reduce(products, initial=0) > 1.02 * least:
                raise InputError(
                    f"In {table.name}, {layout.weight!r} is not in proportion to 1 / {column!r}. "
                    "Name the one to use with --weight or --inclusion-probability."
                )
        inclusion = np.minimum(inclusion, 1)
        weights = 1 / inclusion
    if column and weights is not None:
        table.refuse(drawn & np.isnan(weights), column, "every row drawn for labelling needs one")
    return weights, inclusion
