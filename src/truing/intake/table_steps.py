"""Sharing a table's rows among transactions, so that other writers never wait long."""

from __future__ import annotations

import numpy as np

from truing.intake.checked_table import CheckedTable
from truing.stats.arrays import Ints
from truing.store import summaries
from truing.store.drivers.base import Driver

STEP = 25_000
"""The most rows in a transaction."""
_STEP_ON_A_SERVER = 8192
_CONTENT_IN_A_STEP = 32 * 2**20
"""Bytes. A server gets a quarter of this, since it has to cross the network in the turn."""
_RUNS_IN_A_STEP = 25


def step_for(table: CheckedTable, driver: Driver, most: int) -> int:
    """Give the rows to a transaction: `most`, or fewer where each row is more work."""
    content = _CONTENT_IN_A_STEP
    if driver.is_remote:
        most, content = min(most, _STEP_ON_A_SERVER), content // 4
    # With so many values, nearly every row is a row in each of the daily summaries too.
    varied = sum(len(column.names) > STEP for column in table.scored.cohorts.values())
    most = min(most, max(summaries.INTERVAL, most // (1 + 2 * varied)))
    if table.signals:
        most //= 2
    if (vectors := table.scored.probabilities) is not None:
        most = min(most, 2_000_000 // vectors.shape[1])
    if table.bodies is not None and (size := sum(map(len, filter(None, table.bodies)))):
        most = min(most, content * len(table) // size)
    return max(1, most)


def steps_for(table: CheckedTable, driver: Driver) -> list[Ints]:
    """Share a table's rows among transactions, so that each gets a like part of a sorted file.

    A check, a change of audit rate or a crash between two steps then tells no rows from the rest.
    Rows are dealt out in runs, since neighbouring ids are much quicker to store together.
    """
    size = step_for(table, driver, STEP)
    count = -(-len(table) // size)
    if count <= 1:
        return [np.arange(len(table))] * count
    run = max(1, size // _RUNS_IN_A_STEP)
    rounds = np.tile(
        np.arange(count, dtype=np.min_scalar_type(count)), (-(-len(table) // (run * count)), 1)
    )
    step = np.random.default_rng(0).permuted(rounds, axis=1).repeat(run)[: len(table)]
    first_row: dict[str, int] = {}
    for row in table.rows_sharing_an_id.tolist():  # an item's first row decides for all its rows
        step[row] = step[first_row.setdefault(table.items[row], row)]
    steps = np.split(np.argsort(step, kind="stable"), np.bincount(step).cumsum()[:-1])
    return [rows for rows in steps if len(rows)]


def in_order(rows: Ints, size: int) -> list[Ints]:
    """Share rows among transactions, `size` at a time, when their order is already a fair one."""
    return [rows[at : at + size] for at in range(0, len(rows), size)]
