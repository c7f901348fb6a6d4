"""The same tolerance, ids and rows mean the same in a file, in Python, in an import and by HTTP."""

import asyncio
import html
import json
import re
import shlex

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, query
from truing import ConflictError, InputError, NotFoundError

TEAMS = ["billing:refund", "billing:fee", "sales"]
KINDS = {
    "yes_no": {"kind": "yes_no", "labels": ["deny", "approve"]},
    "choice": {"kind": "choice", "labels": TEAMS},
    "vector": {"kind": "choice", "labels": TEAMS},
    "field": {"kind": "field"},
}
STRICT = "0.1%"  # which these samples are too small to certify
# Each kind and tolerance, with a test for the decisions that must therefore never be automated.
CASES = [
    ("yes_no", {"*": "20%"}, lambda d: False),
    ("yes_no", {"yes": STRICT, "*": "20%"}, lambda d: d.predicted == "approve"),
    ("choice", {"Billing:Refund": STRICT, "*": "20%"}, lambda d: d.predicted == TEAMS[0]),
    ("vector", {"sales": STRICT, "*": "20%"}, lambda d: d.predicted == "sales"),
    ("choice", {"region:*": "20%"}, lambda d: d.cohorts.get("region") in (None, "moon")),
    (
        "field",
        {"region:North": STRICT, "*": "20%"},
        lambda d: d.cohorts.get("region") in (None, "north"),
    ),
]
IMPORT = {"model": "m", "random": True, "blind": True}


def scores(kind, rng, untidy):
    """Draw one item's scores as `decide` takes them, with the answer that they mean."""
    sure = float(rng.choice([0.55, 0.8, 0.9, 0.97, 0.99, 1.0]))
    refused = untidy and rng.random() < 0.15
    if kind == "yes_no":
        yes = rng.random() < 0.5
        probability = sure if yes else round(1 - sure, 2)
        return {"probability": None if refused else probability}, "approve" if yes else "deny"
    at = int(rng.integers(3))
    if kind == "vector":
        shares = np.roll([sure, round(1 - sure, 2), 0.0], at).tolist()
        vector = None if refused else dict(zip(TEAMS, shares, strict=True))
        return {"probabilities": vector}, TEAMS[at]
    answer = TEAMS[at] if kind == "choice" else ["1.0", "A b", "007"][at]
    spellings = [answer, f" {answer} ", answer.upper(), "I cannot say", None]
    predicted = spellings[rng.integers(5)] if untidy else answer
    return {"predicted": predicted, "confidence": None if refused else sure}, answer


def as_table(requests, **columns):
    rows = []
    for request in requests:
        row = {"id": request["item"], **request.get("cohorts", {})}
        for name in request.keys() & {"probability", "predicted", "confidence", "amount"}:
            row[name] = request[name]
        if "probabilities" in request:
            row |= {f"p_{team}": (request["probabilities"] or {}).get(team) for team in TEAMS}
        rows.append(row)
    return {name: [row[name] for row in rows] for name in sorted(rows[0])} | columns


def draw(kind, rng, count, *, untidy):
    """Draw requests, and the true answer of each."""
    regions = ["north", "south"] + (["North ", "moon", None] if untidy else [])
    requests, truths = [], []
    for n in range(count):
        given, truth = scores(kind, rng, untidy)
        item = [n, f"{n}.0", f"00{n}", f" t-{n} "][rng.integers(4)] if untidy else f"past-{n}"
        cohorts = {"region": regions[rng.integers(len(regions))]}
        requests.append({"item": item, "cohorts": cohorts, **given})
        truths.append(truth)
    return requests, truths


def labelled(kind, requests, truths):
    return as_table(requests, **{"label" if kind == "yes_no" else "expected": truths})


@pytest.fixture
def new_ledger(open_ledger):
    def make(kind, **settings):
        ledger = open_ledger(settings=None)
        ledger.configure({"questions": {"q": KINDS[kind] | settings}})
        return ledger

    return make


