"""What each call that takes a table does: check all of it, and then record it in steps."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.formats.headers import renamed
from truing.inputs.options import ReadOptions, Source
from truing.intake import decide_table, importing
from truing.intake.checked_table import CheckedTable, Names, read_checked_table, read_truths
from truing.intake.importing import Imported, Provenance
from truing.intake.requests import MAX_WORDING
from truing.policy.given import checked_text
from truing.policy.values import without_zero_decimal
from truing.progress import Progress
from truing.stats.arrays import Ints
from truing.store import decisions
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.transaction import Transaction

R = TypeVar("R")


@dataclass(frozen=True)
class TableCall:
    """One table on its way into the ledger. `Ledger`'s methods describe the arguments."""

    database: Database
    now: Callable[[], int]
    question: str
    source: Source
    reading: ReadOptions
    progress: Progress | None
    model: str | None = None
    wording: str | None = None

    def decide(self, cohorts: Names | None, content: Names | None) -> pl.DataFrame:
        """Decide the rows, and return the table with their results."""
        with self.database.read() as tx:
            policies = active_config(tx).question(tx, self.question).policies(tx)
        ranked = any(policy.needs_whole_days for policy in policies)
        needs = ("amount", "time") if ranked else ("amount",)
        table = self._read(cohorts=cohorts, content=content, needs=needs)
        with self.database.read() as tx:
            decide_table.check_conflicts(tx, table)
        results = self._in_steps(
            len(table),
            len(table) + 1 if ranked else decide_table.step_for(table),
            lambda tx, rows, now: decide_table.decide_rows(tx, table, rows, self.wording, now),
        )
        found = pl.concat(results) if results else pl.DataFrame(schema=decide_table.RESULTS)
        frame = table.source.frame
        clashes = renamed(frame.columns, decide_table.RESULTS)
        return (frame.rename(clashes) if clashes else frame).hstack(found)

    def score(self) -> int:
        """Record another forecaster's scores, and count the new ones."""
        table = self._read(cohorts=(), content=())
        with self.database.read() as tx:
            decisions.check_known(tx, self.question, table.items.tolist())
        counts = self._in_steps(
            len(table),
            decide_table.step_for(table),
            lambda tx, rows, now: decide_table.score_rows(tx, table, rows, self.wording, now),
        )
        return sum(counts)

    def import_outcomes(self, provenance: Provenance) -> Imported:
        """Record the truths of items that the ledger has decided."""
        with self.database.read() as tx:
            question = active_config(tx).question(tx, self.question).question
        rows, truths = read_truths(self.source, question, self.reading)
        importing.check_one_truth_each(question, truths)
        with self.database.read() as tx:
            decisions.check_known(tx, self.question, [item for item, _ in truths])
        counts = self._in_steps(
            len(truths),
            importing.STEP,
            lambda tx, at, now: importing.add_labels(
                tx, question, truths[at[0] : at[-1] + 1], provenance, now
            ),
        )
        return self._log_import(provenance, rows, len(truths), counts)

    def import_labels(
        self, provenance: Provenance, cohorts: Names | None, content: Names | None
    ) -> Imported:
        """Record labelled rows with their scores."""
        table = self._read(cohorts=cohorts, content=content, truth=True)
        repeated = table.rows_sharing_an_id
        repeated = repeated[table.scored.expected.codes[repeated] >= 0]
        importing.check_one_truth_each(
            table.scored.question, zip(table.items[repeated], table.expected[repeated], strict=True)
        )
        wanted = np.flatnonzero(importing.wanted_rows(table))
        inclusion = importing.inclusion_probabilities(table)
        counts = self._in_steps(
            len(wanted),
            importing.STEP,
            lambda tx, at, now: importing.import_rows(
                tx, table, wanted[at], inclusion, self.wording, provenance, now
            ),
        )
        return self._log_import(provenance, len(table), len(wanted), counts)

    def _read(self, **options: Any) -> CheckedTable:
        checked_text(self.wording or "", "wording", MAX_WORDING)
        with self.database.read() as tx:
            state = active_config(tx).question(tx, self.question)
            policies = state.policies(tx)
        usual = [*state.settings.named_cohorts, *(c for p in policies for c in p.cohorts)]
        table = read_checked_table(
            self.source,
            state.question,
            self.reading,
            model=self.model,
            usual_cohorts=usual,
            **options,
        )
        if isinstance(self.source, str | os.PathLike):
            self._refuse_ids_saved_as_floats(table)
        return table

    def _refuse_ids_saved_as_floats(self, table: CheckedTable) -> None:
        """Raise if a file's ids all look like 7.0, unless the ledger already knows them so.

        pandas saves whole numbers so once their column has had a gap. Taken as text they would be
        other items than the application's 7, and taken as numbers they might be the wrong ones.
        """
        if not len(table) or any(without_zero_decimal(item) == item for item in table.items):
            return
        with self.database.read() as tx:
            if decisions.decided_items(tx, self.question, table.items.tolist()):
                return
        first = table.items[0]
        raise InputError(
            f"Every id in {table.source.name} ends in .0, so {first!r} may be text or a number."
            f"{decisions.float_id_hint(first)} If it is text, pass a data frame whose ids are text."
        )

    def _in_steps(
        self, rows: int, size: int, record: Callable[[Transaction, Ints, int], R]
    ) -> list[R]:
        """Call ``record(tx, row numbers, time)`` a transaction at a time."""
        results = []
        for start in range(0, rows, size):
            if start:
                time.sleep(0.005)  # so that other processes get their turn
            end = min(start + size, rows)
            results.append(self.database.write(record, np.arange(start, end), self.now()))
            if self.progress:
                self.progress(end, rows)
        return results

    def _log_import(
        self, provenance: Provenance, rows: int, labelled: int, counts: list[tuple[int, int]]
    ) -> Imported:
        labels = sum(new_labels for new_labels, _ in counts)
        evidence = sum(new_evidence for _, new_evidence in counts)
        if labels:
            with self.database.transaction() as tx:
                add_event(
                    tx,
                    "import",
                    self.now(),
                    question=self.question,
                    by=provenance.actor,
                    source=provenance.source,
                    random=provenance.random,
                    blind=provenance.blind,
                    labels=labels,
                    evidence=evidence,
                )
        return Imported(rows=rows, labels=labels, evidence=evidence, unlabelled=rows - labelled)
