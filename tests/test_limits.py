"""A file past a stated limit is refused by name, in a process that has little memory to spare."""

import os
import subprocess
import sys

import pytest
import xlsxwriter

CAPPED = """
import resource, sys, truing
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
path = sys.argv[1]
try:
    if path.endswith(".toml"):
        truing.open(":memory:").configure(path)
    elif path.endswith(".json"):
        truing.Policy.load(path)
    else:
        truing.evaluate(path, kind="choice")
except truing.LimitError as error:
    print(error)
"""
HEADER = "expected,predicted,confidence"


def text(make):
    return lambda path: path.write_text(make())


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2**32)


def far_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER.split(","))
        sheet.write(1_000_000, 16_000, "x")


FILES = {
    "deep.jsonl": (text(lambda: '{"x":' + "[" * 10**6 + "]" * 10**6 + "}\n"), "64 deep"),
    "wide.csv": (text(lambda: HEADER + ",c" * 500_000 + "\na,a,1" + ",0" * 500_000), "20,000 col"),
    "labels.csv": (
        text(lambda: HEADER + "".join(f"\n{n},{n},1" for n in range(200_000))),
        "10,000",
    ),
    "far.xlsx": (far_cell, "cells"),
    "large.json": (sparse, "64 MiB"),
    "large.toml": (sparse, "16 MiB"),
    "nested.toml": (text(lambda: "a = " + "[" * 10**5 + "]" * 10**5), "too deeply"),
    "dotted.toml": (text(lambda: "a" + '.a . "b"' * 10**5 + " = 1"), "too deeply"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    write, message = FILES[name]
    write(tmp_path / name)
    threads = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}  # their stacks count too
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / name],
        capture_output=True,
        text=True,
        env=os.environ | threads,
    )
    assert message in done.stdout, done.stderr
