"""How good the reviewers are, by team and question. All of it is read from daily counts."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec

from truing.policy.question import Question
from truing.result import Result
from truing.review.counts import Total, read_counts
from truing.review.queries import known_answers, reviewers
from truing.stats.agreement.kappa import Agreement, kappa_of_pairs
from truing.stats.anchoring import Anchoring, anchoring
from truing.stats.intervals import Rate, Tally, proportion, with_unresolved
from truing.stats.stamping import ReviewerMemory
from truing.store.controls.cache import active_config
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

ENOUGH_KNOWN_ANSWERS = 60
"""A quarter's routine seeds for one person, and the traps that confirm a suspicion."""

_MEASURES = ("work", "known", "trap", "pair", "anchor")
_PERSONAL_SHARE = 0.9  # of a group's answers, above which its figures are in effect one person's


@dataclass(frozen=True, kw_only=True)
class Conduct(Result):
    """The figures that, for a group of one, would be that person's own."""

    known_answers: Rate
    """Right answers to seeded tasks that had no wrong suggestion. "Unsure" is not right."""
    caught: Rate
    """Deliberately wrong suggestions that were not accepted."""
    changed: Rate
    """Real suggestions that were changed."""
    unsure: Rate
    anchoring: Anchoring
    mean_seconds: float | None
    timed: int


@dataclass(frozen=True, kw_only=True)
class Measures(Result):
    """Some people's work on one question. Rulings are counted, but are in no other figure."""

    question: str
    teams: tuple[str, ...]
    """The empty name is for those in no team."""
    people: int
    answers: int
    rulings: int
    skips: int
    agreement: Agreement
    """Kappa on blind pairs, which count for the team of the second reviewer."""
    conduct: Conduct | None
    """None where one person did nearly all the work, since their figures are for them alone."""


@dataclass(frozen=True, kw_only=True)
class ReviewerMeasures(Result):
    """A question's reviewers, together and by team. A team of one is joined to another."""

    presenter = "truing.review.presenting:present_measures"

    overall: Measures
    by_team: list[Measures]
    short_of_known_answers: bool
    """There are too few to be sure of confirming rubber-stamping."""


def reviewer_measures(tx: Transaction, question: str, start: int, end: int) -> ReviewerMeasures:
    """Measure the work done on a question from `start` up to `end`, in whole UTC days."""
    asked = active_config(tx).question(tx, question).question
    totals = read_counts(tx, question, _MEASURES, start, end)
    teams: dict[str, list[Total]] = defaultdict(list)
    for total in totals:
        teams[total.team].append(total)
    # Merely hiding a lone person's row would not do: it is the total less the other rows.
    groups = sorted(teams.values(), key=_most_personal_first)
    while len(groups) > 1 and _is_personal(groups[0]):
        groups = sorted([groups[0] + groups[1], *groups[2:]], key=_most_personal_first)
    return ReviewerMeasures(
        short_of_known_answers=not known_answers.has_at_least(tx, question, ENOUGH_KNOWN_ANSWERS),
        overall=_measure(asked, totals),
        by_team=sorted((_measure(asked, group) for group in groups), key=lambda m: m.teams),
    )


def own_measures(tx: Transaction, name: str, start: int, end: int) -> list[Measures]:
    """Give one person their own figures, for each question that they worked on."""
    reviewer = reviewers.find(tx, name)
    if reviewer is None:
        return []
    found = []
    for question in active_config(tx).names(tx):
        totals = read_counts(tx, question, _MEASURES, start, end)
        if own := [total for total in totals if total.reviewer == reviewer.name]:
            asked = active_config(tx).question(tx, question).question
            found.append(_measure(asked, own, for_themselves=True))
    return found


def blind_agreement(tx: Transaction, question: str, start: int, end: int) -> Agreement:
    """Give kappa on a question's blind pairs. For a field there is only the raw agreement."""
    asked = active_config(tx).question(tx, question).question
    return _agreement(asked, read_counts(tx, question, ["pair"], start, end))


def _answers_by_person(totals: list[Total]) -> list[float]:
    answers: dict[str, float] = defaultdict(float)
    for total in totals:
        if total.measure == "work" and total.detail in ("answered", "unsure"):
            answers[total.reviewer] += total.amount
    return [*answers.values()]


def _is_personal(totals: list[Total]) -> bool:
    """Say whether a group's figures would in effect be one person's."""
    answers = _answers_by_person(totals)
    return not answers or max(answers) > _PERSONAL_SHARE * sum(answers)


def _most_personal_first(totals: list[Total]) -> tuple[bool, int]:
    return not _is_personal(totals), len(_answers_by_person(totals))


def _sums(totals: list[Total], measure: str) -> defaultdict[str, float]:
    sums = defaultdict[str, float](float)
    for total in totals:
        if total.measure == measure:
            sums[total.detail] += total.amount
    return sums


