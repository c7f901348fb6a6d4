"""Replies of language models, built with each vendor's own types."""

import math

from anthropic.types import Message
from google.genai.types import GenerateContentResponse
from langchain_core.messages import AIMessage
from ollama import ChatResponse, GenerateResponse
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from truing import Question

LEGIT = Question(kind="yes_no", name="legit")
TEAM = Question(kind="choice", name="team", labels=("billing", "card", "card_lost", "café"))
TOTAL = Question(kind="field", name="total")
MODEL = "chat-2026-05-01"


def entry(token, probability):
    raw = token if isinstance(token, bytes) else token.encode()
    logprob = math.log(probability) if probability else -9999.0
    return {"token": raw.decode(errors="backslashreplace"), "logprob": logprob, "bytes": list(raw)}


def tokens(*steps):
    """Each step maps tokens to probabilities, the generated one first, or is one certain token."""
    steps = [step if isinstance(step, dict) else {step: 1} for step in steps]
    listed = [[entry(*each) for each in step.items()] for step in steps]
    return [options[0] | {"top_logprobs": options} for options in listed]


def spelt(logprobs):
    return b"".join(bytes(token["bytes"]) for token in logprobs).decode()


def completion(text, logprobs=None, ending="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": ending,
        "message": {"role": "assistant", "content": text, **message},
        "logprobs": {"content": logprobs} if logprobs else None,
    }
    return ChatCompletion.model_validate(
        {"id": "c", "object": "chat.completion", "created": 1, "model": MODEL, "choices": [choice]}
    )


def said(*steps, text=None, **options):
    logprobs = tokens(*steps)
    return completion(spelt(logprobs) if text is None else text, logprobs, **options)


def output_message(text, logprobs=None, **members):
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return message | {"content": [part]} | members


def responses(*output, **members):
    required = {"id": "r", "object": "response", "created_at": 1, "model": MODEL, "tools": []}
    required |= {"parallel_tool_calls": True, "tool_choice": "auto", "status": "completed"}
    return Response.model_validate(required | {"output": output} | members)


def gemini(text, logprobs=None, ending="STOP", parts=()):
    def option(token):
        return {"token": token["token"], "log_probability": token["logprob"]}

    result = logprobs and {
        "chosen_candidates": [*map(option, logprobs)],
        "top_candidates": [{"candidates": [*map(option, t["top_logprobs"])]} for t in logprobs],
    }
    content = {"role": "model", "parts": [*parts, {"text": text}]}
    candidate = {"content": content, "finish_reason": ending, "logprobs_result": result or None}
    return GenerateContentResponse(model_version=MODEL, candidates=[candidate])


def anthropic(*blocks, ending="end_turn"):
    content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    message = {"id": "m", "type": "message", "role": "assistant", "model": MODEL}
    message["usage"] = {"input_tokens": 1, "output_tokens": 1}
    return Message.model_validate(message | {"content": content, "stop_reason": ending})


def ollama(text, logprobs=None, ending="stop", **message):
    message |= {"role": "assistant", "content": text}
    return ChatResponse(
        model=MODEL, done=bool(ending), done_reason=ending, message=message, logprobs=logprobs
    )


def langchain(content, tool_calls=(), **metadata):
    about = {"model_name": MODEL} | metadata
    return AIMessage(content, tool_calls=tool_calls, response_metadata=about)


def batch_line(body, status_code=200):
    response = {"status_code": status_code, "request_id": "r", "body": body}
    return {"id": "b", "custom_id": "t-1", "response": response, "error": None}


WITH_LOGPROBS = {
    "chat": completion,
    "responses": lambda text, logprobs: responses(output_message(text, logprobs)),
    "batch": lambda text, logprobs: batch_line(completion(text, logprobs).to_dict()),
    "gemini": gemini,
    "gemini's JSON": lambda *reply: gemini(*reply).model_dump_json(by_alias=True),
    "gemini's dictionary": lambda *reply: gemini(*reply).to_json_dict(),
    "ollama": ollama,
    "ollama's generate": lambda text, logprobs: GenerateResponse(
        model=MODEL, done=True, done_reason="stop", response=text, logprobs=logprobs
    ),
    "langchain openai": lambda text, logprobs: langchain(
        text, finish_reason="stop", logprobs={"content": logprobs, "refusal": None}
    ),
    "langchain ollama": lambda text, logprobs: langchain(
        text, done_reason="stop", logprobs=logprobs
    ),
    "langchain vertex": lambda text, logprobs: langchain(
        text, finish_reason="STOP", logprobs_result=logprobs
    ),
}
