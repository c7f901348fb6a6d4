"""The answers to an owner's four questions, as blocks for the terminal, dashboard and pack."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from truing.loop.monitors.verdicts import finding, floor_sentence, in_doubt
from truing.loop.presenting import alarm_blocks, proposal_blocks
from truing.reports import words
from truing.reports.blocks import Block, Document, Figure, Figures, Note, Section, Table, Text, Tone
from truing.reports.certificate import limits_table, origins_text, population_text
from truing.settings.loop import QuestionLoopSettings
from truing.settings.section import RateSetting
from truing.status.models import Model
from truing.status.sections import rate_cell, rate_detail, sections, share_cell, weighting
from truing.status.summary import Overview, Status

_MAX_SECTIONS = 6
"""Up to this many questions each get their own figures, in place of a row in a table."""
_VERDICT_WORDS: dict[str, tuple[str, Tone]] = {
    "shown": ("within tolerance", "good"),
    "consistent": ("consistent so far", "plain"),
    "exceeded": ("above tolerance", "bad"),
    "no_audits": ("not checked", "warning"),
    "no_tolerance": ("no tolerance", "plain"),
}


def period(status: Status) -> str:
    """Name the days that the figures cover."""
    return f"{status.first_day} to {status.last_day} (UTC)"


def _standing(status: Status) -> Figure:
    """Say in a word or two what governs the question."""
    model, certificate = next(iter(status.models), None), status.certificate
    if status.paused:
        return Figure("Automation", "Paused", "people answer everything", "warning")
    if model is None:
        return Figure("Automation", "Not started", "no items and no policy")
    if certificate:
        [limit, *others] = certificate.limits
        certified = sum(each.threshold is not None for each in certificate.limits)
        what = f"{certified:,} of {words.count(len(certificate.limits), 'scope')}"
        if not others:
            at, most = words.threshold(limit.threshold), words.stated(limit.max_error)
            what = f"at {at} and above; at most {most} wrong"
        if certificate.population:
            what += f"; only where {words.shorten(str(certificate.population))}"
        if model.stopped:
            return Figure("Automation", "Partly stopped", f"certified: {what}", "bad")
        return Figure("Automation", "Certified", what, "good")
    if model.standing == "stopped":
        return Figure("Automation", "Stopped", "people answer everything", "bad")
    if model.standing == "uncertified":
        return Figure("Automation", "Uncertified", "the rule promises no error rate", "warning")
    what = "people answer everything"
    if attempt := model.next_attempts.get("*"):
        what += f"; {attempt[0]:,} of the {attempt[1]:,} labels for the next attempt"
    return Figure("Automation", "In shadow", what)


def _assumed(status: Status) -> QuestionLoopSettings:
    return QuestionLoopSettings(shared_mistakes=RateSetting(status.shared_mistakes))


def audits_say(status: Status) -> tuple[str, Tone]:
    """Sum up in a few words what the audits show of the tolerance."""
    if not status.automated.count:
        return "nothing automated", "plain"
    assumed = _assumed(status)
    seen = [in_doubt(s.error, s.max_error, assumed, status.error_if_upheld) for s in status.scopes]
    if status.verdict == "consistent" and any(seen):
        return "may be above tolerance", "warning"
    if status.verdict == "consistent" and status.automated_error.unresolved:
        return "not settled yet", "plain"
    return _VERDICT_WORDS[status.verdict]


def figures(status: Status) -> Figures:
    """Give the headline figures. The first is about now, and the others about the period."""
    shares = {"Automated": status.automated, "Passed untouched": status.untouched}
    counted = [
        Figure(label, words.percent(share.estimate), words.fraction(share))
        if share.total
        else Figure(label, words.DASH, "no items")
        for label, share in shares.items()
    ]
    return Figures([_standing(status), _error_figure(status), *counted])


def _error_figure(status: Status) -> Figure:
    (said, tone), error = audits_say(status), status.automated_error
    label = "Errors among automated"
    if error.estimate is None:
        unresolved = f"; {error.unresolved:,} unresolved" if error.unresolved else ""
        if known := status.overturned.estimate:
            return Figure(label, f"{words.at_least(known)} or more", said + unresolved, tone)
        return Figure(label, words.DASH, said + unresolved)
    if status.awaits_outcomes:
        return Figure(label, words.interval(error.lower, error.upper), f"outcomes awaited; {said}")
    # Agreeing audits settle first, so until the disputes do, the estimate runs low.
    value = words.percent(error.estimate)
    if status.overdue_audits:
        said += f"; {status.overdue_audits:,} overdue counted as wrong"
    if status.disputed > status.overdue_audits:
        value += " so far"
    settled = rate_detail(replace(error, unresolved=0))
    return Figure(label, value, f"{settled}; {said}", tone)


def _model_blocks(model: Model) -> list[Block]:
    name, certificate = words.shorten(model.model), model.certificate
    policy = f"Policy {model.policy_version} for {name}"
    blocks: list[Block] = []
    if certificate:
        [limit, *others] = certificate.limits
        what = "each scope below keeps its own tolerance"
        if limit.value is None and not others:
            at, most = words.threshold(limit.threshold), words.stated(limit.max_error)
            what = f"at a confidence of {at} and above, at most {most} are wrong"
        exact = all(each.exact for each in certificate.limits)
        basis = f"{words.stated(certificate.confidence_level)} confidence"
        basis += f", {words.count(certificate.labels, 'label')}"
        if not exact:
            basis += ", approximate"
        capped = f" It caps this rule: {model.rule}" if model.rule else ""
        blocks.append(Text(f"{policy} is certified: {what} ({basis}).{capped}"))
        if limit.value is not None or others:
            blocks.append(limits_table(certificate))
        if certificate.population:
            blocks.append(population_text(certificate.population))
        blocks.append(Note(origins_text(certificate)))
    elif model.standing == "uncertified":
        blocks.append(Text(f"{policy} is uncertified. {model.rule}", "warning"))
    elif model.standing == "shadow":
        blocks.append(Text(f"{name} is in shadow: nothing is certified, so nothing is automated."))
    if model.stopped:
        where = "" if model.stopped == ("*",) else f" for {words.listing(model.stopped)}"
        until = "until fresh labels certify a threshold and an owner approves it"
        blocks.append(Text(f"Automation by {name} is stopped{where} {until}.", "bad"))
    attempts = [
        f"{due:,} labels ({labels:,} so far)" + ("" if scope == "*" else f" for {scope}")
        for scope, (labels, due) in model.next_attempts.items()
    ]
    if attempts and (model.stopped or not certificate):
        blocks.append(Note(f"The next attempt to certify is at {words.listing(attempts)}."))
    if model.only_alias:
        risk = "the model behind it can change unseen. Name a dated version if the provider has one"
        blocks.append(Text(f"{name} is only an alias: {risk}.", "warning"))
    elif model.alias:
        alias = words.shorten(model.alias)
        blocks.append(Note(f"It is reached by the alias {alias}, which may move to a new version."))
    return blocks


def audit_blocks(status: Status) -> list[Block]:
    """Say whether the period's audits agree with the tolerance."""
    error, scopes, tone = status.automated_error, status.scopes, audits_say(status)[1]
    if not status.automated.count:
        return []
    found = f"Random audits put the error rate of automated items at {words.rate(error)}"
    if error.estimate is None:
        found = "The error rate of automated items is undefined: no random audit has measured it"
    elif status.awaits_outcomes:
        found = (
            f"While {words.count(error.unresolved, 'audit')} await a label, and outcomes may bring "
            "errors sooner or later than confirmations, the error rate of automated items is known "
            f"only to be {words.interval(error.lower, error.upper)}"
        )
    elif 0 < error.estimate == error.lower:
        found = (
            f"Audits and known errors put the error rate of automated items at {rate_cell(error)}"
        )
    if [scope.name for scope in scopes] == ["*"] and scopes[0].error == error:
        if error.estimate is None and scopes[0].verdict == "exceeded":
            found = f"The error rate of automated items is at least {words.at_least(error.lower)}"
        found += (
            f", {finding(error, scopes[0].max_error, _assumed(status), status.error_if_upheld)}"
        )
        scopes = []
    found += "."
    if status.overturned.count:
        found += f" {floor_sentence(status.overturned.count, status.overturned.total, error)}"
    if status.overdue_audits:
        found += (
            f" The estimate counts as wrong {words.count(status.overdue_audits, 'audit')} left "
            "skipped, unsure or disputed for over a week."
        )
    if scopes and status.shared_mistakes:
        found += (
            f" A scope is within tolerance only if it would be so with reviewers repeating "
            f"{words.stated(status.shared_mistakes)} of the model's mistakes."
        )
    if status.error_if_upheld is not None:
        found += (
            f" Reviewers dispute {status.disputed:,} of the unresolved; if they are upheld, the "
            f"estimate is {words.percent(status.error_if_upheld)}."
        )
    if status.answered_error:
        found += (
            f" Up to {status.answered_to}, where no audit waits for a reviewer, it is "
            f"{words.rate(status.answered_error)}."
        )
    if status.uncertified:
        found += f" {status.uncertified:,} of these items were automated with no certificate."
    columns = ("Scope", "Tolerance", "Automated", "Overturned")
    table = Table(
        (*columns, "Error rate", "95% interval", "Audits", "Finding"),
        [
            (
                "All others" if scope.name == "*" else words.shorten(scope.name),
                words.stated(scope.max_error),
                f"{scope.automated:,}",
                f"{scope.overturned:,}",
                *words.rate_cells(scope.error),
                _VERDICT_WORDS[scope.verdict][0],
            )
            for scope in scopes
        ],
        tones=[_VERDICT_WORDS[scope.verdict][1] for scope in scopes],
        terminal_rows=20,
    )
    return [Text(found, "plain" if tone == "good" else tone), table]


