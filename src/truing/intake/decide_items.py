"""Deciding items one at a time. Calls that wait together are recorded together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from truing.errors import InputError, TruingError
from truing.intake import queries, requests
from truing.intake.checked_request import CheckedRequest
from truing.intake.priority import head_start
from truing.intake.requests import MAX_WORDING, DecisionRequest
from truing.intake.rows import Verdict, decision_row
from truing.policy.given import MAX_VALUE, checked_text
from truing.policy.item import CheckedScores, read_item
from truing.store import contents, decisions, one_trip
from truing.store.contents import Attachment
from truing.store.controls.cache import (
    ActiveConfig,
    QuestionState,
    active_config,
    remembered_config,
)
from truing.store.controls.cohort_names import admit_cohorts
from truing.store.controls.forecasters import identify
from truing.store.controls.traffic import ready_to_decide
from truing.store.database import Database
from truing.store.decision import Decision
from truing.store.drafts import NeedsDatabaseError
from truing.store.draws import draws
from truing.store.reasons import Reasons, add_late_reviews, add_reasons
from truing.store.rows import DecisionRow, ItemFacts
from truing.store.signals import SignalRow, add_signals
from truing.store.transaction import Transaction

_SCORES = ("probability", "predicted", "confidence", "probabilities")


def decide_entries(tx: Transaction, entries: Sequence[CheckedRequest], time: int) -> list[Decision]:
    """Decide and record the new entries, and give the stored decision for each repeat.

    The entries may be those of several callers. If two callers' answers conflict here, the writer
    tries them apart, and then the later call is a repeat.
    """
    generation, first_id, stored = queries.look_up(tx, {entry.item for entry in entries})
    tx.cache["repeating"] = bool(stored) and any(
        (entry.item, entry.request.question) in stored for entry in entries
    )
    config = active_config(tx, generation)
    rows, results, reasons, signals = _decide_all(tx, config, entries, stored, first_id, time)
    add_reasons(tx, "review", reasons, time)
    if len(rows) < len(entries):
        asked = {(each.item, each.request.question): each.review for each in entries if each.review}
        add_late_reviews(tx, asked, time)
    add_signals(tx, signals)
    _store_contents(tx, entries, time)
    if rows:
        audited = any(row.audited for row in rows)
        queued = audited or any(row.route != "automate" for row in rows)
        decisions.append(tx, DecisionRow._fields, rows, audited=audited, queued=queued)
    return results


def decide_at_once(
    database: Database, entries: Sequence[CheckedRequest], time: int
) -> list[Decision] | None:
    """Do as `decide_entries` does in one round trip, or else record nothing and give None.

    It assumes that the controls are as last seen and the entries new, which the server checks.
    Even an error may rest on those assumptions, so it is left for `decide_entries` to raise.
    """
    tx = database.from_memory()
    if not (tx and (config := remembered_config(tx)) and 0 < len(entries) <= one_trip.MAX_ROWS):
        return None
    if tx.cache.get("repeating"):  # repeats come in runs, each of which would waste a trip
        return None
    bodies: dict[str, str] = {}
    files: dict[str, Sequence[Attachment]] = {}
    for each in entries:
        if each.body is not None and bodies.setdefault(each.item, each.body) != each.body:
            return None
        if each.attachments and files.setdefault(each.item, each.attachments) != each.attachments:
            return None
    counted: dict[QuestionState, int] = {}
    try:
        states = {config.question(tx, entry.request.question) for entry in entries}
        counted = {state: state.decided for state in states}
        rows, results, reasons, signals = _decide_all(tx, config, entries, {}, 1, time)
    except (NeedsDatabaseError, TruingError):
        pass
    else:
        if one_trip.append(database, config.generation, rows, bodies, files, reasons, signals):
            return results
    for state, decided in counted.items():
        state.decided = decided
    return None


def _decide_all(
    tx: Transaction,
    config: ActiveConfig,
    entries: Sequence[CheckedRequest],
    stored: Mapping[tuple[str, str], ItemFacts],
    first_id: int,
    time: int,
) -> tuple[list[DecisionRow], list[Decision], Reasons, list[SignalRow]]:
    """Give the rows of entries that are not `stored`, all the decisions, and what the new bring."""
    rows: list[DecisionRow] = []
    results: list[Decision] = []
    earlier: dict[tuple[str, str], CheckedRequest] = {}
    new: dict[tuple[str, str], tuple[Any, ...]] = {}
    reasons, signals = {}, []
    for entry in entries:
        item, name = key = entry.item, entry.request.question
        cluster = draws(tx, "cluster").pseudonym(entry.cluster) if entry.cluster else None
        if key in earlier:
            _check_same_answer(config.question(tx, name), earlier[key], entry)
        else:
            earlier[key] = entry
        facts = entry.cohorts_text, entry.amount, cluster, entry.review
        if key in stored:
            decisions.check_repeat(stored[key], *facts)
            results += decisions.read_decisions(tx, item, name, repeat=True)
        elif key in new:
            decisions.check_repeat(new[key][0], *facts)
            results.append(decisions.as_decision(*new[key], repeat=True))
        else:
            before = config.question(tx, name)
            try:
                request, scores = _read_scores(entry, before)
                model = requests.model_name(request.model)
                state = admit_cohorts(tx, before, entry.cohorts) if entry.cohorts else before
                state = ready_to_decide(tx, state, time, 1)
                state, forecaster = identify(tx, state, model, request.wording, request.alias, time)
                decision_id = first_id + len(rows)
                row, ranked = _decide(
                    tx, state, forecaster, entry, request, scores, cluster, decision_id, time
                )
            except InputError as error:
                raise entry.named_in(error) from None
            if state is not before:
                config = active_config(tx)
            rows.append(row)
            if entry.review:
                reasons[key] = entry.review
            if entry.signals or ranked is not None:
                body = requests.signals_text(entry.signals)
                signals.append(SignalRow(decision_id, forecaster, ranked, body))
            policy = state.active_policy(tx, forecaster).policy
            new[key] = row, state.models[forecaster], policy, entry.review, entry.signals, ranked
            results.append(decisions.as_decision(*new[key]))
    return rows, results, reasons, signals


def _check_same_answer(state: QuestionState, first: CheckedRequest, other: CheckedRequest) -> None:
    scores = (_read_scores(entry, state)[1] for entry in (first, other))
    answers = (None if isinstance(each, str) else each.predicted for each in scores)
    requests.check_same_answer(state.question, first.item, *answers)


def _store_contents(tx: Transaction, entries: Sequence[CheckedRequest], time: int) -> None:
    bodies = []
    for entry in entries:
        if entry.body is not None:
            bodies.append((entry.item, entry.body))
        if entry.attachments:
            contents.store_attachments(tx, entry.item, entry.attachments, time)
    if bodies:
        contents.store_bodies(tx, bodies, time)


def _read_scores(
    entry: CheckedRequest, state: QuestionState
) -> tuple[DecisionRequest, CheckedScores | str]:
    """Return the request, completed from any response, and its scores or why it has none."""
    request, question, refusal = entry.request, state.question, None
    if request.response is not None:
        from truing.inputs.providers.response import read_response  # late, as it loads every reader

        if any(getattr(request, name) is not None for name in _SCORES):
            raise InputError("Give a provider's response or the scores, not both.")
        found = read_response(
            request.response,
            question,
            request=request.request,
            key=request.key,
            confidence_key=request.confidence_key,
            model=request.model,
            wording=state.settings.wording if request.wording is None else request.wording,
        )
        named = (*_SCORES, "model", "alias", "wording", "region")
        stated = {name: value for name in named if (value := getattr(found, name)) is not None}
        request, refusal = msgspec.structs.replace(request, **stated), found.refusal
    elif request.confidence_key is not None:
        raise InputError("confidence_key names a member of a reply. Give the response too.")
    if request.wording is not None:
        checked_text(request.wording, "wording", MAX_WORDING)
    if request.alias is not None:
        checked_text(request.alias, "alias")
    scores = read_item(
        question,
        request.probability,
        request.predicted,
        request.confidence,
        request.probabilities,  # type: ignore[arg-type]
        entry.amount,
    )
    if isinstance(scores, str):
        return request, refusal or scores
    if not question.has_label_list:
        checked_text(scores.predicted, "predicted", MAX_VALUE)
    return request, scores


def _decide(
    tx: Transaction,
    state: QuestionState,
    forecaster_id: int,
    entry: CheckedRequest,
    request: DecisionRequest,
    scores: CheckedScores | str,
    cluster: int | None,
    decision_id: int,
    time: int,
) -> tuple[DecisionRow, float | None]:
    """Give the row, and the score of any ranker."""
    active = state.active_policy(tx, forecaster_id)
    routing = active.policy.decide_checked(scores, entry.cohorts, entry.signals)
    base_rate, inclusion = active.audit.rates(entry.cohorts, routing.predicted)
    verdict = Verdict(
        route="manual" if entry.review else routing.route,
        answer=routing.answer,
        inclusion=inclusion,
        base_rate=base_rate,
        audited=draws(tx, "audit").one(entry.item) < inclusion,
        calibrated=routing.calibrated,
        policy_version=active.version,
        threshold=routing.threshold,
        certified=routing.certified,
        diverted=True if entry.review else None,
    )
    scores = routing.refusal or scores
    if verdict.route != "automate":
        verdict.head_start = head_start(
            state.settings, active.policy, scores, routing.answer, entry.amount
        )
    row = decision_row(
        state,
        forecaster_id,
        time,
        verdict,
        decision_id=decision_id,
        item=entry.item,
        cohorts=entry.cohorts_text,
        amount=entry.amount,
        cluster=cluster,
        predicted=routing.predicted,
        score=routing.score,
        vector=None if isinstance(scores, str) else scores.items.vector,
        refusal=routing.refusal,
        region=None if request.region is None else requests.region_text(request.region),
    )
    return row, routing.ranker_score
