"""Finding certificates that rest on a large import of format 1.

Such an import was read in the order of its file, so a sorted file could certify a false threshold.
"""

from __future__ import annotations

from truing.loop import queries
from truing.loop.findings import ProposalEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import alarms
from truing.loop.notices import storage
from truing.store.times import to_time

_STEP = 2000
"""The rows that format 1 recorded together. The order within one step never mattered."""


def watch_old_imports(forecaster: WatchedForecaster) -> None:
    """Keep an alarm open for each scope that such a certificate automates."""
    memory, version = forecaster.memory, forecaster.active.version
    if not forecaster.live.certificate or not version:
        return
    if memory.old_imports[0] != version:
        memory.note_old_imports(version, _doubtful_scopes(forecaster))
    for scope in forecaster.watched_scopes:
        if rests_on_old_import(forecaster, scope) and forecaster.automates(scope):
            text = alarms.doubtful_import(forecaster.title(scope), forecaster.turn.name)
            forecaster.turn.alarm(
                "doubtful_import", forecaster.key(scope), **text, **forecaster.about(scope)
            )


def rests_on_old_import(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    """Say whether a scope's threshold is one that any sound threshold should replace."""
    version, doubtful = forecaster.memory.old_imports
    certificate = forecaster.live.certificate
    if not certificate or version != forecaster.active.version:
        return False
    return scope.name in doubtful or (bool(doubtful) and not certificate.scopes.each)


def _doubtful_scopes(forecaster: WatchedForecaster) -> list[str]:
    turn, certificate = forecaster.turn, forecaster.live.certificate
    assert certificate
    # A limit of format 1 does not name its labels, but the proposal that brought it does.
    unnamed = [limit for limit in certificate.limits if limit.error and not limit.origins]
    if not unnamed:
        return []
    large = [each for each in queries.old_imports(turn.tx, turn.name) if each.audits > _STEP]
    doubtful = []
    for proposal in storage.read_proposals(turn.tx, turn.name, since=0) if large else ():
        if proposal.state == "approved" and proposal.limit in unnamed:
            evidence = ProposalEvidence.of(proposal)
            first, last = to_time(evidence.first_drawn), to_time(evidence.last_drawn)
            if any(each.first <= last and first <= each.last for each in large):
                doubtful.append(proposal.scope or "*")
    return doubtful
