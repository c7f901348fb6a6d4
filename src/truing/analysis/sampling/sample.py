"""Choosing which items people label: sheets in rounds that end in a policy, and one-off audits."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Unpack

import numpy as np
from msgspec import to_builtins
from msgspec.structs import replace

from truing.analysis.sampling import audit
from truing.analysis.sampling.pool import Pool
from truing.analysis.sampling.rounds import Rounds
from truing.analysis.sampling.search import (
    check_before_drawing,
    drawn_rows,
    sample_certificate,
)
from truing.analysis.sampling.settings import SampleOptions, check_unchanged, new_settings, stated
from truing.analysis.sampling.sheets import Sheet, needs_text_cells, ticket_prefix
from truing.analysis.sampling.state import STATE, Round, SampleDesign, State
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.headers import ROW
from truing.inputs.formats.sources import is_path, open_parquet, parquet_files
from truing.inputs.options import ReadOptions, Source, lists_options
from truing.policy.certificate import Certificate
from truing.policy.policy import Policy
from truing.policy.question import Forecaster, Question
from truing.policy.scopes import Tolerance
from truing.result import Result

SUGGEST_AT = 0.7
"""Few of these labels are of doubtful items, so there the score is taken at its word."""


@dataclass(frozen=True, kw_only=True)
class RoundSummary:
    """One sheet. `unsettled` labels, blank or ambiguous, are among a search's `errors`."""

    sheet: str
    items: int
    drawn_from: float | None
    """The lowest confidence, or ranker's score, that it could have drawn. None for an audit."""
    errors: int | None
    unsettled: int


@dataclass(frozen=True, kw_only=True)
class Sampling(Result):
    """Where a sample stands: waiting for `sheet` to be filled in, or done and in `output`."""

    presenter: ClassVar[str] = "truing.reports.sampling:present"
    main_fields = ("status", "design", "folder", "sheet", "blank", "output", "certificate")

    status: Literal["waiting", "done"]
    design: SampleDesign
    source: str
    folder: str
    items: int
    budget: int
    most_rounds: int
    rounds: tuple[RoundSummary, ...]
    question: Question
    reading: dict[str, Any]
    """The options with which the scores were read."""
    signals: tuple[str, ...] = ()
    sheet: str | None = None
    blank: int = 0
    """Rows of `sheet` that still lack a label."""
    output: str | None = None
    """The policy file, or an audit's table."""
    certificate: Certificate | None = None
    notes: tuple[str, ...] = ()


@lists_options(SampleOptions)
def sample(
    source: Source,
    folder: PathLike | None = None,
    *,
    filled: Sequence[PathLike] | PathLike = (),
    allow: Sequence[str] | str = (),
    accept_blanks: bool = False,
    **options: Unpack[SampleOptions],
) -> Sampling:
    """Start a sample in `folder`, or take it as far as its filled-in sheets allow.

    The first call needs a `budget`, and either `max_error` to end in a policy or a `design` for a
    one-off audit. It fixes all the "Other Parameters", so later calls can leave them out.

    Parameters
    ----------
    source
        A path or a table of scores. To carry on, the sample's folder will do instead.
    folder
        Where the sheets, the state and the outcome go. By default it is named after the source.
    filled
        Copies of the waiting sheet that were filled in elsewhere.
    allow
        Labels that are answers of their own, although they look like slips for the model's.
    accept_blanks
        Take the waiting sheet in although rows are blank. They count against the model.

    Returns
    -------
    Sampling
        With the status "waiting", the `sheet` to fill in before calling again. With "done", the
        `output`: a policy file, or an audit's table.

    Raises
    ------
    InputError
        If the scores or a sheet cannot be used, or if the scores or an option differ from the first
        call's.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> scores = {"probability": [at / 1000 for at in range(1000)]}
    >>> with TemporaryDirectory() as folder:
    ...     found = sample(scores, folder, design="uniform", budget=50)
    >>> found.status, found.blank
    ('waiting', 50)
    """
    given = stated(options)
    home, source, state = _locate_sample(source, folder)
    if state is None:
        settings = new_settings(given)
    else:
        settings = state.settings
        check_unchanged(settings, given, home)
    searches = settings.design == "certify" and (state is None or state.format > 1)
    tolerance = Tolerance.of(settings.max_error, settings.per)
    needs = ("cluster", *tolerance.needs) if searches and tolerance else ()
    reading = (
        ReadOptions.of(**settings.reading),
        settings.show,
        settings.by,
        needs,
        settings.signals,
    )
    pool = Pool.read(source, *reading)
    if state and state.scores_sha256 != pool.digest and len(files := parquet_files(source)) > 1:
        # A stored sample may count its positions through files in the order of their spelling.
        as_spelt = Pool.read(open_parquet(sorted(files), source).query.drop(ROW), *reading)
        pool = as_spelt if as_spelt.digest == state.scores_sha256 else pool
    if state is None:
        if "sheet_format" not in given and needs_text_cells(pool.scored):
            settings = replace(settings, sheet_format="xlsx")
        if tolerance:
            check_before_drawing(pool.scored, tolerance, settings.signals)
        state = State(format=2, source=None, scores_sha256=pool.digest, settings=settings)
    if state.scores_sha256 != pool.digest or any(
        pool.ids(r.positions) != r.ids for r in state.rounds
    ):
        raise _scores_changed_error(pool, home)
    state.source = (
        os.path.relpath(Path(source).expanduser(), home.resolve()) if is_path(source) else None
    )
    state.allowed = sorted({*state.allowed, *([allow] if isinstance(allow, str) else allow)})
    copies = [filled] if isinstance(filled, str | os.PathLike) else filled
    run = _Run(home, pool, state, [Path(copy) for copy in copies], accept_blanks)
    return run.certify() if settings.design == "certify" else run.audit()


