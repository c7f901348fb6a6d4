"""A decision as callers see it. A remote client imports this, so it needs no numerical library."""

from dataclasses import dataclass, field
from datetime import datetime

from truing.result import Result
from truing.store.rows import StoredRoute


# A dataclass, unlike its neighbours, because web frameworks know how to send one.
@dataclass(frozen=True, kw_only=True)
class Decision(Result):
    """What was decided about one item for one question.

    Attributes
    ----------
    question, item
        The question's name and the item's id.
    route
        ``"automate"``, or ``"suggest"`` or ``"manual"`` if a person answers. A row of a past
        labelled file is ``"imported"``.
    answer
        The policy's answer. Act on it only if the route is automate.
    final
        The answer that stands: a person's or an outcome's, or else the automated one.
    settled
        False while the item waits for a person. If true with no `final`, it has no one answer.
    source
        Where `final` came from, such as automate, review, audit, adjudication, outcome or default.
        It is cancelled or erasure if the item was withdrawn before anyone answered.
    predicted, score
        The model's answer, and its raw probability of yes or else its raw confidence. Both are
        None for a refusal.
    refusal
        Why the model gave no usable answer, or None if it gave one.
    outside
        Why the item went to a person whatever its score: it is not among those that the policy is
        for, or it lacks a signal.
    review
        The reason with which the application sent it to a person, or None if it did not.
    calibrated
        The score after calibration.
    model, policy_version
        The model, and the version of its policy. That is None while the model is in shadow.
    threshold, certified
        The threshold in force, and whether it was shown to keep a tolerance.
    audited, inclusion
        Whether the item was drawn for audit, and its chance of being drawn.
    cohorts, amount
        The item's attributes, as they were recorded.
    signals, ranker_score
        The signals that it came with, until they are erased. Under a policy with a ranker, the
        score that `threshold` applies to.
    time
        When it was decided, in UTC.
    repeat
        True if a call to decide found the item already decided, and so ignored the scores that
        it was given. It describes the call, and plays no part when decisions are compared.
    """

    question: str
    item: str
    route: StoredRoute
    answer: str | None
    final: str | None
    settled: bool
    source: str | None
    predicted: str | None
    score: float | None
    refusal: str | None
    calibrated: float | None
    model: str
    policy_version: int | None
    threshold: float | None
    certified: bool
    audited: bool
    inclusion: float
    cohorts: dict[str, str]
    amount: float | None
    time: datetime
    outside: str | None = None
    review: str | None = None
    signals: dict[str, bool | int | float | str] = field(default_factory=dict)
    ranker_score: float | None = None
    repeat: bool = field(default=False, compare=False)
