"""Known answers, and slipping them in among real tasks."""

from collections.abc import Sequence

from truing.errors import InputError
from truing.policy.question import Question
from truing.policy.rows import Rows
from truing.policy.structures import Structure
from truing.policy.values import NOT_PRESENT
from truing.review.queries import items, known_answers
from truing.review.queries.claims import Shown
from truing.review.queries.known_answers import KnownAnswerRow, NewKnownAnswer, SeedSearch
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.settings.budget import MIN_TASKS_PER_WEEK
from truing.stats.stamping import PROBE_RATE
from truing.store.draws import draws
from truing.store.rows import DecisionRef
from truing.store.times import DAY
from truing.store.transaction import Transaction

FORGOTTEN_AFTER = 90 * DAY  # a person may then meet an item again
_MAX_SEED_CHANCE = 0.5
# For each character, the one that a scanner is likely to take it for.
_MISREAD_AS = dict(zip("0123456789ilos", "87789658311105", strict=True))


def add_known_answers(
    tx: Transaction,
    question: Question,
    given: Sequence[tuple[str, str, str | None]],
    time: int,
    *,
    source: str,
) -> None:
    """Keep items' true answers for seeding, in place of any earlier ones. Store content first.

    Each is an item, its answer and perhaps a plausible mistake. Failing that, the model's own is
    taken, if it made one.
    """
    names, rows = [item for item, _, _ in given], []
    said, shapes = items.model_answers(tx, names, question.name), items.content_shapes(tx, names)
    for item, value, wrong in given:
        answer, region = said[item]
        mistakes = (each for each in (wrong, answer) if each and not question.is_right(each, value))
        rank = draws(tx, "known").one(item)
        rows.append(NewKnownAnswer(item, value, next(mistakes, None), region, shapes[item], rank))
    known_answers.save(tx, question.name, rows, time, source)


def promote(session: ReviewerSession, decision: DecisionRef, ruling: str) -> None:
    """Make a ruling a known answer.

    With it go the fields on which an audit and the model agreed, so that the item is seeded whole.
    """
    agreed = items.confirmed_by_audits(session.tx, decision.item, decision.id)
    for name, value in [(decision.question, ruling), *agreed.items()]:
        question = session.question(name)
        known = [(decision.item, value, None)]
        add_known_answers(session.tx, question, known, session.now, source="adjudication")


def draw_seeds(
    session: ReviewerSession, real: list[TaskRow], shown: Shown
) -> list[tuple[KnownAnswerRow, Shown]]:
    """Give the known answers, usually none, to hand out before an item, and what each shows.

    They match the real tasks in their questions, form of content and blindness, and come at random
    among a person's work, so that nothing sets them apart. Half the time, one of their suggestions
    is a trap: it is deliberately wrong.
    """
    if real[0].purpose == "adjudication" or not session.settings.seeds_per_week:
        return []
    probing = session.probing and shown == "suggestion"
    if probing:
        chance = PROBE_RATE
    else:
        tasks_per_week = max(session.tasks_per_week, MIN_TASKS_PER_WEEK)
        chance = session.settings.seeds_per_week / tasks_per_week * len(real)
    # Divided by the chance, the draw is below 1 when a seed is due, and is then uniform again.
    draw = draws(session.tx, "seed").one(session.draw_key) / min(chance, _MAX_SEED_CHANCE)
    if draw >= 1:
        return []
    seeds = _pick_item(session, real, shown)
    if not seeds or not all(_is_valid_answer(session, known, known.value) for known in seeds):
        return []
    trap = None
    if shown == "suggestion" and (probing or draw < 0.5):
        trap = seeds[int(draws(session.tx, "trap").one(session.draw_key) * len(seeds))]
    return [
        (known, "trap" if known is trap and _mistake(session, known) is not None else shown)
        for known in seeds
    ]


def _pick_item(session: ReviewerSession, real: list[TaskRow], shown: Shown) -> list[KnownAnswerRow]:
    """List the known answers of a random item that could pass for the real one."""
    search = SeedSearch(
        question=real[0].question,
        questions=[task.question for task in real],
        content_shape=items.content_shapes(session.tx, [real[0].item])[real[0].item],
        blind=shown == "nothing",
        without_region=real[0].region is None,
        me=session.name,
        forgotten_before=session.now - FORGOTTEN_AFTER,
        start_rank=draws(session.tx, "pick").one(session.draw_key),
    )
    found = known_answers.pick_item(session.tx, search, count_real_tasks=True)
    if not found and session.probing:
        # With nothing unseen left, a suspect may get an item that they once really reviewed: to
        # recognise it can only help them.
        return known_answers.pick_item(session.tx, search, count_real_tasks=False)
    return found


def _is_valid_answer(session: ReviewerSession, known: KnownAnswerRow, answer: str) -> bool:
    """Say whether an answer can still be given, since a question's labels may have changed."""
    question = session.question(known.question)
    try:
        return answer == question.parse_answer(answer) or not question.has_label_list
    except InputError:
        return False


def suggestion(session: ReviewerSession, known: KnownAnswerRow, shown: Shown) -> str | None:
    """Give what a seeded task suggests."""
    return _mistake(session, known) if shown == "trap" else known.value


def _mistake(session: ReviewerSession, known: KnownAnswerRow) -> str | None:
    """Give a wrong answer such as a model gives, always the same one, if there is one."""
    if known.wrong is not None and _is_valid_answer(session, known, known.wrong):
        return known.wrong
    question, value = session.question(known.question), known.value
    if question.has_label_list:
        # Labels that share a word are those that a model confuses.
        others = [label for label in question.labels if not question.is_right(label, value)]
        options = [label for label in others if _words(label) & _words(value)] or others
    elif value == NOT_PRESENT:
        return None
    elif question.structure:
        options = _wrong_parts(question, question.structure, value)
    else:
        options = _misreadings(question, value)
    choice = draws(session.tx, "mistake").one(known.item)
    return options[int(choice * len(options))] if options else None


def _words(label: str) -> set[str]:
    return set(label.casefold().replace("_", " ").split())


def _wrong_parts(question: Question, structure: Structure, value: str) -> list[str]:
    """Give the value with one tag or line left out, one tag added, or one member misread."""
    parts = structure.parts(value) or []
    options = [parts[:at] + parts[at + 1 :] for at in range(len(parts)) if len(parts) > 1]
    options += [[*parts, tag] for tag in question.tags if tag not in parts]
    if isinstance(structure, Rows):
        options += [
            [*parts[:at], line | {name: misread}, *parts[at + 1 :]]
            for at, line in enumerate(parts)
            for name, text in line.items()
            for misread in _misreadings(structure.member(name), text)[-1:]
        ]
    return [structure.stored(structure.write(each)) for each in options]


def _misreadings(question: Question, value: str) -> list[str]:
    """Give the value with one character misread or, failing that, dropped."""
    places = range(min(len(value), 100))
    digits = [at for at in places if value[at].isdigit()]
    options = [
        value[:at] + _MISREAD_AS.get(value[at].lower(), "") + value[at + 1 :]
        for at in digits or places
    ]
    return [each for each in options if each and not question.same(each, value)]
