"""Writing the record out, and verifying it."""

import numpy as np
import polars as pl
import pytest

import truing
from tests.ledgers import one_question, query
from truing import InputError


@pytest.fixture
def audited(open_ledger, location):
    """A ledger whose audits, drawn at two rates, are settled by outside outcomes."""
    ledger, rng = open_ledger(location, None), np.random.default_rng(5)
    alerts = {"loop": {"notify": {"owner": "slack://TOKEN"}}}
    rates = {"audit_rate": "10%", "audit_multipliers": {"route:scan": 4}, "cohorts": ["region"]}
    ledger.configure(one_question(model="m", threshold=0.9, **rates) | alerts)
    p = rng.beta(0.4, 0.4, 1000)
    table = {"id": range(1000), "probability": p, "route": ["scan", "app"] * 500}
    ledger.decide_many(
        "q", table | {"region": ["=1+1"] * 1000, "text": ["secret"] * 1000}, model="m"
    )
    ledger.import_outcomes("q", {"id": range(1000), "outcome": rng.random(1000) < p}, random=True)
    return ledger


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_gives_a_report_the_ledgers_own_figures(audited, tmp_path, suffix):
    path = tmp_path / f"cases.{suffix}"
    assert audited.export(path).files == {str(path): 1000}
    ((right, weight),) = query(
        audited,
        """SELECT sum(CASE WHEN correct THEN 1 / inclusion END), sum(1 / inclusion)
        FROM audits a JOIN decisions d ON d.id = a.decision_id""",
    )
    assert truing.evaluate(path).accuracy.estimate == pytest.approx(right / weight)
    frame = getattr(pl, f"read_{suffix}")(path)
    assert frame["cohort_route"][:2].to_list() == ["scan", "app"]
    assert frame["region"][0] == {"csv": "'=1+1", "parquet": "=1+1"}[suffix]


def test_a_folder_gets_every_record_but_no_secret_and_content_only_if_asked(audited, tmp_path):
    files = audited.export(tmp_path / "all").files
    assert files[str(tmp_path / "all" / "labels.parquet")] == 1000
    names = {path.stem for path in (tmp_path / "all").iterdir()}
    assert {"cases", "decisions", "policies", "events", "answers", "tasks"} <= names
    assert names.isdisjoint({"ledger", "users", "tokens", "contents"})
    with pytest.raises(InputError, match="not empty"):
        audited.export(tmp_path / "all")
    audited.export(tmp_path / "more", content=True, format="csv")
    assert "slack://…" in (tmp_path / "more" / "settings.csv").read_text()
    contents = pl.read_csv(tmp_path / "more" / "contents.csv")
    assert (contents["body"][0], "salt" in contents.columns) == ('"secret"', False)


def test_an_empty_ledger_exports_and_verifies(open_ledger, tmp_path):
    ledger = open_ledger(settings=None)
    assert set(ledger.export(tmp_path / "all").files.values()) == {0}
    assert ledger.verify().ok


def test_verify_finds_each_kind_of_tampering_without_the_chain(audited):
    audited.summarise()
    assert audited.verify().ok
    automated = "id = (SELECT min(id) FROM decisions WHERE route = 'automate' AND NOT audited)"
    for change, words in (
        (f"UPDATE decisions SET score = 0.6 WHERE {automated}", "route"),
        (f"UPDATE decisions SET answer = 'maybe' WHERE {automated}", "answer"),
        (f"UPDATE decisions SET audited = TRUE WHERE {automated}", "audited"),
        (f"UPDATE decisions SET inclusion = 0.5 WHERE {automated}", "inclusion"),
        (f"UPDATE decisions SET controls_id = 99 WHERE {automated}", "cannot be replayed"),
        (f"DELETE FROM decisions WHERE {automated}", "missing"),
        ("UPDATE policies SET body = replace(body, '0.9', '0.8')", "threshold"),
        ("UPDATE audits SET wrong = FALSE", "does not follow"),
        ("UPDATE audits SET state = 'pending' WHERE wrong", "does not follow"),
        ("DELETE FROM audits WHERE wrong", "audits match"),
        ("UPDATE contents SET body = '\"other\"' WHERE id = 3", "digest"),
        ("UPDATE contents SET body = NULL, salt = NULL WHERE id = 3", "digest"),
        ("UPDATE daily SET decisions = 1", "summaries"),
    ):
        with pytest.raises(KeyboardInterrupt), audited.batch():
            query(audited, change)
            result = audited.verify()
            raise KeyboardInterrupt
        assert not result.ok
        assert words in " ".join(result.problems), change
