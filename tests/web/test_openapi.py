import subprocess
import sys


def test_schemathesis_finds_no_fault(server, tmp_path):
    token = server.ledger.accounts.add_token("app", by="test")
    (tmp_path / "schemathesis.toml").write_text("""
        [dictionaries.questions]
        values = ["intent", "urgent", "total"]

        [parameters]
        "question" = { dictionary = "questions", probability = 0.9 }
        "body.question" = { dictionary = "questions", probability = 0.9 }

        # A request can fit the schema and still be wrong, such as a label that is not listed.
        [checks.positive_data_acceptance]
        enabled = false
    """)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {token}", "--seed", "1", "--max-examples", "15"]
    command += ["--phases", "examples,fuzzing", "--generation-database", "none"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
