"""What the loop remembers of a question from one check to the next.

Other modules read these fields, and change them only through the methods. The memory is stored as
JSON, in which some fields have shorter names.
"""

from __future__ import annotations

from collections.abc import Collection, Container
from typing import Literal

import msgspec

from truing.loop import queries
from truing.loop.audit_arrays import AUDIT_WAIT, NEVER, AuditArrays
from truing.loop.certify.schedule import LENGTH, Period
from truing.loop.certify.trials import Trials
from truing.loop.monitors.detector_state import DAYS_KEPT, Crossing, DetectorState, daily_factors
from truing.loop.monitors.steering import Rise, Steering, rises_after
from truing.loop.new_label_queries import LabelledAutomated
from truing.stats.arrays import Bools, Ints
from truing.stats.maps import Calibration
from truing.store.times import DAY
from truing.store.transaction import Transaction

StopReason = Literal["breach", "unaudited", "diverted", "retracted", "changed"]

_RECOVERED_SHARE = 0.85
"""A scope has recovered once it automates this much of what it did before its breach."""
_CATCH_UP_TIME = 42 * DAY


class ScopeMemory(msgspec.Struct, kw_only=True):
    """One scope of a tolerance, under one forecaster."""

    max_error: float
    period: Period
    detector: DetectorState = msgspec.field(name="track")
    stopped: StopReason | None = None
    best_share: float = 0.0
    """What was automated before any breach, which a recovery tries to regain."""
    catching_up_until: int = 0
    """A first threshold after a breach may be cautious, so audits keep their pace a while."""
    offered: tuple[int, int, float] | None = None
    """The period, attempt and threshold last proposed, so that none is proposed twice."""
    steering: Steering = msgspec.field(default_factory=Steering)

    def reads_from(self, changed_from: int) -> int:
        """Return the first day whose audits `observe` needs.

        `changed_from` is when the oldest audit with a new label was drawn.
        """
        uncounted = (
            max(changed_from, self.period.start) if self.detector.stakes else self.period.start
        )
        return min(self.detector.resume_day(changed_from), uncounted // DAY)

    def observe(
        self,
        arrays: AuditArrays,
        automated: Bools,
        wrong: Bools,
        day: int,
        now: int,
        *,
        cluster: Ints | None = None,
        unopened_count_until: int = -1,
    ) -> Crossing | None:
        """Take in all the scope's audits from `day` on, and say whether they show a breach.

        An audit counts as right until it is settled, so neither a dispute nor a backlog can cause
        a breach. One that nobody opened in a week is left out, unless it was drawn by
        `unopened_count_until`.
        """
        self.period.count(arrays, day)
        counted = (arrays.time > now - AUDIT_WAIT) | (arrays.time <= unopened_count_until)
        rows = automated & (arrays.opened | counted)
        watched, cluster = arrays.take(rows), None if cluster is None else cluster[rows]
        factors = daily_factors(watched, wrong[rows], self.max_error, cluster)
        return self.detector.follow(watched, factors, day, now)

    def steer(self, arrays: AuditArrays, wrong: Bools, disputed: Bools, day: int, now: int) -> None:
        """Take in all the audits of its automated items from `day` on, to set its audit rate."""
        start = max(self.detector.start, day * DAY)
        rows = (arrays.time >= start) & (arrays.id > self.detector.after_id)
        self.steering.count(arrays.take(rows), wrong[rows], disputed[rows], day, now // DAY)

    def begin_period(self, now: int, last_id: int, *, recovering: bool = False) -> None:
        """Start a period on fresh labels."""
        self.period = Period(
            start=now,
            began=now,
            after_id=last_id,
            dated_only=True,
            recovering=recovering,
            unit=self.period.unit,
        )

    def stop(self, reason: StopReason, now: int, last_id: int) -> None:
        """Stop automating until fresh labels certify a threshold."""
        self.stopped, self.steering = reason, Steering()
        self.detector = DetectorState(start=now, after_id=last_id)
        self.begin_period(now, last_id, recovering=reason == "breach")

    def adopt(self, share: float, now: int, last_id: int) -> None:
        """Note that a threshold which automates `share` of the scope is in force."""
        still_recovering = self.period.recovering and share < _RECOVERED_SHARE * self.best_share
        if self.stopped:  # the time spent stopped is no evidence either way
            self.stopped, self.detector = None, DetectorState(start=now, after_id=last_id)
            self.catching_up_until = now + _CATCH_UP_TIME
        if not still_recovering:
            self.best_share, self.catching_up_until = share, 0

    def restart_detector(self, start: int, last_id: int) -> None:
        """Gather evidence afresh, as what is watched has changed."""
        self.detector = DetectorState(start=start, after_id=last_id)

    def is_warned(self, now: int) -> bool:
        """Say whether the detector's last warning still holds."""
        return now < self.detector.warned_until

    def offer(self, attempt: int, threshold: float) -> bool:
        """Note that an attempt's threshold is proposed. Return False if it was so already."""
        earlier, self.offered = self.offered, (self.period.began, attempt, threshold)
        return self.offered != earlier


class PriceMemory(msgspec.Struct, kw_only=True):
    """The audited cost, or the calibration, of a forecaster that runs on prices."""

    detector: DetectorState = msgspec.field(name="track")
    alarmed: int | None = None

    def restart_after_alarm(self, now: int, last_id: int) -> None:
        """Note an alarm, and gather evidence afresh."""
        self.detector, self.alarmed = DetectorState(start=now, after_id=last_id), now


class ForecasterMemory(msgspec.Struct, kw_only=True):
    """What is remembered of one forecaster."""

    seen: int
    """When it last decided or scored anything, to within a day."""
    rescored: bool = False
    """Whether it has scored items that another forecaster decided."""
    scopes: dict[str, ScopeMemory] = msgspec.field(default_factory=dict, name="watches")
    """By the scope's name."""
    flag: ScopeMemory | None = None
    """For a floor on recall or a ceiling on false alarms."""
    flag_basis: tuple[str, str, float | None] | None = None
    """The measure, the answer and the cut that `flag` has watched."""
    risk_shares: dict[str, float] = {}
    """Under a tolerance for every value of a cohort, each scope's share of the risk."""
    old_imports: tuple[int, list[str]] = (0, [])
    """A version of its policy, and the scopes that rest there on a doubtful import of format 1."""
    prices: dict[str, PriceMemory] = {}
    typical_price: float | None = None
    unopened: int = NEVER
    """When the oldest audit that counts as right for want of an answer was drawn."""
    relabelled_from: int = NEVER
    overturned_from: int = 0
    """When the oldest item with a label, and the oldest overturned one, that the detectors have
    yet to see was decided. These wait for a forecaster that is out of use."""
    in_scopes_until: int = 0
    """The last day on which all its items had a tolerance."""
    reported: dict[str, list[tuple[int, int]]] = {}
    """The first and last bad day of each closed alarm about errors outside the scopes."""
    refitted: int | None = None
    refit_tried: int = 0
    """The last day on which a refit was due, though there may have been too few labels."""
    refit_from: int | None = None
    """After an alarm, when the rise began: a refit on earlier labels would describe the past."""
    next_calibration: Calibration | None = None
    """A better map, which waits for the certificate to be shown under it."""
    traffic_checked: tuple[int, int] = msgspec.field(default=(0, 0), name="surveyed")
    """The day of the last look at its traffic, and its latest day's decisions then."""
    reference: tuple[int, int] | None = None
    """The first and last day of the scores that drift is measured against."""
    drifting_since: int | None = msgspec.field(default=None, name="drifting")
    """The day on which the scores were first seen to have drifted, while they have."""
    routing: tuple[int, int] | None = None
    """A checksum of what routes its items, and the first whole day under that."""
    reviews_read: tuple[int, int] = (0, 0)
    """The last answer that the early signs have taken in, and the first day of their baseline."""
    causes: dict[str, list[str]] = {}
    """Why each scope, or ``*`` for the rest, is audited at other than the usual rate."""
    rises: list[Rise] = []
    """When steering has raised its audit rates, for as long as an attempt could use the audits."""
    trials: Trials = msgspec.field(default_factory=Trials)
    signals_read: int = 0
    """The id of the last signals that the early signs have taken in."""

    def note_rescored(self) -> None:
        """Have its scores of other forecasters' items read from now on."""
        self.rescored = True

    def set_scopes(self, scopes: dict[str, ScopeMemory]) -> None:
        """Remember these scopes, and forget any others."""
        self.scopes = scopes

    def watch_flag(self, memory: ScopeMemory, basis: tuple[str, str, float | None]) -> None:
        """Remember a flag's goal, under a measure, an answer and a cut."""
        self.flag, self.flag_basis = memory, basis

    def forget_running_flag(self) -> None:
        """Forget a goal that has gone. A stop is kept, or a rollback would get round it."""
        if self.flag and not self.flag.stopped:
            self.flag = self.flag_basis = None

    def set_risk_shares(self, shares: dict[str, float]) -> None:
        """Fix each scope's share of the risk."""
        self.risk_shares = shares

    def note_old_imports(self, version: int, scopes: list[str]) -> None:
        """Note which scopes of a policy rest on a doubtful import."""
        self.old_imports = version, scopes

    def note_unopened(self, oldest: int, read_from: int) -> None:
        """Note the `oldest` audit that is still waited for, of those drawn from `read_from` on."""
        self.unopened = min(oldest, self.unopened if self.unopened < read_from else NEVER)

    def take_relabelled(self) -> int:
        """Return `relabelled_from`, and count it as seen."""
        oldest, self.relabelled_from = self.relabelled_from, NEVER
        return oldest

    def take_overturned(self) -> int:
        """Return `overturned_from`, and count it as seen."""
        oldest, self.overturned_from = self.overturned_from, NEVER
        return oldest

    def note_all_in_scopes(self, day: int) -> None:
        """Note that all its items have a tolerance on some day."""
        self.in_scopes_until = day

    def note_reported(self, subject: str, days: tuple[int, int], keep_from: int) -> None:
        """Note the bad days of an alarm that is over, and forget those before `keep_from`."""
        every = self.reported | {subject: [*self.reported.get(subject, ()), days]}
        kept = {key: [run for run in runs if run[1] >= keep_from] for key, runs in every.items()}
        self.reported = {key: runs for key, runs in kept.items() if runs}

    def restart_calibration(self, since: int) -> None:
        """Ask for a refit as soon as possible, on labels drawn from `since` on."""
        self.refit_from = since

    def claim_refit(self, now: int, interval: int) -> bool:
        """Say whether to try a refit now. One that is due is tried once a day."""
        if self.refitted is None:
            self.refitted = now
        due = self.refit_from is not None or now >= self.refitted + interval
        if not due or self.refit_tried == now // DAY:
            return False
        self.refit_tried = now // DAY
        return True

    def finish_refit(self, now: int) -> None:
        """Note that there were enough labels to refit, whatever came of it."""
        self.refitted, self.refit_from = now, None

    def hold_calibration(self, calibration: Calibration | None) -> None:
        """Keep a calibration until a threshold is certified under it. None lets it go."""
        self.next_calibration = calibration

    def watch_price(self, kind: str, start: int) -> None:
        """Begin a detector of cost or of calibration, on audits drawn from `start` on."""
        self.prices[kind] = PriceMemory(detector=DetectorState(start=start))

    def forget_prices(self) -> None:
        """Drop the detectors of cost and calibration, whose expectations no longer hold."""
        self.prices = {}

    def note_typical_price(self, price: float) -> None:
        """Fix the unit in which costs are measured, unless it is fixed already."""
        self.typical_price = self.typical_price or price

    def note_traffic_checked(self, day: int, decisions: int) -> None:
        """Note a look at its traffic, when its latest day held so many `decisions`."""
        self.traffic_checked = day, decisions

    def set_reference(self, first_day: int, last_day: int) -> None:
        """Measure drift against the scores of these days."""
        self.reference = first_day, last_day

    def begin_drift(self, today: int, reference: tuple[int, int], first_day: int) -> None:
        """Note that scores have left the `reference` since `first_day`, and ask for a refit."""
        self.reference, self.drifting_since = reference, today
        self.restart_calibration(first_day * DAY)

    def end_drift(self) -> None:
        """Note that the scores agree with the reference."""
        self.drifting_since = None

    def note_routing(self, checksum: int, first_day: int) -> None:
        """Note that its items are routed in a new way from `first_day` on."""
        self.routing = checksum, first_day

    def note_reviews_read(self, last_answer: int, first_day: int) -> None:
        """Note that the early signs have the answers so far, about items from `first_day` on."""
        self.reviews_read = last_answer, first_day

    def note_signals_read(self, last_id: int) -> None:
        """Note that the early signs have the signals so far."""
        self.signals_read = last_id

    def note_steered(self, rates: Collection[tuple[float, float]], now: int) -> None:
        """Note the audit rates that steering has in force, each with the one that it replaces."""
        self.rises = rises_after(self.rises, rates, now // DAY, (now - LENGTH) // DAY)

    def note_causes(self, causes: dict[str, list[str]]) -> None:
        """Note the causes of the audit rates that are in force."""
        self.causes = causes


class QuestionMemory(msgspec.Struct, kw_only=True):
    """What is remembered of one question."""

    revision: int = 0
    """Counts the commits, so that a turn can tell if another has committed meanwhile."""
    day: int = 0
    """The day of its last turn."""
    last_label: int = 0
    last_score: int = 0
    last_answer: int = 0
    """The ids of the last label, score and answer that a turn has taken in."""
    declarations: int = -1
    """How many finished imports and ends of training a turn has taken in. It starts below any
    count, so that the labels of a memory from format 1 are counted again."""
    newest_resolved_draw_time: int = msgspec.field(default=-1, name="heard")
    """When the newest audit that has been resolved was drawn."""
    labels_from: int = 0
    """Labels drawn earlier were retired, or precede a breach, so no new period uses them."""
    audits_raised_until: int = msgspec.field(default=0, name="hurried_until")
    rechecked_month: str = msgspec.field(default="", name="rechecked")
    """The month of the last re-check."""
    recheck_from: int = 0
    recheck_tomorrow_from: int = NEVER
    """When the oldest item was decided whose month must be checked again, now or on a new day."""
    unopened_count_until: int = -1
    """Outside labels settle audits drawn about then, and may bring the errors first. So up to that
    time the unopened audits count as right, and are not left out."""
    reviewers_checked: tuple[int, int] = msgspec.field(default=(0, 0), name="people_checked")
    """The day and the last label at the last look at the reviewers."""
    slips: float = 0.0
    slips_measured: int = 0
    """The share of right answers that reviewers dispute, and when that was last worked out."""
    fixes: dict[str, int] = {}
    """When each error class last had a fix recorded."""
    forecasters: dict[int, ForecasterMemory] = msgspec.field(default_factory=dict, name="forecasts")

    def note_seen(self, forecaster_id: int, time: int) -> ForecasterMemory:
        """Note that a forecaster was in use at some time, and return its memory."""
        memory = self.forecaster(forecaster_id, time)
        memory.seen = max(memory.seen, time)
        return memory

    def forecaster(self, forecaster_id: int, now: int) -> ForecasterMemory:
        """Return a forecaster's memory, which begins `now` if it has none."""
        return self.forecasters.setdefault(forecaster_id, ForecasterMemory(seen=now))

    def keep_forecasters(self, ids: Container[int]) -> None:
        """Forget all the other forecasters."""
        self.forecasters = {key: each for key, each in self.forecasters.items() if key in ids}

    def advance_cursors(self, last_label: int, last_score: int, last_answer: int) -> None:
        """Note that the labels, scores and answers up to these ids have been taken in."""
        self.last_label = max(self.last_label, last_label)
        self.last_score = max(self.last_score, last_score)
        self.last_answer = max(self.last_answer, last_answer)

    def note_declarations(self, count: int) -> None:
        """Note that so many finished imports and ends of training have been taken in."""
        self.declarations = max(self.declarations, count)

    def note_resolved(self, drawn: int) -> None:
        """Note that an audit which was drawn at some time has been resolved."""
        self.newest_resolved_draw_time = max(self.newest_resolved_draw_time, drawn)

    def retire_labels_before(self, time: int) -> None:
        """Keep earlier labels out of new periods and refits."""
        self.labels_from = max(self.labels_from, time)

    def raise_audits_until(self, time: int) -> None:
        """Audit more for a while, because an owner has recorded a change."""
        self.audits_raised_until = time

    def note_automated_labelled(self, found: LabelledAutomated) -> None:
        """Note new labels of automated items, for the detectors and the monthly re-check."""
        self.recheck_from, replay = min(self.recheck_from, found.oldest), NEVER
        if found.newest_settled_outside is not None:
            replay = self.unopened_count_until  # audits since then may have been left out
            self.unopened_count_until = max(replay, found.newest_settled_outside + DAYS_KEPT * DAY)
        for memory in self.forecasters.values():
            if found.oldest_audit is not None:
                memory.relabelled_from = min(memory.relabelled_from, found.oldest_audit, replay)
            if found.oldest_overturned is not None:
                memory.overturned_from = min(memory.overturned_from, found.oldest_overturned)

    def note_disputed(self, drawn: int) -> None:
        """Have the audits read again from one that is newly disputed, and so has no label yet."""
        for memory in self.forecasters.values():
            memory.relabelled_from = min(memory.relabelled_from, drawn)

    def note_slips(self, share: float, now: int) -> None:
        """Note the share of right answers that reviewers dispute."""
        self.slips, self.slips_measured = share, now

    def claim_recheck(self, last_month: str, start: int, *, new_day: bool) -> int:
        """Return the time from which months need a re-check. `last_month` began at `start`."""
        oldest, self.recheck_from = self.recheck_from, NEVER
        if new_day:
            oldest, self.recheck_tomorrow_from = min(oldest, self.recheck_tomorrow_from), NEVER
        if self.rechecked_month < last_month:
            oldest, self.rechecked_month = min(oldest, start), last_month
        return oldest

    def postpone_recheck(self, start: int) -> None:
        """Have the month that began at `start` checked again on the next day."""
        self.recheck_tomorrow_from = min(self.recheck_tomorrow_from, start)

    def note_reviewers_checked(self, day: int) -> None:
        """Note a look at the reviewers, with the labels taken in so far."""
        self.reviewers_checked = day, self.last_label

    def note_fix(self, error_class: str, now: int) -> None:
        """Note that the cause of an error class has been fixed."""
        self.fixes[error_class] = now

    def note_examined(self, day: int) -> None:
        """Note that the rules which run once a day have run."""
        self.day = day

    def next_revision(self) -> None:
        """Make the stored form differ from the one that any other turn has read."""
        self.revision += 1


_DECODER = msgspec.json.Decoder(QuestionMemory)


def read_memory(tx: Transaction, question: str) -> QuestionMemory:
    """Return what the loop remembers of a question, which is empty before its first check."""
    return decode_memory(queries.stored_memory(tx, question))


def decode_memory(body: str | None) -> QuestionMemory:
    """Read the stored form. None gives an empty memory."""
    return _DECODER.decode(body or "{}")


def encode_memory(memory: QuestionMemory) -> str:
    """Give the stored form."""
    return msgspec.json.encode(memory).decode()
