"""Each vendor's own client parses an invented response, so we read the types that users hold."""

import json
import subprocess
import sys

import httpx
import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truing.errors import InputError
from truing.inputs.providers.prediction import Prediction
from truing.inputs.providers.response import read_response
from truing.policy.question import Question

LEGIT = Question(kind="yes_no", name="legit")
TEAM = Question(kind="choice", name="team", labels=("billing", "returns"))
URGENCY = Question(kind="choice", name="urgency", labels=("low", "medium", "high"))
LEVELS = {
    "type": "score",
    "score": 1.5,
    "confidence": 0.25,
    "legend": {"0": "low", "1": "medium", "2": "high"},
    "probabilities": {"0": 0.1, "1": 0.3, "2": 0.6},
}
CHOICE = {
    "type": "choice",
    "choice": "returns",
    "confidence": 0.5,
    "probabilities": {"returns": 0.75, "billing": 0.25},
}
MAPPED_QUESTIONS = {
    "legit": {"type": "noul", "instructions": "Genuine?"},
    "team": {
        "type": "choice",
        "instructions": "Whose?",
        "criteria": {"returns": "", "billing": ""},
    },
    "urgency": {"type": "score", "instructions": "When?", "criteria": ["low", "medium", "high"]},
}
MAPPED_ANSWERS = {
    "legit": {"type": "noul", "noul": 0.12, "confidence": 0.88},
    "team": CHOICE,
    "urgency": LEVELS,
}
OPENAI_REQUEST = {
    "model": "gpt-6-luna",
    "input": "The lamp never came.",
    "questions": [
        {"type": "predicate", "name": "legit", "instructions": "Genuine?"},
        {
            "type": "choice",
            "name": "team",
            "instructions": "Whose?",
            "choices": [{"value": "billing"}, {"value": "returns"}],
        },
        {
            "type": "score",
            "name": "urgency",
            "instructions": "When?",
            "levels": [{"label": label} for label in URGENCY.labels],
        },
    ],
}
OPENAI_ANSWERS = [
    {"type": "predicate", "name": "legit", "probability": 0.12},
    CHOICE
    | {
        "name": "team",
        "probabilities": [
            {"value": "billing", "probability": 0.25},
            {"value": "returns", "probability": 0.75},
        ],
    },
    {
        "type": "score",
        "name": "urgency",
        "score": 1.5,
        "confidence": 0.25,
        "probabilities": [
            {"value": at, "label": label, "probability": share}
            for at, (label, share) in enumerate([("low", 0.1), ("medium", 0.3), ("high", 0.6)])
        ],
    },
]


def answering(library, body):
    return library.MockTransport(lambda request: library.Response(200, json=body))


def ask_openai(answers=OPENAI_ANSWERS):
    import openai

    body = {"model": "gpt-6-luna", "answers": answers}
    client = openai.OpenAI(
        api_key="-", http_client=httpx2.Client(transport=answering(httpx2, body))
    )
    return client.decisions.create(**OPENAI_REQUEST), body, OPENAI_REQUEST


def ask_typesafe(answers=MAPPED_ANSWERS):
    from typesafe_sdk import Choice, Noul, Score, TypeSafeClient

    body = {"model": "jev-1.13.0", "answers": answers, "usage": {}}
    request = {
        "model": "jev-latest",
        "state": "The lamp never came.",
        "questions": {
            "legit": Noul(instructions="Genuine?"),
            "team": Choice(instructions="Whose?", criteria={"billing": None, "returns": None}),
            "urgency": Score(instructions="When?", criteria=URGENCY.labels),
        },
    }
    client = TypeSafeClient(api_key="-", transport=answering(httpx2, body))
    return client.system_one(**request), body, request


def ask_gemini(answers=MAPPED_ANSWERS, **body):
    from google import genai

    body = body or {"answers": answers}
    request = {"model": "decisions-prerelease", "input": "No lamp.", "questions": MAPPED_QUESTIONS}
    options = {"httpx_client": httpx.Client(transport=answering(httpx, body))}
    client = genai.Client(api_key="-", http_options=options)
    return client.decisions.create(**request), body, request


def read(answer, question=TEAM, **options):
    response = {"model": "jev-1.13.0", "answers": {question.name: answer}}
    return read_response(response, question, **options)


@pytest.mark.parametrize(
    ("ask", "model", "alias"),
    [
        (ask_openai, "gpt-6-luna", "gpt-6-luna"),
        (ask_typesafe, "jev-1.13.0", "jev-latest"),
        (ask_gemini, "decisions-prerelease", "decisions-prerelease"),
    ],
)
def test_object_and_json_give_the_probabilities_not_the_vendors_confidence(ask, model, alias):
    answered, body, request = ask()
    assert not isinstance(answered, dict)
    named = {"model": model, "alias": alias}
    for response in (answered, body, json.dumps(body), json.dumps(body).encode()):
        assert [read_response(response, q, request=request) for q in (LEGIT, TEAM, URGENCY)] == [
            Prediction(**named, wording="Genuine?", probability=0.12),
            Prediction(
                **named,
                wording="Whose?",
                predicted="returns",
                confidence=0.75,
                probabilities={"billing": 0.25, "returns": 0.75},
            ),
            Prediction(
                **named,
                wording="When?",
                predicted="high",
                confidence=0.6,
                probabilities={"low": 0.1, "medium": 0.3, "high": 0.6},
            ),
        ]


