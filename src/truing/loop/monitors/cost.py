"""Watching a question that runs on prices: does it cost, and err, as its calibration expects?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from truing.inputs.scored import Scored
from truing.loop.audit_arrays import MONTH, NEVER
from truing.loop.audits import Audits
from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import alarms
from truing.loop.results import AlarmKind
from truing.policy.rules import PricedRule
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.detector import loss_factors
from truing.store.times import DAY, to_datetime

ALLOWANCE = 1.25
"""The multiple of the expected cost, or of the expected surprises, that passes without remark."""
_LABEL_ERROR_RATE = 0.002
"""No model is held to be surer than this, since labels themselves are sometimes wrong."""
_KINDS: tuple[AlarmKind, ...] = ("cost", "calibration")


def watch_prices(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Bring the detectors of cost and calibration up to date."""
    turn, memory = forecaster.turn, forecaster.memory
    if not forecaster.is_priced:
        memory.forget_prices()
        return
    for kind in _KINDS:
        if kind not in memory.prices:
            memory.watch_price(kind, max(forecaster.watched_from, memory.refitted or 0))
    monitors = memory.prices
    if changed_from < NEVER or turn.new_day:
        day = min(monitor.detector.resume_day(changed_from) for monitor in monitors.values())
        audits = forecaster.audits(day * DAY)
        for kind in _KINDS:
            _update_detector(forecaster, kind, audits, day)
    for kind in _KINDS:
        if (alarmed := monitors[kind].alarmed) is not None and turn.now < alarmed + MONTH:
            turn.keep_alarm(kind, forecaster.id)


def _update_detector(
    forecaster: WatchedForecaster, kind: AlarmKind, audits: Audits, day: int
) -> None:
    turn, monitor = forecaster.turn, forecaster.memory.prices[kind]
    rows, lost, expected, stake = _measure(forecaster, kind, audits)
    arrays = audits.arrays.take(rows)
    unit = arrays.weight
    if kind == "cost":
        if len(stake):
            forecaster.memory.note_typical_price(float(stake.mean()))
        unit = unit / (forecaster.memory.typical_price or 1.0)
    factors = loss_factors(lost * unit, (ALLOWANCE * expected + _LABEL_ERROR_RATE * stake) * unit)
    crossing = monitor.detector.follow(arrays, factors, day, turn.now)
    if crossing is None:
        return
    monitor.restart_after_alarm(turn.now, turn.last_decision)
    forecaster.memory.restart_calibration(crossing.onset)
    since = to_datetime(crossing.onset)
    _, lost, expected, _ = _measure(
        forecaster, kind, forecaster.audits(crossing.onset, crossing.at + 1)
    )
    found, foreseen = float(lost.sum()), float(expected.sum())
    describe = alarms.cost if kind == "cost" else alarms.calibration
    turn.alarm(
        kind,
        forecaster.id,
        **describe(forecaster.title(), crossing.onset, len(lost), found, foreseen),
        evidence={"since": since, "audited": len(lost), "found": found, "expected": foreseen},
        **forecaster.about(),
    )


def _measure(
    forecaster: WatchedForecaster, kind: AlarmKind, audits: Audits
) -> tuple[Bools, Floats, Floats, Floats]:
    """Give the audits that count, and for each what was lost, was expected and was at stake.

    An unresolved audit has lost nothing so far.
    """
    chance = audits.numbers("calibrated")
    rows = audits.arrays.opened & ~np.isnan(chance)
    if kind == "cost":
        rows &= audits.automated
    scored, chance = forecaster.scored(audits, rows), chance[rows]
    if kind != "cost":
        surprising = scored.outcome == (chance < 0.5)
        return rows, surprising.astype(float), np.minimum(chance, 1 - chance), np.ones(len(chance))
    answer, truth, chances = _code_answers(forecaster, scored, chance, audits.texts("answer")[rows])
    rule, amount = forecaster.live.rule, scored.amount
    assert isinstance(rule, PricedRule)
    each = (np.full(len(answer), code) for code in range(chances.shape[1]))
    regrets = [rule.loss(answer, t, amount) - rule.loss(t, t, amount) for t in each]
    prices = np.nan_to_num(np.stack(regrets, axis=1)).clip(0)
    lost = np.where(truth >= 0, prices[np.arange(len(truth)), truth], 0.0)
    return rows, lost, (prices * chances).sum(axis=1), prices.max(axis=1)


def _code_answers(
    forecaster: WatchedForecaster, scored: Scored, chance: Floats, answers: Sequence[str]
) -> tuple[Ints, Ints, Floats]:
    """Code each answer and each truth (-1 if it is unknown), and give the chance of every code."""
    question, truth = scored.question, scored.expected.codes
    chances = np.stack([1 - chance, chance], axis=1)
    if scored.probabilities is not None:
        chances = np.nan_to_num(forecaster.live.calibration.apply(scored.probabilities))
    elif not question.score_is_probability:
        # All errors have one price, so 1 stands for the answer given.
        return np.ones(len(chance), int), np.where(scored.correct == 0, 0, -1), chances
    positions = {label: at for at, label in enumerate(question.labels)}
    answer = np.array([positions.get(each, 0) for each in answers], dtype=int)
    return answer, np.where(truth < chances.shape[1], truth, -1), chances