def recorded(ledger, requests):
    return [ledger.decision("q", request["item"]) for request in requests]


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_every_door_gives_the_same_route_answer_id_and_scope(new_ledger, serve, tmp_path, seed):
    (kind, tolerance, is_held), rng = CASES[seed], np.random.default_rng(seed)
    past = labelled(kind, *draw(kind, rng, 1200, untidy=False))
    requests, truths = draw(kind, rng, 80, untidy=True)
    path = tmp_path / "new.csv"
    pd.DataFrame(as_table(requests)).to_csv(path, index=False)

    reading = {"yes_no": {"positive": "approve"}, "field": {"kind": "field"}}.get(kind, {})
    policy = truing.fit(past, max_error=tolerance, model="m", **reading)
    single, table, served, learning, importing = (
        new_ledger(kind, max_error=tolerance) for _ in range(5)
    )
    for ledger in (single, table, served):
        ledger.publish("q", policy, model="m", **OWNER)
    expected = [single.decide("q", model="m", **request) for request in requests]
    assert [each.item for each in expected] == [str(each["item"]).strip() for each in requests]
    assert {each.route for each in expected} > {"automate"}
    assert not any(is_held(each) for each in expected if each.route == "automate")

    results = [(each.route, each.answer) for each in expected]
    applied = truing.apply(policy, path)
    assert applied["route"].to_list() == [route for route, _ in results]
    for (route, answer), in_file in zip(results, applied["answer"], strict=True):
        assert in_file == answer or (route, in_file) == ("manual", None)
    assert table.decide_many("q", path, model="m")["route", "answer"].rows() == results
    sent = [request | {"question": "q", "model": "m"} for request in requests]
    replies = serve(served).application().post("/v1/decisions", json=sent).json()
    assert replies == [each.to_dict() for each in expected]
    for one, other in zip(expected, recorded(table, requests), strict=True):
        assert other.to_dict() == one.to_dict() | {"calibrated": pytest.approx(one.calibrated)}

    importing.import_labels("q", labelled(kind, requests, truths), **IMPORT)
    for one, other in zip(expected, recorded(importing, requests), strict=True):
        for name in ("item", "predicted", "score", "cohorts"):
            assert getattr(one, name) == getattr(other, name)

    # A ledger that certifies the same labels itself holds the same items back.
    learning.import_labels("q", past, **IMPORT)
    if "region:*" in tolerance:  # a ledger learns a cohort's values from its traffic
        earlier = [each | {"item": f"old-{n}"} for n, each in enumerate(sent)]
        learning.decide_all(earlier)
    for proposal in learning.check().proposals:
        learning.approve(proposal.id, **OWNER)
    automated = [each for each in learning.decide_all(sent) if each.route == "automate"]
    assert automated
    assert not any(map(is_held, automated))


def doors(ledger, application, kind, requests):
    """Give a function for each way in which some requests can reach a ledger."""
    sent = [request | {"question": "q", "model": "m"} for request in requests]
    truths = [KINDS[kind].get("labels", ["x"])[0]] * len(requests)

    def post():
        reply = application.post("/v1/decisions", content=json.dumps(sent))
        if error := {400: InputError, 409: ConflictError, 413: InputError}.get(reply.status_code):
            raise error(reply.text)

    return [
        lambda: ledger.decide_all(sent),
        lambda: ledger.decide_many("q", as_table(requests), model="m"),
        lambda: ledger.import_labels("q", labelled(kind, requests, truths), **IMPORT),
        post,
    ]


