"""How a policy chooses a route.

The same arithmetic serves one item and a table, so it uses only operations that work on a number
and on an array alike.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from truing.errors import InputError
from truing.policy.item import CheckedScores
from truing.policy.ranker import why_unranked
from truing.policy.routes import AUTOMATE, MANUAL, ROUTES, SUGGEST, Routing, Routings
from truing.policy.rules import Choice, Items, PricedRule, where
from truing.policy.scopes import Scopes
from truing.policy.scores import Coded, Scores
from truing.stats.arrays import Floats

if TYPE_CHECKING:
    from truing.policy.policy import Policy

_OTHER_CONFIDENCE = {
    False: "the policy was fitted on stated confidences, and not on each label's probability",
    True: "the policy was fitted on each label's probability, and not on stated confidences",
}


class Router:
    """Routes items under one policy. It holds what is worked out once for all of them."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._rule = policy, policy.rule
        if isinstance(policy.rule, PricedRule) and policy.within_capacity:
            # A review is priced at what it would save on the item that it displaces.
            self._rule = msgspec.structs.replace(policy.rule, review=policy.review_over)
        self._thresholds: tuple[Scopes, Floats] | None = None
        if policy.certificate is not None:
            self._thresholds = policy.certificate.scopes, policy.certificate.thresholds()

    def route_item(
        self,
        scores: CheckedScores | str,
        cohorts: Mapping[str, object] | None,
        signals: Mapping[str, object] | None,
    ) -> Routing:
        """Route one item. Text in place of its scores is the reason for a refusal."""
        policy = self._policy
        if isinstance(scores, str):
            return Routing("manual", refusal=scores)
        items, text = scores.items, scores.predicted
        if policy.summed is not None and policy.summed != (items.vector is not None):
            return Routing("manual", refusal=_OTHER_CONFIDENCE[policy.summed])
        outside = policy.population.why_outside(text, cohorts) if policy.population else None
        ranked = None
        if policy.ranker is not None:
            ranked = policy.ranker.score(policy.question, scores, signals)
            if math.isnan(ranked):
                ranked = None
                outside = outside or why_unranked(
                    policy.ranker.explain(policy.question, scores, signals)
                )
        route, answer, calibrated, threshold = self._decide(
            items, lambda scopes: scopes.place_item(text, cohorts), not outside, ranked
        )
        return Routing(
            ROUTES[route],
            text if answer == items.predicted else policy.question.labels[answer],
            float(calibrated),
            None if math.isnan(threshold) else float(threshold),
            policy.certified and not math.isnan(threshold),
            text,
            items.score,
            items.confidence,
            outside,
            None,
            ranked,
        )

    def route_table(self, scores: Scores, ranker_score: Floats | None) -> Routings:
        """Route every row as `route_item` would."""
        policy = self._policy
        if {policy.summed, scores.summed} == {True, False}:
            raise InputError(
                f"This table's scores are on another scale: {_OTHER_CONFIDENCE[not scores.summed]}"
                ". Give the kind that it was fitted on, or fit a policy on scores like these."
            )
        scores = scores.refusing_unknown_answers()
        if policy.needs_amount and scores.amount is None:
            raise InputError(
                "This policy weighs each item's amount, but there is no amount column."
            )
        predicted = scores.predicted.codes
        inside = policy.population is None or policy.population.rows_in(scores)
        ranked = None
        if policy.ranker is not None:
            ranked = policy.ranker.score_all(scores) if ranker_score is None else ranker_score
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

    def _decide(
        self, items: Items, place: Callable[[Scopes], Any], inside: Any, ranked: Any
    ) -> tuple[Any, Any, Any, Any]:
        """Decide one item or a table. `place` finds the items among a tolerance's scopes."""
        policy = self._policy
        items, usable = self.calibrate(items)
        if self._rule is None:
            choice = Choice(items.predicted, policy.certificate is not None, math.nan)
        else:
            choice = self._rule.choose(items, policy.question)
        answer, automate, threshold = choice
        # Certificates and the lower threshold speak of the raw answer only.
        is_raw = answer == items.predicted
        if self._thresholds is not None:
            scopes, thresholds = self._thresholds
            threshold = thresholds[place(scopes)]
            reached = (items.confidence if ranked is None else ranked) >= threshold
            automate = automate & is_raw & reached
        if policy.stopped is not None:
            automate = automate & policy.stopped.running[place(policy.stopped.scopes)]
        if inside is not True:
            usable = usable & inside
            answer = where(inside, answer, items.predicted)
            threshold = where(inside, threshold, math.nan)
        shown = items.confidence >= (math.inf if policy.suggest_at is None else policy.suggest_at)
        queued = where(shown & is_raw & usable, SUGGEST, MANUAL)
        answered = items.confidence >= 0  # false for the NaN of a refusal
        route = where(automate & usable & answered, AUTOMATE, queued)
        return route, answer, items.calibrated, threshold

    def calibrate(self, items: Items) -> tuple[Items, Any]:
        """Fill in the calibrated probabilities, and say where they can be relied on."""
        policy = self._policy
        vector, usable = items.vector, True
        if policy.needs_vectors and vector is None:
            raise InputError(
                "This policy needs a probability for every label: "
                "p_<label> columns in a table, or probabilities= for one item."
            )
        if policy.calibration.needs_vectors:
            vector = policy.calibration.apply(np.asarray(vector, dtype=np.float64))
            calibrated = policy.question.chance_right(vector, items.predicted)
        else:
            calibrated = policy.calibration.apply(items.score)
        for band in policy.amount_bands:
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
