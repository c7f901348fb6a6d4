import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec.structs import replace
from scipy.special import expit, logit
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression

import truing
from benchmarks.evidence import signals as simulated
from benchmarks.populations import worst_cases_with_signals
from truing.analysis.examples import messages, totals
from truing.analysis.signals.learn import learn_ranker
from truing.errors import InputError
from truing.inputs.read import read_scored
from truing.inputs.table import read_table
from truing.policy.signals import agreement
from truing.stats.logistic import fit_logistic

TOTALS = totals(3000)
NAMES = ["second_agrees", "source", "pages", "format"]
ASKED = {"max_error": "2%", "field_type": "money"}
POLICY = truing.fit(TOTALS, signals=NAMES, **ASKED)
MESSAGES = messages(1500).drop("time", "text")
RIGHT = pl.col("expected") == pl.col("predicted")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def said(result):
    return " ".join(str(result).split())


def automated(policy, table):
    return (truing.apply(policy, table)["route"] == "automate").to_numpy()


def finish(table, truth, folder="sample", **options):
    result = truing.sample(table, folder, sheet_format="csv", **options)
    while result.status == "waiting":
        sheet = read_table(result.sheet).frame
        sheet.with_columns(label=pl.col("id").replace_strict(truth)).write_csv(result.sheet)
        result = truing.sample(table, folder)
    return result


def test_the_regression_is_scikit_learns_and_leaves_rows_out_as_refitting_does():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=(300, 2)), rng.integers(8, size=300)
    y = rng.random(300) < expit(1 + x[:, 0] - group / 4)
    terms = np.column_stack([np.tile([0, 1, 2], (300, 1)), 3 + group])
    values = np.column_stack([np.ones(300), x, np.ones(300)])
    priors = np.zeros(11), np.array([3, 1, 0.5, *[1] * 8])
    found = fit_logistic(terms, values, y, *priors)
    dense = np.column_stack([np.ones(300), x, np.eye(8)[group]]) * priors[1]
    theirs = LogisticRegression(C=1, fit_intercept=False, tol=1e-10, solver="newton-cg")
    assert found.weights == pytest.approx(theirs.fit(dense, y).coef_[0] * priors[1], abs=1e-5)
    for row in range(10):
        others = np.arange(300) != row
        refit = fit_logistic(terms[others], values[others], y[others], *priors).weights
        assert found.left_out[row] == pytest.approx(refit[terms[row]] @ values[row], abs=0.02)


def test_signals_automate_more_within_the_tolerance_and_the_result_says_why():
    plain, fresh = truing.fit(TOTALS, **ASKED), totals(20_000, seed=1)
    acted = automated(POLICY, fresh)
    assert acted.mean() > automated(plain, fresh).mean() + 0.3
    assert fresh.filter(acted).select(~RIGHT).mean().item() <= 0.02
    certificate, learning = POLICY.certificate, POLICY.certificate.learning
    assert certificate.automation_rate == pytest.approx(automated(POLICY, TOTALS).mean())
    assert learning.without == plain.certificate.automation_rate
    assert learning.lacking == pytest.approx(TOTALS["second_agrees"].is_null().mean())
    assert learning.trained_on + certificate.labels == TOTALS["second_agrees"].count()
    assert "“second_agrees” (more errors where it is false)" in said(POLICY)
    assert "no clear help from “pages”" in said(POLICY)
    assert POLICY.threshold is None and POLICY.signals == ("second_agrees", "source", "pages")


def test_a_report_and_a_shuffled_file_give_the_same_certificate():
    found = truing.evaluate(TOTALS, signals=",".join(NAMES), by="pages", **ASKED)
    assert (found.certificate, found.ranker) == (POLICY.certificate, POLICY.ranker)
    assert found.automated.share.estimate == pytest.approx(POLICY.certificate.automation_rate)
    assert found.automated.error.total == found.certificate.limits[0].error.total
    assert "Automate at a ranker's score of" in said(found)
    shuffled = TOTALS.sample(fraction=1, shuffle=True, seed=1)
    assert truing.fit(shuffled, signals=NAMES, **ASKED).ranker == POLICY.ranker


