import json
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy.stats import binom

import truing
from truing.analysis.examples import messages
from truing.analysis.sampling import audit
from truing.analysis.sampling.sample import sample
from truing.analysis.sampling.state import SampleSettings
from truing.inputs.read import read_scored
from truing.inputs.table import read_table

MESSAGES = messages(3000)
TRUTH = dict(MESSAGES.select("id", "expected").rows())
SEARCH = {"max_error": "5%", "budget": 600, "seed": 1}
AUDIT = {"design": "uniform", "budget": 100, "seed": 1}


@pytest.fixture(autouse=True)
def scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MESSAGES.drop("expected").write_csv("scores.csv")


def filled(result, truth=TRUTH):
    sheet = read_table(result.sheet).frame
    return sheet.with_columns(label=pl.col("id").replace_strict(truth, return_dtype=pl.String))


def finish(result, change=lambda sheet: sheet, truth=TRUTH, **options):
    while result.status == "waiting":
        change(filled(result, truth)).write_csv(Path(result.sheet).with_suffix(".csv"))
        result = sample(result.folder, **options)
    return result


def some(value, every=10):
    chosen = pl.int_range(pl.len()) % every == 0
    return lambda s: s.with_columns(label=pl.when(chosen).then(pl.lit(value)).otherwise("label"))


def test_sheets_give_what_the_function_does_and_the_policy_applies_it():
    done = finish(sample("scores.csv", **SEARCH, model="m-1"))
    correct = (MESSAGES["expected"] == MESSAGES["predicted"]).to_numpy()
    direct = truing.certify_adaptively(MESSAGES["confidence"], correct.__getitem__, **SEARCH)
    assert done.certificate.threshold == direct.threshold is not None
    assert done.certificate.labels == direct.labels == sum(each.items for each in done.rounds)
    policy = truing.Policy.load(done.output)
    routes = truing.apply(policy, "scores.csv")["route"]
    assert (routes == "automate").mean() == pytest.approx(direct.automation_rate)
    assert policy.forecaster.model == "m-1" and "Automate at" in str(policy)
    assert sample("scores.csv", **SEARCH) == done


MANGLINGS = {
    "re-sorted": lambda s: s.sort("label", "text"),
    "stray case": lambda s: s.select(
        Ticket=pl.col("ticket").str.to_lowercase(), LABEL=" " + pl.col("label").str.to_uppercase()
    ),
    "mangled ids": lambda s: s.with_columns(id=pl.lit("1.2E+11")),
    "added columns": lambda s: s.with_columns(comment=pl.lit("fine")).select(pl.all().reverse()),
    "repeated rows": lambda s: pl.concat([s, s.head(3)]),
}


@pytest.mark.parametrize("change", MANGLINGS.values(), ids=MANGLINGS)
def test_a_sheet_as_people_save_it_gives_the_clean_result(change):
    clean = finish(sample("scores.csv", "clean", **SEARCH))
    assert finish(sample("scores.csv", "messy", **SEARCH), change).certificate == clean.certificate


def test_copies_in_other_formats_and_places_are_joined():
    waiting = sample("scores.csv", "s", **AUDIT)
    sheet = filled(waiting)
    sheet.head(60).write_excel("s/audit.xlsx")
    assert sample("s").blank == 40
    rest = "Second half\n\n" + sheet.tail(45).write_csv(separator=";")
    Path("rest.csv").write_text(rest, encoding="utf-16")
    assert sample("s", filled="rest.csv").rounds[0].unsettled == 0
    assert sample("s").status == "done"


