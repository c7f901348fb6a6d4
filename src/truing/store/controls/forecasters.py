"""Telling which forecaster a score comes from."""

from truing.policy.question import Forecaster
from truing.store.controls import stored
from truing.store.controls.cache import QuestionState, active_config
from truing.store.transaction import Transaction


def identify(
    tx: Transaction,
    state: QuestionState,
    model: str,
    wording: str | None,
    alias: str | None,
    time: int,
) -> tuple[QuestionState, int]:
    """Give the question's state, which recording a new forecaster renews, and the forecaster's id.

    With no `wording`, that of the settings is meant.
    """
    key = (model, state.settings.wording if wording is None else wording.strip(), alias)
    if key in state.forecasters:
        return state, state.forecasters[key]
    forecaster = Forecaster(model=model, wording=key[1])
    forecaster_id = stored.ensure_forecaster(tx, state.question, forecaster, time)
    noted = "UPDATE forecasters SET alias = ? WHERE id = ? AND alias IS NULL"
    if alias and tx.execute(noted, (alias, forecaster_id)).rowcount:
        stored.new_generation(tx)  # what is cached below must not outlive a rollback
    state = active_config(tx).question(tx, state.name)
    recorded = tx.value("SELECT model FROM forecasters WHERE id = ?", (forecaster_id,))
    state.forecasters[key], state.models[forecaster_id] = forecaster_id, recorded
    return state, forecaster_id
