"""Taking a sample as far as its filled-in sheets allow."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import to_builtins
from msgspec.structs import replace

from truing.analysis.sampling import audit
from truing.analysis.sampling.pool import Pool
from truing.analysis.sampling.result import RoundSummary, Sampling
from truing.analysis.sampling.rounds import Rounds
from truing.analysis.sampling.search import (
    drawn_rows,
    sample_certificate,
)
from truing.analysis.sampling.sheets import Sheet, ticket_prefix
from truing.analysis.sampling.state import STATE, Round, State
from truing.errors import InputError
from truing.files import make_folder
from truing.inputs.formats.sources import parquet_files
from truing.policy.policy import Policy
from truing.policy.question import Forecaster

SUGGEST_AT = 0.7
"""Few of these labels are of doubtful items, so there the score is taken at its word."""


def scores_changed_error(pool: Pool, folder: Path) -> InputError:
    """Say that the scores are no longer those that the sample was drawn from."""
    return InputError(
        f"{pool.scored.source} is not the table that {folder} was drawn from: its rows, their "
        "order, their signals or the model's answers differ. Restore it, or "
        "start a sample in a new folder."
    )


@dataclass
class Run:
    """One call's work on a sample."""

    folder: Path
    pool: Pool
    state: State
    filled: list[Path]
    accept_blanks: bool
    checked: bool
    notes: list[str] = field(default_factory=list)

    def certify(self) -> Sampling:
        """Replay the rounds so far, and go on until a sheet must wait or the search is over."""
        settings, rounds = self.state.settings, self.state.rounds
        scored = self.pool.scored
        search, number = Rounds(scored, settings, self.state.ranking), 0
        while step := rounds[number].step if number < len(rounds) else search.plan():
            rows = search.draw(step)
            if number == len(rounds):
                rounds.append(
                    Round(step=step, positions=rows.tolist(), ids=self.pool.ids(rows.tolist()))
                )
            current, sheet = rounds[number], self._sheet(number)
            if current.positions != rows.tolist():
                raise InputError(f"{self.folder / STATE} has been altered. Restore it.")
            if current.labels is not None:
                self._note_edits(sheet, current.labels)
            elif blank := self._record_labels(sheet, current):
                return self._result(sheet=str(sheet.path), blank=blank)
            labelled = drawn_rows(scored, [(sheet, current.labels or [])])
            errors = int(np.count_nonzero(labelled.correct != 1))
            if current.errors not in (None, errors):
                raise scores_changed_error(self.pool, self.folder)
            search.record(step, rows, labelled)
            current.errors, self.state.ranking = errors, search.ranking
            number += 1
        self.state.save(self.folder)
        sheets = [(self._sheet(at), each.labels or []) for at, each in enumerate(rounds)]
        # A search of format 1 may have written its policy already, and must come to the same one.
        found = search.study.result(most_lenient=self.state.format == 1)
        certificate = sample_certificate(found, scored, sheets, search.outcome())
        path = self.folder / "policy.json"
        if not path.exists():
            evidence = {"source": self.pool.scored.source, "settings": settings}
            Policy(
                question=replace(self.pool.scored.question, name=settings.question),
                forecaster=Forecaster(
                    model=settings.model or self.pool.scored.model, wording=settings.wording
                ),
                summed=self.pool.scored.summed,
                population=certificate.population,
                ranker=self.state.ranking.ranker if self.state.ranking else None,
                certificate=certificate,
                suggest_at=SUGGEST_AT,
                evidence={"sample": to_builtins(evidence | {"rounds": self._summaries()})},
            ).save(path)
        return self._result(output=str(path), certificate=certificate)

    def audit(self) -> Sampling:
        """Draw the one sheet, or join its labels to the pool. Late labels are taken in too."""
        settings, rounds = self.state.settings, self.state.rounds
        if not rounds:
            positions = audit.draw(self.pool.scored, settings).tolist()
            rounds.append(Round(positions=positions, ids=self.pool.ids(positions)))
        [only], sheet = rounds, self._sheet(0)
        before = only.labels
        if blank := self._record_labels(sheet, only):
            return self._result(sheet=str(sheet.path), blank=blank)
        make_folder(self.folder)  # A first call may bring every label with it.
        source = self.folder.resolve() / (self.state.source or STATE)
        path = self.folder / f"audited.{'parquet' if parquet_files(source) else 'csv'}"
        if only.labels != before or not path.exists():
            audit.write_audited(sheet, only.labels or [], settings, path)
        self.state.save(self.folder)
        return self._result(output=str(path))

    def _sheet(self, number: int) -> Sheet:
        settings, earlier = self.state.settings, self.state.rounds[:number]
        name = "audit"
        if settings.design == "certify":
            name = f"round-{1 + sum(bool(each.positions) for each in earlier)}"
        draw = (settings.design, settings.budget, settings.max_error, settings.by, settings.seed)
        return Sheet(
            path=self.folder / f"{name}.{settings.sheet_format}",
            pool=self.pool,
            positions=self.state.rounds[number].positions,
            prefix=ticket_prefix(f"{draw} {self.pool.digest}"),
            first=sum(len(each.positions) for each in earlier),
            allowed=self.state.allowed,
        )

    def _record_labels(self, sheet: Sheet, current: Round) -> int:
        """Keep a sheet's labels, or else see that it is there and say how many rows are blank."""
        if not current.positions:
            current.labels = []
            return 0
        labels = sheet.read(self.filled, current.labels)
        if current.labels is not None:
            labels = [new or old for new, old in zip(labels, current.labels, strict=True)]
        blank = labels.count(None)
        # These options speak of the sheet that was waiting, and not of the next.
        accepted, checked = self.accept_blanks, self.checked
        self.accept_blanks, self.checked, self.filled = False, False, []
        if accepted and blank == len(labels):
            raise InputError(f"{sheet.path} has no labels at all. Fill it in, and save it.")
        if blank and not accepted and current.labels is None:
            self.state.save(self.folder)
            sheet.write()
            sheet.write_help()
            return blank
        if not checked:
            before = current.labels or [None] * len(labels)
            fresh = [None if new == old else new for new, old in zip(labels, before, strict=True)]
            sheet.check_placement(fresh, self._history())
        current.labels = labels
        if new := sheet.new_answers(labels):
            listed = ", ".join(repr(label[:40]) for label in new[:8])
            self.notes.append(f"Labellers gave answers that the model never does: {listed}.")
        return 0

    def _history(self) -> list[bool]:
        """Say of each label that has been taken in whether it found the model right."""
        return [
            right
            for number, each in enumerate(self.state.rounds)
            if each.labels
            for right in self._sheet(number).correct(each.labels)
            if right is not None
        ]

    def _note_edits(self, sheet: Sheet, labels: list[str | None]) -> None:
        if not labels:
            return
        try:
            now = sheet.read(taken=labels)
        except InputError:  # the state has its labels, so a spoilt sheet no longer matters
            return
        pairs = zip(now, labels, strict=True)
        if edited := sum(bool(new) and sheet.key(new) != sheet.key(old) for new, old in pairs):
            self.notes.append(
                f"{sheet.path.name} was changed after it was taken in ({edited:,} of its labels). "
                "The first labels stand, since what followed was chosen from them."
            )

    def _summaries(self) -> tuple[RoundSummary, ...]:
        sheets = map(self._sheet, range(len(self.state.rounds)))
        return tuple(
            RoundSummary(
                sheet=sheet.path.name,
                items=len(each.positions),
                drawn_from=each.step.edge if each.step else None,
                errors=each.errors,
                unsettled=sum(sheet.key(label) is None for label in each.labels or []),
            )
            for each, sheet in zip(self.state.rounds, sheets, strict=True)
            if each.positions
        )

    def _result(self, **outcome: Any) -> Sampling:
        settings, scored = self.state.settings, self.pool.scored
        waiting = "sheet" in outcome
        return Sampling(
            status="waiting" if waiting else "done",
            design=settings.design,
            source=scored.source,
            folder=str(self.folder),
            items=len(scored),
            budget=settings.budget,
            most_rounds=settings.rounds,
            rounds=self._summaries(),
            question=self._sheet(0).question,
            reading=settings.reading,
            signals=settings.signals,
            notes=(*self.notes, *scored.notes, *(self.pool.notes if waiting else ())),
            **outcome,
        )
