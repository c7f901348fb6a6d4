"""Recording a whole table: its decisions, or another forecaster's scores."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truing.intake.checked_table import CheckedTable, spelt
from truing.policy.policy import ROUTES
from truing.policy.scores import Coded
from truing.stats.arrays import Floats, Ints
from truing.store import contents, decisions
from truing.store.controls.cache import ActivePolicy, active_config
from truing.store.controls.forecasters import identify
from truing.store.controls.traffic import ready_to_decide
from truing.store.draws import draws
from truing.store.facets import Facets
from truing.store.salted_hashes import seal
from truing.store.transaction import Transaction

STEP = 25_000
"""Rows to a transaction, so that other writers never wait long."""
RESULTS = pl.Schema(
    {
        "route": pl.String,
        "answer": pl.String,
        "calibrated": pl.Float64,
        "policy_version": pl.Int64,
        "audited": pl.Boolean,
    }
)


def step_for(sheet: CheckedTable) -> int:
    """Give the rows to a transaction, fewer where each has a long vector."""
    vectors = sheet.scored.probabilities
    return STEP if vectors is None else max(1, min(STEP, 2_000_000 // vectors.shape[1]))


def as_rows(columns: Mapping[str, Any]) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Give the names and rows to insert. A column is an array, a list, or one value for all."""
    cells = {name: _cells(column) for name, column in columns.items() if column is not None}
    return [*cells], [*zip(*cells.values(), strict=False)]


def _cells(column: Any) -> Any:
    if not isinstance(column, np.ndarray):
        return column if isinstance(column, list) else repeat(column)
    if column.dtype.kind == "f" and (missing := np.isnan(column)).any():
        return np.where(missing, None, column).tolist()  # type: ignore[call-overload]
    return column.tolist()


def _unless_missing(values: Floats | None) -> Floats | None:
    return None if values is None or np.isnan(values).all() else values


def score_columns(sheet: CheckedTable, rows: Ints, *answers: Any) -> dict[str, Any]:
    """Give the columns that hold a model's scores. A field's `answers` are sealed with its own."""
    scored, predicted = sheet.scored, sheet.predicted[rows]
    columns = {"predicted": predicted, "score": scored.score[rows]}
    if scored.probabilities is not None and scored.question.has_probability_vector:
        columns["probabilities"] = [*map(bytes, scored.probabilities[rows].astype("<f8"))]
    if scored.question.values_are_erasable:
        salts, digests = zip(*map(seal, predicted, *answers), strict=True)
        columns |= {"salt": [*salts], "digest": [*digests]}
    return columns


def item_columns(tx: Transaction, sheet: CheckedTable, rows: Ints) -> dict[str, Any]:
    """Give the columns that say which items some new decisions are about."""
    first, amount = decisions.next_id(tx), sheet.scored.amount
    return {
        "id": np.arange(first, first + len(rows)),
        "item": sheet.items[rows],
        "question": sheet.scored.question.name,
        "cohorts": sheet.cohort_texts[rows] if sheet.scored.cohorts else None,
        "amount": _unless_missing(None if amount is None else amount[rows]),
    }


def new_rows(tx: Transaction, sheet: CheckedTable, rows: Ints) -> Ints:
    """Give the first row of each item that has no decision yet."""
    items = sheet.items[rows].tolist()
    known = decisions.find(tx, sheet.scored.question.name, items, "item")
    if not known and len({*items}) == len(items):
        return rows
    first = dict(zip(reversed(items), reversed(rows.tolist()), strict=True))
    return np.array(sorted(row for item, row in first.items() if item not in known), dtype=np.intp)


def _bodies(sheet: CheckedTable, rows: Ints) -> list[tuple[str, str]]:
    if sheet.bodies is None:
        return []
    pairs = zip(sheet.items[rows], sheet.bodies[rows], strict=True)
    return [pair for pair in pairs if pair[1] is not None]


def store_contents(tx: Transaction, sheet: CheckedTable, rows: Ints, time: int) -> None:
    """Keep the rows' content, where they have any."""
    if bodies := _bodies(sheet, rows):
        contents.store_bodies(tx, bodies, time)


class _Given(NamedTuple):
    """What a row says of its item, in the shape of a stored decision."""

    item: str
    cohorts: str | None
    amount: float | None
    route: None = None


def _given(sheet: CheckedTable, rows: Ints) -> Iterator[_Given]:
    amounts = sheet.scored.amount
    amount = _cells(None if amounts is None else amounts[rows])
    return map(_Given, sheet.items[rows], sheet.cohort_texts[rows], amount)


def _stored(tx: Transaction, sheet: CheckedTable, rows: Ints) -> dict[str, Any]:
    """Give the decisions that some rows already have, unless a row conflicts with its own."""
    columns = f"{', '.join(RESULTS)}, item, cohorts, amount"
    stored = decisions.find(tx, sheet.scored.question.name, sheet.items[rows].tolist(), columns)
    for given in _given(sheet, rows) if stored else ():
        if given.item in stored:
            decisions.check_repeat(stored[given.item], given.cohorts, given.amount)
    return stored


def check_conflicts(tx: Transaction, sheet: CheckedTable) -> None:
    """Raise now what a later step would: where a row contradicts the ledger or an earlier row."""
    step = step_for(sheet)
    if len(sheet) <= step:
        return
    items = pl.Series(sheet.items.tolist(), dtype=pl.String)
    repeated = np.flatnonzero(items.is_duplicated().to_numpy())
    firsts: dict[str, _Given] = {}
    for given in _given(sheet, repeated):
        decisions.check_repeat(firsts.setdefault(given.item, given), given.cohorts, given.amount)
    for rows in (repeated, *np.split(np.arange(len(sheet)), range(step, len(sheet), step))[1:]):
        _stored(tx, sheet, rows)
        if bodies := _bodies(sheet, rows):
            contents.new_bodies(tx, bodies)


