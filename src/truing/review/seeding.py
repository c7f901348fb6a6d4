"""Known answers, and slipping them in among real tasks."""

from typing import Any

from truing.policy.question import NOT_PRESENT, Question
from truing.review.eligibility import unless
from truing.review.session import ReviewerSession
from truing.stats.stamping import PROBE_RATE
from truing.store.draws import draws
from truing.store.tasks import STILL_OPEN
from truing.store.times import DAY
from truing.store.transaction import Transaction

_FORGOTTEN = 90 * DAY  # after which a person may meet an item again
_LEAST_PACE = 100  # tasks a week, taken of someone who has only just begun

_MET = """c.reviewer = :me AND (c.until > :forgotten OR c.state = 'held')
    AND (:strict OR c.known_id IS NOT NULL)"""
_USABLE = f"""SELECT k.item FROM known_answers k
    WHERE k.value IS NOT NULL AND k.question = :question AND k.look = :look AND k.rank {{}} :start
        AND (:blind OR (k.region IS NULL) = :plain)
        AND {unless(_MET, item="k.item")}
        AND (SELECT count(value) FROM known_answers
            WHERE item = k.item AND question IN [:questions]) = :count
        AND (SELECT 1 FROM guidance g WHERE g.item = k.item LIMIT 1) IS NULL
        AND (SELECT 1 FROM decisions d WHERE d.item = k.item AND (SELECT 1 FROM tasks
            WHERE decision_id = d.id AND {STILL_OPEN} LIMIT 1) = 1 LIMIT 1) IS NULL
    ORDER BY k.rank LIMIT 1"""
_LOOKALIKES = dict(zip("0123456789ilos", "87789658311105", strict=True))


def add_known_answer(
    tx: Transaction,
    question: Question,
    item: str,
    value: str,
    time: int,
    *,
    source: str,
    wrong: str | None = None,
) -> None:
    """Keep an item's true answer for seeding, in place of any earlier one. Store its content first.

    `wrong` is a plausible mistake. The model's own is taken, if it made one.
    """
    decided = tx.row(
        "SELECT answer, region FROM decisions WHERE item = ? AND question = ?",
        (item, question.name),
    )
    answer, region = decided or (None, None)
    mistakes = [each for each in (wrong, answer) if each and not question.same(each, value)]
    rank = draws(tx, "known").one(item)
    tx.execute(
        """INSERT INTO known_answers
            (item, question, time, source, value, wrong, region, look, rank)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (item, question) DO UPDATE SET time = excluded.time, source = excluded.source,
            value = excluded.value, wrong = excluded.wrong, look = excluded.look""",
        (
            item,
            question.name,
            time,
            source,
            value,
            next(iter(mistakes), None),
            region,
            _look(tx, item),
            rank,
        ),
    )


def promote(desk: ReviewerSession, decision: Any, ruling: str) -> None:
    """Make a ruling a known answer.

    With it go the fields on which an audit and the model agreed, so that the item is seeded whole.
    """
    agreed = desk.tx.execute(
        """SELECT d.question, d.predicted FROM decisions d WHERE d.item = ? AND d.id <> ?
            AND (SELECT correct FROM audits WHERE decision_id = d.id)""",
        (decision.item, decision.id),
    ).fetchall()
    for name, value in [(decision.question, ruling), *agreed]:
        question = desk.question(name)
        add_known_answer(desk.tx, question, decision.item, value, desk.now, source="adjudication")


def _look(tx: Transaction, item: str) -> str:
    """Describe an item's outline: text, named values or neither, and with or without files."""
    [(opening, files)] = tx.execute(
        """SELECT (SELECT substr(body, 1, 1) FROM contents WHERE item = :item),
            EXISTS (SELECT 1 FROM attachments WHERE item = :item)""",
        {"item": item},
    ).fetchall()
    return {None: "bare", "{": "values"}.get(opening, "text") + (" files" if files else "")


