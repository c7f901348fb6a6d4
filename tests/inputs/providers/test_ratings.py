"""A rating in a language model's reply."""

import pytest
from pytest import approx

from tests.inputs.providers.replies import completion, said, tokens
from tests.ledgers import one_question
from truing import InputError, Policy, Question, read_response

STARS = Question(kind="choice", name="q", labels=tuple("12345"), within=1)
TEN = Question(kind="choice", name="q", labels=tuple(map(str, range(1, 11))), within=1)
TORN = {"4": 0.5, "5": 0.3, "3": 0.15, "2": 0.04, "1": 0.01}


@pytest.mark.parametrize(
    ("question", "steps", "confidence"),
    [
        (STARS, ['{"q": ', TORN, "}"], 0.95),
        (STARS, [TORN], 0.95),
        (STARS, ['{"q":', {" 4": 0.5, " 5": 0.2, "5": 0.1, " null": 0.1}, "}"], 0.8),
        (STARS, ['{"q":', {' "': 0.5}, TORN, '"}'], 0.475),
        (STARS, ['{"q": ', TORN, ".", {"0": 0.8, "5": 0.2}, "}"], 0.85),
        (STARS, ['{"q": ', {"4": 0.6}, "}"], 0.6),
        (TEN, ['{"q": ', {"9": 0.5, "10": 0.3, "1": 0.1}, "}"], 0.8),
        (TEN, ['{"q": ', {"2": 0.5, "10": 0.3, "1": 0.1}, "}"], 0.6),
        (TEN, ['{"q": ', {"2": 0.5, "1": 0.4}, "}"], 0.5),  # That 1 may start a 10.
    ],
)
def test_the_listed_chances_of_near_ratings_add_up(question, steps, confidence):
    found = read_response(said(*steps), question)
    assert found.confidence == approx(confidence)
    assert sum(found.probabilities.values()) == approx(1)


def test_the_kind_of_confidence_follows_the_call_and_not_the_item(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(kind="choice", labels=[*"12345"], within=1))
    assert ledger.decide("q", item="a", response=said(TORN)).score == 0.95
    policy = Policy(question=STARS, summed=True)

    def refusal(reply):
        found = read_response(reply, STARS)
        scores = {"confidence": found.confidence, "probabilities": found.probabilities}
        return policy.decide(predicted=found.predicted, **scores).refusal

    assert not any(refusal(said(each)) for each in (TORN, "4", {"4": 0.2, "The": 0.7}))
    unlisted = [each | {"top_logprobs": []} for each in tokens(TORN)]
    assert refusal(completion("4", unlisted))


@pytest.mark.parametrize(("written", "rating"), [("4.0", "4"), ('"4.0"', "4"), ("4.5", None)])
def test_a_whole_number_may_have_a_zero_decimal(written, rating):
    reply = completion(f'{{"q": {written}, "sure": 0.9}}')
    assert read_response(reply, STARS, confidence_key="sure").predicted == rating


def test_a_reach_that_spans_the_scale_is_refused():
    question = Question(kind="choice", name="q", labels=tuple("345"), within=1)
    with pytest.raises(InputError, match="right whatever the truth"):
        read_response(said(TORN), question)
