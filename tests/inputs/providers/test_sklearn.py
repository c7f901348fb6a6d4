import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from truing.errors import InputError
from truing.inputs.providers.response import read_response
from truing.inputs.providers.sklearn import from_sklearn
from truing.policy.question import Question

X = np.arange(6.0).reshape(-1, 1)


def one_row(model, question, row=-1):
    response = {"classes": model.classes_, "predict_proba": model.predict_proba(X[[row]])}
    return read_response(response, question, model="m-1")


@pytest.mark.parametrize(
    ("no", "yes", "labels"),
    [(0, 1, ()), (0.0, 1.0, ()), (False, True, ()), ("ok", "fraud", ("ok", "fraud"))],
)
def test_yes_is_found_by_class_not_by_column(no, yes, labels):
    truth = np.array([no] * 3 + [yes] * 3)
    model = LogisticRegression().fit(X, truth)
    single = one_row(model, Question(kind="yes_no", labels=labels)).probability
    table = from_sklearn(model.predict_proba(X), model.classes_, positive=yes, label=truth)
    assert single > 0.9
    assert table["probability"][-1] == pytest.approx(single)
    assert table["label"].to_list() == [False] * 3 + [True] * 3


def test_a_table_and_a_row_agree_with_predict():
    model = LogisticRegression().fit(X, list("ccaabb"))
    table = from_sklearn(model.predict_proba(X), model.classes_, id=range(6))
    assert table.columns == ["id", "predicted", "confidence", "p_a", "p_b", "p_c"]
    assert table["predicted"].to_list() == model.predict(X).tolist()
    assert one_row(model, Question(kind="choice", labels=tuple("abc")), 0).predicted == "c"


def test_mismatches_are_named():
    with pytest.raises(InputError, match="3 classes but 2"):
        from_sklearn([[0.5, 0.5]], list("abc"))
    with pytest.raises(InputError, match="'id' has 2 values"):
        from_sklearn([[0.5, 0.5]], list("ab"), id=[1, 2])
    with pytest.raises(InputError, match="not one of the classes"):
        from_sklearn([[0.5, 0.5]], list("ab"), positive="c")


def test_probabilities_that_add_up_to_more_than_one_are_a_refusal():
    row = {"classes": ["a", "b"], "predict_proba": [0.95, 0.95]}
    read = read_response(row, Question(kind="choice", labels=("a", "b")), model="m")
    assert (read.confidence, read.refusal) == (None, "probabilities that add up to more than 1")


def test_a_truth_is_read_however_it_is_spelt_and_a_missing_one_stays_missing():
    truths = ["fraud", "Fraud ", "ok", "", None, "NA", "yes", "no"]
    table = from_sklearn([[0.2, 0.8]] * 8, ["fraud", "ok"], positive="fraud", label=truths)
    assert table["label"].to_list() == [True, True, False, None, None, None, True, False]
