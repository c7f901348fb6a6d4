"""Dividing decisions into the groups under which the daily summaries count them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np

from truing.stats.arrays import Floats, Ints
from truing.store.steering import QuestionState
from truing.store.times import DAY

H = TypeVar("H", bound=Hashable)

BAND_EDGES = (0, 0.01, 0.03, 0.05, *(n / 10 for n in range(1, 10)), 0.95, 0.97, 0.99)
_BAND_NAMES = [str(edge) for edge in BAND_EDGES]

COLUMNS = "d.question, d.time, d.forecaster_id, d.route, d.cohorts, d.answer, d.predicted, d.score, d.calibrated, d.amount, d.inclusion"  # noqa: E501  # fmt: skip
"""What `Facets` needs of each decision ``d``. Any further columns are its `extra`."""


def coded(values: Sequence[H]) -> tuple[Ints, list[H]]:
    """Give the values as positions in a list of the distinct ones."""
    positions = {value: at for at, value in enumerate(dict.fromkeys(values))}
    if len(positions) == 1:
        return np.zeros(len(values), np.intp), [*positions]
    return np.fromiter(map(positions.__getitem__, values), np.intp, len(values)), [*positions]


def numbers(values: Sequence[float | None]) -> Floats:
    """Give the values as an array, with NaN for null."""
    if values[0] is None and values.count(None) == len(values):
        return np.full(len(values), np.nan)
    return np.array(values, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups of one facet."""

    facet: str
    rows: Ints
    """The rows that have a value for this facet."""
    group: Ints
    """For each of those rows, its position in `keys`."""
    keys: list[tuple[str, str, int, str, int, str]]
    """Question, facet, day, value, forecaster and route."""

    def sums(self, values: Any) -> list[Any]:
        """Add up a column within each group. Flags and whole numbers give whole numbers."""
        totals = np.bincount(self.group, values[self.rows], len(self.keys))
        sums: list[Any] = (totals if values.dtype.kind == "f" else totals.astype(int)).tolist()
        return sums

    def extremes(self, pick: np.ufunc, values: Any) -> list[Any]:
        """Give each group's least or greatest value."""
        found = np.empty(len(self.keys), values.dtype)
        found[self.group] = values[self.rows]
        pick.at(found, self.group, values[self.rows])
        return list(found.tolist())


class Facets:
    """Decisions on one question, as columns."""

    def __init__(self, state: QuestionState, rows: Sequence[Sequence[Any]]) -> None:
        self.state = state
        _, time, forecaster, route, cohorts, answer, predicted, *rest = zip(*rows, strict=True)
        self._cohorts, self._answer, self._predicted = cohorts, answer, predicted
        self.score, calibrated, amount, self.inclusion = map(numbers, rest[:4])
        self.extra = rest[4:]
        self.refused = np.isnan(self.score)
        self.calibrated = np.nan_to_num(np.where(np.isnan(calibrated), self.score, calibrated))
        self.amount = np.nan_to_num(amount)
        (forecasters, ids), (routes, names) = coded(forecaster), coded(route)
        bases, self._base = np.unique(
            (np.array(time) // DAY * len(ids) + forecasters) * len(names) + routes,
            return_inverse=True,
        )
        self._bases = [
            (
                key // len(names) // len(ids),
                ids[key // len(names) % len(ids)],
                names[key % len(names)],
            )
            for key in bases.tolist()
        ]

    def __iter__(self) -> Iterator[Groups]:
        for facet, codes, names in self._facets():
            rows = np.flatnonzero(codes >= 0)
            keys, group = np.unique(
                self._base[rows] * len(names) + codes[rows], return_inverse=True
            )
            bases, values = (part.tolist() for part in np.divmod(keys, len(names) or 1))
            described = [
                (self.state.name, facet, day, names[value], forecaster, route)
                for (day, forecaster, route), value in zip(
                    map(self._bases.__getitem__, bases), values, strict=True
                )
            ]
            if described:
                yield Groups(facet, rows, group, described)

    def _facets(self) -> Iterator[tuple[str, Ints, list[str]]]:
        yield "all", np.zeros(len(self.score), np.intp), [""]
        bands = np.searchsorted(BAND_EDGES, self.calibrated, side="right") - 1
        yield "band", np.where(self.refused, -1, bands), _BAND_NAMES
        kind, tolerance = self.state.question.kind, self.state.settings.tolerance
        if kind != "field":
            yield "answer", *_present(self._answer)
            if kind == "yes_no" or (tolerance and tolerance.each and not tolerance.cohort):
                yield "predicted", *_present(self._predicted)
        codes, texts = coded(self._cohorts)
        combinations = msgspec.json.decode(f"[{','.join(text or '{}' for text in texts)}]")
        for cohort in dict.fromkeys(name for each in combinations for name in each):
            values, names = _present([each.get(cohort) for each in combinations])
            yield f"cohort:{cohort}", values[codes], names


def _present(values: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Like `coded`, with -1 for None."""
    codes, names = coded([None, *values])
    return codes[1:] - 1, names[1:]
