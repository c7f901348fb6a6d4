"""The policy: a calibration and a rule for one forecaster, with the evidence behind them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from truing.errors import InputError, LimitError
from truing.files import PathLike, write_text
from truing.policy.certificate import Certificate
from truing.policy.given import read_amount
from truing.policy.item import CheckedScores, read_item
from truing.policy.population import Population
from truing.policy.question import Forecaster, Question, Record
from truing.policy.ranker import Contribution, Ranker, why_unranked
from truing.policy.rules import (
    Choice,
    CostMatrix,
    Flag,
    Items,
    PricedRule,
    Rule,
    Threshold,
    TopK,
    WithinCapacity,
    chance_wrong,
    where,
)
from truing.policy.scopes import Scopes, Stop
from truing.policy.scores import Coded, Scores
from truing.result import Result
from truing.stats.arrays import Floats, Ints
from truing.stats.maps import Calibration, Identity

FORMAT = 2
MAX_BYTES = 64 * 2**20

Route = Literal["automate", "suggest", "manual"]
ROUTES: tuple[Route, ...] = ("automate", "suggest", "manual")
AUTOMATE, SUGGEST, MANUAL = range(3)

_OTHER_CONFIDENCE = {
    False: "the policy was fitted on stated confidences, and not on each label's probability",
    True: "the policy was fitted on each label's probability, and not on stated confidences",
}


class Routing(NamedTuple):
    """What a policy makes of one item. A refusal has only its route and its reason."""

    route: Route
    answer: str | None = None
    """The answer to act on if automated, and to show if suggested. Hide it on a manual route."""
    calibrated: float | None = None
    """The probability of yes, or else that the model's answer is right."""
    threshold: float | None = None
    """The threshold in force: the certificate's if there is one, or else the rule's."""
    certified: bool = False
    """Whether a certified threshold was in force for this item."""
    predicted: str | None = None
    score: float | None = None
    confidence: Any = None
    outside: str | None = None
    """Why the item went to a person whatever its score: it is not among the policy's items, or it
    lacks a signal."""
    refusal: str | None = None
    """Why there is no usable answer, or None if there is one."""
    ranker_score: float | None = None
    """Under a policy with a ranker, the score that `threshold` applies to."""


