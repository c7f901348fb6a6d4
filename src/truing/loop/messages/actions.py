"""What the loop says of its own actions and of its proposals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from truing.analysis.refit import CalibrationTrial
from truing.loop.findings import AttemptEvidence
from truing.policy.certificate import Learning
from truing.policy.limit import Limit
from truing.policy.rules import Flag
from truing.reports import words
from truing.reports.certificate import origin_sentence
from truing.reports.flags import promise_sentence
from truing.reports.signals import what_mattered
from truing.stats.intervals import Rate

# Why a proposal was overtaken.
NEWER_PROPOSAL = "A newer proposal has taken its place."
NEWER_ATTEMPT = "A newer attempt does not support it."
CHANGE_RECORDED = "A change was recorded after its labels."
OUTCOMES_RETRACTED = "Outcomes are no longer declared complete for some of its items."
TOO_MANY_DIVERTED = "The application has asked for a review of too many of its items."
WARNING_RAISED = "The latest audits have raised a warning."
STOPPED_SINCE = "Automation has been stopped since."
BASIS_CHANGED = "The rule, the labels or the tolerance have changed since."
MARGIN_CHANGED = "The margin for shared mistakes has changed since."
TRAINED_ON_LABELS = "The model has since been declared to have learnt from some of its labels."
CUT_REFUTED = "The labels behind the cut no longer describe the items."
LABELS_TOO_OLD = "Its labels are a year old."
NO_GAIN = "The policy in force automates as much already."
SCORE_CHANGED = "Items are now scored in another way."
SIGNALS_CHANGED = "The settings now name other signals."
SETTINGS_EDITED = "The settings have been edited again."

FIT_THE_FILE = (
    "To certify on a whole labelled file at once, with no margin for shared mistakes, run "
    "`truing fit` on it and `truing publish` the policy."
)
_SHORTFALLS = {
    "too_few_labels": ", but so few labels could not have shown it.",
    "too_few_clusters": ", but the labels come from only {clusters:,} documents or customers, "
    "whose items may be wrong together.",
    "uneven_weights": ", but labels of such uneven weights could not have shown it.",
    "too_close": ", which could be luck.",
    "too_many_errors": ", which is too many.",
}

RefitOutcome = Literal["published", "kept", "awaits_certificate"]

_REFIT_OUTCOMES: dict[RefitOutcome, str] = {
    "published": "The new map is published",
    "kept": "The current map stays",
    "awaits_certificate": "The new map will be proposed once fresh labels certify it",
}


def title(question: str, model: str, scope: str | None) -> str:
    """Name a forecaster, and one of its scopes if it has several, within a sentence."""
    parts = [words.shorten(model) or "unnamed model"]
    if scope is not None:
        parts.append("all other items" if scope == "*" else scope)
    return f"{question} ({', '.join(parts)})"


def attempted(
    title: str,
    evidence: AttemptEvidence,
    limit: Limit,
    doubt: str | None,
    passed_over: tuple[int, int],
) -> str:
    """`passed_over` counts the labels at hand that are older, and newer, than the attempt's."""
    outcome = "nothing" if limit.threshold is None else words.threshold(limit.threshold)
    if evidence.ranker:
        outcome += " on the ranker's score"
    if doubt:
        outcome += f", but {doubt}"
    labels = words.count(evidence.labels, "label")
    said = [
        f"Attempt {evidence.attempt} of {evidence.attempts} for {title}, on {labels}, certified "
        f"{outcome}."
    ]
    if limit.threshold is None:
        said.append(_why_nothing(evidence, limit))
    if any(passed_over):
        ends = [
            f"the {n:,} {end}"
            for n, end in zip(passed_over, ("oldest", "newest"), strict=True)
            if n
        ]
        said.append(
            "The sizes of attempts are fixed beforehand, and the last that the labels reach is "
            f"made, so {words.listing(ends)} were not tested."
        )
    return " ".join(said)


