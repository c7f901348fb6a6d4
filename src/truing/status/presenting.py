"""Where questions stand, as blocks for the terminal, dashboard and pack."""

from __future__ import annotations

from dataclasses import replace

from truing.loop.messages.actions import audit_rate_reason
from truing.loop.presenting import proposal_blocks
from truing.loop.results import Proposal
from truing.reports import words
from truing.reports.blocks import (
    Block,
    Document,
    Facts,
    Figure,
    Figures,
    Note,
    Section,
    Text,
)
from truing.reports.certificate import (
    documents_figure,
    documents_sentence,
)
from truing.review.presenting import defaults_text, hours_text, worth_text
from truing.status.concerns import concerns, title
from truing.status.documents import AuditedDocuments
from truing.status.findings import audits_say, evidence_sections
from truing.status.money_blocks import money_blocks, money_in_brief, outcomes_sentence
from truing.status.recent import RECENT_DAYS
from truing.status.safety import percent_range
from truing.status.sections import sections
from truing.status.summary import Overview, Status

_MAX_QUESTIONS, _MAX_NEEDS = 5, 4
"""How many of each the short answer lists."""
_PROPOSED = {
    "certify": "Start automating",
    "lower": "Automate more",
    "recover": "Automate again after the stop",
    "switch": "Score items in a new way",
    "settings": "Loosen a setting",
}


def period(status: Status) -> str:
    """Name the days that the figures cover."""
    return f"{status.first_day} to {status.last_day} (UTC)"


def automated_share(status: Status) -> str:
    """Give the share of items that were automated, or a dash if there were none."""
    return words.percent(status.automation_rate) if status.items else words.DASH


def audit_rate(rates: tuple[float, float]) -> str:
    """Give the audit rate in force, or its range if scopes have their own."""
    return " to ".join(dict.fromkeys(words.percent(each).replace(".0%", "%") for each in rates))


def figures(status: Status) -> Figures:
    """Give the headline figures, with no statistics."""
    assert status.safety and status.reviews_saved is not None
    items = f"of {words.count(status.items, 'item')}" if status.items else "no items"
    return Figures(
        [
            Figure("Automated", automated_share(status), items),
            _error_figure(status),
            *_documents_figures(status.documents),
            Figure(
                "Reviews saved", f"{status.reviews_saved:,}", "after audits and items sent back"
            ),
            Figure("Audit rate now", audit_rate(status.safety.audit_rates), "of items, at random"),
            *_queue_figures(status),
        ]
    )


def _documents_figures(found: AuditedDocuments | None) -> list[Figure]:
    if found is None:
        return []
    figure = documents_figure(found.error)
    counts = words.fraction(found.error)
    if figure.value != words.percent(found.error.estimate):
        counts = f"a 95% interval, from {figure.detail}"
    return [replace(figure, detail=f"in any question, where this one is automated; {counts}")]


def qualifiers(status: Status) -> str:
    """Say what an overview's error rate leaves out: near misses, and default answers."""
    passed = status.waits and status.waits.defaults
    said = [status.leeway] if status.leeway and status.automated.count else []
    said += [f"{defaults_text(passed)}."] if passed and passed.items else []
    return " ".join(said)


def _queue_figures(status: Status) -> list[Figure]:
    waits, detail = status.waits, "tasks in the queue"
    if waits and waits.most_within:
        detail = f"tasks; 90% of those answered took up to {hours_text(waits.most_within)}"
    shown = [Figure("Waiting now", f"{status.queue.all.waiting:,}", detail)]
    if waits and (passed := waits.defaults).items:
        worth = worth_text(passed) or "that nobody answered in time"
        shown.append(Figure("Passed by default", f"{passed.items:,}", f"items {worth}", "warning"))
    return shown


def _error_figure(status: Status) -> Figure:
    label, error = "Wrong", status.automated_error
    (said, tone), value = audits_say(status), words.percent(error.estimate)
    if not status.automated.count:
        return Figure(label, words.DASH, said)
    if status.last_stop:
        said, tone = f"includes the days before the stop of {status.last_stop:%d %b}", "plain"
    if error.estimate is None or status.awaits_outcomes:
        known = status.overturned.estimate
        value = f"{words.at_least(known)} or more" if known else words.DASH
        said = "outcomes awaited" if status.awaits_outcomes else said
    elif status.disputed_range:
        value = percent_range(*status.disputed_range)
        said = f"{said}, with {words.count(status.disputed, 'dispute')} open"
    days = (status.last_day - status.first_day).days + 1
    when = "" if days == RECENT_DAYS else f" in the period's {words.count(days, 'day')}"
    return Figure(label, value, f"of automated answers{when}; {said}", tone)


def in_force_facts(status: Status, *, with_rule: bool = True) -> Facts:
    """Say what governed each model at the end of the period."""
    return Facts(
        [
            (each.label if each.in_use else "Not in use", each.describe(with_rule=with_rule))
            for each in status.models
        ]
    )


def money_section(status: Status) -> Section:
    """Say what outcomes have been imported, and give the money month by month."""
    blocks: list[Block] = money_blocks(status.money) if status.money else []
    imported = [Note(outcomes_sentence(status.outcomes))] if status.outcomes else []
    return Section("Money by month" if blocks else "Outcomes", [*imported, *blocks])


def brief_money(status: Status) -> list[Block]:
    """Give the loss and recall of a month or two, and say what outcomes have been imported."""
    said = outcomes_sentence(status.outcomes) if status.outcomes else ""
    if status.money:
        return [money_in_brief(status.money, status.last_day, said)]
    return [Text(said)] if said else []


