"""Tasks that are pulled for another tool, and the answers that are pushed back."""

import polars as pl
import pytest

from tests.review.teams import answer, audits, decide, rows, rule
from truing.errors import InputError, NotFoundError
from truing.store.contents import Attachment

PNG = b"\x89PNG picture"


def fill(ledger, count, confidence=0.8, prefix="t"):
    ids = [f"{prefix}-{number}" for number in range(count)]
    table = pl.DataFrame({"id": ids, "predicted": "sales", "confidence": confidence, "text": ids})
    ledger.decide_many("intent", table, model="m-1", content="text")


def push(ledger, tasks, value="sales", reviewer="r1", **options):
    given = [{"task": task.task, "answer": value} for task in tasks]
    return ledger.push_reviews(given, reviewer=reviewer, **options)


def reasons(pushed):
    return " ".join(each.reason for each in pushed.refused)


def test_an_answer_counts_once_under_its_reviewers_name(queue):
    ledger = queue()
    fill(ledger, 3)
    tasks = ledger.pull_tasks().tasks
    assert ledger.next_task(reviewer="r2") is None
    assert ledger.pull_tasks().tasks == []
    first = push(ledger, tasks[:2], "Fraud", by="lead")
    assert (first.recorded, first.still_out) == (2, 1)
    again = push(ledger, tasks, "fraud", "R1")
    assert (again.recorded, again.repeated, again.still_out) == (1, 2, 0)
    [review] = ledger.reviews(tasks[0].content)
    assert (review.reviewer, review.blind, review.via, review.sent_by) == (
        "r1",
        True,
        "tool",
        "lead",
    )
    assert ledger.decision("intent", tasks[0].content).final == "fraud"
    assert "(given in another tool, and sent by lead)" in ledger.case(tasks[0].content).to_json()
    assert "never rewritten" in reasons(push(ledger, tasks, "billing"))
    assert "Someone else has answered" in reasons(push(ledger, tasks, "fraud", "r3"))
    assert rows(ledger, "SELECT name FROM reviewers ORDER BY 1") == [("r1",), ("r2",)]
    assert ledger.reviewer_measures("intent").overall.answers == 3


def test_an_audit_that_differs_is_disputed(queue):
    ledger = queue(audit=1)
    fill(ledger, 1, 0.95)
    push(ledger, ledger.pull_tasks().tasks, "fraud")
    assert audits(ledger) == [("disputed", None)]
    assert ledger.pull_tasks().tasks == []  # a ruling shows the model's answer
    assert ledger.next_adjudication(adjudicator="r1") is None
    rule(ledger, "a1", "sales")
    assert audits(ledger) == [("settled", "sales")]


def test_the_first_reviewer_cannot_give_the_second_review(queue):
    ledger = queue(second_review_rate=1)
    fill(ledger, 1)
    push(ledger, ledger.pull_tasks().tasks)
    assert ledger.pull_tasks(reviewer="r1").tasks == []
    second = ledger.pull_tasks().tasks
    assert "Someone else must answer" in reasons(push(ledger, second, reviewer=" R1"))
    assert push(ledger, second, "fraud", "r2").recorded == 1
    assert ledger.next_adjudication(adjudicator="a1").answers == ("sales", "fraud")


def test_someone_who_saw_the_models_answer_cannot_give_the_audit(queue):
    ledger = queue(audit=1, total_audit=0)
    decide(ledger, "a", 0.95, content="a")
    tasks = ledger.pull_tasks().tasks
    decide(ledger, "a", 0.8, "5.00", "total")
    assert ledger.next_task(reviewer="r1").suggestion == "5.00"
    assert "has seen the model's answer" in reasons(push(ledger, tasks))
    assert audits(ledger) == [("pending", None)]


def test_nothing_tells_the_purposes_apart(quick_queue):
    ledger = quick_queue(audit=0.5, second_review_rate=0.5, seeds_per_week=20)
    known = [f"known-{number}" for number in range(60)]
    ledger.add_known_answers(
        "intent", pl.DataFrame({"id": known, "expected": "sales", "text": known})
    )
    fill(ledger, 40, prefix="old")
    for _ in range(40):
        answer(ledger, "r0", "sales")
    fill(ledger, 200, 0.95, "audit")
    fill(ledger, 100, prefix="review")
    tasks = ledger.pull_tasks(limit=1000).tasks
    kinds = [task.content.split("-")[0] for task in tasks]
    assert len({task.content for task in tasks}) == len(tasks)
    assert {(len(task.task), len(task.item)) for task in tasks} == {(31, 13)}
    for kind in ("known", "old", "audit", "review"):
        places = [at / len(tasks) for at, each in enumerate(kinds) if each == kind]
        assert abs(sum(places) / len(places) - 0.5) < 3 * (1 / 12 / len(places)) ** 0.5
    assert push(ledger, tasks).recorded == len(tasks)
    counted = "SELECT amount FROM review_counts WHERE measure = 'known' AND reviewer = 'r1'"
    assert rows(ledger, counted) == [(kinds.count("known"),)]
    assert (
        rows(ledger, "SELECT 1 FROM review_counts WHERE measure = 'anchor' AND reviewer = 'r1'")
        == []
    )


