"""Run benchmarks and print one Markdown table for each."""

import argparse
import compileall
import pkgutil
import time
from importlib import import_module

from benchmarks.harness import ROOT

SUBJECTS = {
    module.name: group
    for group in ("speed", "evidence")
    for module in pkgutil.iter_modules([str(ROOT / "benchmarks" / group)])
    if not module.name.startswith("_")
}


def run(name, quick):
    """Print one subject's table, and give the number of targets that it missed."""
    start, missed = time.perf_counter(), 0
    print(f"\n### {name}\n\n| What | Truing | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for row in import_module(f"benchmarks.{SUBJECTS[name]}.{name}").run(quick):
        verdict = "" if row.met is None else ": met" if row.met else ": **missed**"
        cells = (row.what, row.ours, row.beside, row.ratio, row.target + verdict)
        print("|", " | ".join(cells), "|", flush=True)
        missed += row.met is not None and not row.met
    print(f"\n{name} took {time.perf_counter() - start:.0f} s.")
    return missed


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "subjects", nargs="*", help=f"speed, evidence, or any of: {', '.join(SUBJECTS)}"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    arguments = parser.parse_args()
    wanted = set(arguments.subjects or SUBJECTS)
    if unknown := wanted - {*SUBJECTS, *SUBJECTS.values()}:
        parser.error(f"no such subject: {', '.join(sorted(unknown))}")
    # An installed package is precompiled, as the peers are; a checkout may not be.
    compileall.compile_dir(ROOT / "src", quiet=1)
    names = [name for name, group in SUBJECTS.items() if {name, group} & wanted]
    missed = sum(run(name, arguments.quick) for name in names)
    print(f"\nTargets missed: {missed}")


if __name__ == "__main__":
    main()
