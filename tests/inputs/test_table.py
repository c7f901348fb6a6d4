import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truing.errors import InputError, LimitError
from truing.inputs.cells import distinct
from truing.inputs.output.write import FORMATS, write_table
from truing.inputs.table import read_table


@pytest.mark.parametrize(
    ("cells", "locale", "numbers"),
    [
        (["1,250.50", "2,000", "$3", "(4.00)", "n/a"], None, [1250.5, 2000, 3, -4, np.nan]),
        (["1.250,50", "2.000", "R 3 000", "−4,5 €"], None, [1250.5, 2000, 3000, -4.5]),
        (["1.250", "2.5", "1e3"], None, [1.25, 2.5, 1000]),
        (["1,250"], "en_US", [1250]),
        (["1,250"], "de_DE", [1.25]),
        (["1.250"], "de_DE", [1250]),
        (["57%", "0,125"], None, [0.57, 0.125]),
    ],
)
def test_numbers(cells, locale, numbers):
    np.testing.assert_array_equal(read_table({"x": cells}, locale=locale).numbers("x"), numbers)


def test_thousands_or_decimals(tmp_path):
    with pytest.raises(InputError, match=r"row 2: x is '1,250'.*thousands or decimals"):
        read_table({"x": ["7", "1,250"]}).numbers("x")
    (tmp_path / "a.csv").write_text("p;x\n0,5;1.250\n")
    assert read_table(tmp_path / "a.csv").numbers("x")[0] == 1250


@pytest.mark.parametrize(
    ("cells", "locale", "first"),
    [
        (["2024-02-01T14:05:00+02:00", None], None, "2024-02-01T12:05"),
        (["2024-02-01T14:05:00Z", "2024-02-01", "NaT"], None, "2024-02-01T14:05"),
        (["2024-02-01 14:05-0130"], None, "2024-02-01T15:35"),
        (["01/02/2024", "13/02/2024"], None, "2024-02-01"),
        (["2/1/2024 12:05 AM", "2/13/2024"], None, "2024-02-01T00:05"),
        (["01/02/24"], "en_GB", "2024-02-01"),
        (["1 Feb 2024, 2:05 pm"], None, "2024-02-01T14:05"),
        (["01.02.2024"], None, "2024-02-01"),
        (["2024-02"], None, "2024-02-01"),
        ([2015], None, "2015-01-01"),
        ([20240201], None, "2024-02-01"),
        ([45323.5], None, "2024-02-01T12:00"),
        ([1706745600000], None, "2024-02-01"),
    ],
)
def test_times(cells, locale, first):
    assert read_table({"t": cells}, locale=locale).times("t")[0] == np.datetime64(first)


@pytest.mark.parametrize(
    "cells",
    [["01/02/2024"], ["01/02/2024", "13/02/2024", "02/13/2024"], ["2024-02-30"], ["soon"], [3]],
)
def test_doubtful_times(cells):
    with pytest.raises(InputError, match="row 1: t is"):
        read_table({"t": cells}).times("t")


def test_a_header_is_found_under_a_title_without_hints(tmp_path):
    (tmp_path / "a.csv").write_text("Ratings\n\nItem; Reviewer ;Said\n1;a;x\n")
    table = read_table(tmp_path / "a.csv")
    assert (table.text(table.require("rater", "reviewer")).to_list(), table.rows.tolist()) == (
        ["a"],
        [4],
    )


AWKWARD = ["=1+1", "@me", "-2+3", "{=A1}", "007", "-1.5", 'a "b",\nc;d', "http://a.example", "é"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_text_survives_being_written_in_batches(tmp_path, suffix):
    frame = pl.DataFrame({"text": AWKWARD, "id": [2**60 + n for n in range(len(AWKWARD))]})
    assert write_table(frame.iter_slices(4), tmp_path / f"a{suffix}") == len(frame)
    table = read_table(tmp_path / f"a{suffix}")
    assert [table.text(c).to_list() for c in table.columns] == [
        AWKWARD,
        [str(n) for n in frame["id"]],
    ]
    assert [path.name for path in tmp_path.iterdir()] == [f"a{suffix}"]


def test_spreadsheets_are_given_no_formulas(tmp_path):
    frame = pl.DataFrame({"=name": AWKWARD})
    write_table(frame, tmp_path / "a.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]} == {
        "s"
    }
    write_table(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().startswith("'=name\n'=1+1\n'@me\n'-2+3\n")


@given(st.lists(st.text('ab,;"\n\r\t é', min_size=1).map(lambda text: f"x{text}x"), min_size=1))
def test_any_text_survives_csv(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table(pl.DataFrame({"item": range(len(cells)), "text": cells}), path)
    assert read_table(path, expect=["item"]).text("text").to_list() == cells


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failure_leaves_the_earlier_file(tmp_path, suffix):
    def batches():
        yield from [pl.DataFrame({"a": [1]})] * 2
        raise InputError("bad row")

    (path := tmp_path / f"a{suffix}").write_text("earlier")
    with pytest.raises(InputError, match="bad row"):
        write_table(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("cells", [["x" * 40_000], range(1_048_576)])
def test_a_sheet_is_never_cut_short(tmp_path, cells):
    with pytest.raises(LimitError, match="CSV or Parquet"):
        write_table(pl.DataFrame({"a": cells}), tmp_path / "a.xlsx")


def test_a_files_own_decimal_point_outweighs_a_locale(tmp_path):
    (tmp_path / "a.csv").write_text("p,x\n0.5,1.333\n")
    assert read_table(tmp_path / "a.csv", locale="de_DE").numbers("x")[0] == 1.333
    with pytest.raises(InputError, match="whole column one way"):
        read_table({"x": ["1,250", "2,5"]}, locale="en_US").numbers("x")


def test_dates_stay_dates_in_a_sheet(tmp_path):
    frame = pl.select(
        day=pl.date(2024, 2, 1), time=pl.datetime(2024, 2, 1, 14, 5), n=pl.lit(3, pl.Int64)
    )
    write_table(frame, tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").frame.equals(frame)


@pytest.mark.parametrize("values", [0, 3, 5000])
@pytest.mark.parametrize("blanks", [[], [None, " "]])
@pytest.mark.parametrize("coded", [False, True])
def test_distinct_gives_back_every_cell(values, blanks, coded):
    written = [f" v{at}" for at in range(values)] * 2 + blanks
    column = pl.Series(["unused", *written, "left over"])
    if coded:
        column = column.cast(pl.Categorical(pl.Categories.random()))
    codes, spellings = distinct(column[1:-1])
    assert spellings.gather(codes).to_list() == [(cell or "").strip() or None for cell in written]
    assert len(set(codes.tolist())) == len(set(written))
