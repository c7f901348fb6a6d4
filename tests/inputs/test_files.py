"""A file as people save it gives the clean file's result, or a message that names the cause."""

import io
import json
import sys
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from truing.errors import InputError, LimitError
from truing.inputs.cells import texts
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored

CLEAN = (
    "id,expected,predicted,confidence\n007,café,café,0.975\n8,tea,café,0.57\n9,tea,,\n10,,tea,1\n"
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
COLUMNS = {
    "id": ["007", "8", "9", "10"],
    "expected": ["café", "tea", "tea", None],
    "predicted": ["café", "café", None, "tea"],
    "confidence": [0.975, 0.57, None, 1.0],
}
RECORDS = pl.DataFrame(COLUMNS).to_dicts()
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)


def assert_clean(scored):
    assert scored.question.labels == ("café", "tea")
    np.testing.assert_array_equal(scored.score, [0.975, 0.57, np.nan, 1])
    np.testing.assert_array_equal(scored.correct, [1, 0, np.nan, np.nan])
    assert texts(scored.ids, range(4)) == COLUMNS["id"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="scores[1].csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SHEET = [list(COLUMNS), *(list(record.values()) for record in RECORDS)]
SAVED = {
    "clean": CLEAN,
    "semicolons": "sep=;\n" + SEMICOLONS,
    "windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "marked": CLEAN.encode("utf-8-sig"),
    "marked and quoted": ('"id"' + CLEAN[2:]).encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": 'Results, "final"\nModel:,m-1,,\n\n' + CLEAN,
    "title on two lines": '"Results\nof March",,,\n' + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "per cent signs": CLEAN.replace("0.975", "97.5%").replace("0.57", "57 %"),
    "per cent": CLEAN.replace("0.975", "97.5").replace("0.57", "57").replace("tea,1", "tea,100"),
    "spaces and case": CLEAN.replace(",", " , ")
    .replace("expected", "EXPECTED")
    .replace("8 , tea", "8 , TEA"),
    "padded quotes": CLEAN.replace(",café,0", ', "café",0'),
    "quoted decimal commas": CLEAN.replace("0.975", '"0,975"').replace("0.57", '"0,57"'),
    "synonyms": CLEAN.replace("expected,predicted,confidence", "True Label,y_pred,Conf"),
    "trailing separators": CLEAN.replace("975\n", "975,,\n"),
    "trimmed row": CLEAN.replace("tea,,", "tea"),
    "units and totals": CLEAN.replace("ce\n", "ce\n,,,(0-1)\n")
    + "Total,,,2.545\n\nMade on Monday\n",
    "two files joined": CLEAN.replace("9,tea", "id,expected,predicted,confidence\n9,tea"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "from R": CLEAN.replace("tea,,", "tea,NA,NA").replace("10,,", "10,NA,"),
    "decomposed accent": CLEAN.replace("007,café", "007,cafe\u0301"),
    "json lines": LINES,
    "json lines with NaN": LINES.replace('"confidence": null', '"confidence": NaN'),
    "json lines with mixed types": LINES.replace("0.57", '"57%"').replace('"8"', "8"),
    "json in UTF-16": LINES.encode("utf-16"),
    "json array": json.dumps(RECORDS, indent=2),
    "workbook": workbook(Notes=[["About this file"]], Scores=[[], ["Results"], [], *SHEET]),
    "workbook of mixed cells": workbook(
        Scores=[SHEET[0], SHEET[1], [8, "tea", "café", "57%"], *SHEET[3:]]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(save, way):
    assert_clean(read_scored(save(SAVED[way])))


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pd.DataFrame,
        lambda columns: RECORDS,
        lambda columns: pd.DataFrame(columns).set_index("id"),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype({"expected": "category", "id": object}),
        lambda columns: pl.DataFrame(columns).cast(
            {"confidence": pl.Float32, "predicted": pl.Categorical}
        ),
        lambda columns: columns | {"confidence": [0.975, "57%", float("nan"), 1]},
    ],
)
def test_tables_in_memory(make):
    assert_clean(read_scored(make(COLUMNS)))


@pytest.mark.parametrize("way", ["clean", "windows", "json lines", "workbook"])
def test_standard_input(monkeypatch, save, way):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(save(SAVED[way]).read_bytes())))
    assert_clean(read_scored("-"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("label,probability\n", "has no rows"),
        ("Title\n\nlabel,probability\n1,0.9\n\n0,1.7\n1,0.2\n", "row 6: probability is '1.7'"),
        ("label,probability\n1,0.9\n0,-0.01\n", "row 3: probability is '-0.01'"),
        ("label,probability\n1,0.9\n0,high\n", "row 3: probability is 'high'"),
        ("label,probability\n1,0.9\n0,inf\n", "row 3: probability is 'inf'"),
        ("label,probability\n1,0,9\n0,0,4\n", "row 2 has 3 cells, but the header has 2"),
        ("label,probability,text\n1,0.9,a\n0,0.4,b,c\n", "row 3 has 4 cells"),
        ('label,probability,text\n1,0.9,"a\n0,0.4,b\n1,0.3,c\n', "row 2 opens a quote"),
        ('label,probability,text\n1,0.9,"a\n0,0.4,b\n1,0.3,"c\n', "row 2 opens a quote"),
        ("label,probability,probability\n1,0.9,0.1\n", "2 columns called 'probability'"),
        ('{"label": 1, "probability": 0.9}\n{"label": 1, "prob\n', "line 2 is not JSON"),
        ('{"label": 1, "probability": 0.9}\n[1]\n', "must be a JSON object"),
        ('{"label": 1, "probability": 0.9}\n{"x": ' + "[" * 10**5 + "]" * 10**5 + "}", "nested"),
        (b"PAR1 and no more", "Cannot read"),
        (b"PK\x03\x04 and no more", "as a workbook"),
        (b"\x1f\x8b\x08" + bytes(range(256)) + bytes(9), "not (a table|text)"),
        (workbook(March=SHEET, April=SHEET), "'March', 'April'. Choose one with --sheet"),
        (workbook(A=[[], ["Title"], ["label", "p"], [1, 0.5], [], [1, 1.7]]), "row 6: p is '1.7'"),
        (workbook(A=[["label", "p"], [1, 0.5], [1, date(2024, 1, 2)]]), "row 3: p is '2024"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_scored(save(content))


def test_a_missing_file_names_its_neighbour(save):
    with pytest.raises(InputError, match=r"Did you mean 'scores\.csv'"):
        read_scored(save(CLEAN, "scores.csv").with_name("score.csv"))


def test_inch_marks_do_not_swallow_rows(save):
    path = save('text,label,probability\n5" nail,1,0.9\nplank,0,0.2\n7" nail,1,0.8\n')
    scored = read_scored(path, keep=["text"])
    assert texts(scored.kept["text"], range(3)) == ['5" nail', "plank", '7" nail']


def test_an_accent_far_down_a_windows_file(save):
    rows = "expected,predicted,confidence\n" + "tea,tea,0.5\n" * 100_000 + "café,café,0.9\n"
    assert read_scored(save(rows.encode("cp1252"))).question.labels == ("café", "tea")


def test_a_named_encoding(save):
    path = save("expected,predicted,confidence\nкофе,кофе,0.9\n".encode("cp1251"))
    assert read_scored(path, ReadOptions(encoding="cp1251")).question.labels == ("кофе",)
    with pytest.raises(InputError, match="--encoding"):
        read_scored(path)


def test_a_lone_column_keeps_its_refusals_and_decimal_commas(save):
    scored = read_scored(save('probability\n0,25\n""\n0,5\n\n'))
    np.testing.assert_array_equal(scored.score, [0.25, np.nan, 0.5])


def test_total_can_be_a_label(save):
    scored = read_scored(save("expected,predicted,confidence\ndate,date,0.9\ntotal,total,0.8\n"))
    assert len(scored) == 2


def test_a_last_refusal_is_no_footer(save):
    scored = read_scored(
        save("expected,predicted,confidence\nlost card,lost card,0.9\nlost card,,\n")
    )
    assert scored.refused.tolist() == [False, True]


def test_workbook_cells_keep_their_meaning(save):
    rows = [
        ["label", "probability", "time"],
        [True, 0.999999999999123, date(2024, 2, 1)],
        ["no", 1e-12, "2024-03-04"],
        [1, None, None],
    ]
    scored = read_scored(save(workbook(A=rows, B=rows)), ReadOptions(sheet="b"), needs=["time"])
    np.testing.assert_array_equal(scored.score, [0.999999999999123, 1e-12, np.nan])
    assert scored.expected.codes.tolist() == [1, 0, 1]
    assert scored.time.astype("M8[D]").astype(str).tolist() == ["2024-02-01", "2024-03-04", "NaT"]


def test_text_among_a_sheets_scores_costs_no_precision(save):
    rows = [["label", "probability"], [1, 0.999999999999123], [0, "57%"], [0, 1e-12]]
    scored = read_scored(save(workbook(A=rows)))
    np.testing.assert_array_equal(scored.score, [0.999999999999123, 0.57, 1e-12])


def test_a_stray_far_cell_is_refused_before_it_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "label", "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(LimitError, match="XFD1048576"):
        read_scored(tmp_path / "far.xlsx")


def test_too_many_columns(save):
    with pytest.raises(LimitError, match="20,000 columns"):
        read_scored(save(",".join(["a"] * 30_000)))


def test_none_is_a_label_in_a_sheet(save):
    rows = [SHEET[0][1:], ["None", "None", 0.9], ["NA", "NA", 0.9], [1, "1", 0.9]]
    assert read_scored(save(workbook(A=rows))).correct.tolist() == [1, 1, 1]


def test_a_formula_error_is_no_refusal(save):
    with pytest.raises(InputError, match="row 3: p is '#DIV/0!'"):
        read_scored(save(workbook(A=[["p", "label"], [0.9, 1], ["#DIV/0!", 1]])))


def test_long_numbers_in_json_are_not_rounded(save):
    rows = [(1.5, 1.5), (10**22 + 1, 10**22 + 2)]
    lines = [json.dumps({"expected": a, "predicted": b, "confidence": 1}) for a, b in rows]
    assert read_scored(save("\n".join(lines))).correct.tolist() == [1, 0]


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(A=[["label", "p"], [1, 0.9], [None, 0.2]])))
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "merged.xlsx")
    assert read_scored(tmp_path / "merged.xlsx").correct.tolist() == [1, 0]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("end", ["11", "11,tea", '11,"a,b,c",tea'])
def test_a_file_cut_short_is_no_refusal(save, newline, end):
    with pytest.raises(InputError, match="stops in the middle of row 6"):
        read_scored(save(CLEAN.replace("\n", newline) + end))


def test_a_cut_shows_in_columns_that_are_not_read(save):
    with pytest.raises(InputError, match="stops in the middle of row 3"):
        read_scored(save("label,probability,text\n1,0.95,a\n1,0.9"))


def test_short_rows_are_pointed_out_and_empty_cells_are_not(save):
    assert not read_scored(save(CLEAN + '"1\n1",tea,,\n\nMade on Monday')).notes
    (note,) = read_scored(save(SAVED["trimmed row"])).notes
    assert "1 in all, from row 4" in note
