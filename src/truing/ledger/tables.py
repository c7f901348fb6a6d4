"""Tables that come in: to be decided, as a candidate's scores, or as labels."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from truing.inputs.options import ReadOptions, Source
from truing.intake import importing
from truing.intake.importing import Imported, Provenance
from truing.intake.requests import MAX_WORDING
from truing.ledger.base import Base
from truing.policy.given import checked_text
from truing.progress import Progress
from truing.stats.arrays import Ints
from truing.store import decisions
from truing.store.controls.cache import active_config
from truing.store.events import add_event
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    import polars as pl

    from truing.intake.checked_table import CheckedTable, Names

R = TypeVar("R")


class Tables(Base):
    """Tables that come in. Each is checked whole, and then recorded in steps."""

    def decide_many(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        cohorts: Names | None = None,
        content: Names | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> pl.DataFrame:
        """Decide a file or data frame that has an ``id`` column.

        It comes back with ``route``, ``answer``, ``calibrated``, ``policy_version`` and
        ``audited``. `cohorts` names columns to record besides those that the settings name; by
        default ``source``, ``channel``, ``region``, ``document_type`` and ``amount_band``.
        `content` names the columns that reviewers see; by default ``content`` or ``text``.

        The whole table is checked first, and then recorded in steps. If a call is cut short,
        repeat it: rows already recorded give their stored result.
        """
        import polars as pl

        from truing.inputs.formats.headers import renamed
        from truing.intake import decide_table

        with self.database.read() as tx:
            policies = active_config(tx).question(tx, question).policies(tx)
        ranked = any(policy.needs_whole_days for policy in policies)
        sheet = self._read_sheet(
            question,
            table,
            reading,
            model=model,
            wording=wording,
            cohorts=cohorts,
            content=content,
            needs=("amount", "time") if ranked else ("amount",),
        )
        with self.database.read() as tx:
            decide_table.check_conflicts(tx, sheet)
        results = self._in_steps(
            len(sheet),
            len(sheet) + 1 if ranked else decide_table.step_for(sheet),
            progress,
            lambda tx, rows, now: decide_table.decide_rows(tx, sheet, rows, wording, now),
        )
        found = pl.concat(results) if results else pl.DataFrame(schema=decide_table.RESULTS)
        frame = sheet.table.frame
        clashes = renamed(frame.columns, decide_table.RESULTS)
        return (frame.rename(clashes) if clashes else frame).hstack(found)

    def score(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> int:
        """Log another forecaster's scores for known items, routing nothing. Count the new ones.

        Scoring the audited items lets a new model be certified with no new labelling.
        """
        from truing.intake import decide_table

        sheet = self._read_sheet(
            question, table, reading, model=model, wording=wording, cohorts=(), content=()
        )
        with self.database.read() as tx:
            decisions.check_known(tx, question, sheet.items.tolist())
        counts = self._in_steps(
            len(sheet),
            decide_table.step_for(sheet),
            progress,
            lambda tx, rows, now: decide_table.score_rows(tx, sheet, rows, wording, now),
        )
        return sum(counts)

    def import_outcomes(
        self,
        question: str,
        table: Source,
        *,
        random: bool = False,
        by: str | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> Imported:
        """Like `record_outcomes`, for a table with an ``id`` and an ``outcome`` or ``label``."""
        from truing.intake import checked_table as sheet

        with self.database.read() as tx:
            asked = active_config(tx).question(tx, question).question
        rows, truths = sheet.read_truths(table, asked, ReadOptions.of(**reading))
        with self.database.read() as tx:
            decisions.check_known(tx, question, [item for item, _ in truths])
        origin = Provenance(source="outcome", random=random, blind=True, actor=by)
        counts = self._in_steps(
            len(truths),
            importing.STEP,
            progress,
            lambda tx, at, now: importing.add_labels(
                tx, asked, truths[at[0] : at[-1] + 1], origin, now
            ),
        )
        return self._imported(question, origin, rows, len(truths), counts)

    def import_labels(
        self,
        question: str,
        table: Source,
        *,
        random: bool,
        blind: bool,
        model: str | None = None,
        wording: str | None = None,
        by: str | None = None,
        cohorts: Names | None = None,
        content: Names | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> Imported:
        """Record a past labelled file with its scores. Importing it again adds nothing.

        `random` says that its rows were drawn at random from traffic, and `blind` that whoever
        labelled them did not see the model's answer. Only labels that are both can certify.
        """
        sheet = self._read_sheet(
            question,
            table,
            reading,
            model=model,
            wording=wording,
            cohorts=cohorts,
            content=content,
            truth=True,
        )
        origin = Provenance(source="import", random=random, blind=blind, actor=by)
        wanted = np.flatnonzero(importing.wanted_rows(sheet))
        inclusion = importing.inclusion_probabilities(sheet)
        counts = self._in_steps(
            len(wanted),
            importing.STEP,
            progress,
            lambda tx, at, now: importing.import_rows(
                tx, sheet, wanted[at], inclusion, wording, origin, now
            ),
        )
        return self._imported(question, origin, len(sheet), len(wanted), counts)

    def _imported(
        self, question: str, origin: Provenance, rows: int, used: int, counts: list[tuple[int, int]]
    ) -> Imported:
        labels, evidence = (sum(each[at] for each in counts) for at in (0, 1))
        if labels:
            detail = {"source": origin.source, "random": origin.random, "blind": origin.blind}
            with self.database.transaction() as tx:
                who: dict[str, Any] = {"question": question, "by": origin.actor, **detail}
                add_event(tx, "import", self._now(), **who, labels=labels, evidence=evidence)
        return Imported(rows=rows, labels=labels, evidence=evidence, unlabelled=rows - used)

    def _in_steps(
        self,
        rows: int,
        size: int,
        progress: Progress | None,
        record: Callable[[Transaction, Ints, int], R],
    ) -> list[R]:
        """Call ``record(tx, row numbers, time)`` a transaction at a time."""
        results = []
        for start in range(0, rows, size):
            if start:
                time.sleep(0.005)  # so that other processes get their turn
            end = min(start + size, rows)
            results.append(self.database.write(record, np.arange(start, end), self._now()))
            if progress:
                progress(end, rows)
        return results

    def _read_sheet(
        self,
        question: str,
        table: Source,
        reading: Mapping[str, Any],
        *,
        wording: str | None,
        **options: Any,
    ) -> CheckedTable:
        from truing.intake.checked_table import read_sheet

        checked_text(wording or "", "wording", MAX_WORDING)
        with self.database.read() as tx:
            state = active_config(tx).question(tx, question)
            policies = state.policies(tx)
        usual = [*state.settings.named_cohorts, *(c for p in policies for c in p.cohorts)]
        return read_sheet(
            table, state.question, ReadOptions.of(**reading), usual_cohorts=usual, **options
        )
