"""Tolerances, and the scopes into which they divide a question's items.

A `Tolerance` is what an owner wrote. It cannot say where an item belongs, because its names may be
synonyms or ``*``. Files, the loop, status and planning all call `Tolerance.resolve` for the
`Scopes`, which can.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np

from truing.errors import InputError, LimitError, did_you_mean
from truing.policy.given import cohort_text
from truing.policy.question import Question, Record
from truing.policy.scores import Coded, Scores
from truing.policy.values import cohort_key, label_key, without_zero_decimal
from truing.rates import RateLike, parse_rate
from truing.stats.arrays import Ints

MAX_SCOPES = 200
Per = Literal["item", "document"]
LACKING = ""
"""The value of the scope whose items do not state the cohort."""
NOWHERE = -1
"""The place of an item that is in no scope."""

CohortValues = Callable[[str], Iterable[str]]
"""Given a cohort's name, it returns the values that are known of it."""


class Scopes(Record, frozen=True, kw_only=True, dict=True):
    """A division of a question's items, with a rate for each part.

    `each` holds the answers, or the values of `cohort` if there is one, that are scopes of their
    own. `default` is for all the other items together; without it they are in no scope. The rates
    are tolerances, except where audit rates are laid over the same division.
    """

    default: float | None = None
    cohort: str | None = None
    each: dict[str, float] = msgspec.field(default_factory=dict)

    @cached_property
    def rates(self) -> dict[str | None, float]:
        """Each scope's value and its rate, in the order of their places. None is the rest."""
        rates: dict[str | None, float] = dict(self.each.items())
        if self.default is not None:
            rates[None] = self.default
        return rates

    def name(self, value: str | None) -> str:
        """Name a scope for people, and for the loop's memory."""
        if value is None:
            return "*"
        if not self.cohort:
            return value
        return f"no {self.cohort}" if value == LACKING else f"{self.cohort}:{value}"

    def holds_every_item(self, question: Question) -> bool:
        """Say whether any answer, and any value of the cohort, would be in a scope."""
        names_every_answer = bool(question.labels) and {*question.labels} <= self.each.keys()
        return self.default is not None or (not self.cohort and names_every_answer)

    def values_named(self, names: Iterable[str]) -> list[str]:
        """Return the cohort values that `name` gave some names, passing over any other name."""
        prefix = f"{self.cohort}:"
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def with_rates(self, rates: Mapping[str, float]) -> Scopes:
        """Lay other rates, given by name, over these scopes. The rest gets that of ``*``."""
        each = {value: rates[self.name(value)] for value in self.each}
        return Scopes(default=rates["*"], cohort=self.cohort, each=each)

    def place(self, value: str | None) -> int:
        """Return the position in `rates` of the scope that holds an answer or a cohort's value.

        An item without a value might belong to the strictest scope, so it never joins the rest.
        """
        if not self.each:
            return 0
        if not value:
            return self._places.get(LACKING, NOWHERE)
        key = label_key(value)
        rest = NOWHERE if self.default is None else len(self.each)
        return self._places.get(key, self._places.get(without_zero_decimal(key), rest))

    def place_item(self, predicted: str | None, cohorts: Mapping[str, object] | None) -> int:
        """Return the `place` of an item, given the model's answer and the item's cohorts."""
        if not self.cohort:
            return self.place(predicted)
        name = self._find_cohort(cohorts or ())
        return self.place(cohort_text(cohorts[name]) if cohorts and name is not None else None)

    def places(self, scores: Scores) -> Ints:
        """Return the `place` of each row. In a table without the cohort, every row lacks it."""
        if not self.each:
            return np.zeros(len(scores), dtype=np.int8)
        if not self.cohort:
            return self.places_in(scores.predicted)
        if (name := self._find_cohort(scores.cohorts)) is None:
            return np.full(len(scores), self.place(None), dtype=np.int32)
        return self.places_in(scores.cohorts[name])

    def places_in(self, column: Coded) -> Ints:
        """Return the `place` of each entry in a column of answers or of the cohort's values."""
        return np.array([*map(self.place, column.names), self.place(None)], np.int32)[column.codes]

    def _find_cohort(self, names: Iterable[str]) -> str | None:
        for name in names:
            if name == self.cohort or label_key(str(name)) == label_key(self.cohort or ""):
                return name
        return None

    @cached_property
    def _places(self) -> dict[str, int]:
        exact = {label_key(value): at for at, value in enumerate(self.each)}
        return {cohort_key(key): at for key, at in exact.items()} | exact


