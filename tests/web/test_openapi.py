import json
import subprocess
import sys
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from truing.intake.requests import DecisionRequest


def test_schemathesis_finds_no_fault(server, tmp_path):
    token = server.ledger.accounts.add_token("app", by="test")
    (tmp_path / "schemathesis.toml").write_text("""
        [dictionaries.questions]
        values = ["intent", "urgent", "total"]

        [parameters]
        "question" = { dictionary = "questions", probability = 0.9 }
        "wait" = 0
        "body.question" = { dictionary = "questions", probability = 0.9 }

        # A request can fit the schema and still be wrong, such as a label that is not listed.
        [checks.positive_data_acceptance]
        enabled = false
    """)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {token}", "--seed", "1", "--max-examples", "15"]
    command += ["--phases", "coverage,fuzzing", "--generation-database", "none"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


SOUND = [
    {"question": "urgent", "model": "m-1", "probability": 0.95},
    {"question": "total", "model": "m-1", "predicted": "18.20", "confidence": 0.95},
    {"question": "intent", "model": "m-1", "probabilities": {"sales": 0.9, "fraud": 0.1}},
    {"question": "urgent", "response": {"model": "a", "answers": {"urgent": {"type": "noul"}}}},
]
WORDS = st.text(max_size=4) | st.sampled_from(["\0", "\ud800", "sales", "model", "data", "page"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


def test_one_odd_member_in_a_sound_request_is_recorded_or_refused_whole(serve, ledger):
    """Requests drawn from the schema alone seldom get as far as the database."""
    app, items, statuses = serve(ledger).application(), count(), set()

    @settings(max_examples=200)
    @given(st.sampled_from(SOUND), st.sampled_from(DecisionRequest.__struct_fields__), VALUES)
    def send(sound, member, value):
        item = f"item-{next(items)}"
        body = json.dumps(sound | {"item": item, member: value})
        status = app.post("/v1/decisions", content=body).status_code
        statuses.add(status)
        assert status < 500
        assert member == "item" or bool(ledger.decisions(item)) == (status == 200)

    send()
    assert {200, 400} <= statuses