@pytest.mark.parametrize(
    ("ask", "reason"),
    [
        (lambda: ask_openai([{"type": "refusal", "name": "legit"}]), "refused"),
        (lambda: ask_openai([{"type": "predicate", "name": "legit"}]), "no probability"),
        (lambda: ask_openai([OPENAI_ANSWERS[0] | {"probability": 1.7}]), "outside 0 to 1"),
        (lambda: ask_openai(OPENAI_ANSWERS[1:]), "no answer"),
        (lambda: ask_typesafe({"legit": {"type": "novel"}}), "no answer"),
        (lambda: ask_gemini({"legit": {"type": "novel"}}), "unknown type"),
        (lambda: ask_gemini(usage={}), "no answer"),
        (lambda: ask_gemini(prompt_feedback={"block_reason": "novel"}), "blocked: novel"),
    ],
)
def test_no_usable_answer_is_a_refusal_by_the_same_forecaster(ask, reason):
    response, _, request = ask()
    prediction = read_response(response, LEGIT, request=request)
    assert reason in prediction.refusal
    assert (prediction.probability, prediction.wording) == (None, "Genuine?")
    assert prediction.model


def test_the_likeliest_option_wins_and_the_vendors_choice_breaks_a_tie():
    close = CHOICE | {"probabilities": {"billing": 0.5, "returns": 0.49}}
    assert (read(close).predicted, read(close).confidence) == ("billing", 0.5)
    tied = CHOICE | {"probabilities": {"billing": 0.5000000000000001, "returns": 0.5}}
    assert read(tied).predicted == "returns"


def test_a_choice_of_booleans_answers_a_yes_no_question():
    def choice(*values):
        shares = zip(values, (0.3, 0.7), strict=True)
        return {
            "type": "choice",
            "probabilities": [{"value": v, "probability": p} for v, p in shares],
        }

    assert read(choice(True, False), LEGIT).probability == 0.3
    with pytest.raises(InputError, match="read alike"):
        read(choice(True, "true"))
    with pytest.raises(InputError, match="yes/no question"):
        read(choice("red", "blue"), LEGIT)


def test_described_levels_take_the_questions_labels_in_order():
    described = LEVELS | {"legend": {"0": "Can wait", "1": {"hours": 24}, "2": "Now"}}
    assert read(described, URGENCY).predicted == "high"


def test_unnamed_answers_are_never_guessed_at():
    answers = [{"type": "predicate", "probability": share} for share in (0.2, 0.9)]
    response = {"model": "gpt-6-luna", "answers": answers}
    with pytest.raises(InputError, match="position"):
        read_response(response, LEGIT)
    assert read_response(response, LEGIT, key=1).probability == 0.9
    assert read_response(response | {"answers": answers[:1]}, LEGIT).probability == 0.2


def test_wording_follows_instructions_and_criteria_but_not_the_item_or_key_order():
    def wording(criteria, instructions="Whose?", state="a"):
        question = {"type": "choice", "instructions": instructions, "criteria": criteria}
        return read(CHOICE, request={"state": state, "questions": {"team": question}}).wording

    first = wording({"billing": "Money", "returns": None})
    assert first == wording({"returns": None, "billing": "Money"}, state="b")
    others = {
        wording({"billing": "Charges", "returns": None}),
        wording({"billing": "Money", "returns": None}, instructions=[{"text": "Whose?"}]),
        wording({"billing": None, "returns": None}),
        wording({"billing": None, "returns": None, "other": None}),
    }
    assert len(others | {first}) == 5
    assert read(CHOICE).wording is None


def test_the_version_in_the_response_wins_and_only_aliases_are_marked():
    assert read(CHOICE, model="jev-1.13.0").alias is None
    assert read(CHOICE, model="jev-latest").model == "jev-1.13.0"
    gateway = {"model": "typesafe/jev-1.13-20260917", "answers": {"team": CHOICE}}
    assert read_response(gateway, TEAM).alias is None
    assert read_response(gateway | {"model": "jev-latest"}, TEAM).alias == "jev-latest"


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ({"answers": {"team": CHOICE}}, {}, "does not name its model"),
        ({"error": {"message": "Rate limit"}}, {}, "error message"),
        ("<html>", {}, "not JSON"),
        ([0.2, 0.8], {}, "scikit-learn"),
        ({"answers": {"team": CHOICE | {"probabilities": 3}}}, {}, r"\$.probabilities"),
        ({"answers": {"team": MAPPED_ANSWERS["legit"]}}, {}, "answered yes or no"),
        ({"answers": {}}, {"request": {"questions": {"Team": {}}}}, "no question named 'team'"),
    ],
)
def test_mistakes_in_the_call_are_errors_not_refusals(response, options, message):
    with pytest.raises(InputError, match=message):
        read_response(response, TEAM, **options)


_WORDS = st.sampled_from(
    [
        "team",
        "type",
        "choice",
        "score",
        "noul",
        "probabilities",
        "legend",
        "name",
        "value",
        "label",
        "content",
        "logprobs",
        "token",
        "logprob",
        "Text",
        "Query",
        "Alias",
        "BlockType",
        "fields",
        "questions",
        "messages",
        "criteria",
        "choices",
    ]
)
_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-1, 3) | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "member", ["answers", "choices", "output", "Blocks", "analyzeResult", "predict_proba"]
)
@given(value=_JSON, sent=st.dictionaries(_WORDS, _JSON, max_size=2))
def test_any_payload_gives_a_prediction_or_a_clear_error(member, value, sent):
    try:
        prediction = read_response({member: value}, TEAM, request=sent, model="m")
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert prediction.refusal or 0 <= prediction.confidence <= 1


def test_reading_imports_no_vendor_and_no_table_library():
    code = "import sys, truing.inputs.providers; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {
        "openai",
        "typesafe_sdk",
        "google",
        "botocore",
        "azure",
        "sklearn",
        "polars",
    }
