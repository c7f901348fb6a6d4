"""Choosing what to hand out: the mix of purposes, and how much of an item is shown."""

from collections import deque
from collections.abc import Iterable, Sequence

from truing.errors import InputError, did_you_mean
from truing.review import seeding
from truing.review.lanes import Lanes, in_turn, needless_reviews
from truing.review.leases import hand_back_lapsed, lease, lease_seed, ticket_for
from truing.review.queries import claims
from truing.review.queries.claims import Shown
from truing.review.queries.eligibility import END_OF_TIME
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.review.task import Task
from truing.store.draws import draws
from truing.store.tasks import Purpose

REVIEWS: tuple[Purpose, ...] = ("audit", "review", "second")
RULINGS: tuple[Purpose, ...] = ("adjudication",)

# The lane is drawn afresh for each task, so that no backlog starves another and a task's place
# in the day does not give its purpose away.
_SHARES: dict[Purpose, int] = {"audit": 4, "review": 4, "second": 1, "adjudication": 1}


def review_purposes(given: str | Iterable[str] | None) -> list[Purpose]:
    """Check the purposes that a reviewer asks for. None means all of them."""
    if given is None:
        return [*REVIEWS]
    names = [given] if isinstance(given, str) else [*given]
    for name in names:
        if name not in REVIEWS:
            hint = did_you_mean(name, REVIEWS)
            raise InputError(f"Reviewers have no tasks with the purpose {name!r}. {hint}")
    return [purpose for purpose in REVIEWS if purpose in names]


def claim(
    session: ReviewerSession, purposes: Sequence[Purpose], limit: int, queued_by: int = END_OF_TIME
) -> list[Task]:
    """Lease up to `limit` tasks, one by one."""
    hand_back_lapsed(session.tx, session.now)
    lanes, leased, real = Lanes(session, queued_by), list[Task](), dict[str, TaskRow]()
    # The tasks that have been read ahead from each lane.
    ahead = {purpose: deque[TaskRow]() for purpose in purposes if purpose in lanes.waiting}

    def first(purpose: Purpose) -> TaskRow | None:
        if not ahead[purpose]:
            ahead[purpose].extend(lanes.front(purpose, limit - len(leased)))
        return ahead[purpose][0] if ahead[purpose] else None

    while ahead and len(leased) < limit:
        purpose = draw_lane(session, [*ahead])
        if not (task := first(purpose)):
            del ahead[purpose]
            continue
        if purpose == "review" and task.audited and "audit" in ahead:
            audit = first("audit")
            if audit and audit.decision_id == task.decision_id:
                ahead[purpose].popleft()
                task = audit  # whose turn has come too, and which answers both
        shown = _what_to_show(session, [task])
        if shown == "suggestion" and _item_has_blind_task(lanes, task):
            shown = "nothing"
        if seeds := _lease_seeds(session, [task], shown):
            leased += seeds
        else:
            leased.append(lease(session, ahead[task.purpose].popleft(), shown))
            real[leased[-1].id] = task
    if needless := needless_reviews(real):
        claims.delete(session.tx, session.name, needless)
    return [task for task in leased if task.id not in needless]


def claim_item(session: ReviewerSession, purposes: Sequence[Purpose]) -> list[Task]:
    """Lease those of one item's free tasks whose turn it is. An item is blind as a whole."""
    hand_back_lapsed(session.tx, session.now)
    lanes = Lanes(session)
    untried = [purpose for purpose in purposes if purpose in lanes.waiting]
    while untried:
        purpose = draw_lane(session, untried)
        if not (front := lanes.front(purpose, 1)):
            untried.remove(purpose)
            continue
        item = front[0].item
        of_item = lanes.on_items([item], rulings=purpose == "adjudication")
        audited = purpose != "audit" and any(task.purpose == "audit" for task in of_item)
        if audited and [task.item for task in lanes.front("audit", 1)] == [item]:
            purpose = "audit"  # whose turn has come too, so the item need be read only once
        tasks, shown = in_turn(of_item, purpose), _what_to_show(session, of_item)
        seeds = _lease_seeds(session, tasks, shown)
        return seeds or [lease(session, task, shown) for task in tasks]
    return []


def note_exposure(session: ReviewerSession, items: Sequence[str]) -> None:
    """Record that the person has seen some items' answers, and cannot review them blind."""
    tickets = {ticket_for(session.tx, f"sighting {item}"): item for item in items}
    claims.add_exposures(session.tx, session.name, tickets, session.now)


def draw_lane(session: ReviewerSession, purposes: list[Purpose]) -> Purpose:
    """Draw the purpose of the next task."""
    if len(purposes) == 1:
        return purposes[0]
    weighted = [purpose for purpose in purposes for _ in range(_SHARES[purpose])]
    return weighted[int(draws(session.tx, "lane").one(session.draw_key) * len(weighted))]


def _item_has_blind_task(lanes: Lanes, task: TaskRow) -> bool:
    if {question for each in lanes.waiting.values() for question in each} == {task.question}:
        return False  # no other question is waiting, which saves the query
    return any(other.blind for other in lanes.on_items([task.item], rulings=False))


def _what_to_show(session: ReviewerSession, tasks: list[TaskRow]) -> Shown:
    item = tasks[0].item
    if tasks[0].purpose == "adjudication":
        return "doubt" if session.rules_on_own_audit(item) else "answers"
    if any(task.blind or task.answer is None for task in tasks):
        return "nothing"
    return "nothing" if claims.holds_blind_task(session.tx, session.name, item) else "suggestion"


def _lease_seeds(session: ReviewerSession, real: list[TaskRow], shown: Shown) -> list[Task]:
    return [lease_seed(session, *seed) for seed in seeding.draw_seeds(session, real, shown)]
