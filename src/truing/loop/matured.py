"""Reading the truth of a forecaster's matured items, which is a full count and not a sample."""

from __future__ import annotations

from typing import Any, NamedTuple

from truing.loop import audit_queries, queries
from truing.loop.audits import Audits
from truing.loop.forecaster import WatchedForecaster
from truing.store.audit_state import AuditState
from truing.store.labels import Label
from truing.store.times import DAY
from truing.store.truths import Declarations, read_cases

MOST_ROWS = 100_000
"""More items than this would tell little more, so a random share of them is read."""


class MaturedDays(NamedTuple):
    """A forecaster's decisions of the time for which outcomes are complete."""

    since: int
    until: int
    """The last moment, which is included."""
    share: float
    """The share of them that is read. Their ids alone choose which."""


def matured_days(
    forecaster: WatchedForecaster, since: int, most: int = MOST_ROWS
) -> MaturedDays | None:
    """Give the matured time from `since` on, or None if it holds none of the forecaster's items."""
    turn = forecaster.turn
    if (until := turn.matured_until) is None or until < since:
        return None
    days = queries.daily_totals(turn.tx, turn.name, since // DAY, until // DAY)
    items = sum(day.decisions for day in days if day.forecaster_id == forecaster.id)
    return MaturedDays(since, until, min(1.0, most / items)) if items else None


def read_matured(
    forecaster: WatchedForecaster, days: MaturedDays, *, for_flag: bool = False
) -> Audits:
    """Read every item of some matured days as if it were an audit, each with the same weight.

    They include the audited items, so never add them to the audits. An item whose truth is unknown,
    such as one that was blocked, is opened and unresolved. The column ``fair`` marks those that
    would have had a label whatever their truth, and ``answered`` those that a person or a
    declaration speaks of.
    """
    turn, declarations = forecaster.turn, forecaster.turn.declarations
    last_decision = min(each.last_decision for each in declarations.values())
    found = audit_queries.matured_columns(turn.tx, turn.name, forecaster.id, *days, last_decision)
    keys = [*zip(*(found[name] for name in ("id", "time", "route", "answer")), strict=True)]
    cases, right = read_cases(turn.tx, keys), turn.state.question.is_right
    labels = [
        case.counted(declarations, turn.state.question, predicted, for_flag=for_flag)
        for case, predicted in zip(cases, found["predicted"], strict=True)
    ]
    values = [label and label.value for label in labels]
    ones, nothing = [1.0] * len(cases), [None] * len(cases)
    judged: dict[str, Any] = {
        "state": [AuditState.of_label(e.value) if e else AuditState.OPENED for e in labels],
        "label": values,
        "wrong": [
            None if None in (answer, value) else answer != value and not right(answer, value)
            for answer, value in zip(found["answer"], values, strict=True)
        ],
        "door": [*map(_door, labels)],
        "actor": [_declarer(declarations, case.given) for case in cases],
        "fair": [
            audited or route == "manual" or (route == "automate" and answer in declarations)
            for (_, _, route, answer), audited in zip(keys, found["audited"], strict=True)
        ],
        "answered": [case.giver == "person" or case.is_covered(declarations) for case in cases],
        **dict.fromkeys(("inclusion", "base_rate"), ones),
        **dict.fromkeys(("label_import", "own_error"), nothing),
    }
    return Audits(turn.state.question, found | judged)


def _door(label: Label | None) -> str | None:
    if label is None or label.source in ("outcome", "import"):
        return label.source if label else None
    return "queue" if label.blind or label.source == "adjudication" else "review"


def _declarer(declarations: Declarations, given: str | None) -> str | None:
    return declarations[given].actor if given and given in declarations else None
