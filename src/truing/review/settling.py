"""What an answer to a real task leads to: a label, another look or an adjudication."""

from itertools import dropwhile
from math import log2
from typing import NamedTuple

import msgspec

from truing.policy.values import label_key
from truing.review.counts import Author
from truing.review.guidance import publish_guidance
from truing.review.pending import Pending
from truing.review.queries import answers, known_answers, tasks
from truing.review.queries.answers import AnswerRow
from truing.review.queries.claims import ClaimRow
from truing.review.queries.tasks import TaskDecisionRow
from truing.review.seeding import promote
from truing.review.session import ReviewerSession
from truing.review.unsettled import MAX_ANSWERS, ask_again, is_drawn_to_ask_again
from truing.review.waits import count_wait
from truing.settings.review import UNCLASSIFIED
from truing.store.audit_state import AuditState
from truing.store.draws import draws
from truing.store.labels import Source, mark_audit, resolve, weigh_labels
from truing.store.salted_hashes import seal_answers
from truing.store.tasks import open_task, withdraw_tasks

# A ruling on one of these says that the right answer could not be told from the item.
_UNFAIR_TO_SEED = ("poor source", "missing rule", "unclear guidance")


class CheckedReply(NamedTuple):
    """A reply that has been checked. A `value` of None is "unsure" or "ambiguous"."""

    value: str | None
    error_class: str | None
    seconds: float | None
    guidance: str | None
    note: str


