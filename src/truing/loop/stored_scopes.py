"""Telling a recorded decision's scope, from its cohorts or its answer as they are stored."""

from collections.abc import Callable
from functools import cache
from typing import Literal

import msgspec

from truing.policy.scopes import Scopes
from truing.policy.values import label_key


def stored_cohort(cohorts: str, name: str) -> str | None:
    """Give one cohort's value, from all of a decision's as they are stored."""
    return msgspec.json.decode(cohorts, type=dict[str, str]).get(label_key(name))


def scope_column(scopes: Scopes) -> Literal["cohorts", "predicted"]:
    """Name the column of the decisions table that tells an item's scope."""
    return "cohorts" if scopes.cohort else "predicted"


def scope_placer(scopes: Scopes) -> Callable[[str | None], int]:
    """Make a function that gives an item's place from what its `scope_column` holds."""

    @cache
    def place(stored: str | None) -> int:
        if scopes.cohort and stored:
            stored = stored_cohort(stored, scopes.cohort)
        return scopes.place(stored)

    return place
