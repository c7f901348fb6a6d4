"""Ordered labels, of which a near miss may count as right."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

import truing
from truing import InputError
from truing.stats.agreement.kappa import kappa_of_pairs

GRADES = ["poor", "weak", "fair", "good", "great"]


def judged(count=4000):
    """Give a judge whose probabilities are honest, with truths drawn from them."""
    rng = np.random.default_rng(1)
    vector = rng.dirichlet([0.4] * 5, count)
    truth = (vector.cumsum(axis=1) < rng.random((count, 1))).sum(axis=1)
    columns = {f"p_{at + 1}": vector[:, at] for at in range(5)}
    return pl.DataFrame({"id": range(count), "expected": truth + 1, **columns})


def test_a_gap_in_the_ratings_keeps_its_width():
    table = {"expected": [1, 2, 5, 10], "predicted": [2, 4, "4.0", 9], "confidence": [0.9] * 4}
    found = truing.evaluate(table, within=1)
    assert (found.accuracy.count, found.within) == (3, 1)
    assert "from 1 to 10" in found.notes[0]


def test_words_need_their_order():
    table = {"expected": GRADES, "predicted": ["Weak"] * 5, "confidence": [0.9] * 5}
    assert truing.evaluate(table, within=1, order=",".join(GRADES)).accuracy.count == 3
    for options, reason in (
        ({"within": 1}, "order is unknown"),
        ({"within": 1, "order": GRADES[:4]}, "'great' has no place"),
        ({"within": 2, "order": GRADES}, "right whatever the truth"),
        ({"within": 1, "order": [*GRADES, "Good"]}, "each once"),
        ({"within": 1, "kind": "field"}, "for a choice"),
        ({"within": -1}, "within"),
    ):
        with pytest.raises(InputError, match=reason):
            truing.evaluate(table, **options)


@pytest.mark.parametrize("method", ["none", "platt", "temperature"])
def test_confidence_and_calibration_are_the_chance_of_being_near_enough(method):
    table = judged()
    policy = truing.fit(table, within=1, max_error="10%", method=method)
    found = truing.evaluate(table, within=1)
    assert found.mean_confidence == pytest.approx(found.accuracy.estimate, abs=0.02)
    applied = truing.apply(policy, table)
    assert applied["calibrated"].mean() == pytest.approx(found.accuracy.estimate, abs=0.02)
    one = policy.decide(probabilities=table.row(0)[2:])
    assert one.calibrated == pytest.approx(applied["calibrated"][0])


def test_counts_are_of_exact_answers():
    table = judged()
    for rows in (table, table.drop("expected")):
        near, exact = (truing.count_table(rows, **options) for options in ({"within": 1}, {}))
        assert [each.estimate for each in near.totals] == pytest.approx(
            [each.estimate for each in exact.totals], rel=1e-3
        )


def test_a_comparison_judges_both_models_alike():
    table = judged(500)
    found = truing.compare(table, table, within=1)
    assert found.baseline.accuracy == found.candidate.accuracy
    assert found.candidate.accuracy == truing.evaluate(table, within=1).accuracy


def test_kappa_is_weighted_as_in_scikit_learn():
    rng = np.random.default_rng(2)
    first, second = rng.choice([0, 1, 3, 4], (2, 300))  # nobody uses the middle of the scale
    second[::2] = first[::2]
    wanted = cohen_kappa_score(first, second, labels=range(5), weights="quadratic")
    one, other = (np.array(GRADES)[each].tolist() for each in (first, second))
    table = {"expected": one, "predicted": one, "confidence": [0.9] * 300, "again": other}
    found = truing.evaluate(table, order=GRADES, second_label="again")
    assert found.labellers.kappa == pytest.approx(wanted)
    pairs = zip(one, other, [1] * 300, strict=True)
    assert kappa_of_pairs(pairs, GRADES).estimate == pytest.approx(wanted)


def test_a_sample_certifies_near_answers_on_the_whole_scale(tmp_path):
    table = judged(2000)
    scores, options = table.drop("expected"), {"max_error": "10%", "budget": 400, "within": 1}
    stated = both_kinds(2000)[1].drop("expected")
    for partial in (stated, stated.with_columns(p_2=0.1, p_3=0.1)):
        with pytest.raises(InputError, match="whole scale"):
            truing.sample(partial, tmp_path, **options)
    assert truing.sample(stated, tmp_path / ".stated", order=range(1, 6), **options).sheet
    options |= {"seed": 0}
    while (found := truing.sample(scores, tmp_path, **options)).status == "waiting":
        sheet = pl.read_csv(found.sheet)
        sheet.with_columns(label=table["expected"].gather(sheet["id"])).write_csv(found.sheet)
    policy = truing.Policy.load(found.output)
    assert (policy.certified, policy.question.within) == (True, 1)


def both_kinds(count=4000):
    """Give one judge's scores as probabilities, and as the confidence in its exact answer."""
    summed = judged(count)
    vector = summed.drop("id", "expected").to_numpy()
    said = {"predicted": vector.argmax(axis=1) + 1, "confidence": vector.max(axis=1)}
    return summed, summed.select("id", "expected", **said)


