import subprocess
import sys

import pytest

READ = """
import csv, sys
csv.field_size_limit(1000)
from truing.inputs.table import read_table
print(len(read_table(sys.argv[1]).frame["text"][0]), csv.field_size_limit())
"""


@pytest.mark.parametrize("line_end", ["\n", "\r"], ids=["read by Polars", "read by Python"])
def test_a_long_cell_is_read_without_changing_the_applications_limit(tmp_path, line_end):
    path = tmp_path / "long.csv"
    path.write_text(line_end.join(["id,text", f"1,{'x' * 200_000}", "2,y", ""]), newline="")
    run = subprocess.run([sys.executable, "-c", READ, path], capture_output=True, text=True)
    assert run.stdout.split() == ["200000", "1000"], run.stderr
