"""Reading a provider's response, beside what its own SDK spends on parsing the same JSON."""

import json
from functools import partial

import numpy as np
import pandas as pd

import truing
from benchmarks.harness import best_of, within
from truing.policy.question import Question


def choice(labels):
    return Question(kind="choice", name="q0", labels=tuple(f"label_{n}" for n in range(labels)))


def typesafe(labels, questions):
    from typesafe_sdk import SystemOneResponse

    names = choice(labels).labels
    answer = {"type": "choice", "choice": names[0], "confidence": 0.5}
    answer["probabilities"] = dict.fromkeys(names, 1 / labels)
    answers = {f"q{n}": answer for n in range(questions)}
    body = {"model": "jev-1.13.0", "answers": answers, "usage": {}}
    return choice(labels), body, SystemOneResponse.model_validate_json


def openai(labels, questions):
    from openai.types import Decision

    names = choice(labels).labels
    shares = [{"value": name, "probability": 1 / labels} for name in names]
    answer = {"type": "choice", "choice": names[0], "confidence": 0.5, "probabilities": shares}
    body = {
        "model": "gpt-6-luna",
        "answers": [answer | {"name": f"q{n}"} for n in range(questions)],
    }
    return choice(labels), body, lambda text: Decision.construct(**json.loads(text))


def step(*tokens):
    listed = [{"token": t, "logprob": -0.1 - 5 * n, "bytes": None} for n, t in enumerate(tokens)]
    return listed[0] | {"top_logprobs": listed}


def json_reply(words):
    tokens = ['{"why":"', *[" word"] * words, '","q0":"', "label", "_0", '","confidence":0.9}']
    return "".join(tokens), [step(token, *"abcdefghijklmnopqrs") for token in tokens]


def chat(labels):
    from openai.types.chat import ChatCompletion

    content = [step("label", *"abcdefghijklmnopqrs"), step(*(f"_{n}" for n in range(20)))]
    reply = {"finish_reason": "stop", "message": {"content": "label_0"}}
    body = {"model": "chat", "choices": [reply | {"logprobs": {"content": content}}]}
    return choice(labels), body, lambda text: ChatCompletion.construct(**json.loads(text))


def gemini(words):
    from google.genai.types import GenerateContentResponse

    text, steps = json_reply(words)
    listed = [
        [{"token": each["token"], "logProbability": each["logprob"]} for each in options]
        for options in (token["top_logprobs"] for token in steps)
    ]
    logprobs = {"chosenCandidates": [options[0] for options in listed]}
    logprobs["topCandidates"] = [{"candidates": options} for options in listed]
    reply = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
    body = {"modelVersion": "gemini", "candidates": [reply | {"logprobsResult": logprobs}]}
    return choice(77), body, GenerateContentResponse.model_validate_json


def ollama(words):
    from ollama import ChatResponse

    text, steps = json_reply(words)
    body = {"model": "llama", "done": True, "message": {"role": "assistant", "content": text}}
    return choice(77), body | {"logprobs": steps}, ChatResponse.model_validate_json


def langchain(words):
    from langchain_core.messages import AIMessage

    text, steps = json_reply(words)
    about = {"model_name": "chat", "finish_reason": "stop", "logprobs": {"content": steps}}
    body = {"content": text, "response_metadata": about}
    return choice(77), body, lambda text: AIMessage(**json.loads(text))


def batch_line(labels):
    question, body, _ = chat(labels)
    return question, {"custom_id": "1", "response": {"status_code": 200, "body": body}}, json.loads


def anthropic(words):
    from anthropic.types import Message

    content = [{"type": "text", "text": json_reply(words)[0]}]
    body = {"model": "claude", "stop_reason": "end_turn", "content": content}
    return choice(77), body, lambda text: Message.construct(**json.loads(text))


