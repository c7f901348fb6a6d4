"""Dividing decisions into the groups under which the daily summaries count them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, TypeVar, cast

import msgspec
import numpy as np

from truing.policy.scores import Coded
from truing.stats.arrays import Bools, Floats, Ints
from truing.store.controls.cache import QuestionState
from truing.store.times import DAY

H = TypeVar("H", bound=Hashable)

BAND_EDGES = (0, 0.01, 0.03, 0.05, *(n / 10 for n in range(1, 10)), 0.95, 0.97, 0.99)
_BAND_NAMES = [str(edge) for edge in BAND_EDGES]

COLUMNS = """d.question, d.id, d.time, d.forecaster_id, d.route, d.cohorts, d.answer, d.predicted,
    d.score, d.calibrated, d.inclusion, d.certified"""
"""What `Facets` needs of each decision ``d``. Any further columns are its `extra`."""


def coded(values: Sequence[H]) -> tuple[Ints, list[H]]:
    """Give the values as positions in a list of the distinct ones."""
    positions = {value: at for at, value in enumerate(dict.fromkeys(values))}
    if len(positions) == 1:
        return np.zeros(len(values), np.intp), [*positions]
    return np.fromiter(map(positions.__getitem__, values), np.intp, len(values)), [*positions]


def texts(values: Sequence[str | None], first: Sequence[str] = ()) -> Coded:
    """Code a column of text that may hold nulls. Its names begin with `first`."""
    codes, names = coded([None, *first, *values])
    return Coded(codes[1 + len(first) :] - 1, cast(list[str], names[1:]))


def compact(column: Coded) -> Coded:
    """Drop the names that no row has, of which a slice of a long table may hold very many."""
    if len(column.names) <= len(column.codes):
        return column
    used, codes = np.unique(np.append(column.codes, -1), return_inverse=True)
    return Coded(codes[:-1] - 1, [column.names[at] for at in used[1:].tolist()])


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


@dataclass(frozen=True, kw_only=True, eq=False)
class Facets:
    """Decisions on one question, as columns. One time or forecaster may stand for all."""

    state: QuestionState
    ids: Ints
    time: Ints | int
    forecaster: Ints | int
    route: Coded
    cohorts: Coded
    """Its names are the JSON that the decisions table holds."""
    answer: Coded
    predicted: Coded
    score: Floats
    calibrated: Floats
    inclusion: Floats
    certified: Bools
    extra: Sequence[Sequence[Any]] = ()

    @classmethod
    def of(cls, state: QuestionState, rows: Sequence[Sequence[Any]]) -> Facets:
        """Take rows that begin with `COLUMNS`."""
        _, ids, time, forecaster, *rest = zip(*rows, strict=True)
        route, cohorts, answer, predicted = map(texts, rest[:4])
        score, calibrated, inclusion = map(numbers, rest[4:7])
        return cls(
            state=state,
            ids=np.array(ids),
            time=np.array(time),
            forecaster=np.array(forecaster),
            route=route,
            cohorts=cohorts,
            answer=answer,
            predicted=predicted,
            score=score,
            calibrated=calibrated,
            inclusion=inclusion,
            certified=np.array(rest[7], dtype=bool),
            extra=rest[8:],
        )

    @cached_property
    def refused(self) -> Bools:
        """Where the model gave no usable answer."""
        return np.isnan(self.score)

    def __iter__(self) -> Iterator[Groups]:
        routes, forecasters = self.route.names, int(np.max(self.forecaster)) + 1
        base = (self.time // DAY * forecasters + self.forecaster) * len(routes)
        found, base = np.unique(base + self.route.codes.astype(np.int64), return_inverse=True)
        columns = np.divmod(found // len(routes), forecasters)
        route_of = np.array(routes, dtype=object)[found % len(routes)]
        for facet, column in self._facets():
            rows, names = np.flatnonzero(column.codes >= 0), np.array(column.names, dtype=object)
            if not len(rows):
                continue
            codes = base[rows] * len(names) + column.codes[rows]
            keys, group = np.unique(codes, return_inverse=True)
            at, value = np.divmod(keys, len(names))
            day, forecaster = (each[at].tolist() for each in columns)
            described = repeat(self.state.name), repeat(facet), day, names[value], forecaster
            yield Groups(facet, rows, group, [*zip(*described, route_of[at], strict=False)])

    def _facets(self) -> Iterator[tuple[str, Coded]]:
        yield "all", Coded(np.zeros(len(self.score), np.intp), [""])
        bands = np.searchsorted(BAND_EDGES, self.calibrated, side="right") - 1
        yield "band", Coded(np.where(self.refused, -1, bands), _BAND_NAMES)
        question, tolerance = self.state.question, self.state.settings.tolerance
        by_answer = tolerance and not tolerance.single and not tolerance.cohort(question)
        if question.has_label_list:
            yield "answer", self.answer
            if question.score_is_probability or by_answer:
                yield "predicted", self.predicted
        for name, column in cohort_columns(self.cohorts).items():
            yield f"cohort:{name}", column


def cohort_sets(stored: Coded) -> list[dict[str, str]]:
    """Read each distinct JSON of the decisions table's cohorts. An empty set follows, for none."""
    sets: list[dict[str, str]] = msgspec.json.decode(f"[{','.join([*stored.names, '{}'])}]")
    return sets


def cohort_columns(stored: Coded) -> dict[str, Coded]:
    """Give a column for each cohort that the JSON of the decisions table names."""
    sets = cohort_sets(stored)
    names = dict.fromkeys(name for each in sets for name in each)
    return {name: texts([each.get(name) for each in sets])[stored.codes] for name in names}
