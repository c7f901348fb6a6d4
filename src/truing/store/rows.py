"""The rows of the decisions table, as the code holds them."""

from typing import Literal, NamedTuple

StoredRoute = Literal["automate", "suggest", "manual", "imported"]


class DecisionRef(NamedTuple):
    """As much of a stored decision as it takes to queue, label or resolve it."""

    id: int
    item: str
    question: str
    route: StoredRoute
    predicted: str | None
    answer: str | None
    audited: bool