def test_the_policy_file_can_be_worked_out_by_hand_and_not_edited():
    stored = json.loads(POLICY.to_json())
    ranker = stored["ranker"]
    agrees, source, pages, well_formed = ranker["signals"]
    values = [(ranker["confidence"], logit(0.9)), (agrees, 1), (pages, np.log(3)), (well_formed, 1)]
    odds = ranker["intercept"] + source["offsets"]["photo"]
    odds += sum(term["weight"] * (value - term["mean"]) / term["sd"] for term, value in values)
    signals = {"second_agrees": True, "source": "photo", "pages": 2}
    item = {"predicted": "12.50", "confidence": 0.9, "signals": signals}
    assert POLICY.decide(**item).ranker_score == pytest.approx(expit(odds), abs=1e-8)
    parts = POLICY.explain(**item)
    assert sum(each.log_odds for each in parts) == pytest.approx(odds - ranker["intercept"])
    assert ("source", "photo", source["offsets"]["photo"]) in parts
    source["offsets"]["photo"] = 0
    for changed in (stored, stored | {"ranker": None}):
        with pytest.raises(InputError, match="exact ranker"):
            truing.Policy.from_json(json.dumps(changed))


UNTIDY = {
    "second_agrees": ["TRUE", "true", " yes", "1", "1.0", "No", "0", "", "NA", "maybe", "2"],
    "source": ["pdf", " PDF ", "Photo", "fax", "7", "", "n/a"],
    "pages": ["1", " 2 ", "3.0", "1e1", "2,5", "1,250.0", "", "many", "-1", "inf", "nan", "50%"],
}


@pytest.mark.parametrize("junk", [True, False])
def test_untidy_signals_get_the_same_route_in_a_file_and_in_a_call(junk):
    rng = np.random.default_rng(0)
    table = totals(600, seed=2).with_columns(
        pl.Series(name, rng.choice([v for v in values if junk or v != "many"], 600))
        for name, values in UNTIDY.items()
    )
    table.write_csv("untidy.csv")
    applied = truing.apply(POLICY, "untidy.csv", "routed.parquet")
    routed, lacking = pl.read_parquet("routed.parquet"), 0
    for row, found in zip(table.rows(named=True), routed.rows(named=True), strict=True):
        one = POLICY.decide(predicted=row["predicted"], confidence=row["confidence"], signals=row)
        assert (one.route, one.ranker_score) == (found["route"], found["ranker_score"])
        unread = (
            row["second_agrees"] in ("", "NA", "maybe", "2")
            or row["source"] in ("", "n/a")
            or row["pages"] in ("", "many", "-1", "inf", "nan")
        )
        assert unread == (one.ranker_score is None) == (one.outside is not None)
        assert one.route == "manual" or not unread
        lacking += unread
    assert applied.lacking_signal == lacking and applied.automate > 30


def test_a_second_opinion_in_another_form_is_no_disagreement():
    table = MESSAGES.with_columns(pl.col("expected", "predicted") + "_team")
    copies = pl.int_range(pl.len()) % 5 == 0
    table = table.with_columns(second=pl.when(copies).then("predicted").otherwise("expected"))
    policy = truing.fit(table, max_error="3%", signals="second")
    assert policy.ranker.signals[0].scale == "agrees"
    spaced = table.with_columns(pl.col("second").str.replace("_", " "))
    scores = [truing.apply(policy, each)["ranker_score"] for each in (table, spaced)]
    assert scores[0].equals(scores[1]) and not scores[0].has_nulls()
    with pytest.raises(InputError, match=r"1,500 of 1,500 .* 'second' cannot be read"):
        truing.apply(policy, table.with_columns(second=RIGHT))
    item = {"predicted": table["predicted"][0], "confidence": 0.99}
    assert "'second'" in policy.decide(**item, signals={"second": True}).outside
    some = table.with_columns(second=pl.when(copies).then(pl.lit("eh")).otherwise("second"))
    assert "'second' is missing or cannot be read: 300" in said(truing.apply(policy, some, "o.csv"))


def test_a_second_opinion_of_a_date_is_compared_as_a_date():
    day = truing.Question(kind="field", field_type="date", locale="en_GB")
    found = [agreement(day, each, "2026-04-03") for each in ("03/04/2026", "04/03/2026", "TRUE")]
    assert found == pytest.approx([1, 0, np.nan], nan_ok=True)


def test_a_file_with_decimal_commas_gives_the_same_scores():
    table = (
        totals(300).drop("expected").with_columns(pl.col("pages") + 0.125, predicted=pl.lit("7"))
    )
    table.write_csv("commas.csv", separator=";", decimal_comma=True)
    scores = [truing.apply(POLICY, each)["ranker_score"] for each in (table, "commas.csv")]
    assert scores[0].equals(scores[1])


