"""What the loop remembers of one forecaster: its scopes, and what each monitor has seen."""

from __future__ import annotations

from collections.abc import Collection

import msgspec

from truing.loop.audit_arrays import NEVER
from truing.loop.certify.schedule import LENGTH
from truing.loop.certify.trials import Trials
from truing.loop.memory.scope import ScopeMemory
from truing.loop.monitors.detector_state import DetectorState
from truing.loop.monitors.steering import Rise, rises_after
from truing.stats.maps import Calibration
from truing.store.times import DAY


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
    outlook: tuple[int | None, list[str]] = (None, [])
    """The version of its policy at the last turn, and what its attempts then waited for."""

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

    def note_outlook(self, policy_version: int | None, sentences: list[str]) -> None:
        """Note what its attempts wait for."""
        self.outlook = policy_version, sentences

    def note_causes(self, causes: dict[str, list[str]]) -> None:
        """Note the causes of the audit rates that are in force."""
        self.causes = causes
