"""Alarms that need no labels: a new forecaster, drifting scores, missing signals and refusals."""

from __future__ import annotations

import zlib
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np

from truing.intake.rows import stored_scores
from truing.loop import queries
from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import actions, alarms
from truing.loop.traffic import Totals
from truing.policy.question import Question
from truing.stats.drift import MIN_SCORES, Drift, drift_in_bins, drift_in_histograms
from truing.store.facets import texts
from truing.store.histograms import ScoreHistogram, read_histogram
from truing.store.signals import read_signals
from truing.store.times import DAY

Days = tuple[int, int]

REFERENCE_DAYS = 14
ACCEPTED_AFTER = 28
"""Days of drift, and so of raised audits, after which the new scores become the reference."""
_RECENT_DAYS = 7
_LEAST_JUMP = 0.005
_FEWEST_FOR_SIGNALS, _MOST_FOR_SIGNALS = 50, 1000
# A day is judged whole, so a few more items on a busy one cannot change the finding by much.
_GROWTH_BEFORE_RECHECK = 1.02


def watch_traffic(forecaster: WatchedForecaster) -> None:
    """Raise the alarms that a forecaster's own decisions call for."""
    turn = forecaster.turn
    days = turn.traffic.days.get(forecaster.id, {})
    if not days or max(days) < turn.today - _RECENT_DAYS:
        return
    _new_forecaster(forecaster, min(days))
    day, checked = forecaster.memory.traffic_checked
    latest = days[max(days)].decisions
    if day == turn.today and checked <= latest < checked * _GROWTH_BEFORE_RECHECK:
        for kind in ("score_drift", "missing_signal", "review_rate", "refusal_rate"):
            turn.keep_alarm(kind, forecaster.id)
        return
    forecaster.memory.note_traffic_checked(turn.today, latest)
    _missing_signals(forecaster, (_latest_days(days, _FEWEST_FOR_SIGNALS) or (min(days),))[0])
    if current := _latest_days(days, MIN_SCORES):
        _score_drift(forecaster, min(days), current)
        _watch_rates(forecaster, current)


def _latest_days(days: dict[int, Totals], items: int) -> Days | None:
    """Pool the latest days until they hold enough items for a shift to show."""
    pooled = 0
    for first in reversed(days):
        if (pooled := pooled + days[first].decisions) >= items:
            return first, max(days)
    return None


def _missing_signals(forecaster: WatchedForecaster, first_day: int) -> None:
    """Compare the latest items that lack a signal with those that did when it was certified."""
    turn, live, version = forecaster.turn, forecaster.live, forecaster.active.version
    if not (live.ranker and live.certificate and version):
        return
    since = max(first_day * DAY, queries.published_time(turn.tx, turn.name, version))
    rows = queries.latest_items(turn.tx, forecaster.id, since, _MOST_FOR_SIGNALS)
    rows = [row for row in rows if row.score is not None]
    ids = np.array([row.id for row in rows], np.int64)
    given = read_signals(turn.tx, forecaster.id, ids, live.ranker.given)
    kept = ~given.erased
    if not np.isnan(given.ranker_score[kept]).any():
        return
    scores = stored_scores(turn.state.question, live, rows, texts([row.cohorts for row in rows]))
    scores = replace(scores, signals=given.columns)
    lacking = {term.name: term.lacking(scores) & kept for term in live.ranker.signals}
    count, items = int(np.any([*lacking.values()], axis=0).sum()), int(kept.sum())
    learning, labels = live.certificate.learning, live.certificate.labels
    usual = learning.lacking if learning else 0.0
    if count >= 10 and _rose((round(usual * labels), count), (labels, items), least=0.05):
        each = Counter({name: int(own.sum()) for name, own in lacking.items() if own.any()})
        turn.alarm(
            "missing_signal",
            forecaster.id,
            **alarms.missing_signal(forecaster.title(), dict(each.most_common()), items, usual),
            evidence={"lacking": dict(each), "items": items, "usual": usual},
            **forecaster.about(),
        )


