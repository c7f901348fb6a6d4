"""Deciding items one at a time."""

import asyncio
import dataclasses
import enum
import math
import pickle
import subprocess
import sys
import uuid

import httpx
import numpy as np
import pytest
from fastapi import FastAPI

import truing
from tests.ledgers import one_question, query
from truing import ConflictError, InputError, LimitError, NotFoundError
from truing.intake.requests import DecisionRequest
from truing.policy.item import NO_SCORE, NOT_A_LABEL
from truing.store.contents import read_attachments, read_content

SALES = {"model": "m-1", "predicted": "sales", "confidence": 0.97}


def test_the_record_holds_all_that_was_known(ledger, clock):
    made = ledger.decide(
        "urgent",
        item=7,
        model="m-1",
        probability=0.04,
        content={"subject": "Héllo\0", "n": np.int64(3)},
        attachments=b"%PDF-1.7",
        cohorts={"Source": " App ", "empty": None},
        amount=np.float32(12.1),
    )
    assert made == ledger.decision("urgent", "7")
    assert made.to_dict() | {"audited": None} == {
        "question": "urgent",
        "item": "7",
        "route": "automate",
        "answer": "no",
        "final": "no",
        "settled": True,
        "source": "automate",
        "predicted": "no",
        "score": 0.04,
        "refusal": None,
        "calibrated": 0.04,
        "model": "m-1",
        "policy_version": 1,
        "threshold": 0.9,
        "certified": False,
        "audited": None,
        "inclusion": 0.03,
        "cohorts": {"source": "app"},
        "amount": 12.1,
        "time": "2027-01-04T09:00:00Z",
        "outside": None,
        "review": None,
        "signals": {},
        "ranker_score": None,
        "repeat": False,
    }
    with ledger.database.read() as tx:
        assert read_content(tx, "7") == {"subject": "Héllo\0", "n": 3}
        assert read_attachments(tx, "7")[0].media_type == "application/pdf"


def test_a_forecaster_without_a_policy_automates_nothing(ledger):
    shadow = ledger.decide("intent", item="a", **SALES)
    assert (shadow.route, shadow.policy_version, shadow.final) == ("manual", None, None)
    assert (shadow.audited, shadow.inclusion) == (True, 1)
    for item, other in enumerate(({"model": "m-2"}, {"model": "m-1", "wording": "Is it urgent?"})):
        assert ledger.decide("urgent", item=item, probability=1, **other).route == "manual"


@pytest.mark.parametrize(
    "scores",
    [
        {},
        {"predicted": "sales"},
        {"predicted": "sales", "confidence": math.nan},
        {"predicted": "As a language model, I", "confidence": 1},
    ],
)
def test_no_usable_answer_is_a_refusal_that_goes_to_a_person(open_ledger, scores):
    ledger = open_ledger()
    made = ledger.decide("intent", item="a", model="m-1", **scores)
    table = {"id": ["b"], "predicted": [None], "confidence": [None]}
    ledger.decide_many("intent", table | {k: [v] for k, v in scores.items()}, model="m-1")
    for each in (made, ledger.decision("intent", "b")):
        assert (each.route, each.score, each.predicted) == ("manual", None, None)
        assert each.refusal == (NOT_A_LABEL if scores.get("confidence") == 1 else NO_SCORE)
        assert each.refusal in " ".join(str(ledger.case(each.item)).split())
    assert query(ledger, "SELECT count(*) FROM tasks") == [(2,)]
    assert ledger.decide("intent", item="c", **SALES).refusal is None


def test_a_repeat_gives_the_stored_decision_and_another_input_conflicts(ledger, clock):
    given = {"content": {"a": 1, "b": 2}, "cohorts": {"source": "app"}, "amount": 5}
    given["attachments"] = [b"\x89PNG one"]
    first = ledger.decide("urgent", item="a", model="m-1", probability=0.95, **given)
    clock.advance(hours=1)
    for again in (given, given | {"content": {"b": 2, "a": 1}}, {}):
        assert ledger.decide("urgent", item="a", model="m-2", probability=0.5, **again) == first
    others = {"content": "x", "cohorts": {"source": "web"}, "amount": 6}
    for name, value in (others | {"attachments": [b"\x89PNG two"]}).items():
        with pytest.raises(ConflictError, match=name):
            ledger.decide("urgent", item="a", model="m-1", probability=0.95, **{name: value})
    with pytest.raises(ConflictError, match="amount"):
        ledger.decide_many("urgent", {"id": ["a"], "probability": [1], "amount": [6]}, model="m-1")
    assert query(ledger, "SELECT count(*) FROM decisions") == [(1,)]