def decide_rows(
    tx: Transaction, sheet: CheckedTable, rows: Ints, wording: str | None, time: int
) -> pl.DataFrame:
    """Decide and record some rows, and give the `RESULTS` of each, new or repeated."""
    store_contents(tx, sheet, rows, time)
    new = new_rows(tx, sheet, rows)
    if len(new):
        results = _decide_new(tx, sheet, rows, new, wording, time)
        if len(new) == len(rows):
            return results
    stored = _stored(tx, sheet, rows)
    found = [(*stored[item][:4], bool(stored[item].audited)) for item in sheet.items[rows]]
    return pl.DataFrame(found, RESULTS, orient="row")


def _decide_new(
    tx: Transaction, sheet: CheckedTable, rows: Ints, new: Ints, wording: str | None, time: int
) -> pl.DataFrame:
    question = sheet.scored.question
    state = active_config(tx).question(tx, question.name)
    if state.question != question:
        raise decisions.changed_meanwhile(question.name)
    # The whole table counts as coming, so that its first step is not audited at too high a rate.
    state = ready_to_decide(tx, state, time, 0 if rows[0] else len(sheet) - len(rows) + len(new))
    state, forecaster_id = identify(tx, state, sheet.model, wording, None, time)
    course, items = state.active_policy(tx, forecaster_id), item_columns(tx, sheet, new)
    # A rule that ranks a day must see the repeated rows too.
    outcomes = course.policy.decide_all(sheet.scored.take(slice(rows[0], rows[-1] + 1)))
    at = new - rows[0]
    base_rate, inclusion = _audit_rates(course, sheet, new)
    threshold = outcomes.threshold[at]
    facets = Facets(
        state=state,
        ids=items["id"],
        time=time,
        forecaster=forecaster_id,
        route=Coded(outcomes.route[at], ROUTES),
        cohorts=sheet.cohorts[new],
        answer=outcomes.answer[at],
        predicted=sheet.scored.predicted[new],
        score=sheet.scored.score[new],
        calibrated=outcomes.calibrated[at],
        inclusion=inclusion,
        certified=~np.isnan(threshold) & (course.policy.certificate is not None),
    )
    route = spelt(facets.route).tolist()
    answer = (spelt(facets.answer) if question.labels else sheet.predicted[new]).tolist()
    audited = draws(tx, "audit").many(items["item"].tolist()) < inclusion
    columns = {
        **items,
        **score_columns(sheet, new, answer),
        "forecaster_id": forecaster_id,
        "controls_id": state.controls_id,
        "time": time,
        "route": route,
        "calibrated": facets.calibrated,
        "answer": answer,
        "policy_version": course.version,
        "threshold": _unless_missing(threshold),
        "certified": facets.certified.astype(tx.driver.flag),
        "inclusion": inclusion,
        "base_rate": base_rate,
        "audited": audited.astype(tx.driver.flag),
    }
    decisions.append(tx, *as_rows(columns), audited=True, queued=True, facets=facets)
    results: tuple[Any, ...] = (
        route,
        answer,
        facets.calibrated,
        [course.version] * len(new),
        audited,
    )
    return pl.DataFrame(
        pl.Series(name, values, kind, nan_to_null=True)
        for (name, kind), values in zip(RESULTS.items(), results, strict=True)
    )


def _audit_rates(course: ActivePolicy, sheet: CheckedTable, rows: Ints) -> tuple[Floats, Floats]:
    """Ask the audit plan once for each kind of item that it tells apart."""
    plan, predicted = course.audit, sheet.scored.predicted
    kinds = (sheet.cohorts.codes[rows] + 1) * plan.uses_cohorts * (len(predicted.names) + 1)
    kinds = kinds + (predicted.codes[rows] + 1) * plan.uses_answer
    _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
    rates = np.array(
        [
            plan.rates(json.loads(sheet.cohort_texts[r] or "{}"), sheet.predicted[r])
            for r in rows[first]
        ]
    )
    return rates[kind, 0], rates[kind, 1]


def score_rows(
    tx: Transaction, sheet: CheckedTable, rows: Ints, wording: str | None, time: int
) -> int:
    """Record a forecaster's scores for known items, and count those that it had not yet scored."""
    name = sheet.scored.question.name
    _, forecaster_id = identify(
        tx, active_config(tx).question(tx, name), sheet.model, wording, None, time
    )
    items = sheet.items[rows].tolist()
    # An erased value is a placeholder, against which a new score could not be judged.
    unscored = dict(
        tx.execute(
            """SELECT d.item, d.id FROM decisions d
            WHERE d.item IN [:items] AND d.question = :name AND d.forecaster_id <> :forecaster
                AND (d.digest IS NULL OR d.salt IS NOT NULL)
                AND NOT EXISTS (
                    SELECT 1 FROM scores s
                    WHERE s.decision_id = d.id AND s.forecaster_id = :forecaster
                )""",
            {"items": tx.list(items), "name": name, "forecaster": forecaster_id},
        ).fetchall()
    )
    ids = np.array([unscored.pop(item, 0) for item in items])
    if ids.any():
        columns = {"decision_id": ids[ids > 0], "forecaster_id": forecaster_id, "time": time}
        tx.insert("scores", *as_rows(columns | score_columns(sheet, rows[ids > 0])))
    return int(np.count_nonzero(ids))
