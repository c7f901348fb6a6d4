"""Alarms that need no labels: a new forecaster, drifting scores, more reviews or refusals."""

from __future__ import annotations

import zlib
from typing import Any

import msgspec
import numpy as np

from truing.loop.forecaster import WatchedForecaster
from truing.loop.results import AlarmKind
from truing.loop.traffic import Totals
from truing.policy.question import Question
from truing.reports import words
from truing.stats.drift import MIN_SCORES, Drift, drift_in_bins, drift_in_histograms
from truing.store.histograms import ScoreHistogram, read_histogram
from truing.store.times import DAY, to_datetime

Days = tuple[int, int]

REFERENCE_DAYS = 14
ACCEPTED_AFTER = 28
"""Days of drift, and so of raised audits, after which the new scores become the reference."""
_RECENT_DAYS = 7
_LEAST_JUMP = 0.005
# A day is judged whole, so a few more items on a busy one cannot change the finding by much.
_GROWTH_BEFORE_RECHECK = 1.02


def watch_traffic(forecaster: WatchedForecaster) -> None:
    """Raise the alarms that a forecaster's own decisions call for."""
    turn = forecaster.turn
    days = turn.traffic.days.get(forecaster.id, {})
    if not days or max(days) < turn.today - _RECENT_DAYS:
        return
    _new_forecaster(forecaster, min(days))
    (day, traffic_checked), latest = forecaster.memory.traffic_checked, days[max(days)].decisions
    if day == turn.today and traffic_checked <= latest < traffic_checked * _GROWTH_BEFORE_RECHECK:
        for kind in ("score_drift", "review_rate", "refusal_rate"):
            turn.keep(kind, forecaster.id)
        return
    forecaster.memory.traffic_checked = turn.today, latest
    # The latest days are pooled until they hold enough scores for a shift to show.
    pooled = 0
    for first in reversed(days):
        if (pooled := pooled + days[first].decisions) >= MIN_SCORES:
            current = first, max(days)
            _score_drift(forecaster, min(days), current)
            _jumps(forecaster, current)
            return


def _new_forecaster(forecaster: WatchedForecaster, first_day: int) -> None:
    turn = forecaster.turn
    if forecaster.has_policy or turn.today > first_day + _RECENT_DAYS:
        return
    earlier = "SELECT 1 FROM forecasters WHERE question = ? AND id < ? LIMIT 1"
    if turn.tx.value(earlier, (turn.name, forecaster.id)):
        affected = "the interim rule decides" if forecaster.live.rule else "people answer"
        turn.alarm(
            "new_forecaster",
            forecaster.id,
            message=f"{forecaster.title()} is a new model version or wording with no policy, so "
            f"{affected} all its items.",
            action="If that was not meant, pin the model version. Otherwise score the audited "
            "items with it (`ledger.score`) or publish a policy for it, or wait for its audits.",
            evidence={"since": _date(first_day)},
            **forecaster.about(),
        )


def _date(day: int) -> str:
    return f"{to_datetime(day * DAY):%Y-%m-%d}"


