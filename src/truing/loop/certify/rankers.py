"""Choosing the ranker that an attempt tests, and learning one from labels outside the attempt."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from truing.analysis.signals.checks import is_filled, leaks
from truing.analysis.signals.learn import MOST_LABELS, learn_ranker
from truing.inputs.scored import Scored
from truing.loop import queries
from truing.loop.audit_arrays import BARRED, UNDATED
from truing.loop.audits import Audits
from truing.loop.certify import signal_queries
from truing.loop.certify.schedule import LENGTH
from truing.loop.certify.trials import Trial, digest_of
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.policy.certificate import Learning
from truing.policy.signals import BUILT_IN, built_in_column
from truing.stats.arrays import Ints
from truing.store.signals import read_signals
from truing.store.times import DAY

_LARGE_SCOPE = 0.1
"""A ranker is kept until every scope with this share of the items has tried it."""
_LONGEST_KEPT = 90 * DAY
_LATEST = 200
"""A signal that most of so many latest items lack would send most items to a person."""


def ranker_to_test(
    forecaster: WatchedForecaster, scope: WatchedScope, audits: Audits, rows: Ints
) -> str | None:
    """Give the digest of any ranker for a new attempt on some `rows`, whose labels play no part."""
    turn, trials, live = forecaster.turn, forecaster.memory.trials, forecaster.live.ranker
    if live and forecaster.active.version:
        # Nobody knows which labels shaped one that was published, so only later ones test it.
        published = queries.published_time(turn.tx, turn.name, forecaster.active.version)
        trials.add(Trial(ranker=live, shaped_until=published))
    # Scopes share one ranker, so an idle one can only join the others under theirs.
    others_run = any(map(forecaster.automates, forecaster.watched_scopes))
    if live and others_run and not forecaster.automates(scope):
        return live.digest
    named = turn.settings.signals
    if named and _is_time_to_learn(forecaster, scope):
        trials.note_learnt(_learn(forecaster, audits, rows))
    if (newest := trials.newest) is None or newest.named != named:
        return live.digest if live else None
    newest.tried.add(scope.name)
    return digest_of(newest.ranker)


def _is_time_to_learn(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    turn, trials, scopes = forecaster.turn, forecaster.memory.trials, forecaster.watched_scopes
    if (newest := trials.newest) is None:
        return True
    items = sum(each.volume for each in scopes)
    large = {each.name for each in scopes if each.volume >= _LARGE_SCOPE * items}
    return (
        newest.tried >= large | {scope.name}
        or newest.named != turn.settings.signals
        or newest.learnt < max(turn.memory.labels_from, turn.now - _LONGEST_KEPT)
    )


def _learn(forecaster: WatchedForecaster, audits: Audits, rows: Ints) -> Trial | None:
    """Fit a ranker, and record what came of it. Give it only if some signal clearly helps."""
    turn, named = forecaster.turn, forecaster.turn.settings.signals
    scored, shaped_until = _training_labels(forecaster, audits, rows)
    refused = leaks(scored) if len(scored) else {}
    absent = [name for name in named if len(scored) and not _is_usually_known(scored, name)]
    names = [name for name in named if name not in refused and name not in absent]
    every, right = np.arange(len(scored)), scored.correct == 1
    learned = learn_ranker(scored, every, right, names) if names else None
    learning = Learning(
        signals=learned.worth if learned else (),
        trained_on=learned.labels if learned else 0,
        refused=tuple(refused),
    )
    summary = actions.ranker_learnt(forecaster.title(), learning, refused, absent)
    if not learned or not any(each.helps for each in learned.worth):
        turn.record("learnt", summary, ranker=None, learning=learning, **forecaster.about())
        return None
    ranker = learned.ranker
    turn.record("learnt", summary, ranker=ranker, learning=learning, **forecaster.about())
    return Trial(
        ranker=ranker, learning=learning, named=named, learnt=turn.now, shaped_until=shaped_until
    )


def _training_labels(
    forecaster: WatchedForecaster, audits: Audits, rows: Ints
) -> tuple[Scored, int]:
    """Read the labels of items that were not drawn, or that are too old for any attempt to come.

    Give too when the last of the audits among them occurred. None of the items is related to one
    of the attempt's `rows`.
    """
    turn, scopes = forecaster.turn, forecaster.watched_scopes
    before = int(audits.arrays.occurred[rows].min())
    if len(scopes) > 1:  # a slower scope may have its first window still to come
        before = min(before, *(each.memory.period.start for each in scopes))
    since = max(turn.memory.labels_from, turn.now - LENGTH)
    undated = BARRED if turn.memory.labels_from else UNDATED
    wanted = signal_queries.Training(forecaster.id, since, undated, before, MOST_LABELS // 2)
    labels = Audits(turn.state.question, signal_queries.training_columns(turn.tx, wanted))
    names, ids = turn.settings.signals, labels.arrays.id
    given = read_signals(turn.tx, forecaster.id, ids, names)
    scored = labels.scored(np.arange(len(ids)), vectors=forecaster.reads_vectors(names))
    kept = scored.labelled & ~given.erased
    kept &= ~np.isin(labels.numbers("cluster"), audits.numbers("cluster")[rows])
    drawn = labels.arrays.occurred[kept & (labels.numbers("audited") == 1)]
    return replace(scored, signals=given.columns).take(kept), int(drawn.max(initial=BARRED))


def _is_usually_known(scored: Scored, name: str) -> bool:
    latest = scored.take(slice(-_LATEST, None))
    if name in latest.signals:
        return bool(is_filled(latest.signals[name]).mean() > 0.5)
    return name in BUILT_IN and bool(is_filled(built_in_column(name, latest)).mean() > 0.5)
