"""What keeps a person from a task, as conditions in SQL on a task `t` and a claim `c` on its item.

They take their parameters from `person`.
"""

from typing import Any

from truing.review.session import ReviewerSession
from truing.store.times import DAY, WEEK

NEVER = 2**62
_PATIENCE = 3 * DAY  # well inside the week after which an unsettled audit counts as an error


def others_review(questions: str) -> str:
    """Give the condition that someone else has answered any of some questions in the last month."""
    return f"""(SELECT 1 FROM review_counts r WHERE r.question IN ({questions})
        AND r.measure = 'work' AND r.day >= :lately AND r.reviewer <> :me
        AND r.detail = '"answered"' LIMIT 1) IS NOT NULL"""


TAKEN = "c.task_id = t.id AND c.state = 'held' AND c.until > :now"
SKIPPED = "c.task_id = t.id AND c.state = 'skipped' AND c.until > :now AND c.reviewer = :me"

# Were the only reviewer barred by a task that they finished before this question was even put to
# the model, the audits of exactly the doubtful items would go unanswered.
EXPOSED = f"""c.exposed AND NOT (t.purpose = 'audit' AND c.state = 'answered'
    AND c.question <> t.question AND c.until <= t.time
    AND NOT {others_review("c.question, t.question")})"""
"""The claim showed so much that an answer to the task would not be blind."""

_ANSWERED = "c.state = 'answered' AND c.question = t.question"
_STILL_BLIND = "c.state = 'held' AND c.until > :now AND c.shown = 'nothing'"
_AT_STAKE = """c.task_id IS NOT NULL AND (SELECT a.value IS NOT NULL
    AND (a.purpose = 'audit' OR a.purpose = 'review' AND NOT :alone)
    FROM answers a WHERE a.id = c.answer_id)"""
INELIGIBLE = f"""c.reviewer = :me AND CASE t.purpose
    WHEN 'audit' THEN t.time > :stale AND NOT :alone AND {EXPOSED}
    WHEN 'second' THEN c.exposed OR {_ANSWERED}
    WHEN 'adjudication' THEN {_STILL_BLIND}
        OR {_ANSWERED} AND (NOT :alone AND t.time > :stuck OR {_AT_STAKE})
    ELSE FALSE END"""
"""The person has seen or said too much.

So that nothing is stranded, the bar on an audit lifts after a week, or in a team of one, but the
answer is then no evidence. Where too few can adjudicate, the second reviewer or whoever was
unsure may rule after three days. Nobody ever rules on the answer that they gave to an audit.
"""


def unless(*bars: str, item: str = "t.item") -> str:
    """Give the condition that no claim on an item meets any of `bars`."""
    # PostgreSQL may turn NOT EXISTS into a scan of all claims. And, planning while the table is
    # small, it may look them up by reviewer unless CASE leaves it only the item to go by.
    barred = " OR ".join(f"({bar})" for bar in bars)
    return f"""(SELECT 1 FROM claims c WHERE c.item = {item}
        AND CASE WHEN {barred} THEN TRUE ELSE FALSE END LIMIT 1) IS NULL"""


def sight(desk: ReviewerSession) -> dict[str, Any]:
    """Give the parameters of `EXPOSED` and `others_review`."""
    return {"me": desk.name, "lately": desk.now // DAY - 30}


def person(desk: ReviewerSession, *, rulings: bool) -> dict[str, Any]:
    """Give the parameters of all the bars."""
    stuck = desk.now - _PATIENCE if rulings and desk.short_handed else -NEVER
    more = {"now": desk.now, "stale": desk.now - WEEK, "stuck": stuck, "alone": desk.alone}
    return sight(desk) | more
