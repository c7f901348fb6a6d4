"""Presenting the results of configuring, importing, exporting, erasing and verifying."""

from __future__ import annotations

from typing import TYPE_CHECKING

from truing.evidence.thresholds import LABELS_NOT_HELD
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Table, Text

if TYPE_CHECKING:
    from truing.evidence.manifest import PackCheck
    from truing.evidence.verify import Verification
    from truing.intake.importing import Imported, Matured
    from truing.ledger.configuring import Configured
    from truing.ledger.erasing import Erased
    from truing.ledger.records import Exported


def _name(question: str) -> str:
    return question or "the shared settings"


def present_configured(result: Configured) -> Document:
    """Say what holds now, and what waits."""
    names = words.listing([*map(_name, result.changed)], most=12)
    blocks: list[Block] = [
        Text(f"New settings are in force for {names}." if names else "No setting in force changed.")
    ]
    for question, summary in result.waiting.items():
        blocks.append(Text(f"Waiting for an owner, in {_name(question)}: {summary}.", "warning"))
    if result.waiting:
        blocks.append(
            Note(
                "What loosens a control needs an owner. Run truing configure --approve --reason "
                "TEXT, or approve the proposal that the next truing check makes."
            )
        )
    if result.left_out:
        left = words.listing(result.left_out, most=12)
        blocks.append(Note(f"Not in the file, and left as before: {left}."))
    return Document("Settings", blocks)


def present_imported(result: Imported) -> Document:
    """Say what was added, and whether it can certify."""
    facts = [
        ("Rows", result.rows),
        ("Without a label", result.unlabelled),
        ("New labels", result.labels),
        ("Of those, evidence", result.evidence),
    ]
    if result.covers or result.implied:
        del facts[3], facts[1]
    shown = [(name, words.number(count)) for name, count in facts]
    if result.overturned is not None:
        shown += _outcome_facts(result)
    blocks: list[Block] = [Facts(shown)]
    if result.implied and result.rows:
        blocks.append(Text(f"Each listed item was taken to be “{words.shorten(result.implied)}”."))
    if result.upheld:
        text = (
            f"For {words.count(result.upheld, 'listed item')}, the outcome says that the answer "
            "was right. If that column holds what was decided, import the true outcomes with "
            "--replace."
        )
        blocks.append(Text(text, "warning"))
    if result.skipped:
        ids = words.listing([*map(words.shorten, result.skipped)], most=12)
        blocks.append(Text(f"Skipped, since they have no decision: {ids}.", "warning"))
    if result.matured:
        blocks += _declaration_blocks(result, result.matured)
    elif result.implied:
        blocks.append(Note("No item has matured, since --complete-to was not given."))
    elif result.evidence < result.labels:
        blocks.append(
            Note(
                "A label is evidence only if its item was drawn at random, and it was made blind "
                "or is an outside outcome. Its item must also be later than the model's training, "
                "and than any rise in the file's errors to over the tolerance. The others correct "
                "their items and certify nothing."
            )
        )
    if result.blanks:
        blocks.append(
            Note(
                f"The truth is empty in {words.count(result.blanks, 'row')}. That may mean that "
                "there is no true answer, so each counts as wrong until you import its label."
            )
        )
    if result.undated:
        blocks.append(
            Note(
                "These labels have no dates, so they can never end a stop. To date a file, give it "
                "a time column, or pass --from and --to."
            )
        )
    return Document("Import", blocks)


def _outcome_facts(result: Imported) -> list[tuple[str, str]]:
    facts = [("Answers overturned", words.number(result.overturned))]
    if result.overturned_amount is not None:
        facts.append(("Their amounts", words.money(result.overturned_amount)))
    facts.append(("Earlier outcomes replaced", words.number(result.replaced)))
    if result.skipped:
        facts.append(("Unknown ids skipped", words.number(len(result.skipped))))
    if result.matured:
        facts += [
            ("Items matured", words.number(result.matured.items)),
            ("Of those, overturned", words.number(result.matured.wrong)),
            ("Audits settled", words.number(result.audits_settled)),
        ]
    return facts


