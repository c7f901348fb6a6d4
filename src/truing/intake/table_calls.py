"""What each call that takes a table does: check all of it, and then record it in steps."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.formats.sources import is_path
from truing.inputs.options import ReadOptions, Source
from truing.inputs.table import LoadedTable
from truing.intake import decide_table, importing, maturing, queries, table_steps
from truing.intake.checked_table import CheckedTable, read_checked_table
from truing.intake.dates import DateLike, read_complete_to, read_period, read_span
from truing.intake.import_guards import refuse_leaks
from truing.intake.import_plan import fingerprint, plan_import, shuffled
from truing.intake.importing import Imported
from truing.intake.outcome_changes import OutcomeChanges
from truing.intake.requests import MAX_WORDING
from truing.intake.table_columns import Names, read_truths
from truing.intake.truths import Provenance, check_one_truth_each, new_truths
from truing.intake.unknown_ids import ids_to_skip
from truing.policy.given import checked_text
from truing.policy.question import Forecaster, Question
from truing.policy.values import without_zero_decimal
from truing.progress import Progress
from truing.stats.arrays import Ints
from truing.store import decisions
from truing.store.controls.cache import active_config
from truing.store.controls.stored import find_forecaster
from truing.store.database import Database
from truing.store.draws import draws
from truing.store.events import add_event
from truing.store.origins import ImportRow, add_import, finish_import
from truing.store.times import to_datetime
from truing.store.transaction import Transaction
from truing.store.truths import Declaration, read_declarations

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

    def decide(
        self, cohorts: Names | None, content: Names | None, review: str | None
    ) -> pl.DataFrame:
        """Decide the rows, and return the table with their results."""
        with self.database.read() as tx:
            policies = active_config(tx).question(tx, self.question).policies(tx)
        by_day = any(policy.needs_whole_days for policy in policies)
        needs = ("amount", "time") if by_day else ("amount",)
        table = self._read(cohorts=cohorts, content=content, review=review, needs=needs)
        steps = table_steps.steps_for(table, self.database.driver)
        router = decide_table.Router(table)
        with self.database.read() as tx:
            decide_table.check_conflicts(tx, table, steps)
            has_ranker = decide_table.check_signals(tx, table, self.wording)
        results = self._in_steps(
            steps,
            lambda tx, rows, now: decide_table.decide_rows(
                tx, table, router, rows, self.wording, now, first=rows is steps[0]
            ),
        )
        found = pl.concat(results) if results else pl.DataFrame(schema=decide_table.RESULTS)
        if len(steps) > 1:
            places = np.empty(len(table), np.uint32)
            places[np.concatenate(steps)] = np.arange(len(table))
            found = found[places]
        unranked = found["ranker_score"].null_count() == len(found)
        if unranked and not has_ranker:
            found.drop_in_place("ranker_score")
        return decide_table.with_results(table.source.frame, found)

    def score(self, trained_until: DateLike | None, by: str | None) -> int:
        """Record another forecaster's scores, and count the new ones."""
        checked_text(by or "", "by")
        until = self._read_trained_until(trained_until)
        table = self._read(cohorts=(), content=())
        with self.database.read() as tx:
            decisions.check_known(tx, self.question, table.items.tolist())
        self._declare_training(table, until, by)
        counts = self._in_steps(
            table_steps.steps_for(table, self.database.driver),
            lambda tx, rows, now: decide_table.score_rows(tx, table, rows, self.wording, now),
        )
        return sum(counts)

    def import_outcomes(
        self,
        provenance: Provenance,
        covers: str | None,
        complete_to: DateLike | None,
        *,
        empty: bool,
        skip_unknown: int,
        may_replace: bool,
    ) -> Imported:
        """Record the truths of items that the ledger has decided, and that they are complete."""
        until = read_complete_to(covers, complete_to, self.now())
        if empty and until is None:
            raise InputError("--empty says that no outcomes came. Give --covers and --complete-to.")
        with self.database.read() as tx:
            question = active_config(tx).question(tx, self.question).question
            last_decision, cohorts = decisions.next_id(tx) - 1, queries.cohort_names(tx)
        answer = None if covers is None else maturing.covered_answer(question, covers)
        table, truths, implied = read_truths(
            self.source, question, self.reading, maturing.other_answer(question, answer)
        )
        labelled = len(truths)
        if until is not None:
            maturing.check_whole(table, labelled, self.reading.where, cohorts)
        check_one_truth_each(question, truths)
        with self.database.read() as tx:
            items = [item for item, _ in truths]
            skipped = ids_to_skip(tx, self.question, table.name, items, skip_unknown)
            if unknown := set(skipped):
                truths = [truth for truth in truths if truth[0] not in unknown]
            changes = OutcomeChanges.read(tx, question, table.name, dict(truths))
            declarations = read_declarations(tx, self.question)
            earlier, digest = declarations.get(answer or ""), fingerprint(question, truths)
            row = self._import_row(provenance, table, digest, len(truths), None, self.now())
            row = row._replace(covers=answer, last_time=until, last_decision=last_decision)
            if answer:
                maturing.check_about(changes, answer, implied=bool(implied))
            if until is not None:
                maturing.check_news(tx, changes, row, earlier, empty=empty)
                if not earlier:
                    maturing.check_date(tx, row)
                elif not empty:
                    maturing.check_enough(tx, question, changes, row, earlier)
        if not may_replace:
            changes.check_undoes_nothing(earlier, until, declared=bool(answer or declarations))
        recorded = self._import(
            provenance,
            table,
            shuffled([item for item, _ in truths]),
            importing.STEP,
            digest,
            None,
            lambda tx, rows, recorded, now: new_truths(
                tx, question, [truths[at] for at in rows], recorded, now
            ).write(tx),
        )
        amounts = [abs(each.amount) for each in changes.overturned if each.amount is not None]
        listed = replace(
            recorded,
            unlabelled=len(table) - labelled,
            overturned=len(changes.overturned),
            overturned_amount=math.fsum(amounts) if amounts else None,
            upheld=changes.upheld(answer) if answer else 0,
            replaced=len(changes.replaced),
            skipped=tuple(skipped),
            implied=implied,
        )
        # Silence speaks only now that every listed outcome is in.
        return listed if until is None else self._declare(question, row, earlier, listed)

    def _declare(
        self, question: Question, row: ImportRow, earlier: Declaration | None, listed: Imported
    ) -> Imported:
        """Record that outcomes are complete, and settle the audits that have matured."""
        row = row._replace(time=self.now())
        declared = self.database.write(maturing.declare, row, earlier, len(listed.skipped))
        with self.database.read() as tx:
            ids = np.array(queries.audits_to_mature(tx, self.question, declared.last_time), int)
            matured = maturing.count_matured(tx, question, declared, earlier)
        settled = self._in_steps(
            table_steps.in_order(ids, importing.STEP),
            lambda tx, step, now: maturing.settle_audits(
                tx, question, declared, step.tolist(), now
            ),
        )
        before = earlier.last_time if earlier else declared.last_time
        return replace(
            listed,
            covers=declared.covers,
            complete_to=to_datetime(declared.last_time),
            moved_back_from=to_datetime(before) if before > declared.last_time else None,
            matured=matured,
            audits_settled=sum(settled),
        )

    def import_labels(
        self,
        provenance: Provenance,
        cohorts: Names | None,
        content: Names | None,
        dates: tuple[DateLike | None, DateLike | None],
        trained_until: DateLike | None,
    ) -> Imported:
        """Record labelled rows with their scores."""
        period, until = read_period(*dates, self.now()), self._read_trained_until(trained_until)
        needs = ("amount", "time", "cluster")
        table = self._read(cohorts=cohorts, content=content, needs=needs, truth=True)
        refuse_leaks(table.scored)
        question, repeated = table.scored.question, table.rows_sharing_an_id
        repeated = repeated[table.scored.expected.codes[repeated] >= 0]
        check_one_truth_each(
            question, zip(table.items[repeated], table.expected[repeated], strict=True)
        )
        with self.database.read() as tx:
            usual = active_config(tx).question(tx, self.question).settings.wording
            wording = usual if self.wording is None else self.wording.strip()
            plan = plan_import(
                tx,
                table,
                find_forecaster(tx, question, Forecaster(model=table.model, wording=wording)),
                evidence=provenance.is_evidence,
                period=period,
                trained_until=until,
                now=self.now(),
            )
        self._declare_training(table, until, provenance.actor)
        result = self._import(
            provenance,
            table.source,
            plan.rows,
            table_steps.step_for(table, self.database.driver, importing.STEP),
            plan.fingerprint,
            plan.period,
            lambda tx, rows, recorded, now: importing.import_rows(
                tx, plan, rows, self.wording, recorded, now
            ),
        )
        blank = table.scored.blank
        blanks = 0 if blank is None else int(np.count_nonzero(blank))
        return replace(
            result,
            unlabelled=result.unlabelled + blanks,
            blanks=blanks if provenance.is_evidence else 0,
            undated=bool(result.evidence) and plan.period is None,
        )

    def _read_trained_until(self, given: DateLike | None) -> int | None:
        return None if given is None else read_span(given, "--trained-until", self.now())[1]

    def _declare_training(self, table: CheckedTable, until: int | None, by: str | None) -> None:
        if until is not None:
            declare = decide_table.declare_training
            self.database.write(declare, table, self.wording, until, by, self.now())

    def _read(self, **options: Any) -> CheckedTable:
        checked_text(self.wording or "", "wording", MAX_WORDING)
        with self.database.read() as tx:
            state = active_config(tx).question(tx, self.question)
            policies, cluster_hashes = state.policies(tx), draws(tx, "cluster")
        usual = [*state.settings.named_cohorts, *(c for p in policies for c in p.cohorts)]
        table = read_checked_table(
            self.source,
            state.question,
            self.reading,
            model=self.model,
            cluster_hashes=cluster_hashes,
            usual_cohorts=usual,
            signals=[*state.settings.signals, *(name for p in policies for name in p.signals)],
            **options,
        )
        if table.has_ids and isinstance(self.source, str | os.PathLike):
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
        self, steps: Sequence[Ints], record: Callable[[Transaction, Ints, int], R]
    ) -> list[R]:
        """Call ``record(tx, row numbers, time)`` a transaction at a time.

        All the steps have one time, since the loop takes an earlier time for an earlier draw.
        """
        results, now, done, total = list[R](), self.now(), 0, sum(map(len, steps))
        for rows in steps:
            if done:
                time.sleep(self.database.driver.gap_seconds)
            results.append(self.database.write(record, rows, now))
            done += len(rows)
            if self.progress:
                self.progress(done, total)
        return results

    def _import_row(
        self,
        provenance: Provenance,
        table: LoadedTable,
        fingerprint: str,
        items: int,
        period: tuple[int, int] | None,
        now: int,
    ) -> ImportRow:
        return ImportRow(
            question=self.question,
            time=now,
            source=provenance.source,
            actor=provenance.actor,
            random=bool(provenance.random),
            blind=bool(provenance.blind),
            file=PurePath(table.name).name if is_path(self.source) else "",
            fingerprint=fingerprint,
            items=items,
            first_time=period[0] if period else None,
            last_time=period[1] if period else None,
        )

    def _import(
        self,
        provenance: Provenance,
        table: LoadedTable,
        rows: Ints,
        size: int,
        fingerprint: str,
        period: tuple[int, int] | None,
        add_labels: Callable[[Transaction, Ints, Provenance, int], tuple[int, int]],
    ) -> Imported:
        """Record what was declared of an import, and its labels in the order of `rows`.

        A transaction takes `size` of them.
        """

        def record(tx: Transaction, step: Ints, now: int) -> tuple[int, int, int]:
            declared = self._import_row(provenance, table, fingerprint, len(rows), period, now)
            import_id = add_import(tx, declared)
            if provenance.source == "import" and step[-1] == rows[-1]:
                finish_import(tx, import_id)
            return import_id, *add_labels(tx, step, replace(provenance, import_id=import_id), now)

        counts = self._in_steps(table_steps.in_order(rows, size), record)
        labels = sum(new_labels for _, new_labels, _ in counts)
        evidence = sum(new_evidence for _, _, new_evidence in counts)
        if labels:
            with self.database.transaction() as tx:
                add_event(
                    tx,
                    "import",
                    self.now(),
                    question=self.question,
                    by=provenance.actor,
                    import_id=counts[0][0],
                    source=provenance.source,
                    random=provenance.random,
                    blind=provenance.blind,
                    labels=labels,
                    evidence=evidence,
                )
        unlabelled = len(table) - len(rows)
        return Imported(rows=len(table), labels=labels, evidence=evidence, unlabelled=unlabelled)
