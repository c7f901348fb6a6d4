import json
from pathlib import Path

import pytest
from pytest import approx

import truing
from truing import InputError, Question, from_transformers

CHOICE = Question(kind="choice", labels=("a", "b", "c"))
YES_NO = Question(kind="yes_no", name="happy", labels=("no", "yes"))
RECORDED = Path(__file__).with_name("transformers_outputs.json")


def listed(**scores):
    return [{"label": label, "score": score} for label, score in scores.items()]


def zero_shot(**scores):
    return {"sequence": "Text", "labels": [*scores], "scores": [*scores.values()]}


def read(response, question=CHOICE, **more):
    return truing.read_response(response, question, **{"model": "m"} | more)


@pytest.mark.parametrize(
    ("output", "is_whole"),
    [
        (listed(b=0.7)[0], False),
        (listed(b=0.7), False),
        (listed(b=0.7, c=0.2), False),
        (listed(a=0.1, b=0.7, c=0.2), True),
        ([listed(b=0.7, c=0.2, a=0.1)], True),
        (zero_shot(b=0.7, c=0.2, a=0.1), True),
        ([zero_shot(b=0.7, c=0.2, a=0.1)], True),
    ],
)
def test_every_form_gives_the_same_answer_alone_and_in_a_table(output, is_whole):
    found = read(output)
    assert read(json.dumps(output)) == found
    assert (found.predicted, found.confidence) == ("b", 0.7)
    assert found.probabilities == ({"a": 0.1, "b": 0.7, "c": 0.2} if is_whole else None)
    assert from_transformers([output]).row(0) == ("b", 0.7, *(0.1, 0.7, 0.2) * is_whole)


def test_scores_that_stand_alone_make_no_choice():
    for output in (
        listed(a=0.95, b=0.9),
        zero_shot(a=0.95, b=0.9, c=0.1),
        zero_shot(a=0.2, b=0.1, c=0.1),
    ):
        assert read(output).refusal == "probabilities that do not add up to 1"
        with pytest.raises(InputError, match="scored alone"):
            from_transformers([output])
        own = from_transformers([output], positive="B")["probability"].item()
        assert read(output, YES_NO, key="b").probability == own in (0.9, 0.1)
    assert read(listed(a=0.2, b=0.1, c=0.1)).refusal


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (listed(POSITIVE=0.9), 0.9),
        (listed(NEGATIVE=0.9), 0.1),
        (listed(NEGATIVE=0.9, POSITIVE=0.1), 0.1),
        (listed(happy=0.02), 0.02),
        (zero_shot(happy=0.02), 0.02),
        (listed(NEGATIVE=0.02), "no probability of yes"),
        (listed(NEGATIVE=0.95, POSITIVE=0.9), "probabilities that do not add up to 1"),
        (
            listed(neutral=0.98, negative=0.01, positive=0.01),
            "probabilities that do not add up to 1",
        ),
        (listed(LABEL_0=0.99), "labels that are not the question's"),
        (listed(POSITIVE=4.2), "a probability outside 0 to 1"),
        (listed(POSITIVE=None), "a probability outside 0 to 1"),
    ],
)
def test_yes_or_no(output, expected):
    found = read(output, YES_NO)
    assert (found.refusal or found.probability) == expected


def test_a_question_about_the_negative_label_does_not_take_positive_for_yes():
    assert read(listed(POSITIVE=0.99), YES_NO, key="negative").refusal
    both = listed(POSITIVE=0.99, NEGATIVE=0.01)
    assert read(both, YES_NO, key="negative").probability == 0.01


def test_a_table_for_yes_or_no():
    outputs = listed(POSITIVE=0.9, NEGATIVE=0.8)
    table = from_transformers(outputs, positive="positive", expected=[1, 0])
    assert table.rows() == [(True, 0.9), (False, 0.2)]
    table = from_transformers(outputs, positive="NEGATIVE", expected=[1, 0])
    assert table.rows() == [(False, 0.1), (True, 0.8)]
    for more, positive in ((listed(neutral=0.9), "POSITIVE"), ([], "POSITVE")):
        with pytest.raises(InputError, match="top_k=None"):
            from_transformers(outputs + more, positive=positive)


def test_a_top_label_alone_is_no_share_where_anything_shows_that():
    sigmoid = {"function_to_apply": "sigmoid"}
    assert read(listed(a=0.95), request=sigmoid).refusal
    assert read(zero_shot(a=0.9, b=0.05, c=0.05), request={"multi_label": True}).refusal
    assert read(listed(NEGATIVE=0.9), YES_NO, request=sigmoid).refusal
    assert read(listed(happy=0.9), YES_NO, request=sigmoid).probability == 0.9
    for outputs in (listed(toxic=0.99), listed(toxic=0.99, insult=0.01)):
        with pytest.raises(InputError, match="top_k=None"):
            from_transformers(outputs, positive="insult")
    assert from_transformers(listed(NEGATIVE=0.9), positive="POSITIVE").item() == 0.1


def test_confidences_are_not_offered_as_the_chance_of_yes():
    with pytest.raises(InputError, match=r"the same labels\.$"):
        truing.evaluate({"expected": [0, 1], "label": ["LABEL_0", "LABEL_1"], "score": [0.9, 0.8]})


def test_mistakes_in_the_call_are_named():
    with pytest.raises(InputError, match="from_transformers"):
        read(listed(a=0.9) * 2)
    with pytest.raises(InputError, match="candidate labels"):
        read(zero_shot(a=0.9, b=0.1))
    with pytest.raises(InputError, match="box"):
        read([{"label": "a", "score": 0.9, "box": {}}])
    with pytest.raises(InputError, match="does not name its model"):
        read(listed(a=0.9), model=None)
    with pytest.raises(InputError, match="function_to_apply"):
        from_transformers(listed(a=3.1))
    with pytest.raises(InputError, match="no label is in both"):
        truing.evaluate(
            from_transformers(listed(LABEL_0=0.9, LABEL_1=0.8) * 10, expected=[0, 1] * 10)
        )


def test_the_forecaster():
    request = {"hypothesis_template": "This is about {}."}
    found = read(zero_shot(a=0.7, b=0.2, c=0.1), request=request)
    assert (found.wording, found.alias) == ("This is about {}.", "m")
    assert read(listed(a=0.9), model="m@714eb0f").alias is None


def test_what_real_pipelines_gave():
    for case in json.loads(RECORDED.read_text(encoding="utf-8")):
        question = Question(kind="choice", labels=tuple(case["labels"]))
        found = read(case["output"], question, model=case["model"])
        assert found.predicted == case["answer"], case["call"]
        if case["answer"]:
            row = from_transformers([case["output"]]).row(0)
            assert row[:2] == (found.predicted, approx(found.confidence))