def _share(count: float, others: float) -> Rate:
    return proportion(round(count), round(count + others))


def _measure(question: Question, totals: list[Total], *, for_themselves: bool = False) -> Measures:
    work, known, traps = (_sums(totals, measure) for measure in ("work", "known", "trap"))
    people = len(_answers_by_person(totals))
    no_work = not (people or known or traps)
    conduct = Conduct(
        known_answers=_share(known["passed"], known["failed"]),
        caught=_share(traps["passed"], traps["failed"]),
        changed=_share(work["changed"], work["suggested"] - work["changed"]),
        unsure=_share(work["unsure"], work["answered"]),
        anchoring=_anchoring(totals),
        mean_seconds=work["seconds"] / work["timed"] if work["timed"] else None,
        timed=round(work["timed"]),
    )
    return Measures(
        question=question.name,
        teams=tuple(sorted({total.team for total in totals})),
        people=people,
        answers=round(work["answered"] + work["unsure"]),
        rulings=round(work["ruled"]),
        skips=round(work["skipped"]),
        agreement=_agreement(question, totals),
        conduct=conduct if for_themselves or no_work or not _is_personal(totals) else None,
    )


def _agreement(question: Question, totals: list[Total]) -> Agreement:
    pairs = [total for total in totals if total.measure == "pair"]
    if not any(isinstance(pair.detail, bool) for pair in pairs):
        order = question.labels if question.is_ordered else ()
        found = kappa_of_pairs(((*pair.detail, pair.amount) for pair in pairs), order)
        if not question.reach:
            return found
        near = sum(pair.amount for pair in pairs if question.is_right(*pair.detail))
        return replace(found, near=proportion(round(near), found.items), within=question.reach)
    agreed = sum(pair.amount for pair in pairs if pair.detail is True)
    differed = sum(pair.amount for pair in pairs if pair.detail is False)
    raw = _share(agreed, differed)
    return Agreement(
        name="Agreement",
        estimate=None,
        agreement=raw.estimate,
        raw=raw,
        items=raw.total,
        reason="Two people seldom type the same value by chance, so read the raw agreement.",
    )


def _anchoring(totals: list[Total]) -> Anchoring:
    agreed: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    answers: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for total in totals:
        if total.measure == "anchor":
            stratum, arm, agrees = total.detail
            if agrees:
                agreed[stratum][arm] += total.amount
            answers[stratum][arm] += total.amount
    return anchoring([agreed[stratum] for stratum in answers], [*answers.values()])


def shared_mistakes(tx: Transaction, question: str, start: int, end: int) -> Rate:
    """Give how often an automated item's agreeing audit was overruled after a second review.

    It is a floor, since the second reviewer may share the mistake too, and is not weighted.
    Disputes that await a ruling, or were ruled ambiguous, widen the interval.
    """
    return _overruled_rate(_sums(read_counts(tx, question, ["shared"], start, end), "shared"))


def overruled(
    tx: Transaction, question: str, start: int, end: int, confidence_level: float = 0.95
) -> Rate:
    """Give how often a person's answer was overruled after a second review.

    It covers the items that were not automated, and has the same limits as `shared_mistakes`.
    """
    sums = _sums(read_counts(tx, question, ["overruled"], start, end), "overruled")
    return _overruled_rate(sums, confidence_level)


def _overruled_rate(sums: defaultdict[str, float], confidence_level: float = 0.95) -> Rate:
    checked, disputed, found = (round(sums[each]) for each in ("checked", "disputed", "found"))
    settled, unresolved = Tally.of_counts(found, checked - disputed), Tally.of_counts(0, disputed)
    return with_unresolved(settled, unresolved, confidence_level=confidence_level)


@dataclass(frozen=True, kw_only=True)
class RubberStamper(Result):
    """Someone found to accept whatever is suggested. Only an owner may be told who."""

    reviewer: str
    since: datetime
    questions: tuple[str, ...]
    usual_changes: Rate
    recent_changes: Rate
    recent_catches: Rate
    """Deliberately wrong suggestions that they did not accept."""


def rubber_stampers(tx: Transaction) -> list[RubberStamper]:
    """List those whose flag stands. It lifts by itself when their work recovers."""
    found = []
    for row in reviewers.flagged(tx):
        assert row.flagged_since is not None
        memory = msgspec.json.decode(row.memory, type=ReviewerMemory)
        usual, recent = (
            proportion(round(sum(h.changes for h in habits)), round(sum(h.answers for h in habits)))
            for habits in (memory.past.values(), memory.recent.values())
        )
        found.append(
            RubberStamper(
                reviewer=row.name,
                since=to_datetime(row.flagged_since),
                questions=tuple(sorted(memory.recent)),
                usual_changes=usual,
                recent_changes=recent,
                recent_catches=_share(
                    memory.recent_traps - memory.recent_misses, memory.recent_misses
                ),
            )
        )
    return found
