"""What the review, adjudication and guidance screens show, and the rules of working on them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from truing.accounts.people import User
from truing.errors import ConflictError, InputError, NotFoundError
from truing.review import claims, leases, replies
from truing.review.guidance import Guidance, read_guidance
from truing.review.lanes import IdleReason, Lanes
from truing.review.page_images import DRAWN_TYPES, count_pages
from truing.review.queries import items, reviewers
from truing.review.records import Review, latest_rulings
from truing.review.session import ReviewerSession, ReviewerSessions
from truing.review.task import Reply, Task
from truing.settings.question import QuestionSettings
from truing.store.contents import read_content
from truing.store.controls.cache import ActiveConfig, active_config
from truing.store.transaction import Transaction

_GUIDANCE_BESIDE_A_TASK = 12
_OWN_RULINGS_LISTED = 20


class TaskView(NamedTuple):
    """A task, with its question's settings and latest guidance."""

    task: Task
    settings: QuestionSettings
    guidance: list[Guidance]


class ItemView(NamedTuple):
    """An item and the tasks that a person holds on it."""

    item: str
    content: Any
    page_counts: dict[int, int]
    """How many pages each attachment has, by its position."""
    tasks: list[TaskView]
    error_classes: list[str]


class GuidancePage(NamedTuple):
    """The guidance that one person may read, and the rulings from which they may publish more."""

    questions: list[tuple[str, QuestionSettings, list[Guidance]]]
    rulings: list[tuple[Review, Any]]
    """Each comes with its item's content."""
    may_publish: bool


def take_item(
    session: ReviewerSession, in_hand: Collection[str], *, rulings: bool
) -> list[Task] | IdleReason:
    """Resume an item that the browser has lost, or lease a new one, or say why there is none."""
    purposes = claims.RULINGS if rulings else claims.REVIEWS
    return (
        leases.resume_item(session, set(in_hand), rulings)
        or claims.claim_item(session, purposes)
        or Lanes(session).why_idle(purposes)
    )


def view_item(tx: Transaction, tasks: list[Task]) -> ItemView:
    """Gather one item's tasks, in the order in which their questions were configured."""
    config, item = active_config(tx), tasks[0].item
    if len(tasks) > 1:
        order = {name: position for position, name in enumerate(config.names(tx))}
        tasks = sorted(tasks, key=lambda task: order[task.question])
    views = [_view_task(tx, config, task) for task in tasks]
    classes = [*config.settings.review.taxonomy]
    return ItemView(item, read_content(tx, item), count_attached_pages(tx, item), views, classes)


def view_tasks(tx: Transaction, tasks: list[Task]) -> list[TaskView]:
    """Gather what is shown beside some tasks, as it stands now."""
    config = active_config(tx)
    return [_view_task(tx, config, task) for task in tasks]


def _view_task(tx: Transaction, config: ActiveConfig, task: Task) -> TaskView:
    settings = config.question(tx, task.question).settings
    published = read_guidance(tx, task.question, not_about=task.item)
    return TaskView(task, settings, published[:_GUIDANCE_BESIDE_A_TASK])


def submit_item(sessions: ReviewerSessions, name: str, given: Sequence[Reply]) -> dict[str, str]:
    """Record the replies for an item, and map the task of each that was refused to the reason.

    One field that is no longer wanted must not cost the reviewer their other answers.
    """
    try:
        sessions.write(name, lambda session: replies.submit(session, given))
    except (ConflictError, InputError, NotFoundError) as error:
        if len(given) <= 1:
            return {reply.task_id: str(error) for reply in given}
        singly = (submit_item(sessions, name, [reply]) for reply in given)
        return {task_id: reason for refused in singly for task_id, reason in refused.items()}
    return {}


def renew_leases(session: ReviewerSession, task_ids: Collection[str]) -> list[Task]:
    """Renew the person's leases, and list those of the tasks that they can still answer."""
    found = (leases.find_claim(session, task_id) for task_id in dict.fromkeys(task_ids))
    return [task for claim in found if claim and (task := leases.renew(session, claim))]


def held_attachment(session: ReviewerSession, task_id: str, position: int) -> tuple[bytes, str]:
    """Return an attachment's bytes and media type, only to someone who holds a task on its item."""
    return read_attachment(session.tx, leases.task_in_hand(session, task_id).item, position)


def count_attached_pages(tx: Transaction, item: str) -> dict[int, int]:
    """Count the pages of each of an item's attachments, by its position."""
    return {
        position: count_pages(*read_attachment(tx, item, position)) if kind in DRAWN_TYPES else 1
        for position, kind in items.attachments(tx, item)
    }


def read_attachment(tx: Transaction, item: str, position: int) -> tuple[bytes, str]:
    """Return an attachment's bytes and media type, or raise NotFoundError."""
    if found := items.attachment_data(tx, item, position):
        return found
    raise NotFoundError("The item has no such attachment.")


def guidance_page(tx: Transaction, user: User) -> GuidancePage:
    """Gather the guidance on a person's questions and, for an adjudicator, their latest rulings."""
    config, questions = active_config(tx), []
    for name in config.names(tx):
        if user.may_see(name):
            settings, published = config.question(tx, name).settings, read_guidance(tx, name)
            if settings.review.guidance or published:
                questions.append((name, settings, published))
    may_publish = not user.roles.isdisjoint({"adjudicator", "owner"})
    # Only their own: another's ruling would give away an item that they may yet review blind.
    recorded = reviewers.find(tx, user.name) or user  # under their first name, if renamed
    rulings = latest_rulings(tx, recorded.name, _OWN_RULINGS_LISTED) if may_publish else []
    with_content = [(ruling, read_content(tx, ruling.item)) for ruling in rulings]
    return GuidancePage(questions, with_content, may_publish)
