import html
import json
import re
import shlex
from datetime import timedelta

import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, one_question, query
from tests.operations import PLAIN_REVIEW, audit, decide, operation
from truing.errors import InputError
from truing.review import AMBIGUOUS


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A month that ends with audits unanswered and disputed, and a day of the next month."""
    folder = tmp_path_factory.mktemp("evidence") / "pack"
    with operation() as run:
        run.day = 24
        run.run(6)
        run.run_day(work=False)
        run.run_day(work=False)
        pack = run.ledger.evidence("2027-01", folder)
        assert run.ledger.verify(pack.checkpoint).ok
    return pack, folder


def assert_flipped(accuracy, error):
    assert (accuracy["total"], accuracy["unresolved"]) == (error.total, error.unresolved)
    shares = (accuracy[name] for name in ("estimate", "upper", "lower"))
    found = [None if each is None else 1 - each for each in shares]
    found[2] = min(found[2] / (1 - 0.2), 1)  # as the page says to
    assert found == pytest.approx([error.estimate, error.lower, error.upper], abs=1e-9)


def test_the_packs_own_commands_give_its_figures(written, cli, monkeypatch):
    pack, folder = written
    monkeypatch.chdir(folder)
    page = html.unescape((folder / "evidence.html").read_text()).replace("<wbr>", "")
    commands = re.findall(r"truing (report decisions.csv [^<]*)", page)
    assert len(commands) == page.count("upper limit by 100% less 20%") == 3
    for command, each in zip(commands, pack.questions, strict=True):
        status, detail = each.status, each.status.detail
        tables = {f"cohort_{table.name}": table for table in detail.cohorts}
        tables |= {"answer": detail.answers} if detail.answers.slices else {}
        by = [word for name in tables for word in ("--by", name)]
        report = json.loads(cli(*shlex.split(command), *by, "--json").stdout)
        assert report["rows"] == status.automated.count
        assert status.automated_error.unresolved
        assert_flipped(report["accuracy"], status.automated_error)
        assert len(report["cohorts"]) == sum(len(table.slices) for table in tables.values())
        for cohort in report["cohorts"]:
            [ours] = [s for s in tables[cohort["column"]].slices if s.value == cohort["value"]]
            assert_flipped(cohort["accuracy"], ours.automated_error)


def test_the_data_has_the_whole_month_and_nothing_else(written):
    pack, folder = written
    decisions, reviews = (pl.read_csv(folder / name) for name in ("decisions.csv", "reviews.csv"))
    assert len(decisions) == sum(each.status.items for each in pack.questions) == 7 * 300
    assert len(reviews) == sum(each.reviews.answers for each in pack.questions) > 0
    assert json.loads((folder / "evidence.json").read_text()) == pack.to_dict()


def test_it_answers_an_auditors_questions_in_order(written):
    pack, folder = written
    page = (folder / "evidence.html").read_text()
    assert re.findall(r"<h2>\d+\. (.*?)</h2>", page) == [
        "What is recorded for each reviewed item?",
        "How was each threshold set?",
        "How often was it re-checked?",
        "What is the error rate of what nobody reviewed?",
        "Why do errors happen?",
        "How good are the reviewers?",
        "What changed as a result?",
        "Did the scores drift?",
        "What did it cost?",
        "Who approved what?",
    ]
    assert f"truing verify --checkpoint {pack.checkpoint}" in page
    assert "In 2027-01, the error rate among automated items of intent" in page


def test_it_holds_no_content_field_values_or_reviewers(ledger, tmp_path):
    secret = {"model": "m-1", "content": "dear-zebra", "confidence": 0.5}
    ledger.decide("total", item="t-1", predicted="7654.32", **secret)
    audit(ledger, lambda n: "8765.43", reviewer="giraffe")
    pack = ledger.evidence("2027-01", tmp_path / "pack")
    assert not pack.complete
    everything = "".join(path.read_text() for path in (tmp_path / "pack").iterdir())
    assert "t-1,total" in everything
    assert not re.search(r"dear-zebra|7654\.32|8765\.43|giraffe", everything)


def test_a_later_loosening_does_not_excuse_an_earlier_month(open_ledger, clock):
    ledger, frozen = open_ledger(settings=None), {"model": "m-1", "threshold": 0.9, "audit_rate": 1}
    plain = {"review": PLAIN_REVIEW}
    ledger.configure(one_question(max_error="2%", **frozen) | plain)
    decide(ledger, "q", 100, probability=0.95)
    audit(ledger, lambda n: "no" if n < 10 else "yes")
    clock.advance(days=30)
    ledger.configure(one_question(max_error="30%", **frozen | {"threshold": 0.8}) | plain, **OWNER)
    [january] = ledger.evidence("2027-01").questions
    assert january.status.verdict == "exceeded"
    assert [policy.version for policy in january.policies] == [1]
    assert [policy.version for policy in ledger.evidence("2027-02").questions[0].policies] == [1, 2]


def test_the_checkpoint_shows_a_later_change(ledger):
    decide(ledger, "urgent", 5, probability=0.95)
    checkpoint = ledger.evidence("2027-01").checkpoint
    query(ledger, "UPDATE decisions SET score = 0.5 WHERE id = 2")
    assert not ledger.verify(checkpoint).ok


@pytest.mark.parametrize("month", ["January", "2027-13", "2027-01-04", "2027-02", "../2027-01"])
def test_a_month_must_be_one_that_has_begun(open_ledger, month):
    with pytest.raises(InputError, match=r"month|not begun"):
        open_ledger().evidence(month)


def test_the_command_never_writes_over_a_pack(cli, tmp_path, monkeypatch, clock):
    monkeypatch.chdir(tmp_path)
    clock.now -= timedelta(days=3650)
    with truing.open("truing.db", clock) as ledger:
        ledger.configure(one_question())
    assert "Checkpoint: 1:" in cli("evidence", "--month", "2017-01").stdout
    assert "not an empty folder" in cli("evidence", "--month", "2017-01", status=2).output
    assert "Nothing was decided" in (tmp_path / "evidence-2017-01/evidence.html").read_text()


def test_ambiguous_rulings_and_awkward_text_recompute_too(open_ledger, tmp_path):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="m-1", threshold=0.9, audit_rate=1))
    ledger.accounts.add("a1", ["adjudicator"], by="test")
    for n, item in enumerate(["7", "007", "=1+1", 'a,"b"', "7.0", "NA"]):
        score = {"model": "m-1", "probability": 0.01 if n % 2 else 1.0}
        ledger.decide("q", item=item, cohorts={"weight": "@x", "Région": n % 2}, **score)
    while task := ledger.next_task(reviewer="r1"):
        ledger.submit(task.id, reviewer="r1", answer="yes")
    for ruling in (AMBIGUOUS, "yes"):
        ledger.submit(ledger.next_adjudication(adjudicator="a1").id, reviewer="a1", answer=ruling)
    error = ledger.evidence("2027-01", tmp_path / "pack").questions[0].status.automated_error
    assert (error.count, error.total, error.unresolved) == (1, 4, 2)
    report = truing.evaluate(tmp_path / "pack/decisions.csv", where="route=automate")
    assert_flipped(report.to_dict()["accuracy"], error)
    assert ",=1+1" not in (tmp_path / "pack/decisions.csv").read_text().replace("\n", ",")


def month_with_errors(open_ledger, clock, errors):
    """The text of a pack in which `errors` of 100 audits were wrong, at a tolerance of 2%."""
    ledger = open_ledger(settings=None)
    question = one_question(max_error="2%", model="m-1", threshold=0.9, audit_rate=1)
    ledger.configure(question | {"review": PLAIN_REVIEW})
    decide(ledger, "q", 100, probability=0.95)
    audit(ledger, lambda n: "no" if n < errors else "yes")
    ledger.check()
    clock.advance(days=29)
    ledger.check()
    return " ".join(str(ledger.evidence("2027-01")).split())


def test_a_recheck_and_the_pack_both_doubt_an_estimate_over_tolerance(open_ledger, clock):
    text = month_with_errors(open_ledger, clock, 3)
    assert text.count("which may be above the tolerance of 2%") == 2
    assert "consistent" not in text


def test_a_stop_is_on_the_packs_first_page(open_ledger, clock):
    summary, _ = month_with_errors(open_ledger, clock, 30).split("1. What is recorded")
    assert "Automation of q was stopped on 2027-01" in summary


def test_related_items_and_overturned_answers_can_be_recomputed(open_ledger, tmp_path):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="m-1", threshold=0.9, audit_rate="50%"))
    decide(ledger, "q", 400, probability=0.95, customer=[f"c{n}" for n in range(40)])
    audit(ledger, lambda n: "no" if n % 40 < 4 else "yes")
    status = ledger.evidence("2027-01", tmp_path / "pack").questions[0].status
    path = tmp_path / "pack/decisions.csv"
    assert_flipped(truing.evaluate(path).to_dict()["accuracy"], status.automated_error)
    assert 1 - truing.evaluate(path, cluster="").accuracy.lower < 0.8 * status.automated_error.upper
    assert pl.read_csv(path)["overturned"].sum() == status.overturned.count > 0


def test_it_says_where_labels_really_came_from(open_ledger, clock, tmp_path):
    ledger, past = open_ledger(settings=None), tmp_path / "autumn.csv"
    ledger.configure(one_question(max_error="10%"))
    pl.DataFrame({"probability": [0.99, 0.01] * 150, "label": [1, 0] * 150}).write_csv(past)
    dates = {"from_date": "2026-10-01", "to_date": "2026-11-30"}
    ledger.import_labels("q", past, model="m-1", random=True, blind=True, by="ana", **dates)
    decide(ledger, "q", 100, probability=[0.99, 0.01])
    audit(ledger, lambda n: "no" if n % 2 else "yes", reviewer="giraffe")
    [proposal] = ledger.check().proposals
    ledger.approve(proposal.id, **OWNER)
    clock.advance(days=1)
    decided = decide(ledger, "q", 200, start=100, probability=0.99)
    outcomes = decided.select("id", outcome=pl.int_range(200) >= 30)
    ledger.import_outcomes("q", outcomes, random=True, by="billing")
    pack = ledger.evidence("2027-01")
    text = " ".join(str(pack).split())
    for said in (
        "300 labels came from an import of autumn.csv on 2027-01-04. ana declared them random",
        "Their items date from 2026-10-01 to 2026-11-30",
        "100 labels came from audits",
        f"{decided['audited'].sum()} from an outside outcome",
        "overturned 30 of the 200 automated answers",
    ):
        assert said in text
    assert "Blind audits" not in text
    assert [(each.by, each.labels) for each in pack.questions[0].imports] == [
        ("ana", 300),
        ("billing", 200),
    ]
    assert "giraffe" not in pack.to_json()
