"""What lets an auditor sign a pack: its thresholds' labels, its manifest, and who approved what."""

import io
import json
import shutil
import zipfile
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, one_question
from tests.loop.office import WATCHED, Office
from tests.operations import PLAIN_REVIEW, audit, decide
from truing.errors import InputError, NotFoundError
from truing.evidence.manifest import check_pack
from truing.store.events import SignedIn


def said(result):
    return " ".join(str(result).split())


def office_with(ledger, clock, lines):
    office = Office(ledger, clock)
    office.configure(lines)
    return office


@pytest.fixture
def quiet(open_ledger, clock, tmp_path):
    """Make an office on SQLite alone."""
    ledger = open_ledger(tmp_path / "truing.db", settings=None)
    return lambda lines='max_error = "10%"': office_with(ledger, clock, lines)


def labelled(office, size, **how):
    table = office.items(size, **how)
    return table.with_columns(expected=table["id"].replace_strict(office.truth))


def thresholds(ledger, folder, month="2027-01"):
    """Give each threshold of a pack: where its labels were found, and whether they give it."""
    ledger.evidence(month, folder)
    found = check_pack(folder)
    assert found.ok
    return [(e.record.labels_from, e.threshold == e.record.threshold) for e in found.thresholds]


def test_a_loops_threshold_is_recomputed_on_the_labels_as_they_then_stood(office, tmp_path):
    office = office('max_error = "10%"')
    threshold = office.go_live().limit.threshold
    # In the very instant of the check, outcomes turn a hundred of its labels against the model.
    office.ledger.record_outcomes(
        [truing.Outcome("q", f"i-{n}", "fraud" if n % 2 else "sales") for n in range(100)]
    )
    assert thresholds(office.ledger, tmp_path / "pack") == [("attempt", True)]
    [record] = office.ledger.evidence("2027-01").questions[0].thresholds
    assert (record.threshold, record.test.max_error) == (threshold, pytest.approx(0.08))
    assert office.ledger.verify(pack=tmp_path / "pack").ok


