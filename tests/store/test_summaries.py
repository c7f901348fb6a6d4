import numpy as np
import polars as pl
import pytest

from tests.ledgers import query
from truing.intake.requests import Outcome
from truing.policy.question import Question
from truing.store import histograms, summaries
from truing.store.histograms import ScoreHistogram, read_histogram


@pytest.fixture
def busy(ledger, clock, monkeypatch):
    """Three days of traffic, summarised at odd moments, with audits answered and then corrected."""
    monkeypatch.setattr(summaries, "INTERVAL", 150)
    rng = np.random.default_rng(3)
    for day in range(3):
        table = pl.DataFrame(
            {
                "id": [f"{day}-{n}" for n in range(400)],
                "probability": [None, *rng.beta(0.3, 0.2, 399).round(3)],
                "source": rng.choice(["app", "web", ""], 400),
            }
        )
        for part in (table[:70], table[70:]):
            ledger.decide_many("urgent", part, model=f"m-{1 + day // 2}", cohorts="source")
        for n in range(0, 30, 3):
            ledger.decide("total", item=f"0-{day + n}", model="m-1", predicted=1, confidence=n / 29)
        drawn = query(ledger, "SELECT item FROM decisions WHERE audited AND question = 'urgent'")
        answers = [Outcome("urgent", item, rng.choice(["yes", "no"]), True) for (item,) in drawn]
        ledger.record_outcomes(answers[:-3])
        clock.advance(days=1)
    ledger.summarise()
    return ledger


def assert_same(ledger, summarised, direct):
    ours, theirs = (sorted(query(ledger, sql)) for sql in (summarised, direct))
    assert len(theirs) > 1
    assert ours == [pytest.approx(row) for row in theirs]


def test_summaries_equal_sums_over_the_records(busy):
    totals = """count(*), count(*) - count(score), coalesce(sum(calibrated), 0),
        coalesce(sum(score), 0), min(id), max(id) FROM decisions"""
    stored = "decisions, refusals, calibrated, score, first_id, last_id FROM daily"
    key, day = "question, forecaster_id, route", "time / 86400000000"
    for facet, value, where in (
        ("all", "''", "TRUE"),
        ("answer", "answer", "answer IS NOT NULL AND question = 'urgent'"),
        ("cohort:source", "substr(cohorts, 12, 3)", "cohorts IS NOT NULL"),
    ):
        assert_same(
            busy,
            f"SELECT {key}, day, value, {stored} WHERE facet = '{facet}'",
            f"SELECT {key}, {day}, {value} || '', {totals} WHERE {where} GROUP BY 1, 2, 3, 4, 5",
        )
    assert_same(
        busy,
        """SELECT route, result, sum(audits), sum(weight), sum(outcome), sum(outcomes)
        FROM daily_audits
        WHERE facet = 'all' GROUP BY 1, 2 HAVING sum(audits) > 0""",
        """SELECT route, CASE WHEN label IS NULL THEN 'pending' WHEN score IS NULL THEN 'refused'
                WHEN label = answer THEN 'right' ELSE 'wrong' END,
            count(*), sum(1 / inclusion),
            sum(CASE WHEN label = 'yes' THEN 1 / inclusion ELSE 0 END),
            count(CASE WHEN label = 'yes' THEN 1 END)
        FROM audits a JOIN decisions d ON d.id = a.decision_id GROUP BY 1, 2""",
    )
    touched = """SELECT count(*) FROM decisions a JOIN decisions b ON a.item = b.item
        WHERE a.route = 'automate' AND b.route <> 'automate'"""
    assert query(busy, "SELECT sum(decisions) FROM daily_touched") == query(busy, touched) != [(0,)]
    scores = "SELECT score FROM decisions WHERE forecaster_id = 1 AND score IS NOT NULL"
    scores = np.array(query(busy, scores))
    with busy.database.read() as tx:
        found = read_histogram(tx, "urgent", 1, 0, 10**6)
    for edge in (0.5, 0.9, 0.97, 0.999, 1):
        confident = (scores >= edge) | (scores <= round(1 - edge, 3))
        assert found.counts[found.confidence >= edge].sum() == confident.sum()


def test_histograms_keep_ties_and_crowded_scores_apart():
    scores = np.array([0, 1e-7, 0.07, 0.5, 0.93, 0.97, 0.999, 0.99999, 0.999999999, 1, 1])
    for yes_no in (True, False):
        bins = histograms.bins_of(scores, Question(kind="yes_no" if yes_no else "field"))
        found = ScoreHistogram.of([histograms.pack(bins, 1)])
        expected = scores[:-1] if yes_no else np.delete(scores[:-1], 1)
        assert found.score.tolist() == expected.tolist()
        assert (found.counts[-1], found.counts.sum()) == (2, len(scores))
