"""What keeps a person from a task, as SQL conditions on a task `t` and a claim `c` on its item.

`parameters` supplies the values that the conditions name.
"""

from typing import Any

from truing.store.times import DAY, WEEK

END_OF_TIME = 2**62
"""Later than any stored time."""

# Well inside the week after which an unsettled audit counts as an error.
_WAIT_FOR_OUTSIDE_ADJUDICATOR = 3 * DAY


def others_have_answered(questions: str) -> str:
    """Write the condition that someone else has answered one of `questions` in the last month."""
    return f"""(SELECT 1 FROM review_counts r WHERE r.question IN ({questions})
        AND r.measure = 'work' AND r.day >= :month_ago_day AND r.reviewer <> :me
        AND r.detail = '"answered"' LIMIT 1) IS NOT NULL"""


# An audit answers its item's review too, so the review goes wherever the audit does.
_ON_TASK = "(c.task_id = t.id OR t.purpose = 'review' AND c.question = t.question)"
TAKEN = f"{_ON_TASK} AND c.state = 'held' AND c.until > :now"
"""True if anyone holds a lease on the task."""
SKIPPED = f"{_ON_TASK} AND c.state = 'skipped' AND c.until > :now AND c.reviewer = :me"
"""True if this reviewer has lately skipped the task."""

EXPOSED = f"""c.exposed AND NOT (t.purpose = 'audit' AND c.state = 'answered'
    AND c.question <> t.question AND c.until <= coalesce(t.due, t.time)
    AND NOT {others_have_answered("c.question, t.question")})"""
"""True if the claim showed a model's answer for the item, so that the task would not be blind.

There is one exception, for someone who is the only reviewer of both questions: a task on another
question, finished before this audit was offered, does not count. Otherwise the audits of exactly
the doubtful items would go unanswered.
"""

_ANSWERED_THIS_QUESTION = "c.state = 'answered' AND c.question = t.question"
_HOLDS_BLIND_TASK = "c.state = 'held' AND c.until > :now AND c.shown = 'nothing'"
_GAVE_DISPUTED_ANSWER = """c.task_id IS NOT NULL AND (SELECT a.value IS NOT NULL
    AND (a.purpose = 'audit' OR a.purpose = 'review' AND NOT :alone)
    FROM answers a WHERE a.id = c.answer_id)"""
INELIGIBLE = f"""c.reviewer = :me AND CASE t.purpose
    WHEN 'audit' THEN t.time > :week_ago AND NOT :alone AND {EXPOSED}
    WHEN 'second' THEN c.exposed OR {_ANSWERED_THIS_QUESTION}
    WHEN 'adjudication' THEN {_HOLDS_BLIND_TASK} OR {_ANSWERED_THIS_QUESTION}
        AND (NOT :alone AND t.time > :overdue_for_ruling OR {_GAVE_DISPUTED_ANSWER})
    ELSE FALSE END"""
"""True if this reviewer has seen the model's answer to a blind task, or would judge their own.

So that no task waits for ever, such a reviewer may take an audit after a week, or at once in a
team of one, but their answer is then no evidence. Where too few can adjudicate, the second
reviewer or whoever was unsure may rule after three days. Nobody ever rules on the answer that they
gave to an audit.
"""


def no_claim_where(*conditions: str, item: str = "t.item") -> str:
    """Write the condition that no claim on an item meets any of `conditions`."""
    # PostgreSQL may turn NOT EXISTS into a scan of all claims. And, planning while the table is
    # small, it may look them up by reviewer unless CASE leaves it only the item to go by.
    any_met = " OR ".join(f"({condition})" for condition in conditions)
    return f"""(SELECT 1 FROM claims c WHERE c.item = {item}
        AND CASE WHEN {any_met} THEN TRUE ELSE FALSE END LIMIT 1) IS NULL"""


def exposure_parameters(reviewer: str, now: int) -> dict[str, Any]:
    """Return the values that `EXPOSED` and `others_have_answered` name."""
    return {"me": reviewer, "month_ago_day": now // DAY - 30}


def parameters(reviewer: str, now: int, *, alone: bool, short_handed: bool) -> dict[str, Any]:
    """Return the values that all the conditions name. `ReviewerSession` explains the flags."""
    return exposure_parameters(reviewer, now) | {
        "now": now,
        "week_ago": now - WEEK,
        "overdue_for_ruling": now - _WAIT_FOR_OUTSIDE_ADJUDICATOR if short_handed else -END_OF_TIME,
        "alone": alone,
    }
