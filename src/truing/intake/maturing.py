"""Declaring that an import of outcomes is complete for one answer, and settling audits by it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from truing.errors import ConflictError, InputError
from truing.inputs.formats.headers import header_key
from truing.inputs.options import Where, conditions
from truing.inputs.table import LoadedTable
from truing.intake import queries
from truing.intake.importing import Matured
from truing.intake.outcome_changes import OutcomeChanges
from truing.intake.truths import NewTruths
from truing.policy.question import Question
from truing.reports import words
from truing.store.events import add_event
from truing.store.labels import weigh_labels
from truing.store.origins import ImportRow
from truing.store.times import DAY, to_datetime
from truing.store.transaction import Transaction
from truing.store.truths import Declaration, read_cases, read_declarations

_SAME_SITTING = DAY // 2
"""For so long after its import, a table may come again with a later date or for another answer."""


def covered_answer(question: Question, covers: str) -> str:
    """Give the answer that a declaration is about, in the question's own spelling."""
    if not question.has_label_list:
        raise InputError(
            f"{question.name!r} is a field, so it has no one answer for outcomes to cover. "
            "Import them without --covers."
        )
    return question.parse_answer(covers)


def other_answer(question: Question, answer: str | None) -> str | None:
    """Give the outcome that goes without saying: the one answer that is not the covered one."""
    others = [label for label in question.labels if label != answer] if answer else []
    return others[0] if len(others) == 1 else None


def check_whole(table: LoadedTable, outcomes: int, where: Where, cohorts: Sequence[str]) -> None:
    """Raise if a table that declares its outcomes complete has left some of them out."""
    if blank := len(table) - outcomes:
        raise InputError(
            f"The outcome is empty in {blank:,} of the rows of {table.name}, and an item that "
            "is listed cannot be taken as right. Fill in those outcomes, or remove the rows."
        )
    for column in conditions(where):
        if header_key(column) in map(header_key, cohorts):
            raise InputError(
                f"--where keeps the outcomes of only some items, by {column}, and all the others "
                "would count as right. Import the outcomes of every item together."
            )


def check_about(changes: OutcomeChanges, answer: str, *, implied: bool) -> None:
    """Raise unless a table's items, if it has any, show which of the answers were wrong.

    If their outcome is only `implied`, the wrong `answer` would turn each error into a right one.
    """
    answered = [each for each in changes.listed if each.given is not None]
    covered = [each for each in answered if each.given == answer]
    if changes.listed and (not covered or (implied and 2 * len(covered) < len(answered))):
        share = (
            f"Only {len(covered):,} of the {len(changes.listed):,}" if covered else "None of the"
        )
        raise InputError(
            f"{share} listed items got the answer {answer!r}, so nothing was recorded. --covers "
            "names the answer that the outcomes overturn, such as the one that lets a payment "
            f"through.{' If it does, add an outcome column.' if covered else ''}"
        )
    if covered and not any(each.is_against for each in covered):
        raise InputError(
            f"{changes.name} overturns no {answer!r}: each listed item that got that answer has it "
            "as its outcome too. Every item would count as right, so nothing was recorded. The "
            "outcome is what the answer should have been, and not what was decided. If this file "
            "corrects earlier outcomes, import it as --selective, without --covers."
        )


