"""The evidence pack as a document: a summary, the parts, how to check it, and a place to sign."""

from __future__ import annotations

from truing.evidence.pack import Evidence, QuestionEvidence
from truing.evidence.parts import PARTS
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Table, Text
from truing.reports.certificate import documents_sentence
from truing.status.findings import audits_say
from truing.status.history import HistoryEntry
from truing.status.sections import rate_cell, share_cell, weighting

_RECORDED = (
    ("The decision", "Item, question, time, model version and wording, the model's answer, its raw "
     "and calibrated score, the route, the policy version and threshold, and the chance of audit."),
    ("Each review", "Who answered and when, why the item was queued, whether they saw the model's "
     "answer, their answer, whether it changed the model's, the error class and the active time."),
    ("The label", "The settled truth, its source, who gave or declared it, whether it was random "
     "and blind, and when its item occurred."),
)  # fmt: skip
_FILES = {
    "decisions.csv": "Every decision, with its audit's result",
    "reviews.csv": "Every answer that people gave, without their names or times taken",
    "overturned.csv": "The automated answers for which another now stands",
    "history.csv": "The ledger's own entries, from which this page quotes",
    "scores.csv": "The counts of scores behind each measure of drift",
    "queue.csv": "The tasks that were waiting when the pack was made",
    "outcomes.csv": "The labels that imports of outcomes added during the period",
    "money.csv": "Each decision that has an amount or a price, with what is known of its truth",
    "settings.json": "Each question's settings at the period's end",
}
_APPROVALS = ("publish", "rollback", "settings", "resume")
"""The kinds of change by which a person can have more automated."""
_HOW = {True: "signed in", False: "from a shell", None: "not recorded"}


def present(pack: Evidence) -> Document:
    """Sum up the period, and then answer each of an auditor's questions."""
    sections = [Section("1. What is recorded for each reviewed item?", _recorded(pack))]
    for number, (title, preface, answer) in enumerate(PARTS, 2):
        sections.append(Section(f"{number}. {title}", [Text(preface)]))
        sections += [
            Section(f"{number}.{at} {each.status.question}", [*answer(each)])
            for at, each in enumerate(pack.questions, 1)
        ]
    sections += [
        Section(f"{len(PARTS) + 2}. Who approved what?", _approvals(pack)),
        Section("Checking this pack", _checking(pack)),
        Section("Signatures", _signatures(pack)),
    ]
    made = (
        f"Made by Truing {pack.version} on {pack.made:%Y-%m-%d at %H:%M} UTC, with the labels "
        "settled by then"
    )
    return Document(f"Evidence for {pack.period}", _summary(pack), sections, made)


def _summary(pack: Evidence) -> list[Block]:
    blocks: list[Block] = []
    if not pack.complete:
        blocks.append(Text(f"{pack.last_month} was not over when this pack was made.", "warning"))
    if pack.left_out:
        blocks.append(Text("This pack covers only some of the ledger's questions.", "warning"))
    if not any(each.status.items for each in pack.questions):
        blocks.append(Text("Nothing was decided in this period.", "warning"))
    blocks += [block for each in pack.questions for block in _interruptions(each)]
    rows = [
        (
            status.question,
            share_cell(status.automated),
            f"{status.uncertified:,}",
            share_cell(status.overturned),
            rate_cell(status.automated_error, status.disputed),
            words.listing(sorted({words.stated(scope.max_error) for scope in status.scopes}), 3)
            or words.DASH,
            audits_say(status)[0],
        )
        for status in (each.status for each in pack.questions)
    ]
    columns = ("Question", "Automated", "Of those, uncertified", "Overturned")
    table = Table(
        (*columns, "Errors among automated", "Tolerance", "Audits"),
        rows,
        "Automation is a full count. So are the automated answers that outcomes or people "
        "overturned, which makes them a floor under the error rate. Error rates have their 95% "
        "intervals, which allow for the mistakes that reviewers repeat. Tolerances are those "
        f"of the period's end.{_seeming_conflicts(pack)}",
        tones=[audits_say(each.status)[1] for each in pack.questions],
    )
    standing = [
        (each.status.question, words.shorten(model.model), model.label, f"{model.items:,}")
        for each in pack.questions
        for model in each.status.models
    ]
    blocks.append(table)
    for status in (each.status for each in pack.questions):
        notes = weighting([status.automated_error], status.disputed)
        notes += [Note(f"{status.question}: {status.leeway}")] if status.leeway else []
        blocks += [note for note in notes if note not in blocks]
    return [
        *blocks,
        *([Text(documents_sentence(pack.documents.error))] if pack.documents else []),
        Table(("Question", "Model", "At the period's end", "Items"), standing),
    ]


def _seeming_conflicts(pack: Evidence) -> str:
    """Explain any cells of the first table that look as if they disagreed."""
    statuses, said = [each.status for each in pack.questions], ""
    scopes = [scope for status in statuses for scope in status.scopes]
    if any(each.verdict == "shown" and each.error.upper > each.max_error for each in scopes):
        said += (
            " “Within tolerance” goes by a one-sided limit, which is a little under the top of the "
            "interval. Part 4 gives it."
        )
    if any((each.overturned.estimate or 0) > each.automated_error.lower for each in statuses):
        said += (
            " An interval is for the rate at which such items go wrong, so it can start under the "
            "share of these that was overturned."
        )
    return said