class Stop(Record, frozen=True, kw_only=True, dict=True):
    """The scopes in which nothing is automated, whatever else a policy says."""

    scopes: Scopes = msgspec.field(name="tolerance")
    values: tuple[str | None, ...]

    @classmethod
    def of(cls, scopes: Scopes, values: Iterable[str | None]) -> Stop:
        """Stop some of the scopes. Items that have no tolerance go on as they were."""
        whole = msgspec.structs.replace(scopes, default=scopes.default or 1.0)
        return cls(scopes=whole, values=tuple(values))

    @property
    def stated_scopes(self) -> Scopes:
        """The scopes that `of` was given."""
        unstated = self.scopes.default == 1
        return msgspec.structs.replace(self.scopes, default=None) if unstated else self.scopes

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the stopped scopes."""
        return tuple(map(self.scopes.name, self.values))

    @cached_property
    def running(self) -> np.ndarray:
        """Whether each place may still be automated, with `NOWHERE` last.

        An item that lacks the cohort might belong to a stopped scope, so any stop holds for it.
        """
        running = [value not in self.values and value != LACKING for value in self.scopes.rates]
        return np.array([*running, False])

    def holds_for(self, value: str | None) -> bool:
        """Say whether an answer or a cohort's value is stopped. None asks about the rest."""
        if value is None:
            return None in self.values
        return not self.running[self.scopes.place(value)]


EVERYTHING = Stop(scopes=Scopes(default=1.0), values=(None,))
"""The stop that a pause puts in force."""


class _Name(NamedTuple):
    """What one of a tolerance's names refers to: an answer, or a value of a cohort."""

    cohort: str | None
    value: str


