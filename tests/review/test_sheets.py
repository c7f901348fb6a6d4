"""Pulled sheets, and what spreadsheets do to them."""

from datetime import date
from zipfile import ZipFile

import polars as pl
import pytest

import truing
from tests.review.teams import decide, settings
from truing.accounts.names import looks_like
from truing.errors import InputError
from truing.inputs.output.write import write_table
from truing.inputs.table import read_table

ID = {"kind": "field", "field_type": "identifier"}
DATE = {"kind": "field", "field_type": "date", "locale": "en_GB"}
MONEY = {"kind": "field", "field_type": "money"}
CODES = {"kind": "choice", "labels": ["007", "042", "1-2", "skip"]}
TWINS = {"kind": "choice", "labels": ["01", "1"]}


@pytest.fixture
def one_row(open_ledger, tmp_path):
    """Push one answer, perhaps as Excel saves a CSV. Give what was recorded, or why nothing was."""

    def push(question, cell, *, excel):
        ledger = open_ledger(settings=None)
        ledger.configure({"questions": {"q": question}})
        predicted = {"predicted": question.get("labels", ["x"])[0], "confidence": 0.6}
        scores = {"probability": 0.6} if question["kind"] == "yes_no" else predicted
        ledger.decide("q", item="a", model="m", content="text", **scores)
        ledger.pull_tasks(tmp_path / "tasks.csv")
        sheet = pl.read_csv(tmp_path / "tasks.csv", infer_schema=excel)
        sheet = sheet.with_columns(answer=pl.lit(cell), reviewer=pl.lit("r1"))
        if isinstance(cell, str):
            sheet.write_csv(path := tmp_path / "filled.csv", separator=";", include_bom=True)
        else:
            write_table(sheet, path := tmp_path / "filled.xlsx")
        if refused := ledger.push_reviews(path).refused:
            return f"refused: {refused[0].reason}"
        return [review.answer for review in ledger.reviews("a")]

    return push


@pytest.mark.parametrize(
    ("question", "cell", "excel", "recorded"),
    [
        ({"kind": "yes_no"}, "WAHR", True, ["yes"]),
        ({"kind": "yes_no"}, False, True, ["no"]),
        ({"kind": "yes_no"}, "1", True, ["yes"]),
        ({"kind": "yes_no"}, 0, True, ["no"]),
        (CODES, "42", True, ["042"]),
        (CODES, 7, True, ["007"]),
        (CODES, "Skip", True, ["skip"]),
        (CODES, "Unsure", True, [None]),
        (TWINS, "1", False, ["1"]),
        (TWINS, '"1"', True, ["1"]),
        (ID, "4111111111111111111", False, ["4111111111111111111"]),
        (ID, "007", True, ["007"]),
        (ID, "“7”", True, ["7"]),
        (ID, "INV-7", True, ["INV-7"]),
        (ID, "", True, []),
        (ID, "Not present", True, ["not present"]),
        (DATE, "03/04/2026", False, ["03/04/2026"]),
        (DATE, "03-Apr-26", True, ["03-Apr-26"]),
        (DATE, date(2026, 4, 3), True, ["2026-04-03"]),
        (MONEY, "-12,5", True, ["-12,5"]),
        (MONEY, 12.5, True, ["12.5"]),
    ],
)
def test_an_answer_is_read_as_it_was_typed(one_row, question, cell, excel, recorded):
    assert one_row(question, cell, excel=excel) == recorded


@pytest.mark.parametrize(
    ("question", "cell", "cause"),
    [
        (ID, "7", "leading zeros"),
        (ID, 7, "leading zeros"),
        (ID, "4.11111E+18", "long numbers"),
        (ID, "02-Jan", "makes dates"),
        (ID, "#NAME?", "spreadsheet's error"),
        (CODES, "02-Jan", "makes dates"),
        (TWINS, "1", "leading zeros"),
        (DATE, "4/3/2026", "more than one date"),
        (DATE, "46115", "more than one date"),
        (MONEY, "1,23457E+11", "long numbers"),
    ],
)
def test_an_answer_that_excel_may_have_changed_is_refused(one_row, question, cell, cause):
    assert cause in one_row(question, cell, excel=True)