def test_a_value_means_the_same_in_any_type():
    def score(**signals):
        usual = {"second_agrees": True, "source": "pdf", "pages": 2}
        return POLICY.decide(predicted="1.00", confidence=0.9, signals=usual | signals).ranker_score

    assert {score(second_agrees=each) for each in (1, 1.0, np.True_, "Yes")} == {score()}
    assert {score(pages=each) for each in ("2", 2.0, np.float32(2), np.int8(2))} == {score()}
    blanks = (None, np.nan, pd.NA, " ", np.float32("nan"))
    assert {score(**{name: each}) for each in blanks for name in POLICY.signals} == {None}
    assert POLICY.decide(predicted="1.00", confidence=1).route == "manual"
    with pytest.raises(InputError, match="one word or number"):
        score(source=["pdf"])
    frame = TOTALS.to_pandas().astype({"source": "category", "pages": "float32"})
    assert list(truing.apply(POLICY, frame)["route"] == "automate") == [*automated(POLICY, TOTALS)]


def test_untidy_spellings_teach_what_tidy_ones_do():
    odd = pl.int_range(pl.len()) % 3 == 0
    words = pl.col("second_agrees").replace_strict({True: "YES", False: "0"})
    untidy = TOTALS.with_columns(
        second_agrees=pl.when(odd).then(words).otherwise(pl.col("second_agrees").cast(pl.String)),
        source=pl.when(odd).then(pl.col("source").str.to_uppercase()).otherwise("source"),
        pages=" " + pl.col("pages").cast(pl.String),
    )
    rows, right = np.arange(600), TOTALS.select(RIGHT).to_series().to_numpy()[:600]
    tidy, messy = (
        learn_ranker(read_scored(each, signals=NAMES[:3]), rows, right, NAMES[:3]).ranker
        for each in (TOTALS, untidy)
    )
    assert tidy == messy


def test_the_built_in_signals_need_no_column():
    rng, labels = np.random.default_rng(0), np.array(["a", "bb", "ccc"])
    vectors = rng.dirichlet([0.4] * 3, 2000).round(4)
    said = vectors.argmax(axis=1)
    right = rng.random(2000) < np.where(said == 2, 0.6, 1)
    table = pl.DataFrame(
        {f"p_{label}": vectors[:, at] for at, label in enumerate(labels)}
        | {"expected": labels[np.where(right, said, said - 1)], "p_other": rng.random(2000)}
    )
    policy = truing.fit(table, max_error="3%", signals="answer,Margin,length,p_other")
    assert policy.signals == ("p_other",) and policy.question.labels == (*labels,)
    scores = truing.apply(policy, table)["ranker_score"]
    for at in range(200):
        one = policy.decide(probabilities=vectors[at], signals={"P_other": table["p_other"][at]})
        assert one.ranker_score == scores[at]
    acted = automated(policy, table)
    assert acted[said != 2].mean() > 0.95 and acted[said == 2].mean() < 0.2
    assert "'margin'" in policy.decide(predicted="a", confidence=1, signals={"p_other": 1}).outside
    with pytest.raises(InputError, match="own probabilities"):
        truing.fit(table.drop("p_other"), max_error="3%", signals="p_a")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"signals": "chanel"}, "no column 'chanel'.*channel"),
        ({"signals": "margin"}, "each label's probability"),
        ({"signals": "format"}, "--field-type"),
        ({"signals": "empty"}, "empty in every row"),
        ({"signals": "expected"}, "column of labels"),
        ({"signals": "channel", "max_error": None}, "--max-error"),
    ],
)
def test_a_signal_that_cannot_be_used_is_refused(options, error):
    with pytest.raises(InputError, match=error):
        truing.fit(MESSAGES.with_columns(empty=None), **{"max_error": "5%"} | options)