@dataclass(frozen=True)
class Tolerance:
    """The highest error rates that an owner accepts among automated items, as they were stated."""

    rates: Mapping[str, float]
    """By name: an answer, ``cohort:value``, ``cohort:*`` for each value, or ``*`` for the rest."""
    per: Per = "item"
    """Per document, the rate is of the documents in which anything is automated."""

    @classmethod
    def of(cls, max_error: ToleranceLike | None, per: Per | None) -> Tolerance | None:
        """Read the options of a command that certifies a table."""
        if per not in (None, *get_args(Per)):
            raise InputError(f"per cannot be {per!r}. {did_you_mean(str(per), get_args(Per))}")
        tolerance = None if max_error is None else cls.parse(max_error)
        if per != "document":
            return tolerance
        if tolerance is None or tolerance.single is None:
            raise InputError(
                "A tolerance per document is one rate for whole documents, such as --max-error 5%. "
                "For a cohort's own, keep its documents with --where."
            )
        return cls(tolerance.rates, per)

    @property
    def needs(self) -> tuple[str, ...]:
        """The optional columns that certifying it reads."""
        return ("time", "document") if self.per == "document" else ("time",)

    @classmethod
    def parse(cls, stated: ToleranceLike) -> Tolerance:
        """Read one rate, or several as ``NAME=RATE`` or as a mapping.

        >>> Tolerance.parse(["5%", "region:north=1%"]).rates
        {'*': 0.05, 'region:north': 0.01}
        """
        if isinstance(stated, Tolerance):
            return stated
        rates, seen = {}, set()
        for name, rate in _pairs(stated):
            if label_key(name) in seen:
                raise InputError(f"max_error is given twice for {name!r}. Keep one.")
            seen.add(label_key(name))
            rates[name] = parse_rate(rate, "max_error" if name == "*" else f"max_error for {name}")
        if not rates:
            raise InputError("max_error is empty. Give a rate, such as 2%.")
        return cls(rates)

    @property
    def single(self) -> float | None:
        """The rate, if there is just one for all the items."""
        return self.rates["*"] if self.rates.keys() == {"*"} else None

    @property
    def possible_cohorts(self) -> list[str]:
        """The columns to read if a table has them. Only its labels tell whether one is meant."""
        cohorts = (name.partition(":")[0].strip() for name in self.rates if ":" in name)
        return [cohort for cohort in dict.fromkeys(cohorts) if cohort]

    def cohort(self, question: Question) -> str | None:
        """Return the cohort by which it divides a question's items, if it does so by one."""
        return next((name.cohort for name in self._names(question).values() if name.cohort), None)

    def resolve(
        self, question: Question, values_of: CohortValues = lambda _: (), *, lacking: bool = False
    ) -> Scopes:
        """Work out the scopes, with labels spelt as the question spells them and ``*`` spelt out.

        This never raises, so that stored settings always open; `check` refuses mistakes as they
        come in. With `lacking`, items that do not state the cohort are a scope of their own, under
        the strictest of the rates.

        >>> refund = Question(kind="yes_no", labels=("deny", "approve"))
        >>> Tolerance.parse({"yes": "1%", "*": "10%"}).resolve(refund).rates
        {'approve': 0.01, None: 0.1}
        >>> Tolerance.parse("region:*=3%").resolve(refund, lambda _: ["north", "south"]).rates
        {'north': 0.03, 'south': 0.03}
        """
        cohort, every = self.cohort(question), self.rate_for_every_value(question)
        each: dict[str, float] = {}
        for stated, name in self._names(question).items():
            if name.value != "*":
                each[name.value] = min(self.rates[stated], each.get(name.value, 1.0))
        if every is not None:
            taken = {cohort_key(value) for value in (*each, LACKING)}
            for value in values_of(cohort) if cohort else question.labels:
                if cohort_key(value) not in taken:
                    taken.add(cohort_key(value))
                    each[value] = every
        if cohort and lacking:
            each[LACKING] = min(self.rates.values())
        names_every_answer = not cohort and question.labels and {*question.labels} <= each.keys()
        default = None if names_every_answer else self.rates.get("*")
        return Scopes(default=default, cohort=cohort, each=each)

    def check(self, question: Question, columns: Mapping[str, Coded] | None = None) -> None:
        """Refuse a name that would leave its items under another tolerance, or under none.

        A table passes its cohort `columns`. A ledger cannot know which values are still to come.
        """
        names = self._names(question)
        for stated, name in names.items():
            _check_name(stated, name, question, columns)
        if len({label_key(name.cohort or "") for name in names.values()}) > 1:
            raise InputError(
                "max_error names more than one way to divide the items. "
                "Give tolerances for answers, or for the values of one cohort."
            )
        seen: dict[str, str] = {}
        for stated, name in names.items():
            first = seen.setdefault(cohort_key(name.value), stated)
            if first != stated:
                raise InputError(f"max_error names {first!r} and {stated!r}, which are the same.")
        count = len(
            self.resolve(question, lambda name: columns[name].names if columns else ()).each
        )
        if count > MAX_SCOPES:
            raise LimitError(
                f"{count:,} tolerances would share the risk, and the limit is {MAX_SCOPES}. "
                "Name those that need their own, and give one for the rest."
            )

    def is_kept_by(self, scopes: Scopes, question: Question) -> bool:
        """Say whether whatever keeps the rates of some `scopes` must keep this tolerance too.

        >>> refund = Question(kind="yes_no", labels=("deny", "approve"))
        >>> Tolerance.parse("2%").is_kept_by(Scopes(default=0.02, each={"deny": 0.01}), refund)
        True
        >>> Tolerance.parse(["2%", "deny=2%"]).is_kept_by(Scopes(default=0.01), refund)
        False
        """
        if self.single is not None:
            return all(rate <= self.single for rate in scopes.rates.values())
        own = self.resolve(question, lambda _: scopes.each, lacking=LACKING in scopes.each)
        if label_key(own.cohort or "") != label_key(scopes.cohort or ""):
            return False
        allowed = [*own.rates.values(), 0.0]
        if any(rate > allowed[own.place(value)] for value, rate in scopes.each.items()):
            return False
        if scopes.default is None:
            return True
        # Its rest must hold nothing to which this tolerance gives a rate of its own.
        rest = len(scopes.each)
        if self.rate_for_every_value(question) and own.cohort:
            return False
        if any(scopes.place(value) == rest for value in own.each):
            return False
        return scopes.default <= (own.default or 0.0)

    def is_loosened_by(self, new: Tolerance, question: Question) -> bool:
        """Say whether something could keep a `new` tolerance and break this one."""
        values = [*self.resolve(question).each, "\0 any other value"]
        scopes = new.resolve(question, lambda _: values)
        if new.rate_for_every_value(question):
            scopes = msgspec.structs.replace(scopes, default=None)  # nothing is left for the rest
        return not self.is_kept_by(scopes, question)

    def _names(self, question: Question) -> dict[str, _Name]:
        return {stated: _read_name(stated, question) for stated in self.rates if stated != "*"}

    def rate_for_every_value(self, question: Question) -> float | None:
        """Return the rate that ``cohort:*`` gives each value on its own, if it is stated."""
        names = self._names(question)
        return next((self.rates[stated] for stated in names if names[stated].value == "*"), None)


