"""Reading a table for a policy: the columns that it needs, from the model that it is for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from truing.analysis.partitions import Partitions, partition
from truing.errors import InputError, did_you_mean
from truing.files import PathLike
from truing.inputs.cells import NO_VALUE
from truing.inputs.formats.headers import header_key
from truing.inputs.interpret.signals import signal_names
from truing.inputs.options import ReadOptions, Source
from truing.inputs.read import ScoreReader
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.ranker import Number
from truing.policy.routes import Routings
from truing.policy.scores import Coded
from truing.policy.signals import each_value
from truing.policy.values import label_key, text_key
from truing.stats.arrays import Ints

_FORMS = {
    "agrees": "another model's answer, in the first model's terms",
    "true_false": "true or false",
    "log_odds": "a number from 0 to 1",
    "log": "a number of 0 or more",
    "plain": "a number",
}
_BLANKS = {"", *NO_VALUE}
_GLANCE = 10_007
"""A column is read in full only if so many of its rows, evenly spread, hold a bad value."""
_FEWEST_UNREAD = 10
"""So few values that cannot be read may be slips, and only their own rows go to a person."""


def load_policy(policy: Policy | PathLike) -> Policy:
    """Give a policy that may have been named by its path."""
    return policy if isinstance(policy, Policy) else Policy.load(policy)


def needs_of(policy: Policy) -> list[str]:
    """Name the optional columns that a policy decides by."""
    needs = {"amount": policy.needs_amount, "time": policy.needs_whole_days}
    return [column for column, needed in needs.items() if needed]


def check_model(policy: Policy, name: str, models: Sequence[str]) -> None:
    """Refuse scores from any model but the policy's, or from several if it names none."""
    own = policy.forecaster.model
    others = [model for model in models if label_key(model) != label_key(own)]
    if others and (own or len(others) > 1):
        whose = f"{own!r}" if own else "one model"
        remedy = "Fit a policy on this model's own scores."
        if len(models) > 1 and (not own or len(others) < len(models)):
            remedy = f"Keep one model's rows, as in --where 'model={own or others[0]}'."
        raise InputError(
            f"{name} has scores from {', '.join(map(repr, others[:5]))}, but the policy holds only "
            f"for {whose}: another model's scores mean something else. {remedy}"
        )


def population_columns(policy: Policy) -> list[str]:
    """Name the columns that say whether a row is among the items that a policy is for."""
    return [*policy.population.cohorts, *policy.population.asked] if policy.population else []


def scope_columns(policy: Policy) -> list[str]:
    """Name the other columns that it decides by."""
    return [name for name in policy.cohorts if name not in population_columns(policy)]


def signal_headings(policy: Policy, stated: str | Sequence[str] | None) -> dict[str, str]:
    """Name the column of each signal that it needs, given any that are stated as NAME=COLUMN."""
    headings = {name: name for name in policy.signals}
    learning = policy.certificate.learning if policy.certificate else None
    tried = [each.name for each in policy.ranker.signals] if policy.ranker else []
    tried += [each.name for each in learning.signals] if learning else []
    known = {header_key(name): name for name in tried}
    for each in signal_names(stated):
        name, _, column = (part.strip() for part in each.partition("="))
        own = known.get(header_key(name))
        # Where the raw confidence did better, the signals that were tried are simply not needed.
        if own is None and (policy.ranker or not learning):
            hint = did_you_mean(name, tried) if tried else "Give --signals to truing fit first."
            raise InputError(f"The policy has no signal {name!r}. {hint}")
        if own in headings:
            headings[own] = column or own
    return headings


def check_columns(policy: Policy, reader: ScoreReader) -> None:
    """Refuse a table that lacks a column without which every row would go to a person."""
    check_signal_columns(policy, reader.name, reader.signals)
    for name in policy.population.cohorts if policy.population else ():
        if name not in reader.cohorts:
            raise InputError(
                f"{reader.name} has no column {name!r}, and the policy is only for items where "
                f"{policy.population}, so every row would go to a person. Add the column. If that "
                "filter only chose the rows to fit on, fit on a file that holds just those."
            )


def check_signal_columns(policy: Policy, table: str, signals: Collection[str]) -> None:
    """Refuse a table whose columns of `signals` lack one that a policy needs."""
    for name in policy.signals:
        if label_key(name) not in map(label_key, signals):
            raise InputError(
                f"{table} has no column {name!r}, and the policy needs that signal, so every row "
                "would go to a person. Add the column. Leave it empty if that is what you want."
            )


def check_signal_values(policy: Policy, scored: Scored) -> None:
    """Refuse a column in another form than the ranker learnt, such as percentages for fractions.

    Those of its values that happen to suit the form would be misread.
    """
    terms = policy.ranker.signals if policy.ranker else ()
    for term in (each for each in terms if isinstance(each, Number) and not each.built_in):
        if not len(_unread(term, scored.take(slice(None, None, 1 + len(scored) // _GLANCE)))[0]):
            continue
        rows, given = _unread(term, scored)
        # Most percentages of something rare are under 1, so there a smaller share tells.
        if len(rows) >= max(_FEWEST_UNREAD, given * (0.1 if term.scale == "log_odds" else 0.5)):
            column = term.column(scored)
            first = (
                repr(column.names[int(column.codes[rows[0]])][:40])
                if isinstance(column, Coded)
                else f"{column[rows[0]]:g}"
            )
            raise InputError(
                f"{scored.source}: {len(rows):,} of {given:,} values of the signal {term.name!r} "
                f"cannot be read, such as {first}. The policy learnt it as {_FORMS[term.scale]}. "
                "Give it in that form, or fit a policy on this one."
            )


def _unread(term: Number, scored: Scored) -> tuple[Ints, int]:
    """Give the answered rows whose value of a signal cannot be read, and count those with one."""
    column = term.column(scored)
    if isinstance(column, Coded):
        filled = each_value(column, lambda text: text_key(text) not in _BLANKS) == 1
    else:
        filled = ~np.isnan(column)
    filled &= ~scored.refused
    return np.flatnonzero(term.lacking(scored) & filled), int(np.count_nonzero(filled))


def open_for_policy(
    source: Source,
    *,
    options: ReadOptions,
    policy: Policy | None,
    cohorts: Collection[str] = (),
    needs: Collection[str] = (),
    **others: Any,
) -> Partitions:
    """Do what `partition` does, reading also whatever the policy needs."""
    if policy is None:
        return partition(source, options, cohorts=cohorts, needs=needs, **others)
    needs = [*needs, *needs_of(policy)]
    parts = partition(
        source,
        options,
        question=policy.question,
        cohorts=[*cohorts, *scope_columns(policy)],
        possible_cohorts=population_columns(policy),
        signals=policy.signals,
        needs=needs,
        **others,
    )
    check_model(policy, parts.reader.name, parts.models)
    check_columns(policy, parts.reader)
    if policy.population is None:
        return parts
    note = f"The policy is only for items where {policy.population}, and sends others to people."
    return replace(parts, notes=(*parts.notes, note))


def decide_batch(policy: Policy, scored: Scored) -> Routings:
    """Decide one of the batches."""
    if policy.needs_whole_days and scored.start:
        raise InputError(
            "This policy ranks whole days, and the table is read in batches that may split one. "
            "Leave out the policy, or use one with a fixed threshold."
        )
    check_signal_values(policy, scored)
    return policy.decide_all(scored)