def _why_nothing(evidence: AttemptEvidence, limit: Limit) -> str:
    short = limit.shortfall
    if short and short.reason == "no_items":
        return "None of their items could have been automated."
    said = (
        f"It had to show at most {words.percent(evidence.tested_max_error)} wrong, with "
        f"{words.stated(round(evidence.tested_confidence_level, 4))} confidence, since a year's "
        "attempts share one risk."
    )
    if short and (best := short.best_error):
        said += f" Above the best threshold, {best.count:,} of {best.total:,} were wrong"
        reason = short.reason
        if limit.clusters and reason == "too_close":
            reason = "too_few_clusters"
        said += _SHORTFALLS[reason].format(clusters=limit.clusters or 0)
    if evidence.unresolved:
        said += f" {words.count(evidence.unresolved, 'audit')} without an answer counted as wrong."
    return said


def signal_leaks(name: str, sign: str) -> str:
    return f"the signal “{words.shorten(name)}” gives away the truth: {sign}"


def signal_against(name: str, *, when_true: bool) -> str:
    side = "true or over a half" if when_true else "false or under a half"
    return f"the share of items where “{words.shorten(name)}” is {side}"


def opinion_differs(name: str) -> str:
    return f"the share of items where “{words.shorten(name)}” is another answer than the model's"


def ranker_learnt(
    title: str, learning: Learning, refused: Mapping[str, str], absent: Sequence[str]
) -> str:
    said = [f"No ranker was learnt for {title}."]
    if not learning.trained_on and not refused and not absent:
        said.append(
            "Too few labels are free to train one: random, blind ones are kept for attempts. To "
            "learn one from a labelled file, run `truing fit --signals` and `truing publish` the "
            "policy."
        )
    if learning.trained_on:
        labels = words.count(learning.trained_on, "label")
        said = [f"Weighed the signals of {title} on {labels}.", what_mattered(learning)]
    said += [f"One was refused, since {signal_leaks(*each)}." for each in refused.items()]
    if absent:
        names = words.listing([f"“{words.shorten(name)}”" for name in absent])
        said.append(f"Left out, since most of the latest items lack it: {names}.")
    return " ".join(said)


def unscored_are_harder(unscored: int) -> str:
    return f"the {unscored:,} audited items that it has not scored are harder than the rest"


def later_audits_wrong(errors: int, audits: int) -> str:
    return f"{errors:,} of the {audits:,} latest audits above it were wrong"


def answers_overturned(overturned: int, answers: int) -> str:
    return f"outcomes have overturned {overturned:,} of the model's {answers:,} answers above it"


def labels_refused(cause: str | None) -> str | None:
    return cause and cause[0].lower() + cause[1:].removesuffix(".")


def newer_evidence(doubt: str) -> str:
    return f"Newer evidence is against its threshold: {doubt}."


def flag_refuted(errors: int, items: int) -> str:
    return (
        f"the cut is known to be wrong on {errors:,} of {words.count(items, 'item')} that test it"
    )


def flag_proposed(title: str, rule: Flag) -> str:
    assert rule.limit
    does = (
        f"Flag items of {title} at a raw probability of “{words.shorten(rule.answer)}” of "
        f"{words.threshold(rule.at)} or more, and automate the rest"
    )
    if rule.at == rule.limit.threshold:
        does += f": about {words.percent(rule.limit.automation_rate)} of its items"
    return " ".join([f"{does}.", promise_sentence(rule), *map(origin_sentence, rule.limit.origins)])


def threshold_proposed(
    title: str,
    limit: Limit,
    automated_now: float,
    evidence: AttemptEvidence,
    *,
    suspends_other_scopes: bool,
) -> str:
    score = "ranker's score" if evidence.ranker else "confidence"
    summary = (
        f"Automate {title} at a {score} of {words.threshold(limit.threshold)} "
        f"or more: about {words.percent(limit.automation_rate)} of its items, from "
        f"{words.percent(automated_now)} now. {_grounds(f'at that {score}', limit, evidence)}"
    )
    if suspends_other_scopes:
        summary += " The question's other items then go to people until they are certified too."
    return summary


