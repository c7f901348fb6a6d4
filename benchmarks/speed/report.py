"""`truing report`, from CSV to HTML, as a whole process."""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import truing
from benchmarks.harness import TRUING, Row, best_of, cached, duration, faster, process, within
from benchmarks.inputs import choice_file, choice_frame, yes_no_file

PEER = "pandas + scikit-learn + matplotlib"


def _same_figures(source, page):
    theirs = json.loads(re.search("<pre>(.*?)</pre>", page.read_text())[1])
    found = truing.evaluate(source)
    ours = vars(found) | vars(found.measures.corp) | {"accuracy": found.accuracy.estimate}
    gap = max(abs(ours[name] - value) for name, value in theirs.items())
    return Row("Largest gap to the peer's figures", f"{gap:.1g}", target="< 1e-4", met=gap < 1e-4)


def _weighted_file(rows):
    def make(path):
        weights = np.random.default_rng(1).choice([1.0, 3.0, 10.0], rows)
        choice_frame(rows).with_columns(weight=weights).write_csv(path)

    return cached(f"choice-{rows}-weighted.csv", make)


def run(quick):
    rows, repeat = (20_000, 1) if quick else (1_000_000, 3)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")

        def ours(source, *more, repeat=1):
            command = *TRUING, "report", source, "--max-error", "2%", "--html", page, *more
            return process(*command, repeat=repeat)

        def peer(source):
            script = Path(__file__).with_name("_report_peer.py")
            return process(sys.executable, "-P", script, source, page, repeat=min(repeat, 2))

        small, usual = choice_file(10_000), choice_file(rows)
        yield faster(
            "CSV to HTML, 10,000 rows", ours(small, repeat=repeat)[0], PEER, peer(small)[0]
        )
        (seconds, memory), theirs = ours(usual, repeat=repeat), peer(usual)
        least = None if quick else 3
        yield faster(f"CSV to HTML, {rows:,} rows", seconds, PEER, theirs[0], at_least=least)
        yield Row(
            "Its peak memory",
            f"{memory:,.0f} MB",
            f"{PEER}: {theirs[1]:,.0f} MB",
            f"{memory / theirs[1]:.2f}× as much",
            "less",
            memory < theirs[1],
        )
        yield _same_figures(usual, page)
        shapes = {
            "yes/no": [yes_no_file(rows)],
            "weighted": [_weighted_file(rows)],
            "all scores tied": [choice_file(rows, scores="tied")],
            "all scores distinct": [choice_file(rows, scores="distinct")],
            "1,000 labels": [choice_file(rows, labels=1000)],
            "by 10 cohort values": [choice_file(rows, cohorts=10), "--by", "region"],
            "by 10,000 cohort values": [choice_file(rows, cohorts=10_000), "--by", "region"],
            "with 200-character texts": [choice_file(rows, text=200), "--show", "text"],
        }
        for shape, arguments in shapes.items():
            yield within(f"{rows:,} rows, {shape}", ours(*arguments)[0], "the usual file", seconds)
        for scores in ("usual", "distinct"):
            options = {} if scores == "usual" else {"scores": scores}
            longer, memory = ours(choice_file(10 * rows, **options))
            what = f"{10 * rows:,} rows, {scores} scores"
            yield within(what, longer, "a tenth of the rows", seconds, at_most=12)
            yield Row("Its peak memory", f"{memory:,.0f} MB", target="< 2 GB", met=memory < 2000)
    for size in (1000, rows):
        frame = choice_frame(size)
        seconds = best_of(lambda frame=frame: truing.evaluate(frame, max_error="2%"))
        yield Row(f"`truing.evaluate` on a frame of {size:,} rows", duration(seconds))
