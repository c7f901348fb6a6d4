import io
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import truing
from tests.evidence.recomputing.checks import check_figures, check_page
from tests.servers import client_for, csrf_of
from truing.evidence.presenting import present
from truing.rehearsal.demo import history, invoices
from truing.rehearsal.demo.make import make_folder, make_ledger
from truing.reports.blocks import Text

NOW = datetime(2026, 3, 2, 15, tzinfo=UTC)  # the story varies a little with the calendar
AT_THAT_TIME = f"""
import datetime, types
import truing.cli.demo, truing.ledger.base
truing.cli.demo.datetime = types.SimpleNamespace(now=lambda zone: {NOW!r})
truing.ledger.base.time_ns = lambda: {int(NOW.timestamp())} * 10**9
truing.cli.demo.demo()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    make_folder(folder)
    return folder


@pytest.fixture(scope="module")
def demo(folder):
    return make_ledger(folder, NOW)


def test_the_loop_notices_each_event_and_only_after_it_began(demo):
    start = NOW.date() - timedelta(history.DAYS - 1)
    first = {alarm.kind: alarm for alarm in reversed(demo.alarms)}
    day = {kind: (alarm.time.date() - start).days for kind, alarm in first.items()}
    assert history.NEW_MODEL - 1 <= day["new_forecaster"] <= history.NEW_MODEL
    assert history.BAD_SOURCE <= day["error_class"] <= day["breach"]
    assert "phone app" in first["error_class"].message
    assert [alarm.question for alarm in demo.alarms if alarm.kind == "breach"] == ["invoice_total"]
    kinds = [alarm.kind for alarm in demo.alarms]
    assert kinds.count("rubber_stamping") == 1
    assert "phone app" in first["breach"].message
    assert day["rubber_stamping"] >= history.STAMPING
    assert {alarm.person for alarm in demo.alarms} == {None, "simulated-4"}


def test_the_loop_learns_that_the_second_reader_matters_and_the_source_does_not(demo):
    first = demo.rankers[0]
    assert first.learning.with_ranker > first.learning.without + 0.01
    assert [each.name for each in first.learning.signals if each.helps] == ["second_agrees"]


def test_every_figure_in_its_pack_follows_from_the_packs_own_files(demo, tmp_path):
    folder = tmp_path / "pack"
    # The loop has not run for some days, in which the last disputes have become overdue.
    with truing.open(demo.ledger, lambda: NOW + timedelta(6)) as ledger:
        times = [event.time for event in ledger.events(limit=10**6)]
        pack = ledger.evidence(f"{min(times):%Y-%m}", folder, to=f"{max(times):%Y-%m}")
    figures, page = json.loads((folder / "evidence.json").read_text()), present(pack)
    assert (folder / "evidence.html").read_text() == pack.to_html()
    assert any(each.thresholds and each.overturned_by and each.drift for each in pack.questions)
    assert pack.documents.error.total
    recomputed = check_figures(figures, folder)
    check_page(page, figures, recomputed)

    page.lead.append(Text("It saved 987,654 reviews."))
    with pytest.raises(AssertionError, match="987,654"):
        check_page(page, figures, recomputed)
    figures["questions"][0]["status"]["novel"] = 0
    with pytest.raises(AssertionError, match="novel"):
        check_figures(figures, folder)


def test_a_visitor_has_tasks_with_pages_and_a_proposal_to_approve(demo):
    with truing.open(demo.ledger, lambda: NOW) as ledger:
        assert ledger.verify().ok
        assert max(e.time for e in ledger.events() if e.kind != "evidence") <= NOW
        tasks = ledger.next_tasks(reviewer="test", limit=1000, questions=["invoice_due_date"])
        assert any(task.region for task in tasks)
        assert ledger.next_adjudication(adjudicator="test")
        pictures = "SELECT count(*) FROM attachments WHERE item = ?"
        with ledger.database.read() as tx:
            assert {tx.value(pictures, (task.item,)) for task in tasks} == {1}
        ledger.approve(demo.proposals[0].id, by="test", reason="To try it.")


@pytest.mark.parametrize("field", invoices.FIELDS)
def test_a_region_holds_its_value_and_a_misreading_is_another_valid_value(field):
    table = invoices.invoices(500, NOW.date(), source="scan", seed=0)
    text = table["text"][0]
    pages = [invoices.page(each) for each in (text, text.replace(table[field][0], ""))]
    first, second = (np.array(Image.open(io.BytesIO(page))) for page in pages)
    down, across = np.nonzero(first != second) / np.array(first.shape)[:, None]
    box = invoices.region(field)
    assert box.top < down.min() < down.max() < box.top + box.height
    assert box.left < across.min() < across.max() < box.left + box.width

    wrong = invoices.readings(table, -50, seed=0)[field]
    assert (wrong["predicted"] != wrong["expected"]).all()
    if field == "invoice_due_date":
        assert wrong["predicted"].str.to_date(strict=False).null_count() == 0


def test_without_a_terminal_it_ends_and_a_second_run_replaces_nothing(
    cli, folder, demo, monkeypatch
):
    monkeypatch.setattr("truing.cli.demo.datetime", SimpleNamespace(now=lambda zone: NOW))
    for name in ("report.html", "truing.toml", "notes.txt"):
        (folder / name).write_text("mine")
    text = cli("demo", folder).stdout
    assert text.index("Automate at") < text.index("phone app") < text.index("--serve")
    assert {(folder / n).read_text() for n in ("report.html", "truing.toml", "notes.txt")} == {
        "mine"
    }
    assert json.loads(cli("demo", folder, "--json").stdout)["ledger"] == demo.ledger


def test_a_folder_with_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "has other files" in cli("demo", tmp_path, status=2).output
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_the_link_signs_in_on_loopback_and_the_dashboard_opens(folder, demo):
    command = [sys.executable, "-c", AT_THAT_TIME, str(folder), "--serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line.strip() for line in process.stdout if line.startswith("http"))
            with client_for(re.match(r"http://127\.0\.0\.1:\d+", link)[0]) as client:
                client.post(link, data={"csrf": csrf_of(client.get(link))})
                pages = set(re.findall(r'href="(/dashboard/[^"]+)"', client.get("/dashboard").text))
                assert "/dashboard/question?name=refund" in pages
                assert {client.get(page).status_code for page in pages} == {200}
        finally:
            process.terminate()
    assert process.returncode == 0