def _new_forecaster(forecaster: WatchedForecaster, first_day: int) -> None:
    turn = forecaster.turn
    if forecaster.has_policy or turn.today > first_day + _RECENT_DAYS:
        return
    if queries.has_earlier_forecaster(turn.tx, turn.name, forecaster.id):
        turn.alarm(
            "new_forecaster",
            forecaster.id,
            **alarms.new_forecaster(
                forecaster.title(), has_interim_rule=bool(forecaster.live.rule)
            ),
            evidence={"since": alarms.date(first_day * DAY)},
            **forecaster.about(),
        )


def _score_drift(forecaster: WatchedForecaster, first_day: int, current: Days) -> None:
    """Compare the scores of the `current` days with those of the reference."""
    turn, memory = forecaster.turn, forecaster.memory
    if memory.drifting_since is not None and turn.today >= memory.drifting_since + ACCEPTED_AFTER:
        start = turn.today - REFERENCE_DAYS
        memory.set_reference(start, turn.today - 1)
        memory.end_drift()
        summary = actions.reference_moved(forecaster.title())
        turn.record("reference", summary, since=alarms.date(start * DAY), **forecaster.about())
    start, end = memory.reference or (first_day, first_day + REFERENCE_DAYS - 1)
    memory.set_reference(start, end)
    reference = start, min(end, current[0] - 1)
    before, now = (_histogram(forecaster, days) for days in (reference, current))
    if before.counts.sum() < MIN_SCORES:  # at low volume the reference takes longer to fill
        memory.set_reference(start, max(end, current[0]))
        return
    found = histogram_drift(turn.state.question, before, now)
    if not found.alarm:
        memory.end_drift()
        return
    if memory.drifting_since is None:
        memory.begin_drift(turn.today, reference, current[0])
    if ("score_drift", str(forecaster.id)) in turn.open_alarms:
        turn.keep_alarm("score_drift", forecaster.id)
        return
    moves = [_score_move(forecaster, before, now), *_cohort_moves(forecaster, reference, current)]
    turn.alarm(
        "score_drift",
        forecaster.id,
        **alarms.score_drift(forecaster.title(), current[0], reference, found.psi, moves),
        evidence={"drift": found, "moves": moves},
        **forecaster.about(),
    )


def _histogram(forecaster: WatchedForecaster, days: Days, *facet: str) -> ScoreHistogram:
    return read_histogram(forecaster.turn.tx, forecaster.turn.name, forecaster.id, *days, *facet)


def histogram_drift(question: Question, before: ScoreHistogram, now: ScoreHistogram) -> Drift:
    """Compare two stored histograms of a question's scores."""
    cells = np.union1d(before.score, now.score)
    counts = [np.bincount(cells.searchsorted(h.score), h.counts, len(cells)) for h in (before, now)]
    flagged = None
    if question.score_is_probability:
        flagged = int(counts[0][cells >= 0.5].sum()), int(counts[1][cells >= 0.5].sum())
    return drift_in_histograms(counts[0], counts[1], flagged=flagged)


def _score_move(forecaster: WatchedForecaster, before: ScoreHistogram, now: ScoreHistogram) -> str:
    """Name the score at which the two differ most."""
    question, cuts = forecaster.turn.state.question, np.union1d(before.score, now.score)
    above = [
        np.append(h.counts[::-1].cumsum()[::-1], 0)[h.score.searchsorted(cuts)] / h.counts.sum()
        for h in (before, now)
    ]
    at = int(np.abs(above[0] - above[1]).argmax())
    return alarms.scores_moved(question, cuts[at], above[0][at], above[1][at])


