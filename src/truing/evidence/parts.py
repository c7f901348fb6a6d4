"""The parts of a pack that are answered question by question. To add one, list it in `PARTS`."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator

from truing.evidence.label_sources import doors_text, import_blocks
from truing.evidence.pack import PolicyRecord, QuestionEvidence, Reviews
from truing.evidence.thresholds import LABELS_NOT_HELD, ThresholdRecord
from truing.policy.certificate import Certificate
from truing.reports import words
from truing.reports.blocks import Block, Facts, Note, Table, Text
from truing.reports.certificate import approximation_blocks, cautions, origins_text, trust_blocks
from truing.reports.flags import evidence_blocks
from truing.review.presenting import error_blocks, measures_blocks
from truing.status.findings import audit_blocks, slipped_through
from truing.status.money_blocks import money_blocks
from truing.status.sections import (
    OUTCOMES,
    breakdown_blocks,
    history_table,
    outcome_blocks,
    rate_cell,
)

_FOUND_BY_FINGERPRINT = {
    "import": "It was fitted on a file, whose labels the ledger holds as an import.",
    "audits": "It was fitted on a file of the ledger's own audits.",
}


def _thresholds(each: QuestionEvidence) -> Iterator[Block]:
    for model in each.status.models:
        interrupted = model.stopped or model.pauses
        yield Text(f"At the period's end: {model.sentence}", "bad" if interrupted else "plain")
        if model.only_alias:
            risk = "is only an alias, so the model behind it could have changed unseen."
            yield Text(f"{words.shorten(model.model)} {risk}", "warning")
    if each.status.leeway:
        yield Text(each.status.leeway)
    if not each.policies:
        yield Text("No policy was in force, so nothing was automated.")
    yield history_table([policy.published for policy in each.policies])
    certificates: list[Certificate] = []
    for policy in each.policies:
        if policy.certificate and policy.certificate not in certificates:
            certificates.append(policy.certificate)
            level = words.stated(policy.certificate.confidence_level)
            about = _about_labels(policy, policy.certificate)
            capped = f" It caps this rule: {policy.rule}" if policy.rule else ""
            yield Text(
                f"Policy {policy.version} was certified with {level} confidence.{capped} {about}"
            )
            yield from approximation_blocks(policy.certificate)
            yield from trust_blocks(policy.certificate.limits, each.status.shared_mistakes)
            if policy.certificate.ranker:
                yield Text(
                    "Its thresholds are on the score of a ranker, which weighs the confidence with "
                    f"signals. {_about_ranker(policy.certificate)}"
                )
            yield from (Text(caution, "warning") for caution in cautions(policy.certificate))
    for flag, policy in {p.flag: p for p in reversed(each.policies)}.items():
        if flag:
            yield Text(f"Policy {policy.version}: {policy.rule}")
            yield from evidence_blocks(flag)
    yield from _labels_behind(each.thresholds)
    yield from import_blocks(each.imports)


def _about_ranker(certificate: Certificate) -> str:
    """Say whose word it is that a ranker was not certified on its own training labels."""
    if any(origin.door in ("file", "sample") for origin in certificate.origins):
        return (
            "It was learnt outside the ledger, and its policy file states that the labels which "
            "shaped it did not certify it. This pack cannot check that. Nor does the ledger know "
            "which labels those were, so importing the fitted file does not let its threshold be "
            "recomputed."
        )
    return "The labels that shaped the ranker were not used to certify it."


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


def _labels_behind(records: list[ThresholdRecord]) -> Iterator[Block]:
    rows = [
        (
            f"{record.policy_version}" + ("" if record.scope == "*" else f", {record.scope}"),
            words.threshold(record.threshold),
            record.file or "not held",
            words.stated(record.test.max_error) if record.test else words.DASH,
            words.stated(record.test.confidence_level) if record.test else words.DASH,
            words.threshold(record.recomputed) if record.file else words.DASH,
        )
        for record in records
    ]
    columns = ("First in policy", "Threshold", "Labels", "Tolerance tested", "Confidence tested")
    yield Table((*columns, "Recomputed"), rows)
    for record in records:
        which = f"The threshold {words.threshold(record.threshold)}"
        which += f" of policy {record.policy_version}"
        if not record.file:
            yield Text(
                f"{which} cannot be recomputed from this pack, since no labels in the ledger can "
                f"be identified as those that certified it. {LABELS_NOT_HELD}",
                "warning",
            )
        elif record.recomputed != record.threshold:
            why = "The way in which answers are compared or tested may have changed since."
            if record.labels_from != "attempt":
                why = "The fitted file may have had other weights, clusters or unlabelled rows."
            yield Text(f"{which} is not what its labels give. {why}", "warning")
        elif record.labels_from in _FOUND_BY_FINGERPRINT:
            yield Note(f"{which}: {_FOUND_BY_FINGERPRINT[record.labels_from]}")
    if any(record.file for record in records):
        yield Facts([("To recompute", "truing verify ./")])


def _rechecks(each: QuestionEvidence) -> Iterator[Block]:
    done = {entry.detail.get("month") for entry in each.rechecks}
    if due := [month.month for month in each.months if month.automated and month.month not in done]:
        yield Text(f"No re-check of {words.listing(due, 24)} is on record yet.", "warning")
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
    if each.overturned_by:
        yield Text(
            "The overturned answers were replaced as follows: "
            f"{doors_text(each.overturned_by)}. overturned.csv lists them."
        )
    if len(each.months) > 1:
        yield _by_month(each)
    yield from outcome_blocks(status, detail)
    yield from breakdown_blocks(detail)
    where = shlex.join(["--where", f"question={status.question}", "--where", "route=automate"])
    yield Facts([("To recompute", f"truing report decisions.csv {where} --cluster cluster_hash")])
    if status.shared_mistakes:
        shared = words.stated(status.shared_mistakes)
        yield Text(
            "That command takes the labels as the truth. To allow for the mistakes that reviewers "
            f"repeat, divide the error rate's upper limit by 100% less {shared}."
        )


def _by_month(each: QuestionEvidence) -> Table:
    rows = [
        (
            month.month,
            *(f"{count:,}" for count in (month.items, month.automated, month.overturned)),
            rate_cell(month.error, each.status.disputed),
            words.listing([*map(words.stated, month.tolerances)], 3),
            month.finding,
        )
        for month in each.months
    ]
    columns = ("Month", "Items", "Automated", "Overturned", "Errors among automated")
    return Table(
        (*columns, "Tolerance", "Audits"),
        rows,
        "Each month is judged by the tolerances of its own end.",
        tones=["bad" if month.verdict == "exceeded" else "plain" for month in each.months],
    )


def _money(each: QuestionEvidence) -> list[Block]:
    return money_blocks(each.money) if each.money else [Text("It has no amounts and no prices.")]


def _causes(each: QuestionEvidence) -> list[Block]:
    assert each.status.detail
    return error_blocks(each.status.detail.errors)


def _reviewers(each: QuestionEvidence) -> list[Block]:
    assert each.status.detail
    return [*_made_elsewhere(each.reviews), *measures_blocks(each.status.detail.reviewers)]


def _made_elsewhere(reviews: Reviews) -> Iterator[Block]:
    counts = {
        "spreadsheets": reviews.in_sheets,
        "Label Studio": reviews.in_label_studio,
        "other tools": reviews.in_other_tools,
    }
    if places := [f"{count:,} in {place}" for place, count in counts.items() if count]:
        yield Text(
            f"Of {reviews.answers:,} answers and rulings, people gave {words.listing(places)}. "
            "Truing sent those tasks out without the model's answers. It cannot check what else "
            "was shown there, and it has the reviewers' names from whoever sent the answers back."
        )


def _changes(each: QuestionEvidence) -> Iterator[Block]:
    for alarm in each.open_alarms:
        since = f"{alarm.what}, raised on {alarm.time:%Y-%m-%d}"
        yield Text(f"{since}, was still open at the period's end.", "warning")
    yield history_table(each.changes) if each.changes else Text("Nothing changed.")


def _drift(each: QuestionEvidence) -> Iterator[Block]:
    rows = [
        (
            drift.month,
            words.shorten(drift.model),
            f"{drift.scores:,}",
            "{:,} ({} to {})".format(drift.reference_scores, *drift.reference_days),
            words.number(drift.psi, 3),
            words.number(drift.noise, 3),
            "drifted" if drift.moved else "no clear drift",
        )
        for drift in each.drift
    ]
    if not rows:
        yield Text("No model had scores beyond its first two weeks.")
    columns = ("Month", "Model", "Scores", "First scores", "PSI", "By chance", "Finding")
    yield Table(columns, rows, tones=["warning" if d.moved else "plain" for d in each.drift])
    if alarms := [e for e in each.changes if e.detail.get("alarm_kind") == "score_drift"]:
        days = words.listing([f"{alarm.time:%Y-%m-%d}" for alarm in alarms], 24)
        yield Text(f"The loop raised an alarm for drift on {days}; see part 7.", "warning")


PARTS: tuple[tuple[str, str, Callable[[QuestionEvidence], Iterable[Block]]], ...] = (
    (
        "How was each threshold set?",
        "These are the policies in force during the period. A certificate promises that, over many "
        "automated items, the share that are wrong stays within tolerance. It assumes that the "
        "labels are right and did not train the model, and that new items are like theirs. The "
        "loop tests a stricter tolerance, for mistakes that people share, and a higher confidence, "
        "since it may try again. Its threshold takes effect when an owner approves it. A flag "
        "may be certified for its recall or its false alarms instead, and a cut that flags more "
        "needs no approval. An uncertified rule promises no error rate.",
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
        "These are the period's alarms, and what the loop and the owners did.",
        _changes,
    ),
    (
        "Did the scores drift?",
        "Each month's scores are set against those of the model's first two weeks. The population "
        "stability index (PSI) is zero if they are spread alike. Drift shows that the items or the "
        "model changed, and only audits show whether errors rose.",
        _drift,
    ),
    (
        "What did it cost?",
        "Each month holds the items that were decided in it, with the outcomes and reviews that "
        "had come when the pack was made. Part 2 lists who declared any outcomes complete.",
        _money,
    ),
)
