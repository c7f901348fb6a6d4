"""Tags, a record and rows mean the same at every door."""

import json

import polars as pl
import pytest

import truing
from tests.doors.items import IMPORT, as_table, labelled, recorded
from tests.ledgers import OWNER
from truing import InputError

TEA, CAKE = {"item": "Oolong", "amount": 3.5}, {"item": "Cake", "amount": "€4"}
MEMBERS = {"members": {"item": "text", "amount": "money"}}
# The question's parts, an answer, the same as a person types it, and another answer.
STRUCTURED = {
    "tags": ({"tags": ["Oolong", "cake", "x"]}, ["cake", "oolong"], "OOLONG; cake", ["cake"]),
    "record": (MEMBERS, TEA, "oolong | 3.50", {"item": "Oolong"}),
    "rows": (MEMBERS, [TEA, CAKE], "cake | 4; oolong | 3.50", [TEA, CAKE, CAKE]),
}


@pytest.mark.parametrize("field_type", STRUCTURED)
def test_a_structured_value_means_the_same_at_every_door(
    new_ledger, serve, tmp_path, monkeypatch, field_type
):
    parts, value, typed, other = STRUCTURED[field_type]
    given = [value, json.dumps(value), typed, other, [], "not present", None, [{"odd": 1}]]
    requests = [
        {"item": at, "predicted": each, "confidence": 0.99} for at, each in enumerate(given)
    ]
    requests.append({"item": "weak", "predicted": value, "confidence": {"a": 0.99, "b": 0.6}})
    sent = [request | {"question": "q", "model": "m"} for request in requests]
    single, table, served, far, far_table, importing = (
        new_ledger("field", field_type=field_type, model="m", threshold=0.9, **parts)
        for _ in range(6)
    )
    expected = [single.decide(**request) for request in sent]
    assert [each.route == "automate" for each in expected] == [True] * 6 + [False] * 3
    assert expected[0].answer == expected[1].answer
    assert expected[6].refusal != expected[7].refusal

    table.decide_many("q", as_table(requests), model="m")
    serve(served).application().post("/v1/decisions", json=sent).raise_for_status()
    monkeypatch.setenv("no_proxy", "*")
    with truing.connect(serve(far).url, far.accounts.add_token("app", by="t")) as remote:
        remote.decide_all(sent)
        remote.record_outcomes([truing.Outcome("q", at, value) for at in range(4)])
    with truing.connect(serve(far_table).url, far_table.accounts.add_token("a", by="t")) as remote:
        remote.decide_many("q", as_table(requests), model="m")
    importing.import_labels("q", labelled("field", requests, [value] * len(requests)), **IMPORT)
    for ledger in (table, served, far, far_table, importing):
        for one, found in zip(expected, recorded(ledger, requests), strict=True):
            assert (found.predicted, found.score) == (one.predicted, one.score)
            assert ledger is importing or (found.route, found.refusal) == (one.route, one.refusal)

    single.record_outcomes([truing.Outcome("q", at, typed) for at in range(4)])
    table.import_outcomes("q", {"id": [0, 1, 2, 3], "expected": [value] * 4})
    for ledger in (single, table, far):
        assert [each.item for each in ledger.feed().resolutions if each.overturned] == ["3"]
    with pytest.raises(InputError, match="no answer to 'q'"):
        single.record_outcomes(truing.Outcome("q", 0, [{"odd": 1}]))

    reading = {"field_type": field_type, "members": parts.get("members")}
    importing.export(exported := tmp_path / "cases.csv")
    accuracy = truing.evaluate(exported, **reading).accuracy
    assert (accuracy.count, accuracy.total) == (4, 7)
    past = {"predicted": [value] * 200, "expected": [typed] * 200, "confidence": [0.99] * 200}
    truing.fit(past, max_error="20%", model="m", **reading).save(tmp_path / "policy.json")
    single.publish("q", tmp_path / "policy.json", model="m", **OWNER)
    applied = truing.apply(tmp_path / "policy.json", as_table(requests))
    assert applied["route"].to_list()[:6] == ["automate"] * 6
    assert [each.lower() for each in applied["answer"][:6]] == [
        e.answer.lower() for e in expected[:6]
    ]

    def case_record():
        record = json.loads(single.case(0).to_json())
        for story in record["stories"]:
            del story["asked"]  # the settings' own list of tags, which says nothing of an item
        return json.dumps(record)

    assert "oolong" in case_record().lower()
    single.erase([request["item"] for request in requests], **OWNER)
    single.export(tmp_path / "all", format="csv")
    cases = (tmp_path / "all" / "cases.csv").read_text()
    assert "oolong" not in (cases + case_record()).lower()
    assert not single.verify().problems


@pytest.mark.parametrize("field_type", STRUCTURED)
def test_a_structured_answer_comes_back_from_every_tool(new_ledger, tmp_path, field_type):
    parts, value, typed, other = STRUCTURED[field_type]
    ledger = new_ledger("field", field_type=field_type, **parts)

    def pull(item, name=None):
        ledger.decide("q", item=item, model="m", predicted=other, confidence=0.6, content=item)
        return ledger.pull_tasks(name and tmp_path / name, reviewer="r1", limit=1).tasks[0].task

    ledger.push_reviews([{"task": pull("python"), "answer": value}], reviewer="r1")
    pull("sheet", "tasks.csv")
    form = "Choose from these tags" if field_type == "tags" else "If a value holds | or ;"
    assert form in (tmp_path / "tasks-guide.txt").read_text()
    sheet = pl.read_csv(tmp_path / "tasks.csv")
    assert ledger.push_reviews(sheet.with_columns(answer=pl.lit("odd"))).refused
    ledger.push_reviews(sheet.with_columns(answer=pl.lit(typed)))
    task = pull("studio", "tasks.json")
    is_multiple = 'choice="multiple"' in (tmp_path / "tasks-config.xml").read_text()
    assert is_multiple == (field_type == "tags")
    said = {"choices": value} if is_multiple else {"text": [typed]}
    annotation = {"result": [{"from_name": "answer" if is_multiple else "value", "value": said}]}
    export = tmp_path / "export.json"
    export.write_text(json.dumps([{"data": {"task": task}, "annotations": [annotation]}]))
    ledger.push_reviews(export, reviewer="r1")
    same = truing.Question(kind="field", field_type=field_type, **parts).same
    for item in ("python", "sheet", "studio"):
        assert same(ledger.reviews(item)[0].answer, value), item


@pytest.mark.parametrize("field_type", STRUCTURED)
def test_simulated_people_slip_into_values_of_the_right_form(field_type):
    parts, value, _, other = STRUCTURED[field_type]
    table = {"predicted": [value] * 3 + [other], "expected": [value] * 4, "confidence": [0.9] * 4}
    asked = {"field_type": field_type, "max_error": "20%", "per_day": 30, "days": 2}
    if "members" in parts:
        with pytest.raises(InputError, match="Give --members"):
            truing.simulate(table, **asked)
    result = truing.simulate(table, members=parts.get("members"), slips=0.5, **asked)
    assert result.questions[0].tasks >= 60