@pytest.mark.parametrize(
    "skip", [some(None), some("Ambiguous"), some("?"), lambda s: s.slice(len(s) // 10 + 1)]
)
def test_skipped_rows_count_as_wrong(skip):
    done = finish(sample("scores.csv", **SEARCH), skip, accept_blanks=True)
    assert done.certificate.threshold is None
    assert all(each.errors >= each.unsettled >= each.items / 10 for each in done.rounds)
    assert "counted as wrong" in str(done)


def test_a_half_filled_sheet_waits_untouched():
    waiting = sample("scores.csv", **SEARCH)
    with pytest.raises(truing.InputError, match="no labels at all"):
        sample(waiting.folder, accept_blanks=True)
    some(None, 2)(filled(waiting)).write_csv(waiting.sheet)
    before = Path(waiting.sheet).read_bytes()
    again = sample("scores.csv", **SEARCH)
    assert (again.status, again.blank) == ("waiting", 12) and "--accept-blanks" in str(again)
    assert Path(waiting.sheet).read_bytes() == before


def test_a_lost_sheet_comes_back_the_same_and_a_moved_folder_carries_on(tmp_path):
    sheet = Path(sample("scores.csv", "s", **SEARCH).sheet)
    before = sheet.read_bytes()
    sheet.unlink()
    (tmp_path / "moved").mkdir()
    for name in ("s", "scores.csv"):
        Path(name).rename(Path("moved", name))
    assert Path(sample("moved/s/state.json").sheet).read_bytes() == before


def test_labels_cannot_be_changed_once_they_have_steered():
    done = finish(sample("scores.csv", "s", **SEARCH))
    pl.read_csv("s/round-2.csv").with_columns(label=pl.lit("fraud")).write_csv("s/round-2.csv")
    again = sample("s")
    assert again.certificate == done.certificate and "round-2.csv was changed" in again.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (some("biling"), r"row 2: label is 'biling'.*slip for 'billing'"),
        (lambda s: s.with_columns(pl.col("ticket").reverse()), "only some columns"),
        (lambda s: s.with_columns(ticket=pl.lit("XXXX-0001")), "row 2: ticket is 'XXXX-0001'"),
        (lambda s: pl.concat([s, some("other", 1)(s.head(1))]), "Make them agree"),
        (lambda s: s.drop("ticket"), "no column 'ticket'"),
    ],
)
def test_an_unclear_sheet_is_refused_with_its_row(change, message):
    with pytest.raises(truing.InputError, match=message):
        finish(sample("scores.csv", "s", **AUDIT), change)
    assert json.loads(Path("s/state.json").read_text())["rounds"][0]["labels"] is None


def test_answers_that_the_model_never_gives_are_kept():
    done = finish(sample("scores.csv", **AUDIT), some("billing-2"), allow="Billing-2")
    assert (pl.read_csv(done.output)["expected"] == "billing-2").sum() == 10
    assert "never does: 'billing-2'" in done.notes[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.reverse(),
        lambda t: t.head(2999),
        lambda t: t.with_columns(pl.col("id").reverse()),
        lambda t: t.with_columns(pl.col("predicted").reverse()),
    ],
)
def test_other_scores_are_refused(change):
    finish(sample("scores.csv", "s", **SEARCH))
    change(MESSAGES.drop("expected")).write_csv("scores.csv")
    with pytest.raises(truing.InputError, match="not the table"):
        sample("s")


@pytest.mark.parametrize(
    "change", [{"max_error": "10%"}, {"budget": 900}, {"where": "channel=app"}]
)
def test_settings_cannot_change_part_way(change):
    sample("scores.csv", **SEARCH)
    with pytest.raises(truing.InputError, match="part-way"):
        sample("scores.csv", **change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 100}, "either --max-error"),
        ({"budget": 100, "max_error": "1%"}, "takes 299 labels"),
        ({"budget": 10**7, "max_error": "1%"}, "over 1,000,000"),
        ({"budget": 500, "max_error": ["fraud=1%", "5%"]}, "one tolerance"),
        (AUDIT | {"max_error": "1%"}, "for the design 'certify'"),
        ({"budget": 100, "by": "id"}, "3,000 strata"),
        ({"budgt": 100}, "Did you mean 'budget'"),
        (AUDIT | {"sheet_format": "pdf"}, "sheet_format"),
    ],
)
def test_a_refused_start_leaves_nothing_behind(options, message):
    with pytest.raises(truing.InputError, match=message):
        sample("scores.csv", "s", **options)
    assert not Path("s").exists()


def test_other_files_and_broken_states_are_left_alone():
    with pytest.raises(truing.InputError, match="already holds files"):
        sample("scores.csv", ".", **AUDIT)
    sample("scores.csv", "s", **AUDIT)
    Path("s/state.json").write_text("{")
    with pytest.raises(truing.InputError, match="cannot be read"):
        sample("scores.csv", "s", **AUDIT)


