"""How an error rate stands to its tolerance, in a word and in a sentence."""

from __future__ import annotations

from truing.reports import words
from truing.settings.loop import QuestionLoopSettings
from truing.stats.intervals import Rate

_WORDS = {
    "shown": "which by itself shows the tolerance of {tolerance}{even_if}",
    "consistent": "which is consistent with the tolerance of {tolerance}, but does not show it",
    "only_if_unshared": "which is consistent with the tolerance of {tolerance}, but does not show "
    "it if reviewers repeat {shared} of the model's mistakes",
    "in_doubt": "which may be above the tolerance of {tolerance}",
    "in_doubt_if_shared": "which may be above the tolerance of {tolerance}, given that reviewers "
    "are taken to repeat {shared} of the model's mistakes",
    "exceeded": "which is above the tolerance of {tolerance}",
    "no_audits": "so the tolerance of {tolerance} could not be checked",
}


def verdict(error: Rate, max_error: float | None, settings: QuestionLoopSettings) -> str:
    """Give the verdict. Only ``shown`` needs the margin for mistakes that reviewers share."""
    if max_error is None:
        return "no_tolerance"
    if error.lower > max_error:
        return "exceeded"
    if error.estimate is None:
        return "no_audits"
    return "shown" if error.bound <= settings.tolerance_to_show(max_error) else "consistent"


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
    found, shared = verdict(error, max_error, settings), words.stated(settings.shared_mistakes)
    if found == "consistent":
        if max(error.estimate or 0, if_upheld or 0) > max_error:
            found = "in_doubt"
        elif in_doubt(error, max_error, settings, if_upheld):
            found = "in_doubt_if_shared"
        elif error.bound <= max_error:
            found = "only_if_unshared"
    even_if = f", even if reviewers repeat {shared} of the model's mistakes"
    return _WORDS[found].format(
        tolerance=words.stated(max_error),
        shared=shared,
        even_if=even_if if settings.shared_mistakes else "",
    )


def floor_sentence(overturned: int, automated: int, error: Rate) -> str:
    """Say how many automated answers are known to be wrong, to follow a sentence on `error`."""
    # A share above the interval's lower end is made of the audits' own errors, and adds nothing.
    floor = overturned / automated
    so = f", so at least {words.at_least(floor)} were wrong" if floor <= error.lower else ""
    answers = words.count(automated, "automated answer")
    return f"Outcomes and people have overturned {overturned:,} of the {answers}{so}."
