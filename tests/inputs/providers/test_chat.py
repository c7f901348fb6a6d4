"""Answers and their chances, from a language model's tokens."""

import json
import math
from pathlib import Path

import msgspec
import pytest
from google.genai.types import GenerateContentResponse
from langchain_core.messages import AIMessageChunk, HumanMessage
from openai.types.chat import ChatCompletionChunk
from pytest import approx

from tests.inputs.providers import replies
from tests.inputs.providers.replies import LEGIT, TEAM, TOTAL, output_message, said, tokens
from truing import InputError, Question, read_response

GRADE = Question(kind="choice", name="grade", labels=("A", "A*", "B"))
STARS = Question(kind="choice", name="stars", labels=("1", "5", "10"))
YES = tokens({"Yes": 0.9})
CALL = {"id": "c", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
CALL_ITEM = {"type": "function_call", "call_id": "c", "name": "look_up", "arguments": "{}"}


@pytest.mark.parametrize(
    ("steps", "yes"),
    [
        ([{"Yes": 0.7, "No": 0.2, " yes": 0.05}], 0.75),
        ([{"No": 0.9, "Yes": 0.06}, {".": 0.5}], 0.1),
        ([{"No": 0.9}, {".": 0.6, " idea": 0.3, ",": 0.1}], 1 - 0.9 * 0.7),
        ([{"No": 0.9}, ", not really."], 0.1),
        ([{"Yes": 0.6}], 0.6),  # "no" is not listed, which does not make yes certain
        ([{"No": 0.3, "Maybe": 0.25, "Yes": 0.2}], 0.499),
        ([{"Yes": 0.9, "No": 0}, {",": 0.5}, {" since": 0.1}], 0.9),
        ([{"**": 0.5, "Yes": 0.4}, {"Yes": 0.8}, "**"], 0.8),
        (['{"', "legit", '":', {" false": 0.8, " true": 0.2}, "}"], 0.2),
    ],
)
def test_yes_no_adds_spellings_and_never_scales_up(steps, yes):
    response = said(*steps)
    assert read_response(response, LEGIT).probability == approx(yes)
    assert read_response(response.model_dump_json(), LEGIT).probability == approx(yes)


@pytest.mark.parametrize(
    ("question", "steps", "answer", "confidence"),
    [
        (TEAM, [{"bill": 0.8, "Billing": 0.1, "card": 0.1}, {"ing": 0.5}], "billing", 0.5),
        (TEAM, [{"card": 0.9}, {"_lost": 0.6, ".": 0.4}], "card_lost", 0.54),
        (TEAM, [{"card": 0.9}, {".": 0.6, "_lost": 0.3}], "card", 0.54),
        (TEAM, [{"card": 0.9}, {"<|im_end|>": 0.5, "_lost": 0.4, ".": 0.1}], "card", 0.54),
        (TEAM, [{"caf": 0.9}, {b"\xc3": 0.9}, b"\xa9"], "café", 0.81),
        (TEAM, [{"billing": 0.1, "café": 0.9}], "billing", 0.1),  # sampled against the odds
        (TEAM, [{'{"é":1,"team': 0.1}, '":"', {"billing": 0.7}, {'"}': 0.9}], "billing", 0.7),
        (TEAM, ['{"team":"caf', {"\\u00e9": 0.7}, '"}'], "café", 0.7),
        (STARS, [{"1": 0.7, "10": 0.3}], "1", 0.7),
        (TEAM, [{"card": 0.9}, {"": 0.5}], "card", 0.45),
        (TEAM, [{"billing": 0.9}, ": no refund came, and they had to wait."], "billing", 0.9),
        (TEAM, [{"billing": 0.9}, ". The amount is wrong."], "billing", 0.9),
        (GRADE, [{"A": 0.9}, {"*": 0.5}], "A*", 0.45),
        (TOTAL, [{"12": 0.9}, {".30": 0.5}], "12.30", 0.45),
        (TOTAL, ['{"total": "', {"12": 0.9}, {'.30"}': 0.5}], "12.30", 0.45),
        (TOTAL, ['{"total":', {"120": 0.99}, {"}": 0.52, "0": 0.47}], "120", 0.99 * 0.52),
        (TOTAL, ['{"total":', "1.50", {"}": 0.5, ",": 0.3, "0": 0.2}], "1.50", 0.8),
        (TOTAL, ['{"total":"', "120", {'"}': 0.5, '",': 0.1, "0": 0.4}], "120", 0.6),
        (TOTAL, ['{"total', {'":': 0.6, '":-': 0.4}, "120", "}"], "120", 0.6),
        (TOTAL, ['{"total":', {" ": 0.6, " -": 0.4}, "120", "}"], "120", 0.6),
        (TOTAL, ["120", {"<|im_end|>": 0.52, "0": 0.47}], "120", 0.52),
        (TOTAL, ["120", {"": 0.52, "0": 0.47}], "120", 0.52),
        (TOTAL, ["1", " ", {"</s>": 0.6, "250": 0.4}], "1", 0.6),
        (TOTAL, ['{"lines":[{"total":', {"5": 0.1}, '}],"total":', {"9": 0.8}, "}"], "9", 0.8),
        (TOTAL, [{"Here:\n```json\n": 0.1}, '{"total":', {"9": 0.8}, "}\n```"], "9", 0.8),
    ],
)
def test_the_confidence_covers_the_whole_answer_and_its_end(question, steps, answer, confidence):
    read = read_response(said(*steps), question)
    assert (read.predicted, read.confidence) == (answer, approx(confidence))


@pytest.mark.parametrize(
    ("steps", "text", "message"),
    [
        ([{"19": 0.1}, "</think>", "\n\n", {"18 kg": 0.9}], "18 kg", {}),
        ([{"19": 0.1}, "</think>", {"18 kg": 0.9}], "19</think>18 kg", {}),
        (["<think>", {"18 kg": 0.1}, "</think>", {"18 kg": 0.9}, "<|im_end|>"], "18 kg", {}),
        ([{"19?": 0.1}, {"18 kg": 0.9}], "18 kg", {"reasoning_content": "19?"}),
        (["19<|end|><|channel|>final<|message|>", {"18 kg": 0.9}, "<|return|>"], "18 kg", {}),
        ([{"18": 0.9}, "Ġkg", "Ċ"], "18 kg\n", {}),
        ([{"▁18": 0.9}, "▁kg", "<0x0A>", "<｜end▁of▁sentence｜>"], "18 kg", {}),
    ],
)
def test_reasoning_markers_and_a_tokenizers_spelling_are_set_aside(steps, text, message):
    read = read_response(said(*steps, text=text, **message), TOTAL)
    assert (read.predicted, read.confidence) == ("18 kg", approx(0.9))


@pytest.mark.parametrize(
    ("question", "steps", "options", "reason"),
    [
        (LEGIT, [], {"refusal": "I can't."}, "refused"),
        (LEGIT, [], {"text": "Yes"}, "no log-probabilities"),
        (LEGIT, ["Yes"], {"ending": "content_filter"}, "blocked: content_filter"),
        (LEGIT, ["No", " idea"], {}, "not one of the labels"),
        (LEGIT, [{"I": 0.99, "Yes": 0.01}], {}, "not one of the labels"),
        (LEGIT, ["1. The order is late."], {}, "not one of the labels"),
        (STARS, [".5"], {}, "not one of the labels"),
        (GRADE, ["A*, because"], {}, "not one of the labels"),
        (LEGIT, [{"No": 0.1, "Yes": 0.85}], {}, "less likely"),
        (LEGIT, ["No, hold on. The answer is yes."], {}, "more than one answer"),
        (TEAM, ["billing, card"], {}, "more than one answer"),
        (TEAM, ['{"team":"card"} Sorry: billing.'], {}, "more than one answer"),
        (LEGIT, ["No. Actually, I was wrong, it is."], {}, "takes its answer back"),
        (LEGIT, ["Yes... not really"], {}, "takes its answer back"),
        (TEAM, ['{"team":"billing"}\nWait, that is wrong.'], {}, "takes its answer back"),
        (TEAM, ["billing: no"], {}, "rule it out"),
        (TEAM, ["**billing**: N/A"], {}, "rule it out"),
        (TEAM, ['It is not {"team":"billing"}'], {}, "rule it out"),
        (TEAM, [{"card": 0.9, "billing": 0.1}], {}, "starts a longer label"),
        (STARS, [{"1": 0.9, "5": 0.1}], {}, "starts a longer label"),
        (TOTAL, ['{"total":1,"total":2}'], {}, "more than one answer"),
        (TOTAL, ['{"total":1} Sorry, 2.'], {}, "goes on"),
        (LEGIT, ['{"other": true}'], {}, "no answer"),
        (TOTAL, ['{"tax": {"total": 2}}'], {}, "no answer"),
        (TOTAL, ['{"total": null}'], {}, "no answer"),
        (TOTAL, ['{"total": [1]}'], {}, "not one value"),
        (TOTAL, ['{"total": 1,820.50}'], {}, "not valid"),
        (TOTAL, ['{"total": NaN}'], {}, "not valid"),
        (TOTAL, ['{"total":' * 5000], {}, "not valid"),
        (TOTAL, ["12" * 50_000], {}, "too long"),
        (TOTAL, ['{"total": "\\u0000"}'], {}, "not text"),
        (TOTAL, ["12"], {"ending": "length"}, "cut short"),
        (TOTAL, ['{"total": 12'], {"ending": "length"}, "cut short"),
        (LEGIT, ["No, hold"], {"ending": "length"}, "cut short"),
        (STARS, ["1"], {"ending": "length"}, "cut short"),
        (TOTAL, ["<think>12"], {}, "reasoning"),
        (LEGIT, ["No"], {"text": "", "reasoning_content": "No"}, "no answer"),
        (LEGIT, ["Yes"], {"ending": "tool_calls", "tool_calls": [CALL]}, "tool call"),
        (LEGIT, ["Yes"], {"tool_calls": [CALL]}, "tool call"),
        (TOTAL, ["182", ".50"], {"text": "1820.50"}, "do not spell"),
        (TOTAL, ["18", "20"], {"text": "20"}, "do not spell"),
        (LEGIT, ["<think>", "Yes"], {"text": "Yes"}, "do not spell"),
        (TOTAL, ["\ufffd", "\ufffd", "橋"], {"text": "髙橋"}, "do not spell"),
        (LEGIT, [{"Yes": math.exp(0.6)}], {}, "above 0"),
        (LEGIT, [{"No": 0.9, "Yes": math.exp(17)}], {}, "above 0"),
        (TEAM, [{"billing": 0.95, "café": 0.9}], {}, "more than 1"),
        (LEGIT, [{"Yes": math.nan}], {}, "no log-probability"),
    ],
)
def test_refusals(question, steps, options, reason):
    assert reason in read_response(said(*steps, **options), question).refusal


def test_a_label_alone_is_read_at_the_token_limit():
    assert read_response(said({"Yes": 0.9}, ending="length"), LEGIT).probability == approx(0.9)


def test_a_key_may_be_a_path():
    response = said('{"lines": [{"price": 1}, {"price": ', {"2.50": 0.8}, "}], ", '"a": []}')
    read = read_response(response, TOTAL, key="lines.1.price")
    assert (read.predicted, read.confidence) == ("2.50", approx(0.8))


@pytest.mark.parametrize("vendor", replies.WITH_LOGPROBS)
def test_every_vendor_gives_the_same_reading(vendor):
    steps = tokens('{"team": "', {"bill": 0.8, "Billing": 0.1}, {"ing": 0.5}, '"}')
    read = read_response(replies.WITH_LOGPROBS[vendor]('{"team": "billing"}', steps), TEAM)
    assert (read.predicted, read.confidence, read.model) == ("billing", approx(0.5), replies.MODEL)


@pytest.mark.parametrize(
    "response",
    [
        replies.responses(
            output_message("No", tokens("No"), phase="commentary"),
            {"type": "reasoning", "id": "r", "summary": []},
            output_message("Yes", YES, phase="final_answer"),
        ),
        replies.gemini("Yes", tokens("No") + YES, parts=[{"text": "No", "thought": True}]),
        replies.ollama("Yes", tokens("No") + YES, thinking="No"),
        replies.langchain(
            [{"type": "text", "text": "No", "phase": "commentary"}, "Yes"], logprobs=YES
        ),
    ],
)
def test_only_the_final_words_are_the_answer(response):
    assert read_response(response, LEGIT).probability == approx(0.9)


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (replies.responses(output_message("Yes", YES), status="cancelled"), "finish: cancelled"),
        (replies.responses(output_message("Yes", YES, status="incomplete")), "did not finish"),
        (replies.responses(output_message("Yes", YES, phase="commentary")), "no answer"),
        (replies.responses(output_message("Yes", YES), CALL_ITEM), "tool call"),
        (replies.gemini("Yes", YES, ending="SAFETY"), "blocked: safety"),
        (replies.gemini("Yes", YES, ending="OTHER"), "did not finish"),
        (GenerateContentResponse(prompt_feedback={"block_reason": "SAFETY"}), "blocked"),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "blocked"),
        (replies.ollama("", ending="load"), "did not finish"),
        (replies.anthropic("Yes"), "no log-probabilities"),
        (replies.anthropic("Yes", ending="refusal"), "refused"),
        (replies.anthropic("Yes", ending="pause_turn"), "did not finish"),
        (replies.langchain("Yes", logprobs=YES, finish_reason="abort"), "finish: abort"),
    ],
)
def test_a_reply_that_ended_badly_is_a_refusal(response, reason):
    assert reason in read_response(response, LEGIT, model="m").refusal


