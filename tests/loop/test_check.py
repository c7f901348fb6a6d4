import threading

import pytest

import truing
from tests.loop.office import OWNER, WATCHED, kinds
from truing.loop import check as checking
from truing.loop import lease, queries
from truing.loop.audits import Audits
from truing.loop.monitors import drift


def test_an_empty_ledger_can_be_checked(open_ledger, location):
    check = open_ledger(location, None).check()
    assert (check.alarms, check.proposals, check.checkpoint) == ((), (), None)
    assert "No alarm is open" in str(check)


def test_a_second_runner_does_nothing_while_the_first_is_at_work(office, open_ledger, location):
    office, others = office(WATCHED, location=location), []
    other = open_ledger(location, None)
    office.decide(300, error=0.6)
    office.review()
    first = office.ledger.check(progress=lambda *_: others.append(other.check()))
    assert [(each.busy, each.actions) for each in others] == [(True, ())]
    assert not first.busy
    assert not other.check().busy
    assert len(office.events("stop")) == 1


def test_a_runner_that_fails_or_dies_does_not_block_the_next(office, monkeypatch):
    ledger = office().ledger
    with pytest.raises(ZeroDivisionError):
        ledger.check(progress=lambda *_: 1 / 0)
    assert not ledger.check().busy
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 0.1)
    assert ledger.database.write(queries.take_lease, "dead", 2**60, None)  # whatever its clock said
    assert not ledger.check().busy


def test_an_owner_who_acts_during_a_check_is_neither_held_up_nor_overruled(
    office, location, monkeypatch
):
    office = office(location=location)
    [proposal] = office.day(450).proposals
    approver = threading.Thread(target=office.ledger.approve, args=[proposal.id], kwargs=OWNER)
    watch_queue = checking.watch_queue

    def interrupted(*arguments):
        if not approver.ident:
            approver.start()
            approver.join()
        watch_queue(*arguments)

    monkeypatch.setattr(checking, "watch_queue", interrupted)
    assert not office.check(1).proposals
    assert office.automates() > 0.5
    assert office.events("audit_rate")[-1].detail["causes"] == []


@pytest.mark.parametrize(("change", "proposed"), [("tolerance", [0.1]), ("policy", [])])
def test_a_check_proposes_nothing_from_what_an_owner_changed_while_it_ran(
    office, location, monkeypatch, change, proposed
):
    office = office('max_error = "20%"', location=location)
    office.decide(450)
    office.review()
    flawless = office.items(400, error=0).with_columns(expected="predicted")

    def act():
        if change == "tolerance":
            office.configure('max_error = "10%"')
        else:
            office.ledger.publish("q", truing.fit(flawless, max_error="20%"), model="m-1", **OWNER)

    owner, watch_queue = threading.Thread(target=act), checking.watch_queue

    def interrupted(*arguments):
        if not owner.ident:
            owner.start()
            owner.join()
        watch_queue(*arguments)

    monkeypatch.setattr(checking, "watch_queue", interrupted)
    assert [each.limit.max_error for each in office.check().proposals] == proposed


def test_a_fault_in_one_question_is_raised_after_the_others_have_had_their_turn(
    ledger, monkeypatch
):
    seen = []
    monkeypatch.setattr(
        checking, "watch_reviewers", lambda turn: seen.append(turn.name) or 1 / (len(seen) - 1)
    )
    with pytest.raises(ZeroDivisionError):
        ledger.check()
    assert seen == ["intent", "urgent", "total"]


@pytest.mark.parametrize("part", ["refit", "watch_reviewers", "deliver", "tidy"])
def test_a_fault_elsewhere_in_the_check_does_not_keep_a_breach_from_being_stopped(
    office, monkeypatch, part
):
    office = office(WATCHED)
    office.day()
    office.decide(300, error=0.6)
    office.review()
    with monkeypatch.context() as patch:
        patch.setattr(type(office.ledger) if part == "tidy" else checking, part, lambda *_: 1 / 0)
        for _ in range(2):
            with pytest.raises(ZeroDivisionError):
                office.check(1)
            assert office.automates() == 0
    assert "breach" in kinds(office.check().alarms)
    assert len(office.events("stop")) == 1
    assert office.ledger.verify().chain.unsealed == 0


def test_a_routine_check_reads_only_the_days_with_new_labels(office, monkeypatch):
    office = office(WATCHED)
    for _ in range(10):
        office.day()
    sizes, read = [], Audits.__init__

    def counting(self, question, columns, rises):
        sizes.append(len(columns["id"]))
        read(self, question, columns, rises)

    monkeypatch.setattr(Audits, "__init__", counting)
    office.check()
    audits = office.decide(100)["audited"].sum()
    office.review()
    office.check()
    assert sizes == [audits]


def test_a_busy_days_scores_are_judged_again_only_once_it_has_grown(office, monkeypatch):
    office, looks = office(WATCHED), []
    monkeypatch.setattr(drift, "_score_drift", lambda *_: looks.append(len(office.truth)))
    for size in (1000, 10, 10, 10):
        office.decide(size)
        office.check()
    office.check(1)
    assert looks == [1000, 1020, 1030]


def test_fields_are_certified_by_meaning_and_refusals_are_counted(open_ledger):
    ledger = open_ledger(
        settings='[questions.total]\nkind = "field"\nfield_type = "money"\nmax_error = "20%"'
    )
    ids = [*map(str, range(200))]
    predicted = [f"${n},000.00" if int(n) % 10 else None for n in ids]
    table = {"id": ids, "predicted": predicted, "confidence": [0.9] * 200}
    ledger.decide_many("total", table, model="m-1")
    with ledger.batch():
        while task := ledger.next_task(reviewer="r1"):
            ledger.submit(task.id, reviewer="r1", answer=f"{task.item}000")
    [proposal] = ledger.check().proposals
    assert (proposal.limit.error.count, proposal.limit.automation_rate) == (0, 0.9)
    with pytest.raises(truing.NotFoundError):
        ledger.alarm(1)