@pytest.mark.parametrize("name", ["tasks.csv", "tasks.xlsx"])
def test_a_round_trip_from_the_command_line(cli, tmp_path, monkeypatch, name):
    import truing

    monkeypatch.chdir(tmp_path)
    with truing.open("truing.db", seed=1) as ledger:
        ledger.configure(settings())
        for number in range(4):
            decide(ledger, f"00{number}", content={"Answer": f"=SUM({number})", "n": [number]})
    assert "Wrote 4 tasks" in cli("review", "pull", "-o", name).output
    assert "Which team?\n  billing\n  fraud\n  sales" in (tmp_path / "tasks-guide.txt").read_text()
    sheet = read_table(name).frame.sort("n", descending=True)
    assert sheet.columns[:6] == ["task", "item", "question", "content Answer", "n", "answer"]
    assert sheet["content Answer"][0] == ("'=SUM(3)" if name == "tasks.csv" else "=SUM(3)")
    sheet = sheet.with_columns(answer=pl.Series(["fraud", "frod", None, "billing"]), seconds=4)
    write_table(sheet, name)
    said = cli("review", "push", name, "--reviewer", "r1", "--by", "lead", status=1).output
    assert "Recorded 2 answers; 1 blank; 1 refused; 2 still out." in said
    assert "New reviewer: r1." in said and "ruling" not in said
    assert "Row 3: 'frod' is not an answer" in said
    assert "No task is free" in cli("review", "pull", "-o", "more.csv").output
    with truing.open("truing.db") as ledger:
        finals = [ledger.decision("intent", f"00{number}").final for number in range(4)]
        assert finals == ["billing", None, None, "fraud"]
        assert ledger.reviews("000")[0].seconds == 4


def test_a_muddled_sheet_records_nothing(quick_queue, tmp_path):
    ledger = quick_queue()
    for number in range(6):
        decide(ledger, f"t-{number}", content=f"message {number}")
    ledger.pull_tasks(tmp_path / "tasks.csv")
    sheet = pl.read_csv(tmp_path / "tasks.csv").with_columns(answer=pl.lit("sales"))
    for column in ("task", "text"):
        with pytest.raises(InputError, match="only some columns had been sorted"):
            ledger.push_reviews(sheet.with_columns(pl.col(column).reverse()), reviewer="r1")
    twice = pl.concat([sheet, sheet.head(1).with_columns(answer=pl.lit("fraud"))])
    pushed = ledger.push_reviews(twice, reviewer="r1")
    assert (pushed.recorded, [each.row for each in pushed.refused]) == (5, [1, 7])
    assert "give one task two answers" in pushed.refused[0].reason
    pushed = ledger.push_reviews(pl.concat([sheet, sheet]), reviewer="r1")
    assert (pushed.recorded, pushed.repeated) == (1, 11)


def test_push_says_that_rulings_are_needed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with truing.open("truing.db", seed=1) as ledger:
        ledger.configure(settings(audit=1))
        decide(ledger, "a", confidence=0.95, content="message")
        ledger.pull_tasks("tasks.csv")
    pl.read_csv("tasks.csv").with_columns(answer=pl.lit("fraud")).write_csv("tasks.csv")
    said = cli("review", "push", "tasks.csv", "--reviewer", "r1", "--by", "lead").output
    assert "Waiting for a ruling: 1 disputed or unsure answer." in said


def test_the_pack_says_where_answers_were_given(quick_queue, tmp_path):
    ledger = quick_queue()
    decide(ledger, "a", content="message")
    [task] = ledger.pull_tasks().tasks
    ledger.push_reviews(pl.DataFrame({"task": [task.task], "answer": "sales"}), reviewer="r1")
    ledger.check()
    ledger.evidence("2027-01", tmp_path / "pack")
    assert pl.read_csv(tmp_path / "pack" / "reviews.csv")["via"].to_list() == ["sheet"]
    [page] = (tmp_path / "pack").glob("*.html")
    assert "people gave 1 in spreadsheets." in page.read_text()


def pulled_sheet(ledger, tmp_path, size):
    for number in range(size):
        decide(ledger, f"t-{number}", content=f"message {number}")
    ledger.pull_tasks(tmp_path / "tasks.csv")
    return pl.read_csv(tmp_path / "tasks.csv").with_columns(answer=pl.lit("sales"))


