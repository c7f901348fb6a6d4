"""An id means the same item at every door, and an item has one decision."""

import asyncio

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import truing
from tests.doors.items import IMPORT, doors
from tests.ledgers import OWNER, query
from truing import ConflictError, InputError, NotFoundError


def test_different_answers_under_one_id_conflict_at_every_door(new_ledger, serve):
    ledger = new_ledger("field", field_type="money", model="m", threshold=0.9)
    application = serve(ledger).application()
    lines = [{"item": 1, "predicted": v, "confidence": 0.99} for v in ("1.00", "250.00", None, "1")]
    for stored in (0, 1):
        for other in lines[1:3]:
            for door in doors(ledger, application, "field", [lines[0], other]):
                with pytest.raises(ConflictError, match="different answers"):
                    door()
        assert query(ledger, "SELECT count(*) FROM decisions") == [(stored,)]
        alike = doors(ledger, application, "field", [lines[0], lines[3]])[0]()
        assert [each.repeat for each in alike] == [bool(stored), True]
    later = ledger.decide("q", model="m", **lines[1])
    assert (later.answer, later.repeat, ledger.decision("q", 1).repeat) == ("1.00", True, False)


def test_callers_who_are_recorded_together_do_not_conflict(new_ledger):
    ledger = new_ledger("field")
    asked = {"question": "q", "item": 1, "model": "m", "confidence": 1}

    async def both():
        with ledger.batch():  # so that the writer finds both waiting
            calls = [ledger.decide_all_async([asked | {"predicted": value}]) for value in "ab"]
        return await asyncio.gather(*calls)

    assert [(d.predicted, d.repeat) for [d] in asyncio.run(both())] == [("a", False), ("a", True)]


def test_whole_floats_are_their_numbers_and_text_is_never_rewritten(new_ledger, tmp_path):
    ledger, big = new_ledger("yes_no"), 2**53 - 1
    frame = pd.DataFrame({"id": [1.0, float(big)], "probability": 0.9})
    pl.DataFrame(frame.to_dict("list")).write_parquet(tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    for row in (["id", "probability"], [1.0, 0.9]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for source in (frame, tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        ledger.decide_many("q", source, model="m")
    assert ledger.decide("q", item=frame.iloc[0]["id"], model="m").repeat
    assert query(ledger, "SELECT item FROM decisions ORDER BY id") == [("1",), (str(big),)]
    with pytest.raises(InputError, match="rounded"):
        ledger.decide_many("q", frame.astype({"id": "float32"}), model="m")
    for ids, repeats in ((["1.0", "2.0"], [False, False]), (["1.0", "1.1"], [True, False])):
        decided = ledger.decide_many("q", {"id": ids, "probability": [1, 1]}, model="m")
        assert decided["repeat"].to_list() == repeats


def test_a_file_with_float_ids_never_acts_on_another_item(open_ledger, cli, tmp_path):
    ledger, path = open_ledger(tmp_path / "a.db"), tmp_path / "ids.csv"
    pd.DataFrame({"id": [1.0], "probability": [0.9], "label": ["no"]}).to_csv(path, index=False)
    erase = ["erase", "--ledger", ledger.location, "--from", path, "--by", "o", "--reason", "r"]
    ledger.decide("urgent", item=1, model="m", probability=0.9, content="kept")
    for call in (
        lambda: ledger.decide_many("urgent", path, model="m"),
        lambda: ledger.import_labels("urgent", path, **IMPORT),
        lambda: ledger.import_outcomes("urgent", path),
        lambda: ledger.erase("1.0", **OWNER),
    ):
        with pytest.raises((truing.InputError, NotFoundError), match=r"wrote 1 as 1\.0"):
            call()
    ledger.decide("urgent", item="1.0", model="m", probability=0.9, content="gone")
    cli(*erase)
    assert query(ledger, "SELECT item FROM contents WHERE body IS NOT NULL") == [("1",)]


def test_a_whole_float_among_text_ids_is_its_number(new_ledger):
    ledger, ids = new_ledger("yes_no"), [1.0, "a", "2.0", np.float64(3)]
    ledger.decide_many("q", {"id": ids, "probability": [0.9] * 4}, model="m")
    assert all(ledger.decide("q", item=item, model="m", probability=0.9).repeat for item in ids)
