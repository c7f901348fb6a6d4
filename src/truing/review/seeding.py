"""Known answers, and slipping them in among real tasks."""

from typing import Any

from truing.policy.question import Question
from truing.review.desk import Desk
from truing.stats.stamping import PROBE_RATE
from truing.store.draws import draws
from truing.store.labels import ABSENT, same
from truing.store.times import DAY
from truing.store.transaction import Transaction

_FORGOTTEN = 90 * DAY  # after which a person may meet an item again
_LEAST_PACE = 100  # tasks a week, taken of someone who has only just begun

_USABLE = """SELECT k.* FROM known_answers k
    WHERE k.value IS NOT NULL AND k.question = :question AND k.look = :look AND k.rank {} :start
        AND (:blind OR (k.region IS NULL) = :plain) AND k.item <> :item
        AND (SELECT 1 FROM claims c WHERE c.item = k.item AND c.reviewer = :me
            AND (c.until > :forgotten OR c.state = 'held') LIMIT 1) IS NULL
        AND (SELECT 1 FROM guidance g WHERE g.item = k.item LIMIT 1) IS NULL
        AND (SELECT 1 FROM decisions d JOIN tasks t ON t.decision_id = d.id
            WHERE d.item = k.item AND t.state = 'open' LIMIT 1) IS NULL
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
    mistakes = [each for each in (wrong, answer) if each and not same(question, each, value)]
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


def draw_seeds(desk: Desk, real: Any, shown: str, *, whole_item: bool) -> list[tuple[Any, str]]:
    """Give the known answers, usually none, to hand out before a real task, and what each shows.

    They copy that task's question, look and blindness, and come at random among a person's
    tasks, so that nothing sets them apart. Half of those with a suggestion are traps.
    """
    if shown == "answers" or not desk.settings.seeds_per_week:
        return []
    probing = desk.probing and shown == "suggestion"
    rate = PROBE_RATE if probing else desk.settings.seeds_per_week / max(desk.pace, _LEAST_PACE)
    turn = f"{desk.claims} {desk.name}"
    luck = draws(desk.tx, "seed").one(turn) / min(rate, 0.5)
    if luck >= 1 or not (known := _pick(desk, real, shown, draws(desk.tx, "pick").one(turn))):
        return []
    trap = shown == "suggestion" and (probing or luck < 0.5) and _mistake(desk, known) is not None
    fields = [known]
    if whole_item:
        fields = desk.tx.rows(
            "SELECT * FROM known_answers WHERE item = ? AND value IS NOT NULL ORDER BY id",
            (known.item,),
        )
    return [
        (each, "trap" if trap and each.id == known.id else shown)
        for each in fields
        if desk.may_answer(each.question) and _is_on_offer(desk, each, each.value)
    ]


def _pick(desk: Desk, real: Any, shown: str, start: float) -> Any:
    wanted = {
        "question": real.question,
        "item": real.item,
        "look": _look(desk.tx, real.item),
        "blind": shown == "nothing",
        "plain": real.region is None,
        "me": desk.name,
        "forgotten": desk.now - _FORGOTTEN,
        "start": start,
    }
    return desk.tx.row(_USABLE.format(">="), wanted) or desk.tx.row(_USABLE.format("<"), wanted)


def _is_on_offer(desk: Desk, known: Any, answer: str) -> bool:
    labels = desk.question(known.question).labels
    return not labels or answer in labels


def suggestion(desk: Desk, known: Any, shown: str) -> str | None:
    """Give what a seeded task suggests."""
    return _mistake(desk, known) if shown == "trap" else str(known.value)


def _mistake(desk: Desk, known: Any) -> str | None:
    """Give a wrong answer such as a model gives, always the same one, if there is one."""
    if known.wrong is not None and _is_on_offer(desk, known, known.wrong):
        return str(known.wrong)
    question, value = desk.question(known.question), known.value
    if question.labels:
        # Labels that share a word are those that a model confuses.
        others = [label for label in question.labels if label != value]
        options = [label for label in others if _words(label) & _words(value)] or others
    elif value == ABSENT:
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
    return [each for each in options if each and not same(question, each, value)]
