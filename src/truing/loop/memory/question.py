"""What the loop remembers of a question, and its stored form."""

from __future__ import annotations

from collections.abc import Container

import msgspec

from truing.loop import queries
from truing.loop.audit_arrays import NEVER
from truing.loop.memory.forecaster import ForecasterMemory
from truing.loop.monitors.detector_state import DAYS_KEPT
from truing.loop.new_label_queries import LabelledAutomated
from truing.store.times import DAY
from truing.store.transaction import Transaction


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
    complete_to: dict[str, int] = {}
    """For each answer, how far its outcomes were complete at the last re-check."""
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

    def note_complete(self, complete_to: dict[str, int]) -> None:
        """Have the months checked again whose items have matured, or are maturing once more."""
        for answer, time in complete_to.items():
            if time != (before := self.complete_to.get(answer, 0)):
                self.recheck_from = min(self.recheck_from, time, before)
        self.complete_to = complete_to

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