def switch_proposed(
    title: str,
    shares: tuple[float, float],
    limits: Mapping[str, Limit],
    evidence: AttemptEvidence,
    learning: Learning | None,
    *,
    from_ranker: bool,
    left_out: int,
) -> str:
    """`shares` are automated with the switch and without. `evidence` is the largest scope's."""
    new = "its confidence and its signals" if evidence.ranker else "its confidence alone"
    old = "under the ranker that it has" if from_ranker else "on confidence alone"
    said = [
        f"Score each item of {title} by {new}: about {words.percent(shares[0])} would be "
        f"automated, against {words.percent(shares[1])} {old}."
    ]
    if learning:
        labels = words.count(learning.trained_on, "label")
        said += [what_mattered(learning), f"That was learnt from {labels}, and tested on others."]
    if evidence.lacking:
        said.append(
            f"{words.percent(evidence.lacking)} of items lack a signal, and go to a person."
        )
    largest = max(limits, key=lambda name: limits[name].items)
    where = f"at a score of {words.threshold(limits[largest].threshold)} or more"
    if len(limits) > 1 or left_out:
        names = ["all other items" if name == "*" else words.shorten(name) for name in limits]
        said.append(f"A threshold is certified for {words.listing(names, most=12)}.")
        where += f" for {names[[*limits].index(largest)]}"
    said.append(_grounds(where, limits[largest], evidence))
    if left_out:
        said.append("The question's other items then go to people until they are certified too.")
    return " ".join(said)


def _grounds(where: str, limit: Limit, evidence: AttemptEvidence) -> str:
    assert limit.error
    summary = (
        f"Labels {where} held {words.count(limit.error.count, 'error')} in {limit.error.total:,}, "
        f"which certifies the tolerance of {words.stated(limit.max_error)}."
    )
    if evidence.shared_mistakes and evidence.tested_max_error < limit.max_error:
        repeated = words.stated(evidence.shared_mistakes)
        summary += f" That allows for people who repeat {repeated} of the model's mistakes."
    summary = " ".join([summary, *map(origin_sentence, limit.origins)])
    if evidence.unresolved:
        summary += (
            f" {words.count(evidence.unresolved, 'audit')} without an answer counted as wrong."
        )
    if evidence.population:
        summary += f" It is only for items where {evidence.population}."
    return summary


def settings_proposed(question: str, changes: str) -> str:
    return f"Change {question or 'the shared settings'}: {changes}."


def refitted(title: str, trial: CalibrationTrial, outcome: RefitOutcome) -> str:
    assert trial.before and trial.after
    opening = f"Refitted {title} on {words.count(trial.fitted_on, 'label')}."
    if trial.unresolved:
        waiting = words.count(trial.unresolved, "disputed or ambiguous audit")
        return f"{opening} {_REFIT_OUTCOMES[outcome]}, in case the {waiting} should prove wrong."
    return (
        f"{opening} {_REFIT_OUTCOMES[outcome]}: log loss on the latest {trial.judged_on:,} was "
        f"{trial.after.log_loss:.4f} with the new, and {trial.before.log_loss:.4f} with the "
        "current."
    )


def review_cost_moved(title: str, before: float | None, after: float | None) -> str:
    earlier = "" if before is None else f" It was {words.money(before)}."
    return (
        f"To fit the capacity, {title} now reviews the items whose expected cost is over "
        f"{words.money(after)}.{earlier}"
    )


_AUDIT_CAUSES = {
    "shadow": "a threshold is being sought",
    "recovery": "automation has not yet recovered from a stop",
    "changed": "a change was recorded",
    "score_drift": "the scores have drifted",
    "cost": "errors cost more than expected",
    "calibration": "the calibration is off",
    "disputes": "reviewers have lately disputed more automated answers",
    "near_threshold": "reviewers are correcting more of the items just below the threshold",
}


def audit_rate_reason(causes: Sequence[str]) -> str:
    """Say in a sentence why an audit rate is in force. Any other cause names an early sign."""
    reasons = [
        _AUDIT_CAUSES.get(cause, f"{cause} has risen") for cause in causes if cause != "capacity"
    ]
    if not reasons:
        return "That is the usual rate."
    limit = " There is no room for more." if "capacity" in causes else ""
    return f"That is because {' and '.join(reasons)}.{limit}"


def audit_rate_set(title: str, rate: float, causes: Sequence[str]) -> str:
    return f"Auditing {words.percent(rate)} of {title}. {audit_rate_reason(causes)}"


def period_begun(title: str) -> str:
    return f"A new year of attempts begins for {title}."


def stopped(title: str) -> str:
    return f"Stopped automating {title}."


def reference_moved(title: str) -> str:
    return f"The scores of {title} have settled, and are the new reference."


def month_rechecked(title: str, month: str, error: Rate, finding: str) -> str:
    return (
        f"In {month}, the error rate among automated items of {title} was {words.rate(error)}, "
        f"{finding}."
    )
