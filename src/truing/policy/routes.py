"""The routes that an item can take, and what a policy makes of one item or of a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from truing.policy.scores import Coded
from truing.stats.arrays import Floats, Ints

Route = Literal["automate", "suggest", "manual"]
ROUTES: tuple[Route, ...] = ("automate", "suggest", "manual")
AUTOMATE, SUGGEST, MANUAL = range(3)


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
