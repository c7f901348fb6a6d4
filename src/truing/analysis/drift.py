"""Comparing each period's scores with a reference, over a table of any size."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple, Unpack

import numpy as np

from truing.analysis.for_policy import decide_batch, load_policy, open_for_policy
from truing.analysis.partitions import Partitions
from truing.analysis.periods import Grouping, Key, Register
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.sources import source_name
from truing.inputs.options import (
    ReadingOptions,
    ReadOptions,
    Source,
    Where,
    conditions,
    lists_options,
)
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE
from truing.policy.rules import CostMatrix, Costs, Flag
from truing.policy.values import text_key
from truing.progress import Progress
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.drift import MIN_SCORES, Drift, Histogram, bin_numbers, drift_in_bins

REFERENCE_ROWS = 2_000
"""With no reference named, the first periods serve, up to this many rows."""


@dataclass(frozen=True, kw_only=True)
class PeriodDrift(Drift):
    """One period against the reference, or a run of short periods from `first` to `last`."""

    first: str
    last: str


@dataclass(frozen=True, kw_only=True)
class DriftReport(Result):
    """Every period against one reference."""

    presenter = "truing.reports.drift:present"
    main_fields = ("alarm", "source", "reference", "period", "periods")

    alarm: bool
    """Whether any period raised an alarm."""
    source: str
    reference: str
    reference_rows: int
    period: str
    """What one period is: a unit of time, "rows", a column's name, or empty for the whole table."""
    flagged: str
    """Which items the flagged share counts."""
    edges: tuple[float, ...]
    periods: tuple[PeriodDrift, ...]
    notes: tuple[str, ...]


class _Flagging(NamedTuple):
    """Which items are flagged: those that a policy picks out, or else those at a threshold."""

    policy: Policy | None
    threshold: float

    @property
    def _flags_yes_answers(self) -> bool:
        assert self.policy is not None
        priced = isinstance(self.policy.rule, Costs | CostMatrix | Flag)
        return priced and self.policy.question.score_is_probability

    def of(self, scored: Scored) -> Bools:
        if self.policy is None:
            return scored.score >= self.threshold
        routings = decide_batch(self.policy, scored)
        return np.asarray(
            routings.answer.codes == 1 if self._flags_yes_answers else routings.route != AUTOMATE
        )

    def __str__(self) -> str:
        if self.policy is None:
            return f"scoring {self.threshold:g} or more"
        return (
            f"answered {self.policy.question.labels[1]}"
            if self._flags_yes_answers
            else "sent to people"
        )


class _Reference(NamedTuple):
    """The rows that are the reference: those that meet conditions, or lie in some periods."""

    wanted: dict[str, list[str]]
    split: Grouping = Grouping()
    periods: frozenset[Key] | None = None

    def rows(self, scored: Scored) -> Bools:
        rows = np.ones(len(scored), dtype=bool)
        for column, values in self.wanted.items():
            coded, keys = scored.cohorts[column], set(map(text_key, values))
            rows &= np.array([text_key(name) in keys for name in (*coded.names, "")])[coded.codes]
        if self.periods is not None:
            adder, groups = self.split.groups(scored)
            rows &= np.array([_normalised_key(key) in self.periods for key in groups], bool)[
                adder.group
            ]
        return rows


def _normalised_key(key: Key) -> Key:
    return tuple(map(text_key, key))


