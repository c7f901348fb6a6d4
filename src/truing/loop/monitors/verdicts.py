"""How an error rate stands to its tolerance, in a word and in a sentence."""

from __future__ import annotations

from truing.reports import words
from truing.settings.loop import QuestionLoopSettings
from truing.stats.intervals import Rate

_WORDS = {
    "shown": "which by itself shows the tolerance of {tolerance}, since its one-sided limit "
    "is {bound}",
    "consistent": "which is consistent with the tolerance of {tolerance}, but does not show it",
    "counted": "which is within the tolerance of {tolerance}",
    "in_doubt": "which may be above the tolerance of {tolerance}",
    "exceeded": "which is above the tolerance of {tolerance}",
    "no_audits": "so the tolerance of {tolerance} could not be checked",
}


def verdict(error: Rate, max_error: float | None) -> str:
    """Give the verdict on an error rate whose limits allow for shared mistakes."""
    if max_error is None:
        return "no_tolerance"
    if error.lower > max_error:
        return "exceeded"
    if error.total and error.bound <= max_error:
        return "shown"
    return "no_audits" if error.estimate is None else "consistent"


def in_doubt(
    error: Rate, max_error: float, settings: QuestionLoopSettings, if_upheld: float | None = None
) -> bool:
    """Say whether the estimate is over the tolerance, allowing for shared mistakes and disputes."""
    return max(error.estimate or 0, if_upheld or 0) > settings.tolerance_to_show(max_error)


def finding(
    error: Rate,
    max_error: float | None,
    settings: QuestionLoopSettings,
    if_upheld: float | None = None,
) -> str:
    """Word the verdict to end a sentence. An estimate in doubt is never called consistent."""
    if max_error is None:
        return "and it has no tolerance"
    found = verdict(error, max_error)
    if found == "consistent" and in_doubt(error, max_error, settings, if_upheld):
        found = "in_doubt"
    elif found == "shown" and error.lower == error.upper:
        found = "counted"
    return _WORDS[found].format(tolerance=words.stated(max_error), bound=words.at_most(error.bound))


def margin_sentence(error: Rate, shared_mistakes: float) -> str:
    """Say what the upper limit of `error` assumes, or nothing if it has no margin."""
    if not shared_mistakes or error.estimate is None or error.lower == error.upper:
        return ""
    shared = words.stated(shared_mistakes)
    return f"Upper limits hold even if reviewers repeat {shared} of the model's mistakes."


def floor_sentence(overturned: int, automated: int, error: Rate) -> str:
    """Say how many automated answers are known to be wrong, to follow a sentence on `error`."""
    # A share above the interval's lower end is made of the audits' own errors, and adds nothing.
    floor = overturned / automated
    so = f", so at least {words.at_least(floor)} were wrong" if floor <= error.lower else ""
    answers = words.count(automated, "automated answer")
    return f"Outcomes and people have overturned {overturned:,} of the {answers}{so}."