def test_a_known_answer_that_someone_has_met_does_not_measure_them(quick_queue):
    ledger = quick_queue(seeds_per_week=50)
    ledger.add_known_answers(
        "intent", pl.DataFrame({"id": ["k"], "expected": "sales", "text": "k"})
    )
    for prefix in "ab":
        fill(ledger, 30, prefix=prefix)
        tasks = ledger.pull_tasks().tasks
        assert push(ledger, tasks).recorded == len(tasks) == 31
    assert rows(ledger, "SELECT amount FROM review_counts WHERE measure = 'known'") == [(1,)]


def test_a_documents_fields_stay_together(queue):
    ledger = queue()
    for item in "abc":
        decide(ledger, item, content=item)
        decide(ledger, item, 0.8, "5.00", "total")
    tasks = ledger.pull_tasks(limit=5).tasks
    assert [task.question for task in tasks] == ["intent", "total"] * 2
    assert tasks[0].item == tasks[1].item != tasks[2].item


def test_what_is_not_returned_goes_back_and_counts_as_seen(queue, clock):
    ledger = queue(audit=1)
    fill(ledger, 4, 0.95)
    tasks = ledger.pull_tasks(days=2).tasks
    given = [{"task": tasks[0].task, "skip": True}, {"task": tasks[1].task, "answer": " "}]
    for _ in range(2):
        pushed = ledger.push_reviews(given, reviewer="r1")
        assert (pushed.skipped, pushed.blank, pushed.still_out) == (1, 1, 3)
    assert ledger.reviewer_measures("intent").overall.skips == 1
    assert answer(ledger, "r2", "sales").item == tasks[0].content
    clock.advance(days=2)
    ledger.check()
    assert sorted(state for state, _ in audits(ledger)) == ["opened"] * 3 + ["settled"]
    ledger.next_task(reviewer="r2")
    late = push(ledger, tasks)
    assert late.recorded == 2
    assert "someone else has it now" in reasons(late)
    assert "settled or withdrawn" in reasons(late)


def test_tasks_that_are_out_still_wait_and_come_back_in_their_place(queue, clock):
    ledger, began = queue(), clock()
    fill(ledger, 2)
    ledger.pull_tasks(days=2)
    assert ledger.why_no_task(reviewer="r1") == "taken"
    clock.advance(days=1)
    fill(ledger, 2, prefix="later")
    assert (ledger.queue("intent").review.waiting, ledger.queue("intent").all.oldest) == (4, began)
    assert answer(ledger, "r1", "sales").item == "later-0"
    clock.advance(days=1)  # with no check
    assert [answer(ledger, "r1", "sales").item for _ in range(3)] == ["t-0", "t-1", "later-1"]


def test_one_task_twice_in_a_push_is_recorded_once(queue):
    ledger = queue()
    fill(ledger, 1)
    pushed = push(ledger, ledger.pull_tasks().tasks * 2)
    assert (pushed.recorded, pushed.repeated) == (1, 1)


def test_closing_returns_the_rest_at_once(queue):
    ledger = queue(audit=1)
    fill(ledger, 3, 0.95)
    assert push(ledger, ledger.pull_tasks().tasks[:1], close=True).handed_back == 2
    assert sorted(state for state, _ in audits(ledger)) == ["opened", "opened", "settled"]
    assert len(ledger.pull_tasks().tasks) == 2


def test_erased_and_cancelled_items(queue):
    ledger = queue()
    for item in ("answered", "erased", "cancelled"):
        decide(ledger, item, 0.8, "5.00", "total", content=item)
    tasks = {task.content: task for task in ledger.pull_tasks().tasks}
    push(ledger, [tasks["answered"]], "6.00")
    ledger.erase(["answered", "erased"], by="o", reason="asked")
    ledger.cancel("cancelled", by="app", reason="gone")
    pushed = push(ledger, tasks.values(), "6.00")
    assert (pushed.recorded, pushed.repeated) == (1, 1)
    assert reasons(pushed) == "The item has been erased. Delete its row from every copy."
    assert ledger.reviews("erased") == []
    assert ledger.decision("total", "cancelled").final is None


