"""Deciding items one at a time. Calls that wait together are recorded together."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.response import read_response
from truing.intake import requests
from truing.intake.requests import MAX_WORDING, DecisionRequest
from truing.policy.given import MAX_VALUE, checked_text, is_missing
from truing.policy.item import read_item
from truing.policy.policy import Routing
from truing.policy.question import Question
from truing.store import contents, decisions
from truing.store.contents import Attachment, content_body
from truing.store.controls.cache import ActiveConfig, QuestionState, active_config
from truing.store.controls.forecasters import identify
from truing.store.controls.traffic import ready_to_decide
from truing.store.decisions import Decision
from truing.store.draws import draws
from truing.store.salted_hashes import seal_answers
from truing.store.transaction import Transaction

_Row = namedtuple(
    "_Row",
    "id item question forecaster_id controls_id time route predicted score calibrated answer "
    "policy_version threshold certified inclusion base_rate audited cohorts amount probabilities "
    "region salt digest",
)
_SCORES = ("probability", "predicted", "confidence", "probabilities")

_LOOK_UP = """SELECT generation, (SELECT max(id) FROM decisions),
    EXISTS (SELECT 1 FROM decisions WHERE item {}) FROM ledger"""
_LOOK_UP_ONE, _LOOK_UP_MANY = map(_LOOK_UP.format, ("= ?", "IN [?]"))


class CheckedRequest(msgspec.Struct):
    """A request, with all that can be checked before the writer is troubled."""

    request: DecisionRequest
    item: str
    cohorts: Mapping[str, str]
    cohorts_text: str | None
    amount: float | None
    body: str | None
    attachments: Sequence[Attachment]

    @classmethod
    def of(cls, request: DecisionRequest) -> CheckedRequest:
        """Check a request."""
        checked_text(request.question, "A question's name")
        return cls(
            request,
            requests.item_id(request.item),
            *requests.read_cohorts(request.cohorts),
            None if request.amount is None else requests.read_amount(request.amount),
            None if is_missing(request.content) else content_body(request.content),
            () if request.attachments is None else requests.read_attachments(request.attachments),
        )


def decide_entries(tx: Transaction, entries: Sequence[CheckedRequest], time: int) -> list[Decision]:
    """Decide and record the new entries, and give the stored decision for each repeat."""
    in_force, first, known = _look_up(tx, entries)
    rows: list[_Row] = []
    results, audited, queued = [], False, False
    fresh: dict[tuple[str, str], tuple[_Row, Decision]] = {}
    for entry in entries:
        key = entry.item, entry.request.question
        if key in known:
            decisions.check_repeat(known[key], entry.cohorts_text, entry.amount)
            results += decisions.read_decisions(tx, *key)
            continue
        if key in fresh:
            decisions.check_repeat(fresh[key][0], entry.cohorts_text, entry.amount)
        else:
            before = in_force.question(tx, key[1])
            try:
                request = _with_scores(entry.request, before.question)
                model = requests.model_name(request.model)
                state = ready_to_decide(tx, before, time, 1)
                state, forecaster = identify(tx, state, model, request.wording, request.alias, time)
                row = _decide(tx, state, forecaster, entry, request, first + len(rows), time)
            except InputError as error:
                raise type(error)(f"Item {entry.item!r}, {key[1]!r}: {error}") from None
            if state is not before:
                in_force = active_config(tx)
            rows.append(row)
            fresh[key] = row, decisions.as_decision(row, model)
            audited, queued = audited or row.audited, queued or row.route != "automate"
        results.append(fresh[key][1])
    _store_contents(tx, entries, time)
    if rows:
        decisions.append(tx, _Row._fields, rows, audited=audited, queued=queued or audited)
    return results


def _look_up(
    tx: Transaction, entries: Sequence[CheckedRequest]
) -> tuple[ActiveConfig, int, dict[tuple[str, str], Any]]:
    """Give the steering, the next id, and the items' stored decisions. New items take one query."""
    if len(entries) == 1:
        query, items = _LOOK_UP_ONE, entries[0].item
    else:
        query, items = _LOOK_UP_MANY, tx.list({entry.item for entry in entries})
    ((generation, last, any_known),) = tx.execute(query, (items,)).fetchall()
    known = {}
    if any_known:
        select = "SELECT item, question, route, cohorts, amount FROM decisions WHERE item IN [?]"
        rows = tx.rows(select, (tx.list({entry.item for entry in entries}),))
        known = {(row.item, row.question): row for row in rows}
    return active_config(tx, generation), (last or 0) + 1, known


def _store_contents(tx: Transaction, entries: Sequence[CheckedRequest], time: int) -> None:
    bodies = []
    for entry in entries:
        if entry.body is not None:
            bodies.append((entry.item, entry.body))
        if entry.attachments:
            contents.store_attachments(tx, entry.item, entry.attachments, time)
    if bodies:
        contents.store_bodies(tx, bodies, time)


def _with_scores(request: DecisionRequest, question: Question) -> DecisionRequest:
    """Give the request with its provider's response, if it has one, read into scores."""
    if request.response is not None:
        if any(getattr(request, name) is not None for name in _SCORES):
            raise InputError("Give a provider's response or the scores, not both.")
        found = read_response(
            request.response,
            question,
            request=request.request,
            key=request.key,
            model=request.model,
        )
        named = (*_SCORES, "model", "alias", "wording", "region")
        stated = {name: value for name in named if (value := getattr(found, name)) is not None}
        request = msgspec.structs.replace(request, **stated)
    if request.wording is not None:
        checked_text(request.wording, "wording", MAX_WORDING)
    if request.alias is not None:
        checked_text(request.alias, "alias")
    return request


def _decide(
    tx: Transaction,
    state: QuestionState,
    forecaster_id: int,
    entry: CheckedRequest,
    request: DecisionRequest,
    decision_id: int,
    time: int,
) -> _Row:
    course, question = state.active_policy(tx, forecaster_id), state.question
    vector = None
    if request.probabilities is not None:
        scores = (getattr(request, name) for name in _SCORES)
        read = read_item(question, *scores, None)  # type: ignore[call-arg]
        vector = read and read[0].vector
    outcome = course.policy.decide(
        probability=request.probability,
        predicted=request.predicted,
        confidence=request.confidence,
        probabilities=request.probabilities if vector is None else vector,
        cohorts=entry.cohorts,
        amount=entry.amount,
    )
    predicted, answer = outcome.predicted, outcome.answer
    if predicted is not None and predicted not in state.labels:
        if state.labels:  # free text where a label was due: no usable answer, and not erasable
            outcome, predicted, answer = Routing("manual"), None, None
        else:
            checked_text(predicted, "predicted", MAX_VALUE)
    base_rate, inclusion = course.audit.rates(entry.cohorts, predicted)
    return _Row(
        decision_id,
        entry.item,
        state.name,
        forecaster_id,
        state.controls_id,
        time,
        outcome.route,
        predicted,
        outcome.score,
        outcome.calibrated,
        answer,
        course.version,
        outcome.threshold,
        outcome.certified,
        inclusion,
        base_rate,
        draws(tx, "audit").one(entry.item) < inclusion,
        entry.cohorts_text,
        entry.amount,
        None
        if vector is None or not question.has_probability_vector
        else vector.astype("<f8").tobytes(),
        None if request.region is None else requests.region_text(request.region),
        *seal_answers(question, predicted, answer),
    )