def _cohort_moves(forecaster: WatchedForecaster, reference: Days, current: Days) -> list[str]:
    """Name the cohort values whose share of the traffic grew most, or whose own scores moved."""
    traffic, found = forecaster.turn.traffic, []
    for facet in traffic.cohorts():
        before, now = (
            traffic.by_value(facet, *days, forecaster.id) for days in (reference, current)
        )
        for value, count in now.most_common(20):
            cohort = facet.removeprefix("cohort:")
            old, new = before[value] / max(before.total(), 1), count / now.total()
            if _rose((before[value], count), (before.total(), now.total()), least=0.03):
                found.append((new - old, alarms.cohort_grew(cohort, value, old, new)))
            elif min(count, before[value]) >= MIN_SCORES / 6:
                own = histogram_drift(
                    forecaster.turn.state.question,
                    *(_histogram(forecaster, d, facet, value) for d in (reference, current)),
                )
                if own.alarm:
                    found.append(
                        (new * (own.psi or 0), alarms.cohort_drifted(cohort, value, own.psi))
                    )
    return [move for _, move in sorted(found, reverse=True)[:3]]


def _rose(counts: tuple[int, int], sizes: tuple[int, int], *, least: float = _LEAST_JUMP) -> bool:
    """Say whether a share rose by more than chance, and by enough to matter."""
    if not all(sizes) or counts[1] / sizes[1] < counts[0] / sizes[0] + least:
        return False
    share = drift_in_bins(sizes[:1], sizes[1:], flagged=counts).flagged
    return bool(share and share.alarm)


def _watch_rates(forecaster: WatchedForecaster, current: Days) -> None:
    """Compare the shares of refusals and of reviews with those of the four weeks before."""
    turn, title, traffic = forecaster.turn, forecaster.title(), forecaster.turn.traffic
    now = traffic.totals(*current, forecaster.id)
    start, end = current[0] - 2 * REFERENCE_DAYS, current[0] - 1
    before = traffic.totals(start, end, forecaster.id)
    counts, sizes = (before.refusals, now.refusals), (before.decisions, now.decisions)
    if _rose(counts, sizes):
        text, evidence = alarms.refusal_rate(title, counts, sizes), _shares(counts, sizes)
        turn.alarm("refusal_rate", forecaster.id, **text, evidence=evidence, **forecaster.about())
    before = traffic.totals(max(start, _routed_alike_since(forecaster)), end, forecaster.id)
    sizes = before.decisions, now.decisions
    counts = before.decisions - before.automated, now.decisions - now.automated
    if _rose(counts, sizes):
        raised = {kind for kind, subject in turn.alarms if subject == str(forecaster.id)}
        cause = next((kind for kind in alarms.REVIEW_CAUSES if kind in raised), None)
        text = alarms.review_rate(title, counts, sizes, cause)
        evidence = _shares(counts, sizes) | ({"cause": cause} if cause else {})
        turn.alarm("review_rate", forecaster.id, **text, evidence=evidence, **forecaster.about())


def _shares(counts: alarms.Pair, sizes: alarms.Pair) -> dict[str, object]:
    return {"before": (counts[0], sizes[0]), "now": (counts[1], sizes[1])}


def _routed_alike_since(forecaster: WatchedForecaster) -> int:
    """Give the first day under the present routing: a stop or a pause adds reviews on purpose."""
    turn, memory, live = forecaster.turn, forecaster.memory, forecaster.live
    calibration = forecaster.is_priced and live.calibration
    parts = live.rule, live.certificate, live.stopped, calibration, turn.state.controls.paused
    moved = (live.review_over,) if live.within_capacity else ()
    routing = zlib.crc32(msgspec.json.encode((*parts, *moved)))
    if memory.routing is None or memory.routing[0] != routing:
        day = queries.recorded_time(turn.tx, "controls", turn.state.controls_id) // DAY
        from_the_start = day <= forecaster.created_time // DAY and memory.routing is None
        # The day of a change holds items that were routed both ways.
        memory.note_routing(routing, day if from_the_start else day + 1)
    assert memory.routing
    return memory.routing[1]
