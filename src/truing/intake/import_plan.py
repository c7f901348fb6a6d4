"""What is settled about a labelled file before any of it is recorded."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import msgspec
import numpy as np

from truing.errors import ConflictError, InputError
from truing.intake import queries
from truing.intake.checked_table import CheckedTable
from truing.intake.dates import not_yet
from truing.intake.import_guards import rows_that_may_certify
from truing.intake.unnamed_rows import made_up_ids, with_earlier_ids
from truing.policy.question import Question
from truing.stats.arrays import Bools, Floats, Ints
from truing.store import decisions, origins
from truing.store.controls.cache import active_config
from truing.store.draws import Draws
from truing.store.times import to_datetime
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True, eq=False)
class ImportPlan:
    """A table's rows as they will be recorded. The other arrays have an entry for each row."""

    table: CheckedTable
    rows: Ints
    """The rows that were labelled or drawn to be, in the order of recording."""
    inclusion: Floats
    """Each row's chance of being drawn, or 0 if it is no evidence."""
    occurred: Floats
    """When each item occurred, or NaN. A float holds a stored time exactly."""
    period: tuple[int, int] | None
    """When the first and the last item occurred."""
    fingerprint: str

    @cached_property
    def answered(self) -> Bools:
        """The rows that have a truth, or were ruled to have none."""
        scored = self.table.scored
        settled = scored.expected.codes >= 0
        return settled if scored.ambiguous is None else settled | scored.ambiguous

    @cached_property
    def base_rate(self) -> float:
        """The least chance of being drawn that any of the evidence had."""
        return float(self.inclusion.min(initial=1, where=self.inclusion > 0))


def shuffled(items: Sequence[str], *ties: Floats) -> Ints:
    """Order items as if at random, and in the same way however they came.

    Files come sorted by label or by score. In this order, whatever part of one has been recorded is
    a random sample of it, should the import be cut short or a check look meanwhile.
    """
    return np.lexsort([*ties, Draws(b"import").many(items)])


def fingerprint(question: Question, truths: Iterable[tuple[str, str | None]]) -> str:
    """Hash some ids and their labels. A field's values are left out, since they can be erased."""
    kept = [item if question.values_are_erasable else (item, truth or "") for item, truth in truths]
    return sha256(msgspec.json.encode(sorted(kept))).hexdigest()


def plan_import(
    tx: Transaction,
    table: CheckedTable,
    forecaster_id: int | None,
    *,
    evidence: bool,
    period: tuple[int, int] | None,
    trained_until: int | None,
    now: int,
) -> ImportPlan:
    """Date and identify a table's rows. If they are declared to be `evidence`, test that claim.

    `forecaster_id` is None for a forecaster that the ledger has not met.
    """
    scored = table.scored
    drawn = (scored.expected.codes >= 0) | scored.unresolved
    rows = np.flatnonzero(drawn)
    occurred = _occurred(table, drawn, period, now)
    if period is None and len(dated := occurred[drawn & ~np.isnan(occurred)]):
        period = int(dated.min()), int(dated.max())
    if not table.has_ids:
        table = table.named(made_up_ids(scored, evidence=evidence))
    labels = fingerprint(scored.question, zip(table.items[rows], table.expected[rows], strict=True))
    if forecaster_id:
        stored = queries.unnamed_rows(tx, scored.question.name, forecaster_id)
        table = with_earlier_ids(table, rows, stored, period, evidence=evidence)
    counted = np.zeros(len(table), dtype=bool)
    if evidence and len(rows):
        tolerance = active_config(tx).question(tx, scored.question.name).settings.tolerance
        counted = rows_that_may_certify(scored, tolerance)
        _refuse_items_imported_as_chosen(tx, table, rows)
        counted &= _unseen(tx, table, forecaster_id, drawn, occurred, trained_until)
    return ImportPlan(
        table=table,
        rows=rows[shuffled(table.items[rows].tolist(), scored.score[rows])],
        inclusion=np.where(counted, _inclusion_probabilities(table), 0.0),
        occurred=occurred,
        period=period,
        fingerprint=labels,
    )


def _occurred(
    table: CheckedTable, drawn: Bools, period: tuple[int, int] | None, now: int
) -> Floats:
    """Give each row's own time, or else the earliest that it can have had."""
    first, last = period or (np.nan, np.nan)
    if table.scored.time is None or not table.time_column:
        return np.full(len(table), first, dtype=np.float64)
    times = np.where(np.isnat(table.scored.time), first, table.scored.time.view(np.int64))
    otherwise = "If that column does not say when items occurred, pass --time ''"
    for bad, problem in (
        (times > now, f"{not_yet(now)}. Correct it, or give its time zone"),
        ((times < first) | (times > last), "that is not between --from and --to. Leave them out"),
    ):
        table.source.refuse(drawn & bad, table.time_column, f"{problem}. {otherwise}")
    return times.astype(np.float64)


def _inclusion_probabilities(table: CheckedTable) -> Floats:
    """Give the rows' chances of being drawn. From relative weights, the likeliest gets 1."""
    scored = table.scored
    if scored.inclusion is not None:
        return scored.inclusion
    if scored.weights is None:
        return np.ones(len(table))
    return np.asarray(np.nanmin(scored.weights) / scored.weights)


def _refuse_items_imported_as_chosen(tx: Transaction, table: CheckedTable, rows: Ints) -> None:
    """Raise if some rows could not be evidence, because of an import that may have picked them."""
    items = table.items[rows].tolist()
    chosen = queries.imported_as_chosen(tx, table.scored.question.name, items)
    if 0 < len(chosen) < len({*items}):
        raise ConflictError(
            f"{len(chosen):,} items of {table.source.name}, such as {min(chosen)!r}, were imported "
            "before as selective or assisted. They cannot become evidence, and without them the "
            "rest are no random sample. Give those rows new ids."
        )


def _unseen(
    tx: Transaction,
    table: CheckedTable,
    forecaster_id: int | None,
    drawn: Bools,
    occurred: Floats,
    trained_until: int | None,
) -> Bools:
    """Mark the drawn rows from which the model cannot have learnt, or raise if there are none.

    A row whose id the ledger knows becomes a score of that item, which the loop judges by its date.
    """
    name = table.source.name
    declared = [trained_until, origins.trained_until(tx, forecaster_id) if forecaster_id else None]
    if ends := [end for end in declared if end is not None]:
        until = max(ends)
        reason = f"{table.model} was trained on items up to {to_datetime(until):%Y-%m-%d}"
        remedy = "Import later items, with a time column or --from and --to."
    elif not table.has_ids and (
        last := queries.last_labelled_before(tx, table.scored.question.name, forecaster_id)
    ):
        until = last
        reason = (
            f"{table.model} may have learnt from the ledger's own labels, of items up to "
            f"{to_datetime(until):%Y-%m-%d}. With no ids, these could be the same items"
        )
        remedy = "Add the items' ids; or give their dates, and --trained-until."
    else:
        return drawn
    unseen = drawn & (occurred > until)
    known = decisions.decided_items(tx, table.scored.question.name, table.items[drawn].tolist())
    if not unseen.any() and not known:
        raise InputError(f"No row of {name} is known to be late enough: {reason}. {remedy}")
    return np.asarray(unseen)