ToleranceLike = Tolerance | RateLike | Iterable[RateLike] | Mapping[str, RateLike]


def _pairs(
    stated: RateLike | Iterable[RateLike] | Mapping[str, RateLike],
) -> list[tuple[str, RateLike]]:
    if isinstance(stated, Mapping):
        return [(str(name).strip(), rate) for name, rate in stated.items()]
    listed = stated if isinstance(stated, Iterable) and not isinstance(stated, str) else [stated]
    parts = (str(each).rpartition("=") for each in listed)
    return [(name.strip() or "*", rate) for name, _, rate in parts]


def _read_name(stated: str, question: Question) -> _Name:
    """Take a name for a label if it is one, even with a colon in it, and else for a cohort's."""
    if (position := question.find_label(stated)) is not None:
        return _Name(None, question.labels[position])
    cohort, colon, value = (part.strip() for part in stated.partition(":"))
    if not colon:
        return _Name(None, stated)
    return _Name(cohort, value) if cohort else _read_name(value, question)


def _check_name(
    stated: str, name: _Name, question: Question, columns: Mapping[str, Coded] | None
) -> None:
    if not name.cohort:
        if not question.has_label_list:
            raise InputError(
                "A field has no list of answers. Give one tolerance, or one per cohort."
            )
        if name.value != "*":
            question.resolve_label(name.value)
        return
    if not name.value:
        raise InputError(f"max_error names {stated!r}, with no value after the colon. Add one.")
    prefix = f"{label_key(name.cohort)}:"
    is_column = columns is not None and name.cohort in columns
    if not is_column and any(label_key(label).startswith(prefix) for label in question.labels):
        question.resolve_label(stated)  # it is far likelier to be a misspelt label than a cohort
    if columns is None:
        return
    if not is_column:
        raise InputError(
            f"max_error names {stated!r}, which is no answer, and the table has no column "
            f"{name.cohort!r} for it to be a value of."
        )
    values = columns[name.cohort].names
    if name.value != "*" and cohort_key(name.value) not in map(cohort_key, values):
        raise InputError(
            f"max_error names {name.value!r}, which is no value of {name.cohort!r}. "
            f"{did_you_mean(name.value, values)}"
        )