def _interruptions(each: QuestionEvidence) -> list[Block]:
    """Say what stopped or failed in the period, and what was still stopped at its end."""
    name, models = each.status.question, each.status.models
    holding = {model.stop.id: model.stop for model in models if model.stop}
    stops = holding | {entry.id: entry for entry in each.changes if entry.kind == "stop"}
    said = [
        f"Automation of {name} was stopped on {stops[key].time:%Y-%m-%d}"
        + (", and was still stopped at the period's end." if key in holding else ".")
        for key in sorted(stops)
    ]
    said += [
        f"The breach of {alarm.time:%Y-%m-%d} in {name} was still open."
        for alarm in each.open_alarms
        if alarm.detail["alarm_kind"] == "breach"
    ]
    if each.status.paused:
        said.append(f"{name} was paused at the period's end.")
    failed = [month.month for month in each.months if month.verdict == "exceeded"]
    if failed and len(each.months) > 1:
        said.append(f"{name} was above its tolerance in {words.listing(failed, 24)}.")
    return [Text(f"{' '.join(said)} See part 7.", "bad")] if said else []


def _recorded(pack: Evidence) -> list[Block]:
    rows = []
    for each in pack.questions:
        reviews = each.reviews
        counts = (
            reviews.items,
            reviews.answers,
            reviews.blind,
            reviews.timed,
            reviews.changed,
            reviews.classed,
        )
        rows.append((each.status.question, *(f"{count:,}" for count in counts)))
    columns = ("Question", "Items reviewed", "Answers", "Blind", "Timed", "Corrections")
    caption = (
        "Answers include rulings, so one error can have several corrections; part 5 counts it "
        "once. A blind reviewer cannot class an error; the adjudicator's ruling does."
    )
    return [
        Text("Records are added and never rewritten. Item content is kept apart, to be erased."),
        Facts(_RECORDED),
        Table((*columns, "With an error class"), rows, caption),
    ]


def _approvals(pack: Evidence) -> list[Block]:
    entries = {
        entry.id: entry
        for each in pack.questions
        for entry in (*(policy.published for policy in each.policies), *each.changes)
        if entry.kind in _APPROVALS and _by_a_person(entry)
    }
    rows = [
        (f"{e.time:%Y-%m-%d}", e.question or "all", e.what, e.by or "", _HOW[e.signed_in])
        for _, e in sorted(entries.items())
    ]
    if not rows:
        return [Text("Nobody approved anything that was in force in this period.")]
    return [
        Text(
            "These are the period's approvals, and the earlier ones behind its policies. The "
            "server checked who a signed-in person was. A name from a shell or a program is only "
            "the one that was given."
        ),
        Table(("Date", "Question", "What", "By", "How"), rows),
    ]


def _by_a_person(entry: HistoryEntry) -> bool:
    return bool(entry.signed_in) or entry.by not in (None, "loop")


def _checking(pack: Evidence) -> list[Block]:
    files = [
        (name, _FILES.get(name, "The labels behind a threshold in part 2"), digest)
        for name, digest in pack.files.items()
    ]
    blocks: list[Block] = [
        Text(
            "In the pack's folder, this checks every file against manifest.sha256 and recomputes "
            "each threshold from its labels. With --ledger, it also checks that the ledger made "
            "this very pack, and that no record from before it has been changed or removed."
        ),
        Facts([("To verify the pack", "truing verify ./")]),
        Text(
            "Each command in part 4 prints an accuracy, which is 100% less the error rate given "
            "there, unless overturned answers or overdue audits have raised that rate. Where only "
            "an interval is given, open disputes make that accuracy look too good. Add --by "
            "answer, or --by cohort_NAME, for the rows of its tables. Figures within an alarm, a "
            "re-check or a reason are quoted as the ledger recorded them at the time."
        ),
        Table(
            ("File", "Holds", "SHA-256"), files, "evidence.json holds every figure on this page."
        ),
    ]
    if pack.checkpoint:
        blocks += [
            Text("Keep this page where the ledger's operators cannot alter it. It is enough for:"),
            Facts([("To verify the ledger", f"truing verify --checkpoint {pack.checkpoint}")]),
        ]
    return blocks


def _signatures(pack: Evidence) -> list[Block]:
    lines = ("Name", "Signature", "Date")
    return [
        Note(
            f"A signature is for this pack of {pack.period}, with the files whose hashes stand "
            f"above and the checkpoint {pack.checkpoint or 'of an empty ledger'}."
        ),
        Text("The process owner, who presents it:"),
        Facts([(name, "") for name in lines], to_fill_in=True),
        Text("The auditor, who has examined it:"),
        Facts([(name, "") for name in (*lines, "Reservations")], to_fill_in=True),
    ]