@dataclass(frozen=True, eq=False)
class Routings:
    """What a policy makes of a table. `route` holds positions in `ROUTES`; NaN stands for None."""

    route: Ints
    answer: Coded
    calibrated: Floats
    threshold: Floats
    ranker_score: Floats | None = None

    def take(self, rows: Ints | slice) -> Routings:
        """Keep some rows."""
        return Routings(*(column[rows] for column in vars(self).values() if column is not None))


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
        try:
            with Path(path).open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read the policy {path}: {error.strerror}.") from None
        if len(text) > MAX_BYTES:
            raise LimitError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a policy.")
        policy = cls.from_json(text, name=str(path))
        stated = policy.certificate and policy.certificate.threshold
        limits = policy.certificate.limits if policy.certificate else ()
        if len(limits) == 1 and limits[0].value is None and limits[0].threshold != stated:
            raise InputError(
                f"{path} states the certified threshold as both {stated} and "
                f"{limits[0].threshold}, so it has been edited. To set a threshold of your own, "
                "use truing fit --threshold."
            )
        return policy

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
        import json  # unlike msgspec, it reads the encodings that Windows editors save

        try:
            fields = json.loads(text)
            version = fields.get("format") if isinstance(fields, dict) else None
            if isinstance(version, int) and version > FORMAT:
                raise ValueError(f"its format is {version}, so it needs a newer Truing")
            if version not in (1, FORMAT):
                raise ValueError("it has no format number; make one with truing fit")
            return msgspec.convert(fields | {"format": FORMAT}, cls)  # Format 2 only adds keys.
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(f"{name} cannot be used as a policy: {error}.") from None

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
        return self.decide_checked(scores, cohorts, signals)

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
        if isinstance(scores, str):
            return Routing("manual", refusal=scores)
        items, text = scores.items, scores.predicted
        if self.summed is not None and self.summed != (items.vector is not None):
            return Routing("manual", refusal=_OTHER_CONFIDENCE[self.summed])
        outside = self.population.why_outside(text, cohorts) if self.population else None
        ranked = None
        if self.ranker is not None:
            ranked = self.ranker.score(self.question, scores, signals)
            if math.isnan(ranked):
                ranked = None
                outside = outside or why_unranked(
                    self.ranker.explain(self.question, scores, signals)
                )
        route, answer, calibrated, threshold = self._decide(
            items, lambda scopes: scopes.place_item(text, cohorts), not outside, ranked
        )
        return Routing(
            ROUTES[route],
            text if answer == items.predicted else self.question.labels[answer],
            float(calibrated),
            None if math.isnan(threshold) else float(threshold),
            self.certified and not math.isnan(threshold),
            text,
            items.score,
            items.confidence,
            outside,
            None,
            ranked,
        )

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
        if {self.summed, scores.summed} == {True, False}:
            raise InputError(
                f"This table's scores are on another scale: {_OTHER_CONFIDENCE[not scores.summed]}"
                f". {'Leave out the' if scores.summed else 'Add'} p_<label> columns, or fit a "
                "policy on scores like these."
            )
        scores = scores.refusing_unknown_answers()
        if self.needs_amount and scores.amount is None:
            raise InputError(
                "This policy weighs each item's amount, but there is no amount column."
            )
        predicted = scores.predicted.codes
        inside = self.population is None or self.population.rows_in(scores)
        ranked = None
        if self.ranker is not None:
            ranked = self.ranker.score_all(scores) if ranker_score is None else ranker_score
            if (lacking := np.isnan(ranked)).any():
                inside = inside & ~lacking
        route, answer, calibrated, threshold = self._decide(
            scores.items, lambda scopes: scopes.places(scores), inside, ranked
        )
        refused = scores.refused
        return Routings(
            route=route.astype(np.int8),
            answer=Coded(
                np.where(refused, -1, answer).astype(predicted.dtype), scores.predicted.names
            ),
            calibrated=np.where(refused, math.nan, calibrated),
            threshold=np.where(refused, math.nan, threshold),
            ranker_score=ranked,
        )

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
        items = self._calibrate(items)[0]
        if isinstance(self.rule, PricedRule):
            return self.rule.risk(items, answer, self.question)
        return chance_wrong(items, answer, self.question) * abs(items.amount)

    def _decide(
        self, items: Items, place: Callable[[Scopes], Any], inside: Any, ranked: Any
    ) -> tuple[Any, Any, Any, Any]:
        """Decide one item or a table. `place` finds the items among a tolerance's scopes."""
        items, usable = self._calibrate(items)
        if self._rule is None:
            choice = Choice(items.predicted, self.certificate is not None, math.nan)
        else:
            choice = self._rule.choose(items, self.question)
        answer, automate, threshold = choice
        # Certificates and the lower threshold speak of the raw answer only.
        is_raw = answer == items.predicted
        if self._thresholds is not None:
            scopes, thresholds = self._thresholds
            threshold = thresholds[place(scopes)]
            reached = (items.confidence if ranked is None else ranked) >= threshold
            automate = automate & is_raw & reached
        if self.stopped is not None:
            automate = automate & self.stopped.running[place(self.stopped.scopes)]
        if inside is not True:
            usable = usable & inside
            answer = where(inside, answer, items.predicted)
            threshold = where(inside, threshold, math.nan)
        shown = items.confidence >= (math.inf if self.suggest_at is None else self.suggest_at)
        queued = where(shown & is_raw & usable, SUGGEST, MANUAL)
        answered = items.confidence >= 0  # false for the NaN of a refusal
        route = where(automate & usable & answered, AUTOMATE, queued)
        return route, answer, items.calibrated, threshold

    def _calibrate(self, items: Items) -> tuple[Items, Any]:
        """Fill in the calibrated probabilities, and say where they can be relied on."""
        vector, usable = items.vector, True
        if self.needs_vectors and vector is None:
            raise InputError(
                "This policy needs a probability for every label: "
                "p_<label> columns in a table, or probabilities= for one item."
            )
        if self.calibration.needs_vectors:
            vector = self.calibration.apply(np.asarray(vector, dtype=np.float64))
            calibrated = self.question.chance_right(vector, items.predicted)
        else:
            calibrated = self.calibration.apply(items.score)
        for band in self.amount_bands:
            size = abs(items.amount)
            outside = (size < band.lower) | (
                size >= (math.inf if band.upper is None else band.upper)
            )
            if band.calibration is None:
                usable = usable & outside
            else:
                usable = usable & ~np.isnan(size)
                calibrated = where(
                    outside | np.isnan(size), calibrated, band.calibration.apply(items.score)
                )
        return msgspec.structs.replace(items, calibrated=calibrated, vector=vector), usable

    @property
    def review_over(self) -> float | None:
        """Under prices, the expected cost over which an item is reviewed. With None, none is."""
        if not isinstance(self.rule, PricedRule):
            return None
        if self.within_capacity is None or self.within_capacity.review_over is None:
            return self.rule.review
        return max(self.rule.review or 0.0, self.within_capacity.review_over)

    @cached_property
    def _rule(self) -> Rule | None:
        """The rule, with a review priced at what it would save on the item that it displaces."""
        if isinstance(self.rule, PricedRule) and self.within_capacity:
            return msgspec.structs.replace(self.rule, review=self.review_over)
        return self.rule

    @cached_property
    def _thresholds(self) -> tuple[Scopes, Floats] | None:
        """The certified scopes, and the threshold of each followed by none for the rest."""
        if self.certificate is None:
            return None
        return self.certificate.scopes, self.certificate.thresholds()