def slipped_through(status: Status) -> list[Block]:
    """Say how many of a yes/no question's rarer answer were automated as the other."""
    if (rare := status.rare_answer) is None:
        return []
    label, other = (f"“{words.shorten(each)}”" for each in (rare.label, rare.other))
    missed, automated = rare.missed, rare.automated
    if not automated:
        return [Text(f"No {label} slipped through, since nothing was automated as {other}.")]
    among = f"the {words.count(automated, 'item')} automated as {other}"
    if missed.estimate is None or status.awaits_outcomes:
        known = f" At least {words.number(missed.lower * automated)} did." if missed.lower else ""
        text = f"The audits cannot yet say how many {label} slipped through among {among}.{known}"
        return [Text(text, "warning")]
    slipped = missed.estimate * automated
    limits = words.span(missed.lower * automated, missed.upper * automated)
    text = f"About {words.number(slipped)} {label} ({limits}) slipped through among {among}"
    if not rare.items:
        return [Text(f"{text}.")]
    text += f", of about {words.number(rare.items)} {label} in all."
    return [Text(text, "warning" if 2 * slipped > rare.items else "plain")]


def answers(status: Status) -> list[Block]:
    """Say what is certified, whether the audits agree, and how much is automated."""
    latest = [block for model in status.models[:1] for block in _model_blocks(model)]
    others = [
        f"{words.shorten(each.model)} ({words.count(each.items, 'item')}; {each.standing}"
        f"{'; only an alias' if each.only_alias else ''})"
        for each in status.models[1:]
    ]
    also = [Note(f"These figures include {words.listing(others)}.")] if others else []
    return [figures(status), *slipped_through(status), *latest, *audit_blocks(status), *also]


