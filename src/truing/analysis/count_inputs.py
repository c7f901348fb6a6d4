"""Opening a table of any size for a job that may also ask what a policy makes of it."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from truing.analysis.apply import check_model
from truing.analysis.partitions import Partitions, partition
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.reading import Reading, Source
from truing.inputs.scored import Scored
from truing.policy.policy import Outcomes, Policy


def load_policy(policy: Policy | PathLike | None) -> Policy | None:
    """Give a policy that may have been named by its path."""
    return policy if policy is None or isinstance(policy, Policy) else Policy.load(policy)


def open_for_policy(
    source: Source,
    *,
    reading: Reading,
    policy: Policy | None,
    cohorts: Collection[str] = (),
    needs: Collection[str] = (),
    **options: Any,
) -> Partitions:
    """Do what `partition` does, reading also whatever the policy needs."""
    if policy is None:
        return partition(source, reading, cohorts=cohorts, needs=needs, **options)
    needs = [*needs, *["amount"] * policy.needs_amount, *["time"] * policy.needs_whole_days]
    cohorts = dict.fromkeys([*cohorts, *policy.cohorts])
    parts = partition(
        source, reading, question=policy.question, cohorts=cohorts, needs=needs, **options
    )
    check_model(policy, parts.plan.name, parts.models)
    return parts


def decide_batch(policy: Policy, scored: Scored) -> Outcomes:
    """Decide one of the batches."""
    if policy.needs_whole_days and scored.start:
        raise InputError(
            "This policy ranks whole days, and the table is read in batches that may split one. "
            "Leave out the policy, or use one with a fixed threshold."
        )
    return policy.decide_all(scored)
