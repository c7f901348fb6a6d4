"""Every view tells the same story, and an owner's actions are safe to repeat."""

import html
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ledgers import OWNER, one_question, query
from tests.loop.office import PLAIN_REVIEW, WATCHED
from truing.loop import affected_queries
from truing.loop.certify.proposals import propose_settings
from truing.reports import render
from truing.store.controls.stored import set_stop
from truing.store.events import SignedIn


def flat(text):
    return " ".join(html.unescape(text).split())


def short(result):
    return render.text(render.present(result).short())


def test_the_views_agree_through_a_second_model_a_stop_a_refit_a_pause_and_a_recovery(
    office, serve, tmp_path
):
    team = office(more="[questions.q.loop]\nrefit_days = 1", location=tmp_path / "truing.db")
    ledger, server, told = team.ledger, serve(team.ledger), {}

    def views_agree(label, state):
        """Decide an item by the first model, and find its state in every view."""
        [item] = team.decide(1, low=0.99)["id"]
        status, overview = ledger.status("q"), ledger.status()
        [model] = [each for each in status.models if each.model == "m-1"]
        assert (status.safety.label, model.label) == (label, state)
        assert model.automates == (ledger.decision("q", item).route == "automate")
        auditor = server.person("auditor")
        pages = [auditor.get(f"/dashboard{path}").text for path in ("", "/question?name=q")]
        for text in (*pages, short(overview), short(status)):
            assert status.safety.sentence in flat(text)
        pack = ledger.evidence(f"{team.clock.now:%Y-%m}")
        for text in (pages[1], short(status), str(pack)):
            assert model.sentence in flat(text)
        assert max(len(short(each).splitlines()) for each in (overview, status)) <= 25
        told[item] = model.sentence
        team.clock.advance(minutes=1)
        return status

    team.go_live()
    views_agree("On track", "Certified")

    team.decide(1, model="m-2")
    safety = ledger.status("q").safety
    assert safety.label == "On track"
    assert "m-1: it is certified" in safety.sentence
    assert "m-2: people answer every item" in safety.sentence

    team.until("breach", size=300, error=0.6)
    views_agree("Stopped", "Stopped")
    while ledger.events("q", kind="publish")[0].id < ledger.events("q", kind="stop")[0].id:
        team.day(300, error=0.6)
        assert team.clock.now.day < 20
    history = views_agree("Stopped", "Stopped").detail.history
    assert history[0].what.endswith("with no new threshold. Automation stays stopped")

    ledger.pause("q", by=SignedIn("owner"), reason="Legal hold")
    assert "Automation stopped on" in views_agree("Paused", "Paused").safety.sentence
    ledger.resume("q", **OWNER)

    ledger.changed("q", retire_labels=True, **OWNER)
    proposal = team.until("proposal", size=600)
    ledger.approve(proposal.id, **OWNER)
    status = views_agree("On track", "Certified")
    assert status.last_stop
    assert status.automated_error.estimate > 0.1
    assert "no audit since the stop has measured its errors yet" in status.safety.sentence
    assert "includes the days before the stop" in flat(short(status))
    assert {each.who for each in status.detail.history if each.kind in ("pause", "approved")} == {
        "owner (signed in)",
        "owner (from a shell)",
    }

    for item, sentence in told.items():  # each as it was when that item was decided
        assert sentence in flat(str(ledger.case(item)))
    team.clock.advance(days=40)
    ledger.pause("q", **OWNER)
    [packed], month = ledger.evidence("2027-01").questions, ledger.status("q", month="2027-01")
    for name in ("first_day", "last_day", "automated", "automated_error", "models", "paused"):
        assert getattr(month, name) == getattr(packed.status, name)
    assert (month.paused, month.safety.label) == (False, "Paused")


