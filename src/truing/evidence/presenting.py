"""The evidence pack as a document: an auditor's seven questions, answered in order."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator

from truing.evidence.label_sources import doors_text, import_blocks
from truing.evidence.pack import Evidence, PolicyRecord, QuestionEvidence
from truing.policy.certificate import Certificate
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Table, Text
from truing.reports.certificate import opening, origins_text
from truing.review.presenting import error_blocks, measures_blocks
from truing.status.presenting import audit_blocks, audits_say, slipped_through
from truing.status.sections import (
    OUTCOMES,
    breakdown_blocks,
    history_table,
    outcome_blocks,
    rate_cell,
    share_cell,
    weighting,
)

_RECORDED = (
    ("The decision", "Item, question, time, model version and wording, the model's answer, its raw "
     "and calibrated score, the route, the policy version and threshold, and the chance of audit."),
    ("Each review", "Who answered and when, why the item was queued, whether they saw the model's "
     "answer, their answer, whether it changed the model's, the error class and the active time."),
    ("The label", "The settled truth, its source, who gave or declared it, whether it was random "
     "and blind, and when its item occurred."),
)  # fmt: skip
_FILES = (
    ("decisions.csv", "Every decision of the month, with its audit's result."),
    ("reviews.csv", "Every answer that people gave, without their names or times taken."),
    ("evidence.json", "Every figure on this page."),
)


def present(pack: Evidence) -> Document:
    """Sum up the month, and then answer each of the seven questions."""
    sections = [Section("1. What is recorded for each reviewed item?", _recorded(pack))]
    for number, (title, preface, answer) in enumerate(_ANSWERS, 2):
        sections.append(Section(f"{number}. {title}", [Text(preface)]))
        sections += [
            Section(f"{number}.{at} {each.status.question}", [*answer(each)])
            for at, each in enumerate(pack.questions, 1)
        ]
    sections.append(Section("Checking this pack", _checking(pack)))
    made = f"Made on {pack.made:%Y-%m-%d at %H:%M} UTC, with the labels settled by then"
    return Document(f"Evidence for {pack.month}", _summary(pack), sections, made)


def _summary(pack: Evidence) -> list[Block]:
    blocks: list[Block] = []
    if not pack.complete:
        blocks.append(Text("The month was not over when this pack was made.", "warning"))
    if not any(each.status.items for each in pack.questions):
        blocks.append(Text("Nothing was decided in this month.", "warning"))
    rows = [
        (
            status.question,
            share_cell(status.automated),
            f"{status.uncertified:,}",
            share_cell(status.overturned),
            rate_cell(status.automated_error),
            words.listing(sorted({words.stated(scope.max_error) for scope in status.scopes}), 3),
            audits_say(status)[0],
        )
        for status in (each.status for each in pack.questions)
    ]
    columns = (
        "Question",
        "Automated",
        "Of those, uncertified",
        "Overturned",
        "Errors among automated",
    )
    table = Table(
        (*columns, "Tolerance", "Audits"),
        rows,
        "Automation is a full count. So are the automated answers that outcomes or people "
        "overturned, which makes them a floor under the error rate. Error rates have their 95% "
        "intervals. Tolerances are those of the month's end.",
        tones=[audits_say(each.status)[1] for each in pack.questions],
    )
    blocks += [table, *weighting(each.status.automated_error for each in pack.questions)]
    blocks += [
        Text(
            f"Automation of {each.status.question} was stopped on {stop.time:%Y-%m-%d}; "
            "see part 7.",
            "bad",
        )
        for each in pack.questions
        for stop in each.changes
        if stop.kind == "stop"
    ]
    return [*blocks, Facts([("Checkpoint", pack.checkpoint or "none: nothing is recorded")])]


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
    caption = "A blind reviewer cannot class an error; the adjudicator's ruling does."
    return [
        Text("Records are added and never rewritten. Item content is kept apart, to be erased."),
        Facts(_RECORDED),
        Table((*columns, "With an error class"), rows, caption),
    ]


def _thresholds(each: QuestionEvidence) -> Iterator[Block]:
    if not each.policies:
        yield Text("No policy was in force, so nothing was automated.")
    earlier: PolicyRecord | None = None
    for policy in each.policies:
        entry = policy.published
        who = f"{entry.time:%Y-%m-%d} by {entry.by or 'an edit to the settings'}"
        yield Facts([(entry.what, who + (f": {entry.reason}" if entry.reason else ""))])
        if policy.rule:
            cap = "A certificate caps it." if policy.certificate else "It promises no error rate."
            yield Text(f"{policy.rule} {cap}", "plain" if policy.certificate else "warning")
        if earlier and policy.certificate and policy.certificate == earlier.certificate:
            yield Note(f"Its certificate is that of policy {earlier.version}.")
        elif policy.certificate:
            yield from opening(
                policy.certificate, condition=_about_labels(policy, policy.certificate)
            )
        earlier = policy
    yield from import_blocks(each.imports)
    for model in each.status.models:
        if model.only_alias:
            risk = "is only an alias, so the model behind it could have changed unseen."
            yield Text(f"{words.shorten(model.model)} {risk}", "warning")


def _about_labels(policy: PolicyRecord, certificate: Certificate) -> str:
    """Say where a certificate's labels came from, and what nobody has vouched for."""
    said, origins = [origins_text(certificate)], certificate.origins
    if policy.drawn and policy.drawn_labels:
        first, last = policy.drawn
        said.append(
            f"They are among those of the audits that entered the ledger from {first} to {last}: "
            f"{doors_text(policy.drawn_labels)}."
        )
    if not origins or any(origin.door == "file" for origin in origins):
        said.append("The certificate holds only if they are a random sample, labelled blind.")
    return " ".join(said)