def test_a_bad_row_costs_no_other_and_can_be_mended(queue):
    ledger = queue()
    ledger.accounts.add("reader", ["auditor"], by="o")
    fill(ledger, 5)
    ids = [task.task for task in ledger.pull_tasks().tasks]
    given = [
        {"task": ids[0], "answer": "sails", "reviewer": "r1"},
        {"task": ids[1], "answer": "sales"},
        {"task": ids[2], "answer": "sales", "reviewer": "reader"},
        {"task": "7\0", "answer": "sales", "reviewer": "r1"},
        {"task": ids[3], "unsure": True, "reviewer": "r1"},
    ]
    pushed = ledger.push_reviews(given)
    assert (pushed.recorded, [each.row for each in pushed.refused]) == (1, [1, 2, 3, 4])
    assert ledger.push_reviews([given[0] | {"answer": "sales"}]).recorded == 1
    assert ledger.next_adjudication(adjudicator="a1").answers == (None,)


def test_a_file_that_cannot_be_written_takes_no_task(queue, tmp_path):
    ledger = queue(audit=1)
    fill(ledger, 2, 0.95)
    (tmp_path / "filled.csv").write_text("answers")
    for name in ("filled.csv", "missing/tasks.csv", "tasks.pdf"):
        with pytest.raises(InputError):
            ledger.pull_tasks(tmp_path / name)
    assert (tmp_path / "filled.csv").read_text() == "answers"
    assert rows(ledger, "SELECT 1 FROM claims") == []
    assert len(ledger.pull_tasks().tasks) == 2


def test_attachments_go_with_the_sheet_and_only_while_it_is_out(queue, tmp_path):
    ledger = queue()
    decide(ledger, "a", attachments=[Attachment(PNG)])
    [task] = ledger.pull_tasks(tmp_path / "tasks.csv").tasks
    assert (tmp_path / pl.read_csv(tmp_path / "tasks.csv")["files"][0]).read_bytes() == PNG
    push(ledger, [task])
    with pytest.raises(NotFoundError):
        ledger.pulled_attachment(task.task, 0)


def test_a_review_token_is_told_the_same_whatever_the_model_said(serve, quick_queue):
    seen = []
    for predicted in ("sales", "fraud"):
        ledger = quick_queue(audit=0.5)
        for number in range(12):
            decide(ledger, f"t-{number}", 0.8, predicted, content=f"text {number}")
        server = serve(ledger)
        tool = server.application("tool", can="review")
        pulled = tool.post("/v1/tasks", json={"limit": 50}).json()
        given = [{"task": each["task"], "answer": "sales"} for each in pulled["tasks"]]
        pushes = [tool.post("/v1/reviews?reviewer=r1", json=given).json() for _ in range(2)]
        seen.append((pulled, pushes, tool.post("/v1/tasks").json()))
        assert pushes[0]["recorded"] == pushes[1]["repeated"] == 12
        for path in ("/v1/items/t-0", "/v1/feed", "/v1/case?item=t-0", "/v1/status", "/metrics"):
            assert tool.get(path).status_code == 403
        assert server.application().post("/v1/tasks").status_code == 403
        assert ledger.reviews("t-0")[0].sent_by == "tool"
    assert seen[0] == seen[1]


def test_sheets_and_label_studio_over_http(serve, quick_queue):
    ledger = quick_queue()
    fill(ledger, 3)
    tool = serve(ledger).application("tool", can="review")
    sheet = pl.read_csv(tool.post("/v1/tasks?format=csv", json={"limit": 2}).content)
    filled = sheet.with_columns(answer=pl.lit("fraud"), reviewer=pl.lit("r1")).write_csv()
    assert tool.post("/v1/reviews?format=csv", content=filled).json()["recorded"] == 2
    project = tool.post("/v1/tasks?format=label-studio").json()
    assert '<Choice value="fraud" />' in project["label_config"]
    result = [{"from_name": "answer", "value": {"choices": ["fraud"]}}]
    export = [project["tasks"][0] | {"annotations": [{"completed_by": 4, "result": result}]}]
    assert (
        tool.post("/v1/reviews?format=label-studio&user=4=r2", json=export).json()["recorded"] == 1
    )
    assert tool.post("/v1/tasks?format=xlsx").status_code == 204
