"""Labels in, records out, and checking the record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.reading import Reading, Source
from truing.ledger import importing
from truing.ledger.deciding import Deciding
from truing.ledger.importing import Imported, Provenance
from truing.ledger.requests import Outcome, item_id, read_answer, several
from truing.result import Result
from truing.store import decisions
from truing.store.events import add_event
from truing.store.steering import steering
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    from truing.ledger.bulk import Progress
    from truing.ledger.replay import Verification
    from truing.ledger.sheet import Names


@dataclass(frozen=True, kw_only=True)
class Exported(Result):
    """What an export wrote."""

    presenter: ClassVar[str] = "truing.reports.ledger:present_exported"

    files: dict[str, int]
    """The rows in each file."""


class Records(Deciding):
    """Labels in, records out, and checking the record."""

    def record_outcomes(
        self, outcomes: Outcome | Iterable[Outcome | Mapping[str, Any]], *, by: str | None = None
    ) -> int:
        """Record what turned out to be true of decided items, all or none. Count the new ones.

        An outcome becomes the answer that stands. It is evidence only if it is `random` and its
        item was drawn for audit.
        """
        groups = defaultdict(list)
        for each in several(outcomes, Outcome):
            groups[each.question, bool(each.random)].append((item_id(each.item), each.answer))

        def record(tx: Transaction) -> int:
            added = 0
            for (name, random), answers in groups.items():
                question = steering(tx).question(tx, name).question
                truths = [(item, read_answer(question, answer)) for item, answer in answers]
                origin = Provenance(source="outcome", random=random, blind=True, actor=by)
                added += importing.add_labels(tx, question, truths, origin, self._now())[0]
            return added

        return self.database.write(record)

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
        from truing.ledger import bulk, sheet

        with self.database.read() as tx:
            asked = steering(tx).question(tx, question).question
        rows, truths = sheet.read_truths(table, asked, Reading.of(**reading))
        with self.database.read() as tx:
            known = decisions.find(tx, question, [item for item, _ in truths], "item")
        for item in (item for item, _ in truths if item not in known):
            raise decisions.unknown_item(question, item)
        origin = Provenance(source="outcome", random=random, blind=True, actor=by)
        counts = [
            self.database.write(
                importing.add_labels, asked, truths[at[0] : at[-1] + 1], origin, self._now()
            )
            for at in bulk.steps(len(truths), importing.STEP, progress)
        ]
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
        from truing.ledger import bulk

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
        counts = [
            self.database.write(
                importing.import_rows, sheet, wanted[at], inclusion, wording, origin, self._now()
            )
            for at in bulk.steps(len(wanted), importing.STEP, progress)
        ]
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

    def export(
        self,
        path: PathLike,
        *,
        question: str | None = None,
        content: bool = False,
        format: str = "parquet",
    ) -> Exported:
        """Write the ledger as it stands at one moment, streaming.

        A `path` with a suffix, such as ``.csv`` or ``.parquet``, gets a row for each decision, in
        a layout that `truing.evaluate` reads. A folder gets that as ``cases``, and every table of
        the record, in `format`. Item content is left out unless `content` is set.
        """
        from truing.inputs.write import table_format, write_table
        from truing.ledger import exporting

        self.summarise()
        folder = Path(path)
        with self.database.read() as tx:
            if path == "-" or (folder.suffix and not folder.is_dir()):
                rows = write_table(exporting.cases(tx, question, content), path)
                return Exported(files={str(path): rows})
            if question is not None:
                raise InputError(
                    "A folder gets the whole ledger. For one question, name a file instead."
                )
            binary = (suffix := table_format(f"cases.{format}")) == ".parquet"
            _make_empty(folder)
            frames = {"cases": exporting.cases(tx, None, False)}
            for table in exporting.exported_tables(content):
                frames[table.name] = exporting.table_frames(tx, table, binary=binary)
            paths = {name: str(folder / f"{name}{suffix}") for name in frames}
            return Exported(files={paths[n]: write_table(frames[n], paths[n]) for n in frames})

    def verify(
        self, checkpoint: str | None = None, *, progress: Progress | None = None
    ) -> Verification:
        """Replay every decision and draw against its policy, and check the hash chain.

        With a `checkpoint` kept from an earlier check, also show that nothing sealed by then has
        been rewritten or cut off.
        """
        from truing.ledger.replay import verify

        with self.database.read() as tx:
            return verify(tx, checkpoint, progress)


def _make_empty(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Export to a new folder.")
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
