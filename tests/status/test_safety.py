"""The word that an owner reads first is "Safe" only when it is true."""

from dataclasses import replace

import numpy as np
import pytest

from tests.ledgers import OWNER, one_question
from tests.operations import PLAIN_REVIEW, decide, said
from truing.intake.requests import Outcome
from truing.loop.messages import alarms, work_alarms
from truing.loop.notices.storage import reconcile_alarms
from truing.loop.results import Alarm
from truing.reports import render
from truing.status.concerns import concerns

RULE = {"model": "m-1", "threshold": 0.9, "audit_rate": "100%", "max_error": "10%"}


def settings(**changes):
    return one_question(**RULE | changes) | {"review": PLAIN_REVIEW}


def work(ledger, wrong, start=0, **how):
    """Automate as many yes as no, and settle the audits by outcomes."""
    decided = decide(ledger, "q", len(wrong), start=start, probability=[0.95, 0.05], **how)
    truth = np.where((np.arange(len(wrong)) % 2 == 0) != wrong, "yes", "no")
    drawn = decided.with_columns(truth=truth).filter("audited")
    ledger.record_outcomes(Outcome("q", *row, random=True) for row in drawn["id", "truth"].rows())


def label(ledger):
    return ledger.status().questions[0].safety.label


@pytest.fixture
def safe(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(settings())
    work(ledger, np.zeros(100, bool))
    assert label(ledger) == "Safe"
    return ledger


@pytest.mark.parametrize(
    ("changes", "items", "errors", "expected"),
    [
        ({}, 10, 0, "Unproven"),
        ({}, 100, 9, "In doubt"),
        ({}, 100, 30, "Not safe"),
        ({"max_error": None}, 100, 0, "No limit"),
        ({"max_error": {"yes": "10%"}}, 100, 0, "No limit"),
    ],
)
def test_too_few_audits_too_many_errors_or_no_limit(open_ledger, changes, items, errors, expected):
    ledger = open_ledger(settings=None)
    ledger.configure(settings(**changes))
    work(ledger, np.arange(items) < errors)
    assert label(ledger) == expected


@pytest.mark.parametrize(
    ("limits", "errors", "reason"),
    [
        ("10%", np.arange(100) < 12, "of 10%: audits find about 12.0% wrong."),
        ("10%", np.arange(100) < 9, "taken to be 20% of them, so it could be 11.3%."),
        (
            {"yes": "10%", "no": "10%"},
            np.isin(np.arange(100), range(0, 12, 2)),
            "of 10% for yes: audits find about 12.0% wrong there.",
        ),
    ],
)
def test_a_doubt_ends_on_a_figure_that_is_over_the_limit(open_ledger, limits, errors, reason):
    ledger = open_ledger(settings=None)
    ledger.configure(settings(max_error=limits))
    work(ledger, errors)
    assert ledger.status("q").safety.sentence.endswith(reason)


def test_a_rule_that_has_automated_nothing_says_so(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(settings(max_error=None))
    decide(ledger, "q", 10, probability=0.6)
    assert ledger.status("q").safety.sentence.endswith("no item has been automated.")


def test_two_error_rates_on_one_page_each_name_their_days(open_ledger, clock):
    ledger = open_ledger(settings=None)
    ledger.configure(settings(max_error=None))
    work(ledger, np.arange(100) < 10)
    clock.advance(days=60)
    work(ledger, np.arange(100) < 2, start=100)
    ledger.check()
    usual, longer = (said(ledger.status("q", days=n)) for n in (30, 150))
    assert "audits find about 2.0% wrong" in usual
    assert "audits of the last 30 days find about 2.0% wrong" in longer
    assert "6.0% of automated answers in the period's 150 days" in longer


def test_it_is_not_safe_while_no_check_runs(safe, clock):
    clock.advance(days=2)
    assert label(safe) == "Not watched"


def test_audits_do_not_speak_for_what_has_changed_since(safe, clock):
    safe.changed("q", **OWNER)
    assert label(safe) == "Unproven"
    clock.advance(days=1)
    work(safe, np.zeros(100, bool), start=100)
    assert label(safe) == "Safe"


def test_audits_do_not_speak_for_a_looser_threshold(safe):
    safe.configure(settings(threshold=0.6), **OWNER)
    assert label(safe) == "Unproven"


def test_one_models_audits_do_not_speak_for_another(safe):
    safe.configure(settings(interim={"threshold": 0.9}), **OWNER)
    work(safe, np.zeros(4, bool), start=100, model="m-2")
    assert (safe.status("q").verdict, label(safe)) == ("shown", "Unproven")


@pytest.mark.parametrize("kind", ["warning", "cohort_errors", "score_drift", "audits_unanswered"])
def test_an_alarm_that_casts_doubt_withholds_the_word(safe, kind):
    alarm = Alarm(kind=kind, question="q", message="Look.", action="Look.")
    safe.database.write(reconcile_alarms, {}, {(kind, "x"): alarm}, safe._now())
    assert label(safe) != "Safe"


def test_a_rate_just_over_the_limit_is_seldom_called_safe(open_ledger):
    rng, called = np.random.default_rng(1), {0.02: 0, 0.11: 0}
    for rate in [0.02] * 5 + [0.11] * 20:
        ledger = open_ledger(settings=None)
        ledger.configure(settings())
        work(ledger, rng.random(150) < rate)
        called[rate] += label(ledger) == "Safe"
    assert called[0.02] >= 4
    assert called[0.11] <= 1  # trusting the estimate would say so about two times in five


def test_alarms_with_one_cause_are_one_concern():
    def alarm(number, kind, question, **evidence):
        texts = {"message": "", "action": "", "model": "m-1"}
        return Alarm(id=number, kind=kind, question=question, evidence=evidence, **texts)

    found = concerns(
        [
            alarm(1, "breach", "total", cohort={"name": "source", "value": "Fax"}),
            alarm(2, "score_drift", "topic"),
            alarm(3, "rubber_stamping", "total"),
            alarm(4, "error_class", "date", by_source={"fax": 6, "web": 1}, **{"class": "blur"}),
            alarm(5, "error_class", "date", by_source={"fax": 3, "web": 3}, **{"class": "rule"}),
        ]
    )
    assert [[each.id for each in concern.alarms] for concern in found] == [[1, 4], [2], [3], [5]]
    assert found[0].cause == "items from “fax”"


def test_the_capacity_alarm_does_not_ask_for_a_deadline_that_is_set(office):
    deadline = 'deadline_hours = 99\ndefault_answer = "sales"'
    team = office(deadline, "[questions.q.review]\ncapacity_per_day = 5")
    team.decide(50)
    [alarm] = [each for each in team.check().alarms if each.kind == "queue_over_capacity"]
    assert "shorten the deadline" in alarm.action


def test_advice_still_stands_without_its_commands():
    for text in (
        alarms.breach("q", "x"),
        work_alarms.rubber_stamping("q", 0),
        alarms.cost("q", 0, 1, 1, 1),
    ):
        advice = alarms.without_commands(text["action"])
        assert "`" not in advice
        assert text["action"].startswith(advice[:30])


def test_a_stop_is_not_said_of_a_question_that_only_shares_its_cause(open_ledger):
    def alarm(number, kind, question, **evidence):
        return Alarm(
            id=number, kind=kind, question=question, evidence=evidence, message="", action=""
        )

    raised = [
        alarm(1, "breach", "total", cohort={"name": "source", "value": "fax"}),
        alarm(2, "error_class", "date", by_source={"fax": 6}, **{"class": "blur"}),
    ]
    overview = replace(open_ledger().status(), alarms=raised)
    said = " ".join(render.text(render.present(overview).short()).split())
    assert "Stopped for too many errors (total), and 1 more alarm about items from “fax”" in said