@lists_options(ReadingOptions)
def drift_table(
    source: Source,
    reference: Source = None,
    *,
    reference_where: Where = (),
    period: str | int | None = None,
    period_column: str | None = None,
    threshold: RateLike | None = None,
    policy: Policy | PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> DriftReport:
    """Test each period of a table for drift. No labels are needed, and Parquet may be any size.

    Parameters
    ----------
    source
        A path, or a Polars, pandas or Arrow table, or a dict of lists.
    reference, reference_where
        Another table, or ``COLUMN=VALUE`` conditions that pick the reference out of this one. With
        neither, the first periods are the reference.
    period, period_column
        A unit of time from "hour" to "year", or a number of consecutive rows; or else a column that
        names each row's period. The default is days if the table has times, and otherwise all of it
        at once. Short periods are pooled until they have 300 rows.
    threshold, policy
        What flags an item: a score of `threshold` (0.5) or more, or the policy's decision.
    scheduler
        The address of a Dask scheduler, to work through Parquet files on its cluster.
    progress
        Called as ``progress(done, total)`` while a large table is worked through.

    Returns
    -------
    DriftReport
        Each period against the reference, and whether any raised an `alarm`.

    Raises
    ------
    InputError
        If the table cannot be read, lacks a column or holds a bad value, or if there is no
        reference or nothing to compare with it.

    Examples
    --------
    >>> scores = np.linspace(0.5, 0.9, 2000)
    >>> drift_table({"probability": scores[1000:]}, {"probability": scores}).alarm
    True
    """
    split, wanted = Grouping.of(period, period_column or ()), conditions(reference_where)
    for clash, names in (
        (period is not None and period_column, "a period or a column of periods"),
        (reference is not None and wanted, "a reference table or conditions for one"),
        (policy is not None and threshold is not None, "a threshold or a policy"),
    ):
        if clash:
            raise InputError(f"Give {names}, not both.")
    cut = 0.5 if threshold is None else parse_rate(threshold, "threshold", closed=True)
    flagging = _Flagging(None if policy is None else load_policy(policy), cut)
    opener = partial(
        open_for_policy,
        options=ReadOptions.of(**reading),
        policy=flagging.policy,
        truth=False,
        scheduler=scheduler,
        progress=progress,
    )
    timed = not period_column and not isinstance(split.period, int)
    parts = opener(source, cohorts=[*split.by, *wanted], needs=["time"] if timed else [])
    if split == Grouping() and parts.reader.layout.time:
        split = Grouping("day")
    split = replace(split, rows=parts.rows)
    if reference is not None:
        base, name, chosen = opener(reference), source_name(reference), _Reference({})
        if base.question.score_is_probability != parts.question.score_is_probability:
            raise InputError(
                f"One of {parts.reader.name} and {name} holds probabilities of yes and the other "
                "confidences, which cannot be compared. Give both the same columns."
            )
    elif wanted:
        base, chosen = parts, _Reference(wanted)
        name = " and ".join(f"{key} is {' or '.join(each)}" for key, each in wanted.items())
    else:
        base, (name, chosen) = parts, _first_periods(parts, split)
    return _compare(parts, base, name, chosen, split, flagging)


def _compare(
    parts: Partitions,
    base: Partitions,
    name: str,
    chosen: _Reference,
    split: Grouping,
    flagging: _Flagging,
) -> DriftReport:
    edges = reduce(Histogram.merge, base.each(partial(_histogram, chosen))).edges()
    if base is parts:
        names, counts = _merged(parts.each(partial(_tally, split, edges, flagging, chosen)))
        before = counts[:, 1].sum(axis=0)
    else:
        before = sum(
            c[0, 0] for _, c in base.each(partial(_tally, Grouping(), edges, flagging, None))
        )
        names, counts = _merged(parts.each(partial(_tally, split, edges, flagging, None)))
    if not before[:-2].any():
        raise InputError(f"The reference ({name}) has no scores to compare with.")
    kept = np.flatnonzero(counts[:, 0].any(axis=1))
    if not len(kept):
        raise InputError(f"{parts.reader.name} has no rows to compare with the reference ({name}).")
    names, now = [names[at] for at in kept], counts[kept, 0]
    found = []
    for run in _pooled_periods(names, now[:, :-1].sum(axis=1), MIN_SCORES if split.period else 0):
        *bins, flagged = now[run].sum(axis=0)
        drift = drift_in_bins(before[:-1], bins, flagged=(int(before[-1]), int(flagged)))
        found.append(PeriodDrift(first=names[run][0], last=names[run][-1], **vars(drift)))
    return DriftReport(
        alarm=any(each.alarm for each in found),
        source=parts.reader.name,
        reference=name,
        reference_rows=int(before[:-1].sum()),
        period="rows" if isinstance(split.period, int) else split.period or "".join(split.by),
        flagged=str(flagging),
        edges=tuple(edges.tolist()),
        periods=tuple(found),
        notes=tuple(dict.fromkeys((*parts.notes, *base.notes))),
    )


def _first_periods(parts: Partitions, split: Grouping) -> tuple[str, _Reference]:
    names, sizes = _merged(parts.each(partial(_period_sizes, split)))
    names = [name for name in names if name]
    if len(names) < 2:
        raise InputError(
            f"{parts.reader.name} has no earlier period to serve as the reference. Name one with "
            "--reference or --reference-where, or cut it into periods, as with --period 5000."
        )
    running = np.cumsum(sizes[: len(names) - 1])
    enough = int(np.searchsorted(running, min(REFERENCE_ROWS, parts.rows // 2)))
    last = min(len(running) - 1, enough)
    keys = frozenset(_normalised_key((name,)) for name in names[: last + 1])
    name = f"{names[0]} to {names[last]}" if last else names[0]
    if isinstance(split.period, int):
        name = f"the first {running[last]:,} rows"
    return " is ".join([*split.by, name]), _Reference({}, split, keys)


def _period_sizes(split: Grouping, scored: Scored) -> tuple[list[Key], Ints]:
    adder, keys = split.groups(scored)
    return keys, adder.sum(1).astype(np.int64)


def _histogram(reference: _Reference, scored: Scored) -> Histogram:
    return Histogram.of(scored.score[reference.rows(scored)])


def _tally(
    split: Grouping,
    edges: Floats,
    flagging: _Flagging,
    reference: _Reference | None,
    scored: Scored,
) -> tuple[list[Key], Ints]:
    """Count each period's rows, outside the reference and in it: by bin, and last the flagged."""
    (adder, keys), bins = split.groups(scored), len(edges) + 2
    cell = bin_numbers(scored.score, edges) * np.uint8(2) + flagging.of(scored)
    if reference is not None:
        cell += reference.rows(scored) * np.uint8(2 * bins)
    counts = np.bincount(adder.group * (4 * bins) + cell, minlength=len(keys) * 4 * bins)
    counts = counts.reshape(-1, 2, bins, 2)
    return keys, np.dstack([counts.sum(axis=3), counts[..., 1].sum(axis=2)])


def _merged(batches: Iterable[tuple[list[Key], Ints]]) -> tuple[list[str], Ints]:
    """Add up the batches' counts for each period, and put the periods in order."""
    register = Register()
    numbers, counts = zip(*((register.number(keys), each) for keys, each in batches), strict=True)
    total = np.zeros((len(register), *counts[0].shape[1:]), dtype=np.int64)
    np.add.at(total, np.concatenate(numbers), np.concatenate(counts))
    order = register.order()
    return ["".join(register.keys[at]) for at in order], total[order]


def _pooled_periods(names: Sequence[str], sizes: Ints, least: int) -> list[slice]:
    """Pool consecutive periods until each run has `least` rows. Undated rows stay apart."""
    dated, ends, rows = len(names) - (not names[-1]), [0], 0
    for at in range(dated):
        rows += sizes[at]
        if rows >= least:
            ends.append(at + 1)
            rows = 0
    # The last few periods join the run before them, since alone they would show little.
    ends = sorted({0, *ends[:-1], dated, len(names)})
    return [slice(start, end) for start, end in pairwise(ends)]
