"""Certificates from files with blanks, filters, related rows, a late rise or a rare answer."""

import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import truing
from truing import InputError
from truing.analysis.holdout import split_rows
from truing.analysis.sampling.search import unrelated_rows
from truing.inputs.read import read_scored


def said(result):
    return " ".join(str(result).split())


def choices(rng, wrong, **more):
    """A choice between two equally common answers, whose score says nothing."""
    truth = rng.integers(0, 2, len(wrong))
    names = np.array(["a", "b"])
    score = rng.uniform(0.8, 1, len(wrong)).round(4)
    columns = {"expected": names[truth], "predicted": names[truth ^ wrong], "confidence": score}
    return pl.DataFrame(columns | more)


def with_errors(seed, rows, rate, **more):
    rng = np.random.default_rng(seed)
    return choices(rng, rng.random(rows) < rate, **more)


def certificate(table, **options):
    return truing.evaluate(table, max_error="2%", **options).certificate


def labelled_sample(table, folder, truth="expected", **options):
    """Run a search to its end, with the table's own truths on the sheets."""
    table = table.with_row_index("id")
    while (found := truing.sample(table, folder, seed=1, sheet_format="csv", **options)).sheet:
        sheet = pl.read_csv(found.sheet)
        sheet.with_columns(label=table[truth].gather(sheet["id"])).write_csv(found.sheet)
    return found


def invoices(empty, rows=3000, word=None):
    values = [f"PO{1_000_000 + at}" for at in range(rows)]
    rng = np.random.default_rng(0)
    truths = np.where(rng.permutation(rows) < empty * rows, word, values).tolist()
    return {"expected": truths, "predicted": values, "confidence": rng.uniform(0.8, 1, rows)}


@pytest.mark.parametrize("word", [None, "NA"])
@pytest.mark.parametrize("empty", [0.05, 0.6])
def test_an_empty_truth_beside_a_value_certifies_only_once_it_is_explained(empty, word):
    table = invoices(empty, word=word)
    policy = truing.fit(table, max_error="2%")
    assert (policy.certified, policy.certificate.blanks) == (False, 3000 * empty)
    assert "--blank unlabelled" in said(policy)
    assert truing.fit(table, max_error="2%", blank="unlabelled").certified
    absent = truing.evaluate(table, max_error="2%", blank="absent")
    assert absent.accuracy.estimate == pytest.approx(1 - empty)
    assert not absent.certificate.certified
    assert "--blank" in said(truing.compare(table, table, max_error="2%"))


def test_a_few_blanks_leave_what_holds_either_way_and_a_pool_is_unlabelled():
    few = truing.evaluate(invoices(0.005), max_error="2%")
    assert (few.certificate.automation_rate, few.certificate.limits[0].error.count) == (1, 15)
    assert (few.unlabelled, few.blank, few.accuracy.unresolved) == (15, 15, 15)
    pool = invoices(0.9)
    assert certificate(pool) == certificate(pool, blank="unlabelled")
    assert certificate(pool).certified


@pytest.mark.parametrize(
    ("table", "right"),
    [
        ({"expected": ["a", None, "b", None], "predicted": ["a", "a", "b", "not present"]}, 3),
        ({"correct": [True, None, False, True]}, 2),
    ],
)
def test_an_absent_truth_makes_any_other_answer_wrong(table, right):
    found = truing.evaluate(table | {"confidence": [0.9] * 4}, blank="absent")
    assert (found.accuracy.count, found.accuracy.total) == (right, 4)


@pytest.fixture(scope="module")
def tasks():
    easy, hard = with_errors(0, 1000, 0.002), with_errors(1, 1000, 0.3)
    return pl.concat(
        [easy.with_columns(task=pl.lit("Easy")), hard.with_columns(task=pl.lit("hard"))]
    )


@pytest.mark.parametrize("goal", [{"max_error": "2%"}, {"threshold": 0.8}])
def test_a_policy_sends_rows_outside_its_filter_to_people(tasks, goal, tmp_path):
    truing.fit(tasks, where="task=easy", **goal).save(tmp_path / "policy.json")
    policy = truing.Policy.load(tmp_path / "policy.json")
    assert truing.apply(policy, tasks)["route"].to_list() == ["automate"] * 1000 + ["manual"] * 1000
    item = {"predicted": "a", "confidence": 0.99}
    assert policy.decide(**item, cohorts={"Task": " EASY"}).route == "automate"
    for cohorts in (None, {"task": "hard"}):
        outside = policy.decide(**item, cohorts=cohorts)
        assert (outside.route, outside.certified) == ("manual", False)
        assert "task is 'easy'" in outside.outside
    assert "only for items where task is 'easy'" in said(policy)
    (tmp_path / "in").mkdir()
    for at, part in enumerate(tasks.iter_slices(700)):
        part.write_parquet(tmp_path / "in" / f"{at}.parquet")
    applied = truing.apply(policy, tmp_path / "in", tmp_path / "out.parquet")
    assert (applied.automate, applied.outside) == (1000, 1000)
    for call in (
        lambda table: truing.apply(policy, table),
        lambda table: truing.count_table(table, policy=policy),
        lambda table: truing.drift_table(table, period=500, policy=policy),
    ):
        call(tasks)
        with pytest.raises(InputError, match=r"no column 'task'.*every row would go to a person"):
            call(tasks.drop("task"))