def test_each_scopes_imported_labels_with_weights_and_clusters_give_its_threshold(quiet, tmp_path):
    office = quiet('max_error = { "region:*" = "20%" }')
    table = pl.concat(labelled(office, 900, region=region) for region in ("north", "south"))
    table = table.with_columns(
        weight=1 + pl.int_range(1800) % 3, customer=pl.format("c{}", pl.int_range(1800) // 2)
    )
    office.ledger.import_labels("q", table, model="m-1", random=True, blind=True)
    for proposal in office.check().proposals:
        office.ledger.approve(proposal.id, **OWNER)
    assert thresholds(office.ledger, tmp_path / "pack") == [("attempt", True)] * 2
    labels = pl.read_csv(tmp_path / "pack/labels-2.csv")
    assert labels["weight"].n_unique() == 3
    assert labels["cluster_hash"].n_unique() < len(labels)


def test_a_fields_labels_hold_no_values_and_outlast_erasure(open_ledger, tmp_path):
    ledger = open_ledger(tmp_path / "truing.db", settings=None)
    ledger.configure({"questions": {"total": {"kind": "field", "max_error": "10%"}}})
    table = pl.select(n=pl.int_range(500)).select(
        id=pl.format("d{}", "n"),
        predicted=pl.format("zebra{}", "n"),
        expected=pl.when(pl.col("n") < 90)
        .then(pl.lit("zebra"))
        .otherwise(pl.format("ZEBRA{}", "n")),
        confidence=0.5 + pl.col("n") / 1000,
    )
    ledger.import_labels("total", table, model="m-1", random=True, blind=True)
    ledger.approve(ledger.check().proposals[0].id, **OWNER)
    assert thresholds(ledger, tmp_path / "pack") == [("attempt", True)]
    assert "zebra" not in (tmp_path / "pack/labels-1.csv").read_text().lower()
    ledger.erase(table["id"].to_list(), **OWNER)
    assert thresholds(ledger, tmp_path / "later") == [("attempt", True)]


@pytest.mark.parametrize("fitted", ["plainly", "by region", "with weights", "on one region"])
def test_a_files_threshold_is_recomputed_once_the_file_is_imported(quiet, tmp_path, fitted):
    office = quiet("")
    table = pl.concat(labelled(office, 400, region=region) for region in ("north", "south"))
    options = {"max_error": {"region:*": "10%"} if fitted == "by region" else "10%"}
    if fitted == "with weights":
        table = table.with_columns(weight=1 + pl.int_range(800) % 3)
    if fitted == "on one region":
        options["where"] = "region=north"
    office.ledger.publish("q", truing.fit(table, **options), model="m-1", **OWNER)
    scopes, declared = 1 + (fitted == "by region"), {"model": "m-1", "random": True, "blind": True}
    office.ledger.import_labels("q", labelled(office, 800, region="north"), **declared)
    assert thresholds(office.ledger, tmp_path / "before") == [(None, False)] * scopes
    assert "cannot be recomputed from this pack" in said(office.ledger.evidence("2027-01"))
    verdict = said(check_pack(tmp_path / "before"))
    assert "could not be checked" in verdict
    assert "bear out" not in verdict
    office.ledger.import_labels("q", table, **declared)
    assert thresholds(office.ledger, tmp_path / "after") == [("import", True)] * scopes


def test_a_threshold_fitted_on_an_export_is_recomputed_from_the_audits(quiet, tmp_path):
    office = quiet('audit_rate = "50%"')
    office.decide(800)
    office.review()
    office.ledger.export(tmp_path / "cases.csv")
    office.ledger.publish("q", truing.fit(tmp_path / "cases.csv", max_error="10%"), **OWNER)
    assert thresholds(office.ledger, tmp_path / "pack") == [("audits", True)]


def test_it_says_so_where_the_held_labels_give_another_threshold(quiet, tmp_path):
    office = quiet("")
    table = labelled(office, 400)
    # The unlabelled rows give most of the candidates, and none of their scores is a label's.
    others = office.items(4000).with_columns(pl.col("confidence") - 0.0004)
    pool = pl.concat([table, others], how="diagonal")
    office.ledger.publish("q", truing.fit(pool, max_error="10%"), model="m-1", **OWNER)
    office.ledger.import_labels("q", table, model="m-1", random=True, blind=True)
    assert thresholds(office.ledger, tmp_path / "pack") == [("import", False)]
    assert "is not what its labels give" in said(office.ledger.evidence("2027-01"))
    assert "do not bear out 1 threshold" in said(check_pack(tmp_path / "pack"))


def test_verify_finds_each_way_of_altering_a_pack(quiet, cli, tmp_path, monkeypatch):
    office = quiet()
    office.go_live()
    pack, ledger = tmp_path / "pack", ("--ledger", office.ledger.location)
    files = office.ledger.evidence("2027-01", pack).files
    monkeypatch.chdir(pack)
    Path("signed.pdf").write_text("scan")
    alone = said(cli("verify", ".").stdout)
    assert all(text in alone for text in ("the same", "No ledger was checked", "signed.pdf"))
    assert "This ledger made the pack" in cli("verify", ".", *ledger).stdout
    page = Path("evidence.html").read_text()
    assert f"Made by Truing {version('truing')}" in page
    assert all(digest in page for digest in files.values())

    def altered(name, change, *, rehash=False):
        copy = shutil.copytree(pack, tmp_path / "copy", dirs_exist_ok=True)
        old = (copy / name).read_bytes()
        (copy / name).write_bytes(new := change(old))
        for listing in ("manifest.sha256",) if rehash else ():
            text = (copy / listing).read_text()
            (copy / listing).write_text(text.replace(*(sha256(b).hexdigest() for b in (old, new))))
        return copy

    def faults(path, *more):
        return " ".join(
            json.loads(cli("verify", path, "--json", *more, status=1).stdout)["problems"]
        )

    for name in (*files, "evidence.html", "evidence.json"):
        assert f"{name} has changed" in faults(altered(name, lambda old: old + b"\n"))
    assert "bear out" not in said(check_pack(altered("labels-1.csv", lambda old: old + b"\n")))
    assert "no longer lists evidence.json" in faults(altered("manifest.sha256", lambda old: b""))
    assert "no longer lists reviews.csv" in faults(altered("reviews.csv", bytes.upper, rehash=True))
    assert "does not give the threshold" in faults(
        altered("labels-1.csv", lambda old: old.replace(b",1,1,1,", b",1,1,0,"), rehash=True)
    )
    copy = altered("evidence.html", bytes.upper, rehash=True)
    assert "no record of a pack with this manifest" in faults(copy, *ledger)
    (copy / "queue.csv").unlink()
    assert "queue.csv is missing" in faults(copy)
    assert "has no manifest" in cli("verify", tmp_path, status=2).output
    for path in ("decisions.csv", "nowhere"):
        assert "cannot be read as an evidence pack" in cli("verify", path, status=2).output
    assert "no ledger at" in cli("verify", ".", "--ledger", "typo.db", status=2).output


def test_in_a_range_each_month_keeps_its_own_tolerance(open_ledger, clock, tmp_path):
    ledger, frozen = open_ledger(settings=None), {"model": "m-1", "threshold": 0.9, "audit_rate": 1}
    plain = {"review": PLAIN_REVIEW}
    ledger.configure(one_question(max_error="2%", **frozen) | plain)
    decide(ledger, "q", 100, probability=0.95)
    audit(ledger, lambda n: "no" if n < 10 else "yes")
    clock.advance(days=30)
    ledger.configure(one_question(max_error="30%", **frozen) | plain, **OWNER)
    decide(ledger, "q", 400, start=100, probability=0.999)
    pack = ledger.evidence("2026-11", tmp_path / "pack", to="2027-02")
    [whole] = pack.questions
    assert [(m.month, m.items, m.tolerances, m.verdict) for m in whole.months] == [
        ("2027-01", 100, [0.02], "exceeded"),
        ("2027-02", 400, [0.3], "no_audits"),
    ]
    assert whole.months[0].error == ledger.evidence("2027-01").questions[0].status.automated_error
    assert "q was above its tolerance in 2027-01" in said(pack).split("1. What is")[0]
    assert len(pl.read_csv(tmp_path / "pack/decisions.csv")) == whole.status.items == 500
    assert [(d.month, d.scores, d.reference_scores, d.moved) for d in whole.drift] == [
        ("2027-02", 400, 100, True)
    ]
    with pytest.raises(InputError, match="before the first"):
        ledger.evidence("2027-02", to="2027-01")
    with pytest.raises(NotFoundError):
        ledger.evidence("2027-02", questions="other")


def test_a_stop_from_an_earlier_month_is_never_shown_as_certified(quiet):
    office = quiet()
    office.go_live()
    office.until("breach", size=400, error=0.5)
    office.check(31)
    summary, rest = said(office.ledger.evidence("2027-02")).split("1. What is recorded")
    assert "was still stopped at the period's end" in summary
    assert "The breach of 2027-01" in summary
    assert "m-1 Stopped" in summary
    assert "At the period's end: Automation by m-1 is stopped since 2027-01" in rest


def test_it_tells_signed_in_approvals_from_a_shells_and_lists_changes_to_the_loop(quiet, tmp_path):
    office = quiet()
    [proposal] = office.day(450).proposals
    office.ledger.approve(proposal.id, by=SignedIn("ana"), reason="Sound.")
    office.configure('max_error = "10%"', "[loop]\nsend_content = true", by="bo", reason="Sooner.")
    text = said(office.ledger.evidence("2027-01", tmp_path / "pack"))
    approvals = text.split("Who approved what?")[1].split("Checking this pack")[0]
    assert "ana signed in" in approvals
    assert "bo from a shell" in approvals
    history = pl.read_csv(tmp_path / "pack/history.csv")
    assert history.filter(by="ana")["signed_in"].all()
    assert history.filter(by="bo", signed_in=False)["what"].str.contains("send_content").any()


def test_a_download_holds_only_the_teams_questions_and_verifies(server, tmp_path):
    for question in ("urgent", "intent"):
        score = (
            {"probability": 0.99}
            if question == "urgent"
            else {"predicted": "sales", "confidence": 0.9}
        )
        server.ledger.decide(question, item=f"{question}-item", model="m-1", **score)
    while task := server.ledger.next_task(reviewer="r1"):
        answer = "yes" if task.question == "urgent" else "sales"
        server.ledger.submit(task.id, reviewer="r1", answer=answer)
    server.ledger.accounts.set_team("desk", ["urgent"], by="test")
    auditor = server.person("auditor", team="desk")
    reply = auditor.get("/dashboard/evidence?month=2026-12&to=2027-01")
    assert "evidence-2026-12-to-2027-01.zip" in reply.headers["content-disposition"]
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert b"urgent-item" in everything
    assert b"intent" not in everything
    assert b"covers only some" in everything
    (tmp_path / "pack.zip").write_bytes(reply.content)
    assert server.ledger.verify(pack=tmp_path / "pack.zip").ok


def test_a_download_that_shows_open_audits_asks_first_and_ends_blindness(serve, open_ledger, clock):
    office = office_with(open_ledger(settings=None), clock, WATCHED.replace("20%", "100%"))
    office.decide(60, low=0.8)
    server, ledger = serve(office.ledger), office.ledger
    server.person("r1", "reviewer")
    owner, address = server.person("owner"), "/dashboard/evidence?month=2027-01&to="
    assert server.person("auditor").get(address).content.startswith(b"PK")
    assert "60 items still in the queue" in owner.get(address).text
    assert owner.get(f"{address}&unblind=true").content.startswith(b"PK")
    assert ledger.next_task(reviewer="owner") is None
    assert len(ledger.next_tasks(reviewer="r1", limit=100)) == 60