def _locate_sample(source: Source, folder: PathLike | None) -> tuple[Path, Source, State | None]:
    """Give the sample's folder, its scores, and its state if it has begun."""
    if is_path(source) and folder is None:
        path = Path(source).expanduser()
        home = path.parent if path.name == STATE else path
        if state := State.load(home):
            if state.source is None:
                raise InputError(f"{home} was drawn from a table. Pass that and the folder again.")
            scores = os.path.normpath(home.resolve() / state.source)
            return home, os.path.relpath(scores), state
        folder = f"{path.stem.strip('*?') or 'scores'}-sample"
    if folder is None or (isinstance(source, str) and source == "-"):
        raise InputError(
            "A sample reads its scores again in each round. Give a file, or a table and a folder."
        )
    home = Path(folder).expanduser()
    state = State.load(home)
    if state is None and home.exists() and (not home.is_dir() or any(home.glob("[!.]*"))):
        raise InputError(f"{home} already holds files, and no sample. Name a new folder.")
    if is_path(source) and home.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{home} would lie among the scores being read. Name another folder.")
    return home, source, state


def _scores_changed_error(pool: Pool, folder: Path) -> InputError:
    return InputError(
        f"{pool.scored.source} is not the table that {folder} was drawn from: its rows, their "
        "order, their signals or the model's answers differ. Restore it, or "
        "start a sample in a new folder."
    )


@dataclass
class _Run:
    """One call's work on a sample."""

    folder: Path
    pool: Pool
    state: State
    filled: list[Path]
    accept_blanks: bool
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
                raise _scores_changed_error(self.pool, self.folder)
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
        labels = sheet.read(self.filled)
        if current.labels is not None:
            labels = [new or old for new, old in zip(labels, current.labels, strict=True)]
        blank = labels.count(None)
        # Both options speak of the sheet that was waiting, and not of the next.
        accepted, self.accept_blanks, self.filled = self.accept_blanks, False, []
        if accepted and blank == len(labels):
            raise InputError(f"{sheet.path} has no labels at all. Fill it in, and save it.")
        if blank and not accepted and current.labels is None:
            self.state.save(self.folder)
            sheet.write()
            sheet.write_help()
            return blank
        current.labels = labels
        if new := sheet.new_answers(labels):
            listed = ", ".join(repr(label[:40]) for label in new[:8])
            self.notes.append(f"Labellers gave answers that the model never does: {listed}.")
        return 0

    def _note_edits(self, sheet: Sheet, labels: list[str | None]) -> None:
        if not labels:
            return
        try:
            now = sheet.read()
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
            notes=(*self.notes, *scored.notes, *self.pool.notes * waiting),
            **outcome,
        )
