"""An application's calls. Every test runs on a ledger, a remote one and an async one."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pydantic import BaseModel, Field

import truing
from tests.inputs.providers.replies import said
from truing import ConflictError, InputError, LimitError, NotFoundError

WHO = {"by": "app", "reason": "No longer needed"}
CALLS = [name for name in dir(truing.AsyncRemoteLedger) if not name.startswith("_")]


def urgent(app, item, probability=0.6, **more):
    return app.decide("urgent", item=item, model="m-1", probability=probability, **more)


@pytest.mark.parametrize("name", CALLS)
def test_each_call_has_the_signature_of_the_ledgers(name):
    wanted = inspect.signature(getattr(truing.Ledger, name))
    for kind in (truing.RemoteLedger, truing.AsyncRemoteLedger):
        found = inspect.signature(getattr(kind, name))
        assert [(p.name, p.kind, p.default) for p in found.parameters.values()] == [
            (p.name, p.kind, p.default) for p in wanted.parameters.values()
        ]


def test_a_decision_is_the_one_that_the_ledger_holds(app, home, item):
    content = {"due": date(2027, 1, 4), "lines": np.arange(2), "sum": Decimal("1.50")}
    given = {"content": content, "attachments": b"%PDF-1.7", "cluster": UUID(int=7)}
    given |= {"cohorts": {"Region": np.float64(7), "gap": np.nan}, "amount": Decimal("12.5")}
    given |= {"region": {"page": 1, "left": 0, "top": 0, "width": 1, "height": 0.5}}
    first = urgent(app, item, np.float32(0.95), **given)
    assert (first.route, first.score, first.cohorts) == ("automate", 0.95, {"region": "7"})
    assert (first.repeat, urgent(app, item, **given).repeat) == (False, True)
    assert urgent(home, item, **given) == first == app.decision("urgent", item)
    assert app.decisions(item) == [first]
    assert (app.decision("total", item), app.decisions("unknown")) == (None, [])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"probabilities": np.array([0.1, 0.9, np.nan])}, ("sales", 0.9)),
        ({"probabilities": {np.str_("fraud"): np.float32(0.7), "sales": 0.3}}, ("fraud", 0.7)),
        ({"predicted": np.str_("Sales"), "confidence": "0.8"}, ("sales", 0.8)),
        ({"predicted": np.nan, "confidence": 0.8}, (None, None)),
        (
            {
                "response": {
                    "classes": np.array(["sales", "fraud"]),
                    "predict_proba": np.array([0.25, 0.75]),
                }
            },
            ("fraud", 0.75),
        ),
        (
            {"response": [{"label": "sales", "score": 0.6}, {"label": "fraud", "score": 0.4}]},
            ("sales", 0.6),
        ),
    ],
)
def test_scores_in_any_form(app, item, scores, expected):
    decision = app.decide("intent", item=item, model="m-1", **scores)
    assert (decision.predicted, decision.score) == expected


class Answer(BaseModel):
    urgent: bool = Field(description="Today?")


def test_a_request_with_classes_in_it_names_the_same_forecaster(app, home, item):
    from google.genai.types import GenerateContentConfig

    def tool():
        """Escalate."""

    request = {
        "messages": [SimpleNamespace(role="system", content="Be brief.")],
        "response_format": Answer,
        "tools": [tool],
        "config": GenerateContentConfig(system_instruction="Judge.", response_schema=list[Answer]),
        "timeout": object(),
    }
    response = said("Yes")
    decision = app.decide("urgent", item=item, response=response, request=request)
    read = truing.read_response(response, truing.Question(kind="yes_no"), request=request)
    with home.database.read() as tx:
        stored = tx.value(
            """SELECT wording FROM forecasters
            WHERE id = (SELECT forecaster_id FROM decisions WHERE item = ?)""",
            (item,),
        )
    assert stored == read.wording == "Judge.\nBe brief.\ntool: Escalate.\nurgent: Today?"
    assert (decision.model, decision.score) == (read.model, read.probability)


def test_mistakes_raise_the_same_errors_and_record_nothing(app, home, item):
    urgent(app, f"{item} known", 0.99, amount=1)
    sound = {"question": "urgent", "item": item, "model": "m-1"}
    mistakes = [
        (InputError, lambda on: urgent(on, item, 1.5)),
        (InputError, lambda on: urgent(on, item, float("inf"))),
        (InputError, lambda on: urgent(on, 1.5)),
        (InputError, lambda on: urgent(on, item, review=False)),
        (InputError, lambda on: urgent(on, item, content={"a": object()})),
        (InputError, lambda on: on.decide(**sound, response={"error": "busy"})),
        (InputError, lambda on: on.decide_all([sound, sound | {"item": 2, "probability": 2}])),
        (InputError, lambda on: on.cancel(item, by="app", reason="")),
        (InputError, lambda on: on.wait(item, timeout=-1)),
        (InputError, lambda on: on.feed(limit=0)),
        (InputError, lambda on: on.items(state="late")),
        (LimitError, lambda on: urgent(on, "x" * 300)),
        (ConflictError, lambda on: urgent(on, f"{item} known", amount=2)),
        (ConflictError, lambda on: urgent(on, f"{item} known", review="Too large")),
        (ConflictError, lambda on: on.feed(after=12345)),
        (NotFoundError, lambda on: on.decide("urgnet", item=item, model="m-1")),
        (NotFoundError, lambda on: on.decision("urgnet", item)),
        (NotFoundError, lambda on: on.wait(item)),
        (NotFoundError, lambda on: on.cancel(item, **WHO)),
        (NotFoundError, lambda on: on.cancel(f"{item} known", question="total", **WHO)),
        (NotFoundError, lambda on: on.case(item)),
        (NotFoundError, lambda on: on.erase(item, **WHO)),
        (NotFoundError, lambda on: on.record_outcomes(truing.Outcome("urgent", item, "no"))),
    ]
    for kind, mistake in mistakes:
        with pytest.raises(kind) as here:
            mistake(home)
        with pytest.raises(kind) as there:
            mistake(app)
        assert (there.type, str(there.value)) == (here.type, str(here.value))
    assert home.decisions(item) == []


def test_an_item_from_its_decisions_to_its_erasure(app, home, item):
    cursor, common = app.feed(limit=10_000).cursor, {"item": item, "model": "m-1", "content": "Hi"}
    total = {"question": "total", "predicted": "9.50", "confidence": 0.99, "review": "Ask Ada"}
    decided = app.decide_all([common | total, truing.DecisionRequest(question="urgent", **common)])
    assert [(d.route, d.score, d.review) for d in decided] == [
        ("manual", 0.99, "Ask Ada"),
        ("manual", None, None),
    ]
    assert app.wait(item, timeout=0.01) == decided
    assert app.record_outcomes(truing.Outcome("total", item, Decimal("9.5")), by="app") == 1
    assert [d.settled for d in app.wait(item, question="total")] == [True]
    assert [d.source for d in app.cancel(item, **WHO)] == ["outcome", "cancelled"]
    page = app.feed(cursor)
    assert page == home.feed(cursor)
    assert [(r.source, r.item_settled) for r in page.resolutions] == [
        ("outcome", False),
        ("cancelled", True),
    ]
    assert app.case(item) == home.case(item)
    filters = {"state": "cancelled", "item": item, "since": date(2027, 1, 1)}
    assert app.items(**filters) == home.items(**filters)
    assert [each.question for each in app.items(**filters)] == ["urgent"]
    assert app.erase(item, **WHO).items == 1
    assert (app.case(item).content, app.decision("total", item).review) == (None, "[erased]")


def test_waiting_calls_return_with_the_answer(app, home, item):
    urgent(app, item)
    cursor = app.feed(limit=10_000).cursor
    with ThreadPoolExecutor() as threads:
        waits = threads.submit(app.wait, item, 120), threads.submit(app.feed, cursor, wait=120)
        assert not app.wait(item, 0.05)[0].settled
        home.record_outcomes(truing.Outcome("urgent", item, "no"))
        (decision,), page = (each.result(60) for each in waits)
    assert (decision.final, [r.answer for r in page.resolutions]) == ("no", ["no"])


def test_a_frame_is_decided_as_the_ledger_would(app, home, item):
    table = pl.DataFrame(
        {
            "id": [f"{item} {n}" for n in range(4)],
            "probability": pl.Series([0.9, 0.99, None, 0.99], dtype=pl.Float32),
            "due": [date(2027, 1, 4)] * 4,
            "lines": [[1, 2]] * 4,
            "route": ["a", "a", "a", "b"],
            "ranker_score": [0.5] * 4,  # the table's own, since this question has no ranker
            "why": [None, "Too large", "", None],
        }
    )
    how = {"model": "m-1", "content": ["due", "lines"], "review": "why", "where": {"route": "a"}}
    decided = app.decide_many("urgent", table, **how)
    assert decided["route"].to_list() == ["automate", "manual", "manual"]
    again = home.decide_many("urgent", table, **how)
    assert_frame_equal(decided.drop("repeat"), again.drop("repeat"))
    assert (decided["repeat"].any(), again["repeat"].all()) == (False, True)


def test_a_file_keeps_its_decimal_commas_and_its_row_numbers(app, item, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text(f"id;probability;amount\n{item};0,95;1,250\n", encoding="utf-8")
    app.decide_many("urgent", path, model="m-1")
    assert app.decision("urgent", item).amount == 1.25
    path.write_text("id,probability,why\na,0.5,\nb,0.5,FALSE\n")
    with pytest.raises(
        InputError, match=r"scores\.csv, row 3: why is 'FALSE', but must be a reason"
    ):
        app.decide_many("urgent", path, model="m-1", review="why")
