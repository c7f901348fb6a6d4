"""Label Studio's formats.

The fixtures come from Label Studio 1.23.2. It was given each configuration and its tasks, a script
answered them on its labelling page, and the project was exported as JSON.
"""

import json
from base64 import b64encode
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.review.teams import decide
from truing.errors import InputError
from truing.review.tools.label_studio import tasks_json

FIXTURES = Path(__file__).parents[1] / "fixtures" / "label-studio"
TEXTS = ["I was charged twice", "=1+1 <b>$wording</b> & Zoë", "Hard to say", "Not for me"]


def export_for(ledger, name, folder):
    """Pull the tasks that the fixture was made from, and give its export with their ids."""
    ledger.pull_tasks(folder / "tasks.json")
    assert (folder / "tasks-config.xml").read_text() == (
        FIXTURES / f"{name}-config.xml"
    ).read_text()
    pulled = {
        t["data"]["text"]: t["data"] for t in json.loads((folder / "tasks.json").read_bytes())
    }
    export = json.loads((FIXTURES / f"{name}-export.json").read_bytes())
    for task in export:
        data = pulled[task["data"]["text"]]
        task["data"] |= {"task": data["task"], "item": data["item"]}
        assert task["data"] == data
    return export


def push(ledger, export, folder, **options):
    (folder / "export.json").write_text(json.dumps(export))
    return ledger.push_reviews(folder / "export.json", **options)


@pytest.fixture
def messages(quick_queue):
    ledger = quick_queue()
    for number, text in enumerate([*TEXTS, "Left alone"]):
        decide(ledger, f"m-{number}", content=text)
    return ledger


def test_a_real_export_of_one_question(messages, tmp_path):
    export = export_for(messages, "one", tmp_path)
    with pytest.raises(InputError, match="--user 1=NAME"):
        push(messages, export, tmp_path)
    pushed = push(messages, export, tmp_path, users={1: "r1"})
    assert (pushed.recorded, pushed.skipped, pushed.refused) == (4, 1, [])
    finals = [messages.decision("intent", f"m-{number}").final for number in range(4)]
    assert finals == ["billing", "sales", None, None]
    [review] = messages.reviews("m-0")
    assert (review.reviewer, review.via, review.seconds) == ("r1", "label-studio", 0.67)
    assert messages.next_adjudication(adjudicator="a1").item == "m-2"
    assert messages.next_task(reviewer="r2").item == "m-3"
    assert push(messages, export, tmp_path, reviewer="r1").repeated == 4


def test_a_real_export_of_a_choice_and_a_field(quick_queue, tmp_path):
    ledger = quick_queue()
    decide(ledger, "d-1", 0.8, "5.00", "total", content={"shop": "Corner shop", "total": "12.50"})
    decide(ledger, "d-2", 0.8, "5.00", "total", content={"shop": "No total here"})
    decide(ledger, "d-3", content="My card was stolen")
    assert (
        push(ledger, export_for(ledger, "mixed", tmp_path), tmp_path, reviewer="r1").recorded == 3
    )
    finals = [ledger.decisions(item)[0].final for item in ("d-1", "d-2", "d-3")]
    assert finals == ["12.50", "not present", "fraud"]


def test_several_annotators(messages, tmp_path):
    export = export_for(messages, "one", tmp_path)
    [task] = [each for each in export if each["data"]["text"] == TEXTS[0]]
    task["annotations"].insert(0, task["annotations"][0] | {"id": 99, "completed_by": 2})
    with pytest.raises(InputError, match="--user 1=NAME --user 2=NAME"):
        push(messages, [task], tmp_path, reviewer="r1")
    task["annotations"][1]["completed_by"] = {"id": 1, "email": "r1@example.com"}
    pushed = push(messages, [task], tmp_path, users={"2": "r2"})
    assert (pushed.recorded, len(pushed.refused)) == (1, 1)
    assert [each.reviewer for each in messages.reviews("m-0")] == ["r1@example.com"]


def test_other_exports_are_refused(messages, tmp_path):
    with pytest.raises(InputError, match="JSON-MIN"):
        push(messages, [{"task": "b", "answer": "sales"}], tmp_path)
    (tmp_path / "export.csv").write_text("annotation_id,annotator,answer,task\n1,1,sales,b\n")
    with pytest.raises(InputError, match="as JSON"):
        messages.push_reviews(tmp_path / "export.csv")


def test_a_label_with_a_dollar_sign_travels_as_data(open_ledger, tmp_path):
    ledger = open_ledger(settings='[questions.q]\nkind = "choice"\nlabels = ["$text", "<b>"]')
    ledger.decide("q", item="a", model="m", predicted="<b>", confidence=0.5)
    ledger.pull_tasks(tmp_path / "t.json")
    assert ElementTree.parse(tmp_path / "t-config.xml").find("Choices").get("value") == "$choices"
    [task] = json.loads((tmp_path / "t.json").read_text())
    assert task["data"]["choices"] == [{"value": "$text"}, {"value": "<b>"}]


def test_pictures_go_inside_their_tasks_while_there_is_room(quick_queue, tmp_path):
    ledger, picture = quick_queue(), b"\x89PNG\r\n\x1a\n and so on"
    decide(ledger, "a", content="Scan", attachments=[picture, b"%PDF-1.7"])
    batch = ledger.pull_tasks(path := tmp_path / "tasks.json")
    [task] = json.loads(path.read_bytes())
    assert task["data"]["pictures"] == [f"data:image/png;base64,{b64encode(picture).decode()}"]
    assert task["data"]["text"].endswith(f"tasks-files/{batch.tasks[0].item}-2.pdf")
    assert 'valueList="$pictures"' in (tmp_path / "tasks-config.xml").read_text()
    [task] = json.loads(tasks_json(batch, path, lambda *_: picture, room=10))
    assert "-1.png" in task["data"]["text"]
    assert ["svg" in each for each in task["data"]["pictures"]] == [True]