def textract(words):
    import botocore.parsers
    import botocore.session

    box = {"BoundingBox": {"Left": 0.1, "Top": 0.1, "Width": 0.1, "Height": 0.1}}
    word = {"BlockType": "WORD", "Text": "18.20", "Confidence": 90.0, "Geometry": box}
    query = {"BlockType": "QUERY", "Id": "q", "Query": {"Text": "How much?", "Alias": "total"}}
    query["Relationships"] = [{"Type": "ANSWER", "Ids": ["0"]}]
    blocks = [query, *(word | {"Id": str(n)} for n in range(words))]
    service = botocore.session.get_session().get_service_model("textract")
    shape = service.operation_model("AnalyzeDocument").output_shape
    parser = botocore.parsers.create_parser("json")

    def parse(text):
        return parser.parse({"body": text.encode(), "headers": {}, "status_code": 200}, shape)

    body = {"AnalyzeDocumentModelVersion": "1.0", "Blocks": blocks}
    return Question(kind="field", name="total"), body, parse


def azure(words):
    from azure.ai.documentintelligence.models import AnalyzeResult

    word = {"content": "18.20", "confidence": 0.9, "polygon": [1.0] * 8}
    body = {"modelId": "prebuilt-invoice", "apiVersion": "2024-11-30"}
    body["pages"] = [{"pageNumber": 1, "words": [word] * words}]
    body["documents"] = [{"fields": {"Total": {"content": "18.20", "confidence": 0.9}}}]
    return Question(kind="field", name="total"), body, lambda text: AnalyzeResult(json.loads(text))


def document_ai(entities):
    from google.cloud.documentai_v1 import Document

    corners = {"normalizedVertices": [{"x": 0.1, "y": 0.1}] * 4}
    found = {"mentionText": "18.20", "confidence": 0.9}
    found["pageAnchor"] = {"pageRefs": [{"boundingPoly": corners}]}
    body = {"entities": [found | {"type": f"field_{n}"} for n in range(entities)]}
    body["pages"] = [{"tokens": [{"layout": {"boundingPoly": corners}}] * 1000}]
    return Question(kind="field", name="field_0"), body, Document.from_json


def pipeline(labels):
    body = [{"label": name, "score": 1 / labels} for name in choice(labels).labels]
    return choice(labels), body, json.loads


def run(quick):
    cases = {
        "TypeSafe, 3 labels": (typesafe, 3, 1),
        "TypeSafe, 77 labels": (typesafe, 77, 1),
        "TypeSafe, one of 400 questions": (typesafe, 10, 400),
        "OpenAI, 255 labels": (openai, 255, 1),
        "OpenAI, one of 400 questions": (openai, 10, 400),
        "Chat, 77 labels": (chat, 77),
        "Chat, 1,000 labels": (chat, 1000),
        "Gemini, JSON with 50 words of reasons": (gemini, 50),
        "Ollama, the same reply": (ollama, 50),
        "LangChain, the same reply": (langchain, 50),
        "Anthropic, the same with a stated confidence": (anthropic, 50),
        "An OpenAI Batch line, 77 labels": (batch_line, 77),
        "Textract, 1,000 words": (textract, 1000),
        "Textract, 10,000 words": (textract, 10_000),
        "Azure, 1,000 words": (azure, 1000),
        "Document AI, 50 entities, 1,000 words": (document_ai, 50),
        "Hugging Face, 77 labels": (pipeline, 77),
    }
    for name, (make, *size) in cases.items():
        question, body, parse = make(*size)
        text = json.dumps(body)
        stated = "confidence" if make is anthropic else None
        model = "m" if make in (document_ai, pipeline) else None
        read = partial(
            truing.read_response, parse(text), question, confidence_key=stated, model=model
        )
        assert read().refusal is None
        number = 1 if quick else max(1, 200_000 // len(text))
        ours, theirs = (best_of(call, number=number) for call in (read, partial(parse, text)))
        yield within(name, ours, "the SDK's own parsing", theirs)
    shares = np.random.default_rng(0).dirichlet(np.ones(10), 10**5 if quick else 10**6)
    ours = best_of(lambda: truing.from_sklearn(shares, list("abcdefghij")))
    bare = best_of(lambda: (shares.argmax(axis=1), shares.max(axis=1)))
    yield within(f"from_sklearn, {len(shares):,} rows", ours, "argmax and max alone", bare)
    outputs = [pipeline(10)[1]] * (10**4 if quick else 10**5)
    ours = best_of(lambda: truing.from_transformers(outputs))
    bare = best_of(lambda: pd.DataFrame([{e["label"]: e["score"] for e in o} for o in outputs]))
    yield within(f"from_transformers, {len(outputs):,} rows", ours, "pandas, unchecked", bare)
