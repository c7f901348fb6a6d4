"""Whether a question is safe now, in a word and a sentence that need no statistics."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from truing.loop.monitors.verdicts import verdict
from truing.loop.results import Alarm, Proposal
from truing.reports import words
from truing.reports.blocks import Tone
from truing.reports.certificate import trust_clause
from truing.reports.flags import goal_text
from truing.status.audited import Audited, ScopeStatus
from truing.status.history import HistoryEntry, stop_cause
from truing.status.models import Model, pause_sentence
from truing.status.recent import ModelEvidence

_TONES: dict[str, Tone] = {
    "Not safe": "bad",
    "Stopped": "bad",
    "Partly stopped": "bad",
    "Not watched": "bad",
    "In doubt": "warning",
    "Not checked": "warning",
    "No limit": "warning",
    "Unproven": "warning",
    "On track": "plain",
    "Safe": "good",
    "In shadow": "plain",
}
"""What may be said of a model. A question gets the first of these that any of its models has."""

_ERRORS_RISING = ("warning", "error_rise", "cohort_errors", "cost", "calibration")
_AUDITS_LATE = ("audits_unanswered", "adjudication_backlog")
_UNSEEN = "Audits have waited for over a week, so errors could rise unseen."
_CHANGED = "Something has changed, and the earlier audits cannot speak for it."


@dataclass(frozen=True, kw_only=True)
class Safety:
    """Where a question stands now, whichever period its figures cover."""

    label: str
    """It is ``"Safe"`` only if recent audits by themselves show every tolerance to be kept."""
    tone: Tone
    sentence: str
    pauses: list[HistoryEntry]
    audit_rates: tuple[float, float]
    """The lowest and the highest share of items that is being drawn for audit."""


def judge(
    models: Sequence[Model],
    evidence: Callable[[Model], ModelEvidence],
    alarms: Sequence[Alarm],
    proposals: Sequence[Proposal],
    pauses: list[HistoryEntry],
    audit_rates: tuple[float, float],
    *,
    watched: bool,
) -> Safety:
    """Sum up a question's models, the gravest first. Only those that automate need evidence."""
    found = [
        (*_judge_idle(model, proposals), model)
        if model.standing in ("shadow", "stopped")
        else (*_judge_model(evidence(model), alarms, watched), model)
        for model in models
    ]
    found.sort(key=lambda each: [*_TONES].index(each[0]))
    label, tone, sentences = "Not started", _TONES["In shadow"], ["No item has been decided yet."]
    if found:
        label, tone, sentences = found[0][0], _TONES[found[0][0]], [found[0][1]]
    if len(found) > 1:
        sentences = [
            f"{words.shorten(model.model)}: {text[0].lower()}{text[1:]}" for _, text, model in found
        ]
    if pauses:
        label, tone = "Paused", "warning"
        sentences = [*map(pause_sentence, pauses), "People answer every item."]
        sentences += [_stop_sentence(model) for model in models if model.stopped]
    return Safety(
        label=label, tone=tone, sentence=" ".join(sentences), pauses=pauses, audit_rates=audit_rates
    )


def percent_range(low: float, high: float) -> str:
    """Give two shares as a range, or as one if they look the same."""
    return " to ".join(dict.fromkeys(map(words.percent, (low, high))))


def _about_wrong(audited: Audited) -> str | None:
    """Give the share of automated answers that is wrong, or None if the audits cannot say."""
    estimate = audited.automated_error.estimate
    if estimate is None or audited.awaits_outcomes:
        return None
    if audited.disputed_range:
        return percent_range(*audited.disputed_range)
    return f"about {words.percent(estimate)}" if estimate else "none"


def _seen(found: ModelEvidence) -> str:
    """Say in a clause what is known of a model's errors."""
    audited, days = found.audited, found.days
    wrong, error = _about_wrong(audited), audited.automated_error
    if not audited.overturned.total:
        return f"no item{days} has been automated"
    if audited.awaits_outcomes:
        return f"too many audits{days} await their outcomes to give an error rate"
    if wrong is None and audited.disputed:
        return f"no audit{days} has settled, with {words.count(audited.disputed, 'dispute')} open"
    if wrong is None and audited.matured:
        return f"outcomes{days} put its errors at {words.interval(error.lower, error.upper)}"
    if wrong is None:
        return f"no audit{days} has measured its errors yet"
    if audited.disputed_range:
        disputes = words.count(audited.disputed, "open dispute")
        return f"audits{days} find {wrong} wrong, depending on {disputes}"
    source = "audits and outcomes" if audited.matured else "audits"
    source = "outcomes" if error.lower == error.upper else source
    return f"{source}{days} find {wrong} wrong"


def _why_in_doubt(found: ModelEvidence, seen: str) -> str:
    """Give the figure that is over the first doubtful scope's limit, and how it comes about."""
    audited = found.audited
    scope, shared = audited.doubtful_scopes[0], audited.shared_mistakes
    most = max(scope.error.estimate or 0, audited.error_if_upheld or 0)
    if audited.awaits_outcomes:
        return seen
    if len(audited.scopes) > 1 and most == scope.error.estimate:
        name = "all others" if scope.name == "*" else words.shorten(scope.name)
        where = "there" if len(audited.doubtful_scopes) == 1 else f"for {name}"
        seen = f"audits{found.days} find about {words.percent(most)} wrong {where}"
    if most > scope.max_error:
        return seen
    return (
        f"{seen}. Audits miss the mistakes that reviewers repeat, taken to be "
        f"{words.stated(shared)} of them, so it could be {words.at_most(most / (1 - shared))}"
    )