def unchecked(status: Status | Overview) -> list[Block]:
    """Warn if the loop is not running."""
    last = f"last ran on {status.checked:%Y-%m-%d}" if status.checked else "has never run"
    remedy = "Run `truing serve`, or `truing check` from cron."
    text = f"The loop {last}, so no alarm is raised and no breach is stopped. {remedy}"
    return [Text(text, "bad")] if status.overdue else []


def _owner_section(status: Status | Overview) -> Section:
    blocks = [*unchecked(status), *alarm_blocks(status.alarms), *proposal_blocks(status.proposals)]
    return Section("Needs an owner", blocks or [Text("No alarm is open, and no proposal waits.")])


def present_status(status: Status) -> Document:
    """Present one question."""
    parts = [_owner_section(status), *sections(status)]
    return Document(status.question, answers(status), parts, period(status))


def _attention(status: Status) -> str:
    counts = ((len(status.alarms), "alarm"), (len(status.proposals), "proposal"))
    notes = [words.count(count, noun) for count, noun in counts if count]
    if status.models and status.models[0].only_alias:
        notes.append("only an alias")
    return ", ".join(notes)


def question_sections(overview: Overview, name: Callable[[str], str] = str) -> list[Section]:
    """Sum up every question. `name` may make a link of each."""
    questions = overview.questions
    if len(questions) <= _MAX_SECTIONS:
        return [
            Section(
                name(each.question),
                [figures(each), *slipped_through(each), *_unsettled(each), Note(_footnote(each))],
            )
            for each in questions
        ]
    rows = [
        (
            name(each.question),
            _standing(each).value,
            *(rate_cell(each.automated_error), audits_say(each)[0]),
            *(share_cell(each.automated), share_cell(each.untouched)),
            f"{each.queue.all.waiting:,}",
            _attention(each),
        )
        for each in questions
    ]
    columns = ("Question", "Automation", "Errors among automated", "Audits", "Automated")
    table = Table(
        (*columns, "Untouched", "Queue", "Note"),
        rows,
        tones=[_gravest(_standing(each).tone, audits_say(each)[1]) for each in questions],
        terminal_omits=(5, 6),
    )
    return [Section("Questions", [table, *weighting(each.automated_error for each in questions)])]


def _gravest(*tones: Tone) -> Tone:
    return "bad" if "bad" in tones else "warning" if "warning" in tones else "plain"


def _unsettled(status: Status) -> list[Block]:
    """Say in a line what the error's figure leaves out, where no `audit_blocks` follow it."""
    error, parts = status.automated_error, []
    if status.overturned.count:
        parts.append(f"{words.fraction(status.overturned)} automated answers overturned")
    if error.estimate is not None and error.unresolved:
        parts.append(f"{words.count(error.unresolved, 'more audit')} unresolved")
    if status.error_if_upheld is not None:
        parts.append(f"errors are {words.percent(status.error_if_upheld)} if disputes are upheld")
    if status.answered_error:
        parts.append(f"{words.brief(status.answered_error)} up to {status.answered_to:%d %b}")
    return [Note(" · ".join(parts))] if parts else []


def _footnote(status: Status) -> str:
    model = [f"Model {words.shorten(each.model)}" for each in status.models[:1]]
    waiting = f"{words.count(status.queue.all.waiting, 'task')} in the queue"
    weighted = "audit counts are before weighting" if weighting([status.automated_error]) else ""
    return " · ".join(filter(None, [*model, waiting, _attention(status), weighted]))


def present_overview(overview: Overview) -> Document:
    """Present every question."""
    if not overview.questions:
        return Document("Status", [Text("There are no questions yet. Run `truing configure`.")])
    parts = [*question_sections(overview), _owner_section(overview)]
    return Document("Status", [], parts, period(overview.questions[0]))
