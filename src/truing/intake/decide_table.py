"""Recording a whole table: its decisions, or another forecaster's scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import polars as pl

from truing.analysis.for_policy import check_signal_columns, check_signal_values
from truing.errors import InputError
from truing.inputs.formats.headers import renamed
from truing.intake import queries
from truing.intake.checked_table import CheckedTable
from truing.intake.priority import head_starts
from truing.intake.queries import StoredResult
from truing.intake.rows import Verdict, cells, table_decisions, table_scores, table_signals
from truing.intake.table_columns import spelt
from truing.intake.table_steps import STEP, in_order
from truing.policy.policy import Policy
from truing.policy.question import Forecaster
from truing.policy.routes import MANUAL, ROUTES, Routings
from truing.policy.scores import Coded
from truing.stats.arrays import Ints
from truing.store import contents, decisions, origins
from truing.store.controls.cache import active_config
from truing.store.controls.cohort_names import admit_cohorts
from truing.store.controls.forecasters import identify
from truing.store.controls.stored import find_forecaster
from truing.store.controls.traffic import ready_to_decide
from truing.store.draws import draws
from truing.store.facets import Facets, compact
from truing.store.reasons import add_late_reviews, add_reasons
from truing.store.rows import ItemFacts
from truing.store.signals import add_signals
from truing.store.transaction import Transaction

RESULTS = pl.Schema(
    {
        "route": pl.String,
        "answer": pl.String,
        "calibrated": pl.Float64,
        "policy_version": pl.Int64,
        "audited": pl.Boolean,
        "repeat": pl.Boolean,
        "ranker_score": pl.Float64,
    }
)


def with_results(frame: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """Add `RESULTS` to a table, renaming any of its columns that has one of their names."""
    clashes = renamed(frame.columns, results.columns)
    return (frame.rename(clashes) if clashes else frame).hstack(results)


def new_rows(tx: Transaction, table: CheckedTable, rows: Ints) -> Ints:
    """Give the first row of each item that has no decision yet."""
    items = table.items[rows].tolist()
    known = decisions.decided_items(tx, table.scored.question.name, items)
    if not known and not len(table.rows_sharing_an_id):
        return rows
    first = dict(zip(reversed(items), reversed(rows.tolist()), strict=True))
    return np.array(sorted(row for item, row in first.items() if item not in known), dtype=np.intp)


def _bodies(table: CheckedTable, rows: Ints) -> list[tuple[str, str]]:
    if table.bodies is None:
        return []
    pairs = zip(table.items[rows], table.bodies[rows], strict=True)
    return [pair for pair in pairs if pair[1] is not None]


def store_contents(tx: Transaction, table: CheckedTable, rows: Ints, time: int) -> None:
    """Keep the rows' content, where they have any."""
    if bodies := _bodies(table, rows):
        contents.store_bodies(tx, bodies, time)


def _facts(table: CheckedTable, rows: Ints) -> Iterator[ItemFacts]:
    amounts = table.scored.amount
    amount = cells(None if amounts is None else amounts[rows])
    cluster = cells(None if table.clusters is None else table.clusters[rows])
    return map(ItemFacts, table.items[rows], table.cohort_texts[rows], amount, cluster)


def _stored(tx: Transaction, table: CheckedTable, rows: Ints) -> dict[str, StoredResult]:
    """Give the decisions that some rows already have, unless a row conflicts with its own."""
    stored = queries.stored_results(tx, table.scored.question.name, table.items[rows].tolist())
    if not stored:
        return stored
    reviews = cells(None if table.reviews is None else table.reviews[rows])
    for given, review in zip(_facts(table, rows), reviews, strict=False):
        if given.item in stored:
            row = stored[given.item]
            facts = ItemFacts(row.item, row.cohorts, row.amount, row.cluster, row.route)
            decisions.check_repeat(facts, given.cohorts, given.amount, given.cluster, review)
    return stored