def unchecked(status: Status | Overview) -> str | None:
    """Warn if the loop is not running."""
    last = f"last ran on {status.checked:%Y-%m-%d}" if status.checked else "has never run"
    text = f"The loop's check {last}, so no alarm is raised and no breach is stopped."
    return text if status.overdue else None


def proposal_title(proposal: Proposal) -> str:
    """Say in a few words what is proposed."""
    return _PROPOSED[proposal.kind]


def _needs_in_brief(status: Status | Overview) -> list[Block]:
    """Give a line to each concern and each proposal."""
    rows = []
    for each in concerns(status.alarms):
        first, *others = each.alarms
        said = f"{title(first)} ({first.question or 'the ledger'})"
        if others:
            said += f", and {words.count(len(others), 'more alarm')} "
            said += f"about {each.cause}" if each.cause else "with a likely link"
        numbers = words.listing([str(alarm.id) for alarm in each.alarms], 3)
        rows.append((f"Alarm{'s' if others else ''} {numbers}", said))
    rows += [
        (f"Proposal {each.id}", f"{proposal_title(each)} ({each.question or 'shared settings'})")
        for each in status.proposals
    ]
    blocks: list[Block] = []
    if warning := unchecked(status):
        blocks.append(Text(f"{warning} Run `truing serve`, or `truing check` from cron.", "bad"))
    if not rows:
        return [*blocks, Text("No alarm is open, and no proposal waits.")]
    return [*blocks, Facts(_at_most(rows, _MAX_NEEDS))]


def _at_most(rows: list[tuple[str, str]], most: int) -> list[tuple[str, str]]:
    return [*rows[:most], ("…", f"and {len(rows) - most:,} more")] if rows[most + 1 :] else rows


def _owner_section(status: Status | Overview) -> Section:
    alarms = [(f"Alarm {each.id}", f"{each.message} {each.action}") for each in status.alarms]
    blocks = [*([Facts(alarms)] if alarms else []), *proposal_blocks(status.proposals)]
    return Section("Alarms and proposals", blocks)


def present_status(status: Status) -> Document:
    """Present one question."""
    assert status.safety
    priced = bool(status.money and status.money.prices)  # that long rule goes with the money
    lead = [
        Text(f"{status.safety.label}. {status.safety.sentence}", status.safety.tone),
        figures(status),
        *([Note(status.leeway)] if status.leeway else []),
        *([in_force_facts(status, with_rule=not priced)] if status.models else []),
        *_raised_audits(status),
        *([] if status.paused else _outlook(status)),
        *brief_money(status),
        *_needs_in_brief(status),
    ]
    money = [Section("Money by month", money_blocks(status.money))] if status.money else []
    money += [Section("In force", [in_force_facts(status)])] if priced and status.models else []
    parts = [*money, *evidence_sections(status), _owner_section(status), *sections(status)]
    if status.paused:  # no attempt ends a pause, so the short form leaves this out
        parts.insert(0, Section("Next attempt", _outlook(status)))
    return Document(status.question, lead, parts, period(status))


def totals(overview: Overview) -> str:
    """Say how much was automated in all, and how many reviews that saved."""
    questions = overview.questions
    items, automated = sum(q.items for q in questions), sum(q.automated.count for q in questions)
    if not items:
        return "Nothing was decided in this period."
    saved = words.count(sum(each.reviews_saved or 0 for each in questions), "review")
    return (
        f"{words.percent(automated / items)} of {words.count(items, 'decision')} were automated. "
        f"After audits and items sent back, that saved {saved}."
    )


def _raised_audits(status: Status) -> list[Block]:
    """Say why a model that automates is audited more than usual, if the period runs up to now."""
    if not status.checked or status.checked.date() > status.last_day:
        return []
    return [
        Note(
            f"{status.question} ({words.shorten(each.model)}) has an audit rate of "
            f"{audit_rate(each.audit_rates)}. {each.audit_reason}"
        )
        for each in status.models
        if each.in_use
        and each.standing not in ("shadow", "stopped")
        and each.audit_reason != audit_rate_reason([])
    ]


def _outlook(status: Status) -> list[Block]:
    """Say what the attempts of each model in use wait for."""
    said = " ".join(said for each in status.models if each.in_use for said in each.outlook)
    return [Text(said)] if said else []


def _in_brief(status: Status) -> tuple[str, str]:
    assert status.safety
    share = f" {automated_share(status)} automated in the period." if status.items else ""
    said = f"{status.safety.label}. {status.safety.sentence}{share} {qualifiers(status)}"
    return status.question, said.rstrip()


def present_overview(overview: Overview) -> Document:
    """Present every question."""
    if not overview.questions:
        return Document("Status", [Text("There are no questions yet. Run `truing configure`.")])
    rows = [*map(_in_brief, overview.questions)]
    lead: list[Block] = [Facts(_at_most(rows, _MAX_QUESTIONS)), Text(totals(overview))]
    if overview.documents:
        lead.append(Text(documents_sentence(overview.documents.error)))
    if len(rows) == 1:
        [only] = overview.questions
        lead += [*_raised_audits(only), *_outlook(only), *brief_money(only)]
    parts = []
    for each, row in zip(overview.questions, rows, strict=True):
        measured, certification = evidence_sections(each)
        warnings = [b for b in certification.blocks if isinstance(b, Text) and b.tone == "warning"]
        blocks = [Text(row[1]), in_force_facts(each), *measured.blocks, *warnings]
        blocks += [*_raised_audits(each), *_outlook(each)] if len(rows) > 1 else []
        parts.append(Section(each.question, [*blocks, *money_section(each).blocks]))
    parts.append(_owner_section(overview))
    return Document(
        "Status", lead + _needs_in_brief(overview), parts, period(overview.questions[0])
    )
