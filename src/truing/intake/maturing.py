"""Declaring that an import of outcomes is complete for one answer, and settling audits by it."""

from __future__ import annotations

from collections.abc import Sequence

from truing.errors import InputError
from truing.inputs.table import LoadedTable
from truing.intake import queries
from truing.intake.importing import STEP
from truing.intake.truths import NewTruths
from truing.policy.question import Question
from truing.store.events import add_event
from truing.store.labels import weigh_labels
from truing.store.origins import ImportRow
from truing.store.steps import steps
from truing.store.times import to_datetime
from truing.store.transaction import Transaction
from truing.store.truths import Declaration, read_cases, read_declarations


def covered_answer(question: Question, covers: str) -> str:
    """Give the answer that a declaration is about, in the question's own spelling."""
    if not question.has_label_list:
        raise InputError(
            f"{question.name!r} is a field, so it has no one answer for outcomes to cover. "
            "Import them without --covers."
        )
    return question.parse_answer(covers)


def check_whole(table: LoadedTable, outcomes: int, *, declares: bool, empty: bool) -> None:
    """Raise if a table that `declares` its outcomes complete may have lost some of them.

    `empty` refuses any row, so that it cannot be left in a script to hide a failed export.
    """
    if empty and not declares:
        raise InputError("--empty declares that no outcomes came. Give --covers and --complete-to.")
    if empty and len(table):
        raise InputError(f"{table.name} has rows, so nothing was recorded. Leave out --empty.")
    if declares and not empty and not len(table):
        raise InputError(
            f"{table.name} lists no outcomes, so nothing was recorded. An export that failed looks "
            "the same, and would count every item as right. If none came, add --empty."
        )
    if declares and (blank := len(table) - outcomes):
        raise InputError(
            f"The outcome is empty in {blank:,} of the rows of {table.name}, and an item that "
            "is listed cannot be taken as right. Fill in those outcomes, or remove the rows."
        )


def check_about(tx: Transaction, question: str, answer: str, items: Sequence[str]) -> None:
    """Raise if a table lists items, and none of them was given the answer that it is to cover."""
    for some in steps(items, STEP):
        cases = read_cases(tx, queries.answers_given(tx, question, some))
        if any(case.given == answer for case in cases):
            return
    if items:
        raise InputError(
            f"None of the listed items was given the answer {answer!r}, so the table cannot show "
            "which of those answers were wrong, and nothing was recorded. --covers names the "
            "answer that the outcomes overturn, such as the one that lets a payment through."
        )


def declare(tx: Transaction, row: ImportRow) -> tuple[Declaration, int | None]:
    """Record a declaration, unless it only repeats the one that holds. It replaces that one.

    Also give the later time that it takes back, if any.
    """
    assert row.covers and row.last_time is not None
    earlier = read_declarations(tx, row.question).get(row.covers)
    if earlier and queries.is_repeat(tx, earlier.id, row):
        return earlier, None
    import_id = tx.add("imports", **row._asdict())
    retracted = earlier.last_time if earlier and row.last_time < earlier.last_time else None
    if retracted:
        queries.reopen_audits(tx, row.question, row.covers, row.last_time)
    add_event(
        tx,
        "complete",
        row.time,
        question=row.question,
        by=row.actor,
        import_id=import_id,
        covers=row.covers,
        complete_to=to_datetime(row.last_time),
    )
    return read_declarations(tx, row.question)[row.covers], retracted


def settle_audits(
    tx: Transaction, question: Question, declared: Declaration, ids: Sequence[int], time: int
) -> int:
    """Give some audits the truth that has matured for them, and count those that had one.

    The errors and the right answers go in together, so any step leaves a fair sample.
    """
    audits = queries.audits_with_ids(tx, ids)
    cases = read_cases(tx, [(each.id, at, each.route, each.answer) for each, at in audits])
    declarations = {declared.covers: declared}
    truths = [
        (audit, label.value)
        for (audit, _), case in zip(audits, cases, strict=True)
        if case.is_covered(declarations) and (label := case.matured(declarations))
    ]
    changes = weigh_labels(
        tx,
        question,
        truths,
        time,
        source="outcome",
        random=True,
        blind=True,
        actor=declared.actor,
        import_id=declared.id,
    )
    settled = [audit.id for audit, _ in truths]
    return NewTruths(changes, settled, settled).write(tx)[1]
