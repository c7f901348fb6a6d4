"""The policy: a calibration and a rule for one forecaster, with the evidence behind them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from truing.errors import InputError
from truing.files import PathLike, write_text
from truing.policy.certificate import Certificate
from truing.policy.file import FORMAT, parse_policy, read_policy
from truing.policy.given import read_amount
from truing.policy.item import CheckedScores, read_item
from truing.policy.population import Population
from truing.policy.question import Forecaster, Question, Record
from truing.policy.ranker import Contribution, Ranker
from truing.policy.router import Router
from truing.policy.routes import Routing, Routings
from truing.policy.rules import (
    CostMatrix,
    Flag,
    Items,
    PricedRule,
    Rule,
    Threshold,
    TopK,
    WithinCapacity,
    chance_wrong,
)
from truing.policy.scopes import Stop
from truing.policy.scores import Scores
from truing.result import Result
from truing.stats.arrays import Floats
from truing.stats.maps import Calibration, Identity


class AmountBand(Record, frozen=True, kw_only=True):
    """Amounts from `lower` up to but excluding `upper`, where the policy's calibration was off.

    The band has a `calibration` of its own, or with None is kept from automation.
    """

    lower: float
    upper: float | None
    calibration: Calibration | None


class Policy(Record, Result, frozen=True, kw_only=True, dict=True):
    """A calibration and a rule that decide items for one model and wording.

    It is immutable, and is saved as readable JSON. `truing.fit` makes one. An item is automated
    when the `rule`, if any, would act on it and the `certificate`, if any, covers it. With neither,
    nothing is automated.

    Attributes
    ----------
    question, forecaster
        What is asked, and the model and wording whose scores the policy is for.
    summed
        If the question has a `within`, whether the confidences that it was fitted on were sums of
        probabilities, and not stated. It takes only that kind. With None it takes either.
    population
        The only items that it is for, if it was fitted under a filter. Others go to a person.
    calibration
        The map from raw scores to probabilities.
    amount_bands
        Ranges of amounts that have a calibration of their own, or are never automated.
    rule
        What chooses the answer, and whether to act on it: a threshold, prices or a ranking.
    within_capacity
        For a rule with prices, the tasks a day that it keeps to, and which items it so reviews.
    ranker
        What scores an item from its confidence and its signals. The certificate's thresholds are
        then on that score, and an item that lacks a signal goes to a person.
    certificate
        The thresholds that were shown to keep a tolerance, with their evidence.
    suggest_at
        The raw confidence from which a person is shown the answer. With None it is never shown.
    stopped
        The scopes in which nothing is automated, after a pause or a breach.
    evidence
        How the policy was reached. It is for people; no decision depends on it.
    format
        The version of the file format.

    Examples
    --------
    >>> question = Question(kind="yes_no", labels=("no", "yes"))
    >>> Policy(question=question, rule=Threshold(0.9)).threshold
    0.9
    """

    presenter: ClassVar[str] = "truing.reports.policy:present"
    main_fields = ("question", "forecaster", "threshold", "certified", "rule", "stopped")

    format: int = FORMAT
    question: Question
    forecaster: Forecaster = Forecaster()
    summed: bool | None = None
    population: Population | None = None
    calibration: Calibration = Identity()
    amount_bands: tuple[AmountBand, ...] = ()
    rule: Rule | None = None
    within_capacity: WithinCapacity | None = None
    ranker: Ranker | None = None
    certificate: Certificate | None = None
    suggest_at: float | None = None
    stopped: Stop | None = None
    evidence: dict[str, Any] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        question = self.question
        if self.certificate and self.certificate.population not in (None, self.population):
            raise InputError("A policy must have the population of its certificate")
        if self.certificate and self.certificate.ranker != (self.ranker and self.ranker.digest):
            raise InputError(
                "A certificate holds only for the exact ranker that was certified, and this "
                "policy's ranker has been edited, added or removed"
            )
        if question.score_is_probability and len(question.labels) != 2:
            raise InputError("A yes/no question needs two labels: its words for no and for yes")
        question.check_order()
        if self.rule is not None:
            self.rule.check(question)
        if self.calibration.needs_vectors and not question.has_probability_vector:
            raise InputError(f"The {self.calibration.method} method is only for a choice")
        if (
            self.needs_vectors
            and not self.calibration.needs_vectors
            and self.calibration != Identity()
        ):
            raise InputError("A cost matrix needs the temperature or per_class method, or none")

    @classmethod
    def load(cls, path: PathLike) -> Policy:
        """Read a policy file.

        Parameters
        ----------
        path
            A file that `save` or ``truing fit`` wrote.

        Returns
        -------
        Policy

        Raises
        ------
        InputError
            If the file cannot be read, is no policy, or has had its certified threshold edited.
        LimitError
            If it is over 64 MiB.
        """
        return read_policy(cls, path)

    @classmethod
    def from_json(cls, text: str | bytes, *, name: str = "The text") -> Policy:
        """Read a policy from the text that `to_json` returned.

        Parameters
        ----------
        text
            The JSON.
        name
            What an error calls the text.

        Returns
        -------
        Policy

        Raises
        ------
        InputError
            If the text is no policy, or needs a newer Truing.
        """
        return parse_policy(cls, text, name)

    def save(self, path: PathLike) -> None:
        """Write the policy to a JSON file.

        Parameters
        ----------
        path
            Where to write it. A file that is already there is replaced.
        """
        write_text(path, self.to_json() + "\n")

    @property
    def flag(self) -> Flag | None:
        """Its rule, if that is for a floor on recall or a ceiling on false alarms."""
        return self.rule if isinstance(self.rule, Flag) and self.rule.goal else None

    @cached_property
    def certified(self) -> bool:
        """Whether what it automates is shown to keep a tolerance, or with none its flag's goal."""
        if self.certificate is not None:
            return self.certificate.certified
        return self.flag is not None and self.flag.certified

    @property
    def threshold(self) -> float | None:
        """The raw confidence from which it automates, if one number says that.

        It is None if nothing is automated, if scopes have thresholds of their own (see
        ``certificate.limits``), if signals count too (see ``certificate.threshold``), or if an
        uncertified rule goes by prices, flags or a day's ranking.
        """
        if self.ranker is not None:
            return None
        frozen = self.rule.at if isinstance(self.rule, Threshold) else None
        if self.certificate is None:
            return frozen
        if self.certificate.threshold is None:
            return None
        return max(self.certificate.threshold, frozen or 0.0)

    @property
    def cohorts(self) -> tuple[str, ...]:
        """The cohorts that deciding needs."""
        named = (
            self.certificate and self.certificate.cohort,
            self.stopped and self.stopped.scopes.cohort,
            *(self.population.cohorts if self.population else ()),
        )
        return tuple(dict.fromkeys(name for name in named if isinstance(name, str)))

    @property
    def signals(self) -> tuple[str, ...]:
        """The signals that deciding needs to be given."""
        return self.ranker.given if self.ranker else ()

    @property
    def needs_amount(self) -> bool:
        """Whether an item without an amount goes to a person."""
        return bool(self.amount_bands) or (
            isinstance(self.rule, PricedRule) and self.rule.uses_amount
        )

    @cached_property
    def needs_vectors(self) -> bool:
        """Whether deciding needs a probability for every label."""
        priced = isinstance(self.rule, CostMatrix) and self.question.has_probability_vector
        return priced or self.calibration.needs_vectors

    @property
    def reads_vectors(self) -> bool:
        """Whether deciding looks at each label's probability, for a rule or for a signal."""
        has_margin = self.ranker is not None and "margin" in self.ranker.names
        return self.needs_vectors or (has_margin and self.question.has_probability_vector)

    @property
    def needs_whole_days(self) -> bool:
        """Whether a table must hold whole days, because its rows are ranked against each other."""
        return isinstance(self.rule, TopK)

    def decide(
        self,
        *,
        probability: float | None = None,
        predicted: object = None,
        confidence: float | None = None,
        probabilities: Mapping[Any, float] | Sequence[float] | None = None,
        cohorts: Mapping[str, object] | None = None,
        amount: float | None = None,
        signals: Mapping[str, object] | None = None,
    ) -> Routing:
        """Decide one item, and record nothing.

        No score, no answer, or an answer that is none of a choice's labels is a refusal, which goes
        to a person.

        Parameters
        ----------
        probability
            For a yes/no question, the probability of yes.
        predicted, confidence
            The model's answer, and its confidence in that answer.
            Tags, a record or rows may be a collection, with a confidence for each part.
        probabilities
            Each label's probability, by label or in the labels' order. They must add up to 1,
            unless a `confidence` is given too.
        cohorts
            Attributes of the item, such as ``{"region": "north"}``, for a tolerance by cohort or
            a `population`.
        amount
            The money at stake, for a policy that weighs it.
        signals
            The item's signals by name, for a policy with a `ranker`. If one is missing or cannot
            be read, the item goes to a person.

        Returns
        -------
        Routing
            Its ``route`` is automate, suggest or manual. Act on its ``answer`` only if automate.

        Raises
        ------
        InputError
            If a score is not from 0 to 1 or does not suit the question, or the rule ranks
            whole days.

        Examples
        --------
        >>> question = Question(kind="yes_no", labels=("no", "yes"))
        >>> routing = Policy(question=question, rule=Threshold(0.9)).decide(probability=0.04)
        >>> routing.route, routing.answer
        ('automate', 'no')
        """
        scores = read_item(
            self.question, probability, predicted, confidence, probabilities, read_amount(amount)
        )
        return self._router.route_item(scores, cohorts, signals)

    def explain(
        self,
        *,
        probability: float | None = None,
        predicted: object = None,
        confidence: float | None = None,
        probabilities: Mapping[Any, float] | Sequence[float] | None = None,
        signals: Mapping[str, object] | None = None,
    ) -> list[Contribution]:
        """Say why the ranker scores one item as it does.

        Parameters
        ----------
        probability, predicted, confidence, probabilities, signals
            As for `decide`.

        Returns
        -------
        list of Contribution
            The ``signal``, its ``value`` and the ``log_odds`` that it added, largest first. The
            list is empty for a refusal, or if the policy has no ranker.
        """
        scores = read_item(self.question, probability, predicted, confidence, probabilities, None)
        if self.ranker is None or isinstance(scores, str):
            return []
        return self.ranker.explain(self.question, scores, signals)

    def decide_checked(
        self,
        scores: CheckedScores | str,
        cohorts: Mapping[str, object] | None,
        signals: Mapping[str, object] | None = None,
    ) -> Routing:
        """Decide one item whose scores the ledger has already checked.

        Parameters
        ----------
        scores
            What `truing.policy.item.read_item` returned. Text is the reason for a refusal.
        cohorts, signals
            The item's cohorts and signals, by name.

        Returns
        -------
        Routing
            As from `decide`, which is the method for applications.
        """
        return self._router.route_item(scores, cohorts, signals)

    def decide_all(self, scores: Scores, ranker_score: Floats | None = None) -> Routings:
        """Decide arrays of scores. For a file or a data frame, use `truing.apply`.

        Parameters
        ----------
        scores
            A table that was read for this policy's question.
        ranker_score
            What its `ranker` gave each row, if that is known already.

        Returns
        -------
        Routings
            For each row, what `decide` would return.

        Raises
        ------
        InputError
            If the policy needs amounts or every label's probability, and the table lacks them,
            or if the table's confidences are not of the kind that `summed` says.
        """
        return self._router.route_table(scores, ranker_score)

    def expected_loss(self, items: Items, answer: Any) -> Any:
        """Give what acting on an answer is expected to cost, and so what a review would save.

        Parameters
        ----------
        items
            One item's checked scores, or a table's.
        answer
            For each item, the answer's position among the question's labels.

        Returns
        -------
        float or array
            The expected cost by the policy's prices. Without prices an error is taken to cost the
            item's amount. It is NaN where a score or a needed amount is missing.
        """
        items = self._router.calibrate(items)[0]
        if isinstance(self.rule, PricedRule):
            return self.rule.risk(items, answer, self.question)
        return chance_wrong(items, answer, self.question) * abs(items.amount)

    @property
    def review_over(self) -> float | None:
        """Under prices, the expected cost over which an item is reviewed. With None, none is."""
        if not isinstance(self.rule, PricedRule):
            return None
        if self.within_capacity is None or self.within_capacity.review_over is None:
            return self.rule.review
        return max(self.rule.review or 0.0, self.within_capacity.review_over)

    @cached_property
    def _router(self) -> Router:
        return Router(self)