@pytest.mark.parametrize("where", ["model=m", "split=2", "part=test", "month=5", "question=q"])
def test_a_filter_that_only_chooses_rows_is_not_asked_of_new_items(where):
    table, (column, value) = with_errors(0, 1000, 0.002), where.split("=")
    policy = truing.fit(
        table.with_columns(pl.lit(value).alias(column)), max_error="2%", where=where
    )
    assert set(truing.apply(policy, table)["route"]) == {"automate"}
    if column == "question":
        other = table.with_columns(question=pl.lit("another"))
        assert set(truing.apply(policy, other)["route"]) == {"manual"}


def test_a_filter_on_the_answer_is_kept_and_one_on_the_truth_certifies_nothing(tmp_path):
    table = with_errors(0, 2000, 0.002)
    policy = truing.fit(table, max_error="2%", where="predicted=A")
    routes = [policy.decide(predicted=each, confidence=0.99).route for each in "ab"]
    assert routes == ["automate", "manual"]
    assert "by their labels" in truing.evaluate(table, where="expected=a").no_certificate
    with pytest.raises(InputError, match="by their labels"):
        truing.fit(table, max_error="2%", where="expected=a")
    with pytest.raises(InputError, match="by their labels"):
        truing.sample(table, tmp_path, max_error="2%", budget=500, where="expected=a")


def test_a_published_policy_keeps_its_population(tasks):
    with truing.open(":memory:") as ledger:
        ledger.configure({"questions": {"q": {"kind": "choice", "labels": ["a", "b"]}}})
        policy = truing.fit(tasks, max_error="2%", where="task=easy", model="m")
        ledger.publish("q", policy, by="owner", reason="For easy tasks.")
        routes = [
            ledger.decide("q", item=at, model="m", predicted="a", confidence=0.99, cohorts=c).route
            for at, c in enumerate([{"task": "easy"}, {"task": "hard"}, None])
        ]
        assert routes == ["automate", "manual", "manual"]
        some = tasks[995:1005].with_row_index("id", 10).drop("expected")
        decided = ledger.decide_many("q", some, model="m")
        assert decided["route"].to_list() == ["automate"] * 5 + ["manual"] * 5
        assert ledger.verify().ok


def test_a_sample_keeps_its_population(tasks, tmp_path):
    found = labelled_sample(tasks, tmp_path, max_error="2%", budget=500, where="task=easy")
    routes = truing.apply(found.output, tasks)["route"]
    assert ("automate" in routes[:1000], set(routes[1000:])) == (True, {"manual"})
    assert found.certificate.origins[0].door == "sample"


def documents(seed, count, bad, fields=10):
    rng = np.random.default_rng(seed)
    rate = np.where(rng.random(count) < bad, 0.8, 0.002).repeat(fields)
    return choices(rng, rng.random(len(rate)) < rate, document=np.arange(count).repeat(fields))


def test_documents_that_fail_whole_get_no_false_certificates():
    tables = [documents(seed, 160, bad=0.025, fields=40) for seed in range(60)]  # 2.2% wrong
    assert sum(certificate(table).certified for table in tables) <= 5
    assert sum(certificate(table, cluster="").certified for table in tables) > 10
    good = truing.fit(documents(0, 3000, bad=0.01), max_error="2%")
    assert good.certified
    assert "same 'document' are counted as related" in said(good)


def test_copies_count_once_and_other_repeats_are_related():
    table = with_errors(0, 1000, 0.005).with_row_index("id")
    copied = truing.evaluate(pl.concat([table, table[:300], table]), max_error="2%")
    assert (copied.rows, copied.certificate) == (1000, certificate(table))
    fields = documents(0, 200, bad=0.01)
    by_id = certificate(fields.rename({"document": "id"}))
    assert by_id.per_document_rate is None
    assert replace(by_id, per_document_rate=0.0) == certificate(fields)


@pytest.mark.parametrize(
    ("values", "related"),
    [
        (["invoice", "receipt", "letter"], False),
        (["tier 1", "tier 2", "tier 3"], False),
        ([f"c-{at}" for at in range(12)], True),
        (list("abcdefghijklmnopqrstuvwxyz"), True),
    ],
)
def test_a_customer_column_is_used_unasked_only_if_it_holds_ids(values, related):
    scored = read_scored(with_errors(0, 500, 0.1, Customer=np.resize(values, 500)))
    assert (scored.cluster is not None) == related


