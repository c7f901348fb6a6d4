"""Writing a blind labelling sheet, and taking it back however it was filled in and saved."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from truing.analysis.misplaced import Placed, check_placement
from truing.analysis.sampling.pool import Pool, answers_by_type, usual_doubts
from truing.errors import InputError
from truing.files import write_text
from truing.inputs.cells import NO_VALUE, as_series, as_text, texts
from truing.inputs.interpret.survey import RESERVED
from truing.inputs.output.write import write_table
from truing.inputs.scored import Scored
from truing.inputs.table import LoadedTable, read_table
from truing.policy.field_types import AMOUNT_EXAMPLE, DATE_EXAMPLE
from truing.policy.question import Question
from truing.policy.structures import Structure
from truing.policy.values import text_key

ANSWERS, GUIDE = "answers.txt", "guide.txt"
_MOST_READ = 2000
"""The distinct answers in which a guide looks for tags and members."""
_MOST_FAULTS = 20
_SAVED_AS = (".csv", ".xlsx", ".tsv", ".txt", ".xls", ".xlsm", ".ods")
_LABEL_COLUMNS = ("label", "expected", "answer", "truth")
_GRADE = Question(kind="yes_no", labels=("wrong", "right"))
_SKIPS = frozenset({"skip", "skipped", "unsure", "unclear", "don't know", "don’t know"})
_JOINS_TAGS = re.compile(r" and |[&+/]|\. ")
_HOW_TO_TYPE = {
    "date": ("a date", DATE_EXAMPLE, "so that day and month cannot be confused"),
    "money": ("an amount", AMOUNT_EXAMPLE, "with no mark between thousands"),
}


def ticket_prefix(secret: str) -> str:
    """Give letters that tell one sample's sheets from another's, and that spell no date or word."""
    return "".join(
        "BCDFGHJKMNPQRSTVWXZ"[n % 19] for n in hashlib.sha256(secret.encode()).digest()[:4]
    )


@lru_cache(maxsize=4096)
def _settled_key(question: Question, label: str) -> str | None:
    unsettled = RESERVED | _SKIPS | {"?"}
    if not question.has_label_list:
        unsettled -= {"n/a"}  # of a field, people write it to say that there is no such value
    elif question.score_is_probability:
        unsettled |= NO_VALUE
    if text_key(label) in unsettled and question.find_label(label) is None:
        return None
    return question.value_key(label)


def has_guide(question: Question) -> bool:
    """Say whether labellers need to be told how to type a value."""
    return bool(question.structure or question.is_mixed or question.has_dates_or_amounts)


def _slip_for(key: str, spellings: Mapping[str, str]) -> str | None:
    """Give the one of `spellings` that a `text_key` nearly is, if any."""
    key = key[:200]
    # In a short word, two swapped letters leave too little alike to be found otherwise.
    swaps = (key[:at] + key[at + 1] + key[at] + key[at + 2 :] for at in range(len(key) - 1))
    near = get_close_matches(key, spellings, n=1, cutoff=0.8) or [
        each for each in swaps if key.isalpha() and len(key) > 2 and each in spellings
    ]
    return spellings[near[0]] if near else None


def _is_several_tags(key: str, tags: Mapping[str, str]) -> bool:
    """Say whether a `text_key` looks like `tags` with something else than commas between them."""
    words, joined = key.split(), [part.strip() for part in _JOINS_TAGS.split(key)]
    halves = ({" ".join(words[:at]), " ".join(words[at:])} for at in range(1, len(words)))
    return any(part in tags for part in joined) or any(
        parts <= tags.keys() for parts in (set(words), *halves)
    )


def needs_text_cells(scored: Scored) -> bool:
    """Say whether a spreadsheet might change typed answers in CSV, as it turns 007 into 7."""
    if not scored.question.has_label_list:
        return scored.answers_known
    return any(re.fullmatch(r"0\d+|\d+[-/]\d+", label) for label in scored.question.labels)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sheet:
    """One round's items. A row is known by its ticket, which no spreadsheet can mangle."""

    path: Path
    pool: Pool
    positions: Sequence[int]
    prefix: str
    first: int
    """How many tickets earlier sheets have used."""
    allowed: Collection[str] = ()

    @cached_property
    def tickets(self) -> dict[str, int]:
        """Each ticket's place on the sheet."""
        return {f"{self.prefix}-{self.first + at + 1:04}": at for at in range(len(self.positions))}

    @property
    def question(self) -> Question:
        """What labellers answer. Without the model's answers, it is whether the model was right."""
        return self.pool.scored.question if self.pool.scored.answers_known else _GRADE

    def _question_of(self, at: int) -> Question:
        """Give the question of the ticket at one place, since a document's fields may differ."""
        scored = self.pool.scored
        return scored.question_of(self.positions[at]) if scored.answers_known else _GRADE

    def copies(self) -> list[Path]:
        """Give the sheet's files, in whichever formats it has been saved."""
        return [path for path in map(self.path.with_suffix, _SAVED_AS) if path.exists()]

    def write(self) -> None:
        """Write the blank sheet, unless some copy of it exists."""
        if not self.copies():
            shown = [as_text(column) for column in self.pool.shown[list(self.positions)]]
            blank = pl.Series("label", [None] * len(self.positions), pl.String)
            write_table(
                pl.DataFrame([pl.Series("ticket", list(self.tickets)), *shown, blank]), self.path
            )

    def write_help(self) -> None:
        """Put beside the sheet a choice's answers, or a guide to typing a field's value.

        Each lists things in an order that says nothing of the model.
        """
        question = self.question
        if has_guide(question):
            name, text = GUIDE, self._guide()
        elif question.is_choice:
            labels = question.labels
            name = ANSWERS
            text = "\n".join(labels if question.is_ordered else sorted(labels, key=text_key))
        else:
            return
        if not (path := self.path.with_name(name)).exists():
            write_text(path, text + "\n")

    def _guide(self) -> str:
        scored = self.pool.scored
        said = [
            'Write each item\'s true answer in the column "label". It counts only as a whole, so '
            "leave nothing out.\nIf you cannot tell, type: ambiguous"
        ]
        types: set[str] = set()
        for question, answers in answers_by_type(scored):
            types |= {question.field_type, *question.members.values()}
            if structure := question.structure:
                heading = f"For {question.kind_in_words}:\n" if scored.types else ""
                said.append(heading + structure.guide(self._names(structure, answers)))
        for field_type, (name, example, reason) in _HOW_TO_TYPE.items():
            if example in self._copied:  # No other spelling could equal the model's.
                said.append(f"Copy {name} exactly as the item writes it.")
            elif field_type in types:
                said.append(f"Type {name} in a form such as {example}, {reason}.")
        return "\n\n".join(said)

    def _names(self, structure: Structure, answers: pl.Series) -> list[str]:
        """List the tags or members in some of the model's answers."""
        answers = answers.unique(maintain_order=True).head(_MOST_READ)
        seen = (name for each in answers for name in structure.names_in(each))
        names = {text_key(name): name for name in (*seen, *self.pool.layout.vector)}
        return [names[key] for key in sorted(names)]

    def read(
        self, others: Sequence[Path] = (), taken: Sequence[str | None] | None = None
    ) -> list[str | None]:
        """Give each ticket's label from every copy and from `others`, or None where it has none.

        A label that was `taken` in before is not questioned again.
        """
        labels: list[str | None] = [None] * len(self.positions)
        faults: list[tuple[LoadedTable, int, str, str]] = []
        for path in (*self.copies(), *others):
            table = read_table(path, expect=("ticket", *_LABEL_COLUMNS))
            column = table.require(*_LABEL_COLUMNS)
            for row, at, typed in self._filled(table, column):
                question = self._question_of(at)
                label = self._respelt(question, typed)
                is_taken = taken is not None and taken[at] == label
                problem = None if is_taken else self._problem_with_label(at, label)
                if problem := problem or self._clash(question, labels[at], label):
                    faults.append((table, row, column, problem))
                else:
                    labels[at] = labels[at] or label
        if faults:
            said = [LoadedTable.fault(*each) for each in faults[:_MOST_FAULTS]]
            if len(faults) > len(said):
                said.append(f"And {len(faults) - len(said):,} more.")
            raise InputError("\n".join(said))
        return labels

    def _respelt(self, question: Question, typed: str) -> str:
        """Give the label that a loose spelling means, unless it was allowed as an answer itself."""
        return (
            typed if self._is_allowed(typed) or not self.is_new(typed) else question.respell(typed)
        )

    def _clash(self, question: Question, earlier: str | None, label: str) -> str | None:
        if earlier is None or self.key(earlier) is self.key(label) is None:
            return None
        if question.same(earlier, label):
            return None
        return f"another row or copy has {earlier[:60]!r} for the same ticket. Make them agree"

    def check_placement(self, labels: Sequence[str | None], history: Sequence[bool]) -> None:
        """Raise if the labels seem to have been sorted or shifted apart from their tickets."""
        scored = self.pool.scored
        if not scored.answers_known:
            return
        positions = np.array(self.positions, dtype=np.intp)
        items = positions if scored.document is None else scored.document[positions]
        answers, confidences = as_series(scored.predicted[positions]), scored.confidence[positions]
        rows = [
            Placed(item, scored.question_of(row), label, answer, confidence)
            for row, item, label, answer, confidence in zip(
                self.positions, items.tolist(), labels, answers, confidences.tolist(), strict=True
            )
            if label and answer and self.key(label) and confidence >= 0
        ]
        check_placement(rows, {row.question: history for row in rows}, self.path.name, "run")

    def _filled(self, table: LoadedTable, column: str) -> Iterator[tuple[int, int, str]]:
        """Give the row, the ticket's place and the label, wherever there is a label."""
        tickets = table.require("ticket")
        places = [self.tickets.get(text_key(t or "").upper()) for t in table.text(tickets)]
        self._check_order(table, places)
        for row, (at, label) in enumerate(zip(places, table.text(column), strict=True)):
            if label is None:
                continue
            if at is None:
                span = f"{next(iter(self.tickets))} to {next(reversed(self.tickets))}"
                table.fail(row, tickets, f"{self.path.name} has the tickets {span}")
            yield row, at, label

    def _check_order(self, table: LoadedTable, places: list[int | None]) -> None:
        """Notice a sort of only some columns, which puts tickets beside other items."""
        name = self.pool.shown.columns[0]
        if len(found := table.matches(name)) != 1:
            return
        written = as_text(self.pool.shown[name].gather(list(self.positions))).to_list()
        known = set(written)
        moved = sum(
            at is not None and cell != written[at] and cell in known
            for at, cell in zip(places, table.text(found[0]), strict=True)
        )
        if moved > max(len(places) / 4, 1):
            raise InputError(
                f"In {table.name}, {moved:,} tickets stand beside another item's {name.strip()}, "
                "as if only some columns had been sorted. Undo that, and sort whole rows."
            )

    def _problem_with_label(self, at: int, label: str) -> str | None:
        question = self._question_of(at)
        if self.key(label) is None or question.find_label(label) is not None:
            return None
        if question.structure:
            try:
                question.structure.stored(label)
            except InputError as error:
                return question.structure.with_form(error)
        if question.is_tags:
            return next(filter(None, map(self._problem_with_tag, self._new_tags(at, label))), None)
        if not question.has_label_list:
            return self._problem_with_value(at, label)
        if question.score_is_probability:
            return f"must be {question.labels[1]!r} or {question.labels[0]!r}, or 'ambiguous'"
        if question.is_ordered:
            has_file = self.question.is_choice
            labels = f"the labels in {ANSWERS}" if has_file else ", ".join(question.labels)
            return f"must be one of {labels}, or 'ambiguous'"
        return self._slip("that", label, {text_key(each): each for each in question.labels})

    def _is_allowed(self, typed: str) -> bool:
        return text_key(typed) in map(text_key, self.allowed)

    def _slip(self, subject: str, typed: str, spellings: Mapping[str, str]) -> str | None:
        """Word the problem with a label or a tag that is nearly one of the model's."""
        if self._is_allowed(typed) or not (near := _slip_for(text_key(typed), spellings)):
            return None
        return (
            f"{subject} looks like a slip for {near!r}. Correct it, or pass --allow with it if it "
            "is an answer of its own"
        )

    def _problem_with_tag(self, tag: str) -> str | None:
        if not self._is_allowed(tag) and _is_several_tags(text_key(tag)[:200], self.pool.tags):
            return (
                f"{tag[:60]!r} looks like several tags. Put commas between them, or pass --allow "
                "with it if it is one tag"
            )
        return self._slip(repr(tag[:60]), tag, self.pool.tags)

    def _new_tags(self, at: int, label: str) -> list[str]:
        """Give a label's tags that the model never gives. Where tags are listed, none is new."""
        question = self._question_of(at)
        if not (question.is_tags and question.structure) or question.tags:
            return []
        tags = question.structure.names_in(label)
        return [tag for tag in tags if text_key(tag) not in self.pool.tags]

    def _problem_with_value(self, at: int, label: str) -> str | None:
        """Refuse a date or an amount that does not read as exactly one.

        It is refused whether or not a reading would make the model right, to keep labellers blind.
        """
        question = self._question_of(at)
        if not (doubt := question.doubt(label)) or self._is_allowed(label):
            return None
        [answer] = texts(self.pool.scored.predicted, [self.positions[at]])
        # An answer that is written in the same way is compared as text, and no other label fits it.
        own = question.doubt(answer) if answer else None
        if own and (own.kind == doubt.kind != "unreadable" or question.same(answer, label)):
            return None
        remedy = ", or pass --allow with it if the item says so" * (doubt.kind == "unreadable")
        return f"{doubt.clause}. Type it in a form such as {doubt.example}{remedy}"

    @cached_property
    def _copied(self) -> set[str]:
        """The examples of the kinds of value that labellers are told to copy as they stand."""
        return {doubt.example for doubt in usual_doubts(self.pool.scored).values()}

    def is_new(self, label: str) -> bool:
        """Say whether a label is none of the question's own."""
        return self.question.find_label(label) is None

    def new_answers(self, labels: Sequence[str | None]) -> list[str]:
        """Give the labels that add to a choice's list of answers, or the tags that are new."""
        if not self.question.is_choice:
            settled = ((at, each) for at, each in enumerate(labels) if each and self.key(each))
            return sorted({tag for at, each in settled for tag in self._new_tags(at, each)})
        return sorted(each for each in set(labels) if each and self.key(each) and self.is_new(each))

    def key(self, label: str | None) -> str | None:
        """Give the form in which a label is compared, or None if it settles nothing."""
        return None if label is None else _settled_key(self.question, label)

    def correct(self, labels: Sequence[str | None]) -> list[bool | None]:
        """Say where the model was right. None where it refused, or the label settles nothing."""
        scored = self.pool.scored
        answers = as_series(scored.predicted[np.array(self.positions, dtype=np.intp)]).to_list()
        if not scored.answers_known:
            answers = [answer and "right" for answer in answers]
        return [
            self._question_of(at).is_right(answer, label) if answer and self.key(label) else None
            for at, (label, answer) in enumerate(zip(labels, answers, strict=True))
        ]