def known_answer(tx: Transaction, known_id: int) -> Any:
    """Give a known answer, or None if it has been withdrawn."""
    return tx.row("SELECT * FROM known_answers WHERE id = ? AND value IS NOT NULL", (known_id,))


def draw_seeds(desk: ReviewerSession, real: list[Any], shown: str) -> list[tuple[Any, str]]:
    """Give the known answers, usually none, to hand out before an item, and what each shows.

    They copy its tasks' questions, look and blindness, and come at random among a person's work,
    so that nothing sets them apart. Half the time, one of their suggestions is a trap.
    """
    if real[0].purpose == "adjudication" or not desk.settings.seeds_per_week:
        return []
    probing = desk.probing and shown == "suggestion"
    rate = PROBE_RATE if probing else desk.settings.seeds_per_week / max(desk.pace, _LEAST_PACE)
    turn = f"{desk.claims} {desk.name}"
    luck = draws(desk.tx, "seed").one(turn) / min(rate if probing else rate * len(real), 0.5)
    if luck >= 1:
        return []
    questions = [task.question for task in real]
    item = _pick(desk, real[0], questions, shown, draws(desk.tx, "pick").one(turn))
    fields = desk.tx.rows("SELECT * FROM known_answers WHERE item = ? ORDER BY id", (item or "",))
    fields = [each for each in fields if each.question in questions]
    if not fields or not all(_is_on_offer(desk, each, each.value) for each in fields):
        return []
    trap = None
    if shown == "suggestion" and (probing or luck < 0.5):
        trap = fields[int(draws(desk.tx, "trap").one(turn) * len(fields))]
    return [
        (each, "trap" if each is trap and _mistake(desk, each) is not None else shown)
        for each in fields
    ]


def _pick(
    desk: ReviewerSession, real: Any, questions: list[str], shown: str, start: float
) -> str | None:
    wanted = {
        "question": real.question,
        "questions": desk.tx.list(questions),
        "count": len(questions),
        "look": _look(desk.tx, real.item),
        "blind": shown == "nothing",
        "plain": real.region is None,
        "me": desk.name,
        "forgotten": desk.now - _FORGOTTEN,
        "start": start,
    }
    # With nothing unseen left, a suspect may get an item that they once really reviewed: to
    # recognise it can only help them.
    for strict in (True, False) if desk.probing else (True,):
        for side in (">=", "<"):
            if item := desk.tx.value(_USABLE.format(side), {**wanted, "strict": strict}):
                return str(item)
    return None


def _is_on_offer(desk: ReviewerSession, known: Any, answer: str) -> bool:
    labels = desk.question(known.question).labels
    return not labels or answer in labels


def suggestion(desk: ReviewerSession, known: Any, shown: str) -> str | None:
    """Give what a seeded task suggests."""
    return _mistake(desk, known) if shown == "trap" else str(known.value)


def _mistake(desk: ReviewerSession, known: Any) -> str | None:
    """Give a wrong answer such as a model gives, always the same one, if there is one."""
    if known.wrong is not None and _is_on_offer(desk, known, known.wrong):
        return str(known.wrong)
    question, value = desk.question(known.question), known.value
    if question.labels:
        # Labels that share a word are those that a model confuses.
        others = [label for label in question.labels if label != value]
        options = [label for label in others if _words(label) & _words(value)] or others
    elif value == NOT_PRESENT:
        return None
    else:
        options = _misreadings(question, value)
    choice = draws(desk.tx, "mistake").one(known.item)
    return options[int(choice * len(options))] if options else None


def _words(label: str) -> set[str]:
    return set(label.casefold().replace("_", " ").split())


def _misreadings(question: Question, value: str) -> list[str]:
    """Give the value with one character misread or, failing that, dropped."""
    places = range(min(len(value), 100))
    digits = [at for at in places if value[at].isdigit()]
    options = [
        value[:at] + _LOOKALIKES.get(value[at].lower(), "") + value[at + 1 :]
        for at in digits or places
    ]
    return [each for each in options if each and not question.same(each, value)]