def check_conflicts(tx: Transaction, table: CheckedTable, steps: Sequence[Ints]) -> None:
    """Raise now what a later step would: where a row contradicts the ledger or an earlier row."""
    if len(steps) <= 1:
        return
    repeated = table.rows_sharing_an_id
    firsts: dict[str, ItemFacts] = {}
    for given in _facts(table, repeated):
        first = firsts.setdefault(given.item, given)
        decisions.check_repeat(first, given.cohorts, given.amount, given.cluster)
    for rows in (repeated, *steps[1:]):
        _stored(tx, table, rows)
        if bodies := _bodies(table, rows):
            contents.new_bodies(tx, bodies)


def check_signals(tx: Transaction, table: CheckedTable, wording: str | None) -> bool:
    """Raise if the policy of a table's model cannot read its signals. Say if it has a ranker.

    A decision stands once it is recorded, so a corrected table would come too late.
    """
    state = active_config(tx).question(tx, table.scored.question.name)
    asked = state.settings.wording if wording is None else wording.strip()
    known = find_forecaster(tx, state.question, Forecaster(model=table.model, wording=asked))
    if known is None or not (policy := state.active_policy(tx, known).policy).ranker:
        return False
    try:
        check_signal_columns(policy, table.source.name, table.signals)
        check_signal_values(policy, table.scored)
    except InputError:  # A table that is all repeats may be older than the ranker.
        if any(len(new_rows(tx, table, rows)) for rows in in_order(np.arange(len(table)), STEP)):
            raise
    return True


class Router:
    """Routes a table's rows, step by step."""

    def __init__(self, table: CheckedTable) -> None:
        self._scored = table.scored
        self._ranked: tuple[int, Routings] | None = None

    def route(self, policy: Policy, controls_id: int, rows: Ints) -> Routings:
        """Route some rows. A rule that ranks a day sees the whole table, once for all its steps."""
        if not policy.needs_whole_days:
            scored = self._scored.take(rows)
            cohorts = {name: compact(column) for name, column in scored.cohorts.items()}
            signals = {
                name: compact(column) if isinstance(column, Coded) else column
                for name, column in scored.signals.items()
            }
            return policy.decide_all(replace(scored, cohorts=cohorts, signals=signals))
        if self._ranked is None or self._ranked[0] != controls_id:
            self._ranked = controls_id, policy.decide_all(self._scored)
        return self._ranked[1].take(rows)


def decide_rows(
    tx: Transaction,
    table: CheckedTable,
    router: Router,
    rows: Ints,
    wording: str | None,
    time: int,
    *,
    first: bool,
) -> pl.DataFrame:
    """Decide and record a step's rows, and give the `RESULTS` of each, new or repeated."""
    store_contents(tx, table, rows, time)
    new = new_rows(tx, table, rows)
    if len(new):
        # The whole table counts as coming, so its first step is not audited at too high a rate.
        coming = len(table) - len(rows) + len(new) if first else 0
        made = _decide_new(tx, table, router, new, coming, wording, time)
        if len(new) == len(rows):
            return made
    stored = _stored(tx, table, rows)
    if table.reviews is not None:
        name, asked = table.scored.question.name, rows[table.reviews[rows].astype(bool)]
        add_late_reviews(tx, {(table.items[row], name): table.reviews[row] for row in asked}, time)
    found = [stored[item] for item in table.items[rows]]
    results = {name: [*map(attrgetter(name), found)] for name in RESULTS if name != "repeat"}
    results["audited"] = [*map(bool, results["audited"])]
    results["repeat"] = np.isin(rows, new, invert=True).tolist()
    return pl.DataFrame(results, RESULTS)


