import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import truing
from truing.errors import InputError

LONG = {
    "item": [1, 1, 2, 2, 3, 3, 4, 4],
    "reviewer": ["r10", "r9"] * 4,
    "label": ["yes", "yes", "yes", "yes", "no", "no", "no", "yes"],
}


@pytest.mark.parametrize("dropped", [[], ["truth"]])
def test_the_careless_weather_reviewers_are_noticed_but_not_the_quick_one(real_data, dropped):
    report = truing.reviewers(pl.read_parquet(real_data("crowd_ratings_timed")).drop(dropped))
    movies, weather = report.questions
    assert [round(each.alpha.estimate, 4) for each in (movies, weather)] == [0.7377, 0.5209]
    signs = {each.name: each.sign.kind for each in weather.reviewers if each.sign}
    assert signs == {"74": "one_answer", "27": "one_answer", "0": "guessing"}
    assert "79" not in report.careless
    assert "(5 left out)" in report.notes[0]


def test_each_pair_gets_the_kappa_of_its_shared_items(examples):
    table = pl.read_csv(examples / "ratings.csv")
    wide = table.pivot("reviewer", index="item", values="label")
    (question,) = truing.reviewers(table).questions
    assert len(question.pairs) == 15
    for pair in question.pairs:
        theirs = truing.kappa(wide[pair.first], wide[pair.second])
        assert (pair.kappa.items, pair.kappa.lower) == pytest.approx((theirs.items, theirs.lower))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LONG | {"label": ["Yes", " YES", "TRUE", "1", "No", "0", "false", "1.0"]}, {}),
        (LONG | {"item": ["a", " a", "A", "A", "b", "b ", "c", "c"]}, {}),
        ({"task": LONG["item"], "Worker ID": LONG["reviewer"], "Answer": LONG["label"]}, {}),
        ({"Rater A": ["y", "y", "n", "n", "NA"], "Rater B": ["y", "y", "n", "y", "n"]}, {}),
        ({"left": [1, 1, 2, 2], "right": ["1.0", "1", "2", "1"]}, {"answers": ["Left", "Right"]}),
        ({key: [*values, values[0]] for key, values in LONG.items()}, {}),
    ],
)
def test_tables_as_people_keep_them_give_the_same_kappa(table, options):
    (pair,) = truing.reviewers(table, **options).questions[0].pairs
    assert (pair.kappa.estimate, pair.kappa.items) == (0.5, 4)


def test_a_known_answer_on_one_row_holds_for_the_item():
    truth = ["YES", None, None, None, None, None, None, "No"]
    (question,) = truing.reviewers(LONG | {"truth": truth, "seconds": [2, 9] * 4}).questions
    people = [
        (p.name, p.accuracy.count, p.accuracy.total, p.median_seconds) for p in question.reviewers
    ]
    assert people == [("r9", 1, 2, 9), ("r10", 2, 2, 2)]


def test_questions_are_measured_apart_but_the_items_wording_is_no_question():
    two = {key: values * 2 for key, values in LONG.items()} | {"question": ["a"] * 8 + ["b"] * 8}
    assert [each.answers for each in truing.reviewers(two).questions] == [8, 8]
    worded = LONG | {"question": [f"Is {item} fine?" for item in LONG["item"]]}
    assert [each.answers for each in truing.reviewers(worded).questions] == [8]


def test_numbers_are_ordered_as_numbers():
    labels = ["9", "10", "10", "10", "2,5", "9", "2.5", "2.5"]
    found = truing.reviewers(LONG | {"label": labels}, level="ordinal", weights="linear").questions[
        0
    ]
    plain = [9, 10, 10, 10, 2.5, 9, 2.5, 2.5]
    assert found.alpha.estimate == pytest.approx(
        truing.alpha(LONG["item"], plain, level="ordinal").estimate
    )
    theirs = truing.kappa(plain[::2], plain[1::2], weights="linear")
    assert found.pairs[0].kappa.estimate == pytest.approx(theirs.estimate)


def test_the_teams_accuracy_allows_for_items_that_trip_everyone():
    rng, held = np.random.default_rng(0), np.zeros(2)
    table = {"item": np.arange(400) // 10, "reviewer": np.arange(400) % 10, "truth": [1] * 400}
    for _ in range(60):
        right = rng.random(400) < rng.choice([0.98, 0.18], 40, p=[0.9, 0.1]).repeat(10)
        ours = truing.reviewers(table | {"label": right * 1}).questions[0].accuracy
        held += [each.lower <= 0.9 <= each.upper for each in (ours, truing.error_rate(right))]
    assert held[0] >= binom.ppf(0.001, 60, 0.95) > held[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"truth": ["yes", "no"] * 4}, {}, "row 1: truth is 'yes', but another row"),
        ({"reviewer": ["a", ""] * 4}, {}, "row 2.*needs a reviewer"),
        ({"item": [1, None] * 4}, {}, "row 2.*needs an item"),
        ({"label": [""] * 8}, {}, "no answers"),
        ({}, {"reviewer": ""}, "no reviewer column"),
        ({}, {"level": "interval"}, "needs numbers"),
        ({}, {"order": ["no", "yes"]}, "no effect"),
        ({}, {"level": "ordinal", "order": ["no"]}, "'yes' is not in the order"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        truing.reviewers(LONG | change, **options)


def test_a_ratings_file_with_a_short_row_says_so(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("item,reviewer,label\n1,r1,a\n1,r2\n2,r1,b\n2,r2,b\n")
    assert any("row 3" in note.lower() for note in truing.reviewers(path).notes)


def test_ratings_within_reach_agree_and_are_right():
    table = {"rater 1": [1, 2, 5, 4, None, 5], "rater 2": [2, 4, 5, 4, 5, None]}
    table["truth"] = [1, 3, 3, 5, None, None]
    report = truing.reviewers(table, within=1)
    [found] = report.questions
    assert (found.alpha.raw.count, found.alpha.near.count, found.accuracy.count) == (2, 3, 6)
    assert found.pairs[0].kappa.near.estimate == 0.75 and "Agreement within 1" in str(report)
    words = {"rater 1": ["low", "low"], "rater 2": ["mid", "high"]}
    [found] = truing.reviewers(words, within=1, order=["low", "mid", "high"]).questions
    assert found.alpha.near.estimate == 0.5
    with pytest.raises(InputError, match="give their order"):
        truing.reviewers(words, within=1)
