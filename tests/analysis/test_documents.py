"""A tolerance per document, and the share of wrong documents beside that of wrong fields."""

import numpy as np
import polars as pl
import pytest
from polars import col

import truing
from tests.ledgers import OWNER
from truing import InputError
from truing.reports.evaluation.charts import trade_off
from truing.stats.documents import Documents
from truing.stats.intervals import Tally

FIELDS = 4
WHOLE = {"max_error": "5%", "per": "document"}


def fields(seed, documents, error=lambda sure: (1 - sure) ** 3 / 2):
    """Give documents whose fields are wrong independently, with a chance that the score sets."""
    rng = np.random.default_rng(seed)
    sure = rng.random(documents * FIELDS)
    wrong = rng.random(len(sure)) < error(sure)
    return pl.DataFrame(
        {
            "id": np.arange(len(sure)),
            "document": np.arange(len(sure)) // FIELDS,
            "predicted": np.arange(len(sure)) % 3,
            "expected": (np.arange(len(sure)) + wrong) % 3,
            "confidence": sure,
        }
    )


def wrong_documents(table, threshold):
    automated = table.filter(col("confidence") >= threshold).group_by("document")
    return automated.agg(wrong=(col("expected") != col("predicted")).any())["wrong"]


def flat_error(threshold, error):
    """Give the true share of wrong documents when every field has the same chance of error."""
    share = 1 - threshold
    return (1 - (1 - share * error) ** FIELDS) / (1 - threshold**FIELDS)


def sampled(table, folder, **options):
    """Run a sample to its end, with the table's truths as labels."""
    scores = table.drop("expected")
    while (found := truing.sample(scores, folder, **options)).status == "waiting":
        sheet = pl.read_csv(found.sheet)
        sheet.with_columns(label=table["expected"].gather(sheet["id"])).write_csv(found.sheet)
    return found


def test_the_tolerance_holds_for_documents_where_one_for_fields_would_not():
    broken = {"document": 0, "item": 0}
    for seed in range(40):
        table = fields(seed, 500, lambda sure: 0.02)
        for per in broken:
            threshold = truing.fit(table, max_error="5%", per=per, method="none").threshold
            broken[per] += threshold is not None and flat_error(threshold, 0.02) > 0.05
    assert broken["document"] <= 2
    assert broken["item"] >= 30


def test_a_sample_keeps_it_too_within_a_budget_of_fields(tmp_path):
    for seed in range(4):
        table = fields(seed, 3000, lambda sure: 0.02)
        found = sampled(table, tmp_path / str(seed), budget=900, seed=seed, **WHOLE)
        policy = truing.Policy.load(found.output)
        assert sum(each.items for each in found.rounds) == policy.certificate.labels <= 900
        assert policy.certificate.per == "document"
        assert policy.threshold is None or flat_error(policy.threshold, 0.02) <= 0.05


def test_a_sample_with_signals_and_customers(tmp_path):
    table = fields(0, 6000)
    noise = np.random.default_rng(1).normal(size=len(table))
    table = table.with_columns(
        customer=col("document") // 2, doubt=(col("expected") != col("predicted")) * 3 + noise
    )
    found = sampled(table, tmp_path, budget=3000, seed=0, signals="doubt", **WHOLE)
    policy = truing.Policy.load(found.output)
    assert policy.ranker
    assert policy.certified
    routed = table.with_columns(confidence=truing.apply(policy, table)["route"] == "automate")
    assert wrong_documents(routed.cast({"confidence": float}), 1).mean() < 0.05
    assert "Of the documents drawn evenly" in str(found)


@pytest.mark.parametrize("per", ["item", "document"])
def test_both_shares_are_shown_with_the_unit_of_the_promise(per):
    table = fields(0, 1500)
    found = truing.evaluate(table, max_error="5%", per=per)
    policy = truing.fit(table, max_error="5%", per=per)
    assert policy.certificate == found.certificate
    seen, wrong = found.certificate.document_errors, wrong_documents(table, policy.threshold)
    assert (seen.documents.count, seen.documents.total) == (wrong.sum(), len(wrong))
    assert seen.fields.estimate == found.automated.error.estimate < seen.documents.estimate
    assert f'"per": "{per}"' in policy.to_json()
    for text in (" ".join(str(each).split()) for each in (found, policy)):
        assert f"{wrong.sum():,} of {len(wrong):,}" in text
        assert ("at most 5% have a wrong automated value" in text) == (per == "document")