def test_a_breachs_items_end_at_the_stop_even_if_automation_is_back_that_day(
    office, location, monkeypatch
):
    team = office(WATCHED, location=location)
    team.decide(400, error=0.6)
    team.review()
    [alarm] = team.check().alarms
    before = team.ledger.automated_meanwhile(alarm.id)
    team.ledger.database.write(set_stop, "q", 1, None, team.ledger._now())  # as a recovery does
    assert team.automates()
    assert team.ledger.automated_meanwhile(alarm.id) == before

    team.ledger.send_back("q", before[:10], alarm=alarm.id, **OWNER)
    found = team.ledger.follow_up(alarm.id)
    assert (found.states["queued"], found.states["unreviewed"]) == (10, len(before) - 10)
    monkeypatch.setattr(affected_queries, "_IDS_IN_A_READ", 7)
    page = team.ledger.follow_up(alarm.id, start=20, limit=30)
    assert (page.items, page.states) == (found.items[20:50], Counter(i.state for i in found.items))
    assert [each.what for each in found.done] == ["10 items sent back for review"]
    [(automated, audited)] = query(
        team.ledger,
        "SELECT count(*), count(CASE WHEN audited THEN 1 END) FROM decisions "
        "WHERE route = 'automate'",
    )
    assert team.ledger.status("q").reviews_saved == automated - audited - 10


def test_actions_that_race_are_recorded_once(office, location):
    team = office(WATCHED, location=location)
    team.decide(400, error=0.6)
    team.review()
    ledger, [alarm] = team.ledger, team.check().alarms
    items = ledger.automated_meanwhile(alarm.id)

    def act(_):
        ledger.record_fix(alarm.id, by="owner", fix="A new scanner")
        ledger.pause("q", **OWNER)
        ledger.changed("q", **OWNER)
        return ledger.send_back("q", items, **OWNER)

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(act, range(2))) == len(items)
    for kind in ("fix", "pause", "changed", "sent_back"):
        assert len(ledger.events(kind=kind)) == 1
    assert ledger.pause("q", by="another", reason="Legal hold") == []
    assert [each.by for each in ledger.status("q").safety.pauses] == ["owner", "another"]


def test_an_approved_change_to_the_shared_settings_is_in_each_history(office):
    team = office(WATCHED, '[loop]\nnotify = { owner = "json://user:secret@127.0.0.1:1" }')
    ledger = team.ledger
    team.configure(WATCHED, PLAIN_REVIEW)
    assert "loop.notify" in ledger.settings().waiting
    ledger.database.write(propose_settings, ledger._now())
    ledger.approve(ledger.proposals()[0].id, **OWNER)
    change = "Shared settings changed: loop.notify from owner: json://… to not set"
    shared = ledger.settings()
    assert (shared.history[0].what, shared.waiting) == (change, None)
    assert change in [each.what for each in ledger.status("q").detail.history]
    pack = ledger.evidence("2027-01")
    assert change in flat(pack.to_html())
    assert "secret" not in pack.to_json() + shared.to_json()


def test_settings_read_as_they_were_written(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="m-1", threshold=0.9, max_error="2%"))
    ledger.configure(one_question(model="m-1", threshold=0.95, audit_rate="10%", max_error=0.01))
    found = ledger.settings("q")
    values = {each.name: each.value for each in found.settings}
    assert [values[name] for name in ("threshold", "max_error", "audit_rate", "prices")] == [
        *("0.95", "1%", "10%", None)
    ]
    assert found.history[0].what == (
        "Settings changed: threshold from 0.9 to 0.95; max_error from 2% to 1%; "
        "audit_rate from 3% to 10%"
    )


@pytest.mark.parametrize("kind", ["publish", "settings"])
def test_what_format_1_recorded_is_not_called_signed_in_or_from_a_shell(office, kind):
    team = office(WATCHED)
    team.configure(WATCHED.replace("0.7", "0.6"), **OWNER)
    query(team.ledger, "UPDATE events SET signed_in = NULL")
    entry = next(each for each in team.ledger.status("q").detail.history if each.kind == kind)
    assert (entry.who, entry.signed_in) == ("owner", None)


def test_a_certified_threshold_that_waits_is_said_to_need_an_owner(office):
    team = office()
    team.decide(10)
    assert "until audits certify" in team.ledger.status("q").safety.sentence
    team.decide(450)
    team.review()
    [proposal] = team.check(1).proposals
    assert "until an owner approves" in team.ledger.status("q").safety.sentence
    team.ledger.decline(proposal.id, **OWNER)
    assert "approves" not in team.ledger.status("q").safety.sentence