def _rechecks(each: QuestionEvidence) -> Iterator[Block]:
    month = f"{each.status.first_day:%Y-%m}"
    if each.status.automated.count and month not in [e.detail.get("month") for e in each.rechecks]:
        yield Text(f"No re-check of {month} is on record yet.", "warning")
    elif not each.rechecks:
        yield Text("There was nothing to re-check.")
    rows = [(f"{e.time:%Y-%m-%d}", e.what, e.reason or "") for e in each.rechecks]
    yield Table(("Date", "What", "Finding"), rows)


def _error_rate(each: QuestionEvidence) -> Iterator[Block]:
    status, detail = each.status, each.status.detail
    assert detail
    if not status.automated.count:
        yield Text(f"None of its {words.count(status.items, 'item')} was automated.")
        return
    yield from slipped_through(status)
    yield from audit_blocks(status)
    if each.audit_labels:
        yield Text(f"The audits got their labels as follows: {doors_text(each.audit_labels)}.")
    yield from outcome_blocks(status, detail)
    yield from breakdown_blocks(detail)
    where = shlex.join(["--where", f"question={status.question}", "--where", "route=automate"])
    yield Facts([("To recompute", f"truing report decisions.csv {where} --cluster cluster_hash")])


def _causes(each: QuestionEvidence) -> list[Block]:
    assert each.status.detail
    return error_blocks(each.status.detail.errors)


def _reviewers(each: QuestionEvidence) -> list[Block]:
    assert each.status.detail
    return measures_blocks(each.status.detail.reviewers)


def _changes(each: QuestionEvidence) -> list[Block]:
    return [history_table(each.changes) if each.changes else Text("Nothing changed.")]


def _checking(pack: Evidence) -> list[Block]:
    blocks: list[Block] = [
        Facts(_FILES),
        Text(
            "Each command in part 4 prints an accuracy, which is 100% less the error rate given "
            "there, unless overturned answers or overdue audits have raised that rate. Add --by "
            "answer, or --by cohort_NAME, for the rows of its tables. "
            "The column overturned marks the overturned answers."
        ),
    ]
    if pack.checkpoint:
        proof = "shows whether any record made before this pack has since been changed or removed"
        blocks += [
            Text(
                f"Keep this pack where the ledger's operators cannot alter it. This then {proof}:"
            ),
            Facts([("To verify", f"truing verify --checkpoint {pack.checkpoint}")]),
        ]
    return blocks


_ANSWERS: tuple[tuple[str, str, Callable[[QuestionEvidence], Iterable[Block]]], ...] = (
    (
        "How was each threshold set?",
        "These are the policies in force during the month. A threshold that the loop proposes is "
        "tested on blind random labels, with a margin for mistakes that people share, and takes "
        "effect when an owner approves it. A rule with no certificate is marked uncertified.",
        _thresholds,
    ),
    (
        "How often was it re-checked?",
        "Every check of the loop sets the new audits against the tolerance, and a breach stops "
        "automation. Each month's result is recorded on the next month's first check, with the "
        "labels settled by then, and again if later labels change it. Part 4 pools the models.",
        _rechecks,
    ),
    (
        "What is the error rate of what nobody reviewed?",
        "Automated items are drawn at random and answered blind, unless an outside label settles "
        "them. A disagreement goes to an adjudicator, or in a team of one is asked again. Each "
        f"audit is weighted by the inverse of its chance of being drawn. {OUTCOMES}",
        _error_rate,
    ),
    (
        "Why do errors happen?",
        "Whoever corrects the model, or rules against it, gives the error a class.",
        _causes,
    ),
    (
        "How good are the reviewers?",
        "These figures are for teams and questions. A person's own are shown to nobody else.",
        _reviewers,
    ),
    (
        "What changed as a result?",
        "These are the month's alarms, and what the loop and the owners did.",
        _changes,
    ),
)
