import math

import pytest
from pytest import approx

from truing.inputs.providers.response import read_response
from truing.policy.question import Question

LEGIT = Question(kind="yes_no", name="legit")
TEAM = Question(kind="choice", name="team", labels=("billing", "card", "card_lost", "café"))
TOTAL = Question(kind="field", name="total")


def entry(token, probability):
    raw = token if isinstance(token, bytes) else token.encode()
    logprob = math.log(probability) if probability else -9999.0
    return {"token": raw.decode(errors="backslashreplace"), "logprob": logprob, "bytes": list(raw)}


def tokens(*steps):
    """Each step maps tokens to probabilities; its first is the one that was generated."""
    listed = [[entry(*each) for each in step.items()] for step in steps]
    return [options[0] | {"top_logprobs": options} for options in listed]


def completion(*steps, finish_reason="stop", refusal=None):
    from openai.types.chat import ChatCompletion

    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "refusal": refusal},
        "logprobs": {"content": tokens(*steps)} if steps else None,
    }
    return ChatCompletion.model_validate(
        {"id": "c", "object": "chat.completion", "created": 1, "model": "chat-2026-05-01"}
        | {"choices": [choice]}
    )


@pytest.mark.parametrize(
    ("steps", "yes"),
    [
        ([{"Yes": 0.7, "No": 0.2, " yes": 0.05}], 0.75),
        ([{"No": 0.9, "Yes": 0.06}, {".": 0.5}], 0.1),
        ([{"No": 0.1, "Yes": 0.85}], 0.85),  # sampled against the odds
        ([{"Yes": 0.6}], 0.6),  # "no" is not listed, which does not make yes certain
        ([{"No": 0.3, "Maybe": 0.25, "Yes": 0.2}], 0.499),
        ([{"Yes": 0.9, "No": 0}, {",": 0.5}, {" since": 0.1}], 0.9),
        ([{'{"': 1}, {"legit": 1}, {'":': 1}, {" false": 0.8, " true": 0.2}, {"}": 1}], 0.2),
    ],
)
def test_yes_no_adds_spellings_and_never_scales_up(steps, yes):
    response = completion(*steps)
    assert read_response(response, LEGIT).probability == approx(yes)
    assert read_response(response.model_dump_json(), LEGIT).probability == approx(yes)


@pytest.mark.parametrize(
    ("steps", "label", "confidence"),
    [
        ([{"bill": 0.8, "Billing": 0.1, "card": 0.1}, {"ing": 0.5}], "billing", 0.5),
        ([{"card": 0.9}, {"_lost": 0.6, ".": 0.4}], "card_lost", 0.54),
        ([{"card": 0.9}, {".": 0.6, "_lost": 0.4}], "card", 0.54),
        ([{"caf": 0.9}, {b"\xc3": 0.9}, {b"\xa9": 1}], "café", 0.81),
        ([{'{"why":"x","team': 0.1}, {'":"': 1}, {"billing": 0.7}, {'"}': 0.9}], "billing", 0.7),
    ],
)
def test_a_label_may_span_tokens(steps, label, confidence):
    prediction = read_response(completion(*steps), TEAM)
    assert (prediction.predicted, prediction.confidence) == (label, approx(confidence))


def test_a_field_is_as_likely_as_all_its_tokens():
    bare = read_response(completion({"12": 0.9}, {".30": 0.5}), TOTAL)
    member = read_response(completion({'{"total": "': 1}, {"12": 0.9}, {'.30"}': 0.5}), TOTAL)
    assert bare == member
    assert (bare.predicted, bare.confidence) == ("12.30", approx(0.45))


@pytest.mark.parametrize(
    ("question", "steps", "options", "reason"),
    [
        (LEGIT, [], {"refusal": "I can't."}, "refused"),
        (LEGIT, [], {}, "no log-probabilities"),
        (LEGIT, [{"Yes": 1}], {"finish_reason": "content_filter"}, "blocked"),
        (LEGIT, [{"No": 0.99}, {" idea": 0.9}], {}, "not one of the labels"),
        (LEGIT, [{"I": 0.99, "Yes": 0.01}], {}, "not one of the labels"),
        (LEGIT, [{'{"other": true}': 1}], {}, "no answer"),
        (TOTAL, [{"12": 1}], {"finish_reason": "length"}, "cut short"),
        (TOTAL, [{'{"total": 12': 1}], {"finish_reason": "length"}, "no answer"),
    ],
)
def test_refusals(question, steps, options, reason):
    assert reason in read_response(completion(*steps, **options), question).refusal


def test_standing_instructions_are_the_wording_and_the_request_reveals_an_alias():
    messages = [{"role": "system", "content": "Genuine?"}, {"role": "user", "content": "No lamp."}]
    request = {"model": "chat", "messages": messages}
    read = read_response(completion({"Yes": 1}), LEGIT, request=request)
    assert (read.wording, read.model, read.alias) == ("Genuine?", "chat-2026-05-01", "chat")


def test_the_responses_api():
    from openai.types.responses import Response

    text = {"type": "output_text", "text": "No", "annotations": [], "logprobs": tokens({"No": 0.8})}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    response = Response.construct(
        model="chat-2026-05-01",
        output=[{"type": "reasoning", "id": "r", "summary": []}, message | {"content": [text]}],
    )
    read = read_response(response, LEGIT, request={"instructions": "Genuine?", "input": "No lamp."})
    assert (read.probability, read.wording) == (approx(0.2), "Genuine?")
