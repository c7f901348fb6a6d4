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


class DecisionRow(NamedTuple):
    """A row, apart from what only an import has. `store.tables.records` explains each column."""

    id: int
    item: str
    question: str
    forecaster_id: int
    controls_id: int
    time: int
    route: StoredRoute
    predicted: str | None
    score: float | None
    calibrated: float | None
    answer: str | None
    policy_version: int | None
    threshold: float | None
    certified: bool
    inclusion: float
    base_rate: float
    audited: bool
    cohorts: str | None
    amount: float | None
    probabilities: bytes | None
    region: str | None
    refusal: str | None
    salt: bytes | None
    digest: bytes | None
    cluster: int | None
    diverted: bool | None
    head_start: float | None


class ItemFacts(NamedTuple):
    """What a repeat of a decision must not contradict."""

    item: str
    cohorts: str | None
    amount: float | None
    cluster: int | None
    route: StoredRoute | None = None
    """None if these are a caller's facts, which have not been stored."""
