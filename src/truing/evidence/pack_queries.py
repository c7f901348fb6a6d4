"""The SQL behind the evidence pack."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from truing.evidence.queries import LABEL_ORIGIN, Column, Page, select_clause, zero_or_one
from truing.store.audit_state import label_state_sql
from truing.store.origins import OCCURRED
from truing.store.sql import LATEST_RESOLUTION, unindexed_number, unindexed_text
from truing.store.times import DAY
from truing.store.transaction import Transaction
from truing.store.truths import DECLARED

_IDS_AT_ONCE = 100_000


class Extent(NamedTuple):
    """What a pack covers: some questions, from `start` until `end`."""

    tx: Transaction
    questions: Sequence[str]
    start: int
    end: int


def _unless_field(answer: str) -> Column:
    """Select an answer only if its question has labels, since a field's value is item content."""
    return Column(f"CASE WHEN f.labels <> '[]' THEN {answer} END", str)


# These names are those that `truing report` reads, or ones that it cannot mistake for them.
_DECISIONS = {
    "decision_id": Column("d.id", int),
    "id": Column("d.item", str),
    "question": Column("d.question", str),
    "time": Column("d.time", int),
    "decided_by": Column("f.model", str),
    "policy_version": Column("d.policy_version", int),
    "certified": zero_or_one("d.certified"),
    "route": Column("d.route", str),
    "answer": _unless_field("d.answer"),
    "confidence": Column("d.score", float),
    "forecast": Column("d.calibrated", float),
    "inclusion_probability": Column("d.inclusion", float),
    "cluster_hash": Column("d.cluster", int),
    "cohorts": Column("d.cohorts", str),
}
_AUDITS = {
    "decision_id": Column("d.id", int),
    "label_state": Column(label_state_sql("a.state"), str),
    "audit_state": Column("a.state", str),
    "audit_answer": _unless_field("a.label"),
    "correct": zero_or_one("(NOT a.wrong)"),
    "raw_answer_right": zero_or_one("a.correct"),
    **LABEL_ORIGIN,
}
_OVERTURNED = {
    "decision_id": Column("d.id", int),
    "id": Column("d.item", str),
    "question": Column("d.question", str),
    "time": Column("d.time", int),
    "policy_version": Column("d.policy_version", int),
    "sampled": zero_or_one("d.audited"),
    "answer": _unless_field("d.answer"),
    "final": _unless_field("r.answer"),
    "final_source": Column("r.source", str),
    "final_time": Column("r.time", int),
}
# An answer settles its item if it made a label, until a ruling or an audit takes its place. The
# early review of an audited item makes none.
_SETTLES = f"""EXISTS (SELECT 1 FROM labels l
    WHERE l.decision_id = a.decision_id AND l.time = a.time AND l.actor = a.reviewer
        AND l.source IN ('review', 'audit', 'adjudication') AND a.purpose <> 'second'
        AND NOT (a.purpose = 'review' AND d.audited AND d.head_start IS NOT NULL)
        AND (l.source = 'adjudication') = (a.purpose = 'adjudication')
        AND NOT EXISTS (SELECT 1 FROM labels later
            WHERE later.decision_id = a.decision_id AND {unindexed_number("later.id")} > l.id
                AND (later.source = 'adjudication' OR later.source = 'audit' AND l.source = 'audit'
                    OR later.source IN ('review', 'audit') AND l.source = 'adjudication')))"""
_REVIEWS = {
    "id": Column("d.item", str),
    "question": Column("d.question", str),
    "time": Column("a.time", int),
    "purpose": Column("a.purpose", str),
    "blind": zero_or_one("a.blind"),
    "proposed": _unless_field("d.answer"),
    "answer": _unless_field("a.value"),
    "changed": zero_or_one("a.changed"),
    "error_class": Column("a.error_class", str),
    "policy_version": Column("d.policy_version", int),
    "timed": zero_or_one("(a.seconds IS NOT NULL)"),
    "settles": zero_or_one(_SETTLES),
    "via": Column("a.via", str),
    "cohorts": Column("d.cohorts", str),
}
_FORECASTER = "JOIN forecasters f ON f.id = d.forecaster_id"
_QUESTION = unindexed_text("d.question")
_DECIDED = f"""d.time >= :start AND d.time < :end
    AND d.route <> 'imported' AND {_QUESTION} IN [:names]"""