def test_a_policy_takes_only_the_kind_of_confidence_that_it_was_fitted_on():
    tables = both_kinds()
    sure = {"probabilities": [0, 0, 1, 0, 0]}, {"predicted": 3, "confidence": 1}
    for own, other in ((0, 1), (1, 0)):
        fitted = truing.fit(tables[own], within=1, max_error="15%", method="platt")
        policy = truing.Policy.from_json(fitted.to_json())
        assert policy.decide(**sure[own]).route == "automate"
        assert "fitted on" in policy.decide(**sure[other]).refusal
        with pytest.raises(InputError, match="another scale"):
            truing.apply(policy, tables[other])


def test_a_row_without_probabilities_is_not_judged_by_its_stated_confidence():
    summed, stated = both_kinds(100)
    gaps = pl.when(pl.col("id") >= 10).then(pl.col("^p_.*$"))
    table = summed.with_columns(gaps).join(stated.drop("expected"), on="id")
    assert truing.evaluate(table, within=1).refusals == 10


@pytest.mark.parametrize("own", [0, 1])
def test_a_ledger_keeps_to_the_kind_of_confidence_that_it_certified(
    own, open_ledger, location, tmp_path
):
    tables, ledger = both_kinds(1500), open_ledger(location, settings=None)
    sure = {"probabilities": [0, 0, 1, 0, 0]}, {"predicted": 3, "confidence": 1}
    stars = {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1, "max_error": "25%"}
    ledger.configure({"questions": {"q": stars}})
    ledger.import_labels("q", tables[own], model="m", random=True, blind=True)
    ledger.check()
    [proposal] = ledger.proposals()
    ledger.approve(proposal.id, by="owner", reason="It is certified.")
    ledger.export(path := tmp_path / "cases.csv", question="q")
    for turn in ("loop", "export"):
        decided = [
            ledger.decide("q", item=f"{turn}-{at}", model="m", **sure[at]) for at in (own, 1 - own)
        ]
        assert [each.route for each in decided] == ["automate", "manual"]
        assert "fitted on" in decided[1].refusal
        policy = truing.fit(path, within=1, max_error="25%")
        assert truing.apply(policy, tables[own])["route"].eq("automate").any()
        with pytest.raises(InputError, match="another scale"):
            truing.apply(policy, tables[1 - own])
        ledger.publish("q", policy, model="m", by="owner", reason="It is fitted on the export.")
    assert not ledger.verify().faults


def test_an_export_is_read_only_as_the_kind_of_confidence_that_it_holds(open_ledger, tmp_path):
    (summed, stated), ledger = both_kinds(200), open_ledger(settings=None)
    stars = {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1}
    ledger.configure({"questions": {"q": stars, "exact": stars | {"within": 0}}})
    ledger.decide_many("q", summed[:100], model="m")
    ledger.decide_many("q", stated[100:], model="m")
    ledger.decide_many("exact", summed, model="m")
    ledger.export(path := tmp_path / "cases.csv")
    with pytest.raises(InputError, match="--where summed_within=1"):
        truing.fit(path, within=1, where={"question": "q"})
    for reach in (0, 1):
        policy = truing.fit(path, within=1, where={"question": "q", "summed_within": reach})
        assert (policy.summed, policy.cohorts) == (bool(reach), ())
    assert truing.fit(path, where={"question": "exact"}).summed is None
    sums = pl.read_csv(path).filter(summed_within=1)
    assert truing.fit(sums).question.within == 1
    with pytest.raises(InputError, match="--within 1"):
        truing.fit(sums.drop("compare_as"))
    with pytest.raises(InputError, match="would take them for stated ones"):
        ledger.decide_many("q", sums, model="m")


def test_a_table_whose_answers_are_not_found_is_told_to_name_them(tmp_path):
    scores = {"rating": [1, 3, 5], "confidence": [0.9, 0.8, 0.7]}
    with pytest.raises(InputError, match="--predicted rating"):
        truing.sample(scores, tmp_path, design="uniform", budget=2, within=1)