def _declaration_blocks(result: Imported, matured: Matured) -> list[Block]:
    answer = f"“{words.shorten(result.covers or '')}”"
    total = matured.earlier_items + matured.items
    blocks: list[Block] = [
        Text(
            f"Outcomes are complete for the {words.count(total, 'item')} given {answer} up to "
            f"{result.complete_to:%Y-%m-%d}: each was right unless an outcome or a person has said "
            "otherwise. The next check uses them."
        )
    ]
    if matured.answered_later:
        text = (
            f"Still maturing: {words.count(matured.answered_later, 'item')} that came by then and "
            f"got {answer} later. A date of {matured.last_answered:%Y-%m-%d} covers them, once "
            "their outcomes have had time to come."
        )
        blocks.append(Text(text))
    if matured.has_fewer_wrong:
        text = (
            f"Outcomes overturn {words.percent(matured.wrong / matured.items)} of these items, and "
            f"{words.percent(matured.earlier_wrong / matured.earlier_items)} of those that matured "
            "before. If the export is cut short, import the rest. If the date is too recent, move "
            "it back with --replace."
        )
        blocks.append(Text(text, "warning"))
    if result.moved_back_from:
        text = (
            f"This moves the date back from {result.moved_back_from:%Y-%m-%d}. The later items "
            "are maturing again, and any certificate that rested on them has ended."
        )
        blocks.append(Text(text, "warning"))
    return blocks


def present_exported(result: Exported) -> Document:
    """List the files."""
    rows = [(path, words.number(count)) for path, count in result.files.items()]
    return Document("Export", [Table(("File", "Rows"), rows)])


def present_erased(result: Erased) -> Document:
    """Say what is gone, and where copies may remain."""
    what = "content, attachments and field values" if result.values else "content and attachments"
    files = Text("The database's files are clear of them.")
    if result.pending:
        files = Text(
            f"Clearing old copies from the database's files is pending, because {result.pending}. "
            "A later check finishes that, or raises an alarm.",
            "warning",
        )
    return Document(
        "Erasure",
        [
            Text(f"Erased the {what} of {words.count(result.items, 'item')}.", "good"),
            files,
            *(Text(f"Kept: {each}.") for each in result.kept),
            Note("Backups and exports made before now still hold what was erased."),
        ],
    )


def present_verification(result: Verification) -> Document:
    """Give the verdict, and how far it reaches."""
    chain = result.chain
    verdict = Text(f"{words.count(result.faults, 'fault')} found.", "bad")
    if result.ok:
        verdict = Text("Every decision and draw matches its replay.", "good")
    facts = [
        ("Decisions", words.number(result.decisions)),
        ("Sealed records", f"{words.number(chain.records)}, in {words.count(chain.seals, 'seal')}"),
        ("Not sealed yet", words.number(chain.unsealed)),
        ("Checkpoint", chain.checkpoint or "none yet; truing check seals the records"),
    ]
    blocks: list[Block] = [verdict, *map(Text, result.problems), Facts(facts)]
    if result.faults > len(result.problems):
        blocks.append(Note(f"Only the first {len(result.problems)} faults are listed."))
    if result.ranked:
        ranked = words.count(result.ranked, "decision")
        blocks.append(Note(f"{ranked} under a top-K rule had draws replayed, but not routes."))
    if result.pack and result.ok:
        blocks.append(Text("This ledger made the pack, and every file is as it was made.", "good"))
    return Document("Verification", [*blocks, *(_pack_blocks(result.pack) if result.pack else ())])


def present_pack_check(result: PackCheck) -> Document:
    """Give the verdict on a pack that was checked without its ledger."""
    verdict = Text(f"{words.count(len(result.problems), 'fault')} found.", "bad")
    if result.ok:
        verdict = Text(f"All {result.files:,} files match the pack's manifest.", "good")
    alone = Note(
        "No ledger was checked, so a pack that was rewritten together with its manifest would "
        "pass. Compare the hashes with those on the signed page, or add --ledger."
    )
    blocks = [verdict, *map(Text, result.problems), *_pack_blocks(result), alone]
    return Document("Verification", blocks)


def _pack_blocks(pack: PackCheck) -> list[Block]:
    rows = []
    for each in pack.thresholds:
        record = each.record
        finding = "the same" if each.threshold == record.threshold else "differs"
        rows.append(
            (
                each.question + ("" if record.scope == "*" else f", {record.scope}"),
                str(record.policy_version),
                record.file or "not held",
                words.threshold(record.threshold),
                words.threshold(each.threshold) if each.checked else words.DASH,
                finding if each.checked else "not checked",
            )
        )
    columns = ("Question", "Policy", "Labels", "Threshold", "Recomputed", "Finding")
    blocks: list[Block] = [Table(columns, rows)]
    checked = [each for each in pack.thresholds if each.checked]
    if other := sum(each.threshold != each.record.threshold for each in checked):
        said = f"The pack's labels do not bear out {words.count(other, 'threshold')}."
        blocks.append(Text(said, "warning"))
    if lacking := sum(not each.record.file for each in pack.thresholds):
        said = (
            f"{words.count(lacking, 'threshold')} could not be checked, since the pack does not "
            f"hold the labels. That shows no fault. {LABELS_NOT_HELD}"
        )
        blocks.append(Text(said, "warning"))
    if pack.unlisted:
        blocks.append(Note(f"No part of the pack: {words.listing(pack.unlisted)}."))
    return blocks