def test_a_field_without_a_label_counts_against_its_document():
    table = fields(0, 1500, lambda sure: 0)
    assert truing.fit(table, **WHOLE).certificate.automation_rate == 1
    unlabelled = pl.when(col("document") % 2 == 0).then("expected")
    half = truing.fit(table.with_columns(expected=unlabelled), blank="unlabelled", **WHOLE)
    assert (half.certificate.automation_rate, half.certificate.limits[0].documents) == (1, 750)
    partly = table.with_columns(expected=pl.when(col("id") % FIELDS > 0).then("expected"))
    policy = truing.fit(partly, blank="unlabelled", **WHOLE)
    assert (policy.certified, policy.certificate.unlabelled_fields) == (False, 1500)
    assert "label documents whole" in " ".join(str(policy).split())


def test_documents_are_weighed_whole():
    # The heavy documents are the bad ones, and are few in the sample.
    good, bad = fields(0, 3000, lambda sure: 0), fields(1, 100, lambda sure: 0.5)
    bad = bad.with_columns(col("id", "document") + 10**6, weight=30)
    table = pl.concat([good.with_columns(weight=1), bad])
    assert truing.fit(table.drop("weight"), **WHOLE).certified
    assert not truing.fit(table, **WHOLE).certified
    with pytest.raises(InputError, match="not drawn together"):
        truing.fit(table.with_columns(weight=col("id") % 2 + 1), **WHOLE)


def test_the_documents_of_one_customer_are_related():
    table = fields(0, 1500, lambda sure: 0).with_columns(customer=col("document") % 30)
    [limit] = truing.fit(table, **WHOLE).certificate.limits
    assert (limit.clusters, limit.shortfall.reason) == (30, "too_few_clusters")


def test_the_latest_documents_are_tested_on_their_own():
    early, late = fields(0, 3000, lambda sure: 0), fields(1, 200, lambda sure: 0.04)
    table = pl.concat([early, late.with_columns(col("id", "document") + 10**6)])
    hour = pl.datetime(2025, 1, 1) + pl.duration(minutes=pl.int_range(pl.len()))
    [limit] = truing.fit(table.with_columns(time=hour), **WHOLE).certificate.limits
    assert limit.latest.error.estimate > 0.08


def test_the_tally_at_each_threshold_is_that_of_the_documents_then():
    rng = np.random.default_rng(0)
    document, score, wrong = rng.integers(60, size=300), rng.random(300), rng.random(300) < 0.2
    found, cuts = Documents.of(document, score, wrong), np.array([0.95, 0.7, 0.3, 0])
    weights, cluster = rng.uniform(1, 5, len(found.top)), rng.integers(20, size=len(found.top))
    tally = found.tally_above(cuts, weights, cluster)
    for at, cut in enumerate(cuts):
        kept = np.unique(found.of_row[score >= cut])
        hit = np.isin(kept, found.of_row[wrong & (score >= cut)])
        wanted = Tally.by_group(np.zeros(len(kept), int), 1, hit, weights[kept], cluster[kept])
        assert tally.at(at) == pytest.approx(wanted.at(0))


def test_what_cannot_be_certified_per_document_is_refused(open_ledger):
    table = fields(0, 300)
    named = table.rename({"document": "scan"})
    policy = truing.fit(named, document="scan", model="m", **WHOLE)
    assert policy.certificate.limits == truing.fit(table, **WHOLE).certificate.limits
    gap = table.with_columns(document=pl.when(col("id") > 0).then("document"))
    for rows, options, reason in (
        (named, WHOLE, "--document"),
        (gap, WHOLE, "in every row"),
        (table, {"per": "document"}, "one rate"),
        (table, WHOLE | {"max_error": {"1": "5%"}}, "one rate"),
        (table, WHOLE | {"per": "page"}, "per cannot be"),
    ):
        with pytest.raises(InputError, match=reason):
            truing.evaluate(rows, **options)
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {"q": {"kind": "choice", "labels": [0, 1, 2]}}})
    with pytest.raises(InputError, match="per document"):
        ledger.publish("q", policy, **OWNER)


def test_a_failure_per_field_says_what_a_stricter_try_per_document_would_give():
    def fitted(rows, **options):
        policy = truing.fit(rows, max_error="5%", method="none", **options)
        return policy, " ".join(str(policy).split())

    # One long document could spoil a share of the fields, and is still only one document.
    clean = fields(0, 400, lambda sure: 0).with_columns(col("document").clip(lower_bound=30))
    policy, said = fitted(clean)
    assert not policy.certified and "With --per document --confidence-level 99.9%, these" in said
    retried, _ = fitted(clean, per="document", confidence_level="99.9%")
    assert retried.certificate.automation_rate == policy.certificate.per_document_rate == 1
    bad = fields(0, 300, lambda sure: 0.06)
    assert "do not certify that either" in fitted(bad)[1]
    for _, said in (fitted(bad, per="document"), fitted(bad.drop("document")), fitted(bad[:80])):
        assert "Nothing is certified" in said and "--per document" not in said