_OVERTURNS = f"""FROM overturns o JOIN decisions d ON d.id = o.decision_id {_FORECASTER}
    JOIN resolutions r ON r.id = {LATEST_RESOLUTION} WHERE {_DECIDED}"""


def _parameters(extent: Extent) -> dict[str, object]:
    return {"names": extent.tx.list(extent.questions), "start": extent.start, "end": extent.end}


def _page(extent: Extent, selected: Mapping[str, Column], source: str, **more: object) -> Page:
    select, types = select_clause(selected)
    rows = extent.tx.execute(f"{select} {source}", _parameters(extent) | more).fetchall()
    return Page(types, rows)


def _parts(first: int | None, last: int | None) -> Iterator[dict[str, int]]:
    """Divide a range of ids. An empty one still has a part, whose page names the columns."""
    for low in range(first or 0, (last or 0) + 1, _IDS_AT_ONCE):
        yield {"low": low, "high": min(low + _IDS_AT_ONCE - 1, last or 0)}


def decision_ids(extent: Extent) -> tuple[int, int]:
    """Give the first and the last id of its decisions, or zeros if it has none."""
    [(first, last)] = extent.tx.execute(
        """SELECT min(first_id), max(last_id) FROM daily
        WHERE question IN [?] AND facet = 'all' AND day >= ? AND day < ?""",
        (extent.tx.list(extent.questions), extent.start // DAY, extent.end // DAY),
    ).fetchall()
    return first or 0, last or 0


def decision_pages(extent: Extent) -> Iterator[tuple[Page, Page]]:
    """Read every decision, so that each weight is known. Beside each page are its audits."""
    decisions = f"""FROM decisions d {_FORECASTER}
        WHERE d.id BETWEEN :low AND :high AND {_DECIDED} ORDER BY d.id"""
    audits = f"""FROM audits a JOIN decisions d ON d.id = a.decision_id {_FORECASTER}
        LEFT JOIN labels l ON l.id = a.label_id
        WHERE a.decision_id BETWEEN :low AND :high AND {_DECIDED}"""
    for part in _parts(*decision_ids(extent)):
        yield _page(extent, _DECISIONS, decisions, **part), _page(extent, _AUDITS, audits, **part)


def overturned_page(extent: Extent) -> Page:
    """Read the automated answers for which another now stands."""
    return _page(extent, _OVERTURNED, f"{_OVERTURNS} ORDER BY d.id")


def overturned_by_source(extent: Extent) -> dict[str, int]:
    """Count the overturned answers by the source of the answer that stands."""
    statement = f"SELECT r.source, count(*) {_OVERTURNS} GROUP BY r.source ORDER BY r.source"
    return dict(extent.tx.execute(statement, _parameters(extent)).fetchall())


def review_pages(extent: Extent) -> Iterator[Page]:
    """Read every answer, without who gave it or how long they took."""
    [ids] = extent.tx.execute(
        "SELECT min(id), max(id) FROM answers WHERE time >= ? AND time < ?",
        (extent.start, extent.end),
    ).fetchall()
    source = f"""FROM answers a JOIN decisions d ON d.id = a.decision_id {_FORECASTER}
        WHERE a.id BETWEEN :low AND :high AND a.time >= :start AND a.time < :end
            AND {_QUESTION} IN [:names] ORDER BY a.id"""
    return (_page(extent, _REVIEWS, source, **part) for part in _parts(*ids))


def outcome_pages(extent: Extent) -> Iterator[Page]:
    """Read the labels that imports of outcomes added during the period."""
    selected = {
        "id": Column("d.item", str),
        "question": Column("d.question", str),
        "time": Column("l.time", int),
        "outcome": _unless_field("l.value"),
        "import_id": Column("l.import_id", int),
    }
    source = f"""FROM labels l JOIN decisions d ON d.id = l.decision_id {_FORECASTER}
        WHERE l.id BETWEEN :low AND :high AND l.source = 'outcome' AND l.import_id IS NOT NULL
            AND l.time >= :start AND l.time < :end AND {_QUESTION} IN [:names] ORDER BY l.id"""
    last = extent.tx.last_id("labels")
    return (_page(extent, selected, source, **part) for part in _parts(0, last))


def queue_page(extent: Extent) -> Page:
    """Read the open tasks in the order of serving. Their items are left out, to keep them blind."""
    selected = {"question": Column("question", str), "purpose": Column("purpose", str)}
    select, types = select_clause(selected | {"time": Column("time", int)})
    statement = f"""{select} FROM tasks WHERE state = 'open' AND question IN [?]
        ORDER BY question, purpose, rank, id"""
    return Page(types, extent.tx.execute(statement, (extent.tx.list(extent.questions),)).fetchall())


def waiting_items_shown(extent: Extent) -> list[str]:
    """List the items that have an open task, and for which the pack's files hold an answer."""
    statement = f"""SELECT DISTINCT d.item FROM tasks t JOIN decisions d ON d.id = t.decision_id
        {_FORECASTER} WHERE t.state = 'open' AND t.question IN [:names] AND f.labels <> '[]'
        AND (d.time >= :start AND d.time < :end OR EXISTS (SELECT 1 FROM answers a
            WHERE a.decision_id = d.id AND a.time >= :start AND a.time < :end)
        OR EXISTS (SELECT 1 FROM labels l WHERE l.decision_id = d.id AND l.source = 'outcome'
            AND l.time >= :start AND l.time < :end))"""
    return [item for (item,) in extent.tx.execute(statement, _parameters(extent)).fetchall()]


def has_stale_audits(tx: Transaction, start: int, end: int) -> bool:
    """Say whether an audit has changed since it was summarised. Newer decisions are left out."""
    # Few audits are stale, so their own index is quicker than one on the time or the id.
    time, decision_id = unindexed_number("time"), unindexed_number("decision_id")
    found = tx.value(
        f"""SELECT 1 FROM audits WHERE stale AND {time} >= ? AND {time} < ?
        AND {decision_id} <= (SELECT summarised FROM ledger) LIMIT 1""",
        (start, end),
    )
    return found is not None


class AnswerCounts(NamedTuple):
    """The answers that people gave to one question, counted."""

    question: str
    answers: int
    items: int
    blind: int
    changed: int
    classed: int
    timed: int
    in_sheets: int
    in_label_studio: int
    in_other_tools: int


def count_answers(tx: Transaction, start: int, end: int) -> list[AnswerCounts]:
    """Count each question's answers from `start` until `end`."""
    return tx.select(
        AnswerCounts,
        """SELECT question, count(*), count(DISTINCT decision_id),
            count(*) FILTER (WHERE blind), count(*) FILTER (WHERE changed),
            count(*) FILTER (WHERE changed AND error_class <> 'unclassified'), count(seconds),
            count(*) FILTER (WHERE via = 'sheet'), count(*) FILTER (WHERE via = 'label-studio'),
            count(*) FILTER (WHERE via = 'tool')
        FROM answers WHERE time >= ? AND time < ? GROUP BY question""",
        (start, end),
    )


def labels_by_import(tx: Transaction, end: int) -> dict[int, int]:
    """Count the labels that each import added before `end`, by its id."""
    if not tx.last_id("imports"):  # which spares reading every label
        return {}
    statement = """SELECT import_id, count(*) FROM labels
        WHERE import_id IS NOT NULL AND time < ? GROUP BY import_id"""
    declared = dict.fromkeys(tx.column(f"{DECLARED} AND time < ?", (end,)), 0)
    return declared | dict(tx.execute(statement, (end,)).fetchall())


def audits_by_door(
    tx: Transaction, question: str, start: int, end: int, *, automated: bool = False
) -> dict[str, int]:
    """Count the audits from `start` until `end` by their labels' source."""
    only = "JOIN decisions d ON d.id = a.decision_id AND d.route = 'automate'" if automated else ""
    statement = f"""SELECT l.source, count(*) FROM audits a
        JOIN labels l ON l.id = a.label_id {only}
        WHERE a.question = ? AND a.time >= ? AND a.time < ? GROUP BY l.source ORDER BY l.source"""
    return dict(tx.execute(statement, (question, start, end)).fetchall())


class ControlsVersion(NamedTuple):
    """One version of a question's controls, and when it took effect."""

    id: int
    time: int


def controls_before(tx: Transaction, question: str, end: int) -> list[ControlsVersion]:
    """List the versions of a question's controls that took effect before `end`, oldest first."""
    return tx.select(
        ControlsVersion,
        "SELECT id, time FROM controls WHERE question = ? AND time < ? ORDER BY id",
        (question, end),
    )


def imported_ids(tx: Transaction, question: str, import_id: int) -> list[int]:
    """List the decisions that an import labelled, or added without a label."""
    return tx.column(
        """SELECT decision_id FROM labels WHERE import_id = ? UNION
        SELECT d.id FROM audits a JOIN decisions d ON d.id = a.decision_id
        WHERE a.question = ? AND d.import_id = ?""",
        (import_id, question, import_id),
    )


def label_imports(tx: Transaction, question: str, items: int) -> list[int]:
    """List a question's imports that have at least so many items, the latest first."""
    statement = "SELECT id FROM imports WHERE question = ? AND items >= ? ORDER BY id DESC"
    return tx.column(statement, (question, items))


def decided_ids(
    tx: Transaction, question: str, start: int, end: int, *, audited: bool
) -> list[int]:
    """List a question's decisions from `start` until `end`, or only those that were drawn."""
    source = "decision_id FROM audits" if audited else "id FROM decisions"
    statement = f"SELECT {source} WHERE question = ? AND time >= ? AND time < ?"
    return tx.column(statement, (question, start, end))


def _own(column: str) -> str:
    return f"CASE WHEN d.forecaster_id = :forecaster THEN d.{column} ELSE s.{column} END"


_SCORED = {
    **{name: f"d.{name}" for name in ("id", "item", "time", "route", "answer", "audited")},
    **{name: f"d.{name}" for name in ("inclusion", "base_rate", "cluster", "cohorts", "amount")},
    **{name: _own(name) for name in ("predicted", "score", "probabilities")},
    "decided_as": "d.predicted",
    "diverted": "d.diverted IS NOT NULL",
    "occurred": f"coalesce({OCCURRED}, 0)",
}


def scored_rows(tx: Transaction, forecaster_id: int, ids: Collection[int]) -> list[dict[str, Any]]:
    """Read those of some decisions that a forecaster made or scored, each with its own score."""
    rows = tx.execute(
        f"""SELECT {", ".join(_SCORED.values())} FROM decisions d
        LEFT JOIN scores s ON s.decision_id = d.id AND s.forecaster_id = :forecaster
        WHERE d.id IN [:ids] AND (d.forecaster_id = :forecaster OR s.id IS NOT NULL)""",
        {"forecaster": forecaster_id, "ids": tx.list(ids)},
    )
    return [dict(zip(_SCORED, row, strict=True)) for row in rows.fetchall()]


def answers_given(tx: Transaction, ids: Collection[int]) -> list[tuple[int, int, str, str | None]]:
    """Give the id, time, route and answer of some decisions."""
    statement = "SELECT id, time, route, answer FROM decisions WHERE id IN [?]"
    return list(tx.execute(statement, (tx.list(ids),)).fetchall())


def imported_label_ids(tx: Transaction, import_id: int) -> set[int]:
    """Give the ids of the labels that an import added."""
    return set(tx.column("SELECT id FROM labels WHERE import_id = ?", (import_id,)))


def pack_records(tx: Transaction) -> list[str]:
    """Give the detail of each event that records a pack."""
    return tx.column("SELECT detail FROM events WHERE kind = 'evidence'")