class AnswerRecorder:
    """Stores one person's answer for a decision, and does whatever follows from it."""

    def __init__(
        self, session: ReviewerSession, decision: TaskDecisionRow, pending: Pending
    ) -> None:
        self.session, self.tx, self.now = session, session.tx, session.now
        self.decision, self.pending = decision, pending
        self.author = session.author(decision.question)
        self.question = session.question(decision.question)
        self.blind = bool(decision.blind)

    def record(self, claim: ClaimRow, answer: CheckedReply) -> int:
        """Close the task, store the answer and act on it. Give the answer's id."""
        decision, value = self.decision, answer.value
        tasks.mark_done(self.tx, claim.task_id)
        if decision.task_state == "open":
            self.pending.queue_sizes[decision.question, decision.purpose] -= 1
        changed = self._differs(value, decision.answer)
        if decision.purpose == "adjudication":
            error_class = self._settle_ruling(answer, changed)
        elif decision.purpose == "second":
            self._settle_second_review(value)
            error_class = None
        elif decision.asked_again:
            error_class = self._settle_repeat(answer, changed)
        elif decision.purpose == "review" and decision.is_in_two_lanes:
            self._settle_early_review(value)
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
            via=self.session.via,
            sent_by=self.session.sent_by,
        )
        return answers.add(self.tx, row, salt, digest)

    def _settle_early_review(self, value: str | None) -> None:
        """Answer for an item whose audit has yet to have its turn, and leave the label to that.

        What brought this review forward may go with the truth, so it can be no evidence.
        """
        decision = self.decision
        if answers.for_decision(self.tx, decision.id):
            return  # the audit was answered while this task was in hand
        count_wait(self.pending, self.author, decision.queued)
        if value is None:
            self._send_to_adjudicator(audit=False)
        else:
            resolve(self.tx, self.question, [(decision.ref, value)], self.now, "review")

    def _settle_first_answer(
        self, answer: CheckedReply, changed: bool | None, *, suggested: bool
    ) -> str | None:
        """Label the item, or send it to an adjudicator. Return the class of any error."""
        decision, value = self.decision, answer.value
        evidence = decision.purpose == "audit" and self.blind
        early = self._overtake_review()
        if decision.route != "automate" and not early:
            count_wait(self.pending, self.author, decision.queued)
        if decision.purpose == "audit" and not evidence:
            # What drew this person to the item may be that it is wrong, so the audit must not
            # pass for one that nobody reached.
            mark_audit(self.tx, decision.id, AuditState.OPENED)
        if value is None:
            self._send_to_adjudicator(audit=evidence)
            return None
        # Other tools never show a suggestion, so they have no part in that experiment.
        if decision.route == "suggest" and (suggested or evidence) and not self.session.via:
            self._count_anchoring(agreed=not changed, blind=evidence)
        if suggested:
            self.pending.add(self.author, "work", "suggested")
            self.pending.add(self.author, "work", "changed", bool(changed))
            self.session.memory.answered(
                decision.question, changed=bool(changed), seconds=answer.seconds
            )
        rate = self.session.settings.second_review_rate
        # Drawn whatever the answer was, or the pairs would flatter the reviewers' agreement.
        if draws(self.tx, "second").one(decision.item) < rate and not self.session.alone:
            open_task(self.tx, decision.ref, "second", self.now)
        reviewed = early[-1].value if early else None
        contradicts = reviewed is not None and not self._agree(value, reviewed)
        if evidence and (self._disputes_model(value) or contradicts):
            self._dispute(value if reviewed is None else reviewed)
            if not self.session.alone:
                self._send_to_adjudicator(audit=False)
            if self.session.alone_so_far:  # whichever comes first settles it
                ask_again(self.tx, decision.ref, self.now)
            return None
        drawn = evidence and is_drawn_to_ask_again(self.session, decision.ref)
        if drawn and self.session.alone_so_far:
            ask_again(self.tx, decision.ref, self.now)
        if early:
            self._uncount_label()
        return self._let_stand(answer, changed, evidence=evidence)

    def _overtake_review(self) -> list[AnswerRow]:
        """Take away any review that waits beside the audit, and list the answers so far."""
        if not self.decision.is_in_two_lanes:
            return []
        withdraw_tasks(self.tx, [self.decision.id], audits=False)
        return answers.for_decision(self.tx, self.decision.id)

    def _settle_repeat(self, answer: CheckedReply, changed: bool | None) -> str | None:
        """Label an audit once two blind answers agree. Return the class of any error."""
        decision, value = self.decision, answer.value
        given = [
            each.value
            for each in answers.for_decision(self.tx, decision.id)
            if each.blind and each.purpose not in ("review", "second")
        ]
        earlier = [*dropwhile(lambda each: each is None, given)]
        stood = answers.standing(self.tx, decision.id)
        confirmed = any(self._agree(value, each) for each in earlier)
        if not confirmed and self.blind and len(earlier) + 1 < MAX_ANSWERS:
            ask_again(self.tx, decision.ref, self.now)
            return None
        settled = stood if stood and stood.purpose == "audit" else None
        if settled and self._agree(value, settled.value):
            return None
        # Someone who has seen the model's answer since can confirm its error, but not clear it.
        if not (confirmed and (self.blind or self._disputes_model(value))):
            answer = answer._replace(value=None)
        self._uncount_label()
        if not settled:
            tasks.withdraw_others(self.tx, decision.id, "adjudication")
        return self._let_stand(answer, changed, evidence=True)

    def _let_stand(
        self, answer: CheckedReply, changed: bool | None, *, evidence: bool
    ) -> str | None:
        if self.decision.purpose == "review":  # nothing else in this transaction reads its label
            group = self.question, self.author, self.blind
            self.pending.reviews[group].append((self.decision.ref, answer.value))
        else:
            self._record_label(answer.value, "audit" if evidence else "review", random=evidence)
        error_class = (answer.error_class or UNCLASSIFIED) if changed else None
        self._count_label(self.author, error_class)
        return error_class

    def _dispute(self, value: str | None) -> None:
        """Hold an audit's answer back from the evidence until it has been examined."""
        mark_audit(self.tx, self.decision.id, AuditState.DISPUTED)
        if self.decision.route != "automate":  # an application is waiting, and this is its answer
            resolve(self.tx, self.question, [(self.decision.ref, value)], self.now, "audit")

    def _settle_second_review(self, value: str | None) -> None:
        """Compare the answer with the first one, and ask for a ruling if they differ."""
        earlier = answers.for_decision(self.tx, self.decision.id)
        first = _first_answer(earlier)
        assert first  # which is what a second review follows
        agreed = self._agree(first.value, value)
        if first.blind and self.blind and value is not None:
            pair = (first.value, value) if self.question.has_label_list else agreed
            self.pending.add(self.author, "pair", pair)
        if self.blind and (measure := self._second_review_measure(first)):
            self.pending.add(self.author, measure, "checked")
            self.pending.add(self.author, measure, "disputed", not agreed)
        if not agreed and earlier[-1].purpose != "adjudication":
            self._send_to_adjudicator(audit=False)

    def _settle_ruling(self, answer: CheckedReply, changed: bool | None) -> str | None:
        """Label the item, and correct the earlier counts. Return the class of any error."""
        decision, value, settings = self.decision, answer.value, self.session.settings
        earlier = answers.for_decision(self.tx, decision.id)
        if answer.guidance:
            publish_guidance(
                self.tx,
                decision.question,
                decision.item,
                answer.guidance,
                self.now,
                self.session.name,
            )
        audit_waits = False
        if decision.is_in_two_lanes:
            withdraw_tasks(self.tx, [decision.id], audits=False)
            # The early review may be what called for this ruling. The audit then keeps its turn.
            audit_waits = tasks.audit_waits(self.tx, decision.id)
        first = _first_answer(earlier)
        if first and (first.purpose == "audit" or audit_waits or not decision.is_in_two_lanes):
            evidence = _is_evidence(first) and (self.blind or first.reviewer != self.session.name)
            upheld = first.error_class if self._agree(value, first.value) else None
            self._close_second_review(first, earlier[-1], value)
        else:  # an audit that everyone passed over
            evidence = self.blind or not self.session.rules_on_own_audit(decision.item)
            upheld = None
        only_answer = all(each.value is None for each in earlier)
        if evidence and self.blind and only_answer and self._disputes_model(value):
            # Ruling blind, they could not know that there was a disagreement to examine.
            self._dispute(value)
            ask_again(self.tx, decision.ref, self.now)
            return None
        self._uncount_label()
        self._record_label(value, "adjudication", random=evidence)
        if not audit_waits:
            tasks.withdraw_others(self.tx, decision.id, "audit")
        error_class = answer.error_class or upheld or (UNCLASSIFIED if changed else None)
        self._count_label(self.author, error_class)
        anyone_unsure = not earlier or any(each.value is None for each in earlier)
        fair_to_seed = error_class not in _UNFAIR_TO_SEED and not anyone_unsure
        if value is not None and fair_to_seed and settings.promote_rulings:
            promote(self.session, decision.ref, value)
        else:  # the field may be known already, from an audit that this ruling has put in doubt
            known_answers.withdraw_if_from_ruling(self.tx, decision.item, decision.question)
        return error_class

    def _close_second_review(self, first: AnswerRow, last: AnswerRow, ruling: str | None) -> None:
        """Count what came of a second review, if it was one that called for the ruling."""
        measure = self._second_review_measure(first)
        if last.purpose == "second" and last.blind and measure:
            if ruling is not None:  # the second reviewer's dispute is no longer open
                self.pending.add(last, measure, "disputed", -1)
            found = None not in (ruling, first.value) and not self._agree(ruling, first.value)
            self.pending.add(last, measure, "found", found)

    def _agree(self, value: str | None, other: str | None) -> bool:
        """Say whether two people's answers are alike, and lead to one verdict on the model."""
        return self.question.same(value, other) or (
            self.question.is_right(value, other)
            and self._disputes_model(value) == self._disputes_model(other)
        )

    def _differs(self, value: str | None, model: str | None) -> bool | None:
        """Say whether a person's answer makes the model's wrong, or None if either gave none."""
        return None if value is None or model is None else not self.question.is_right(model, value)

    def _disputes_model(self, value: str | None) -> bool:
        models = {self.decision.answer, self.decision.predicted}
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
        weigh_labels(
            self.tx,
            self.question,
            [(self.decision.ref, value)],
            self.now,
            source=source,
            random=random,
            blind=self.blind or source == "audit",  # which always rests on a blind answer
            actor=self.session.name,
        ).write(self.tx)

    def _count_label(
        self, author: Author | AnswerRow, error_class: str | None, amount: int = 1
    ) -> None:
        """Count a settled item, and the class of its error under the item's source."""
        self.pending.add(author, "work", "labelled", amount)
        if error_class:
            cohorts = msgspec.json.decode(self.decision.cohorts or "{}")
            source = cohorts.get(label_key(self.session.settings.source_cohort))
            self.pending.add(author, "error", (error_class, source), amount)

    def _uncount_label(self) -> None:
        """Take back the count of any earlier label, since an item counts as it was last judged."""
        if stood := answers.standing(self.tx, self.decision.id):
            self._count_label(stood, stood.error_class, -1)

    def _count_work(self, answer: CheckedReply) -> None:
        if self.decision.purpose == "adjudication":
            self.pending.add(self.author, "work", "ruled")
            return
        self.pending.add(self.author, "work", "unsure" if answer.value is None else "answered")
        if answer.seconds is not None:
            self.pending.add(self.author, "work", "timed")
            self.pending.add(self.author, "work", "seconds", answer.seconds)

    def _count_anchoring(self, *, agreed: bool, blind: bool) -> None:
        # Among items routed to a suggestion, the audit draw alone decides who goes without it.
        # So at a like score and a like chance of being drawn, this is a randomised experiment.
        # Priority decides which reviews are reached and not which audits, so it must be alike too.
        decision = self.decision
        if decision.score is not None and 0 < decision.inclusion < 1:
            stratum = f"{int(decision.score * 10)} {round(log2(decision.inclusion))}"
            if decision.head_start is not None:
                stratum += f" {round(decision.head_start)}"
            self.pending.add(self.author, "anchor", (stratum, int(blind), agreed))


def _first_answer(given: list[AnswerRow]) -> AnswerRow | None:
    """Find the answer to an item's first audit, or else to its latest review."""
    audits = [each for each in given if each.purpose == "audit"]
    reviews = [each for each in given if each.purpose == "review"]
    return next(iter(audits or reviews[::-1]), None)


def _is_evidence(answer: AnswerRow) -> bool:
    """Say whether an answer may count towards an error rate, as only a blind audit does."""
    return answer.purpose == "audit" and bool(answer.blind)