def test_a_time_that_is_no_number_costs_only_its_row(quick_queue, tmp_path):
    ledger = quick_queue()
    sheet = pulled_sheet(ledger, tmp_path, 4)
    sheet = sheet.with_columns(seconds=pl.Series(["7,5", "1:30", None, "12"]))
    pushed = ledger.push_reviews(sheet, reviewer="r1")
    assert [(each.row, "'1:30'" in each.reason) for each in pushed.refused] == [(2, True)]
    assert {each.seconds for n in range(4) for each in ledger.reviews(f"t-{n}")} == {7.5, None, 12}


def test_a_name_spelt_differently_makes_no_second_person(quick_queue, tmp_path):
    ledger = quick_queue()
    ledger.accounts.add("Zoë O'Neil", roles=["reviewer"], by="owner")
    names = ["ZOË  O’NEIL", "Zoe O'Neil", "oneil, zoë", "Zoë O'Neal", "r-1", "r-2"]
    sheet = pulled_sheet(ledger, tmp_path, 6).with_columns(reviewer=pl.Series(names))
    pushed = ledger.push_reviews(sheet)
    assert [each.row for each in pushed.refused if "another spelling" in each.reason] == [2, 3, 4]
    recorded = {each.reviewer for n in range(6) for each in ledger.reviews(f"t-{n}")}
    assert recorded == {"Zoë O'Neil", "r-1", "r-2"}
    assert pushed.new_reviewers == ["r-1", "r-2"]


@pytest.mark.parametrize(
    ("known", "slips", "others"),
    [
        (
            "Priya",
            ["Pryia", "Prya", "Priyaa", "Ptiya", "Priya Nair"],
            ["Pia", "Priyanka", "Priya2"],
        ),
        ("José Núñez", ["José", "J. Nunez", "JoseNunez", "Jsoe Nunez"], ["José Ruiz", "K. Nunez"]),
        ("Reviewer A", ["Reviwer A"], ["Reviewer B"]),
        ("rita@bank.example", ["ritta@bank.example"], ["raul@bank.example"]),
        ("王小明", [], ["王小红"]),
    ],
)
def test_a_slip_in_a_name_is_told_from_another_person(known, slips, others):
    assert [each for each in slips + others if looks_like(each, known)] == slips


def test_of_two_new_names_that_look_alike_the_commoner_is_taken(quick_queue, tmp_path):
    ledger = quick_queue()
    sheet = pulled_sheet(ledger, tmp_path, 3).sort("text")
    sheet = sheet.with_columns(reviewer=pl.Series(["Anna", "Ana", "Ana"]))
    pushed = ledger.push_reviews(sheet)
    assert (pushed.new_reviewers, [each.row for each in pushed.refused]) == (["Ana"], [1])
    ledger.accounts.add("Anna", roles=["reviewer"], by="owner")
    assert ledger.push_reviews(sheet).recorded == 1


def test_a_number_that_is_no_label_is_not_blamed_on_the_spreadsheet(quick_queue, tmp_path):
    ledger = quick_queue()
    sheet = pulled_sheet(ledger, tmp_path, 1).with_columns(answer=pl.lit("4.5"))
    assert "Choose from" in ledger.push_reviews(sheet, reviewer="r1").refused[0].reason


def test_a_sheet_may_come_back_in_the_format_of_libreoffice(quick_queue, tmp_path):
    ledger = quick_queue()
    sheet = pulled_sheet(ledger, tmp_path, 2).select("task", "answer")
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [sheet.columns, *sheet.rows()]
    )
    with ZipFile(tmp_path / "filled.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Sheet1">{rows}</table:table>')
    assert ledger.push_reviews(tmp_path / "filled.ods", reviewer="r1").recorded == 2


@pytest.mark.parametrize(
    ("labels", "typed"),
    [(["card_arrival", "x"], "card arrival"), (["4", "5"], "4,0"), (["2.5", "3"], "2,5")],
)
def test_a_label_may_be_typed_as_a_person_sees_it(open_ledger, tmp_path, labels, typed):
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {"q": {"kind": "choice", "labels": labels}}})
    ledger.decide("q", item="a", predicted=labels[1], confidence=0.5, model="m")
    ledger.pull_tasks(path := tmp_path / "sheet.csv")
    pl.read_csv(path, infer_schema=False).with_columns(answer=pl.lit(typed)).write_csv(path)
    ledger.push_reviews(path, reviewer="Ada")
    assert [each.answer for each in ledger.feed().resolutions] == [labels[0]]
