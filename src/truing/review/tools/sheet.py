"""A batch as a spreadsheet, and its answers however the sheet was filled in, sorted and saved."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import indent

import polars as pl

from truing.accounts.names import name_key
from truing.errors import InputError
from truing.inputs.cells import as_text
from truing.inputs.formats.headers import column_names, header_key
from truing.inputs.options import Source
from truing.inputs.table import LoadedTable, read_table
from truing.policy.question import Question
from truing.policy.values import read_dates
from truing.review.batches import Batch, PulledTask
from truing.review.returns import Refusal, ReturnedReview, Row
from truing.review.tools.shown import declining, file_names, named_texts

_TO_FILL = ("answer", "reviewer", "error_class", "seconds", "note")
_PROBE = "text_check"
"""A column of 007s. If they come back as 7, a spreadsheet has been free to change the answers."""
_OF_LABEL_STUDIO = "annotation_id"
_OWN = ("task", "item", "question", "files", _PROBE, _OF_LABEL_STUDIO, *_TO_FILL)
_OWN_KEYS = frozenset(map(header_key, _OWN))

_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|N/A|SPILL!|#+)|Err:\d+")
_ROUNDED = re.compile(r"-?\d([.,]\d+)?[eE]\+\d+")
_NUMBER_OR_DATE = re.compile(
    r"-?[\d.,]+%?|\d{1,4}([-/.])\d{1,2}\1\d{1,4}( [\d:]+)?|\d\d?[-.] ?\w{3}(-\d+)?|[^\W\d]{3}-\d\d"
)
_QUOTED = re.compile(r'=?["“„]([^"“”]*\d[^"“”]*)["”“]')
_AS_TEXT = 'Type it again in quotation marks, as "007". An .xlsx sheet from `pull` needs none.'


def to_frame(batch: Batch, output: Path) -> pl.DataFrame:
    """Lay a batch out, with a row for each task."""
    tasks = batch.tasks
    columns: dict[str, Sequence[str | None]] = {
        name: [getattr(task, name) for task in tasks] for name in ("task", "item", "question")
    }
    columns |= _content_columns(tasks)
    if any(task.files for task in tasks):
        columns["files"] = [" ".join(file_names(task, output)) for task in tasks]
    columns |= {name: [None] * len(tasks) for name in _TO_FILL}
    columns["reviewer"] = [batch.reviewer] * len(tasks)
    if any(not asked.labels or _alike(asked.labels) for asked in batch.questions.values()):
        columns[_PROBE] = ["007"] * len(tasks)
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _content_columns(tasks: Sequence[PulledTask]) -> dict[str, list[str | None]]:
    texts = [named_texts(task.content) for task in tasks]
    names = [*dict.fromkeys(name for each in texts for name in each)]
    headers = column_names(f"content {n}" if header_key(n) in _OWN_KEYS else n for n in names)
    return {
        header: [each.get(name) for each in texts]
        for name, header in zip(names, headers, strict=True)
    }


def _without_zeros(text: str) -> str:
    return text.lstrip("0") or "0" if text.isdigit() else text


def _alike(labels: Sequence[str]) -> bool:
    """Say whether some labels differ only in their leading zeros."""
    return len({*map(_without_zeros, labels)}) < len(labels)


def guide(batch: Batch) -> str:
    """Write what reviewers need beside a sheet."""
    lines = [
        "Fill in answer and reviewer. Write unsure to pass an item to an adjudicator, or skip to",
        "hand it back. Sort only whole rows, and leave the task column as it is.",
        f"Tasks with no answer go back to the queue on {batch.until:%Y-%m-%d at %H:%M} UTC.",
    ]
    for name, asked in batch.questions.items():
        lines += ["", f"{name}: {asked.wording}", *filter(None, [asked.guidance])]
        lines.append(indent(asked.guide, "  "))
    return "\n".join(lines) + "\n"


class FilledSheet:
    """A sheet that has come back. Read `task_ids`, look those up, and then call `rows`."""

    def __init__(self, source: Source, sheet: str | None, encoding: str | None) -> None:
        expect = ("task", "item", "question", *_TO_FILL)
        self._table = table = read_table(source, expect=expect, sheet=sheet, encoding=encoding)
        if table.matches(_OF_LABEL_STUDIO):
            raise InputError(f"{table.name} leaves out Label Studio's skips. Export it as JSON.")
        self.task_ids: list[str] = table.text(table.require("task")).fill_null("").to_list()
        column = table.require("answer")
        self._answers: list[str | None] = table.text(column).to_list()
        stored = table.frame[column].dtype
        kept_zeros = any(re.fullmatch(r"0\d+", each or "") for each in self._answers)
        lost_zeros = "7" in self._cells(_PROBE) and not kept_zeros
        self._retyped = lost_zeros or stored.is_numeric() or stored.is_temporal()

    def _cells(self, name: str) -> list[str | None]:
        column = self._table.find(name)
        return self._table.text(column).to_list() if column else [None] * len(self._table)

    def rows(
        self, tasks: Mapping[str, PulledTask], questions: Mapping[str, Question]
    ) -> tuple[list[Row], list[Refusal]]:
        """Give the rows that can be read, and the reason for each that cannot."""
        table, rows, refused = self._table, list[Row](), list[Refusal]()
        _check_order(table, [tasks.get(each) for each in self.task_ids])
        names, classes = self._cells("reviewer"), self._cells("error_class")
        seconds, notes = self._cells("seconds"), self._cells("note")
        for at, (task, text) in enumerate(zip(self.task_ids, self._answers, strict=True)):
            number, said = int(table.rows[at]), {}
            try:
                if text and task in tasks:
                    question = questions[tasks[task].question]
                    said = declining(question, self._as_typed(question, text))
                elif text:
                    said = {"answer": text}
                taken = _seconds(seconds[at]) if text else None
            except InputError as error:
                refused.append(Refusal(number, task, str(error)))
                continue
            review = ReturnedReview(
                task,
                **said,
                reviewer=names[at],
                error_class=classes[at],
                seconds=taken,
                note=notes[at],
            )
            rows.append((number, review))
        clashes = {each.row: each for each in _clashes(rows, tasks, questions)}
        return [row for row in rows if row[0] not in clashes], [*refused, *clashes.values()]

    def _as_typed(self, question: Question, text: str) -> str:
        """Undo what a spreadsheet did to an answer, or raise if that cannot be known."""
        if question.find_label(text) is None:
            text = question.respell(text)
        is_label = question.find_label(text) is not None
        if not is_label and (quoted := _QUOTED.fullmatch(text)):
            return quoted[1]
        if not is_label and _ERROR.fullmatch(text):
            raise InputError(
                f"The answer is {text}, which is a spreadsheet's error. Type it again."
            )
        if question.has_label_list:
            if is_label and not (self._retyped and text.isdigit()):
                return text
            meant = [label for label in question.labels if _without_zeros(label) == text]
            if len(meant) == 1:
                return meant[0]
            fragile = not (is_label or text.isdigit()) and any(map(_is_fragile, question.labels))
            changed = bool(meant) or (fragile and _looks_retyped(text))
        elif question.is_date:
            days = read_dates(text, None if self._retyped else question.locale)
            if len(days) > 1 or re.fullmatch(r"\d{5}", text):
                raise InputError(
                    f"{text!r} could be more than one date, since spreadsheets rewrite dates. "
                    "Name the month, as in 3 April 2026."
                )
            changed = False
        elif question.tags:  # A number or a date that is no tag will be refused.
            changed = self._retyped and text.isdigit() and _alike(question.tags)
        else:
            is_text = not question.is_amount
            changed = bool(_ROUNDED.fullmatch(text)) or (
                is_text and self._retyped and _looks_retyped(text)
            )
        if changed:
            raise InputError(
                f"A spreadsheet may have changed the answer into {text[:40]!r}: it drops leading "
                f"zeros, rounds long numbers and makes dates. {_AS_TEXT}"
            )
        return text


def _seconds(text: str | None) -> float | None:
    try:
        return float(re.sub(r",(?=\d\d?$)", ".", text)) if text else None
    except ValueError:
        raise InputError(f"seconds is {text!r:.40}, but must be a number, or empty.") from None


def _is_fragile(label: str) -> bool:
    """Say whether a spreadsheet might make a date, a fraction or a rounded number of a label."""
    return bool(re.search(r"\d", label)) and not re.fullmatch(r"-?\d{1,11}", label)


def _looks_retyped(text: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(text) or _ROUNDED.fullmatch(text))


def _check_order(table: LoadedTable, tasks: Sequence[PulledTask | None]) -> None:
    """Notice a sort of only some columns, which puts tasks beside other items."""
    places = [at for at, task in enumerate(tasks) if task]
    known = [task for task in tasks if task]
    shown = {"item": [task.item for task in known], "question": [task.question for task in known]}
    for name, texts in (shown | _content_columns(known)).items():
        if len(found := table.matches(name)) != 1:
            continue
        written = as_text(pl.Series(texts, dtype=pl.String))
        cells = table.text(found[0]).gather(places)
        moved = cells.filter((cells != written) & cells.is_in(written.implode()))
        # A number may have become another row's by losing a zero. Words and items' names cannot.
        words_moved = moved.str.contains(r"\p{L}{2}|^i").sum()
        if words_moved > 1 or len(moved) > max(len(known) / 4, 1):
            raise InputError(
                f"In {table.name}, {len(moved):,} tasks stand beside another row's {name.strip()}, "
                "as if only some columns had been sorted. Undo that, and sort whole rows."
            )


def _clashes(
    rows: Sequence[Row], tasks: Mapping[str, PulledTask], questions: Mapping[str, Question]
) -> Iterator[Refusal]:
    """Refuse every row of a task that a person answers in two ways, since none is the likelier."""
    copies: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for number, review in rows:
        if review.answer is not None and review.task in tasks:
            copies[review.task, name_key(review.reviewer or "")].append((number, review))
    for (task, _), ((first, one), *others) in copies.items():
        question = questions[tasks[task].question]
        if not all(question.same(one.answer, other.answer) for _, other in others):
            reason = f"Row {first} and its copies give one task two answers. Make them agree."
            yield from (Refusal(number, task, reason) for number, _ in [(first, one), *others])