def check_news(
    tx: Transaction,
    changes: OutcomeChanges,
    row: ImportRow,
    earlier: Declaration | None,
    *,
    empty: bool,
) -> None:
    """Raise if a table has no new errors and `empty` does not say so, or the other way about.

    A failed export, or last month's, looks just like a month without errors. `empty` refuses new
    errors so that it cannot be left in a script to hide that.
    """
    assert row.last_time is not None
    errors = [each for each in changes.listed if each.given == row.covers and each.is_against]
    since = queries.last_import_of_outcomes(tx, row.question)
    has_news = any(each.held_since is None or each.held_since > since for each in errors)
    if empty and has_news:
        raise InputError(
            f"{changes.name} has new outcomes, so nothing was recorded. Leave out --empty."
        )
    if empty or has_news:
        return
    if not errors:
        raise InputError(
            f"{changes.name} lists no outcomes of the ledger's items, so nothing was recorded. An "
            "export that failed looks the same, and would count every item as right. If none "
            "came, add --empty."
        )
    newest = max(each.held_since or 0 for each in errors)
    adds_items = earlier is None or row.last_time > earlier.last_time
    if adds_items and row.time > newest + _SAME_SITTING:
        raise InputError(
            f"{changes.name} has no outcome that is new since {to_datetime(newest):%Y-%m-%d}, so "
            "nothing was recorded. An old export looks the same, and would count later errors "
            "as right. If no more came, add --empty."
        )


def check_enough(
    tx: Transaction,
    question: Question,
    changes: OutcomeChanges,
    row: ImportRow,
    earlier: Declaration,
) -> None:
    """Raise if the items that would mature have far fewer errors than the `earlier` ones.

    The way past is to record the outcomes first, and then to declare that no more came.
    """
    assert row.last_time is not None and row.last_decision is not None
    if row.last_time < earlier.last_time:
        return
    declared = earlier._replace(last_time=row.last_time, last_decision=row.last_decision)
    held, late = count_matured(tx, question, declared, earlier), changes.errors_added(earlier)
    matured = replace(
        held,
        wrong=held.wrong + changes.errors_added(declared) - late,
        earlier_wrong=held.earlier_wrong + late,
    )
    if matured.has_far_fewer_wrong:
        usual = matured.items * matured.earlier_wrong / matured.earlier_items
        raise InputError(
            f"{changes.name} seems to lack rows, so nothing was recorded. Outcomes would overturn "
            f"{matured.wrong:,} of the {words.count(matured.items, 'item')} that would mature, "
            f"where the {matured.earlier_wrong:,} in {matured.earlier_items:,} that matured before "
            f"suggest about {usual:,.0f}. Check that the export is whole, and that --complete-to "
            "is not too recent. If no more came, import it without --complete-to, and then again "
            "with --complete-to and --empty."
        )


def check_date(tx: Transaction, row: ImportRow) -> None:
    """Raise if a first declaration would speak of no item."""
    assert row.covers and row.last_time is not None
    if not queries.was_given(tx, row.question, row.covers, row.last_time):
        raise InputError(
            f"No item had been given {row.covers!r} by {to_datetime(row.last_time):%Y-%m-%d}, so "
            "none would mature, and nothing was recorded. Check --complete-to. If no item is old "
            "enough yet, leave it out."
        )


def count_matured(
    tx: Transaction, question: Question, declared: Declaration, earlier: Declaration | None
) -> Matured:
    """Count what a declaration has added to an `earlier` one."""
    against = [label for label in question.labels if not question.is_right(declared.covers, label)]
    before, new, later = queries.count_given(tx, question.name, declared, earlier, against)
    return Matured(
        items=new.items,
        wrong=new.wrong,
        earlier_items=before.items,
        earlier_wrong=before.wrong,
        answered_later=later.items,
        last_answered=to_datetime(later.last_time) if later.items else None,
    )


def declare(
    tx: Transaction, row: ImportRow, earlier: Declaration | None, skipped: int
) -> Declaration:
    """Record a declaration in place of the `earlier` one, unless it only repeats that."""
    assert row.covers and row.last_time is not None
    latest = read_declarations(tx, row.question).get(row.covers)
    if latest and queries.is_repeat(tx, latest.id, row):
        return latest
    if latest != earlier:
        raise ConflictError(
            "Another import declared these outcomes complete meanwhile. This one's outcomes are "
            "recorded, and its date is not. Repeat it."
        )
    import_id = tx.add("imports", **row._asdict())
    if earlier and row.last_time < earlier.last_time:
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
        skipped=skipped,
    )
    return read_declarations(tx, row.question)[row.covers]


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