def _stop_sentence(model: Model) -> str:
    where = "" if model.stopped == ("*",) else f" for {words.listing(model.stopped, 3)}"
    if model.stop is None:
        return f"Automation is stopped{where}."
    day, why = model.stop.time, stop_cause(model.stop.detail)
    return f"Automation stopped{where} on {day.day} {day:%B %Y}, because {why}."


def _judge_idle(model: Model, proposals: Sequence[Proposal]) -> tuple[str, str]:
    """Say why a model automates nothing, and what would change that."""
    proposed = any(each.forecaster_id == model.id for each in proposals)
    people = "People answer every item"
    if proposed:
        people += " until an owner approves the proposal to automate"
    if model.standing == "stopped" or model.stopped:
        return "Stopped", f"{_stop_sentence(model)} {people}."
    return "In shadow", f"{people}." if proposed else f"{people} until audits certify a threshold."


def _judge_model(found: ModelEvidence, alarms: Sequence[Alarm], watched: bool) -> tuple[str, str]:
    model = found.model
    kinds = {each.kind for each in alarms if each.model in (None, model.model)}
    label, text = _judge_automation(found, kinds, watched)
    if model.stopped:
        rest = f"{_stop_sentence(model)} For the rest: {text[0].lower()}{text[1:]}"
        return label if label == "Not safe" else "Partly stopped", rest
    return label, text


def _judge_automation(found: ModelEvidence, alarms: Set[str], watched: bool) -> tuple[str, str]:
    audited, certificate = found.audited, found.model.certificate
    seen, scopes = _seen(found), audited.scopes
    if audited.verdict == "exceeded":
        return "Not safe", f"Errors are over {_limit(scopes[:1])}, and it is still automating."
    if not watched:
        return "Not watched", "Checks are not running, so nothing would stop a rise in errors."
    if not alarms.isdisjoint(_ERRORS_RISING):
        return "In doubt", "Audits suggest that errors have risen, and it is still automating."
    if doubtful := audited.doubtful_scopes:
        return "In doubt", f"Errors may be over {_limit(doubtful)}: {_why_in_doubt(found, seen)}."
    if "doubtful_import" in alarms:
        return "In doubt", "Its certificate rests on an import that may have been misread."
    flag = found.model.flag
    if "false_alarms" in alarms:
        return "In doubt", "It flags more items wrongly than its ceiling allows."
    if flag and flag.goal and flag.measure == "recall" and not scopes:
        if not alarms.isdisjoint(_AUDITS_LATE):
            return "Not checked", _UNSEEN
        if not flag.certified:
            return "Unproven", f"Too few labels show that it flags {goal_text(flag.goal)}."
        if found.changed or "score_drift" in alarms:
            return "Unproven", _CHANGED
        promise = f"{goal_text(flag.goal)}{trust_clause([flag.limit])}"
        return "On track", f"It is certified to flag {promise}, and checks watch that."
    if audited.verdict == "no_tolerance":
        return "No limit", f"Nothing would stop a rise in errors, as no limit is set; {seen}."
    if sum(each.automated for each in scopes) < audited.overturned.total:
        return "No limit", f"Some automated items have no limit on their errors; {seen}."
    if not alarms.isdisjoint(_AUDITS_LATE):
        return "Not checked", _UNSEEN
    if (rare := audited.rare_answer) and rare.mostly_missed:
        label, other = words.shorten(rare.label), words.shorten(rare.other)
        return "In doubt", f"Errors are few, but most “{label}” items are automated as “{other}”."
    if _is_shown(found.fresh) and "score_drift" not in alarms:
        return "Safe", f"Recent audits show that errors are within {_limit(scopes)}."
    if found.changed or "score_drift" in alarms:
        return "Unproven", _CHANGED
    if certificate:
        rates = {each.max_error for each in certificate.limits if each.threshold is not None}
        limit = f"{words.stated(max(rates))} wrong" if len(rates) == 1 else "each scope's limit"
        limit += trust_clause(certificate.limits)
        return "On track", f"It is certified for at most {limit}, and {seen}."
    if not _about_wrong(audited) and not audited.matured:
        return (
            "Not checked",
            f"It automates with no certificate, and no audit{found.days} has measured it yet.",
        )
    return (
        "Unproven",
        f"So far {seen}, but they are too few to show that it keeps {_limit(scopes)}.",
    )


def _is_shown(audited: Audited) -> bool:
    """Say whether the audits show each tolerance, leaving out days whose audits still wait."""
    if audited.verdict == "shown" or len(audited.scopes) != 1 or not audited.answered_error:
        return audited.verdict == "shown"
    return verdict(audited.answered_error, audited.scopes[0].max_error) == "shown"


def _limit(scopes: Sequence[ScopeStatus]) -> str:
    if len(scopes) > 1:
        return f"the limits of {len(scopes):,} scopes"
    where = "" if scopes[0].name == "*" else f" for {words.shorten(scopes[0].name)}"
    return f"the limit of {words.stated(scopes[0].max_error)}{where}"
