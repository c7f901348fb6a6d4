"""Reading scores and applying a policy, beside a pandas script that does the same."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import truing
from benchmarks.harness import TRUING, best_of, cached, faster, process
from benchmarks.inputs import choice_file, choice_frame
from truing.inputs.output.write import write_table
from truing.inputs.read import read_scored

# Platt scaling and two thresholds, as one would write them by hand. It checks nothing.
DECIDE = """
import numpy as np
import pandas as pd

def decide(table):
    score = table["confidence"].clip(1e-6, 1 - 1e-6)
    return table.assign(
        route=np.select([score >= 0.97, score >= 0.6], ["automate", "suggest"], "manual"),
        answer=table["predicted"],
        calibrated=1 / (1 + np.exp(-0.77 * np.log(score / (1 - score)))),
    )
"""
SCRIPT = (
    DECIDE
    + """
import sys
source, output = sys.argv[1:]
if source.endswith(".csv"):
    decide(pd.read_csv(source)).to_csv(output, index=False)
else:
    decide(pd.read_parquet(source)).to_parquet(output, index=False)
"""
)


def _commands(policy, folder, rows):
    shapes = [
        (1_000, "csv", {}, ""),
        (rows, "csv", {}, ""),
        (rows, "parquet", {}, ""),
        (rows, "csv", {"labels": 1000, "scores": "distinct"}, ", 1,000 labels, distinct scores"),
        (rows // 50, "csv", {"text": 2000}, ", 2 kB texts"),
    ]
    for size, suffix, options, shape in shapes:
        source, output = choice_file(size, suffix, seed=3, **options), folder / f"out.{suffix}"
        ours, memory = process(*TRUING, "apply", policy, source, "-o", output, repeat=2)
        theirs, their_memory = process(sys.executable, "-c", SCRIPT, source, output)
        what = f"truing apply, {size:,} rows of {suffix}{shape} ({memory:,.0f} MB)"
        yield faster(what, ours, f"pandas script ({their_memory:,.0f} MB)", theirs)


def _reading(rows):
    def semicolons(path):
        choice_frame(rows, seed=3).write_csv(path, separator=";", decimal_comma=True)

    def windows(path):
        text = choice_frame(rows, seed=3).write_csv().replace("intent", "catégorie")
        path.write_bytes(text.encode("cp1252"))

    def sheet(path):
        write_table(choice_frame(rows // 20, seed=3), path)

    shares = np.random.default_rng(3).dirichlet(np.ones(5), rows)

    def spark(path):
        frame = pl.DataFrame({"values": shares, "prediction": shares.argmax(axis=1) * 1.0})
        vector = pl.struct(type=pl.lit(1, pl.Int8), values=pl.col("values").arr.to_list())
        frame.select("prediction", probability=vector).write_parquet(path)

    def h2o(path):
        each = {f"p{at}": column for at, column in enumerate(shares.T)}
        pl.DataFrame({"predict": shares.argmax(axis=1)} | each).write_csv(path)

    cases = [
        ("CSV", choice_file(rows, seed=3), pd.read_csv),
        ("CSV, all scores tied", choice_file(rows, scores="tied"), pd.read_csv),
        (
            "CSV with decimal commas",
            cached(f"semicolons-{rows}.csv", semicolons),
            lambda path: pd.read_csv(path, sep=";", decimal=","),
        ),
        (
            "CSV in Windows-1252",
            cached(f"windows-{rows}.csv", windows),
            lambda path: pd.read_csv(path, encoding="cp1252"),
        ),
        ("JSON Lines", choice_file(rows, "jsonl"), lambda path: pd.read_json(path, lines=True)),
        ("xlsx", cached(f"sheet-{rows}.xlsx", sheet), pd.read_excel),
        ("Spark ML's Parquet", cached(f"spark-{rows}.parquet", spark), pd.read_parquet),
        ("H2O's CSV", cached(f"h2o-{rows}.csv", h2o), pd.read_csv),
        (
            "a Delta table",
            cached(f"delta-{rows}", lambda path: choice_frame(rows, seed=3).write_delta(path)),
            lambda path: pl.read_delta(path).to_pandas(),
        ),
    ]
    for name, path, peer in cases:
        what = f"Read and check {len(read_scored(path)):,} rows of {name}"
        ours = best_of(lambda path=path: read_scored(path), repeat=2)
        theirs = best_of(lambda path=path, peer=peer: peer(path), repeat=1)
        yield faster(what, ours, "pandas, unchecked", theirs)


def run(quick):
    rows = 100_000 if quick else 1_000_000
    policy = truing.fit(choice_frame(5_000), max_error="2%")
    peer = {}
    exec(DECIDE, peer)
    for size in (1_000, rows):
        frame = choice_frame(size, seed=3)
        table = frame.to_pandas()
        calls = max(1, 20_000 // size)
        theirs = best_of(lambda table=table: peer["decide"](table), number=calls)
        for name, given in (("Polars", frame), ("pandas", table)):
            ours = best_of(lambda given=given: truing.apply(policy, given), number=calls)
            what = f"truing.apply, {size:,} rows of a {name} frame"
            yield faster(what, ours, "pandas, unchecked", theirs)
    with tempfile.TemporaryDirectory() as name:
        policy.save(path := Path(name, "policy.json"))
        yield from _commands(path, Path(name), rows)
    yield from _reading(rows)
