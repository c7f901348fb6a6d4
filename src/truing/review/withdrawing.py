"""Ending an item's wait without a person: at its deadline, or because it is cancelled.

Either withdraws only the plain review. Audits, second reviews and adjudications stay in the queue,
since why an item stopped waiting may depend on the truth.
"""

from collections.abc import Callable, Sequence

from truing.review.waits import count_defaults
from truing.settings.question import MODEL_ANSWER
from truing.store import tasks
from truing.store.controls.cache import QuestionState, active_config
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.labels import Answers, Source, resolve
from truing.store.reasons import add_reasons
from truing.store.steps import steps
from truing.store.times import HOUR
from truing.store.transaction import Transaction

_STEP = 2000
_MOST_OVERDUE = 1_000_000


def cancel(
    tx: Transaction, item: str, question: str | None, time: int, *, by: str, reason: str
) -> None:
    """Settle an item's waiting decisions, or only that for one question, with no answer."""
    for decision, *_ in tasks.unanswered(tx, tasks.decisions_for_people(tx, item)):
        if question in (None, decision.question):
            state = active_config(tx).question(tx, decision.question)
            _withdraw(tx, state, [(decision, None)], time, "cancelled")
            add_reasons(tx, "cancel", {(item, decision.question): reason}, time, str(by))


def answer_overdue(database: Database, now: Callable[[], int]) -> None:
    """Give each item that is past its deadline its default answer, if it may have one."""
    due = []
    with database.read() as tx:
        config = active_config(tx)
        for name in config.names(tx):
            if hours := config.question(tx, name).settings.deadline_hours:
                ids = tasks.overdue(tx, name, now() - int(hours * HOUR), _MOST_OVERDUE)
                due += [(name, some) for some in steps(ids, _STEP) if _defaults(tx, name, some)]
    for name, some in due:
        database.write(_answer_some, name, some, now())


def _answer_some(tx: Transaction, name: str, ids: Sequence[int], time: int) -> None:
    if defaults := _defaults(tx, name, ids):
        answers = [(each.decision, answer) for each, answer in defaults]
        _withdraw(tx, active_config(tx).question(tx, name), answers, time, "default")
        add_event(tx, "default", time, question=name, items=len(answers), certified=False)
        count_defaults(tx, name, time, [each.amount for each, _ in defaults])


def _withdraw(
    tx: Transaction, state: QuestionState, answers: Answers, time: int, source: Source
) -> None:
    resolve(tx, state.question, answers, time, source)
    tasks.withdraw_tasks(tx, [decision.id for decision, _ in answers], audits=False)


def _defaults(tx: Transaction, name: str, ids: Sequence[int]) -> list[tuple[tasks.Unanswered, str]]:
    """Give the default of each of some decisions that has one, and still has no answer."""
    state = active_config(tx).question(tx, name)
    return [
        (each, answer)
        for each in tasks.unanswered(tx, ids)
        if (answer := _default_answer(state, each)) is not None
    ]


def _default_answer(state: QuestionState, waiting: tasks.Unanswered) -> str | None:
    stated, controls = state.settings.default_answer, state.controls
    if stated != MODEL_ANSWER or stated in state.labels:
        return stated and state.question.parse_answer(stated)
    # Letting the model's answer stand would get round a pause, a stop or the application's rule.
    held = controls.paused or waiting.forecaster_id in controls.stops or waiting.review_asked
    return None if held else waiting.decision.answer
