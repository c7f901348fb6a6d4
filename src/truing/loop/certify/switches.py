"""Proposing to put another score in force: a ranker, or the raw confidence again.

A policy has one score for all its scopes. So a switch replaces every threshold at once, and is
proposed only if more of the whole traffic would be automated.
"""

from __future__ import annotations

from dataclasses import replace

from truing.loop.certify.proposals import must_replace, why_overtaken
from truing.loop.certify.trials import RAW, Trial, digest_of
from truing.loop.findings import ProposalEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.loop.results import Proposal

MIN_GAIN = 0.01
"""The least gain in automation for which a score is replaced."""


def review_switch(forecaster: WatchedForecaster, *, relabelled: bool) -> None:
    """Propose the score that automates most, and drop a proposal that no longer holds."""
    turn, trials, key = forecaster.turn, forecaster.memory.trials, forecaster.switch_key
    if not trials.each:
        return
    attempts = (scope.memory.period.attempt for scope in forecaster.watched_scopes)
    trials.keep([digest_of(forecaster.live.ranker), *(each.ranker for each in attempts if each)])
    reason = actions.NO_GAIN
    while best := _best(forecaster):
        is_new = _summed_up(best) != trials.offered
        if not is_new and key not in turn.proposals:
            return
        if not (doubt := _drop_overtaken(forecaster, best, relabelled or is_new)):
            if trials.offer(_summed_up(best)):
                turn.propose(key, _proposal(forecaster, best))
            return
        reason = doubt
    turn.close_proposal(key, "overtaken", reason)


def _summed_up(trial: Trial) -> str:
    parts = [digest_of(trial.ranker)]
    for name, finding in sorted(trial.found.items()):
        assert finding.limit
        evidence = ProposalEvidence.of(finding)
        parts.append(f"{name} {evidence.period} {evidence.attempt} {finding.limit.threshold}")
    return ", ".join(parts)


def _drop_overtaken(forecaster: WatchedForecaster, trial: Trial, relabelled: bool) -> str | None:
    """Forget a finding that no longer holds, if there is one, and say why."""
    scopes = {scope.name: scope for scope in forecaster.watched_scopes}
    for name, finding in trial.found.items():
        reason = why_overtaken(forecaster, scopes.get(name), finding, relabelled)
        if trial.named and trial.named != forecaster.turn.settings.signals:
            reason = actions.SIGNALS_CHANGED
        if reason:
            del trial.found[name]
            return reason
    return None


def _best(forecaster: WatchedForecaster) -> Trial | None:
    """Find the score, other than that in force, that would gain most, if any gains enough."""
    live = digest_of(forecaster.live.ranker)
    others = (each for key, each in forecaster.memory.trials.each.items() if key != live)
    gains = [
        (_share(forecaster, each) - _share_without_switch(forecaster, each), each)
        for each in others
        if each.found
    ]
    gain, best = max(gains, key=lambda each: each[0], default=(0, None))
    return best if gain >= MIN_GAIN else None


def _overall(forecaster: WatchedForecaster, shares: list[float]) -> float:
    """Average the scopes' shares by their traffic, or equally if there is none yet."""
    volumes = [scope.volume for scope in forecaster.watched_scopes]
    volumes = volumes if any(volumes) else [1.0] * len(volumes)
    return sum(share * each for share, each in zip(shares, volumes, strict=True)) / (
        sum(volumes) or 1
    )


def _found(trial: Trial | None, scope: WatchedScope) -> float:
    finding = trial.found.get(scope.name) if trial else None
    return finding.limit.automation_rate if finding and finding.limit else 0.0


def _share(forecaster: WatchedForecaster, trial: Trial | None) -> float:
    return _overall(forecaster, [_found(trial, scope) for scope in forecaster.watched_scopes])


def _share_without_switch(forecaster: WatchedForecaster, other: Trial) -> float:
    """Give what the score in force automates, or could if the owner approved its proposals."""
    own = forecaster.memory.trials.each.get(digest_of(forecaster.live.ranker))
    scopes = forecaster.watched_scopes
    return _overall(forecaster, [max(_found(own, s), _now(forecaster, s, other)) for s in scopes])


def _now(forecaster: WatchedForecaster, scope: WatchedScope, other: Trial) -> float:
    """Give a scope's certified share: on the same audits as the `other` score's, where it can."""
    certificate = forecaster.live.certificate
    if must_replace(forecaster, scope) or not certificate or not forecaster.automates(scope):
        return 0.0
    if finding := other.found.get(scope.name):
        evidence = ProposalEvidence.of(finding)
        if evidence.threshold_now == forecaster.threshold(scope):
            return evidence.automation_now
    limit = certificate.limit_for(scope.value)
    return limit.automation_rate if limit else certificate.automation_rate


def _proposal(forecaster: WatchedForecaster, trial: Trial) -> Proposal:
    turn, found = forecaster.turn, trial.found
    limits = {name: each.limit for name, each in found.items() if each.limit}
    largest = found[max(limits, key=lambda name: limits[name].items)]
    share, without = _share(forecaster, trial), _share_without_switch(forecaster, trial)
    raw = _share(forecaster, forecaster.memory.trials.each.get(RAW))
    learning = trial.learning and replace(
        trial.learning,
        with_ranker=share,
        without=raw if forecaster.live.ranker else without,
        lacking=ProposalEvidence.of(largest).lacking,
    )
    opens = min((each.opens for each in found.values() if each.opens), default=None)
    if opens and (earlier := turn.proposals.get(forecaster.switch_key)):
        opens = earlier.opens or opens
    summary = actions.switch_proposed(
        forecaster.title(),
        (share, without),
        limits,
        ProposalEvidence.of(largest),
        learning,
        from_ranker=bool(forecaster.live.ranker),
        left_out=len(forecaster.watched_scopes) - len(found),
    )
    stopped = any(s.memory.stopped for s in forecaster.watched_scopes if s.name in found)
    return replace(
        largest,
        kind="recover" if stopped else "switch",
        summary=summary,
        scope=None,
        opens=opens,
        ranker=trial.ranker,
        learning=learning,
        limits=limits,
    )