def test_rows_without_a_customer_are_not_related_to_each_other():
    table = with_errors(0, 6, 0.1, customer=["Ann", "ann ", "NA", "NA", None, ""])
    assert sorted(np.bincount(read_scored(table).cluster)) == [1, 1, 1, 1, 2]


def days(rows):
    return [date(2026, 1, 1) + timedelta(days=360 * at // rows) for at in range(rows)]


@pytest.mark.parametrize("dated", [False, True])
def test_a_cluster_stays_on_one_side_of_the_split(dated):
    customers = np.random.default_rng(0).integers(0, 300, 2000)
    table = with_errors(0, 2000, 0.1, customer=customers, time=days(2000))
    held = split_rows(read_scored(table, needs=["time"] * dated)).held
    assert not set(customers[held]) & set(customers[~held])
    assert 0.2 < held.mean() < 0.4


def test_a_sample_draws_one_row_of_a_document_and_favours_no_size(tmp_path):
    table = documents(0, 2000, bad=0.002)
    found = labelled_sample(table, tmp_path, max_error="2%", budget=600)
    rounds = json.loads((tmp_path / "state.json").read_text())["rounds"]
    drawn = [at // 10 for each in rounds for at in each["positions"]]
    assert found.certificate.certified
    assert len(set(drawn)) == len(drawn)
    with pytest.raises(InputError, match="100 answered items that are unrelated"):
        truing.sample(table[:1000], tmp_path / "few", max_error="2%", budget=600)
    uneven = np.concatenate([np.arange(10_000), 10_000 + np.arange(1000).repeat(10)])
    kept = unrelated_rows(read_scored(with_errors(0, 20_000, 0, document=uneven)), seed=1)
    assert (kept < 10_000).mean() == pytest.approx(0.5, abs=0.03)


def test_a_search_of_thinned_documents_keeps_its_risk():
    def certified(seed, thin):
        scored = read_scored(documents(seed, 300, bad=0.024, fields=20))  # 2.1% wrong
        pool = scored.take(unrelated_rows(scored, seed)) if thin else scored
        found = truing.certify_adaptively(
            pool.confidence, pool.correct.take, max_error="2%", budget=2000, seed=seed
        )
        return found.threshold is not None

    assert sum(certified(seed, thin=True) for seed in range(80)) <= 7
    assert sum(certified(seed, thin=False) for seed in range(80)) > 12


def test_a_search_of_format_1_goes_on_drawing_from_every_row(tmp_path):
    table = documents(0, 100, bad=0)
    options = {"max_error": "2%", "budget": 600}
    first = labelled_sample(table, tmp_path, cluster="", **options)
    state = json.loads((tmp_path / "state.json").read_text())
    state["format"], state["settings"]["reading"] = 1, {}
    (tmp_path / "state.json").write_text(json.dumps(state))
    assert labelled_sample(table, tmp_path, **options).certificate == first.certificate


def year(seed, rows, last_month):
    rng = np.random.default_rng(seed)
    rate = np.where(np.arange(rows) >= rows * 11 / 12, last_month, 0.007)
    return choices(rng, rng.random(rows) < rate, time=days(rows))


def test_a_bad_last_month_is_not_certified_and_a_clean_year_is_as_if_undated(tmp_path):
    bad = [year(seed, 6000, 0.06) for seed in range(20)]
    assert all(certificate(table, time="").certified for table in bad)
    assert not any(certificate(table).certified for table in bad)
    assert "latest rows are worse" in said(truing.fit(bad[0], max_error="2%"))
    for table in (year(seed, 3000, 0.007) for seed in range(30)):
        assert certificate(table).threshold == certificate(table, time="").threshold
    searched = labelled_sample(year(0, 20_000, 0.12), tmp_path, max_error="3%", budget=3000)
    assert not searched.certificate.certified
    assert "latest rows are worse" in said(searched)


def test_the_latest_rows_certify_alone_what_still_holds():
    rng, rows = np.random.default_rng(0), 40_000
    score = rng.uniform(0.8, 1, rows).round(4)
    rate = np.where((np.arange(rows) >= rows * 11 / 12) & (score < 0.88), 0.15, 0.003)
    table = choices(rng, rng.random(rows) < rate, time=days(rows), confidence=score)
    [limit] = certificate(table).limits
    assert 0.865 < limit.threshold < 0.92
    assert limit.origins[0].first_day == limit.latest.since[:10] > "2026-11"


def test_a_time_column_of_durations_is_passed_over():
    table = with_errors(0, 1000, 0.002)
    assert certificate(table.with_columns(time=pl.col("confidence") * 40)) == certificate(table)


def test_a_tolerance_that_no_skill_would_meet_is_called_so(tmp_path):
    table = {"label": [1] * 60 + [0] * 4940, "probability": [0.01] * 5000}
    report = said(truing.evaluate(table, max_error="2%"))
    assert (
        report.index("Always answering “no”") < report.index("60 of the 60") < report.index("Autom")
    )
    assert "misses 60 of the 60 labelled “yes”" in said(truing.evaluate(table))
    assert "misses 60 of the 60" in said(truing.compare(table, table))
    with pytest.raises(InputError, match=r"--max-error no=RATE.*--min-recall"):
        truing.fit(table, max_error="2%")
    with pytest.raises(InputError, match="always answering 'no'"):
        truing.sample(table, tmp_path, max_error="2%", budget=500)
    assert not truing.fit(table, max_error={"no": "0.2%", "yes": "20%"}).certified
    assert truing.fit(table, max_error="2%", min_recall="95%").rule.answer == "yes"


def test_the_first_sentence_counts_the_rare_answers_that_slip_through(tmp_path):
    table = {"label": [1] * 500 + [0] * 4500, "probability": [0.99] * 470 + [0.01] * 4530}
    assert "labels); 30 of the 500 labelled “yes” (6.0%)" in said(truing.fit(table, max_error="2%"))
    assert "labelled “yes”" in said(truing.fit(table, threshold=0.9))
    searched = labelled_sample(pl.DataFrame(table), tmp_path, "label", max_error="2%", budget=900)
    assert "are “yes” and would slip through" in said(searched)
    choice = with_errors(0, 5000, 0.002)
    assert certificate(choice).rare is None
    fraud = pl.when(pl.int_range(5000) < 40).then(pl.lit("fraud")).otherwise("expected")
    assert "40 of the 40 labelled “fraud”" in said(certificate(choice.with_columns(expected=fraud)))


@pytest.mark.parametrize(
    "goal", [{}, {"min_recall": "50%", "flag": "deny"}, {"false_yes": 1, "false_no": 3}]
)
@pytest.mark.parametrize("columns", [[], ["customer"], ["customer", "time"]])
def test_the_order_of_rows_never_changes_a_certificate(examples, goal, columns):
    table = pl.read_csv(examples / "refunds.csv", columns=["label", "p_approve", *columns])
    first, second = (
        truing.fit(rows, max_error="3%", **goal).certificate
        for rows in (table, table.sort("label", "p_approve"))
    )
    assert first.certified
    assert (first.threshold, first.labels, first.origins) == (
        second.threshold,
        second.labels,
        second.origins,
    )


@pytest.mark.parametrize("column", ["account_id", "Customer Name", "invoice_id", "ticket_id"])
def test_twelve_ids_under_a_usual_name_are_not_240_items(column):
    table = {"expected": ["a", "b"] * 120, "predicted": ["a", "b"] * 120, "confidence": [0.9] * 240}
    assert truing.evaluate(table, max_error="10%").certificate.certified
    table[column] = [f"n-{row % 12}" for row in range(240)]
    assert not truing.evaluate(table, max_error="10%").certificate.certified


def test_a_truth_column_with_an_unknown_name_is_asked_for():
    table = {"verdict": ["a", "b"] * 20, "predicted": ["a", "b"] * 20, "confidence": [0.9] * 40}
    assert "--expected" in str(truing.evaluate(table))
    assert "--expected" in str(truing.fit(table, max_error="10%"))
    assert truing.fit(table, max_error="10%", expected="verdict").certified


def test_training_rows_certify_nothing_until_a_filter_chooses():
    table = {
        "split": ["Train"] * 900 + ["test"] * 100,
        "expected": ["a", "b"] * 485 + ["b", "a"] * 15,
        "predicted": ["a", "b"] * 500,
        "confidence": [0.9] * 1000,
    }
    assert "--where 'split=test'" in truing.evaluate(table, max_error="10%").no_certificate
    with pytest.raises(truing.InputError, match="training rows"):
        truing.fit(table, max_error="10%")
    assert not truing.fit(table, max_error="10%", where={"split": "test"}).certified
    assert truing.fit(table, max_error="10%", where={"split": ["train", "test"]}).certified


def test_a_table_without_ids_that_repeats_itself_certifies_nothing():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"correct": [1] * 40, "confidence": rng.uniform(0.9, 1, 40).round(3)})
    copied = pl.concat([table] * 10)
    with pytest.raises(InputError, match="in this table 10 times"):
        truing.fit(copied, max_error="2%")
    assert truing.evaluate(copied, max_error="2%").certificate is None
    assert truing.fit(copied.with_row_index("id"), max_error="2%").certified
