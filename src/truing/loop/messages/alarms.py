"""What each alarm about a forecaster says. A `title` names it, and perhaps one of its scopes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from truing.loop.findings import ErrorEvidence
from truing.policy.question import Question
from truing.policy.rules import FlagGoal
from truing.policy.scopes import MAX_SCOPES
from truing.reports import words
from truing.reports.flags import counted_text, goal_text
from truing.store.times import DAY, to_datetime

Pair = tuple[int, int]
"""A count in an earlier stretch of time, and in the latest one."""

_RECOVERY = (
    "Audits have been raised, and a threshold will be proposed once fresh labels certify one."
)
_PRICES_ACTION = (
    "Look for a change in the items or their base rate. More are being audited, and "
    "the calibration will be refitted on them. A pause sends everything to people meanwhile. "
    "`truing pause` does that."
)


class AlarmText(TypedDict):
    """What happened, and what to do about it."""

    message: str
    action: str


def without_commands(action: str) -> str:
    """Leave out the sentences that give a command, for a page that has buttons in their place.

    >>> without_commands("Pause it. `truing pause` does that. Then wait.")
    'Pause it. Then wait.'
    """
    return " ".join(each for each in re.split(r"(?<=\.) ", action) if "`truing " not in each)


def date(time: int) -> str:
    """Write the date of a time as the ledger holds it."""
    return f"{to_datetime(time):%Y-%m-%d}"


def errors_found(found: ErrorEvidence) -> str:
    wrong = "wrong or ambiguous" if found["ambiguous"] else "wrong"
    text = (
        f"{found['errors']:,} of {words.count(found['audited'], 'audited item')} automated from "
        f"{found['since']:%Y-%m-%d} to {found['until']:%Y-%m-%d} proved {wrong}, against a "
        f"tolerance of {words.stated(found['max_error'])}"
    )
    if cohort := found["cohort"]:
        text += (
            f". Of these errors, {cohort['errors']:,} are among the {cohort['audited']:,} items "
            f"with {cohort['name']} {words.shorten(cohort['value'])!r}"
        )
    return text


def answers_overturned(count: int, automated: int, since: int, until: int, max_error: float) -> str:
    return (
        f"{count:,} of the {words.count(automated, 'answer')} automated from {date(since)} to "
        f"{date(until)} have been overturned, against a tolerance of {words.stated(max_error)}"
    )


def imported_errors(errors: int, labels: int, max_error: float) -> str:
    return (
        f"its policy would have been wrong on {errors:,} of the {labels:,} latest imported items "
        f"that it would automate, against a tolerance of {words.stated(max_error)}"
    )


def breach(title: str, finding: str) -> AlarmText:
    return AlarmText(
        message=f"Automation of {title} has stopped: {finding}.",
        action="Find what changed, and have the items that were automated meanwhile reviewed. "
        "`truing alarms {id} --items FILE` lists them, and `--send-back` queues them. " + _RECOVERY,
    )


def warning(title: str, found: ErrorEvidence) -> AlarmText:
    return AlarmText(
        message=f"Errors in {title} may have risen: {errors_found(found)}.",
        action="Answer audits and disputes promptly, and look for a change in the items. "
        "Automation stops by itself if further audits confirm the rise.",
    )


def flag_errors(
    goal: FlagGoal, errors: int, items: int, since: int, until: int, *, audited: bool
) -> str:
    among = (
        words.count(items, "audited item") if audited else f"at most {words.count(items, 'item')}"
    )
    return (
        f"{errors:,} of {among} from {date(since)} to {date(until)} that were {counted_text(goal)} "
        f"were {'missed' if goal.measure == 'recall' else 'flagged'}, where the goal is to flag "
        f"{goal_text(goal)}"
    )


def recall_warning(title: str, goal: FlagGoal) -> AlarmText:
    return AlarmText(
        message=f"Audits suggest that {title} may no longer flag {goal_text(goal)}.",
        action="Answer audits and disputes promptly, and import any outcomes. "
        "Automation stops by itself if further labels confirm the fall.",
    )


def false_alarms(title: str, finding: str) -> AlarmText:
    return AlarmText(
        message=f"The rule of {title} flags too much, and runs uncertified: {finding}.",
        action="Look for a change in the items. A higher cut would let more through, so it will be "
        "proposed for approval once fresh labels certify one.",
    )


def doubtful_import(title: str, question: str) -> AlarmText:
    return AlarmText(
        message=f"The certificate of {title} rests on an import of over 2,000 rows by an earlier "
        "Truing, which read them in the file's order. If the file was sorted, it may be false.",
        action="Approve the next threshold that fresh labels certify. To stop automating until "
        "then, record a change that retires the earlier labels. "
        f"`truing changed {question} --retire-labels --reason REASON` does that. Or certify the "
        "whole file with `truing fit`, and `truing publish` the policy.",
    )


def _audits_wrong(found: Mapping[str, Any]) -> str:
    against = (
        f"a tolerance of {words.stated(found['max_error'])}"
        if found["max_error"]
        else f"{found['errors_before']:,} of {found['audited_before']:,} before"
    )
    return (
        f"{found['errors']:,} of {words.count(found['audited'], 'audited item')} automated from "
        f"{found['since']:%Y-%m-%d} to {found['until']:%Y-%m-%d} proved wrong, against {against}"
    )


def error_rise(title: str, found: Mapping[str, Any], *, partial: bool) -> AlarmText:
    where = ", among the items that are in no scope of its tolerance" if partial else ""
    remedy = "Set a `max_error` that covers them, and the loop will stop a breach by itself."
    if found["max_error"]:
        where = f", among the values beyond the {MAX_SCOPES} that have a scope each"
        remedy = 'Add a tolerance for `"*"`, and the loop will stop them together by itself.'
    return AlarmText(
        message=f"Errors in {title} have risen{where}: {_audits_wrong(found)}.",
        action="These items are still being automated. Find what changed, and meanwhile raise the "
        f"threshold or pause automation. `truing pause` sends everything to people. {remedy}",
    )


def cohort_errors(title: str, found: Mapping[str, Any]) -> AlarmText:
    value = words.shorten(found["value"])
    return AlarmText(
        message=f"In {title}, items with {found['cohort']} {value!r} err far more than the rest: "
        f"{_audits_wrong(found)}.",
        action="These items are still being automated. Find what is different about them. Name "
        f"`{found['cohort']}:{value}` in `max_error`, beside `*` for the rest, and the loop will "
        "watch, stop and certify each of the two by itself.",
    )


def stopped_for_unanswered_audits(title: str, since: int) -> AlarmText:
    return AlarmText(
        message=f"Automation of {title} has stopped: no audit drawn since {date(since)} has been "
        "answered.",
        action=f"Have the audits answered. {_RECOVERY}",
    )


def stopped_for_overdue_audits(title: str) -> AlarmText:
    return AlarmText(
        message=f"Automation of {title} has stopped: audits that have been skipped, unsure or "
        "disputed for over a month would show a breach if they were errors.",
        action=f"Have an adjudicator settle them. {_RECOVERY}",
    )


def _revoked(title: str, why: str, stopped: bool) -> AlarmText:
    if stopped:
        action = f"Keep the audits answered. {_RECOVERY}"
        return AlarmText(message=f"Automation of {title} has stopped: {why}", action=action)
    return AlarmText(
        message=f"The rule of {title} runs on uncertified: {why}",
        action="Keep the audits answered, so that fresh labels can certify a cut.",
    )


def diverted(title: str, now: float, before: float, *, flagged: bool, stopped: bool) -> AlarmText:
    why = (
        f"in the last week the application asked for a review of {words.percent(now)} of the "
        f"items that it would {'flag' if flagged else 'automate'}, against "
        f"{words.percent(before)} where its labels came from. The rest may be harder than what was "
        "certified."
    )
    return _revoked(title, why, stopped)


def retracted(title: str, *, stopped: bool) -> AlarmText:
    why = (
        "it was certified on outcomes that had been declared complete, and the date of that "
        "declaration has since been moved back."
    )
    return _revoked(title, why, stopped)


def cost(title: str, since: int, audited: int, found: float, expected: float) -> AlarmText:
    return AlarmText(
        message=f"In {title}, errors in {audited:,} audited items automated since {date(since)} "
        f"cost {words.money(found)}, where its calibration expected {words.money(expected)}.",
        action=_PRICES_ACTION,
    )


def calibration(title: str, since: int, audited: int, found: float, expected: float) -> AlarmText:
    return AlarmText(
        message=f"In {title}, the less likely outcome came true for {found:,.0f} of {audited:,} "
        f"items audited since {date(since)}, where its calibration expected {expected:,.1f}.",
        action=_PRICES_ACTION,
    )


def new_forecaster(title: str, *, has_interim_rule: bool) -> AlarmText:
    who = "the interim rule decides" if has_interim_rule else "people answer"
    return AlarmText(
        message=f"{title} is a new model version or wording with no policy, so {who} all its "
        "items.",
        action="If that was not meant, have the model version pinned. Otherwise wait for its "
        "audits: a threshold is proposed once they certify one. It is quicker to have the audited "
        "items scored with it (`ledger.score`), or a policy published for it.",
    )


def score_drift(
    title: str, first_day: int, reference_days: Pair, psi: float | None, moves: Sequence[str]
) -> AlarmText:
    start, end = (date(day * DAY) for day in reference_days)
    return AlarmText(
        message=f"The scores of {title} since {date(first_day * DAY)} differ from those of "
        f"{start} to {end} (PSI {psi:.2f}): {'; '.join(moves)}.",
        action="Look for a new source, template or model behind the same name, and record what "
        "you find as a change. `truing changed` does that. More items are being audited; no "
        "threshold has moved.",
    )


def scores_moved(question: Question, score: float, before: float, now: float) -> str:
    name = f"probability of {question.labels[1]}" if question.score_is_probability else "confidence"
    return (
        f"the share with a {name} of {words.threshold(score)} or more went from "
        f"{words.percent(before)} to {words.percent(now)}"
    )


def cohort_grew(cohort: str, value: str, before: float, now: float) -> str:
    return (
        f"{cohort} {words.shorten(value)!r} went from {words.percent(before)} to "
        f"{words.percent(now)} of the items"
    )


def cohort_drifted(cohort: str, value: str, psi: float | None) -> str:
    return f"{cohort} {words.shorten(value)!r} moved by itself (PSI {psi:.2f})"


def _share_rose(counts: Pair, sizes: Pair) -> str:
    return (
        f"{counts[1]:,} of its latest {sizes[1]:,} items ({words.percent(counts[1] / sizes[1])}), "
        f"against {words.percent(counts[0] / sizes[0])} of the {sizes[0]:,} before"
    )


def refusal_rate(title: str, counts: Pair, sizes: Pair) -> AlarmText:
    return AlarmText(
        message=f"{title} gave no usable answer for {_share_rose(counts, sizes)}.",
        action="Check the model's service and the inputs that it is sent. These items go to "
        "people.",
    )


def missing_signal(title: str, lacking: Mapping[str, int], items: int, usual: float) -> AlarmText:
    each = [f"{count:,} lacked “{words.shorten(name)}”" for name, count in lacking.items()]
    return AlarmText(
        message=f"Of the latest {words.count(items, 'item')} of {title}, {words.listing(each)} or "
        f"had it in a form that cannot be read, so they went to people. When it was certified, "
        f"{words.percent(usual)} lacked a signal.",
        action="Have the application send the signal again, in its old form. If it is gone for "
        "good, publish a policy without it, or wait for the next attempt to propose one.",
    )


REVIEW_CAUSES = {
    "missing_signal": "Items that lack a signal go to people, so see to that alarm first.",
    "refusal_rate": "Items without a usable answer go to people, so see to that alarm first.",
}
"""The alarms that can account for a rise in reviews."""


def review_rate(title: str, counts: Pair, sizes: Pair, cause: str | None) -> AlarmText:
    changed = "The policy is the same, so the items have changed. Find out how."
    return AlarmText(
        message=f"{title} sent to people {_share_rose(counts, sizes)}.",
        action=f"{REVIEW_CAUSES[cause] if cause else changed} Check that the reviewers "
        "can keep up.",
    )