def test_no_try_per_document_is_advised_that_would_not_pass():
    clean = fields(0, 400, lambda sure: 0).with_columns(col("document").clip(lower_bound=30))
    # Each document shares a customer with the next, so that per document all are related.
    chained = clean.with_columns(customer_id=(col("id").clip(lower_bound=122) + 2) // FIELDS)
    retried = truing.evaluate(chained, **WHOLE, confidence_level="99.9%").certificate
    advised = truing.evaluate(chained, max_error="5%").certificate.per_document_rate
    assert advised == retried.automation_rate == 0
    stray = clean.with_columns(pl.when(col("id") != 1000).then("document"))
    with pytest.raises(InputError, match="needs it in every row"):
        truing.evaluate(stray, **WHOLE)
    assert truing.evaluate(stray, max_error="5%").certificate.per_document_rate is None


def test_no_try_per_document_is_advised_on_labels_that_it_would_refuse():
    long = fields(0, 400, lambda sure: 0).with_columns(col("document").clip(lower_bound=30))
    short = fields(1, 400).with_columns(id=col("id") + 2000, document=col("id") + 2000)
    table = pl.concat([long, short.with_columns(expected=pl.lit(None, pl.Int64))])
    assert "number of fields" in truing.evaluate(table, **WHOLE).no_certificate
    assert truing.evaluate(table, max_error="5%").certificate.per_document_rate is None


def needing_nobody(routed):
    return routed.group_by("document").agg((col("route") == "automate").all())["route"]


@pytest.mark.parametrize("goal", [WHOLE, {"max_error": "2%"}, {"threshold": 0.3}])
def test_the_summaries_count_the_documents_that_need_no_person(goal):
    table = fields(0, 1000)
    policy = truing.fit(table, **goal)
    wanted = needing_nobody(truing.apply(policy, table)).sum()
    seen = policy.evidence["fit"]["untouched"]
    assert (seen["count"], seen["total"]) == (wanted, 1000) and 0 < wanted < 1000
    results = [policy] if "threshold" in goal else [policy, truing.evaluate(table, **goal)]
    for result in results:
        assert f"{wanted} of 1,000" in " ".join(str(result).split())


def test_documents_are_not_counted_if_some_fields_name_none(tmp_path):
    table = fields(0, 1000).with_columns(document=pl.when(col("id") % 3 > 0).then("document"))
    policy = truing.fit(table, threshold=0.3)
    assert policy.evidence["fit"]["untouched"] is None
    assert truing.apply(policy, table, tmp_path / "out.csv").documents is None


def test_fields_that_were_sampled_apart_say_nothing_of_whole_documents():
    table = fields(0, 1000).with_columns(weight=1 + col("id") % 2)
    found = truing.evaluate(table, max_error="2%")
    assert found.automated and found.untouched is None


def test_a_threshold_per_document_is_drawn_on_the_curve_for_documents():
    table = fields(0, 1000)
    found = truing.evaluate(table, **WHOLE)
    for cut in found.document_curve[::10]:
        assert cut.error.estimate == pytest.approx(wrong_documents(table, cut.threshold).mean())
    traces = trade_off({"": found}, None).figure["data"]
    named = {trace["name"]: trace for trace in traces if trace.get("name")}
    line, [dot] = named["Documents with anything automated"], traces[-1:]
    assert dot["y"][0] == pytest.approx(np.interp(dot["x"][0], line["x"], line["y"]), abs=1e-4)
    assert not truing.evaluate(table, max_error="2%").document_curve


@pytest.mark.parametrize("source", ["fields.csv", "parts"])
def test_apply_counts_documents_whose_fields_lie_apart_as_fit_does(source, tmp_path):
    name = pl.when(col("id") % 2 == 0).then(pl.lit("R-")).otherwise(pl.lit(" r-"))
    table = fields(0, 300).sample(fraction=1, shuffle=True, seed=0)
    table = table.with_columns(sheet=name + col("document").cast(str))
    table = table.with_columns(document=pl.lit("receipt"))  # a type, and no id
    table.write_csv(tmp_path / "fields.csv")
    (tmp_path / "parts").mkdir()
    for at, part in enumerate(table.iter_slices(500)):
        part.write_parquet(tmp_path / "parts" / f"{at}.parquet")
    policy = truing.fit(table, threshold=0.3, document="sheet")
    seen, paths = policy.evidence["fit"]["untouched"], (tmp_path / source, tmp_path / "out.csv")
    applied = truing.apply(policy, *paths, document="sheet")
    assert (applied.untouched, applied.documents) == (seen["count"], seen["total"])
    assert f"automated in {seen['count']} of 300 documents" in " ".join(str(applied).split())
    assert truing.apply(policy, *paths).documents is None
