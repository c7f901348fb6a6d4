"""Limiting the number of cohort names, each of which is a column in every export."""

from collections.abc import Collection

from truing.errors import LimitError
from truing.store.controls.cache import QuestionState, active_config
from truing.store.controls.stored import new_generation
from truing.store.transaction import Transaction

MAX_COHORT_NAMES = 256


def admit_cohorts(tx: Transaction, state: QuestionState, names: Collection[str]) -> QuestionState:
    """Note some cohorts' names, or raise. Give the question's state, which a new name renews."""
    if state.cohort_names.issuperset(names):
        return state
    known = tx.column("SELECT name FROM cohort_names WHERE name IN [?]", (tx.list(names),))
    if new := sorted({*names}.difference(known)):
        if tx.value("SELECT count(*) FROM cohort_names") + len(new) > MAX_COHORT_NAMES:
            raise LimitError(
                f"The cohort {new[-1]!r} would take the ledger over its limit of "
                f"{MAX_COHORT_NAMES} cohort names. Use a name that it has, and put what varies in "
                'the value, as in {"customer": "7"}.'
            )
        tx.insert("cohort_names", ("name",), [(name,) for name in new])
        new_generation(tx)  # what is cached below must not outlive a rollback
        state = active_config(tx).question(tx, state.name)
    state.cohort_names.update(names)
    return state