def _decide_new(
    tx: Transaction,
    table: CheckedTable,
    router: Router,
    new: Ints,
    coming: int,
    wording: str | None,
    time: int,
) -> pl.DataFrame:
    question = table.scored.question
    state = active_config(tx).question(tx, question.name)
    if state.question != question:
        raise decisions.changed_meanwhile(question.name)
    state = admit_cohorts(tx, state, table.scored.cohorts)
    state = ready_to_decide(tx, state, time, coming)
    state, forecaster_id = identify(tx, state, table.model, wording, None, time)
    active = state.active_policy(tx, forecaster_id)
    ids = decisions.next_id(tx) + np.arange(len(new))
    routings = router.route(active.policy, state.controls_id, new)
    cohorts, predicted = compact(table.cohorts[new]), table.scored.predicted[new]
    base_rate, inclusion = active.audit.rates_of_all(cohorts, predicted)
    threshold, routes, diverted = routings.threshold, routings.route, None
    if table.reviews is not None:
        asked = table.reviews[new].astype(bool)
        routes = np.where(asked, MANUAL, routes)
        diverted = [each or None for each in asked.astype(tx.driver.flag).tolist()]
        reasons = {(table.items[row], question.name): table.reviews[row] for row in new[asked]}
        add_reasons(tx, "review", reasons, time)
    facets = Facets(
        state=state,
        ids=ids,
        time=time,
        forecaster=forecaster_id,
        route=Coded(routes, ROUTES),
        cohorts=cohorts,
        answer=routings.answer,
        predicted=predicted,
        score=table.scored.score[new],
        calibrated=routings.calibrated,
        inclusion=inclusion,
        certified=active.certified(threshold),
    )
    route = spelt(facets.route).tolist()
    answer = (spelt(facets.answer) if question.has_label_list else table.predicted[new]).tolist()
    audited = draws(tx, "audit").many(table.items[new].tolist()) < inclusion
    verdict = Verdict(
        route=route,
        answer=answer,
        inclusion=inclusion,
        base_rate=base_rate,
        audited=audited.astype(tx.driver.flag),
        calibrated=facets.calibrated,
        policy_version=active.version,
        threshold=threshold,
        certified=facets.certified.astype(tx.driver.flag),
        diverted=diverted,
        head_start=head_starts(state.settings, active.policy, table.scored, new, routings, routes),
    )
    insertion = table_decisions(state, forecaster_id, time, verdict, table, new, ids)
    ranked = routings.ranker_score
    add_signals(tx, table_signals(forecaster_id, table, new, ids, ranked))
    decisions.append(tx, *insertion, audited=True, queued=True, facets=facets)
    results = {
        "route": route,
        "answer": answer,
        "calibrated": facets.calibrated,
        "policy_version": [active.version] * len(new),
        "audited": audited,
        "repeat": np.zeros(len(new), dtype=bool),
        "ranker_score": np.full(len(new), np.nan) if ranked is None else ranked,
    }
    return pl.DataFrame(results, RESULTS, nan_to_null=True)


def declare_training(
    tx: Transaction, table: CheckedTable, wording: str | None, until: int, by: str | None, time: int
) -> None:
    """Record that a table's forecaster learnt from no item later than `until`."""
    state = active_config(tx).question(tx, table.scored.question.name)
    _, forecaster_id = identify(tx, state, table.model, wording, None, time)
    origins.declare_training(tx, forecaster_id, until, by, time)


def score_rows(
    tx: Transaction, table: CheckedTable, rows: Ints, wording: str | None, time: int
) -> int:
    """Record a forecaster's scores for known items, and count those that it had not yet scored."""
    name = table.scored.question.name
    _, forecaster_id = identify(
        tx, active_config(tx).question(tx, name), table.model, wording, None, time
    )
    items = table.items[rows].tolist()
    unscored = queries.unscored(tx, name, items, forecaster_id)
    ids = np.array([unscored.pop(item, 0) for item in items])
    if ids.any():
        new = rows[ids > 0], ids[ids > 0]
        tx.insert("scores", *table_scores(forecaster_id, time, table, *new))
        add_signals(tx, table_signals(forecaster_id, table, *new))
    return int(np.count_nonzero(ids))
