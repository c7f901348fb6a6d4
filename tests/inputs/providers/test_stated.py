"""A confidence that a language model states in its reply."""

import json

import pytest

import truing
from tests.inputs.providers import replies
from tests.inputs.providers.replies import LEGIT, MODEL, TEAM, TOTAL, anthropic, completion
from truing import InputError, read_response

ARGUMENTS = {"team": "Billing", "sure": 0.9}
TEXT = json.dumps(ARGUMENTS)
DRAFT = '{"team": "card", "sure": 1}'
FUNCTION = {"name": "route", "arguments": TEXT}
THINKING = {"type": "thinking", "thinking": DRAFT, "signature": "s"}


def tool_use(arguments):
    return {"type": "tool_use", "id": "t", "name": "route", "input": arguments}


def read(response, question=TEAM):
    response = anthropic(response) if isinstance(response, str) else response
    return read_response(response, question, confidence_key="sure")


@pytest.mark.parametrize(
    "response",
    [
        completion(TEXT),
        completion(DRAFT, tool_calls=[{"id": "c", "type": "function", "function": FUNCTION}]),
        completion(None, ending="function_call", function_call=FUNCTION),
        replies.responses(replies.output_message(TEXT)),
        replies.responses({"type": "function_call", "call_id": "c"} | FUNCTION),
        anthropic(THINKING, TEXT[:9], TEXT[9:]),
        anthropic(DRAFT, THINKING, TEXT),
        anthropic(DRAFT, tool_use({"other": 1}), tool_use(ARGUMENTS), ending="tool_use"),
        {"custom_id": "1", "result": {"type": "succeeded", "message": anthropic(TEXT).to_dict()}},
        replies.gemini(TEXT, parts=[{"text": DRAFT, "thought": True}]),
        replies.gemini("", parts=[{"function_call": {"name": "route", "args": ARGUMENTS}}]),
        replies.ollama("", tool_calls=[{"function": {"name": "route", "arguments": ARGUMENTS}}]),
        replies.langchain([THINKING, {"type": "text", "text": TEXT}], stop_reason="end_turn"),
        replies.langchain("", [{"name": "route", "args": ARGUMENTS, "id": "c"}]),
        f"```json\n{TEXT}\n```",
        f"It is about a charge {{maybe}}, so:\n\n```\n{TEXT}\n```\nI hope that helps!",
        f"<think>{DRAFT}</think>\n{TEXT}",
        f"{TEXT}\n{TEXT}",
        '{"why": "a \\"team\\": \\"card\\" }\n</think>", "team": "billing", "sure": 0.90}',
    ],
)
def test_it_is_read_from_text_and_from_tool_calls(response):
    found = read(response)
    assert (found.predicted, found.confidence) == ("billing", 0.9)


@pytest.mark.parametrize(
    ("written", "confidence"),
    [("1", 1), ("0", 0), ("9e-1", 0.9), ('".9"', 0.9), ('"0,9"', 0.9), ('" 57 %"', 0.57)],
)
def test_the_ways_of_writing_it(written, confidence):
    found = read(f'{{"total": 18.20, "sure": {written}}}', TOTAL)
    assert (found.predicted, found.confidence) == ("18.20", confidence)


@pytest.mark.parametrize(
    "written",
    [
        "85",
        "8",
        "1.01",
        "-0.2",
        "1e999",
        '"120%"',
        '"high"',
        '"9/10"',
        '"0.8-0.9"',
        "true",
        "[0.9]",
    ],
)
def test_a_confidence_on_no_sure_scale_is_a_refusal(written):
    assert "neither from 0 to 1" in read(f'{{"team": "card", "sure": {written}}}').refusal


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ('{"team": "card"}', "no confidence"),
        ('{"team": "card", "sure": null}', "no confidence"),
        ('{"team": "card", "other": {"sure": 0.9}} {"sure": 0.9}', "no confidence"),
        ('{"team": "card", "sure": 0.9, "sure": 0.2}', "more than one confidence"),
        (f"{DRAFT} No, rather {TEXT}", "more than one answer"),
        ('{"team": "Ann Lee", "sure": 0.9}', "not one of the labels"),
        ('{"team": "card", "sure": 90%}', "not valid"),
        (f'{DRAFT} {{"team": "bill', "not valid"),
        ("billing", "no answer"),
        (anthropic(tool_use(ARGUMENTS), ending="max_tokens"), "cut short"),
        (anthropic(TEXT, tool_use({"order": 7}), ending="tool_use"), "no answer"),
        (anthropic(tool_use(ARGUMENTS), tool_use(json.loads(DRAFT))), "more than one answer"),
    ],
)
def test_refusals(response, reason):
    assert reason in read(response).refusal


def test_for_yes_or_no_it_is_the_confidence_in_the_answer_given():
    assert read('{"legit": false, "sure": 0.93}', LEGIT).probability == 0.07
    assert read('{"legit": "No", "sure": 0.5}', LEGIT).probability < 0.5
    assert "under one half" in read('{"legit": false, "sure": 0.05}', LEGIT).refusal


def test_it_borrows_no_policy_from_the_same_models_tokens():
    response = replies.said('{"team": "', "billing", '", "sure": 0.99}')
    team = {"kind": "choice", "labels": ["billing", "card"], "threshold": 0.9}
    stated = f"{MODEL}+stated:sure"
    for model, routes in ((MODEL, ["automate", "manual"]), (stated, ["manual", "automate"])):
        with truing.open(":memory:") as ledger:
            ledger.configure({"questions": {"team": team | {"model": model}}})
            made = [
                ledger.decide("team", item=item, response=response, confidence_key=key)
                for item, key in enumerate([None, "sure"])
            ]
        assert [(each.model, each.score) for each in made] == [(MODEL, 1), (stated, 0.99)]
        assert [each.route for each in made] == routes


@pytest.mark.parametrize(
    ("response", "key", "message"),
    [
        ({"model": "jev", "answers": {}}, "sure", "scores of its own"),
        (completion(TEXT), "team", "other than"),
        (completion(TEXT), 3, "must be text"),
    ],
)
def test_a_confidence_key_that_cannot_apply_is_an_error(response, key, message):
    with pytest.raises(InputError, match=message):
        read_response(response, TEAM, confidence_key=key)