def _score_drift(forecaster: WatchedForecaster, first_day: int, current: Days) -> None:
    turn, memory = forecaster.turn, forecaster.memory
    if memory.drifting_since is not None and turn.today >= memory.drifting_since + ACCEPTED_AFTER:
        memory.reference, memory.drifting_since = (
            (turn.today - REFERENCE_DAYS, turn.today - 1),
            None,
        )
        summary = f"The scores of {forecaster.title()} have settled, and are the new reference."
        turn.record("reference", summary, since=_date(memory.reference[0]), **forecaster.about())
    if memory.reference is None:
        memory.reference = first_day, first_day + REFERENCE_DAYS - 1
    start, end = memory.reference
    reference = start, min(end, current[0] - 1)
    before, now = (_histogram(forecaster, days) for days in (reference, current))
    if before.counts.sum() < MIN_SCORES:  # at low volume the reference takes longer to fill
        memory.reference = start, max(end, current[0])
        return
    found = histogram_drift(forecaster.turn.state.question, before, now)
    if not found.alarm:
        memory.drifting_since = None
        return
    if memory.drifting_since is None:
        memory.reference, memory.drifting_since = reference, turn.today
        memory.refit_from = current[0] * DAY
    if ("score_drift", str(forecaster.id)) in turn.open_alarms:
        turn.keep("score_drift", forecaster.id)
        return
    moves = [_score_move(forecaster, before, now), *_cohort_moves(forecaster, reference, current)]
    moved = "; ".join(moves)
    turn.alarm(
        "score_drift",
        forecaster.id,
        message=f"The scores of {forecaster.title()} since {_date(current[0])} differ from those of "
        f"{_date(reference[0])} to {_date(reference[1])} (PSI {found.psi:.2f}): {moved}.",
        action="Look for a new source, template or model behind the same name, and record what "
        "you find with `truing changed`. More items are being audited; no threshold has moved.",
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
    score = (
        f"probability of {question.labels[1]}" if question.score_is_probability else "confidence"
    )
    return (
        f"the share with a {score} of {words.threshold(cuts[at])} or more went from "
        f"{words.percent(above[0][at])} to {words.percent(above[1][at])}"
    )


def _cohort_moves(forecaster: WatchedForecaster, reference: Days, current: Days) -> list[str]:
    """Name the cohort values whose share of the traffic grew most, or whose own scores moved."""
    traffic, found = forecaster.turn.traffic, []
    for facet in traffic.cohorts():
        before, now = (
            traffic.by_value(facet, *days, forecaster.id) for days in (reference, current)
        )
        for value, count in now.most_common(20):
            name = f"{facet.removeprefix('cohort:')} {words.shorten(value)!r}"
            old, new = before[value] / max(before.total(), 1), count / now.total()
            if _rose((before[value], count), (before.total(), now.total()), least=0.03):
                move = f"went from {words.percent(old)} to {words.percent(new)} of the items"
                found.append((new - old, f"{name} {move}"))
            elif min(count, before[value]) >= MIN_SCORES / 6:
                own = histogram_drift(
                    forecaster.turn.state.question,
                    *(_histogram(forecaster, d, facet, value) for d in (reference, current)),
                )
                if own.alarm:
                    found.append(
                        (new * (own.psi or 0), f"{name} moved by itself (PSI {own.psi:.2f})")
                    )
    return [move for _, move in sorted(found, reverse=True)[:3]]


def _rose(counts: tuple[int, int], sizes: tuple[int, int], *, least: float = _LEAST_JUMP) -> bool:
    """Say whether a share rose by more than chance, and by enough to matter."""
    if not all(sizes) or counts[1] / sizes[1] < counts[0] / sizes[0] + least:
        return False
    share = drift_in_bins(sizes[:1], sizes[1:], flagged=counts).flagged
    return bool(share and share.alarm)


def _jumps(forecaster: WatchedForecaster, current: Days) -> None:
    turn = forecaster.turn
    now = turn.traffic.totals(*current, forecaster.id)
    start = current[0] - 2 * REFERENCE_DAYS
    before = turn.traffic.totals(start, current[0] - 1, forecaster.id)
    _jump(
        forecaster,
        "refusal_rate",
        (before.refusals, now.refusals),
        (before, now),
        "gave no usable answer for",
        "Check the model's service and the inputs that it is sent. These items go to people.",
    )
    since = _routed_alike_since(forecaster)
    before = turn.traffic.totals(max(start, since), current[0] - 1, forecaster.id)
    _jump(
        forecaster,
        "review_rate",
        (before.decisions - before.automated, now.decisions - now.automated),
        (before, now),
        "sent to people",
        "The policy is the same, so the items have changed. Find out how, and whether the "
        "reviewers can keep up.",
    )


def _routed_alike_since(forecaster: WatchedForecaster) -> int:
    """Give the first day under the present routing: a stop or a pause adds reviews on purpose."""
    turn, memory, live = forecaster.turn, forecaster.memory, forecaster.live
    calibration = forecaster.is_priced and live.calibration
    parts = live.rule, live.certificate, live.stopped, calibration, turn.state.controls.paused
    routing = zlib.crc32(msgspec.json.encode(parts))
    if memory.routing is None or memory.routing[0] != routing:
        changed = turn.tx.value("SELECT time FROM controls WHERE id = ?", (turn.state.controls_id,))
        at_birth = changed // DAY <= forecaster.created_time // DAY and memory.routing is None
        memory.routing = routing, changed // DAY + (not at_birth)
    return memory.routing[1]


def _jump(
    forecaster: WatchedForecaster,
    kind: AlarmKind,
    counts: tuple[int, int],
    totals: tuple[Totals, Totals],
    verb: str,
    action: str,
) -> None:
    sizes = totals[0].decisions, totals[1].decisions
    if _rose(counts, sizes):
        evidence: dict[str, Any] = {"before": (counts[0], sizes[0]), "now": (counts[1], sizes[1])}
        forecaster.turn.alarm(
            kind,
            forecaster.id,
            message=f"{forecaster.title()} {verb} {counts[1]:,} of its latest {sizes[1]:,} items "
            f"({words.percent(counts[1] / sizes[1])}), against "
            f"{words.percent(counts[0] / sizes[0])} of the {sizes[0]:,} before.",
            action=action,
            evidence=evidence,
            **forecaster.about(),
        )
