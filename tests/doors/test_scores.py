"""Scores, cohorts and tolerances mean the same in a file, in Python, in an import and by HTTP."""

import numpy as np
import pandas as pd
import pytest

import truing
from tests.doors.items import IMPORT, TEAMS, as_table, doors, labelled, recorded
from tests.ledgers import OWNER, query
from truing import InputError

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


@pytest.mark.parametrize("named", ["tier:1", "tier:1.0"])
def test_a_cohorts_value_is_the_same_with_a_zero_decimal(open_ledger, named):
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {"q": {"kind": "yes_no", "audit_multipliers": {named: 10}}}})
    for value in (1, 1.0, "1", "1.0"):
        decision = ledger.decide("q", item=1, model="m", probability=0.9, cohorts={"tier": value})
        assert (decision.cohorts, decision.inclusion) == ({"tier": "1"}, pytest.approx(0.3))
