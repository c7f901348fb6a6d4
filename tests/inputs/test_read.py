"""What a table's columns and values are taken to mean."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from truing.errors import InputError
from truing.inputs.cells import texts
from truing.inputs.interpret.answers import agree
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored
from truing.policy.question import Question

NAN = np.nan


def read(reading=None, *, question=None, cohorts=(), **columns):
    return read_scored(columns, ReadOptions.of(**reading or {}), question=question, cohorts=cohorts)


@pytest.mark.parametrize(
    ("name", "where", "kind", "rows", "scored_rows", "accuracy"),
    [
        ("banking77_two_models", "model=naive_bayes", "choice", 10_003, 10_003, 0.7740),
        ("cifar10_with_votes", "model=resnet-110", "choice", 10_000, 10_000, 0.9389),
        ("census_employment_drift", "time=2016", "yes_no", 69_126, 69_126, 0.8253),
        ("imdb_with_rechecks", (), "yes_no", 25_000, 25_000, 0.8958),
        ("niamey_rain_reference", "model=ENS", "yes_no", 92, 92, 0.6522),
        ("receipt_ocr_fields", (), "field", 6_406, 6_386, 0.7299),
        ("receipt_ocr_fields", "field=date", "field", 137, 137, 0.7664),
        ("solar_flares_rare", "model=njit", "yes_no", 731, 471, 0.7134),
        ("speaker_verification_rare", (), "yes_no", 114_072, 114_072, 0.9326),
    ],
)
def test_published_figures(real_data, name, where, kind, rows, scored_rows, accuracy):
    scored = read_scored(real_data(name), ReadOptions(where=where))
    assert (scored.question.kind, len(scored), scored.labelled.sum()) == (kind, rows, scored_rows)
    assert np.nanmean(scored.correct) == pytest.approx(accuracy, abs=5e-5)
    assert (scored.probabilities is not None) == (kind == "choice")


def test_real_scores_just_past_one_are_clipped_and_real_codes_refused(real_data):
    scored = read_scored(real_data("imdb_with_rechecks"), ReadOptions(probability="raw_score"))
    assert (scored.clipped, scored.score.max()) == (1_011, 1)
    with pytest.raises(InputError, match=r"row \d+: raw_score is '-0.01'"):
        read_scored(
            real_data("solar_flares_rare"),
            ReadOptions(probability="raw_score", where="model=MCEVOL"),
        )


def test_a_few_rows_of_many_classes_are_still_a_choice(real_data):
    rows = pl.read_parquet(real_data("banking77_two_models")).head(60)
    assert read_scored(rows[["expected", "predicted", "confidence"]]).question.kind == "choice"


class TestScale:
    def test_per_cent_is_read_and_said(self):
        scored = read(label=[1, 1, 0, 1], probability=[91, 97.5, 88, 57])
        assert scored.score.tolist() == [0.91, 0.975, 0.88, 0.57]
        assert "per cent" in scored.notes[0]

    @pytest.mark.parametrize(
        ("scores", "message"),
        [
            ([0.7, 0.8, 95, 0.9], "row 3: probability is '95'"),
            ([0, 0, 0, 1, 95], "row 5"),
            ([3, 4, 5, 2], "row 1"),
            ([91, 97, 140], "row 3.*100 per cent"),
            ([91, 97, 88, 0.95], "look like fractions"),
        ],
    )
    def test_wild_scores_are_not_per_cent(self, scores, message):
        with pytest.raises(InputError, match=message):
            read(probability=scores)

    def test_small_per_cents_need_saying(self):
        assert read({"scale": "percent"}, probability=[0.5, 2]).score.tolist() == [0.005, 0.02]
        assert read(**{"Probability (%)": [0.5, 2]}).score.tolist() == [0.005, 0.02]
        assert read(**{"Probability (%)": [0.5, 0.2]}).score.tolist() == [0.5, 0.2]

    def test_float32_sits_on_its_edge(self):
        assert read(probability=np.float32([0.95, 0.97, 1e-9])).score.tolist() == [0.95, 0.97, 1e-9]


class TestYes:
    def test_words_for_yes_mix(self):
        scored = read(label=["Yes", "TRUE", "1", " no", "0.0", "n/a"], probability=[0.9] * 6)
        assert scored.question.labels == ("no", "yes")
        assert scored.expected.codes.tolist() == [1, 1, 1, 0, 0, -1]

    def test_other_words_need_saying(self):
        table = {"label": ["approve", "Deny "], "probability": [0.9, 0.8]}
        with pytest.raises(InputError, match="--positive approve"):
            read(**table)
        assert_array_equal(read({"positive": "APPROVE"}, **table).correct, [1, 0])
        assert_array_equal(read({"positive": "deny"}, **table).correct, [0, 1])
        with pytest.raises(InputError, match="Did you mean 'approve'"):
            read({"positive": "aprove"}, **table)

    def test_a_column_or_a_negation_can_say_it(self):
        assert read(label=["spam", "ham"], p_spam=[0.9, 0.1]).question.labels == ("ham", "spam")
        assert read(label=["not spam", "spam"], p=[0.1, 0.9]).question.labels == (
            "not spam",
            "spam",
        )
        assert_array_equal(read(label=[1, 0], p_fraud=[0.9, 0.1]).correct, [1, 1])
        assert_array_equal(read(label=[1, 0], p_0=[0.1, 0.9]).correct, [1, 1])
        assert_array_equal(read({"positive": 0}, label=[1, 0], p=[0.1, 0.9]).correct, [1, 1])

    def test_one_class_only(self):
        table = {"label": ["ok", "ok"], "probability": [0.9, 0.8]}
        assert_array_equal(read({"positive": "ok"}, **table).outcome, [1, 1])
        assert_array_equal(read({"positive": "fraud"}, **table).outcome, [0, 0])
        assert_array_equal(read(label=[0, 0], probability=[0.9, 0.8]).outcome, [0, 0])
        with pytest.raises(InputError, match="nothing says which"):
            read(**table)

    def test_a_question_that_knows_only_its_yes(self):
        question = Question(kind="yes_no", labels=("not ok", "ok"))
        assert_array_equal(
            read(question=question, label=["ok", "bad"], p=[0.9, 0.9]).correct, [1, 0]
        )

    def test_stray_labels(self):
        with pytest.raises(InputError, match=r"more than two labels.*'maybe'"):
            read(label=["yes", "no", "maybe"], probability=[0.5] * 3)
        question = Question(kind="yes_no", labels=("deny", "approve"))
        with pytest.raises(InputError, match="row 2: label is 'maybe', but must be 'approve' or"):
            read(question=question, label=["deny", "maybe"], probability=[0.5] * 2)
        with pytest.raises(InputError, match="needs that of 'approve'"):
            read({"positive": "deny"}, question=question, probability=[0.5])

    def test_answer_and_confidence_become_a_probability(self):
        table = {"predicted": ["a", "b", "b"], "confidence": [0.9, 0.93, 0.5]}
        scored = read({"positive": "a"}, **table)
        assert scored.score[:2].tolist() == [0.9, 0.07]
        assert scored.predicted.codes.tolist() == [1, 0, 0]
        with pytest.raises(InputError, match="at least one half"):
            read({"positive": "a"}, predicted=["a", "b"], confidence=[0.9, 0.05])


class TestColumns:
    def test_two_synonyms_are_ambiguous(self):
        with pytest.raises(InputError, match="'prob' and 'score' could each be"):
            read(label=[1], prob=[0.9], score=[0.2])
        assert read(label=[1], probability=[0.9], score=[0.2]).score[0] == 0.9

    def test_misspelt_names(self):
        with pytest.raises(InputError, match="Did you mean 'confidence'"):
            ReadOptions.of(confidance="x")
        with pytest.raises(InputError, match="Did you mean 'sure'"):
            read({"probability": "shure"}, sure=[0.9])

    def test_a_confidence_without_its_answer(self):
        table = {"label": [1, 0], "confidence": [0.9, 0.3]}
        with pytest.raises(InputError, match="--score-is-confidence"):
            read(**table)
        graded = read({"score_is_confidence": True}, **table)
        assert (graded.confidence.tolist(), graded.correct.tolist()) == ([0.9, 0.3], [1, 0])
        assert not graded.answers_known
        assert_array_equal(read(correct=[True, False], score=[0.9, 0.3]).correct, [1, 0])

    def test_a_grade_beside_an_answer(self):
        scored = read(correct=[True, False, None], predicted=["a", "b", "c"], confidence=[0.9] * 3)
        assert_array_equal(scored.correct, [1, 0, NAN])
        assert texts(scored.predicted, range(3)) == ["a", "b", "c"]

    def test_a_score_beside_a_prediction_is_read_by_its_values(self):
        table = {"y_true": [1, 0, 1], "y_pred": [1, 0, 0]}
        assert read(**table, y_score=[0.9, 0.1, 0.3]).confidence.tolist() == [0.9, 0.9, 0.7]
        assert read(**table, y_score=[0.9, 0.9, 0.7]).confidence.tolist() == [0.9, 0.9, 0.7]
        with pytest.raises(InputError, match="could be the confidence"):
            read(**table, y_score=[0.4, 0.1, 0.9])

    def test_columns_that_belie_their_names(self):
        with pytest.raises(InputError, match="could be the confidence"):
            read(expected=[0, 1] * 10, predicted=[0, 1] * 10, confidence=[0.1, 0.9] * 10)
        with pytest.raises(InputError, match="looks like a confidence"):
            read(label=["POSITIVE", "NEGATIVE"] * 10, score=[0.99, 0.98] * 10)

    def test_time_is_read_only_when_needed(self):
        table = {"probability": [0.5], "time": ["01/02/2024"]}
        assert read_scored(table).time is None
        with pytest.raises(InputError, match="either way round"):
            read_scored(table, needs=["time"])

    def test_cells_follow_their_rows(self):
        table = {"id": [5, 6], "p": [0.1, 0.2], "Text": ["a", "b"], "Zone": ["N ", "n"]}
        scored = read_scored(table, keep=["text"], cohorts=["zone"]).take(np.array([1]))
        assert texts(scored.ids, [0]) + texts(scored.kept["text"], [0]) == ["6", "b"]
        assert (scored.rows.tolist(), len(scored.cohorts["zone"].names)) == ([2], 1)


class TestAnswers:
    def test_values_are_text(self):
        table = {"expected": ["007", "R 5,00"], "predicted": ["7", "5.00"], "confidence": [1, 1]}
        assert_array_equal(read(**table).correct, [0, 0])
        assert_array_equal(read({"field_type": "identifier"}, **table).correct, [0, 0])
        assert read({"field_type": "money"}, **table).correct[1] == 1

    def test_class_numbers_with_a_gap(self):
        scored = read(expected=["1.0", "", "2.0"], predicted=[1, 3, 2], confidence=[1] * 3)
        assert (scored.question.labels, np.nansum(scored.correct)) == (("1", "2", "3"), 2)

    def test_na_is_a_label_only_if_the_model_gives_it(self):
        given = read(expected=["NA", "EU"], predicted=["NA", "NA"], confidence=[0.9, 0.8])
        assert_array_equal(given.correct, [1, 0])
        never = read(expected=["NA", "None"], predicted=["EU", "EU"], confidence=[0.9, 0.8])
        assert_array_equal(never.correct, [NAN, 0])
        assert "'NA' were read as missing" in never.notes[0]

    def test_a_refusal_lacks_answer_and_score_but_keeps_its_truth(self):
        scored = read(expected=["a", "a"], predicted=[" ", "a"], confidence=[0.9, None])
        assert scored.refused.all()
        assert (scored.predicted.codes.tolist(), scored.expected.codes.tolist()) == (
            [-1, -1],
            [0, 0],
        )

    def test_answers_outside_a_question_come_after_its_labels(self):
        question = Question(kind="choice", labels=("b", "a"))
        scored = read(question=question, predicted=["A.", "c"], confidence=[1, 1])
        assert (scored.predicted.codes.tolist(), scored.predicted.names) == (
            [1, 2],
            ("b", "a", "c"),
        )

    @pytest.mark.parametrize("rows", [100, 12_000])
    def test_names_that_never_repeat_are_a_field(self, rows):
        names = [f"Shop {number}" for number in range(rows)]
        scored = read(
            expected=[name.upper() for name in names], predicted=names, confidence=[1] * rows
        )
        assert (scored.question.kind, scored.correct.sum()) == ("field", rows)

    def test_a_second_labeller(self):
        scored = read(label=[1, 0, 1], second_label=["yes", "yes", ""], probability=[0.5] * 3)
        assert_array_equal(agree(scored.question, scored.expected, scored.second), [1, 0, NAN])

    def test_vectors(self):
        table = {"p_b": [0.2, 0.7], "p_a": [0.8, 0.3]}
        scored = read(expected=["a", "a"], **table)
        assert (scored.score.tolist(), scored.correct.tolist()) == ([0.8, 0.7], [1, 0])
        ordered = read(question=Question(kind="choice", labels=("a", "b")), **table)
        assert ordered.probabilities.tolist() == [[0.8, 0.2], [0.3, 0.7]]
        assert read(p_a=[80, 30], p_b=[20, 70]).probabilities.tolist() == [[0.8, 0.2], [0.3, 0.7]]
        with pytest.raises(InputError, match=r"row 2.*add up to 1, not 1\.6"):
            read(p_a=[0.8, 0.9], p_b=[0.2, 0.7])
        with pytest.raises(InputError, match=r"row 2"):
            read(p_a=[0.8, None], p_b=[0.2, 0.7])

    def test_without_a_confidence_the_answers_own_probability_is_used(self):
        assert read(predicted=["a", "b"], p_a=[0.8, 0.6], p_b=[0.2, 0.4]).score.tolist() == [
            0.8,
            0.4,
        ]


class TestSampling:
    def test_sampled_rows(self):
        scored = read(
            label=["1", "", "", "0", "ambiguous"], sampled=[1, 1, 0, 0, 1], probability=[0.9] * 5
        )
        assert_array_equal(scored.correct, [1, NAN, NAN, NAN, NAN])
        assert np.flatnonzero(scored.pending).tolist() == [1]
        assert np.flatnonzero(scored.ambiguous).tolist() == [4]

    def test_an_unsettled_label_is_not_a_truth(self):
        scored = read(label=[1, 1], label_state=["settled", "Pending"], probability=[0.9] * 2)
        assert (scored.labelled.tolist(), scored.unresolved.tolist()) == (
            [True, False],
            [False, True],
        )

    def test_a_zero_weight_is_an_absent_row(self):
        scored = read(label=[0, "junk", 1], probability=[0.1, 7, 0.4], weight=[1, 0, 2])
        assert (scored.rows.tolist(), scored.weights.tolist()) == ([1, 3], [1, 2])

    def test_inclusion_probabilities(self):
        scored = read(label=[1, None], probability=[0.9] * 2, inclusion_probability=["25%", None])
        assert_array_equal(scored.weights, [4, NAN])
        assert_array_equal(scored.inclusion, [0.25, NAN])

    @pytest.mark.parametrize(
        ("columns", "message"),
        [
            ({"inclusion_probability": [0.5, 0]}, "row 2.*could never have drawn"),
            ({"inclusion_probability": [0.5, 4]}, "row 2.*at most 1"),
            ({"weight": [1, -1]}, "row 2.*0 or more"),
            ({"weight": [1, None]}, "row 2: weight is empty"),
            ({"weight": [1, 1], "inclusion_probability": [0.5, 0.1]}, "not in proportion"),
            ({"sampled": ["yes", "soon"]}, "row 2.*yes or no"),
        ],
    )
    def test_unusable_designs(self, columns, message):
        with pytest.raises(InputError, match=message):
            read(label=[1, 0], probability=[0.9] * 2, **columns)


class TestForecasters:
    @pytest.mark.parametrize("column", ["model", "prompt"])
    def test_the_same_items_twice_need_a_filter(self, column):
        table = {"id": [1, 2, 1, 2], column: list("aabb"), "probability": [0.1, 0.2, 0.3, 0.4]}
        with pytest.raises(InputError, match=f"--where '{column}=a'"):
            read(**table)
        assert read({"where": {column: "B"}}, **table).score.tolist() == [0.3, 0.4]
        with pytest.raises(InputError, match=f"no row where {column} is 'c'"):
            read({"where": f"{column}=c"}, **table)

    def test_models_without_ids(self):
        table = {"model": ["a", "b"], "label": [1, 1], "probability": [0.1, 0.2]}
        with pytest.raises(InputError, match="no ids"):
            read(**table)
        assert read({"model_column": ""}, **table).models == ()
        assert read(id=[1, 2], **table).models == ("a", "b")

    def test_repeated_ids_are_said(self):
        assert "1 of the rows repeat" in read(id=[1, 1], probability=[0.1, 0.1]).notes[0]


def test_undrawn_rows_without_weight_stay_in_the_pool():
    scored = read(label=[1, None], sampled=[1, 0], weight=[5, 0], probability=[0.9, 0.8])
    assert_array_equal(scored.weights, [5, NAN])


def test_true_answers_are_never_read_as_grades():
    with pytest.raises(InputError, match="Leave out positive"):
        read({"score_is_confidence": True, "positive": 0}, label=[0], confidence=[0.9])
    with pytest.raises(InputError, match="has true answers"):
        read({"score_is_confidence": True}, expected=[0], predicted=[0], confidence=[0.9])


def test_a_few_yes_no_items_with_both_an_answer_and_a_probability():
    question = Question(kind="yes_no", labels=("deny", "approve"))
    for answer, probability in (("deny", 0.1), ("approve", 0.9)):
        assert (
            read(question=question, predicted=[answer], probability=[probability]).score[0]
            == probability
        )
    with pytest.raises(InputError, match="could be the confidence"):
        read(question=question, predicted=["deny"], probability=[0.6])


def test_without_a_question_an_answer_needs_its_own_probability_column():
    table = {"expected": ["a", "b"], "predicted": ["a", "c"], "p_a": [0.9, 0.2], "p_b": [0.1, 0.8]}
    with pytest.raises(InputError, match="no column gives its probability"):
        read_scored(table)