BAD = {
    "yes_no": [
        *({"item": item, "probability": 0.9} for item in (" ", 1.5, True, 2.0**53, "x" * 257, [1])),
        *({"item": 1, "probability": value} for value in (-0.2, 150, "high")),
        *({"item": 1, "probability": 0.9, "amount": value} for value in (1e19, "lots")),
        {"item": 1, "predicted": "approve", "confidence": 0.3},
    ],
    "vector": [
        {"item": 1, "probabilities": dict(zip(TEAMS, shares, strict=True))}
        for shares in ([0.7, 0.1, 0], [0.9, 0.9, 0], [0.9, 0.3, -0.2], [0, 0, 0])
    ],
    "field": [{"item": 1, "predicted": v, "confidence": 0.9} for v in (["a"], "x" * 10_001)],
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_value_is_refused_at_every_door(new_ledger, serve, kind):
    ledger = new_ledger(kind)
    application = serve(ledger).application()
    for request in BAD[kind]:
        for door in doors(ledger, application, kind, [request]):
            with pytest.raises(InputError):
                door()
    assert query(ledger, "SELECT count(*) FROM decisions") == [(0,)]


def test_a_gap_in_a_vector_is_zero(new_ledger):
    ledger, vector = new_ledger("vector"), dict(zip(TEAMS, [None, 0.2, 0.8], strict=True))
    ledger.decide_many("q", as_table([{"item": 1, "probabilities": vector}]), model="m")
    ledger.decide("q", item=2, model="m", probabilities=vector)
    stored = query(ledger, "SELECT DISTINCT predicted, score, probabilities FROM decisions")
    assert stored == [("sales", 0.8, np.array([0, 0.2, 0.8], "<f8").tobytes())]


def test_different_answers_under_one_id_conflict_at_every_door(new_ledger, serve):
    ledger = new_ledger("field", field_type="money", model="m", threshold=0.9)
    application = serve(ledger).application()
    lines = [{"item": 1, "predicted": v, "confidence": 0.99} for v in ("1.00", "250.00", None, "1")]
    for stored in (0, 1):
        for other in lines[1:3]:
            for door in doors(ledger, application, "field", [lines[0], other]):
                with pytest.raises(ConflictError, match="different answers"):
                    door()
        assert query(ledger, "SELECT count(*) FROM decisions") == [(stored,)]
        alike = doors(ledger, application, "field", [lines[0], lines[3]])[0]()
        assert [each.repeat for each in alike] == [bool(stored), True]
    later = ledger.decide("q", model="m", **lines[1])
    assert (later.answer, later.repeat, ledger.decision("q", 1).repeat) == ("1.00", True, False)


def test_callers_who_are_recorded_together_do_not_conflict(new_ledger):
    ledger = new_ledger("field")
    asked = {"question": "q", "item": 1, "model": "m", "confidence": 1}

    async def both():
        with ledger.batch():  # so that the writer finds both waiting
            calls = [ledger.decide_all_async([asked | {"predicted": value}]) for value in "ab"]
        return await asyncio.gather(*calls)

    assert [(d.predicted, d.repeat) for [d] in asyncio.run(both())] == [("a", False), ("a", True)]


def test_whole_floats_are_their_numbers_and_text_is_never_rewritten(new_ledger, tmp_path):
    ledger, big = new_ledger("yes_no"), 2**53 - 1
    frame = pd.DataFrame({"id": [1.0, float(big)], "probability": 0.9})
    pl.DataFrame(frame.to_dict("list")).write_parquet(tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    for row in (["id", "probability"], [1.0, 0.9]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for source in (frame, tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        ledger.decide_many("q", source, model="m")
    assert ledger.decide("q", item=frame.iloc[0]["id"], model="m").repeat
    assert query(ledger, "SELECT item FROM decisions ORDER BY id") == [("1",), (str(big),)]
    with pytest.raises(InputError, match="rounded"):
        ledger.decide_many("q", frame.astype({"id": "float32"}), model="m")
    for ids, repeats in ((["1.0", "2.0"], [False, False]), (["1.0", "1.1"], [True, False])):
        decided = ledger.decide_many("q", {"id": ids, "probability": [1, 1]}, model="m")
        assert decided["repeat"].to_list() == repeats


def test_a_file_with_float_ids_never_acts_on_another_item(open_ledger, cli, tmp_path):
    ledger, path = open_ledger(tmp_path / "a.db"), tmp_path / "ids.csv"
    pd.DataFrame({"id": [1.0], "probability": [0.9], "label": ["no"]}).to_csv(path, index=False)
    erase = ["erase", "--ledger", ledger.location, "--from", path, "--by", "o", "--reason", "r"]
    ledger.decide("urgent", item=1, model="m", probability=0.9, content="kept")
    for call in (
        lambda: ledger.decide_many("urgent", path, model="m"),
        lambda: ledger.import_labels("urgent", path, **IMPORT),
        lambda: ledger.import_outcomes("urgent", path),
        lambda: ledger.erase("1.0", **OWNER),
    ):
        with pytest.raises((truing.InputError, NotFoundError), match=r"wrote 1 as 1\.0"):
            call()
    ledger.decide("urgent", item="1.0", model="m", probability=0.9, content="gone")
    cli(*erase)
    assert query(ledger, "SELECT item FROM contents WHERE body IS NOT NULL") == [("1",)]


@pytest.mark.parametrize(
    ("kind", "truth"), [("choice", "Jane Doe, 555-0100"), ("field", ["x"]), ("field", "x" * 10_001)]
)
def test_a_truth_that_is_no_answer_is_refused_at_every_door(new_ledger, kind, truth):
    ledger = new_ledger(kind)
    ledger.decide("q", item=1, model="m", predicted="sales", confidence=0.9)
    table = {"id": [1], "predicted": ["sales"], "confidence": [0.9], "expected": [truth]}
    for door in (
        lambda: ledger.import_labels("q", table, **IMPORT),
        lambda: ledger.import_outcomes("q", table),
        lambda: ledger.record_outcomes(truing.Outcome("q", 1, truth)),
    ):
        with pytest.raises(InputError):
            door()
    assert query(ledger, "SELECT count(*) FROM labels") == [(0,)]


def test_a_graded_file_cannot_make_a_truth_of_free_text(new_ledger):
    ledger = new_ledger("choice")
    table = {"predicted": ["sales", "Jane Doe"], "confidence": [0.9, 0.9], "label": [0, 1]}
    with pytest.raises(InputError, match="needs the true answers"):
        ledger.import_labels("q", table, score_is_confidence=True, **IMPORT)


def test_an_answer_that_is_no_label_beside_a_vector_is_a_refusal(new_ledger, serve):
    vector = dict(zip(TEAMS, [0.0, 0.02, 0.98], strict=True))
    requests = [
        {"item": n, "predicted": predicted, "probabilities": vector}
        for n, predicted in enumerate(["I cannot say", "Sales"])
    ]
    for at in range(4):
        ledger = new_ledger("vector", model="m", threshold=0.9)
        doors(ledger, serve(ledger).application(), "vector", requests)[at]()
        stored = [(each.predicted, each.score) for each in recorded(ledger, requests)]
        assert stored == [(None, None), ("sales", 0.98)]


def test_the_probabilities_of_no_and_yes_must_add_up(new_ledger):
    ledger = new_ledger("yes_no")

    def both_doors(item, no, yes):
        table = {"id": [f"row-{item}"], "p_deny": [no], "p_approve": [yes]}
        vector = {"deny": no, "approve": yes}
        yield lambda: ledger.decide_many("q", table, model="m")
        yield lambda: ledger.decide("q", item=item, model="m", probabilities=vector)

    for no, yes in ((0.9, 0.9), (0.1, 0.2)):
        for door in both_doors(0, no, yes):
            with pytest.raises(InputError, match="add up"):
                door()
    for item, (no, yes) in enumerate([(0.2, 0.8), (None, 0.6), (1.0, None)]):
        for door in both_doors(item, no, yes):
            door()
    per_cent = {"id": ["a", "b"], "p_deny": [30, None], "p_approve": [70, None]}
    ledger.decide_many("q", per_cent, model="m")
    scores = [score for (score,) in query(ledger, "SELECT score FROM decisions ORDER BY id")]
    assert scores == [0.8, 0.8, 0.6, 0.6, None, None, 0.7, None]


def test_a_whole_float_among_text_ids_is_its_number(new_ledger):
    ledger, ids = new_ledger("yes_no"), [1.0, "a", "2.0", np.float64(3)]
    ledger.decide_many("q", {"id": ids, "probability": [0.9] * 4}, model="m")
    assert all(ledger.decide("q", item=item, model="m", probability=0.9).repeat for item in ids)


@pytest.mark.parametrize("cohorts", [None, [], ["channel"]])
def test_rows_without_a_certified_cohort_go_to_people(new_ledger, cohorts):
    tolerance = {"region:*": "20%"}
    past = labelled("choice", *draw("choice", np.random.default_rng(0), 1200, untidy=False))
    ledger = new_ledger("choice", max_error=tolerance)
    ledger.publish("q", truing.fit(past, max_error=tolerance, model="m"), model="m", **OWNER)
    given = {"model": "m", "predicted": "sales", "confidence": 1.0}
    assert ledger.decide("q", item=1, cohorts={"region": "north"}, **given).route == "automate"
    single = ledger.decide("q", item=2, cohorts={"channel": "app"}, **given)
    table = {"id": [3], "predicted": ["sales"], "confidence": [1.0], "channel": ["app"]}
    [route] = ledger.decide_many("q", table, model="m", cohorts=cohorts)["route"]
    assert route == single.route != "automate"


def test_two_truths_for_one_item_are_refused_at_every_door(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {"q": {"kind": "choice", "labels": ["a", "b"]}}})
    ledger.decide("q", item=1, model="m", predicted="a", confidence=0.9)
    rows = {"id": [1, 1], "predicted": ["a", "a"], "confidence": [0.9] * 2, "expected": ["b", "a"]}
    for call in (
        lambda: ledger.import_labels("q", rows, model="m", random=True, blind=True),
        lambda: ledger.import_outcomes("q", rows, random=False),
        lambda: ledger.record_outcomes([truing.Outcome("q", 1, each) for each in "ba"]),
    ):
        with pytest.raises(truing.ConflictError, match="two different true answers"):
            call()
    assert not ledger.feed().resolutions


@pytest.mark.parametrize("named", ["tier:1", "tier:1.0"])
def test_a_cohorts_value_is_the_same_with_a_zero_decimal(open_ledger, named):
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {"q": {"kind": "yes_no", "audit_multipliers": {named: 10}}}})
    for value in (1, 1.0, "1", "1.0"):
        decision = ledger.decide("q", item=1, model="m", probability=0.9, cohorts={"tier": value})
        assert (decision.cohorts, decision.inclusion) == ({"tier": "1"}, pytest.approx(0.3))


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
    form = "tags with commas" if field_type == "tags" else "item | amount"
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


STARS = ["1", "2", "3", "4", "5"]
KINDS["rating"] = {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1}


def ratings(count):
    """Give a judge's ratings, which are often one off and now and then further."""
    rng = np.random.default_rng(0)
    truth, sure = rng.integers(1, 6, count), rng.uniform(0.5, 1, count).round(2)
    off = rng.choice([-1, 0, 1], count) + np.where(rng.random(count) > sure + 0.2, 3, 0)
    said = np.clip(truth + off * np.where(truth > 2, -1, 1), 1, 5)
    table = {"id": range(count), "expected": truth, "predicted": said, "confidence": sure}
    return pl.DataFrame(table), abs(said - truth) <= 1


def test_a_rating_that_is_near_enough_is_right_at_every_door(new_ledger, serve, cli, tmp_path):
    table, near = ratings(60)
    assert (table["expected"] == table["predicted"]).mean() < near.mean() < 1
    table.write_csv(path := tmp_path / "ratings.csv")
    assert truing.evaluate(table, within=1).accuracy.count == near.sum()
    assert f'"count": {near.sum()},' in cli("report", path, "--within", "1", "--json").stdout
    scores, truths = table.drop("expected"), dict(table["id", "expected"].cast(pl.String).rows())
    sent = [
        {"question": "q", "model": "m", "item": item, "predicted": said, "confidence": sure}
        for item, said, sure in scores.rows()
    ]
    rule = {"model": "m", "threshold": 0.5, "audit_rate": 1}
    imported, outcomes, audited, pulled = (new_ledger("rating", **rule) for _ in range(4))
    imported.import_labels("q", table, **IMPORT)
    serve(outcomes).application().post("/v1/decisions", json=sent)
    outcomes.import_outcomes("q", table, random=True)
    audited.decide_many("q", scores, model="m")
    while task := audited.next_task(reviewer="a"):
        audited.submit(task.id, reviewer="a", answer=truths[task.item])
    pulled.decide_all(sent)
    pulled.pull_tasks(sheet := tmp_path / "sheet.csv")
    filled = pl.read_csv(sheet, infer_schema=False)
    pulled.push_reviews(filled.with_columns(answer=pl.col("item").replace(truths)), reviewer="a")
    for ledger in (audited, pulled):
        disputes = 0
        while task := ledger.next_adjudication(adjudicator="b"):
            ledger.submit(task.id, reviewer="b", answer=truths[task.item], error_class="misread")
            disputes += 1
        assert disputes == (~near).sum()
    for ledger in (imported, outcomes, audited, pulled):
        stored = query(
            ledger, "SELECT item, correct FROM audits JOIN decisions ON id = decision_id"
        )
        assert dict(stored) == dict(zip(truths, near, strict=True))
        ledger.check()
        assert not ledger.verify().problems
    pack = audited.evidence(f"{audited.status('q').last_day:%Y-%m}", folder=tmp_path / "pack")
    page = html.unescape((tmp_path / "pack/evidence.html").read_text()).replace("<wbr>", "")
    [options] = re.findall(r"truing report decisions.csv ([^<]*)", page)
    again = cli("report", tmp_path / "pack/decisions.csv", *shlex.split(options), "--json")
    assert json.loads(again.stdout)["accuracy"]["count"] == near.sum()
    audited.export(exported := tmp_path / "cases.csv")
    assert truing.evaluate(exported, within=1).accuracy.count == near.sum()
    assert "off by at most 1 counts as right" in " ".join(str(pack).split())
    for ledger in (outcomes, audited, pulled):
        status = ledger.status("q")
        assert status.automated_error.count == status.overturned.count == (~near).sum()
        assert len(ledger.feed().resolutions) == (~near).sum()
        assert "off by at most 1 counts as right" in " ".join(str(status).split())


def test_the_confidence_in_a_rating_covers_its_neighbours_at_every_door(new_ledger, serve):
    shares = dict(zip(STARS, [0.05, 0.1, 0.15, 0.4, 0.3], strict=True))
    table = {"id": [1], "expected": [5]} | {f"p_{star}": [p] for star, p in shares.items()}
    asked = {"question": "q", "model": "m", "item": 1, "probabilities": shares}
    for stated in ({}, {"predicted": "4", "confidence": 0.4}):
        rows = table | {name: [value] for name, value in stated.items()}
        assert truing.evaluate(rows, within=1).mean_confidence == 0.85
        ledgers = [new_ledger("rating") for _ in range(4)]
        ledgers[0].decide_all([asked | stated])
        ledgers[1].decide_many("q", rows, model="m")
        ledgers[2].import_labels("q", rows, **IMPORT)
        serve(ledgers[3]).application().post("/v1/decisions", json=[asked | stated])
        for ledger in ledgers:
            assert query(ledger, "SELECT predicted, score FROM decisions") == [("4", 0.85)]


def test_a_certificate_keeps_the_within_that_it_was_made_with(new_ledger):
    table, _ = ratings(1500)
    policy = truing.fit(table, max_error="5%", within=1, model="m")
    assert policy.certified
    assert not truing.fit(table, max_error="5%").certified
    for settings in ({"within": None}, {"labels": [1, 2, 4, 3, 5]}):
        with pytest.raises(InputError, match="near enough"):
            new_ledger("rating", **settings).publish("q", policy, **OWNER)
    published, decided, unused = (new_ledger("rating") for _ in range(3))
    published.publish("q", policy, **OWNER)
    decided.decide("q", item=1, model="m", predicted=3, confidence=0.9)
    for change in ({"within": 0}, {"labels": [1, 2, 4, 3, 5]}, {"labels": [1, 2, 3, 4]}):
        changed = {"questions": {"q": KINDS["rating"] | change}}
        unused.configure(changed, **OWNER)
        for ledger in (published, decided):
            with pytest.raises(ConflictError, match="name of its own"):
                ledger.configure(changed, **OWNER)
    decided.configure({"questions": {"q": KINDS["rating"] | {"labels": [*STARS, "6"]}}})
