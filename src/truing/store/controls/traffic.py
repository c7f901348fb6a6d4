"""Measuring recent traffic, for the audit plans that follow it."""

from truing.policy.values import label_key
from truing.settings.audit_plan import TrafficEstimate, needs_traffic
from truing.store.controls.cache import QuestionState, active_config
from truing.store.controls.stored import change_controls
from truing.store.summaries import summarise
from truing.store.times import DAY
from truing.store.transaction import Transaction

_WINDOW = 28


def ready_to_decide(tx: Transaction, state: QuestionState, time: int, items: int) -> QuestionState:
    """Give a question's state with an audit plan that suits the coming items.

    Traffic is measured each day, and again whenever it runs at twice what was expected. Only past
    items and the number of coming ones enter, so no inclusion probability depends on a draw.
    """
    if not needs_traffic(state.settings):
        return state
    traffic = state.controls.traffic
    state.decided += items
    if traffic and traffic.day >= time // DAY and state.decided <= 2 * traffic.volume:
        return state
    summarise(tx)
    if change_controls(
        tx, state.name, time, traffic=_estimate_traffic(tx, state, time // DAY, items)
    ):
        return active_config(tx).question(tx, state.name)
    return state


def _estimate_traffic(
    tx: Transaction, state: QuestionState, day: int, coming: int
) -> TrafficEstimate:
    settings = state.settings
    of_facet = "FROM daily WHERE question = ? AND facet = ?"
    first = tx.value(f"SELECT min(day) {of_facet}", (state.name, "all"))
    start = min(day, max(day if first is None else first, day - _WINDOW))
    daily = dict(
        tx.execute(
            f"SELECT day, sum(decisions) {of_facet} AND day >= ? GROUP BY day",
            (state.name, "all", start),
        ).fetchall()
    )
    total = sum(daily.values())
    # Today is not over, so it counts only where it raises the mean.
    volume = max(
        (total - daily.get(day, 0)) / max(day - start, 1), (total + coming) / (day - start + 1)
    )
    strata, established = {}, []
    if settings.audit_by:
        counts = tx.execute(
            f"SELECT value, sum(decisions) {of_facet} AND day >= ? GROUP BY value ORDER BY value",
            (state.name, f"cohort:{label_key(settings.audit_by)}", start),
        )
        strata = {value: volume * count / total for value, count in counts}
    if new := settings.new_source:
        established = tx.column(
            f"SELECT value {of_facet} GROUP BY value HAVING min(day) <= ? ORDER BY value",
            (state.name, f"cohort:{label_key(new.cohort)}", day - new.days),
        )
    return TrafficEstimate(
        day=day, volume=max(volume, 1.0), strata=strata, established=tuple(established)
    )
