"""Tolerances, and the thresholds that were shown to keep them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from msgspec import field

from truing.errors import InputError
from truing.policy.question import Record
from truing.policy.scores import Scores
from truing.policy.values import label_key, without_zero_decimal
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Floats, Ints
from truing.stats.certify import Certification


class Tolerance(Record, frozen=True, kw_only=True, dict=True):
    """The highest error rate that the owner accepts among automated items.

    `each` names answers, or values of `cohort` if there is one, that have a tolerance of their
    own. `default` holds for all other items together; without it they are not automated.
    """

    default: float | None = None
    cohort: str | None = None
    each: dict[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, stated: ToleranceLike) -> Tolerance:
        """Read one rate, or several as ``NAME=RATE`` or a mapping.

        A name is an answer, ``cohort:value``, or ``*`` for the rest. ``cohort:*`` gives every
        value of the cohort that tolerance, each on its own.

        >>> Tolerance.parse(["5%", "region:north=1%"])
        Tolerance(default=0.05, cohort='region', each={'north': 0.01})
        >>> Tolerance.parse({"approve": "1%", "deny": 0.05}).each
        {'approve': 0.01, 'deny': 0.05}
        """
        if isinstance(stated, Tolerance):
            return stated
        default, cohorts, each, seen = None, set(), {}, set()
        for name, rate in _pairs(stated):
            if label_key(name) in seen:
                raise InputError(f"max_error is given twice for {name!r}. Keep one.")
            seen.add(label_key(name))
            if name == "*":
                default = parse_rate(rate, "max_error")
                continue
            cohort, value = name.split(":", 1) if ":" in name else ("", name)
            cohorts.add(cohort.strip() or None)
            each[value.strip()] = parse_rate(rate, f"max_error for {name}")
        if not seen:
            raise InputError("max_error is empty. Give a rate, such as 2%.")
        if len(cohorts) > 1:
            raise InputError(
                "max_error names more than one way to divide the items. "
                "Give tolerances for answers, or for the values of one cohort."
            )
        return cls(default=default, cohort=next(iter(cohorts), None), each=each)

    @cached_property
    def scopes(self) -> dict[str | None, float]:
        """Each scope's value and its rate, in order. None stands for all the rest."""
        return {**self.each, **({} if self.default is None else {None: self.default})}  # type: ignore[dict-item]

    def name(self, value: str | None) -> str:
        """Name a scope as `parse` reads it."""
        return "*" if value is None else f"{self.cohort}:{value}" if self.cohort else value

    def place(self, value: str | None) -> int:
        """Give the position in `scopes` of an answer or cohort value, or -1 if it is in none."""
        if not self.each:
            return 0
        # An item that does not say where it belongs might belong to the strictest scope.
        rest = -1 if self.default is None else len(self.each)
        if not value:
            return -1
        key = label_key(value)
        return self._places.get(key, self._places.get(without_zero_decimal(key), rest))

    def places(self, scores: Scores) -> Ints:
        """Give each row's `place`."""
        if not self.each:
            return np.zeros(len(scores), dtype=np.int8)
        if self.cohort and self.cohort not in scores.cohorts:
            raise InputError(f"There is a tolerance per {self.cohort!r}, but no such column.")
        column = scores.cohorts[self.cohort] if self.cohort else scores.predicted
        return np.array([*map(self.place, column.names), -1], dtype=np.int32)[column.codes]

    @cached_property
    def _places(self) -> dict[str, int]:
        exact = {label_key(value): at for at, value in enumerate(self.each)}
        # Data frames write 3 as 3.0 in a column with a gap, which must not escape its tolerance.
        return {without_zero_decimal(key): at for key, at in exact.items()} | exact


class Stop(Record, frozen=True, kw_only=True):
    """Scopes of a tolerance in which nothing is automated, whatever else a policy says."""

    tolerance: Tolerance
    values: tuple[str | None, ...]


ToleranceLike = Tolerance | RateLike | Iterable[RateLike] | Mapping[str, RateLike]


def _pairs(
    stated: RateLike | Iterable[RateLike] | Mapping[str, RateLike],
) -> list[tuple[str, RateLike]]:
    if isinstance(stated, Mapping):
        return [(str(name), rate) for name, rate in stated.items()]
    several = isinstance(stated, Iterable) and not isinstance(stated, str)
    parts = (str(each).rpartition("=") for each in (stated if several else [stated]))  # type: ignore[union-attr]
    return [(name.strip() or "*", rate) for name, _, rate in parts]


@dataclass(frozen=True, kw_only=True)
class Limit(Certification):
    """The certification of one scope: an answer, a cohort's value, or with None all the rest.

    Its `automation_rate` and `items` are within that scope.
    """

    value: str | None = None

    @classmethod
    def of(cls, found: Certification, value: str | None) -> Limit:
        """Say which scope a certification is for."""
        return cls(**{f.name: getattr(found, f.name) for f in fields(Certification)}, value=value)


@dataclass(frozen=True, kw_only=True)
class Certificate(Result):
    """Thresholds on raw confidence that all keep their tolerances, at `confidence_level`."""

    presenter: ClassVar[str] = "truing.reports.certificate:present"

    threshold: float | None
    """The threshold of a single tolerance. With several it is None; see `limits`."""
    automation_rate: float
    confidence_level: float
    labels: int
    limits: tuple[Limit, ...]
    """One for each scope, with that for all the rest last."""
    cohort: str | None = None
    """The cohort whose values the limits name. None if they name answers."""

    @classmethod
    def of(cls, found: Certification) -> Certificate:
        """Wrap the certification of a single tolerance."""
        return cls(
            threshold=found.threshold,
            automation_rate=found.automation_rate,
            confidence_level=found.confidence_level,
            labels=found.labels,
            limits=(Limit.of(found, None),),
        )

    def with_limit(self, limit: Limit) -> Certificate:
        """Replace or add one scope's limit. The totals are worked out again from all of them."""
        limits = {each.value: each for each in (*self.limits, limit)}.values()
        items = sum(each.items for each in limits)
        return replace(
            self,
            threshold=limit.threshold if [each.value for each in limits] == [None] else None,
            automation_rate=sum(each.automation_rate * each.items for each in limits)
            / max(items, 1),
            labels=sum(each.labels for each in limits),
            limits=tuple(sorted(limits, key=lambda each: each.value is None)),
        )

    @property
    def certified(self) -> bool:
        """Whether anything may be automated."""
        return any(limit.threshold is not None for limit in self.limits)

    @property
    def tolerance(self) -> Tolerance:
        """The tolerances that were tested."""
        rates = {limit.value: limit.max_error for limit in self.limits}
        each = {value: rate for value, rate in rates.items() if value is not None}
        return Tolerance(default=rates.get(None), cohort=self.cohort, each=each)

    def thresholds(self) -> Floats:
        """Give the threshold at each `Tolerance.place`, with NaN where none is certified."""
        found = {limit.value: limit.threshold for limit in self.limits}
        return np.array([*map(found.get, self.tolerance.scopes), None], dtype=np.float64)