def test_a_file_that_is_itself_a_weighted_sample_is_refused():
    with pytest.raises(truing.InputError, match="already a sample"):
        sample(MESSAGES.with_columns(weight=1 / pl.col("confidence")), "s", **SEARCH)


LEAKY = MESSAGES.sort("confidence").with_columns(
    id=pl.int_range(pl.len()),
    comment=pl.col("predicted").str.to_uppercase(),
    logit=(pl.col("confidence") / (1.001 - pl.col("confidence"))).log(),
    class_number=pl.col("predicted").rank("dense"),
    reasoning="It is surely about " + pl.col("predicted"),
)


@pytest.mark.parametrize("options", [SEARCH, AUDIT, {"budget": 300, "design": "stratified"}])
def test_neither_columns_nor_order_give_the_model_away(options):
    waiting = sample(LEAKY, "s", **options | {"seed": 2, "budget": 3000 // 4})
    assert pl.read_csv(waiting.sheet).columns == ["ticket", "text", "label"]
    positions = json.loads(Path("s/state.json").read_text())["rounds"][0]["positions"]
    order = np.corrcoef(positions, np.arange(len(positions)))[0, 1]
    assert abs(order) < 3 / np.sqrt(len(positions))


@pytest.mark.parametrize(
    "column", ["predicted", "confidence", "expected", "comment", "logit", "class_number"]
)
def test_a_leaking_column_cannot_be_asked_for(column):
    with pytest.raises(truing.InputError, match="cannot go on a sheet"):
        sample(LEAKY, "s", **AUDIT, show=["text", column])


def test_extracted_values_stay_text_and_are_compared_by_type():
    rows = np.arange(200)
    table = pl.DataFrame({"id": [f"{n:05}" for n in rows], "text": "=1+1", "predicted": "1250.00"})
    table.with_columns(confidence=0.9).write_csv("f.csv")
    result = sample("f.csv", max_error="10%", budget=100, seed=0, field_type="money")
    while result.status == "waiting":
        book = openpyxl.load_workbook(result.sheet)
        for _, id_, text, label in book.active.iter_rows(min_row=2):
            assert (len(id_.value), text.value, text.data_type) == (5, "=1+1", "s")
            label.value = "R 1 250,00"
        book.save(result.sheet)
        result = sample(result.folder)
    assert result.certificate.threshold == 0.9


def yes_no(rows, seed=0):
    rng = np.random.default_rng(seed)
    probability = rng.beta(0.15, 1.2, rows).round(4)
    truth = rng.random(rows) < probability**0.8
    return pl.DataFrame({"id": np.arange(rows).astype(str), "probability": probability}), truth


@pytest.mark.parametrize("design", ["uniform", "stratified", "count"])
def test_an_audit_is_weighted_rightly_by_report_and_count(design):
    table, truth = yes_no(20_000)
    table.with_columns(label=pl.Series(~truth)).write_parquet("p.parquet")  # stale labels
    words = dict(zip(table["id"], np.where(truth, "Yes", "FALSE").tolist(), strict=True))
    done = finish(sample("p.parquet", design=design, budget=1500, seed=3), truth=words)
    audited = read_scored(done.output)
    assert audited.labelled.sum() == 1500 == pytest.approx(audited.inclusion.sum())
    drawn, right = audited.labelled, (audited.score >= 0.5) == truth
    chance = audit.chances(audited, SampleSettings(design=design, budget=1500, seed=3))
    weighted = np.average(right[drawn], weights=1 / chance[drawn])
    assert truing.evaluate(done.output).accuracy.estimate == pytest.approx(weighted)
    assert truing.count(audited.score, audited.outcome, audited.inclusion) == truing.count(
        audited.score, np.where(drawn, truth, np.nan), chance
    )


def test_an_audit_keeps_blanks_pending_and_takes_late_labels():
    waiting = sample("scores.csv", budget=100, by="channel", where="predicted=sales", seed=1)
    sheet = filled(waiting)
    done = finish(waiting, some(None), accept_blanks=True)
    assert read_scored(done.output).pending.sum() == 10
    assert set(pl.read_csv(done.output)["predicted"]) == {"sales"}
    sheet.write_csv(waiting.sheet)
    assert read_scored(sample(done.folder).output).labelled.sum() == 100


def test_without_the_models_answers_labellers_say_whether_it_was_right():
    MESSAGES.select("id", "text", "confidence").write_csv("g.csv")
    right = dict(MESSAGES.select("id", (pl.col("expected") == pl.col("predicted"))).rows())
    done = finish(sample("g.csv", **AUDIT), truth={id_: str(each) for id_, each in right.items()})
    drawn = pl.read_csv(done.output).filter("sampled")["id"]
    assert truing.evaluate(done.output).accuracy.count == sum(right[id_] for id_ in drawn)
    assert finish(sample("g.csv", "s", **SEARCH), truth=right).certificate.threshold


@pytest.mark.parametrize("design", ["uniform", "stratified", "count"])
def test_each_item_is_drawn_as_often_as_its_stated_chance(design):
    table, runs = yes_no(60)[0], 1500
    scored, times = read_scored(table), np.zeros(60)
    for seed in range(runs):
        drawn = audit.draw(scored, SampleSettings(design=design, budget=20, seed=seed))
        assert len(set(drawn)) == 20
        times[drawn] += 1
    chance = audit.chances(scored, SampleSettings(design=design, budget=20, seed=0))
    low, high = binom.interval(0.9999, runs, chance)
    assert ((low <= times) & (times <= high)).all()


@pytest.mark.parametrize("design", ["uniform", "stratified", "count"])
def test_intervals_from_an_audit_cover_the_truth(design):
    (table, truth), runs, misses = yes_no(4000), 200, np.zeros(2)
    scored = read_scored(table)
    wrong = (scored.score >= 0.5) != truth
    for seed in range(runs):
        settings, drawn = (
            SampleSettings(design=design, budget=300, seed=seed),
            np.full(4000, np.nan),
        )
        drawn[audit.draw(scored, settings)] = 1
        chance = audit.chances(scored, settings)
        count = truing.count(scored.score, drawn * truth, chance)
        rate = truing.error_rate(drawn * wrong, weights=1 / chance)
        misses[0] += not count.lower <= truth.sum() <= count.upper
        misses[1] += not rate.lower <= wrong.mean() <= rate.upper
    assert misses.max() <= binom.ppf(0.999, runs, 0.05)


def test_the_command_from_first_sheet_to_policy(cli):
    start = ("sample", "scores.csv", "--max-error", "5%", "--budget", 600, "--seed", 1)
    assert "Round 1 of at most 4" in cli(*start, "--show", "channel").output
    assert pl.read_csv("scores-sample/round-1.csv").columns == ["ticket", "id", "channel", "label"]
    assert Path("scores-sample/answers.txt").read_text().split() == sorted(set(TRUTH.values()))
    finish(sample("scores-sample"))
    done = json.loads(cli(*start, "--json", "--html", "sample.html").stdout)
    assert done["status"] == "done" and done["certificate"]["automation_rate"] > 0.5
    assert "Automate at" in Path("sample.html").read_text(encoding="utf-8")
    assert "in each round" in cli("sample", "-", *start[2:], status=2).output


@pytest.mark.parametrize(
    ("options", "answer", "patterns"),
    [
        ({"field_type": "tags"}, '["spam", "abuse"]', ["abuse\nspam", "no tags"]),
        ({"field_type": "rows"}, '[{"item": "tea"}]', ['[{"item": "..."}, {"item": "..."}]']),
        (
            {"field_type": "rows", "members": "item,sum:money"},
            "tea | 2",
            ["item | sum; item | sum"],
        ),
        ({"field_type": "record", "members": "item,sum"}, "tea | 2", ["item | sum", "not present"]),
    ],
)
def test_a_sheet_of_values_with_parts_has_a_guide(options, answer, patterns, tmp_path):
    scores = {"predicted": [answer] * 20, "confidence": [0.9] * 20}
    found = truing.sample(scores, tmp_path / "audit", design="uniform", budget=5, **options)
    guide = (tmp_path / "audit/guide.txt").read_text()
    assert all(pattern in guide for pattern in patterns) and "tea" not in guide
    assert "guide.txt" in "".join(str(found).split())


def typed_audit(answers, label, folder="typed", **options):
    """Draw every item of a small table, fill in one label for all, and give a way to go on."""
    scores = {"id": [*map(str, range(len(answers)))], "predicted": answers}
    pl.DataFrame(scores).with_columns(confidence=0.9, expected=pl.lit(label)).write_csv("t.csv")
    design = {"design": "uniform", "budget": len(answers), "seed": 1, "sheet_format": "csv"}
    waiting = sample("t.csv", folder, **design, **options)
    read_table(waiting.sheet).frame.with_columns(label=pl.lit(label)).write_csv(waiting.sheet)
    return waiting


TAGS = ["meals, travel", "fuel", "travel"]


@pytest.mark.parametrize(
    ("label", "tag", "problem"),
    [
        ("meals, travle", "travle", "'travle' looks like a slip for 'travel'"),
        ("fule", "fule", "'fule' looks like a slip for 'fuel'"),
        ("meals and travel", "meals and travel", "looks like several tags"),
        ("meals travel", "meals travel", "looks like several tags"),
        ("fuel/parking", "fuel/parking", "looks like several tags"),
    ],
)
def test_a_near_miss_of_a_tag_is_an_error_until_it_is_allowed(label, tag, problem):
    typed_audit(TAGS, label, field_type="tags")
    with pytest.raises(truing.InputError, match=problem) as raised:
        sample("typed")
    assert str(raised.value).count(problem) == 3
    assert f"never does: {tag!r}" in " ".join(str(sample("typed", allow=tag)).split())


def test_a_new_tag_is_kept_and_listed():
    typed_audit(TAGS, "Meals, parking", field_type="tags")
    assert "Labellers gave answers that the model never does: 'parking'." in sample("typed").notes


@pytest.mark.parametrize(
    ("field_type", "answers", "label", "problem"),
    [
        ("date", ["2026-09-06", "2026-01-31"], "06/09/2026", "either way round"),
        ("date", ["2026-09-06", "2026-01-31"], "46271", "day number"),
        ("date", ["2026-09-06", "2026-01-31"], "6 Spet 2026", "cannot be read as a date"),
        ("money", ["1250", "7.50"], "1,250", "thousands or decimals"),
    ],
)
def test_a_doubtful_value_is_refused_whatever_the_model_said(field_type, answers, label, problem):
    waiting = typed_audit(answers, label, field_type=field_type)
    example = "2026-04-30" if field_type == "date" else "1250.00"
    assert example in Path("typed/guide.txt").read_text()
    assert "guide.txt" in "".join(str(waiting).split())
    with pytest.raises(truing.InputError, match=problem) as raised:
        sample("typed")
    assert str(raised.value).count(problem) == 2
    assert sample("typed", allow=label).status == "done"


def test_a_filled_sheet_serves_a_new_sample_that_has_a_locale():
    sheet = typed_audit(["2026-09-06"] * 3, "06/09/2026", field_type="date").sheet
    options = {"design": "uniform", "budget": 3, "seed": 1, "field_type": "date", "locale": "en_GB"}
    done = sample("t.csv", "again", filled=sheet, **options)
    assert truing.evaluate(done.output, field_type="date", locale="en_GB").accuracy.count == 3


def test_dates_that_the_model_copies_as_printed_may_be_labelled_so():
    waiting = typed_audit(["06/09/2026", "07/09/2026"], "06/09/2026", field_type="date")
    assert "Copy a date exactly" in Path("typed/guide.txt").read_text()
    assert any("--locale" in note for note in waiting.notes)
    assert truing.evaluate(sample("typed").output, field_type="date").accuracy.count == 1


def test_labels_that_were_taken_in_are_not_questioned_again():
    typed_audit(TAGS, "travle", field_type="tags")
    sample("typed", allow="travle")
    state = Path("typed/state.json")
    state.write_text(json.dumps(json.loads(state.read_text()) | {"allowed": []}))
    assert sample("typed").status == "done"