NOISE = pl.Series(np.random.default_rng(0).random(len(MESSAGES)))
LEAKS = {
    "a copy": pl.col("expected").str.to_uppercase(),
    "recoded": pl.col("expected").rank("dense") * 7,
    "a copy with gaps": pl.when(NOISE < 0.7).then("expected"),
    "was right": pl.when(RIGHT).then(pl.lit("fine")).otherwise(pl.lit("redo")),
    "minutes spent": (~RIGHT).cast(int) * 5 + NOISE,
    "filled where right": pl.when(RIGHT).then(NOISE),
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
@pytest.mark.parametrize("call", [truing.fit, truing.evaluate])
def test_a_signal_that_gives_away_the_truth_is_refused(call, leak):
    with pytest.raises(InputError, match="'hint' gives away the truth"):
        call(MESSAGES.with_columns(hint=leak), max_error="5%", signals=["channel", "hint"])


def test_other_forms_of_the_truth_are_refused():
    partly = MESSAGES.with_columns(pl.when(NOISE < 0.5).then(pl.col("expected", "channel")))
    with pytest.raises(InputError, match="only where there is a label"):
        truing.fit(partly, max_error="5%", signals="channel")
    with pytest.raises(InputError, match="repeats the true value"):
        truing.fit(TOTALS.with_columns(paid="$" + pl.col("expected")), signals="paid", **ASKED)
    pool = MESSAGES.with_columns(hint="expected")
    with pytest.raises(InputError, match="gives away"):
        truing.sample(pool, "sample", max_error="5%", budget=1000, signals="hint")


def test_a_strong_second_model_and_repeated_items_are_not_taken_for_the_truth():
    second = pl.when(NOISE < 0.995).then("expected").otherwise(pl.lit("sales"))
    table = MESSAGES.with_columns(second=second, agrees=second == pl.col("predicted"), own=NOISE)
    repeated = table.drop("id").sample(6000, with_replacement=True, seed=0)
    for each in (table, repeated):
        policy = truing.fit(each, max_error="2%", signals="second,agrees,own")
        helping = {each.name for each in policy.certificate.learning.signals if each.helps}
        assert helping == {"second", "agrees"} and policy.ranker


def same_in_a_call(policy, table):
    for row in truing.apply(policy, table.head(150)).rows(named=True):
        one = policy.decide(predicted=row["predicted"], confidence=row["confidence"], signals=row)
        assert one.ranker_score == row["ranker_score"]


def test_a_second_models_answer_is_worth_as_much_as_whether_it_agrees():
    second = pl.when(NOISE < 0.85).then("expected").when(NOISE < 0.99).then(pl.lit("sales"))
    table = MESSAGES.with_columns(
        second=second.str.to_uppercase(), agrees=second == pl.col("predicted")
    )
    [opinion], [flag] = (learnt(table, name).ranker.signals for name in ("second", "agrees"))
    assert replace(opinion, name="agrees", scale="true_false") == flag
    ours = truing.fit(table, max_error="2%", signals="second")
    assert "“second” (more errors where it is another answer)" in said(ours)
    same_in_a_call(ours, table)


def learnt(table, *names):
    scored = read_scored(table, signals=names)
    return learn_ranker(scored, np.arange(len(scored)), scored.correct == 1, names)


def test_numbers_that_are_codes_are_a_category_and_a_count_is_not():
    shop = pl.col("source").replace_strict({"pdf": 101, "photo": 102, "scan": 103})
    found = learnt(TOTALS.with_columns(shop=shop), "shop", "pages").ranker.signals
    [words] = learnt(TOTALS, "source").ranker.signals
    assert found[0].offset("102.0") == pytest.approx(words.offsets["photo"], abs=0.02)
    assert found[1].scale == "log"


def test_na_among_codes_is_a_code_even_in_a_file_of_nothing_else():
    region = pl.col("source").replace_strict({"pdf": "NA", "photo": "APAC", "scan": "EU"})
    table = TOTALS.with_columns(region=region)
    table.write_csv("regions.csv")
    table.filter(region="NA").write_csv("na.csv")
    policy = truing.fit("regions.csv", signals="second_agrees,region,pages,format", **ASKED)
    assert policy.certificate.learning.lacking == POLICY.certificate.learning.lacking
    assert automated(policy, "na.csv").mean() > 0.8
    same_in_a_call(policy, table)
    blanks = TOTALS.with_columns(pl.col("source").replace("pdf", "NA"))
    assert np.isnan(learnt(blanks, "source").ranker.signals[0].offset("NA"))


def test_a_useless_signal_with_gaps_sends_nothing_to_people():
    table = TOTALS.with_columns(gappy=pl.when(pl.int_range(pl.len()) % 2 == 0).then("pages"))
    policy = truing.fit(table, signals=[*NAMES, "gappy"], **ASKED)
    assert policy.signals == POLICY.signals and "“gappy”" in said(policy)
    assert policy.certificate.automation_rate > POLICY.certificate.automation_rate - 0.05
    assert len(truing.apply(policy, table, signals="gappy")) == len(table)


def test_a_signal_is_not_turned_round_by_another_that_says_the_same():
    rng = np.random.default_rng(0)
    sure, noise = rng.normal(size=(2, 2000))
    table = {"confidence": rng.uniform(0.5, 1, 2000), "correct": rng.random(2000) < expit(2 * sure)}
    table |= {"second": expit(sure + noise / 2), "agrees": sure + noise > 0}
    found = learnt(pl.DataFrame(table), "second", "agrees")
    assert [each.finding for each in found.worth] == ["low", "false"]
    assert all(term.weight > 0 for term in found.ranker.signals)


def test_labels_that_were_chosen_by_a_signal_certify_nothing():
    chosen = TOTALS.with_columns(pl.when(pl.col("source") != "photo").then("expected"))
    with pytest.raises(InputError, match="not a random sample: source is 'photo'"):
        truing.fit(chosen, signals="source", blank="unlabelled", **ASKED)


def test_the_raw_score_is_kept_where_it_does_better():
    table = MESSAGES.with_columns(gappy=pl.when(NOISE < 0.5).then(NOISE))
    policy = truing.fit(table, max_error="5%", signals="gappy")
    at_half_the_risk = truing.fit(table, max_error="5%", confidence_level="97.5%")
    assert policy.ranker is None and policy.threshold == at_half_the_risk.threshold is not None
    assert "The raw confidence is kept" in said(policy)
    assert len(truing.apply(policy, MESSAGES, signals="gappy")) == len(MESSAGES)
    few = truing.fit(MESSAGES.head(150), max_error="10%", signals="channel")
    assert few.threshold == truing.fit(MESSAGES.head(150), max_error="10%").threshold
    assert "signals were not used" in said(few)


def test_scopes_filters_and_rules_hold_beside_a_ranker():
    table, fresh = totals(6000), totals(20_000, seed=1)
    options = {"signals": NAMES, "field_type": "money"}
    each = truing.fit(table, max_error=["3%", "source:pdf=1%"], **options)
    acted = fresh.filter(automated(each, fresh))
    assert each.ranker and acted.filter(source="pdf").select(~RIGHT).mean().item() <= 0.01
    scans = truing.fit(table, max_error="2%", where="source=scan", **options)
    assert scans.ranker and {*fresh.filter(automated(scans, fresh))["source"]} == {"scan"}
    for rule in ({"threshold": 0.9}, {"error_cost": 10, "review_cost": 1}):
        capped = truing.fit(table, max_error="2%", **rule, **options)
        allowed = automated(replace(capped, ranker=None, certificate=None), fresh)
        acted = automated(capped, fresh)
        assert capped.ranker and acted.mean() > 0.4 and not (acted & ~allowed).any()
        assert fresh.filter(acted).select(~RIGHT).mean().item() <= 0.02


def flat(rng, rows, kind):
    """Traffic in which every threshold on any score is just over a tolerance of 10%."""
    table = {"confidence": rng.uniform(0.5, 1, rows), "correct": rng.random(rows) >= 0.101}
    table |= {"shop": np.char.add("s", rng.integers(40, size=rows).astype(str))}
    table |= {"noise": rng.normal(size=rows)}
    if kind == "clusters":  # Four rows share their fate, and a signal that names them.
        table = {name: each[: rows // 4].repeat(4) for name, each in table.items()}
        table |= {"confidence": rng.uniform(0.5, 1, rows), "document": np.arange(rows) // 4}
        table |= {"shop": np.char.add("s", (np.arange(rows) // 8).astype(str))}
    if kind == "weights":  # Right answers are drawn three times as often as wrong ones.
        correct = rng.random(rows) >= 0.101 / (0.101 + 3 * 0.899)
        table |= {"correct": correct, "weight": np.where(correct, 1.0, 3.0)}
    return pl.DataFrame(table)


@pytest.mark.parametrize("kind", ["plain", "clusters", "weights"])
def test_useless_signals_certify_no_more_often_than_the_risk(kind):
    rng, runs = np.random.default_rng(1), 50
    tables = [flat(rng, 800, kind) for _ in range(runs)]
    broken = sum(truing.fit(t, max_error="10%", signals="shop,noise").certified for t in tables)
    assert broken <= binom.ppf(0.99, runs, 0.05)


def test_certifying_on_the_training_labels_would_fail_that():
    rng, broken = np.random.default_rng(1), 0
    for _ in range(10):
        scored = read_scored(flat(rng, 800, "plain"), signals=["shop", "noise"])
        ranker = learn_ranker(scored, np.arange(800), scored.correct == 1, scored.signals).ranker
        found = truing.certify(ranker.score_all(scored), scored.correct, max_error="10%")
        broken += found.threshold is not None
    assert broken >= 5


def test_a_sample_learns_from_its_first_round_and_certifies_on_the_others():
    pool, fresh = totals(6000, seed=3), totals(20_000, seed=1)
    truth, scores = dict(pool.select("id", "expected").rows()), pool.drop("expected")
    done = finish(scores, truth, budget=1500, seed=1, signals=NAMES, **ASKED)
    plain = finish(scores, truth, "plain", budget=1500, seed=1, **ASKED)
    policy, certificate = truing.Policy.load(done.output), done.certificate
    assert done.rounds[0].items == 300
    assert certificate.labels == sum(each.items for each in done.rounds[1:]) <= 1200
    assert certificate.automation_rate == pytest.approx(automated(policy, pool).mean())
    assert certificate.automation_rate > plain.certificate.automation_rate + 0.3
    assert fresh.filter(automated(policy, fresh)).select(~RIGHT).mean().item() <= 0.02
    first = pool.filter(pl.col("id").is_in(pl.read_csv("sample/round-1.csv")["id"].to_list()))
    items, ours, theirs = certificate.learning.first_round
    assert items == pytest.approx(automated(policy, first).sum(), abs=10)
    assert theirs == first.top_k(items, by="confidence").select(~RIGHT).sum().item() > 2 * ours
    assert f"{ours} had a wrong answer, against {theirs} among" in said(done)
    assert "second_agrees" not in Path("sample/round-2.csv").read_text()
    assert truing.sample(scores, "sample", signals=NAMES) == done
    with pytest.raises(InputError, match="their signals"):
        truing.sample(scores.with_columns(pl.col("source").reverse()), "sample")
    with pytest.raises(InputError, match="part-way"):
        truing.sample(scores, "sample", signals="source")


def test_a_sample_with_useless_signals_certifies_no_more_often_than_the_risk():
    rng, runs, population = np.random.default_rng(0), 40, worst_cases_with_signals(0.1, 5000)[-1]
    broken = sum(simulated.sample(rng, population, 0.1, 500)[1] for _ in range(runs))
    assert broken <= binom.ppf(0.99, runs, 0.05)


def test_a_sample_drops_a_leak_that_its_labels_reveal_and_a_signal_that_most_items_lack():
    pool = messages(5000).with_columns(
        hint=pl.col("expected").str.reverse(),
        gappy=pl.when(pl.int_range(pl.len()) % 2 == 0).then("channel"),
    )
    truth = dict(pool.select("id", "expected").rows())
    options = {"budget": 1500, "seed": 1, "max_error": "5%", "signals": "hint,gappy"}
    done = finish(pool.drop("expected"), truth, **options)
    assert done.certificate.learning.refused == ("hint",) and "was refused" in said(done)
    assert truing.Policy.load(done.output).threshold and done.certificate.automation_rate > 0.75


def test_the_commands_take_signals_and_other_commands_read_them(cli):
    TOTALS.write_csv("totals.csv")
    asked = ("--max-error", "2%", "--field-type", "money", "--signals", "second_agrees,source")
    cli("report", "totals.csv", *asked, "--html", "report.html")
    cli("fit", "totals.csv", *asked, "--signals", "pages,format", "-o", "policy.json")
    assert truing.Policy.load("policy.json").ranker == POLICY.ranker
    TOTALS.rename({"source": "origin"}).write_csv("renamed.csv")
    cli("apply", "policy.json", "renamed.csv", "--signals", "source=origin,pages", "-o", "out.csv")
    assert [*(pl.read_csv("out.csv")["route"] == "automate")] == [*automated(POLICY, TOTALS)]
    with pytest.raises(InputError, match="no column 'source'"):
        truing.apply(POLICY, "renamed.csv")
    with pytest.raises(InputError, match="no signal 'sorce'"):
        truing.apply(POLICY, "totals.csv", signals="sorce")
    drift = truing.drift_table("totals.csv", "totals.csv", policy=POLICY)
    sent = drift.periods[0].flagged.current.estimate
    assert sent == pytest.approx(1 - POLICY.certificate.automation_rate)
