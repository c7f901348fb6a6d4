"""Imports keep their origin and dates, count each label once, and ignore the order of rows."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, Clock, one_question, query
from truing import ConflictError, InputError
from truing.intake import importing, table_steps
from truing.store.times import to_datetime

EVIDENCE = {"model": "m", "random": True, "blind": True}
CHOICE = one_question(kind="choice", labels=["a", "b"], max_error="5%")


class TickingClock(Clock):
    """A clock that moves whenever it is read, as the real one does."""

    def __call__(self):
        self.advance(seconds=1)
        return self.now


def labelled(rows, error=0.01, *, seed=0, digits=4, prefix="i"):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": [f"{prefix}{n}" for n in range(rows)],
            "predicted": ["a"] * rows,
            "expected": np.where(rng.random(rows) < error, "b", "a"),
            "confidence": rng.uniform(0.9, 1, rows).round(digits),
        }
    )


@pytest.fixture
def choice(open_ledger, location):
    ledger = open_ledger(location, None)
    ledger.configure(CHOICE)
    return ledger


def ticking_ledger():
    ledger = truing.open(":memory:", TickingClock(), seed=1)
    ledger.configure(CHOICE)
    return ledger


def audits(ledger):
    return query(ledger, "SELECT count(*), count(*) FILTER (WHERE wrong) FROM audits")[0]


def stop_after_first_step(done, total):
    raise KeyboardInterrupt


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("id")], ids=["ids", "no ids"])
def test_any_order_of_rows_leaves_the_same_records(monkeypatch, columns):
    monkeypatch.setattr(importing, "STEP", 100)
    table, found = labelled(500, 0.1, digits=2).select(columns), []
    for rows in (table, table.sort("expected"), table.sort("confidence", descending=True)):
        with ticking_ledger() as ledger:
            ledger.import_labels("q", rows, **EVIDENCE)
            found.append([query(ledger, f"SELECT * FROM {t}") for t in ("decisions", "imports")])
            assert query(ledger, "SELECT count(DISTINCT time) FROM audits") == [(1,)]
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize(("error", "proposals"), [(0.06, 0), (0.015, 4)])
def test_a_sorted_import_is_fair_to_a_check_that_looks_meanwhile(monkeypatch, error, proposals):
    monkeypatch.setattr(importing, "STEP", 1000)
    proposed = 0
    for seed in range(4):
        table = labelled(2000, error, seed=seed).sort("expected").drop("id").with_row_index("id")
        with ticking_ledger() as ledger:
            seen = []
            ledger.import_labels(
                "q",
                table,
                progress=lambda *_, seen=seen, ledger=ledger: seen.extend(ledger.check().proposals),
                **EVIDENCE,
            )
            proposed += bool(seen)
    assert proposed == proposals


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("id")], ids=["ids", "no ids"])
def test_an_import_that_is_cut_short_leaves_a_sample_and_can_be_resumed(
    choice, monkeypatch, columns
):
    monkeypatch.setattr(importing, "STEP", 200)
    table = labelled(600, 0.3, digits=1).sort("expected").select(columns)
    with pytest.raises(KeyboardInterrupt):
        choice.import_labels("q", table, progress=stop_after_first_step, **EVIDENCE)
    assert audits(choice) == (200, pytest.approx(60, abs=20))
    assert choice.import_labels("q", table.reverse(), **EVIDENCE).evidence == 400
    assert audits(choice) == (600, (table["expected"] == "b").sum())
    assert query(choice, "SELECT count(*) FROM imports") == [(1,)]


def test_outcomes_that_are_cut_short_are_a_sample_too(choice, monkeypatch):
    monkeypatch.setattr(importing, "STEP", 200)
    table = labelled(600, 0.3).sort("expected")
    choice.decide_many("q", table, model="m")
    with pytest.raises(KeyboardInterrupt):
        choice.import_outcomes("q", table, random=True, progress=stop_after_first_step)
    assert audits(choice)[1] == pytest.approx(60, abs=20)


def test_each_step_and_the_queue_take_a_like_part_of_a_sorted_table(monkeypatch):
    monkeypatch.setattr(table_steps, "STEP", 500)
    table = labelled(2000, 0.3).sort("expected")
    table = pl.concat([table, table[:50].with_columns(confidence=0.5)])
    wrong = set(table.filter(expected="b")["id"])
    with ticking_ledger() as ledger:
        with pytest.raises(KeyboardInterrupt):
            ledger.decide_many("q", table, model="m", progress=stop_after_first_step)
        first = [item for (item,) in query(ledger, "SELECT item FROM decisions")]
        assert len(wrong.intersection(first)) / len(first) == pytest.approx(0.3, abs=0.04)
    with ticking_ledger() as ledger:
        decided = ledger.decide_many("q", table, model="m")
        assert decided["repeat"].to_list() == [False] * 2000 + [True] * 50
        assert query(ledger, "SELECT count(DISTINCT time), min(score) > 0.5 FROM decisions") == [
            (1, True)
        ]
        served = {task.item for task in ledger.next_tasks(reviewer="r1", limit=200)}
        assert len(served & wrong) == pytest.approx(60, abs=15)
        assert ledger.verify().ok


@pytest.mark.parametrize("digits", [1, 4])
def test_a_file_without_ids_may_grow_and_be_reordered(choice, digits):
    table = labelled(320, 0.1, digits=digits).drop("id").with_row_index("text")
    added = [
        choice.import_labels(
            "q", table[:rows].sample(rows, shuffle=True, seed=1), **EVIDENCE
        ).labels
        for rows in (200, 240, 240, 320, 100)
    ]
    assert added == [200, 40, 0, 80, 0]
    assert audits(choice) == (320, (table["expected"] == "b").sum())


def test_a_file_without_ids_may_gain_ids_and_have_a_label_corrected(choice):
    table = labelled(300, 0, digits=9)
    choice.import_labels("q", table[:200].drop("id"), **EVIDENCE)
    table[0, "expected"] = "b"
    assert choice.import_labels("q", table[:200].drop("id"), **EVIDENCE).labels == 1
    assert [choice.import_labels("q", table, **EVIDENCE).labels for _ in "12"] == [100, 0]
    assert audits(choice) == (300, 1)


def test_files_without_ids_that_overlap_are_refused_unless_their_dates_differ(choice):
    table, june = (
        labelled(300, digits=9).drop("id"),
        {"from_date": "2026-06-01", "to_date": "2026-06-30"},
    )
    choice.import_labels("q", table[:200], **EVIDENCE, **june)
    with pytest.raises(InputError, match=r"100 of its rows .* with an id column"):
        choice.import_labels("q", table[100:], **EVIDENCE)
    july = {"from_date": "2026-07-01", "to_date": "2026-07-31"}
    assert choice.import_labels("q", table[:200], **EVIDENCE, **july).labels == 0
    assert choice.import_labels("q", table[199:], **EVIDENCE, **july).labels == 101


def test_erased_rows_without_ids_do_not_come_back(ledger):
    table = {"predicted": ["1", "2"], "expected": ["1", "3"], "confidence": [0.9, 0.8]}
    ledger.import_labels("total", table, **EVIDENCE)
    ledger.erase([item for (item,) in query(ledger, "SELECT item FROM decisions")], **OWNER)
    grown = {name: [*values, values[0]] for name, values in table.items()}
    assert ledger.import_labels("total", grown, **EVIDENCE).labels == 1
    assert query(ledger, "SELECT count(*) FROM labels WHERE value = '3'") == [(0,)]
    assert ledger.verify().ok


def occurred(ledger):
    rows = query(ledger, "SELECT occurred_time FROM decisions ORDER BY item")
    return [time and f"{to_datetime(time):%m-%d %H}" for (time,) in rows]


def test_labels_keep_who_declared_what_and_when_their_items_occurred(choice, tmp_path):
    path = tmp_path / "past.csv"
    labelled(2).with_columns(time=pl.Series(["2026-03-05T14:00+02:00", None])).write_csv(path)
    march = {"from_date": date(2026, 3, 1), "to_date": "2026-03-31"}
    assert not choice.import_labels("q", path, by="ana", **EVIDENCE, **march).undated
    assert "never end a stop" in str(choice.import_labels("q", labelled(1, prefix="j"), **EVIDENCE))
    assert occurred(choice) == ["03-05 12", "03-01 00", None]
    assert query(
        choice,
        """SELECT i.file, i.actor, i.random, i.blind, count(*) FROM labels l
        JOIN imports i ON i.id = l.import_id GROUP BY 1, 2, 3, 4 ORDER BY 1""",
    ) == [("", None, True, True, 1), ("past.csv", "ana", True, True, 2)]
    choice.export(tmp_path / "all")
    imports, cases = (pl.read_parquet(tmp_path / f"all/{n}.parquet") for n in ("imports", "cases"))
    assert imports["last_time"][0].date() == date(2026, 3, 31)
    assert cases.filter(id="i0")["label_source", "import_id", "occurred_time"].row(0) == (
        "import",
        1,
        datetime(2026, 3, 5, 12, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("time", "options", "words"),
    [
        (None, {"from_date": "2026-12-01", "to_date": "2027-01-05"}, "in the future"),
        (None, {"trained_until": "2027-01-05"}, "in the future"),
        ("2027-01-04T10:00", {}, "row 1.*in the future"),
        ("2026-01-01", {"from_date": "2026-12-01", "to_date": "2027-01-04"}, "not between"),
        (None, {"from_date": "2026-12-01"}, "both --from and --to"),
        (None, {"from_date": "2026-12-02", "to_date": "2026-12-01"}, "Swap"),
        (None, {"from_date": "01/02/2026", "to_date": 7}, "not a date"),
        (None, {"trained_until": "2026-06-30"}, "late enough.*time column"),
    ],
)
def test_dates_that_cannot_be_true_or_used_are_refused(open_ledger, time, options, words):
    ledger = open_ledger(settings=None)
    ledger.configure(CHOICE)
    with pytest.raises(InputError, match=words):
        ledger.import_labels(
            "q", labelled(2).with_columns(time=pl.lit(time)), **EVIDENCE, **options
        )
    for table in ("decisions", "imports", "trainings"):
        assert query(ledger, f"SELECT count(*) FROM {table}") == [(0,)]


def test_only_rows_after_the_training_are_evidence(choice):
    table = labelled(3).with_columns(
        time=pl.Series(["2026-06-01 00:00", "2026-06-30 23:00", "2026-07-01 00:00"])
    )
    result = choice.import_labels("q", table, trained_until="2026-06-30", **EVIDENCE)
    assert (result.labels, result.evidence) == (3, 1)
    assert choice.verify().ok


def test_a_new_model_cannot_bring_back_the_ledgers_own_labels_without_ids(choice, clock):
    table = labelled(20)
    choice.decide_many("q", table, model="first")
    choice.import_outcomes("q", table, random=True)
    clock.advance(days=3)
    with pytest.raises(InputError, match="may have learnt from the ledger's own labels"):
        choice.import_labels("q", table.drop("id"), **EVIDENCE)
    assert choice.import_labels("q", table, **EVIDENCE).rows == 20
    assert query(choice, "SELECT count(*) FROM scores") == [(20,)]
    later = {"from_date": "2027-01-05", "to_date": "2027-01-07"}
    assert choice.import_labels("q", labelled(9).drop("id"), **EVIDENCE, **later).evidence == 9


def test_the_commands_take_dates(cli, open_ledger, tmp_path):
    ledger, path = open_ledger(tmp_path / "a.db", None), tmp_path / "past.csv"
    ledger.configure(CHOICE)
    labelled(1).write_csv(path)
    common = (path, "--ledger", ledger.location, "--by", "ana", "--model")
    cli("import", *common, "m", "--random", "--blind", "--from", "2025-03-01", "--to", "2025-03-09")
    cli("decide", *common, "m-2", "--score-only", "--trained-until", "2025-02-01")
    assert (
        "--score-only"
        in cli("decide", *common, "m", "--trained-until", "2025-02-01", status=2).output
    )
    assert occurred(ledger) == ["03-01 00"]
    [(actor, until)] = query(ledger, "SELECT actor, trained_until FROM trainings")
    assert (actor, f"{to_datetime(until):%F %R}") == ("ana", "2025-02-01 23:59")


def test_what_fit_would_refuse_or_confine_is_no_evidence(choice):
    pool = labelled(2000).with_columns(
        region=pl.Series(["north", "south"] * 1000), split=pl.lit("test"), task=pl.lit("Q")
    )
    surest = pool.with_columns(pl.when(pl.col("confidence") > 0.98).then("expected"))
    for table, where, words in (
        (surest, None, "not a random sample.*--selective"),
        (pool, "expected=a", "chooses rows by their labels"),
        (pool, "region=north", "region is 'north'.*truing fit --where"),
    ):
        with pytest.raises(InputError, match=words):
            choice.import_labels("q", table, where=where, **EVIDENCE)
    assert query(choice, "SELECT count(*) FROM decisions") == [(0,)]
    where = {"split": "test", "task": "q"}
    assert choice.import_labels("q", pool[:30], where=where, **EVIDENCE).evidence == 30


def test_errors_that_were_imported_as_chosen_cannot_drop_out_of_a_sample(choice):
    table = labelled(100, 0.2)
    choice.import_labels("q", table.filter(expected="b"), model="m", random=False, blind=True)
    with pytest.raises(ConflictError, match="imported before as selective"):
        choice.import_labels("q", table, **EVIDENCE)


@pytest.mark.parametrize(
    ("question", "answer", "blank", "state"),
    [
        ("total", "7", None, ("opened", None)),
        ("total", "7", "absent", ("settled", True)),
        ("intent", "sales", "absent", ("ambiguous", None)),
        ("total", "7", "unlabelled", None),
    ],
)
def test_a_blank_truth_never_helps_the_model_unasked(open_ledger, question, answer, blank, state):
    ledger = open_ledger()
    table = {"id": [*"abc"], "predicted": [answer] * 3, "expected": [answer, answer, None]}
    ledger.import_labels(question, table | {"confidence": [0.9] * 3}, blank=blank, **EVIDENCE)
    of_blank = "SELECT state, wrong FROM audits JOIN decisions ON id = decision_id WHERE item = 'c'"
    assert query(ledger, of_blank) == ([state] if state else [])


def test_blanks_that_decide_the_matter_must_be_explained(choice):
    table = labelled(400, 0).with_columns(pl.when(pl.int_range(400) % 10 > 0).then("expected"))
    with pytest.raises(InputError, match=r"empty in 40 rows.*--blank absent"):
        choice.import_labels("q", table, **EVIDENCE)
    result = choice.import_labels("q", labelled(799, 0, prefix="j").vstack(table[:1]), **EVIDENCE)
    assert (result.evidence, result.unlabelled, result.blanks) == (799, 1, 1)
    [proposal] = choice.check().proposals
    assert proposal.evidence["unresolved"] == 1


@pytest.mark.parametrize("max_error", ["5%", {"a": "5%", "b": "9%"}, {"region:x": "1%", "*": "5%"}])
@pytest.mark.parametrize(("late_error", "certified"), [(0.01, True), (0.15, False)])
def test_earlier_rows_do_not_hide_that_the_latest_fail(
    open_ledger, max_error, late_error, certified
):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(kind="choice", labels=["a", "b"], max_error=max_error))
    early = labelled(2200).with_columns(time=date(2026, 10, 1))
    late = labelled(200, late_error, seed=1, prefix="j").with_columns(time=date(2026, 12, 1))
    result = ledger.import_labels(
        "q", pl.concat([late, early]).with_columns(region=pl.lit("y")), **EVIDENCE
    )
    assert (result.labels, result.evidence) == (2400, 2400 if certified else 200)
    assert bool(ledger.check().proposals) == certified