def test_several_requests_are_recorded_together_or_not_at_all(ledger):
    good = DecisionRequest(question="intent", item="a", **SALES)
    with pytest.raises(NotFoundError, match="Did you mean 'total'"):
        ledger.decide_all([good, DecisionRequest(question="totl", item="a", model="m-1")])
    assert ledger.decisions("a") == []
    first, second = ledger.decide_all([good, good])
    assert [first] == [second] == ledger.decisions("a")


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"item": " "}, InputError, "empty"),
        ({"item": 1.5}, InputError, "whole number"),
        ({"item": "a\0"}, InputError, "NUL"),
        ({"item": "\ud800"}, InputError, "surrogate"),
        ({"item": "x" * 257}, LimitError, "256"),
        ({"model": None}, InputError, "model is missing"),
        ({"confidence": 97}, InputError, "from 0 to 1"),
        ({"probability": 0.5}, InputError, "yes/no"),
        ({"amount": math.inf}, InputError, "amount"),
        ({"amount": "lots"}, InputError, "amount"),
        ({"cohorts": ["app"]}, InputError, "map names"),
        ({"cohorts": {"tags": ["a"]}}, InputError, "not list"),
        ({"predicted": ["sales"]}, InputError, "not list"),
        ({"cohorts": dict.fromkeys(map(str, range(33)), "a")}, LimitError, "32"),
        ({"region": (1, 0, 0, 1, 1)}, InputError, "truing.Region"),
        ({"region": {"page": 1}}, InputError, "truing.Region"),
        ({"content": b"x"}, InputError, "text or named values"),
        ({"content": {"a": object()}}, InputError, "JSON"),
        ({"content": "x" * 2**21}, LimitError, "1 MiB"),
        ({"attachments": [b"<script>"]}, InputError, "PDF"),
        ({"attachments": ["/no/such.pdf"]}, InputError, "Cannot read"),
        ({"response": {"answers": {}}}, InputError, "not both"),
    ],
)
def test_bad_input_is_named_and_records_nothing(open_ledger, given, error, words):
    ledger = open_ledger()
    with pytest.raises(error, match=words):
        ledger.decide("intent", **{"item": "a", **SALES, **given})
    assert query(ledger, "SELECT count(*) FROM decisions") == [(0,)]


def test_ids_and_texts_stay_text(ledger):
    for item in (
        "'); DROP TABLE decisions; --",
        "%s :name ? %",
        "007",
        "7",
        "\\N",
        uuid.UUID(int=1),
    ):
        table = {"id": [f"{item}-2", f"{item}-3"], "predicted": [f"{item}\t\\."] * 2}
        ledger.decide_many("total", table | {"confidence": [1, 1]}, model="m-1")
        assert ledger.decision("total", f"{item}-2").final == f"{item}\t\\."
        ledger.decide("total", item=item, model="m-1", predicted=str(item), confidence=1)
        assert ledger.decision("total", item).final == str(item)


def test_a_providers_response_is_keyed_on_its_model_and_wording(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="jev-1.13.0", threshold=0.9))
    response = {"model": "jev-1.13.0", "answers": {"q": {"type": "noul", "noul": 0.93}}}
    request = {"model": "jev-latest", "questions": {"q": {"type": "noul", "instructions": "Ok?"}}}
    made = ledger.decide("q", item="a", response=response, request=request)
    assert (made.model, made.score, made.route) == ("jev-1.13.0", 0.93, "automate")
    assert ("Ok?", "jev-latest") in query(ledger, "SELECT wording, alias FROM forecasters")
    assert ledger.verify().ok


def test_single_decisions_load_only_what_they_need(open_ledger, tmp_path):
    program = f"""
import sys, truing
ledger = truing.open({open_ledger(tmp_path / "a.db").location!r})
ledger.decide("urgent", item="a", model="m-1", probability=0.5)
ledger.summarise()
assert not {{"polars", "sqlalchemy", "cryptography"}} & sys.modules.keys()
others = ("accounts", "loop", "status", "reports", "inputs.providers.chat", "review.queries")
assert not [name for name in sys.modules if name.removeprefix("truing.").startswith(others)]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_enum_stands_for_its_value(open_ledger):
    team = enum.Enum("Team", {"SALES": "sales"}, type=str).SALES
    made = open_ledger().decide(
        "intent", item=1, cohorts={"by": team}, **SALES | {"predicted": team}
    )
    assert (made.predicted, made.cohorts) == ("sales", {"by": "sales"})


def test_requests_and_outcomes_may_be_dictionaries_but_an_answer_may_not_be_missing(open_ledger):
    ledger, asked = open_ledger(), {"question": "total", "item": "a"}
    assert ledger.decide_all([asked | SALES])[0].final == "sales"
    for wrong in ({"answer": None}, {"answer": math.nan}, {"anser": "5"}):
        with pytest.raises(InputError, match=r"missing|anser"):
            ledger.record_outcomes([asked | wrong])
    assert ledger.record_outcomes(asked | {"answer": "5"}) == 1


def test_a_provider_that_lists_only_the_likeliest_options_is_still_decided(open_ledger):
    answer = {"type": "choice", "probabilities": {"sales": 0.6, "fraud": 0.1}}
    response = {"model": "jev-1.13.0", "answers": {"intent": answer}}
    made = open_ledger().decide("intent", item="a", response=response)
    assert (made.predicted, made.score) == ("sales", 0.6)


def test_a_fastapi_route_can_return_a_decision(open_ledger):
    made, app = open_ledger().decide("intent", item="a", cohorts={"a": "b"}, **SALES), FastAPI()
    app.get("/bare")(lambda: made)
    app.get("/nested")(lambda: {"decisions": [made]})

    @app.get("/annotated")
    def annotated() -> truing.Decision:
        return made

    async def get(*paths):
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            return [(await client.get(path)).json() for path in paths]

    bare, nested, typed = asyncio.run(get("/bare", "/nested", "/annotated"))
    assert typed == made.to_dict()
    assert bare == nested["decisions"][0] == typed | {"time": made.time.isoformat()}
    assert "route" in app.openapi()["components"]["schemas"]["Decision"]["properties"]
    assert dataclasses.replace(made) == pickle.loads(pickle.dumps(made)) == made
