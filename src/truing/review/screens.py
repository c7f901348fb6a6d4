"""What the review, adjudication and guidance screens show, and the rules of working on them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from truing.accounts.people import User
from truing.errors import ConflictError, NotFoundError
from truing.policy.question import NOT_PRESENT, Question
from truing.policy.values import parse_money, read_dates, text_key
from truing.review import claims, leases, replies
from truing.review.guidance import Guidance, read_guidance
from truing.review.lanes import IdleReason, Lanes
from truing.review.page_images import DRAWN_TYPES, count_pages
from truing.review.queries import items
from truing.review.records import Review, latest_rulings
from truing.review.session import ReviewerSession, ReviewerSessions
from truing.review.task import Reply, Task
from truing.settings.question import QuestionSettings
from truing.store.contents import read_content
from truing.store.controls.cache import active_config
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


class TypedValue(NamedTuple):
    """What can be said of a value before it is submitted."""

    corrects: bool
    """Whether it differs from the suggestion on the screen."""
    problem: str | None
    """Why it may be mistyped."""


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
    views = [
        TaskView(
            task,
            config.question(tx, task.question).settings,
            read_guidance(tx, task.question, not_about=item)[:_GUIDANCE_BESIDE_A_TASK],
        )
        for task in tasks
    ]
    return ItemView(item, read_content(tx, item), count_attached_pages(tx, item), views)


def submit_item(sessions: ReviewerSessions, name: str, given: Sequence[Reply]) -> None:
    """Record the replies for an item. If some conflict, record the others and then raise.

    One field that is no longer wanted must not cost the reviewer their other answers.
    """

    def submit(some: Sequence[Reply]) -> None:
        sessions.write(name, lambda session: replies.submit(session, some))

    try:
        submit(given)
    except ConflictError:
        if len(given) > 1:
            for reply in given:
                with suppress(ConflictError):
                    submit([reply])
        raise


def renew_leases(session: ReviewerSession, task_ids: Collection[str]) -> list[str]:
    """Renew the person's leases, and list the tasks that they can no longer answer."""
    lost = []
    for task_id in dict.fromkeys(task_ids):
        claim = leases.find_claim(session, task_id)
        if claim is None or leases.renew(session, claim) is None:
            lost.append(task_id)
    return lost


def check_typed_value(session: ReviewerSession, task_id: str, value: str) -> TypedValue:
    """Look at a value that a person has typed for a task that they hold."""
    task = leases.task_in_hand(session, task_id)
    question = session.question(task.question)
    # Compared with the suggestion shown, never the model's answer: this must reveal nothing new.
    corrects = task.suggestion is not None and not question.same(value, task.suggestion)
    problem = None if value == NOT_PRESENT else _typing_problem(question, text_key(value))
    return TypedValue(corrects, problem)


def _typing_problem(question: Question, text: str) -> str | None:
    if question.field_type == "money" and parse_money(text, question.locale) is None:
        return "That is not plainly one amount. Write it as 1250.00"
    if question.field_type == "date" and len(read_dates(text, question.locale)) != 1:
        return "That is not plainly one date. Write it as 2025-03-31"
    return None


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
        if user.questions is None or name in user.questions:
            settings, published = config.question(tx, name).settings, read_guidance(tx, name)
            if settings.review.guidance or published:
                questions.append((name, settings, published))
    may_publish = not user.roles.isdisjoint({"adjudicator", "owner"})
    # Only their own: another's ruling would give away an item that they may yet review blind.
    rulings = latest_rulings(tx, user.name, _OWN_RULINGS_LISTED) if may_publish else []
    with_content = [(ruling, read_content(tx, ruling.item)) for ruling in rulings]
    return GuidancePage(questions, with_content, may_publish)