def test_a_reason_quotes_no_text():
    response = replies.langchain("Ann Lee", finish_reason="stopped at Ann Lee")
    assert read_response(response, LEGIT).refusal == "the reply did not finish"


def chunk(ending):
    choice = {"index": 0, "delta": {"content": "No"}, "finish_reason": ending}
    choice["logprobs"] = {"content": tokens("No")}
    return ChatCompletionChunk(
        id="c", object="chat.completion.chunk", created=1, model="m", choices=[choice]
    )


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (chunk(None), "stream"),
        (chunk("stop"), "stream"),
        (replies.responses(status="queued"), "still being written"),
        (replies.responses(output_message("Yes", YES), status="in_progress"), "still being"),
        (replies.responses(output_message("Yes", YES), status="failed"), "failed"),
        (replies.gemini("Yes", YES, ending=None), "stream"),
        (replies.ollama("Yes", YES, ending=None), "stream"),
        (replies.anthropic("Yes", ending=None), "stream"),
        (AIMessageChunk("Yes", response_metadata={"logprobs": YES}), "stream"),
        (HumanMessage("Yes"), "AIMessage"),
        (replies.batch_line({"error": {"message": "Slow down"}}, 429), "holds no reply"),
        ({"custom_id": "t-1", "response": None, "error": {"code": "batch_expired"}}, "no reply"),
    ],
)
def test_what_is_not_yet_a_reply_is_an_error(response, message):
    with pytest.raises(InputError, match=message):
        read_response(response, LEGIT, model="m")


def test_a_questions_name_alone_is_an_error_that_says_what_to_pass():
    with pytest.raises(InputError, match=r"truing\.Question\(kind="):
        read_response(said("Yes"), "legit")


def test_a_real_models_tokens():
    recorded = json.loads(Path(__file__).with_name("smollm2_replies.json").read_text("utf-8"))
    for reply in recorded["replies"]:
        steps = [
            {"token": token, "logprob": logprob}
            | {"top_logprobs": [{"token": t, "logprob": p} for t, p in listed.items()]}
            for listed in reply["steps"]
            for token, logprob in [next(iter(listed.items()))]
        ]
        question = msgspec.convert(reply["question"], Question)
        read = read_response(replies.completion(reply["text"], steps, reply["ending"]), question)
        assert read.refusal == reply.get("refusal")
        assert read.predicted == reply.get("predicted")
        assert (read.confidence or read.probability) == approx(reply.get("score"), abs=1e-3)
