"""What an answer to a real task leads to: a label, a second review or an adjudication."""

from math import log2
from typing import NamedTuple

import msgspec

from truing.policy.values import label_key
from truing.review.counts import Author, PendingCounts
from truing.review.guidance import publish_guidance
from truing.review.queries import answers, known_answers, tasks
from truing.review.queries.answers import AnswerRow
from truing.review.queries.claims import ClaimRow
from truing.review.queries.tasks import TaskDecisionRow
from truing.review.seeding import promote
from truing.review.session import ReviewerSession
from truing.settings.review import UNCLASSIFIED, ReviewSettings
from truing.store.audit_state import AuditState
from truing.store.draws import draws
from truing.store.labels import Source, mark_audit, record_label, resolve
from truing.store.salted_hashes import seal_answers
from truing.store.tasks import open_task, resize

# A ruling on one of these says that the right answer could not be told from the item.
_UNFAIR_TO_SEED = ("poor source", "missing rule", "unclear guidance")


class CheckedReply(NamedTuple):
    """A reply that has been checked. A `value` of None is "unsure" or "ambiguous"."""

    value: str | None
    error_class: str | None
    seconds: float | None
    guidance: str | None


class AnswerRecorder:
    """Stores one person's answer for a decision, and does whatever follows from it."""

    def __init__(
        self,
        session: ReviewerSession,
        decision: TaskDecisionRow,
        author: Author,
        counts: PendingCounts,
    ) -> None:
        self.session, self.tx, self.now = session, session.tx, session.now
        self.decision, self.author, self.counts = decision, author, counts
        self.question = session.question(decision.question)
        self.blind = bool(decision.blind)

    def record(self, claim: ClaimRow, answer: CheckedReply) -> int:
        """Close the task, store the answer and act on it. Give the answer's id."""
        decision, value = self.decision, answer.value
        tasks.mark_done(self.tx, claim.task_id)
        if decision.task_state == "open":
            resize(self.tx, {(decision.question, decision.purpose): -1})
        changed = self._differs(value, decision.answer)
        if decision.purpose == "adjudication":
            error_class = self._settle_ruling(answer, changed)
        elif decision.purpose == "second":
            self._settle_second_review(value)
            error_class = None
        else:
            error_class = self._settle_first_answer(
                answer, changed, suggested=claim.shown == "suggestion"
            )
        self._count_work(answer)
        salt, digest = seal_answers(self.question, value)
        row = AnswerRow(
            **self.author._asdict(),
            decision_id=decision.id,
            purpose=decision.purpose,
            blind=self.blind,
            value=value,
            changed=changed,
            error_class=error_class or (answer.error_class if changed else None),
            seconds=answer.seconds,
        )
        return answers.add(self.tx, row, salt, digest)

    def _settle_first_answer(
        self, answer: CheckedReply, changed: bool | None, *, suggested: bool
    ) -> str | None:
        """Label the item, or send it to an adjudicator. Return the class of any error."""
        decision, value = self.decision, answer.value
        evidence = decision.purpose == "audit" and self.blind
        if decision.purpose == "audit" and not evidence:
            # What drew this person to the item may be that it is wrong, so the audit must not
            # pass for one that nobody reached.
            mark_audit(self.tx, decision.id, AuditState.OPENED)
        if value is None:
            self._send_to_adjudicator(audit=evidence)
            return None
        if decision.route == "suggest" and (suggested or evidence):
            self._count_anchoring(agreed=not changed, blind=evidence)
        if suggested:
            self.counts.add(self.author, "work", "suggested")
            self.counts.add(self.author, "work", "changed", bool(changed))
            self.session.memory.answered(
                decision.question, changed=bool(changed), seconds=answer.seconds
            )
        rate = self.session.settings.second_review_rate
        # Drawn whatever the answer was, or the pairs would flatter the reviewers' agreement.
        if draws(self.tx, "second").one(decision.item) < rate and not self.session.alone:
            open_task(self.tx, decision.ref, "second", self.now)
        if evidence and self._disputes_model(value) and not self.session.alone:
            self._send_to_adjudicator(audit=True)
            if decision.route != "automate":  # an application is waiting, and this is its answer
                resolve(self.tx, self.question, decision.ref, value, self.now, "audit")
            return None
        self._record_label(value, "audit" if evidence else "review", random=evidence)
        error_class = (answer.error_class or UNCLASSIFIED) if changed else None
        count_label(self.counts, self.author, self.session.settings, decision.cohorts, error_class)
        return error_class

    def _settle_second_review(self, value: str | None) -> None:
        """Compare the answer with the first one, and ask for a ruling if they differ."""
        earlier = answers.for_decision(self.tx, self.decision.id)
        first = _first_answer(earlier)
        agreed = self.question.same(first.value, value)
        if first.blind and self.blind and value is not None:
            pair = (first.value, value) if self.question.has_label_list else agreed
            self.counts.add(self.author, "pair", pair)
        if self.blind and (measure := self._second_review_measure(first)):
            self.counts.add(self.author, measure, "checked")
            self.counts.add(self.author, measure, "disputed", not agreed)
        if not agreed and earlier[-1].purpose != "adjudication":
            self._send_to_adjudicator(audit=False)

    def _settle_ruling(self, answer: CheckedReply, changed: bool | None) -> str | None:
        """Label the item, and correct the earlier counts. Return the class of any error."""
        decision, value, settings = self.decision, answer.value, self.session.settings
        earlier = answers.for_decision(self.tx, self.decision.id)
        first = _first_answer(earlier)
        independent = self.blind or first.reviewer != self.session.name
        self._record_label(value, "adjudication", random=_is_evidence(first) and independent)
        upheld = first.error_class if self.question.same(value, first.value) else None
        error_class = answer.error_class or upheld or (UNCLASSIFIED if changed else None)
        if self._stood_undisputed(first):  # an item counts once, as it was last judged
            count_label(self.counts, first, settings, decision.cohorts, first.error_class, -1)
        count_label(self.counts, self.author, settings, decision.cohorts, error_class)
        second = earlier[-1]
        if (
            second.purpose == "second"
            and second.blind
            and (measure := self._second_review_measure(first))
        ):
            if value is not None:  # the second reviewer's dispute is no longer open
                self.counts.add(second, measure, "disputed", -1)
            self.counts.add(second, measure, "found", bool(self._differs(value, first.value)))
        if answer.guidance:
            publish_guidance(
                self.tx,
                decision.question,
                decision.item,
                answer.guidance,
                self.now,
                self.session.name,
            )
        anyone_unsure = any(each.value is None for each in earlier)
        fair_to_seed = error_class not in _UNFAIR_TO_SEED and not anyone_unsure
        if value is not None and fair_to_seed and settings.promote_rulings:
            promote(self.session, decision.ref, value)
        else:  # the field may be known already, from an audit that this ruling has put in doubt
            known_answers.withdraw_if_from_ruling(self.tx, decision.item, decision.question)
        return error_class

    def _differs(self, value: str | None, other: str | None) -> bool | None:
        return None if value is None or other is None else not self.question.same(value, other)

    def _disputes_model(self, value: str | None) -> bool:
        models = (self.decision.answer, self.decision.predicted)
        return any(self._differs(value, each) for each in models)

    def _stood_undisputed(self, first: AnswerRow) -> bool:
        """Say whether a first answer settled its item, with no call for a ruling."""
        disputed = _is_evidence(first) and self._disputes_model(first.value)
        return first.value is not None and not disputed

    def _second_review_measure(self, first: AnswerRow) -> str | None:
        """Name the measure to which a second review of this answer belongs, if any."""
        if not self._stood_undisputed(first):
            return None
        if self.decision.route != "automate":
            return "overruled"
        return "shared" if _is_evidence(first) else None

    def _send_to_adjudicator(self, *, audit: bool) -> None:
        open_task(self.tx, self.decision.ref, "adjudication", self.now)
        if audit:
            mark_audit(self.tx, self.decision.id, AuditState.DISPUTED)

    def _record_label(self, value: str | None, source: Source, *, random: bool) -> None:
        record_label(
            self.tx,
            self.question,
            self.decision.ref,
            value,
            self.now,
            source=source,
            random=random,
            blind=self.blind,
            actor=self.session.name,
        )

    def _count_work(self, answer: CheckedReply) -> None:
        if self.decision.purpose == "adjudication":
            self.counts.add(self.author, "work", "ruled")
            return
        self.counts.add(self.author, "work", "unsure" if answer.value is None else "answered")
        if answer.seconds is not None:
            self.counts.add(self.author, "work", "timed")
            self.counts.add(self.author, "work", "seconds", answer.seconds)

    def _count_anchoring(self, *, agreed: bool, blind: bool) -> None:
        # Among items routed to a suggestion, the audit draw alone decides who goes without it.
        # So at a like score and a like chance of being drawn, this is a randomised experiment.
        decision = self.decision
        if decision.score is not None and 0 < decision.inclusion < 1:
            stratum = f"{int(decision.score * 10)} {round(log2(decision.inclusion))}"
            self.counts.add(self.author, "anchor", (stratum, int(blind), agreed))


def _first_answer(given: list[AnswerRow]) -> AnswerRow:
    """Find the latest first answer. An item that was sent back may have more than one."""
    return [each for each in given if each.purpose in ("review", "audit")][-1]


def _is_evidence(answer: AnswerRow) -> bool:
    """Say whether an answer may count towards an error rate, as only a blind audit does."""
    return answer.purpose == "audit" and bool(answer.blind)


def count_label(
    counts: PendingCounts,
    author: Author | AnswerRow,
    settings: ReviewSettings,
    stored_cohorts: str | None,
    error_class: str | None,
    amount: int = 1,
) -> None:
    """Count a settled item, and the class of its error under the item's source."""
    counts.add(author, "work", "labelled", amount)
    if error_class:
        cohorts = msgspec.json.decode(stored_cohorts or "{}")
        source = cohorts.get(label_key(settings.source_cohort))
        counts.add(author, "error", (error_class, source), amount)
