"""What the certificates and the audits show, as blocks for the terminal, dashboard and pack."""

from __future__ import annotations

from dataclasses import replace

from truing.loop.monitors.verdicts import finding, floor_sentence, margin_sentence
from truing.reports import words
from truing.reports.blocks import (
    Block,
    Facts,
    Note,
    Section,
    Table,
    Text,
    Tone,
)
from truing.reports.certificate import (
    approximation_blocks,
    limits_table,
    origins_text,
    population_text,
    trust_blocks,
)
from truing.reports.flags import evidence_blocks
from truing.stats.intervals import Rate
from truing.status.audited import ScopeStatus
from truing.status.models import Model
from truing.status.sections import could_flatter, rate_cell, share_cell, weighting
from truing.status.summary import Status

_VERDICT_WORDS: dict[str, tuple[str, Tone]] = {
    "shown": ("within tolerance", "good"),
    "consistent": ("consistent so far", "plain"),
    "exceeded": ("above tolerance", "bad"),
    "no_audits": ("not checked", "warning"),
    "no_tolerance": ("no limit is set", "plain"),
}
_IN_DOUBT: tuple[str, Tone] = ("may be above tolerance", "warning")


def audits_say(status: Status) -> tuple[str, Tone]:
    """Sum up in a few words what the audits show of the tolerance."""
    if not status.automated.count:
        return "nothing automated", "plain"
    if status.verdict == "consistent" and status.doubtful_scopes:
        return _IN_DOUBT
    if status.verdict == "consistent" and status.automated_error.unresolved:
        return "not settled yet", "plain"
    return _VERDICT_WORDS[status.verdict]


def _scope_says(scope: ScopeStatus, status: Status) -> tuple[str, Tone]:
    return _IN_DOUBT if scope in status.doubtful_scopes else _VERDICT_WORDS[scope.verdict]


def _scope_cells(error: Rate, disputed: int) -> tuple[str, str, str]:
    estimate, interval, audits = words.rate_cells(error)
    if error.total:  # matured items give limits even where there is no estimate
        interval = words.interval(error.lower, error.upper)
    if could_flatter(error, disputed):
        return "unsettled", words.interval(error.lower, error.upper), audits
    return estimate, interval, audits


def certificate_blocks(model: Model, shared_mistakes: float) -> list[Block]:
    """Give the evidence behind what governs a model."""
    name, certificate = words.shorten(model.model), model.certificate
    blocks: list[Block] = []
    if certificate:
        basis = f"{words.stated(certificate.confidence_level)} confidence"
        basis += f", from {words.count(certificate.labels, 'label')}"
        blocks.append(Text(f"The certificate of {name} holds with {basis}."))
        blocks += approximation_blocks(certificate)
        if certificate.scopes.each:
            blocks.append(limits_table(certificate))
        if certificate.population:
            blocks.append(population_text(certificate.population))
        blocks += trust_blocks(certificate.limits, shared_mistakes)
        blocks.append(Note(origins_text(certificate)))
    if model.flag:
        blocks += evidence_blocks(model.flag)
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
    if status.matured and error.lower < error.upper:
        found = (
            f"Outcomes are complete for {status.matured:,} of the {status.automated.count:,} "
            "automated items. Those are counted in full and only the rest are estimated, so the "
            f"error rate is {rate_cell(error, status.disputed)}"
        )
    elif error.estimate is None:
        found = "The error rate of automated items is undefined: no random audit has measured it"
    elif error.lower == error.upper:
        found = (
            "Outcomes are complete for these days, so the error rate of automated items is counted "
            f"in full: {share_cell(error)}"
        )
    elif status.awaits_outcomes:
        found = (
            f"While {words.count(error.unresolved, 'audit')} await a label, and outcomes may bring "
            "errors sooner or later than confirmations, the error rate of automated items is known "
            f"only to be {words.interval(error.lower, error.upper)}"
        )
    elif could_flatter(error, status.disputed):
        found = (
            "While disputes are open, random audits put the error rate of automated items at "
            + rate_cell(error, status.disputed)
        )
    elif 0 < error.estimate == error.lower:
        found = (
            f"Audits and known errors put the error rate of automated items at {rate_cell(error)}"
        )
    if [scope.name for scope in scopes] == ["*"] and scopes[0].error == error:
        if not error.total and scopes[0].verdict == "exceeded":
            found = f"The error rate of automated items is at least {words.at_least(error.lower)}"
        found += f", {finding(error, scopes[0].max_error, status.assumed, status.error_if_upheld)}"
        scopes = []
    found += f". {margin_sentence(error, status.shared_mistakes)}".rstrip()
    found += f" {status.leeway}".rstrip()
    if status.overturned.count and error.lower < error.upper:
        found += f" {floor_sentence(status.overturned.count, status.overturned.total, error)}"
    if status.overdue_audits:
        found += (
            f" The estimate counts as wrong {words.count(status.overdue_audits, 'audit')} left "
            "skipped, unsure or disputed for over a week."
        )
    if any(scope.verdict == "shown" and scope.error.upper > scope.max_error for scope in scopes):
        found += (
            " A scope is judged by its one-sided limit, which is a little under the interval's."
        )
    if status.error_if_upheld is not None:
        found += (
            f" Reviewers dispute {status.disputed:,} of the unresolved; if they are upheld, the "
            f"estimate is {words.percent(status.error_if_upheld)}."
        )
    if status.answered_error:
        found += (
            f" Up to {status.answered_to}, where no audit waits for a reviewer, it is "
            f"{rate_cell(status.answered_error, status.disputed)}."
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
                *_scope_cells(scope.error, status.disputed),
                _scope_says(scope, status)[0],
            )
            for scope in scopes
        ],
        tones=[_scope_says(scope, status)[1] for scope in scopes],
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
    is_counted = missed.lower == missed.upper
    if missed.estimate is None or (status.awaits_outcomes and not is_counted):
        known = f" At least {words.number(missed.lower * automated)} did." if missed.lower else ""
        text = f"The audits cannot yet say how many {label} slipped through among {among}.{known}"
        return [Text(text, "warning")]
    limits = words.span(missed.lower * automated, missed.upper * automated)
    slipped = f"About {words.number(missed.estimate * automated)} {label} ({limits})"
    if is_counted:
        slipped = f"{round(missed.lower * automated):,} {label}"
    elif status.disputed and missed.unresolved:  # the settled audits alone would flatter the model
        slipped = f"While disputes are open, the audits say only that {limits} {label}"
    text = f"{slipped} slipped through among {among}"
    if not rare.items:
        return [Text(f"{text}.")]
    text += f", of about {words.number(rare.items)} {label} in all."
    return [Text(text, "warning" if rare.mostly_missed else "plain")]


def evidence_sections(status: Status) -> list[Section]:
    """Give the intervals, weights and denominators behind the headline figures."""
    measured = [
        replace(each, tone="plain") if isinstance(each, Text) else each
        for each in audit_blocks(status)
    ]
    counts = [
        ("Automated", share_cell(status.automated)),
        ("Passed untouched", share_cell(status.untouched)),
    ]
    models = [
        (words.shorten(each.model), words.count(each.items, "item")) for each in status.models
    ]
    blocks = [*slipped_through(status), *measured, *weighting([status.automated_error])]
    behind = [
        block
        for model in status.models
        for block in certificate_blocks(model, status.shared_mistakes)
    ]
    return [
        Section("How these figures were measured", [*blocks, Facts(counts + models)]),
        Section("Certification", behind),
    ]
